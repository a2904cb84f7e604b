//! Highlighted code.

use ratatui::style::Style;

use super::highlight::{RUN_LINES, colour};
use super::seam::ended;
use super::wrap::fold;
use super::{Line, Span, clean, fill, indent, width};
use crate::tui::theme::Theme;

/// `language` is a name, an extension or a path.
pub fn code(text: &str, language: &str, room: usize, theme: &Theme) -> Vec<Line> {
    let text = clean(text);
    let lines: Vec<&str> = text.lines().collect();
    code_rows(&lines, 0..lines.len(), language, room, theme).concat()
}

/// The rows of each line in `range` of a longer text, which must be clean.
pub fn code_rows(
    lines: &[impl AsRef<str>],
    range: std::ops::Range<usize>,
    language: &str,
    room: usize,
    theme: &Theme,
) -> Vec<Vec<Line>> {
    let runs = (range.start / RUN_LINES * RUN_LINES..range.end).step_by(RUN_LINES);
    let coloured = runs.flat_map(|start| {
        let run = &lines[start..range.end.min(start + RUN_LINES)];
        let run: Vec<&str> = run.iter().map(AsRef::as_ref).collect();
        colour(language, &run, range.start.saturating_sub(start), theme)
    });
    coloured.map(|line| fold(line, room)).collect()
}

/// A row of a Markdown code block, whose text is two cells narrower than `room`.
pub(super) fn on_slab(row: Line, room: usize, theme: &Theme) -> Line {
    fill(indent(row, " "), room, theme.surface)
}

/// The first row of such a block also names its language, if there is room beside the code.
pub(super) fn labelled(row: Line, language: &str, room: usize, theme: &Theme) -> Line {
    let room = room.saturating_sub(2);
    if row.width() + language.len() + 2 > room {
        return row;
    }
    let mut row = fill(ended(row), room - width(language), Style::new());
    row.push_span(Span::styled(language.to_owned(), theme.muted));
    row
}
