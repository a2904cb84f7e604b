//! What the checkout holds that its last commit does not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Repository;
use crate::protocol::{Uncommitted, UncommittedFile};
use crate::workplace::disk;
use crate::workplace::snapshots::{fields, operation_in, path};

const MOST_FILES: usize = 20_000;
const LARGE_FILE: u64 = 10 << 20;

/// What git leaves in its directory until a commit concludes each of these.
const CONCLUDED_BY_A_COMMIT: &[(&str, &str)] =
    &[("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

impl Repository {
    pub(super) fn status(&self) -> Result<Uncommitted> {
        if let Some(operation) = operation_in(&self.git_dir) {
            bail!("your checkout is in the middle of {operation}; finish that with git first");
        }
        let flags = ["-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"];
        let output = self.git(["status", "--porcelain"]).args(flags).output()?;
        ensure!(
            fields(&output).nth(MOST_FILES).is_none(),
            "more than {MOST_FILES} files are uncommitted; put what is generated in .gitignore"
        );
        // A file that was taken out of the index and is still there is listed twice.
        let mut files: BTreeMap<PathBuf, UncommittedFile> = BTreeMap::new();
        for entry in fields(&output) {
            let [index, disk, b' ', name @ ..] = entry else { continue };
            let path: PathBuf = path(name).components().collect();
            let file = files.entry(path.clone()).or_default();
            file.is_unmerged = matches!(&[*index, *disk], [b'U', _] | [_, b'U'] | b"AA" | b"DD");
            file.is_new = !file.is_staged && (b"?A".contains(index) || *disk == b'A');
            file.is_deleted = !file.is_unmerged && [index, disk].contains(&&b'D');
            file.is_staged |= !b" ?".contains(index);
            file.is_edited |= *disk != b' ';
            file.caution = (*index == b'?').then(|| self.caution(&path)).flatten().map(Into::into);
            file.path = path;
        }
        let branch = self.git(["symbolic-ref", "-q", "--short", "HEAD"]).answer()?;
        let operation = CONCLUDED_BY_A_COMMIT.iter().find(|it| self.git_dir.join(it.0).exists());
        let prepared =
            operation.map(|_| disk::load(&self.git_dir.join("MERGE_MSG"))).transpose()?;
        let prepared = prepared
            .flatten()
            .map(|text| self.git(["stripspace", "--strip-comments"]).input(text).line());
        Ok(Uncommitted {
            branch,
            files: files.into_values().collect(),
            operation: operation.map(|(_, name)| (*name).to_owned()),
            prepared_message: prepared.transpose()?.unwrap_or_default(),
        })
    }

    fn caution(&self, path: &Path) -> Option<&'static str> {
        let file = self.root.join(path).symlink_metadata().ok()?;
        let cautions = [
            (file.is_dir(), "a repository of its own"),
            (may_hold_secrets(path), "may hold secrets"),
            (file.len() > LARGE_FILE, "over 10 MiB"),
        ];
        cautions.into_iter().find_map(|(applies, caution)| applies.then_some(caution))
    }
}

/// By its name alone.
pub fn may_hold_secrets(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ends_in = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    name.starts_with(".env") && !ends_in(&["example", "sample", "template"])
        || ends_in(&[".env", ".pem", ".key", ".p12", "_rsa", "_ed25519"])
}
