//! A text box with readline's keys and undo, in which a long paste is one short label.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::Widget;
use tui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::layer::Input;
use super::theme::Theme;
use crate::protocol::count;

/// A paste past either size is shown as a label.
const PASTE_LINES: usize = 12;
const PASTE_BYTES: usize = 2000;
/// So is any text past this, since the box wraps all that it holds at each key.
const SHOWN_BYTES: usize = 16 * 1024;
const UNDO_STEPS: usize = 1000;

pub struct Field {
    area: TextArea<'static>,
    multiline: bool,
    /// Shown while it is empty.
    pub placeholder: String,
    /// Each label, and the text that it stands for.
    pastes: Vec<(String, String)>,
    /// The width that the text was last wrapped to.
    width: u16,
}

impl Field {
    /// One line, which scrolls sideways.
    pub fn line(placeholder: impl Into<String>) -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_cursor_style(Style::new());
        area.set_max_histories(UNDO_STEPS);
        let placeholder = placeholder.into();
        Self { area, multiline: false, placeholder, pastes: Vec::new(), width: 0 }
    }

    pub fn wrapping(placeholder: impl Into<String>) -> Self {
        let mut field = Self { multiline: true, ..Self::line(placeholder) };
        field.area.set_wrap_mode(WrapMode::WordOrGlyph);
        field
    }

    pub fn secret(placeholder: impl Into<String>) -> Self {
        let mut field = Self::line(placeholder);
        field.area.set_mask_char('*');
        field
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// With every paste in its place.
    pub fn text(&self) -> String {
        let shown = self.area.lines().join("\n");
        let (mut whole, mut rest) = (String::new(), shown.as_str());
        let first = |rest: &str| {
            let found = self.pastes.iter().filter_map(|paste| Some((rest.find(&paste.0)?, paste)));
            found.min_by_key(|(at, _)| *at)
        };
        while let Some((at, (label, text))) = first(rest) {
            whole.extend([&rest[..at], text]);
            rest = &rest[at + label.len()..];
        }
        whole + rest
    }

    /// Undo brings back what it replaces.
    pub fn set_text(&mut self, text: &str) {
        self.area.select_all();
        self.area.delete_char();
        self.area.cancel_selection();
        self.insert(text, text.len() > SHOWN_BYTES);
    }

    /// The cursor's line, as far as the cursor.
    pub fn before_cursor(&self) -> &str {
        self.around_cursor().0
    }

    /// As it is shown.
    pub fn first_line(&self) -> &str {
        &self.area.lines()[0]
    }

    pub fn is_on_first_line(&self) -> bool {
        self.area.cursor().0 == 0
    }

    fn around_cursor(&self) -> (&str, &str) {
        let DataCursor(row, column) = self.area.cursor();
        let line = &self.area.lines()[row];
        line.split_at(line.char_indices().nth(column).map_or(line.len(), |(at, _)| at))
    }

    /// Replaces this many characters before the cursor.
    pub fn replace_back(&mut self, characters: usize, with: &str) {
        self.repeat(characters, CursorMove::Back);
        self.area.delete_str(characters);
        self.insert(with, false);
    }

    pub fn new_line(&mut self) {
        self.insert("\n", false);
    }

    /// False on the first or last row, where there is nowhere to go.
    pub fn move_row(&mut self, up: bool) -> bool {
        let before = self.area.screen_cursor().row;
        self.area.move_cursor(if up { CursorMove::Up } else { CursorMove::Down });
        self.area.screen_cursor().row != before
    }

    /// Whether the text changed.
    pub fn input(&mut self, input: &Input) -> bool {
        match input {
            Input::Key(key) => self.key(*key),
            Input::Paste(text) => {
                let lines = text.split(['\n', '\r']).count();
                self.insert(text, text.len() > PASTE_BYTES || self.multiline && lines > PASTE_LINES)
            }
            Input::Mouse(_) => false,
        }
    }

    fn key(&mut self, mut key: KeyEvent) -> bool {
        const CTRL: KeyModifiers = KeyModifiers::CONTROL;
        const NONE: KeyModifiers = KeyModifiers::NONE;
        // With Shift, the arrows would start a selection that nothing shows.
        key.modifiers -= KeyModifiers::SHIFT;
        let (before, after) = self.around_cursor();
        let label = self.pastes.iter().map(|(label, _)| label.as_str());
        let back = label.clone().find(|label| before.ends_with(label));
        let back = back.or(before.graphemes(true).next_back()).map_or(1, |it| it.chars().count());
        let on = label.clone().find(|label| after.starts_with(label));
        let on = on.or(after.graphemes(true).next()).map_or(1, |it| it.chars().count());
        match (key.code, key.modifiers) {
            (KeyCode::Left, NONE) | (KeyCode::Char('b'), CTRL) => {
                self.repeat(back, CursorMove::Back)
            }
            (KeyCode::Right, NONE) | (KeyCode::Char('f'), CTRL) => {
                self.repeat(on, CursorMove::Forward)
            }
            (KeyCode::Backspace, NONE) | (KeyCode::Char('h'), CTRL) if back > 1 => {
                self.replace_back(back, "");
                true
            }
            (KeyCode::Delete, NONE) | (KeyCode::Char('d'), CTRL) => self.area.delete_str(on),
            (KeyCode::Char('u'), CTRL) => self.area.delete_line_by_head(),
            // Terminals send Ctrl+_ and Ctrl+/ as Ctrl+7, and Ctrl+^ as Ctrl+6.
            (KeyCode::Char('_' | '/' | '7'), CTRL) => self.area.undo(),
            (KeyCode::Char('^' | '6'), CTRL) => self.area.redo(),
            (KeyCode::Char('j' | 'm' | 'r' | 'v' | 'x'), CTRL) => false,
            (KeyCode::Enter | KeyCode::Tab | KeyCode::PageUp | KeyCode::PageDown, _) => false,
            (KeyCode::Char(c), _) if c.is_control() => false,
            _ => self.area.input(key),
        }
    }

    fn repeat(&mut self, times: usize, step: CursorMove) -> bool {
        (0..times).for_each(|_| self.area.move_cursor(step));
        false
    }

    fn insert(&mut self, text: &str, folded: bool) -> bool {
        let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
        if !self.multiline {
            text = text.trim_matches('\n').replace(['\n', '\t'], " ");
        }
        if !folded {
            text.retain(|c| !c.is_control() || c == '\n' || c == '\t');
            return self.area.insert_str(text);
        }
        let size = match text.lines().count() {
            0 | 1 => count(text.chars().count(), "character"),
            lines => count(lines, "line"),
        };
        let label = format!("[paste {}: {size}]", self.pastes.len() + 1);
        self.area.insert_str(&label);
        self.pastes.push((label, text));
        true
    }

    /// How many rows it fills at this width, up to `most`.
    pub fn height(&mut self, width: u16, most: u16) -> u16 {
        if width != self.width {
            let probe = Rect::new(0, 0, width, most.max(1));
            self.render(probe, &mut Buffer::empty(probe));
        }
        let start = |row: u16| self.area.screen_to_data(row.into(), 0);
        (1..most).find(|&row| start(row) == start(row - 1)).unwrap_or(most)
    }

    /// Gives the insertion point, for the terminal's own cursor.
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme) -> Option<Position> {
        let area = area.intersection(buf.area);
        if area.is_empty() {
            return None;
        }
        self.area.set_style(theme.text);
        self.render(area, buf);
        if self.is_empty() {
            buf.set_stringn(area.x, area.y, &self.placeholder, area.width.into(), theme.muted);
        }
        let (cursor, (top, left)) = (self.area.screen_cursor(), self.area.scroll_offset());
        let column = if self.multiline {
            // The box adds up the widths of characters, which is too much for a joined emoji.
            let start = self.area.screen_to_data(cursor.row, 0).1;
            self.before_cursor().chars().skip(start).collect::<String>().width().min(cursor.col)
        } else {
            cursor.col.saturating_sub(left.into())
        };
        let x = column.min(usize::from(area.width) - 1) as u16;
        let y = cursor.row.saturating_sub(top.into()).min(usize::from(area.height) - 1) as u16;
        Some(Position::new(area.x + x, area.y + y))
    }

    fn render(&mut self, area: Rect, buf: &mut Buffer) {
        self.width = area.width;
        // The last column is the cursor's, after a full row.
        let area = Rect { width: area.width.saturating_sub(self.multiline.into()), ..area };
        self.area.render(area, buf);
        let (top, left) = self.area.scroll_offset();
        let start = |row: usize| self.area.screen_to_data(row, 0);
        let last = usize::from(top + area.height).saturating_sub(1);
        let spare = (top > 0 && start(last) == start(last - 1)) || (left > 0 && self.fits(area));
        if spare {
            // The box never scrolls back by itself when its text shrinks.
            let DataCursor(row, column) = self.area.cursor();
            self.area.scroll((-i16::MAX, -i16::MAX));
            self.area.move_cursor(CursorMove::Jump(row as u16, column as u16));
            ratatui::widgets::Clear.render(area, buf);
            self.area.render(area, buf);
        }
    }

    fn fits(&self, area: Rect) -> bool {
        self.area.lines()[0].width() < area.width.into()
    }
}
