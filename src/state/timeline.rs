//! Where each agent's time went, from a pass over the session's events.

use super::{Agent, State};
use crate::protocol::*;

#[derive(Default)]
pub struct Timeline {
    state: State,
    spans: Vec<Vec<Span>>,
}

impl Timeline {
    pub fn apply(&mut self, record: &Record) {
        let last_active = self.state.agent(record.agent).map(|agent| agent.active_at);
        self.state.apply(record);
        let Some(agent) = self.state.agent(record.agent) else { return };
        let phase = self.phase(agent);
        let crashed = agent.status == Status::Interrupted;
        self.spans.resize_with(self.state.agents.len(), Vec::new);
        let spans = &mut self.spans[record.agent.index()];
        let open = spans.last_mut().filter(|span| span.to.is_none());
        if open.as_ref().map(|span| span.phase) == phase {
            return;
        }
        if let Some(span) = open {
            span.to = last_active.filter(|_| crashed).or(Some(record.at));
        }
        spans.extend(phase.map(|phase| Span { phase, from: record.at, to: None }));
    }

    fn phase(&self, agent: &Agent) -> Option<Activity> {
        let asks = || self.state.asking(agent.id).is_some();
        match agent.status {
            Status::Queued => Some(Activity::Queued),
            Status::Running if agent.open_calls.is_empty() => Some(Activity::Model),
            Status::Running => Some(Activity::Tools),
            Status::Waiting if !asks() => Some(Activity::Subagents),
            Status::Waiting | Status::Paused | Status::Held => Some(Activity::User),
            Status::Done | Status::Failed | Status::Cancelled | Status::Interrupted => None,
        }
    }

    pub fn finish(self) -> Vec<Vec<Span>> {
        self.spans
    }
}
