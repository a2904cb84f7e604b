//! The throwaway layer over a project, for an agent or a gate that builds and tests.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::builds::touch_sources;
use super::{Move, View};
use crate::config::create_private_dir;
use crate::process::{End, Run, may_have_overlays, overlay_works};
use crate::protocol::first_line;
use crate::system::COPY_FOLDER;
use crate::workplace::disk;

impl View {
    /// The layer, where it cannot be an overlay.
    pub(super) fn copy(&self) -> PathBuf {
        self.sandbox.join("copy")
    }

    /// So that its next command sees the files as they are then.
    pub fn drop_layer(&self) -> Result<()> {
        let overlays = self.overlays().into_iter().map(|overlay| overlay.own(&self.sandbox));
        let own = [self.copy(), self.sandbox.join("upper")].into_iter();
        own.chain(overlays).filter(|_| self.is_layered).try_for_each(|it| disk::remove_all(&it))
    }

    /// Makes the layer if it is not there yet, unless that is cancelled.
    pub(super) async fn prepare_layer(
        &self,
        hidden: &[PathBuf],
        cancel: &CancellationToken,
    ) -> Result<()> {
        let (root, unfinished) = (self.root(), self.sandbox.join("copying"));
        if self.copy().exists() {
            return Ok(());
        }
        ensure!(
            !self.sandbox.starts_with(&root),
            "{} holds Outrider's own data, so it can have no throwaway layer; open Outrider in a project's folder",
            root.display()
        );
        let (lower, sandbox) = (root.clone(), self.sandbox.clone());
        let can_overlay = spawn_blocking(move || {
            disk::remove_all(&sandbox.join("copying"))?;
            create_private_dir(&sandbox)?;
            let has_one = sandbox.join("upper").exists() && may_have_overlays();
            anyhow::Ok(has_one || overlay_works(&lower, &sandbox))
        });
        if can_overlay.await?? {
            return Ok(());
        }
        self.fill_in(cancel).await?;
        let argv =
            COPY_FOLDER.iter().map(OsStr::new).chain([root.as_os_str(), unfinished.as_os_str()]);
        let run = Run { env: vec![("LC_ALL".into(), "C".into())], ..Run::program(argv, &root) };
        let outcome = run.run(cancel, drop).await?;
        let complaints = outcome.stdout.text();
        // Files that cannot be read, or have just gone, would be of no use to a command either.
        let is_minor = |line: &&str| {
            line.ends_with("Permission denied") || line.ends_with("No such file or directory")
        };
        match (outcome.end, complaints.lines().find(|line| !is_minor(line))) {
            (End::Cancelled, _) => Ok(()),
            (End::Exited(_), None) => {
                let (view, hidden) = (self.clone(), hidden.to_vec());
                spawn_blocking(move || view.finish_copy(&unfinished, hidden)).await?
            }
            (_, line) => {
                let cause = first_line(line.unwrap_or("it took too long"), 200);
                bail!("cannot make a throwaway copy of the project: {cause}")
            }
        }
    }

    fn finish_copy(&self, unfinished: &Path, hidden: Vec<PathBuf>) -> Result<()> {
        for secret in self.paths.secrets().chain(hidden) {
            let inside = secret.strip_prefix(&self.paths.project).unwrap_or(Path::new(""));
            if !inside.as_os_str().is_empty() && disk::find(unfinished, inside)?.is_some() {
                disk::remove_all(&unfinished.join(inside))?;
            }
        }
        let copy = self.copy();
        if self.seen_at() == copy {
            Move { old: &self.root(), new: &copy, files: unfinished }.repoint(unfinished)?;
            // What was built may have the old path compiled into it.
            touch_sources(unfinished)?;
        }
        Ok(std::fs::rename(unfinished, copy)?)
    }
}
