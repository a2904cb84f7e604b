//! A user who presses any key at any time, and in the end deals with all that waits for them.

use std::sync::Arc;

use super::World;
use super::runners::Waiter;
use crate::engine::core::*;
use crate::protocol::*;

impl World {
    pub(super) fn user_acts(&mut self) {
        // One past the last agent, since a client may name any.
        let id = AgentId(self.random.u32(..=self.core.next_id().0));
        let files = Attachments::default();
        let action = match self.random.u32(..37) {
            0..5 => send(AgentId::MAIN),
            5..7 => send(id),
            7..9 => {
                let continued = self.chance(30).then_some(id);
                Action::Launch { task: self.some_task(continued), files, context: String::new() }
            }
            9..13 => judge(id, self.some_verdict()),
            13..15 => Action::Undo(id),
            15 => Action::AcceptClean,
            16..18 => Action::Cancel(id),
            18 if self.chance(30) => Action::CancelAll,
            18 | 19 => Action::WrapUp(id),
            20 => Action::Background(id),
            21 => Action::Resume(self.random.bool().then_some(id)),
            22 => Action::Compact(id),
            23 | 24 if self.core.state().pipelines.len() < 2 => {
                Action::StartPipeline(self.some_pipeline())
            }
            23..26 => Action::Retry(String::new()),
            26 | 27 => Action::EndChecks { agent: id, skip: self.random.bool() },
            31 | 32 if let Some(subject) = self.some_result() => {
                let task =
                    Task { attempts: None, opinion_on: Some(subject), ..*self.some_task(None) };
                Action::Launch { task: Box::new(task), files, context: String::new() }
            }
            33 | 34 if let Some(past) = self.some_past() => Action::Rewind(past),
            28 => Action::Check { agents: self.some_held(), pick: None },
            29 | 30 => Action::Accept {
                version: None,
                verdict: Verdict::ACCEPT,
                agents: self.some_held(),
                skip_checks: self.chance(20),
            },
            _ => {
                let controls = self.some_controls();
                return self.feed(Input::Controls(controls));
            }
        };
        self.act(action);
    }

    /// Deals with one thing that waits for them. False if nothing does.
    pub(super) fn user_clears_inbox(&mut self) -> bool {
        let verdict = if self.is_calm { Verdict::ACCEPT } else { self.some_verdict() };
        let answer = if self.chance(30) {
            Answer::Deny("No.".into())
        } else {
            Answer::Approve(Lasting::Once)
        };
        let state = self.core.state();
        let request = state.requests.keys().next();
        let answer = request.map(|&request| Action::Answer {
            request,
            answer,
            rules: Vec::new(),
            files: Attachments::default(),
        });
        let for_agents = state.agents.iter().filter_map(|agent| match agent.status {
            Status::Held => Some(judge(agent.id, verdict.clone())),
            Status::Paused | Status::Interrupted => Some(Action::Resume(Some(agent.id))),
            _ => None,
        });
        let retry = state
            .pipelines
            .iter()
            .any(|run| run.halt.is_some())
            .then(|| Action::Retry(String::new()));
        let actions: Vec<_> = answer.into_iter().chain(for_agents).chain(retry).collect();
        self.random.choice(actions).map(|action| self.act(action)).is_some()
    }

    pub(super) fn lift_limits(&mut self) {
        let controls = self.core.state().controls.clone();
        self.feed(Input::Controls(Controls {
            max_cost_usd: None,
            max_agents: 1000,
            mode: Mode::Default,
            ..controls
        }));
    }

    fn act(&mut self, action: Action) {
        let ticket = self.ticket_for(Waiter::User);
        self.feed(Input::Act(ticket, action));
    }

    pub(super) fn some_controls(&mut self) -> Controls {
        Controls {
            model: Some("model".into()),
            mode: if self.chance(10) { Mode::Plan } else { Mode::Default },
            review: self.one_of(&[
                ReviewPolicy::Always,
                ReviewPolicy::Flagged,
                ReviewPolicy::Never,
            ]),
            max_cost_usd: self.chance(20).then(|| f64::from(self.random.u32(1..20))),
            max_agents: self.one_of(&[3, 12, 12, 24]),
            parallel: self.random.u32(1..4),
            checks: Vec::from_iter(self.chance(70).then(|| "test".into())),
            ..Controls::default()
        }
    }

    /// Before the parent took some mail, or before the last rewind.
    fn some_past(&mut self) -> Option<Box<Past>> {
        let point = |record: &Record| match &record.event {
            Event::MailTaken if record.agent.is_main() => Some(record.seq - 1),
            Event::Rewound(rewound) => Some(rewound.from),
            _ => None,
        };
        let seq = self.random.choice(Vec::from_iter(self.stored.iter().filter_map(point)))?;
        let mut state = crate::state::State::default();
        self.stored[..seq as usize].iter().for_each(|record| state.apply(record));
        let wish = Rewind { restores: self.one_of(Restores::ALL), ..Rewind::to(Point::Undo) };
        Some(Box::new(Past { wish, state, prompt: String::new(), earlier_mail: 0 }))
    }

    fn some_held(&mut self) -> Vec<AgentId> {
        let held = self.core.state().agents.iter().filter(|agent| agent.status == Status::Held);
        held.map(|agent| agent.id).filter(|_| self.random.bool()).collect()
    }

    fn some_result(&mut self) -> Option<Subject> {
        let id = self.some_held().pop()?;
        self.core.state()[id].result()
    }

    fn some_verdict(&mut self) -> Verdict {
        match self.random.u32(..6) {
            0 => Verdict::Reject { reason: String::new(), revert: self.random.bool() },
            1 => Verdict::SendBack { note: "Again.".into(), comments: Vec::new() },
            2 => Verdict::Accept {
                edited: Some("Edited.".into()),
                pick: None,
                comments: Vec::new(),
                branch: None,
            },
            _ => Verdict::ACCEPT,
        }
    }

    fn some_pipeline(&mut self) -> Arc<Pipeline> {
        let steps = (0..self.random.usize(1..4)).map(|index| PipelineStep {
            id: format!("step-{index}"),
            needs: (0..index).filter(|_| self.random.bool()).collect(),
            task: Task { attempts: None, ..*self.some_task(None) },
            gate: self.random.bool().then(|| "test".into()),
            retries: self.random.u32(..2),
            ..PipelineStep::default()
        });
        Arc::new(Pipeline {
            steps: steps.collect(),
            name: "team".into(),
            input: String::new(),
            has_tree: true,
        })
    }
}

fn send(to: AgentId) -> Action {
    Action::Send {
        to,
        message: UserMessage::new(Source::User, "Go on."),
        files: Attachments::default(),
    }
}

fn judge(agent: AgentId, verdict: Verdict) -> Action {
    match verdict {
        Verdict::Accept { .. } => {
            Action::Accept { agents: vec![agent], version: None, verdict, skip_checks: false }
        }
        _ => Action::Decline { agent, version: None, verdict, files: Attachments::default() },
    }
}
