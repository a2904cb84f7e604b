//! One frame: header, panes or a view, composer, pop-ups, hint line.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{Workspace, header};
use crate::protocol::{Mode, ReviewPolicy, Status};
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines, split_bottom, split_top};
use crate::tui::inbox::{self, Entry};
use crate::tui::keymap::Action;
use crate::tui::layer::Flow;
use crate::tui::panes::Focus;
use crate::tui::text;

impl Workspace {
    /// Gives the place of the terminal's cursor.
    pub fn draw(&mut self, buf: &mut Buffer) -> Option<Position> {
        (self.cx.cursor, self.cx.next_frame) = (None, None);
        self.tell_of_other_sessions();
        self.composer.refresh(&mut self.cx);
        self.layers.retain_mut(|layer| layer.refresh(&mut self.cx) != Flow::Close);
        self.settle();

        let screen = buf.area;
        let (top, rest) = split_top(screen, u16::from(screen.height >= 6));
        let branch = self.branch.name(&self.cx);
        text::put(buf, top, 0, &header::line(branch, top.width.into(), &self.cx));
        let banner = self.banner(screen);
        let (above, rest) = split_top(rest, banner.len() as u16);
        put_lines(buf, above, &banner);
        let footer = self.footer(screen);
        let (body, bottom) = split_bottom(rest, footer.len() as u16);
        put_lines(buf, bottom, &footer);

        let view = self.layers.iter().rposition(|layer| !layer.is_popup());
        if view.is_none() {
            self.draw_panes(body, buf);
        }
        for layer in &mut self.layers[view.unwrap_or_default()..] {
            self.cx.cursor = None;
            if layer.dims() {
                buf.set_style(body, self.cx.theme.faint.not_bold());
            }
            layer.draw(body, buf, &mut self.cx);
        }

        let cx = &mut self.cx;
        if cx.state.agents.iter().any(|it| it.status == Status::Running || it.checking.is_some()) {
            cx.animate();
        }
        self.panes.transcripts.fetch(|command| cx.request(command));
        cx.theme.finish(buf);
        cx.cursor
    }

    fn draw_panes(&mut self, body: Rect, buf: &mut Buffer) {
        let (panes, composer) = split_bottom(body, self.composer.height(buf.area));
        let covered = !self.layers.is_empty();
        self.panes.draw(panes, covered, buf, &mut self.cx);
        let frame = Frame {
            status: call_to_inbox(usize::from(body.width).saturating_sub(30), &self.cx),
            totals: controls(&self.cx),
            focused: !covered && self.panes.focus == Focus::Composer,
            ..Frame::default()
        };
        self.composer.draw(frame, composer, buf, &mut self.cx);
    }

    /// Under the header: a fault, or the demo's next step.
    fn banner(&self, screen: Rect) -> Vec<Line<'static>> {
        let (theme, room) = (&self.cx.theme, usize::from(screen.width).saturating_sub(2));
        let lines = match (&self.fault, self.cx.services.tour(&self.cx.state)) {
            (Some(fault), _) => text::plain(fault, theme.error.bold(), room),
            (None, Some(tour)) => {
                // Keys and commands stand between backticks.
                let parts = tour.split('`').zip([theme.info, theme.key.bold()].into_iter().cycle());
                text::wrap(
                    parts.map(|(part, style)| Span::styled(part.to_owned(), style)).collect(),
                    room,
                )
            }
            (None, None) => Vec::new(),
        };
        let lines = lines.into_iter().take(usize::from(screen.height / 6).min(3));
        lines.map(|line| text::indent(line, " ")).collect()
    }

    pub fn title(&self) -> String {
        let folder = self.cx.paths.cwd.file_name().unwrap_or_default().to_string_lossy();
        match (inbox::entries(&self.cx).len(), self.cx.state.is_progressing()) {
            (0, false) => format!("outrider: {folder}"),
            (0, true) => format!("outrider: {folder} (working)"),
            (waiting, _) => format!("({waiting} for you) outrider: {folder}"),
        }
    }
}

/// The first thing that waits, where the user's eyes are. It never takes the focus.
fn call_to_inbox(room: usize, cx: &Context) -> Line<'static> {
    let mut entries = inbox::entries(cx);
    entries.retain(|entry| !entry.is_landing(cx));
    let Some(&first) = entries.first() else { return Line::default() };
    let (mark, words) = first.gist(cx);
    let words = if matches!(first, Entry::Held(..)) { "is ready to review" } else { &words };
    let more = if entries.len() > 1 { format!(" (+{})", entries.len() - 1) } else { String::new() };
    let words = text::cut(
        &format!("{mark} {} {words}", first.who()),
        room.saturating_sub(more.len()).min(90),
    );
    Line::from(vec![
        Span::styled(words + &more, cx.theme.review.bold()),
        Span::styled(format!(" {}", cx.keymap.label(Action::Inbox)), cx.theme.key),
    ])
}

/// The settings that differ from the safe and usual.
fn controls(cx: &Context) -> Line<'static> {
    let (controls, theme) = (&cx.state.controls, &cx.theme);
    let mode = match controls.mode {
        Mode::Default => None,
        Mode::Plan => Some(theme.info),
        Mode::AcceptEdits => Some(theme.warning),
        Mode::Bypass => Some(theme.error.bold()),
    };
    let mode = mode.map(|style| Span::styled(format!("{} mode", controls.mode), style));
    let review = Some(controls.review).filter(|policy| *policy != ReviewPolicy::Always);
    let review = review.map(|policy| Span::styled(format!("review {policy}"), theme.muted));
    let effort = controls.effort.iter().map(|it| Span::styled(format!("effort {it}"), theme.muted));
    text::dotted(mode.into_iter().chain(review).chain(effort), theme)
}
