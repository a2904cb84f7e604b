//! Breaking long lines.

use std::ops::Range;

use ratatui::style::Style;

use super::line::{cells, line_width, slice, text_of};
use super::seam::continued;
use super::{Line, Span, clean, indent, width};

/// Breaks between words where it can. There is always at least one row.
pub fn wrap(line: Line, room: usize) -> Vec<Line> {
    if line_width(&line) <= room {
        return vec![line];
    }
    let mut above = None;
    let cut = |row: Range<usize>| match above.replace(row.end) {
        Some(end) => continued(slice(&line, row.clone()), row.start - end),
        None => slice(&line, row),
    };
    rows(&text_of(&line), room.max(1)).into_iter().map(cut).collect()
}

/// For code: what is carried over to the next row keeps the line's indentation.
pub(super) fn fold(line: Line, room: usize) -> Vec<Line> {
    if line_width(&line) <= room {
        return vec![line];
    }
    let text = text_of(&line);
    let margin = (text.len() - text.trim_start_matches(' ').len()).min(room / 3);
    let rows = wrap(slice(&line, margin..text.len()), room - margin).into_iter();
    rows.map(|row| indent(row, " ".repeat(margin))).collect()
}

/// Wraps `line` beside a mark that only its first row shows.
pub fn hang(mark: Span, line: Line, room: usize) -> Vec<Line> {
    let margin = width(&mark.content);
    let mut mark = Some(mark);
    let rows = wrap(line, room.saturating_sub(margin)).into_iter();
    rows.map(|row| indent(row, mark.take().unwrap_or_else(|| " ".repeat(margin).into()))).collect()
}

pub fn plain(text: &str, style: Style, room: usize) -> Vec<Line> {
    let text = clean(text);
    text.lines().flat_map(|line| wrap(Span::styled(line.to_owned(), style).into(), room)).collect()
}

fn rows(text: &str, room: usize) -> Vec<Range<usize>> {
    let trimmed = |row: Range<usize>| row.start..row.start + text[row].trim_end().len();
    let mut rows = Vec::new();
    let (mut start, mut used) = (0, 0);
    // The last place where this row may break, and the cells before it.
    let mut gap: Option<(usize, usize)> = None;
    let (mut after_gap, mut has_word) = (false, false);
    for (at, wide) in cells(text) {
        let space = text.as_bytes()[at] == b' ';
        if !space {
            // Scripts with wide letters put no spaces between words.
            if has_word && (after_gap || wide > 1) {
                gap = Some((at, used));
            }
            while used + wide > room && at > start {
                let (end, before) = gap.take().unwrap_or((at, used));
                rows.push(trimmed(start..end));
                (start, used) = (end, used - before);
            }
            has_word = true;
        }
        after_gap = space || wide > 1;
        used += wide;
    }
    rows.push(trimmed(start..text.len()));
    rows
}
