//! Commits in the user's own repository, which only the user asks for.

mod branch;
mod status;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

pub use status::may_hold_secrets;

use super::snapshots::{Repo, TreeId, fields, path};
use super::{Workplaces, disk};
use crate::config::Paths;
use crate::process::{self, Git};
use crate::protocol::{CommitFile, FileDiff, Uncommitted, count, first_line, listed};

/// How many of the latest commits show the repository's style.
const EXAMPLES: &str = "--max-count=12";

/// The user's repository, at the checkout.
pub struct Repository {
    root: PathBuf,
    git_dir: PathBuf,
    git: Git,
}

impl Repository {
    pub fn open(paths: &Paths, cancel: &CancellationToken) -> Result<Self> {
        let root = paths.project.clone();
        ensure!(
            paths.is_in_repository(),
            "{} is not in a git repository; `!git init` makes one",
            root.display()
        );
        let git = Git::new(&root, cancel).env("GIT_LITERAL_PATHSPECS", "1");
        let git_dir = git.clone().args(["rev-parse", "--absolute-git-dir"]).output()?;
        Ok(Self { git_dir: path(git_dir.trim_ascii_end()).to_owned(), root, git })
    }

    fn git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        self.git.clone().args(arguments)
    }

    /// The same repository with another index.
    fn with_index(&self, index: &Path) -> Self {
        let git = self.git(["-c", "core.splitIndex=false"]).env("GIT_INDEX_FILE", index);
        Self { root: self.root.clone(), git_dir: self.git_dir.clone(), git }
    }

    /// The same again, but new objects go to the store of snapshots.
    fn writing_to(self, store: &Repo) -> Self {
        Self { git: store.as_object_store(self.git), ..self }
    }

    fn commit_named(&self, name: &str) -> Result<Option<String>> {
        self.git(["rev-parse", "-q", "--verify", &format!("{name}^{{commit}}")]).answer()
    }

    /// Before the first commit, the empty one.
    fn tree_of(&self, commit: Option<&str>) -> Result<TreeId> {
        match commit {
            Some(commit) => self.git(["rev-parse", &format!("{commit}^{{tree}}")]).line(),
            None => self.git(["hash-object", "-t", "tree", "--stdin"]).line(),
        }
    }

    /// Stages these files as they are on disk.
    fn add<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        let git = self.git(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
        git.input(nul_separated(paths)).output().map(drop)
    }

    /// Makes the index say of these files what HEAD does.
    fn unstage<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        let names = nul_separated(paths);
        // With no names at all, it would take every file.
        if !names.is_empty() {
            let git = self.git(["reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul"]);
            git.input(names).output()?;
        }
        Ok(())
    }

    /// Makes `index` hold HEAD and the picked files. The user's own index is only read.
    fn stage(&self, status: &Uncommitted, picked: &[CommitFile], index: &Path) -> Result<()> {
        let own = self.git_dir.join("index");
        if disk::look(&own)?.is_some() {
            disk::copy_with_time(&own, index)?;
        }
        let named = |wanted: fn(&&CommitFile) -> bool| -> HashSet<_> {
            picked.iter().filter(wanted).map(|file| &file.path).collect()
        };
        let (all, whole) = (named(|_| true), named(|file| !file.staged_only));
        let left = status.files.iter().filter(|it| it.is_staged && !all.contains(&it.path));
        let edited = status.files.iter().filter(|it| it.is_edited && whole.contains(&it.path));
        let draft = self.with_index(index);
        draft.unstage(left.map(|file| &*file.path))?;
        draft.add(edited.map(|file| &*file.path))
    }

    /// Runs `git commit` on the terminal, so that hooks and a signer can ask what they must.
    /// Returns a sentence on the commit. An error holds what git and the hooks printed.
    pub fn commit(&self, picked: &[CommitFile], message: &str) -> Result<String> {
        let (status, lock) = (self.status()?, self.git_dir.join("index.lock"));
        ensure!(
            !lock.exists(),
            "another git is at work here; wait for it, or if none is, remove {}",
            lock.display()
        );
        self.check_can_commit(&status, picked)?;
        let scratch = tempfile::Builder::new().prefix("outrider-commit-").tempdir()?;
        let (index, message_file) = (scratch.path().join("index"), scratch.path().join("message"));
        disk::save(&message_file, format!("{}\n", message.trim()).as_bytes())?;
        let before = self.commit_named("HEAD")?;
        self.stage(&status, picked, &index)?;
        let (exit, output) = process::git_commit(&self.root, &index, &message_file)?;
        // An interrupted post-commit hook fails a git that has committed.
        let Some(after) = self.commit_named("HEAD")?.filter(|it| Some(it) != before.as_ref())
        else {
            let end =
                exit.code().map_or("was interrupted".into(), |it| format!("exited with {it}"));
            bail!("{}\n\nNothing was committed: git {end}.", output.trim_end());
        };
        // A hook may have changed a file, or added one.
        let changed = ["diff-tree", "-r", "-z", "--name-only", "--no-renames"];
        let changed =
            self.git(changed).args([&self.tree_of(before.as_deref())?, &after]).output()?;
        let taken = fields(&changed).map(path).chain(picked.iter().map(|file| &*file.path));
        let title = self.git(["log", "-1", "--format=%h %s", &after]).line()?;
        let (id, subject) = title.split_once(' ').unwrap_or((&title, ""));
        let mut said = format!(
            "Committed {} as {id} on {}: {}",
            count(fields(&changed).count(), "file"),
            status.branch.as_deref().unwrap_or("a detached HEAD"),
            first_line(subject, 100)
        );
        if let Err(error) = self.unstage(taken) {
            said += &format!(
                "\nThe index still has those files as they were ({error:#}); `git reset -- FILE` mends that."
            );
        }
        Ok(said)
    }

    fn check_can_commit(&self, status: &Uncommitted, picked: &[CommitFile]) -> Result<()> {
        let picked: HashSet<_> = picked.iter().map(|file| &file.path).collect();
        let (taken, left): (Vec<_>, Vec<_>) =
            status.files.iter().partition(|file| picked.contains(&file.path));
        if let Some(operation) = &status.operation {
            let left = listed(left.iter().filter(|it| it.is_staged).map(|it| it.path.display()));
            ensure!(left.is_empty(), "the {operation} must be committed whole, with {left}");
        } else {
            ensure!(!taken.is_empty(), "the picked files no longer differ from the last commit");
        }
        let mut unresolved = Vec::new();
        for file in taken.iter().filter(|file| file.is_unmerged) {
            let blob = disk::read(&self.root, &file.path)?;
            let text = super::blob::text_of(blob.as_ref())?.unwrap_or_default();
            if text.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"<<<<<<< ")) {
                unresolved.push(file.path.display());
            }
        }
        let unresolved = listed(unresolved.iter());
        ensure!(unresolved.is_empty(), "resolve the conflict markers in {unresolved} first");
        Ok(())
    }
}

impl Workplaces {
    fn repository(&self) -> Result<Repository> {
        Repository::open(&self.paths, &self.cancel)
    }

    pub fn uncommitted(&self) -> Result<Uncommitted> {
        self.repository()?.status()
    }

    /// What a commit of these files would change.
    pub fn commit_diff(&self, picked: &[CommitFile]) -> Result<Vec<FileDiff>> {
        let (user, store) = (self.repository()?, self.repo()?);
        let scratch = tempfile::tempdir_in(&store.folder)?;
        let (index, status) = (scratch.path().join("index"), user.status()?);
        let user = user.writing_to(&store);
        user.stage(&status, picked, &index)?;
        let base = user.tree_of(user.commit_named("HEAD")?.as_deref())?;
        let head = user.with_index(&index).git(["write-tree"]).line()?;
        store.diff(&store.freeze(&base, &head)?)
    }

    /// The messages of the latest commits, the newest first.
    pub fn latest_messages(&self) -> Result<Vec<String>> {
        let user = self.repository()?;
        let Some(head) = user.commit_named("HEAD")? else { return Ok(Vec::new()) };
        let log = user.git(["log", "-z", "--no-merges", "--format=%B", EXAMPLES, &head, "--"]);
        let log = log.output().context("cannot read the latest commits")?;
        Ok(fields(&log).map(|it| String::from_utf8_lossy(it).trim().to_owned()).collect())
    }
}

fn nul_separated<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<u8> {
    paths.flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0])).copied().collect()
}
