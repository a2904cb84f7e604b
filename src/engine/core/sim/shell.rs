//! Stands in for the engine: a store that may fail, effects that come back in any order, and crashes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::World;
use crate::engine::core::*;
use crate::protocol::*;
use crate::state::State;
use crate::workplace::Merged;

const CHECK_SLOTS: usize = 2;

impl World {
    pub(super) fn begin_session(&mut self) {
        let controls = self.some_controls();
        self.feed(Input::Controls(controls));
        self.set_options();
        let spec = spec(None, Launcher::User, Access::Write, Place::Checkout);
        self.record(AgentId::MAIN, Event::AgentStarted(Arc::new(spec)));
        self.end_batch();
    }

    pub(super) fn feed(&mut self, input: Input) {
        self.now += 1;
        let output = self.core.step(self.now, input);
        self.promises.after_step(&self.core, &output);
        self.unstored.records.extend(output.records);
        self.unstored.effects.extend(output.effects);
    }

    pub(super) fn record(&mut self, id: AgentId, event: Event) {
        self.feed(Input::Record(id, event));
    }

    pub(super) fn end_batch(&mut self) {
        loop {
            self.feed(Input::EndOfBatch);
            if self.store_fails {
                return;
            }
            let Output { records, effects } = std::mem::take(&mut self.unstored);
            records.iter().for_each(|record| self.promises.stored(record));
            self.stored.extend(records);
            if effects.is_empty() {
                break;
            }
            effects.into_iter().for_each(|effect| self.perform(effect));
        }
        // An engine ends by this, and `run` reports by it.
        if self.jobs.is_empty() && !self.core.is_stopping() {
            let is_at_rest = self.core.is_at_rest();
            assert!(is_at_rest || !self.ready_runners().is_empty(), "it is busy with nothing");
            assert!(
                !is_at_rest || !self.has_work_under_way(),
                "it rests in the middle of its work"
            );
        }
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Answer(ticket, answer) => self.answer(ticket, answer),
            Effect::Draft(order) => {
                let draft = self.drafts(&order);
                self.feed(Input::Drafted(order, draft));
            }
            Effect::Start(id) => self.start_runner(id),
            Effect::Cancel(id) => self.cancel_runner(id),
            Effect::StopChecks(_)
            | Effect::Tidy { .. }
            | Effect::Notify(..)
            | Effect::StartProcess(_)
            | Effect::StopProcess(_)
            | Effect::RemoveTree(_) => {}
            job => {
                let is_merge = |job: &Effect| matches!(job, Effect::Merge(_) | Effect::Rewind(_));
                assert!(!is_merge(&job) || !self.jobs.iter().any(is_merge), "two merges at once");
                let checks =
                    self.jobs.iter().chain([&job]).filter(|it| matches!(it, Effect::Check(_)));
                assert!(checks.count() <= CHECK_SLOTS, "more checks than they have slots");
                self.jobs.push(job);
            }
        }
    }

    fn drafts(&mut self, order: &LaunchOrder) -> Result<Vec<Draft>, String> {
        let all = Attempts { first: self.core.next_id(), count: order.task.attempts.unwrap_or(1) };
        let (writes, attempts) = (
            self.chance(60) && order.task.opinion_on.is_none(),
            Some(all).filter(|it| it.count > 1),
        );
        let drafts = all.ids().map(|id| self.draft(id, order, writes, attempts));
        drafts.collect::<Result<_, _>>().and_then(|drafts| self.fails(drafts))
    }

    fn draft(
        &mut self,
        id: AgentId,
        order: &LaunchOrder,
        writes: bool,
        attempts: Option<Attempts>,
    ) -> Result<Draft, String> {
        let task = &order.task;
        let is_background = task.background == Some(true);
        let needs = Needs {
            writes,
            asks_for_worktree: task.worktree || attempts.is_some(),
            is_background,
            has_rival: false,
        };
        let has_git = self.is_calm || attempts.is_some() || self.random.bool();
        let place = self
            .core
            .place_for(id, order, &needs, || if has_git { Ok(()) } else { Err("no git".into()) })?;
        let access = if writes { Access::Write } else { Access::ReadOnly };
        let spec = spec(Some(order.parent), order.origin.launcher(), access, place);
        let spec = Spec {
            background: is_background,
            member: task.member,
            opinion_on: task.opinion_on,
            attempts,
            ..spec
        };
        Ok(Draft { spec, brief: UserMessage::new(Source::Brief, &task.brief.prompt) })
    }

    pub(super) fn finish_job(&mut self, index: usize) {
        let input = match self.jobs.swap_remove(index) {
            Effect::Examine(id, report) => {
                let examined = self.examine(id, *report);
                Input::Examined(id, self.fails(Box::new(examined)))
            }
            Effect::RunGate { agent, command, .. } => {
                let exit_code = Some(i32::from(self.chance(40)));
                Input::GateRan(agent, GateRun { command, exit_code, output: String::new() })
            }
            Effect::Check(order) => Input::ChecksEnded(order.number, self.check(&order)),
            Effect::Merge(order) => {
                self.files += u64::from(self.chance(10));
                let is_outdated =
                    order.checked.as_ref().is_some_and(|it| *it != self.files.to_string());
                let merged = Merged { is_outdated, has_written: !is_outdated, ..Merged::default() };
                let merged = self.fails(merged);
                if merged.as_ref().is_ok_and(|it| it.has_written) {
                    self.promises.merged(&self.core, &order, self.files);
                    self.files += 1;
                }
                Input::Merged(merged)
            }
            Effect::Rewind(order) => {
                let outcome = self.fails(RewindFiles::default());
                self.files += u64::from(outcome.is_ok() && order.seq.is_some());
                let lacking = self.core.reports_for_rewind().into_iter();
                let reports = lacking.filter_map(|it| Some((it.id, self.stored_report(it.id)?)));
                Input::Rewound(outcome, reports.collect())
            }
            Effect::PrepareTree(number) => Input::TreePrepared(number, self.fails(())),
            Effect::ListItems(member) => {
                let items = (0..self.random.u32(1..3)).map(|item| item.to_string()).collect();
                Input::ItemsListed(member, self.fails(items))
            }
            _ => unreachable!("it is performed at once"),
        };
        self.feed(input);
    }

    /// The number of writes so far stands for the state of the files.
    fn check(&mut self, order: &CheckOrder) -> CheckEnd {
        let tree = self.files.to_string();
        if order.known.as_ref() == Some(&tree) {
            return CheckEnd::Unchanged;
        } else if self.chance(5) {
            return CheckEnd::Conflict("it conflicts".into());
        } else if self.chance(5) {
            return CheckEnd::Failed("they cannot run".into());
        } else if !order.is_approved && self.chance(10) {
            return CheckEnd::NeedsApproval(Approval::default());
        }
        let state = if self.chance(25) { CheckState::Failed } else { CheckState::Passed };
        self.promises.checked(order.agent, self.files, state);
        let mut checked = Checked { tree, ..Checked::skipped(&order.commands, "") };
        checked.checks.iter_mut().for_each(|check| check.state = state);
        CheckEnd::Ran(checked)
    }

    fn examine(&mut self, id: AgentId, mut report: Report) -> Examined {
        let spec = self.core.state()[id].spec.clone();
        if spec.grant.access == Access::Write {
            let file = FileChange {
                path: "file".into(),
                contested: self.chance(10),
                ..FileChange::default()
            };
            let (files, in_place) = (
                Vec::from_iter(self.chance(80).then_some(file)),
                spec.place != Place::Worktree(id),
            );
            report.changes = Some(ChangeSet { files, in_place, ..ChangeSet::default() });
        }
        report
            .flags
            .extend(self.chance(20).then(|| Flag { kind: FlagKind::Stale, detail: "file".into() }));
        Examined { report, unapproved: self.chance(5).then(|| "file".into()) }
    }

    /// Whatever the store does, the effects under way come back and the engine ends.
    pub(super) fn stop(&mut self) {
        self.feed(Input::Stop);
        self.runners.clear();
        self.end_batch();
        while self.work() {
            self.end_batch();
        }
        let mut agents = self.core.state().agents.iter();
        assert!(
            self.store_fails || agents.all(|it| !self.core.phase(it.id).has_run()),
            "a run outlives a stop"
        );
        self.reopen();
    }

    pub(super) fn stored_report(&self, id: AgentId) -> Option<Arc<Report>> {
        let mut all = self.stored.iter().chain(&self.unstored.records).rev();
        all.find_map(|record| match &record.event {
            Event::Report(report) if record.agent == id => Some(report.clone()),
            _ => None,
        })
    }

    /// A crash: only what was stored is left.
    pub(super) fn reopen(&mut self) {
        let (mut state, mut reports) = (State::default(), BTreeMap::new());
        for record in &self.stored {
            state.apply(record);
            if let Event::Report(report) = &record.event {
                reports.insert(record.agent, report.clone());
            }
            if let Event::Checked(checked) = &record.event
                && let Some(report) =
                    reports.get_mut(&record.agent).filter(|_| checked.version.is_some())
            {
                Arc::<Report>::make_mut(report).adopt(checked.clone());
            }
        }
        reports.retain(|&id, _| !state.is_settled(id));
        (self.unstored, self.jobs, self.runners, self.waiters) = Default::default();
        let audience = match self.chance(30) {
            true => self.one_of(&[Audience::Script, Audience::Verdicts]),
            false => Audience::Screen,
        };
        self.core = Core::new(audience, state, reports);
        self.promises.reopened();
        self.feed(Input::Opened);
        self.set_options();
        self.feed(Input::Ready);
    }

    fn set_options(&mut self) {
        let (background_asks, check_retries) = (self.random.bool(), self.random.u32(..2));
        let options = Options {
            background_asks,
            check_retries,
            check_slots: CHECK_SLOTS,
            external: 1,
            agent_cost_usd: self.chance(20).then_some(2.0),
            ..Options::default()
        };
        self.feed(Input::Options(options));
    }
}

fn spec(parent: Option<AgentId>, launcher: Launcher, access: Access, place: Place) -> Spec {
    Spec {
        parent,
        launcher,
        place,
        grant: Grant { access, ..Grant::default() },
        agent_type: "general".into(),
        title: "work".into(),
        model: "model".into(),
        ..Spec::default()
    }
}
