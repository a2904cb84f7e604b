//! An accept, from the verdict to the files. Reverts and undos share its queue of merges.
//!
//! A merge counts only once its verdict or undo is stored; otherwise the next engine rolls it back.

use std::collections::VecDeque;

use super::hazards::{lacks, outcome};
use super::phase::{Judge, Trigger};
use super::{Core, Effect, Examined, Payload, Ticket};
use crate::protocol::*;
use crate::workplace::{CandidatePart, Merge, MergeOrder, Merged, installs_for};

/// Only the first is under way.
pub(super) type Merges = VecDeque<Pending>;

pub(super) struct Pending {
    agent: AgentId,
    merge: Merge,
    /// See [`MergeOrder::checked`].
    checked: Option<String>,
    purpose: Purpose,
}

/// What is recorded once a merge is through.
pub(super) enum Purpose {
    /// The policy lets this report through. It is recorded together with its verdict.
    Policy(Box<Report>),
    Accept(Accept),
    /// With what to tell the user.
    Reject(Verdict, Ticket, Vec<String>),
    Undo(Ticket),
}

/// An accept of recorded results, until they are all in the files.
pub(super) struct Accept {
    /// Those that are not in yet.
    pub agents: Vec<AgentId>,
    verdict: Verdict,
    by_user: bool,
    skips_checks: bool,
    pub ticket: Option<Ticket>,
    /// How often it has waited for checks.
    pub rounds: u32,
    /// What to tell the user.
    said: Vec<String>,
}

impl Accept {
    pub fn by_policy(id: AgentId) -> Self {
        let (by_user, skips_checks, ticket, rounds, said) = Default::default();
        Self {
            agents: vec![id],
            verdict: Verdict::ACCEPT,
            by_user,
            skips_checks,
            ticket,
            rounds,
            said,
        }
    }

    pub fn pick(&self) -> Option<Pick> {
        if let Verdict::Accept { pick, .. } = &self.verdict { pick.clone() } else { None }
    }
}

impl Core {
    pub(super) fn accept_by_policy(&mut self, id: AgentId, report: Report) {
        let checked = self.checked_tree(&report).filter(|_| self.needs_checks(id, &report));
        let changes = report.changes.clone().unwrap_or_default();
        let is_next =
            self.runs.get(&id).is_some_and(|run| run.rounds > 0) || !self.checks.have_accepts();
        // Edits in place are in the files already, and were checked there a moment ago.
        let checked = checked.filter(|tree| !changes.in_place || tree.is_empty());
        if checked.is_some() && !is_next {
            return self.check_result(id, Box::new(Examined { report, unapproved: None }), true);
        }
        self.shift(id, Trigger::Merge(Judge::Policy));
        let merge = Merge::accepting(changes.in_place, &changes, None);
        self.merge(id, merge, checked, Purpose::Policy(Box::new(report)));
    }

    pub(super) fn accept(
        &mut self,
        ticket: Ticket,
        mut agents: Vec<AgentId>,
        version: Option<Seq>,
        verdict: Verdict,
        skips_checks: bool,
    ) -> Result<(), String> {
        self.check_can_go_together(&agents)?;
        agents.iter().try_for_each(|&id| self.check_verdict(id, version, &verdict))?;
        // The first merge is the one that compares the files with those that were checked.
        agents.sort_by_key(|id| !self.reports.get(id).is_some_and(|it| it.changes_files()));
        let first = *agents.first().ok_or("name a result to accept")?;
        // Checks are of the user's files, which a branch leaves alone.
        let skips_checks = skips_checks || verdict.branch().is_some();
        let accept = Accept {
            agents,
            verdict,
            by_user: true,
            skips_checks,
            ticket: Some(ticket),
            ..Accept::by_policy(first)
        };
        let accept = if skips_checks { Some(accept) } else { self.join_checks(accept) };
        accept.into_iter().for_each(|accept| self.carry_out(accept));
        Ok(())
    }

    /// Begins the merges of an accept, at first or after its checks.
    pub(super) fn carry_out(&mut self, accept: Accept) {
        let first = accept.agents[0];
        let mut rivals = accept.agents.iter().flat_map(|&id| self.rivals(id));
        let is_free = rivals.try_for_each(|rival| self.check_not_merging(rival));
        let is_open = accept.agents.iter().try_for_each(|&id| self.check_pipeline_is_open(id));
        if let Err(refusal) = is_free.and(is_open) {
            return self.refuse_accept(accept, refusal);
        }
        if !accept.by_user && self.rank(first).is_none() {
            return self.refuse_accept(accept, "it no longer passes its checks".into());
        }
        let reports = accept.agents.iter().filter_map(|id| Some((*id, self.reports.get(id)?)));
        let due =
            reports.filter(|(id, report)| !accept.skips_checks && self.needs_checks(*id, report));
        let checked = due.filter_map(|(_, report)| self.checked_tree(report)).next();
        accept.agents.iter().for_each(|&id| self.shift(id, Trigger::Merge(Judge::User)));
        self.merge_next(accept, checked);
    }

    fn merge_next(&mut self, accept: Accept, checked: Option<String>) {
        let (id, pick) = (accept.agents[0], accept.pick());
        let CandidatePart { changes, in_place, .. } = self.part(id, None);
        let merge = match accept.verdict.branch() {
            Some(branch) => Some(self.onto_branch(id, &accept.verdict, branch, pick)),
            None => Merge::accepting(in_place, &changes, pick.as_ref()),
        };
        self.merge(id, merge, checked, Purpose::Accept(accept));
    }

    /// Its results stay as they are. One that the policy chose is not chosen again.
    pub(super) fn refuse_accept(&mut self, accept: Accept, refusal: String) {
        let id = accept.agents[0];
        match accept.ticket {
            Some(ticket) => {
                let said = accept.said.into_iter().chain([refusal]).collect::<Vec<_>>().join(" ");
                self.answer(ticket, Err(said));
            }
            None if accept.by_user => self.notice(id, Level::Error, refusal),
            None => {
                self.show(id, Status::Held, Some(refusal));
                self.contests.extend(self.state[id].spec.attempts.map(|it| it.first));
            }
        }
    }

    pub(super) fn accept_clean(&mut self) -> Response {
        let ids = self.acceptable_at_once();
        ids.iter()
            .for_each(|&id| self.carry_out(Accept { by_user: true, ..Accept::by_policy(id) }));
        Response::Text(format!("Accepted {}.", count(ids.len(), "clean result")))
    }

    pub(super) fn merge(
        &mut self,
        agent: AgentId,
        merge: Option<Merge>,
        checked: Option<String>,
        purpose: Purpose,
    ) {
        let Some(merge) = merge.or(checked.as_ref().map(|_| Merge::Keep)) else {
            return self.conclude(agent, purpose, Ok(Merged::default()));
        };
        self.merges.push_back(Pending { agent, merge, checked, purpose });
        self.begin_merge();
    }

    pub(super) fn begin_merge(&mut self) {
        let Some(Pending { agent, merge, checked, purpose }) = self.merges.front() else { return };
        if std::mem::replace(&mut self.is_merging, true) {
            return;
        }
        let (changes, parts) = match purpose {
            Purpose::Policy(report) => {
                let changes = report.changes.clone().unwrap_or_default();
                (
                    changes.clone(),
                    vec![CandidatePart { in_place: changes.in_place, changes, pick: None }],
                )
            }
            Purpose::Accept(it) => {
                (self.part(*agent, None).changes, self.parts(&it.agents, it.pick().as_ref()))
            }
            _ => (self.part(*agent, None).changes, Vec::new()),
        };
        self.perform(Effect::Merge(Box::new(MergeOrder {
            agent: *agent,
            seq: self.state.seq,
            merge: merge.clone(),
            checked: checked.clone(),
            destination: self.destination(*agent),
            lineage: self.state.lineage(*agent).map(|agent| agent.id).collect(),
            by_user: !matches!(
                purpose,
                Purpose::Policy(_) | Purpose::Accept(Accept { by_user: false, .. })
            ),
            changes,
            parts,
        })));
    }

    pub(super) fn merged(&mut self, merged: Result<Merged, String>) {
        let Some(Pending { agent, purpose, .. }) = self.merges.pop_front() else { return };
        if merged.as_ref().is_ok_and(|it| it.has_written) {
            self.outdate_checks(Some(&self.destination(agent)));
        }
        // The next merge must name an event after this one's verdict.
        self.conclude(agent, purpose, merged);
        self.is_merging = false;
        self.begin_merge();
    }

    fn conclude(&mut self, id: AgentId, purpose: Purpose, merged: Result<Merged, String>) {
        let reply = |said: Vec<String>| {
            let text = (!said.is_empty()).then(|| Response::Text(said.join(" ")));
            Ok(Payload::Response(text.unwrap_or(Response::Done)))
        };
        match (purpose, merged) {
            // The stop may be why it failed, so it reports again when it is resumed.
            (Purpose::Policy(_), Err(_) | Ok(Merged { is_outdated: true, .. }))
                if self.is_stopping =>
            {
                self.restart(id)
            }
            (Purpose::Policy(report), Err(cause)) => self.hold(id, *report, Some(cause)),
            (Purpose::Policy(report), Ok(merged)) if merged.is_outdated => {
                self.check_result(
                    id,
                    Box::new(Examined { report: *report, unapproved: None }),
                    true,
                );
            }
            (Purpose::Policy(report), Ok(merged)) => {
                self.record(id, Event::Report(report.into()));
                self.record_verdict(id, Verdict::ACCEPT, false, &merged);
                if self.has_waking_mail(id) {
                    self.start(id);
                }
            }
            (Purpose::Accept(mut accept), Ok(merged)) if !merged.is_outdated => {
                let CandidatePart { changes, in_place, .. } = self.part(id, None);
                let stay = if in_place { " Its edits are still in your files too." } else { "" };
                let committed =
                    merged.commit.as_ref().map(|it| format!("Accepted {id}: {it}{stay}"));
                accept.said.extend(committed.or(outcome(id, &accept.verdict, &changes, in_place)));
                accept.said.extend(lacks(&changes, &accept.verdict));
                accept.said.extend(self.fate_of_comments(id, &accept.verdict));
                if self.state[id].headline.as_ref().is_some_and(|headline| headline.undone) {
                    self.tell_parent(id, |it| {
                        format!("The user took the changes of {it} after all.")
                    });
                }
                self.record_verdict(id, accept.verdict.clone(), accept.by_user, &merged);
                accept.said.extend(
                    merged.despite.map(|it| format!("Note that {it}; undo takes it back.")),
                );
                accept.said.extend(merged.kept);
                accept.agents.remove(0);
                match accept.ticket {
                    _ if !accept.agents.is_empty() => self.merge_next(accept, None),
                    Some(ticket) => self.answer(ticket, reply(accept.said)),
                    None => {}
                }
            }
            (Purpose::Accept(accept), merged) => {
                accept.agents.iter().for_each(|&id| self.shift(id, Trigger::Restore));
                match merged {
                    Ok(_) => self.check_before(accept),
                    Err(cause) => self.refuse_accept(accept, cause),
                }
            }
            (Purpose::Reject(verdict, ticket, said), Ok(merged)) => {
                self.record_verdict(id, verdict, true, &merged);
                self.answer(ticket, reply(said));
            }
            (Purpose::Undo(ticket), Ok(_)) => {
                self.record(id, Event::Undone);
                self.withdraw_offers(id);
                self.shift(id, Trigger::Restore);
                self.tell_parent(id, |label| format!("The user undid the changes of {label}."));
                self.answer(ticket, reply(vec![format!("Undid {id}'s changes.")]));
            }
            (Purpose::Reject(_, ticket, _) | Purpose::Undo(ticket), Err(cause)) => {
                self.shift(id, Trigger::Restore);
                self.answer(ticket, Err(cause));
            }
        }
    }

    /// Records an accept or a reject whose merge is through, and hands the outcome to the parent.
    fn record_verdict(&mut self, id: AgentId, verdict: Verdict, by_user: bool, merged: &Merged) {
        let accepted = matches!(verdict, Verdict::Accept { .. });
        let changes = self.reports.get(&id).and_then(|report| report.changes.as_ref());
        let installs = changes.map(|it| installs_for(it, &verdict)).unwrap_or_default();
        self.record(id, Event::Verdict { verdict, by_user });
        if by_user {
            self.withdraw_offers(id);
        }
        installs.into_iter().for_each(|install| self.offer(id, Ask::Install(install)));
        self.recall_reviewer(id);
        let status = self.state[id].headline.as_ref().map_or(Status::Done, |it| it.ending.status());
        self.shift(id, Trigger::End(status, (!accepted).then(|| "rejected".to_owned())));
        let is_spent = accepted && self.state[id].spec.place == Place::Worktree(id);
        if let Some(why) = merged.kept.clone().filter(|_| is_spent) {
            self.notice(id, Level::Warning, why);
        }
        let removes_worktree = is_spent && merged.kept.is_none();
        self.perform(Effect::Tidy { agent: id, accepted, removes_worktree });
        if accepted {
            self.set_rivals_aside(id, by_user);
        }
        self.deliver(id);
    }
}
