//! Performs what the core asks for. What takes time runs aside, and comes back as an input.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::task::{AbortHandle, spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::core::{Draft, Effect, Input, LaunchOrder};
use super::resources::Wanted;
use super::review::Examination;
use super::{Audience, Engine, checking, rewinds, sentence};
use crate::host::{End, Host};
use crate::protocol::*;
use crate::runner::{self, Landing, ModelLoop, Preparation, Runner, StoredHistory, Worker};
use crate::tools::{ActiveSkills, Context};
use crate::workplace::{MergeOrder, View, Watcher, Worktree};
use crate::{acp, catalog};

/// How long the removal of an accepted worktree may keep an engine from ending.
const REMOVAL_PATIENCE: Duration = Duration::from_secs(2);

/// The engine's hold on a run.
#[derive(Default)]
pub struct Handle {
    pub cancel: CancellationToken,
    pub task: Option<AbortHandle>,
    skills: Weak<ActiveSkills>,
}

impl Engine {
    pub(super) fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Answer(ticket, answer) => {
                self.waiters.answer(ticket, answer, &self.journal.store)
            }
            Effect::Draft(order) => {
                let drafts = self.draft(&order);
                self.feed(Input::Drafted(order, drafts));
            }
            Effect::Start(id) => self.start(id),
            Effect::Cancel(id) => self.cancel_token(id).cancel(),
            Effect::Examine(id, report) => {
                let examination = Examination::new(self, id, *report);
                let examined = self.places.clone().aside(|places| examination?.run(places));
                self.comes_back(examined, move |it| Input::Examined(id, it.map(Box::new)));
            }
            Effect::RunGate { agent, command, variables } => {
                let gate = checking::gate(self, agent, command, variables);
                self.after(gate, move |engine, run| engine.feed(Input::GateRan(agent, run)));
            }
            Effect::Check(order) => {
                let (number, cancel) = (order.number, CancellationToken::new());
                self.check_runs.insert(number, cancel.clone());
                self.after(checking::checks(self, *order, cancel), move |engine, end| {
                    engine.check_runs.remove(&number);
                    engine.feed(Input::ChecksEnded(number, end));
                });
            }
            Effect::StopChecks(number) => {
                self.check_runs.get(&number).into_iter().for_each(|it| it.cancel())
            }
            Effect::Merge(order) => self.merge(*order),
            Effect::Rewind(order) => rewinds::perform(self, *order),
            Effect::Tidy { agent, accepted, removes_worktree } => {
                self.tidy(agent, accepted, removes_worktree)
            }
            Effect::StartProcess(id) => self.start_process(id),
            Effect::StopProcess(id) => self.processes.stop(id),
            Effect::Notify(id, ask) => {
                if let Some(fired) = self.session_hooks(id).and_then(|it| it.notify(&ask)) {
                    self.after(fired, |_, ()| {});
                }
            }
            Effect::PrepareTree(number) => {
                let preparation = self.preparation(AgentId::MAIN, self.interrupt.clone());
                let prepared = preparation.pipeline_tree(number);
                self.comes_back(prepared, move |it| Input::TreePrepared(number, it));
            }
            Effect::ListItems(member) => {
                let plan = self.state().pipelines[member.pipeline].plan.clone();
                let folder = self.places.folder(&self.core.pipeline_place(member.pipeline));
                let list = move |_: &_| {
                    catalog::items(&plan.steps[member.step], &folder).map_err(anyhow::Error::msg)
                };
                self.comes_back(self.places.clone().aside(list), move |it| {
                    Input::ItemsListed(member, it)
                });
            }
            Effect::RemoveTree(number) => {
                let home = self.places.pipeline_home(number);
                // What is left goes with the session.
                spawn_blocking(move || Worktree::remove(&home));
            }
        }
    }

    fn comes_back<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        input: impl FnOnce(Result<T, String>) -> Input + Send + 'static,
    ) {
        self.after(work, |engine, outcome| engine.feed(input(outcome.map_err(sentence))));
    }

    fn draft(&mut self, order: &LaunchOrder) -> Result<Vec<Draft>, String> {
        self.reload_if_changed();
        let (tasks, mut drafts) = (order.task.each_attempt()?, Vec::new());
        let all = Attempts { first: self.core.next_id(), count: tasks.len() as u32 };
        for (task, id) in tasks.iter().zip(all.ids()) {
            let wanted = Wanted { id, task, order, attempts: Some(all).filter(|it| it.count > 1) };
            let reply = || self.journal.store.last_reply(order.parent).map_err(sentence);
            let (mut draft, preamble) =
                self.resources.draft(&self.core, &self.places, wanted, reply)?;
            if let Some(preamble) = preamble {
                draft.spec.preamble = self.store_preamble(preamble);
            }
            if drafts.iter().all(|it: &Draft| it.spec.model != draft.spec.model) {
                self.warn_if_unpriced(&draft.spec.model);
            }
            drafts.push(draft);
        }
        let writes = |it: &Draft| {
            it.spec.grant.access == Access::Write && it.spec.launcher != Launcher::Pipeline
        };
        if self.core.audience() == Audience::Screen
            && drafts.iter().any(writes)
            && let Some(question) =
                self.resources.question_about(&self.core.state().controls.checks)
        {
            self.ask_user(question);
        }
        Ok(drafts)
    }

    fn start(&mut self, id: AgentId) {
        // A stop may have come between the decision and the commit.
        if !self.core.phase(id).has_runner() {
            return;
        }
        self.runners.insert(id, Handle::default());
        if self.core.is_cancelled(id) {
            self.cancel_token(id).cancel();
        }
        let runner = match self.core.landing_of(id) {
            Some(number) => Ok(Runner::Landing(Landing {
                tree: self.places.pipeline_home(number),
                home: self.places.home(id),
                digest: self.core.pipeline_digest(number),
            })),
            None if id.is_main() && self.state().controls.guest.is_some() => self.guest_runner(),
            None => self.model_loop(id).map(Box::new).map(Runner::Model),
        };
        match runner {
            Ok(runner) => {
                let task = tokio::spawn(runner::run(runner, self.host(id))).abort_handle();
                self.runners.entry(id).or_default().task = Some(task);
            }
            Err(error) => self.feed(Input::Finished(id, End::fault(sentence(error)))),
        }
    }

    fn guest_runner(&mut self) -> Result<Runner> {
        let open_calls =
            self.state()[AgentId::MAIN].open_calls.iter().map(|call| call.id.clone()).collect();
        let (cx, calls) = (self.context(AgentId::MAIN)?, self.guest.calls.clone());
        Ok(Runner::Guest(Box::new(runner::Guest { cx, calls, open_calls })))
    }

    fn model_loop(&mut self, id: AgentId) -> Result<ModelLoop> {
        let cx = self.context(id)?;
        let (state, preamble) = (self.core.state(), self.journal.preamble(cx.spec.preamble)?);
        let agent = &state[id];
        let begun = agent.open_calls.iter().filter(|call| call.started).map(|call| call.id.clone());
        let history = StoredHistory {
            reader: (agent.has_history || cx.spec.forked_at.is_some())
                .then(|| self.journal.store.reader()),
            tokens: agent.context_tokens,
            begun: begun.collect(),
        };
        let worker = if external(&agent.model).is_some() {
            let system = if id.is_main() {
                self.resources.external_parents_prompt()
            } else {
                preamble.system.clone()
            };
            let launch = acp::Launch {
                system,
                folder: self.places.program_home(id),
                trust: self.resources.trust,
            };
            let idle = id.is_main().then(|| self.idle_program.clone());
            Worker::External { launch, known: agent.external_session.clone(), idle }
        } else {
            if id.is_main() {
                tokio::spawn(self.idle_program.clone().close());
            }
            let cache_key = format!("{}-{}", state.session, cx.spec.preamble);
            Worker::Model { providers: self.resources.providers.clone(), preamble, cache_key }
        };
        Ok(ModelLoop { preparation: self.preparation(id, cx.cancel.clone()), cx, history, worker })
    }

    fn context(&mut self, id: AgentId) -> Result<Context> {
        let (state, cancel) = (self.core.state(), self.cancel_token(id));
        let ancestors = state.lineage(id).skip(1).filter_map(|it| self.runners.get(&it.id));
        let ancestors_skills = ancestors.map(|handle| handle.skills.clone()).collect();
        let kit = self.resources.kit(
            state,
            id,
            ancestors_skills,
            cancel.is_cancelled(),
            self.folder.transcripts(),
        )?;
        self.runners.entry(id).or_default().skills = Arc::downgrade(&kit.skills);
        Ok(Context {
            host: self.host(id),
            spec: self.state()[id].spec.clone(),
            setup: self.resources.setup.clone(),
            rights: self.resources.rights.subscribe(),
            output_room: self.resources.output_room(self.state(), id),
            known_files: Mutex::default(),
            place: self.view(id),
            watcher: self.watcher(id),
            cancel,
            kit,
        })
    }

    fn preparation(&self, id: AgentId, cancel: CancellationToken) -> Preparation {
        let agent = &self.state()[id];
        let is_unsettled = agent.headline.as_ref().is_some_and(|it| {
            it.files_changed > 0 && matches!(it.verdict, None | Some(Verdict::SendBack { .. }))
        });
        Preparation {
            host: self.host(id),
            place: agent.spec.place.clone(),
            source: self.core.destination(id),
            view: self.view(id),
            watcher: self.watcher(id),
            has_worked: agent.calls_made > 0 || agent.headline.is_some(),
            attempts: agent.spec.attempts,
            is_continued: agent.headline.is_some() && !agent.mail.is_empty(),
            unsettled: self
                .core
                .report(id)
                .filter(|_| is_unsettled)
                .and_then(|it| it.changes.clone()),
            places: self.places.until(&cancel),
            setup: self.resources.setup.clone(),
            cancel,
        }
    }

    fn merge(&mut self, order: MergeOrder) {
        let sync = self.journal.store.full_sync();
        let merged = rewinds::with_log(self, move |places| {
            sync().context("the session cannot be saved, so nothing was written")?;
            places.merge(&order)
        });
        self.comes_back(merged, Input::Merged);
    }

    fn tidy(&mut self, id: AgentId, accepted: bool, removes_worktree: bool) {
        if let Some(updated) = self.memory.follow_verdict(self.state(), id, accepted) {
            self.after(updated, move |engine, updated| {
                if let Err(cause) = updated {
                    engine.notice(
                        id,
                        Level::Warning,
                        format!("Its memories were not updated: {cause}"),
                    );
                }
            });
        }
        // These are quick, and must be over before it can start again.
        if !self.core.authors(id).is_empty()
            && let Err(error) = self.places.forget_changes(id)
        {
            self.notice(
                id,
                Level::Warning,
                format!("Its next result may list these changes again: {error:#}"),
            );
        }
        if removes_worktree {
            let aside = Worktree::set_aside(&self.places.home(id), &self.folder.trash());
            // The next engine or `gc` goes on with what is left.
            let removal = self.places.clone().aside(move |places| places.discard(&aside));
            self.after(tokio::time::timeout(REMOVAL_PATIENCE, removal), |_, _| {});
        }
    }

    pub(super) fn host(&self, id: AgentId) -> Host {
        Host::new(id, self.requests.clone())
    }

    pub(super) fn cancel_token(&self, id: AgentId) -> CancellationToken {
        self.runners.get(&id).map(|handle| handle.cancel.clone()).unwrap_or_default()
    }

    pub(super) fn view(&self, id: AgentId) -> View {
        let spec = &self.state()[id].spec;
        self.places.view(id, &spec.place, spec.grant.access)
    }

    pub(super) fn watcher(&self, id: AgentId) -> Watcher {
        self.places.watcher(id, &self.state()[id].spec, self.core.authors(id))
    }
}
