//! The conversation and the subagents' panes: which are on screen, and which has the keyboard.

mod draw;
mod graph;
mod input;
mod layout;
mod printout;
mod processes;
mod welcome;

use std::collections::BTreeSet;

use ratatui::layout::Rect;

use self::layout::{Layout, Wish};
use self::processes::Processes;
pub use self::processes::address;
use super::context::Context;
use super::field::Field;
use super::frame::Frame;
use super::layer::Reply;
use super::roster::Roster;
use super::standing::{Urgency, urgency};
use super::transcript::{Transcripts, headline};
use crate::link::Ticket;
use crate::protocol::{AgentId, Event, ProcessId, Record, Status};
use crate::state::Agent;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Composer,
    Pane(AgentId),
    Process(ProcessId),
    Roster,
}

#[derive(Default)]
pub struct Panes {
    pub focus: Focus,
    pub zoomed: Option<AgentId>,
    pub transcripts: Transcripts,
    pub processes: Processes,
    /// The search that is being typed in the focused pane.
    search: Option<Field>,
    roster: Roster,
    pinned: BTreeSet<AgentId>,
    dismissed: BTreeSet<AgentId>,
    /// The conversation's part of the width in percent, once the user has set it.
    share: Option<u16>,
    layout: Layout,
    /// The pane that filled the body in the last frame, if one did.
    alone: Option<Focus>,
    drag: Option<input::Drag>,
    /// The split has moved since the last frame.
    resized: bool,
}

/// How far a key moves the split, in columns.
const RESIZE_STEP: u16 = 6;

impl Panes {
    pub fn record(&mut self, record: &Record) {
        self.transcripts.apply(record);
        if matches!(record.event, Event::Status { status, .. } if !status.is_over()) {
            self.dismissed.remove(&record.agent);
        }
    }

    /// Whether the reply was to a request of one of the panes.
    pub fn reply(&mut self, ticket: Ticket, reply: &Reply) -> bool {
        self.transcripts.reply(ticket, reply) || self.processes.reply(ticket, reply)
    }

    /// A zoom goes along from one pane to the next.
    pub fn focus_on(&mut self, focus: Focus) {
        (self.focus, self.search) = (focus, None);
        let is_zoomed = std::mem::take(&mut self.processes.is_zoomed) || self.zoomed.is_some();
        match focus {
            Focus::Pane(id) => {
                self.dismissed.remove(&id);
                self.zoomed = is_zoomed.then_some(id);
            }
            Focus::Process(id) => {
                self.processes.dismissed.remove(&id);
                (self.zoomed, self.processes.is_zoomed) = (None, is_zoomed);
            }
            Focus::Composer | Focus::Roster => {}
        }
    }

    pub fn focused_agent(&self) -> Option<AgentId> {
        if let Focus::Pane(id) = self.focus { Some(id) } else { None }
    }

    pub fn ends_above(&self, row: u16) -> bool {
        row >= self.layout.body.bottom()
    }

    /// With `toggle`, a pane that is zoomed goes back to its place.
    pub fn zoom(&mut self, id: AgentId, toggle: bool) {
        self.zoomed = Some(id).filter(|_| !toggle || self.zoomed != Some(id));
        (self.focus, self.search, self.processes.is_zoomed) = (Focus::Pane(id), None, false);
    }

    /// Subagents come first, since the conversation also scrolls from the composer.
    pub fn cycle(&mut self, forwards: bool, cx: &Context) {
        let mut stops = vec![Focus::Composer];
        if self.zoomed.is_none() && Layout::is_split(self.layout.body) {
            self.arrange(self.layout.body, cx);
            stops.extend(self.layout.panes.iter().map(|(id, _)| Focus::Pane(*id)));
            stops.extend(self.layout.roster.map(|_| Focus::Roster));
        } else {
            stops.extend(self.present(cx).map(|agent| Focus::Pane(agent.id)));
        }
        stops.extend(self.processes.present(cx).map(|process| Focus::Process(process.id)));
        stops.push(Focus::Pane(AgentId::MAIN));
        let here = stops.iter().position(|stop| *stop == self.focus).unwrap_or_default();
        let step = if forwards { 1 } else { stops.len() - 1 };
        self.focus_on(stops[(here + step) % stops.len()]);
        self.zoomed = self.zoomed.filter(|_| self.focus != Focus::Composer);
    }

    /// The pane on screen whose number ends in this digit, else the agent of that number.
    pub fn by_digit(&self, digit: u32) -> AgentId {
        let mut shown = self.layout.panes.iter().map(|(id, _)| *id);
        shown.find(|id| id.0 % 10 == digit).unwrap_or(AgentId(digit))
    }

    /// Whether it is pinned now.
    pub fn toggle_pin(&mut self, id: AgentId) -> bool {
        self.dismissed.remove(&id);
        !self.pinned.remove(&id) && self.pinned.insert(id)
    }

    pub fn dismiss(&mut self, id: AgentId) {
        self.pinned.remove(&id);
        self.dismissed.insert(id);
        self.zoomed = self.zoomed.filter(|zoomed| *zoomed != id);
        if self.focus == Focus::Pane(id) {
            let mut left = self.layout.panes.iter().filter(|(it, _)| !self.dismissed.contains(it));
            self.focus_on(left.next().map_or(Focus::Composer, |(next, _)| Focus::Pane(*next)));
        }
    }

    pub fn dismiss_finished(&mut self, cx: &Context) {
        for agent in cx.state.subagents().iter().filter(|agent| agent.status.is_over()) {
            if !self.pinned.contains(&agent.id) {
                self.dismiss(agent.id);
            }
        }
        for process in cx.state.processes.iter().filter(|process| !process.is_running()) {
            self.dismiss_process(process.id);
        }
    }

    pub fn resize(&mut self, wider: bool) {
        let step = RESIZE_STEP.max(self.layout.body.width / 50);
        let width = self.layout.main.width;
        self.split_at(if wider { width + step } else { width.saturating_sub(step) });
    }

    fn split_at(&mut self, column: u16) {
        let share = (u32::from(column) * 100).div_ceil(self.layout.body.width.max(1).into());
        self.share = Some(share.min(100) as u16);
        self.resized = true;
    }

    fn present<'a>(&self, cx: &'a Context) -> impl Iterator<Item = &'a Agent> {
        cx.state.subagents().iter().filter(|agent| !self.dismissed.contains(&agent.id))
    }

    fn arrange(&mut self, body: Rect, cx: &Context) {
        if !std::mem::take(&mut self.resized) && body == self.layout.body && self.is_being_read() {
            return;
        }
        let mut ranked: Vec<_> = self.present(cx).map(|it| (self.rank(it, cx), it)).collect();
        ranked.sort_unstable_by_key(|(rank, _)| *rank);
        let total =
            cx.state.subagents().iter().filter(|it| is_in_sight(it, &self.dismissed)).count();
        let columns @ (_, side) = Layout::columns(body, total, self.share);
        let graph =
            graph::current(cx).map(|run| graph::lines(run, Frame::inner(side).width.into(), cx));
        let graph = graph.map(|lines| lines.len().min(body.height.into()) as u16 + 2);
        let width = Layout::pane_width(side, ranked.len());
        let wish = |(_, agent): &(_, &Agent)| wish(agent, width, cx);
        let wishes: Vec<Wish> = ranked.iter().take(Layout::most_panes(body)).map(wish).collect();
        let agents = |columns| Layout::new(columns, graph, &wishes, total, &self.layout);
        self.layout = Layout::with_processes(columns, &self.process_wishes(cx), agents);
        if self.focus == Focus::Roster && self.layout.roster.is_none() {
            self.focus = Focus::Composer;
        }
    }

    /// Nothing moves while the user has scrolled back or searches in the focused pane.
    fn is_being_read(&self) -> bool {
        let Focus::Pane(id) = self.focus else { return false };
        let intact = self.layout.panes.iter().all(|(id, _)| !self.dismissed.contains(id));
        intact && self.layout.shows(id) && self.transcripts.status(id).is_some()
    }

    /// Panes go to those at work first: the roster puts those that need the user at its top.
    fn rank(&self, agent: &Agent, cx: &Context) -> (u8, bool, i64) {
        let id = agent.id;
        let class = match urgency(agent, cx) {
            _ if self.focus == Focus::Pane(id) => 0,
            _ if self.pinned.contains(&id) => 1,
            Urgency::Queued => 4,
            Urgency::Over => 5,
            _ if agent.status.is_at_work() || agent.checking.is_some() => 2,
            _ => 3,
        };
        let age = if agent.status.is_over() { -i64::from(id.0) } else { i64::from(id.0) };
        (class, !self.layout.shows(id), age)
    }
}

/// A dismissed agent keeps a line in the roster until it is over.
fn is_in_sight(agent: &Agent, dismissed: &BTreeSet<AgentId>) -> bool {
    !agent.status.is_over() || !dismissed.contains(&agent.id)
}

/// What needs the user gets the most room, and what is over only as much as it has to say.
fn wish(agent: &Agent, width: u16, cx: &Context) -> Wish {
    let lines = || headline(agent, width.saturating_sub(4).into(), &cx.theme).len() as u16;
    match agent.status {
        _ if agent.checking.is_some() => Wish::live(agent.id),
        Status::Held => Wish::pressing(agent.id, lines().min(5) + 2),
        _ if urgency(agent, cx) == Urgency::NeedsUser => Wish::pressing(agent.id, 0),
        Status::Running | Status::Waiting | Status::Paused | Status::Interrupted => {
            Wish::live(agent.id)
        }
        Status::Queued => Wish::fixed(agent.id, 3),
        Status::Done | Status::Failed | Status::Cancelled => {
            Wish::fixed(agent.id, lines().clamp(1, 2) + 2)
        }
    }
}
