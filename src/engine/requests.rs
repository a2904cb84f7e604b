//! What a runner asks of its engine: most goes to the core, and the rest is looked up.

use std::sync::Arc;

use super::core::{Call, Input};
use super::processes::Starter;
use super::waiters::Waiter;
use super::{Engine, sentence};
use crate::host::{CarriedOver, Request, Responder};
use crate::protocol::*;

impl Engine {
    pub(super) fn serve(&mut self, id: AgentId, request: Request) {
        let (call, waiter) = match request {
            Request::Record(event) => return self.feed(Input::Record(id, event)),
            Request::Finish(end) => return self.feed(Input::Finished(id, end)),
            Request::Show(delta) => return self.show(id, delta),
            Request::Step(reply) => (Call::Step, Waiter::Permit(reply)),
            Request::Begin { call, durable, reply } => {
                (Call::Begin { call, durable }, Waiter::Done(reply))
            }
            Request::ReadMail(reply) => (Call::ReadMail, Waiter::Done(reply)),
            Request::Ask { call, ask, reply } => (Call::Ask { call, ask }, Waiter::Answer(reply)),
            Request::Withdraw(call) => (Call::Withdraw(call), Waiter::Nobody),
            Request::Collect { call, query, reply } => {
                let child = query.agent.and_then(|child| self.core.state().agent(child));
                let child = child.filter(|child| self.core.report(child.id).is_none());
                let version = child.and_then(|child| Some(child.headline.as_ref()?.version));
                match version.map(|version| self.journal.store.report(version)).transpose() {
                    Ok(settled) => (Call::Collect { call, query, settled }, Waiter::Result(reply)),
                    Err(error) => return drop(reply.send(Err(sentence(error)))),
                }
            }
            Request::Delegate { call, mut task, reply } => {
                if let Some(wish) = task.model.as_mut().filter(|_| task.session_id.is_some()) {
                    match self.resources.usable_model(wish, self.core.state(), id) {
                        Ok(model) => *wish = model,
                        Err(refusal) => return drop(reply.send(Err(refusal))),
                    }
                }
                (Call::Delegate { call, task }, Waiter::Result(reply))
            }
            Request::StartProcess { command, run, reply } => {
                return self.request_process(command, *run, Starter::Agent(id, reply));
            }
            Request::StopProcess(process) => {
                return self.feed(Input::StopProcess(process, ProcessEnd::ByAgent));
            }
            Request::HasNews(reply) => return drop(reply.send(Ok(self.core.has_news(id)))),
            Request::Processes(reply) => return drop(reply.send(Ok(self.processes_for(id)))),
            Request::Remember(text, reply) => {
                return self.respond(reply, self.memory.remember(self.state(), id, text));
            }
            Request::Recall(query, reply) => {
                return self.respond(reply, self.memory.with(move |it| it.search(&query)));
            }
            Request::CarriedOver(reply) => {
                let carried = self.carried_over(id);
                return self.respond(reply, carried);
            }
            Request::Equip(git_state, reply) => {
                self.resources.git_state = self.resources.git_state.take().or(git_state);
                self.resources.has_user = self.core.can_ask(AgentId::MAIN);
                return drop(reply.send(self.equip(id)));
            }
        };
        let ticket = self.waiters.add(waiter);
        self.feed(Input::Call(id, ticket, call));
    }

    fn respond<T: Send + 'static>(
        &mut self,
        to: Responder<T>,
        work: impl Future<Output = Result<T, String>> + Send + 'static,
    ) {
        self.after(async { _ = to.send(work.await) }, |_, ()| {});
    }

    fn show(&mut self, id: AgentId, delta: Delta) {
        let is_current = match &delta {
            Delta::Output { call, .. } if call == USER_SHELL => self.shells_running > 0,
            Delta::Output { call, .. }
                if call == CHECK_OUTPUT && self.state()[id].checking.is_some() =>
            {
                true
            }
            _ => self.core.phase(id).has_run(),
        };
        if is_current {
            self.live.add(id, &delta);
            self.clients.show(id, delta);
        }
    }

    fn carried_over(
        &mut self,
        id: AgentId,
    ) -> impl Future<Output = Result<CarriedOver, String>> + use<> {
        let (reader, roster) = (self.journal.reader(), self.core.roster(id));
        let instruction = |message: &Arc<Message>| match &**message {
            Message::User(it) if matches!(it.source, Source::User | Source::Brief) => {
                Some(it.text.clone())
            }
            _ => None,
        };
        async move {
            let messages = reader.map_err(sentence)?.aside(move |store| store.messages(id, None));
            let instructions =
                messages.await.map_err(sentence)?.iter().filter_map(instruction).collect();
            Ok(CarriedOver { instructions, roster })
        }
    }

    /// Gives an agent whose history holds no reply the tools and the prompt that there are now.
    fn equip(&mut self, id: AgentId) -> Result<(Arc<Spec>, Arc<Preamble>), String> {
        let old = self.state()[id].spec.preamble;
        let system = &self.journal.preamble(old).map_err(sentence)?.system;
        if let Some((tools, preamble)) = self.resources.current_tools(self.core.state(), id, system)
        {
            let preamble = self.store_preamble(preamble);
            if preamble != old {
                self.record(id, Event::Equipped { tools, preamble });
            }
        }
        let spec = self.state()[id].spec.clone();
        Ok((spec.clone(), self.journal.preamble(spec.preamble).map_err(sentence)?))
    }

    /// Agents that share a system prompt and a tool list share the event that holds them.
    pub(super) fn store_preamble(&mut self, preamble: Preamble) -> Seq {
        let known = self.journal.find_preamble(&preamble);
        known.unwrap_or_else(|| self.record(AgentId::MAIN, Event::Preamble(Arc::new(preamble))))
    }
}
