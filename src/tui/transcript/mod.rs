//! Agents' transcripts: the parent's conversation, the small live panes and the zoomed pane.
//!
//! `log` folds records into `item`s, `page` lays out the pieces of them that are in sight, and
//! `view` holds what the reader has scrolled to, chosen and searched for.

mod body;
mod call;
mod call_line;
mod copy;
mod excerpt;
mod head;
mod headline;
mod item;
mod log;
mod mouse;
mod page;
mod search;
mod tail;
#[cfg(test)]
mod tests;
mod view;

use std::collections::HashMap;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use excerpt::excerpt;
pub use headline::headline;

use super::theme::Theme;
use crate::link::Ticket;
use crate::protocol::{AgentId, Command, Event, Millis, Record, Response};
use crate::state::{Live, State};
use view::View;

/// How many transcripts stay in memory beside those on screen.
const KEPT_UNSEEN: usize = 16;

pub struct Scene<'a> {
    pub state: &'a State,
    pub live: &'a Live,
    pub theme: &'a Theme,
    pub now: Millis,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Look {
    /// A small live pane: no blank rows, and short previews.
    pub compact: bool,
    pub focused: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    PreviousItem,
    NextItem,
    Toggle,
    ToggleAll,
    Copy,
    CopyCode,
    Open,
    Search(String),
    NextMatch,
    PreviousMatch,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Copy(String),
    Open(copy::Mentions),
    Focus(AgentId),
    Say(String),
}

/// The transcripts that were drawn lately. Any other is paged from the store when it is next drawn.
#[derive(Default)]
pub struct Transcripts {
    views: HashMap<AgentId, View>,
    session: String,
    frame: u64,
}

impl Transcripts {
    pub fn apply(&mut self, record: &Record) {
        // The parent's view may already hold notices from before it started.
        if matches!(record.event, Event::AgentStarted(_))
            && !(record.agent.is_main() && self.views.contains_key(&record.agent))
        {
            self.views.insert(record.agent, View::new(record.agent));
        }
        match (self.views.get_mut(&record.agent), &record.event) {
            (Some(view), Event::Rewound(rewound)) if rewound.jump().is_some() => view.start_anew(),
            (Some(view), _) => view.apply(record),
            (None, _) => {}
        }
    }

    /// Events may have been skipped. Each reader keeps their place.
    pub fn reset(&mut self) {
        self.views.values_mut().for_each(View::forget);
    }

    /// Ends a frame: asks for the records that it lacked, and lets go of what has long been unseen.
    pub fn fetch(&mut self, mut send: impl FnMut(Command) -> Ticket) {
        let mut unseen = Vec::new();
        for (agent, view) in &mut self.views {
            if view.drawn_in == Some(self.frame) {
                view.fetch(&mut send);
            } else if !agent.is_main() {
                unseen.push((view.viewport.top.is_some(), view.drawn_in, *agent));
            }
        }
        unseen.sort_unstable();
        for (.., agent) in unseen.iter().rev().skip(KEPT_UNSEEN) {
            self.views.remove(agent);
        }
        self.frame += 1;
    }

    /// Whether the reply was to one of its requests.
    pub fn reply(&mut self, ticket: Ticket, reply: &Result<Response, String>) -> bool {
        self.views.values_mut().any(|view| view.log.reply(ticket, reply))
    }

    pub fn draw(
        &mut self,
        agent: AgentId,
        area: Rect,
        buf: &mut Buffer,
        scene: &Scene,
        look: Look,
    ) {
        if self.session != scene.state.session {
            self.session.clone_from(&scene.state.session);
            self.views.retain(|_, view| view.drawn_in.is_none());
        }
        if scene.state.agent(agent).is_some() || agent.is_main() && scene.state.seq > 0 {
            let view = self.views.entry(agent).or_insert_with(|| View::new(agent));
            view.drawn_in = Some(self.frame);
            view.draw(area, buf, scene, look);
        }
    }

    pub fn act(&mut self, agent: AgentId, action: Action, scene: &Scene) -> Option<Effect> {
        scene.state.agent(agent)?;
        self.views.get_mut(&agent)?.act(action, scene)
    }

    pub fn mouse(&mut self, agent: AgentId, event: MouseEvent, scene: &Scene) -> Option<Effect> {
        scene.state.agent(agent)?;
        self.views.get_mut(&agent)?.mouse(event, scene)
    }

    /// Drops the search, the choice and the selection. False if there was none.
    pub fn escape(&mut self, agent: AgentId) -> bool {
        self.views.get_mut(&agent).is_some_and(View::escape)
    }

    pub fn is_searched(&self, agent: AgentId) -> bool {
        self.views.get(&agent).is_some_and(|view| view.search.is_some())
    }

    /// A few words for the pane's border.
    pub fn status(&self, agent: AgentId) -> Option<String> {
        self.views.get(&agent)?.status()
    }
}
