//! What clients ask of an engine, and what it answers.

use serde::{Deserialize, Serialize};

use super::*;

/// Each gets one reply: a [`Response`], or a sentence that says why not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Starts a turn, steers a busy agent or continues a finished one. `@path` attaches a file,
    /// and `/name arguments` runs a skill: a fork skill is answered by [`Response::Launched`].
    Send {
        agent: AgentId,
        text: String,
    },
    /// The user's own command (`!`). It runs unconfined, and the parent reads its output later.
    /// With a last `&` it becomes a process.
    Shell(String),
    StopProcess(ProcessId),
    /// Makes a process's port reachable on the user's machine. Answered by [`Response::Port`].
    OpenPort {
        id: ProcessId,
        port: u16,
    },
    /// Answered by [`Response::Launched`].
    Launch(Box<Task>),
    /// From `outrider mcp serve`, with a model's rights. Answered by [`Response::Text`].
    Serve(ServedCall),
    /// Nobody waits for the call with this ticket any more.
    Abandon(u64),
    /// Starts the pipeline of this name, or in this file.
    Pipeline {
        name: String,
        input: String,
    },
    /// Takes the latest halted pipeline on from the step at which it halted, with a note for it.
    Retry(String),
    /// Stops the parent's turn; its subagents go on in the background.
    Interrupt,
    /// Takes the agent's descendants too.
    Cancel(AgentId),
    CancelAll,
    WrapUp(AgentId),
    Background(AgentId),
    /// Carries on a paused or interrupted agent, or all of them, on another model if given.
    Resume {
        agent: Option<AgentId>,
        model: Option<String>,
    },
    Answer {
        request: Seq,
        answer: Answer,
        /// For a lasting approval, in the place of those that were offered.
        #[serde(default)]
        rules: Option<Vec<String>>,
    },
    /// Takes a permission rule or an added folder away.
    Revoke(ListedRule),
    /// Comments on work that has no result to judge.
    Comment {
        agent: AgentId,
        note: String,
        comments: Vec<Comment>,
    },
    /// The user has made the commit that this sentence describes.
    Committed(String),
    /// Refused if `version` is given and is not the latest, or already has this verdict.
    ///
    /// An accept first runs checks that are out of date, and is refused if one newly fails.
    Judge {
        agent: AgentId,
        version: Option<Seq>,
        verdict: Verdict,
        #[serde(default)]
        skip_checks: bool,
    },
    /// Accepts these results whole, after one check of them all.
    AcceptTogether {
        agents: Vec<AgentId>,
        skip_checks: bool,
    },
    /// Runs the checks on the user's files with these results, or with the picked part of one.
    /// Answered when they have ended.
    Check {
        agents: Vec<AgentId>,
        pick: Option<Pick>,
    },
    /// Ends an agent's checks. With `skip` its result goes on without them, and an accept that
    /// waits is carried out. Otherwise the result is held.
    EndChecks {
        agent: AgentId,
        skip: bool,
    },
    /// Accepts every held success without flags or changes.
    AcceptClean,
    Undo(AgentId),
    /// Answered by [`Response::Rewind`] once it is done.
    Rewind(Box<Rewind>),
    Set(Control),
    Compact(AgentId),
    /// Reads settings and keys again.
    Reload,
    /// Answered once nothing more can happen without the user.
    Settle,
    /// Interrupts all work and ends the engine.
    Stop,

    /// The agent's last `limit` events before `before`, oldest first.
    Transcript {
        agent: AgentId,
        before: Option<Seq>,
        limit: usize,
    },
    /// The session's first `limit` events after `after`.
    Events {
        after: Seq,
        limit: usize,
    },
    /// The latest version, unless one is named.
    Review {
        agent: AgentId,
        version: Option<Seq>,
    },
    /// Sends a reviewer into a held result's files. Answered by [`Response::Launched`].
    SecondOpinion(AgentId),
    /// What a subagent that is still at work has changed. Answered by [`Response::Diff`].
    ChangesSoFar(AgentId),
    /// Where an agent's files are: its worktree while that lasts, or else the checkout.
    Folder {
        agent: AgentId,
    },
    Checkpoints,
    PreviewRewind(Box<Rewind>),
    /// What agents and accepts have changed in the checkout.
    Changes(Stretch),
    /// The end of what a process has printed after this offset.
    ProcessOutput {
        id: ProcessId,
        from: u64,
    },
    Uncommitted,
    /// What a commit of these files would change.
    CommitDiff(Vec<CommitFile>),
    /// Has a model write a message for that commit.
    DraftCommit(Vec<CommitFile>),
    Context(AgentId),
    Permissions,
    Timeline,
    Catalog,
    /// Shows each MCP server's state in the parent's pane, and tries failed ones again.
    Mcp,
    Memories,
    Forget(i64),
    /// The whole session as Markdown.
    Export,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Model(String),
    Mode(Mode),
    Review(ReviewPolicy),
    MaxCost(Option<f64>),
    MaxAgents(u32),
    Parallel(u32),
    Checks(Vec<String>),
    /// Absent leaves it to the model.
    Effort(Option<String>),
    /// As the user wrote its path.
    AddFolder(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    Done,
    /// Done, with something to tell the user.
    Text(String),
    Launched(AgentId),
    Records(Vec<Record>),
    Printed(Printed),
    Port(u16),
    Review(Box<Review>),
    Diff(Vec<FileDiff>),
    Folder(#[serde(with = "super::any_path")] std::path::PathBuf),
    /// Each agent's spans, by its index.
    Timeline(Vec<Vec<Span>>),
    Checkpoints {
        checkpoints: Vec<Checkpoint>,
        can_undo: bool,
    },
    Rewind(Box<RewindPlan>),
    Catalog(Listing),
    Memories(Vec<Memory>),
    Uncommitted(Uncommitted),
    Context(ContextUse),
    Rules(Vec<ListedRule>),
}

/// What fills an agent's context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ContextUse {
    pub model: String,
    pub window: Option<u64>,
    pub compacts_at: Option<u64>,
    /// Whether the sum is the provider's own count.
    pub is_counted: bool,
    /// Each with its tokens, the largest first.
    pub parts: Vec<(String, u64)>,
    /// The files of instructions that it has been sent.
    #[serde(default)]
    pub instructions: Vec<String>,
}

/// What the user can choose from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub agents: Vec<AgentTypeInfo>,
    /// Those that the user can run.
    pub skills: Vec<SkillInfo>,
    /// Known `PROVIDER/MODEL` names of the providers that are set up.
    pub models: Vec<String>,
    /// For each of those, its price and window in a few words.
    #[serde(default)]
    pub prices: std::collections::BTreeMap<String, String>,
    pub pipelines: Vec<PipelineInfo>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentTypeInfo {
    pub name: String,
    pub description: String,
    pub tools: Vec<String>,
    pub read_only: bool,
    /// `built-in`, or the file's path.
    pub source: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SkillInfo {
    pub name: String,
    /// With its plugin and folders, if `name` lacks them.
    pub full_name: Option<String>,
    pub description: String,
    pub argument_hint: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct McpStatus {
    pub name: String,
    /// `stdio` or `http`.
    pub transport: String,
    pub state: McpState,
    pub tools: usize,
    pub last_error: Option<String>,
}

words! {
    McpState {
        Starting = "starting",
        Connected = "connected",
        Failed = "failed",
    }
}

impl std::fmt::Display for McpStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}): {}", printable(&self.name), self.transport, self.state)?;
        if self.state == McpState::Connected {
            write!(f, ", {}", count(self.tools, "tool"))?;
        }
        self.last_error.iter().try_for_each(|error| write!(f, "; last error: {}", printable(error)))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: i64,
    pub text: String,
    pub at: Millis,
}
