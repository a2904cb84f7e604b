//! The tree as a writer that shares it found it. It lasts until a verdict settles what was made of it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Trees;
use crate::config::create_private_dir;
use crate::git::TreeId;
use crate::protocol::*;
use crate::tools::Workplace;

const FILE: &str = "baseline.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    pub(super) tree: TreeId,
    /// The last event before it.
    pub(super) seq: Seq,
    /// When the writer began.
    pub(super) began: Millis,
    /// The ignored files and folders, of which it holds no copy.
    pub(super) ignored: Vec<PathBuf>,
    /// The files that the writer had changed before, for a result that was not settled.
    pub(super) carried: HashSet<PathBuf>,
}

impl Baseline {
    /// Keeps the one that there is, but takes in what others have done since the `reported` changes.
    pub(super) fn take(
        trees: &Trees,
        id: AgentId,
        place: &Place,
        seq: Seq,
        reported: Option<(Seq, ChangeSet)>,
    ) -> Result<()> {
        let (home, repo, tree) = (trees.home(id), trees.repo()?, trees.tree(place)?);
        let mut baseline = match (Self::load(&home), reported) {
            (None, _) => Self { tree: repo.snapshot(&tree)?, seq, began: now(), ..Self::default() },
            (Some(old), Some((version, changes))) if version > old.seq => {
                let paths = changes.files.iter().flat_map(FileChange::paths);
                let carried = paths.map(Path::to_owned).chain(changes.ignored.clone()).collect();
                Self { tree: repo.snapshot_without(&tree, &changes)?, seq, carried, ..old }
            }
            _ => return Ok(()),
        };
        baseline.ignored.extend(repo.ignored(&tree)?);
        baseline.ignored.sort();
        baseline.ignored.dedup();
        create_private_dir(&home)?;
        Ok(fs::write(home.join(FILE), serde_json::to_vec(&baseline)?)?)
    }

    pub(super) fn load(home: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(home.join(FILE)).ok()?).ok()
    }

    pub fn forget(home: &Path) {
        _ = fs::remove_file(home.join(FILE));
        _ = fs::remove_dir_all(home.join(Workplace::WRITTEN));
    }
}
