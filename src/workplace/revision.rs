//! What a later version of a result changes in an earlier one.

use std::collections::HashSet;

use anyhow::Result;

use super::Workplaces;
use super::snapshots::{Repo, TreeId};
use crate::protocol::{ChangeSet, FileChange, FileDiff};

impl Workplaces {
    /// The `earlier` changes are first made again on the start of the `later` ones, so that what
    /// others did meanwhile does not show. Where that conflicts, the markers show as taken out.
    pub fn diff_since(&self, earlier: &ChangeSet, later: &ChangeSet) -> Result<Vec<FileDiff>> {
        let repo = self.repo()?;
        let [base, head] = match later.in_place {
            true => repo.with_dropped_files(earlier, later)?,
            false => [later.base.clone(), later.head.clone()],
        };
        let reviewed = if earlier.files.is_empty() { base } else { repo.replay(earlier, &base)?.0 };
        repo.diff(&repo.freeze(&reviewed, &head)?)
    }
}

impl Repo {
    /// The snapshots of work in place hold only the files that it changes. These are `later`'s,
    /// with those that only `earlier` changed as they were before that.
    fn with_dropped_files(&self, earlier: &ChangeSet, later: &ChangeSet) -> Result<[TreeId; 2]> {
        let listed: HashSet<_> = later.files.iter().flat_map(FileChange::paths).collect();
        let entries = self.entries_of(earlier, |_| true)?;
        let before = entries.iter().map(|it| (it.from.as_deref().unwrap_or(&it.path), &it.old));
        let dropped = before.filter(|(path, _)| !listed.contains(&*self.shown(path)));
        let dropped: Vec<_> = dropped.map(|(path, old)| (path, old.as_ref())).collect();
        let completed =
            |tree: &str| self.tree_with(Some(tree).filter(|it| !it.is_empty()), dropped.clone());
        Ok([completed(&later.base)?, completed(&later.head)?])
    }
}
