//! The user's own `git commit`, on their terminal.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::capture::{Captured, plain};
use super::environment;
use super::unwatched::in_foreground;
use crate::protocol::printable;

const ECHO_INTERVAL: Duration = Duration::from_millis(50);
/// Of the start of the output, and of its end.
const KEPT_BYTES: usize = 16 * 1024;

/// Commits what `index` holds, with the user's hooks and settings. Blocks until that has ended, and
/// gives what was printed, which also shows meanwhile.
pub fn git_commit(root: &Path, index: &Path, message: &Path) -> io::Result<(ExitStatus, String)> {
    // A file and not a pipe, since a hook may leave something running in the background.
    let log = tempfile::tempfile()?;
    let mut git = environment::command("git");
    git.args(["commit", "--quiet", "--file"]).arg(message).current_dir(root).env("PWD", root);
    git.env("GIT_INDEX_FILE", index).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    git.stdout(log.try_clone()?).stderr(log.try_clone()?);
    let (running, ended) = mpsc::channel::<()>();
    let echo = move || {
        let (mut kept, mut buffer, mut at) = (Captured::new(KEPT_BYTES, KEPT_BYTES), [0; 8192], 0);
        loop {
            let is_over = ended.recv_timeout(ECHO_INTERVAL) != Err(RecvTimeoutError::Timeout);
            let end = log.metadata().map_or(at, |file| file.len());
            while at < end
                && let Ok(length @ 1..) = log.read_at(&mut buffer, at)
            {
                kept.push(&buffer[..length]);
                at += length as u64;
                // It is shown again on the screen if it matters.
                _ = show(&String::from_utf8_lossy(&buffer[..length]));
            }
            if is_over {
                return kept.text();
            }
        }
    };
    std::thread::scope(|scope| {
        let (echo, status) = (scope.spawn(echo), in_foreground(&mut git));
        drop(running);
        Ok((status?, echo.join().unwrap_or_default()))
    })
}

fn show(output: &str) -> io::Result<()> {
    let mut terminal = io::stdout();
    for line in output.split_inclusive('\n') {
        let end = if line.ends_with('\n') { "\n" } else { "" };
        write!(terminal, "{}{end}", printable(plain(line).trim_end_matches('\n')))?;
    }
    terminal.flush()
}
