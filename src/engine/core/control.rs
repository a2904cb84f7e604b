//! Cancelling, wrapping up, backgrounding, resuming and compacting, and the session's controls.

use super::phase::{Judge, Trigger};
use super::slots::Wait;
use super::{Core, Effect, Phase};
use crate::protocol::*;

impl Core {
    pub(super) fn cancel(&mut self, id: AgentId) -> Result<(), String> {
        if id.is_main() {
            if self.phase(id).has_run() {
                self.stop_waiting_for_children(id, "The user interrupted you");
                self.cancel_one(id);
            }
            return Ok(());
        }
        match self.agent(id)?.status {
            _ if self.phase(id).is_unfinished() => self.cancel_tree(id),
            _ if self.checks.include(id) => return self.end_checks(id, false),
            Status::Held => {
                return Err(format!("{id} has finished and waits for review; reject it instead"));
            }
            _ => return Err(format!("{id} has already ended")),
        }
        Ok(())
    }

    pub(super) fn cancel_all(&mut self) -> Response {
        let all = self.state.subagents().iter().map(|agent| agent.id);
        let open: Vec<_> = all.filter(|&id| self.phase(id).is_unfinished()).collect();
        open.iter().for_each(|&id| self.cancel_one(id));
        Response::Text(format!("Cancelled {}.", count(open.len(), "subagent")))
    }

    pub(super) fn cancel_tree(&mut self, id: AgentId) {
        self.state.subtree(id).into_iter().for_each(|member| self.cancel_one(member));
    }

    /// An agent ends its own run, so that its calls are answered and its findings kept. One that
    /// has no runner gets one for that alone.
    pub(super) fn cancel_one(&mut self, id: AgentId) {
        match self.phase(id) {
            _ if self.is_stopping => return,
            // It is too late for these.
            Phase::Held | Phase::Over | Phase::Merging(Judge::Policy | Judge::User) => return,
            Phase::Cancelling | Phase::Examining | Phase::Checking => {}
            _ => self.shift(id, Trigger::Cancel),
        }
        self.runs.entry(id).and_modify(|run| run.is_cancelled = true);
        self.perform(Effect::Cancel(id));
        self.stop_processes_of(id);
        self.withdraw_offers(id);
        self.end_waits(id);
        if self.phase(id) == Phase::Checking {
            // There are none if it is a gate that runs.
            _ = self.end_checks(id, false);
        }
    }

    pub(super) fn wrap_up(&mut self, id: AgentId) -> Result<(), String> {
        if !self.phase(self.agent(id)?.id).is_unfinished() {
            return Err(format!("{id} is not at work"));
        }
        let members = if id.is_main() { vec![id] } else { self.state.subtree(id) };
        for member in members.into_iter().rev() {
            // One that only waits for its children is woken by them.
            if matches!(self.phase(member), Phase::Paused(_)) {
                self.start(member);
            }
            self.runs.entry(member).and_modify(|run| run.wraps_up = true);
            self.withdraw_requests(member, "The user asked you to wrap up instead.");
        }
        if id.is_main() {
            self.stop_waiting_for_children(id, "The user asked you to wrap up");
        }
        self.notice(id, Level::Info, "It will wrap up at its next step.");
        Ok(())
    }

    pub(super) fn background(&mut self, id: AgentId) -> Result<(), String> {
        let agent = self.agent(id)?;
        let parent = agent.spec.parent;
        let parent =
            parent.ok_or("the parent cannot go to the background; /detach leaves it working")?;
        if agent.background || self.is_over(id) {
            return Err(format!("{id} is not at work in the foreground"));
        }
        // Its parent may wait for any of the attempts.
        let rivals = self.rivals(id).into_iter().filter(|&other| self.is_competing(other));
        for id in rivals.chain([id]).collect::<Vec<_>>() {
            self.record(id, Event::Backgrounded);
            self.stop_waiting_for(parent, id, "The user has freed you");
        }
        Ok(())
    }

    /// Frees an agent from the subagents that it waits for, which go on in the background.
    pub(super) fn stop_waiting_for_children(&mut self, id: AgentId, why: &str) {
        for child in self.state[id].children.clone() {
            let agent = &self.state[child];
            if agent.awaited_by.is_some() && !agent.background && !self.state.due.contains(&child) {
                self.record(child, Event::Backgrounded);
            }
            self.stop_waiting_for(id, child, why);
        }
    }

    pub(super) fn withdraw(&mut self, id: AgentId, call: &str) {
        let Some(&(_, Wait::Result { child })) =
            self.runs.get(&id).and_then(|run| run.waits.get(call))
        else {
            return self.end_wait(id, call, Err("Withdrawn.".into()));
        };
        if !self.state[child].background {
            self.record(child, Event::Backgrounded);
        }
        let is_held = self.phase(child) == Phase::Held;
        self.stop_waiting_for(
            id,
            child,
            if is_held { "It waits for the user's review" } else { "It is not done yet" },
        );
    }

    fn stop_waiting_for(&mut self, parent: AgentId, child: AgentId, why: &str) {
        while let Some(call) = self.call_waiting(parent, Wait::Result { child }) {
            self.end_wait(parent, &call, Ok(self.backgrounded(child, why)));
        }
    }

    /// The agents that a resume of this one, or of all, would start.
    pub fn resumable(&self, id: Option<AgentId>) -> Result<Vec<AgentId>, String> {
        let can_resume = |&id: &AgentId| match self.phase(id) {
            Phase::Over => id.is_main() && self.state[id].status != Status::Done,
            phase => matches!(phase, Phase::Paused(_)),
        };
        match id {
            Some(id) if !can_resume(&self.agent(id)?.id) => Err(format!("{id} is not paused")),
            Some(id) => Ok(vec![id]),
            None => Ok(self.state.agents.iter().map(|agent| agent.id).filter(can_resume).collect()),
        }
    }

    pub(super) fn resume(&mut self, id: Option<AgentId>) -> Result<(), String> {
        // To read changed settings for it may have raised the limit that it waited for.
        if id.is_none_or(|id| self.phase(id) != Phase::Queued) {
            self.resumable(id)?.into_iter().for_each(|id| self.start(id));
        }
        Ok(())
    }

    pub(super) fn compact(&mut self, id: AgentId) -> Result<(), String> {
        let agent = self.state.agent(id).filter(|it| it.spend().tokens() > 0 || it.calls_made > 0);
        agent.ok_or("there is nothing to compact yet")?;
        let is_idle = !self.phase(id).has_run();
        if is_idle && (!id.is_main() || matches!(self.phase(id), Phase::Paused(_))) {
            return Err(format!("{id} is not at work; it is compacted when it needs to be"));
        }
        self.start(id);
        self.runs.entry(id).and_modify(|run| (run.compacts, run.only_compacts) = (true, is_idle));
        Ok(())
    }

    /// A control that the user switched keeps its value until the settings files change theirs.
    pub(super) fn follow_defaults(&mut self, new: Controls) {
        let (old, mut controls) = (self.state.defaults.clone(), self.state.controls.clone());
        if old.as_ref() == Some(&new) {
            return;
        }
        macro_rules! follow {
            ($($field:ident),*) => {$(
                if old.as_ref().is_none_or(|old| old.$field != new.$field) {
                    controls.$field.clone_from(&new.$field);
                }
            )*};
        }
        follow!(
            model,
            mode,
            review,
            max_cost_usd,
            max_tokens,
            max_agents,
            parallel,
            checks,
            effort
        );
        controls.model = controls.model.or(self.state.controls.model.clone());
        self.record(AgentId::MAIN, Event::Defaults(new));
        self.set_controls(controls);
    }

    pub(super) fn set_controls(&mut self, new: Controls) {
        let old = self.state.controls.clone();
        if new == old {
            return;
        }
        self.record(AgentId::MAIN, Event::Controls(new.clone()));
        if let Some(model) =
            new.model.clone().filter(|_| new.model != old.model && !self.phases.is_empty())
        {
            self.record(AgentId::MAIN, Event::ModelChanged(model));
        }
        if new.checks != old.checks {
            self.outdate_checks(None);
        }
        if new.mode != Mode::Plan {
            self.withdraw_plan();
        }
        if (new.max_cost_usd, new.max_tokens, new.max_agents)
            != (old.max_cost_usd, old.max_tokens, old.max_agents)
        {
            for id in (0..self.phases.len() as u32).map(AgentId) {
                if self.phase(id) == Phase::Paused(Cause::Limit) {
                    self.start(id);
                }
            }
        }
    }
}
