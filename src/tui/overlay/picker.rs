//! A pop-up list to choose from: narrowed by typing, or a short menu chosen from by number.

use crossterm::event::{KeyCode, MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::Item;
use crate::tui::context::{Context, Job};
use crate::tui::field::Field;
use crate::tui::frame::{Frame, put_lines, scrolled, split_left, split_top};
use crate::tui::fuzzy::Fuzzy;
use crate::tui::keymap::{Action, Scope};
use crate::tui::layer::{Flow, Hint, Input, Layer};
use crate::tui::text;

const MOST_ROWS: u16 = 18;

type Callback = Box<dyn Fn(String, &mut Context)>;

pub struct Picker {
    title: String,
    about: String,
    items: Vec<Item>,
    loading: Option<Job<Result<Vec<Item>, String>>>,
    /// Shown in place of an empty list.
    empty: String,
    /// A menu has none.
    query: Option<Field>,
    /// Describes the last item, which is then whatever was typed.
    free_text: Option<&'static str>,
    shown: Vec<Item>,
    chosen: usize,
    top: usize,
    list: Rect,
    on_choose: Callback,
    /// A preview, which shows in what lies beneath.
    on_move: Option<Callback>,
    on_cancel: Box<dyn Fn(&mut Context)>,
}

impl Picker {
    pub fn new(
        title: impl Into<String>,
        items: Vec<Item>,
        on_choose: impl Fn(String, &mut Context) + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            about: String::new(),
            shown: items.clone(),
            items,
            loading: None,
            empty: "Nothing matches.".to_owned(),
            query: Some(Field::line("type to narrow")),
            free_text: None,
            chosen: 0,
            top: 0,
            list: Rect::ZERO,
            on_choose: Box::new(on_choose),
            on_move: None,
            on_cancel: Box::new(|_| {}),
        }
    }

    pub fn menu(mut self) -> Self {
        (1..=9)
            .zip(&mut self.shown)
            .for_each(|(n, item)| item.label.insert_str(0, &format!("{n}  ")));
        Self { query: None, ..self }
    }

    pub fn about(self, about: impl Into<String>) -> Self {
        Self { about: about.into(), ..self }
    }

    pub fn when_empty(self, empty: impl Into<String>) -> Self {
        Self { empty: empty.into(), ..self }
    }

    pub fn loading(self, job: Job<Result<Vec<Item>, String>>) -> Self {
        Self { loading: Some(job), ..self }
    }

    pub fn or_typed(self, detail: &'static str) -> Self {
        Self {
            free_text: Some(detail),
            query: Some(Field::line("type to narrow, or write your own")),
            ..self
        }
    }

    pub fn starting_at(mut self, value: &str) -> Self {
        self.chosen = self.shown.iter().position(|item| item.value == value).unwrap_or_default();
        self
    }

    pub fn typed(mut self, text: &str) -> Self {
        self.query.iter_mut().for_each(|query| query.set_text(text));
        self.narrow();
        self
    }

    pub fn on_move(self, on_move: impl Fn(String, &mut Context) + 'static) -> Self {
        Self { on_move: Some(Box::new(on_move)), ..self }
    }

    pub fn on_cancel(self, on_cancel: impl Fn(&mut Context) + 'static) -> Self {
        Self { on_cancel: Box::new(on_cancel), ..self }
    }

    fn sought(&self) -> String {
        self.query.as_ref().map(|query| query.text().trim().to_owned()).unwrap_or_default()
    }

    /// Labels match fuzzily. Details only match whole, or nearly everything would.
    fn narrow(&mut self) {
        let (sought, items) = (self.sought(), &self.items);
        let mut found = Fuzzy::new(&sought).rank(items.iter().map(|item| item.label.as_str()));
        let lower = sought.to_lowercase();
        let told = |place: &usize| {
            !found.contains(place) && items[*place].detail.to_lowercase().contains(&lower)
        };
        found.extend((0..items.len()).filter(told).collect::<Vec<_>>());
        self.shown = found.into_iter().map(|place| items[place].clone()).collect();
        let new = !sought.is_empty() && items.iter().all(|item| item.value != sought);
        self.shown.extend(self.free_text.filter(|_| new).map(|detail| Item::new(sought, detail)));
        self.chosen = 0;
    }

    fn move_to(&mut self, place: usize, cx: &mut Context) -> Flow {
        if let Some(item) = self.shown.get(place) {
            self.chosen = place;
            self.on_move.iter().for_each(|on_move| on_move(item.value.clone(), cx));
        }
        Flow::Handled
    }

    fn choose(&mut self, place: usize, cx: &mut Context) -> Flow {
        let Some(item) = self.shown.get(place) else { return Flow::Handled };
        (self.on_choose)(item.value.clone(), cx);
        Flow::Close
    }
}

impl Layer for Picker {
    fn scopes(&self) -> &'static [Scope] {
        if self.query.is_some() { &[Scope::Form] } else { &[Scope::Scroll, Scope::Form] }
    }

    fn refresh(&mut self, _cx: &mut Context) -> Flow {
        if let Some(loaded) = self.loading.as_ref().and_then(Job::take) {
            self.loading = None;
            match loaded {
                Ok(items) => self.items = items,
                Err(cause) => self.empty = cause,
            }
            self.narrow();
        }
        Flow::Ignored
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let theme = &cx.theme;
        let width = Frame::pop_up_width(if self.query.is_some() { 88 } else { 64 }, area);
        let mut about = Vec::new();
        if !self.about.is_empty() {
            about = text::plain(&self.about, theme.text, width.into());
            about.truncate(usize::from(area.height / 3));
            about.push(Line::default());
        }
        let empty = match () {
            _ if self.loading.is_some() => "Looking…",
            _ if self.items.is_empty() => &self.empty,
            _ => "Nothing matches.",
        };
        let empty = text::plain(empty, theme.muted, width.into());
        let rows = if self.shown.is_empty() { empty.len() } else { self.shown.len() };
        let (head, rows) = (2 * u16::from(self.query.is_some()), rows.min(MOST_ROWS.into()) as u16);
        let mut frame = Frame::titled(&self.title, theme);
        if self.query.is_some() && !self.shown.is_empty() {
            frame.totals =
                Line::styled(format!("{} of {}", self.chosen + 1, self.shown.len()), theme.muted);
        }
        let inner = frame.pop_up((width, about.len() as u16 + head + rows), area, buf, theme);
        let (top, rest) = split_top(inner, about.len() as u16);
        put_lines(buf, top, &about);
        let (head, list) = split_top(rest, head);
        if let Some(query) = &mut self.query {
            put_lines(
                buf,
                head,
                &[
                    Line::styled("/", theme.accent),
                    Line::styled("─".repeat(head.width.into()), theme.faint),
                ],
            );
            cx.cursor = query.draw(split_left(split_top(head, 1).0, 2).1, buf, theme);
        }
        if self.shown.is_empty() {
            put_lines(buf, list, &empty);
        }
        (self.list, self.top) =
            (list, scrolled(self.top, self.chosen, self.shown.len(), list.height));
        let (labels, mut fuzzy) =
            (Item::labels_width(self.shown.iter(), list.width), Fuzzy::new(&self.sought()));
        for (row, (place, item)) in
            (0..list.height).zip(self.shown.iter().enumerate().skip(self.top))
        {
            text::put(
                buf,
                list,
                row,
                &item.line(place == self.chosen, labels, list.width, &mut fuzzy, theme),
            );
        }
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        let length = self.shown.len().max(1);
        match action {
            Action::Confirm => self.choose(self.chosen, cx),
            Action::NextItem | Action::NextField | Action::Down => {
                self.move_to((self.chosen + 1) % length, cx)
            }
            Action::PreviousItem | Action::PreviousField | Action::Up => {
                self.move_to((self.chosen + length - 1) % length, cx)
            }
            Action::Back | Action::Clear => {
                (self.on_cancel)(cx);
                Flow::Close
            }
            _ => Flow::Ignored,
        }
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        let (last, page) = (self.shown.len().saturating_sub(1), usize::from(self.list.height));
        match (input, &mut self.query) {
            (Input::Mouse(mouse), _) => match mouse.kind {
                MouseEventKind::ScrollUp => self.move_to(self.chosen.saturating_sub(1), cx),
                MouseEventKind::ScrollDown => self.move_to(self.chosen + 1, cx),
                MouseEventKind::Down(MouseButton::Left)
                    if self.list.contains(Position::new(mouse.column, mouse.row)) =>
                {
                    self.choose(self.top + usize::from(mouse.row - self.list.y), cx)
                }
                _ => Flow::Handled,
            },
            (Input::Key(key), _) if key.code == KeyCode::PageUp => {
                self.move_to(self.chosen.saturating_sub(page), cx)
            }
            (Input::Key(key), _) if key.code == KeyCode::PageDown => {
                self.move_to(last.min(self.chosen + page), cx)
            }
            (Input::Key(key), None) => match key.code {
                KeyCode::Char(digit @ '1'..='9') => self.choose(digit as usize - '1' as usize, cx),
                _ => Flow::Handled,
            },
            (_, Some(query)) => {
                if query.input(input) {
                    self.narrow();
                    self.move_to(0, cx);
                }
                Flow::Handled
            }
            _ => Flow::Handled,
        }
    }

    fn hints(&self, _cx: &Context) -> Vec<Hint> {
        vec![(Action::Confirm, "choose"), (Action::NextItem, "next"), (Action::Back, "cancel")]
    }

    fn is_popup(&self) -> bool {
        true
    }

    fn dims(&self) -> bool {
        self.on_move.is_none()
    }
}
