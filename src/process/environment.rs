//! What every child inherits, and what none does.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

/// Process-wide, like the environment that it filters, so that no caller can forget it.
static WITHHELD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// What the settings add to it.
static PROVIDED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// Set for every child, so that an agent cannot start Outrider within Outrider by mistake.
const BENEATH: &str = "OUTRIDER_CHILD";

pub fn is_beneath_outrider() -> bool {
    std::env::var_os(BENEATH).is_some()
}

/// From now on no child inherits these variables, which hold providers' keys.
pub fn withhold(variables: impl IntoIterator<Item = impl Into<String>>) {
    let mut withheld = WITHHELD.lock().unwrap_or_else(PoisonError::into_inner);
    withheld.extend(variables.into_iter().map(Into::into));
}

/// From now on every child has these, unless they are withheld.
pub fn provide(variables: BTreeMap<String, String>) {
    *PROVIDED.lock().unwrap_or_else(PoisonError::into_inner) = variables;
}

pub fn provided() -> BTreeMap<String, String> {
    PROVIDED.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// A command that inherits the environment without the withheld variables.
pub(super) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(provided()).env(BENEATH, "1");
    for name in WITHHELD.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        command.env_remove(name);
    }
    command
}

/// Looks through the absolute entries of `PATH`: a relative one would let a project supply it.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(&std::env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(is_executable)
}

/// Bash, which models write for and rules are parsed as, or `sh` where there is none.
pub fn shell() -> &'static Path {
    static SHELL: LazyLock<PathBuf> = LazyLock::new(|| {
        let usual = || Some(PathBuf::from("/bin/bash")).filter(|bash| bash.exists());
        find_program("bash").or_else(usual).unwrap_or_else(|| "/bin/sh".into())
    });
    &SHELL
}

/// In the user's time zone, as `2026-12-31`.
pub fn today() -> String {
    // SAFETY: an all-zero `tm` is valid, and both pointers outlive the call.
    let day = unsafe {
        let (now, mut day) = (libc::time(std::ptr::null_mut()), std::mem::zeroed::<libc::tm>());
        libc::localtime_r(&raw const now, &raw mut day);
        day
    };
    format!("{}-{:02}-{:02}", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday)
}
