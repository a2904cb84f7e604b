//! The difference between two snapshots: frozen, shown, and picked from.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Repo, Version, fields, path, split_once};
use crate::protocol::{ChangeKind, ChangeSet, FileChange, FileDiff, Pick, count};
use crate::workplace::blob::{Blob, PLAIN, text_of};
use crate::workplace::merge::Versions;

/// One file's change, with its contents. Paths start at the tree's root.
pub struct Edit {
    pub path: PathBuf,
    /// Its earlier name, where that differs.
    pub from: Option<PathBuf>,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

impl Edit {
    pub fn reverse(&mut self) {
        std::mem::swap(&mut self.old, &mut self.new);
        if let Some(from) = &mut self.from {
            std::mem::swap(from, &mut self.path);
        }
    }

    /// `None` for a binary file.
    fn with_lines<T>(&self, read: impl FnOnce(Versions) -> T) -> Result<Option<T>> {
        let texts = text_of(self.old.as_ref())?.zip(text_of(self.new.as_ref())?);
        Ok(texts.map(|(old, new)| read(Versions::new(&old, &new))))
    }
}

/// A line of `git diff-tree --raw`.
#[derive(Clone)]
pub struct Entry {
    pub path: PathBuf,
    pub from: Option<PathBuf>,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

impl Repo {
    /// From now on the difference can be read whatever becomes of the files.
    pub fn freeze(&self, base: &str, head: &str) -> Result<ChangeSet> {
        self.pin([base, head])?;
        let mut changes =
            ChangeSet { base: base.into(), head: head.into(), ..ChangeSet::default() };
        if base == head {
            return Ok(changes);
        }
        let output = self.diff_tree(&["-M", "--numstat", base, head])?;
        let mut fields = fields(&output).peekable();
        for entry in Entry::parse(&mut fields) {
            let counts = String::from_utf8_lossy(fields.next().unwrap_or_default());
            if entry.from.is_some() {
                fields.nth(1);
            }
            let mut counts = counts.split('\t').map(|count| count.parse().ok());
            let (added, removed) = (counts.next().flatten(), counts.next().flatten());
            let [old, new] = [&entry.old, &entry.new].map(|it| it.as_ref().map_or(0, |it| it.mode));
            changes.files.push(FileChange {
                path: self.shown(&entry.path),
                kind: match &entry.from {
                    Some(from) => ChangeKind::Renamed { from: self.shown(from) },
                    None if old == 0 => ChangeKind::Added,
                    None if new == 0 => ChangeKind::Deleted,
                    None => ChangeKind::Modified,
                },
                added: added.unwrap_or(0),
                removed: removed.unwrap_or(0),
                binary: added.is_none(),
                mode: (old != new && new != 0 && (old, new) != (0, PLAIN)).then_some((old, new)),
                ..FileChange::default()
            });
        }
        Ok(changes)
    }

    pub fn diff(&self, changes: &ChangeSet) -> Result<Vec<FileDiff>> {
        let mut edits = self.edits(changes, |file| !file.binary)?.into_iter();
        let diff = |change: &FileChange| {
            let edit = if change.binary { None } else { edits.next() };
            let lines = edit.map(|it| it.with_lines(|it| (it.hunks(), it.line_ends())));
            let (hunks, line_ends) = lines.transpose()?.flatten().unwrap_or_default();
            Ok(FileDiff { change: change.clone(), hunks, line_ends })
        };
        changes.files.iter().map(diff).collect()
    }

    /// The part of `changes` that a verdict takes.
    pub fn picked(&self, changes: &ChangeSet, pick: Option<&Pick>) -> Result<Vec<Edit>> {
        let known: HashSet<_> = changes.files.iter().map(|file| &file.path).collect();
        for picked in pick.into_iter().flatten() {
            let path = &picked.path;
            ensure!(known.contains(path), "{} is not among the changed files", path.display());
        }
        let taken = taken(pick);
        let mut edits = self.edits(changes, |file| taken(file).is_some())?;
        let files = changes.files.iter().filter_map(|file| Some((file, taken(file)?)));
        for (edit, (file, hunks)) in edits.iter_mut().zip(files) {
            let Some(hunks) = hunks.filter(|_| !file.binary) else { continue };
            let part = edit.with_lines(|versions| {
                let known = hunks.iter().all(|&hunk| hunk < versions.len());
                ensure!(
                    known,
                    "{} has only {}",
                    file.path.display(),
                    count(versions.len(), "hunk")
                );
                Ok(versions.with_only(hunks))
            })?;
            if let Some((new, bytes)) = edit.new.as_mut().zip(part.transpose()?) {
                new.content = bytes.into();
            }
        }
        Ok(edits)
    }

    /// The `wanted` changes with their contents, in their order.
    pub fn edits(
        &self,
        changes: &ChangeSet,
        wanted: impl Fn(&FileChange) -> bool,
    ) -> Result<Vec<Edit>> {
        let entries = self.entries_of(changes, wanted)?;
        let sides = entries.iter().flat_map(|it| [it.old.as_ref(), it.new.as_ref()]);
        let mut blobs = self.load(sides)?.into_iter();
        let edit = |Entry { path, from, .. }| Edit {
            path,
            from,
            old: blobs.next().flatten(),
            new: blobs.next().flatten(),
        };
        Ok(entries.into_iter().map(edit).collect())
    }

    /// The same without the contents.
    pub fn entries_of(
        &self,
        changes: &ChangeSet,
        wanted: impl Fn(&FileChange) -> bool,
    ) -> Result<Vec<Entry>> {
        let files: Vec<_> = changes.files.iter().filter(|file| wanted(file)).collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let mut entries = self.entries(&changes.base, &changes.head)?;
        // Git does not know a change of permissions alone.
        if changes.in_place && files.iter().any(|it| it.permissions[0] != it.permissions[1]) {
            entries.splice(..0, self.unchanged(&changes.head)?);
        }
        let entries: HashMap<_, _> = entries.iter().map(|it| (self.shown(&it.path), it)).collect();
        let find = |path: &Path| {
            entries.get(path).with_context(|| format!("no change of {} is stored", path.display()))
        };
        let entry = |file: &FileChange| {
            let (old, new) = (find(file.paths().last().unwrap_or(&file.path))?, find(&file.path)?);
            let side = |version: &Option<Version>, permissions| {
                version.clone().map(|version| Version { permissions, ..version })
            };
            Ok(Entry {
                path: new.path.clone(),
                from: (old.path != new.path).then(|| old.path.clone()),
                old: side(&old.old, file.permissions[0]),
                new: side(&new.new, file.permissions[1]),
            })
        };
        files.into_iter().map(entry).collect()
    }

    /// What differs between two trees or commits, a path at a time.
    pub fn entries(&self, base: &str, head: &str) -> Result<Vec<Entry>> {
        let output = self.diff_tree(&["--no-renames", base, head])?;
        Ok(Entry::parse(&mut fields(&output).peekable()))
    }

    /// The same with the folders that differ, each before what is in it.
    pub fn entries_and_folders(&self, base: &str, head: &str) -> Result<Vec<Entry>> {
        let output = self.diff_tree(&["--no-renames", "-t", base, head])?;
        Ok(Entry::parse(&mut fields(&output).peekable()))
    }

    /// Every file of a tree, as an entry that changes nothing.
    pub fn unchanged(&self, tree: &str) -> Result<Vec<Entry>> {
        self.listing(&[tree])
    }

    pub(super) fn listing(&self, arguments: &[&str]) -> Result<Vec<Entry>> {
        let entry = |field: &[u8]| {
            let (header, name) = split_once(field, b'\t');
            let (mode, rest) = str::from_utf8(header).ok()?.split_once(' ')?;
            let old = version(mode, rest.split_once(' ')?.1);
            Some(Entry { path: path(name).to_owned(), from: None, new: old.clone(), old })
        };
        let output = self.git().args(["ls-tree", "-r", "-z"]).args(arguments).output()?;
        Ok(fields(&output).filter_map(entry).collect())
    }

    fn diff_tree(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.git().args(["diff-tree", "-r", "-z", "--raw"]).args(arguments).output()
    }
}

/// Gives `None` for a file that is left out; else its picked hunks, or `None` for all of it.
fn taken<'a>(pick: Option<&'a Pick>) -> impl Fn(&FileChange) -> Option<Option<&'a [usize]>> {
    let picked: Option<HashMap<_, _>> =
        pick.map(|pick| pick.iter().map(|it| (&it.path, it.hunks.as_deref())).collect());
    move |file| match &picked {
        None => (!file.out_of_scope).then_some(None),
        Some(picked) => picked.get(&file.path).copied().filter(|hunks| *hunks != Some(&[])),
    }
}

/// The files that a verdict does not take whole, each with whether it takes a part.
pub fn left_out<'a>(changes: &'a ChangeSet, pick: Option<&Pick>) -> Vec<(&'a FileChange, bool)> {
    let taken = taken(pick);
    let files = changes.files.iter().map(|file| (file, taken(file)));
    files.filter(|(_, it)| *it != Some(None)).map(|(file, it)| (file, it.is_some())).collect()
}

/// `None` for a side that is absent, or is a submodule's commit.
fn version(mode: &str, id: &str) -> Option<Version> {
    let mode = u32::from_str_radix(mode, 8).ok().filter(|mode| ![0, 0o160000].contains(mode))?;
    Some(Version { mode, id: id.to_owned(), permissions: None })
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.old.iter().chain(&self.new).any(|it| it.mode == 0o40000)
    }

    pub fn parse<'a>(
        fields: &mut std::iter::Peekable<impl Iterator<Item = &'a [u8]>>,
    ) -> Vec<Self> {
        let mut entries = Vec::new();
        while let Some(header) = fields.next_if(|field| field.starts_with(b":")) {
            let header = String::from_utf8_lossy(&header[1..]);
            let [old_mode, new_mode, old, new, status] = header.split(' ').collect::<Vec<_>>()[..]
            else {
                break;
            };
            let mut name = || path(fields.next().unwrap_or_default()).to_owned();
            let from = status.starts_with('R').then(&mut name);
            let (old, new) = (version(old_mode, old), version(new_mode, new));
            entries.push(Self { path: name(), from, old, new });
        }
        entries
    }
}
