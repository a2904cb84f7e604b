//! A client's commands: each becomes an action for the core, or is looked up.

use super::core::{Action, Input};
use super::resources::Question;
use super::review::Recheck;
use super::waiters::Waiter;
use super::{
    Audience, Caller, Engine, commit_message, context_use, export, guest, permissions, rewinds,
    sentence,
};
use crate::config;
use crate::policy::Rule;
use crate::protocol::*;
use crate::state::Timeline;
use crate::store::Store;
use crate::workplace::Workplaces;

/// The most events in one reply.
const MAX_PAGE: usize = 5000;

impl Engine {
    pub(super) fn obey(&mut self, caller: Caller, command: Command) {
        if let Some(fault) = self.journal.fault().filter(|_| command != Command::Stop) {
            return self.clients.reply(caller, Err(fault.to_owned()));
        }
        match self.try_obey(caller, command) {
            Ok(None) => {}
            Ok(Some(response)) => self.reply(caller, Ok(response)),
            Err(refusal) => self.reply(caller, Err(refusal)),
        }
    }

    /// `None` if the reply comes later.
    fn try_obey(&mut self, caller: Caller, command: Command) -> Result<Option<Response>, String> {
        let done = Some(Response::Done);
        match command {
            Command::Send { agent, text } => self.send(caller, agent, text),
            Command::Serve(call) => guest::serve(self, caller, call)?,
            Command::Abandon(call) => {
                self.guest.abandon(caller, call);
                return Ok(done);
            }
            Command::Launch(task) => self.launch(caller, *task),
            Command::Judge {
                agent,
                version,
                verdict: verdict @ Verdict::Accept { .. },
                skip_checks,
            } => {
                let agents = vec![agent];
                self.recheck(
                    agents.clone(),
                    caller,
                    Action::Accept { agents, version, verdict, skip_checks },
                )
            }
            Command::Judge { agent, version, verdict, .. } => {
                self.decline(caller, agent, version, verdict)?
            }
            Command::AcceptTogether { agents, skip_checks } => {
                let (version, verdict) = (None, Verdict::ACCEPT);
                self.recheck(
                    agents.clone(),
                    caller,
                    Action::Accept { agents, version, verdict, skip_checks },
                )
            }
            Command::Check { agents, pick } => {
                self.reload_if_changed();
                self.ensure_main();
                self.act(caller, Action::Check { agents, pick })
            }
            Command::EndChecks { agent, skip } => {
                self.act(caller, Action::EndChecks { agent, skip })
            }
            Command::AcceptClean => {
                self.recheck(self.core.acceptable_at_once(), caller, Action::AcceptClean)
            }
            Command::Rewind(wish) => rewinds::obey(self, caller, *wish, false)?,
            Command::Undo(id) => self.act(caller, Action::Undo(id)),
            Command::Answer { request, answer, rules } => {
                self.answer(caller, request, answer, rules)?
            }
            Command::Revoke(rule) => return permissions::revoke(self, rule).map(|()| done),
            Command::Comment { agent, note, comments } => {
                self.comment(caller, agent, &note, &comments)
            }
            Command::Committed(said) => {
                commit_message::note_commit(self, said);
                return Ok(done);
            }
            Command::Interrupt | Command::Cancel(AgentId::MAIN) => {
                std::mem::take(&mut self.interrupt).cancel();
                self.act(caller, Action::Cancel(AgentId::MAIN));
            }
            Command::Cancel(id) => self.act(caller, Action::Cancel(id)),
            Command::CancelAll => self.act(caller, Action::CancelAll),
            Command::WrapUp(id) => self.act(caller, Action::WrapUp(id)),
            Command::Background(id) => self.act(caller, Action::Background(id)),
            Command::Resume { agent, model } => self.resume(caller, agent, model)?,
            Command::Compact(id) => self.act(caller, Action::Compact(id)),
            Command::Pipeline { name, input } => self.start_pipeline(caller, name, input)?,
            Command::Retry(note) => {
                self.reload_if_changed();
                self.act(caller, Action::Retry(note))
            }

            Command::Shell(ref typed) if let Some(command) = without_ampersand(typed) => {
                self.start_for_user(caller, command)
            }
            Command::StopProcess(id) => return self.stop_for_user(id).map(|()| done),
            Command::OpenPort { id, port } => self.open_port(caller, id, port)?,
            Command::ProcessOutput { id, from } => self.show_output(caller, id, from)?,
            Command::Shell(command) => {
                self.run_shell(command);
                return Ok(done);
            }
            Command::Stop => {
                self.stop();
                return Ok(done);
            }
            Command::Set(control) => return self.set(control).map(|()| done),
            Command::Reload => return self.reload().map(|()| done),
            Command::Settle => self.settling.push(caller),

            Command::Transcript { agent, before, limit } => {
                let page = self.journal.store.transcript(agent, before, limit.min(MAX_PAGE));
                return page.map(Response::Records).map(Some).map_err(sentence);
            }
            Command::Events { after, limit } => {
                let page = self.journal.store.events(after, limit.min(MAX_PAGE));
                return page.map(Response::Records).map(Some).map_err(sentence);
            }
            Command::Folder { agent } => {
                let own = self
                    .state()
                    .agent(agent)
                    .map(|_| self.view(agent).folder)
                    .filter(|it| it.is_dir());
                return Ok(Some(Response::Folder(
                    own.unwrap_or_else(|| self.resources.setup.paths.cwd.clone()),
                )));
            }
            Command::Catalog => {
                self.reload_if_changed();
                return Ok(Some(Response::Catalog(self.resources.listing())));
            }
            Command::Mcp => return Ok(Some(self.show_servers())),
            Command::Review { agent, version } => self.show_review(caller, agent, version)?,
            Command::SecondOpinion(id) => self.send_reviewer(caller, id)?,
            Command::ChangesSoFar(id) => self.show_changes_so_far(caller, id)?,
            Command::Checkpoints => self.read_store(caller, rewinds::checkpoints)?,
            Command::PreviewRewind(wish) => rewinds::obey(self, caller, *wish, true)?,
            Command::Changes(stretch) => {
                let from = if stretch == Stretch::Turn { self.state().turn } else { 0 };
                let changes = rewinds::with_log(self, move |places| places.changes_from(from));
                self.reply_after(caller, async {
                    changes.await.map(Response::Diff).map_err(sentence)
                });
            }
            Command::Uncommitted => {
                self.read_files_for(caller, |it| it.uncommitted().map(Response::Uncommitted))
            }
            Command::CommitDiff(files) => {
                self.read_files_for(caller, move |it| it.commit_diff(&files).map(Response::Diff))
            }
            Command::DraftCommit(files) => commit_message::draft(self, caller, files)?,
            Command::Context(id) => context_use::show(self, caller, id)?,
            Command::Permissions => return permissions::list(self).map(Response::Rules).map(Some),
            Command::Timeline => self.read_store(caller, timeline)?,
            Command::Export => {
                self.read_store(caller, |store| export::markdown(store).map(Response::Text))?
            }
            Command::Memories => {
                self.reply_after(caller, self.memory.with(|it| it.list().map(Response::Memories)))
            }
            Command::Forget(id) => {
                self.reply_after(
                    caller,
                    self.memory.with(move |it| it.forget(id).map(|()| Response::Done)),
                );
            }
        }
        Ok(None)
    }

    /// The core answers the caller.
    pub(super) fn act(&mut self, caller: Caller, action: Action) {
        let ticket = self.waiters.add(Waiter::Client(caller));
        self.feed(Input::Act(ticket, action));
    }

    pub(super) fn reply(&mut self, caller: Caller, reply: Result<Response, String>) {
        self.waiters.replies.push((caller, reply));
    }

    pub(super) fn reply_after(
        &mut self,
        caller: Caller,
        work: impl Future<Output = Result<Response, String>> + Send + 'static,
    ) {
        self.after(work, move |engine, reply| engine.reply(caller, reply));
    }

    fn read_store(
        &mut self,
        caller: Caller,
        read: fn(&mut Store) -> anyhow::Result<Response>,
    ) -> Result<(), String> {
        let reading = self.journal.reader().map_err(sentence)?.aside(read);
        self.reply_after(caller, async { reading.await.map_err(sentence) });
        Ok(())
    }

    fn read_files_for(
        &mut self,
        caller: Caller,
        read: impl FnOnce(&Workplaces) -> anyhow::Result<Response> + Send + 'static,
    ) {
        let reading = self.places.clone().aside(read);
        self.reply_after(caller, async { reading.await.map_err(sentence) });
    }

    /// Acts once these results' flags say whether the files that they cite have changed since.
    fn recheck(&mut self, ids: Vec<AgentId>, caller: Caller, action: Action) {
        self.reload_if_changed();
        let rechecks: Vec<_> = ids.into_iter().filter_map(|id| Recheck::new(self, id)).collect();
        if rechecks.is_empty() {
            return self.act(caller, action);
        }
        let run = move || Vec::from_iter(rechecks.into_iter().map(|it| it.run().0));
        self.after(crate::tools::blocking(run), move |engine, inputs| {
            inputs.into_iter().for_each(|input| engine.feed(input));
            engine.act(caller, action);
        });
    }

    fn answer(
        &mut self,
        caller: Caller,
        request: Seq,
        answer: Answer,
        rules: Option<Vec<String>>,
    ) -> Result<(), String> {
        let (ask, paths) =
            (self.core.request(request)?.ask.clone(), self.resources.setup.paths.clone());
        if let Some(question) = self.resources.questions.remove(&request) {
            self.record(AgentId::MAIN, Event::Answered { request, answer: Some(answer.clone()) });
            let is_new = question.remember(&paths, &answer).map_err(sentence)?;
            return match is_new.then(|| self.reload()).transpose().map(|_| question)? {
                Question::Command(_, Some((name, input))) if is_new => {
                    self.start_pipeline(caller, name, input)
                }
                _ => {
                    self.reply(caller, Ok(Response::Done));
                    Ok(())
                }
            };
        }
        let mut words = String::new();
        let offered = ask.approval().map(|it| it.rules.clone()).unwrap_or_default();
        let rules = rules.filter(|_| !offered.is_empty()).unwrap_or(offered);
        rules.iter().try_for_each(|rule| rule.parse::<Rule>().map(drop))?;
        match (&ask, &answer) {
            (_, Answer::Approve(Lasting::Project)) if !rules.is_empty() => {
                config::allow_in_project(&paths, &rules).map_err(sentence)?;
            }
            (Ask::Install(install), Answer::Approve(_)) => self.run_shell(install.command.clone()),
            (Ask::Trust(items), Answer::Approve(_)) => {
                config::trust(&paths, items).map_err(sentence)?;
                self.record(AgentId::MAIN, Event::Answered { request, answer: Some(answer) });
                return self.reload().map(|()| self.reply(caller, Ok(Response::Done)));
            }
            (Ask::Borrow(items), _) => {
                config::Consent::save(&paths, items, matches!(answer, Answer::Approve(_)))
                    .map_err(sentence)?;
                self.record(AgentId::MAIN, Event::Answered { request, answer: Some(answer) });
                return self.reload().map(|()| self.reply(caller, Ok(Response::Done)));
            }
            (Ask::Plan, Answer::Deny(note) | Answer::Text(note)) => words.clone_from(note),
            _ => {}
        }
        self.act_with_files(caller, AgentId::MAIN, words, move |files| Action::Answer {
            request,
            answer,
            rules,
            files,
        });
        Ok(())
    }

    fn resume(
        &mut self,
        caller: Caller,
        agent: Option<AgentId>,
        model: Option<String>,
    ) -> Result<(), String> {
        let ids = self.core.resumable(agent)?;
        self.reload_for(&ids)?;
        for (id, wish) in ids.into_iter().filter_map(|id| Some((id, model.clone()?))) {
            match id.is_main() {
                true => self.set(Control::Model(wish))?,
                false => {
                    _ = self.record(
                        id,
                        Event::ModelChanged(self.resources.usable_model(
                            &wish,
                            self.state(),
                            id,
                        )?),
                    )
                }
            }
        }
        self.act(caller, Action::Resume(agent));
        Ok(())
    }

    fn start_pipeline(
        &mut self,
        caller: Caller,
        name: String,
        input: String,
    ) -> Result<(), String> {
        self.reload_if_changed();
        let command = match self.resources.plan_pipeline(self.core.state(), &name, input.clone())? {
            Ok(plan) => {
                self.ensure_main();
                self.act(caller, Action::StartPipeline(plan));
                return Ok(());
            }
            Err(command) => command,
        };
        let word = command.word();
        if self.core.audience() != Audience::Screen {
            let remedy = command.remedy(&self.resources.setup.paths.cwd);
            return Err(format!(
                "this pipeline's gate runs the project's {word} command, and none is confirmed; {remedy}"
            ));
        }
        self.ask_user(Question::Command(command, Some((name, input))));
        let said = format!("Confirm the {word} command in the inbox, and the pipeline starts.");
        self.reply(caller, Ok(Response::Text(said)));
        Ok(())
    }

    pub(super) fn ask_user(&mut self, question: Question) {
        self.ensure_main();
        let request =
            self.record(AgentId::MAIN, Event::Asked(question.ask(&self.resources.setup.paths)));
        self.resources.questions.insert(request, question);
    }
}

fn timeline(store: &mut Store) -> anyhow::Result<Response> {
    let mut timeline = Timeline::default();
    store.scan(0, |record| timeline.apply(record))?;
    Ok(Response::Timeline(timeline.finish()))
}
