//! A reviewer that the user sends into a held result's files.
//!
//! It has read a held digest, so what it finds is for the user alone: it takes no verdict, and the
//! parent never learns of it.

use std::sync::Arc;

use super::phase::Trigger;
use super::{Core, Phase};
use crate::digest;
use crate::protocol::*;

impl Core {
    /// Fails unless that result is held, and no reviewer is at work on it.
    pub fn check_second_opinion(&self, subject: Subject) -> Result<(), String> {
        self.check_is_held(subject)?;
        match self.state.reviewer_of(subject).filter(|it| self.phase(it.id).is_unfinished()) {
            Some(reviewer) => {
                Err(format!("{} is reviewing {} already", reviewer.id, subject.agent))
            }
            None => Ok(()),
        }
    }

    pub(super) fn check_is_held(&self, subject: Subject) -> Result<(), String> {
        let is_held = self.agent(subject.agent)?.result() == Some(subject)
            && self.phase(subject.agent) == Phase::Held;
        is_held.then_some(()).ok_or_else(|| {
            format!("a second opinion is for a held result, and {}'s is not held", subject.agent)
        })
    }

    pub(super) fn end_second_opinion(&mut self, id: AgentId, report: Report) {
        let status = report.ending.status();
        self.record(id, Event::Report(Arc::new(report)));
        self.shift(id, Trigger::End(status, None));
    }

    fn reviewer(&self, id: AgentId) -> Option<AgentId> {
        Some(self.state.reviewer_of(self.state[id].result()?)?.id)
    }

    /// After a verdict, the files that it reads may go or change.
    pub(super) fn recall_reviewer(&mut self, id: AgentId) {
        self.reviewer(id).into_iter().for_each(|reviewer| self.cancel_tree(reviewer));
    }

    /// What a subagent that is sent back is told of the second opinion on its result.
    pub(super) fn opinion_for_author(&self, id: AgentId) -> Option<String> {
        let report = self.reports.get(&self.reviewer(id)?).filter(|it| it.ending.has_digest())?;
        let digest = digest::written(&report.digest);
        Some(format!("A reviewer read your result for the user, and reported:\n{digest}\n"))
    }
}
