//! The difference between two snapshots: frozen, shown, and picked from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Repo;
use super::disk::{Blob, PLAIN};
use super::repo::{feed, fields, path, run, split_once};
use super::text::Versions;
use crate::protocol::{ChangeKind, ChangeSet, FileChange, FileDiff, Pick, PickedFile, count};

/// One file's change, with its contents. Paths start at the tree's root.
pub(super) struct Edit {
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
}

/// A line of `git diff-tree --raw`. An absent side has the mode 0.
pub(super) struct Entry {
    pub path: PathBuf,
    from: Option<PathBuf>,
    pub old: (u32, String),
    pub new: (u32, String),
}

impl Repo {
    /// From now on the difference can be read whatever becomes of the files or the user's objects.
    pub fn freeze(&self, base: &str, head: &str) -> Result<ChangeSet> {
        let mut changes =
            ChangeSet { base: base.into(), head: head.into(), ..ChangeSet::default() };
        if base == head {
            return Ok(changes);
        }
        self.keep(base, Some(head))?;
        self.keep(head, Some(base))?;
        let output = self.diff_tree(&["-M", "--numstat", base, head])?;
        let mut fields = fields(&output).peekable();
        for entry in entries(&mut fields) {
            let counts = String::from_utf8_lossy(fields.next().unwrap_or_default());
            if entry.from.is_some() {
                fields.nth(1);
            }
            let mut counts = counts.split('\t').map(|count| count.parse().ok());
            let (added, removed) = (counts.next().flatten(), counts.next().flatten());
            let (old, new) = (entry.old.0, entry.new.0);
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
        let texts: Vec<_> = changes.files.iter().filter(|file| !file.binary).collect();
        let mut edits = self.edits(changes, &texts)?.into_iter();
        let diff = |change: &FileChange| {
            let edit = if change.binary { None } else { edits.next() };
            let versions = edit.as_ref().map(|it| Versions::new(it.old.as_ref(), it.new.as_ref()));
            let (hunks, line_ends) =
                versions.map(|it| (it.hunks(), it.line_ends())).unwrap_or_default();
            FileDiff { change: change.clone(), hunks, line_ends }
        };
        Ok(changes.files.iter().map(diff).collect())
    }

    /// The part of `changes` that a verdict takes.
    pub(super) fn picked(&self, changes: &ChangeSet, pick: Option<&Pick>) -> Result<Vec<Edit>> {
        for PickedFile { path, .. } in pick.into_iter().flatten() {
            let known = changes.files.iter().any(|file| file.path == *path);
            ensure!(known, "{} is not among the changed files", path.display());
        }
        let picked = changes.files.iter().filter_map(|file| Some((file, taken(file, pick)?)));
        let (files, hunks): (Vec<_>, Vec<_>) = picked.unzip();
        let mut edits = self.edits(changes, &files)?;
        for ((edit, file), hunks) in edits.iter_mut().zip(files).zip(hunks) {
            let Some(hunks) = hunks.filter(|_| !file.binary) else { continue };
            let versions = Versions::new(edit.old.as_ref(), edit.new.as_ref());
            let known = hunks.iter().all(|&hunk| hunk < versions.len());
            ensure!(known, "{} has only {}", file.path.display(), count(versions.len(), "hunk"));
            let bytes = versions.with_only(hunks);
            if let Some(new) = &mut edit.new {
                new.bytes = bytes;
            }
        }
        Ok(edits)
    }

    pub(super) fn edits(&self, changes: &ChangeSet, files: &[&FileChange]) -> Result<Vec<Edit>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let entries = self.entries(&changes.base, &changes.head)?;
        let entries: HashMap<_, _> = entries.iter().map(|it| (self.shown(&it.path), it)).collect();
        let find = |path: &Path| {
            entries.get(path).with_context(|| format!("no change of {} is stored", path.display()))
        };
        let mut pairs = Vec::new();
        for file in files {
            let from =
                if let ChangeKind::Renamed { from } = &file.kind { from } else { &file.path };
            pairs.push((find(from)?, find(&file.path)?));
        }
        let mut blobs =
            self.blobs(pairs.iter().flat_map(|(old, new)| [&old.old, &new.new]))?.into_iter();
        let edits = pairs.iter().map(|(old, new)| Edit {
            path: new.path.clone(),
            from: (old.path != new.path).then(|| old.path.clone()),
            old: blobs.next().flatten(),
            new: blobs.next().flatten(),
        });
        Ok(edits.collect())
    }

    /// What differs between two trees, a path at a time.
    pub(super) fn entries(&self, base: &str, head: &str) -> Result<Vec<Entry>> {
        let output = self.diff_tree(&["--no-renames", base, head])?;
        Ok(entries(&mut fields(&output).peekable()))
    }

    fn diff_tree(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        run(self.git().args(["diff-tree", "-r", "-z", "--raw"]).args(arguments))
    }

    pub(super) fn blobs<'a>(
        &self,
        sides: impl Iterator<Item = &'a (u32, String)> + Clone,
    ) -> Result<Vec<Option<Blob>>> {
        let ids = sides.clone().filter(|(mode, _)| *mode != 0).flat_map(|(_, id)| [id, "\n"]);
        let output =
            feed(self.git().args(["cat-file", "--batch"]), ids.collect::<String>().as_bytes())?;
        let mut rest = &output[..];
        let mut next = |mode: u32| {
            let (header, after) = split_once(rest, b'\n');
            let size = str::from_utf8(header).ok()?.rsplit(' ').next()?.parse::<usize>().ok()?;
            rest = after.get(size + 1..)?;
            Some(Blob { mode, bytes: after[..size].to_vec(), permissions: None })
        };
        let blob = |(mode, id): &(u32, String)| match mode {
            0 => Ok(None),
            _ => next(*mode).map(Some).with_context(|| format!("the git object {id} is missing")),
        };
        sides.map(blob).collect()
    }
}

/// `None` for a file that is left out; else its picked hunks, or `None` for all of it.
fn taken<'a>(file: &FileChange, pick: Option<&'a Pick>) -> Option<Option<&'a [usize]>> {
    let Some(pick) = pick else { return (!file.out_of_scope).then_some(None) };
    let picked = pick.iter().find(|picked| picked.path == file.path)?;
    Some(picked.hunks.as_deref()).filter(|hunks| hunks.is_none_or(|hunks| !hunks.is_empty()))
}

/// The files that a verdict does not take whole, each with whether it takes a part.
pub fn left_out<'a>(changes: &'a ChangeSet, pick: Option<&Pick>) -> Vec<(&'a FileChange, bool)> {
    let taken = changes.files.iter().map(|file| (file, taken(file, pick)));
    taken.filter(|(_, it)| *it != Some(None)).map(|(file, it)| (file, it.is_some())).collect()
}

fn entries<'a>(fields: &mut std::iter::Peekable<impl Iterator<Item = &'a [u8]>>) -> Vec<Entry> {
    let mut entries = Vec::new();
    while let Some(header) = fields.next_if(|field| field.starts_with(b":")) {
        let header = String::from_utf8_lossy(&header[1..]);
        let [old_mode, new_mode, old, new, status] = header.split(' ').collect::<Vec<_>>()[..]
        else {
            break;
        };
        let mut name = || path(fields.next().unwrap_or_default()).to_owned();
        let from = status.starts_with('R').then(&mut name);
        let side = |mode, id: &str| (u32::from_str_radix(mode, 8).unwrap_or(0), id.to_owned());
        entries.push(Entry {
            path: name(),
            from,
            old: side(old_mode, old),
            new: side(new_mode, new),
        });
    }
    entries
}
