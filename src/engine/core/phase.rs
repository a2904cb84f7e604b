//! An agent's life, as one table.

use super::runs::Run;
use super::{Core, Effect};
use crate::protocol::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// It waits for the first slot of a run. It has no runner yet, and so takes no memory.
    Queued,
    Working,
    /// Its runner waits, and holds no slot.
    Waiting(On),
    /// Its runner is answering its open calls and ending, for which it needs no slot.
    Cancelling,
    /// Its runner has ended, and the result of one of its subagents will start it again.
    Dormant,
    /// Its changes are being frozen, and its claims checked.
    Examining,
    /// Its pipeline step's gate, or the project's checks, run or wait to.
    Checking,
    Held,
    /// A verdict on its result is being carried out in the files.
    Merging(Judge),
    Paused(Cause),
    /// Also the parent's phase between turns.
    Over,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum On {
    Slot,
    User,
    Subagents,
}

/// Whether a verdict is on a result that the policy lets straight through, or on a recorded one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Judge {
    Policy,
    User,
}

/// What happens to an agent. A text is the reason that the user is shown.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Trigger {
    /// It has something to do.
    Start,
    GetSlot,
    Wait(On),
    Cancel,
    /// Its runner has ended, and its subagents have not.
    Sleep,
    Examine,
    Check,
    Hold(Option<String>),
    Merge(Judge),
    /// The user's merge has left it as it was: it failed, or was an undo.
    Restore,
    Pause(Pause),
    End(Status, Option<String>),
}

impl Phase {
    /// `None` for what cannot happen.
    fn after(self, trigger: &Trigger, restored: Self) -> Option<Self> {
        use Phase::*;
        use Trigger as T;
        Some(match (self, trigger) {
            (Dormant | Held | Paused(_) | Over, T::Start) => Queued,
            // Mail came while it was finishing, or a failed run has sent it back.
            (Working | Waiting(_) | Cancelling | Examining | Checking, T::Start) => Queued,
            (Queued | Waiting(_), T::GetSlot) => Working,
            (Working | Waiting(_), T::Wait(on)) => Waiting(*on),
            (Queued | Working | Waiting(_) | Dormant | Paused(_), T::Cancel) => Cancelling,
            (Working | Waiting(_), T::Sleep) => Dormant,
            (Working | Waiting(_) | Cancelling, T::Examine) => Examining,
            // Again, if other files would land by then than were checked.
            (Examining | Checking | Merging(Judge::Policy), T::Check) => Checking,
            (Examining | Checking | Merging(Judge::Policy), T::Hold(_)) => Held,
            // A rewind returns its result to the inbox.
            (Over, T::Hold(_)) => Held,
            (Examining | Checking, T::Merge(Judge::Policy)) => Merging(Judge::Policy),
            (Held | Over, T::Merge(Judge::User)) => Merging(Judge::User),
            (Merging(Judge::User), T::Restore) => restored,
            (Merging(Judge::User), T::Pause(_)) => return None,
            (_, T::Pause(pause)) => Paused(pause.cause),
            // Only the parent ends without a result.
            (Working | Waiting(_) | Cancelling, T::End(..)) => Over,
            (Examining | Checking | Merging(_), T::End(..)) => Over,
            // Another attempt has won, or it was rewound.
            (Held, T::End(..)) => Over,
            _ => return None,
        })
    }

    /// Of an agent for which nothing is under way, as after a crash.
    pub(super) fn at_rest(status: Status, cause: Option<Cause>) -> Self {
        match status {
            Status::Queued | Status::Running | Status::Waiting => Self::Dormant,
            Status::Held => Self::Held,
            Status::Paused => Self::Paused(cause.unwrap_or(Cause::Fault)),
            Status::Interrupted => Self::Paused(Cause::Interrupted),
            Status::Done | Status::Failed | Status::Cancelled => Self::Over,
        }
    }

    pub fn has_runner(self) -> bool {
        matches!(self, Self::Working | Self::Waiting(_) | Self::Cancelling)
    }

    /// A run lasts from a start until its result is recorded, so after a crash it reports again.
    pub fn has_run(self) -> bool {
        self.has_runner()
            || matches!(
                self,
                Self::Queued | Self::Examining | Self::Checking | Self::Merging(Judge::Policy)
            )
    }

    /// Whether it has yet to give a result, for which it may need the user.
    pub fn is_unfinished(self) -> bool {
        self.has_run() || matches!(self, Self::Dormant | Self::Paused(_))
    }
}

impl Core {
    pub fn phase(&self, id: AgentId) -> Phase {
        self.phases.get(id.index()).copied().unwrap_or(Phase::Over)
    }

    /// Moves an agent, with its slot, its claim, its run and the status that is shown of it.
    pub(super) fn shift(&mut self, id: AgentId, trigger: Trigger) {
        let (from, agent) = (self.phase(id), &self.state[id]);
        let Some(to) = from.after(&trigger, Phase::at_rest(agent.status, agent.cause)) else {
            debug_assert!(false, "{id} cannot {trigger:?} while {from:?}");
            return tracing::error!(%id, ?from, "an impossible transition was ignored");
        };
        tracing::debug!(%id, ?from, ?to, "phase");
        self.contests.extend(agent.spec.attempts.map(|attempts| attempts.first));
        self.phases[id.index()] = to;
        self.drop_checks(id);
        if to == Phase::Queued || !to.has_run() {
            self.scheduler.leave(id);
            self.runs.remove(&id);
        }
        match to {
            Phase::Queued => {
                self.runs.insert(id, Run::default());
                let is_external = !id.is_main() && external(&self.state[id].model).is_some();
                self.scheduler.enter(id, self.claim(id), is_external);
                self.scheduler.look_at(id);
            }
            Phase::Cancelling if !from.has_runner() => {
                self.scheduler.leave(id);
                self.runs.insert(id, Run::cancelled());
            }
            Phase::Cancelling if !self.scheduler.has_slot(id) => self.scheduler.release(id),
            Phase::Waiting(On::User | On::Subagents) | Phase::Examining => {
                self.scheduler.release(id)
            }
            _ => {}
        }
        if to.has_runner() && !from.has_runner() {
            self.perform(Effect::Start(id));
        } else if !to.has_runner() {
            self.scheduler.end_program(id);
        }
        if to == Phase::Over {
            self.stop_processes_of(id);
        }
        let waits = |on: &str| Some(format!("for {on}"));
        match trigger {
            Trigger::GetSlot => self.show(id, Status::Running, None),
            Trigger::Wait(On::Slot) => self.show(id, Status::Queued, None),
            Trigger::Wait(On::User) => self.show(id, Status::Waiting, waits("you")),
            Trigger::Wait(On::Subagents) | Trigger::Sleep => {
                self.show(id, Status::Waiting, waits("its subagents"))
            }
            Trigger::Hold(reason) => self.show(id, Status::Held, reason),
            Trigger::End(status, reason) => self.show(id, status, reason),
            Trigger::Pause(Pause { cause: Cause::Interrupted, reason }) => {
                self.show(id, Status::Interrupted, Some(reason))
            }
            Trigger::Pause(Pause { reason, .. }) => self.show(id, Status::Paused, Some(reason)),
            // A queue is shown only if the batch ends with no slot for it; the rest is too brief.
            _ => {}
        }
    }

    pub(super) fn show(&mut self, id: AgentId, status: Status, reason: Option<String>) {
        let cause = match self.phase(id) {
            Phase::Paused(cause) if status == Status::Paused => Some(cause),
            _ => None,
        };
        let agent = &self.state[id];
        if (agent.status, &agent.reason, agent.cause) != (status, &reason, cause) {
            self.record(id, Event::Status { status, reason, cause });
        }
    }

    /// Whether its last run has had its outcome. To undo that later does not open it again.
    pub(super) fn is_over(&self, id: AgentId) -> bool {
        match self.phase(id) {
            Phase::Merging(Judge::User) => self.state[id].status.is_over(),
            phase => phase == Phase::Over,
        }
    }
}
