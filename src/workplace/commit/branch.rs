//! A result as one commit on a new branch. The user's files, index and HEAD have no part in it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{Repository, nul_separated};
use crate::process::GitFailure;
use crate::protocol::{ChangeSet, Pick, count, listed};
use crate::workplace::blob::Blob;
use crate::workplace::snapshots::{Edit, Repo, TreeId, fields, make_real_folder, path};
use crate::workplace::{Workplaces, disk};

const HOOKS: [&str; 2] = ["pre-commit", "commit-msg"];

impl Workplaces {
    /// The parent is the tip of the branch that the work began on. Returns what to tell the user.
    pub(in crate::workplace) fn commit_to_branch(
        &self,
        changes: &ChangeSet,
        pick: Option<&Pick>,
        name: &str,
        message: &str,
    ) -> Result<String> {
        let (user, store) = (self.repository()?, self.repo()?);
        let reference = user.branch_reference(name)?;
        let began_on =
            changes.branch.as_ref().map(|it| user.commit_named(&format!("refs/heads/{it}")));
        let parent = match began_on.transpose()?.flatten() {
            Some(tip) => Some(tip),
            None => user.commit_named("HEAD")?,
        };
        let edits = store.picked(changes, pick)?;
        user.check_not_ignored(&edits)?;
        let base = user.tree_of(parent.as_deref())?;
        let tree = self.tree_with_edits(&store, &base, &edits)?;
        ensure!(tree != base, "the last commit has these changes already, so no branch was made");
        let commit = match user.commit_named(&reference)? {
            // An engine that was killed may have come this far.
            Some(old) if user.is_commit_of(&old, &tree, parent.as_deref())? => old,
            Some(_) => bail!("the branch {name} exists already; choose another name"),
            None => {
                store.hand_to_user(&tree, &base)?;
                let commit = user.commit_tree(&tree, parent.as_deref(), message)?;
                let create = ["update-ref", "-m", "outrider: accept", &reference, &commit, ""];
                user.git(create)
                    .output()
                    .with_context(|| format!("cannot make the branch {name}"))?;
                commit
            }
        };
        let id = user.git(["rev-parse", "--short", &commit]).line()?;
        let files = count(edits.len(), "file");
        let hooks = if user.has_commit_hooks()? { " Your commit hooks did not run." } else { "" };
        Ok(format!("committed {files} as {id} on the new branch {name}.{hooks}"))
    }

    /// Merges edits of working files into a committed tree.
    fn tree_with_edits(&self, store: &Repo, base: &str, edits: &[Edit]) -> Result<TreeId> {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for edit in edits {
            old.push((edit.from.as_deref().unwrap_or(&edit.path), edit.old.as_ref()));
            old.extend(edit.from.as_ref().map(|_| (&*edit.path, None)));
            new.extend(edit.from.as_deref().map(|from| (from, None)));
            new.push((&*edit.path, edit.new.as_ref()));
        }
        let user = self.repository()?.writing_to(store);
        let [old, new] = [old, new].map(|files| user.as_committed(store, base, &files));
        let (tree, conflicts) = store.replay(&store.freeze(&old?, &new?)?, base)?;
        ensure!(
            conflicts.is_empty(),
            "its changes to {} do not fit the last commit, so no branch was made. If they build on \
             your uncommitted work, commit that first; else leave them out, or send it back",
            listed(conflicts.iter().map(|path| store.shown(path).display().to_string()))
        );
        Ok(tree)
    }
}

impl Repository {
    fn branch_reference(&self, name: &str) -> Result<String> {
        let reference = format!("refs/heads/{name}");
        let is_valid = !name.starts_with('-')
            && !["HEAD", "@"].contains(&name)
            && !name.contains('\0')
            && self.git(["check-ref-format", &reference]).answer()?.is_some();
        ensure!(is_valid, "`{name}` cannot name a branch; write one like fix/login-expiry");
        // Before its first commit it does not exist, but making it would move HEAD.
        let current = self.git(["symbolic-ref", "-q", "HEAD"]).answer()?;
        ensure!(current.as_ref() != Some(&reference), "you are on {name}; choose another name");
        Ok(reference)
    }

    fn check_not_ignored(&self, edits: &[Edit]) -> Result<()> {
        let names = nul_separated(edits.iter().filter(|it| it.new.is_some()).map(|it| &*it.path));
        let git = self.git(["check-ignore", "-z", "--stdin"]).env("GIT_LITERAL_PATHSPECS", "0");
        // With `./`, no name reads as a pathspec's magic.
        let names: Vec<u8> = fields(&names).flat_map(|it| [b"./", it, b"\0"].concat()).collect();
        let ignored = git.input(names).answer()?.unwrap_or_default();
        let ignored = listed(fields(ignored.as_bytes()).map(|it| path(&it[2..]).display()));
        ensure!(ignored.is_empty(), "git ignores {ignored}, so no branch was made; leave that out");
        Ok(())
    }

    /// `base` with these working files as git would store them: filtered, and with its line ends.
    fn as_committed(
        &self,
        store: &Repo,
        base: &str,
        files: &[(&Path, Option<&Blob>)],
    ) -> Result<TreeId> {
        let scratch = tempfile::tempdir_in(&store.folder)?;
        let folder = scratch.path().join("files");
        fs::create_dir(&folder)?;
        for (path, blob) in files {
            if let Some(blob) = blob {
                make_real_folder(&folder, path.parent().unwrap_or(Path::new("")))?;
                disk::create(&folder.join(path), blob, None)?;
            }
        }
        let mut draft = self.with_index(&scratch.path().join("index"));
        draft.git = draft.git.in_folder(&folder).env("GIT_DIR", &self.git_dir);
        draft.git = draft.git.env("GIT_WORK_TREE", &folder);
        draft.git(["read-tree", base]).output()?;
        let (gone, there): (Vec<&(_, _)>, Vec<_>) = files.iter().partition(|it| it.1.is_none());
        let remove = draft.git(["update-index", "--force-remove", "-z", "--stdin"]);
        remove.input(nul_separated(gone.iter().map(|it| it.0))).output()?;
        draft.add(there.iter().map(|it| it.0))?;
        draft.git(["write-tree"]).line()
    }

    fn is_commit_of(&self, commit: &str, tree: &str, parent: Option<&str>) -> Result<bool> {
        let found = self.git(["log", "-1", "--format=%T %P", commit, "--"]).line()?;
        Ok(found == format!("{tree} {}", parent.unwrap_or_default()).trim())
    }

    fn commit_tree(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
        let signs = self.git(["config", "--type=bool", "commit.gpgSign"]).answer()?;
        let signs = signs.is_some_and(|value| value == "true");
        let git = self.git(["commit-tree", tree]).args(signs.then_some("-S"));
        let git =
            git.args(parent.into_iter().flat_map(|parent| ["-p", parent])).with_users_identity();
        let made = git.input(format!("{}\n", message.trim())).line();
        made.map_err(|error| match signs && error.is::<GitFailure>() {
            true => error.context("no branch was made; if your key is locked, unlock it first"),
            false => error.context("no branch was made"),
        })
    }

    fn has_commit_hooks(&self) -> Result<bool> {
        // Every git of Outrider's is told that there are none, and that value comes last.
        let named = self.git(["config", "--type=path", "--get-all", "core.hooksPath"]).line()?;
        let folder = match named.lines().nth_back(1) {
            Some(folder) => self.root.join(folder),
            None => {
                self.root.join(self.git(["rev-parse", "--git-common-dir"]).line()?).join("hooks")
            }
        };
        Ok(HOOKS.iter().any(|hook| folder.join(hook).is_file()))
    }
}
