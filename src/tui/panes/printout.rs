//! The end of what a process has printed, fetched only while its pane is in sight.

use std::collections::VecDeque;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::link::Ticket;
use crate::process::plain;
use crate::protocol::{Command, Printed, ProcessId, Response};
use crate::tui::context::Context;
use crate::tui::layer::Reply;
use crate::tui::text::{self, Line};
use crate::tui::theme::Theme;
use crate::tui::viewport::{Pieces, Rows, Viewport};

const MOST_LINES: usize = 5000;
/// Of a longer line, only the end is kept.
const LONGEST_LINE: usize = 4096;

pub struct Printout {
    /// The last is not finished yet, and so often empty.
    lines: VecDeque<String>,
    /// How many have been dropped before them.
    dropped: usize,
    /// The offset from which to ask for more.
    next: u64,
    pub has_more: bool,
    asked: Option<Ticket>,
    viewport: Viewport<usize>,
}

impl Default for Printout {
    fn default() -> Self {
        let (lines, viewport) = ([String::new()].into(), Viewport::new(None));
        Self { lines, dropped: 0, next: 0, has_more: true, asked: None, viewport }
    }
}

impl Printout {
    /// Whether the reply was to its request.
    pub fn reply(&mut self, ticket: Ticket, reply: &Reply) -> bool {
        let is_its = self.asked.take_if(|asked| *asked == ticket).is_some();
        match reply {
            Ok(Response::Printed(printed)) if is_its => self.add(printed),
            Err(cause) if is_its => self.push(&format!("\n[{cause}]\n")),
            _ => {}
        }
        is_its
    }

    fn add(&mut self, Printed { skipped, text, next }: &Printed) {
        if *skipped > 0 {
            self.push(if self.next == 0 { "…\n" } else { "\n…\n" });
        }
        self.push(text);
        self.next = *next;
    }

    fn push(&mut self, text: &str) {
        let text = self.lines.pop_back().unwrap_or_default() + text;
        let end = |line: &str| {
            line[line.ceil_char_boundary(line.len().saturating_sub(LONGEST_LINE))..].to_owned()
        };
        self.lines.extend(text.split('\n').map(end));
        self.dropped += self.lines.drain(..self.lines.len().saturating_sub(MOST_LINES)).count();
    }

    pub fn draw(&mut self, id: ProcessId, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        if self.asked.is_none() && std::mem::take(&mut self.has_more) {
            self.asked = Some(cx.request(Command::ProcessOutput { id, from: self.next }));
        }
        self.viewport.area = area;
        let (viewport, mut lines) = self.parts(&cx.theme);
        let rows = viewport.lay_out(&mut lines);
        for (at, (rows, (_, row))) in (0..).zip(rows.iter().zip(&viewport.shown)) {
            text::put(buf, area, at, &rows[*row]);
        }
        if rows.is_empty() && self.asked.is_none() {
            text::put(buf, area, 0, &Line::styled("no output", cx.theme.faint));
        }
    }

    pub fn height(&self) -> u16 {
        self.viewport.area.height
    }

    /// At the end, it follows the output again.
    pub fn scroll(&mut self, by: isize, theme: &Theme) {
        let (viewport, mut lines) = self.parts(theme);
        viewport.scroll(&mut lines, by);
        viewport.top.take_if(|_| viewport.shows_end);
    }

    pub fn is_scrolled_back(&self) -> bool {
        self.viewport.top.is_some()
    }

    pub fn text(&self) -> String {
        plain(&Vec::from_iter(self.lines.iter().map(String::as_str)).join("\n"))
    }

    fn parts<'a>(&'a mut self, theme: &'a Theme) -> (&'a mut Viewport<usize>, Lines<'a>) {
        let (lines, first, width) = (&self.lines, self.dropped, self.viewport.area.width.into());
        (&mut self.viewport, Lines { lines, first, width, theme })
    }
}

/// A line's key counts all that came before it.
struct Lines<'a> {
    lines: &'a VecDeque<String>,
    first: usize,
    width: usize,
    theme: &'a Theme,
}

impl Pieces for Lines<'_> {
    type Key = usize;

    fn last(&self) -> Option<usize> {
        self.lines.iter().rposition(|line| !line.trim().is_empty()).map(|at| self.first + at)
    }

    fn before(&self, key: usize) -> Option<usize> {
        key.checked_sub(1).filter(|key| *key >= self.first)
    }

    fn after(&self, key: usize) -> Option<usize> {
        Some((key + 1).max(self.first)).filter(|key| Some(*key) <= self.last())
    }

    fn rows(&mut self, key: usize) -> Rows {
        let line = key.checked_sub(self.first).and_then(|at| self.lines.get(at));
        let rows = line.map(|line| text::ansi(&format!("{line}\n"), self.width, self.theme));
        rows.into_iter().flatten().map(|row| text::fill(row, 0, self.theme.text)).collect()
    }
}
