//! Moves a worktree's changes onto a newer state of its source.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use super::apply::plan;
use super::journal::Step;
use super::repo::run;
use super::text::has_markers;
use super::{Repo, Tree, TreeId, Worktree, disk};
use crate::protocol::ChangeSet;

impl Repo {
    /// Readies it for more work, and returns the conflicts of a [`rebase`](Self::rebase) if one is due.
    pub fn take_up(&self, worktree: &mut Worktree, source: &Tree) -> Result<Vec<PathBuf>> {
        self.finish_move(worktree)?;
        if !std::mem::take(&mut worktree.manifest.handed_in) {
            return Ok(Vec::new());
        }
        let conflicts = self.rebase(worktree, source)?;
        worktree.save().map(|()| conflicts)
    }

    /// Makes its changes again on the present state of `source`. Returns the files that conflict:
    /// they hold markers, or its own version where markers cannot be.
    pub(super) fn rebase(&self, worktree: &mut Worktree, source: &Tree) -> Result<Vec<PathBuf>> {
        let changes = self.worktree_changes(worktree, &[])?;
        let edits = self.edits(&changes, &changes.files.iter().collect::<Vec<_>>())?;
        let base = self.with_files(&self.snapshot(source)?, worktree, source)?;
        if base == changes.base {
            return Ok(Vec::new());
        }
        let mut current = HashMap::new();
        for edit in &edits {
            current.insert(&edit.path, None);
            current.insert(edit.from.as_ref().unwrap_or(&edit.path), edit.old.clone());
        }
        let mut moved = self.entries(&changes.base, &base)?;
        moved.retain(|entry| current.contains_key(&entry.path));
        current.extend(
            moved.iter().map(|it| &it.path).zip(self.blobs(moved.iter().map(|it| &it.new))?),
        );
        let (steps, mut conflicts) =
            plan(&edits, |path| Ok(current.get(&path.to_owned()).cloned().flatten()))?;
        let target = self.with_steps(&base, &steps, &worktree.tree())?;
        // A file of its own takes the place of a folder in its way, and a folder that of a file.
        let stepped: HashSet<_> = steps.iter().map(|step| &step.path).collect();
        let differing = self.entries(&base, &target)?.into_iter().map(|entry| entry.path);
        conflicts.extend(differing.filter(|path| !stepped.contains(path)));
        worktree.manifest.conflicts.extend_from_slice(&conflicts);
        worktree.manifest.conflicted = target.clone();
        worktree.manifest.moving_to = Some(target);
        worktree.manifest.base = base;
        worktree.save()?;
        self.finish_move(worktree)?;
        Ok(conflicts.iter().map(|path| self.shown(path)).collect())
    }

    /// Completes a rebase, also one that was cut off.
    pub(super) fn finish_move(&self, worktree: &mut Worktree) -> Result<()> {
        let Some(target) = worktree.manifest.moving_to.take() else { return Ok(()) };
        let tree = worktree.tree();
        self.check_out(&tree, &target)?;
        let files = worktree.manifest.brought.files.iter();
        let unlisted = files.map(|path| Step { path: path.clone(), before: None, after: None });
        let start =
            self.with_steps(&worktree.manifest.base, &unlisted.collect::<Vec<_>>(), &tree)?;
        self.give_git_dir(&tree, &start)?;
        let its_own = Tree { index: tree.root.join(".git/index"), ..tree };
        run(self.git_in(&its_own).args(["read-tree", "--reset", &start]))?;
        worktree.save()
    }

    /// `base` with the ignored files that the worktree was given, as `source` has them now.
    fn with_files(&self, base: &str, worktree: &Worktree, source: &Tree) -> Result<TreeId> {
        let step = |path: &PathBuf| {
            Ok(Step { path: path.clone(), before: None, after: disk::read(&source.root, path)? })
        };
        let steps: Result<Vec<_>> = worktree.manifest.brought.files.iter().map(step).collect();
        self.with_steps(base, &steps?, &worktree.tree())
    }

    /// Marks the changes that still have a rebase's markers, or that conflicted and were left alone.
    pub(super) fn mark_contested(
        &self,
        worktree: &mut Worktree,
        changes: &mut ChangeSet,
    ) -> Result<()> {
        let manifest = &mut worktree.manifest;
        if manifest.conflicted.is_empty() {
            return Ok(());
        }
        let touched = self.entries(&manifest.conflicted, &changes.head)?;
        manifest.conflicts.retain(|path| !touched.iter().any(|entry| entry.path == *path));
        manifest.conflicted.clone_from(&changes.head);
        let edits = self.edits(changes, &changes.files.iter().collect::<Vec<_>>())?;
        for (file, edit) in changes.files.iter_mut().zip(edits) {
            let is_marked = |blob: &Option<_>| blob.as_ref().is_some_and(has_markers);
            file.contested = is_marked(&edit.new) && !is_marked(&edit.old)
                || edit.from.iter().chain([&edit.path]).any(|it| manifest.conflicts.contains(it));
        }
        Ok(())
    }
}
