//! The changes of a writer that shares its tree, told apart from the user's and other agents'.
//!
//! The files are recorded before and after each of its calls. So nothing that it destroys is
//! missing from the store, and what changes between its calls is someone else's.

mod inventory;
mod ledger;
mod scan;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::disk::{self, Name};
use super::merge::Journal;
use super::snapshots::{Repo, Tree, Version};
use super::{Calls, Workplaces, lock};
use crate::config::create_private_dir;
use crate::policy::in_scope;
use crate::process;
use crate::protocol::*;
use ledger::{Change, Ledger};
use scan::{Found, Scan};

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
#[derive(Default)]
pub(super) struct Watches {
    calls: Mutex<HashMap<AgentId, Meanwhile>>,
    /// Held while a ledger is changed, since children write to their parent's.
    ledgers: Mutex<()>,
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

    /// Adds a merge into `tree` to the ledgers of those in `lineage` that work there.
    pub(super) fn note_merge(
        &self,
        lineage: &[AgentId],
        tree: &Tree,
        journal: &Path,
    ) -> Result<()> {
        let mut authors = Vec::new();
        for &id in lineage {
            let ledger = Ledger::load(&self.home(id))?;
            let is_here = |it: Ledger| self.tree(&it.place).is_ok_and(|it| it.root == tree.root);
            authors.extend(ledger.is_some_and(is_here).then_some(id));
        }
        if authors.is_empty() {
            return Ok(());
        }
        let (repo, Journal { writes, folders, .. }) = (self.repo()?, Journal::load(journal)?);
        let sides = writes.iter().flat_map(|it| [it.before.as_ref(), it.after.as_ref()]);
        let mut versions = repo.store(sides)?.into_iter();
        let mut change =
            |path| Change::new(path, versions.next().flatten(), versions.next().flatten());
        let changes = writes.into_iter().map(|write| change(write.path)).collect();
        self.add_to_ledgers(&authors, |ledger| {
            ledger.add(
                &repo,
                &Found {
                    changes: Vec::clone(&changes),
                    folders: folders.clone(),
                    ..Found::default()
                },
            )
        })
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
        (!self.authors.is_empty()).then(|| self.home().join(ENDED))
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

    /// Whether its calls need [`Self::begin_call`] at all.
    pub fn is_needed(&self) -> bool {
        !self.authors.is_empty() || !lock(&self.places.watches.calls).is_empty()
    }

    /// An error means that the call must not run, since what it would destroy is not recorded.
    pub fn begin_call(&self, extent: Extent) -> Result<()> {
        let root = self.places.root(&self.place);
        let file = extent.file.and_then(|file| Some(file.strip_prefix(&root).ok()?.to_owned()));
        let file = file.filter(|path| path.iter().all(|part| part != ".git"));
        self.places.announce(&root, file.iter());
        if self.authors.is_empty() {
            return Ok(());
        }
        self.end_call(true)?;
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
        let mut before = Before { at: now(), file: None, scan: None };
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
        before.at = now();
        disk::save_json(&self.home().join(CALL), &before)
    }

    fn repo_and_tree(&self) -> Result<(Repo, Tree)> {
        Ok((self.places.repo()?, self.places.tree(&self.place)?))
    }

    /// Adds what the last call changed to the ledgers. If it `was_cut_off`, days may have passed.
    pub fn end_call(&self, was_cut_off: bool) -> Result<()> {
        let file = self.home().join(CALL);
        let before = if self.authors.is_empty() { None } else { disk::load_json::<Before>(&file)? };
        let Some(before) = before else { return Ok(()) };
        let (repo, tree) = self.repo_and_tree()?;
        let mut found = self.compare(&repo, &tree, &before, was_cut_off)?;
        let meanwhile = lock(&self.places.watches.calls).remove(&self.id).unwrap_or_default();
        let named = before.file.map(|(name, _)| name.0);
        found.retain(|path| named.as_deref() == Some(path) || !meanwhile.explains(&repo, path));
        self.places.add_to_ledgers(&self.authors, |ledger| ledger.add(&repo, &found))?;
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
