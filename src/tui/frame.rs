//! The rounded border around panes and pop-ups, with a label at each corner.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::symbols::border;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Widget};

use super::text;
use super::theme::Theme;

#[derive(Default)]
pub struct Frame {
    pub title: Line<'static>,
    /// Top right. The title gives way to it.
    pub status: Line<'static>,
    /// Bottom left. The totals give way to it.
    pub note: Line<'static>,
    /// Bottom right.
    pub totals: Line<'static>,
    pub focused: bool,
}

/// A corner and a space on each side of a label, and some border between two labels.
const TRIM: usize = 4;
const GAP: usize = 3;
/// What is left of a title beside the longest status.
const SHORTEST_TITLE: usize = 10;

impl Frame {
    pub fn titled(title: &str, theme: &Theme) -> Self {
        let title = Line::styled(text::one_line(title), theme.title);
        Self { title, focused: true, ..Self::default() }
    }

    /// The room inside a frame of this size.
    pub fn inner(area: Rect) -> Rect {
        if Self::fits(area) { area.inner(Margin::new(2, 1)) } else { area }
    }

    fn fits(area: Rect) -> bool {
        area.width >= 8 && area.height >= 3
    }

    /// Gives the room inside. Where there would be none, the border is left out.
    pub fn draw(self, area: Rect, buf: &mut Buffer, theme: &Theme) -> Rect {
        if !Self::fits(area) {
            return area;
        }
        // The focus shows in the line's weight too, for screens without colour.
        let (line, style) = match self.focused {
            true => (border::THICK, theme.border_focus),
            false => (border::ROUNDED, theme.border),
        };
        draw_border(line, style, area, buf);
        let room = usize::from(area.width) - TRIM;
        let beside = |other: &Line| room.saturating_sub(other.width() + GAP * other.width().min(1));
        let least = self.title.width().min(SHORTEST_TITLE);
        let status = fit(self.status, room.saturating_sub(least + GAP));
        let title = fit(self.title, beside(&status));
        let note = fit(self.note, room);
        let totals = Some(self.totals).filter(|totals| totals.width() <= beside(&note));
        let bottom = area.bottom() - 1;
        for (label, y, right) in [
            (title, area.y, false),
            (status, area.y, true),
            (note, bottom, false),
            (totals.unwrap_or_default(), bottom, true),
        ] {
            let width = label.width() as u16;
            if width > 0 {
                let x = if right { area.right() - width - 3 } else { area.x + 1 };
                Clear.render(Rect::new(x, y, width + 2, 1), buf);
                text::put(buf, Rect::new(x + 1, y, width, 1), 0, &label);
            }
        }
        Self::inner(area)
    }

    /// The room inside a pop-up that would like this much. It leaves no mere slivers at its sides.
    pub fn pop_up_width(wanted: u16, area: Rect) -> u16 {
        if wanted + 16 <= area.width { wanted } else { area.width.saturating_sub(4) }
    }

    /// Draws it over the upper middle of `area`, with at most this much room inside.
    pub fn pop_up(self, size: (u16, u16), area: Rect, buf: &mut Buffer, theme: &Theme) -> Rect {
        let width = Self::pop_up_width(size.0, area).saturating_add(4).min(area.width);
        let height = size.1.saturating_add(2).min(area.height);
        // The top stays put while a list grows and shrinks.
        let down = (area.height / 6).min(area.height - height);
        let place = Rect::new(area.x + (area.width - width) / 2, area.y + down, width, height);
        self.cover(place, buf, theme)
    }

    /// Draws it over whatever is there.
    pub fn cover(self, area: Rect, buf: &mut Buffer, theme: &Theme) -> Rect {
        for y in area.top()..area.bottom() {
            // A wide character just outside would spill over the border.
            let outside = area.x.checked_sub(1).and_then(|x| buf.cell_mut((x, y)));
            if let Some(cell) = outside.filter(|cell| text::width(cell.symbol()) > 1) {
                cell.set_symbol(" ");
            }
        }
        Clear.render(area, buf);
        self.draw(area, buf, theme)
    }
}

/// A `Block` would visit every cell inside too.
fn draw_border(line: border::Set, style: Style, area: Rect, buf: &mut Buffer) {
    let (left, right, top, bottom) = (area.x, area.right() - 1, area.y, area.bottom() - 1);
    let mut put =
        |x, y, symbol| _ = buf.cell_mut((x, y)).map(|it| it.set_symbol(symbol).set_style(style));
    for x in left + 1..right {
        put(x, top, line.horizontal_top);
        put(x, bottom, line.horizontal_bottom);
    }
    for y in top + 1..bottom {
        put(left, y, line.vertical_left);
        put(right, y, line.vertical_right);
    }
    put(left, top, line.top_left);
    put(right, top, line.top_right);
    put(left, bottom, line.bottom_left);
    put(right, bottom, line.bottom_right);
}

fn fit(label: Line<'static>, width: usize) -> Line<'static> {
    if width < 2 { Line::default() } else { text::fit(label, width as _) }
}

/// Draws lines from the top of `area`, as many as fit.
pub fn put_lines<'a>(
    buf: &mut Buffer,
    area: Rect,
    lines: impl IntoIterator<Item = &'a Line<'static>>,
) {
    for (row, line) in (0..area.height).zip(lines) {
        text::put(buf, area, row, line);
    }
}

/// Splits off the first rows, or as many as there are.
pub fn split_top(area: Rect, rows: u16) -> (Rect, Rect) {
    let rows = rows.min(area.height);
    (Rect { height: rows, ..area }, Rect { y: area.y + rows, height: area.height - rows, ..area })
}

pub fn split_bottom(area: Rect, rows: u16) -> (Rect, Rect) {
    split_top(area, area.height.saturating_sub(rows))
}

pub fn split_left(area: Rect, columns: u16) -> (Rect, Rect) {
    let width = columns.min(area.width);
    (Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area })
}

/// The first row to show of a list, moved from `top` only as far as keeps `chosen` in view.
pub fn scrolled(top: usize, chosen: usize, length: usize, rows: u16) -> usize {
    let rows = usize::from(rows.max(1));
    top.min(length.saturating_sub(rows)).clamp((chosen + 1).saturating_sub(rows), chosen)
}
