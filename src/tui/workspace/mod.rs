//! The whole screen as one state machine: updates and keys go in, frames and effects come out.

mod attention;
mod checks;
mod commands;
mod draw;
mod footer;
mod header;
mod input;
mod on_agent;
mod on_process;
mod submit;

use self::attention::Attention;
use super::composer::Composer;
use super::context::{Ask, Context, Effect, Job};
use super::keymap::{Action, Keymap};
use super::layer::{Flow, Layer, Reply};
use super::overlay::{choose, setup};
use super::panes::{Focus, Panes};
use super::review::Draft;
use super::theme::Probe;
use crate::config::Settings;
use crate::link::{Snapshot, Ticket, Update};
use crate::protocol::{
    AgentId, Delta, Event, Level, ProcessEnd, Record, SessionInfo, Status, count,
};

pub struct Workspace {
    pub cx: Context,
    panes: Panes,
    composer: Composer,
    /// The last is on top.
    layers: Vec<Box<dyn Layer>>,
    attention: Attention,
    probe: Probe,
    /// What keeps the session from working, for as long as it does.
    fault: Option<String>,
    /// The project's other sessions, to tell of those that wait.
    others: Option<Job<Vec<SessionInfo>>>,
    branch: header::Branch,
    /// The last key's action, if a second press does more: it quits, or rewinds.
    pressed_once: Option<Action>,
    /// The line whose `@name` the user was asked about. Sent again, it goes as it is.
    doubted: Option<String>,
    /// A command waits for the list of the user's own, of which one may have its name.
    is_looking_up: bool,
    /// The keys that wait for that, or for a layer that is loading.
    typed_ahead: Vec<crossterm::event::KeyEvent>,
}

impl Workspace {
    pub fn new(cx: Context, settings: &Settings) -> Self {
        let mut workspace = Self {
            panes: Panes::default(),
            composer: Composer::new(&cx.paths),
            layers: Vec::new(),
            attention: Attention::new(cx.now),
            probe: Probe::default(),
            fault: None,
            others: None,
            branch: header::Branch::default(),
            pressed_once: None,
            doubted: None,
            is_looking_up: false,
            typed_ahead: Vec::new(),
            cx,
        };
        workspace.configure(settings);
        workspace
    }

    fn configure(&mut self, settings: &Settings) {
        let (keymap, mut problems) = Keymap::with(&settings.keys);
        (self.cx.keymap, self.cx.mouse) = (keymap, settings.screen.mouse);
        self.attention.notifies = settings.screen.notify;
        if let Err(cause) = self.cx.set_theme(settings.theme.as_deref().unwrap_or("auto")) {
            problems.push(cause);
            _ = self.cx.set_theme("auto");
        }
        if !problems.is_empty() {
            self.cx.toast(Level::Error, problems.join("\n"));
        }
    }

    pub fn start(&mut self, pick: bool, prompt: Option<String>) {
        match prompt {
            Some(prompt) if pick => self.composer.compose(&prompt, &mut self.cx),
            Some(prompt) => self.submit(prompt),
            None => {
                let opening = self.cx.services.opening();
                opening.into_iter().for_each(|text| self.composer.compose(text, &mut self.cx));
            }
        }
        if pick {
            choose::session(&mut self.cx);
        }
        self.settle();
    }

    pub fn update(&mut self, update: Update) {
        let layers = self.layers.len();
        match update {
            Update::Snapshot(snapshot) => self.snapshot(*snapshot),
            Update::Events(records) => records.iter().for_each(|record| self.record(record)),
            Update::Deltas(deltas) => {
                for (agent, delta) in &deltas {
                    if let Delta::Printed(process) = delta {
                        self.panes.processes.printed(*process);
                        continue;
                    }
                    self.cx.live.add(*agent, delta);
                    self.cx.heard.insert(*agent, self.cx.now);
                }
            }
            Update::Reply(ticket, reply) => self.reply(ticket, reply),
            Update::Fault(fault) => {
                // Transcripts cannot be read during a fault.
                if self.fault.is_some() && fault.is_none() {
                    self.panes.transcripts.reset();
                }
                self.fault = fault;
            }
        }
        self.settle();
        self.catch_up(layers);
    }

    fn snapshot(&mut self, Snapshot { state, live }: Snapshot) {
        let (first, other) = (!self.has_been_attached(), state.session != self.cx.state.session);
        let cx = &mut self.cx;
        (cx.state, cx.live) = (state, live);
        // Whatever streamed before now was not seen here, and is no sign of silence.
        let streaming = cx.state.agents.iter().filter(|agent| cx.live.of(agent.id).is_some());
        cx.heard = streaming.map(|agent| (agent.id, cx.now)).collect();
        self.panes.transcripts.reset();
        self.panes.processes.reset();
        if !other {
            return;
        }
        if !first {
            (self.panes, self.composer.to) = (Panes::default(), AgentId::MAIN);
            self.layers.clear();
            cx.set_aside.clear();
        }
        cx.list_then(|_| {});
        if cx.state.controls.model.is_none() {
            setup::open(cx);
        } else {
            self.others = Some(cx.spawn(cx.services.sessions()));
        }
    }

    fn record(&mut self, record: &Record) {
        let cx = &mut self.cx;
        cx.state.apply(record);
        cx.live.apply(record);
        if matches!(record.event, Event::Status { status, .. } if status != Status::Running) {
            cx.heard.remove(&record.agent);
        }
        Draft::follow(record, cx);
        if let Event::Pipeline { number, .. } = record.event {
            cx.set_aside.remove(&number);
        }
        self.panes.record(record);
        self.attention.record(record, cx);
        self.layers.iter_mut().for_each(|layer| layer.record(record, cx));
    }

    fn reply(&mut self, ticket: Ticket, reply: Reply) {
        if let Some(sequel) = self.cx.sequels.remove(&ticket) {
            sequel(reply, &mut self.cx);
        } else if !self.panes.reply(ticket, &reply) {
            self.layers
                .retain_mut(|layer| layer.reply(ticket, &reply, &mut self.cx) != Flow::Close);
        }
    }

    pub fn attached(&mut self) {
        self.fault = None;
    }

    pub fn has_been_attached(&self) -> bool {
        self.cx.session().is_some()
    }

    /// Shows the agents as the next engine will find them.
    pub fn engine_ended(&mut self) {
        let key = self.cx.keymap.label(Action::Send);
        self.fault = Some(format!(
            "The session's engine has ended; all is saved. Press {key} to start it again."
        ));
        let working = self.cx.state.agents.iter().filter(|agent| agent.status.is_at_work());
        for agent in working.map(|agent| agent.id).collect::<Vec<_>>() {
            let (seq, event) = (
                self.cx.state.seq,
                Event::Status { status: Status::Interrupted, reason: None, cause: None },
            );
            let record = Record { seq, at: self.cx.now, agent, event };
            self.cx.state.apply(&record);
            self.cx.live.apply(&record);
        }
        self.cx.state.agents.iter_mut().for_each(|agent| agent.checking = None);
        for process in &mut self.cx.state.processes {
            process.end.get_or_insert(ProcessEnd::WithEngine);
            process.ports.clear();
        }
    }

    /// Does what the views have asked of the workspace.
    fn settle(&mut self) {
        while let Some(ask) = self.cx.asks.pop_front() {
            match ask {
                Ask::Open(layer) => {
                    self.layers.retain(|open| open.kind() != layer.kind());
                    self.layers.push(layer);
                }
                Ask::Run(action, arguments) => self.run(action, &arguments, None),
                Ask::Reply(ticket, reply) => self.reply(ticket, reply),
                Ask::Submit(text) => {
                    self.is_looking_up = false;
                    self.address(text)
                }
                Ask::Compose(text) => {
                    self.composer.compose(&text, &mut self.cx);
                    self.show(Focus::Composer);
                }
                Ask::Restore(to, text) => {
                    self.composer.compose(&text, &mut self.cx);
                    self.composer.to = to;
                }
                Ask::Complete => self.composer.complete_anew(&mut self.cx),
                Ask::Rewrite(text) => self.composer.replace(&text, &self.cx),
            }
        }
    }

    /// Closes every layer, to get there.
    fn show(&mut self, focus: Focus) {
        self.layers.clear();
        self.panes.focus_on(focus);
    }

    pub fn next_effect(&mut self) -> Option<Effect> {
        self.settle();
        self.cx.effects.pop_front()
    }

    pub fn save_draft(&mut self) {
        self.composer.save_draft(&mut self.cx);
    }

    fn tell_of_other_sessions(&mut self) {
        let Some(mut others) = self.others.as_ref().and_then(Job::take) else { return };
        others.retain(|it| {
            it.id != self.cx.state.session && (it.live && it.running > 0 || it.to_review > 0)
        });
        let Some(latest) = others.first().filter(|_| self.cx.toast.is_none()) else { return };
        let running: usize = others.iter().filter(|it| it.live).map(|it| it.running).sum();
        let to_review: usize = others.iter().map(|it| it.to_review).sum();
        let facts = [(running, "agent", "at work"), (to_review, "result", "to review")];
        let facts = facts
            .iter()
            .filter(|fact| fact.0 > 0)
            .map(|(n, noun, what)| format!("{} {what}", count(*n, noun)));
        let place = match others.len() {
            1 => format!("The session \"{}\" has", super::text::cut(&latest.title, 40)),
            several => format!("{several} other sessions here have"),
        };
        let facts = facts.collect::<Vec<_>>().join(" and ");
        self.cx.toast(Level::Warning, format!("{place} {facts}. /resume goes there."));
    }
}
