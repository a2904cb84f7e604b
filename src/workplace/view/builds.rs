//! Keeps a build tool from taking the checkout's build for that of a worktree's sources.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::View;
use crate::config::create_private_dir;
use crate::workplace::layers::Lower;
use crate::workplace::worktree::{is_build_output, is_dependency};
use crate::workplace::{Worktree, disk};

/// Beside the overlays. Its time is when the worktree's files were last made to look new.
const FRESH: &str = "overlays/fresh";

impl View {
    /// A build in the checkout shows through an overlay, and is newer than the worktree's sources.
    /// Then the sources are made to look newer still.
    pub(super) fn outdate_builds(&self) -> Result<()> {
        let Some(worktree) = &self.worktree else { return Ok(()) };
        let borrowed = &worktree.manifest.brought.overlaid;
        let Some(built) = last_build(&self.paths.project, borrowed) else { return Ok(()) };
        self.lower().map(|lower| freshen_shared(lower, built)).transpose()?;
        freshen(&self.root(), &worktree.home.join(FRESH), built)
    }
}

/// For a new worktree, which has got its builds from `source`. Its own files were just written,
/// unless it `is_reused`.
pub fn note_fresh(worktree: &Worktree, source: &Path, is_reused: bool) -> Result<()> {
    let (mark, brought) = (worktree.home.join(FRESH), &worktree.manifest.brought);
    let built = || last_build(source, &[&brought.copied[..], &brought.overlaid].concat());
    if let Some((lower, built)) = worktree.lower.as_ref().and_then(|it| Some((it, built()?))) {
        freshen_shared(lower, built)?;
    } else if is_reused && built().is_some() {
        touch_sources(&Worktree::root(&worktree.home))?;
    }
    create_private_dir(disk::parent(&mark))?;
    disk::save(&mark, b"")
}

fn freshen_shared(lower: &Lower, built: SystemTime) -> Result<()> {
    lower.folders().iter().try_for_each(|it| freshen(it, &it.with_extension("fresh"), built))
}

/// Unless `mark` says that it was done since.
fn freshen(sources: &Path, mark: &Path, built: SystemTime) -> Result<()> {
    if mark.metadata().and_then(|file| file.modified()).is_ok_and(|fresh| built < fresh) {
        return Ok(());
    }
    let began = touch_sources(sources)?;
    create_private_dir(disk::parent(mark))?;
    Ok(File::create(mark)?.set_modified(began)?)
}

fn last_build(root: &Path, folders: &[PathBuf]) -> Option<SystemTime> {
    let builds = folders.iter().filter(|folder| is_build_output(folder));
    builds.filter_map(|folder| last_change(&root.join(folder), 3)).max()
}

/// Of a folder and those in it, down to this depth. A build adds or replaces files there.
fn last_change(folder: &Path, depth: usize) -> Option<SystemTime> {
    let entries = (depth > 0).then(|| fs::read_dir(folder).ok()).flatten().into_iter().flatten();
    let folders = entries.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
    let inner = folders.filter_map(|entry| last_change(&entry.path(), depth - 1));
    inner.chain(folder.metadata().and_then(|it| it.modified())).max()
}

/// Gives the present time, which it returns, to every file but dependencies and git's.
pub(super) fn touch_sources(root: &Path) -> io::Result<SystemTime> {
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
    Ok(now)
}
