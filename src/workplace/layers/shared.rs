//! The read-only layers that a project's worktrees share: a whole copy of one snapshot and, for
//! each later one, a thin layer with what differs.
//!
//! They are only a cache, which is made again from the store when it is missing. So they are never
//! synced, and those from before the system's last start are not trusted.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::Stack;
use super::stack::is_folder;
use crate::config::create_private_dir;
use crate::system::{boot_id, make_whiteout};
use crate::workplace::disk;
use crate::workplace::snapshots::{Entry, Repo, Tree, TreeId};

/// In the project's data. It has a folder for each whole copy, with the thin layers beside that.
pub const FOLDER: &str = "layers";
const WHOLE: &str = "whole";
/// A snapshot gets a whole copy of its own if more files differ than this, and than a tenth of all.
const THIN_FILES: usize = 100;
/// For how long a layer that nothing uses is kept.
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// One snapshot's files, which stay for as long as this does.
#[derive(Debug)]
pub struct Lower {
    pub id: TreeId,
    thin: PathBuf,
    _in_use: File,
}

impl Lower {
    fn open(thin: &Path, id: &str) -> Result<Option<Self>> {
        let Ok(in_use) = File::open(thin) else { return Ok(None) };
        in_use.lock_shared()?;
        in_use.set_modified(SystemTime::now())?;
        let lower = Self { id: id.to_owned(), thin: thin.to_owned(), _in_use: in_use };
        Ok(Some(lower).filter(|it| it.folders().iter().all(|folder| folder.is_dir())))
    }

    /// Topmost first.
    pub fn folders(&self) -> [PathBuf; 2] {
        [self.thin.clone(), self.thin.with_file_name(WHOLE)]
    }

    pub fn under(&self, root: &Path) -> Stack {
        Stack([root.to_owned()].into_iter().chain(self.folders()).collect())
    }

    /// For the worktrees' own git. At 100 bytes a file, it is worth sharing too.
    pub(super) fn index(&self) -> PathBuf {
        self.thin.join(".git/index")
    }
}

impl Repo {
    pub(super) fn lower(&self, id: &str) -> Result<Lower> {
        let folder = self.folder.with_file_name(FOLDER);
        create_private_dir(&folder)?;
        let find = || -> Result<_> {
            let found = copies(&folder)?.into_iter().map(|it| Lower::open(&it.0.join(id), id));
            found.filter_map(Result::transpose).next().transpose()
        };
        let make = || {
            let _alone = disk::lock(File::open(&folder)?, &self.cancel)?;
            if let Some(lower) = find()? {
                return Ok(lower);
            }
            let (copy, changes) = self.copy_for(&folder, id)?;
            self.make_thin(&copy, id, &changes)?;
            let lower = find()?.context("they were deleted meanwhile")?;
            sweep(&folder).map(|()| lower)
        };
        let lower = find().and_then(|found| found.map_or_else(make, Ok));
        lower.with_context(|| format!("cannot make the shared files in {}", folder.display()))
    }

    /// The folder of the nearest whole copy, which may be new, and how the snapshot differs from it.
    fn copy_for(&self, folder: &Path, id: &str) -> Result<(PathBuf, Vec<Entry>)> {
        let most = THIN_FILES.max(self.size()? / 10);
        // The store may have dropped a copy's snapshot.
        let near = copies(folder)?.into_iter().filter(|(copy, _)| copy.join(WHOLE).is_dir());
        let near =
            near.filter_map(|(copy, of)| Some((copy, self.entries_and_folders(&of, id).ok()?)));
        if let Some(nearest) = near.filter(|it| it.1.len() <= most).min_by_key(|it| it.1.len()) {
            return Ok(nearest);
        }
        let copy = folder.join(format!("{}{id}", boot_id()?));
        let draft = draft_in(&copy)?;
        self.check_out(&draft, id)?;
        fs::rename(draft.index, copy.join(WHOLE).with_extension("index"))?;
        fs::rename(draft.root, copy.join(WHOLE))?;
        Ok((copy, Vec::new()))
    }

    fn make_thin(&self, copy: &Path, id: &str, changes: &[Entry]) -> Result<()> {
        let draft = draft_in(copy)?;
        disk::copy_with_time(&copy.join(WHOLE).with_extension("index"), &draft.index)?;
        let (gone, present): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.new.is_none());
        let files = gone.iter().chain(&present).filter(|it| !it.is_folder());
        self.set_entries(&draft.index, files.map(|it| (&*it.path, it.new.as_ref())))?;
        let written = present.iter().filter(|it| !it.is_folder());
        let names = written.flat_map(|it| [it.path.as_os_str().as_bytes(), b"\0"].concat());
        let git = self.git_in(&draft);
        // Each gives the index its checksum again.
        match Vec::from_iter(names) {
            names if names.is_empty() => git.args(["update-index", "--force-write-index"]),
            names => git.args(["checkout-index", "-u", "-f", "-z", "--stdin"]).input(names),
        }
        .output()?;
        // A folder comes before what was in it.
        for Entry { path, .. } in gone {
            let mut steps = disk::upwards(path).map(|it| draft.root.join(it));
            let own = draft.root.join(path);
            if steps.all(|it| it.symlink_metadata().is_err() || it != own && is_folder(&it)) {
                fs::create_dir_all(disk::parent(&own))?;
                make_whiteout(&own)?;
            }
        }
        create_private_dir(&draft.root.join(".git"))?;
        fs::rename(draft.index, draft.root.join(".git/index"))?;
        disk::remove_all(&copy.join(id))?;
        Ok(fs::rename(draft.root, copy.join(id))?)
    }
}

/// The folders of the whole copies that can be trusted, each with its snapshot.
fn copies(folder: &Path) -> Result<Vec<(PathBuf, TreeId)>> {
    let boot = boot_id()?;
    let id = |copy: &Path| Some(copy.file_name()?.to_str()?.strip_prefix(&boot)?.to_owned());
    Ok(disk::entries(folder)?.into_iter().filter_map(|it| id(&it).map(|id| (it, id))).collect())
}

fn draft_in(copy: &Path) -> Result<Tree> {
    let draft = copy.join("draft");
    disk::remove_all(&draft)?;
    create_private_dir(&draft.join("files"))?;
    Ok(Tree { root: draft.join("files"), index: draft.join("index"), excluded: Vec::new() })
}

/// Removes the thin layers that are out of use, and each whole copy with its last.
fn sweep(folder: &Path) -> Result<()> {
    let trusted = copies(folder)?;
    for copy in disk::entries(folder)? {
        let (is_trusted, mut is_used) = (trusted.iter().any(|it| it.0 == copy), false);
        for thin in disk::entries(&copy)?.into_iter().filter(|it| it.join(".git").is_dir()) {
            let lock = File::open(&thin)?;
            let age = lock.metadata()?.modified()?.elapsed().unwrap_or_default();
            if is_trusted && age < KEPT_FOR || lock.try_lock().is_err() {
                is_used = true;
            } else {
                // Out of sight first, so that half of one is never taken up.
                fs::rename(thin, draft_in(&copy)?.root)?;
            }
        }
        if is_used {
            disk::remove_all(&copy.join("draft"))?;
        } else {
            let aside = folder.join(format!("unused-{:016x}", fastrand::u64(..)));
            fs::rename(copy, &aside)?;
            disk::remove_all(&aside)?;
        }
    }
    Ok(())
}
