//! Keys and the mouse in the panes.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::{Focus, Panes};
use crate::protocol::{AgentId, Command, Level, ProcessId, Response, Status};
use crate::tui::checks;
use crate::tui::context::Context;
use crate::tui::field::Field;
use crate::tui::frame::Frame;
use crate::tui::keymap::{Action, Scope};
use crate::tui::layer::{Flow, Hint, Input};
use crate::tui::standing::as_meant;
use crate::tui::transcript::{self, Effect, Scene};
use crate::tui::viewport::WHEEL_ROWS;

/// What the held mouse button has hold of.
#[derive(Clone, Copy)]
pub enum Drag {
    Split,
    /// Text in this pane, and what had the keyboard before.
    Text(AgentId, Focus),
}

fn scene(cx: &Context) -> Scene<'_> {
    Scene { state: &cx.state, live: &cx.live, theme: &cx.theme, now: cx.now }
}

impl Panes {
    pub fn scopes(&self) -> &'static [Scope] {
        match self.focus {
            Focus::Composer => &[Scope::Composer],
            Focus::Roster => self.roster.scopes(),
            Focus::Pane(_) if self.search.is_some() => &[Scope::Form],
            Focus::Pane(_) => Scope::PANE,
            Focus::Process(_) => Scope::PROCESS,
        }
    }

    pub fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        use transcript::Action as Read;
        let id = match self.focus {
            Focus::Pane(id) => id,
            Focus::Process(id) => return self.act_on_process(id, action, cx),
            Focus::Roster => return self.roster.act(action, cx),
            Focus::Composer => return Flow::Ignored,
        };
        let read = match action {
            Action::Search => {
                self.start_search("", cx);
                return Flow::Handled;
            }
            Action::Confirm => {
                self.search = None;
                return Flow::Handled;
            }
            Action::Back | Action::Clear => {
                let undone = self.search.take().is_some() | self.transcripts.escape(id);
                return if undone || self.zoomed.take().is_some() {
                    Flow::Handled
                } else {
                    Flow::Ignored
                };
            }
            Action::Up => Read::Up,
            Action::Down => Read::Down,
            Action::PageUp => Read::PageUp,
            Action::PageDown => Read::PageDown,
            Action::Top => Read::Top,
            Action::Bottom => Read::Bottom,
            Action::SearchNext | Action::NextItem => Read::NextMatch,
            Action::SearchPrevious | Action::PreviousItem => Read::PreviousMatch,
            Action::PreviousBlock => Read::PreviousItem,
            Action::NextBlock => Read::NextItem,
            Action::Expand => Read::Toggle,
            Action::ExpandAll => Read::ToggleAll,
            Action::Copy => Read::Copy,
            Action::CopyCode => Read::CopyCode,
            Action::OpenFile => Read::Open,
            Action::Left | Action::Right => {
                let first = self.layout.panes.first().map_or(id, |(first, _)| *first);
                let beside = if id.is_main() { first } else { id };
                self.focus_on(Focus::Pane(if action == Action::Left {
                    AgentId::MAIN
                } else {
                    beside
                }));
                return Flow::Handled;
            }
            _ => return Flow::Ignored,
        };
        self.read(id, read, cx);
        Flow::Handled
    }

    /// The transcript that a command means.
    pub fn being_read(&self) -> AgentId {
        match self.focus {
            Focus::Pane(id) => id,
            _ => self.zoomed.unwrap_or(AgentId::MAIN),
        }
    }

    pub fn start_search(&mut self, text: &str, cx: &mut Context) {
        let id = self.being_read();
        self.focus_on(Focus::Pane(id));
        match text {
            "" => self.search = Some(Field::line("search this transcript")),
            _ => self.read(id, transcript::Action::Search(text.to_owned()), cx),
        }
    }

    pub fn read(&mut self, id: AgentId, action: transcript::Action, cx: &mut Context) {
        let effect = self.transcripts.act(id, action, &scene(cx));
        self.follow(effect, cx);
    }

    /// False if nothing here takes text.
    pub fn input(&mut self, input: &Input, cx: &mut Context) -> bool {
        match (self.focus, &mut self.search) {
            (Focus::Roster, _) => self.roster.input(input, cx) == Flow::Handled,
            (Focus::Pane(id), Some(search)) => {
                if search.input(input) {
                    let sought = transcript::Action::Search(search.text());
                    self.read(id, sought, cx);
                }
                true
            }
            _ => false,
        }
    }

    pub fn mouse(&mut self, event: MouseEvent, cx: &mut Context) {
        let at = Position::new(event.column, event.row);
        let layout = &self.layout;
        let mut panes = layout.panes.iter().copied().chain([(AgentId::MAIN, layout.main)]);
        let alone = match self.alone {
            Some(Focus::Pane(id)) => Some((id, layout.body)),
            Some(Focus::Process(id)) => return self.mouse_on_process(id, event, cx),
            _ => None,
        };
        let under = alone.or_else(|| panes.find(|(_, area)| area.contains(at)));
        let pressed = event.kind == MouseEventKind::Down(MouseButton::Left);
        let edge = layout.main.right();
        let on_split =
            alone.is_none() && edge < layout.body.right() && (edge - 1..=edge).contains(&at.x);
        let target = match (event.kind, self.drag, under) {
            (MouseEventKind::Drag(_), Some(Drag::Split), _) => return self.split_at(at.x + 1),
            (MouseEventKind::Drag(_), Some(Drag::Text(id, before)), _) => {
                // Selecting text is not asking for the pane's keys.
                self.focus = before;
                id
            }
            (MouseEventKind::Up(_), Some(Drag::Text(id, _)), _) => id,
            (MouseEventKind::Drag(_) | MouseEventKind::Up(_), ..) => return,
            _ if pressed && on_split => return self.drag = Some(Drag::Split),
            (_, _, Some((id, area))) if pressed => {
                self.drag = Frame::inner(area).contains(at).then_some(Drag::Text(id, self.focus));
                self.focus_on(Focus::Pane(id));
                id
            }
            (_, _, Some((id, _))) => id,
            _ if let Some(&(id, _)) = layout.processes.iter().find(|(_, it)| it.contains(at)) => {
                return self.mouse_on_process(id, event, cx);
            }
            _ if layout.roster.is_some_and(|area| area.contains(at)) => {
                if pressed {
                    self.drag = None;
                    self.focus_on(Focus::Roster);
                }
                self.roster.input(&Input::Mouse(event), cx);
                return;
            }
            _ => return,
        };
        let effect = self.transcripts.mouse(target, event, &scene(cx));
        self.follow(effect, cx);
    }

    fn mouse_on_process(&mut self, id: ProcessId, event: MouseEvent, cx: &Context) {
        match event.kind {
            MouseEventKind::ScrollUp => self.processes.scroll(id, -WHEEL_ROWS, &cx.theme),
            MouseEventKind::ScrollDown => self.processes.scroll(id, WHEEL_ROWS, &cx.theme),
            MouseEventKind::Down(MouseButton::Left) => {
                self.drag = None;
                self.focus_on(Focus::Process(id));
            }
            _ => {}
        }
    }

    fn follow(&mut self, effect: Option<Effect>, cx: &mut Context) {
        match effect {
            Some(Effect::Copy(text)) => cx.copy(text),
            Some(Effect::Open(mentions)) => {
                cx.request_then(Command::Folder { agent: mentions.agent }, move |reply, cx| {
                    let Ok(Response::Folder(folder)) = reply else { return cx.show(reply) };
                    match mentions.find(&folder) {
                        Some((path, line)) => cx.edit_file(path, line),
                        None => cx.toast(Level::Info, "No file of this project is cited here."),
                    }
                });
            }
            Some(Effect::Focus(id)) => cx.run(Action::Jump, id),
            Some(Effect::Say(text)) => cx.toast(Level::Info, text),
            None => {}
        }
    }

    pub fn hints(&self, cx: &Context) -> Vec<Hint> {
        let id = match self.focus {
            Focus::Pane(_) if self.search.is_some() => {
                return vec![
                    (Action::Confirm, "done"),
                    (Action::NextItem, "next"),
                    (Action::Back, "cancel"),
                ];
            }
            Focus::Pane(id) => id,
            Focus::Process(id) => return self.process_hints(id, cx),
            _ => return self.roster.hints(cx),
        };
        let mut hints = vec![(Action::Back, "back")];
        if self.transcripts.is_searched(id) {
            hints
                .extend([(Action::SearchNext, "next match"), (Action::SearchPrevious, "previous")]);
        }
        if self.zoomed.is_none() {
            hints.push((Action::Zoom, "zoom"));
        }
        if cx.state.asking(id).is_some() {
            hints.push((Action::Inbox, "answer"));
        }
        hints.extend(cx.state.agent(id).into_iter().flat_map(|it| checks::hints(it, &cx.state)));
        match cx.state.agent(id) {
            Some(agent) if agent.checking.is_some() && agent.status.is_at_work() => {}
            Some(agent) if agent.status.is_resumable() => {
                hints.extend([(Action::CarryOn, "resume"), (Action::Cancel, "cancel")]);
            }
            Some(agent) if !id.is_main() && agent.status.is_at_work() => {
                hints.extend([(Action::Message, "message"), (Action::Cancel, "cancel")]);
                hints.push((Action::WrapUp, "wrap up"));
                let writes = as_meant(Action::Dismiss, id, &cx.state) == Action::Diff;
                hints.extend(writes.then_some((Action::Dismiss, "diff so far")));
                hints.extend((!agent.background).then_some((Action::Background, "background")));
            }
            Some(agent) if !id.is_main() => {
                hints.extend(agent.headline.as_ref().map(|_| (Action::Review, "review")));
                hints.push((Action::Message, "continue"));
                hints
                    .extend((agent.status != Status::Held).then_some((Action::Dismiss, "dismiss")));
            }
            _ => hints.extend([(Action::NextBlock, "choose"), (Action::Expand, "expand")]),
        }
        hints.extend([
            (Action::NextPane, "next"),
            (Action::Search, "search"),
            (Action::Copy, "copy"),
        ]);
        hints
    }
}
