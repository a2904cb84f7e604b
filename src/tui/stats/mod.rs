//! Where a session's time and money went.

mod context;
mod cost;
mod scale;
mod timeline;

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

pub use context::ContextView;
pub use cost::CostView;
pub use timeline::TimelineView;

use super::context::Context;
use super::frame::scrolled;
use super::keymap::{Action, Scope};
use super::layer::{Flow, Hint, Input};
use super::standing::name;
use super::text::{self, Line, Span};
use super::theme::Theme;
use super::viewport::WHEEL_ROWS;
use crate::protocol::AgentId;

const SCOPES: &[Scope] = &[Scope::Scroll, Scope::Form];
const HINTS: [Hint; 3] =
    [(Action::Down, "next"), (Action::Confirm, "transcript"), (Action::Back, "back")];

/// A list of agents with a cursor, which stays on its agent when the order changes.
#[derive(Default)]
struct List {
    agents: Vec<AgentId>,
    chosen: usize,
    top: usize,
    area: Rect,
}

impl List {
    fn set(&mut self, agents: Vec<AgentId>) {
        self.chosen = agents.iter().position(|id| Some(*id) == self.agent()).unwrap_or(0);
        self.agents = agents;
    }

    fn agent(&self) -> Option<AgentId> {
        self.agents.get(self.chosen).copied()
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme, row: impl Fn(AgentId) -> Line) {
        (self.area, self.top) =
            (area, scrolled(self.top, self.chosen, self.agents.len(), area.height));
        for (y, agent) in (0..area.height).zip(self.agents.iter().skip(self.top)) {
            text::put(buf, area, y, &row(*agent));
            if Some(*agent) == self.agent() {
                text::highlight_row(buf, area, y, theme);
            }
        }
    }

    /// For the border.
    fn position(&self, theme: &Theme) -> Line {
        let words = format!("{} of {}", self.chosen + 1, self.agents.len());
        Line::styled(if self.agents.len() > 1 { words } else { String::new() }, theme.muted)
    }

    fn step(&mut self, by: isize) {
        self.chosen =
            self.chosen.saturating_add_signed(by).min(self.agents.len().saturating_sub(1));
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        let page = self.area.height as isize;
        match (action, self.agent()) {
            (Action::Up | Action::PreviousItem, _) => self.step(-1),
            (Action::Down | Action::NextItem, _) => self.step(1),
            (Action::PageUp, _) => self.step(-page),
            (Action::PageDown, _) => self.step(page),
            (Action::Top, _) => self.step(isize::MIN),
            (Action::Bottom, _) => self.step(isize::MAX),
            (Action::Confirm, Some(agent)) => {
                cx.run(Action::Zoom, agent);
                return Flow::Close;
            }
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn input(&mut self, input: &Input) -> Flow {
        let Input::Mouse(event) = input else { return Flow::Handled };
        match event.kind {
            MouseEventKind::ScrollUp => self.step(-WHEEL_ROWS),
            MouseEventKind::ScrollDown => self.step(WHEEL_ROWS),
            MouseEventKind::Down(MouseButton::Left)
                if self.area.contains(Position::new(event.column, event.row)) =>
            {
                self.chosen = self.top;
                self.step((event.row - self.area.y) as isize);
            }
            _ => {}
        }
        Flow::Handled
    }
}

/// Its id, type and title.
fn label(agent: AgentId, cx: &Context) -> Line {
    let mut label = name(agent, cx);
    if !agent.is_main() {
        label.push_span(Span::styled(
            format!(" {}", text::one_line(&cx.state[agent].spec.title)),
            cx.theme.muted,
        ));
    }
    label
}

/// Cut or padded to exactly this width.
fn column(line: Line, width: usize) -> Line {
    text::fill(text::fit(line, width.saturating_sub(1)), width, ratatui::style::Style::new())
}
