//! What the store holds on to, and for how long.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use super::{CHECKOUT_INDEX, Repo, STORES, disk};
use crate::config::Paths;
use crate::process::Git;
use crate::workplace::layers;
use crate::workplace::worktree::SPARES;

/// In a session's folder: the ids of the objects that it needs, a line each.
pub const PINS: &str = "snapshots.txt";
/// How much of the user's history is kept for a worktree. An amend or a rebase rewrites less.
const KEPT_COMMITS: &str = "--max-count=50";
const MANY_OBJECTS: usize = 5000;

impl Repo {
    /// Makes a snapshot outlast whatever the user does to their repository. `known` is one that does.
    pub(super) fn keep(&self, tree: &str, known: Option<&str>) -> Result<()> {
        if self.lenders.is_empty() {
            return Ok(());
        }
        let new = match known {
            Some(known) => self.entries_and_folders(known, tree)?,
            None => self.listing(&["-t", tree])?,
        };
        let ids = new.iter().filter_map(|entry| Some(entry.new.as_ref()?.id.as_str()));
        self.copy_in(ids.chain([tree]).collect())
    }

    /// The same for the latest commits, without the large files that are only in those.
    pub fn keep_history(&self, commit: &str) -> Result<()> {
        let last = self.folder.join("history.kept");
        let known = disk::load(&last)?.map(|id| String::from_utf8_lossy(&id).into_owned());
        if known.as_deref() != Some(commit) {
            let limits = [KEPT_COMMITS, "--filter=blob:limit=1m", "--ignore-missing", commit];
            let older = known.map(|it| format!("^{it}"));
            let needed = list_objects(self.git()).args(limits).args(older).line()?;
            self.copy_in(needed.lines().collect())?;
            disk::save(&last, commit.as_bytes())?;
        }
        Ok(())
    }

    /// Those of these objects that only a lender has.
    fn copy_in(&self, mut ids: Vec<&str>) -> Result<()> {
        let ask = self.alone().args(["cat-file", "--batch-check=%(objectname)"]);
        // To find that it lacks an object takes git far longer than to list one.
        let own = match ids.len() {
            ..MANY_OBJECTS => ask.input(lines(ids.iter().copied())).line()?,
            _ => ask.args(["--batch-all-objects", "--unordered"]).line()?,
        };
        let own: HashSet<_> = own.lines().collect();
        ids.retain(|id| !own.contains(id));
        if !ids.is_empty() {
            pack(self.git(), lines(ids).into_bytes())?;
        }
        Ok(())
    }

    /// Keeps these objects from being pruned while the session lasts.
    pub fn pin<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let file = File::options().create(true).append(true).open(&self.pins);
        let written = file.and_then(|mut file| file.write_all(lines(ids).as_bytes()));
        written.with_context(|| format!("cannot write {}", self.pins.display()))
    }
}

pub(super) fn lines<'a>(ids: impl IntoIterator<Item = &'a str>) -> String {
    ids.into_iter().flat_map(|id| [id, "\n"]).collect()
}

fn list_objects(git: Git) -> Git {
    git.args(["rev-list", "--objects", "--no-object-names", "--missing=allow-any"])
}

/// Returns the new pack's id.
fn pack(git: Git, ids: Vec<u8>) -> Result<String> {
    git.args(["pack-objects", "-q", "--window=0", "objects/pack/pack"]).input(ids).line()
}

/// Drops the snapshots that no session needs any more, unless one is using the store just now.
pub fn prune(paths: &Paths) -> Result<()> {
    for folder in STORES.map(|store| paths.project_data().join(store)) {
        let Some(lock) = disk::look(&folder)?.map(|_| File::open(&folder)).transpose()? else {
            continue;
        };
        if lock.try_lock().is_err() {
            continue;
        }
        let mut pins = Vec::new();
        for session in disk::entries(&paths.project_data().join("sessions"))? {
            pins.extend(disk::load(&session.join(PINS))?.unwrap_or_default());
        }
        // These only save time, and name objects that are about to go.
        for cache in [CHECKOUT_INDEX, "checkout.index.kept", "history.kept"] {
            disk::remove_all(&folder.join(cache))?;
        }
        for cache in [layers::FOLDER, SPARES].map(|name| folder.with_file_name(name)) {
            // Out of sight first, so that half a copy is never taken up.
            let aside = folder.join("unused");
            disk::remove_all(&aside)?;
            disk::look(&cache)?.map(|_| std::fs::rename(&cache, &aside)).transpose()?;
            disk::remove_all(&aside)?;
        }
        let git = Git::new(&folder, &Default::default()).env("GIT_DIR", &folder);
        let pinned = list_objects(git.clone()).args(["--no-walk", "--ignore-missing", "--stdin"]);
        let kept = format!("pack-{}", pack(git, pinned.input(pins).output()?)?);
        let objects = folder.join("objects");
        let loose = disk::entries(&objects)?
            .into_iter()
            .filter(|it| it.file_name().is_some_and(|it| it.len() == 2));
        let packs = disk::entries(&objects.join("pack"))?.into_iter();
        let others = packs.filter(|file| file.file_stem().is_some_and(|name| *name != *kept));
        loose.chain(others).try_for_each(|path| disk::remove_all(&path))?;
    }
    Ok(())
}
