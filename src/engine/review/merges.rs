//! Writes to the user's files, one merge at a time. A merge counts only once the event that follows
//! it is stored; otherwise the next engine rolls it back.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::config::create_private_dir;
use crate::engine::isolation::Trees;
use crate::engine::{Engine, Job, sentence};
use crate::git::{Conflict, Journal, Worktree};
use crate::protocol::*;

pub enum Merge {
    Apply(Option<Pick>),
    /// Takes back edits that were made in place, but for these.
    Revert(Pick),
    /// Takes back the agent's last merge.
    Undo,
}

#[derive(Default)]
pub struct Merged {
    /// The agent's worktree, if someone has edited it since its changes were frozen.
    pub edited_worktree: Option<PathBuf>,
}

impl Merged {
    pub fn warning(&self) -> Option<String> {
        let kept = self.edited_worktree.as_ref()?.display();
        Some(format!("Later edits in its worktree were not applied; they are kept in {kept}"))
    }
}

/// The one under way, with its job taken, and those that wait.
#[derive(Default)]
pub struct Merges(VecDeque<(AgentId, Option<Job>)>);

impl Merge {
    /// What an accept has to write, given whether the changes are in the files already.
    pub fn accepting(are_in_place: bool, changes: &ChangeSet, pick: Option<&Pick>) -> Option<Self> {
        let whole = |file: &FileChange| PickedFile { path: file.path.clone(), hunks: None };
        let in_scope =
            || changes.files.iter().filter(|file| !file.out_of_scope).map(whole).collect();
        match pick {
            None if changes.files.is_empty() => None,
            None if are_in_place && changes.files.iter().all(|file| !file.out_of_scope) => None,
            _ if are_in_place => Some(Self::Revert(pick.cloned().unwrap_or_else(in_scope))),
            _ => Some(Self::Apply(pick.cloned())),
        }
    }

    fn carry_out(
        &self,
        trees: &Trees,
        id: AgentId,
        changes: &ChangeSet,
        place: &Place,
        journals: &Journals,
        seq: Seq,
    ) -> Result<Merged> {
        let (repo, target, journal) = (trees.repo()?, trees.tree(place)?, journals.named(seq, id));
        create_private_dir(&journals.0)?;
        match self {
            Self::Apply(pick) => repo.apply(changes, pick.as_ref(), &target, &journal),
            Self::Revert(kept) => repo.revert(changes, kept, &target, &journal),
            Self::Undo => {
                let last = journals.list().into_iter().filter(|(_, agent)| *agent == id).max();
                let (seq, _) = last.context("the record of its accept is gone")?;
                repo.undo(&journals.named(seq, id), &journal)
            }
        }
        .map_err(|error| match (error.downcast::<Conflict>(), self) {
            (Ok(files), Self::Apply(_)) => anyhow!(
                "{id} conflicts with later edits in {files}, so nothing was written. Send it back \
                 to have it redone on top of them, or leave that out"
            ),
            (Ok(files), _) => {
                anyhow!("later edits in {files} overlap {id}'s, so nothing was taken back")
            }
            (Err(error), _) => error,
        })?;
        let differs = |worktree: Worktree| {
            repo.snapshot(&worktree.tree()).is_ok_and(|now| now != changes.head)
        };
        let worktree = Worktree::open(&trees.home(id)).ok().flatten();
        let edited = worktree.is_some_and(differs);
        Ok(Merged { edited_worktree: edited.then(|| Worktree::root(&trees.home(id))) })
    }
}

/// A folder of journals, each named after the last event before its merge, and its agent.
struct Journals(PathBuf);

impl Journals {
    fn named(&self, seq: Seq, id: AgentId) -> Journal {
        Journal(self.0.join(format!("{seq}-{id}")))
    }

    fn list(&self) -> Vec<(Seq, AgentId)> {
        let parse = |name: String| {
            let (seq, id) = name.split_once('-')?;
            Some((seq.parse().ok()?, id.parse().ok()?))
        };
        let entries = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| parse(entry.file_name().into_string().ok()?)).collect()
    }
}

impl Engine {
    fn journals(&self) -> Journals {
        Journals(self.folder.path.join("merges"))
    }

    pub(in crate::engine) fn check_not_merging(&self, id: AgentId) -> Result<(), String> {
        match self.merges.0.iter().any(|(merging, _)| *merging == id) {
            true => Err(format!("a verdict on {id} is being carried out")),
            false => Ok(()),
        }
    }

    /// If it succeeds, `then` must record a verdict or an undo.
    pub(super) fn merge(
        &mut self,
        id: AgentId,
        changes: ChangeSet,
        merge: Option<Merge>,
        then: impl FnOnce(&mut Self, Result<Merged, String>) + Send + 'static,
    ) {
        let Some(merge) = merge else { return then(self, Ok(Merged::default())) };
        let begin = move |engine: &mut Self| {
            let (place, journals, seq) =
                (engine.destination(id), engine.journals(), engine.state.seq);
            let (stored, sync) = (engine.store.commit(), engine.store.full_sync());
            let work = engine.trees().aside(move |trees| {
                stored
                    .and_then(|()| Ok(sync()?))
                    .context("the session cannot be saved, so nothing was written")?;
                merge.carry_out(trees, id, &changes, &place, &journals, seq)
            });
            engine.after(work, move |engine, merged| {
                engine.merges.0.pop_front();
                then(engine, merged);
                engine.next_merge();
            });
        };
        self.merges.0.push_back((id, Some(Box::new(begin))));
        self.next_merge();
    }

    fn next_merge(&mut self) {
        if let Some(begin) = self.merges.0.front_mut().and_then(|(_, begin)| begin.take()) {
            begin(self);
        }
    }

    /// Rolls back the merge that the last engine ended in, if it ended in one.
    pub(in crate::engine) fn recover_merge(&mut self) -> Result<(), String> {
        let journals = self.journals();
        let Some((seq, id)) = journals.list().into_iter().max() else { return Ok(()) };
        let since = self.store.count_since(id, &["verdict", "undone"], seq).map_err(sentence)?;
        if since == 0 {
            let (level, text) = match self
                .trees()
                .repo()
                .and_then(|it| it.roll_back(&journals.named(seq, id)))
            {
                Ok(()) => (
                    Level::Warning,
                    "A write of its changes was cut off, and has been rolled back.".to_owned(),
                ),
                Err(error) => (
                    Level::Error,
                    format!(
                        "A write of its changes was cut off, and cannot be rolled back: {error:#}"
                    ),
                ),
            };
            self.notice(id, level, text);
        }
        Ok(())
    }
}
