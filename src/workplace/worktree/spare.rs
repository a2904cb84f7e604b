//! Where no overlay works, a large project's finished worktree becomes its next one, so that only
//! the files that differ are written.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use super::Worktree;
use crate::config::create_private_dir;
use crate::workplace::snapshots::{Repo, Tree};
use crate::workplace::{Workplaces, disk};

/// In the project's data.
pub const SPARES: &str = "spare";
/// Beside a worktree that is worth keeping.
pub const REUSABLE: &str = "reusable";
const MOST_SPARES: usize = 2;

impl Workplaces {
    /// Deletes the folder around a worktree that has ended, or keeps it as a spare.
    pub fn discard(&self, home: &Path) -> Result<()> {
        let spares = self.paths.project_data().join(SPARES);
        // A place that is taken is not empty, so the move fails.
        let is_kept = home.join(REUSABLE).exists()
            && create_private_dir(&spares).is_ok()
            && (0..MOST_SPARES)
                .any(|place| fs::rename(home, spares.join(place.to_string())).is_ok());
        if is_kept { Ok(()) } else { disk::remove_all(home) }
    }

    /// Gives an empty worktree a spare's files, as far as they are still those of its index.
    pub(super) fn take_spare(&self, repo: &Repo, worktree: &Worktree) -> Result<bool> {
        let (spares, tree) = (self.paths.project_data().join(SPARES), worktree.tree());
        let taken = self.throwaway_home();
        create_private_dir(disk::parent(&taken))?;
        if !(0..MOST_SPARES).any(|place| fs::rename(spares.join(place.to_string()), &taken).is_ok())
        {
            return Ok(false);
        }
        let spare = Worktree::at(&taken).tree();
        // One that cannot be cleaned is of no use, and no loss.
        let is_clean = repo.clean(&spare).is_ok();
        if is_clean {
            fs::rename(spare.root, tree.root)?;
            fs::rename(spare.index, tree.index)?;
        }
        disk::remove_all(&taken).map(|()| is_clean)
    }
}

impl Repo {
    fn clean(&self, tree: &Tree) -> Result<()> {
        let (root, survey) = (&tree.root, self.survey(tree)?);
        anyhow::ensure!(tree.index.exists() && root.is_dir(), "it is not whole");
        fs::set_permissions(root, Permissions::from_mode(0o700))?;
        for name in survey.unusual_permissions.keys() {
            match (root.join(&name.0), survey.folders.contains(&name.0)) {
                (folder, true) => {
                    fs::set_permissions(folder, Permissions::from_mode(self.usual_permissions))?
                }
                (file, false) => disk::remove_all(&file)?,
            }
        }
        let repositories = survey.folders.iter().map(|folder| folder.join(".git"));
        for path in survey.doubtful().chain(repositories).chain([".git".into()]) {
            // Something else may be in the place of a folder above it.
            let is_unknown = |step: &&Path| !survey.folders.contains(*step);
            disk::remove_all(
                &root.join(disk::upwards(&path).filter(is_unknown).last().unwrap_or(&path)),
            )?;
        }
        Ok(())
    }
}
