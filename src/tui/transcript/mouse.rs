//! The wheel scrolls, a click expands, and a drag selects and copies.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;

use super::item::Kind;
use super::page::Place;
use super::view::View;
use super::{Effect, Scene};
use crate::tui::text;
use crate::tui::viewport::{Spot, WHEEL_ROWS, onward};

/// A row and a column.
type Point = (Spot<Place>, usize);

#[derive(Clone, Copy)]
pub struct Selection {
    pressed: Point,
    /// Absent until the mouse has moved.
    dragged: Option<Point>,
    was_following: bool,
}

impl Selection {
    pub fn spots(&mut self) -> impl Iterator<Item = &mut Spot<Place>> {
        [&mut self.pressed].into_iter().chain(&mut self.dragged).map(|(spot, _)| spot)
    }

    fn ends(&self) -> Option<(Point, Point)> {
        self.dragged.map(|dragged| (dragged.min(self.pressed), dragged.max(self.pressed)))
    }

    fn columns(&self, spot: Spot<Place>) -> Option<std::ops::Range<usize>> {
        let (from, to) = self.ends().filter(|(from, to)| (from.0..=to.0).contains(&spot))?;
        let start = if spot == from.0 { from.1 } else { 0 };
        Some(start..if spot == to.0 { to.1 + 1 } else { u16::MAX.into() })
    }

    pub fn paint(&self, spot: Spot<Place>, line: Rect, buf: &mut Buffer) {
        if let Some(columns) = self.columns(spot) {
            let part = Rect::new(
                line.x.saturating_add(columns.start as u16),
                line.y,
                columns.len() as u16,
                1,
            );
            buf.set_style(part.intersection(line), Style::new().reversed());
        }
    }
}

impl View {
    pub fn mouse(&mut self, event: MouseEvent, scene: &Scene) -> Option<Effect> {
        let (area, place) = (self.viewport.area, Position::new(event.column, event.row));
        let column = usize::from(place.x.saturating_sub(area.x));
        match event.kind {
            MouseEventKind::ScrollUp => self.scroll(-WHEEL_ROWS, scene),
            MouseEventKind::ScrollDown => self.scroll(WHEEL_ROWS, scene),
            MouseEventKind::Down(MouseButton::Left) => {
                let on_row = area.contains(place)
                    && usize::from(place.y - area.y) < self.viewport.shown.len();
                let was_following = self.viewport.top.is_none();
                let pressed = self.viewport.spot_at(place).filter(|_| on_row);
                self.selection = pressed.map(|spot| Selection {
                    pressed: (spot, column),
                    dragged: None,
                    was_following,
                });
            }
            MouseEventKind::Drag(MouseButton::Left) => {
                self.selection?;
                self.scroll(
                    isize::from(place.y >= area.bottom()) - isize::from(place.y < area.y),
                    scene,
                );
                self.viewport.hold();
                self.selection.as_mut()?.dragged = Some((self.viewport.spot_at(place)?, column));
            }
            MouseEventKind::Up(MouseButton::Left) => {
                let selection = self.selection.take()?;
                if selection.dragged.is_none() {
                    return self.click(selection.pressed.0.0, scene);
                }
                if selection.was_following {
                    self.viewport.top = None;
                }
                return self.selected_text(selection, scene).map(Effect::Copy);
            }
            _ => {}
        }
        None
    }

    fn click(&mut self, (id, piece): Place, scene: &Scene) -> Option<Effect> {
        if let Kind::Call(call) = &self.log.items.get(&id).filter(|_| piece == 0)?.kind
            && let Some(subagent) = call.subagent(&scene.state[self.agent], scene)
        {
            return Some(Effect::Focus(subagent.id));
        }
        self.toggle(id, scene);
        None
    }

    /// Without soft wraps, a code block's label, and the margin that all its lines share.
    fn selected_text(&mut self, selection: Selection, scene: &Scene) -> Option<String> {
        let (mut page, _) = self.page(scene);
        let mut lines: Vec<String> = Vec::new();
        for (spot, rows) in onward(&mut page, selection.ends()?.0.0) {
            let Some(chosen) = selection.columns(spot) else { break };
            let (row, (own, joint)) = (rows[spot.1].to_string(), text::own_text(&rows[spot.1]));
            // A first line that is taken from its first word on keeps its place among the others.
            let skips_words = !text::columns(&row, own.start..chosen.start).trim().is_empty();
            let start = if skips_words { chosen.start } else { own.start };
            let part = text::columns(&row, start..chosen.end.min(own.end)).trim_end();
            match lines.last_mut().zip(joint) {
                Some((line, spaces)) if !part.is_empty() => {
                    line.extend([&" ".repeat(spaces), part])
                }
                Some(_) => {}
                None => lines.push(part.to_owned()),
            }
        }
        let margin = |line: &String| line.len() - line.trim_start_matches(' ').len();
        let shared = lines.iter().filter(|line| !line.is_empty()).map(margin).min()?;
        Some(
            lines
                .iter()
                .map(|line| line.get(shared..).unwrap_or_default())
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}
