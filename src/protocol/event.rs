//! What happened in a session (stored), and what is happening (only shown).

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::*;

/// An event with its place and time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub seq: Seq,
    pub at: Millis,
    /// Events of the whole session carry `main`.
    pub agent: AgentId,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    SessionStarted {
        session: String,
        version: String,
        #[serde(with = "super::any_path")]
        folder: PathBuf,
    },
    /// The project's folder was renamed, and this is now the working folder.
    Moved(#[serde(with = "any_path")] PathBuf),
    Controls(Controls),
    /// What the settings files said. A control follows them again once they say something else.
    Defaults(Controls),
    /// Stored once for all the agents that share it.
    Preamble(Arc<Preamble>),
    AgentStarted(Arc<Spec>),
    Status {
        status: Status,
        reason: Option<String>,
        /// Of a pause.
        #[serde(default, skip_serializing_if = "is_default")]
        cause: Option<Cause>,
    },
    /// While its history held no reply, it was given these in place of those in its spec.
    Equipped {
        tools: Vec<String>,
        preamble: Seq,
    },
    /// From now on it uses this model.
    ModelChanged(String),
    /// Its parent's call of this id waits for its next result.
    Awaited(String),
    /// Its parent no longer waits for it.
    Backgrounded,
    /// A message that waits for the agent's next step. If it `wakes`, an idle agent starts.
    Mail {
        input: UserMessage,
        wakes: bool,
    },
    /// The agent took all its mail; the [`Event::Message`]s that follow hold it.
    MailTaken,
    /// Appended to the agent's history.
    Message(Arc<Message>),
    /// A call of the agent's last reply is past its checks and runs.
    CallStarted(String),
    Usage {
        model: String,
        usage: Usage,
        /// The model's context window, where known.
        window: Option<u64>,
    },
    /// What says nothing of its context: an external agent's turn, or a commit's message.
    Spent {
        model: String,
        usage: Usage,
    },
    /// An external agent's history is in this session of its program.
    ExternalSession(ExternalSession),
    /// As an external agent reports it.
    ContextUsed {
        tokens: u64,
        window: u64,
    },
    /// The agent's history starts anew with this summary. Its transcript stays.
    Compacted(Arc<Message>),
    /// This event's `seq` names the request.
    Asked(Ask),
    /// Without an answer, the request was withdrawn.
    Answered {
        request: Seq,
        answer: Option<Answer>,
    },
    /// Permission rules approved for the rest of the session.
    Allowed(Vec<String>),
    /// One of those no longer is.
    Revoked(String),
    /// This event's `seq` names the version.
    Report(Arc<Report>),
    /// The flags of its latest result, now that `stale` has been checked again.
    Rechecked(Vec<Flag>),
    Verdict {
        verdict: Verdict,
        /// False where the review policy let it through.
        by_user: bool,
    },
    /// The changes of its accepted result were taken back.
    Undone,
    /// The user went back. Unless only the files did, the parent's mail starts anew after it.
    Rewound(Arc<Rewound>),
    /// What that made of its latest result.
    Restored(Restored),
    /// `number` counts the session's pipelines from 0.
    Pipeline {
        number: usize,
        progress: Progress,
    },
    /// Its step's gate has run on its work.
    Gate(Arc<GateRun>),
    /// How its checks stand. `None` if they ended without a run, since none was needed or wanted.
    Checking(Option<Checking>),
    /// The project's checks have run on its work. For `main`, on the user's files as they are.
    Checked(Arc<Checked>),
    /// Whether other files would land now than its result's checks ran on.
    Outdated(bool),
    /// This attempt is out. Its parent gets the result of this other one in its place.
    SetAside(AgentId),
    /// The user's own command (`!`) has ended. The parent hears of it by mail.
    Ran {
        command: String,
        result: Box<ToolResult>,
    },
    /// News of a command that it has left running.
    Process {
        id: ProcessId,
        change: ProcessChange,
    },
    /// For the user alone; no model reads it.
    Notice {
        level: Level,
        text: String,
    },
}

impl Event {
    /// Mail from Outrider, which an agent reads whenever it next has something to do.
    pub fn news(text: &str) -> Self {
        let input = UserMessage::new(Source::Notice, format!("[Outrider] {text}"));
        Self::Mail { input, wakes: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// Stands for a call's id in the output of the user's own `!` command.
pub const USER_SHELL: &str = "!";

/// Work in flight, only for show: it may be merged or dropped, and an event supersedes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delta {
    Text(String),
    Reasoning(String),
    /// The model has begun to write a call of this tool.
    Calling(String),
    /// A running command's output, colours and all.
    Output {
        call: String,
        text: String,
    },
    /// There is more for [`Command::ProcessOutput`].
    Printed(ProcessId),
    /// The reply so far is void, and the request will be sent again.
    Retry {
        at: Millis,
        reason: String,
    },
}

/// A stretch of one agent's time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub phase: Activity,
    pub from: Millis,
    /// Absent while it lasts.
    pub to: Option<Millis>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Queued,
    Model,
    Tools,
    Subagents,
    User,
}
