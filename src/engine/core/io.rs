//! All that goes into the core, and all that comes out.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Options, Past};
use crate::host::{End, Permit, Query};
use crate::protocol::*;
use crate::workplace::{CandidatePart, MergeOrder, Merged, RewindOrder};

/// Stands for someone who waits. Each is answered exactly once, unless the engine stops first.
pub type Ticket = u64;

pub enum Input {
    /// A new engine has the session. It takes over from the last one, which may have crashed.
    Opened,
    /// The settings are in, so that work can go on.
    Ready,
    Options(Options),
    /// What the settings files say of the controls.
    Defaults(Controls),
    Controls(Controls),
    /// Something that needs no decision, such as a model's reply or a notice.
    Record(AgentId, Event),
    /// From the user.
    Act(Ticket, Action),
    /// A parent in another tool has made calls, which wait for a runner.
    GuestCalls,
    Stop,
    /// Slots are given out only now, so that those freed in a batch are there for it.
    EndOfBatch,

    /// From an agent's runner.
    Call(AgentId, Ticket, Call),
    Finished(AgentId, End),

    /// For an agent, or else for the user.
    StartProcess {
        agent: Option<AgentId>,
        command: String,
        private: bool,
    },
    StopProcess(ProcessId, ProcessEnd),

    // What came of an effect.
    ProcessChanged(ProcessId, ProcessChange),
    ProcessExited {
        id: ProcessId,
        end: ProcessEnd,
        last_lines: String,
    },
    Drafted(Box<LaunchOrder>, Result<Vec<Draft>, String>),
    Examined(AgentId, Result<Box<Examined>, String>),
    GateRan(AgentId, GateRun),
    ChecksEnded(u64, CheckEnd),
    /// Whether other files would land now than those of the checks in this event.
    Compared {
        agent: AgentId,
        checks: Seq,
        is_outdated: bool,
    },
    /// The flags of a result, with `stale` checked just now.
    Rechecked {
        agent: AgentId,
        version: Seq,
        flags: Vec<Flag>,
    },
    Merged(Result<Merged, String>),
    /// With the reports that the core [lacks](super::Core::reports_for_rewind).
    Rewound(Result<RewindFiles, String>, Vec<(AgentId, Arc<Report>)>),
    TreePrepared(usize, Result<(), String>),
    ItemsListed(Member, Result<Vec<String>, String>),
}

/// A [`Command`] that changes the session, with what had to be read for it.
pub enum Action {
    Send {
        to: AgentId,
        message: UserMessage,
        files: Attachments,
    },
    /// `context` is what hooks add to the user's words.
    Launch {
        task: Box<Task>,
        files: Attachments,
        context: String,
    },
    /// Several are accepted whole, and as one.
    Accept {
        agents: Vec<AgentId>,
        version: Option<Seq>,
        verdict: Verdict,
        skip_checks: bool,
    },
    /// A send-back or a reject.
    Decline {
        agent: AgentId,
        version: Option<Seq>,
        verdict: Verdict,
        files: Attachments,
    },
    Check {
        agents: Vec<AgentId>,
        pick: Option<Pick>,
    },
    EndChecks {
        agent: AgentId,
        skip: bool,
    },
    Undo(AgentId),
    Rewind(Box<Past>),
    AcceptClean,
    Answer {
        request: Seq,
        answer: Answer,
        /// What a lasting approval allows.
        rules: Vec<String>,
        files: Attachments,
    },
    Cancel(AgentId),
    CancelAll,
    WrapUp(AgentId),
    Background(AgentId),
    /// One agent, or all.
    Resume(Option<AgentId>),
    Compact(AgentId),
    StartPipeline(Arc<Pipeline>),
    Retry(String),
}

impl Action {
    pub(super) fn only_stops(&self) -> bool {
        matches!(self, Self::Cancel(_) | Self::CancelAll | Self::EndChecks { skip: false, .. })
    }
}

/// The files that the user's words name with `@`.
#[derive(Debug, Clone, Default)]
pub struct Attachments {
    pub text: String,
    pub images: Vec<Image>,
}

impl Attachments {
    pub fn add_to(self, mut message: UserMessage) -> UserMessage {
        message.attached += &self.text;
        message.images.extend(self.images);
        message
    }
}

/// A [`Request`](crate::host::Request) that needs a decision.
pub enum Call {
    Step,
    Begin {
        call: String,
        durable: bool,
    },
    ReadMail,
    Ask {
        call: String,
        ask: Ask,
    },
    Withdraw(String),
    /// To continue a subagent, the task's model must be a full name already.
    Delegate {
        call: String,
        task: Box<Task>,
    },
    Collect {
        call: String,
        query: Query,
        /// The report that it asks for, if the core no longer holds that.
        settled: Option<Arc<Report>>,
    },
}

#[derive(Default)]
pub struct Output {
    pub records: Vec<Record>,
    /// To be performed in this order, and only once the records are stored.
    pub effects: Vec<Effect>,
}

pub enum Effect {
    Answer(Ticket, Result<Payload, String>),
    /// Turn a task into an agent's prompt, tools and rights. Comes back as [`Input::Drafted`].
    Draft(Box<LaunchOrder>),
    /// Give the agent a runner. Comes back as [`Input::Finished`].
    Start(AgentId),
    /// Ask its runner or its gate to end.
    Cancel(AgentId),
    /// Freeze its changes and check its claims. Comes back as [`Input::Examined`].
    Examine(AgentId, Box<Report>),
    /// Comes back as [`Input::GateRan`].
    RunGate {
        agent: AgentId,
        command: String,
        variables: Vec<(&'static str, String)>,
    },
    /// Comes back as [`Input::ChecksEnded`], also after a stop.
    Check(Box<CheckOrder>),
    StopChecks(u64),
    /// One at a time. Comes back as [`Input::Merged`].
    Merge(Box<MergeOrder>),
    /// Never beside a merge. Comes back as [`Input::Rewound`].
    Rewind(Box<RewindOrder>),
    /// Its result has had a final verdict: release or drop what waited for that.
    Tidy {
        agent: AgentId,
        accepted: bool,
        removes_worktree: bool,
    },
    /// Comes back as [`Input::ProcessExited`], also after a stop.
    StartProcess(ProcessId),
    StopProcess(ProcessId),
    /// The user is being asked this.
    Notify(AgentId, Ask),
    /// These come back as [`Input::TreePrepared`] and [`Input::ItemsListed`].
    PrepareTree(usize),
    ListItems(Member),
    RemoveTree(usize),
}

pub enum Payload {
    Done,
    Permit(Result<Permit, Pause>),
    /// The call may run once the store is safe from a power cut too.
    Durable,
    Answer(Answer),
    Result(Box<ToolResult>),
    Response(Response),
}

pub struct LaunchOrder {
    pub parent: AgentId,
    pub task: Task,
    pub origin: Origin,
}

/// Who asks for a subagent.
pub enum Origin {
    Call {
        call: String,
        ticket: Ticket,
    },
    User {
        ticket: Ticket,
        files: Attachments,
        context: String,
    },
    Step(Member),
    /// To hold the changes of this pipeline.
    Landing(usize),
}

impl Origin {
    pub fn launcher(&self) -> Launcher {
        match self {
            Self::Call { .. } => Launcher::Model,
            Self::User { .. } => Launcher::User,
            Self::Step(_) | Self::Landing(_) => Launcher::Pipeline,
        }
    }
}

/// The next agent, or one of the next attempts, made from the state as it is. Nothing else may be
/// launched before it.
pub struct Draft {
    pub spec: Spec,
    pub brief: UserMessage,
}

pub struct Examined {
    pub report: Report,
    /// A file that it changes in its worktree, and could not have changed in place unasked.
    pub unapproved: Option<PathBuf>,
}

pub struct CheckOrder {
    pub number: u64,
    /// In whose pane they show.
    pub agent: AgentId,
    pub commands: Vec<String>,
    pub parts: Vec<CandidatePart>,
    pub destination: Place,
    /// A state of the files that needs no new run.
    pub known: Option<String>,
    pub tries_tests: bool,
    /// The user lets them run without a sandbox.
    pub is_approved: bool,
}

pub enum CheckEnd {
    Ran(Checked),
    /// The state is the known one.
    Unchanged,
    NeedsApproval(Approval),
    Conflict(String),
    Failed(String),
}
