//! A look at a worktree's changes while its agent is still at work.

use anyhow::Result;

use super::Worktree;
use crate::protocol::{AgentId, ChangeSet};
use crate::workplace::snapshots::Tree;
use crate::workplace::{Calls, Workplaces, disk, layers};

impl Workplaces {
    /// `None` before it has a worktree.
    pub fn changes_so_far(&self, id: AgentId, calls: &Calls) -> Result<Option<ChangeSet>> {
        let home = self.home(id);
        let Some(tree) = Worktree::open(&home)?.map(|it| it.tree()) else { return Ok(None) };
        let repo = self.repo()?;
        let _turn = repo.take_turn(&tree)?;
        let manifest = Worktree::load(&home)?.manifest;
        if let Some(target) = &manifest.moving_to {
            return repo.freeze(&manifest.base, target).map(Some);
        }
        // In the real index, a file that it has yet to ignore would stay among its changes.
        let scratch = tempfile::tempdir_in(&repo.folder)?;
        let copy = Tree { index: scratch.path().join("index"), ..tree.clone() };
        let _held = layers::hold(&tree.root)?;
        disk::look(&tree.index)?
            .map(|_| disk::copy_with_time(&tree.index, &copy.index))
            .transpose()?;
        disk::save(&copy.kept(), manifest.base.as_bytes())?;
        let also = tree.recordable(calls.written(&repo.prefix));
        repo.freeze(&manifest.base, &repo.snapshot(&copy, &also)?.id).map(Some)
    }
}
