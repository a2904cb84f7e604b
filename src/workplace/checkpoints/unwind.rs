//! Works out how each file would be without the logged writes, and how it was before them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::log::Writes;
use crate::workplace::blob::Blob;
use crate::workplace::disk;
use crate::workplace::in_place::Scan;
use crate::workplace::merge::merge;
use crate::workplace::snapshots::{Repo, Version};

/// Three versions of one file. `None` is a file that is not there.
pub struct Unwound {
    pub path: PathBuf,
    pub now: Option<Blob>,
    /// With the user's own edits alone.
    pub without: Option<Blob>,
    /// With nobody's.
    pub then: Option<Blob>,
    /// The user has edited over a write, which `without` therefore still holds.
    pub is_contested: bool,
}

impl Repo {
    /// The files that these writes changed. Their `then` is what the first write found.
    pub(super) fn unwind(&self, log: &[Writes]) -> Result<Vec<Unwound>> {
        let mut steps = BTreeMap::<&Path, Vec<[Option<&Version>; 2]>>::new();
        for (name, [old, new]) in log.iter().flat_map(|writes| &writes.files) {
            let steps = steps.entry(&name.0).or_default();
            match steps.last_mut() {
                // Nobody else came in between, so the two are one.
                Some([_, last]) if *last == old.as_ref() => *last = new.as_ref(),
                _ => steps.push([old.as_ref(), new.as_ref()]),
            }
        }
        let mut blobs = self.load(steps.values().flatten().flatten().copied())?.into_iter();
        let unwind = |(path, steps): (&&Path, &Vec<_>)| {
            let steps = steps.iter().map(|_| [blobs.next().flatten(), blobs.next().flatten()]);
            Unwound::new(path, disk::read(&self.checkout.root, path)?, steps.collect())
        };
        steps.iter().map(unwind).collect()
    }

    /// Takes each file's `then` from `start`, and adds the files that only the user has changed.
    pub(super) fn add_own_edits(&self, files: &mut Vec<Unwound>, start: &Scan) -> Result<()> {
        let now = self.snapshot(&self.checkout, &[])?.id;
        let changed = self.entries(&start.tree, &now)?.into_iter();
        let mut others: BTreeSet<_> = changed.map(|entry| entry.path).collect();
        files.iter().for_each(|file| _ = others.remove(&file.path));
        for path in others {
            files.push(Unwound::new(&path, disk::read(&self.checkout.root, &path)?, Vec::new())?);
        }
        let all = self.unchanged(&start.tree)?.into_iter();
        let mut all: HashMap<_, _> = all.map(|entry| (entry.path, entry.old)).collect();
        let mut known = Vec::from_iter(files.iter_mut().filter(|it| !start.lacks(&it.path)));
        let mut then = |path: &Path| start.with_permissions(self, all.remove(path).flatten(), path);
        let versions = Vec::from_iter(known.iter().map(|file| then(&file.path)));
        for (file, blob) in known.iter_mut().zip(self.load(versions.iter().map(Option::as_ref))?) {
            file.then = blob;
        }
        Ok(())
    }
}

impl Unwound {
    /// Each step is a version before and after, oldest first.
    fn new(path: &Path, now: Option<Blob>, mut steps: Vec<[Option<Blob>; 2]>) -> Result<Self> {
        let then = steps.first().map_or(&now, |[old, _]| old).clone();
        let (mut without, mut is_contested) = (now.clone(), false);
        while let Some([old, new]) = steps.pop() {
            let merged = merge(new.as_ref(), without.as_ref(), old.as_ref())?;
            if !merged.conflict {
                without = merged.blob;
            } else if let Some(earlier) = steps.iter().rposition(|[old, _]| *old == without) {
                // The user has gone back that far already.
                steps.truncate(earlier);
            } else {
                is_contested = true;
                break;
            }
        }
        Ok(Self { path: path.to_owned(), now, without, then, is_contested })
    }
}
