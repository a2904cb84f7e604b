//! Marks what layout has done to a text, so that a selection can be copied as it was written.
//!
//! A mark is an empty span. It takes no room, and stays with its row when that is indented or filled.

use std::ops::Range;

use ratatui::style::{Modifier, Style};

use super::{Line, Span, width};

/// The row goes on from the one above, and what is left of this is only its margin.
const SEAM: Modifier = Modifier::HIDDEN;
/// After that, one for each space that the break took.
const SPACE: Modifier = Modifier::SLOW_BLINK;
/// The rest of the row is no part of the text.
const END: Modifier = Modifier::RAPID_BLINK;

fn mark(kind: Modifier) -> Span {
    Span::styled("", Style::new().add_modifier(kind))
}

pub(super) fn continued(mut row: Line, spaces: usize) -> Line {
    let marks = [SEAM].into_iter().chain(std::iter::repeat_n(SPACE, spaces));
    row.spans.splice(..0, marks.map(mark));
    row
}

pub(super) fn ended(mut row: Line) -> Line {
    row.push_span(mark(END));
    row
}

/// For a row that has others beside it, and so is copied as it looks.
pub(super) fn unmarked(mut row: Line) -> Line {
    row.spans.retain(|span| !span.content.is_empty());
    row
}

/// The columns that hold a row's own text, and the spaces that join it to the row above, if it is.
pub fn own_text(row: &Line) -> (Range<usize>, Option<usize>) {
    let (mut start, mut column, mut joint) = (0, 0, None);
    for span in &row.spans {
        let is = |kind| span.content.is_empty() && span.style.add_modifier.contains(kind);
        if is(END) {
            break;
        } else if is(SEAM) {
            (start, joint) = (column, Some(0));
        } else if is(SPACE) {
            joint = joint.map(|spaces| spaces + 1);
        }
        column += width(&span.content);
    }
    (start..column, joint)
}
