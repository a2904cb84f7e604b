//! Trees that never were on disk: a snapshot with some of its files replaced.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use super::apply::plan;
use super::disk::Blob;
use super::journal::Step;
use super::repo::{feed, line, run};
use super::{Repo, Tree, TreeId, disk};
use crate::protocol::{ChangeSet, folded};

impl Repo {
    /// Records `tree` as it would be without these changes, which were made in it. A file in which
    /// they cannot be told from later edits stays as it is, so that no revert touches those.
    pub fn snapshot_without(&self, tree: &Tree, changes: &ChangeSet) -> Result<TreeId> {
        let mut steps = Vec::new();
        for mut edit in self.edits(changes, &changes.files.iter().collect::<Vec<_>>())? {
            edit.reverse();
            let (more, conflicts) = plan(&[edit], |path| disk::read(&tree.root, path))?;
            steps.extend(more.into_iter().filter(|_| conflicts.is_empty()));
        }
        self.with_steps(&self.snapshot(tree)?, &steps, tree)
    }

    /// Records `tree` as if these files, named from the working folder, had other contents.
    pub fn snapshot_as_if(&self, tree: &Tree, contents: Vec<(PathBuf, Vec<u8>)>) -> Result<TreeId> {
        let snapshot = self.snapshot(tree)?;
        if contents.is_empty() {
            return Ok(snapshot);
        }
        let (ignored, mut steps) = (self.ignored(tree)?, Vec::new());
        for (name, bytes) in contents {
            if name.is_relative() && !ignored.iter().any(|it| name.starts_with(it)) {
                let path = folded(&self.prefix, &name);
                let after = disk::read(&tree.root, &path)?.map(|now| Blob { bytes, ..now });
                steps.push(Step { path, before: None, after });
            }
        }
        self.with_steps(&snapshot, &steps, tree)
    }

    /// The tree `base` after these steps.
    pub(super) fn with_steps(&self, base: &str, steps: &[Step], tree: &Tree) -> Result<TreeId> {
        if steps.is_empty() {
            return Ok(base.to_owned());
        }
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let tree = Tree { index: scratch.path().join("index"), ..tree.clone() };
        let mut names = String::new();
        for (at, blob) in steps.iter().filter_map(|step| step.after.as_ref()).enumerate() {
            fs::write(scratch.path().join(at.to_string()), &blob.bytes)?;
            names += &format!("{at}\n");
        }
        let store = ["hash-object", "-w", "--no-filters", "--stdin-paths"];
        let ids = feed(self.git().current_dir(scratch.path()).args(store), names.as_bytes())?;
        let (mut ids, mut list) = (str::from_utf8(&ids)?.lines(), Vec::new());
        for Step { path, after, .. } in steps {
            let id = after.as_ref().and_then(|_| ids.next()).unwrap_or(base);
            list.extend(format!("{:o} {id}\t", after.as_ref().map_or(0, |it| it.mode)).bytes());
            list.extend(path.as_os_str().as_bytes().iter().chain(&[0]));
        }
        run(self.git_in(&tree).args(["read-tree", base]))?;
        feed(self.git_in(&tree).args(["update-index", "-z", "--index-info"]), &list)?;
        line(self.git_in(&tree).arg("write-tree"))
    }
}
