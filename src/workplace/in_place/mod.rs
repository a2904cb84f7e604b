//! The changes of a writer that shares its tree, told apart from the user's and other agents'.
//!
//! The files are recorded before and after each of its calls. So nothing that it destroys is
//! missing from the store, and what changes between its calls is someone else's. In the checkout
//! that holds for the parent too, so that a rewind can take its calls back.

mod inventory;
mod ledger;
mod scan;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::checkpoints::Writes;
use super::disk::{self, Name};
use super::merge::Journal;
use super::snapshots::{Repo, Tree, Version};
use super::{Calls, Workplaces, lock};
use crate::config::create_private_dir;
use crate::policy::in_scope;
use crate::process;
use crate::protocol::*;
pub(super) use ledger::Change;
use ledger::Ledger;
pub(super) use scan::{Found, Scan};

/// In an agent's folder: the call that is under way, and when its command ended.
const CALL: &str = "call.json";
const ENDED: &str = "command-ended";

/// Which files a call can change.
pub struct Extent {
    /// The one that it names, as located. It counts even if it is ignored.
    pub file: Option<PathBuf>,
    pub any_other: bool,
}

/// Follows one agent's calls.
#[derive(Clone)]
pub struct Watcher {
    places: Workplaces,
    id: AgentId,
    place: Place,
    /// It and those of its ancestors whose result will hold its changes. Empty if it owns the tree.
    authors: Vec<AgentId>,
    scopes: Vec<Vec<String>>,
}

/// What others do while a call is under way, which that call must not be blamed for.
pub(super) struct Watches {
    calls: Mutex<HashMap<AgentId, Meanwhile>>,
    /// Held while a ledger is changed, since children write to their parent's.
    ledgers: Mutex<()>,
    /// Held while a call that was cut off is compared, which must happen once.
    cut_off: Mutex<()>,
    /// An open call that is older than this was cut off.
    opened_at: Millis,
    /// Why the parent's changes were first not recorded, and whether the user has been told.
    gap: Mutex<Option<(String, bool)>>,
}

impl Default for Watches {
    fn default() -> Self {
        let (calls, ledgers, cut_off, gap) = Default::default();
        Self { calls, ledgers, cut_off, opened_at: now(), gap }
    }
}

#[derive(Default)]
struct Meanwhile {
    root: PathBuf,
    own_scopes: Vec<Vec<String>>,
    written: HashSet<PathBuf>,
    /// The write scopes of the other commands that ran.
    neighbours: Vec<Vec<Vec<String>>>,
}

/// Saved before a call runs, so that a crash does not cost its changes.
#[derive(Serialize, Deserialize)]
struct Before {
    at: Millis,
    #[serde(default)]
    turn: Seq,
    file: Option<(Name, Option<Version>)>,
    /// Or why there is none.
    scan: Option<Result<Scan, String>>,
}

impl Workplaces {
    pub fn watcher(&self, id: AgentId, spec: &Spec, authors: Vec<AgentId>) -> Watcher {
        let (place, scopes) = (spec.place.clone(), spec.grant.write_scopes.clone());
        Watcher { places: self.clone(), id, place, authors, scopes }
    }

    pub(super) fn announce<'a>(
        &self,
        root: &Path,
        paths: impl Iterator<Item = &'a PathBuf> + Clone,
    ) {
        for call in lock(&self.watches.calls).values_mut().filter(|call| call.root == root) {
            call.written.extend(paths.clone().cloned());
        }
    }

    /// Adds a merge into `tree` to the ledgers of those in `lineage` that work there. With a
    /// `turn` it is logged too.
    pub(super) fn note_merge(
        &self,
        lineage: &[AgentId],
        tree: &Tree,
        journal: &Path,
        turn: Option<Seq>,
    ) -> Result<()> {
        let mut authors = Vec::new();
        for &id in lineage {
            let ledger = Ledger::load(&self.home(id))?;
            let is_here = |it: Ledger| self.tree(&it.place).is_ok_and(|it| it.root == tree.root);
            authors.extend(ledger.is_some_and(is_here).then_some(id));
        }
        if authors.is_empty() && turn.is_none() {
            return Ok(());
        }
        let (repo, Journal { writes, folders, .. }) = (self.repo()?, Journal::load(journal)?);
        let sides = writes.iter().flat_map(|it| [it.before.as_ref(), it.after.as_ref()]);
        let mut versions = repo.store(sides)?.into_iter();
        let mut change =
            |path| Change::new(path, versions.next().flatten(), versions.next().flatten());
        let changes = writes.into_iter().map(|write| change(write.path)).collect();
        let found = Found { changes, folders, ..Found::default() };
        if let Some(turn) = turn {
            let journal = journal.file_name().map(PathBuf::from);
            self.log(&Writes { journal, ..Writes::of(turn, &repo, &found) })?;
        }
        self.add_to_ledgers(&authors, |ledger| ledger.add(&repo, &found))
    }

    fn add_to_ledgers(
        &self,
        authors: &[AgentId],
        add: impl Fn(&mut Ledger) -> Result<()>,
    ) -> Result<()> {
        let _alone = lock(&self.watches.ledgers);
        for home in authors.iter().map(|&id| self.home(id)) {
            if let Some(mut ledger) = Ledger::load(&home)? {
                add(&mut ledger).and_then(|()| ledger.save(&home))?;
            }
        }
        Ok(())
    }

    /// Once a verdict on them is stored, an agent's changes need not be followed any longer.
    pub fn forget_changes(&self, id: AgentId) -> Result<()> {
        let names = [ledger::FILE, scan::COPIES, CALL, RELEASE_1_BASELINE, "written"];
        names.iter().try_for_each(|name| disk::remove_all(&self.home(id).join(name)))
    }
}

/// The one snapshot that release 1 took, before a writer's first call.
const RELEASE_1_BASELINE: &str = "baseline.json";

#[derive(Deserialize)]
struct Baseline {
    tree: String,
    began: Millis,
    ignored: Vec<PathBuf>,
}

impl Watcher {
    fn home(&self) -> PathBuf {
        self.places.home(self.id)
    }

    /// Its commands must name this as their [`end_file`](process::Run::end_file).
    pub fn end_file(&self) -> Option<PathBuf> {
        self.records().then(|| self.home().join(ENDED))
    }

    /// Before a run. `reported` are its changes that have had no final verdict.
    pub fn start(&self, reported: Option<&ChangeSet>) -> Result<()> {
        if self.authors.is_empty() {
            return Ok(());
        }
        let (home, (repo, tree)) = (self.home(), self.repo_and_tree()?);
        if Ledger::load(&home)?.is_none() {
            create_private_dir(&home)?;
            Ledger::new(self.place.clone(), repo.users_head()?.commit).save(&home)?;
            self.take_over_from_release_1(reported)?;
        }
        self.end_call(true)?;
        if reported.is_some() {
            self.places.add_to_ledgers(&[self.id], |it| it.give_up_contested(&repo, &tree.root))?;
        }
        Ok(())
    }

    fn take_over_from_release_1(&self, reported: Option<&ChangeSet>) -> Result<()> {
        let baseline = disk::load_json(&self.home().join(RELEASE_1_BASELINE))?;
        let Some(Baseline { tree, began, ignored }) = baseline else { return Ok(()) };
        let repo = self.places.repo()?;
        let found = match reported {
            Some(changes) => Found::of(repo.entries_of(changes, |_| true)?),
            None => {
                let ignored = ignored.iter().map(|path| Name(folded(&repo.prefix, path))).collect();
                let before = Scan { tree, ignored, ..Scan::default() };
                before.compare(&repo, &self.places.tree(&self.place)?, &self.home(), began)?
            }
        };
        self.places.add_to_ledgers(&[self.id], |ledger| ledger.add(&repo, &found))
    }

    pub fn is_following(&self) -> bool {
        !self.authors.is_empty()
    }

    /// Whether what its calls change goes to a ledger, or to the checkout's log.
    fn records(&self) -> bool {
        self.is_following() || self.place == Place::Checkout
    }

    /// Whether its calls need [`Self::begin_call`] at all.
    pub fn is_needed(&self) -> bool {
        self.records() || !lock(&self.places.watches.calls).is_empty()
    }

    /// An error means that the call must not run, since what it would destroy is not recorded.
    /// The parent's runs all the same: it must be able to work where no snapshot can be taken.
    pub fn begin_call(&self, extent: Extent) -> Result<()> {
        match self.record_before(extent) {
            Err(error) if !self.is_following() => self.note_gap(self.places.turn(), &error),
            recorded => return recorded,
        }
        Ok(())
    }

    fn note_gap(&self, turn: Seq, cause: &anyhow::Error) {
        let mut cause = format!("{cause:#}");
        if let Err(error) =
            self.places.log(&Writes { turn, gap: Some(cause.clone()), ..Writes::default() })
        {
            cause += &format!(", and {error:#}");
        }
        lock(&self.places.watches.gap).get_or_insert((cause, false));
    }

    /// Why a rewind will not take all of the parent's changes back. It is given once.
    pub fn take_warning(&self) -> Option<String> {
        let mut gap = lock(&self.places.watches.gap);
        let (cause, was_told) = gap.as_mut()?;
        (!std::mem::replace(was_told, true)).then(|| cause.clone())
    }

    fn record_before(&self, extent: Extent) -> Result<()> {
        let (root, turn) = (self.places.root(&self.place), self.places.turn());
        let file =
            extent.file.as_ref().and_then(|it| Some(it.strip_prefix(&root).ok()?.to_owned()));
        let file = file.filter(|path| path.iter().all(|part| part != ".git"));
        self.places.announce(&root, file.iter());
        if !self.records() {
            return Ok(());
        }
        self.end_call(true)?;
        create_private_dir(&self.home())?;
        let elsewhere =
            extent.file.filter(|it| file.is_none() && !it.starts_with(&self.places.session));
        if let Some(path) = elsewhere.filter(|_| self.place == Place::Checkout) {
            let unrecorded = vec![path.display().to_string()];
            self.places.log(&Writes { turn, unrecorded, ..Writes::default() })?;
        }
        if extent.any_other {
            let mut calls = lock(&self.places.watches.calls);
            let mut own =
                Meanwhile { root, own_scopes: self.scopes.clone(), ..Meanwhile::default() };
            for other in calls.values_mut().filter(|other| other.root == own.root) {
                other.neighbours.push(self.scopes.clone());
                own.neighbours.push(other.own_scopes.clone());
            }
            calls.insert(self.id, own);
        }
        let mut before = Before { at: now(), turn, file: None, scan: None };
        let (repo, tree) = self.repo_and_tree()?;
        let record = || {
            if let Some(path) = file {
                let version = record_file(&repo, &tree, &path)?;
                before.file = Some((Name(path), version));
            }
            extent.any_other.then(|| Scan::take(&repo, &tree, &self.home())).transpose()
        };
        before.scan = record().map_err(|error| format!("{error:#}")).transpose();
        if let Some(Err(cause)) = before.scan.as_ref().filter(|_| self.places.cancel.is_cancelled())
        {
            anyhow::bail!(cause.clone());
        }
        if self.place == Place::Checkout {
            self.places.mark_start(turn, before.scan.as_ref())?;
        }
        before.at = now();
        disk::save_json(&self.home().join(CALL), &before)
    }

    fn repo_and_tree(&self) -> Result<(Repo, Tree)> {
        Ok((self.places.repo()?, self.places.tree(&self.place)?))
    }

    /// Records what the last call changed. If it `was_cut_off`, days may have passed.
    pub fn end_call(&self, was_cut_off: bool) -> Result<()> {
        self.end_call_from_before(Millis::MAX, was_cut_off)
    }

    /// The same for one that an earlier engine began, whether or not the agent is at work again.
    pub fn end_stale_call(&self) -> Result<()> {
        self.end_call_from_before(self.places.watches.opened_at, true)
    }

    fn end_call_from_before(&self, time: Millis, was_cut_off: bool) -> Result<()> {
        let _alone = was_cut_off.then(|| lock(&self.places.watches.cut_off));
        let file = self.home().join(CALL);
        let before = if self.records() { disk::load_json::<Before>(&file)? } else { None };
        let Some(before) = before.filter(|before| before.at < time) else { return Ok(()) };
        let (repo, tree) = self.repo_and_tree()?;
        let mut found = self.compare(&repo, &tree, &before, was_cut_off)?;
        let meanwhile = lock(&self.places.watches.calls).remove(&self.id).unwrap_or_default();
        let named = before.file.map(|(name, _)| name.0);
        found.retain(|path| named.as_deref() == Some(path) || !meanwhile.explains(&repo, path));
        self.places.add_to_ledgers(&self.authors, |ledger| ledger.add(&repo, &found))?;
        if self.place == Place::Checkout {
            let mut writes = Writes::of(before.turn, &repo, &found);
            if was_cut_off && found.doubt.is_some() {
                // Days of the user's own work may be among them.
                writes.files.retain(|(name, _)| named.as_ref() == Some(&name.0));
                writes.gap = Some(
                    "a command was cut off, and what it changed counts among your own edits".into(),
                );
            }
            self.places.log(&writes)?;
        }
        disk::remove_all(&file)
    }

    fn compare(
        &self,
        repo: &Repo,
        tree: &Tree,
        before: &Before,
        was_cut_off: bool,
    ) -> Result<Found> {
        let compare = |scan: &Result<Scan, String>| {
            scan.clone().map_err(anyhow::Error::msg)?.compare(repo, tree, &self.home(), before.at)
        };
        let mut found = match before.scan.as_ref().map(compare).transpose() {
            Ok(found) => found.unwrap_or_default(),
            // The next run looks again.
            Err(error) if self.places.cancel.is_cancelled() => return Err(error),
            Err(error) if !self.is_following() => {
                self.note_gap(before.turn, &error);
                Found::default()
            }
            Err(error) => Found::without_snapshots(tree, before.at, &error),
        };
        if was_cut_off {
            let ended = process::ended_at(&self.home().join(ENDED)).filter(|at| *at >= before.at);
            found.leave_out_later(&tree.root, ended);
        }
        if let Some((Name(path), old)) = &before.file {
            found.retain(|other| other != path);
            found.changes.push(Change::new(
                path.clone(),
                old.clone(),
                record_file(repo, tree, path)?,
            ));
        }
        Ok(found)
    }

    /// Freezes its changes for its report. `None` if it was cancelled before it had begun.
    pub fn changes(&self, calls: &Calls) -> Result<Option<ChangeSet>> {
        self.end_call(true)?;
        self.changes_so_far(calls)
    }

    /// Without those of a call that is under way.
    pub fn changes_so_far(&self, calls: &Calls) -> Result<Option<ChangeSet>> {
        let Some(ledger) = Ledger::load(&self.home())? else { return Ok(None) };
        ledger.freeze(&self.places, calls).map(Some)
    }
}

impl Meanwhile {
    fn explains(&self, repo: &Repo, path: &Path) -> bool {
        let is_theirs =
            |scopes: &Vec<Vec<String>>| !scopes.is_empty() && in_scope(scopes, &repo.shown(path));
        self.written.contains(path)
            || self.neighbours.iter().any(is_theirs) && !is_theirs(&self.own_scopes)
    }
}

fn record_file(repo: &Repo, tree: &Tree, path: &Path) -> Result<Option<Version>> {
    Ok(repo.store([disk::read(&tree.root, path)?.as_ref()])?.pop().flatten())
}
