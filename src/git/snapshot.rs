//! Records a folder's files as a git tree.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::repo::{feed, fields, line, path, run, split_once};
use super::{Repo, Tree, TreeId, disk};

/// A file can be cut short while git reads it.
const ATTEMPTS: usize = 3;
/// An untracked file of the checkout that is larger is treated as if it were ignored.
const LARGEST_UNTRACKED: u64 = 100 << 20;
/// Outside a repository nothing says that the folder is a project; it may be a whole home.
const MOST_LOOSE_FILES: usize = 10_000;
const MOST_LOOSE_BYTES: u64 = 200 << 20;

/// The files that git may convert on their way into an index.
const CONVERTED: &str = ":(exclude,attr:!text !eol !crlf !filter !ident !working-tree-encoding)";

type Names = BTreeSet<Vec<u8>>;

impl Repo {
    /// Every file that is tracked or not ignored, as it is now.
    pub fn snapshot(&self, tree: &Tree) -> Result<TreeId> {
        self.snapshot_with(tree, &[])
    }

    /// `also` are paths from the tree's root that count even if they are ignored.
    pub(super) fn snapshot_with(&self, tree: &Tree, also: &[PathBuf]) -> Result<TreeId> {
        let _turn = take_turn(tree)?;
        if self.borrowed.is_none() {
            ensure_small(&tree.root)?;
        }
        if self.is_checkout(tree) && !tree.index.exists() && self.seed_index().is_err() {
            _ = fs::remove_file(&tree.index);
        }
        let mut recorded = self.record(tree, also);
        for attempt in 2..=ATTEMPTS {
            if recorded.is_ok() {
                break;
            }
            // The index may name objects that the user's repository has since pruned.
            if attempt == ATTEMPTS && self.is_checkout(tree) {
                _ = fs::remove_file(&tree.index);
            }
            recorded = self.record(tree, also);
        }
        recorded.with_context(|| format!("cannot record the files in {}", tree.root.display()))
    }

    fn is_checkout(&self, tree: &Tree) -> bool {
        tree.root == self.checkout.root
    }

    /// Starts from the user's index, which spares reading every file. What that index may hold
    /// otherwise than the disk does is left out, and so is read after all.
    fn seed_index(&self) -> Result<()> {
        ensure!(self.borrowed.is_some());
        let converts = line(self.user().args(["config", "--get", "core.autocrlf"]));
        ensure!(!converts.is_ok_and(|value| value != "false"));
        let index = run(self.user().args(["rev-parse", "--git-path", "index"]))?;
        disk::copy_with_time(
            &self.checkout.root.join(path(index.trim_ascii_end())),
            &self.checkout.index,
        )?;
        let mut doubtful = run(self.user().args(["ls-files", "-z", "--", CONVERTED]))?;
        for entry in
            fields(&run(self.git_in(&self.checkout).args(["ls-files", "-z", "-v", "--stage"]))?)
        {
            let (state, name) = split_once(entry, b'\t');
            ensure!(!state.starts_with(b"S"), "the checkout is sparse");
            if !state.starts_with(b"H 1") || state.starts_with(b"H 16") {
                doubtful.extend(name.iter().chain(&[0]));
            }
        }
        if !doubtful.is_empty() {
            feed(
                self.git_in(&self.checkout).args([
                    "update-index",
                    "--force-remove",
                    "-z",
                    "--stdin",
                ]),
                &doubtful,
            )?;
        }
        Ok(())
    }

    fn record(&self, tree: &Tree, also: &[PathBuf]) -> Result<TreeId> {
        let follows_user = self.is_checkout(tree) && self.borrowed.is_some();
        let mut names = Names::new();
        if follows_user {
            let tracked = run(self.user().args(["ls-files", "-z", "--recurse-submodules"]))?;
            let known = run(self.git_in(tree).args(["ls-files", "-z"]))?;
            let known: HashSet<_> = fields(&known).collect();
            names.extend(fields(&tracked).filter(|it| !known.contains(it)).map(<[u8]>::to_vec));
        }
        let changed = run(self.git_in(tree).args(["diff-files", "-z", "--name-only"]))?;
        names.extend(fields(&changed).map(<[u8]>::to_vec));
        names.extend(also.iter().map(|path| path.as_os_str().as_bytes().to_vec()));
        let is_huge = |name: &[u8]| {
            let file = tree.root.join(path(name)).symlink_metadata();
            follows_user && file.is_ok_and(|file| file.len() > LARGEST_UNTRACKED)
        };
        for name in self.unknown_files(tree)? {
            if !names.contains(&name) && !is_huge(&name) {
                names.insert(name);
            }
        }
        self.update_index(tree, &names)?;
        let id = line(self.git_in(tree).arg("write-tree"))?;
        if follows_user {
            self.keep(&id, self.user_head().as_deref())?;
        }
        Ok(id)
    }

    /// Files that are neither in the tree's index nor ignored, in nested repositories too.
    fn unknown_files(&self, tree: &Tree) -> Result<Vec<Vec<u8>>> {
        let mut git = self.git_in(tree);
        git.args(["ls-files", "-z", "--others", "--exclude-standard"]);
        git.args(tree.excluded.iter().map(|path| exclusion(path)));
        let mut files = Vec::new();
        for name in fields(&run(&mut git)?) {
            if name.ends_with(b"/") {
                let (root, index) = (tree.root.join(path(name)), self.folder.join("no-index"));
                let inner = self.unknown_files(&Tree { root, index, excluded: Vec::new() })?;
                files.extend(inner.iter().map(|inner| [name, inner].concat()));
            } else {
                files.push(name.to_vec());
            }
        }
        Ok(files)
    }

    fn update_index(&self, tree: &Tree, names: &Names) -> Result<()> {
        let (mut gone, mut present) = (Vec::new(), Vec::new());
        let mut folder = (Path::new(""), true);
        for name in names {
            let parent = path(name).parent().unwrap_or(Path::new(""));
            if parent.as_os_str() != folder.0.as_os_str() {
                folder = (parent, disk::is_real_folder(&tree.root, parent));
            }
            let exists = folder.1 && is_recordable(&tree.root.join(path(name)));
            let list = if exists { &mut present } else { &mut gone };
            list.extend(name.iter().chain(&[0]));
        }
        let steps =
            [(&["--force-remove"][..], gone), (&["--add", "--remove", "--replace"], present)];
        for (flags, list) in steps.iter().filter(|(_, list)| !list.is_empty()) {
            feed(self.git_in(tree).arg("update-index").args(*flags).args(["-z", "--stdin"]), list)?;
        }
        Ok(())
    }

    /// The ignored files and folders in `tree`, from the working folder.
    pub fn ignored(&self, tree: &Tree) -> Result<Vec<PathBuf>> {
        let mut found = self.ignored_from_root(tree)?;
        // Git also lists a folder that merely holds nothing else, and then what is in it.
        found.sort_by(|a, b| b.cmp(a));
        found.dedup_by(|outer, inner| inner.starts_with(outer));
        Ok(found.iter().map(|path| self.shown(path)).collect())
    }

    pub(super) fn ignored_from_root(&self, tree: &Tree) -> Result<Vec<PathBuf>> {
        let mut git = self.git_in(tree);
        git.args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
        Ok(fields(&run(&mut git)?).map(|it| path(it).components().collect()).collect())
    }

    pub(super) fn user_head(&self) -> Option<String> {
        line(self.user().args(["rev-parse", "-q", "--verify", "HEAD^{commit}"])).ok()
    }

    /// Copies in the borrowed objects that `tree` has and `other` lacks, so that they outlast
    /// whatever the user does to their repository.
    pub(super) fn keep(&self, tree: &str, other: Option<&str>) -> Result<()> {
        let mut list = self.git();
        list.args(["rev-list", "--objects", "--no-object-names", "--missing=allow-any", tree]);
        let needed = run(list.args(other.map(|other| format!("^{other}^{{tree}}"))))?;
        if needed.is_empty() {
            return Ok(());
        }
        let found = feed(self.alone().args(["cat-file", "--batch-check"]), &needed)?;
        let borrowed =
            found.split(|&byte| byte == b'\n').filter_map(|it| it.strip_suffix(b" missing"));
        let borrowed: Vec<u8> = borrowed.flat_map(|id| [id, b"\n"].concat()).collect();
        if !borrowed.is_empty() {
            let pack = ["pack-objects", "-q", "--window=0", "objects/pack/pack"];
            feed(self.git().args(pack), &borrowed)?;
        }
        Ok(())
    }
}

/// One user of a tree's index at a time, until the result is dropped.
pub(super) fn take_turn(tree: &Tree) -> Result<File> {
    let turn = File::create(tree.index.with_added_extension("turn"))?;
    turn.lock()?;
    // Only a git that was killed can have left this.
    _ = fs::remove_file(tree.index.with_added_extension("lock"));
    Ok(turn)
}

fn is_recordable(path: &Path) -> bool {
    let is_readable = |mode: u32| mode & 0o004 != 0 || File::open(path).is_ok();
    let file = path.symlink_metadata();
    file.is_ok_and(|file| file.is_symlink() || file.is_file() && is_readable(file.mode()))
}

fn exclusion(path: &Path) -> OsString {
    let escaped = path
        .as_os_str()
        .as_bytes()
        .iter()
        .flat_map(|&byte| b"\\*?[ ".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    OsString::from_vec(b"--exclude=/".iter().copied().chain(escaped).collect())
}

fn ensure_small(folder: &Path) -> Result<()> {
    let walk =
        ignore::WalkBuilder::new(folder).hidden(false).ignore(false).require_git(false).build();
    let mut bytes = 0;
    for (files, entry) in walk.flatten().enumerate() {
        bytes += entry.metadata().map_or(0, |file| file.len());
        ensure!(
            files < MOST_LOOSE_FILES && bytes < MOST_LOOSE_BYTES,
            "{} is no git repository, and too large to follow without one; `git init` helps",
            folder.display()
        );
    }
    Ok(())
}
