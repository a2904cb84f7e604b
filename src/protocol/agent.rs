//! What an agent is, what it may do, and the states that it goes through.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{AgentId, Member, Seq, Subject, is_default, words};

/// Everything that is settled when an agent is launched.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// Absent for `main`.
    pub parent: Option<AgentId>,
    pub launcher: Launcher,
    pub agent_type: String,
    pub title: String,
    /// `PROVIDER/MODEL` at launch.
    pub model: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub effort: Option<String>,
    pub background: bool,
    pub grant: Grant,
    pub place: Place,
    /// The [`Event::Preamble`](super::Event::Preamble) that holds its system prompt and tools.
    pub preamble: Seq,
    /// A fork's history starts with its parent's, up to and including this event.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forked_at: Option<Seq>,
    /// Model replies in one run, before it is wrapped up. Absent for `main`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Option<u32>,
    /// One reply, no tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub single: bool,
    /// The pipeline step that it works on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub member: Option<Member>,
    /// The fork skill that it runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skill: Option<String>,
    /// Hooks of its own judge its calls, so it must not go on without them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guarded: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: Option<Attempts>,
    /// The held result that it reviews for the user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub opinion_on: Option<Subject>,
}

impl Spec {
    /// A step's result goes to the steps that need it, and a second opinion to the user.
    pub fn reports_to_parent(&self) -> bool {
        self.member.is_none() && self.opinion_on.is_none()
    }
}

/// The subagents that got one brief, of which one result is taken. Their ids follow one another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempts {
    pub first: AgentId,
    pub count: u32,
}

impl Attempts {
    pub const MOST: u32 = 8;

    pub fn ids(self) -> impl Iterator<Item = AgentId> + Clone {
        (self.first.0..self.first.0 + self.count).map(AgentId)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Launcher {
    #[default]
    User,
    Model,
    Pipeline,
}

/// An agent's rights. A child's are never more than its parent's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    /// The exact names of the tools that it may call.
    pub tools: Vec<String>,
    pub access: Access,
    /// Its task or an ancestor's made it read-only, whatever tools its type's file names.
    #[serde(skip_serializing_if = "is_default")]
    pub only_reads: bool,
    /// Its own write scope and its ancestors': a path must match a glob in each list.
    #[serde(skip_serializing_if = "is_default")]
    pub write_scopes: Vec<Vec<String>>,
    /// Permission rules that the user approved for this agent and its descendants.
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Vec<String>,
    /// The only types that it may launch; absent means any.
    #[serde(skip_serializing_if = "is_default")]
    pub delegates: Option<Vec<String>>,
    /// Its own and its ancestors' lists of the only commands that it may run, as patterns of rules.
    #[serde(skip_serializing_if = "is_default")]
    pub commands: Vec<Vec<String>>,
    /// The loosest mode that applies to it, whatever the session's is.
    #[serde(skip_serializing_if = "is_default")]
    pub mode_cap: Option<Mode>,
}

impl Grant {
    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool == name)
    }
}

words! {
    /// What an agent may do to the project, from least to most.
    #[derive(Default, PartialOrd, Ord)]
    Access {
        #[default]
        ReadOnly = "read-only",
        /// Its commands write to a throwaway layer over the project.
        Scratch = "scratch",
        Write = "write",
    }
}

/// Where an agent's file tools and commands act.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    #[default]
    Checkout,
    /// In the worktree of this agent: itself, or an ancestor.
    Worktree(AgentId),
    /// In the tree of the pipeline of this number.
    Pipeline(usize),
}

words! {
    /// The permission mode, from strictest to loosest.
    #[derive(Default, PartialOrd, Ord)]
    Mode {
        Plan = "plan",
        #[default]
        Default = "default",
        AcceptEdits = "acceptEdits",
        Bypass = "bypassPermissions",
    }
}

words! {
    /// Which results wait for the user's verdict.
    #[derive(Default)]
    ReviewPolicy {
        #[default]
        Always = "always",
        Flagged = "flagged",
        Never = "never",
    }
}

words! {
    Status {
        /// It waits for a slot or a write scope.
        Queued = "queued",
        Running = "running",
        /// It waits for its subagents or the user, and holds no slot.
        Waiting = "waiting",
        /// Stopped by a provider's fault or a limit; the user can resume it.
        Paused = "paused",
        /// Its result waits for a verdict.
        Held = "held",
        /// Also the parent's state between turns.
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
        /// It was at work when its engine ended; the user can resume it.
        Interrupted = "interrupted",
    }
}

impl Status {
    pub fn is_at_work(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }

    pub fn is_resumable(self) -> bool {
        matches!(self, Self::Paused | Self::Interrupted)
    }

    /// Whether it has work that no result holds yet.
    pub fn is_unfinished(self) -> bool {
        self.is_at_work() || self.is_resumable()
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

/// Why an agent is paused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It goes on by itself once a limit is raised.
    Limit,
    Fault,
    /// Its engine ended. This shows as [`Status::Interrupted`].
    Interrupted,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pause {
    pub cause: Cause,
    /// For the user.
    pub reason: String,
}

impl Pause {
    pub fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self { cause, reason: reason.into() }
    }
}

/// The levels of reasoning effort, from the least.
pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

pub fn effort_named(text: &str) -> Result<String, String> {
    let found = EFFORTS.into_iter().find(|effort| effort.eq_ignore_ascii_case(text.trim()));
    found.map(Into::into).ok_or_else(|| format!("`{text}` is not one of: {}", EFFORTS.join(", ")))
}

/// A session's settings that the user can change while it runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Controls {
    /// The parent's model; absent until one is configured.
    pub model: Option<String>,
    pub mode: Mode,
    pub review: ReviewPolicy,
    pub max_cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_tokens: Option<u64>,
    pub max_agents: u32,
    pub parallel: u32,
    /// The commands that every change must pass.
    #[serde(skip_serializing_if = "is_default")]
    pub checks: Vec<String>,
    /// How hard the parent reasons, and the subagents whose type does not say.
    #[serde(skip_serializing_if = "is_default")]
    pub effort: Option<String>,
    /// Beyond the project, those in which agents may work as in it.
    #[serde(with = "super::any_path", skip_serializing_if = "is_default")]
    pub folders: Vec<PathBuf>,
    /// The agent in another tool that has the parent's place. `model` is then only its subagents'.
    #[serde(skip_serializing_if = "is_default")]
    pub guest: Option<String>,
}

/// A saved session, as lists show it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionInfo {
    pub id: String,
    /// The first thing that the user asked.
    pub title: String,
    #[serde(with = "super::any_path")]
    pub folder: PathBuf,
    pub updated_at: super::Millis,
    /// An engine is running it now.
    pub live: bool,
    pub running: usize,
    pub to_review: usize,
    /// Absent when some of it has no known price.
    pub cost_usd: Option<f64>,
}
