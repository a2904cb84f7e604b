//! Which files stand for the project in a command's eyes.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::protocol::fingerprint;

#[derive(Debug, Clone, Default)]
pub struct Mounts {
    /// Where the files lie.
    pub root: PathBuf,
    /// The layers that `root` is laid over, lowest first.
    pub below: Vec<PathBuf>,
    /// Where the command finds them. To differ from `root` it takes [`can_mount`](super::can_mount).
    pub seen_at: PathBuf,
    /// They are the user's own files, and not a copy.
    pub is_checkout: bool,
    /// A folder that takes all that is written to them, as an overlay.
    pub layer: Option<PathBuf>,
    pub overlays: Vec<Overlay>,
    /// A folder that `seen_at` would cover, and another path at which to show it.
    pub alias: Option<(PathBuf, PathBuf)>,
    /// Other copies of the files, which must not be taken for these.
    pub closed: Vec<PathBuf>,
    /// What it needs within closed and hidden folders, such as git objects.
    pub readable: Vec<PathBuf>,
    /// Sets apart a command that runs beside its agent's others.
    pub lane: Option<u32>,
}

impl Mounts {
    /// An overlay's work folder. To mount one clears that, so no two at once may share it.
    pub(super) fn work(&self, within: &Path) -> PathBuf {
        within.join(self.lane.map_or("work".into(), |lane| format!("work-{lane:x}")))
    }
}

/// A dependency folder that a worktree borrows.
#[derive(Debug, Clone)]
pub struct Overlay {
    /// From the root.
    pub path: PathBuf,
    /// The checkout's folder, and the one that holds what writers have changed in it.
    pub lower: PathBuf,
    pub upper: PathBuf,
}

impl Overlay {
    /// Its part of one agent's private folder.
    pub fn own(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{:x}", fingerprint(self.path.as_os_str().as_encoded_bytes())))
    }
}

/// Removes a folder that commands have written in, whatever modes they left. It blocks.
pub fn discard(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mut pending = vec![folder.to_owned()];
            while let Some(next) = pending.pop() {
                fs::set_permissions(&next, Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(next)?.flatten();
                let folders = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(folders.map(|entry| entry.path()));
            }
            fs::remove_dir_all(folder)
        }
        result => result,
    }
}
