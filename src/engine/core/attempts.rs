//! Several subagents with one brief. Their parent waits for one of them, and gets one result.
//!
//! An attempt that is out hands that wait on to the winner, or to one that may still win.

use super::accepts::Accept;
use super::phase::Trigger;
use super::slots::Wait;
use super::{Audience, Core, Effect, Phase};
use crate::protocol::*;
use crate::state::Contest;

impl Core {
    /// The other attempts at its brief.
    pub(super) fn rivals(&self, id: AgentId) -> Vec<AgentId> {
        let attempts = self.state[id].spec.attempts.into_iter().flat_map(Attempts::ids);
        attempts.filter(|&other| other != id).collect()
    }

    pub(super) fn is_set_aside(&self, id: AgentId) -> bool {
        self.state[id].contest == Some(Contest::SetAside)
    }

    fn is_open(&self, id: AgentId) -> bool {
        self.state[id].contest == Some(Contest::Open)
    }

    /// Whether it may still win, or lose to another.
    pub(super) fn is_competing(&self, id: AgentId) -> bool {
        self.is_open(id) && !self.is_over(id)
    }

    pub(super) fn set_rivals_aside(&mut self, winner: AgentId, by_user: bool) {
        for id in self.rivals(winner) {
            if !self.is_open(id) {
                continue;
            }
            self.hand_on(id, winner);
            match self.phase(id) {
                Phase::Held => {
                    self.reject_attempt(id, format!("{winner} was chosen"), by_user);
                    self.shift(id, Trigger::End(Status::Done, Some("set aside".into())));
                }
                _ => self.cancel_tree(id),
            }
        }
    }

    /// For an attempt that has ended. False if its parent is to hear of that.
    pub(super) fn drops_out(&mut self, id: AgentId) -> bool {
        let heir = self.rivals(id).into_iter().find(|&other| self.is_competing(other));
        match heir {
            Some(heir) if self.is_open(id) => self.hand_on(id, heir),
            _ if self.is_set_aside(id) => {}
            _ => return false,
        }
        if self.state[id].headline.as_ref().is_some_and(|it| it.verdict.is_none()) {
            self.reject_attempt(id, "it was set aside".into(), false);
        }
        true
    }

    fn reject_attempt(&mut self, id: AgentId, reason: String, by_user: bool) {
        let verdict = Verdict::Reject { reason, revert: false };
        self.record(id, Event::Verdict { verdict, by_user });
        self.recall_reviewer(id);
        self.perform(Effect::Tidy { agent: id, accepted: false, removes_worktree: false });
    }

    fn hand_on(&mut self, id: AgentId, heir: AgentId) {
        let agent = &self.state[id];
        let (parent, call) = (agent.spec.parent.unwrap_or(id), agent.awaited_by.clone());
        let waiting = self.runs.get_mut(&parent).zip(call);
        if let Some((_, wait)) = waiting.and_then(|(run, call)| run.waits.get_mut(&call))
            && *wait == (Wait::Result { child: id })
        {
            *wait = Wait::Result { child: heir };
        }
        self.record(id, Event::SetAside(heir));
        self.end_waits_for(id);
    }

    /// Takes the best of each set that has come to its end, where that needs no verdict.
    pub(super) fn choose_attempts(&mut self) {
        for first in std::mem::take(&mut self.contests) {
            let mut open = self.rivals(first);
            open.insert(0, first);
            let is_busy = |&id: &AgentId| {
                matches!(self.phase(id), Phase::Merging(_)) || self.checks.include(id)
            };
            let may_choose = self.audience != Audience::Verdicts
                && !self.is_stopping
                && !open.iter().any(is_busy);
            open.retain(|&id| self.is_competing(id));
            if !may_choose || open.iter().any(|&id| self.phase(id) != Phase::Held) {
                continue;
            }
            match open.iter().filter_map(|&id| Some((self.rank(id)?, id))).min() {
                Some((_, best)) => self.carry_out(Accept::by_policy(best)),
                None => open.into_iter().for_each(|id| self.say_why_held(id)),
            }
        }
    }

    /// Lower is better; `None` for one that is not taken without a verdict.
    pub(super) fn rank(&self, id: AgentId) -> Option<(bool, usize, u32)> {
        let agent = &self.state[id];
        let (result, checks) = agent.headline.as_ref().and_then(|it| Some((it, it.checks?)))?;
        let qualifies = agent.reason.is_none()
            && !self.policy_holds(id, result.is_clean())
            && (result.result, checks.outcome) == (Outcome::Success, CheckState::Passed)
            && result.files_changed > 0
            && result.flags.iter().all(|flag| flag.kind != FlagKind::TestsChanged);
        let is_proved = checks.tests_fail_without_change == Some(true);
        qualifies.then(|| (!is_proved, result.flags.len(), result.added + result.removed))
    }

    fn say_why_held(&mut self, id: AgentId) {
        let reason = match self.state.controls.checks.is_empty() {
            true => "there is no check by which to choose among the attempts",
            false => "no attempt is a success that passes its checks with the old tests too",
        };
        let is_clean = self.state[id].headline.as_ref().is_some_and(|it| it.is_clean());
        if self.state[id].reason.is_none() && !self.policy_holds(id, is_clean) {
            self.show(id, Status::Held, Some(reason.into()));
        }
    }
}
