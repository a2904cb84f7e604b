//! Requests that wait for the user: approvals, questions, the plan and offers.

use super::slots::Wait;
use super::{Attachments, Audience, Core, Effect, Payload, Ticket};
use crate::agent::prompt;
use crate::protocol::*;
use crate::state::OpenAsk;

impl Core {
    pub(super) fn ask(&mut self, id: AgentId, ticket: Ticket, call: String, ask: Ask) {
        let allowed = &self.state[id].allowed_calls;
        if ask.approval().is_some_and(|call| allowed.contains(call)) {
            return self.answer(ticket, Ok(Payload::Answer(Answer::Approve(Lasting::Once))));
        }
        if let Some(refusal) = self.why_not_ask(id, &ask) {
            if let Ask::Approval(call) = ask {
                self.offer(id, Ask::Denied(call));
            }
            return self.answer(ticket, Err(refusal));
        }
        self.perform(Effect::Notify(id, ask.clone()));
        let request = self.record(id, Event::Asked(ask));
        self.begin_wait(id, ticket, call, Wait::Answer { request });
    }

    /// Puts something into the inbox that nothing waits for.
    pub(super) fn offer(&mut self, id: AgentId, ask: Ask) {
        let is_new = !self.state.requests.values().any(|it| it.agent == id && it.ask == ask);
        if self.audience == Audience::Screen && is_new && !self.is_cancelled(id) {
            self.record(id, Event::Asked(ask));
        }
    }

    /// Those about this agent and its descendants.
    pub(super) fn withdraw_offers(&mut self, id: AgentId) {
        if self.state.requests.values().any(|it| it.ask.is_offer()) {
            let agents = self.state.subtree(id);
            self.withdraw_where(|it| it.ask.is_offer() && agents.contains(&it.agent));
        }
    }

    pub fn can_ask(&self, id: AgentId) -> bool {
        let is_unheard = !self.options.background_asks
            && self.state.lineage(id).any(|it| it.background && it.spec.background);
        self.audience == Audience::Screen && !is_unheard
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
            _ if nobody.is_none() => " The user sees this, and you are told if they allow it. \
                                      Do what you can without it, then report."
                .to_owned(),
            rules if rules.is_empty() => String::new(),
            rules => {
                format!(" The user can allow it with the rule {rules} or another permission mode.")
            }
        };
        Some(format!("Denied: this needs approval, and {cause}. {}{remedy}", approval.why))
    }

    pub fn request(&self, request: Seq) -> Result<&OpenAsk, String> {
        let asked = self.state.requests.get(&request);
        asked.ok_or_else(|| "that request has already been answered or withdrawn".into())
    }

    pub(super) fn answer_request(
        &mut self,
        request: Seq,
        answer: Answer,
        rules: Vec<String>,
        files: Attachments,
    ) -> Result<(), String> {
        let (asked, main) = (self.request(request)?.clone(), AgentId::MAIN);
        if matches!(answer, Answer::Approve(Lasting::Session | Lasting::Project))
            && !rules.is_empty()
        {
            self.record(main, Event::Allowed(rules));
        }
        self.record(asked.agent, Event::Answered { request, answer: Some(answer.clone()) });
        let text = match (asked.ask, answer) {
            (Ask::Plan, Answer::Approve(lasting)) => {
                let mode = if lasting == Lasting::Once { Mode::Default } else { Mode::AcceptEdits };
                self.set_controls(Controls { mode, ..self.state.controls.clone() });
                "I approve the plan. Carry it out.".to_owned()
            }
            (Ask::Plan, Answer::Deny(note) | Answer::Text(note)) if !note.trim().is_empty() => note,
            (Ask::Denied(Approval { tool, subject, .. }), Answer::Approve(_)) => {
                let subject = first_line(&subject, 300);
                let text = format!(
                    "I now allow this call of {tool}: `{subject}`. Make it again, unchanged, and carry on."
                );
                return self.send(asked.agent, UserMessage::new(Source::User, text), files);
            }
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
    pub(super) fn withdraw_where(&mut self, chosen: impl Fn(&OpenAsk) -> bool) {
        let requests = self.state.requests.iter().filter(|(_, request)| chosen(request));
        for (request, agent) in requests.map(|(seq, it)| (*seq, it.agent)).collect::<Vec<_>>() {
            self.record(agent, Event::Answered { request, answer: None });
        }
    }

    pub(super) fn withdraw_plan(&mut self) {
        self.withdraw_where(|it| it.ask == Ask::Plan);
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
