//! An agent's own copy of the project.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::dependencies::Brought;
use super::repo::{line, quoted, run};
use super::snapshot::take_turn;
use super::{Repo, Tree, TreeId, disk};
use crate::config::create_private_dir;
use crate::protocol::ChangeSet;

const MANIFEST: &str = "worktree.json";
const PARTS: [&str; 4] = [MANIFEST, "tree.index", "tree", "overlays"];

#[derive(Debug, Clone)]
pub struct Worktree {
    /// The private folder around it.
    home: PathBuf,
    pub(super) manifest: Manifest,
}

/// Saved last, so that a worktree without one is unfinished.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    /// What its changes are measured from.
    pub base: TreeId,
    /// Present while its files are being replaced by this tree's.
    pub moving_to: Option<TreeId>,
    /// Its changes have been reported, so more work on them starts from the newest state.
    pub handed_in: bool,
    pub brought: Brought,
    /// The files that conflicted in a rebase, and are still as in the tree `conflicted`.
    pub conflicts: Vec<PathBuf>,
    /// Empty until its first rebase.
    pub conflicted: TreeId,
}

impl Worktree {
    /// Where the files of the worktree in `home` are, or will be.
    pub fn root(home: &Path) -> PathBuf {
        home.join("tree")
    }

    pub fn open(home: &Path) -> Result<Option<Self>> {
        let manifest = disk::load_json(&home.join(MANIFEST))?;
        Ok(manifest.map(|manifest| Self { home: home.to_owned(), manifest }))
    }

    /// Ends it at once, by moving its files to a folder in `trash`, which it returns.
    pub fn set_aside(home: &Path, trash: &Path) -> PathBuf {
        _ = fs::remove_file(home.join(MANIFEST));
        let aside = trash.join(format!("{:016x}", fastrand::u64(..)));
        _ = create_private_dir(&aside);
        PARTS.iter().for_each(|part| _ = fs::rename(home.join(part), aside.join(part)));
        aside
    }

    /// Changes that were frozen stay readable.
    pub fn remove(home: &Path) -> Result<()> {
        PARTS.iter().try_for_each(|part| disk::remove_all(&home.join(part)))
    }

    pub fn tree(&self) -> Tree {
        let Brought { copied, overlaid, .. } = &self.manifest.brought;
        let excluded = [&copied[..], overlaid].concat();
        Tree { root: Self::root(&self.home), index: self.home.join("tree.index"), excluded }
    }

    /// The folders, from its root, over which its commands must see the checkout's, each with a
    /// private folder for what they write there.
    pub fn overlays(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        let overlaid = self.manifest.brought.overlaid.iter().enumerate();
        overlaid.map(|(at, path)| (path.as_path(), self.home.join(format!("overlays/{at}"))))
    }

    pub(super) fn save(&self) -> Result<()> {
        disk::save_json(&self.home.join(MANIFEST), &self.manifest)
    }
}

impl Repo {
    /// Starts from the real state of `source`, or of the checkout. It lasts once it is settled.
    /// `copy` are paths or globs of ignored files to bring along.
    pub fn create_worktree(
        &self,
        home: &Path,
        source: Option<&Worktree>,
        copy: &[String],
    ) -> Result<Worktree> {
        Worktree::remove(home)?;
        create_private_dir(&Worktree::root(home))?;
        let from = source.map_or_else(|| self.checkout(), Worktree::tree);
        let manifest = Manifest { base: self.snapshot(&from)?, ..Manifest::default() };
        let mut worktree = Worktree { home: home.to_owned(), manifest };
        let tree = worktree.tree();
        self.check_out(&tree, &worktree.manifest.base)?;
        self.give_git_dir(&tree, &worktree.manifest.base)?;
        let overlaid = source.map_or(&[][..], |source| &source.manifest.brought.overlaid);
        worktree.manifest.brought = self.bring(&from, overlaid, &tree.root, copy)?;
        Ok(worktree)
    }

    /// Ends its preparation. If it was `set_up` by a command, what that did is no change.
    pub fn settle(&self, worktree: &mut Worktree, set_up: bool) -> Result<()> {
        let files = &worktree.manifest.brought.files;
        if set_up || !files.is_empty() {
            worktree.manifest.base = self.snapshot_with(&worktree.tree(), files)?;
        }
        worktree.save()
    }

    /// Its changes for a report. `written` are as in [`worktree_changes`](Self::worktree_changes).
    pub fn hand_in(&self, worktree: &mut Worktree, written: &[PathBuf]) -> Result<ChangeSet> {
        self.finish_move(worktree)?;
        let mut changes = self.worktree_changes(worktree, written)?;
        self.mark_contested(worktree, &mut changes)?;
        worktree.manifest.handed_in = true;
        worktree.save().map(|()| changes)
    }

    /// `written` are files, from the working folder, that count even if they are ignored.
    pub(super) fn worktree_changes(
        &self,
        worktree: &Worktree,
        written: &[PathBuf],
    ) -> Result<ChangeSet> {
        let tree = worktree.tree();
        let from_root = |path: &PathBuf| match path.strip_prefix(&tree.root) {
            Ok(inside) => Some(inside.to_owned()),
            Err(_) => path.is_relative().then(|| self.prefix.join(path)),
        };
        let counts = |path: &PathBuf| {
            let is_plain = path.iter().all(|part| part != ".git" && part != "..");
            is_plain && !tree.excluded.iter().any(|folder| path.starts_with(folder))
        };
        let also: Vec<_> = written.iter().filter_map(from_root).filter(counts).collect();
        self.freeze(&worktree.manifest.base, &self.snapshot_with(&tree, &also)?)
    }

    pub(super) fn check_out(&self, tree: &Tree, id: &str) -> Result<()> {
        let _turn = take_turn(tree)?;
        run(self.git_in(tree).args(["read-tree", "--reset", "-u", id]))?;
        Ok(fs::create_dir_all(tree.root.join(&self.prefix))?)
    }

    /// A new `.git` for the agent's own use. Its HEAD is the start, so that `git diff` shows the
    /// agent's work alone and `git restore` keeps the user's.
    pub(super) fn give_git_dir(&self, tree: &Tree, start: &str) -> Result<()> {
        let user = self.borrowed.as_ref().context("a worktree needs a git repository")?;
        let folder = tree.root.join(".git");
        disk::remove_all(&folder)?;
        self.create_git_dir(&folder)?;
        let alternate =
            |it: &PathBuf| [quoted(it.join("objects").as_os_str().as_bytes()), vec![b'\n']];
        let alternates = [&self.folder, user].map(alternate).concat().concat();
        fs::write(folder.join("objects/info/alternates"), alternates)?;
        fs::write(folder.join("HEAD"), self.start_commit(start)? + "\n")?;
        let list = ["for-each-ref", "--format=%(objectname) %(refname)"];
        let refs = run(self.user().args(list).args(["refs/heads", "refs/tags", "refs/remotes"]))?;
        fs::write(folder.join("packed-refs"), refs)?;
        _ = fs::copy(user.join("shallow"), folder.join("shallow"));
        Ok(disk::copy_with_time(&tree.index, &folder.join("index"))?)
    }

    fn start_commit(&self, start: &str) -> Result<String> {
        let head = self.user_head();
        let tree_of = |head| line(self.git().arg("rev-parse").arg(format!("{head}^{{tree}}"))).ok();
        if let Some(head) = head.as_ref().filter(|head| tree_of(*head).as_deref() == Some(start)) {
            return Ok(head.clone());
        }
        let mut git = self.git();
        git.args(["commit-tree", start, "-m", "Uncommitted changes at the start of this work"]);
        line(git.args(head.iter().flat_map(|head| ["-p", head])))
    }
}
