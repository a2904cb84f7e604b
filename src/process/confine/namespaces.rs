//! Mounts and a private loopback, which the reaper sets up before either Linux mechanism starts.
//!
//! Bubblewrap 0.11 can mount overlays too, but not `volatile` ones, so each of its commands ends
//! by writing out all that is unsaved on the whole disk.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::{env, io};

use serde::{Deserialize, Serialize};

use super::discard;
use super::layout::{Layers, Layout, Sight};
use crate::process::helper::checked;

/// The reaper's option that [`Namespaces`] follow.
pub const OPTION: &str = "--namespaces";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Namespaces {
    /// Each before those within it.
    pub mounts: Vec<(PathBuf, Sight)>,
    /// Where the command starts.
    pub folder: Option<PathBuf>,
    pub own_network: bool,
}

impl Namespaces {
    /// Takes over the project's mounts, which are plain folders to the mechanism from then on.
    pub fn take_from(layout: &mut Layout, folder: &Path, own_network: bool) -> Self {
        let mut mounts = Vec::new();
        for (path, sight) in &mut layout.places {
            // Bubblewrap must still find the real `/tmp`, to bring parts of it into the private one.
            if matches!(sight, Sight::Bound { .. } | Sight::Layered(_)) && *path != layout.temp {
                let plain = if sight.is_writable() { Sight::Write } else { Sight::Read };
                mounts.push((path.clone(), std::mem::replace(sight, plain)));
            }
        }
        Self { mounts, folder: Some(folder.to_owned()), own_network }
    }

    pub fn arguments(&self) -> io::Result<Vec<OsString>> {
        Ok(vec![OPTION.into(), serde_json::to_string(self)?.into()])
    }
}

/// Moves this process, which must have a single thread.
pub fn enter(namespaces: &OsStr) -> io::Result<()> {
    let Namespaces { mounts, folder, own_network } =
        serde_json::from_slice(namespaces.as_encoded_bytes())?;
    unshare(libc::CLONE_NEWNS | if own_network { libc::CLONE_NEWNET } else { 0 })?;
    // Otherwise the mounts below could show outside.
    mount("none", Path::new("/"), c"none", libc::MS_REC | libc::MS_SLAVE, "")?;
    // All are opened first, since one mount may cover what another is made of.
    let mut open = Vec::new();
    let sources = mounts.iter().map(|(_, sight)| Source::open(sight, &mut open));
    for ((at, _), source) in mounts.iter().zip(sources.collect::<io::Result<Vec<_>>>()?) {
        match source {
            Source::Bind { from, writable } => bind(&from, at, writable)?,
            Source::Overlay(options) => {
                mount("overlay", at, c"overlay", libc::MS_NOSUID | libc::MS_NODEV, &options)?;
            }
        }
    }
    folder.iter().try_for_each(env::set_current_dir)?;
    if own_network { raise_loopback() } else { Ok(()) }
}

fn unshare(kinds: libc::c_int) -> io::Result<()> {
    // SAFETY: these calls take no pointers.
    let (user, group, is_privileged) =
        unsafe { (libc::getuid(), libc::getgid(), libc::unshare(kinds) == 0) };
    if !is_privileged {
        // SAFETY: takes no pointers.
        checked(unsafe { libc::unshare(libc::CLONE_NEWUSER | kinds) })?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    Ok(())
}

/// What to mount, named by descriptors, so that no comma or colon in a path is read as syntax.
enum Source {
    Bind { from: String, writable: bool },
    Overlay(String),
}

impl Source {
    fn open(sight: &Sight, open: &mut Vec<File>) -> io::Result<Self> {
        let mut name = |path: &PathBuf| {
            let file = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
            io::Result::Ok(format!("/proc/self/fd/{}", open.push_mut(file).as_raw_fd()))
        };
        match sight {
            Sight::Bound { from, writable } => {
                Ok(Self::Bind { from: name(from)?, writable: *writable })
            }
            Sight::Layered(Layers { below, upper_and_work }) => {
                let below = below.iter().rev().map(&mut name).collect::<io::Result<Vec<_>>>()?;
                // With an index, an upper layer would refuse lower ones that were made anew.
                let mut options = format!("userxattr,index=off,lowerdir={}", below.join(":"));
                if let Some([upper, work]) = upper_and_work {
                    // A volatile mount leaves a mark there that would refuse the next.
                    discard(&work.join("work"))?;
                    options +=
                        &format!(",volatile,upperdir={},workdir={}", name(upper)?, name(work)?);
                }
                Ok(Self::Overlay(options))
            }
            _ => Err(io::ErrorKind::InvalidInput.into()),
        }
    }
}

fn bind(from: &str, at: &Path, writable: bool) -> io::Result<()> {
    /// `struct mount_attr`, of which only the flags to set are used.
    const READ_ONLY: [u64; 4] = [libc::MOUNT_ATTR_RDONLY, 0, 0, 0];
    mount(from, at, c"none", libc::MS_BIND | libc::MS_REC, "")?;
    if writable {
        return Ok(());
    }
    let (at, attributes) = (CString::new(at.as_os_str().as_encoded_bytes())?, READ_ONLY);
    // SAFETY: both pointers outlive the call, and the size is that of `attributes`.
    checked(unsafe {
        let (call, size) = (libc::SYS_mount_setattr, size_of_val(&attributes));
        libc::syscall(call, libc::AT_FDCWD, at.as_ptr(), libc::AT_RECURSIVE, &attributes, size)
    })
}

fn mount(
    from: &str,
    at: &Path,
    kind: &CStr,
    flags: libc::c_ulong,
    options: &str,
) -> io::Result<()> {
    let at = CString::new(at.as_os_str().as_encoded_bytes())?;
    let (from, options) = (CString::new(from)?, CString::new(options)?);
    // SAFETY: every pointer is to a string that outlives the call.
    checked(unsafe {
        libc::mount(from.as_ptr(), at.as_ptr(), kind.as_ptr(), flags, options.as_ptr().cast())
    })
}

fn raise_loopback() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: an all-zero `ifreq` is valid, and it outlives the call.
    checked(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    })
}
