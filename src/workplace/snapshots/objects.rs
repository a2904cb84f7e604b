//! Putting files and trees into the store, and taking them out.

use std::fs::File;
use std::io::BufWriter;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Repo, TreeId, split_once};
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
        let ids: String = versions.iter().flatten().flat_map(|it| [&it.id, "\n"]).collect();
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
        let mut list = Vec::new();
        for (path, version) in files {
            // To remove an entry, git wants the mode 0 and any id.
            let removal = base.map(|base| (0, base));
            if let Some((mode, id)) = version.map(|it| (it.mode, it.id.as_str())).or(removal) {
                list.extend(format!("{mode:o} {id}\t").bytes());
                list.extend(path.as_os_str().as_bytes().iter().chain(&[0]));
            }
        }
        if let Some(base) = base.filter(|_| list.is_empty()) {
            return Ok(base.to_owned());
        }
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let git = self.git().env("GIT_INDEX_FILE", scratch.path().join("index"));
        if let Some(base) = base {
            git.clone().args(["read-tree", base]).output()?;
        }
        git.clone().args(["update-index", "-z", "--index-info"]).input(list).output()?;
        let tree = git.args(["write-tree"]).line()?;
        self.keep(&tree, base).map(|()| tree)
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
