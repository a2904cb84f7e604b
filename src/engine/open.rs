//! Opening a session, mending what its last engine left, and closing it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tokio::sync::mpsc;

use super::clients::Clients;
use super::core::{Core, Input};
use super::journal::Journal;
use super::memory::Memories;
use super::resources::{Resources, unknown_command};
use super::{Audience, Engine, JOBS_QUEUED, Queues, REQUESTS_QUEUED};
use crate::catalog::HookEvent;
use crate::config::{Flags, Paths, create_private_dir};
use crate::host::Host;
use crate::process;
use crate::protocol::*;
use crate::state::State;
use crate::store::{SessionFolder, Store};
use crate::workplace::Workplaces;

impl Engine {
    /// `None` if another engine owns the session.
    pub fn open(
        paths: &Paths,
        flags: &Flags,
        folder: &SessionFolder,
        audience: Audience,
    ) -> Result<Option<(Self, Queues)>> {
        process::clear_placeholders(&paths.project);
        let (requests, request_queue) = mpsc::channel(REQUESTS_QUEUED);
        let (jobs, job_queue) = mpsc::channel(JOBS_QUEUED);
        let mut resources = Resources::read(Arc::new(paths.clone()), flags, requests.clone())?;
        create_private_dir(&folder.path)
            .with_context(|| format!("cannot create {}", folder.path.display()))?;
        let Some(lock) = folder.lock()? else { return Ok(None) };
        paths.claim_data()?;
        let mut store = Store::open(folder)?;
        let mut state: State = store.checkpoint()?.unwrap_or_default();
        let checkpointed = state.seq;
        store.scan(state.seq, |record| state.apply(record))?;
        let mut reports = BTreeMap::new();
        for (id, headline) in state
            .agents
            .iter()
            .filter(|it| !state.is_settled(it.id))
            .filter_map(|it| Some((it.id, it.headline.as_ref()?)))
        {
            reports.insert(
                id,
                store.checked_report(headline.version, headline.checks.map(|it| it.event))?,
            );
        }
        // Its agents' paths are relative to the folder in which it began.
        let began_in = paths.after_moves(&state.folder);
        if began_in != paths.cwd && began_in.starts_with(&paths.project) && began_in.is_dir() {
            let paths = Paths { cwd: began_in, ..paths.clone() };
            resources = Resources::read(Arc::new(paths), flags, requests.clone())?;
        }
        tracing::info!(session = folder.id, ?audience, events = state.seq, "opening");

        let mut engine = Self {
            opened_at: state.seq,
            core: Core::new(audience, state, reports),
            journal: Journal::new(store, checkpointed),
            folder: folder.clone(),
            live: Default::default(),
            places: Workplaces::new(resources.setup.paths.clone(), &folder.path),
            resources,
            memory: Memories::new(paths.project_data()),
            hooks: Default::default(),
            runners: BTreeMap::new(),
            check_runs: BTreeMap::new(),
            baselines: Default::default(),
            interrupt: Default::default(),
            shells_running: 0,
            processes: Default::default(),
            idle_program: Default::default(),
            guest: Default::default(),
            clients: Clients::new(jobs.clone()),
            waiters: Default::default(),
            settling: Vec::new(),
            requests,
            jobs,
            jobs_out: 0,
            lock,
        };
        if let Err(error) = engine.take_over(flags) {
            engine.remove_if_empty();
            return Err(error);
        }
        Ok(Some((engine, Queues { requests: request_queue, jobs: job_queue })))
    }

    pub fn opened_at(&self) -> Seq {
        self.opened_at
    }

    fn take_over(&mut self, flags: &Flags) -> Result<()> {
        if self.opened_at == 0 {
            let (session, folder) =
                (self.folder.id.clone(), self.resources.setup.paths.cwd.clone());
            self.record(
                AgentId::MAIN,
                Event::SessionStarted { session, version: VERSION.into(), folder },
            );
        }
        self.feed(Input::Opened);
        self.follow_move();
        self.recover_merge()?;
        self.empty_trash();
        self.adopt_settings();
        flags.controls().into_iter().try_for_each(|it| self.set(it)).map_err(|it| anyhow!(it))?;
        let unknown =
            unknown_command(&self.state().controls.checks, &self.resources.setup.paths.cwd);
        if let Some(cause) = unknown.filter(|_| self.core.audience() == Audience::Script) {
            return Err(anyhow!(cause));
        }
        self.feed(Input::Ready);
        Ok(())
    }

    fn follow_move(&mut self) {
        let (old, paths) = (self.state().folder.clone(), self.resources.setup.paths.clone());
        if paths.after_moves(&old) != old {
            self.record(AgentId::MAIN, Event::Moved(paths.cwd.clone()));
            for id in self.state().agents.iter().map(|agent| agent.id).collect::<Vec<_>>() {
                let folder = self.view(id).named_folder();
                let news = format!(
                    "The project was moved. The working folder is now {}.",
                    folder.display()
                );
                self.record(id, Event::news(&news));
            }
        }
    }

    /// Rolls back a merge that any session left half written, or that this one did not record.
    fn recover_merge(&mut self) -> Result<()> {
        let mut cut_off = None;
        if let Some((seq, id)) = self.places.last_merge()? {
            let records = ["verdict", "undone", "rewound"];
            let since = self.journal.store.count_since(id, &records, seq)?;
            cut_off = (since == 0).then_some((seq, id));
        }
        if self.places.repair_checkout()? && cut_off.is_none() {
            let text = "An accept in another session was cut off, and has been rolled back.";
            self.notice(AgentId::MAIN, Level::Warning, text);
        }
        if let Some((seq, id)) = cut_off {
            let (level, end) = match self.places.roll_back(seq, id) {
                Ok(()) => (Level::Warning, "has been rolled back.".to_owned()),
                Err(error) => (Level::Error, format!("cannot be rolled back: {error:#}")),
            };
            let what = if id.is_main() { "A rewind" } else { "A write of its changes" };
            self.notice(id, level, format!("{what} was cut off, and {end}"));
        }
        Ok(())
    }

    /// Goes on with the removals that an earlier engine did not wait for.
    fn empty_trash(&self) {
        let left: Vec<_> =
            std::fs::read_dir(self.folder.trash()).into_iter().flatten().flatten().collect();
        if !left.is_empty() {
            std::thread::spawn(move || left.iter().for_each(|it| _ = process::discard(&it.path())));
        }
    }

    pub(super) fn stop(&mut self) {
        tracing::info!("stopping");
        self.feed(Input::Stop);
        self.interrupt.cancel();
        self.places.stop();
        self.check_runs.values().for_each(|cancel| cancel.cancel());
        for handle in self.runners.values() {
            handle.task.iter().for_each(|task| task.abort());
            handle.cancel.cancel();
        }
    }

    /// Something that stops the engine when awaited, such as after a signal.
    pub fn stopper(&self) -> impl Future<Output = ()> + Send + use<> {
        let jobs = self.jobs.clone();
        async move { _ = jobs.send(Box::new(Self::stop)).await }
    }

    pub async fn close(mut self) -> Result<()> {
        self.processes.stop_all().await;
        self.idle_program.clone().close().await;
        self.run_end_hooks().await;
        crate::hooks::await_async_hooks(crate::engine::session_hooks::END_TIMEOUT).await;
        self.resources.mcp.clone().stop().await;
        if self.remove_if_empty() {
            return Ok(());
        }
        self.journal.store.commit()?;
        self.journal.checkpoint(self.core.state(), 200);
        self.lock.describe(&self.state().info());
        for agent in self.state().agents.iter().filter(|agent| agent.status.is_over()) {
            // What cannot be removed now goes with the session.
            _ = process::discard(self.view(agent.id).sandbox());
        }
        Ok(())
    }

    async fn run_end_hooks(&mut self) {
        let armed = self.session_hooks(AgentId::MAIN).filter(|it| it.has(HookEvent::SessionEnd));
        let Some(mut armed) = armed else { return };
        // The engine's own queue is closed by now.
        let (requests, mut notices) = mpsc::channel(armed.hooks.hooks.len());
        armed.hooks.host = Host::new(AgentId::MAIN, requests);
        armed.end().await;
        while let Ok((id, request)) = notices.try_recv() {
            self.serve(id, request);
        }
    }

    /// A session in which nothing was ever said is not worth listing.
    fn remove_if_empty(&self) -> bool {
        self.state().agents.is_empty() && std::fs::remove_dir_all(&self.folder.path).is_ok()
    }
}
