//! Works out the writes that make some edits in a tree, and which files conflict.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::text::merge;
use crate::workplace::blob::{Blob, differ};
use crate::workplace::disk;
use crate::workplace::snapshots::Edit;

/// What becomes of one file.
pub struct Write {
    pub path: PathBuf,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

impl Write {
    pub fn reversed(self) -> Edit {
        Edit { path: self.path, from: None, old: self.after, new: self.before }
    }
}

pub struct Plan {
    /// Removals first.
    pub writes: Vec<Write>,
    pub conflicts: Vec<PathBuf>,
}

impl Plan {
    /// For the files that `read` gives.
    pub fn new(edits: &[Edit], read: impl Fn(&Path) -> Result<Option<Blob>>) -> Result<Self> {
        let (mut writes, mut conflicts) = (Vec::new(), Vec::new());
        for Edit { path, from, old, new } in edits {
            let (moved, before) = (from.as_deref().map(&read).transpose()?.flatten(), read(path)?);
            let mut merged = merge(old.as_ref(), moved.as_ref().or(before.as_ref()), new.as_ref())?;
            if from.is_some() && moved.is_none() && before.is_none() {
                // The file that it renames has been deleted, or given another name.
                (merged.blob, merged.conflict) = (new.clone(), true);
            }
            let name_taken = moved.is_some() && before.is_some() && before != merged.blob;
            if merged.conflict || name_taken {
                conflicts.push(path.clone());
            }
            if let Some(from) = from {
                writes.push(Write { path: from.clone(), before: moved, after: None });
            }
            writes.push(Write { path: path.clone(), before, after: merged.blob });
        }
        writes.retain(|write| differ(write.before.as_ref(), write.after.as_ref()));
        writes.sort_by_key(|write| write.after.is_some());
        Ok(Self { writes, conflicts })
    }

    pub fn on_disk(edits: &[Edit], root: &Path) -> Result<Self> {
        ensure!(root.is_dir(), "{} is gone", root.display());
        let Self { writes, mut conflicts } = Self::new(edits, |path| disk::read(root, path))?;
        let conflicting: HashSet<_> = conflicts.iter().collect();
        let removed =
            writes.iter().filter(|it| it.after.is_none() && !conflicting.contains(&it.path));
        let removed: HashSet<_> = removed.map(|write| write.path.as_path()).collect();
        let created =
            writes.iter().filter(|it| it.before.is_none() && !conflicting.contains(&it.path));
        let blocked =
            created.filter(|it| disk::is_obstructed(root, &it.path, &|it| removed.contains(it)));
        let blocked: Vec<_> = blocked.map(|write| write.path.clone()).collect();
        conflicts.extend(blocked);
        Ok(Self { writes, conflicts })
    }
}
