//! `/context`: how full an agent's window is, and of what.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::column;
use crate::protocol::{AgentId, Command, ContextUse, Response};
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines};
use crate::tui::keymap::{Action, Scope};
use crate::tui::layer::{Flow, Layer};
use crate::tui::text::{self, Line, Span};

const WIDTH: u16 = 68;
const NAMES: usize = 26;
const FIGURES: usize = 13;
/// Smaller parts are summed up in one row.
const MOST_PARTS: usize = 12;

pub struct ContextView {
    agent: AgentId,
    used: ContextUse,
}

impl ContextView {
    pub fn open(agent: AgentId, cx: &mut Context) {
        cx.request_then(Command::Context(agent), move |reply, cx| match reply {
            Ok(Response::Context(used)) => cx.open(Self { agent, used }),
            reply => cx.show(reply),
        });
    }

    fn lines(&self, room: usize, cx: &Context) -> Vec<Line> {
        let (theme, ContextUse { window, compacts_at, is_counted, parts, .. }) =
            (&cx.theme, &self.used);
        let total: u64 = parts.iter().map(|(_, tokens)| tokens).sum();
        let used = format!("{}{}", if *is_counted { "" } else { "About " }, text::tokens(total));
        let sum = match window.filter(|window| *window > 0) {
            Some(window) => {
                format!(
                    "{used} of {} tokens ({}%)",
                    text::tokens(window),
                    (total * 100).div_ceil(window)
                )
            }
            None => format!("{used} tokens, in a window of unknown size"),
        };
        let mut lines = vec![Line::styled(sum, theme.title), Line::default()];
        let (shown, rest) = parts.split_at(parts.len().min(MOST_PARTS));
        let rest = ("Other".to_owned(), rest.iter().map(|(_, tokens)| tokens).sum::<u64>());
        for (name, tokens) in shown.iter().chain([&rest]).filter(|(_, tokens)| *tokens > 0) {
            let share = *tokens as f64 / total as f64;
            let bar = (share * room.saturating_sub(NAMES + FIGURES) as f64).round() as usize;
            let mut line = column(text::one_line(name).into(), NAMES);
            line.push_span(format!("{:>6}", text::tokens(*tokens)));
            line.push_span(Span::styled(format!("  {:>3.0}% ", share * 100.0), theme.muted));
            line.push_span(Span::styled("▆".repeat(bar), theme.accent));
            lines.push(line);
        }
        if !self.used.instructions.is_empty() {
            lines.push(Line::default());
            lines.extend(text::plain(
                &format!("Instructions: {}", self.used.instructions.join(", ")),
                theme.text,
                room,
            ));
        }
        let when = compacts_at
            .map_or("once the provider refuses it".into(), |it| format!("at {}", text::tokens(it)));
        let advice = format!("The parts are estimates. It is compacted {when}, or by /compact.");
        lines.push(Line::default());
        lines.extend(text::plain(&advice, theme.muted, room));
        lines
    }
}

impl Layer for ContextView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Scroll, Scope::Form]
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let lines = self.lines(Frame::pop_up_width(WIDTH, area).into(), cx);
        let mut frame = Frame::titled(&format!("Context of {}", self.agent), &cx.theme);
        frame.status = Line::styled(text::model_name(&self.used.model), cx.theme.muted);
        let inner = frame.pop_up((WIDTH, lines.len() as u16), area, buf, &cx.theme);
        put_lines(buf, inner, &lines);
    }

    fn act(&mut self, action: Action, _cx: &mut Context) -> Flow {
        if action == Action::Confirm { Flow::Close } else { Flow::Ignored }
    }

    fn is_popup(&self) -> bool {
        true
    }
}
