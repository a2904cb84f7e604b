//! What is true now of one agent.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Spend;
use crate::protocol::*;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub id: AgentId,
    pub spec: Arc<Spec>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub children: Vec<AgentId>,
    pub model: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub background: bool,
    /// The id of its parent's call that waits for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaited_by: Option<String>,
    /// Its parent's model has asked for a result that it has not had yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected: bool,
    pub status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Why it is paused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<Cause>,
    /// When it entered this status.
    pub since: Millis,
    /// When its last event happened.
    pub active_at: Millis,
    worked: Millis,
    /// Those that have no result yet.
    pub open_calls: Vec<OpenCall>,
    pub calls_made: u32,
    pub has_history: bool,
    /// The last event after which its history had no open call. A fork starts there.
    pub settled_at: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mail: Vec<Mail>,
    pub spend_by_model: BTreeMap<String, Spend>,
    /// What it and its descendants have cost since its last result.
    #[serde(default)]
    pub run_cost_usd: f64,
    /// The size of its last request and reply.
    pub context_tokens: u64,
    first_context_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: Option<u64>,
    /// How often its gate or its checks have failed since its last result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_runs: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checking: Option<Checking>,
    /// Absent unless it is an attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contest: Option<Contest>,
    /// Its latest result.
    pub headline: Option<Headline>,
    /// Since the last result that was accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub had_changes_rejected: bool,
    /// Calls that it was denied in the background, and may make until its next result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_calls: Vec<Approval>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub external_session: Option<ExternalSession>,
    /// The user's words at each send-back that led to its latest result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub send_backs: Vec<String>,
    /// Its own list of steps, in this run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub todo: Vec<Todo>,
}

/// How an attempt stands among the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contest {
    Open,
    Won,
    SetAside,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    pub id: String,
    pub name: String,
    pub subject: String,
    pub started: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    pub input: UserMessage,
    pub wakes: bool,
}

/// As much of a [`Report`] as a pane or a list shows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Headline {
    pub version: Seq,
    pub result: Outcome,
    pub ending: Ending,
    pub tldr: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub flags: Vec<Flag>,
    pub citations_seen: usize,
    pub files_changed: usize,
    pub added: u32,
    pub removed: u32,
    pub verdict: Option<Verdict>,
    /// The event that gave it.
    pub judged_at: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    pub undone: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Option<ChecksGist>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ChecksGist {
    /// The event that holds them: the report, or a later run.
    pub event: Seq,
    /// Of the worst check, when they ran.
    pub outcome: CheckState,
    pub is_outdated: bool,
    pub tests_fail_without_change: Option<bool>,
}

impl ChecksGist {
    fn of(checked: &Checked, event: Seq) -> Self {
        let Checked { tests_fail_without_change, .. } = *checked;
        Self { event, outcome: checked.state(), is_outdated: false, tests_fail_without_change }
    }

    pub fn state(self) -> CheckState {
        if self.is_outdated { CheckState::OutOfDate } else { self.outcome }
    }
}

impl Agent {
    pub(super) fn new(id: AgentId, spec: Arc<Spec>, at: Millis) -> Self {
        Self {
            id,
            children: Vec::new(),
            model: spec.model.clone(),
            background: spec.background,
            awaited_by: None,
            expected: false,
            settled_at: 0,
            status: if id.is_main() { Status::Done } else { Status::Queued },
            reason: None,
            cause: None,
            since: at,
            active_at: at,
            worked: 0,
            open_calls: Vec::new(),
            calls_made: 0,
            has_history: false,
            mail: Vec::new(),
            spend_by_model: BTreeMap::new(),
            run_cost_usd: 0.0,
            context_tokens: 0,
            first_context_tokens: 0,
            window: None,
            failed_runs: 0,
            checking: None,
            contest: spec.attempts.map(|_| Contest::Open),
            headline: None,
            had_changes_rejected: false,
            allowed_calls: Vec::new(),
            external_session: None,
            send_backs: Vec::new(),
            todo: Vec::new(),
            spec,
        }
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::Status { status, reason, cause } => {
                self.cause = *cause;
                // The time between a crash and the next start was not spent working.
                let end = if *status == Status::Interrupted { self.active_at } else { record.at };
                self.worked = self.elapsed(end);
                (self.status, self.reason, self.since) = (*status, reason.clone(), record.at);
            }
            Event::Equipped { tools, preamble } => {
                let spec = Arc::make_mut(&mut self.spec);
                (spec.grant.tools, spec.preamble) = (tools.clone(), *preamble);
            }
            Event::ModelChanged(model) => self.model.clone_from(model),
            Event::Awaited(call) => {
                (self.awaited_by, self.background, self.expected) =
                    (Some(call.clone()), false, true);
            }
            Event::Backgrounded => self.background = true,
            Event::Mail { input, wakes } => {
                self.mail.push(Mail { input: input.clone(), wakes: *wakes });
            }
            Event::MailTaken => self.mail = Vec::new(),
            Event::Message(message) => self.follow_calls(message),
            Event::CallStarted(id) => {
                if let Some(call) = self.open_calls.iter_mut().find(|call| call.id == *id) {
                    call.started = true;
                }
            }
            Event::Usage { model, usage, window } => {
                self.spend_by_model.entry(model.clone()).or_default().add(usage);
                self.measure(usage.input_tokens, usage.input_tokens + usage.output_tokens, *window);
                // Its program knows nothing of this reply.
                self.external_session = None;
            }
            Event::Spent { model, usage } => {
                self.spend_by_model.entry(model.clone()).or_default().add(usage)
            }
            Event::ExternalSession(session) => self.external_session = Some(session.clone()),
            Event::ContextUsed { tokens, window } => self.measure(*tokens, *tokens, Some(*window)),
            Event::Compacted(_) => self.context_tokens = 0,
            Event::Gate(gate) => self.failed_runs += u32::from(!gate.passed()),
            Event::Checking(checking) => self.checking = *checking,
            Event::Checked(checked) => {
                self.checking = None;
                match self.headline.as_mut().filter(|it| Some(it.version) == checked.version) {
                    Some(headline) => {
                        headline.flags = checked.among(&headline.flags);
                        headline.checks = Some(ChecksGist::of(checked, record.seq));
                    }
                    None => self.failed_runs += u32::from(checked.state() == CheckState::Failed),
                }
            }
            Event::Outdated(is_outdated) => {
                if let Some(checks) = self.headline.as_mut().and_then(|it| it.checks.as_mut()) {
                    checks.is_outdated = *is_outdated;
                }
            }
            Event::SetAside(_) => self.contest = Some(Contest::SetAside),
            Event::Report(report) => {
                if self
                    .headline
                    .as_ref()
                    .is_some_and(|it| !matches!(it.verdict, None | Some(Verdict::SendBack { .. })))
                {
                    self.send_backs.clear();
                }
                self.todo = Vec::new();
                (self.headline, self.failed_runs) = (Some(Headline::of(report, record.seq)), 0);
                (self.run_cost_usd, self.allowed_calls) = Default::default();
            }
            Event::Verdict { verdict, .. } => {
                if let Verdict::SendBack { note, comments } = verdict {
                    self.send_backs.push(clip(&(note.trim().to_owned() + &quoted(comments)), 2000));
                }
                if let Some(headline) = &mut self.headline {
                    (headline.verdict, headline.undone) = (Some(verdict.clone()), false);
                    headline.judged_at = record.seq;
                    self.had_changes_rejected &= !headline.is_accepted();
                    if headline.is_accepted() {
                        self.contest = self.contest.map(|_| Contest::Won);
                    }
                    self.had_changes_rejected |=
                        matches!(verdict, Verdict::Reject { .. }) && headline.files_changed > 0;
                }
            }
            Event::Rechecked(flags) => {
                if let Some(headline) = &mut self.headline {
                    headline.flags.clone_from(flags);
                }
            }
            Event::Rewound(rewound) if rewound.restores.conversation() => {
                (self.mail, self.open_calls, self.external_session) = Default::default();
                self.context_tokens = rewound.context_tokens;
            }
            Event::Restored(Restored { verdict, judged_at, undone, expected }) => {
                (self.expected, self.awaited_by) = (*expected, None);
                if let Some(it) = &mut self.headline {
                    (it.verdict, it.judged_at, it.undone) = (verdict.clone(), *judged_at, *undone);
                }
            }
            Event::Undone => {
                if let Some(headline) = &mut self.headline {
                    headline.undone = true;
                }
            }
            _ => {}
        }
        if self.open_calls.is_empty() {
            self.settled_at = record.seq;
        }
        self.active_at = record.at;
    }

    fn measure(&mut self, request: u64, with_reply: u64, window: Option<u64>) {
        (self.context_tokens, self.window) = (with_reply, window);
        if self.first_context_tokens == 0 {
            self.first_context_tokens = request;
        }
    }

    fn follow_calls(&mut self, message: &Message) {
        self.has_history = true;
        match message {
            Message::Assistant(reply) => {
                let open = |call: &ToolCall| OpenCall {
                    id: call.id.clone(),
                    name: call.name.clone(),
                    subject: call.subject(),
                    started: false,
                };
                // An external agent may begin a call before its last one has ended.
                self.open_calls.extend(reply.calls().map(open));
                self.calls_made += reply.calls().count() as u32;
            }
            Message::Tool(result) => {
                self.open_calls.retain(|call| call.id != result.id);
                if let Some(todo) = &result.facts.todo {
                    self.todo.clone_from(todo);
                }
                // It fetched the result itself, so the copy in its mail would be a repeat.
                if let Some(from) = result.facts.delivers {
                    self.mail.retain(|mail| mail.input.source != Source::Result(from));
                }
                if let Some(ended) = result.facts.ended {
                    self.mail.retain(|mail| mail.input.cue != Some(Cue::Ended(ended)));
                }
            }
            Message::User(_) => {}
        }
    }

    /// The time that it has spent at work, queueing aside.
    pub fn elapsed(&self, now: Millis) -> Millis {
        let counting = matches!(self.status, Status::Running | Status::Waiting);
        self.worked + if counting { now.saturating_sub(self.since) } else { 0 }
    }

    /// Such as `3 of 7: Mend the parser`.
    pub fn progress(&self) -> Option<String> {
        let place = |state| self.todo.iter().position(|item| item.state == state);
        let at = place(TodoState::Doing)
            .or(place(TodoState::Pending))
            .filter(|_| self.status.is_at_work())?;
        Some(format!("{} of {}: {}", at + 1, self.todo.len(), first_line(&self.todo[at].text, 60)))
    }

    /// Its latest.
    pub fn result(&self) -> Option<Subject> {
        Some(Subject { agent: self.id, version: self.headline.as_ref()?.version })
    }

    pub fn spend(&self) -> Spend {
        self.spend_by_model.values().copied().sum()
    }

    pub(super) fn gathered_tokens(&self) -> u64 {
        self.context_tokens.saturating_sub(self.first_context_tokens)
    }
}

impl Headline {
    pub fn of(report: &Report, version: Seq) -> Self {
        let digest = &report.digest;
        let parts = [&digest.tldr, &digest.summary, &digest.blockers, &digest.details];
        let is_fence = |line: &str| line.starts_with("```") || line.starts_with("~~~");
        let mut lines = parts.into_iter().flat_map(|part| part.lines()).map(str::trim);
        let gist = lines.find(|line| line.contains(char::is_alphanumeric) && !is_fence(line));
        let files = report.changes.as_ref().map_or(&[][..], |changes| &changes.files);
        let seen = |citation: &&Citation| citation.seen_by.is_some() && citation.fault.is_none();
        Self {
            version,
            result: digest.result,
            ending: report.ending,
            tldr: gist.map(|gist| first_line(gist, 240)).unwrap_or_default(),
            flags: report.flags.clone(),
            citations_seen: report.citations.iter().filter(seen).count(),
            files_changed: files.len(),
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
            verdict: None,
            judged_at: 0,
            undone: false,
            checks: report.checked.as_deref().map(|checked| ChecksGist::of(checked, version)),
        }
    }

    /// A success with no flags.
    pub fn is_clean(&self) -> bool {
        self.result == Outcome::Success && self.flags.is_empty()
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Accept { .. }))
    }

    /// The branch that its changes were accepted onto.
    pub fn branch(&self) -> Option<&NewBranch> {
        self.verdict.as_ref()?.branch()
    }

    /// Whether an accept has put its changes into the files, and they are still there.
    pub fn has_landed(&self) -> bool {
        self.is_accepted() && !self.undone && self.branch().is_none()
    }

    pub fn is_reverted(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Reject { revert: true, .. }))
    }
}
