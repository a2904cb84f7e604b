//! The state of a whole tree before a command, and what differs from it afterwards.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inventory::{Inventory, Turnover};
use super::ledger::Change;
use crate::config::create_private_dir;
use crate::protocol::{Millis, fingerprint};
use crate::workplace::blob::{Blob, LINK};
use crate::workplace::disk::{self, Name};
use crate::workplace::merge::Folders;
use crate::workplace::snapshots::{Entry, Repo, Snapshot, Tree, TreeId, Version, joined};
use crate::workplace::worktree::is_dependency;

/// In an agent's folder: copies of the ignored files that a person may have written, such as
/// `.env`. They are kept out of the store, which other agents can read.
pub const COPIES: &str = "ignored";
const MOST_COPIES: usize = 1000;
const LARGEST_COPY: u64 = 1 << 20;
/// How the names of ignored files end that a tool has made, and would make again.
const GENERATED: &str = ".o .a .d .so .obj .dylib .pyc .pyo .class .beam .log .tmp .swp .map \
    .tsbuildinfo .gcda .gcno .profraw .DS_Store cache .coverage coverage.xml lcov.info .pid";

/// How far a file's time may lag behind the clock.
const TICK: Millis = 12;
/// In a larger folder without snapshots, not even the names of changed files are looked for.
const MOST_LOOKED_AT: usize = 500_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scan {
    pub tree: TreeId,
    pub unusual_permissions: BTreeMap<Name, u32>,
    /// The files and folders of which it holds nothing.
    pub ignored: BTreeSet<Name>,
    /// Those of them that have a copy, each with its stamp.
    pub copied: BTreeMap<Name, String>,
    /// The files among them that are left out for their size or their permissions, likewise.
    pub left_out: BTreeMap<Name, String>,
    /// Taken only of the checkout.
    #[serde(default)]
    pub inventory: Option<Inventory>,
}

/// What one call did.
#[derive(Default)]
pub struct Found {
    pub changes: Vec<Change>,
    /// Files that it changed, and that cannot be brought back.
    pub unrecorded: Vec<PathBuf>,
    pub folders: Folders,
    pub turnover: Turnover,
    /// Why someone else may have made some of these changes.
    pub doubt: Option<String>,
}

impl Scan {
    pub fn take(repo: &Repo, tree: &Tree, home: &Path) -> Result<Self> {
        let snapshot = repo.snapshot(tree, &[])?;
        let (ignored, in_git) = beyond(repo, tree, &snapshot)?;
        let mut scan = Self {
            tree: snapshot.id.clone(),
            unusual_permissions: snapshot.survey.unusual_permissions.clone(),
            ..Self::default()
        };
        create_private_dir(&home.join(COPIES))?;
        let worth_a_look =
            ignored.iter().filter(|path| !is_generated(path) && !tree.excludes(path));
        for path in worth_a_look.chain(&snapshot.left_out) {
            let full = tree.root.join(path);
            let Some(file) = full.symlink_metadata().ok().filter(Metadata::is_file) else {
                continue;
            };
            let (stamp, is_small) = (stamp(&file), file.len() <= LARGEST_COPY);
            let copy = home.join(COPIES).join(copy_name(path, &stamp));
            let has_room = is_small && scan.copied.len() < MOST_COPIES;
            let is_copied = has_room && (copy.exists() || fs::copy(&full, &copy).is_ok());
            let list = if is_copied { &mut scan.copied } else { &mut scan.left_out };
            list.insert(Name(path.clone()), stamp);
        }
        scan.drop_other_copies(&home.join(COPIES))?;
        scan.inventory =
            in_git.map(|in_git| &in_git | &scan.inventory_of_files(repo, &snapshot, &ignored));
        scan.ignored = ignored.into_iter().chain(snapshot.left_out).map(Name).collect();
        Ok(scan)
    }

    /// The parent's would pile up over a whole session.
    fn drop_other_copies(&self, folder: &Path) -> Result<()> {
        let needed: HashSet<_> =
            self.copied.iter().map(|(it, stamp)| copy_name(&it.0, stamp)).collect();
        for entry in fs::read_dir(folder)? {
            let name = PathBuf::from(entry?.file_name());
            if !needed.contains(&name) {
                disk::remove_all(&folder.join(name))?;
            }
        }
        Ok(())
    }

    /// Whether it says nothing of this file, as of an ignored one.
    pub fn lacks(&self, path: &Path) -> bool {
        disk::upwards(path).any(|it| self.ignored.contains(it))
    }

    /// A version of its tree, with the permissions that the file had.
    pub fn with_permissions(
        &self,
        repo: &Repo,
        version: Option<Version>,
        path: &Path,
    ) -> Option<Version> {
        with_permissions(repo, version, self.unusual_permissions.get(path))
    }

    fn inventory_of_files(
        &self,
        repo: &Repo,
        snapshot: &Snapshot,
        ignored: &[PathBuf],
    ) -> Inventory {
        let ignored = ignored.iter().filter(|it| !is_generated(it) && !repo.checkout.excludes(it));
        let uncopied =
            ignored.chain(&snapshot.left_out).filter(|it| !self.copied.contains_key(&***it));
        repo.inventory_of_files(snapshot, &uncopied.collect::<Vec<_>>())
    }

    fn turnover(&self, repo: &Repo, now: &Snapshot) -> Result<Turnover> {
        let Some(before) = &self.inventory else { return Ok(Turnover::default()) };
        let (ignored, in_git) = beyond(repo, &repo.checkout, now)?;
        let files = self.inventory_of_files(repo, now, &ignored);
        repo.turnover(before, &(&in_git.unwrap_or_default() | &files))
    }

    /// With the files as they are now. `began` is when it was taken.
    pub fn compare(&self, repo: &Repo, tree: &Tree, home: &Path, began: Millis) -> Result<Found> {
        let snapshot = repo.snapshot(tree, &[])?;
        let (root, now) = (&tree.root, &snapshot.id);
        let permissions = &snapshot.survey.unusual_permissions;
        let mut entries =
            if *now == self.tree { Vec::new() } else { repo.entries(&self.tree, now)? };
        if *permissions != self.unusual_permissions {
            let changed: HashSet<_> = entries.iter().map(|entry| entry.path.clone()).collect();
            let differs = |path: &Path| permissions.get(path) != self.unusual_permissions.get(path);
            let all = repo.unchanged(now)?.into_iter();
            entries.extend(all.filter(|it| differs(&it.path) && !changed.contains(&it.path)));
        }
        let mut found = Found::default();
        for Entry { path, old, new, .. } in entries {
            let old = self.with_permissions(repo, old, &path);
            let new = with_permissions(repo, new, permissions.get(&*path));
            let file = disk::find(root, &path)?.filter(|file| !file.is_dir());
            if old.is_none() && self.lacks(&path) {
                // It is no longer ignored, but it was there, and a revert must not delete it.
                let is_judged_below = self.copied.contains_key(&*path);
                found.unrecorded.extend(
                    (!is_judged_below && file.is_some_and(|it| changed_at(&it) + TICK >= began))
                        .then_some(path),
                );
            } else if new.is_none() && file.is_some() {
                // It is ignored from now on.
                let new = super::record_file(repo, tree, &path)?;
                found.changes.push(Change::new(path, old, new));
            } else {
                let since = UNIX_EPOCH + Duration::from_millis(began.saturating_sub(TICK));
                let born = file.and_then(|file| file.created().or_else(|_| file.modified()).ok());
                let was_moved_in = old.is_none() && born.is_some_and(|born| born < since);
                found.changes.push(Change { was_moved_in, ..Change::new(path, old, new) });
            }
        }
        self.compare_ignored(repo, tree, home, &mut found)?;
        // The changes to files must stay revertible even if the user's git no longer answers.
        match self.turnover(repo, &snapshot) {
            Ok(turnover) => found.turnover = turnover,
            Err(error) => {
                found.doubt = Some(format!("what it did to your git is unknown: {error:#}"));
                found.unrecorded.push(".git".into());
            }
        }
        let gone: HashSet<_> = found.turnover.vanished.iter().filter_map(|it| it.path()).collect();
        found.unrecorded.retain(|path| !gone.contains(&**path));
        let old_ids = found.changes.iter().filter_map(|change| change.old.as_ref());
        let old_ids: HashSet<_> = old_ids.map(|version| version.id.clone()).collect();
        for Change { path, new, was_moved_in, .. } in &mut found.changes {
            *was_moved_in &= new.as_ref().is_some_and(|new| !old_ids.contains(&new.id));
            for folder in disk::upwards(disk::parent(path)).filter(|_| new.is_none()) {
                let mode = self.unusual_permissions.get_key_value(folder);
                found.folders.extend(mode.map(|(name, mode)| (name.clone(), *mode)));
            }
        }
        Ok(found)
    }

    /// An ignored file that lost bytes is a change like any other. One that only grew is named.
    fn compare_ignored(
        &self,
        repo: &Repo,
        tree: &Tree,
        home: &Path,
        found: &mut Found,
    ) -> Result<()> {
        let has_changed = |(name, old): &(&Name, &String)| {
            !tree.root.join(&name.0).symlink_metadata().is_ok_and(|file| stamp(&file) == **old)
        };
        found
            .unrecorded
            .extend(self.left_out.iter().filter(has_changed).map(|(name, _)| name.0.clone()));
        for (Name(path), stamp) in self.copied.iter().filter(has_changed) {
            let old = disk::read(&home.join(COPIES), &copy_name(path, stamp))?;
            let new = disk::read(&tree.root, path)?;
            if old.is_none() || has_grown(old.as_ref(), new.as_ref())? {
                found.unrecorded.push(path.clone());
                continue;
            }
            let mut versions = repo.store([old.as_ref(), new.as_ref()])?.into_iter();
            let change =
                Change::new(path.clone(), versions.next().flatten(), versions.next().flatten());
            found.changes.push(Change { is_ignored: true, ..change });
        }
        Ok(())
    }
}

impl Found {
    pub fn of(entries: Vec<Entry>) -> Self {
        let mut changes = HashMap::new();
        for Entry { path, from, old, new } in entries {
            let from = from.unwrap_or_else(|| path.clone());
            changes.entry(from.clone()).or_insert_with(|| Change::new(from, None, None)).old = old;
            changes.entry(path.clone()).or_insert_with(|| Change::new(path, None, None)).new = new;
        }
        Self { changes: changes.into_values().collect(), ..Self::default() }
    }

    /// For a call before or after which no snapshot could be taken.
    pub fn without_snapshots(tree: &Tree, began: Millis, cause: &anyhow::Error) -> Self {
        let doubt = format!("some of its changes have no diff and cannot be reverted: {cause:#}");
        // Where not even names can be found, the whole folder may have changed.
        let unrecorded = touched_since(tree, began).unwrap_or_else(|| vec![".".into()]);
        Self { unrecorded, doubt: Some(doubt), ..Self::default() }
    }

    pub fn retain(&mut self, keep: impl Fn(&Path) -> bool) {
        self.changes.retain(|change| keep(&change.path));
        self.unrecorded.retain(|path| keep(path));
        self.turnover.vanished.retain(|item| item.path().is_none_or(&keep));
        self.turnover.appeared.retain(|item| item.path().is_none_or(&keep));
        self.doubt.take_if(|_| self.changes.is_empty() && self.unrecorded.is_empty());
    }

    /// After a crash: what changed after the command `ended` is the user's.
    pub fn leave_out_later(&mut self, root: &Path, ended: Option<Millis>) {
        let Some(ended) = ended else {
            let cause =
                "one of its calls was cut off, and what you changed since may be among these";
            self.doubt.get_or_insert(cause.to_owned());
            return;
        };
        // Of a deletion no time is known, and to bring a file back loses nothing.
        self.retain(|path| {
            root.join(path).symlink_metadata().map_or(true, |it| changed_at(&it) <= ended)
        });
    }
}

/// Without snapshots: the files that changed since then, and the folders that lost one. `None`
/// if there are too many to tell.
fn touched_since(tree: &Tree, since: Millis) -> Option<Vec<PathBuf>> {
    let (mut touched, mut folders, mut looked_at) = (Vec::new(), vec![PathBuf::from(".")], 0);
    let is_new = |file: &Metadata| changed_at(file) + TICK >= since;
    while let Some(folder) = folders.pop() {
        let (full, known) = (tree.root.join(&folder), touched.len());
        for entry in fs::read_dir(&full).into_iter().flatten().flatten() {
            let path = folder.strip_prefix(".").unwrap_or(&folder).join(entry.file_name());
            match entry.metadata() {
                _ if tree.excludes(&path) || path.ends_with(".git") => {}
                Ok(file) if file.is_dir() => {
                    folders.extend((!is_dependency(&entry.path())).then_some(path))
                }
                file => touched.extend(file.is_ok_and(|file| is_new(&file)).then_some(path)),
            }
            looked_at += 1;
        }
        if touched.len() == known && full.metadata().is_ok_and(|it| is_new(&it)) {
            touched.push(folder);
        }
        if looked_at > MOST_LOOKED_AT {
            return None;
        }
    }
    Some(touched)
}

fn with_permissions(
    repo: &Repo,
    version: Option<Version>,
    unusual: Option<&u32>,
) -> Option<Version> {
    let permissions = |mode| unusual.copied().unwrap_or_else(|| repo.usual_permissions_for(mode));
    version.map(|it| Version { permissions: (it.mode != LINK).then(|| permissions(it.mode)), ..it })
}

/// What a snapshot does not hold: the ignored files and, of the checkout, what only its git has.
fn beyond(repo: &Repo, tree: &Tree, now: &Snapshot) -> Result<(Vec<PathBuf>, Option<Inventory>)> {
    std::thread::scope(|scope| {
        let is_checkout = tree.root == repo.checkout.root;
        let in_git = is_checkout.then(|| scope.spawn(|| repo.inventory_of_git(&now.id)));
        Ok((innermost_ignored(repo, tree, now)?, in_git.map(joined).transpose()?))
    })
}

/// Git also lists a folder that merely holds nothing else, and then what is in it.
fn innermost_ignored(repo: &Repo, tree: &Tree, now: &Snapshot) -> Result<Vec<PathBuf>> {
    let mut ignored = repo.ignored(tree, &now.survey)?;
    ignored.sort_by(|a, b| b.cmp(a));
    ignored.dedup_by(|outer, inner| inner.starts_with(outer));
    Ok(ignored)
}

fn is_generated(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    GENERATED.split_whitespace().any(|end| name.ends_with(end.as_bytes()))
}

fn has_grown(old: Option<&Blob>, new: Option<&Blob>) -> Result<bool> {
    let Some((old, new)) = old.zip(new).filter(|(old, new)| old != new) else { return Ok(false) };
    Ok(old.content.text()?.zip(new.content.text()?).is_some_and(|(old, new)| new.starts_with(&old)))
}

fn changed_at(file: &Metadata) -> Millis {
    file.ctime() as Millis * 1000 + file.ctime_nsec() as Millis / 1_000_000
}

/// Differs after any change to the file.
fn stamp(file: &Metadata) -> String {
    format!("{}-{}-{}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

fn copy_name(path: &Path, stamp: &str) -> PathBuf {
    format!("{:016x}-{stamp}", fingerprint(path.as_os_str().as_encoded_bytes())).into()
}
