//! Every key and command, from the keymap.

use crossterm::event::MouseEventKind;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines, split_left};
use crate::tui::keymap::{Action, Scope};
use crate::tui::layer::{Flow, Hint, Input, Layer};
use crate::tui::text;

const SECTIONS: &[(Scope, &str)] = &[
    (Scope::Composer, "In the composer"),
    (Scope::Global, "Anywhere"),
    (Scope::Agent, "On an agent's pane, or its line in the roster"),
    (Scope::Checks, "On a result, in its pane, its review, the roster or the inbox"),
    (Scope::Pane, "In a pane"),
    (Scope::Process, "On a process's pane"),
    (Scope::Transcript, "In a transcript"),
    (Scope::Scroll, "Moving about"),
    (Scope::Inbox, "In the inbox"),
    (Scope::Review, "In a review"),
    (Scope::Roster, "In the roster"),
    (Scope::Rewind, "In a rewind's preview"),
    (Scope::Commit, "In /commit"),
    (Scope::Form, "In pickers and forms"),
    (Scope::Text, "Wherever you type"),
];

/// What the composer understands beside its actions.
const TYPING: &[(&str, &str)] = &[
    ("/", "a command"),
    ("@", "attach a file; first in a prompt, address an agent"),
    ("!", "run a shell command yourself"),
];

const KEYS: usize = 13;
const COLUMN: u16 = 100;

pub struct Help {
    /// The scopes of the view that help was asked from, which come first.
    here: &'static [Scope],
    top: usize,
    page: usize,
}

impl Help {
    pub fn new(here: &'static [Scope]) -> Self {
        Self { here, top: 0, page: 1 }
    }

    fn lines(&self, width: usize, cx: &Context) -> Vec<Line<'static>> {
        let theme = &cx.theme;
        let row = |keys: &str, help: &str, name: &str| {
            let keys = Span::styled(format!("{keys:<KEYS$} "), theme.key);
            let name = Line::from(Span::styled(name.to_owned(), theme.muted));
            text::spread(
                Line::from(vec![keys, Span::styled(help.to_owned(), theme.text)]),
                name,
                width,
            )
        };
        let mut sections = SECTIONS.to_vec();
        sections.sort_by_key(|(scope, _)| {
            self.here.iter().position(|here| here == scope).unwrap_or(usize::MAX)
        });
        let mut lines = Vec::new();
        for (scope, title) in sections {
            lines.push(Line::styled(title, theme.heading));
            for &action in Action::ALL.iter().filter(|action| action.scope() == scope) {
                let mut keys: Vec<String> =
                    cx.keymap.keys(action).iter().map(ToString::to_string).collect();
                while keys.len() > 1 && text::width(&keys.join(" ")) > KEYS {
                    keys.pop();
                }
                keys.extend(keys.is_empty().then(|| cx.keymap.label(action)));
                let fits = KEYS + action.help().len() + action.usage().len() + 3 <= width;
                let name =
                    action.usage().split(' ').next().filter(|_| !fits).unwrap_or(action.usage());
                lines.push(row(&keys.join(" "), action.help(), name));
            }
            if scope == Scope::Composer {
                lines.extend(TYPING.iter().map(|(keys, help)| row(keys, help, "")));
            }
            lines.push(Line::default());
        }
        lines.pop();
        lines
    }
}

impl Layer for Help {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Scroll]
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let inner = Frame::inner(area);
        let columns = (inner.width / COLUMN).max(1);
        let width = ((inner.width + 4) / columns).saturating_sub(4).min(COLUMN + 10);
        let lines = self.lines(width.into(), cx);
        self.page = usize::from(inner.height * columns).max(1);
        self.top = self.top.min(lines.len().saturating_sub(self.page));
        let mut rest = inner;
        for part in lines[self.top..].chunks(inner.height.max(1).into()).take(columns.into()) {
            let column;
            (column, rest) = split_left(rest, width + 4);
            put_lines(buf, column, part);
        }
        let mut frame = Frame::titled("Keys and commands", &cx.theme);
        frame.note = Line::styled(
            "the names on the right are those of [keys] in config.toml",
            cx.theme.muted,
        );
        if let below @ 1.. = lines.len().saturating_sub(self.top + self.page) {
            frame.totals = Line::styled(format!("↓ {below} more"), cx.theme.accent);
        }
        frame.draw(area, buf, &cx.theme);
    }

    fn act(&mut self, action: Action, _cx: &mut Context) -> Flow {
        self.top = match action {
            Action::Up => self.top.saturating_sub(1),
            Action::Down => self.top + 1,
            Action::PageUp => self.top.saturating_sub(self.page),
            Action::PageDown => self.top + self.page,
            Action::Top => 0,
            Action::Bottom => u16::MAX.into(),
            Action::Help => return Flow::Close,
            _ => return Flow::Ignored,
        };
        Flow::Handled
    }

    fn input(&mut self, input: &Input, _cx: &mut Context) -> Flow {
        match input {
            Input::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => {
                self.top = self.top.saturating_sub(3)
            }
            Input::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => self.top += 3,
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn hints(&self, _cx: &Context) -> Vec<Hint> {
        vec![
            (Action::Back, "back"),
            (Action::Down, "scroll"),
            (Action::PageDown, "page"),
            (Action::Palette, "find a command"),
        ]
    }
}
