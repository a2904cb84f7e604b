//! What one hook said through its exit code and output, and what all of them add up to.

use std::io;

use serde_json::{Map, Value};

use super::printed;
use crate::catalog::{Hook, HookEvent};
use crate::process::{End, Outcome};
use crate::protocol::{Event, Level, first_line};

/// The most of one hook's reason or context that a model reads.
const MAX_TEXT: usize = 10_000;
const WITHHELD: &str = "[The output is withheld, since a hook that must check it failed.]";
const FROM_HOOKS: &str = "From the user's hooks: ";
const NO_REASON: &str = "the hook gave no reason";

#[derive(Debug, Default)]
pub struct Decision {
    /// Why it must not go ahead. Once there, nothing takes it away.
    pub block: Option<String>,
    /// Why the agent must stop altogether.
    pub halt: Option<String>,
    pub permission: Option<Permission>,
    /// The call's output, if a hook replaced it.
    pub output: Option<String>,
    /// The call's arguments, if a hook changed them.
    pub arguments: Option<Map<String, Value>>,
    /// What the model is to read.
    pub context: Vec<String>,
}

/// The later one wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    Allow,
    Ask(String),
}

impl Decision {
    /// Hooks' texts as a model reads them; empty if there are none.
    pub fn note(texts: &[String]) -> String {
        texts.iter().map(|text| format!("[Outrider] {FROM_HOOKS}{text}\n")).collect()
    }

    /// One such text, as mail.
    pub fn news(text: &str) -> Event {
        Event::news(&format!("{FROM_HOOKS}{text}"))
    }

    pub(super) fn add(&mut self, answer: Answer) {
        self.block = match (self.block.take(), answer.block) {
            (Some(first), Some(second)) if !first.contains(&second) => Some(first + "\n" + &second),
            (first, second) => first.or(second),
        };
        self.halt = self.halt.take().or(answer.halt);
        self.permission = self.permission.take().max(answer.permission);
        self.context.extend(answer.context);
    }
}

#[derive(Debug, Default)]
pub(super) struct Answer {
    pub block: Option<String>,
    pub halt: Option<String>,
    pub permission: Option<Permission>,
    pub input: Option<Map<String, Value>>,
    pub output: Option<Value>,
    pub is_for_mcp_only: bool,
    pub context: Option<String>,
    /// For the user alone.
    pub message: Option<String>,
    /// What it said to no effect.
    pub ignored: Vec<String>,
    /// What went wrong with the hook itself.
    pub fault: Option<String>,
}

impl Answer {
    pub fn read(event: HookEvent, hook: &Hook, outcome: io::Result<Outcome>) -> Self {
        let mut answer = Self::of_outcome(event, hook, outcome);
        // A stop that is blocked for a broken hook would only come round again.
        let is_stop = matches!(event, HookEvent::Stop | HookEvent::SubagentStop);
        if let Some(fault) = answer.fault.as_ref().filter(|_| hook.blocks_on_failure && !is_stop) {
            answer.block.get_or_insert_with(|| format!("the hook that must check it {fault}"));
            // It may have been there to take secrets out.
            if event == HookEvent::PostToolUse && answer.output.is_none() {
                answer.output = Some(WITHHELD.into());
            }
        }
        answer
    }

    fn of_outcome(event: HookEvent, hook: &Hook, outcome: io::Result<Outcome>) -> Self {
        let fault = |fault: String| Self { fault: Some(fault), ..Self::default() };
        let Outcome { end, stdout, stderr } = match outcome {
            Ok(outcome) => outcome,
            Err(error) => return fault(format!("failed ({error})")),
        };
        match end {
            End::Exited(2) => Self { block: Some(reason(&stderr.text())), ..Self::default() },
            End::Exited(0) if stdout.omitted() == 0 => printed::read(event, &stdout.text()),
            End::Exited(0) | End::Flooded => fault("printed over 1 MiB and was ended".to_owned()),
            End::Exited(code) => match first_line(&stderr.text(), 200).as_str() {
                "" => fault(format!("failed with exit code {code}")),
                said => fault(format!("failed with exit code {code}: {said}")),
            },
            End::Signalled(signal) => fault(format!("was ended by signal {signal}")),
            End::TimedOut => {
                fault(format!("timed out after {} s and was ended", hook.timeout.as_secs_f64()))
            }
            End::Cancelled if hook.blocks_on_failure => fault("was cancelled".to_owned()),
            End::Cancelled => Self { message: Some("cancelled".to_owned()), ..Self::default() },
        }
    }

    /// Leaves all but its `allow`. True if it had one.
    pub fn drop_approval(&mut self) -> bool {
        self.permission.take_if(|it| *it == Permission::Allow).is_some()
    }

    /// For the run's line in the agent's pane.
    pub fn describe(&self, event: HookEvent) -> (Level, String) {
        use HookEvent::*;
        let is_guard = matches!(
            event,
            PreToolUse
                | PermissionRequest
                | PostToolUse
                | PostToolUseFailure
                | UserPromptSubmit
                | Stop
                | SubagentStop
        );
        let blocked = self.block.as_ref().map(|reason| {
            let verb = if is_guard { "blocked" } else { "cannot block this event, but said" };
            format!("{verb}: {}", in_one_line(reason))
        });
        let warning = match (&self.fault, blocked) {
            (Some(fault), Some(blocked)) if !blocked.contains(fault) => {
                format!("{fault}; {blocked}")
            }
            (_, Some(blocked)) => blocked,
            (Some(fault), None) if self.permission.is_some() => {
                format!("{fault}; it needs approval")
            }
            (Some(fault), None) => format!("{fault}; it blocks nothing"),
            (None, None) => return (Level::Info, self.effects()),
        };
        (Level::Warning, warning)
    }

    fn effects(&self) -> String {
        let permission = self.permission.as_ref().map(|permission| match permission {
            Permission::Allow => "allowed".to_owned(),
            Permission::Ask(_) => "asks for approval".to_owned(),
        });
        let parts = [
            permission,
            self.input.as_ref().map(|_| "rewrote the arguments".to_owned()),
            self.output.as_ref().map(|_| "replaced the output".to_owned()),
            self.context.as_ref().map(|_| "added context".to_owned()),
            self.message.as_deref().map(in_one_line),
            (!self.ignored.is_empty()).then(|| format!("ignored: {}", self.ignored.join(", "))),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "ok".to_owned() } else { parts.join(", ") }
    }
}

/// A message often begins with a mere heading.
fn in_one_line(text: &str) -> String {
    first_line(&text.split_whitespace().collect::<Vec<_>>().join(" "), 400)
}

pub(super) fn reason(text: &str) -> String {
    bounded(text).unwrap_or_else(|| NO_REASON.to_owned())
}

pub(super) fn bounded(text: &str) -> Option<String> {
    let text = text.trim();
    let kept = &text[..text.floor_char_boundary(MAX_TEXT)];
    let note = if kept.len() < text.len() { "\n[The hook's output is cut here.]" } else { "" };
    (!text.is_empty()).then(|| format!("{kept}{note}"))
}
