//! Getting an agent's place ready, before each of its runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;

use crate::host::Host;
use crate::process::{End, Run};
use crate::protocol::*;
use crate::tools::Setup;
use crate::workplace::{Limits, View, Watcher, Workplaces};

/// How much of a failed set-up's output the user is shown.
const SETUP_OUTPUT_BYTES: usize = 1200;

pub struct Preparation {
    pub host: Host,
    pub place: Place,
    /// Where its own worktree starts from.
    pub source: Place,
    pub view: View,
    pub watcher: Watcher,
    pub has_worked: bool,
    pub attempts: Option<Attempts>,
    /// Its parent or the user has given it more to do since its last result.
    pub is_continued: bool,
    /// The changes of its latest result, unless they were accepted or rejected.
    pub unsettled: Option<ChangeSet>,
    pub places: Workplaces,
    pub setup: Arc<Setup>,
    pub cancel: CancellationToken,
}

impl Preparation {
    pub(super) async fn ready(self) -> Result<View> {
        let prepared = self.run().await;
        // After a cancel it will only answer its open calls and end.
        if self.cancel.is_cancelled() { Ok(self.view) } else { prepared }
    }

    /// Makes a pipeline's tree from the parent's place.
    pub async fn pipeline_tree(self, number: usize) -> Result<()> {
        let place = Place::Pipeline(number);
        let view = self.places.view(self.host.agent, &place, Access::Write);
        let preparation = Self { place, view, has_worked: false, ..self };
        preparation.own_worktree().await.context("its tree could not be prepared")
    }

    async fn run(&self) -> Result<View> {
        let view = self.view.clone();
        if self.cancel.is_cancelled() || !view.needs_opening() && !self.watcher.is_following() {
            return Ok(view);
        }
        if self.place == Place::Worktree(self.host.agent) {
            self.own_worktree().await.context("Its worktree could not be prepared")?;
        }
        let (watcher, unsettled, is_continued) =
            (self.watcher.clone(), self.unsettled.clone(), self.is_continued);
        let open = move |places: &Workplaces| {
            let view = places.open_view(view)?;
            watcher.start(unsettled.as_ref())?;
            if is_continued {
                view.drop_layer()?;
            }
            Ok(view)
        };
        self.places.clone().aside(open).await
    }

    async fn own_worktree(&self) -> Result<()> {
        let (place, source) = (self.place.clone(), self.source.clone());
        let settings = self.setup.settings.worktree.clone();
        let attempts = self.attempts.filter(|_| !self.has_worked);
        let own = settings.clone();
        let ready =
            move |places: &Workplaces| places.ready_worktree(&place, &source, &own, attempts);
        let mut readied = self.places.clone().aside(ready).await?;
        if readied.is_new {
            if let Some(command) = &settings.setup {
                self.set_up(command).await?;
            }
            let (place, earlier) = (self.place.clone(), self.unsettled.clone());
            let finish = move |places: &Workplaces| {
                places.finish_worktree(&place, settings.setup.is_some(), earlier.as_ref())
            };
            readied.conflicts = self.places.clone().aside(finish).await?;
        }
        if readied.is_new && self.has_worked {
            let kept = match self.unsettled {
                Some(_) => "those of your last result",
                None => "those that were accepted",
            };
            let news = "Your worktree was made anew from the project as it is now.";
            self.tell(format!("{news} Of your earlier changes it holds only {kept}.")).await;
        }
        self.tell_of_conflicts(readied.conflicts).await;
        self.warn_of(readied.left_out).await;
        Ok(())
    }

    async fn set_up(&self, command: &str) -> Result<()> {
        let (settings, view) = (&self.setup.settings, self.view.clone());
        let view = self.places.clone().aside(move |places| places.open_view(view)).await?;
        let writable = settings.sandbox.writable.clone();
        let limits = Limits { access: Access::Write, network: true, writable, ..Limits::default() };
        let mut run = Run::shell(command, view.root());
        (run.timeout, run.keep) =
            (Duration::from_secs(settings.limits.command_seconds), SETUP_OUTPUT_BYTES);
        let outcome = view.run(run, limits, &self.cancel, drop).await;
        let outcome = outcome.with_context(|| format!("cannot run `{command}`"))?;
        let end = match outcome.end {
            End::Exited(0) => return Ok(()),
            End::Exited(code) => format!("exited with {code}"),
            End::TimedOut => "ran past limits.command_seconds".to_owned(),
            _ => "was stopped".to_owned(),
        };
        let output = outcome.stdout.text();
        bail!("`{command}` {end}. Mend worktree.setup, then resume.\n{}", output.trim_end())
    }

    async fn tell_of_conflicts(&self, files: Vec<PathBuf>) {
        if !files.is_empty() {
            self.tell(format!(
                "The project has changed since you began, and your work was moved on top of it. \
                 It conflicts in: {}. Resolve the markers there, keeping the intent of both \
                 sides. Where there are no markers, your version or your deletion has replaced the \
                 project's; `git diff` shows what that loses.",
                listed(files.iter().map(|it| it.display()))
            ))
            .await;
        }
    }

    async fn warn_of(&self, left_out: Vec<PathBuf>) {
        if !left_out.is_empty() {
            let names = listed(left_out.iter().map(|it| it.display()));
            let text = format!(
                "Not in its worktree, as too large, unreadable, secret or missing: {names}"
            );
            self.host.notice(Level::Warning, text).await;
        }
    }

    /// Requests keep their order, so it reads this before its first step.
    async fn tell(&self, news: String) {
        self.host.record(Event::news(&news)).await;
    }
}
