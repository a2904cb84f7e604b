//! Reading, writing and walking a view's files, whichever layer they are in.

use std::borrow::Cow;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use super::View;
use crate::process::Overlay;
use crate::system::make_whiteout;
use crate::walk::unignored_where;
use crate::workplace::Worktree;
use crate::workplace::layers::{self, Lower, Stack, covers, is_whiteout};

/// One layer's share of a folder.
#[derive(Clone)]
pub struct Share {
    source: PathBuf,
    folder: PathBuf,
}

impl Share {
    /// The located path of what a walk has found there.
    pub fn locate<'a>(&self, entry: &'a DirEntry) -> Cow<'a, Path> {
        let is_moved = self.source != self.folder;
        match is_moved.then(|| entry.path().strip_prefix(&self.source).ok()).flatten() {
            Some(below) => Cow::Owned(self.folder.join(below).components().collect()),
            None => Cow::Borrowed(entry.path()),
        }
    }
}

impl View {
    /// The folders that its worktree borrows from the checkout.
    pub(super) fn overlays(&self) -> Vec<Overlay> {
        let Some(Worktree { home, manifest, .. }) = &self.worktree else { return Vec::new() };
        let overlay = |(number, path): (usize, &PathBuf)| Overlay {
            path: path.clone(),
            lower: self.paths.project.join(path),
            upper: home.join(format!("overlays/{number}/upper")),
        };
        manifest.brought.overlaid.iter().enumerate().map(overlay).collect()
    }

    /// The shared files below its worktree, until anyone fills that in.
    pub(super) fn lower(&self) -> Option<&Lower> {
        self.worktree.as_ref()?.lower.as_deref().filter(|_| layers::is_layered(&self.root()))
    }

    /// Its folders, topmost first; none for a plain worktree.
    pub(super) fn shared_folders(&self) -> Vec<PathBuf> {
        self.lower().into_iter().flat_map(Lower::folders).collect()
    }

    /// Whether its own worktree, as an overlay without privileges, cannot rename most folders.
    pub fn is_overlay(&self) -> bool {
        self.lower().is_some()
    }

    /// The layers around a located path, and the path from them.
    fn layers<'a>(&self, path: &'a Path) -> (Stack, &'a Path) {
        let root = self.root();
        let Ok(inside) = path.strip_prefix(&root) else {
            return (Stack(vec![PathBuf::new()]), path);
        };
        let mut overlays = self.overlays().into_iter();
        let borrowed = overlays.find_map(|it| Some((inside.strip_prefix(&it.path).ok()?, it)));
        let (own, below, rest) = match borrowed {
            Some((rest, it)) => (it.own(&self.sandbox), vec![it.upper, it.lower], rest),
            None if self.is_layered && self.copy().exists() => {
                return (Stack(vec![self.copy()]), inside);
            }
            None => (self.sandbox.clone(), [vec![root], self.shared_folders()].concat(), inside),
        };
        let own = self.is_layered.then(|| own.join("upper"));
        (Stack(own.into_iter().chain(below).collect()), rest)
    }

    /// Where a located path is on disk: one file, all the folders that make it up, or nowhere.
    pub fn sources(&self, path: &Path) -> Vec<PathBuf> {
        let (stack, rest) = self.layers(path);
        match &stack.0[..] {
            [only] => vec![only.join(rest).components().collect()],
            _ => stack.at(rest).0,
        }
    }

    /// The file to read for a located path.
    pub fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        self.sources(path).into_iter().next().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    /// Has `save` write the file for a located path. In an overlay it is first copied to the top.
    pub fn write(&self, path: &Path, save: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let (_held, (stack, rest)) = (self.hold()?, self.layers(path));
        if stack.0.len() == 1 {
            return save(&self.on_disk(path)?);
        }
        if !self.on_disk(path).is_ok_and(|it| it.is_dir()) {
            stack.copy_up(rest)?;
        }
        save(&stack.make_way(rest)?)
    }

    /// Removes the file at a located path.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let (_held, (stack, rest), shown) = (self.hold()?, self.layers(path), self.on_disk(path)?);
        if stack.0.len() == 1 || shown.starts_with(&stack.0[0]) {
            fs::remove_file(shown)?;
        }
        match stack.0.len() > 1 && self.on_disk(path).is_ok() {
            true => make_whiteout(&stack.make_way(rest)?),
            false => Ok(()),
        }
    }

    /// Has these files of its working folder lie in that itself, where any program finds them.
    pub fn show_to_editors<'a>(&self, files: impl Iterator<Item = &'a Path>) -> io::Result<()> {
        let (root, Some(lower)) = (self.root(), self.lower()) else { return Ok(()) };
        // A command that runs there could write one of them meanwhile.
        let Some(_alone) = layers::try_alone(&root)? else { return Ok(()) };
        for target in files.filter_map(|file| self.locate(file.to_str()?).ok()) {
            let is_file = self.on_disk(&target.real).is_ok_and(|it| it.is_file());
            let inside = target.real.strip_prefix(&root).ok().filter(|_| is_file);
            inside.map(|path| lower.under(&root).copy_up(path)).transpose()?;
        }
        Ok(())
    }

    /// See [`layers::hold`].
    pub(super) fn hold(&self) -> io::Result<Option<fs::File>> {
        self.lower().map_or(Ok(None), |_| layers::hold(&self.root()))
    }

    /// Together these walk all below a located folder that is not ignored, and that `keep` takes.
    pub fn walks(
        &self,
        folder: &Path,
        keep: impl Fn(&Path) -> bool + Clone + Send + Sync + 'static,
    ) -> Vec<(WalkBuilder, Share)> {
        let sources = self.sources(folder);
        let shared = self.shared_folders();
        let lowest = sources.last().filter(|it| !shared.iter().any(|layer| it.starts_with(layer)));
        let walk = |(at, source): (usize, &PathBuf)| {
            let share = Share { source: source.clone(), folder: folder.to_owned() };
            let (own, above, keep) = (share.clone(), sources[..at].to_vec(), keep.clone());
            let walk = unignored_where(source, lowest.map_or(folder, |it| it), move |entry| {
                is_seen(entry, &own.source, &above) && keep(&own.locate(entry))
            });
            (walk, share)
        };
        sources.iter().enumerate().map(walk).collect()
    }
}

/// For an entry below `source` whose own folder is seen through the layers `above` that.
fn is_seen(entry: &DirEntry, source: &Path, above: &[PathBuf]) -> bool {
    let Some(kind) = entry.file_type() else { return true };
    let is_usual = kind.is_file() || kind.is_dir();
    let is_hidden_by = |layer: &PathBuf| {
        let path = layer.join(entry.path().strip_prefix(source).unwrap_or(Path::new("")));
        path.symlink_metadata().is_ok_and(|file| !kind.is_dir() || covers(&path, &file))
    };
    (is_usual || !entry.metadata().is_ok_and(|it| is_whiteout(&it)))
        && !above.iter().any(is_hidden_by)
}
