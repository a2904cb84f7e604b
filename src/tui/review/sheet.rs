//! Scrolls the report, and moves a cursor over those of its rows that lead somewhere.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::Diffs;
use super::report::{self, Row, Target};
use crate::protocol::Review;
use crate::tui::keymap::Action;
use crate::tui::layer::Flow;
use crate::tui::text::{self, Awaited};
use crate::tui::theme::Theme;
use crate::tui::viewport::rows_to_scroll;

#[derive(Default)]
pub struct Sheet {
    pub chosen: Option<Target>,
    /// The choice that the diff beside it was last scrolled to.
    pub followed: Option<Target>,
    pub area: Rect,
    top: usize,
    rows: Vec<Row>,
    /// The width, the theme and the picks that the rows were made for.
    fits: (u16, u64, u64),
    awaited: Awaited,
}

impl Sheet {
    pub fn new(chosen: Option<Target>) -> Self {
        Self { chosen, ..Self::default() }
    }

    /// The review has changed under it.
    pub fn forget(&mut self) {
        self.fits = Default::default();
    }

    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        review: &Review,
        diffs: &Diffs,
        theme: &Theme,
    ) {
        let fits = (area.width, theme.revision, diffs.whole.revision);
        if std::mem::replace(&mut self.fits, fits) != fits || self.awaited.has_news() {
            (self.rows, self.awaited) =
                Awaited::during(|| report::rows(review, diffs, area.width.into(), theme));
        }
        self.area = area;
        self.scroll(0);
        for (y, (line, target)) in (0..area.height).zip(&self.rows[self.top..]) {
            text::put(buf, area, y, line);
            if target.is_some() && *target == self.chosen {
                text::highlight_row(buf, area, y, theme);
            }
        }
    }

    fn in_sight(&self) -> std::ops::Range<usize> {
        self.top..self.rows.len().min(self.top + usize::from(self.area.height))
    }

    pub fn has_more(&self) -> bool {
        self.in_sight().end < self.rows.len()
    }

    pub fn scroll(&mut self, by: isize) {
        let lowest = self.rows.len().saturating_sub(self.area.height.into());
        self.top = self.top.saturating_add_signed(by).min(lowest);
    }

    pub fn click(&mut self, place: Position) {
        let row = self.rows.get(self.top + usize::from(place.y - self.area.y));
        self.chosen = row.and_then(|(_, target)| *target).or(self.chosen);
    }

    pub fn act(&mut self, action: Action) -> Flow {
        match (action, rows_to_scroll(action, self.area.height)) {
            (Action::Up | Action::Down, _) => self.step(action == Action::Down),
            (_, Some(by)) => self.scroll(by),
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    /// To the next target if one is in sight, and else on by a row.
    fn step(&mut self, down: bool) {
        let at =
            self.rows.iter().position(|(_, target)| target.is_some() && *target == self.chosen);
        let next = |sheet: &Self| {
            let ahead = sheet
                .in_sight()
                .filter(|row| at.is_none_or(|at| *row != at && (*row > at) == down));
            let mut targets = ahead.filter_map(|row| sheet.rows[row].1);
            if down { targets.next() } else { targets.next_back() }
        };
        if next(self).is_none() {
            self.scroll(if down { 1 } else { -1 });
        }
        self.chosen = next(self).or(self.chosen);
    }
}
