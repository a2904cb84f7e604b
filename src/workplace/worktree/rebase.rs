//! Moves a worktree's changes onto a newer state of its source.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use super::Worktree;
use crate::protocol::{ChangeSet, Place};
use crate::workplace::merge::{Plan, has_markers};
use crate::workplace::snapshots::{Repo, TreeId};
use crate::workplace::{Workplaces, disk};

impl Workplaces {
    /// Makes its `changes` again on the present state of `source`. Returns the files that conflict:
    /// they hold markers, or its own version where markers cannot be.
    pub(super) fn rebase(
        &self,
        repo: &Repo,
        worktree: &mut Worktree,
        changes: &ChangeSet,
        source: &Place,
    ) -> Result<Vec<PathBuf>> {
        let (start, root) = (self.start_from(repo, source)?, self.tree(source)?.root);
        // The ignored files that it was given, as the source has them now.
        let given = &worktree.manifest.brought.files;
        let blobs = given.iter().map(|path| disk::read(&root, path)).collect::<Result<Vec<_>>>()?;
        let files: Vec<_> =
            given.iter().zip(&blobs).map(|(path, it)| (&**path, it.as_ref())).collect();
        let base = repo.tree_with_blobs(&start.snapshot.id, &files)?;
        (worktree.manifest.handed_in, worktree.manifest.users_head) = (false, start.users_head);
        if base == changes.base {
            return worktree.save().map(|()| Vec::new());
        }
        repo.move_onto(worktree, changes, base)
    }
}

impl Repo {
    /// The tree of `base` with `changes` made again, and the files that conflict, from its root.
    pub fn replay(&self, changes: &ChangeSet, base: &str) -> Result<(TreeId, Vec<PathBuf>)> {
        let edits = self.edits(changes, |_| true)?;
        let mut current = HashMap::new();
        for edit in &edits {
            current.entry(&*edit.path).or_insert(None);
            current.insert(edit.from.as_ref().unwrap_or(&edit.path), edit.old.clone());
        }
        let mut moved = self.entries(&changes.base, base)?;
        moved.retain(|entry| current.contains_key(&*entry.path));
        let blobs = self.load(moved.iter().map(|entry| entry.new.as_ref()))?;
        current.extend(moved.iter().map(|entry| &*entry.path).zip(blobs));
        let Plan { writes, mut conflicts } =
            Plan::new(&edits, |path| Ok(current.get(path).cloned().flatten()))?;
        let files: Vec<_> = writes.iter().map(|it| (&*it.path, it.after.as_ref())).collect();
        let target = self.tree_with_blobs(base, &files)?;
        self.pin([base, &target])?;
        // A file of its own takes the place of a folder in its way, and a folder that of a file.
        let written: HashSet<_> = writes.iter().map(|write| &write.path).collect();
        let differing = self.entries(base, &target)?.into_iter().map(|entry| entry.path);
        conflicts.extend(differing.filter(|path| !written.contains(path)));
        Ok((target, conflicts))
    }

    pub(super) fn move_onto(
        &self,
        worktree: &mut Worktree,
        changes: &ChangeSet,
        base: TreeId,
    ) -> Result<Vec<PathBuf>> {
        let (target, conflicts) = self.replay(changes, &base)?;
        // What its HEAD holds is in the files, and a directory that cannot be read is reported later.
        let old_head = self.inspect_git_dir(worktree).ok().and_then(|git| git.head);
        let manifest = &mut worktree.manifest;
        manifest.starts.extend(old_head);
        manifest.conflicts.extend_from_slice(&conflicts);
        (manifest.conflicted, manifest.moving_to, manifest.base) =
            (target.clone(), Some(target), base);
        worktree.save()?;
        self.finish_move(worktree)?;
        Ok(conflicts.iter().map(|path| self.shown(path)).collect())
    }

    /// Completes a rebase, also one that was cut off.
    pub(super) fn finish_move(&self, worktree: &mut Worktree) -> Result<()> {
        let Some(target) = worktree.manifest.moving_to.take() else { return Ok(()) };
        let tree = worktree.tree();
        self.fill_in(&tree)?;
        self.check_out(&tree, &target)?;
        let unlisted = worktree.manifest.brought.files.iter().map(|path| (&**path, None));
        let start = self.tree_with(Some(&worktree.manifest.base), unlisted)?;
        self.start_git_dir(worktree, &start)?;
        let git = self.git().env("GIT_INDEX_FILE", tree.root.join(".git/index"));
        git.args(["read-tree", &start]).output()?;
        worktree.save()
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
        let touched: HashSet<_> = touched.iter().map(|entry| &entry.path).collect();
        manifest.conflicts.retain(|path| !touched.contains(path));
        manifest.conflicted.clone_from(&changes.head);
        let edits = self.edits(changes, |_| true)?;
        for (file, edit) in changes.files.iter_mut().zip(edits) {
            file.contested = has_markers(edit.new.as_ref())? && !has_markers(edit.old.as_ref())?
                || edit.from.iter().chain([&edit.path]).any(|it| manifest.conflicts.contains(it));
        }
        Ok(())
    }
}
