//! A diff on its own, to be read.

use std::path::PathBuf;

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::{Changes, DiffPage};
use crate::protocol::{FileDiff, count};
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines};
use crate::tui::keymap::{Action, Scope};
use crate::tui::layer::{Flow, Hint, Input, Layer};
use crate::tui::text::{self, Line, Span};
use crate::tui::viewport::WHEEL_ROWS;

pub struct DiffView {
    pub(super) title: String,
    pub(super) changes: Changes,
    pub(super) page: DiffPage,
    /// Where the user's editor finds the files.
    pub(super) folder: PathBuf,
}

impl DiffView {
    pub fn new(title: impl Into<String>, diffs: &[FileDiff], cx: &Context) -> Self {
        let changes = Changes::to_read(diffs);
        let (page, folder) = (DiffPage::new(&changes), cx.state.folder.clone());
        Self { title: title.into(), changes, page, folder }
    }

    /// `if_empty` stands in the place of a diff that has no files.
    pub(super) fn paint(&mut self, if_empty: &str, area: Rect, buf: &mut Buffer, cx: &Context) {
        let (theme, files) = (&cx.theme, &self.changes.files);
        let mut frame = Frame::titled(&self.title, theme);
        if files.is_empty() {
            let inner = frame.draw(area, buf, theme);
            return put_lines(buf, inner, &text::plain(if_empty, theme.muted, inner.width.into()));
        }
        let added = files.iter().map(|file| file.change.added).sum();
        let removed = files.iter().map(|file| file.change.removed).sum();
        frame.status = Span::styled(format!("{} ", count(files.len(), "file")), theme.muted).into();
        frame.status.spans.extend(text::changes(added, removed, theme));
        if let comments @ 1.. = self.changes.comments.len() {
            frame.note = Line::styled(count(comments, "comment"), theme.accent);
        }
        self.page.draw_in(frame, area, buf, &self.changes, theme);
    }
}

impl Layer for DiffView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Review, Scope::Scroll]
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        self.paint("No file differs.", area, buf, cx);
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        match action {
            Action::Diff => return Flow::Close,
            Action::OpenCitation => self.page.edit(&self.changes, &self.folder, cx),
            _ => return self.page.act(action, &self.changes, &cx.theme),
        }
        Flow::Handled
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        let Input::Mouse(mouse) = input else { return Flow::Handled };
        match mouse.kind {
            MouseEventKind::ScrollUp => self.page.scroll(-WHEEL_ROWS, &self.changes, &cx.theme),
            MouseEventKind::ScrollDown => self.page.scroll(WHEEL_ROWS, &self.changes, &cx.theme),
            MouseEventKind::Down(MouseButton::Left) => {
                self.page.click(Position::new(mouse.column, mouse.row));
            }
            _ => {}
        }
        Flow::Handled
    }

    fn hints(&self, _cx: &Context) -> Vec<Hint> {
        let mut hints = vec![(Action::Back, "back")];
        if !self.changes.files.is_empty() {
            hints.extend([
                (Action::NextHunk, "next hunk"),
                (Action::Right, "next file"),
                (Action::OpenCitation, "editor"),
            ]);
        }
        hints
    }
}
