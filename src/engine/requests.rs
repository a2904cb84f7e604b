//! Which part of the engine takes each of an agent's requests.

use super::runs::Parked;
use super::{Engine, sentence};
use crate::host::{Keepsakes, Request};
use crate::protocol::*;

impl Engine {
    /// What sent it has ended since, or was cut off by a stop.
    fn is_moot(&self, id: AgentId, request: &Request) -> bool {
        match request {
            Request::Show(Delta::Output { call, .. }) if call == USER_SHELL => {
                self.shells_running == 0
            }
            _ => !self.runs.contains_key(&id),
        }
    }

    pub(super) fn serve(&mut self, id: AgentId, request: Request) {
        match request {
            Request::Record(event) => {
                let closes_call =
                    matches!(&event, Event::Message(it) if matches!(**it, Message::Tool(_)));
                self.record(id, event);
                if closes_call {
                    self.scheduler.look_at(id);
                }
            }
            _ if self.is_moot(id, &request) => {}
            Request::Show(delta) => {
                self.live.add(id, &delta);
                self.clients.show(id, delta);
            }
            Request::Step(reply) => self.with_slot(id, Parked::Step(reply)),
            Request::Begin { call, durable, reply } => {
                self.with_slot(id, Parked::Begin { call, durable, reply });
            }
            Request::Ask { call, ask, reply } => self.ask(id, call, ask, reply),
            Request::Withdraw(call) => self.end_wait(id, &call, Err("Withdrawn.".into())),
            Request::Delegate { call, task, reply } => self.delegate(id, call, *task, reply),
            Request::Collect { call, query, reply } => self.collect(id, call, query, reply),
            Request::Remember(text, reply) => {
                let outcome = self.remember(id, &text);
                self.answer(reply, outcome);
            }
            Request::Recall(query, reply) => {
                let found = self.with_memory(|memory| memory.search(&query));
                self.answer(reply, found);
            }
            Request::Keepsakes(reply) => {
                let keepsakes = self.keepsakes(id);
                self.answer(reply, keepsakes);
            }
            Request::Equip(reply) => {
                let outfit = self.equip(id);
                self.answer(reply, outfit);
            }
            Request::Finish(end) => self.finish(id, end),
        }
    }

    fn keepsakes(&mut self, id: AgentId) -> Result<Keepsakes, String> {
        let messages = self.store.messages(id, None).map_err(sentence)?;
        let instructions = messages.iter().filter_map(|message| match &**message {
            Message::User(input) if matches!(input.source, Source::User | Source::Brief) => {
                Some(input.clone())
            }
            _ => None,
        });
        Ok(Keepsakes { instructions: instructions.collect(), roster: self.roster(id) })
    }
}
