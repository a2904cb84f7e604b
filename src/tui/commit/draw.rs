//! The files at the top, the message under them, and what a failed commit printed at the bottom.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::CommitView;
use crate::protocol::count;
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines, scrolled, split_bottom, split_top};
use crate::tui::keymap::Action;
use crate::tui::text::{self, Line};
use crate::tui::theme::glyph;

const BORDERS: u16 = 2;

impl CommitView {
    pub(super) fn paint(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let Some(files) = &self.files else {
            let inner = Frame::titled("Commit", &cx.theme).draw(area, buf, &cx.theme);
            return put_lines(buf, inner, &[Line::styled("Looking for changes…", cx.theme.muted)]);
        };
        let share = area.height / if self.failure.is_some() { 4 } else { 2 };
        let (list, rest) = split_top(area, (files.len() as u16 + BORDERS).min(share).max(3));
        let (message, failure) = match self.failure {
            Some(_) => {
                let rows = self.message.height(Frame::inner(rest).width, rest.height / 3);
                split_top(rest, rows.max(2) + BORDERS)
            }
            None => split_bottom(rest, 0),
        };
        self.paint_list(list, buf, cx);
        self.paint_message(message, buf, cx);
        self.paint_failure(failure, buf, cx);
    }

    fn paint_list(&mut self, area: Rect, buf: &mut Buffer, cx: &Context) {
        let (theme, Some(files)) = (&cx.theme, &self.files) else { return };
        let place = files.status.branch.as_deref().unwrap_or("a detached HEAD");
        let what = files.status.operation.as_ref().map(|it| format!(" the {it}"));
        let mut frame =
            Frame::titled(&format!("Commit{} on {place}", what.unwrap_or_default()), theme);
        frame.focused = !self.is_writing;
        let picked = format!("{} of {}", files.taken(), count(files.len(), "file"));
        frame.status = Line::styled(picked, theme.muted);
        if cx.state.is_progressing() {
            frame.note =
                Line::styled("an agent is at work, and may still change files", theme.warning);
        }
        self.list = frame.draw(area, buf, theme);
        self.top = scrolled(self.top, self.cursor, files.len(), self.list.height);
        for (row, index) in (0..self.list.height).zip(self.top..files.len()) {
            text::put(buf, self.list, row, &files.line(index, self.list.width.into(), theme));
            if index == self.cursor && !self.is_writing {
                text::highlight_row(buf, self.list, row, theme);
            }
        }
    }

    fn paint_message(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        self.message.placeholder = match self.drafting {
            Some(_) => {
                cx.animate();
                format!(
                    "{} The model is drafting it. Type to write your own.",
                    glyph::spinner(cx.now)
                )
            }
            None if self.is_writing => String::new(),
            None => {
                format!("{} drafts one for the picked files.", cx.keymap.label(Action::Confirm))
            }
        };
        let theme = &cx.theme;
        let frame = Frame { focused: self.is_writing, ..Frame::titled("Message", theme) };
        let inner = frame.draw(area, buf, theme);
        let fault = self.draft_fault.as_ref().filter(|_| self.failure.is_none());
        let fault =
            fault.map(|cause| format!("There is no draft, so write the message yourself: {cause}"));
        let fault = text::plain(&fault.unwrap_or_default(), theme.warning, inner.width.into());
        let (field, below) = split_bottom(inner, (fault.len() as u16).min(inner.height / 2));
        put_lines(buf, below, &fault);
        cx.cursor = self.message.draw(field, buf, theme).filter(|_| self.is_writing);
    }

    fn paint_failure(&mut self, area: Rect, buf: &mut Buffer, cx: &Context) {
        let (theme, Some((output, back))) = (&cx.theme, &mut self.failure) else { return };
        let inner = Frame::inner(area);
        let rows = text::ansi(output.trim_start_matches('\n'), inner.width.into(), theme);
        let lowest = rows.len().saturating_sub(inner.height.into());
        *back = lowest.min(*back);
        let title = Line::styled(format!("{} Not committed", glyph::FAIL), theme.error.bold());
        let mut frame = Frame { title, ..Frame::default() };
        if let above @ 1.. = lowest - *back {
            let key = cx.keymap.label(Action::ReadBack);
            frame.status = Line::styled(format!("↑ {above} more ({key})"), theme.muted);
        }
        let inner = frame.draw(area, buf, theme);
        put_lines(buf, inner, &rows[lowest - *back..]);
    }
}
