//! What is true now of one command that keeps running.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::State;
use crate::protocol::*;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub id: ProcessId,
    /// `main` for the user's own.
    pub agent: AgentId,
    pub by_user: bool,
    /// The start of its first line.
    pub command: String,
    /// Its ports are on a network of its own, and not on the user's machine.
    pub private: bool,
    /// The event that started it, and when.
    pub started: Seq,
    pub since: Millis,
    pub ports: Vec<u16>,
    /// For each port that the user has opened, the one of their machine that leads to it.
    pub opened: BTreeMap<u16, u16>,
    pub end: Option<ProcessEnd>,
}

impl Process {
    pub(super) fn apply(all: &mut Vec<Self>, id: ProcessId, change: &ProcessChange, at: &Record) {
        match (change, all.get_mut(id.index())) {
            (ProcessChange::Started { command, by_user, private }, _) => all.push(Self {
                id,
                agent: at.agent,
                by_user: *by_user,
                command: first_line(command, 200),
                private: *private,
                started: at.seq,
                since: at.at,
                ports: Vec::new(),
                opened: BTreeMap::new(),
                end: None,
            }),
            (ProcessChange::Listening(ports), Some(process)) => process.ports.clone_from(ports),
            (ProcessChange::Opened { port, at }, Some(it)) => _ = it.opened.insert(*port, *at),
            (ProcessChange::Ended(end), Some(it)) => {
                (it.end, it.ports, it.opened) = (Some(*end), Vec::new(), BTreeMap::new());
            }
            (_, None) => {}
        }
    }

    pub fn is_running(&self) -> bool {
        self.end.is_none()
    }

    pub fn belongs_to(&self, agent: AgentId) -> bool {
        self.agent == agent && !self.by_user
    }

    /// The port of the user's machine that leads to one of its own, if any does.
    pub fn port_for_user(&self, port: u16) -> Option<u16> {
        if self.private { self.opened.get(&port).copied() } else { Some(port) }
    }

    /// Such as ``p1 (`npm run dev`) is running, and listens on port 3000``.
    pub fn sentence(&self) -> String {
        let whose = if self.by_user { "the user's " } else { "" };
        let state = match (self.end, &self.ports[..]) {
            (Some(end), _) => end.to_string(),
            (None, []) => "is running".to_owned(),
            (None, [port]) => format!("is running, and listens on port {port}"),
            (None, ports) => format!("is running, and listens on ports {}", listed(ports.iter())),
        };
        format!("{} ({whose}`{}`) {state}", self.id, self.command)
    }
}

impl State {
    /// For ids that came from a client or a model.
    pub fn process(&self, id: ProcessId) -> Result<&Process, String> {
        self.processes.get(id.index()).ok_or_else(|| format!("there is no {id} in this session"))
    }

    pub fn running_processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.is_running())
    }

    /// Those that an agent may read and reach: its own, and in the checkout the user's.
    pub fn processes_for(&self, agent: AgentId) -> impl Iterator<Item = &Process> {
        let in_checkout = self[agent].spec.place == Place::Checkout;
        self.processes.iter().filter(move |it| it.belongs_to(agent) || it.by_user && in_checkout)
    }
}
