//! Turns a digest into a report: its changes are frozen, and its claims are checked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::files::Folder;
use super::show::commands;
use crate::config::Paths;
use crate::digest::{self, Case};
use crate::engine::Engine;
use crate::engine::core::Examined;
use crate::policy::{Action, Decision, Standing, Target, in_scope};
use crate::protocol::*;
use crate::store::Reader;
use crate::tools::Rights;
use crate::workplace::{Calls, View, Watcher, Workplaces};
use crate::{checks, process};

pub struct Examination {
    id: AgentId,
    spec: Arc<Spec>,
    report: Report,
    contributors: Vec<AgentId>,
    /// A pipeline's digest is made of its steps', which have been checked.
    is_own_work: bool,
    is_for_checkout: bool,
    reader: Reader,
    view: View,
    watcher: Watcher,
    paths: Arc<Paths>,
    rights: Rights,
}

impl Examination {
    pub fn new(engine: &mut Engine, id: AgentId, report: Report) -> Result<Self> {
        Ok(Self {
            id,
            spec: engine.state()[id].spec.clone(),
            report,
            contributors: engine.core.contributors(id),
            is_own_work: engine.core.landing_of(id).is_none(),
            is_for_checkout: engine.core.destination(id) == Place::Checkout,
            reader: engine.journal.reader()?,
            view: engine.view(id),
            watcher: engine.watcher(id),
            paths: engine.resources.setup.paths.clone(),
            rights: engine.resources.rights.borrow().clone(),
        })
    }

    pub fn run(mut self, places: &Workplaces) -> Result<Examined> {
        let messages = self.reader.read(|store| store.messages(self.id, None))?;
        self.report.changes = match self.changes(&messages, places) {
            // It was cancelled before it had a place to work in.
            Err(_) if self.report.ending == Ending::Cancelled && messages.len() < 2 => None,
            changes => changes?,
        };
        let is_apart =
            |it: &&mut ChangeSet| self.is_for_checkout && !it.in_place && !it.files.is_empty();
        if let Some(changes) = self.report.changes.as_mut().filter(is_apart) {
            changes.installs = places.installs(changes, &places.open_view(self.view.clone())?)?;
        }
        if self.is_own_work {
            (self.report.flags, self.report.citations, self.report.facts) =
                self.check_claims(&messages, places)?;
        }
        if let Some((facts, changes)) = self.report.facts.as_mut().zip(self.report.changes.as_ref())
        {
            let new = changes.files.iter().filter(|file| file.kind == ChangeKind::Added);
            facts.new_files = new.map(|file| file.path.clone()).collect();
            facts.removed_test_lines = checks::removed_test_lines(places, changes)?;
        }
        Ok(Examined { unapproved: self.unapproved(), report: self.report })
    }

    /// Leaves its work as it is, and so may run beside that.
    pub fn diff_so_far(&self, places: &Workplaces) -> Result<Vec<FileDiff>> {
        let calls = self.calls(&self.reader.read(|store| store.messages(self.id, None))?)?;
        let changes = match self.spec.place == Place::Worktree(self.id) {
            true => places.changes_so_far(self.id, &calls)?,
            false => self.watcher.changes_so_far(&calls)?,
        };
        match changes.map(|changes| self.with_scope(changes)) {
            Some(changes) if !changes.files.is_empty() => places.diff(&changes),
            Some(ChangeSet { unknown: Some(cause), .. }) => anyhow::bail!(cause),
            _ => Ok(Vec::new()),
        }
    }

    fn changes(&self, own: &[Arc<Message>], places: &Workplaces) -> Result<Option<ChangeSet>> {
        if self.spec.grant.access != Access::Write {
            return Ok(None);
        }
        let changes = match self.spec.place == Place::Worktree(self.id) {
            true => Some(places.hand_in(self.id, &self.calls(own)?)?),
            false => self.watcher.changes(&self.calls(own)?)?,
        };
        Ok(changes.map(|changes| self.with_scope(changes)))
    }

    fn with_scope(&self, mut changes: ChangeSet) -> ChangeSet {
        for file in &mut changes.files {
            let is_inside = file.paths().all(|path| in_scope(&self.spec.grant.write_scopes, path));
            file.out_of_scope = !is_inside;
        }
        changes
    }

    fn calls(&self, own: &[Arc<Message>]) -> Result<Calls> {
        let mut calls = Calls::default();
        for &id in &self.contributors {
            let messages = match id == self.id {
                true => own.to_vec(),
                false => self.reader.read(|store| store.messages(id, None))?,
            };
            commands(&messages).iter().for_each(|run| calls.ran(&run.command));
            for Facts { wrote, diff, .. } in results(&messages).map(|result| &result.facts) {
                wrote
                    .iter()
                    .for_each(|path| calls.wrote(path, diff.as_deref().unwrap_or_default()));
            }
        }
        Ok(calls)
    }

    fn check_claims(
        &self,
        messages: &[Arc<Message>],
        places: &Workplaces,
    ) -> Result<(Vec<Flag>, Vec<Citation>, Option<WorkFacts>)> {
        let inherited = match self.spec.parent.zip(self.spec.forked_at) {
            Some((parent, at)) => self.reader.read(|store| store.messages(parent, Some(at)))?,
            None => Vec::new(),
        };
        let case = Case {
            digest: &self.report.digest,
            ending: self.report.ending,
            inherited: &inherited,
            messages,
            accepted_messages: self.reader.read(|store| store.accepted_messages(self.id))?,
            had_tools: !self.spec.grant.tools.is_empty(),
            could_write: self.spec.grant.access == Access::Write,
            changes: self.report.changes.as_ref().filter(|it| it.unknown.is_none()),
            folders: &[self.view.folder.clone(), self.paths.cwd.clone(), self.view.named_folder()],
        };
        // Where its files are gone, so are those that it cites, and the flags will say so.
        let files =
            Folder::new(places.open_view(self.view.clone()).unwrap_or_else(|_| self.view.clone()));
        // A fault in the check must neither cost the result nor pass it off as checked.
        let unchecked = |_| {
            let detail = "Outrider could not check this digest".to_owned();
            (vec![Flag { kind: FlagKind::Malformed, detail }], Vec::new(), None)
        };
        let check = || {
            let (flags, citations, facts) = digest::check(&case, &files);
            (flags, citations, Some(facts))
        };
        Ok(catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(unchecked))
    }

    fn unapproved(&self) -> Option<PathBuf> {
        let changes = self.report.changes.as_ref().filter(|changes| !changes.in_place)?;
        let grant = Grant { tools: vec!["write".into()], ..self.spec.grant.clone() };
        let standing = standing_in_checkout(grant, &self.rights, &self.paths);
        let is_allowed = |path: &&Path| {
            let named = folded(&self.paths.cwd, path);
            let write = Action::Write(Target { real: named.clone(), named });
            matches!(standing.decide("write", &write), Decision::Allow { .. })
        };
        let mut paths =
            changes.files.iter().filter(|it| !it.out_of_scope).flat_map(FileChange::paths);
        paths.find(|path| !is_allowed(path)).map(Path::to_owned)
    }
}

pub fn standing_in_checkout(grant: Grant, rights: &Rights, paths: &Arc<Paths>) -> Standing {
    Standing {
        grant,
        mode: rights.mode,
        rules: rights.rules.clone(),
        paths: paths.clone(),
        worktree: None,
        temp: None,
        sandbox: process::mechanism(),
    }
}
