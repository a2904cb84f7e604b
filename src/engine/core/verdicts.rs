//! Which verdicts a result can get, and those that are not an accept.

use std::sync::Arc;

use super::accepts::Purpose;
use super::hazards::{outcome, unrevertable};
use super::phase::{Judge, Trigger};
use super::{Attachments, Core, Payload, Phase, Ticket};
use crate::protocol::*;
use crate::state::{Contest, Headline};
use crate::workplace::{CandidatePart, Merge};

impl Core {
    /// Fails unless that version of its result, or else the latest, can have this verdict.
    pub(super) fn check_verdict(
        &self,
        id: AgentId,
        version: Option<Seq>,
        verdict: &Verdict,
    ) -> Result<(), String> {
        let (headline, report) = self.latest_result(id)?;
        if version.is_some_and(|version| version != headline.version) {
            return Err(format!("{id} has a newer result; look at that one first"));
        }
        // What was rejected, undone or set aside can still be accepted.
        let recovers = matches!(verdict, Verdict::Accept { .. })
            && (report.changes_files() || self.is_set_aside(id))
            && (headline.undone || !headline.is_accepted());
        if let Some(earlier) = headline.verdict.as_ref().filter(|_| !recovers) {
            let can_undo = headline.has_landed() && report.changes_files();
            let remedy = if can_undo { "; undo that to take other changes" } else { "" };
            let earlier = earlier.as_str().replace('_', " ");
            return Err(format!("{id}'s result was already {earlier}{remedy}"));
        }
        self.check_can_branch(id, &report, verdict)?;
        let unknown = report
            .changes
            .as_ref()
            .filter(|it| it.files.is_empty())
            .and_then(|it| it.unknown.as_ref());
        match (verdict, self.step_failure(id, &report), unknown) {
            (Verdict::Accept { edited: Some(text), .. }, ..) if text.trim().is_empty() => {
                Err("the edited result is empty, so nothing was accepted".into())
            }
            (Verdict::Accept { .. }, Some(reason), _) => {
                Err(format!("{id} cannot be accepted, since {reason}; retry it or send it back"))
            }
            (Verdict::Reject { revert: true, .. }, _, Some(cause)) => Err(format!(
                "nothing of {id}'s can be reverted, since {cause}. Reject it without a revert"
            )),
            _ => Ok(()),
        }
    }

    /// A send-back or a reject.
    pub(super) fn decline(
        &mut self,
        ticket: Ticket,
        id: AgentId,
        version: Option<Seq>,
        verdict: Verdict,
        files: Attachments,
    ) -> Result<(), String> {
        self.check_verdict(id, version, &verdict)?;
        if let Verdict::SendBack { note, comments } = verdict {
            self.send_back(id, note, comments, files)?;
            self.answer(ticket, Ok(Payload::Response(Response::Done)));
            return Ok(());
        }
        let reverts = matches!(verdict, Verdict::Reject { revert: true, .. });
        let CandidatePart { changes, in_place, .. } = self.part(id, None);
        let mut said = Vec::from_iter(outcome(id, &verdict, &changes, in_place));
        said.extend(unrevertable(&changes).filter(|_| reverts));
        let merge = (reverts && in_place).then(|| Merge::Revert(Vec::new()));
        self.shift(id, Trigger::Merge(Judge::User));
        self.merge(id, merge, None, Purpose::Reject(verdict, ticket, said));
        Ok(())
    }

    pub(super) fn check_can_go_together(&self, agents: &[AgentId]) -> Result<(), String> {
        for (at, &id) in agents.iter().enumerate() {
            self.agent(id)?;
            for &other in &agents[..at] {
                if other == id {
                    return Err(format!("{id} is named twice"));
                } else if self.rivals(id).contains(&other) {
                    return Err(format!("{other} and {id} are attempts at one brief; choose one"));
                } else if self.destination(id) != self.destination(other) {
                    return Err(format!("{other} and {id} are bound for different places"));
                }
            }
        }
        Ok(())
    }

    /// The held successes that have no flags, change no files and compete with none.
    pub fn acceptable_at_once(&self) -> Vec<AgentId> {
        let is_clean = |&id: &AgentId| {
            self.phase(id) == Phase::Held
                && self.state[id].reason.is_none()
                && matches!(self.state[id].contest, None | Some(Contest::Won))
                && self
                    .latest_result(id)
                    .is_ok_and(|(it, _)| it.is_clean() && it.files_changed == 0)
        };
        self.state.subagents().iter().map(|agent| agent.id).filter(is_clean).collect()
    }

    pub(super) fn undo(&mut self, ticket: Ticket, id: AgentId) -> Result<(), String> {
        let (headline, report) = self.latest_result(id)?;
        let changes = report.changes.clone().unwrap_or_default();
        let merge = if headline.undone {
            return Err(format!("{id}'s changes were already undone"));
        } else if is_in_place(&headline, &changes) && self.phase(id) != Phase::Held {
            Merge::Revert(Vec::new())
        } else if let Some(NewBranch { name, .. }) = headline.branch() {
            return Err(format!(
                "{id}'s changes are only on a branch; `git branch -D {name}` deletes that"
            ));
        } else if headline.is_accepted() && !changes.files.is_empty() {
            Merge::Undo(headline.judged_at)
        } else {
            return Err(format!("{id} has no accepted changes to undo"));
        };
        self.shift(id, Trigger::Merge(Judge::User));
        self.merge(id, Some(merge), None, Purpose::Undo(ticket));
        Ok(())
    }

    /// Of an agent that has finished, and on which no verdict is under way.
    pub(super) fn latest_result(&self, id: AgentId) -> Result<(Headline, Arc<Report>), String> {
        let agent = self.agent(id)?;
        self.check_not_merging(id)?;
        self.check_pipeline_is_open(id)?;
        if let Some(Subject { agent: subject, .. }) = agent.spec.opinion_on {
            return Err(format!(
                "{id} is a second opinion, which takes no verdict; judge {subject}"
            ));
        }
        // Of a settled one, all that counts here is that it changes nothing.
        let result = agent
            .headline
            .clone()
            .map(|it| (it, self.reports.get(&id).cloned().unwrap_or_default()));
        let result = result.filter(|_| matches!(self.phase(id), Phase::Held | Phase::Over));
        result.ok_or_else(|| format!("{id} has no result to review yet"))
    }

    pub(super) fn check_not_merging(&self, id: AgentId) -> Result<(), String> {
        match self.phase(id) {
            Phase::Merging(_) => Err(format!("a verdict on {id} is being carried out")),
            _ => Ok(()),
        }
    }

    /// What an accept of these results would bring, whether they are recorded or not.
    pub fn parts(&self, agents: &[AgentId], pick: Option<&Pick>) -> Vec<CandidatePart> {
        let parts = agents.iter().map(|&id| self.part(id, pick.cloned()));
        parts.filter(|part| !part.changes.files.is_empty()).collect()
    }

    pub(super) fn part(&self, id: AgentId, pick: Option<Pick>) -> CandidatePart {
        let changes = self.under_check(id).and_then(|it| it.changes.clone()).unwrap_or_default();
        let headline = self.state[id].headline.as_ref().filter(|_| !self.phase(id).has_run());
        let in_place = headline.map_or(changes.in_place, |it| is_in_place(it, &changes));
        CandidatePart { changes, pick, in_place }
    }
}

/// Whether it edited the files where they are, and that has not been taken back.
fn is_in_place(headline: &Headline, changes: &ChangeSet) -> bool {
    changes.in_place && !changes.files.is_empty() && !headline.undone && !headline.is_reverted()
}
