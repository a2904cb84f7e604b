//! Merges changes into a tree's files, and takes them back.

mod journal;
mod plan;
mod text;
mod write;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use journal::{Folders, Journal};
pub use plan::{Plan, Write};
pub use text::{Versions, has_markers, merge};

use super::candidate::{CandidatePart, in_scope};
use super::disk::{self, Name};
use super::snapshots::{Edit, Repo, Tree, TreeId, checkout_indexes};
use super::{Workplaces, Worktree};
use crate::config::create_private_dir;
use crate::protocol::*;

#[derive(Debug, Clone, PartialEq)]
pub enum Merge {
    /// Without a pick, takes every change inside the write scope.
    Apply(Option<Pick>),
    /// Takes back edits that were made in place, but for these.
    Revert(Pick),
    /// Takes back the agent's last merge before this event, its verdict.
    Undo(Seq),
    /// Writes nothing, but makes sure that the edits in place are those that were checked.
    Keep,
    /// Leaves the files alone, and makes one commit on a new branch.
    Branch { pick: Option<Pick>, name: String, message: String },
}

impl Merge {
    /// What an accept has to do, given whether the changes are in the files already.
    pub fn accepting(are_in_place: bool, changes: &ChangeSet, pick: Option<&Pick>) -> Option<Self> {
        match pick {
            // A worktree without changes must still be looked at before it goes.
            None if changes.files.is_empty() && (changes.in_place || changes.head.is_empty()) => {
                None
            }
            None if are_in_place && changes.files.iter().all(|file| !file.out_of_scope) => None,
            _ if are_in_place => {
                Some(Self::Revert(pick.cloned().unwrap_or_else(|| in_scope(changes))))
            }
            _ => Some(Self::Apply(pick.cloned())),
        }
    }
}

pub struct MergeOrder {
    pub agent: AgentId,
    /// The session's last event, which names the journal.
    pub seq: Seq,
    pub changes: ChangeSet,
    pub merge: Merge,
    pub destination: Place,
    /// The agent and its ancestors. It counts as a change of those that work in the destination.
    pub lineage: Vec<AgentId>,
    /// Otherwise it is refused if the checkout has left the branch that the work began on.
    pub by_user: bool,
    /// With the results that are accepted together with it. None is written if one conflicts.
    pub parts: Vec<CandidatePart>,
    /// Nothing is written unless the destination with those parts is this tree.
    pub checked: Option<TreeId>,
}

#[derive(Debug, Default)]
pub struct Merged {
    /// Why the agent's worktree must stay: it holds more than was applied.
    pub kept: Option<String>,
    /// What would have held it back, had the user not asked for it.
    pub despite: Option<String>,
    pub has_written: bool,
    /// What was committed on a new branch.
    pub commit: Option<String>,
    /// Nothing was written, since other files would land than were checked.
    pub is_outdated: bool,
}

/// The error of a merge that wrote nothing, because these files have changed in the same places.
#[derive(Debug, PartialEq)]
pub struct Conflict(pub Vec<PathBuf>);

impl Conflict {
    pub fn explained(&self, whose: impl fmt::Display) -> String {
        format!(
            "{whose} conflicts with later edits in {self}, so nothing was written. Send it back to \
             have it redone on top of them, or leave that out"
        )
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listed(self.0.iter().map(|path| path.display())))
    }
}

impl std::error::Error for Conflict {}

impl Workplaces {
    /// All or nothing. It counts only once its verdict is stored: see [`Self::last_merge`].
    pub fn merge(&self, order: &MergeOrder) -> Result<Merged> {
        let MergeOrder { agent: id, changes, merge, .. } = order;
        if let Merge::Branch { pick, name, message } = merge {
            let commit = Some(self.commit_to_branch(changes, pick.as_ref(), name, message)?);
            return Ok(Merged { commit, kept: self.why_keep(*id, changes), ..Merged::default() });
        }
        let explain = |error: anyhow::Error| match (error.downcast::<Conflict>(), merge) {
            (Ok(files), Merge::Apply(_)) => anyhow!(files.explained(*id)),
            (Ok(files), _) => {
                anyhow!("later edits in {files} overlap {id}'s, so nothing was taken back")
            }
            (Err(error), _) => error,
        };
        if order.checked.is_some() || order.parts.len() > 1 {
            let candidate = self.candidate(&order.parts, &order.destination).map_err(explain)?;
            if order.checked.as_ref().is_some_and(|tree| *tree != candidate.with) {
                return Ok(Merged { is_outdated: true, ..Merged::default() });
            }
        }
        let despite =
            if changes.files.is_empty() { None } else { self.write(order).map_err(explain)? };
        let is_applied = matches!(merge, Merge::Apply(_));
        let kept = is_applied.then(|| self.why_keep(*id, changes)).flatten();
        let has_written = !changes.files.is_empty() && *merge != Merge::Keep;
        Ok(Merged { kept, despite, has_written, ..Merged::default() })
    }

    /// Returns [`Merged::despite`].
    fn write(&self, order: &MergeOrder) -> Result<Option<String>> {
        let MergeOrder { agent, changes, destination, .. } = order;
        let repo = self.repo()?;
        let from_root = |(path, mode): &(PathBuf, u32)| (Name(folded(&repo.prefix, path)), *mode);
        let folders: Folders = changes.folders.iter().map(from_root).collect();
        let (tree, edits, folders) = match &order.merge {
            Merge::Apply(pick) => {
                (self.tree(destination)?, repo.picked(changes, pick.as_ref())?, folders)
            }
            Merge::Revert(kept) => {
                (self.tree(destination)?, repo.reverting(changes, kept)?, folders)
            }
            Merge::Keep | Merge::Branch { .. } => return Ok(None),
            Merge::Undo(verdict) => {
                let earlier = self.merges()?.into_iter().filter(|(seq, _)| seq < verdict);
                let last = earlier.filter(|(_, id)| id == agent).max();
                let (seq, _) = last.context("the record of its accept is gone")?;
                let Journal { root, writes, folders, .. } =
                    Journal::load(&self.journal(seq, *agent))?;
                (self.tree_at(&root)?, writes.into_iter().map(Write::reversed).collect(), folders)
            }
        };
        let logged_turn = (tree.root == repo.checkout.root).then(|| self.turn());
        logged_turn.map(|turn| self.mark_start(turn, None)).transpose()?;
        let turn = repo.take_turn(&tree)?;
        let despite = match order.merge {
            Merge::Apply(_) => self.wrong_moment(changes, destination)?,
            _ => None,
        };
        if let Some(reason) = despite.clone().filter(|_| !order.by_user) {
            bail!(reason);
        }
        let file = self.journal(order.seq, *agent);
        create_private_dir(disk::parent(&file))?;
        self.announce(&tree.root, edits.iter().flat_map(|it| it.from.iter().chain([&it.path])));
        repo.merge_into(&tree, &edits, &folders, &file)?;
        let noted = self.note_merge(&order.lineage, &tree, &file, logged_turn);
        if noted.is_err() {
            repo.roll_back(&tree, &file)?;
        }
        drop(turn);
        noted.map(|()| despite)
    }

    /// Why these changes may not belong in their destination just now.
    pub fn wrong_moment(&self, changes: &ChangeSet, destination: &Place) -> Result<Option<String>> {
        match destination {
            Place::Checkout if !changes.in_place => {
                self.repo()?.wrong_moment(changes.branch.as_deref())
            }
            _ => Ok(None),
        }
    }

    /// The files on which an accept without a pick would stop now.
    pub fn conflicts(&self, changes: &ChangeSet, destination: &Place) -> Result<Vec<PathBuf>> {
        let repo = self.repo()?;
        let plan = Plan::on_disk(&repo.picked(changes, None)?, &self.tree(destination)?.root)?;
        Ok(plan.conflicts.iter().map(|path| repo.shown(path)).collect())
    }

    /// The session's latest. If no verdict or undo of that agent follows it, it must be rolled back.
    pub fn last_merge(&self) -> Result<Option<(Seq, AgentId)>> {
        Ok(self.merges()?.into_iter().max())
    }

    pub fn roll_back(&self, seq: Seq, agent: AgentId) -> Result<()> {
        let (repo, file) = (self.repo()?, self.journal(seq, agent));
        if disk::look(&file)?.is_none() {
            return Ok(());
        }
        let tree = self.tree_at(&Journal::load(&file)?.root)?;
        let _turn = repo.take_turn(&tree)?;
        repo.roll_back(&tree, &file)
    }

    /// Rolls back a merge into the checkout that any session left half written, and says if one had.
    pub fn repair_checkout(&self) -> Result<bool> {
        let is_marked = checkout_indexes(&self.paths).iter().any(|it| write::mark_of(it).exists());
        if is_marked {
            self.repo()?.take_turn(&self.tree(&Place::Checkout)?)?;
        }
        Ok(is_marked)
    }

    /// The tree that had this root when a journal was saved. The checkout may have moved since.
    fn tree_at(&self, root: &Path) -> Result<Tree> {
        let sessions = self.paths.project_data().join("sessions");
        if !root.starts_with(&self.session) && !root.starts_with(sessions) {
            return self.tree(&Place::Checkout);
        }
        let worktree = Worktree::open(disk::parent(root))?;
        Ok(worktree.context("the worktree that it was merged into is gone")?.tree())
    }

    pub(super) fn journal(&self, seq: Seq, id: AgentId) -> PathBuf {
        self.session.join(format!("merges/{seq}-{id}"))
    }

    fn merges(&self) -> Result<Vec<(Seq, AgentId)>> {
        let parse = |name: &str| {
            let (seq, id) = name.split_once('-')?;
            Some((seq.parse().ok()?, id.parse().ok()?))
        };
        let (folder, mut merges) = (self.session.join("merges"), Vec::new());
        if disk::look(&folder)?.is_some() {
            for entry in std::fs::read_dir(folder)? {
                merges.extend(parse(&entry?.file_name().to_string_lossy()));
            }
        }
        Ok(merges)
    }
}

impl Repo {
    /// The edits that take changes back, but for the part in `kept`.
    pub(super) fn reverting(&self, changes: &ChangeSet, kept: &Pick) -> Result<Vec<Edit>> {
        ensure!(changes.in_place, "only edits that were made in place can be reverted");
        let kept = self.picked(changes, Some(kept))?.into_iter().map(|it| (it.path, it.new));
        let (mut kept, mut edits) =
            (kept.collect::<HashMap<_, _>>(), self.edits(changes, |_| true)?);
        for edit in &mut edits {
            if let Some(version) = kept.remove(&edit.path) {
                (edit.old, edit.from) = (version, None);
            }
            edit.reverse();
        }
        // What is kept whole may have been edited, moved or deleted since.
        edits.retain(|it| it.from.is_some() || it.old != it.new || permissions_differ(it));
        Ok(edits)
    }
}

fn permissions_differ(Edit { old, new, .. }: &Edit) -> bool {
    old.as_ref().map(|it| it.permissions) != new.as_ref().map(|it| it.permissions)
}
