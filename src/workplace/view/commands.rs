//! Running a command, or the user's own shell, among a view's files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::Result;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{Move, View, holds_home, working_folder};
use crate::config::{PROTECTED, Paths};
use crate::process::{self, Confinement, End, Mounts, Outcome, Run};
use crate::protocol::Access;
use crate::workplace::{Workplaces, Worktree};

/// What a confined command may do. By default it may only read.
#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub access: Access,
    pub network: bool,
    /// More folders that it may write, and more places that it may not read.
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// An external agent's own program and login.
    pub shown: Vec<PathBuf>,
}

impl View {
    /// As [`Run::run`], in a located folder. Without a sandbox, only a layer's copy keeps it apart.
    pub async fn run(
        &self,
        run: Run,
        limits: Limits,
        cancel: &CancellationToken,
        live: impl FnMut(String) + Send,
    ) -> Result<Outcome> {
        // The sandbox can hide only what is in the worktree's own folder.
        let is_here = |place: &PathBuf| {
            let real = self.locate(&place.to_string_lossy()).map(|it| it.real);
            !real.is_ok_and(|it| !it.starts_with(self.root()) || self.on_disk(&it).is_err())
        };
        if self.is_overlay() && limits.hidden.iter().any(is_here) {
            self.fill_in(cancel).await?;
        }
        match self.wrap(run, limits, None, cancel).await? {
            Some(confined) => Ok(confined.run(cancel, live).await?),
            None => Ok(Outcome::without_output(End::Cancelled)),
        }
    }

    /// A lasting command as it is to be started; `None` after a cancel. See [`Mounts::lane`].
    pub async fn confine(
        &self,
        run: Run,
        limits: Limits,
        lane: Option<u32>,
        cancel: &CancellationToken,
    ) -> Result<Option<Run>> {
        // An overlay that stays mounted would not show what is written beside it.
        self.fill_in(cancel).await?;
        self.wrap(run, limits, lane, cancel).await
    }

    /// Makes a plain copy of an overlay. A cancel is no error, since what follows looks for it.
    pub async fn fill_in(&self, cancel: &CancellationToken) -> Result<()> {
        let Some(worktree) = self.worktree.as_ref().filter(|_| self.is_overlay()) else {
            return Ok(());
        };
        let (lower, tree, token) = (worktree.lower.clone(), worktree.tree(), cancel.clone());
        let filled =
            spawn_blocking(move || lower.map_or(Ok(()), |it| it.fill_in(&tree, &token))).await?;
        filled.or_else(|error| cancel.is_cancelled().then_some(()).ok_or(error))
    }

    async fn wrap(
        &self,
        mut run: Run,
        limits: Limits,
        lane: Option<u32>,
        cancel: &CancellationToken,
    ) -> Result<Option<Run>> {
        self.check_present().map_err(anyhow::Error::msg)?;
        if !self.overlays().is_empty() {
            let view = self.clone();
            spawn_blocking(move || view.outdate_builds()).await??;
        }
        // What only reads need not wait for a layer, since there is nothing in a new one.
        if self.is_layered && limits.access != Access::ReadOnly {
            self.prepare_layer(&limits.hidden, cancel).await?;
        }
        if cancel.is_cancelled() {
            return Ok(None);
        }
        if self.is_overlay() {
            let view = self.clone();
            run.lock = spawn_blocking(move || view.hold()).await??.map(Arc::new);
        }
        let mounts = Mounts { lane, ..self.mounts() };
        if let Ok(inside) = run.folder.strip_prefix(self.root()) {
            run.folder = mounts.seen_at.join(inside).components().collect();
        }
        run.env.extend(self.variables(&mounts));
        let Limits { access, network, writable, hidden, shown } = limits;
        let (paths, own) = (self.paths.clone(), self.sandbox.clone());
        let confinement =
            Confinement { paths, access, mounts, own, network, writable, hidden, shown };
        Ok(Some(spawn_blocking(move || confinement.wrap(run)).await??))
    }

    /// Opens the user's shell in the worktree in `home`, and blocks until it is left.
    pub fn open_shell(paths: &Paths, home: Option<&Path>) -> Result<ExitStatus> {
        let worktree = home.map(Worktree::load).transpose()?;
        if let Some((worktree, session)) =
            worktree.as_ref().zip(home.and_then(|it| it.parent()?.parent()))
        {
            Workplaces::new(Arc::new(paths.clone()), session).repo()?.fill_in(&worktree.tree())?;
        }
        let sandbox = home.unwrap_or(&paths.data).join(format!("shell-{:x}", fastrand::u64(..)));
        let (paths, folder) = (Arc::new(paths.clone()), PathBuf::new());
        let view =
            Self { folder, paths, place: Default::default(), worktree, sandbox, is_layered: false };
        view.outdate_builds()?;
        let mounts = view.mounts();
        let folder = working_folder(&view.paths, &mounts.seen_at);
        Ok(process::open_shell(&mounts, &folder, view.variables(&mounts), &view.sandbox)?)
    }

    fn mounts(&self) -> Mounts {
        let (project, is_copy) = (&self.paths.project, self.is_layered && self.copy().exists());
        let has_layer = self.is_layered && !is_copy && process::may_have_overlays();
        let mut mounts = Mounts {
            root: if is_copy { self.copy() } else { self.root() },
            seen_at: self.seen_at(),
            is_checkout: self.worktree.is_none() && !is_copy,
            layer: has_layer.then(|| self.sandbox.clone()),
            below: self.shared_folders().into_iter().rev().collect(),
            overlays: self.overlays(),
            ..Mounts::default()
        };
        if mounts.seen_at == self.copy() && !is_copy {
            mounts.seen_at = self.root();
        }
        if let Some(worktree) = &self.worktree {
            mounts.readable.clone_from(&worktree.manifest.lenders);
            let users = worktree.manifest.lenders.last().filter(|_| mounts.seen_at == *project);
            mounts.alias = users.map(|objects| (objects.clone(), worktree.alias_of_objects()));
        }
        if mounts.seen_at != *project {
            // A path that leads back to the checkout must fail, and not run the wrong code.
            let list =
                if holds_home(&self.paths) { &mut mounts.readable } else { &mut mounts.closed };
            list.push(project.clone());
            let settings =
                PROTECTED.iter().filter(|name| **name != ".git").map(|it| project.join(it));
            mounts.readable.extend(settings.filter(|folder| !folder.is_symlink()));
        }
        mounts
    }

    fn variables(&self, Mounts { root, seen_at, .. }: &Mounts) -> Vec<(OsString, OsString)> {
        match seen_at != &self.paths.project && !holds_home(&self.paths) {
            true => Move { old: &self.paths.project, new: seen_at, files: root }.variables(),
            false => Vec::new(),
        }
    }
}
