//! A pop-up that asks for some text.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::tui::context::Context;
use crate::tui::field::Field;
use crate::tui::frame::{Frame, put_lines, split_bottom, split_top};
use crate::tui::keymap::{Action, Scope};
use crate::tui::layer::{Flow, Hint, Input, Layer};
use crate::tui::text;

const WIDTH: u16 = 64;

/// An error keeps the pop-up open, and is shown in it.
type Taker = Box<dyn FnMut(String, &mut Context) -> Result<(), String>>;

pub struct Prompt {
    title: String,
    about: String,
    field: Field,
    error: String,
    take: Taker,
    on_cancel: fn(&mut Context),
    /// At the bottom, since the text is about what lies beneath, which has to stay readable.
    is_docked: bool,
}

impl Prompt {
    pub fn new(
        title: impl Into<String>,
        field: Field,
        take: impl FnMut(String, &mut Context) -> Result<(), String> + 'static,
    ) -> Self {
        let (about, error) = (String::new(), String::new());
        Self {
            title: title.into(),
            about,
            field,
            error,
            take: Box::new(take),
            on_cancel: |_| {},
            is_docked: false,
        }
    }

    /// Takes any text, also of several lines.
    pub fn text(
        title: impl Into<String>,
        initial: &str,
        take: impl Fn(String, &mut Context) + 'static,
    ) -> Self {
        let mut field = Field::wrapping("");
        field.set_text(initial);
        let take = move |text, cx: &mut Context| {
            take(text, cx);
            Ok(())
        };
        Self { is_docked: true, ..Self::new(title, field, take) }
    }

    pub fn on_cancel(self, on_cancel: fn(&mut Context)) -> Self {
        Self { on_cancel, ..self }
    }

    /// A few words above the box.
    pub fn about(self, about: impl Into<String>) -> Self {
        Self { about: about.into(), ..self }
    }
}

impl Layer for Prompt {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Form]
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let theme = &cx.theme;
        let width = if self.is_docked {
            Frame::inner(area).width
        } else {
            Frame::pop_up_width(WIDTH, area)
        };
        let lines = |text: &str, style| match text {
            "" => Vec::new(),
            _ => text::plain(text, style, width.into()),
        };
        let (mut about, error) = (lines(&self.about, theme.muted), lines(&self.error, theme.error));
        about.truncate(usize::from(area.height / 2));
        let above = about.len() as u16 + u16::from(!about.is_empty());
        let height = above + self.field.height(width, 8) + error.len() as u16;
        let frame = Frame::titled(&self.title, theme);
        let inner = match self.is_docked {
            true => frame.cover(split_bottom(area, height + 2).1, buf, theme),
            false => frame.pop_up((width, height), area, buf, theme),
        };
        let (top, rest) = split_top(inner, above);
        let (middle, bottom) = split_bottom(rest, error.len() as u16);
        put_lines(buf, top, &about);
        put_lines(buf, bottom, &error);
        cx.cursor = self.field.draw(middle, buf, theme);
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        match action {
            Action::Confirm => match (self.take)(self.field.text().trim().to_owned(), cx) {
                Ok(()) => return Flow::Close,
                Err(error) => self.error = error,
            },
            Action::FormNewLine => self.field.new_line(),
            Action::NextItem => _ = self.field.move_row(false),
            Action::PreviousItem => _ = self.field.move_row(true),
            Action::Back => {
                (self.on_cancel)(cx);
                return Flow::Close;
            }
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn input(&mut self, input: &Input, _cx: &mut Context) -> Flow {
        if self.field.input(input) {
            self.error.clear();
        }
        Flow::Handled
    }

    fn hints(&self, _cx: &Context) -> Vec<Hint> {
        vec![(Action::Confirm, "done"), (Action::Back, "cancel")]
    }

    fn is_popup(&self) -> bool {
        true
    }

    fn dims(&self) -> bool {
        !self.is_docked
    }
}
