//! The rows of the review's diff: headings, lines, and the findings and comments under them.

use std::collections::HashMap;
use std::path::PathBuf;

use ratatui::style::Style;

use super::changes::Changes;
use crate::protocol::{Comment, LineKind};
use crate::tui::text::{self, Awaited, DiffRow, Line, Span};
use crate::tui::theme::{Theme, glyph};
use crate::tui::viewport::{Pieces, Rows};

/// Lines are laid out this many at a time.
const BATCH: usize = 32;
/// The report has the whole of a longer finding.
const FINDING_ROWS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    pub file: usize,
    /// Absent for a file's heading.
    pub hunk: Option<usize>,
    /// Absent for either heading.
    pub step: Option<DiffRow>,
}

/// An empty comment on a line of the entry's hunk.
pub fn place(changes: &Changes, entry: &Entry, line: usize) -> Option<Comment> {
    let file = &changes.files[entry.file];
    let line = &file.patches[entry.hunk?].lines[line];
    let number = if line.kind == LineKind::Removed { line.old } else { line.new };
    Some(Comment {
        path: file.change.path.clone(),
        line: number,
        code: line.text.clone(),
        text: String::new(),
    })
}

pub struct Layout<'a> {
    pub entries: &'a [Entry],
    pub cache: &'a mut HashMap<usize, (Awaited, Rows)>,
    pub changes: &'a Changes,
    pub theme: &'a Theme,
    pub room: usize,
}

impl Layout<'_> {
    fn heading(&self, entry: Entry) -> Rows {
        let (theme, file) = (self.theme, &self.changes.files[entry.file]);
        let Some(hunk) = entry.hunk else {
            let line = text::fill(
                self.changes.file_line(entry.file, self.room, theme),
                self.room,
                theme.surface,
            );
            return (entry.file > 0).then(Line::default).into_iter().chain([line]).collect();
        };
        let left_out = match (file.taken[hunk], self.changes.in_place) {
            (true, _) => "",
            (false, true) => ", to be reverted",
            (false, false) => ", left out",
        };
        let title = format!("hunk {} of {}{left_out} ", hunk + 1, file.patches.len());
        let mut line = Line::from_iter([
            self.changes.tick(&file.taken[hunk..=hunk], theme),
            Span::styled(title, theme.muted),
        ]);
        line.push_span(Span::styled(
            "╌".repeat(self.room.saturating_sub(line.width())),
            theme.faint,
        ));
        [line].into()
    }

    fn remark(&self, row: Line, style: Style) -> Line {
        let bar = Span::styled(format!("    {} ", glyph::BAR), style);
        text::fill(text::indent(row, bar), self.room, self.theme.surface)
    }

    fn findings(&self, file: usize, hunk: usize, line: usize) -> Vec<Line> {
        let Some(opinion) = &self.changes.opinion else { return Vec::new() };
        let (theme, file) = (self.theme, &self.changes.files[file]);
        let line = &file.patches[hunk].lines[line];
        let is_here = |(path, number): &(PathBuf, u32)| {
            line.kind != LineKind::Removed && (path, *number) == (&file.change.path, line.new)
        };
        let (name, mut rows) = (format!("{} ", opinion.reviewer), Vec::new());
        for finding in opinion.findings.iter().filter(|it| it.place.as_ref().is_some_and(is_here)) {
            let room = self.room.saturating_sub(6 + name.len());
            let mut said = text::markdown(&finding.text, room, theme);
            said.retain(|row| row.width() > 0);
            if said.len() > FINDING_ROWS {
                said.truncate(FINDING_ROWS - 1);
                said.push(Line::styled("… the report has the rest", theme.muted));
            }
            let margins =
                [name.clone()].into_iter().chain(std::iter::repeat(" ".repeat(name.len())));
            rows.extend(said.into_iter().zip(margins).map(|(row, margin)| {
                let row = text::indent(row, Span::styled(margin, theme.agent(opinion.reviewer)));
                self.remark(row, theme.warning)
            }));
        }
        rows
    }

    /// Lays out the lines from `index` on that are in its hunk and its batch.
    fn lay_out(&mut self, index: usize, entry: Entry, hunk: usize) {
        let (theme, file) = (self.theme, &self.changes.files[entry.file]);
        let batch = (index / BATCH * BATCH..)
            .zip(self.entries.iter().skip(index / BATCH * BATCH))
            .take(BATCH);
        let batch = batch.filter(|(_, it)| (it.file, it.hunk) == (entry.file, entry.hunk));
        let (indices, steps): (Vec<usize>, Vec<DiffRow>) =
            batch.filter_map(|(at, it)| Some((at, it.step?))).unzip();
        let (rows, awaited) = Awaited::during(|| file.patches[hunk].rows(&steps, self.room, theme));
        for ((index, step), mut rows) in indices.into_iter().zip(steps).zip(rows) {
            if !file.taken[hunk] {
                rows.iter_mut()
                    .flat_map(|row| &mut row.spans)
                    .for_each(|span| span.style = theme.muted);
            }
            rows.extend(step.lines().flat_map(|line| self.findings(entry.file, hunk, line)));
            let places = step.lines().filter_map(|line| place(self.changes, &entry, line));
            for comment in places.filter_map(|place| self.changes.comment_at(&place)) {
                let said = text::plain(&comment.text, theme.text, self.room.saturating_sub(6));
                rows.extend(said.into_iter().map(|row| self.remark(row, theme.review)));
            }
            self.cache.insert(index, (awaited, rows.into()));
        }
    }
}

impl Pieces for Layout<'_> {
    type Key = usize;

    fn last(&self) -> Option<usize> {
        self.entries.len().checked_sub(1)
    }

    fn before(&self, key: usize) -> Option<usize> {
        key.checked_sub(1)
    }

    fn after(&self, key: usize) -> Option<usize> {
        Some(key + 1).filter(|next| *next < self.entries.len())
    }

    fn rows(&mut self, key: usize) -> Rows {
        match self.entries.get(key) {
            Some(&entry @ Entry { hunk: Some(hunk), step: Some(_), .. }) => {
                if self.cache.get(&key).is_none_or(|(awaited, _)| awaited.has_news()) {
                    self.lay_out(key, entry, hunk);
                }
                self.cache.get(&key).map(|(_, rows)| rows.clone()).unwrap_or_default()
            }
            Some(entry) => self.heading(*entry),
            None => Rows::default(),
        }
    }
}
