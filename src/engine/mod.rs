//! Owns a session. It feeds the [`core`] in batches, stores the events that come out, and only then
//! performs the effects and answers anyone. It decides nothing about an agent itself.

mod attachments;
mod checking;
mod clients;
mod commands;
mod commit_message;
mod context_use;
mod core;
mod effects;
mod export;
mod guest;
mod journal;
mod memory;
mod open;
mod permissions;
mod processes;
mod prompts;
mod requests;
mod resources;
mod review;
mod rewinds;
mod session_hooks;
mod settings;
mod waiters;

use std::collections::BTreeMap;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

pub use self::core::Audience;
pub use export::markdown;

use self::core::{Core, Input};
use crate::host::Request;
use crate::link::{Peer, Ticket, Update};
use crate::protocol::*;
use crate::state::{Live, State};
use crate::store::{SessionFolder, SessionLock};
use crate::workplace::Workplaces;
use clients::{ClientId, Clients};
use journal::Journal;

/// Agents wait when this many of their requests do; their deltas are dropped.
const REQUESTS_QUEUED: usize = 16_384;
const JOBS_QUEUED: usize = 256;

/// Something to do on the engine's task.
type Job = Box<dyn FnOnce(&mut Engine) + Send>;

/// Who gets the reply to a command.
type Caller = (ClientId, Ticket);

pub struct Engine {
    core: Core,
    journal: Journal,
    folder: SessionFolder,
    /// The last event that earlier engines stored.
    opened_at: Seq,
    live: Live,

    resources: resources::Resources,
    places: Workplaces,
    memory: memory::Memories,
    hooks: session_hooks::SessionHooks,
    /// Of each agent's latest run.
    runners: BTreeMap<AgentId, effects::Handle>,
    /// What ends each run of checks, by its number.
    check_runs: BTreeMap<u64, CancellationToken>,
    baselines: crate::checks::Baselines,
    /// Ends the user's own `!` commands, and the session's hooks.
    interrupt: CancellationToken,
    shells_running: usize,
    processes: processes::Processes,
    idle_program: crate::acp::Idle,
    guest: guest::Guest,

    clients: Clients,
    waiters: waiters::Waiters,
    /// Callers of [`Command::Settle`].
    settling: Vec<Caller>,
    requests: mpsc::Sender<(AgentId, Request)>,
    jobs: mpsc::Sender<Job>,
    /// Work begun by [`Engine::after`] that has not come back.
    jobs_out: usize,
    /// Last, so that the session is another engine's only once the store is closed.
    lock: SessionLock,
}

/// The receiving ends of an engine's queues.
pub struct Queues {
    requests: mpsc::Receiver<(AgentId, Request)>,
    jobs: mpsc::Receiver<Job>,
}

impl Engine {
    /// Serves until it is stopped, or until it has no client and nothing can happen without one.
    pub async fn run(mut self, mut queues: Queues, mut arrivals: mpsc::Receiver<Peer>) -> Self {
        let mut requests = Vec::new();
        loop {
            self.end_batch();
            if self.is_finished() {
                return self;
            }
            let alarm = [self.clients.alarm(), self.journal.alarm()].into_iter().flatten().min();
            tokio::select! {
                _ = queues.requests.recv_many(&mut requests, 1024) => {}
                Some(job) = queues.jobs.recv() => job(&mut self),
                Some(peer) = arrivals.recv() => self.attach(peer, true),
                () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => {}
            }
            for (agent, request) in requests.drain(..) {
                self.serve(agent, request);
            }
        }
    }

    pub fn attach(&mut self, peer: Peer, wants_deltas: bool) {
        self.clients.attach(peer, wants_deltas);
    }

    fn feed(&mut self, input: Input) {
        let output = self.core.step(now(), input);
        let changes_rights = |it: &Record| {
            matches!(it.event, Event::Controls(_) | Event::Allowed(_) | Event::Revoked(_))
        };
        if output.records.iter().any(changes_rights) {
            self.resources.share_rights(self.core.state());
        }
        output.records.iter().for_each(|record| self.live.apply(record));
        self.places.set_turn(self.core.state().turn);
        self.journal.append(output);
    }

    fn record(&mut self, agent: AgentId, event: Event) -> Seq {
        self.feed(Input::Record(agent, event));
        self.state().seq
    }

    fn notice(&mut self, agent: AgentId, level: Level, text: impl Into<String>) {
        self.record(agent, Event::Notice { level, text: text.into() });
    }

    fn state(&self) -> &State {
        self.core.state()
    }

    /// While the store fails nothing is performed, which pauses every agent at its next step.
    fn end_batch(&mut self) {
        // An effect may come back at once, and bring others.
        while let Some(effects) = self.publish().filter(|effects| !effects.is_empty()) {
            effects.into_iter().for_each(|effect| self.perform(effect));
        }
        self.clients.catch_up(self.core.state(), &self.live, self.journal.fault());
        if self.journal.is_stored() {
            let settled =
                if self.is_at_rest() { std::mem::take(&mut self.settling) } else { Vec::new() };
            self.waiters
                .replies
                .extend(settled.into_iter().map(|caller| (caller, Ok(Response::Done))));
            self.waiters
                .replies
                .drain(..)
                .for_each(|(caller, reply)| self.clients.reply(caller, reply));
        }
        self.resources.look_again_next_time();
    }

    /// Stores and shows the batch's events. Returns its effects, unless the store fails.
    fn publish(&mut self) -> Option<Vec<core::Effect>> {
        if self.guest.has_calls() {
            self.feed(Input::GuestCalls);
        }
        self.feed(Input::EndOfBatch);
        let fault = self.journal.fault().map(str::to_owned);
        let stored = self.journal.commit(self.core.state(), &self.lock);
        if self.journal.fault() != fault.as_deref() {
            self.clients.broadcast(Update::Fault(self.journal.fault().map(str::to_owned)));
        }
        self.clients.flush_deltas(stored.as_ref().is_some_and(|it| !it.records.is_empty()));
        let core::Output { records, effects } = stored?;
        self.clients.publish(records);
        Some(effects)
    }

    fn is_at_rest(&self) -> bool {
        self.jobs_out == 0 && self.core.is_at_rest()
    }

    fn is_finished(&self) -> bool {
        match self.core.is_stopping() {
            true => self.jobs_out == 0,
            false => self.clients.are_gone() && self.journal.is_stored() && self.is_at_rest(),
        }
    }

    /// Runs `work` beside the engine, then hands its outcome to `then`. The engine outlives it.
    fn after<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.jobs_out += 1;
        let (jobs, work) = (self.jobs.clone(), tokio::spawn(work));
        tokio::spawn(async move {
            let outcome = work.await;
            let job = move |engine: &mut Self| {
                engine.jobs_out -= 1;
                match outcome {
                    Ok(outcome) => then(engine, outcome),
                    Err(panic) => engine.notice(AgentId::MAIN, Level::Error, bug(panic)),
                }
            };
            _ = jobs.send(Box::new(job)).await;
        });
    }
}

/// An error with its causes, for the user or a model.
fn sentence(error: anyhow::Error) -> String {
    format!("{error:#}")
}
