//! Putting files and trees into the store, and taking them out.

use std::fs::File;
use std::io::BufWriter;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::keep::lines;
use super::{Entry, Repo, TreeId, UNSUMMED, quoted, split_once};
use crate::workplace::blob::{Blob, Content, Source};

/// A [`Blob`] in the store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub mode: u32,
    pub id: String,
    pub permissions: Option<u32>,
}

impl Repo {
    /// `None` stands for no file, here and below.
    pub fn load<'a>(
        &self,
        versions: impl IntoIterator<Item = Option<&'a Version>>,
    ) -> Result<Vec<Option<Blob>>> {
        let versions: Vec<_> = versions.into_iter().collect();
        let ids = lines(versions.iter().flatten().map(|it| it.id.as_str()));
        let file = Arc::new(tempfile::tempfile_in(&self.folder)?);
        if !ids.is_empty() {
            self.git().args(["cat-file", "--batch"]).input(ids).output_to(&file)?;
        }
        let mut at = 0;
        let mut next = |Version { mode, id, permissions }: &Version| {
            let mut header = [0; 128];
            file.read_at(&mut header, at)?;
            let header = String::from_utf8_lossy(split_once(&header, b'\n').0);
            let length = header.rsplit(' ').next().and_then(|length| length.parse().ok());
            let length = length.with_context(|| format!("the git object {id} is missing"))?;
            let start = at + header.len() as u64 + 1;
            at = start + length + 1;
            let content = Content::read(Source::Open(file.clone()), start, length)?;
            Ok(Blob { mode: *mode, content, permissions: *permissions })
        };
        versions.into_iter().map(|version| version.map(&mut next).transpose()).collect()
    }

    pub fn store<'a>(
        &self,
        blobs: impl IntoIterator<Item = Option<&'a Blob>>,
    ) -> Result<Vec<Option<Version>>> {
        let (blobs, scratch) = (Vec::from_iter(blobs), tempfile::tempdir_in(&self.folder)?);
        let mut names = String::new();
        for (number, blob) in blobs.iter().flatten().enumerate() {
            let mut file = BufWriter::new(File::create(scratch.path().join(number.to_string()))?);
            blob.content.write_to(&mut file)?;
            file.into_inner()?;
            names += &format!("{number}\n");
        }
        // Without lenders, so that it is written even if the user's repository has it too.
        let git = self.alone().in_folder(scratch.path());
        let git = git.args(["hash-object", "-w", "--no-filters", "--stdin-paths"]);
        let ids = if names.is_empty() { String::new() } else { git.input(names).line()? };
        ensure!(ids.lines().count() == blobs.iter().flatten().count(), "git left a file out");
        let mut ids = ids.lines().map(str::to_owned);
        let mut version = |Blob { mode, permissions, .. }: &Blob| {
            Some(Version { mode: *mode, id: ids.next()?, permissions: *permissions })
        };
        Ok(blobs.into_iter().map(|blob| blob.and_then(&mut version)).collect())
    }

    /// A tree that never was on disk: `base`, or an empty one, with these files in it.
    pub fn tree_with<'a>(
        &self,
        base: Option<&str>,
        files: impl IntoIterator<Item = (&'a Path, Option<&'a Version>)>,
    ) -> Result<TreeId> {
        let mut files = files.into_iter().filter(|it| base.is_some() || it.1.is_some()).peekable();
        if let Some(base) = base.filter(|_| files.peek().is_none()) {
            return Ok(base.to_owned());
        }
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let index = scratch.path().join("index");
        let git = self.git().env("GIT_INDEX_FILE", &index);
        if let Some(base) = base {
            git.clone().args(UNSUMMED).args(["read-tree", base]).output()?;
        }
        self.set_entries(&index, files)?;
        let tree = git.args(UNSUMMED).args(["write-tree"]).line()?;
        self.keep(&tree, base).map(|()| tree)
    }

    pub fn set_entries<'a>(
        &self,
        index: &Path,
        files: impl Iterator<Item = (&'a Path, Option<&'a Version>)>,
    ) -> Result<()> {
        // To remove an entry, git wants the mode 0 and any id.
        let (mut list, none) = (Vec::new(), "0".repeat(2 * self.id_bytes));
        for (path, version) in files {
            let (mode, id) = version.map_or((0, &none), |it| (it.mode, &it.id));
            list.extend(format!("{mode:o} {id}\t").bytes());
            list.extend(path.as_os_str().as_bytes().iter().chain(&[0]));
        }
        let git = self.git().env("GIT_INDEX_FILE", index);
        if !list.is_empty() {
            git.args(UNSUMMED).args(["update-index", "-z", "--index-info"]).input(list).output()?;
        }
        Ok(())
    }

    /// `base` without the `hidden` files and folders, and with the files of the tree `top`. Unlike
    /// an index, `fast-import` reads only the folders that change.
    pub(super) fn overlay(&self, base: &str, hidden: &[PathBuf], top: &str) -> Result<TreeId> {
        let start = "commit refs/overlay\ncommitter - <-> 0 +0000\ndata 0\n";
        let mut script = format!("{start}M 040000 {base} \"\"\n").into_bytes();
        let mut add = |command: &str, path: &Path| {
            script
                .extend([command.as_bytes(), &quoted(path.as_os_str().as_bytes()), b"\n"].concat());
        };
        hidden.iter().for_each(|path| add("D ", path));
        for Entry { path, new, .. } in self.unchanged(top)? {
            new.iter().for_each(|it| add(&format!("M {:o} {} ", it.mode, it.id), &path));
        }
        // Only the commit's tree is wanted, so its ref is never written.
        script.extend(b"ls \"\"\n\nreset refs/overlay\n\ndone\n");
        let root = self.git().args(["fast-import", "--quiet", "--done"]).input(script).line()?;
        let id = root.strip_prefix("040000 tree ").context("git made no tree");
        id.map(str::to_owned)
    }

    /// Copies what `tree` has beyond `base` into the user's repository.
    pub fn hand_to_user(&self, tree: &str, base: &str) -> Result<()> {
        let pack = self.git().args(["pack-objects", "--revs", "--stdout", "-q"]);
        let pack = pack.input(format!("{tree}\n^{base}\n")).output()?;
        self.user().args(["unpack-objects", "-q"]).input(pack).output().map(drop)
    }

    /// The same for files that are not stored yet.
    pub fn tree_with_blobs(&self, base: &str, files: &[(&Path, Option<&Blob>)]) -> Result<TreeId> {
        let versions = self.store(files.iter().map(|(_, blob)| *blob))?;
        let paths = files.iter().map(|(path, _)| *path);
        self.tree_with(Some(base), paths.zip(versions.iter().map(Option::as_ref)))
    }
}
