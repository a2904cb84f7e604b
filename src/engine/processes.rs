//! Runs and watches the commands that keep running. The core says when one starts and ends.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::core::Input;
use super::{Caller, Engine, Job};
use crate::config::create_private_dir;
use crate::host::{KnownProcess, Responder};
use crate::process::{Background, End, Forward, Network, Run, look_again_after, plain};
use crate::protocol::*;

/// The least time between two words to the clients that a process has printed more.
const SHOW_INTERVAL: Duration = Duration::from_millis(50);
/// How much of its output goes with the news of its exit, and into one reply to a client.
const LAST_LINES_BYTES: u64 = 1000;
const PAGE_BYTES: u64 = 256 * 1024;
/// What a shell exits with when it cannot run a program.
const CANNOT_RUN: i32 = 127;

#[derive(Default)]
pub struct Processes {
    /// Those of earlier engines are here once someone has asked for them.
    known: BTreeMap<ProcessId, Arc<Background>>,
    /// Those whose start is not stored yet.
    starting: BTreeMap<ProcessId, (Run, Starter)>,
    /// The ports that the user has opened.
    opened: Vec<(ProcessId, Arc<Forward>)>,
}

pub enum Starter {
    Agent(AgentId, Responder<ProcessId>),
    User(Caller),
}

impl Processes {
    /// Ready once the trees of all that have been stopped so far are gone.
    pub fn stopped(&self) -> impl Future<Output = ()> + Send + use<> {
        let stopped = self.known.values().filter(|process| process.stop.is_cancelled());
        let stopped: Vec<_> = stopped.map(|process| process.gone.clone()).collect();
        async move {
            for gone in stopped {
                gone.cancelled().await;
            }
        }
    }

    pub fn stop(&mut self, id: ProcessId) {
        self.known.get(&id).into_iter().for_each(|process| process.stop.cancel());
        self.opened.retain(|(process, _)| *process != id);
    }

    pub async fn stop_all(&mut self) {
        self.known.values().for_each(|process| process.stop.cancel());
        self.stopped().await;
    }
}

impl Engine {
    /// `!COMMAND &`.
    pub(super) fn start_for_user(&mut self, caller: Caller, command: &str) {
        self.ensure_main();
        let run =
            Run { timeout: Duration::ZERO, ..Run::shell(command, &self.resources.setup.paths.cwd) };
        self.request_process(command.to_owned(), run, Starter::User(caller));
    }

    pub(super) fn stop_for_user(&mut self, id: ProcessId) -> Result<(), String> {
        if !self.state().process(id)?.is_running() {
            return Err(format!("{id} has already ended"));
        }
        self.feed(Input::StopProcess(id, ProcessEnd::ByUser));
        Ok(())
    }

    pub(super) fn request_process(&mut self, command: String, run: Run, starter: Starter) {
        let agent = if let Starter::Agent(id, _) = starter { Some(id) } else { None };
        match self.core.next_process(agent) {
            Ok(id) => {
                let private = run.network.is_private();
                self.processes.starting.insert(id, (run, starter));
                self.feed(Input::StartProcess { agent, command, private });
            }
            Err(refusal) => self.answer_starter(starter, Err(refusal)),
        }
    }

    pub(super) fn start_process(&mut self, id: ProcessId) {
        let Some((run, starter)) = self.processes.starting.remove(&id) else { return };
        let process = Background::new(self.log_of(id), run.network.clone());
        match create_private_dir(&self.folder.processes()).and_then(|()| process.start(run)) {
            Ok(ended) => {
                self.processes.known.insert(id, process.clone());
                tokio::spawn(watch(id, process, ended, self.jobs.clone()));
                self.answer_starter(starter, Ok(id));
            }
            Err(error) => {
                self.feed(Input::ProcessChanged(
                    id,
                    ProcessChange::Ended(ProcessEnd::Exited(CANNOT_RUN)),
                ));
                self.answer_starter(starter, Err(format!("Not run: {error}.")));
            }
        }
    }

    fn answer_starter(&mut self, starter: Starter, started: Result<ProcessId, String>) {
        match starter {
            Starter::Agent(_, reply) => _ = reply.send(started),
            Starter::User(caller) => {
                let said = |id| Response::Text(format!("Started {id}; /stop {id} ends it."));
                self.reply(caller, started.map(said));
            }
        }
    }

    fn log_of(&self, id: ProcessId) -> PathBuf {
        self.folder.processes().join(format!("{id}.log"))
    }

    fn background(&mut self, id: ProcessId) -> Arc<Background> {
        let log = self.log_of(id);
        let ended = || Background::ended(log);
        match self.processes.starting.contains_key(&id) {
            true => ended(),
            false => self.processes.known.entry(id).or_insert_with(ended).clone(),
        }
    }

    pub(super) fn processes_for(&mut self, agent: AgentId) -> Vec<KnownProcess> {
        let states: Vec<_> = self.state().processes_for(agent).cloned().collect();
        states
            .into_iter()
            .map(|state| KnownProcess { handle: self.background(state.id), state })
            .collect()
    }

    pub(super) fn show_output(
        &mut self,
        caller: Caller,
        id: ProcessId,
        from: u64,
    ) -> Result<(), String> {
        self.state().process(id)?;
        let process = self.background(id);
        self.reply_after(caller, async move {
            let printed = process.output(from, PAGE_BYTES).await;
            printed
                .map(Response::Printed)
                .map_err(|error| format!("cannot read its output: {error}"))
        });
        Ok(())
    }

    /// Under the same number if that is free on the user's machine, and else under any.
    pub(super) fn open_port(
        &mut self,
        caller: Caller,
        id: ProcessId,
        port: u16,
    ) -> Result<(), String> {
        let state = self.state().process(id)?;
        if !state.ports.contains(&port) {
            return Err(format!("{}, so it has no port {port} to open", state.sentence()));
        } else if let Some(at) = state.port_for_user(port) {
            self.reply(caller, Ok(Response::Port(at)));
            return Ok(());
        }
        let (process, machine) = (self.background(id), Network::default());
        let opening = async move {
            match process.forward(port, &machine, port).await {
                Err(_) => process.forward(port, &machine, 0).await,
                opened => opened,
            }
        };
        self.after(opening, move |engine, opened| {
            let reply = match opened {
                Ok(_) if !engine.state().processes[id.index()].is_running() => {
                    Err(format!("{id} has ended"))
                }
                Ok(forward) => {
                    let at = forward.at;
                    engine.processes.opened.push((id, forward));
                    engine.feed(Input::ProcessChanged(id, ProcessChange::Opened { port, at }));
                    Ok(Response::Port(at))
                }
                Err(error) => Err(format!("cannot open port {port} of {id}: {error}")),
            };
            engine.reply(caller, reply);
        });
        Ok(())
    }
}

/// Tells the engine what a process does. Unlike [`Engine::after`], it keeps no engine alive.
async fn watch(
    id: ProcessId,
    process: Arc<Background>,
    ended: impl Future<Output = End>,
    jobs: mpsc::Sender<Job>,
) {
    let tell = async |job: Job| _ = jobs.send(job).await;
    let show = move |engine: &mut Engine| engine.clients.show(AgentId::MAIN, Delta::Printed(id));
    let output = async {
        let mut printed = process.printed.subscribe();
        loop {
            tell(Box::new(show)).await;
            sleep(SHOW_INTERVAL).await;
            _ = printed.changed().await;
        }
    };
    let ports = async {
        let (start, mut told) = (Instant::now(), Vec::new());
        let mut listeners = process.listeners.subscribe();
        loop {
            tokio::select! {
                () = sleep(look_again_after(start)) => drop(process.look().await),
                _ = listeners.changed() => {}
            }
            if process.ports() != told && !process.stop.is_cancelled() {
                told = process.ports();
                let input = Input::ProcessChanged(id, ProcessChange::Listening(told.clone()));
                tell(Box::new(|engine| engine.feed(input))).await;
            }
        }
    };
    let end = tokio::select! {
        end = ended => end,
        never = output => never,
        never = ports => never,
    };
    let end = match end {
        End::Exited(code) => ProcessEnd::Exited(code),
        End::Signalled(signal) => ProcessEnd::Signalled(signal),
        End::TimedOut => ProcessEnd::TimedOut,
        // The core has said why, unless the engine is closing.
        End::Cancelled | End::Flooded => ProcessEnd::WithEngine,
    };
    let last_lines = process.output(0, LAST_LINES_BYTES).await.map(|it| plain(&it.text));
    let last_lines = last_lines.unwrap_or_default();
    let process = process.clone();
    tell(Box::new(move |engine| {
        show(engine);
        engine.processes.stop(id);
        engine.feed(Input::ProcessExited { id, end, last_lines });
        process.over.cancel();
    }))
    .await;
}
