//! Text in flight: folded from deltas, and dropped when the event that finishes it arrives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::protocol::*;

/// How much of a running command's output is kept to show.
const OUTPUT_TAIL_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Live(BTreeMap<AgentId, InFlight>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InFlight {
    pub reasoning: String,
    pub text: String,
    /// The tools of the calls that the model is writing.
    pub calling: Vec<String>,
    /// The end of each running command's output, by its call's id.
    pub output: BTreeMap<String, String>,
    /// When the request will be sent again, and why.
    pub retry: Option<(Millis, String)>,
}

impl Live {
    pub fn of(&self, agent: AgentId) -> Option<&InFlight> {
        self.0.get(&agent)
    }

    pub fn add(&mut self, agent: AgentId, delta: &Delta) {
        let flight = self.0.entry(agent).or_default();
        flight.retry = None;
        match delta {
            Delta::Text(text) => flight.text.push_str(text),
            Delta::Reasoning(text) => flight.reasoning.push_str(text),
            Delta::Calling(name) => flight.calling.push(name.clone()),
            Delta::Output { call, text } => {
                let tail = flight.output.entry(call.clone()).or_default();
                tail.push_str(text);
                let excess = tail.len().saturating_sub(OUTPUT_TAIL_BYTES);
                tail.drain(..tail.ceil_char_boundary(excess));
            }
            Delta::Printed(_) => {}
            Delta::Retry { at, reason } => {
                let output = std::mem::take(&mut flight.output);
                *flight =
                    InFlight { retry: Some((*at, reason.clone())), output, ..InFlight::default() };
            }
        }
    }

    pub fn apply(&mut self, record: &Record) {
        let mut forget = |call: &str| {
            self.0.get_mut(&record.agent).and_then(|flight| flight.output.remove(call));
            false
        };
        let finished = match &record.event {
            Event::Message(message) => match &**message {
                Message::Assistant(_) => true,
                Message::Tool(result) => forget(&result.id),
                Message::User(_) => false,
            },
            Event::Ran { .. } => forget(USER_SHELL),
            Event::Checking(None) | Event::Checked(_) => forget(CHECK_OUTPUT),
            Event::Status { status, .. } => !status.is_at_work(),
            Event::Compacted(_) => true,
            _ => false,
        };
        if finished && let Some(InFlight { mut output, .. }) = self.0.remove(&record.agent) {
            // What the user runs shows in the parent's pane, and outlasts all but the engine.
            let is_cut_off =
                matches!(record.event, Event::Status { status: Status::Interrupted, .. });
            output.retain(|call, _| [USER_SHELL, CHECK_OUTPUT].contains(&call.as_str()));
            if record.agent.is_main() && !is_cut_off && !output.is_empty() {
                self.0.insert(record.agent, InFlight { output, ..InFlight::default() });
            }
        }
    }
}
