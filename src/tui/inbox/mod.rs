//! Everything that waits for the user: requests, held results, and agents that have stopped.

mod answer;
mod detail;
mod entry;

use crossterm::event::{KeyCode, MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

pub use self::entry::{Entry, entries};
use super::context::Context;
use super::frame::{Frame, put_lines, scrolled, split_bottom, split_left, split_top};
use super::keymap::{Action, Scope};
use super::layer::{Flow, Hint, Input, Layer, Reply};

use super::text;
use super::theme::glyph;
use crate::link::Ticket;
use crate::protocol::{AgentId, Response, count};
use crate::state::ChecksGist;

#[derive(Default)]
pub struct Inbox {
    entries: Vec<Entry>,
    place: usize,
    /// The entry of the last frame. No key answers one that the user has not seen.
    seen: Option<Entry>,
    /// Whether it has held anything, so that it closes once all is dealt with.
    used: bool,
    /// What the seen entry is about, beyond what the state holds, and the request for it.
    story: (Option<Ticket>, Option<Response>),
    /// The checks that the story was asked for with.
    checks: Option<ChecksGist>,
    top: usize,
    list: Rect,
    scroll: usize,
    page: usize,
}

impl Inbox {
    /// With this agent's entry chosen, if it has one.
    pub fn new(agent: Option<AgentId>, cx: &Context) -> Self {
        let entries = entries(cx);
        let place =
            entries.iter().position(|entry| Some(entry.agent()) == agent).unwrap_or_default();
        Self { used: !entries.is_empty(), entries, place, ..Self::default() }
    }

    fn chosen(&self) -> Option<Entry> {
        self.entries.get(self.place).copied()
    }

    fn go_to(&mut self, place: usize) {
        self.place = place.min(self.entries.len().saturating_sub(1));
    }

    fn answerable(&self) -> Option<Entry> {
        self.chosen().filter(|entry| self.seen == Some(*entry))
    }

    fn draw_list(&mut self, area: Rect, buf: &mut Buffer, cx: &Context) {
        let mut frame = Frame::titled("Inbox", &cx.theme);
        frame.status =
            Line::styled(format!("{} of {}", self.place + 1, self.entries.len()), cx.theme.muted);
        self.list = frame.draw(area, buf, &cx.theme);
        self.top = scrolled(self.top, self.place, self.entries.len(), self.list.height);
        for (row, (place, entry)) in
            (0..self.list.height).zip(self.entries.iter().enumerate().skip(self.top))
        {
            let (chosen, (mark, words)) = (place == self.place, entry.gist(cx));
            let mut line = entry.name(cx);
            line.spans.insert(
                0,
                Span::styled(
                    format!("{} {mark} ", if chosen { glyph::PROMPT } else { " " }),
                    cx.theme.review,
                ),
            );
            line.push_span(Span::styled(format!(" {words}"), cx.theme.text));
            let checks = entry.checks(cx).map(Line::from).unwrap_or_default();
            let line = text::spread(line, checks, self.list.width.into());
            text::put(
                buf,
                self.list,
                row,
                &if chosen { line.style(cx.theme.selection) } else { line },
            );
        }
    }

    fn draw_detail(&mut self, entry: Entry, area: Rect, buf: &mut Buffer, cx: &Context) {
        let inner = Frame::inner(area);
        let (lines, choices) = (
            detail::lines(entry, self.story.1.as_ref(), inner.width.into(), cx),
            answer::legend(entry, inner.width.into(), cx),
        );
        // The gap between them is the first thing to go.
        let is_tight = lines.len() + choices.len() == usize::from(inner.height) + 1;
        let choices = &choices[usize::from(is_tight)..];
        let rows = (lines.len() + choices.len()).min(inner.height.into()) as u16;
        let (body, foot) =
            split_bottom(split_top(inner, rows).0, (choices.len() as u16).min(rows / 2 + 1));
        self.page = usize::from(body.height);
        self.scroll = self.scroll.min(lines.len().saturating_sub(self.page));
        put_lines(buf, body, &lines[self.scroll..]);
        put_lines(buf, foot, choices);
        let mut frame = Frame { title: detail::lineage(entry, cx), ..Frame::default() };
        if let below @ 1.. = lines.len().saturating_sub(self.scroll + self.page) {
            let key = cx.keymap.label(Action::PageDown);
            frame.note =
                Line::styled(format!("↓ {} more ({key})", count(below, "line")), cx.theme.warning);
        }
        frame.draw(area, buf, &cx.theme);
    }
}

impl Layer for Inbox {
    fn scopes(&self) -> &'static [Scope] {
        match self.chosen() {
            // A result has the same keys here as in its review.
            Some(Entry::Held(..)) => &[Scope::Review, Scope::Agent, Scope::Checks, Scope::Scroll],
            _ => Scope::INBOX,
        }
    }

    fn refresh(&mut self, cx: &mut Context) -> Flow {
        let chosen = self.chosen();
        self.entries = entries(cx);
        self.go_to(
            self.entries.iter().position(|entry| Some(*entry) == chosen).unwrap_or(self.place),
        );
        self.used |= !self.entries.is_empty();
        if self.used && self.entries.is_empty() { Flow::Close } else { Flow::Ignored }
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let is_other =
            std::mem::replace(&mut self.seen, self.entries.get(self.place).copied()) != self.seen;
        let checks = self.seen.and_then(|it| cx.state.agent(it.agent())?.headline.as_ref()?.checks);
        if is_other {
            (self.scroll, self.story.1) = (0, None);
        }
        if std::mem::replace(&mut self.checks, checks) != checks || is_other {
            let question = self.seen.and_then(|entry| detail::story_request(entry, cx));
            self.story.0 = question.map(|command| cx.request(command));
        }
        let Some(entry) = self.seen else {
            let inner = Frame::titled("Inbox", &cx.theme).draw(area, buf, &cx.theme);
            let words = "Nothing needs you. Approvals, questions and results to review wait here.";
            return put_lines(buf, inner, &text::plain(words, cx.theme.muted, inner.width.into()));
        };
        let (list, detail) = match area.width {
            160.. => split_left(area, (area.width / 3).min(80)),
            _ => split_top(
                area,
                self.entries.len().min(usize::from(area.height / 4).max(1)) as u16 + 2,
            ),
        };
        self.draw_list(list, buf, cx);
        self.draw_detail(entry, detail, buf, cx);
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        match action {
            Action::Up => self.go_to(self.place.saturating_sub(1)),
            Action::Down => self.go_to(self.place + 1),
            Action::Top => self.go_to(0),
            Action::Bottom => self.go_to(usize::MAX),
            Action::PageUp => self.scroll = self.scroll.saturating_sub(self.page),
            Action::PageDown => self.scroll += self.page,
            Action::Inbox => return Flow::Close,
            // These only open something more to look at.
            Action::Open => {
                self.chosen().into_iter().for_each(|entry| answer::act(entry, action, cx))
            }
            _ if matches!(action, Action::Diff | Action::AcceptBranch)
                || action.scope() == Scope::Checks =>
            {
                self.chosen().into_iter().for_each(|entry| cx.run(action, entry.agent()))
            }
            Action::OpenCitation | Action::Review | Action::EditAccept => {
                self.chosen().into_iter().for_each(|entry| cx.run(Action::Review, entry.agent()));
            }
            _ if matches!(action.scope(), Scope::Inbox | Scope::Review) => {
                self.answerable().into_iter().for_each(|entry| answer::act(entry, action, cx));
            }
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        match (input, self.answerable()) {
            (Input::Key(key), Some(entry)) => {
                if let KeyCode::Char(digit @ '1'..='9') = key.code {
                    answer::option(entry, digit as usize - '1' as usize, cx);
                }
            }
            (Input::Mouse(mouse), _) => {
                match (mouse.kind, self.list.contains(Position::new(mouse.column, mouse.row))) {
                    (MouseEventKind::ScrollUp, true) => self.go_to(self.place.saturating_sub(1)),
                    (MouseEventKind::ScrollDown, true) => self.go_to(self.place + 1),
                    (MouseEventKind::ScrollUp, false) => {
                        self.scroll = self.scroll.saturating_sub(3)
                    }
                    (MouseEventKind::ScrollDown, false) => self.scroll += 3,
                    (MouseEventKind::Down(MouseButton::Left), true) => {
                        self.go_to(self.top + usize::from(mouse.row - self.list.y))
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Flow::Handled
    }

    fn reply(&mut self, ticket: Ticket, reply: &Reply, _cx: &mut Context) -> Flow {
        if let (true, Ok(response)) = (self.story.0 == Some(ticket), reply) {
            self.story.1 = Some(response.clone());
        }
        Flow::Ignored
    }

    fn hints(&self, cx: &Context) -> Vec<Hint> {
        let mut hints = vec![(Action::Back, "back")];
        hints.extend((self.entries.len() > 1).then_some((Action::Down, "next")));
        let choices = self.chosen().map(|entry| answer::choices(entry, cx)).unwrap_or_default();
        hints.extend(choices.into_iter().map(|choice| (choice.action, choice.word)));
        hints
    }
}
