//! From a runner's last word to a result that is held, let through, or sent back by a failed run.

use std::sync::Arc;

use super::phase::Trigger;
use super::{Audience, Core, Effect, Examined, Phase};
use crate::protocol::*;
use crate::state::Contest;

impl Core {
    pub(super) fn examined(&mut self, id: AgentId, examined: Result<Box<Examined>, String>) {
        let Some(unexamined) = self.take_result(id, Phase::Examining) else { return };
        let mut examined = match examined {
            Ok(examined) => examined,
            // A cancel must end it, whatever state its files are in.
            Err(cause) if self.is_cancelled(id) => {
                let unknown = Some(format!("its changes could not be read: {cause}"));
                let changes =
                    self.writes(id).then(|| ChangeSet { unknown, ..ChangeSet::default() });
                Box::new(Examined {
                    report: Report { changes, ..unexamined.report },
                    unapproved: None,
                })
            }
            Err(cause) => {
                let reason = format!("Its result could not be checked: {cause}");
                return self.shift(id, Trigger::Pause(Pause::new(Cause::Fault, reason)));
            }
        };
        examined.report.flags.extend(self.flags_of_children(id));
        let is_moot = self.step_failure(id, &examined.report).is_some() || self.has_waking_mail(id);
        let Some(command) = self.gate_of(id).filter(|_| !is_moot) else {
            return match self.needs_checks(id, &examined.report)
                && !is_moot
                && !self.is_cancelled(id)
            {
                true => self.check_result(id, examined, false),
                false => self.submit(id, *examined, None),
            };
        };
        self.notice(id, Level::Info, format!("Running the gate `{}`…", first_line(&command, 120)));
        self.shift(id, Trigger::Check);
        let variables = self.gate_variables(id, &examined.report);
        self.perform(Effect::RunGate { agent: id, command, variables });
        self.runs.entry(id).and_modify(|run| run.result = Some(examined));
    }

    pub(super) fn gate_ran(&mut self, id: AgentId, run: GateRun) {
        let Some(mut examined) = self.take_result(id, Phase::Checking) else { return };
        let (run, retries) = (Arc::new(run), self.step_of(id).map_or(0, |step| step.retries));
        self.record(id, Event::Gate(run.clone()));
        if run.passed() || self.is_cancelled(id) || self.state[id].failed_runs > retries {
            examined.report.gate = Some(run);
            return self.submit(id, *examined, None);
        }
        self.return_to_work(id, &format!("On your work, {}", run.headline()), &run.output);
    }

    /// `obstacle` is what kept its checks from running.
    pub(super) fn result_checked(&mut self, id: AgentId, obstacle: Option<String>) {
        let Some(examined) = self.take_result(id, Phase::Checking) else { return };
        let Report { checked, ending, digest, .. } = &examined.report;
        let failure = checked.as_ref().and_then(|it| it.failures().next()).cloned();
        let Some(failure) = failure else { return self.submit(id, *examined, obstacle) };
        // A landing is no author, and one that has given up or was stopped would not mend it.
        let can_mend = *ending == Ending::Finished
            && !matches!(digest.result, Outcome::Blocked | Outcome::Failed)
            && self.landing_of(id).is_none()
            && !self.is_cancelled(id);
        if !can_mend || self.state[id].failed_runs > self.options.check_retries {
            return self.submit(id, *examined, None);
        }
        let flags = checked.iter().flat_map(|it| &it.flags);
        let details = flags.filter(|it| it.kind == FlagKind::CheckFailed).map(|it| &*it.detail);
        let details = details.collect::<Vec<_>>().join(". Also, ");
        let what = format!("With your changes on the project as it is now, {details}");
        self.return_to_work(id, &what, &failure.output);
    }

    fn return_to_work(&mut self, id: AgentId, what_failed: &str, output: &str) {
        let text = format!(
            "[Outrider] {what_failed}. Mend the cause, then report again in full. Its output:\n{output}"
        );
        self.mail(id, UserMessage::new(Source::Notice, text), true);
        self.restart(id);
    }

    /// `None` if it has left that phase, as it does at a stop.
    fn take_result(&mut self, id: AgentId, phase: Phase) -> Option<Box<Examined>> {
        (self.phase(id) == phase).then(|| self.runs.get_mut(&id)?.result.take())?
    }

    /// Puts a result before the review policy.
    fn submit(
        &mut self,
        id: AgentId,
        Examined { mut report, unapproved }: Examined,
        obstacle: Option<String>,
    ) {
        if self.is_cancelled(id) {
            report.ending = Ending::Cancelled;
        }
        if report.ending == Ending::Finished && self.has_waking_mail(id) {
            return self.restart(id);
        }
        if self.state[id].spec.opinion_on.is_some() {
            return self.end_second_opinion(id, report);
        }
        if report.ending == Ending::Cancelled {
            self.record(id, Event::Report(Arc::new(report)));
            self.shift(id, Trigger::End(Status::Cancelled, None));
            return self.deliver(id);
        }
        if let Some(reason) = self.step_failure(id, &report) {
            self.record(id, Event::Report(Arc::new(report)));
            return self.shift(id, Trigger::End(Status::Failed, Some(reason)));
        }
        let hazard = report.changes.as_ref().and_then(|changes| self.hazards(id, changes));
        let reason = hazard.into_iter().chain(obstacle).reduce(|a, b| format!("{a}. Also, {b}"));
        let is_clean = report.digest.result == Outcome::Success && report.flags.is_empty();
        let has_failed = report.checked.as_ref().is_some_and(|it| it.state() == CheckState::Failed);
        if reason.is_some() || has_failed || self.policy_holds(id, is_clean) {
            return self.hold(id, report, reason);
        }
        let unapproved = unapproved.filter(|_| self.destination(id) == Place::Checkout);
        match unapproved.map(|path| format!("changing {} needs your approval", path.display())) {
            // The choice among attempts comes once all have ended.
            None if matches!(self.state[id].contest, None | Some(Contest::Won)) => {
                self.accept_by_policy(id, report)
            }
            reason => self.hold(id, report, reason),
        }
    }

    pub(super) fn hold(&mut self, id: AgentId, report: Report, reason: Option<String>) {
        self.record(id, Event::Report(Arc::new(report)));
        self.shift(id, Trigger::Hold(reason));
    }

    pub(super) fn policy_holds(&self, id: AgentId, is_clean: bool) -> bool {
        let is_loosened = self.audience == Audience::Screen
            && self.step_of(id).is_some_and(|step| step.skips_clean_review);
        self.state[id].spec.parent == Some(AgentId::MAIN)
            && match self.state.controls.review {
                ReviewPolicy::Always if !is_loosened => true,
                ReviewPolicy::Always | ReviewPolicy::Flagged => !is_clean,
                ReviewPolicy::Never => false,
            }
    }

    pub(super) fn rechecked(&mut self, id: AgentId, version: Seq, flags: Vec<Flag>) {
        // Its checks may have run again meanwhile.
        let checked = self.reports.get(&id).and_then(|report| report.checked.as_ref());
        let flags = checked.map_or(flags.clone(), |checked| checked.among(&flags));
        let headline = self.state[id].headline.as_ref();
        if headline.is_some_and(|it| it.version == version && it.flags != flags) {
            self.record(id, Event::Rechecked(flags));
        }
    }

    /// A nested subagent meets no review of its own, so its flags go up with its parent's.
    fn flags_of_children(&self, id: AgentId) -> Vec<Flag> {
        let mut flags = Vec::new();
        let steps =
            self.landing_of(id).into_iter().flat_map(|it| self.state.pipelines[it].members());
        for child in self.state[id].children.iter().copied().chain(steps.map(|(_, step)| step)) {
            let headline = self.state[child].headline.iter();
            let passed_on =
                headline.filter(|it| !matches!(it.verdict, Some(Verdict::Reject { .. })));
            for Flag { kind, detail } in passed_on.flat_map(|headline| &headline.flags) {
                flags.push(Flag { kind: *kind, detail: format!("{child}: {detail}") });
            }
        }
        flags
    }
}
