//! What a session has changed in the checkout since one of its turns: shown, and taken back.
//!
//! A rewind takes the logged writes back one by one, as merges, so the user's own edits stay.

mod log;
mod unwind;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use anyhow::{Result, anyhow, ensure};

pub(super) use log::Writes;

use super::Workplaces;
use super::blob::Blob;
use super::disk::{self, Name};
use super::merge::{Conflict, Folders};
use super::snapshots::{Edit, Repo, Version};
use crate::config::create_private_dir;
use crate::protocol::*;
use unwind::Unwound;

const NEVER_RESTORED: &str = "What commands did outside the project stays, and so do the ignored \
    files that they made, such as dependencies and build output.";

#[derive(Default)]
pub(super) struct Checkpoints {
    turn: AtomicU64,
    /// Held while a turn's start is recorded, since no write may overtake that.
    starting: Mutex<()>,
}

pub struct RewindOrder {
    /// The first turn that is taken back.
    pub from: Seq,
    pub keep: Vec<PathBuf>,
    pub also: Vec<PathBuf>,
    /// The session's last event, which names the journal. Without it nothing is written.
    pub seq: Option<Seq>,
}

/// One file, before and after.
type Step<'a> = (&'a Path, [Option<&'a Blob>; 2]);
type Stored = Vec<(Name, [Option<Version>; 2])>;

impl Workplaces {
    /// What agents and accepts have changed from that turn on, without the user's own edits.
    pub fn changes_from(&self, from: Seq) -> Result<Vec<FileDiff>> {
        let log = self.writes_from(from)?;
        if log.is_empty() {
            return Ok(Vec::new());
        }
        let repo = self.repo()?;
        let files = repo.unwind(&log)?;
        let steps = files.iter().map(|file| {
            let old = if file.is_contested { &file.then } else { &file.without };
            (&*file.path, [old.as_ref(), file.now.as_ref()])
        });
        repo.diffs_of(&repo.store_steps(steps)?)
    }

    /// All or nothing. Like any merge, it counts only once its event is stored.
    pub fn rewind(&self, order: &RewindOrder) -> Result<RewindFiles> {
        let (log, start) = (self.writes_from(order.from)?, self.first_start(order.from)?);
        if log.is_empty() && start.is_none() {
            check_named(order, &[])?;
            return Ok(RewindFiles::default());
        }
        let repo = self.repo()?;
        let (mut files, mut beyond) = (repo.unwind(&log)?, beyond(&log));
        if let Some(start) = &start {
            let scan = start.scan.as_ref().map_err(|cause| anyhow!(cause.clone()));
            if let Err(error) = scan.and_then(|scan| repo.add_own_edits(&mut files, scan)) {
                beyond.push(format!("Your own edits cannot be listed, and stay: {error:#}."));
            }
            if let Some(now) =
                repo.users_head()?.commit.filter(|it| Some(it) != start.commit.as_ref())
            {
                let then = start.commit.as_deref().map_or("no commit", |it| &it[..7]);
                beyond.push(format!("Commits stay: HEAD has moved from {then} to {}.", &now[..7]));
            }
        }
        beyond.push(NEVER_RESTORED.to_owned());
        let shown = Vec::from_iter(files.iter().map(|file| repo.shown(&file.path)));
        check_named(order, &shown)?;

        let (mut by_agents, mut given_up, mut kept, mut edits) = Default::default();
        for (file, shown) in files.iter().zip(&shown) {
            let Unwound { path, now, without, then, .. } = file;
            let [now, without, then] = [now, without, then].map(Option::as_ref);
            let is_whole = names(&order.also, shown);
            Vec::push(if is_whole { &mut given_up } else { &mut kept }, (&**path, [without, then]));
            if is_whole || !names(&order.keep, shown) {
                Vec::push(&mut by_agents, (&**path, [now, without]));
                Vec::push(&mut edits, (&**path, [now, if is_whole { then } else { without }]));
            }
        }
        let restored = repo.diffs_of(&repo.store_steps(edits.iter().copied())?)?;
        let mut own = repo.diffs_of(&repo.store_steps(kept)?)?;
        let contested = files.iter().zip(&shown).filter(|(file, _)| file.is_contested);
        let contested: HashSet<_> = contested.map(|(_, shown)| &**shown).collect();
        for FileDiff { change, .. } in &mut own {
            let is_contested = change.paths().any(|path| contested.contains(path));
            change.contested = is_contested;
        }
        if let Some(seq) = order.seq.filter(|_| !restored.is_empty()) {
            // The oldest record of a folder's permissions wins.
            let folders = log.iter().rev().flat_map(|writes| writes.folders.clone()).collect();
            let stored = [repo.store_steps(by_agents)?, repo.store_steps(given_up)?];
            self.write_rewind(&repo, order.from, seq, &edits, stored, &folders)?;
        }
        Ok(RewindFiles { restored, own, beyond })
    }

    /// `stored` is the same as `edits`, in two parts: the agents' changes, and the user's.
    fn write_rewind(
        &self,
        repo: &Repo,
        from: Seq,
        seq: Seq,
        edits: &[Step],
        stored: [Stored; 2],
        folders: &Folders,
    ) -> Result<()> {
        let edit = |(path, [old, new]): &Step| Edit {
            path: path.to_path_buf(),
            from: None,
            old: old.cloned(),
            new: new.cloned(),
        };
        let (turn, tree, journal) = (seq + 1, &repo.checkout, self.journal(seq, AgentId::MAIN));
        self.mark_start(turn, None)?;
        create_private_dir(disk::parent(&journal))?;
        let _turn = repo.take_turn(tree)?;
        let edits = Vec::from_iter(edits.iter().filter(|step| differs(step)).map(edit));
        repo.merge_into(tree, &edits, folders, &journal).map_err(|error| {
            error.downcast::<Conflict>().map_or_else(|error| error, |files| {
                anyhow!("something else is in the way of {files}, so nothing was restored; move it, or keep that file as it is")
            })
        })?;
        let logged =
            stored.into_iter().zip([false, true]).try_for_each(|(files, were_own_edits)| {
                self.log(&Writes {
                    turn,
                    journal: journal.file_name().map(PathBuf::from),
                    takes_back: Some(from),
                    were_own_edits,
                    files,
                    folders: super::merge::Journal::load(&journal)?.folders,
                    ..Writes::default()
                })
            });
        logged.or_else(|error| repo.roll_back(tree, &journal).and(Err(error)))
    }
}

impl Repo {
    /// Of those that change anything.
    fn store_steps<'a>(&self, steps: impl IntoIterator<Item = Step<'a>>) -> Result<Stored> {
        let steps = Vec::from_iter(steps.into_iter().filter(differs));
        let mut versions = self.store(steps.iter().flat_map(|(_, sides)| *sides))?.into_iter();
        let stored = |(path, _): &Step| {
            (Name(path.to_path_buf()), [versions.next().flatten(), versions.next().flatten()])
        };
        Ok(steps.iter().map(stored).collect())
    }

    fn diffs_of(&self, files: &Stored) -> Result<Vec<FileDiff>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let tree = |side: usize| {
            self.tree_with(None, files.iter().map(|(name, it)| (&*name.0, it[side].as_ref())))
        };
        let mut diffs = self.diff(&self.freeze(&tree(0)?, &tree(1)?)?)?;
        // Git does not know a change of permissions alone.
        let mut rest: HashMap<_, _> =
            files.iter().map(|(it, sides)| (self.shown(&it.0), sides)).collect();
        diffs.iter().flat_map(|diff| diff.change.paths()).for_each(|path| _ = rest.remove(path));
        for (path, sides) in rest {
            let permissions = sides.each_ref().map(|it| it.as_ref()?.permissions);
            let change = FileChange { path, permissions, ..FileChange::default() };
            diffs.push(FileDiff { change, hunks: Vec::new(), line_ends: None });
        }
        diffs.sort_by(|a, b| a.change.path.as_os_str().cmp(b.change.path.as_os_str()));
        Ok(diffs)
    }
}

fn differs((_, [old, new]): &Step) -> bool {
    super::blob::differ(*old, *new)
}

fn names(named: &[PathBuf], file: &Path) -> bool {
    named.iter().any(|it| file.starts_with(it))
}

/// A slip in a name must not cost a file that the user meant to keep.
fn check_named(order: &RewindOrder, files: &[PathBuf]) -> Result<()> {
    let known: HashSet<_> = files.iter().flat_map(|file| file.ancestors()).collect();
    order.keep.iter().chain(&order.also).try_for_each(|path| {
        let is_known = known.contains(&**path) || path.as_os_str().is_empty();
        ensure!(is_known, "{} has not changed since then", path.display());
        Ok(())
    })
}

/// What these writes did that no rewind takes back.
fn beyond(log: &[Writes]) -> Vec<String> {
    let unrecorded: BTreeSet<_> = log.iter().flat_map(|writes| &writes.unrecorded).collect();
    let gaps: BTreeSet<_> = log.iter().filter_map(|writes| writes.gap.as_ref()).collect();
    let unrecorded = (!unrecorded.is_empty())
        .then(|| format!("No copy was kept of what changed in {}.", listed(unrecorded.iter())));
    let gaps = gaps.into_iter().map(|gap| format!("Some changes are not on record: {gap}."));
    unrecorded.into_iter().chain(gaps).collect()
}
