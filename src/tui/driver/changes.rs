//! Which cells to write to get from one frame to the next.

use ratatui::buffer::{Buffer, Cell};

use crate::tui::text;

/// Terminals disagree on the width of an emoji of several characters. So its place is blanked
/// first, and the rest of its row is written again from the column where it belongs: whatever
/// width the terminal takes, no border moves.
pub fn changes<'a>(shown: &Buffer, next: &'a Buffer) -> Vec<(u16, u16, &'a Cell)> {
    let (columns, mut changes) = (usize::from(next.area.width).max(1), Vec::new());
    let rows = shown.content.chunks(columns).zip(next.content.chunks(columns));
    for (y, (old, new)) in (0..).zip(rows).filter(|(_, (old, new))| old != new) {
        let (mut hidden_until, mut stale_until) = (0, 0);
        for (x, cell) in new.iter().enumerate() {
            let is_due = x < stale_until || *cell != old[x];
            if is_due {
                stale_until = stale_until.max(x + text::width(old[x].symbol()));
            }
            if x < hidden_until {
                continue;
            }
            hidden_until = columns.min(x + text::width(cell.symbol()).max(1));
            if is_due && hidden_until > x + 1 && cell.symbol().chars().nth(1).is_some() {
                changes.extend((x + 1..hidden_until).map(|x| (x as u16, y, &new[x])));
                stale_until = columns;
            }
            changes.extend(is_due.then_some((x as u16, y, cell)));
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU16;

    use ratatui::layout::Rect;
    use ratatui::style::Style;

    use super::super::cells::write_cells;
    use super::*;

    /// The emulator takes `❤️` as one column and the family as six, where we count two for each.
    #[test]
    fn a_border_stays_put_whatever_width_the_terminal_takes() {
        let [rows, columns] = [1, 30].map(|it| NonZeroU16::new(it).unwrap());
        let (mut terminal, mut random) =
            (vt100::Parser::new(rows, columns, 0), fastrand::Rng::with_seed(3));
        let mut shown = Buffer::empty(Rect::new(0, 0, 30, 1));
        for _ in 0..500 {
            let parts = ["a", "b", " ", "時", "🙂", "❤️", "👩‍👩‍👧", "e\u{301}"];
            let row: String =
                (0..random.usize(..9)).map(|_| random.choice(parts).unwrap()).collect();
            let (mut next, mut out) = (Buffer::empty(shown.area), Vec::new());
            next.set_string(0, 0, &row, Style::new());
            next.set_string(18, 0, "│end", Style::new());
            write_cells(&mut out, &changes(&shown, &next)).unwrap();
            terminal.process(&out);
            assert_eq!(terminal.screen().cell(0, 18).unwrap().contents(), "│", "{row}");
            if !row.contains(['❤', '\u{200d}']) {
                let gap = " ".repeat(18 - text::width(&row));
                assert_eq!(terminal.screen().contents().trim_end(), format!("{row}{gap}│end"));
            }
            shown = next;
        }
    }
}
