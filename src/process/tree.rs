//! Finding and signalling all that a command has started. `group` is the command's own id.

pub(super) use system::*;

/// A negative `target` is a process group.
fn send(target: libc::pid_t, signal: libc::c_int) -> bool {
    // SAFETY: takes no pointers.
    unsafe { libc::kill(target, signal) == 0 }
}

/// A stopped process must be woken to act on TERM.
fn terminate(target: libc::pid_t) -> bool {
    let is_there = send(target, libc::SIGTERM);
    send(target, libc::SIGCONT);
    is_there
}

/// Every orphan becomes the reaper's child, so its descendants are the whole tree.
#[cfg(target_os = "linux")]
mod system {
    use std::{fs, io};

    use libc::pid_t;

    use super::{send, terminate};
    use crate::process::helper::checked;

    pub fn adopt_orphans() -> io::Result<()> {
        // SAFETY: takes no pointers.
        checked(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) })
    }

    pub fn has_strays(_group: pid_t) -> bool {
        false
    }

    /// Says whether there was any process to ask.
    pub fn ask_to_end(_group: pid_t) -> bool {
        // Bubblewrap would answer TERM by killing its sandbox, with no time to clean up.
        let commands = descendants(std::process::id()).into_iter().filter(|it| it.name != "bwrap");
        commands.filter(|process| terminate(process.pid)).count() > 0
    }

    pub fn kill(_group: pid_t) {
        for process in descendants(std::process::id()) {
            send(process.pid, libc::SIGKILL);
        }
    }

    /// As another process than its reaper sees the tree.
    pub fn members(reaper: u32) -> Vec<pid_t> {
        descendants(reaper).iter().map(|process| process.pid).collect()
    }

    struct Process {
        pid: pid_t,
        parent: pid_t,
        name: String,
    }

    fn descendants(of: u32) -> Vec<Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut others: Vec<Process> = pids.filter_map(describe).collect();
        let mut found = Vec::new();
        let mut parents = vec![of.cast_signed()];
        while let Some(parent) = parents.pop() {
            for child in others.extract_if(.., |process| process.parent == parent) {
                parents.push(child.pid);
                found.push(child);
            }
        }
        found
    }

    /// Reads `PID (NAME) STATE PARENT …`, where the name may hold anything.
    fn describe(pid: pid_t) -> Option<Process> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let parent = rest.split_whitespace().nth(1)?.parse().ok()?;
        Some(Process { pid, parent, name: name.to_owned() })
    }
}

/// Orphans cannot be adopted here, so a process that leaves the command's group is missed.
#[cfg(not(target_os = "linux"))]
mod system {
    use libc::pid_t;

    use super::{send, terminate};

    pub fn adopt_orphans() -> std::io::Result<()> {
        Ok(())
    }

    pub fn has_strays(group: pid_t) -> bool {
        send(-group, 0)
    }

    pub fn ask_to_end(group: pid_t) -> bool {
        terminate(-group)
    }

    pub fn members(_reaper: u32) -> Vec<pid_t> {
        Vec::new()
    }

    pub fn kill(group: pid_t) {
        send(-group, libc::SIGKILL);
    }
}
