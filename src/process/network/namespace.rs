//! A private network on Linux: making one, joining it, and getting a socket from within it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};

use crate::process::helper::checked;
use crate::process::{confine, reaper};

/// The reaper's option that a namespace's path follows.
pub const OPTION: &str = "--network";

/// Has a shell start in a new one, and keeps that open once the shell has gone. It blocks.
pub fn create() -> io::Result<File> {
    let (mut command, lifeline) = reaper::command()?;
    command.args(confine::only_network()?).args(["/bin/sh", "-c", "echo $$; read _"]);
    command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut shell = command.spawn()?;
    let pid = shell.stdout.take().and_then(|output| BufReader::new(output).lines().next()?.ok());
    let pid: Option<u32> = pid.and_then(|line| line.parse().ok());
    let namespace = pid.map(|pid| File::open(format!("/proc/{pid}/ns/net")));
    shell.wait()?;
    drop(lifeline);
    namespace.unwrap_or_else(|| Err(io::Error::other("the system refused a new namespace")))
}

pub fn arguments(namespace: &File) -> Vec<OsString> {
    vec![OPTION.into(), format!("/proc/{}/fd/{}", std::process::id(), namespace.as_raw_fd()).into()]
}

/// Moves this process, which must have a single thread.
pub fn enter(path: &OsStr) -> io::Result<()> {
    join(File::open(path)?.as_raw_fd())
}

/// Whoever is not root first needs the rights of the user namespace that owns it.
fn join(namespace: RawFd) -> io::Result<()> {
    // SAFETY: plain system calls that take no pointers.
    unsafe {
        if libc::setns(namespace, libc::CLONE_NEWNET) == 0 {
            return Ok(());
        }
        let owner = libc::ioctl(namespace, libc::NS_GET_USERNS);
        checked(owner)?;
        let joined = checked(libc::setns(owner, libc::CLONE_NEWUSER));
        libc::close(owner);
        joined.and_then(|()| checked(libc::setns(namespace, libc::CLONE_NEWNET)))
    }
}

/// A socket stays in the network in which it was made. No thread can join one, so a child that
/// shares our descriptors does, and puts its socket in the place of one of them. It blocks.
pub fn socket(namespace: &File, is_ipv6: bool) -> io::Result<OwnedFd> {
    let place = OwnedFd::from(namespace.try_clone()?);
    let family = if is_ipv6 { libc::AF_INET6 } else { libc::AF_INET };
    let kind = libc::SOCK_STREAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
    let flags = libc::c_long::from(libc::CLONE_FILES | libc::SIGCHLD);
    let mut status = 0;
    // SAFETY: the child has a copy of our memory, as after `fork`. It makes only system calls,
    // closes what it opens and never returns. `status` outlives its call.
    unsafe {
        let child = libc::syscall(libc::SYS_clone, flags, 0_usize, 0_usize, 0_usize, 0_usize);
        if child == 0 {
            let made = join(namespace.as_raw_fd()).and_then(|()| {
                let socket = libc::socket(family, kind, 0);
                checked(socket)?;
                let moved = checked(libc::dup3(socket, place.as_raw_fd(), libc::O_CLOEXEC));
                libc::close(socket);
                moved
            });
            libc::_exit(made.map_or_else(|error| error.raw_os_error().unwrap_or(1), |()| 0));
        }
        checked(child)?;
        while let Err(error) = checked(libc::waitpid(child as libc::pid_t, &raw mut status, 0)) {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
    }
    match ExitStatus::from_raw(status).code() {
        Some(0) => Ok(place),
        error => Err(io::Error::from_raw_os_error(error.unwrap_or(libc::EINTR))),
    }
}
