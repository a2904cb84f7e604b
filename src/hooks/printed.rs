//! The decision that a hook prints as JSON. What is not understood in it is reported, and then
//! the hook approves nothing.

use serde_json::Value;

use super::answer::{Answer, Permission, bounded, reason};
use crate::catalog::HookEvent;
use crate::config::resembles;
use crate::protocol::{first_line, listed};

const KEYS: [&str; 14] = [
    "hookSpecificOutput",
    "hookEventName",
    "permissionDecision",
    "permissionDecisionReason",
    "decision",
    "reason",
    "continue",
    "stopReason",
    "updatedInput",
    "updatedToolOutput",
    "updatedMCPToolOutput",
    "additionalContext",
    "systemMessage",
    "suppressOutput",
];
/// Claude Code's keys that guard nothing, and do nothing here.
const COSMETIC: [&str; 9] = [
    "terminalSequence",
    "sessionTitle",
    "initialUserMessage",
    "watchPaths",
    "reloadSkills",
    "suppressOriginalPrompt",
    "classifierContext",
    "async",
    "asyncTimeout",
];

#[derive(Default)]
struct Reading {
    answer: Answer,
    denies: bool,
    asks: bool,
    allows: bool,
    halts: bool,
    reason: Option<String>,
    stop_reason: Option<String>,
    /// What was not understood.
    faults: Vec<String>,
    ignored: Vec<String>,
}

pub(super) fn read(event: HookEvent, stdout: &str) -> Answer {
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    let is_context = matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
    let Some(start) = start_of_decision(stdout) else {
        return Answer { context: bounded(stdout).filter(|_| is_context), ..Answer::default() };
    };
    let mut reading = Reading::default();
    if start > 0 {
        reading.faults.push("other text before its decision".to_owned());
    }
    // What a script prints after its decision must not void it.
    let values = serde_json::Deserializer::from_str(&stdout[start..]).into_iter::<Value>();
    let values: Vec<_> = values.map_while(Result::ok).collect();
    if values.is_empty() {
        reading.faults.push("a decision that is not valid JSON".to_owned());
    }
    values.iter().for_each(|value| reading.object(event, value));
    let mut answer = reading.into_answer(event);
    if start > 0 && is_context {
        answer.context = answer.context.or(bounded(stdout));
    }
    answer
}

/// At the very start, or on the first line that opens an object with one of a decision's keys.
fn start_of_decision(stdout: &str) -> Option<usize> {
    let is_decision = |at: &usize| {
        let first_key = stdout[at + 1..].trim_start().strip_prefix('"');
        first_key.and_then(|it| it.split('"').next()).is_some_and(|key| KEYS.contains(&key))
    };
    let mut later = stdout.match_indices("\n{").map(|(at, _)| at + 1);
    if stdout.starts_with('{') { Some(0) } else { later.find(is_decision) }
}

impl Reading {
    fn object(&mut self, event: HookEvent, object: &Value) {
        let fields = object.as_object().into_iter().flatten();
        for (written, value) in fields.filter(|(_, value)| !value.is_null()) {
            let shown = format!("`{}`", first_line(written, 40));
            match KEYS.into_iter().find(|key| resembles(written, key)) {
                Some(key) => {
                    if key != written {
                        self.faults.push(format!("{shown} for `{key}`"));
                    }
                    if self.field(event, key, value).is_none() {
                        let value = first_line(&value.to_string(), 40);
                        self.faults.push(format!("{value} as {shown}, which means nothing here"));
                        // It may have been meant to hold the call back.
                        self.asks |= key.ends_with("ecision")
                            || ["continue", "updatedInput", "hookSpecificOutput"].contains(&key);
                    }
                }
                None if COSMETIC.contains(&written.as_str()) => self.ignored.push(shown),
                None => self.faults.push(format!("the unknown key {shown}")),
            }
        }
    }

    /// `None` if the value is not one that this key takes at this event.
    fn field(&mut self, event: HookEvent, key: &str, value: &Value) -> Option<()> {
        match key {
            "hookSpecificOutput" => value.as_object().map(|_| self.object(event, value))?,
            "hookEventName" => {
                let is_stop = event == HookEvent::SubagentStop && value == "Stop";
                (value == event.as_str() || is_stop).then_some(())?
            }
            "decision" if event == HookEvent::PermissionRequest && value.is_object() => {
                // An allow of other arguments, or with lasting rules, is none of this call.
                let is_plain = value
                    .as_object()?
                    .keys()
                    .all(|it| ["behavior", "message", "interrupt"].contains(&&**it));
                self.reason = value["message"].as_str().and_then(bounded);
                self.halts |= value["interrupt"] == true;
                self.field(event, key, &value["behavior"]).filter(|()| is_plain)?
            }
            "permissionDecision" | "decision" => match &*value.as_str()?.trim().to_lowercase() {
                "deny" | "block" => self.denies = true,
                "ask" | "defer" => self.asks = true,
                "allow" | "approve" => self.allows = true,
                "" => {}
                _ => return None,
            },
            "permissionDecisionReason" | "reason" => {
                self.reason = self.reason.take().or(bounded(value.as_str()?))
            }
            "stopReason" => self.stop_reason = bounded(value.as_str()?),
            "continue" => {
                self.halts |= value == false || value == "false";
                value.as_bool()?;
            }
            "updatedInput" if event == HookEvent::PreToolUse => {
                self.answer.input = Some(value.as_object()?.clone())
            }
            "updatedToolOutput" | "updatedMCPToolOutput" if event == HookEvent::PostToolUse => {
                let is_general = key == "updatedToolOutput";
                if is_general || self.answer.output.is_none() {
                    self.answer.output = Some(value.clone());
                    self.answer.is_for_mcp_only = !is_general;
                }
            }
            "additionalContext" => self.answer.context = bounded(value.as_str()?),
            "systemMessage" => self.answer.message = bounded(value.as_str()?),
            // Stdout is never shown.
            "suppressOutput" => {}
            _ => return None,
        }
        Some(())
    }

    fn into_answer(self, event: HookEvent) -> Answer {
        let fault =
            (!self.faults.is_empty()).then(|| format!("printed {}", listed(self.faults.iter())));
        let why = self.reason.as_ref().or(self.stop_reason.as_ref()).or(fault.as_ref());
        let why = why.or(self.answer.message.as_ref());
        let why = reason(why.map_or("", String::as_str));
        // At a stop, to halt is to let it stop.
        let is_stop = matches!(event, HookEvent::Stop | HookEvent::SubagentStop);
        let blocks = if self.halts { !is_stop } else { self.denies };
        let allow = (self.allows && fault.is_none()).then_some(Permission::Allow);
        let ask = self.asks && event == HookEvent::PreToolUse;
        Answer {
            block: blocks.then(|| why.clone()),
            halt: (self.halts && !is_stop).then(|| self.stop_reason.unwrap_or_else(|| why.clone())),
            permission: ask.then_some(Permission::Ask(why)).or(allow),
            ignored: self.ignored,
            fault,
            ..self.answer
        }
    }
}
