//! Requests that wait for the user: approvals, questions, the plan, and trust.

use super::waits::Wait;
use super::{Audience, Engine, sentence};
use crate::agent::prompt;
use crate::config::{self, BackgroundRequests};
use crate::host::Responder;
use crate::protocol::*;

impl Engine {
    pub(super) fn ask(&mut self, id: AgentId, call: String, ask: Ask, reply: Responder<Answer>) {
        if let Some(refusal) = self.why_not_ask(id, &ask) {
            return self.answer(reply, Err(refusal));
        }
        self.notify_hooks(id, &ask);
        let request = self.record(id, Event::Asked(ask));
        self.begin_wait(id, call, Wait::Answer { request, reply });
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
        let denies = self.setup.settings.permissions.background == BackgroundRequests::Deny;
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

    pub(super) fn answer_request(&mut self, request: Seq, answer: Answer) -> Result<(), String> {
        let asked = self.state.requests.get(&request).cloned();
        let asked = asked.ok_or("that request has already been answered or withdrawn")?;
        if let (Ask::Approval(approval), Answer::Approve(lasting)) = (&asked.ask, &answer) {
            self.approve_rules(&approval.rules, *lasting)?;
        }
        self.record(asked.agent, Event::Answered { request, answer: Some(answer.clone()) });
        match (asked.ask, answer) {
            (Ask::Plan, Answer::Approve(lasting)) => {
                let mode = if lasting == Lasting::Once { Mode::Default } else { Mode::AcceptEdits };
                self.set(Control::Mode(mode))?;
                self.send(AgentId::MAIN, "I approve the plan. Carry it out.".into())
            }
            (Ask::Plan, Answer::Deny(note) | Answer::Text(note)) if !note.trim().is_empty() => {
                self.send(AgentId::MAIN, note)
            }
            (Ask::Trust(items), Answer::Approve(_)) => {
                config::trust(&self.setup.paths, &items).map_err(sentence)?;
                self.reload()
            }
            (_, answer) => {
                self.confirm_command(request, &answer)?;
                let call =
                    self.calls_asking(asked.agent).into_iter().find(|(_, it)| *it == request);
                let wait = call.and_then(|(call, _)| self.take_wait(asked.agent, &call));
                if let Some(Wait::Answer { reply, .. }) = wait {
                    self.answer(reply, Ok(answer));
                }
                Ok(())
            }
        }
    }

    fn approve_rules(&mut self, rules: &[String], lasting: Lasting) -> Result<(), String> {
        if lasting == Lasting::Once || rules.is_empty() {
            return Ok(());
        }
        if lasting == Lasting::Project {
            config::allow_in_project(&self.setup.paths, rules).map_err(sentence)?;
        }
        self.record(AgentId::MAIN, Event::Allowed(rules.to_vec()));
        self.share_rights()
    }

    fn calls_asking(&self, id: AgentId) -> Vec<(String, Seq)> {
        let waits = self.runs.get(&id).into_iter().flat_map(|run| &run.waits);
        let asking = waits.filter_map(|(call, wait)| match wait {
            Wait::Answer { request, .. } => Some((call.clone(), *request)),
            Wait::Result { .. } => None,
        });
        asking.collect()
    }

    pub(super) fn withdraw_requests(&mut self, id: AgentId, reason: &str) {
        for (call, _) in self.calls_asking(id) {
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
    pub(super) fn news_of_plan_mode(&mut self) -> Option<Input> {
        let is_on = self.state.controls.mode == Mode::Plan;
        let news = if is_on { prompt::PLAN_MODE.trim() } else { "[Outrider] Plan mode is off." };
        let was_told = std::mem::replace(&mut self.told_of_plan_mode, is_on);
        (was_told != is_on).then(|| Input::new(Source::Notice, news))
    }
}
