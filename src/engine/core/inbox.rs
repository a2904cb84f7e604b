//! Requests that wait for the user: approvals, questions and the plan.

use super::slots::Wait;
use super::{Attachments, Audience, Core, Effect, Payload, Ticket};
use crate::agent::prompt;
use crate::protocol::*;

impl Core {
    pub(super) fn ask(&mut self, id: AgentId, ticket: Ticket, call: String, ask: Ask) {
        if let Some(refusal) = self.why_not_ask(id, &ask) {
            return self.answer(ticket, Err(refusal));
        }
        self.perform(Effect::Notify(id, ask.clone()));
        let request = self.record(id, Event::Asked(ask));
        self.begin_wait(id, ticket, call, Wait::Answer { request });
    }

    fn why_not_ask(&self, id: AgentId, ask: &Ask) -> Option<String> {
        let in_background = || self.state.lineage(id).filter(|agent| agent.background);
        let nobody = match self.audience {
            Audience::Screen => None,
            _ => Some("there is no user to ask"),
        };
        let Ask::Approval(approval) = ask else {
            let cause = nobody.or(in_background().next().map(|_| "you are in the background"))?;
            return Some(format!(
                "Not asked: {cause}. Decide yourself and say so, or report that you are blocked."
            ));
        };
        let denies = !self.options.background_asks;
        let launched_there = denies && in_background().any(|agent| agent.spec.background);
        let cause = nobody.or(launched_there.then_some("a background agent cannot ask for it"))?;
        let remedy = match approval.rules.join(", ") {
            rules if rules.is_empty() => String::new(),
            rules => {
                format!(" The user can allow it with the rule {rules} or another permission mode.")
            }
        };
        Some(format!("Denied: this needs approval, and {cause}. {}{remedy}", approval.why))
    }

    pub fn request(&self, request: Seq) -> Result<&crate::state::OpenAsk, String> {
        let asked = self.state.requests.get(&request);
        asked.ok_or_else(|| "that request has already been answered or withdrawn".into())
    }

    pub(super) fn answer_request(
        &mut self,
        request: Seq,
        answer: Answer,
        files: Attachments,
    ) -> Result<(), String> {
        let (asked, main) = (self.request(request)?.clone(), AgentId::MAIN);
        if let (Ask::Approval(approval), Answer::Approve(Lasting::Session | Lasting::Project)) =
            (&asked.ask, &answer)
            && !approval.rules.is_empty()
        {
            self.record(main, Event::Allowed(approval.rules.clone()));
        }
        self.record(asked.agent, Event::Answered { request, answer: Some(answer.clone()) });
        let text = match (asked.ask, answer) {
            (Ask::Plan, Answer::Approve(lasting)) => {
                let mode = if lasting == Lasting::Once { Mode::Default } else { Mode::AcceptEdits };
                self.set_controls(Controls { mode, ..self.state.controls.clone() });
                "I approve the plan. Carry it out.".to_owned()
            }
            (Ask::Plan, Answer::Deny(note) | Answer::Text(note)) if !note.trim().is_empty() => note,
            (_, answer) => {
                self.checks_answered(request, &answer);
                if let Some(call) = self.call_waiting(asked.agent, Wait::Answer { request }) {
                    self.end_wait(asked.agent, &call, Ok(Payload::Answer(answer)));
                }
                return Ok(());
            }
        };
        self.send(main, UserMessage::new(Source::User, text), files)
    }

    pub(super) fn withdraw_requests(&mut self, id: AgentId, reason: &str) {
        let waits = self.runs.get(&id).into_iter().flat_map(|run| &run.waits);
        let asking = waits.filter(|(_, (_, wait))| matches!(wait, Wait::Answer { .. }));
        for call in asking.map(|(call, _)| call.clone()).collect::<Vec<_>>() {
            self.end_wait(id, &call, Err(reason.to_owned()));
        }
    }

    /// Withdraws requests for which no call waits.
    pub(super) fn withdraw_where(&mut self, chosen: impl Fn(&Ask) -> bool) {
        let requests = self.state.requests.iter().filter(|(_, request)| chosen(&request.ask));
        for (request, agent) in requests.map(|(seq, it)| (*seq, it.agent)).collect::<Vec<_>>() {
            self.record(agent, Event::Answered { request, answer: None });
        }
    }

    pub(super) fn withdraw_plan(&mut self) {
        self.withdraw_where(|ask| *ask == Ask::Plan);
    }

    /// A turn that ends in plan mode, with no subagent still to report, ends with the plan.
    pub(super) fn offer_plan(&mut self) {
        let is_planning =
            self.state.controls.mode == Mode::Plan && self.audience == Audience::Screen;
        if is_planning && !self.state.subagents().iter().any(|agent| agent.expected) {
            self.record(AgentId::MAIN, Event::Asked(Ask::Plan));
        }
    }

    /// Told at a step rather than at each switch, so that passing through the mode says nothing.
    pub(super) fn news_of_plan_mode(&self) -> Option<UserMessage> {
        let is_on = self.state.controls.mode == Mode::Plan;
        let news = if is_on { prompt::PLAN_MODE.trim() } else { "[Outrider] Plan mode is off." };
        (self.state.told_of_plan_mode != is_on).then(|| UserMessage::new(Source::Notice, news))
    }
}
