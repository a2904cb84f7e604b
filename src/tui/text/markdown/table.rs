//! Lays out tables: as a grid where that fits, and else as one record after another.

use pulldown_cmark::Alignment;
use ratatui::style::Style;

use crate::tui::text::line::line_width;
use crate::tui::text::seam::unmarked;
use crate::tui::text::{Line, Span, fill, indent, wrap};
use crate::tui::theme::Theme;

const DIVIDER: &str = " │ ";
const DIVIDER_WIDTH: usize = 3;
/// A column that has to wrap gets at least this.
const NARROWEST: usize = 8;

pub struct Table {
    alignments: Vec<Alignment>,
    /// Row after row, the header first.
    pub cells: Vec<Line>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn rows(&self, room: usize, theme: &Theme) -> Vec<Line> {
        let Some(widths) = self.widths(room) else { return self.records(room, theme) };
        let levels: Vec<Vec<Line>> = self
            .cells
            .chunks(widths.len())
            .map(|cells| self.level(cells, &widths, theme))
            .collect();
        let rule: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
        let rule = Line::from(Span::styled(rule.join("─┼─"), theme.faint));
        // Once cells wrap, only a rule shows where a row ends.
        let ruled = levels.iter().any(|level| level.len() > 1);
        let mut rows = Vec::new();
        for (index, level) in levels.into_iter().enumerate() {
            rows.extend((index == 1 || ruled && index > 1).then(|| rule.clone()));
            rows.extend(level);
        }
        rows
    }

    /// Narrow columns keep their width, and the others share the rest.
    fn widths(&self, room: usize) -> Option<Vec<usize>> {
        let columns = self.alignments.len();
        let widest = |column| self.cells.iter().skip(column).step_by(columns).map(line_width).max();
        let mut widths: Vec<usize> =
            (0..columns).map(|it| widest(it).unwrap_or(0).max(1)).collect();
        let mut left = room.checked_sub(columns.checked_sub(1)? * DIVIDER_WIDTH)?;
        let mut order: Vec<usize> = (0..columns).collect();
        order.sort_by_key(|column| widths[*column]);
        for (done, column) in order.into_iter().enumerate() {
            let share = left / (columns - done);
            if share < widths[column].min(NARROWEST) {
                return None;
            }
            widths[column] = widths[column].min(share);
            left -= widths[column];
        }
        Some(widths)
    }

    fn level(&self, cells: &[Line], widths: &[usize], theme: &Theme) -> Vec<Line> {
        let cells: Vec<Vec<Line>> =
            cells.iter().zip(widths).map(|(cell, width)| wrap(cell.clone(), *width)).collect();
        let row = |row: usize| {
            let mut line = Line::default();
            for (column, cell) in cells.iter().enumerate() {
                let text = unmarked(cell.get(row).cloned().unwrap_or_default());
                let spare = widths[column].saturating_sub(line_width(&text));
                let before = match self.alignments[column] {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                line.spans.extend((column > 0).then(|| Span::styled(DIVIDER, theme.faint)));
                line.spans.extend(fill(
                    indent(text, " ".repeat(before)),
                    widths[column],
                    Style::new(),
                ));
            }
            line
        };
        (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
    }

    fn records(&self, room: usize, theme: &Theme) -> Vec<Line> {
        let mut records = self.cells.chunks(self.alignments.len().max(1));
        let header = records.next().unwrap_or_default();
        let mut rows = Vec::new();
        for record in records {
            rows.extend(
                (!rows.is_empty()).then(|| Span::styled("─".repeat(room), theme.faint).into()),
            );
            for (name, cell) in header.iter().zip(record) {
                let spans = name.iter().cloned().chain([": ".into()]).chain(cell.iter().cloned());
                rows.extend(wrap(spans.collect(), room));
            }
        }
        rows
    }
}
