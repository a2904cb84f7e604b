//! The one way in which a subagent is launched or continued, whoever asks for it.

use std::sync::Arc;

use super::runs::CANCELLED;
use super::{Attachments, Core, Draft, Effect, LaunchOrder, Origin, Payload, Phase, Ticket};
use crate::digest;
use crate::protocol::*;

impl Core {
    /// A `task` call. After a restart it finds the subagent that it had launched.
    pub(super) fn delegate(&mut self, parent: AgentId, ticket: Ticket, call: String, task: Task) {
        match (self.state.awaited_by(parent, &call), task.session_id) {
            (Some(id), _) => self.await_child(parent, ticket, call, id),
            _ if self.is_cancelled(parent) => self.answer(ticket, Err(CANCELLED.into())),
            (None, Some(id)) => match self.continue_child(parent, id, &task) {
                Ok(()) => self.adopt(parent, ticket, call, id, task.background == Some(true)),
                Err(refusal) => self.answer(ticket, Err(refusal)),
            },
            (None, None) => {
                self.order(LaunchOrder { parent, task, origin: Origin::Call { call, ticket } })
            }
        }
    }

    pub(super) fn launch_for_user(
        &mut self,
        ticket: Ticket,
        task: Task,
        files: Attachments,
        context: String,
    ) -> Result<Option<Response>, String> {
        task.each_attempt()?;
        let Some(id) = task.session_id else {
            let origin = Origin::User { ticket, files, context };
            self.order(LaunchOrder { parent: AgentId::MAIN, task, origin });
            return Ok(None);
        };
        self.send(id, UserMessage::new(Source::User, task.brief.prompt), files)?;
        self.add_context(id, context);
        Ok(Some(Response::Launched(id)))
    }

    pub(super) fn order(&mut self, order: LaunchOrder) {
        let tasks = order.task.goal().and_then(|_| order.task.each_attempt());
        match tasks.and_then(|tasks| self.check_room(order.parent, tasks.len())) {
            Ok(()) => self.perform(Effect::Draft(Box::new(order))),
            Err(refusal) => self.refuse(order.origin, refusal),
        }
    }

    /// Much may have happened since the order, so its checks are made again.
    pub(super) fn drafted(&mut self, order: LaunchOrder, drafts: Result<Vec<Draft>, String>) {
        let LaunchOrder { parent, origin, task } = order;
        let is_wanted = match &origin {
            _ if self.is_stopping => false,
            Origin::Call { .. } => self.phase(parent).has_runner() && !self.is_cancelled(parent),
            Origin::User { .. } => true,
            Origin::Step(member) => return self.step_drafted(*member, drafts),
            Origin::Landing(number) => return self.landing_drafted(*number, drafts),
        };
        let mut drafts = if is_wanted { drafts } else { Err(CANCELLED.into()) };
        if let Some(subject) = task.opinion_on {
            drafts = self.check_second_opinion(subject).and(drafts);
        }
        if let Origin::User { files, .. } = &origin {
            for draft in drafts.iter_mut().flatten() {
                draft.brief = files.clone().add_to(draft.brief.clone());
            }
        }
        match (self.launch(parent, drafts), origin) {
            (Ok(id), Origin::Call { call, ticket }) => {
                self.adopt(parent, ticket, call, id, self.state[id].background);
            }
            (Ok(id), Origin::User { ticket, context, .. }) => {
                self.rivals(id).into_iter().for_each(|it| self.add_context(it, context.clone()));
                self.add_context(id, context);
                self.answer(ticket, Ok(Payload::Response(Response::Launched(id))));
            }
            (outcome, origin) => self.refuse(origin, outcome.err().unwrap_or_default()),
        }
    }

    /// Returns the first, if they are attempts.
    pub(super) fn launch(
        &mut self,
        parent: AgentId,
        drafts: Result<Vec<Draft>, String>,
    ) -> Result<AgentId, String> {
        let (drafts, first) = (drafts?, self.next_id());
        self.check_room(parent, drafts.len())?;
        for Draft { spec, brief } in drafts {
            let id = self.next_id();
            self.record(id, Event::AgentStarted(Arc::new(spec)));
            self.mail(id, brief, true);
            self.start(id);
        }
        Ok(first)
    }

    pub fn next_id(&self) -> AgentId {
        AgentId(self.state.agents.len() as u32)
    }

    fn refuse(&mut self, origin: Origin, refusal: String) {
        match origin {
            Origin::Call { ticket, .. } | Origin::User { ticket, .. } => {
                self.answer(ticket, Err(refusal))
            }
            Origin::Step(member) => self.step_drafted(member, Err(refusal)),
            Origin::Landing(number) => self.landing_drafted(number, Err(refusal)),
        }
    }

    fn add_context(&mut self, id: AgentId, context: String) {
        if !context.is_empty() {
            self.mail(id, UserMessage::new(Source::Notice, context), false);
        }
    }

    /// Makes the subagent's next result that of this call.
    fn adopt(
        &mut self,
        parent: AgentId,
        ticket: Ticket,
        call: String,
        id: AgentId,
        background: bool,
    ) {
        self.record(id, Event::Awaited(call.clone()));
        // A message that came while the model wrote this call must not wait for the subagent.
        if background || self.has_mail_from_user(parent) {
            self.record(id, Event::Backgrounded);
        }
        self.await_child(parent, ticket, call, id);
    }

    fn await_child(&mut self, parent: AgentId, ticket: Ticket, call: String, id: AgentId) {
        match self.state[id].background {
            true => self.answer(ticket, Ok(self.backgrounded(id, "Launched"))),
            false => self.await_result(parent, ticket, call, id),
        }
    }

    /// Gives a subagent of `parent` more to do, with its history and its limits as they were.
    fn continue_child(&mut self, parent: AgentId, id: AgentId, task: &Task) -> Result<(), String> {
        task.goal().and_then(|_| task.each_attempt())?;
        let agent = self.own_child(parent, id)?;
        self.check_not_merging(id)?;
        if agent.spec.member.is_some() {
            return Err(format!("{id} is a step of the user's pipeline. Launch a new subagent."));
        }
        if self.is_competing(id) || self.is_set_aside(id) {
            return Err(format!(
                "{id} is one of several attempts. Only the one whose result you got can be continued."
            ));
        }
        if self.phase(id) == Phase::Held {
            return Err(format!("{id}'s result is held for the user's review. Wait for it first."));
        }
        if agent.awaited_by.is_some() {
            return Err(format!(
                "Another of your calls is waiting for {id}. Wait for its result first."
            ));
        }
        let grant = &agent.spec.grant;
        let keeps_scope = match &task.brief.write_scope {
            Some(WriteScope::Globs(globs)) => grant.write_scopes.last() == Some(globs),
            scope => scope.is_none(),
        };
        if grant.access == Access::Write && !keeps_scope {
            return Err(format!(
                "{id} keeps the write scope that it was launched with. Leave write_scope out, or launch a new subagent."
            ));
        }
        if let Some(model) = &task.model {
            self.record(id, Event::ModelChanged(model.clone()));
        }
        let brief = digest::brief(&Brief { write_scope: None, ..task.brief.clone() });
        self.mail(id, UserMessage::new(Source::Brief, brief), true);
        self.start(id);
        Ok(())
    }

    fn check_room(&mut self, parent: AgentId, wanted: usize) -> Result<(), String> {
        let limit = self.state.controls.max_agents;
        match (limit as usize).saturating_sub(self.state.subagents().len()) {
            room if room >= wanted => return Ok(()),
            0 => {}
            room => {
                return Err(format!(
                    "`limits.agents` leaves room for {}, and not for {wanted} attempts.",
                    count(room, "more subagent")
                ));
            }
        }
        let reason = format!(
            "Limit reached: the session has launched its {}. To go on, raise the limit with \
             /limit or `limits.agents`.",
            count(limit as usize, "subagent")
        );
        if self.state[parent].open_calls.iter().any(|call| call.name == "task") {
            self.runs.entry(parent).and_modify(|run| run.at_limit = Some(reason.clone()));
        }
        Err(reason)
    }
}
