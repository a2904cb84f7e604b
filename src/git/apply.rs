//! Merges changes into a tree's files, all or nothing.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::changes::Edit;
use super::disk::{self, Blob};
use super::journal::{Journal, Step};
use super::snapshot::take_turn;
use super::text::merge;
use super::{Repo, Tree};
use crate::protocol::{ChangeSet, Pick, listed};

/// The error of a merge that wrote nothing, because these files have changed in the same places.
#[derive(Debug, PartialEq)]
pub struct Conflict(pub Vec<PathBuf>);

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listed(self.0.iter().map(|path| path.display())))
    }
}

impl std::error::Error for Conflict {}

impl Repo {
    /// Without a pick, takes every change inside the write scope.
    pub fn apply(
        &self,
        changes: &ChangeSet,
        pick: Option<&Pick>,
        target: &Tree,
        journal: &Journal,
    ) -> Result<()> {
        let _turn = take_turn(target)?;
        self.merge_into(&self.picked(changes, pick)?, &target.root, journal)
    }

    /// The files on which an [`apply`](Self::apply) without a pick would stop now.
    pub fn conflicts(&self, changes: &ChangeSet, target: &Tree) -> Result<Vec<PathBuf>> {
        let (_, conflicts) = plan_on_disk(&self.picked(changes, None)?, &target.root)?;
        Ok(conflicts.iter().map(|path| self.shown(path)).collect())
    }

    /// Takes back changes that were made in `target` itself, but for those in `kept`.
    pub fn revert(
        &self,
        changes: &ChangeSet,
        kept: &Pick,
        target: &Tree,
        journal: &Journal,
    ) -> Result<()> {
        let mut kept = self.picked(changes, Some(kept))?;
        let mut edits = self.edits(changes, &changes.files.iter().collect::<Vec<_>>())?;
        for edit in &mut edits {
            if let Some(at) = kept.iter().position(|kept| kept.path == edit.path) {
                (edit.old, edit.from) = (kept.swap_remove(at).new, None);
            }
            edit.reverse();
        }
        let _turn = take_turn(target)?;
        self.merge_into(&edits, &target.root, journal)
    }

    /// Takes back what `done` records, and keeps the edits made since.
    pub fn undo(&self, done: &Journal, journal: &Journal) -> Result<()> {
        let (root, steps) = done.load()?;
        self.merge_into(&steps.into_iter().map(Step::reversed).collect::<Vec<_>>(), &root, journal)
    }

    /// Takes back whatever part of a merge was written before it was cut off.
    pub fn roll_back(&self, journal: &Journal) -> Result<()> {
        journal.roll_back(&self.prefix)
    }

    fn merge_into(&self, edits: &[Edit], root: &Path, journal: &Journal) -> Result<()> {
        let (steps, mut conflicts) = plan_on_disk(edits, root)?;
        if conflicts.is_empty() {
            conflicts.extend(journal.carry_out(root, &self.prefix, &steps)?);
        }
        ensure!(
            conflicts.is_empty(),
            Conflict(conflicts.iter().map(|it| self.shown(it)).collect())
        );
        Ok(())
    }
}

fn plan_on_disk(edits: &[Edit], root: &Path) -> Result<(Vec<Step>, Vec<PathBuf>)> {
    ensure!(root.is_dir(), "{} is gone", root.display());
    let (steps, mut conflicts) = plan(edits, |path| disk::read(root, path))?;
    let removed = steps.iter().filter(|step| step.after.is_none());
    let removed: HashSet<_> = removed.map(|step| step.path.as_path()).collect();
    let created = steps.iter().filter(|step| step.before.is_none()).map(|step| &step.path);
    let blocked = created.filter(|it| disk::is_obstructed(root, it, &|it| removed.contains(it)));
    conflicts.extend(blocked.cloned());
    Ok((steps, conflicts))
}

/// The writes that make `edits` in the files that `read` gives, removals first, and the conflicts.
pub(super) fn plan(
    edits: &[Edit],
    read: impl Fn(&Path) -> Result<Option<Blob>>,
) -> Result<(Vec<Step>, Vec<PathBuf>)> {
    let (mut steps, mut conflicts) = (Vec::new(), Vec::new());
    for Edit { path, from, old, new } in edits {
        let moved = from.as_deref().map(&read).transpose()?.flatten();
        // Where the file system ignores case, the old name answers to the new one too.
        let respelled = from.as_ref().is_some_and(|it| it.as_os_str().eq_ignore_ascii_case(path));
        let before = read(path)?.filter(|found| !respelled || moved.as_ref() != Some(found));
        let mut merged = merge(old.as_ref(), moved.as_ref().or(before.as_ref()), new.as_ref());
        if from.is_some() && moved.is_none() && before.is_none() {
            // The file that it renames has been deleted, or given another name.
            (merged.blob, merged.conflict) = (new.clone(), true);
        }
        let name_taken = moved.is_some() && before.is_some() && before != merged.blob;
        if merged.conflict || name_taken {
            conflicts.push(path.clone());
        }
        if let Some(from) = from {
            steps.push(Step { path: from.clone(), before: moved, after: None });
        }
        steps.push(Step { path: path.clone(), before, after: merged.blob });
    }
    steps.retain(|step| step.before != step.after);
    steps.sort_by_key(|step| step.after.is_some());
    Ok((steps, conflicts))
}
