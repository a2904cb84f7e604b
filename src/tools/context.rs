//! What a tool knows of the agent that calls it, and how that agent's paths are read.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Kit, blocking};
use crate::catalog::Catalog;
use crate::config::{Paths, Settings};
use crate::host::Host;
use crate::policy::{Action, Rules, Standing, Target};
use crate::process::mechanism;
use crate::protocol::{Access, Level, Mode, Spec};
use crate::workplace::{Extent, View, Watcher};

/// What was read from the user's files. A run keeps the one that it started with.
pub struct Setup {
    pub paths: Arc<Paths>,
    pub settings: Settings,
    pub catalog: Catalog,
}

/// What the user can change while agents work.
#[derive(Clone)]
pub struct Rights {
    pub mode: Mode,
    pub rules: Arc<Rules>,
}

pub struct Context {
    pub host: Host,
    pub spec: Arc<Spec>,
    pub setup: Arc<Setup>,
    pub place: View,
    pub watcher: Watcher,
    pub kit: Kit,
    pub rights: watch::Receiver<Rights>,
    pub cancel: CancellationToken,
    /// About how many bytes one result may take of its model's window.
    pub output_room: usize,
    /// The fingerprint of each file as the agent last saw it, by its real path.
    pub known_files: Mutex<HashMap<PathBuf, u64>>,
}

impl Context {
    pub fn standing(&self) -> Standing {
        let Rights { mode, rules } = self.rights.borrow().clone();
        let (mut grant, paths) = (self.spec.grant.clone(), self.setup.paths.clone());
        grant.allow.extend(self.kit.approvals(&paths.project));
        let rules = self.kit.tighten(rules);
        let worktree = self.place.worktree_root();
        let temp = Some(self.place.temp());
        Standing { grant, mode, rules, paths, worktree, temp, sandbox: mechanism() }
    }

    pub fn locate(&self, written: &str) -> Result<Target, String> {
        self.place.locate(written)
    }

    /// Records the files before a call that may change them. Returns whether [`Self::end_watch`] is due.
    pub async fn watch(&self, action: &Action) -> Result<bool, String> {
        if !self.watcher.is_needed() || self.standing().access() != Access::Write {
            return Ok(false);
        }
        let file =
            if let Action::Write(target) = action { Some(target.real.clone()) } else { None };
        // A hook may format other files.
        let any_other = file.is_none() || self.setup.catalog.has_hooks();
        let watcher = self.watcher.clone();
        let begun = blocking(move || watcher.begin_call(Extent { file, any_other })).await;
        begun.map(|()| true).map_err(|error| {
            format!("Not run, since what it changes could not be undone: {error:#}.")
        })
    }

    pub async fn end_watch(&self) {
        let watcher = self.watcher.clone();
        // The record from before the call stays, and is compared before the next call or the report.
        if let Err(error) = blocking(move || watcher.end_call(false)).await {
            self.host
                .notice(Level::Warning, format!("Its changes are not recorded yet: {error:#}"))
                .await;
        }
        if let Some(cause) = self.watcher.take_warning() {
            let text = format!("A rewind cannot take back all that is changed here: {cause}.");
            self.host.notice(Level::Warning, text).await;
        }
    }

    /// Relative to the working folder where it can be.
    pub fn name_of(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.place.folder) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            Ok(inside) => inside.to_owned(),
            Err(_) => path.to_owned(),
        }
    }

    pub(super) fn explain(&self, verb: &str, path: &Path, error: &io::Error) -> String {
        let name = self.name_of(path);
        match error.kind() {
            io::ErrorKind::NotFound => {
                format!("{} does not exist. `glob` finds files by name.", name.display())
            }
            _ => format!("Cannot {verb} {}: {error}.", name.display()),
        }
    }

    pub(super) fn note_content(&self, path: &Path, fingerprint: u64) {
        let mut known = self.known_files.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(path.to_owned(), fingerprint);
    }

    pub(super) fn known_content(&self, path: &Path) -> Option<u64> {
        self.known_files.lock().unwrap_or_else(PoisonError::into_inner).get(path).copied()
    }
}
