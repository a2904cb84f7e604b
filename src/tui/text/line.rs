//! Measuring, cutting and drawing single lines, by terminal cells and whole graphemes.

use std::ops::Range;

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;

use super::{Line, Span, one_line};
use crate::tui::theme::{Theme, glyph};

const ELLIPSIS: &str = "…";

/// Each grapheme's offset and width, counted as the buffer counts them.
pub fn cells(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let (ascii, other) = if text.is_ascii() { (text, "") } else { ("", text) };
    let wide = |it: &str| if it.contains(char::is_control) { 0 } else { it.cell_width().into() };
    let graphemes = other.grapheme_indices(true).map(move |(at, it)| (at, wide(it)));
    (0..ascii.len()).map(|at| (at, 1)).chain(graphemes)
}

pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { cells(text).map(|(_, width)| width).sum() }
}

pub(super) fn line_width(line: &Line) -> usize {
    line.spans.iter().map(|span| width(&span.content)).sum()
}

/// How many bytes fit.
fn fitting(text: &str, room: usize) -> usize {
    let mut used = 0;
    let overflow = cells(text).find(|(_, width)| {
        used += width;
        used > room
    });
    overflow.map_or(text.len(), |(at, _)| at)
}

/// Cleaned and on one line, with an ellipsis where it is too long.
pub fn cut(text: &str, room: usize) -> String {
    let mut text = one_line(text);
    if fitting(&text, room) < text.len() {
        text.truncate(fitting(&text, room.saturating_sub(1)));
        text.push_str(if room > 0 { ELLIPSIS } else { "" });
    }
    text
}

/// Like [`cut`], but keeps the end, which is the telling part of a path.
pub fn cut_start(text: &str, room: usize) -> String {
    let text = one_line(text);
    let mut left = width(&text);
    if left <= room {
        return text;
    }
    let kept = cells(&text).find(|(_, width)| {
        left -= width;
        left + width < room
    });
    let end = kept.map_or("", |(at, _)| &text[at..]);
    if room > 0 { format!("{ELLIPSIS}{end}") } else { String::new() }
}

/// The spans of a byte range of the line's text.
pub(super) fn slice(line: &Line, range: Range<usize>) -> Line {
    let mut start = 0;
    let spans = line.spans.iter().filter_map(|span| {
        let (from, length) = (start, span.content.len());
        start += length;
        let part = range.start.saturating_sub(from)..range.end.saturating_sub(from).min(length);
        let text = span.content.get(part).filter(|text| !text.is_empty())?;
        Some(Span::styled(text.to_owned(), span.style))
    });
    Line { spans: spans.collect(), style: line.style, alignment: None }
}

pub(super) fn text_of(line: &Line) -> String {
    line.spans.iter().map(|span| &*span.content).collect()
}

pub fn fit(line: Line, room: usize) -> Line {
    if line_width(&line) <= room {
        return line;
    }
    let mut kept = slice(&line, 0..fitting(&text_of(&line), room.saturating_sub(1)));
    if room > 0 {
        let style = kept.spans.last().map(|span| span.style).unwrap_or_default();
        kept.push_span(Span::styled(ELLIPSIS, style));
    }
    kept
}

/// `right` ends at the edge. `left` gives way first, but keeps at least half of the room.
pub fn spread(left: Line, right: Line, room: usize) -> Line {
    let right = fit(right, room.saturating_sub((line_width(&left) + 1).min(room / 2)));
    let taken = line_width(&right);
    if taken == 0 {
        return fit(left, room);
    }
    let mut line = fit(left, room.saturating_sub(taken + 1));
    line.push_span(" ".repeat(room.saturating_sub(line_width(&line) + taken)));
    line.spans.extend(right.spans.into_iter().map(|span| under(right.style, span)));
    line
}

fn under(ground: Style, span: Span) -> Span {
    Span { style: ground.patch(span.style), ..span }
}

/// Padded to `room`, on a ground that lies under its own styles.
pub fn fill(mut line: Line, room: usize, ground: Style) -> Line {
    line.push_span(" ".repeat(room.saturating_sub(line_width(&line))));
    line.spans.into_iter().map(|span| under(ground.patch(line.style), span)).collect()
}

pub fn indent(mut line: Line, margin: impl Into<Span>) -> Line {
    line.spans.insert(0, margin.into());
    line
}

/// Draws a line on one row of `area`, clipped to it. The line's own style fills the row.
pub fn put(buffer: &mut Buffer, area: Rect, row: u16, line: &ratatui::text::Line) {
    let area = area.intersection(buffer.area);
    if row >= area.height || area.width == 0 {
        return;
    }
    let (mut x, y) = (area.x, area.y + row);
    let start = buffer.index_of(x, y);
    if line.style != Style::new() {
        buffer.set_style(Rect { y, height: 1, ..area }, line.style);
    }
    for span in &line.spans {
        let (text, room) = (&*span.content, usize::from(area.right() - x));
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            let (start, length) = (start + usize::from(x - area.x), text.len().min(room));
            let is_styled = span.style != Style::new();
            for (at, cell) in buffer.content[start..start + length].iter_mut().enumerate() {
                let symbol = &text[at..=at];
                // Most are blanks over blanks.
                if cell.symbol() != symbol {
                    cell.set_symbol(symbol);
                }
                if is_styled {
                    cell.set_style(span.style);
                }
            }
            x += length as u16;
        } else {
            x = buffer.set_stringn(x, y, super::clean(text), room, span.style).0;
        }
    }
}

/// The part of `text` that stands in these columns.
pub fn columns(text: &str, range: Range<usize>) -> &str {
    &text[fitting(text, range.start)..fitting(text, range.end.max(range.start))]
}

/// Marks a row of `area` as the chosen one: a tint, and a bar in the padding to its left.
pub fn highlight_row(buffer: &mut Buffer, area: Rect, row: u16, theme: &Theme) {
    buffer.set_style(Rect { y: area.y + row, height: 1, ..area }, theme.selection);
    mark_row(buffer, area, row, theme);
}

pub fn mark_row(buffer: &mut Buffer, area: Rect, row: u16, theme: &Theme) {
    if let Some(cell) = area.x.checked_sub(1).and_then(|x| buffer.cell_mut((x, area.y + row))) {
        cell.set_symbol(glyph::BAR).set_style(theme.accent);
    }
}
