//! The project's store of snapshots: a private git repository that all its sessions share.
//!
//! It writes to the user's `.git` only for a new branch, and holds its own copy of all that a snapshot needs. It
//! records files byte for byte, with no filters and no conversion of line ends, and treats a
//! submodule as a plain folder. So what is shown is exactly what is applied.

mod changes;
mod checkout;
mod index;
mod keep;
mod objects;
mod record;
mod survey;
mod users_index;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

pub use changes::{Edit, Entry, left_out};
pub use checkout::{Head, operation_in};
pub use keep::prune;
pub use objects::Version;
pub use record::Snapshot;
pub use survey::Survey;

use super::disk;
use crate::config::{Paths, create_private_dir};
use crate::process::Git;

/// The id of a git tree in the store.
pub type TreeId = String;

/// In the project's data. A repository holds objects of one hash only, so there can be two.
pub const STORES: [&str; 2] = ["snapshots", "snapshots-sha256"];
const CHECKOUT_INDEX: &str = "checkout.index";

/// These outrank a project's own attributes, so that git never rewrites a file's bytes.
const ATTRIBUTES: &str = "* -text -filter -ident !eol !working-tree-encoding !diff !merge\n";

/// These outrank the user's global settings.
const SETTINGS: &str = "[core]\nbare = false\nfileMode = true\nsymlinks = true\nautocrlf = false
splitIndex = false\nuntrackedCache = false\nsparseCheckout = false\nignoreStat = false
fsmonitor = false\nlogAllRefUpdates = true\nbigFileThreshold = 8m
packedGitWindowSize = 8m\npackedGitLimit = 32m\n[gc]\nauto = 0\n[maintenance]\nauto = false
[commit]\ngpgSign = false\n[checkout]\nworkers = 0\n";

/// An index's checksum takes half of the time to write it.
const UNSUMMED: [&str; 2] = ["-c", "index.skipHash=true"];

#[derive(Clone)]
pub struct Repo {
    pub folder: PathBuf,
    pub checkout: Tree,
    /// From a tree's root to the folder that agents work in.
    pub prefix: PathBuf,
    /// The user's git directory; absent outside a repository.
    pub users_git: Option<PathBuf>,
    /// Why there is none although the project has one, such as another owner.
    pub refusal: Option<String>,
    /// Other folders of objects that it reads.
    pub lenders: Vec<PathBuf>,
    /// The permissions that a new folder gets.
    pub usual_permissions: u32,
    config: String,
    /// Lists the objects that this session needs.
    pins: PathBuf,
    id_bytes: usize,
    /// The checkout's last snapshot, and when that was begun.
    latest: Arc<Mutex<Option<(Instant, Snapshot)>>>,
    pub(super) cancel: CancellationToken,
    /// Locked by all who use the store, so that it is not pruned under them.
    _in_use: Arc<File>,
}

/// A folder of files that can be recorded and written to: the checkout, or a worktree.
#[derive(Debug, Clone)]
pub struct Tree {
    pub root: PathBuf,
    /// Remembers which files are unchanged since the last snapshot.
    pub index: PathBuf,
    /// What no snapshot holds, whatever the ignore files say.
    pub excluded: Vec<PathBuf>,
}

impl Tree {
    pub fn excludes(&self, path: &Path) -> bool {
        self.excluded.iter().any(|place| path.starts_with(place))
    }

    /// The file that names its last snapshot.
    pub fn kept(&self) -> PathBuf {
        self.index.with_added_extension("kept")
    }
}

impl Repo {
    pub fn open(paths: &Paths, session: &Path, cancel: &CancellationToken) -> Result<Self> {
        let user = checkout::Repository::read(paths, cancel)?;
        let folder = paths.project_data().join(STORES[usize::from(user.uses_sha256)]);
        create_private_dir(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let in_use = File::open(&folder)?;
        in_use.lock_shared()?;
        let secrets = paths.secrets().chain([paths.data.join("projects")]);
        let inside =
            secrets.filter_map(|it| Some(it.strip_prefix(&paths.project).ok()?.to_owned()));
        // Release 1 kept a store for each session.
        let older = Some(session.join("git")).filter(|folder| folder.is_dir());
        let repo = Self {
            checkout: Tree {
                root: paths.project.clone(),
                index: folder.join(CHECKOUT_INDEX),
                excluded: inside.filter(|path| !path.as_os_str().is_empty()).collect(),
            },
            prefix: paths.cwd.strip_prefix(&paths.project)?.to_owned(),
            lenders: older.iter().chain(&user.git_dir).map(|it| it.join("objects")).collect(),
            users_git: user.git_dir,
            refusal: user.refusal,
            usual_permissions: disk::permissions(
                &tempfile::tempdir_in(&folder)?.path().metadata()?,
            ),
            config: SETTINGS.to_owned() + &user.config,
            pins: session.join(keep::PINS),
            latest: Arc::default(),
            id_bytes: if user.uses_sha256 { 32 } else { 20 },
            cancel: cancel.clone(),
            _in_use: Arc::new(in_use),
            folder,
        };
        repo.write_git_dir(&repo.folder, "[core]\nignoreCase = false\n")?;
        disk::save(&repo.folder.join("HEAD"), b"ref: refs/heads/main\n")?;
        Ok(repo)
    }

    pub fn until(&self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self.clone() }
    }

    /// All of a git directory but its HEAD. `git config` cannot set a key that is there twice.
    pub fn write_git_dir(&self, folder: &Path, more_config: &str) -> Result<()> {
        for part in ["objects/info", "objects/pack", "refs/heads", "info", "hooks"] {
            make_real_folder(folder, Path::new(part))?;
        }
        let exclude = self.users_git.as_ref().map(|it| disk::load(&it.join("info/exclude")));
        disk::save(&folder.join("config"), (self.config.clone() + more_config).as_bytes())?;
        disk::save(&folder.join("info/attributes"), ATTRIBUTES.as_bytes())?;
        disk::save(
            &folder.join("info/exclude"),
            &exclude.transpose()?.flatten().unwrap_or_default(),
        )
    }

    /// Git in the user's repository.
    pub fn user(&self) -> Git {
        Git::new(&self.checkout.root, &self.cancel)
    }

    /// Git on the store's own objects.
    pub fn alone(&self) -> Git {
        Git::new(&self.folder, &self.cancel).env("GIT_DIR", &self.folder)
    }

    /// Git on the store's objects and its lenders'.
    pub fn git(&self) -> Git {
        self.with_lenders(self.alone())
    }

    /// A git of another repository, which then writes its new objects to the store.
    pub fn as_object_store(&self, git: Git) -> Git {
        self.with_lenders(git.env("GIT_OBJECT_DIRECTORY", self.folder.join("objects")))
    }

    fn with_lenders(&self, git: Git) -> Git {
        let lenders: Vec<_> =
            self.lenders.iter().map(|it| quoted(it.as_os_str().as_bytes())).collect();
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsString::from_vec(lenders.join(&b':')))
    }

    /// Git on a tree's files. It never opens the `.git` in there, which an agent may have written.
    pub fn git_in(&self, tree: &Tree) -> Git {
        let git = self.git().in_folder(&tree.root);
        git.env("GIT_WORK_TREE", &tree.root).env("GIT_INDEX_FILE", &tree.index)
    }

    /// One reader or writer of a tree at a time, of all sessions, until the result is dropped.
    /// It finds the tree whole: a merge that was cut off is rolled back first.
    pub fn take_turn(&self, tree: &Tree) -> Result<File> {
        let turn = File::create(tree.index.with_added_extension("turn"))?;
        let turn = disk::lock(turn, &self.cancel)?;
        // Only a git that was killed can have left this.
        disk::remove_all(&tree.index.with_added_extension("lock"))?;
        self.roll_back_unfinished(tree)?;
        Ok(turn)
    }

    pub fn shown(&self, path: &Path) -> PathBuf {
        shown(&self.prefix, path)
    }
}

/// A path from a tree's root, as users and models know it: from the working folder, in UTF-8.
pub fn shown(prefix: &Path, path: &Path) -> PathBuf {
    let shared = path.components().zip(prefix.components()).take_while(|(a, b)| a == b).count();
    let up = prefix.components().skip(shared).map(|_| Component::ParentDir);
    let shown: PathBuf = up.chain(path.components().skip(shared)).collect();
    match shown.to_str() {
        Some(_) => shown,
        None => shown.as_os_str().as_bytes().escape_ascii().to_string().into(),
    }
}

/// The index of the checkout in each store that the project may have.
pub fn checkout_indexes(paths: &Paths) -> [PathBuf; 2] {
    STORES.map(|store| paths.project_data().join(store).join(CHECKOUT_INDEX))
}

/// Replaces whatever else is in its way, such as a link that an agent has left there.
pub fn make_real_folder(root: &Path, folder: &Path) -> Result<()> {
    for step in disk::upwards(folder).collect::<Vec<_>>().into_iter().rev() {
        let full = root.join(step);
        if disk::look(&full)?.is_some_and(|file| !file.is_dir()) {
            fs::remove_file(&full)?;
        }
        create_private_dir(&full).with_context(|| format!("cannot create {}", full.display()))?;
    }
    Ok(())
}

pub fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The fields of `-z` output.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn split_once(bytes: &[u8], separator: u8) -> (&[u8], &[u8]) {
    memchr::memchr(separator, bytes).map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + 1..]))
}

/// As git reads a value in its settings or a path in a list of alternates.
pub fn quoted(bytes: &[u8]) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\n' => quoted.extend(b"\\n"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    quoted
}
