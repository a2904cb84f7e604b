//! Children that run without a reaper: the engine, and the user's own editor and shell.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use super::helper::{self, checked};
use super::{Mounts, environment};

/// Starts this program in a session of its own, where it outlives the terminal and this process.
/// It alone inherits providers' keys. Its stdout is a pipe, and its stderr goes to `log`.
pub fn start_daemon(
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    log: File,
) -> io::Result<Child> {
    // By its file's name while that lasts, so that lists of processes show what it is.
    let named = std::env::current_exe().ok().filter(|file| file.exists());
    let mut command = Command::new(named.map_or_else(helper::own_binary, Ok)?);
    command.args(arguments);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    // SAFETY: `setsid` is async-signal-safe and takes no pointers.
    unsafe { command.pre_exec(|| checked(libc::setsid())) };
    command.spawn()
}

/// Opens a file in `$VISUAL` or `$EDITOR` and blocks until it is closed.
pub fn edit_file(path: &Path, line: Option<u32>) -> io::Result<ExitStatus> {
    let chosen = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let editor = chosen("VISUAL").or_else(|| chosen("EDITOR")).unwrap_or_else(|| "vi".to_owned());
    let path = std::path::absolute(path)?;
    // The variable is a piece of shell, as git reads it. The path stays an argument.
    let mut command = environment::command("/bin/sh");
    command.arg("-c").arg(format!("{editor} \"$@\"")).arg("editor");

    let program = editor.split_whitespace().next().unwrap_or_default();
    let with_line = |line| format!("{}:{line}", path.display());
    match (line, program.rsplit('/').next().unwrap_or_default()) {
        (None, _) => command.arg(&path),
        (Some(line), "code" | "codium" | "cursor") => command.arg("--goto").arg(with_line(line)),
        (Some(line), "hx" | "helix" | "subl" | "zed") => command.arg(with_line(line)),
        (Some(line), _) => command.arg(format!("+{line}")).arg(&path),
    };
    let status = in_foreground(&mut command)?;
    if status.code() == Some(helper::CANNOT_RUN) {
        return Err(io::Error::other(format!("cannot run `{editor}`; set EDITOR to your editor")));
    }
    Ok(status)
}

/// Opens the user's `$SHELL` in a folder of `mounts`, and blocks until it is left.
/// `scratch` takes what it writes in overlays.
pub fn open_shell(
    mounts: &Mounts,
    folder: &Path,
    env: Vec<(OsString, OsString)>,
    scratch: &Path,
) -> io::Result<ExitStatus> {
    let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
    let shell = shell.unwrap_or_else(|| environment::shell().into());
    let mut command = environment::command(&shell);
    command.current_dir(folder);
    #[cfg(target_os = "linux")]
    if (mounts.seen_at != mounts.root || !mounts.overlays.is_empty()) && super::can_mount() {
        command = super::confine::shell::command(&shell, mounts, folder, scratch)?;
    }
    #[cfg(not(target_os = "linux"))]
    let _ = mounts;
    let status = in_foreground(command.envs(env).env("PWD", folder));
    // What is left goes with the worktree.
    _ = super::discard(scratch);
    status
}

/// Meanwhile Ctrl+C and Ctrl+\ are meant for the child alone.
pub(super) fn in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn().map_err(|error| helper::cannot_run(command, &error))?;
    // SAFETY: an all-zero `sigaction` is valid, and each pointer outlives its call.
    let handlers = [libc::SIGINT, libc::SIGQUIT].map(|signal| unsafe {
        let (mut ignore, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        ignore.sa_sigaction = libc::SIG_IGN;
        libc::sigaction(signal, &raw const ignore, &raw mut previous);
        (signal, previous)
    });
    let status = child.wait();
    for (signal, previous) in handlers {
        // SAFETY: puts back what the system handed out above.
        unsafe { libc::sigaction(signal, &raw const previous, std::ptr::null_mut()) };
    }
    status
}
