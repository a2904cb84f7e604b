//! The attached clients. None is ever waited for: one that falls behind gets a new snapshot.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::time::Instant;

use super::{Caller, Engine, Job};
use crate::link::{Peer, Snapshot, Update};
use crate::protocol::{AgentId, Delta, Record, Response, Seq};
use crate::state::{Live, State};

/// Deltas go out at most this often, merged.
const DELTA_INTERVAL: Duration = Duration::from_millis(16);
/// How long an engine waits for the client that started it.
const FIRST_CLIENT_WAIT: Duration = Duration::from_secs(30);
/// A client that leaves this many replies unread is dropped.
const MAX_REPLIES_OWED: usize = 1024;

pub type ClientId = u64;

struct Client {
    updates: mpsc::Sender<Update>,
    pace: Pace,
    wants_deltas: bool,
    /// Replies that it gets after its next snapshot.
    owed: Vec<Update>,
    /// The last event in its snapshot. While the store fails, that is ahead of what is published.
    snapshot_at: Seq,
}

#[derive(PartialEq)]
enum Pace {
    InStep,
    /// Its queue was full; it gets nothing until it has read that.
    Behind,
    NeedsSnapshot,
}

pub struct Clients {
    all: BTreeMap<ClientId, Client>,
    last_id: ClientId,
    /// Until the first client has come.
    expected_until: Option<Instant>,
    deltas: BTreeMap<AgentId, Vec<Delta>>,
    next_deltas: Instant,
    jobs: mpsc::Sender<Job>,
}

impl Clients {
    pub fn attach(&mut self, peer: Peer, wants_deltas: bool) {
        let Peer { mut commands, updates } = peer;
        (self.last_id, self.expected_until) = (self.last_id + 1, None);
        let (id, jobs) = (self.last_id, self.jobs.clone());
        let client = Client {
            updates,
            pace: Pace::NeedsSnapshot,
            wants_deltas,
            owed: Vec::new(),
            snapshot_at: 0,
        };
        self.all.insert(id, client);
        tokio::spawn(async move {
            while let Some((ticket, command)) = commands.recv().await {
                _ = jobs.send(Box::new(move |engine| engine.obey((id, ticket), command))).await;
            }
            _ = jobs.send(Box::new(move |engine| _ = engine.clients.all.remove(&id))).await;
        });
    }

    pub fn new(jobs: mpsc::Sender<Job>) -> Self {
        let (now, all, deltas) = (Instant::now(), BTreeMap::new(), BTreeMap::new());
        let expected_until = Some(now + FIRST_CLIENT_WAIT);
        Self { all, last_id: 0, expected_until, deltas, next_deltas: now, jobs }
    }

    pub fn has(&self, id: ClientId) -> bool {
        self.all.contains_key(&id)
    }

    pub fn are_gone(&self) -> bool {
        self.all.is_empty() && self.expected_until.is_none()
    }

    pub fn alarm(&self) -> Option<Instant> {
        (!self.deltas.is_empty()).then_some(self.next_deltas).or(self.expected_until)
    }

    pub fn show(&mut self, agent: AgentId, delta: Delta) {
        if !self.all.values().any(|client| client.wants_deltas) {
            return;
        }
        let waiting = self.deltas.entry(agent).or_default();
        match (waiting.last_mut(), delta) {
            (Some(Delta::Text(text)), Delta::Text(more))
            | (Some(Delta::Reasoning(text)), Delta::Reasoning(more)) => text.push_str(&more),
            (_, delta) => waiting.push(delta),
        }
    }

    /// They must go `at_once` before events and snapshots, which supersede or include them.
    pub fn flush_deltas(&mut self, at_once: bool) {
        self.expected_until.take_if(|until| *until <= Instant::now());
        let at_once = at_once || self.all.values().any(|it| it.pace == Pace::NeedsSnapshot);
        if self.deltas.is_empty() || !(at_once || self.next_deltas <= Instant::now()) {
            return;
        }
        self.next_deltas = Instant::now() + DELTA_INTERVAL;
        let deltas = std::mem::take(&mut self.deltas).into_iter();
        let deltas = deltas.flat_map(|(agent, all)| all.into_iter().map(move |it| (agent, it)));
        self.broadcast(Update::Deltas(deltas.collect()));
    }

    pub fn publish(&mut self, records: Vec<Record>) {
        for (&id, client) in &mut self.all {
            let new =
                &records[records.partition_point(|record| record.seq <= client.snapshot_at)..];
            if !new.is_empty() {
                client.send(id, Update::Events(new.to_vec()), &self.jobs);
            }
        }
    }

    pub fn broadcast(&mut self, update: Update) {
        let is_deltas = matches!(update, Update::Deltas(_));
        for (&id, client) in self.all.iter_mut().filter(|(_, it)| it.wants_deltas || !is_deltas) {
            client.send(id, update.clone(), &self.jobs);
        }
    }

    pub fn reply(&mut self, (id, ticket): Caller, reply: Result<Response, String>) {
        let Some(client) = self.all.get_mut(&id) else { return };
        client.send(id, Update::Reply(ticket, reply), &self.jobs);
        if client.owed.len() > MAX_REPLIES_OWED {
            self.all.remove(&id);
        }
    }

    pub fn catch_up(&mut self, state: &State, live: &Live, fault: Option<&str>) {
        for (&id, client) in self.all.iter_mut().filter(|(_, it)| it.pace == Pace::NeedsSnapshot) {
            (client.pace, client.snapshot_at) = (Pace::InStep, state.seq);
            let snapshot =
                Update::Snapshot(Box::new(Snapshot { state: state.clone(), live: live.clone() }));
            let fault = Update::Fault(fault.map(str::to_owned));
            for update in [snapshot, fault].into_iter().chain(std::mem::take(&mut client.owed)) {
                client.send(id, update, &self.jobs);
            }
        }
    }
}

impl Client {
    fn send(&mut self, id: ClientId, update: Update, jobs: &mpsc::Sender<Job>) {
        if self.pace != Pace::InStep {
            self.owed.extend(matches!(update, Update::Reply(..)).then_some(update));
        } else if let Err(TrySendError::Full(update)) = self.updates.try_send(update) {
            self.pace = Pace::Behind;
            self.send(id, update, jobs);
            let (updates, jobs) = (self.updates.clone(), jobs.clone());
            tokio::spawn(async move {
                _ = updates.reserve_many(updates.max_capacity()).await;
                let recover = move |engine: &mut Engine| {
                    engine.clients.all.entry(id).and_modify(|it| it.pace = Pace::NeedsSnapshot);
                };
                _ = jobs.send(Box::new(recover)).await;
            });
        }
    }
}
