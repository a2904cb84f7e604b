//! A rewind: what was begun since is stopped, the files are written, and then all is recorded.

use std::sync::Arc;

use super::phase::Trigger;
use super::{Core, Effect, Payload, Phase, Ticket};
use crate::protocol::*;
use crate::state::{Agent, Headline, State};
use crate::workplace::RewindOrder;

const REASON: &str = "rewound";

/// The point to which a rewind goes.
pub struct Past {
    pub wish: Rewind,
    /// As of the last event that stays.
    pub state: State,
    pub prompt: String,
    /// How many of the user's messages in the parent's mail then stay there.
    pub earlier_mail: usize,
}

pub(super) struct Rewinding {
    ticket: Ticket,
    past: Box<Past>,
    stopped: Vec<AgentId>,
    /// The last event before the files were asked for.
    writes_after: Option<Seq>,
}

/// What a rewind makes of a result.
struct Fate {
    id: AgentId,
    result: Restored,
    status: Status,
    reason: Option<String>,
    /// The parent has not had it in the conversation that goes on.
    is_due: bool,
}

impl Past {
    pub fn order(&self, seq: Option<Seq>) -> RewindOrder {
        let Rewind { keep, also, .. } = self.wish.clone();
        RewindOrder { from: self.state.seq + 1, keep, also, seq }
    }
}

impl Core {
    pub(super) fn rewind(&mut self, ticket: Ticket, past: Box<Past>) -> Result<(), String> {
        self.check_can_rewind(&past)?;
        let stopped = self.to_stop(&past);
        for number in past.state.pipelines.len()..self.state.pipelines.len() {
            if !self.state.pipelines[number].is_finished {
                self.halt(number, 0, None, "it was started after the point of a rewind".into());
            }
        }
        // An accept may wait for these.
        for id in (1..self.phases.len() as u32).map(AgentId) {
            if !self.phase(id).has_run() {
                _ = self.end_checks(id, false);
            }
        }
        self.stop_processes(|it| it.started > past.state.seq, ProcessEnd::Rewound);
        self.stop_waiting_for_children(AgentId::MAIN, "The user interrupted you");
        self.rewinding = Some(Rewinding { ticket, past, stopped, writes_after: None });
        Ok(())
    }

    fn check_can_rewind(&self, past: &Past) -> Result<(), String> {
        let later = self.later(past);
        let is_in_the_way = |agent: &&Agent| {
            agent.spec.place == Place::Checkout
                && self.writes(agent.id)
                && self.phase(agent.id).is_unfinished()
                && !later.contains(&agent.id)
        };
        match self.state.subagents().iter().find(is_in_the_way) {
            Some(Agent { id, .. }) if past.wish.restores.files() => Err(format!(
                "{id} began before that point, and is not done writing in your files; let it finish or cancel it, or rewind only the conversation"
            )),
            _ => Ok(()),
        }
    }

    /// At the end of each batch, until nothing is left that could write.
    pub(super) fn advance_rewind(&mut self) {
        let Some(Rewinding { past, writes_after: None, .. }) = &self.rewinding else { return };
        let mut busy = self.later(past);
        busy.insert(0, AgentId::MAIN);
        busy.retain(|&id| self.phase(id).is_unfinished());
        for &id in &busy {
            if !self.is_cancelled(id) {
                self.cancel_one(id);
            }
        }
        let is_quiet = busy.is_empty() && self.merges.is_empty() && !self.is_stopping;
        let Some(rewinding) = self.rewinding.as_mut().filter(|_| is_quiet) else { return };
        (rewinding.writes_after, self.is_merging) = (Some(self.state.seq), true);
        let writes = rewinding.past.wish.restores.files();
        let order = rewinding.past.order(writes.then_some(self.state.seq));
        self.perform(Effect::Rewind(Box::new(order)));
    }

    /// The results whose reports [`Input::Rewound`](super::Input::Rewound) must bring.
    pub fn reports_for_rewind(&self) -> Vec<&Agent> {
        let fates = self.rewinding.iter().flat_map(|it| self.fates(&it.past));
        fates.filter(|it| !self.reports.contains_key(&it.id)).map(|it| &self.state[it.id]).collect()
    }

    pub(super) fn rewound(
        &mut self,
        outcome: Result<RewindFiles, String>,
        reports: Vec<(AgentId, Arc<Report>)>,
    ) {
        let Some(Rewinding { ticket, past, stopped, writes_after }) = self.rewinding.take() else {
            return;
        };
        self.reports.extend(reports);
        let plan = outcome.map(|files| RewindPlan { stopped, ..self.rewind_plan(&past, files) });
        if let Ok(plan) = &plan {
            self.record_rewind(&past, writes_after.unwrap_or_default(), &plan.files.restored);
        }
        self.answer(ticket, plan.map(|plan| Payload::Response(Response::Rewind(plan.into()))));
        self.is_merging = false;
        self.begin_merge();
        let main = AgentId::MAIN;
        if self.has_waking_mail(main) && self.state[main].status == Status::Done {
            self.start(main);
        }
    }

    pub fn rewind_plan(&self, past: &Past, files: RewindFiles) -> RewindPlan {
        let returns = |it: &Fate| it.status == Status::Held && self.phase(it.id) != Phase::Held;
        RewindPlan {
            to: past.wish.to,
            restores: past.wish.restores,
            prompt: past.prompt.clone(),
            stopped: self.to_stop(past),
            returned: self.fates(past).into_iter().filter(returns).map(|it| it.id).collect(),
            files,
        }
    }

    /// `changed` are the files that were restored, or else those that could have been.
    fn record_rewind(&mut self, past: &Past, from: Seq, changed: &[FileDiff]) {
        let (main, then, Rewind { to: point, restores, .. }) =
            (AgentId::MAIN, &past.state, past.wish.clone());
        let fates = self.fates(past);
        self.withdraw_plan();
        let rewound = Rewound {
            point,
            restores,
            to: then.seq,
            from,
            files_restored: if restores.files() { changed.len() } else { 0 },
            context_tokens: then[main].context_tokens,
            told_of_plan_mode: then.told_of_plan_mode,
            unknown_agents: then.unknown_agents.iter().copied().chain(self.later(past)).collect(),
        };
        self.record(main, Event::Rewound(Arc::new(rewound)));
        if restores.conversation() {
            let mut said = 0;
            for mail in &then[main].mail {
                said += usize::from(mail.input.source == Source::User);
                if mail.input.source != Source::User || said <= past.earlier_mail {
                    self.mail(main, mail.input.clone(), false);
                }
            }
            // The news of these ends has gone with the conversation.
            for process in then.running_processes().filter(|it| it.agent == main) {
                if !self.state.processes[process.id.index()].is_running() {
                    self.tell_of_end(process.id, "", false);
                }
            }
            self.show(main, Status::Done, None);
        }
        fates.into_iter().for_each(|fate| self.restore(fate));
        if changed.is_empty() {
            return;
        }
        let names = listed(changed.iter().map(|file| file.change.path.display()));
        let news = match restores {
            Restores::Both => None,
            Restores::Files => {
                Some(format!("The user rewound these files to an earlier state: {names}."))
            }
            Restores::Conversation => Some(format!(
                "The user rewound the conversation, but kept later changes to these files: {names}."
            )),
        };
        news.into_iter().for_each(|news| _ = self.record(main, Event::news(&news)));
        if restores.files() {
            self.outdate_checks(Some(&Place::Checkout));
        }
    }

    fn restore(&mut self, Fate { id, result, status, reason, is_due }: Fate) {
        if result.undone && !self.authors(id).is_empty() {
            self.perform(Effect::Tidy { agent: id, accepted: false, removes_worktree: false });
        }
        self.record(id, Event::Restored(result));
        self.withdraw_offers(id);
        match (self.phase(id), status) {
            (Phase::Over, Status::Held) => self.shift(id, Trigger::Hold(reason)),
            (Phase::Held, status) if status.is_over() => {
                self.shift(id, Trigger::End(status, reason))
            }
            _ => self.show(id, status, reason),
        }
        if is_due {
            self.deliver(id);
        }
        self.forget_if_settled(id);
    }

    /// The subagents that were begun after the point, or for something that was.
    fn later(&self, past: &Past) -> Vec<AgentId> {
        let is_later = |agent: &Agent| {
            let landed = || self.state.pipelines.iter().position(|it| it.landing == Some(agent.id));
            match agent.spec.member.map(|member| member.pipeline).or_else(landed) {
                Some(pipeline) => pipeline >= past.state.pipelines.len(),
                None => past.state.agent(agent.id).is_none(),
            }
        };
        let first_level = self.state[AgentId::MAIN].children.iter();
        let later = first_level.filter(|&&id| is_later(&self.state[id]));
        later.flat_map(|&id| self.state.subtree(id)).collect()
    }

    fn to_stop(&self, past: &Past) -> Vec<AgentId> {
        let is_open = |&id: &AgentId| match self.phase(id) {
            Phase::Held => past.wish.restores.conversation(),
            phase => phase.is_unfinished(),
        };
        self.later(past).into_iter().filter(is_open).collect()
    }

    /// Of the parent's own subagents at rest, for those that do not stand as they should.
    fn fates(&self, past: &Past) -> Vec<Fate> {
        let mut later = self.later(past);
        later.sort();
        let fate = |&id: &AgentId| {
            let agent = &self.state[id];
            let is_at_rest = matches!(self.phase(id), Phase::Held | Phase::Over);
            let now = agent.headline.as_ref().filter(|_| is_at_rest && !self.is_set_aside(id))?;
            let fate = self.fate(agent, now, past, later.binary_search(&id).is_ok());
            let is_news = fate.is_due || fate.status != agent.status;
            (is_news || fate.result != standing(agent, now)).then_some(fate)
        };
        self.state[AgentId::MAIN].children.iter().filter_map(fate).collect()
    }

    fn fate(&self, agent: &Agent, now: &Headline, past: &Past, is_later: bool) -> Fate {
        let (id, restores) = (agent.id, past.wish.restores);
        let earlier = past.state.agent(id);
        let same_result = earlier.and_then(|it| Some((it, it.headline.as_ref()?)));
        let same_result = same_result.filter(|(_, then)| then.version == now.version);
        let as_is = || Fate {
            id,
            result: standing(agent, now),
            status: agent.status,
            reason: agent.reason.clone(),
            is_due: false,
        };
        let unasked = || Restored { expected: false, ..standing(agent, now) };
        let is_held = agent.status == Status::Held;
        // The verdict follows the conversation. A step's result never was part of that.
        let mut fate = match same_result {
            _ if !restores.conversation() => as_is(),
            _ if is_later && is_held => Fate {
                result: unasked(),
                status: Status::Cancelled,
                reason: Some(REASON.into()),
                ..as_is()
            },
            _ if is_later => Fate { result: unasked(), ..as_is() },
            _ if agent.spec.member.is_some() => as_is(),
            Some((earlier, then)) if earlier.status == Status::Held || earlier.status.is_over() => {
                let (status, reason) = (earlier.status, earlier.reason.clone());
                Fate { result: standing(earlier, then), status, reason, ..as_is() }
            }
            _ if is_held => as_is(),
            _ if now.verdict.is_none() => Fate { result: unasked(), is_due: true, ..as_is() },
            _ => {
                let expected = earlier.is_some_and(|it| it.expected);
                let result = Restored { verdict: None, judged_at: 0, undone: false, expected };
                Fate { result, status: Status::Held, reason: None, ..as_is() }
            }
        };
        // Whether it is undone follows the files.
        let changes = self.reports.get(&id).and_then(|report| report.changes.as_ref());
        let Some(changes) =
            changes.filter(|it| !it.files.is_empty() && agent.spec.member.is_none())
        else {
            return fate;
        };
        let lands = |verdict: &Option<Verdict>| match verdict {
            Some(Verdict::Accept { branch: None, .. }) => true,
            Some(Verdict::Reject { revert: true, .. }) => false,
            _ => changes.in_place,
        };
        let decisive = if restores.files() { same_result.map(|(_, then)| then) } else { Some(now) };
        let is_in_files = decisive.is_some_and(|it| !it.undone && lands(&it.verdict));
        if is_in_files && !lands(&fate.result.verdict) {
            // It cannot be held, with its changes in the files.
            return Fate {
                result: unasked(),
                is_due: restores.conversation() && !is_later,
                ..as_is()
            };
        }
        fate.result.undone = !is_in_files && lands(&fate.result.verdict);
        fate
    }
}

fn standing(agent: &Agent, result: &Headline) -> Restored {
    let Headline { verdict, judged_at, undone, .. } = result.clone();
    Restored { verdict, judged_at, undone, expected: agent.expected }
}
