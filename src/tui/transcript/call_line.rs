//! A tool call's one line, and the preview under it.

use super::Scene;
use super::body::Body;
use super::call::Call;
use super::head::Setting;
use super::headline::task_line;
use crate::protocol::*;
use crate::state::Agent;
use crate::tui::standing::rivals;
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::{Theme, glyph};

/// Rows of a preview, in the conversation and in a small pane.
pub const OUTPUT_ROWS: [usize; 2] = [6, 3];
const DIFF_ROWS: usize = 14;

impl Call {
    /// Its line, or one for each attempt that it launched.
    pub fn lines(&self, caller: &Agent, room: usize, scene: &Scene) -> Vec<Line> {
        let launched =
            self.subagent(caller, scene).filter(|_| self.argument("session_id").is_empty());
        match launched.filter(|agent| agent.spec.attempts.is_some()) {
            Some(agent) => rivals(agent, scene.state)
                .into_iter()
                .map(|it| task_line(it, room, scene))
                .collect(),
            None => vec![self.line(caller, room, scene)],
        }
    }

    pub fn line(&self, caller: &Agent, room: usize, scene: &Scene) -> Line {
        if let Some(subagent) = self.subagent(caller, scene) {
            return task_line(subagent, room, scene);
        }
        let theme = scene.theme;
        let summary = |text: &str, style| Line::from(Span::styled(text::cut(text, 40), style));
        let asks = || match scene.state.asking(caller.id) {
            Some(Ask::Approval(approval)) => {
                approval.tool == self.name || caller.open_calls.len() == 1
            }
            ask => ask.is_some(),
        };
        let open = caller.open_calls.iter().find(|open| open.id == self.id);
        let (mark, style, right) = match (self.result(), open) {
            (Some(result), _) if result.facts.denied => {
                (glyph::STOPPED, theme.warning, summary("denied", theme.warning))
            }
            (Some(ToolResult { facts: Facts { exit_code: Some(code), .. }, .. }), _) => {
                let exit = format!("exit {code}");
                match code {
                    0 => (glyph::OK, theme.success, summary(&exit, theme.muted)),
                    _ => (glyph::FAIL, theme.error, summary(&exit, theme.error)),
                }
            }
            (Some(result), _) if result.facts.unreported && self.name == "bash" => {
                (glyph::ASK, theme.muted, summary(&result.facts.summary, theme.muted))
            }
            (Some(result), _) if result.is_error => {
                (glyph::FAIL, theme.error, summary(&result.facts.summary, theme.error))
            }
            (Some(ToolResult { facts: Facts { diff: Some(diff), .. }, .. }), _) => {
                let lines = text::parse_unified(diff).into_iter().flat_map(|hunk| hunk.lines);
                let kinds: Vec<LineKind> = lines.map(|line| line.0).collect();
                let number = |kind| kinds.iter().filter(|it| **it == kind).count() as u32;
                let counts =
                    text::changes(number(LineKind::Added), number(LineKind::Removed), theme);
                (glyph::OK, theme.success, counts.into())
            }
            (Some(result), _) => {
                (glyph::OK, theme.success, summary(&result.facts.summary, theme.muted))
            }
            _ if !caller.status.is_at_work() => (glyph::STOPPED, theme.muted, Line::default()),
            (None, Some(open)) if (!open.started || caller.status == Status::Waiting) && asks() => {
                (glyph::ASK, theme.review, summary("needs you", theme.review))
            }
            (None, Some(open)) if open.started => {
                (glyph::spinner(scene.now), theme.running, Line::default())
            }
            (None, _) => (glyph::QUEUED, theme.muted, Line::default()),
        };
        let name = self.name.strip_prefix("mcp__").map(|name| name.replacen("__", ": ", 1));
        let name = text::cut(name.as_ref().unwrap_or(&self.name), 40);
        let subject = match self.subject == self.argument("path") {
            true => {
                let taken = text::width(&name) + right.width() + 4;
                text::cut_start(&self.path(scene), room.saturating_sub(taken).max(room / 3))
            }
            false => text::one_line(&self.subject),
        };
        let left = [
            Span::styled(mark, style),
            Span::styled(format!(" {name} "), theme.title),
            subject.into(),
        ];
        text::spread(Line::from_iter(left), right, room)
    }

    fn path(&self, scene: &Scene) -> String {
        let path = std::path::Path::new(&self.subject);
        path.strip_prefix(&scene.state.folder).unwrap_or(path).display().to_string()
    }

    /// What shows under the line: live output always, and else only while it is folded.
    pub fn preview(&self, caller: &Agent, at: Setting) -> Vec<Line> {
        let (Setting { scene, compact, .. }, room) = (at, at.inner());
        let theme = scene.theme;
        // Running commands share a small pane, and half of a large one.
        let share = at.height / if compact { 1 } else { 2 } / caller.open_calls.len().max(1);
        let most = match self.result() {
            None => share.saturating_sub(1).max(1),
            Some(_) => OUTPUT_ROWS[usize::from(compact)],
        };
        let end = |output: &str| text::last_rows(output, most, room, theme);
        let Some(ToolResult { output, is_error, facts, .. }) = self.result() else {
            let live = scene.live.of(caller.id).and_then(|flight| flight.output.get(&self.id));
            return live.map(|output| end(output)).unwrap_or_default();
        };
        match (facts.exit_code, &facts.diff) {
            _ if self.subagent(caller, scene).is_some() => Vec::new(),
            _ if let Some(items) = &facts.todo => todo_rows(items, compact, room, theme),
            (Some(0), _) => Vec::new(),
            (Some(_), _) => end(facts.coloured.as_ref().unwrap_or(output)),
            _ if *is_error => {
                let mut rows = text::plain(&first_line(output, 300), theme.muted, room);
                rows.truncate(if compact { 2 } else { 4 });
                rows
            }
            (_, Some(diff)) if !compact => {
                let Some(body) = Body::diff(diff, self.argument("path")) else { return Vec::new() };
                let rows = (0..body.pieces()).flat_map(|piece| body.rows(piece, room, theme));
                let mut rows: Vec<Line> = rows.take(DIFF_ROWS + 1).collect();
                if let Some(last) = rows.get_mut(DIFF_ROWS) {
                    *last = Span::styled(format!(" {} more", glyph::FOLDED), theme.muted).into();
                }
                rows
            }
            _ => Vec::new(),
        }
    }
}

/// In a small pane, only what is being done.
fn todo_rows(items: &[Todo], compact: bool, room: usize, theme: &Theme) -> Vec<Line> {
    let row = |item: &Todo| {
        let (mark, style) = match item.state {
            TodoState::Pending => (glyph::QUEUED, theme.text),
            TodoState::Doing => (glyph::PROMPT, theme.accent),
            TodoState::Done => (glyph::OK, theme.muted),
        };
        Span::styled(text::cut(&format!("{mark} {}", item.text), room), style).into()
    };
    items
        .iter()
        .filter(|it| !compact || it.state == TodoState::Doing)
        .take(DIFF_ROWS)
        .map(row)
        .collect()
}
