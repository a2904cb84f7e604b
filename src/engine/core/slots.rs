//! An agent holds a slot while it works, and gives it up while its calls only wait.

use std::sync::Arc;

use super::phase::Trigger;
use super::runs::CANCELLED;
use super::{Core, On, Payload, Phase, Ticket};
use crate::host::Permit;
use crate::protocol::*;
use crate::state::{Agent, OpenCall};

/// What takes a slot.
pub(super) enum Wish {
    Step,
    Begin { call: String, durable: bool },
}

/// What a call waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    Answer { request: Seq },
    Result { child: AgentId },
}

impl Core {
    pub(super) fn schedule(&mut self) {
        let mut not_waiting = Vec::new();
        for id in self.scheduler.take_to_check() {
            match self.only_waits_on(id) {
                Some(on) => self.shift(id, Trigger::Wait(on)),
                None => not_waiting.push(id),
            }
        }
        for id in self.scheduler.grant(self.state.controls.parallel as usize, self.options.external)
        {
            self.shift(id, Trigger::GetSlot);
            let parked = self.runs.get_mut(&id).map(|run| std::mem::take(&mut run.parked));
            parked
                .into_iter()
                .flatten()
                .for_each(|(ticket, wish)| self.with_slot(id, ticket, wish));
        }
        for (id, blocker) in self.scheduler.turns() {
            let reason =
                blocker.map(|other| format!("waits for {other}, which may write the same files"));
            self.show(id, Status::Queued, reason);
        }
        for id in not_waiting {
            match self.phase(id) {
                Phase::Waiting(_) if self.scheduler.is_queued(id) => {
                    self.shift(id, Trigger::Wait(On::Slot))
                }
                Phase::Queued if self.scheduler.lacks_program(id, self.options.external) => self
                    .show(
                        id,
                        Status::Queued,
                        Some("waits for another external agent to end (`limits.external`)".into()),
                    ),
                Phase::Queued if self.state[id].status != Status::Queued => {
                    self.show(id, Status::Queued, None)
                }
                _ => {}
            }
        }
    }

    fn want_slot(&mut self, id: AgentId) {
        self.scheduler.ask_again(id);
        self.scheduler.look_at(id);
    }

    /// What it waits on, if it does nothing else.
    fn only_waits_on(&self, id: AgentId) -> Option<On> {
        let run =
            self.runs.get(&id).filter(|run| run.parked.is_empty() && !run.waits.is_empty())?;
        let asks = run.waits.values().any(|(_, wait)| matches!(wait, Wait::Answer { .. }));
        (!self.is_in_call(id)).then_some(if asks { On::User } else { On::Subagents })
    }

    pub(super) fn is_in_call(&self, id: AgentId) -> bool {
        let Some(run) = self.runs.get(&id) else { return false };
        let is_past_checks = |call: &&OpenCall| call.started || run.answered.contains(&call.id);
        // The last are the likeliest to have no wait yet, where one reply launches hundreds.
        let mut calls = self.state[id].open_calls.iter().rev().filter(is_past_checks);
        calls.any(|call| !run.waits.contains_key(&call.id))
    }

    /// Lets the agent go on, now or once it has a slot.
    pub(super) fn with_slot(&mut self, id: AgentId, ticket: Ticket, wish: Wish) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let answer = match wish {
            _ if run.is_cancelled => Err(CANCELLED.into()),
            wish if !self.scheduler.has_slot(id) => {
                run.parked.push((ticket, wish));
                return self.want_slot(id);
            }
            Wish::Step => Ok(Payload::Permit(self.permit(id))),
            Wish::Begin { call, durable } => {
                self.record(id, Event::CallStarted(call));
                Ok(if durable { Payload::Durable } else { Payload::Done })
            }
        };
        self.answer(ticket, answer);
    }

    fn permit(&mut self, id: AgentId) -> Result<Permit, Pause> {
        let over_budget = self.cost_limit_reached();
        if over_budget.is_none() {
            self.wrap_up_if_too_costly(id);
        }
        let run = self.runs.entry(id).or_default();
        let (wrap_up, only_compacts) = (run.wraps_up, run.only_compacts);
        let compact = std::mem::take(&mut run.compacts);
        if let Some(reason) = run.at_limit.take().or(over_budget) {
            return Err(Pause::new(Cause::Limit, reason));
        }
        let mail = if only_compacts { Vec::new() } else { self.take_mail(id) };
        let (model, effort) = (self.state[id].model.clone(), self.state.effort(id));
        Ok(Permit {
            can_ask: self.can_ask(id),
            mail,
            model,
            effort,
            wrap_up,
            compact,
            only_compacts,
        })
    }

    /// Whether its next step would bring something that cannot wait for the end of its turn.
    pub fn has_news(&self, id: AgentId) -> bool {
        let is_urgent = |source| matches!(source, Source::User | Source::Brief);
        self.state[id].mail.iter().any(|mail| is_urgent(mail.input.source))
            || self.runs.get(&id).is_some_and(|run| run.wraps_up || run.at_limit.is_some())
            || self.cost_limit_reached().is_some()
    }

    fn cost_limit_reached(&self) -> Option<String> {
        let (spent, used) = (self.state.spend.priced_usd, self.state.spend.tokens());
        if let Some(limit) = self.state.controls.max_tokens.filter(|&limit| used >= limit) {
            return Some(format!(
                "Limit reached: the session has used {used} of {limit} tokens. To go on, raise `limits.tokens`."
            ));
        }
        let limit = self.state.controls.max_cost_usd.filter(|&limit| spent >= limit)?;
        Some(format!(
            "Limit reached: the session has cost {}. To go on, raise the limit with /limit or \
             --max-cost.",
            share(spent, limit)
        ))
    }

    fn wrap_up_if_too_costly(&mut self, id: AgentId) {
        let Some(limit) = self.options.agent_cost_usd else { return };
        let is_costly = |agent: &&Agent| !agent.id.is_main() && agent.run_cost_usd >= limit;
        let Some(costly) = self.state.lineage(id).find(is_costly) else { return };
        let (who, spent) = (costly.id, share(costly.run_cost_usd, limit));
        if !std::mem::replace(&mut self.runs.entry(id).or_default().wraps_up, true) {
            let text = format!("{who} has cost {spent} (`limits.agent_cost_usd`), so it wraps up.");
            self.notice(id, Level::Warning, text);
        }
    }

    pub(super) fn take_mail(&mut self, id: AgentId) -> Vec<Arc<Message>> {
        let news = id.is_main().then(|| self.news_of_plan_mode()).flatten();
        let mail = self.state[id].mail.iter().map(|mail| mail.input.clone());
        let mail: Vec<_> = news.into_iter().chain(mail).map(Message::User).map(Arc::new).collect();
        if !mail.is_empty() {
            self.record(id, Event::MailTaken);
        }
        for message in &mail {
            self.record(id, Event::Message(message.clone()));
        }
        mail
    }

    /// Makes a call wait, unless its agent is cancelled.
    pub(super) fn begin_wait(&mut self, id: AgentId, ticket: Ticket, call: String, wait: Wait) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        run.waits.insert(call.clone(), (ticket, wait));
        if run.is_cancelled {
            self.end_wait(id, &call, Err(CANCELLED.into()));
        }
        self.scheduler.look_at(id);
    }

    /// The call of this agent that waits for this, if one does.
    pub(super) fn call_waiting(&self, id: AgentId, wait: Wait) -> Option<String> {
        let mut waits = self.runs.get(&id)?.waits.iter();
        waits.find(|(_, (_, it))| *it == wait).map(|(call, _)| call.clone())
    }

    /// A request to the user that is not ended by their answer is withdrawn.
    pub(super) fn end_wait(&mut self, id: AgentId, call: &str, outcome: Result<Payload, String>) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let Some((ticket, wait)) = run.waits.remove(call) else { return };
        let wants_slot = run.waits.is_empty() && !run.is_cancelled;
        if let Wait::Answer { request } = wait {
            run.answered.push(call.to_owned());
            if self.state.requests.contains_key(&request) {
                self.record(id, Event::Answered { request, answer: None });
            }
        }
        if wants_slot {
            self.want_slot(id);
        }
        self.answer(ticket, outcome);
    }

    /// Answers all that its runner has asked for.
    pub(super) fn end_waits(&mut self, id: AgentId) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let (parked, calls) =
            (std::mem::take(&mut run.parked), Vec::from_iter(run.waits.keys().cloned()));
        parked.into_iter().for_each(|(ticket, _)| self.answer(ticket, Err(CANCELLED.into())));
        calls.iter().for_each(|call| self.end_wait(id, call, Err(CANCELLED.into())));
    }
}

/// Such as `$1.02 of its $1.00`.
fn share(spent: f64, limit: f64) -> String {
    let digits = if format!("{limit:.4}").ends_with("00") { 2 } else { 4 };
    format!("${spent:.digits$} of its ${limit:.digits$}")
}
