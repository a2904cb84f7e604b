//! All that a session's agents, accepts and rewinds wrote to the checkout, in its order.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::create_private_dir;
use crate::protocol::Seq;
use crate::workplace::disk::{self, Name};
use crate::workplace::in_place::{Change, Found, Scan};
use crate::workplace::merge::Folders;
use crate::workplace::snapshots::{Repo, Version};
use crate::workplace::{Workplaces, lock};

/// A line of JSON for each [`Writes`]. Beside it, a [`Start`] is named after its turn.
const LOG: &str = "writes.jsonl";

/// What one call or one merge wrote.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Writes {
    /// The event with which its turn began: a message of the user's, or a rewind.
    pub turn: Seq,
    /// Of a merge, the name of its journal. One that was rolled back has lost that file.
    pub journal: Option<PathBuf>,
    /// Of a rewind, the first turn that it took back.
    pub takes_back: Option<Seq>,
    /// With these a rewind took back the user's own edits, as they had asked.
    pub were_own_edits: bool,
    /// Each file before and after.
    pub files: Vec<(Name, [Option<Version>; 2])>,
    pub folders: Folders,
    /// What was changed or removed with no copy of it.
    pub unrecorded: Vec<String>,
    /// Why it may have written more.
    pub gap: Option<String>,
}

/// The checkout just before a turn's first write. It tells what the user has edited since.
#[derive(Serialize, Deserialize)]
pub struct Start {
    /// Or why there is none.
    pub scan: Result<Scan, String>,
    pub commit: Option<String>,
}

impl Writes {
    pub fn of(turn: Seq, repo: &Repo, found: &Found) -> Self {
        // A file that came from nowhere, and is older than the call, may be the only copy.
        let was_moved_within = found.changes.iter().any(|change| change.new.is_none());
        let changes = found.changes.iter().filter(|it| it.old != it.new);
        let changes = changes.filter(|it| was_moved_within || !it.was_moved_in);
        let file = |it: &Change| (Name(it.path.clone()), [it.old.clone(), it.new.clone()]);
        let changed = found.unrecorded.iter().map(|path| repo.shown(path).display().to_string());
        let vanished = found.turnover.vanished.iter().map(|item| item.name(|it| repo.shown(it)));
        Self {
            turn,
            files: changes.map(file).collect(),
            folders: found.folders.clone(),
            unrecorded: changed.chain(vanished).collect(),
            gap: found.doubt.clone(),
            ..Self::default()
        }
    }
}

impl Workplaces {
    /// What is written from now on belongs to this turn.
    pub fn set_turn(&self, turn: Seq) {
        self.checkpoints.turn.store(turn, Ordering::Relaxed);
    }

    pub(in crate::workplace) fn turn(&self) -> Seq {
        self.checkpoints.turn.load(Ordering::Relaxed)
    }

    fn checkpoints_folder(&self) -> PathBuf {
        self.session.join("checkpoints")
    }

    /// Before each write. Only a turn's first records anything: `known`, or else a new scan.
    pub(in crate::workplace) fn mark_start(
        &self,
        turn: Seq,
        known: Option<&Result<Scan, String>>,
    ) -> Result<()> {
        let (_alone, folder) = (lock(&self.checkpoints.starting), self.checkpoints_folder());
        let file = folder.join(turn.to_string());
        if disk::look(&file)?.is_some() {
            return Ok(());
        }
        create_private_dir(&folder)?;
        let repo = self.repo()?;
        let take = || Scan::take(&repo, &repo.checkout, &folder).map_err(|it| format!("{it:#}"));
        let scan = known.cloned().unwrap_or_else(take);
        disk::save_json(&file, &Start { scan, commit: repo.users_head()?.commit })
    }

    /// That of the first turn from `from` on which wrote anything.
    pub(super) fn first_start(&self, from: Seq) -> Result<Option<Start>> {
        let (folder, mut turns) = (self.checkpoints_folder(), Vec::new());
        if disk::look(&folder)?.is_some() {
            for entry in fs::read_dir(&folder)? {
                turns.extend(entry?.file_name().to_str().and_then(|it| it.parse::<Seq>().ok()));
            }
        }
        let first = turns.into_iter().filter(|&turn| turn >= from).min();
        first.map_or(Ok(None), |turn| disk::load_json(&folder.join(turn.to_string())))
    }

    pub(in crate::workplace) fn log(&self, writes: &Writes) -> Result<()> {
        if writes.files.is_empty() && writes.unrecorded.is_empty() && writes.gap.is_none() {
            return Ok(());
        }
        if !writes.files.is_empty() {
            let versions = writes.files.iter().flat_map(|(_, sides)| sides.iter().flatten());
            self.repo()?.pin(versions.map(|version| version.id.as_str()))?;
        }
        // The line end comes first, so that a line which a crash cut short spoils no other.
        let line = [b"\n".to_vec(), serde_json::to_vec(writes)?].concat();
        let file = self.checkpoints_folder().join(LOG);
        let append = || {
            create_private_dir(disk::parent(&file))?;
            File::options().create(true).append(true).open(&file)?.write_all(&line)
        };
        append().with_context(|| format!("cannot write {}", file.display()))
    }

    /// What a rewind to the start of turn `from` has to take back, oldest first.
    pub(super) fn writes_from(&self, from: Seq) -> Result<Vec<Writes>> {
        let log = disk::load(&self.checkpoints_folder().join(LOG))?.unwrap_or_default();
        let mut all = Vec::new();
        for line in log.split(|&byte| byte == b'\n') {
            // The call of a line that was cut short is compared and logged again.
            let Ok(writes) = serde_json::from_slice::<Writes>(line) else { continue };
            let journal = writes.journal.as_ref().map(|it| self.session.join("merges").join(it));
            let stands = |journal: &Path| disk::look(journal).map(|file| file.is_some());
            if writes.turn >= from && journal.as_deref().map_or(Ok(true), stands)? {
                all.push(writes);
            }
        }
        // Edits that the user gave up come back only with the undo of that very rewind.
        let undone: HashSet<_> = all.iter().filter_map(|it| it.takes_back).chain([from]).collect();
        all.retain(|writes| !writes.were_own_edits || undone.contains(&writes.turn));
        Ok(all)
    }
}
