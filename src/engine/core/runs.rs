//! Starting a run, what follows when its runner ends, and runs that an engine did not see out.

use std::collections::BTreeMap;

use super::phase::{Judge, Trigger};
use super::slots::{Wait, Wish};
use super::{Audience, Core, Effect, Examined, Phase, Ticket};
use crate::host::End;
use crate::protocol::*;

pub const CANCELLED: &str = "Cancelled.";

/// What is kept of an agent from a start until its result.
#[derive(Default)]
pub(super) struct Run {
    pub is_cancelled: bool,
    /// What it will do once it has a slot.
    pub parked: Vec<(Ticket, Wish)>,
    /// What its calls wait for, by their ids.
    pub waits: BTreeMap<String, (Ticket, Wait)>,
    /// Calls whose request to the user has been answered.
    pub answered: Vec<String>,
    pub wraps_up: bool,
    pub compacts: bool,
    pub only_compacts: bool,
    /// Why its next step is refused.
    pub at_limit: Option<String>,
    /// Its result, while that is examined and checked.
    pub result: Option<Box<Examined>>,
    /// How often that has been checked again on its way into the files.
    pub rounds: u32,
}

impl Run {
    pub fn cancelled() -> Self {
        Self { is_cancelled: true, ..Self::default() }
    }
}

impl Core {
    /// Does nothing if it is at work already.
    pub(super) fn start(&mut self, id: AgentId) {
        let must_wait =
            matches!(self.phase(id), Phase::Merging(_)) || id.is_main() && self.rewinding.is_some();
        if !self.phase(id).has_run() && !must_wait {
            self.restart(id);
        }
    }

    /// Ends the run that it has, if any, and begins another.
    pub(super) fn restart(&mut self, id: AgentId) {
        if self.audience != Audience::Verdicts && !self.is_stopping {
            if id.is_main() {
                self.withdraw_plan();
            }
            self.shift(id, Trigger::Start);
        } else if !id.is_main() && self.phase(id) != Phase::Dormant {
            self.interrupt(id, "goes on when resumed");
        }
    }

    fn interrupt(&mut self, id: AgentId, reason: &str) {
        self.shift(id, Trigger::Pause(Pause::new(Cause::Interrupted, reason)));
    }

    pub fn is_cancelled(&self, id: AgentId) -> bool {
        self.runs.get(&id).is_some_and(|run| run.is_cancelled)
    }

    pub(super) fn has_waking_mail(&self, id: AgentId) -> bool {
        !self.is_guest(id) && self.state[id].mail.iter().any(|mail| mail.wakes)
    }

    /// Whether it is a parent in another tool, which only its own calls start.
    pub(super) fn is_guest(&self, id: AgentId) -> bool {
        id.is_main() && self.state.controls.guest.is_some()
    }

    pub(super) fn finish(&mut self, id: AgentId, end: End) {
        if !self.phase(id).has_runner() {
            return;
        }
        self.end_waits(id);
        let is_cancelled = self.is_cancelled(id);
        let (ending, digest, cause) = match end {
            End::Switched if !is_cancelled => return self.restart(id),
            End::Switched => (Ending::Cancelled, Digest::default(), None),
            End::Paused(pause) if !is_cancelled => return self.shift(id, Trigger::Pause(pause)),
            End::Paused(pause) if id.is_main() => {
                return self.shift(id, Trigger::End(Status::Cancelled, Some(pause.reason)));
            }
            // To pause it would undo the cancel, and again after each one.
            End::Paused(Pause { reason, .. }) => {
                let summary = "Cancelled before it finished.".to_owned();
                let digest = Digest { result: Outcome::Partial, summary, ..Digest::default() };
                (Ending::Cancelled, digest, Some(reason))
            }
            End::Over { ending, digest, cause } => (ending, digest, cause),
        };
        if id.is_main() {
            return self.end_turn(ending, cause);
        }
        let ending = if is_cancelled { Ending::Cancelled } else { ending };
        let children = self.state[id].children.iter().copied();
        let will_report = |&child: &AgentId| !self.is_over(child) && !self.is_set_aside(child);
        let unfinished: Vec<_> = children.filter(will_report).collect();
        if ending == Ending::Finished && self.has_waking_mail(id) {
            let wraps_up = self.runs.get(&id).is_some_and(|run| run.wraps_up);
            self.restart(id);
            self.runs.entry(id).and_modify(|run| run.wraps_up = wraps_up);
        } else if ending == Ending::Finished && !unfinished.is_empty() {
            self.shift(id, Trigger::Sleep);
        } else {
            unfinished.into_iter().for_each(|child| self.cancel_tree(child));
            if let Some(cause) = cause {
                self.notice(id, Level::Warning, cause);
            }
            self.shift(id, Trigger::Examine);
            let facts = self.landing_of(id).map(|number| self.pipeline_facts(number));
            let report = Report { digest, ending, facts, ..Report::default() };
            self.perform(Effect::Examine(id, Box::new(report.clone())));
            let result = Box::new(Examined { report, unapproved: None });
            self.runs.entry(id).and_modify(|run| run.result = Some(result));
        }
    }

    fn end_turn(&mut self, ending: Ending, cause: Option<String>) {
        let main = AgentId::MAIN;
        let only_compacted =
            self.runs.get(&main).is_some_and(|run| run.only_compacts) && ending != Ending::Failed;
        let goes_on = match ending {
            Ending::Cancelled | Ending::Failed => self.has_mail_from_user(main),
            _ => self.has_waking_mail(main),
        };
        let (status, cause) = match ending {
            _ if only_compacted => (Status::Done, None),
            Ending::Finished => (Status::Done, cause),
            Ending::Cancelled => (Status::Cancelled, None),
            Ending::WrappedUp | Ending::CutOff | Ending::Failed => (Status::Failed, cause),
        };
        if let Some(cause) = cause.clone().filter(|_| status == Status::Done) {
            self.notice(main, Level::Warning, cause);
        }
        self.shift(main, Trigger::End(status, cause.filter(|_| status != Status::Done)));
        if goes_on {
            self.start(main);
        } else if status == Status::Done && !only_compacted && !self.is_guest(main) {
            self.offer_plan();
        }
    }

    /// Leaves the session as a crash would, so that one way of resuming serves both.
    pub(super) fn stop(&mut self) {
        self.is_stopping = true;
        self.drop_all_checks();
        self.stop_processes(|_| true, ProcessEnd::WithEngine);
        self.interrupt_all("the session was stopped");
    }

    pub(super) fn take_over(&mut self) {
        // Whoever still needs an answer asks again.
        self.withdraw_where(|it| it.ask != Ask::Plan && !it.ask.is_offer());
        (0..self.phases.len() as u32).for_each(|id| self.show_checking(AgentId(id), None));
        self.stop_processes(|_| true, ProcessEnd::WithEngine);
        self.interrupt_all("its engine ended while it worked");
    }

    fn interrupt_all(&mut self, reason: &str) {
        for id in (0..self.phases.len() as u32).map(AgentId) {
            let (phase, agent) = (self.phase(id), &self.state[id]);
            let has_reported = |&child: &AgentId| {
                self.is_over(child) && !self.state.due.contains(&child) || self.is_set_aside(child)
            };
            // One that was being cancelled may have nothing left to wait for.
            let still_waits = agent.status == Status::Waiting
                && (!agent.open_calls.is_empty()
                    || !id.is_main() && !agent.children.iter().all(has_reported));
            match phase {
                // What it is writing to the files must be recorded first.
                Phase::Merging(Judge::Policy) => {}
                Phase::Waiting(_) if still_waits => self.shift(id, Trigger::Sleep),
                Phase::Dormant if still_waits => {}
                _ if phase.has_run() || phase == Phase::Dormant => self.interrupt(id, reason),
                _ => {}
            }
        }
    }

    /// Waiting costs nothing, so it goes on unasked; so does a parent with a result to read.
    pub(super) fn carry_on(&mut self) {
        self.state.due.clone().into_iter().for_each(|id| self.deliver(id));
        for id in (0..self.phases.len() as u32).map(AgentId) {
            let (agent, has_mail) = (&self.state[id], self.has_waking_mail(id));
            let goes_on = match self.phase(id) {
                Phase::Dormant => has_mail || !agent.open_calls.is_empty(),
                Phase::Over => has_mail && id.is_main() && agent.status == Status::Done,
                _ => false,
            };
            self.contests.extend(agent.spec.attempts.map(|attempts| attempts.first));
            // It lost before it had a result, and its engine ended before it did.
            if self.is_set_aside(id) && agent.headline.is_none() {
                self.cancel_tree(id);
            } else if goes_on {
                self.start(id);
            }
        }
    }

    /// Whether nothing more can happen without the user.
    pub fn is_at_rest(&self) -> bool {
        let is_busy = |(&id, run): (&AgentId, &Run)| match self.phase(id) {
            Phase::Queued => false,
            Phase::Checking => !self.checks.include(id),
            Phase::Waiting(_) => run.parked.is_empty() && self.is_in_call(id),
            _ => true,
        };
        self.merges.is_empty()
            && self.rewinding.is_none()
            && !self.checks.are_busy()
            && !self.pipelines.is_busy()
            && !self.runs.iter().any(is_busy)
    }
}
