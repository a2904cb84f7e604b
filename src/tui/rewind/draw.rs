//! The preview of a rewind: what goes back, what stays, and what cannot be restored.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Awaited, Preview};
use crate::protocol::*;
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines, scrolled, split_bottom, split_top};
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::{Theme, glyph};

const PROMPT_ROWS: usize = 3;
/// Wider, a file's name and its counts would lie too far apart.
const WIDEST: u16 = 100;

impl Preview {
    pub(super) fn paint(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let mut frame = Frame::titled(&format!("Rewind to {}", self.point), &cx.theme);
        if let Some(awaited) = self.awaited {
            cx.animate();
            let doing = if matches!(awaited, Awaited::Plan(_)) { "looking" } else { "rewinding" };
            frame.status =
                Line::styled(format!("{} {doing}", glyph::spinner(cx.now)), cx.theme.running);
        }
        let theme = &cx.theme;
        let inner = frame.draw(area, buf, theme);
        let inner = Rect { width: inner.width.min(WIDEST), ..inner };
        let Some(plan) = &self.plan else { return };
        let width = usize::from(inner.width);
        let (head, notes) = (self.head(plan, width, theme), notes(plan, &cx.state, width, theme));
        let list = self.list(plan, width, theme);
        let (top, rest) = split_top(inner, head.len() as u16);
        put_lines(buf, top, &head);
        // A long list scrolls, so that the notes stay in sight.
        let spare = usize::from(rest.height).saturating_sub(list.len());
        let (room, bottom) =
            split_bottom(rest, spare.max(notes.len().min(usize::from(rest.height) / 2)) as u16);
        put_lines(buf, bottom, &notes);
        let chosen = list.iter().position(|(_, file)| *file == Some(self.chosen)).unwrap_or(0);
        let top = if self.chosen == 0 { 0 } else { self.top };
        self.top = scrolled(top, chosen, list.len(), room.height);
        self.rows.clear();
        for (row, (line, file)) in (0..room.height).zip(&list[self.top..]) {
            text::put(buf, room, row, line);
            self.rows.extend(file.map(|file| (Rect { y: room.y + row, height: 1, ..room }, file)));
        }
    }

    fn head(&self, plan: &RewindPlan, width: usize, theme: &Theme) -> Vec<Line> {
        let mut lines = Vec::new();
        if !plan.prompt.is_empty() {
            let prompt = Line::styled(first_line(&text::one_line(&plan.prompt), 1000), theme.text);
            lines = text::hang(
                Span::styled(format!("{} ", glyph::PROMPT), theme.accent),
                prompt,
                width,
            );
            lines.truncate(PROMPT_ROWS);
            lines.push(Line::default());
        }
        let mut choice = Line::from(Span::styled("Restore ", theme.muted));
        for &it in
            Restores::ALL.iter().filter(|&&it| self.point != Point::Undo || it == plan.restores)
        {
            let (mark, style) = match it == plan.restores {
                true => (glyph::REVIEW, theme.accent.bold()),
                false => (glyph::QUEUED, theme.muted),
            };
            let words = match it {
                Restores::Both => "files and conversation".to_owned(),
                only => format!("{only} only"),
            };
            choice.push_span(Span::styled(format!("  {mark} {words}"), style));
        }
        lines.extend([text::fit(choice, width), Line::default()]);
        lines
    }

    /// Each row with the file that it is for.
    fn list(&self, plan: &RewindPlan, width: usize, theme: &Theme) -> Vec<(Line, Option<usize>)> {
        let (files, mut rows) = (self.files(), Vec::new());
        if plan.files.restored.is_empty() || !plan.restores.files() {
            let words = match plan.restores.files() {
                true => "No agent's change to a file has to be taken back.",
                false => "The files stay as they are.",
            };
            rows.push((Line::styled(words, theme.muted), None));
        }
        for (at, &(FileDiff { change, .. }, is_own)) in files.iter().enumerate() {
            if at == 0 || files[at - 1].1 != is_own {
                let title = match is_own {
                    true => "Your own edits since stay, unless you tick them",
                    false => "What agents and accepts changed goes back",
                };
                rows.extend((!rows.is_empty()).then(|| (Line::default(), None)));
                rows.push((Line::styled(title, theme.title), None));
            }
            let mut right = Line::from(text::changes(change.added, change.removed, theme));
            let style = if change.contested { theme.warning } else { theme.muted };
            let remark =
                change.rewind_remark().map(|it| Span::styled(text::one_line(&it) + "  ", style));
            right.spans.splice(..0, remark);
            let (tick, style) =
                if self.ticks[at] { ("[x] ", theme.success) } else { ("[ ] ", theme.muted) };
            let path = text::one_line(&change.path.to_string_lossy());
            let path = text::cut_start(&path, width.saturating_sub(right.width() + 8).max(12));
            let left = Line::from(vec![
                Span::styled(
                    format!("{} ", if at == self.chosen { glyph::PROMPT } else { " " }),
                    theme.accent,
                ),
                Span::styled(tick, style),
                Span::styled(path, theme.text),
            ]);
            let line = text::spread(left, right, width);
            rows.push((
                if at == self.chosen { line.style(theme.selection) } else { line },
                Some(at),
            ));
        }
        rows
    }
}

fn notes(plan: &RewindPlan, state: &crate::state::State, width: usize, theme: &Theme) -> Vec<Line> {
    let named = |ids: &[AgentId]| {
        let agents = ids.iter().filter_map(|&id| state.agent(id));
        listed(agents.map(|it| format!("{} ({})", it.id, first_line(&it.spec.title, 40))))
    };
    let mut notes = Vec::new();
    if !plan.stopped.is_empty() {
        let words = format!("Stops {}. /review recovers the work.", named(&plan.stopped));
        notes.push((glyph::STOPPED, theme.text, words));
    }
    if !plan.returned.is_empty() {
        notes.push((
            glyph::REVIEW,
            theme.review,
            format!("Back to the inbox: {}.", named(&plan.returned)),
        ));
    }
    for words in plan.files.beyond.iter().filter(|_| plan.restores.files()) {
        notes.push((glyph::WARN, theme.warning, words.clone()));
    }
    let lines = notes.into_iter().flat_map(|(mark, style, words)| {
        let words = Line::styled(text::one_line(&words), theme.text);
        text::hang(Span::styled(format!("{mark} "), style), words, width)
    });
    [Line::default()].into_iter().chain(lines).collect()
}
