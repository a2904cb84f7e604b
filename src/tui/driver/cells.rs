//! Writes cells. The first 16 colours get the short codes, which are all that some terminals know.

use std::io::{self, Write};

use ratatui::buffer::Cell;
use ratatui::style::{Color, Modifier};

const ATTRIBUTES: [(Modifier, u8); 6] = [
    (Modifier::BOLD, 1),
    (Modifier::DIM, 2),
    (Modifier::ITALIC, 3),
    (Modifier::UNDERLINED, 4),
    (Modifier::REVERSED, 7),
    (Modifier::CROSSED_OUT, 9),
];

/// The terminal has the default style before and after.
pub fn write_cells(out: &mut Vec<u8>, cells: &[(u16, u16, &Cell)]) -> io::Result<()> {
    let (mut pen, mut cursor) = ((Color::Reset, Color::Reset, Modifier::empty()), None);
    for &(x, y, cell) in cells {
        if cursor.replace((x + 1, y)) != Some((x, y)) {
            write!(out, "\x1b[{};{}H", y + 1, x + 1)?;
        }
        let style = (cell.fg, cell.bg, cell.modifier);
        if std::mem::replace(&mut pen, style) != style {
            out.extend(b"\x1b[0");
            for (_, code) in ATTRIBUTES.iter().filter(|(it, _)| cell.modifier.contains(*it)) {
                write!(out, ";{code}")?;
            }
            write_colour(out, cell.fg, 30)?;
            write_colour(out, cell.bg, 40)?;
            out.push(b'm');
        }
        out.extend(cell.symbol().as_bytes());
    }
    out.write_all(b"\x1b[0m")
}

/// `black` is the code of the first colour. Themes give none by its name.
fn write_colour(out: &mut Vec<u8>, colour: Color, black: u8) -> io::Result<()> {
    match colour {
        Color::Indexed(index @ ..8) => write!(out, ";{}", black + index),
        Color::Indexed(index @ ..16) => write!(out, ";{}", black + 60 + index - 8),
        Color::Indexed(index) => write!(out, ";{};5;{index}", black + 8),
        Color::Rgb(r, g, b) => write!(out, ";{};2;{r};{g};{b}", black + 8),
        _ => Ok(()),
    }
}
