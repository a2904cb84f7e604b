//! The promises, checked against what comes out of the core.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::core::*;
use crate::protocol::*;
use crate::state::{Contest, State};
use crate::workplace::MergeOrder;

const MARK: char = '§';

/// A text by which one digest is known wherever it goes.
pub fn marked(number: u64) -> String {
    format!("{MARK}{number}{MARK}")
}

fn marks(text: &str) -> impl Iterator<Item = &str> {
    text.split(MARK).skip(1).step_by(2)
}

#[derive(Default)]
pub struct Promises {
    /// What a client makes of the stored events.
    client: State,
    /// The marks of the digests that others may read.
    released: BTreeSet<String>,
    /// Agents whose result the policy could have let through at some time since they last worked.
    unguarded: BTreeSet<AgentId>,
    /// Outcomes that have not gone into a parent's mail.
    undelivered: BTreeMap<AgentId, u32>,
    /// A rewind is putting back the mail that the parent had then.
    is_refilling_mail: bool,
    answered_calls: BTreeSet<String>,
    /// A cancel ends these with their calls open, until they are continued.
    never_started: BTreeSet<AgentId>,
    working: BTreeSet<AgentId>,
    cancelled: BTreeSet<AgentId>,
    /// Each agent with the states of the files on which it has passed its checks.
    passed: BTreeSet<(AgentId, u64)>,
    /// Those whose checks the user has skipped, or that have worked while there were none.
    unchecked: BTreeSet<AgentId>,
}

impl Promises {
    pub fn reopened(&mut self) {
        (self.working, self.cancelled) = Default::default();
    }

    pub fn could_not_start(&mut self, id: AgentId) {
        self.never_started.insert(id);
    }

    pub fn checked(&mut self, id: AgentId, files: u64, state: CheckState) {
        self.passed.extend((state == CheckState::Passed).then_some((id, files)));
    }

    /// Without the user's word, a worktree lands only on the files on which it has passed.
    pub fn merged(&self, core: &Core, order: &MergeOrder, files: u64) {
        let (id, state) = (order.agent, core.state());
        let is_due = !order.by_user && !order.changes.in_place && !order.changes.files.is_empty();
        let is_outermost = state.depth(id) == 1 && state[id].spec.member.is_none();
        if is_due && is_outermost && !self.unchecked.contains(&id) {
            assert!(self.passed.contains(&(id, files)), "{id} lands unchecked");
        }
    }

    pub fn after_step(&mut self, core: &Core, output: &Output) {
        self.slots_are_kept(core, output);
        for Record { agent, event, .. } in &output.records {
            if let Event::Status { status, .. } = event
                && !status.is_at_work()
            {
                assert!(
                    !self.cancelled.remove(agent) || *status != Status::Paused,
                    "{agent} is paused after a cancel"
                );
            }
        }
        for Record { agent, event, .. } in &output.records {
            let is_skipped = matches!(event, Event::Checked(it) if it.checks.iter().any(|it| it.output.contains("skipped")));
            self.unchecked.extend(is_skipped.then_some(*agent));
        }
        if core.state().controls.checks.is_empty() {
            self.unchecked.extend(core.state().agents.iter().map(|agent| agent.id));
        }
        for effect in &output.effects {
            if let Effect::Cancel(id) = effect {
                self.cancelled.insert(*id);
            }
        }
        // The parent may go straight on to the user's next message.
        let is_anew = |id: AgentId| id.is_main() && core.phase(id) == Phase::Queued;
        self.cancelled.retain(|&id| core.phase(id).has_run() && !is_anew(id));
    }

    fn slots_are_kept(&mut self, core: &Core, output: &Output) {
        let (state, subagents) =
            (core.state(), core.state().subagents().iter().map(|agent| agent.id));
        let working: BTreeSet<_> =
            subagents.filter(|&id| core.phase(id) == Phase::Working).collect();
        // A lowered limit takes no slot away.
        if !working.is_subset(&self.working) {
            assert!(
                working.len() <= state.controls.parallel as usize,
                "more work than there are slots"
            );
        }
        for Record { agent, event, .. } in &output.records {
            let begins = matches!(event, Event::CallStarted(_) | Event::MailTaken);
            assert!(
                !begins || core.phase(*agent) == Phase::Working,
                "{agent} works without a slot"
            );
        }
        let in_place = working.iter().filter(|&&id| !core.authors(id).is_empty());
        let descends = |a, b| state.lineage(a).any(|it| it.id == b);
        for (&a, &b) in in_place.clone().flat_map(|a| in_place.clone().map(move |b| (a, b))) {
            let are_apart = state[a].spec.place != state[b].spec.place;
            assert!(
                are_apart || descends(a, b) || descends(b, a),
                "{a} and {b} write the same files"
            );
        }
        self.working = working;
    }

    pub fn stored(&mut self, record: &Record) {
        assert_eq!(record.seq, self.client.seq + 1, "an event is lost or repeated");
        self.nothing_happens_twice(record);
        self.no_digest_passes_unjudged(record);
        self.client.apply(record);
        self.is_refilling_mail &= matches!(record.event, Event::Mail { .. });
        self.is_refilling_mail |= matches!(record.event, Event::Rewound(_));
    }

    fn nothing_happens_twice(&mut self, &Record { agent: id, ref event, .. }: &Record) {
        let headline = self.client.agent(id).and_then(|agent| agent.headline.as_ref());
        match event {
            Event::Message(message) => {
                if let Message::Tool(result) = &**message {
                    assert!(
                        self.answered_calls.insert(result.id.clone()),
                        "{} has two results",
                        result.id
                    );
                }
            }
            Event::Awaited(call) => {
                let mut agents = self.client.agents.iter();
                assert!(
                    agents.all(|it| it.awaited_by.as_ref() != Some(call)),
                    "{call} delegates twice"
                );
            }
            Event::Answered { request, .. } => {
                assert!(self.client.requests.contains_key(request), "two answers")
            }
            Event::Mail { .. } if self.is_refilling_mail => {}
            Event::Restored(_) => *self.undelivered.entry(id).or_default() += 1,
            Event::Undone => assert!(headline.is_some_and(|it| !it.undone), "{id} is undone twice"),
            Event::Verdict { by_user, verdict } => {
                let mut all = self.client[id].spec.attempts.into_iter().flat_map(Attempts::ids);
                let has_winner = all.any(|it| self.client[it].contest == Some(Contest::Won));
                let wins = matches!(verdict, Verdict::Accept { .. })
                    && self.client[id].contest != Some(Contest::Won);
                assert!(*by_user || !wins || !has_winner, "the policy takes two attempts");
                assert!(
                    headline.is_some_and(|it| it.undone || !it.is_accepted()),
                    "{id} is judged after its accept"
                );
                *self.undelivered.entry(id).or_default() += 1;
            }
            Event::Report(report) if report.ending == Ending::Cancelled => {
                *self.undelivered.entry(id).or_default() += 1
            }
            Event::Mail { input: UserMessage { source: Source::Result(from), .. }, .. } => {
                assert!(
                    self.client[*from].contest != Some(Contest::SetAside),
                    "a loser is delivered"
                );
                let left = self.undelivered.entry(*from).or_default();
                *left = left.checked_sub(1).expect("a result is delivered twice");
            }
            _ => {}
        }
    }

    fn no_digest_passes_unjudged(&mut self, &Record { agent: id, ref event, .. }: &Record) {
        let is_guarded = self.client.controls.review == ReviewPolicy::Always;
        let passed = match event {
            Event::Mail { input, .. } => &input.text,
            Event::Message(message) if let Message::Tool(result) = &**message => &result.output,
            _ => "",
        };
        for mark in marks(passed) {
            let is_its = |agent: &&crate::state::Agent| {
                agent.headline.as_ref().is_some_and(|it| marks(&it.tldr).eq([mark]))
            };
            assert!(
                self.released.contains(mark),
                "{id} reads the digest of {:?}",
                self.client.agents.iter().find(is_its).map(|it| it.id)
            );
        }
        match event {
            Event::Status { status: Status::Running, .. } if is_guarded => {
                _ = self.unguarded.remove(&id)
            }
            Event::Status { status: Status::Running, .. } => _ = self.unguarded.insert(id),
            Event::Controls(controls) if controls.review != ReviewPolicy::Always => {
                self.unguarded.extend(self.client.agents.iter().map(|agent| agent.id));
                let cancelled =
                    self.client.agents.iter().filter_map(|agent| agent.headline.as_ref());
                let cancelled = cancelled.filter(|it| it.ending == Ending::Cancelled);
                self.released.extend(cancelled.flat_map(|it| marks(&it.tldr)).map(String::from));
            }
            // What a cancelled agent had found needs no verdict where no review is asked for.
            Event::Report(report)
                if report.ending == Ending::Cancelled
                    && (!is_guarded || self.client.depth(id) > 1) =>
            {
                self.released.extend(marks(&report.digest.tldr).map(String::from));
            }
            Event::Verdict { verdict: Verdict::Accept { edited, .. }, by_user } => {
                let needs_user = self.client.depth(id) == 1 && !self.unguarded.contains(&id);
                assert!(*by_user || !needs_user, "{id} is accepted without its review");
                let headline = self.client[id].headline.iter().filter(|_| edited.is_none());
                self.released.extend(headline.flat_map(|it| marks(&it.tldr)).map(String::from));
            }
            _ => {}
        }
    }

    pub fn at_the_end(&self, core: &Core, stored: &[Record]) {
        let state = core.state();
        assert_eq!((state, state.seq), (&self.client, stored.len() as Seq));
        assert!(
            core.is_at_rest() && state.pipelines.iter().all(|run| run.is_finished),
            "a pipeline is stranded"
        );
        for agent in &state.agents {
            let id = agent.id;
            assert!(
                core.phase(id) == Phase::Over && agent.status.is_over(),
                "{id} is left {:?}",
                core.phase(id)
            );
            assert!(
                agent.open_calls.is_empty() || self.never_started.contains(&id),
                "a call of {id} has no result"
            );
            let parent = agent.spec.parent.filter(|parent| !self.never_started.contains(parent));
            assert!(
                parent.is_none() || !state.due.contains(&id),
                "the result of {id} is never delivered"
            );
        }
    }
}
