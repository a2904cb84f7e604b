//! `task`: launch or continue a subagent.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Order, Tool, arguments, registry};
use crate::policy::Action;
use crate::protocol::{Brief, Task, ToolCall, ToolResult, WriteScope};

/// A misspelt limit must not be dropped in silence, so unknown arguments are refused.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delegate {
    /// A short title
    #[serde(default)]
    description: String,
    /// The brief, or more detail beside objective
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    objective: String,
    #[serde(default)]
    why: String,
    /// Paths, symbols and facts that you already have
    #[serde(default)]
    starting_points: Vec<String>,
    #[serde(default)]
    constraints: Vec<String>,
    /// What to return
    #[serde(default)]
    deliverable: String,
    /// Globs that it may change, or "read-only"
    #[serde(default)]
    write_scope: Vec<String>,
    /// Default: general
    subagent_type: Option<String>,
    /// Continue this subagent, such as a3
    session_id: Option<String>,
    /// fork_context: it sees this conversation, and is read-only
    execution_mode: Option<ExecutionMode>,
    /// worktree: it edits a private copy, which is merged once accepted
    isolation: Option<Isolation>,
    #[serde(alias = "background")]
    run_in_background: Option<bool>,
    /// single: one reply, no tools
    mode: Option<Turns>,
    /// fast, smart, inherit or PROVIDER/MODEL
    model: Option<String>,
    /// 2 to 8 subagents try it, at that many times the cost; you get the best result
    attempts: Option<u32>,
    /// Likewise, one attempt for each model
    #[serde(default)]
    models: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ExecutionMode {
    FreshAgent,
    ForkContext,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Isolation {
    Default,
    Worktree,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Turns {
    Multi,
    Single,
}

impl Tool for Delegate {
    const NAME: &str = "task";
    const ABOUT: &str = "Delegate to a subagent, which sees only your brief and returns a digest. \
                         Give prompt or objective. Calls in one reply run in parallel.";
    const ORDER: Order = Order::Waits;

    fn action(&self, cx: &Context) -> Result<Action, String> {
        if self.session_id.is_some() {
            return Ok(Action::Harmless);
        }
        // By its own name, so that no other spelling gets past a rule.
        let name = self.subagent_type.as_deref().unwrap_or("general");
        let known = cx.setup.catalog.agent(name).map(|agent| agent.name.clone());
        Ok(Action::Delegate(known.unwrap_or_else(|_| name.to_owned())))
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        call.cx.host.delegate(call.id, self.clone().into_task()?).await
    }
}

/// What a call asks for, if it is a valid call of this tool.
pub fn task_of(call: &ToolCall) -> Option<Task> {
    let fields = arguments::object(&call.arguments).ok().filter(|_| call.name == Delegate::NAME)?;
    let schema = &registry::schemas(std::slice::from_ref(&call.name)).pop()?.parameters;
    arguments::parse::<Delegate>(fields, schema).ok()?.into_task().ok()
}

impl Delegate {
    pub fn into_task(self) -> Result<Task, String> {
        let write_scope = WriteScope::read(self.write_scope);
        let Self { prompt, objective, why, starting_points, constraints, deliverable, .. } = self;
        Ok(Task {
            description: self.description,
            brief: Brief {
                prompt,
                objective,
                why,
                starting_points,
                constraints,
                deliverable,
                write_scope,
            },
            subagent_type: self.subagent_type,
            session_id: self.session_id.map(|id| id.parse()).transpose()?,
            fork: self.execution_mode == Some(ExecutionMode::ForkContext),
            worktree: self.isolation == Some(Isolation::Worktree),
            background: self.run_in_background,
            single: self.mode == Some(Turns::Single),
            model: self.model,
            attempts: self.attempts,
            models: self.models,
            ..Task::default()
        })
    }
}
