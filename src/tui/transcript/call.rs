//! A tool call, its result and what it expands to.

use std::cell::Cell;
use std::sync::Arc;

use serde_json::Value;

use super::Scene;
use super::body::Body;
use crate::protocol::*;
use crate::state::Agent;
use crate::tui::text;

/// A command that its line has surely shown whole.
const SHORT_COMMAND: usize = 32;

pub struct Call {
    pub id: String,
    pub name: String,
    pub subject: String,
    arguments: Value,
    result: Option<Arc<Message>>,
    subagent: Cell<Option<AgentId>>,
}

impl Call {
    pub fn new(call: &ToolCall, result: Option<Arc<Message>>) -> Self {
        let arguments = serde_json::from_str(&call.arguments);
        Self {
            id: call.id.clone(),
            name: call.name.clone(),
            subject: call.subject(),
            arguments: arguments.unwrap_or_else(|_| call.arguments.clone().into()),
            result,
            subagent: Cell::new(None),
        }
    }

    /// A command that the user or Outrider ran, shown like one of the agent's.
    pub fn ran(name: &str, command: &str, result: ToolResult) -> Self {
        let arguments = serde_json::json!({"command": command}).to_string();
        let call = ToolCall { name: name.to_owned(), arguments, ..ToolCall::default() };
        Self::new(&call, Some(Arc::new(Message::Tool(result))))
    }

    pub fn finish(&mut self, result: Arc<Message>) {
        self.result = Some(result);
    }

    pub fn result(&self) -> Option<&ToolResult> {
        match self.result.as_deref()? {
            Message::Tool(result) => Some(result),
            _ => None,
        }
    }

    pub fn argument(&self, name: &str) -> &str {
        self.arguments[name].as_str().unwrap_or_default()
    }

    /// Its line changes with the time, or with another agent.
    pub fn is_live(&self) -> bool {
        self.result.is_none() || self.name == "task"
    }

    pub fn text(&self) -> &str {
        match self.result() {
            Some(result) => result.facts.diff.as_deref().unwrap_or(&result.output),
            None => &self.subject,
        }
    }

    pub fn command(&self) -> Option<&str> {
        self.arguments["command"].as_str()
    }

    /// The file that it read or wrote, and where.
    pub fn place(&self) -> Option<(&str, Option<u32>)> {
        let diff = self.result().and_then(|result| result.facts.diff.as_deref());
        let changed = diff.and_then(|diff| {
            let hunk = text::parse_unified(diff).into_iter().next()?;
            let context = hunk.lines.iter().take_while(|line| line.0 == LineKind::Context).count();
            Some(hunk.new_start + context as u32)
        });
        let offset = self.arguments["offset"].as_u64().map(|offset| offset as u32);
        Some((self.arguments["path"].as_str()?, changed.or(offset)))
    }

    /// The subagent that a `task` call launched or continued.
    pub fn subagent<'a>(&self, caller: &Agent, scene: &Scene<'a>) -> Option<&'a Agent> {
        if self.name == "task" && self.subagent.get().is_none() {
            let awaited = |id: &AgentId| scene.state[*id].awaited_by.as_ref() == Some(&self.id);
            let named = |text: &str| {
                let words = text.split(|c: char| !c.is_ascii_alphanumeric()).take(24);
                let mut ids = words.filter(|word| word.starts_with('a')).flat_map(str::parse);
                ids.find(|id| caller.children.contains(id))
            };
            self.subagent.set(match self.result() {
                None => caller.children.iter().copied().rfind(awaited),
                Some(ToolResult { facts: Facts { delivers: Some(id), .. }, .. }) => Some(*id),
                Some(result) if result.is_error => named(&result.facts.summary),
                Some(result) => named(&result.facts.summary).or_else(|| named(&result.output)),
            });
        }
        scene.state.agent(self.subagent.get()?)
    }

    pub fn body(&self) -> Option<Body> {
        let arguments = || serde_json::to_string_pretty(&self.arguments).unwrap_or_default();
        let Some(ToolResult { output, is_error, facts, .. }) = self.result() else {
            return match self.command() {
                Some(command) if command == self.subject => None,
                Some(command) => Body::output(&format!("$ {command}")),
                None if self.name == "task" => Body::markdown(&self.brief()),
                None => Body::output(&arguments()),
            };
        };
        match (&*self.name, &facts.diff, self.command()) {
            (_, Some(diff), _) => Body::diff(diff, self.argument("path")),
            (_, _, Some(command)) => {
                // The coloured copy is only the end of a long output.
                let is_whole = |it: &&String| {
                    it.trim_end().lines().count() >= output.trim_end().lines().count()
                };
                let output = facts.coloured.as_ref().filter(is_whole).unwrap_or(output);
                match command == self.subject && command.len() < SHORT_COMMAND {
                    true => Body::output(output),
                    false => Body::output(&format!("$ {}\n{output}", text::exact(command))),
                }
            }
            _ if *is_error || self.name.starts_with("mcp__") => {
                Body::output(&format!("{}\n{output}", arguments()))
            }
            ("read", ..) => Body::file(output, self.argument("path")),
            ("git_diff", ..) => Body::markdown(&format!("````diff\n{output}")),
            ("task", ..) => Body::markdown(&format!("{}\n\n---\n\n{output}", self.brief())),
            ("background_output", ..) if self.subject.parse::<ProcessId>().is_ok() => {
                Body::output(output)
            }
            ("background_output" | "webfetch" | "manual" | "skill", ..) => Body::markdown(output),
            _ => Body::output(output),
        }
    }

    fn brief(&self) -> String {
        ["objective", "prompt"].map(|name| self.argument(name)).join("\n\n")
    }
}
