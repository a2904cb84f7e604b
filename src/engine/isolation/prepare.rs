//! Getting an agent's place ready, before each of its runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Baseline, Trees};
use crate::engine::{Engine, Job};
use crate::git::Worktree;
use crate::process::{self, Confinement, End};
use crate::protocol::*;
use crate::tools::Setup;

/// How much of a failed set-up's output the user is shown.
const SETUP_OUTPUT_BYTES: usize = 1200;

struct Preparation {
    id: AgentId,
    place: Place,
    /// The folder around its own worktree.
    home: PathBuf,
    /// Where its own worktree starts from.
    source: Place,
    writes: bool,
    has_reported: bool,
    /// Its latest result, if that was made in place.
    reported: Option<(Seq, ChangeSet)>,
    seq: Seq,
    sandbox: PathBuf,
    trees: Trees,
    setup: Arc<Setup>,
    cancel: CancellationToken,
    jobs: mpsc::Sender<Job>,
}

impl Engine {
    /// Runs on the agent's task; an error pauses it. Gives the worktree that confines its commands.
    pub(in crate::engine) fn prepare_workplace(
        &mut self,
        id: AgentId,
    ) -> impl Future<Output = Result<Option<process::Worktree>, String>> + Send + use<> {
        let preparation = self.preparation(id);
        async move {
            // Git's work is never left running behind a cancel, since the report would race it.
            if !preparation.cancel.is_cancelled() {
                let prepared = preparation.run().await;
                if !preparation.cancel.is_cancelled() {
                    return prepared;
                }
            }
            // It will only answer its open calls and end.
            Ok(preparation.trees.confines(&preparation.place))
        }
    }

    pub(in crate::engine) fn prepare_pipeline_tree(
        &mut self,
        number: usize,
    ) -> impl Future<Output = Result<(), String>> + Send + use<> {
        let home = self.trees().pipeline_home(number);
        let (place, sandbox, cancel) =
            (Place::Pipeline(number), home.join("sandbox"), self.shell.clone());
        let preparation =
            Preparation { place, home, sandbox, cancel, ..self.preparation(AgentId::MAIN) };
        async move {
            let tree = preparation.own_worktree().await;
            tree.map(drop).map_err(|cause| format!("its tree could not be prepared: {cause}"))
        }
    }

    fn preparation(&mut self, id: AgentId) -> Preparation {
        let agent = &self.state[id];
        let writes = !id.is_main() && agent.spec.grant.access == Access::Write;
        let version = agent.headline.as_ref().filter(|_| writes).map(|headline| headline.version);
        let changes = version.and_then(|it| self.store.report(it).ok()?.changes.clone());
        Preparation {
            home: self.folder.agent(id),
            id,
            place: agent.spec.place.clone(),
            source: self.destination(id),
            writes,
            has_reported: agent.headline.is_some(),
            reported: version.zip(changes.filter(|changes| changes.in_place)),
            seq: self.state.seq,
            sandbox: self.workplace(id).sandbox(),
            trees: self.trees(),
            setup: self.setup.clone(),
            cancel: self.runs.get(&id).map(|run| run.cancel.clone()).unwrap_or_default(),
            jobs: self.jobs.clone(),
        }
    }
}

impl Preparation {
    async fn run(&self) -> Result<Option<process::Worktree>, String> {
        let (id, place, seq, writes) = (self.id, self.place.clone(), self.seq, self.writes);
        let worktree = match place {
            Place::Checkout if !writes => None,
            Place::Worktree(owner) if owner == id => {
                let own = self.own_worktree().await;
                Some(own.map_err(|cause| format!("Its worktree could not be prepared: {cause}"))?)
            }
            _ => {
                let reported = self.reported.clone();
                let shared = self.trees.clone().aside(move |trees| {
                    if writes {
                        // Without one, its edits are still known from its calls.
                        _ = Baseline::take(trees, id, &place, seq, reported);
                    }
                    trees.worktree(&place)
                });
                shared.await?
            }
        };
        Ok(worktree.and_then(|worktree| self.trees.with_overlays(&self.place, &worktree)))
    }

    async fn own_worktree(&self) -> Result<Worktree, String> {
        let (home, source) = (self.home.clone(), self.source.clone());
        let existing = self.trees.clone().aside(move |trees| {
            let Some(mut worktree) = Worktree::open(&home)? else { return Ok(None) };
            let conflicts = trees.repo()?.take_up(&mut worktree, &trees.tree(&source)?)?;
            Ok(Some((worktree, conflicts)))
        });
        let Some((worktree, conflicts)) = existing.await? else { return self.new_worktree().await };
        self.tell_of_conflicts(conflicts).await;
        Ok(worktree)
    }

    async fn new_worktree(&self) -> Result<Worktree, String> {
        let (home, source) = (self.home.clone(), self.source.clone());
        let settings = self.setup.settings.worktree.clone();
        let created = self.trees.clone().aside(move |trees| {
            trees.repo()?.create_worktree(&home, trees.worktree(&source)?.as_ref(), &settings.copy)
        });
        let mut worktree = created.await?;
        if let Some(command) = &settings.setup {
            self.set_up(command, &worktree).await?;
        }
        let was_set_up = settings.setup.is_some();
        let settled = self
            .trees
            .clone()
            .aside(move |trees| trees.repo()?.settle(&mut worktree, was_set_up).map(|()| worktree));
        let worktree = settled.await?;
        if self.has_reported {
            self.tell(
                "Your worktree was made anew from the project as it is now. Of your earlier \
                 changes it holds only those that were accepted."
                    .into(),
            )
            .await;
        }
        Ok(worktree)
    }

    async fn set_up(&self, command: &str, worktree: &Worktree) -> Result<(), String> {
        let settings = &self.setup.settings;
        let confinement = Confinement {
            paths: self.setup.paths.clone(),
            access: Access::Write,
            worktree: self.trees.with_overlays(&self.place, worktree),
            network: true,
            writable: settings.sandbox.writable.clone(),
            hidden: Vec::new(),
            own: self.sandbox.clone(),
        };
        let root = confinement.worktree.as_ref().map(|it| it.root.clone()).unwrap_or_default();
        let mut run = process::Run::shell(command, root);
        (run.timeout, run.keep) =
            (Duration::from_secs(settings.limits.command_seconds), SETUP_OUTPUT_BYTES);
        let outcome = confinement.run(run, &self.cancel, |_| {}).await;
        let outcome = outcome.map_err(|error| format!("cannot run `{command}`: {error}"))?;
        let end = match outcome.end {
            End::Exited(0) => return Ok(()),
            End::Exited(code) => format!("exited with {code}"),
            End::TimedOut => "ran past limits.command_seconds".to_owned(),
            _ => "was stopped".to_owned(),
        };
        let output = outcome.stdout.text();
        Err(format!("`{command}` {end}. Mend worktree.setup, then resume.\n{}", output.trim_end()))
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

    /// Returns once the news is in the agent's mail, and so comes before its first step.
    async fn tell(&self, news: String) {
        let (id, (told, is_told)) = (self.id, tokio::sync::oneshot::channel());
        let job = move |engine: &mut Engine| {
            engine.tell(id, &news);
            _ = told.send(());
        };
        _ = self.jobs.send(Box::new(job)).await;
        _ = is_told.await;
    }
}
