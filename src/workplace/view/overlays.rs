//! Reaching the files of an overlay without mounting it, as the kernel would lay them.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::View;
use crate::config::create_private_dir;
use crate::process::Overlay;
use crate::system::{is_opaque, make_opaque};
use crate::workplace::worktree::{is_build_output, is_dependency};
use crate::workplace::{Worktree, disk};

/// Beside the overlays. Its time is when the worktree's files were last made to look new.
const FRESH: &str = "overlays/fresh";

impl View {
    /// The folders that its worktree borrows from the checkout.
    pub(super) fn overlays(&self) -> Vec<Overlay> {
        let Some(Worktree { home, manifest }) = &self.worktree else { return Vec::new() };
        let overlay = |(number, path): (usize, &PathBuf)| Overlay {
            path: path.clone(),
            lower: self.paths.project.join(path),
            upper: home.join(format!("overlays/{number}/upper")),
        };
        manifest.brought.overlaid.iter().enumerate().map(overlay).collect()
    }

    /// The folders that are laid over one another around a located path, topmost first, and the
    /// path from them.
    fn layers<'a>(&self, path: &'a Path) -> (Vec<PathBuf>, &'a Path) {
        let root = self.root();
        let Ok(inside) = path.strip_prefix(&root) else { return (vec![PathBuf::new()], path) };
        let mut overlays = self.overlays().into_iter();
        match overlays.find_map(|it| Some((inside.strip_prefix(&it.path).ok()?, it))) {
            Some((rest, overlay)) => {
                let own = self.is_layered.then(|| overlay.own(&self.sandbox).join("upper"));
                (own.into_iter().chain([overlay.upper, overlay.lower]).collect(), rest)
            }
            None if !self.is_layered => (vec![root], inside),
            None if self.copy().exists() => (vec![self.copy()], inside),
            None => (vec![self.sandbox.join("upper"), root], inside),
        }
    }

    /// Where a located path is on disk: one file, all the folders that make it up, or nowhere.
    pub fn sources(&self, path: &Path) -> Vec<PathBuf> {
        let (mut found, rest) = self.layers(path);
        if let [only] = &found[..] {
            return vec![only.join(rest).components().collect()];
        }
        found.retain(|layer| layer.is_dir());
        for part in rest {
            let mut inner = Vec::new();
            for path in found.iter().map(|folder| folder.join(part)) {
                let Ok(file) = path.symlink_metadata() else { continue };
                let covers_rest = !file.is_dir() || is_opaque(&path);
                if file.is_dir() || inner.is_empty() && !is_whiteout(&file) {
                    inner.push(path);
                }
                if covers_rest {
                    break;
                }
            }
            found = inner;
        }
        found
    }

    /// The file to read for a located path.
    pub fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        self.sources(path).into_iter().next().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    /// The file to write for a located path. In an overlay it is first copied to the top layer.
    pub fn for_writing(&self, path: &Path) -> io::Result<PathBuf> {
        let (layers, rest) = self.layers(path);
        let (mut top, shown) = (layers[0].clone(), self.on_disk(path));
        if layers.len() == 1 {
            return shown;
        }
        create_private_dir(&top)?;
        let mut parts = rest.iter().peekable();
        while let Some(part) = parts.next() {
            top.push(part);
            let was_deleted = disk::look(&top)?.is_some_and(|file| is_whiteout(&file));
            if was_deleted {
                fs::remove_file(&top)?;
            }
            if parts.peek().is_some() && !top.is_dir() {
                fs::create_dir(&top)?;
                was_deleted.then(|| make_opaque(&top)).transpose()?;
            }
        }
        if let Some(lower) = shown.ok().filter(|shown| *shown != top) {
            fs::copy(lower, &top)?;
        }
        Ok(top)
    }

    /// A build in the checkout shows through an overlay, and is newer than the worktree's sources,
    /// so a build tool would take it for theirs. Then the sources are made to look newer still.
    pub(super) fn outdate_builds(&self) -> Result<()> {
        let Some(worktree) = &self.worktree else { return Ok(()) };
        let builds = self.overlays().into_iter().filter(|overlay| is_build_output(&overlay.path));
        let Some(built) = builds.filter_map(|overlay| last_change(&overlay.lower, 3)).max() else {
            return Ok(());
        };
        let fresh = worktree.home.join(FRESH).metadata().and_then(|file| file.modified());
        if fresh.is_ok_and(|fresh| built < fresh) {
            return Ok(());
        }
        note_fresh(worktree)?;
        Ok(touch_sources(&self.root())?)
    }
}

pub fn note_fresh(worktree: &Worktree) -> Result<()> {
    let file = worktree.home.join(FRESH);
    create_private_dir(disk::parent(&file))?;
    disk::save(&file, b"")
}

/// Of a folder and those in it, down to this depth. A build adds or replaces files there.
fn last_change(folder: &Path, depth: usize) -> Option<SystemTime> {
    let entries = (depth > 0).then(|| fs::read_dir(folder).ok()).flatten().into_iter().flatten();
    let folders = entries.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
    let inner = folders.filter_map(|entry| last_change(&entry.path(), depth - 1));
    inner.chain(folder.metadata().and_then(|it| it.modified())).max()
}

/// Gives the present time to every file but dependencies and git's.
pub(super) fn touch_sources(root: &Path) -> io::Result<()> {
    let (now, mut folders) = (SystemTime::now(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        // What cannot be read is no source of a build either.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (kind, path) = (entry.file_type()?, entry.path());
            if kind.is_dir() && entry.file_name() != ".git" && !is_dependency(&path) {
                folders.push(path);
            } else if let Some(Ok(file)) = kind.is_file().then(|| File::open(path)) {
                file.set_modified(now)?;
            }
        }
    }
    Ok(())
}

/// What stands in an upper layer for a file that was deleted from a lower one.
fn is_whiteout(file: &Metadata) -> bool {
    file.file_type().is_char_device() && file.rdev() == 0
}
