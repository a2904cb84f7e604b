//! Every decision of a session. An [`Input`] goes in; events and [`Effect`]s come out.
//!
//! It has no store, clock, file or task, so the same inputs always give the same session.
//! `phase.rs` has each agent's life as a table, and the other files say when it moves.

mod accepts;
mod attempts;
mod branches;
mod check_queue;
mod checks;
mod control;
mod delivery;
mod hazards;
mod inbox;
mod io;
mod launch;
mod mail;
mod phase;
mod pipelines;
mod places;
mod processes;
mod results;
mod rewind;
mod runs;
mod scheduler;
mod second_opinion;
#[cfg(test)]
mod sim;
mod slots;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use delivery::output_room;
pub use io::*;
pub use phase::{On, Phase};
pub use places::Needs;
pub use rewind::Past;

use crate::protocol::*;
use crate::state::{Agent, State};
use runs::Run;
use scheduler::Scheduler;

/// Whom an engine was started for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Audience {
    /// Requests wait in the inbox, whether or not a screen is attached just now.
    Screen,
    /// There is nobody to ask.
    Script,
    /// Only verdicts are taken: no agent runs.
    Verdicts,
}

/// What the core must know of the settings, beyond the session's [`Controls`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    /// Whether an agent that was launched in the background may ask for an approval.
    pub background_asks: bool,
    /// The context window of the parent's model, where it is known.
    pub parents_window: Option<u64>,
    /// How often a failed check goes back to its subagent, and how many may run at once.
    pub check_retries: u32,
    pub check_slots: usize,
    /// How many subagents may be external agents at once.
    pub external: usize,
    /// What one run of a subagent may cost, with its own subagents, before it is wrapped up.
    pub agent_cost_usd: Option<f64>,
    /// The project's commands that are set, by their names in a gate.
    pub commands: BTreeMap<String, String>,
}

pub struct Core {
    audience: Audience,
    options: Options,
    state: State,
    /// By [`AgentId::index`]. Only [`Core::shift`] changes one.
    phases: Vec<Phase>,
    /// Of each agent whose phase [has a run](Phase::has_run).
    runs: BTreeMap<AgentId, Run>,
    scheduler: Scheduler,
    /// Each subagent's latest, unless it [is settled](State::is_settled). Most are, in a long session.
    reports: BTreeMap<AgentId, Arc<Report>>,
    checks: check_queue::CheckQueue,
    /// The sets of attempts, each by its first, in which one has moved during this batch.
    contests: BTreeSet<AgentId>,
    merges: accepts::Merges,
    /// Whether the first of those has been asked for.
    is_merging: bool,
    pipelines: pipelines::Pipelines,
    rewinding: Option<rewind::Rewinding>,
    is_stopping: bool,
    /// The time of the step under way, and what it has produced.
    now: Millis,
    output: Output,
}

impl Core {
    /// From what was stored. Its first input must be [`Input::Opened`].
    pub fn new(audience: Audience, state: State, reports: BTreeMap<AgentId, Arc<Report>>) -> Self {
        Self {
            audience,
            options: Options::default(),
            phases: state
                .agents
                .iter()
                .map(|agent| Phase::at_rest(agent.status, agent.cause))
                .collect(),
            runs: BTreeMap::new(),
            scheduler: Scheduler::default(),
            reports,
            checks: Default::default(),
            contests: BTreeSet::new(),
            merges: Default::default(),
            is_merging: false,
            pipelines: Default::default(),
            rewinding: None,
            is_stopping: false,
            now: state.updated_at,
            output: Output::default(),
            state,
        }
    }

    pub fn step(&mut self, now: Millis, input: Input) -> Output {
        self.now = now;
        match input {
            Input::Opened => self.take_over(),
            Input::Ready => self.carry_on(),
            Input::Options(options) => self.options = options,
            Input::Defaults(defaults) => self.follow_defaults(defaults),
            Input::Controls(controls) => self.set_controls(controls),
            Input::Record(id, event) => self.record_for(id, event),
            Input::Act(ticket, action) => self.act(ticket, action),
            Input::GuestCalls => self.start(AgentId::MAIN),
            Input::Stop => self.stop(),
            Input::EndOfBatch => {
                self.advance_rewind();
                if self.rewinding.is_none() {
                    self.choose_attempts();
                    self.advance_pipelines();
                }
                self.schedule_checks();
                self.schedule();
            }
            Input::Call(id, ticket, call) => self.serve(id, ticket, call),
            Input::Finished(id, end) => self.finish(id, end),
            Input::StartProcess { agent, command, private } => {
                self.start_process(agent, command, private)
            }
            Input::StopProcess(id, end) => self.stop_process(id, end),
            Input::ProcessChanged(id, change) => _ = self.change_process(id, change),
            Input::ProcessExited { id, end, last_lines } => {
                self.process_exited(id, end, &last_lines)
            }
            Input::Drafted(order, draft) => self.drafted(*order, draft),
            Input::Examined(id, examined) => self.examined(id, examined),
            Input::GateRan(id, run) => self.gate_ran(id, run),
            Input::ChecksEnded(number, end) => self.checks_ended(number, end),
            Input::Compared { agent, checks, is_outdated } => {
                let latest = self.state[agent].headline.as_ref().and_then(|it| it.checks);
                if latest.is_some_and(|it| it.event == checks) {
                    self.set_outdated(agent, is_outdated);
                }
            }
            Input::Rechecked { agent, version, flags } => self.rechecked(agent, version, flags),
            Input::Rewound(outcome, reports) => self.rewound(outcome, reports),
            Input::Merged(merged) => self.merged(merged),
            Input::TreePrepared(number, outcome) => self.tree_prepared(number, outcome),
            Input::ItemsListed(step, items) => self.items_listed(step, items),
        }
        std::mem::take(&mut self.output)
    }

    fn act(&mut self, ticket: Ticket, action: Action) {
        let done = |outcome: Result<(), String>| outcome.map(|()| Some(Response::Done));
        // `None` is answered once its effect has come back.
        let outcome = match action {
            _ if self.rewinding.is_some() && !action.only_stops() => {
                Err("a rewind is under way; try again once it is done".into())
            }
            Action::Rewind(past) => self.rewind(ticket, past).map(|()| None),
            Action::Send { to, message, files } => done(self.send(to, message, files)),
            Action::Launch { task, files, context } => {
                self.launch_for_user(ticket, *task, files, context)
            }
            Action::Accept { agents, version, verdict, skip_checks } => {
                self.accept(ticket, agents, version, verdict, skip_checks).map(|()| None)
            }
            Action::Decline { agent, version, verdict, files } => {
                self.decline(ticket, agent, version, verdict, files).map(|()| None)
            }
            Action::Check { agents, pick } => {
                self.check_for_user(ticket, agents, pick).map(|()| None)
            }
            Action::EndChecks { agent, skip } => done(self.end_checks(agent, skip)),
            Action::Undo(id) => self.undo(ticket, id).map(|()| None),
            Action::AcceptClean => Ok(Some(self.accept_clean())),
            Action::Answer { request, answer, rules, files } => {
                done(self.answer_request(request, answer, rules, files))
            }
            Action::Cancel(id) => done(self.cancel(id)),
            Action::CancelAll => Ok(Some(self.cancel_all())),
            Action::WrapUp(id) => done(self.wrap_up(id)),
            Action::Background(id) => done(self.background(id)),
            Action::Resume(id) => done(self.resume(id)),
            Action::Compact(id) => done(self.compact(id)),
            Action::StartPipeline(plan) => done(self.start_pipeline(plan)),
            Action::Retry(note) => done(self.retry_pipeline(&note)),
        };
        if let Some(outcome) = outcome.transpose() {
            self.answer(ticket, outcome.map(Payload::Response));
        }
    }

    fn serve(&mut self, id: AgentId, ticket: Ticket, call: Call) {
        if !self.phase(id).has_runner() {
            return self.answer(ticket, Err(runs::CANCELLED.into()));
        }
        match call {
            Call::Step => self.with_slot(id, ticket, slots::Wish::Step),
            Call::Begin { call, durable } => {
                self.with_slot(id, ticket, slots::Wish::Begin { call, durable })
            }
            Call::ReadMail => {
                self.take_mail(id);
                self.answer(ticket, Ok(Payload::Done));
            }
            Call::Ask { call, ask } => self.ask(id, ticket, call, ask),
            Call::Withdraw(call) => {
                self.withdraw(id, &call);
                self.answer(ticket, Ok(Payload::Done));
            }
            Call::Delegate { call, task } => self.delegate(id, ticket, call, *task),
            Call::Collect { call, query, settled } => {
                let child = query.agent;
                self.reports.extend(child.zip(settled));
                self.collect(id, ticket, call, query);
                child.into_iter().for_each(|child| self.forget_if_settled(child));
            }
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn audience(&self) -> Audience {
        self.audience
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    /// For ids that came from a client or a model.
    pub fn agent(&self, id: AgentId) -> Result<&Agent, String> {
        self.state.agent(id).ok_or_else(|| match self.state.subagents().len() {
            0 => format!("there is no {id}: no subagent has been launched"),
            last => format!("there is no {id}: the last subagent is a{last}"),
        })
    }

    pub fn report(&self, id: AgentId) -> Option<&Arc<Report>> {
        self.reports.get(&id)
    }

    fn record(&mut self, agent: AgentId, event: Event) -> Seq {
        match &event {
            Event::AgentStarted(_) => self.phases.push(Phase::Over),
            Event::Report(report) => _ = self.reports.insert(agent, report.clone()),
            Event::Checked(checked) if checked.version.is_some() => {
                let report = self.reports.get_mut(&agent).map(Arc::make_mut);
                report.into_iter().for_each(|report| report.adopt(checked.clone()));
            }
            _ => {}
        }
        let delivered = match &event {
            Event::Mail { input: UserMessage { source: Source::Result(from), .. }, .. } => {
                Some(*from)
            }
            Event::Message(message) if let Message::Tool(result) = &**message => {
                result.facts.delivers
            }
            _ => None,
        };
        let record = Record { seq: self.state.seq + 1, at: self.now, agent, event };
        self.state.apply(&record);
        self.output.records.push(record);
        delivered.into_iter().for_each(|id| self.forget_if_settled(id));
        self.state.seq
    }

    fn forget_if_settled(&mut self, id: AgentId) {
        if self.state.agent(id).is_some() && self.state.is_settled(id) {
            self.reports.remove(&id);
        }
    }

    fn record_for(&mut self, id: AgentId, event: Event) {
        let mut awaited = None;
        if let Event::Message(message) = &event
            && let Message::Tool(result) = &**message
        {
            self.scheduler.look_at(id);
            awaited = self.state.awaited_by(id, &result.id);
        }
        self.record(id, event);
        // A call that was cancelled has left its subagent's result behind.
        if let Some(child) = awaited.filter(|child| self.state.due.contains(child)) {
            self.deliver(child);
        }
    }

    fn notice(&mut self, agent: AgentId, level: Level, text: impl Into<String>) {
        self.record(agent, Event::Notice { level, text: text.into() });
    }

    fn perform(&mut self, effect: Effect) {
        self.output.effects.push(effect);
    }

    fn answer(&mut self, ticket: Ticket, answer: Result<Payload, String>) {
        self.perform(Effect::Answer(ticket, answer));
    }
}
