//! Where files are: worktrees and the view of them, snapshots, whose change is whose, and merges.
//!
//! It knows neither the engine nor models. All that is not `async` here may block.

mod blob;
mod calls;
mod candidate;
mod checkpoints;
mod commit;
mod disk;
mod in_place;
mod installs;
mod layers;
mod loss;
mod merge;
mod revision;
mod snapshots;
#[cfg(test)]
mod tests;
mod view;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

pub use calls::Calls;
pub use candidate::{Candidate, CandidatePart, ChangedFile, Side};
pub use checkpoints::RewindOrder;
pub use commit::{Repository, may_hold_secrets};
pub use disk::replace;
pub use in_place::{Extent, Watcher};
pub use installs::installs_for;
pub use merge::{Conflict, Merge, MergeOrder, Merged};
pub use snapshots::{left_out, prune, shown};
pub use view::{Limits, Share, View};
pub use worktree::Worktree;

use crate::config::Paths;
use crate::protocol::{AgentId, ChangeSet, FileDiff, Place};
use snapshots::{Repo, Tree};

/// The places in which one session's agents work.
#[derive(Clone)]
pub struct Workplaces {
    paths: Arc<Paths>,
    /// The session's folder, by its real path, since tools compare those.
    session: PathBuf,
    /// Ends the git commands that run for it.
    cancel: CancellationToken,
    /// Opened once a writer needs it.
    repo: Arc<Mutex<Option<Repo>>>,
    watches: Arc<in_place::Watches>,
    checkpoints: Arc<checkpoints::Checkpoints>,
}

impl Workplaces {
    pub fn new(paths: Arc<Paths>, session: &Path) -> Self {
        let session = session.canonicalize().unwrap_or_else(|_| session.to_owned());
        let (cancel, repo, watches, checkpoints) = Default::default();
        Self { paths, session, cancel, repo, watches, checkpoints }
    }

    /// The same places, for work that ends with `cancel` and not with [`Self::stop`].
    pub fn until(&self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self.clone() }
    }

    /// Makes the work under way fail soon. A merge that has begun to write goes on to its end.
    pub fn stop(&self) {
        self.cancel.cancel();
    }

    /// Runs blocking work on a thread of its own.
    pub async fn aside<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let outcome = tokio::task::spawn_blocking(move || work(&self)).await;
        outcome.context("Outrider hit a bug of its own; please report it")?
    }

    fn repo(&self) -> Result<Repo> {
        let mut open = lock(&self.repo);
        let repo = match open.take() {
            Some(repo) => repo,
            None => Repo::open(&self.paths, &self.session, &self.cancel)?,
        };
        Ok(open.insert(repo).until(&self.cancel))
    }

    /// An agent's private folder, which also holds its worktree. It may not exist yet.
    pub fn home(&self, id: AgentId) -> PathBuf {
        self.session.join("agents").join(id.to_string())
    }

    /// For an external agent's own files, which outlast its worktree.
    pub fn program_home(&self, id: AgentId) -> PathBuf {
        self.session.join("programs").join(id.to_string())
    }

    pub fn pipeline_home(&self, number: usize) -> PathBuf {
        self.session.join("pipelines").join(number.to_string())
    }

    /// For a worktree that a crash may leave behind: the next engine empties the session's trash.
    pub fn throwaway_home(&self) -> PathBuf {
        self.session.join(format!("trash/{:016x}", fastrand::u64(..)))
    }

    /// The private folder around a place; `None` for the checkout.
    pub fn home_of(&self, place: &Place) -> Option<PathBuf> {
        match *place {
            Place::Checkout => None,
            Place::Worktree(owner) => Some(self.home(owner)),
            Place::Pipeline(number) => Some(self.pipeline_home(number)),
        }
    }

    /// Where the project's files lie in that place.
    fn root(&self, place: &Place) -> PathBuf {
        self.home_of(place).map_or_else(|| self.paths.project.clone(), |it| Worktree::root(&it))
    }

    /// Where the working folder's files lie in that place.
    pub fn folder(&self, place: &Place) -> PathBuf {
        view::working_folder(&self.paths, &self.root(place))
    }

    /// `None` for the checkout.
    fn worktree(&self, place: &Place) -> Result<Option<Worktree>> {
        let Some(home) = self.home_of(place) else { return Ok(None) };
        Worktree::open(&home)?.with_context(|| gone(&self.paths, place)).map(Some)
    }

    /// All its files are then in its root.
    fn tree(&self, place: &Place) -> Result<Tree> {
        match self.worktree(place)?.map(|it| it.tree()) {
            Some(tree) => self.repo()?.fill_in(&tree).map(|()| tree),
            None if self.paths.project.is_dir() => Ok(self.repo()?.checkout),
            None => anyhow::bail!(gone(&self.paths, place)),
        }
    }

    pub fn diff(&self, changes: &ChangeSet) -> Result<Vec<FileDiff>> {
        self.repo()?.diff(changes)
    }
}

/// For a place whose files were deleted or moved away.
fn gone(paths: &Paths, place: &Place) -> String {
    match place {
        Place::Checkout => format!(
            "{} is gone; if you moved it, run `outrider stop` and then `outrider -c` in its new place",
            paths.project.display()
        ),
        Place::Worktree(owner) => {
            format!("{owner}'s worktree is gone; resume or continue {owner} to give it a new one")
        }
        Place::Pipeline(_) => "the pipeline's tree is gone; start the pipeline again".to_owned(),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
