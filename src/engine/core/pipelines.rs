//! Running a pipeline. Its next move is read from the state, so it survives whatever that does.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Audience, Core, Draft, Effect, LaunchOrder, Origin, Phase};
use crate::catalog::template;
use crate::digest;
use crate::protocol::*;
use crate::state::Agent;

/// What is known of pipelines beyond their events.
#[derive(Default)]
pub(super) struct Pipelines {
    /// The last event that they have been advanced past.
    seen: Seq,
    /// Those that wait for an effect to come back.
    busy: BTreeSet<usize>,
    /// Those whose tree is known to be there.
    prepared: BTreeSet<usize>,
}

impl Pipelines {
    pub fn is_busy(&self) -> bool {
        !self.busy.is_empty()
    }

    fn take_up(&mut self, number: usize) {
        self.busy.remove(&number);
        self.seen = 0;
    }
}

impl Core {
    pub(super) fn start_pipeline(&mut self, plan: Arc<Pipeline>) -> Result<(), String> {
        self.agent(AgentId::MAIN)?;
        self.progress(self.state.pipelines.len(), Progress::Started(plan));
        Ok(())
    }

    pub(super) fn advance_pipelines(&mut self) {
        while self.pipelines.seen != self.state.seq && !self.is_stopping {
            self.pipelines.seen = self.state.seq;
            for number in 0..self.state.pipelines.len() {
                if self.may_go_on(number) && !self.pipelines.busy.contains(&number) {
                    self.advance(number);
                }
            }
        }
    }

    /// Halts it or lets it go on, as its subagents stand now.
    fn may_go_on(&mut self, number: usize) -> bool {
        let run = &self.state.pipelines[number];
        match &run.halt {
            _ if run.is_finished || self.is_stopping => return false,
            Some(Halt { agent: Some(id), .. }) if self.setback(*id).is_none() => {
                self.progress(number, Progress::Resumed);
            }
            Some(_) => {}
            None => {
                let setback =
                    run.members().find_map(|(step, id)| Some((step, id, self.setback(id)?)));
                let Some((step, id, reason)) = setback else { return true };
                self.halt(number, step, Some(id), reason);
            }
        }
        false
    }

    pub(super) fn halt(
        &mut self,
        number: usize,
        step: usize,
        agent: Option<AgentId>,
        reason: String,
    ) {
        let step_id = self.state.pipelines[number].plan.steps[step].id.clone();
        self.progress(number, Progress::Halted(Halt { step, step_id, agent, reason }));
    }

    fn progress(&mut self, number: usize, progress: Progress) {
        self.record(AgentId::MAIN, Event::Pipeline { number, progress });
    }

    /// For each step, whether all its results stand accepted.
    fn steps_done(&self, number: usize) -> Vec<bool> {
        let is_at_rest = |&id: &AgentId| self.phase(id) == Phase::Over;
        let steps = self.state.pipelines[number].steps.iter();
        steps.map(|step| step.is_done(&self.state) && step.agents.iter().all(is_at_rest)).collect()
    }

    /// Asks for the one thing that it needs next, if it needs anything.
    fn advance(&mut self, number: usize) {
        let (run, is_done) = (&self.state.pipelines[number], self.steps_done(number));
        if is_done.iter().all(|&done| done) {
            return self.finish_pipeline(number);
        }
        let phases: Vec<_> = run.members().map(|(_, id)| self.phase(id)).collect();
        // After a crash nothing new starts until the user has resumed what was under way.
        if self.audience == Audience::Verdicts
            || phases.contains(&Phase::Paused(Cause::Interrupted))
        {
            return;
        }
        // Items are launched as slots come free, so that a halt leaves no queue to work off.
        let has_room = phases.iter().filter(|it| it.is_unfinished()).count()
            < self.state.controls.parallel as usize;
        let is_due = |&step: &usize| {
            let (items, launched) = (run.steps[step].items.len(), run.steps[step].agents.len());
            run.plan.steps[step].needs.iter().all(|&need| is_done[need])
                && (items == 0 || has_room && launched < items)
        };
        let next = (0..run.steps.len()).find(is_due).map(|step| Member { pipeline: number, step });
        let needs_tree = run.plan.has_tree && !self.pipelines.prepared.contains(&number);
        let needs_items = next.is_some_and(|member| run.steps[member.step].items.is_empty());
        self.pipelines.busy.extend((needs_tree || next.is_some()).then_some(number));
        match next {
            _ if needs_tree => self.perform(Effect::PrepareTree(number)),
            Some(member) if needs_items => self.perform(Effect::ListItems(member)),
            Some(member) => self.order_item(member),
            None => {}
        }
    }

    pub(super) fn tree_prepared(&mut self, number: usize, outcome: Result<(), String>) {
        self.pipelines.take_up(number);
        match outcome {
            Ok(()) => _ = self.pipelines.prepared.insert(number),
            Err(reason) if self.may_go_on(number) => self.halt(number, 0, None, reason),
            Err(_) => {}
        }
    }

    pub(super) fn items_listed(
        &mut self,
        Member { pipeline, step }: Member,
        items: Result<Vec<String>, String>,
    ) {
        self.pipelines.take_up(pipeline);
        match items {
            _ if !self.may_go_on(pipeline) => {}
            Ok(items) => self.progress(pipeline, Progress::Opened { step, items }),
            Err(reason) => self.halt(pipeline, step, None, reason),
        }
    }

    fn order_item(&mut self, member: Member) {
        let run = &self.state.pipelines[member.pipeline];
        let (planned, step) = (&run.plan.steps[member.step], &run.steps[member.step]);
        let item = &step.items[step.agents.len()];
        let mut task = template::fill(&planned.task, &run.plan.input, item);
        if task.description.trim().is_empty() {
            task.description = format!("{} {item}", planned.id);
        }
        let needs = self.digests(member.pipeline, &planned.needs);
        if !needs.is_empty() {
            task.brief.prompt += &format!("\n\n## Results of earlier steps\n{needs}");
        }
        task.member = Some(member);
        self.order(LaunchOrder { parent: AgentId::MAIN, task, origin: Origin::Step(member) });
    }

    pub(super) fn step_drafted(
        &mut self,
        Member { pipeline, step }: Member,
        draft: Result<Vec<Draft>, String>,
    ) {
        self.pipelines.take_up(pipeline);
        let (is_done, plan) =
            (self.steps_done(pipeline), self.state.pipelines[pipeline].plan.clone());
        if self.may_go_on(pipeline)
            && plan.steps[step].needs.iter().all(|&need| is_done[need])
            && let Err(reason) = self.launch(AgentId::MAIN, draft)
        {
            self.halt(pipeline, step, None, reason);
        }
    }

    /// Its changes become the result of one more subagent, its landing, so that they meet the same
    /// review as any others and can be sent back like them.
    fn finish_pipeline(&mut self, number: usize) {
        let run = &self.state.pipelines[number];
        let has_changed = |(_, id): (usize, AgentId)| {
            self.state[id].headline.as_ref().is_some_and(|it| it.files_changed > 0)
        };
        let (plan, has_changes) = (run.plan.clone(), run.members().any(has_changed));
        let (digests, input) =
            (self.digests(number, &run.last_steps()), first_line(&plan.input, 2000));
        let about = format!("The pipeline `{}` has finished. Its input: {input}", plan.name);
        if !has_changes {
            self.progress(number, Progress::Finished { landing: None });
            self.record(AgentId::MAIN, Event::news(&format!("{about}\n\n{digests}")));
            self.perform(Effect::RemoveTree(number));
        } else if self.audience != Audience::Verdicts {
            let prompt = format!(
                "{about}\n\nIts changes are in your files. Its last steps reported:\n\n{digests}"
            );
            let task = Task {
                description: format!("pipeline {}: {}", plan.name, plan.input),
                brief: Brief { prompt, ..Brief::default() },
                worktree: true,
                background: Some(false),
                ..Task::default()
            };
            self.pipelines.busy.insert(number);
            self.order(LaunchOrder {
                parent: AgentId::MAIN,
                task,
                origin: Origin::Landing(number),
            });
        }
    }

    pub(super) fn landing_drafted(&mut self, number: usize, draft: Result<Vec<Draft>, String>) {
        self.pipelines.take_up(number);
        let is_done = self.steps_done(number);
        if self.may_go_on(number) && is_done.iter().all(|&done| done) {
            match self.launch(AgentId::MAIN, draft) {
                Ok(landing) => self.progress(number, Progress::Finished { landing: Some(landing) }),
                Err(reason) => self.halt(number, is_done.len() - 1, None, reason),
            }
        }
    }

    /// The pipeline whose changes this agent holds and has not reported yet.
    pub fn landing_of(&self, id: AgentId) -> Option<usize> {
        let number = self.state.pipelines.iter().position(|run| run.landing == Some(id));
        number.filter(|_| self.state[id].headline.is_none())
    }

    /// What a finished pipeline's landing reports.
    pub fn pipeline_digest(&self, number: usize) -> Digest {
        let run = &self.state.pipelines[number];
        let mut results = run.members().filter_map(|(_, id)| self.state[id].headline.as_ref());
        let is_success = results.all(|headline| headline.result == Outcome::Success);
        let gates = run.plan.steps.iter().filter(|step| step.gate.is_some()).count();
        let (steps, gates) = (count(run.steps.len(), "step"), count(gates, "gate"));
        Digest {
            result: if is_success { Outcome::Success } else { Outcome::Partial },
            tldr: format!(
                "The pipeline {} has finished: {steps} accepted, {gates} passed.",
                run.plan.name
            ),
            details: self.digests(number, &run.last_steps()),
            ..Digest::default()
        }
    }

    /// What was run on all of its changes: the gates from the last step that made any.
    pub(super) fn pipeline_facts(&self, number: usize) -> WorkFacts {
        let mut members = Vec::from_iter(self.state.pipelines[number].members().map(|(_, id)| id));
        members.sort_by_key(|&id| self.state[id].headline.as_ref().map(|it| it.version));
        let reports = Vec::from_iter(members.iter().filter_map(|id| self.reports.get(id)));
        let last_edit = reports.iter().rposition(|report| report.changes_files()).unwrap_or(0);
        let gates = reports[last_edit..].iter().filter_map(|report| report.gate.as_deref());
        let fact = |GateRun { command, exit_code, .. }: &GateRun| CommandFact {
            command: command.clone(),
            exit_code: *exit_code,
            ..CommandFact::default()
        };
        WorkFacts { commands_since_edit: gates.map(fact).collect(), ..WorkFacts::default() }
    }

    /// The accepted results of these steps, together in about half of a model's window.
    fn digests(&self, number: usize, steps: &[usize]) -> String {
        let members =
            self.state.pipelines[number].members().filter(|(step, _)| steps.contains(step));
        let members: Vec<_> = members.map(|(_, id)| id).collect();
        let room = (self.window(AgentId::MAIN) * 3 / 2 / members.len().max(1)).min(40_000);
        let text = |&id: &AgentId| {
            Some(format!(
                "### {}\n{}{}",
                self.label(id),
                digest::for_parent(&self.readable(id)?, room, id),
                self.comments(id)
            ))
        };
        members.iter().filter_map(text).collect::<Vec<_>>().join("\n\n")
    }

    /// Where its steps read, and where their accepted changes go.
    pub fn pipeline_place(&self, number: usize) -> Place {
        match self.state.pipelines[number].plan.has_tree {
            true => Place::Pipeline(number),
            false => Place::Checkout,
        }
    }

    /// The step that this agent works on.
    pub(super) fn step_of(&self, id: AgentId) -> Option<&PipelineStep> {
        let Member { pipeline, step } = self.state[id].spec.member?;
        Some(&self.state.pipelines[pipeline].plan.steps[step])
    }

    pub(super) fn gate_of(&self, id: AgentId) -> Option<String> {
        let step = self.step_of(id)?;
        let named = step.gate_name.as_ref().and_then(|name| self.options.commands.get(name));
        named.or(step.gate.as_ref()).cloned()
    }

    pub(super) fn gate_variables(
        &self,
        id: AgentId,
        report: &Report,
    ) -> Vec<(&'static str, String)> {
        let Some(Member { pipeline, step }) = self.state[id].spec.member else { return Vec::new() };
        let (run, plan) =
            (&self.state.pipelines[pipeline].steps[step], &self.state.pipelines[pipeline].plan);
        let item = run.agents.iter().zip(&run.items).find(|(agent, _)| **agent == id);
        vec![
            ("OUTRIDER_INPUT", plan.input.clone()),
            ("OUTRIDER_ITEM", item.map(|(_, item)| item.clone()).unwrap_or_default()),
            ("OUTRIDER_DIGEST", digest::written(&report.digest)),
            ("OUTRIDER_NEEDS", self.digests(pipeline, &plan.steps[step].needs)),
        ]
    }

    /// Why this result of a step cannot be accepted, whatever the policy or the user.
    pub(super) fn step_failure(&self, id: AgentId, report: &Report) -> Option<String> {
        self.state[id].spec.member?;
        match (report.ending, report.digest.result) {
            (Ending::Cancelled, _) => Some("it was cancelled".into()),
            (Ending::Failed, _) => {
                Some(format!("its run failed: {}", report.digest.summary.trim_end_matches('.')))
            }
            (_, result @ (Outcome::Failed | Outcome::Blocked)) => {
                Some(format!("it reported `{result}`"))
            }
            _ => report.gate.as_ref().filter(|gate| !gate.passed()).map(|gate| gate.headline()),
        }
    }

    /// Sends every subagent that halts the latest halted pipeline back to work.
    pub(super) fn retry_pipeline(&mut self, note: &str) -> Result<(), String> {
        let number = self.state.pipelines.iter().rposition(|run| run.halt.is_some());
        let number = number.ok_or("no pipeline of this session is halted")?;
        let members = self.state.pipelines[number].members();
        let stuck: Vec<_> = members.filter_map(|(_, id)| Some((id, self.setback(id)?))).collect();
        stuck.iter().try_for_each(|(id, _)| self.check_not_merging(*id))?;
        for (id, reason) in stuck {
            let gate = self.reports.get(&id).and_then(|report| report.gate.clone());
            let text = format!(
                "The pipeline halted at your step: {reason}. Try again, then report in full. {note}"
            );
            let attached =
                gate.map(|gate| format!("The gate's output:\n{}", gate.output)).unwrap_or_default();
            self.mail(
                id,
                UserMessage { attached, ..UserMessage::new(Source::User, text.trim_end()) },
                true,
            );
            self.start(id);
        }
        self.progress(number, Progress::Resumed);
        Ok(())
    }

    /// Its tree has gone on to the checkout, so nothing more can be done in it.
    pub(super) fn check_pipeline_is_open(&self, id: AgentId) -> Result<(), String> {
        let run = self.state[id].spec.member.map(|member| &self.state.pipelines[member.pipeline]);
        match run.filter(|run| run.is_finished && run.plan.has_tree).map(|run| run.landing) {
            None => Ok(()),
            Some(None) => Err(format!("{id}'s pipeline has finished; launch a new subagent")),
            Some(Some(landing)) => {
                Err(format!("{id}'s pipeline has finished; its changes are now {landing}'s"))
            }
        }
    }

    /// Why this subagent keeps its pipeline from going on, if it does. It holds no word of a digest.
    fn setback(&self, id: AgentId) -> Option<String> {
        let Agent { headline, reason, status, .. } = &self.state[id];
        let headline =
            headline.as_ref().filter(|_| self.is_over(id) && !self.state[id].is_accepted())?;
        Some(match &headline.verdict {
            Some(Verdict::Reject { reason, .. }) if reason.trim().is_empty() => {
                "its result was rejected".into()
            }
            Some(Verdict::Reject { reason, .. }) => {
                format!("its result was rejected ({})", reason.trim())
            }
            _ if headline.undone => "its changes were undone".into(),
            _ => reason.clone().unwrap_or_else(|| format!("it was {status}")),
        })
    }
}
