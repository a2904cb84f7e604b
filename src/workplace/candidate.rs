//! What would land: a place's present files with some results' changes, before anything is written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::blob::{Blob, text_of};
use super::merge::{Conflict, Plan};
use super::snapshots::{Edit, TreeId};
use super::{Workplaces, disk};
use crate::protocol::{ChangeSet, FileChange, Pick, PickedFile, Place};

/// One result's share of a [`Candidate`].
#[derive(Debug, Clone)]
pub struct CandidatePart {
    pub changes: ChangeSet,
    /// Absent takes every change inside the write scope.
    pub pick: Option<Pick>,
    /// Its changes are in the files already.
    pub in_place: bool,
}

pub struct Candidate {
    pub with: TreeId,
    pub without: TreeId,
    /// Where the two differ.
    pub files: Vec<ChangedFile>,
}

pub struct ChangedFile {
    /// From the working folder.
    pub name: PathBuf,
    path: PathBuf,
    before: Option<Blob>,
    after: Option<Blob>,
}

/// What a variant of a [`Candidate`] has in the place of a changed file.
#[derive(Debug, PartialEq)]
pub enum Side {
    Before,
    After,
    Text(String),
}

impl ChangedFile {
    pub fn is_new(&self) -> bool {
        self.before.is_none()
    }

    pub fn is_deleted(&self) -> bool {
        self.after.is_none()
    }

    /// Before and after, with an absent file as empty. `None` unless both are text.
    pub fn texts(&self) -> Result<Option<[String; 2]>> {
        let texts = text_of(self.before.as_ref())?.zip(text_of(self.after.as_ref())?);
        Ok(texts.map(|(old, new)| [old, new].map(|it| String::from_utf8_lossy(&it).into_owned())))
    }
}

/// Edits that are made in memory, over the files on disk.
struct EditedFiles<'a> {
    root: &'a Path,
    written: BTreeMap<PathBuf, Option<Blob>>,
}

impl EditedFiles<'_> {
    fn read(&self, path: &Path) -> Result<Option<Blob>> {
        self.written.get(path).cloned().map_or_else(|| disk::read(self.root, path), Ok)
    }

    /// Returns the files that conflict.
    fn make(&mut self, edits: &[Edit]) -> Result<Vec<PathBuf>> {
        let Plan { writes, conflicts } = Plan::new(edits, |path| self.read(path))?;
        self.written.extend(writes.into_iter().map(|write| (write.path, write.after)));
        Ok(conflicts)
    }
}

impl Workplaces {
    /// Fails with a [`Conflict`] if the parts cannot land.
    pub fn candidate(&self, parts: &[CandidatePart], destination: &Place) -> Result<Candidate> {
        let (repo, tree) = (self.repo()?, self.tree(destination)?);
        let present = repo.snapshot(&tree, &[])?.id;
        let [mut with, mut without] =
            [(); 2].map(|()| EditedFiles { root: &tree.root, written: BTreeMap::new() });
        for CandidatePart { changes, pick, in_place } in parts {
            let edits = match in_place {
                true => repo.reverting(changes, &pick.clone().unwrap_or_else(|| in_scope(changes))),
                false => repo.picked(changes, pick.as_ref()),
            };
            let conflicts = with.make(&edits?)?;
            if !conflicts.is_empty() {
                return Err(Conflict(conflicts.iter().map(|it| repo.shown(it)).collect()).into());
            }
            if *in_place {
                let reverting = repo.reverting(changes, &Pick::new())?;
                let conflicts = without.make(&reverting)?;
                // Later edits have built on it there, so only the file as it was is without it.
                let overlapped = reverting.into_iter().filter(|it| conflicts.contains(&it.path));
                without.written.extend(overlapped.map(|edit| (edit.path, edit.new)));
            }
        }
        let mut files = Vec::new();
        for path in BTreeSet::from_iter(with.written.keys().chain(without.written.keys())) {
            let (before, after) = (without.read(path)?, with.read(path)?);
            files.push(ChangedFile { name: repo.shown(path), path: path.clone(), before, after });
        }
        let record = |files: &EditedFiles| {
            let written = files.written.iter().map(|(path, blob)| (&**path, blob.as_ref()));
            repo.tree_with_blobs(&present, &Vec::from_iter(written))
        };
        files.retain(|file| file.before != file.after);
        Ok(Candidate { with: record(&with)?, without: record(&without)?, files })
    }

    /// The tree that has this side of each of the candidate's files.
    pub fn variant(&self, candidate: &Candidate, sides: Vec<Side>) -> Result<TreeId> {
        let blob = |(file, side): (&ChangedFile, Side)| match side {
            Side::Before => file.before.clone(),
            Side::After => file.after.clone(),
            Side::Text(text) => (file.after.clone().or(file.before.clone()))
                .map(|blob| Blob { content: text.into_bytes().into(), ..blob }),
        };
        let blobs: Vec<_> = candidate.files.iter().zip(sides).map(blob).collect();
        let files = candidate.files.iter().zip(&blobs).map(|(it, blob)| (&*it.path, blob.as_ref()));
        self.repo()?.tree_with_blobs(&candidate.with, &Vec::from_iter(files))
    }

    /// The `wanted` ones of frozen changes. A renamed file goes by its earlier name.
    pub fn changed_files(
        &self,
        changes: &ChangeSet,
        wanted: impl Fn(&FileChange) -> bool,
    ) -> Result<Vec<ChangedFile>> {
        let repo = self.repo()?;
        let file = |Edit { path, from, old, new }| {
            let name = repo.shown(from.as_ref().unwrap_or(&path));
            ChangedFile { name, path, before: old, after: new }
        };
        Ok(repo.edits(changes, wanted)?.into_iter().map(file).collect())
    }
}

/// The pick that an accept without one stands for.
pub(super) fn in_scope(changes: &ChangeSet) -> Pick {
    let whole = |file: &FileChange| PickedFile {
        left_out: Vec::new(),
        path: file.path.clone(),
        hunks: None,
    };
    changes.files.iter().filter(|file| !file.out_of_scope).map(whole).collect()
}
