//! Only what exists can be made read-only, so while a confined writer's command runs, an empty
//! folder holds each protected name that the checkout lacks. Git does not see empty folders.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::config::PROTECTED;

/// The sticky bit tells a placeholder from the user's own empty folder, even after a crash.
const MARK: u32 = 0o1000;

#[derive(Debug)]
pub struct Placeholders {
    pub(in crate::process) root: PathBuf,
    /// Shared by all such commands, of any engine. The last to end clears up.
    lock: File,
}

impl Placeholders {
    pub fn put(root: &Path) -> io::Result<Self> {
        let lock = File::open(root)?;
        lock.lock_shared()?;
        let placeholders = Self { root: root.to_owned(), lock };
        for name in PROTECTED {
            match DirBuilder::new().mode(MARK | 0o755).create(root.join(name)) {
                // Where we cannot make it, neither can the command.
                Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
                _ => {}
            }
        }
        Ok(placeholders)
    }
}

/// Removes those that a power cut has left, unless a command is using them.
pub fn clear_placeholders(root: &Path) {
    drop(File::open(root).map(|lock| Placeholders { root: root.to_owned(), lock }));
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        if self.lock.unlock().is_ok() && self.lock.try_lock().is_ok() {
            for path in PROTECTED.iter().map(|name| self.root.join(name)) {
                if path.symlink_metadata().is_ok_and(|it| it.mode() & MARK != 0) {
                    // This fails, as it should, if the user has put something in it meanwhile.
                    fs::remove_dir(path).ok();
                }
            }
        }
        // A child that is being started may hold the descriptor for a moment longer.
        self.lock.unlock().ok();
    }
}
