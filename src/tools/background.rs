//! `background_output` and `background_cancel`: look in on a subagent or a process, or stop it.

use schemars::JsonSchema;
use serde::Deserialize;

use super::process::{self, Wait};
use super::{Call, Order, Tool};
use crate::host::Query;
use crate::protocol::{AgentId, ProcessId, ToolCall, ToolResult};

#[derive(Deserialize, JsonSchema)]
pub struct BackgroundOutput {
    /// Absent: list them all
    task_id: Option<String>,
    #[serde(default)]
    wait: bool,
    /// Byte at which to go on reading a long digest
    offset: Option<usize>,
    /// Regular expression to wait for in a process's new output
    until: Option<String>,
    timeout_seconds: Option<u64>,
}

impl Tool for BackgroundOutput {
    const NAME: &str = "background_output";
    const ABOUT: &str = "Get a subagent's state or digest, or a process's new output. Ends are also told unasked: never poll.";
    const ORDER: Order = Order::Waits;

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        if let Some(Ok(id)) = self.task_id.as_deref().map(str::parse) {
            let wait = Wait {
                until: self.until.as_deref(),
                for_end: self.wait,
                seconds: self.timeout_seconds,
            };
            return process::output(call.cx, id, wait).await;
        } else if self.until.is_some() {
            return Err("`until` needs a process as the `task_id`, such as `p1`.".into());
        }
        let agent = self.task_id.as_deref().map(subagent).transpose()?;
        let offset = self.offset.filter(|&offset| offset > 0);
        call.cx.host.collect(call.id, Query { agent, wait: self.wait, offset, cancel: false }).await
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct BackgroundCancel {
    task_id: String,
}

impl Tool for BackgroundCancel {
    const NAME: &str = "background_cancel";
    const ABOUT: &str = "Cancel a subagent or a process.";
    const ORDER: Order = Order::Waits;

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        if let Ok(id) = self.task_id.parse() {
            return process::stop(call.cx, id).await;
        }
        let query =
            Query { agent: Some(subagent(&self.task_id)?), cancel: true, ..Query::default() };
        call.cx.host.collect(call.id, query).await
    }
}

fn subagent(id: &str) -> Result<AgentId, String> {
    id.parse().map_err(|cause| format!("{cause}, and a process's like `p1`"))
}

/// A call on a process keeps its place, so that one reply can start, await, use and stop a server.
pub(super) fn order_for_process(call: &ToolCall) -> Option<Order> {
    let order = match call.name.as_str() {
        BackgroundOutput::NAME => Order::Together,
        BackgroundCancel::NAME => Order::Alone,
        _ => return None,
    };
    call.subject().parse::<ProcessId>().ok().map(|_| order)
}
