//! Folds events into what is true now. No I/O: the engine and every client run the same fold.

mod agent;
mod live;
mod pipeline;
mod process;
mod spend;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use agent::{Agent, ChecksGist, Contest, Headline, OpenCall};
pub use live::{InFlight, Live};
pub use pipeline::PipelineRun;
pub use process::Process;
pub use spend::Spend;
pub use timeline::Timeline;

use crate::protocol::*;

/// Small whatever the session's length: transcripts and digests stay in the store.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// The last event folded in.
    pub seq: Seq,
    pub updated_at: Millis,
    pub session: String,
    pub folder: PathBuf,
    /// The first thing that the user asked.
    pub title: String,
    pub controls: Controls,
    pub defaults: Option<Controls>,
    /// By [`AgentId::index`]. `main` is absent until there is something for it to do.
    pub agents: Vec<Agent>,
    /// What waits for the user's answer, oldest first.
    pub requests: BTreeMap<Seq, OpenAsk>,
    /// Subagents whose result is ready for a parent that has not had it yet.
    pub due: BTreeSet<AgentId>,
    pub allowed: Vec<String>,
    pub spend: Spend,
    pub pipelines: Vec<PipelineRun>,
    /// By [`ProcessId::index`].
    #[serde(default)]
    pub processes: Vec<Process>,
    /// The latest of the user's messages to the parent, or of their rewinds.
    pub turn: Seq,
    /// Whether the parent's model was last told that plan mode is on.
    pub told_of_plan_mode: bool,
    /// Subagents of which the parent knows nothing since a rewind.
    pub unknown_agents: BTreeSet<AgentId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenAsk {
    pub agent: AgentId,
    pub ask: Ask,
}

impl State {
    pub fn apply(&mut self, record: &Record) {
        let id = record.agent;
        self.seq = record.seq;
        self.updated_at = record.at;
        match &record.event {
            Event::SessionStarted { session, folder, .. } => {
                self.session.clone_from(session);
                self.folder.clone_from(folder);
            }
            Event::Moved(folder) => self.folder.clone_from(folder),
            Event::Controls(controls) => self.controls = controls.clone(),
            Event::Defaults(defaults) => self.defaults = Some(defaults.clone()),
            Event::AgentStarted(spec) => {
                self.agents.push(Agent::new(id, spec.clone(), record.at));
                self.name_after(&spec.title);
                if let Some(parent) = spec.parent.and_then(|parent| self.agent_mut(parent)) {
                    parent.children.push(id);
                }
                if let Some(Member { pipeline, step }) = spec.member {
                    self.pipelines[pipeline].steps[step].agents.push(id);
                }
            }
            Event::Mail { input, .. } => match input.source {
                Source::User => self.name_after(&input.text),
                Source::Result(from) => self.delivered(from),
                _ => {}
            },
            Event::MailTaken if id.is_main() => {
                self.told_of_plan_mode = self.controls.mode == Mode::Plan
            }
            Event::Message(message) => match &**message {
                Message::Tool(result) => self.close_call(id, result),
                Message::User(it) if id.is_main() && it.source == Source::User => {
                    self.turn = record.seq
                }
                _ => {}
            },
            Event::Rewound(rewound) => {
                self.turn = record.seq;
                if rewound.restores.conversation() {
                    self.told_of_plan_mode = rewound.told_of_plan_mode;
                    self.unknown_agents = rewound.unknown_agents.iter().copied().collect();
                }
            }
            Event::Restored(_) => _ = self.due.remove(&id),
            Event::Usage { usage, .. } | Event::Spent { usage, .. } => self.charge(id, usage),
            Event::Asked(ask) => {
                self.requests.insert(record.seq, OpenAsk { agent: id, ask: ask.clone() });
            }
            Event::Answered { request, answer } => {
                let asked = self.requests.remove(request).map(|it| it.ask);
                if let (Some(Ask::Denied(call)), Some(Answer::Approve(_))) = (asked, answer) {
                    self.agents[id.index()].allowed_calls.push(call);
                }
            }
            Event::Revoked(rule) => self.allowed.retain(|it| it != rule),
            Event::Allowed(rules) => self.allowed.extend_from_slice(rules),
            Event::Pipeline { number, progress } => {
                if let Progress::Started(plan) = progress {
                    self.name_after(format!("{} {}", plan.name, plan.input).trim());
                }
                PipelineRun::apply(&mut self.pipelines, *number, progress);
            }
            Event::Process { id, change } => {
                Process::apply(&mut self.processes, *id, change, record)
            }
            Event::SetAside(heir) => self.pass_on(id, *heir),
            Event::Report(_) | Event::Verdict { verdict: Verdict::Reject { .. }, .. }
                if self.agent(id).is_some_and(|it| it.contest == Some(Contest::SetAside)) => {}
            _ if self.agent(id).is_some_and(|agent| !agent.spec.reports_to_parent()) => {}
            Event::Report(report) if report.ending == Ending::Cancelled => _ = self.due.insert(id),
            Event::Report(_) | Event::Verdict { verdict: Verdict::SendBack { .. }, .. } => {
                self.due.remove(&id);
            }
            Event::Verdict { .. } => _ = self.due.insert(id),
            _ => {}
        }
        if let Some(agent) = self.agent_mut(id) {
            agent.apply(record);
        }
    }

    fn name_after(&mut self, text: &str) {
        if self.title.is_empty() {
            self.title = first_line(text, 80);
        }
    }

    fn charge(&mut self, id: AgentId, usage: &Usage) {
        self.spend.add(usage);
        let mut next = Some(id);
        while let Some(agent) = next.and_then(|id| self.agent_mut(id)) {
            agent.run_cost_usd += usage.cost_usd.unwrap_or_default();
            next = agent.spec.parent;
        }
    }

    fn delivered(&mut self, id: AgentId) {
        self.unknown_agents.remove(&id);
        self.due.remove(&id);
        if let Some(agent) = self.agent_mut(id) {
            agent.expected = false;
        }
    }

    /// Whoever waited for an attempt's result waits for this other one's.
    fn pass_on(&mut self, id: AgentId, heir: AgentId) {
        self.due.remove(&id);
        let Ok([attempt, heir]) = self.agents.get_disjoint_mut([id.index(), heir.index()]) else {
            return;
        };
        heir.expected |= std::mem::take(&mut attempt.expected);
        if let Some(call) = attempt.awaited_by.take() {
            (heir.awaited_by, heir.background) = (Some(call), attempt.background);
        }
    }

    fn close_call(&mut self, caller: AgentId, result: &ToolResult) {
        if let Some(delivered) = result.facts.delivers {
            self.delivered(delivered);
        }
        if let Some(child) = self.awaited_by(caller, &result.id).and_then(|it| self.agent_mut(it)) {
            child.awaited_by = None;
        }
    }

    /// How hard it reasons. Only the parent's effort can be switched while it works.
    pub fn effort(&self, id: AgentId) -> Option<String> {
        if id.is_main() { &self.controls.effort } else { &self[id].spec.effort }.clone()
    }

    /// The request for whose answer it waits.
    pub fn asking(&self, id: AgentId) -> Option<&Ask> {
        let own = self.requests.values().filter(|request| request.agent == id);
        own.map(|request| &request.ask).find(|ask| !ask.is_offer())
    }

    /// The subagent whose result this call is for.
    pub fn awaited_by(&self, caller: AgentId, call: &str) -> Option<AgentId> {
        let is_its = |&child: &AgentId| self[child].awaited_by.as_deref() == Some(call);
        self.agent(caller)?.children.iter().copied().rfind(is_its)
    }

    pub fn agent(&self, id: AgentId) -> Option<&Agent> {
        self.agents.get(id.index())
    }

    fn agent_mut(&mut self, id: AgentId) -> Option<&mut Agent> {
        self.agents.get_mut(id.index())
    }

    /// Whether nothing can follow from its result any more, but that its parent reads it again.
    pub fn is_settled(&self, id: AgentId) -> bool {
        let agent = &self[id];
        let is_judged =
            agent.headline.as_ref().is_some_and(|it| it.verdict.is_some() && it.files_changed == 0);
        is_judged
            && agent.status.is_over()
            && !self.due.contains(&id)
            && agent.awaited_by.is_none()
            && (agent.spec.member, agent.contest) == (None, None)
    }

    /// For an attempt that was set aside, the one that was not. Otherwise the agent itself.
    pub fn standing_for(&self, id: AgentId) -> AgentId {
        let mut all =
            [id].into_iter().chain(self[id].spec.attempts.into_iter().flat_map(Attempts::ids));
        all.find(|&it| self[it].contest != Some(Contest::SetAside)).unwrap_or(id)
    }

    /// The last one that the user asked for a second opinion on this result.
    pub fn reviewer_of(&self, subject: Subject) -> Option<&Agent> {
        let mut later = self.agents.get(subject.agent.index()..)?.iter();
        later.rfind(|agent| agent.spec.opinion_on == Some(subject))
    }

    pub fn subagents(&self) -> &[Agent] {
        self.agents.get(1..).unwrap_or_default()
    }

    /// The agent itself, then its parent, and so on up to `main`.
    pub fn lineage(&self, id: AgentId) -> impl Iterator<Item = &Agent> {
        std::iter::successors(self.agent(id), |agent| self.agent(agent.spec.parent?))
    }

    /// 0 for `main`, 1 for its own subagents.
    pub fn depth(&self, id: AgentId) -> usize {
        self.lineage(id).count().saturating_sub(1)
    }

    /// The agent and its descendants, each before its children.
    pub fn subtree(&self, id: AgentId) -> Vec<AgentId> {
        let (mut found, mut open) = (Vec::new(), vec![id]);
        while let Some(agent) = open.pop().and_then(|next| self.agent(next)) {
            found.push(agent.id);
            open.extend(agent.children.iter().rev());
        }
        found
    }

    /// What the agent and its descendants have spent.
    pub fn tree_spend(&self, id: AgentId) -> Spend {
        self.subtree(id).into_iter().map(|member| self[member].spend()).sum()
    }

    /// Tokens that the parent would carry had it done its subagents' work itself.
    pub fn kept_out_tokens(&self) -> u64 {
        self.subagents().iter().map(Agent::gathered_tokens).sum()
    }

    /// How many subagents are in this state.
    pub fn count(&self, status: Status) -> usize {
        self.subagents().iter().filter(|agent| agent.status == status).count()
    }

    /// Whether anything can still happen without the user.
    pub fn is_progressing(&self) -> bool {
        self.agents.iter().any(|it| {
            it.status == Status::Running || it.checking.is_some_and(|checks| checks.is_running)
        })
    }

    pub fn info(&self) -> SessionInfo {
        SessionInfo {
            id: self.session.clone(),
            title: self.title.clone(),
            folder: self.folder.clone(),
            updated_at: self.updated_at,
            live: false,
            running: self.agents.iter().filter(|agent| agent.status.is_at_work()).count(),
            to_review: self.count(Status::Held),
            cost_usd: self.spend.cost(),
        }
    }
}

/// For ids that came from this state. Use [`State::agent`] for any other.
impl std::ops::Index<AgentId> for State {
    type Output = Agent;

    fn index(&self, id: AgentId) -> &Agent {
        &self.agents[id.index()]
    }
}
