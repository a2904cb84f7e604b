//! The moments at which hooks run, in the words that existing hook scripts expect.

use serde_json::{Map, Value, json};

use super::answer::Answer;
use crate::catalog::{HookEvent, other_names};
use crate::protocol::AgentId;

#[derive(Debug, Clone)]
pub enum Occasion {
    /// `startup` or `resume`.
    SessionStart(&'static str),
    Prompt(String),
    BeforeCall(Call),
    /// The user is about to be asked.
    Asking(Call),
    Denied(Call, String),
    CallFailed(Call, String),
    AfterCall {
        call: Call,
        output: String,
        is_error: bool,
    },
    SubagentStart,
    /// `again` if a hook has already sent the agent back to work.
    Stop {
        again: bool,
        last_message: String,
    },
    /// `manual` or `auto`.
    Compact(&'static str),
    Compacted {
        trigger: &'static str,
        summary: String,
    },
    /// The model cannot be had.
    Failed(String),
    Notification {
        kind: &'static str,
        message: String,
    },
    SessionEnd,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// Another name that matchers know it by.
    pub alias: Option<String>,
    /// With an absolute `path`.
    pub arguments: Map<String, Value>,
}

impl Call {
    /// Scripts know the `path` of these tools as `file_path`.
    fn names_a_file(&self) -> bool {
        ["read", "write", "edit"].contains(&self.tool.as_str())
    }

    fn fields(&self) -> Value {
        let mut input = self.arguments.clone();
        if self.names_a_file()
            && let Some(path) = input.shift_remove("path")
        {
            input.insert("file_path".to_owned(), path);
        }
        let name = other_names(&self.tool).first().copied().unwrap_or(&self.tool);
        json!({"tool_name": name, "tool_input": input, "tool_use_id": self.id})
    }
}

impl Occasion {
    pub fn event(&self, agent: AgentId) -> HookEvent {
        match self {
            Self::SessionStart(_) => HookEvent::SessionStart,
            Self::Prompt(_) => HookEvent::UserPromptSubmit,
            Self::BeforeCall(_) => HookEvent::PreToolUse,
            Self::Asking(_) => HookEvent::PermissionRequest,
            Self::Denied(..) => HookEvent::PermissionDenied,
            Self::CallFailed(..) => HookEvent::PostToolUseFailure,
            Self::Compacted { .. } => HookEvent::PostCompact,
            Self::Failed(_) => HookEvent::StopFailure,
            Self::AfterCall { .. } => HookEvent::PostToolUse,
            Self::SubagentStart => HookEvent::SubagentStart,
            Self::Stop { .. } if agent.is_main() => HookEvent::Stop,
            Self::Stop { .. } => HookEvent::SubagentStop,
            Self::Compact(_) => HookEvent::PreCompact,
            Self::Notification { .. } => HookEvent::Notification,
            Self::SessionEnd => HookEvent::SessionEnd,
        }
    }

    /// The names that a matcher is tried on. Where there are none, every hook runs.
    pub(super) fn subjects<'a>(&'a self, agent: AgentId, agent_type: &'a str) -> Vec<&'a str> {
        match self {
            _ if let Some(call) = self.call() => other_names(&call.tool)
                .iter()
                .copied()
                .chain([call.tool.as_str()])
                .chain(call.alias.as_deref())
                .collect(),
            Self::SessionStart(word)
            | Self::Compact(word)
            | Self::Compacted { trigger: word, .. } => vec![word],
            Self::Notification { kind, .. } => vec![kind],
            Self::SubagentStart | Self::Stop { .. } if !agent.is_main() => vec![agent_type],
            _ => Vec::new(),
        }
    }

    pub(super) fn fields(&self) -> Value {
        match self {
            Self::SessionStart(source) => json!({"source": source}),
            Self::Prompt(prompt) => json!({"prompt": prompt}),
            Self::BeforeCall(call) | Self::Asking(call) => call.fields(),
            Self::Denied(call, text) | Self::CallFailed(call, text) => {
                let mut fields = call.fields();
                fields[if matches!(self, Self::Denied(..)) { "reason" } else { "error" }] =
                    json!(text);
                fields
            }
            Self::Compacted { trigger, summary } => {
                json!({"trigger": trigger, "compact_summary": summary})
            }
            Self::Failed(cause) => json!({"error": "unknown", "error_details": cause}),
            Self::AfterCall { call, output, is_error } => {
                let mut fields = call.fields();
                fields["tool_response"] = json!({"output": output, "success": !is_error});
                if call.tool == "bash" {
                    fields["tool_response"]["stdout"] = json!(output);
                }
                fields
            }
            Self::SubagentStart => json!({}),
            Self::Stop { again, last_message } => {
                json!({"stop_hook_active": again, "last_assistant_message": last_message})
            }
            Self::Compact(trigger) => json!({"trigger": trigger}),
            Self::Notification { kind, message } => {
                json!({"notification_type": kind, "message": message})
            }
            Self::SessionEnd => json!({"reason": "other"}),
        }
    }

    pub(super) fn call(&self) -> Option<&Call> {
        match self {
            Self::BeforeCall(call) | Self::Asking(call) | Self::AfterCall { call, .. } => {
                Some(call)
            }
            Self::Denied(call, _) | Self::CallFailed(call, _) => Some(call),
            _ => None,
        }
    }

    /// Puts a hook's `updatedToolOutput` in place of a call's, and returns it if it differs.
    pub(super) fn replace_output(&mut self, answer: &Answer) -> Option<String> {
        let Self::AfterCall { call, output, .. } = self else { return None };
        let applies = !answer.is_for_mcp_only || call.tool.starts_with("mcp__");
        let new = text_of(answer.output.as_ref().filter(|_| applies)?, output);
        (std::mem::replace(output, new) != *output).then(|| output.clone())
    }

    /// Lays a hook's `updatedInput` over a call that has yet to run, and returns what changed it.
    pub(super) fn rewrite(&mut self, input: &Map<String, Value>) -> Option<Map<String, Value>> {
        let Self::BeforeCall(call) = self else { return None };
        let before = call.arguments.clone();
        for (key, value) in input {
            let key = if key == "file_path" && call.names_a_file() { "path" } else { key };
            match value {
                Value::Null => call.arguments.shift_remove(key),
                value => call.arguments.insert(key.to_owned(), value.clone()),
            };
        }
        (call.arguments != before).then(|| call.arguments.clone())
    }
}

/// Scripts answer with text, with MCP's blocks, or with the `tool_response` that they were given.
fn text_of(response: &Value, old: &str) -> String {
    match response {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            blocks.iter().map(|block| text_of(block, old)).collect::<Vec<_>>().join("\n")
        }
        _ => {
            let parts =
                ["stdout", "output", "text", "content", "file"].map(|key| response.get(key));
            let texts: Vec<_> = parts.into_iter().flatten().map(|it| text_of(it, old)).collect();
            // A command's output is there twice, and a script may have changed only one.
            let text = texts.iter().find(|text| *text != old).or(texts.first());
            match (text, response["stderr"].as_str().unwrap_or_default()) {
                (Some(text), "") => text.clone(),
                (Some(text), errors) => format!("{text}\n{errors}"),
                (None, _) => response.to_string(),
            }
        }
    }
}
