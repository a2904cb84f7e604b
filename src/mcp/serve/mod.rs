//! Outrider's three tools for delegating, served to another agent. They give a model's rights, and
//! never the user's.

mod call;
mod http;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub use call::Served;
pub use http::Port;

use crate::protocol::{ServedCall, VERSION};
use crate::tools;

/// Not `outrider`, which a user may have set up as `outrider mcp serve`.
pub const SERVER_NAME: &str = "subagents";
pub const TOOLS: [&str; 3] = ["task", "background_output", "background_cancel"];
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// Below the shortest limit of any client, since some make one call at a time.
const TASK_PATIENCE: Duration = Duration::from_secs(24);
/// A little less than each client lets a silent call take, by a word in its name.
const PATIENCE: &[(&str, u64)] =
    &[("claude", 280), ("codex", 280), ("gemini", 580), ("qwen", 280), ("copilot", 170)];
const USUAL_PATIENCE: u64 = 50;

#[derive(Clone)]
pub struct Server {
    instructions: Arc<str>,
    /// Absent if it offers nothing.
    calls: Option<mpsc::Sender<Served>>,
    state: Arc<Mutex<Client>>,
}

#[derive(Default)]
struct Client {
    name: String,
    /// By their requests' ids.
    open_calls: HashMap<String, CancellationToken>,
}

impl Server {
    /// `client` is its name, if that is known before it says so.
    pub fn new(instructions: &str, client: &str, calls: Option<mpsc::Sender<Served>>) -> Self {
        let client = Client { name: client.to_owned(), ..Client::default() };
        Self { instructions: instructions.into(), calls, state: Arc::new(client.into()) }
    }

    fn client(&self) -> MutexGuard<'_, Client> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` for a notification.
    pub async fn answer(&self, message: &[u8]) -> Option<Value> {
        let error = |id: &Value, code: i32, message: &str| json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}});
        let Some(message) = serde_json::from_slice(message).ok().filter(Value::is_object) else {
            return Some(error(&Value::Null, -32700, "That is not a JSON-RPC message."));
        };
        let (id, params) = (&message["id"], &message["params"]);
        let result = match message["method"].as_str()? {
            "notifications/cancelled" => {
                self.client().open_calls.get(&params["requestId"].to_string())?.cancel();
                return None;
            }
            _ if id.is_null() => return None,
            "initialize" => {
                let mut client = self.client();
                if client.name.is_empty() {
                    client.name = crate::protocol::first_line(
                        params["clientInfo"]["name"].as_str().unwrap_or("an agent"),
                        40,
                    );
                }
                let version = VERSIONS.into_iter().find(|it| params["protocolVersion"] == *it);
                json!({
                    "protocolVersion": version.unwrap_or(VERSIONS[0]),
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "outrider", "version": VERSION},
                    "instructions": &*self.instructions,
                })
            }
            "ping" => json!({}),
            "tools/list" => {
                json!({"tools": if self.calls.is_some() { listing() } else { Vec::new() }})
            }
            "tools/call"
                if let Some(calls) = self
                    .calls
                    .as_ref()
                    .filter(|_| TOOLS.iter().any(|it| params["name"] == *it)) =>
            {
                let outcome = self.call(id.to_string(), params, calls).await;
                let (Ok(text) | Err(text)) = &outcome;
                json!({"content": [{"type": "text", "text": text}], "isError": outcome.is_err()})
            }
            "tools/call" => return Some(error(id, -32602, "There is no such tool.")),
            _ => return Some(error(id, -32601, "Method not found")),
        };
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    async fn call(
        &self,
        id: String,
        params: &Value,
        calls: &mpsc::Sender<Served>,
    ) -> Result<String, String> {
        let (tool, client) =
            (params["name"].as_str().unwrap_or_default().to_owned(), self.client().name.clone());
        let allowed = PATIENCE.iter().find(|(word, _)| client.to_lowercase().contains(word));
        let allowed = Duration::from_secs(allowed.map_or(USUAL_PATIENCE, |(_, seconds)| *seconds));
        let patience = if tool == "background_output" { allowed } else { TASK_PATIENCE };
        let call = ServedCall { client, tool, arguments: params["arguments"].clone(), patience };
        let ((reply, replied), abandoned) = (oneshot::channel(), CancellationToken::new());
        self.client().open_calls.insert(id.clone(), abandoned.clone());
        let _when_dropped = abandoned.clone().drop_guard();
        _ = calls.send(Served::new(call, abandoned, reply)).await;
        let outcome = replied
            .await
            .unwrap_or_else(|_| Err("Outrider stopped before this was answered.".into()));
        self.client().open_calls.remove(&id);
        outcome
    }
}

fn listing() -> Vec<Value> {
    let describe = |mut tool: crate::protocol::ToolSchema| {
        let properties = tool.parameters["properties"].as_object_mut().map(std::mem::take);
        let mut properties = properties.unwrap_or_default();
        properties.retain(|name, _| {
            !["until", "timeout_seconds", "execution_mode"].contains(&name.as_str())
        });
        let description = match tool.name.as_str() {
            "task" => {
                let brief = json!({"type": "object", "properties": properties.clone()});
                let tasks = json!({"type": "array", "items": brief, "description": "Several whole briefs, which run in parallel"});
                properties.insert("tasks".into(), tasks);
                "Delegate to a subagent, which sees only your brief. The user watches it and reviews its result. Give prompt or objective, or `tasks` for several at once. It answers within 25 s, with the digest or a task_id."
            }
            "background_output" => {
                "Wait for a subagent's digest, unless `wait` is false. Without task_id, list them all."
            }
            _ => "Cancel a subagent.",
        };
        tool.parameters["properties"] = properties.into();
        json!({
            "name": tool.name,
            "description": description,
            "inputSchema": tool.parameters,
            "annotations": {"readOnlyHint": tool.name == "background_output", "destructiveHint": false, "openWorldHint": false},
            // Or Claude Code would hide it behind a search.
            "_meta": {"anthropic/alwaysLoad": true},
        })
    };
    tools::schemas(&TOOLS.map(String::from)).into_iter().map(describe).collect()
}
