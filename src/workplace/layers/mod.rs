//! The worktrees of a large project, as overlays on one shared copy of it.
//!
//! Such a worktree's own folder holds only what was written in it, and names the snapshot that
//! lies below. That serves commands, file tools and snapshots. For all else it is first filled in,
//! and is a plain copy from then on.

mod shared;
mod stack;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

pub use shared::{FOLDER, Lower};
pub use stack::{Stack, covers, is_whiteout};

use super::disk;
use super::snapshots::{Repo, Tree, path};
use crate::process::overlay_works;
use crate::system::{boot_id, make_opaque, make_whiteout};
use stack::{is_folder, while_writable};

/// Beside a worktree's root for as long as it is an overlay: the id of the snapshot below it.
pub const BELOW: &str = "below";
/// What that file becomes once all is copied up, until the whiteouts are gone too.
pub const FILLED: &str = "below.filled";
/// Git and the searches read these from the worktree's own folder.
const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];

/// What a worktree's own folder does to the snapshot below it.
#[derive(Default)]
pub struct Cover {
    /// The files and folders that it replaces or deletes.
    pub hidden: Vec<PathBuf>,
    /// Its own versions of those files, which count even if they are ignored.
    pub replacements: Vec<PathBuf>,
    /// The snapshot's folders in which it has a `.git`.
    pub repositories: Vec<PathBuf>,
}

pub fn is_layered(root: &Path) -> bool {
    root.with_file_name(BELOW).exists()
}

/// Whether a worktree at `root`, an empty folder, can be an overlay.
pub fn work_at(root: &Path) -> bool {
    let home = disk::parent(root);
    let has_marks = || {
        let trial = tempfile::tempdir_in(home)?;
        make_opaque(trial.path()).and_then(|()| make_whiteout(&trial.path().join("gone")))
    };
    has_marks().is_ok() && boot_id().is_ok() && overlay_works(root, home)
}

/// Keeps a worktree from being filled in until the result is dropped. `None` if it is plain.
pub fn hold(root: &Path) -> std::io::Result<Option<File>> {
    if !is_layered(root) {
        return Ok(None);
    }
    let lock = File::open(root)?;
    lock.lock_shared()?;
    Ok(Some(lock).filter(|_| is_layered(root)))
}

/// Keeps all others out of an overlay until the result is dropped. `None` if one is in it.
pub fn try_alone(root: &Path) -> std::io::Result<Option<File>> {
    Ok(Some(File::open(root)?).filter(|lock| lock.try_lock().is_ok() && is_layered(root)))
}

impl Repo {
    /// Makes an empty worktree show the snapshot `id`.
    pub(super) fn lay_over(&self, tree: &Tree, id: &str) -> Result<Lower> {
        let lower = self.lower(id)?;
        let stack = lower.under(&tree.root);
        for file in self.indexed(&lower.index())? {
            if IGNORE_FILES.iter().any(|name| path(&file.name).ends_with(name)) {
                stack.copy_up(path(&file.name))?;
            }
        }
        fs::create_dir_all(tree.root.join(&self.prefix))?;
        disk::save(&tree.kept(), id.as_bytes())?;
        disk::save(&tree.root.with_file_name(BELOW), id.as_bytes()).map(|()| lower)
    }

    /// `None` for a plain worktree.
    pub(super) fn lower_of(&self, root: &Path) -> Result<Option<Lower>> {
        let id = disk::load(&root.with_file_name(BELOW))?;
        id.map(|id| self.lower(&String::from_utf8_lossy(&id))).transpose()
    }

    /// Makes a plain copy of a worktree, unless it is one.
    pub(super) fn fill_in(&self, tree: &Tree) -> Result<()> {
        self.lower_of(&tree.root)?.map_or(Ok(()), |lower| lower.fill_in(tree, &self.cancel))
    }
}

impl Lower {
    /// It waits for the commands that run in the worktree. One that is cut off can be repeated.
    pub fn fill_in(&self, tree: &Tree, cancel: &CancellationToken) -> Result<()> {
        let root = &tree.root;
        let _alone = disk::lock(File::open(root)?, cancel)?;
        if is_layered(root) {
            let copied = self.under(root).copy_up(Path::new(""));
            copied.with_context(|| format!("cannot copy the project to {}", root.display()))?;
            // It lists only the worktree's own files. The next snapshot makes a whole one.
            disk::remove_all(&tree.index)?;
            fs::rename(root.with_file_name(BELOW), root.with_file_name(FILLED))?;
        }
        clear_whiteouts(root)
    }

    pub fn cover(&self, root: &Path) -> Result<Cover> {
        let mut cover = Cover::default();
        let mut open = vec![(PathBuf::new(), Stack(self.folders().to_vec()), false)];
        while let Some((folder, below, is_hidden)) = open.pop() {
            for own in disk::entries(&root.join(&folder))? {
                let name = Path::new(own.file_name().unwrap_or_default());
                if name == Path::new(".git") {
                    cover.repositories.extend((folder != Path::new("")).then(|| folder.clone()));
                    continue;
                }
                let (path, below) = (folder.join(name), below.child(name));
                let Some(old) = below.0.first() else { continue };
                let Some(file) = disk::look(&own)? else { continue };
                let hides = !is_folder(old) || covers(&own, &file);
                cover.hidden.extend((hides && !is_hidden).then(|| path.clone()));
                match (file.is_dir(), is_folder(old)) {
                    (true, true) => open.push((path, below, is_hidden || hides)),
                    (false, false) if !is_whiteout(&file) => cover.replacements.push(path),
                    _ => {}
                }
            }
        }
        Ok(cover)
    }
}

/// The last step of filling in, if that is still to do.
pub fn clear_whiteouts(root: &Path) -> Result<()> {
    let mark = root.with_file_name(FILLED);
    if disk::look(&mark)?.is_some() {
        clear(root).with_context(|| format!("cannot finish the copy in {}", root.display()))?;
    }
    disk::remove_all(&mark)
}

fn clear(folder: &Path) -> std::io::Result<()> {
    while_writable(folder, || {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let kind = entry.file_type()?;
            if kind.is_dir() {
                clear(&entry.path())?;
            } else if !kind.is_file() && is_whiteout(&entry.metadata()?) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    })
}
