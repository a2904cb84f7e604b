//! What models can call: a file for each tool, and one path that every call takes.

mod arguments;
mod background;
mod bash;
mod change;
mod context;
mod dispatch;
mod edit;
mod git;
mod glob;
mod grep;
mod kit;
mod list;
mod look_alikes;
mod manual;
mod mcp;
mod mcp_index;
mod memory;
mod process;
mod question;
mod reach;
mod read;
mod registry;
mod sandbox;
mod skill;
mod strays;
mod task;
mod text_file;
mod todo;
mod walk;
mod web;
mod write;

use std::path::PathBuf;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use context::{Context, Rights, Setup};
pub use dispatch::{dispatch, until_withdrawn};
pub use edit::patch::schema as patch_schema;
pub use git::state as git_state;
pub use kit::{ActiveSkills, Kit};
pub use mcp_index::schemas as mcp_schemas;
pub use read::read;
pub use registry::{names, order, schemas};
pub use task::task_of;
pub use text_file::difference;

use crate::policy::Action;
use crate::protocol::ToolResult;

/// A tool is the struct of its arguments. Every `Err` is a sentence that the model can act on.
trait Tool: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const ABOUT: &str;
    const ORDER: Order = Order::Together;

    /// What the rules judge.
    fn action(&self, _: &Context) -> Result<Action, String> {
        Ok(Action::Harmless)
    }

    /// The diff that the user is asked to approve. An error spares them the question.
    fn preview(&self, _: Call) -> impl Future<Output = Result<Option<String>, String>> + Send {
        async { Ok(None) }
    }

    fn run(&self, call: Call) -> impl Future<Output = Result<ToolResult, String>> + Send;
}

/// How a call runs beside the others of its reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// It changes nothing, so it runs at once with others like it.
    Together,
    /// It may change something: after the calls before it, and before those after it.
    Alone,
    /// It waits on the engine, holds no other call up, and can wait again after a restart.
    Waits,
}

/// One call, past its checks.
#[derive(Clone, Copy)]
struct Call<'a> {
    cx: &'a Context,
    id: &'a str,
    action: &'a Action,
    leave: Leave,
    /// The preview that the user saw.
    approved_diff: Option<&'a str>,
}

/// On what terms a call runs, which decides how a command is confined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leave {
    ToRead,
    Unasked,
    /// By the user, a rule or the mode.
    Approved,
}

impl Call<'_> {
    /// The very file that was checked.
    fn target(&self) -> Result<PathBuf, String> {
        match self.action {
            Action::Read(target) | Action::Write(target) => Ok(target.real.clone()),
            _ => Err("This call names no file.".into()),
        }
    }
}

/// A parsed call of any tool.
trait Parsed: Send + Sync {
    fn action(&self, cx: &Context) -> Result<Action, String>;
    fn preview<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<Option<String>, String>>;
    fn run<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, String>>;
}

impl<T: Tool> Parsed for T {
    fn action(&self, cx: &Context) -> Result<Action, String> {
        Tool::action(self, cx)
    }

    fn preview<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(Tool::preview(self, call))
    }

    fn run<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolResult, String>> {
        Box::pin(Tool::run(self, call))
    }
}

/// Runs file work off the one thread that serves all agents.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The program is ending.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// As many lines as fit in `room`, then how many did not and what to do about it.
fn capped_lines(
    mut lines: impl ExactSizeIterator<Item = String>,
    room: usize,
    advice: &str,
) -> String {
    let mut text = String::new();
    while let Some(line) = (text.len() < room).then(|| lines.next()).flatten() {
        text += &line;
        text.push('\n');
    }
    match lines.len() {
        0 => text,
        left => format!("{text}[{left} more; {advice}.]\n"),
    }
}
