//! One pass over a tree's files, which finds the few that git has to be asked about.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::index::Indexed;
use super::{Repo, Tree, disk, joined, path};
use crate::process::Git;
use crate::workplace::blob::PLAIN;
use crate::workplace::disk::Name;

/// Git compares each name with every path that it is given, so with more it is quicker unaided.
const MOST_NAMED: usize = 200;
/// Fewer files are done before a thread would have started.
const FILES_FOR_A_THREAD: usize = 2000;

#[derive(Clone, Default)]
pub struct Survey {
    /// Of the index's files and their folders, those that a new one would not get.
    pub unusual_permissions: BTreeMap<Name, u32>,
    /// Those that hold files of the index.
    pub folders: BTreeSet<PathBuf>,
    /// The files of the index that may have changed.
    pub(super) stale: Vec<Vec<u8>>,
    /// What else those folders hold.
    others: Vec<PathBuf>,
    /// The files of the index that have another name too.
    linked: Vec<PathBuf>,
    /// Something of the index is gone, so `others` may not be all.
    has_gaps: bool,
}

/// A folder's path, with a slash unless it is the root, and all the files below it.
type Folder<'a> = (&'a [u8], &'a [Indexed]);

struct Surveyor<'a> {
    repo: &'a Repo,
    root: &'a Path,
    /// When the index was written.
    written: SystemTime,
}

impl Repo {
    pub fn survey(&self, tree: &Tree) -> Result<Survey> {
        self.survey_of(tree, &self.indexed(&tree.index)?)
    }

    pub(super) fn survey_of(&self, tree: &Tree, known: &[Indexed]) -> Result<Survey> {
        let written = disk::look(&tree.index)?.map_or(Ok(UNIX_EPOCH), |index| index.modified())?;
        let surveyor = &Surveyor { repo: self, root: &tree.root, written };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = (known.len() / FILES_FOR_A_THREAD).clamp(1, cores.min(8));
        let (mut all, mut level) = (Survey::default(), vec![(&b""[..], known)]);
        while !level.is_empty() {
            let share = |first| surveyor.look_into(level.iter().skip(first).step_by(threads));
            let parts = std::thread::scope(|scope| {
                let others = Vec::from_iter((1..threads).map(|it| scope.spawn(move || share(it))));
                Vec::from_iter([share(0)].into_iter().chain(others.into_iter().map(joined)))
            });
            level.clear();
            for (part, inner) in parts {
                all.add(part);
                level.extend(inner);
            }
        }
        Ok(all)
    }

    /// The permissions that a new file of this git mode gets.
    pub fn usual_permissions_for(&self, mode: u32) -> u32 {
        self.usual_permissions & if mode == PLAIN { 0o666 } else { 0o777 }
    }

    fn unusual_permissions(&self, file: &Metadata) -> Option<u32> {
        let usual = self.usual_permissions_for(if file.mode() & 0o100 == 0 { PLAIN } else { 0 });
        Some(disk::permissions(file)).filter(|it| *it != usual && !file.is_symlink())
    }
}

impl Surveyor<'_> {
    /// Also returns the folders that are in these.
    fn look_into<'a, 'b: 'a>(
        &self,
        folders: impl Iterator<Item = &'a Folder<'b>>,
    ) -> (Survey, Vec<Folder<'b>>) {
        let (mut found, mut inner) = (Survey::default(), Vec::new());
        for &(folder, files) in folders {
            let mut expected = children(folder.len(), files);
            let entries = fs::read_dir(self.root.join(path(folder))).and_then(Iterator::collect);
            found.has_gaps |= entries.is_err();
            for entry in entries.unwrap_or_else(|_| Vec::new()) {
                let (name, file) = (entry.file_name(), || entry.metadata().ok());
                let full = || path(folder).join(&name);
                let at = expected.binary_search_by(|it| it.0.cmp(name.as_bytes()));
                let Some(files) = at.ok().and_then(|at| expected[at].1.take()) else {
                    found.others.extend((name != ".git").then(full));
                    continue;
                };
                let end = folder.len() + name.len();
                let is_folder = files[0].name.len() > end;
                let Some(file) = file().filter(|file| file.is_dir() == is_folder) else {
                    found.miss(files);
                    continue;
                };
                if let Some(mode) = self.repo.unusual_permissions(&file) {
                    found.unusual_permissions.insert(Name(full()), mode);
                }
                if is_folder {
                    found.folders.insert(full());
                    inner.push((&files[0].name[..=end], files));
                } else if !files[0].is_current(&file, self.written) {
                    found.stale.push(files[0].name.clone());
                } else if file.nlink() > 1 {
                    found.linked.push(full());
                }
            }
            expected.into_iter().filter_map(|it| it.1).for_each(|files| found.miss(files));
        }
        (found, inner)
    }
}

/// In the order of the part of their names that begins at `from`, each with its files.
fn children(from: usize, mut files: &[Indexed]) -> Vec<(&[u8], Option<&[Indexed]>)> {
    let mut children = Vec::new();
    while let Some(Indexed { name, .. }) = files.first() {
        let slash = memchr::memchr(b'/', &name[from..]).map(|at| from + at);
        let count =
            slash.map_or(1, |at| files.partition_point(|it| it.name.starts_with(&name[..=at])));
        children.push((&name[from..slash.unwrap_or(name.len())], files.split_off(..count.max(1))));
    }
    // Git sorts a folder as if its name ended in a slash.
    children.sort_by_key(|child| child.0);
    children
}

impl Survey {
    fn miss(&mut self, files: &[Indexed]) {
        self.has_gaps = true;
        self.stale.extend(files.iter().map(|file| file.name.clone()));
    }

    fn add(&mut self, other: Self) {
        self.unusual_permissions.extend(other.unusual_permissions);
        self.folders.extend(other.folders);
        self.stale.extend(other.stale);
        self.others.extend(other.others);
        self.linked.extend(other.linked);
        self.has_gaps |= other.has_gaps;
    }

    /// All that is not surely as a new copy of the index's files would have it.
    pub fn doubtful(&self) -> impl Iterator<Item = PathBuf> {
        self.stale
            .iter()
            .map(|name| path(name).to_owned())
            .chain(self.others.iter().chain(&self.linked).cloned())
    }

    /// For a file that has come into the index since.
    pub(super) fn note_added(&mut self, repo: &Repo, root: &Path, file: &Path) {
        let folders = disk::upwards(disk::parent(file));
        let new = folders.take_while(|it| self.folders.insert(it.to_path_buf()));
        for path in [file].into_iter().chain(new) {
            let file = root.join(path).symlink_metadata().ok();
            let mode = file.and_then(|file| repo.unusual_permissions(&file));
            self.unusual_permissions.extend(mode.map(|mode| (Name(path.to_owned()), mode)));
        }
    }

    pub(super) fn note_removed(&mut self, file: &Path) {
        self.unusual_permissions.remove(file);
        self.has_gaps = true;
    }

    /// What `git`, a listing of files that the index lacks, prints. It looks only where any can be.
    pub(super) fn list_others(&self, git: Git) -> Result<Vec<u8>> {
        if self.has_gaps { git.output() } else { list_among(git, &self.others) }
    }
}

/// What a listing prints of these paths, and perhaps of others.
pub(super) fn list_among(git: Git, paths: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
    match paths.len() {
        0 => Ok(Vec::new()),
        MOST_NAMED.. => git.output(),
        _ => git.env("GIT_LITERAL_PATHSPECS", "1").args(["--"]).args(paths).output(),
    }
}
