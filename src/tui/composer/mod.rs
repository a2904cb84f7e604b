//! The box in which the user writes.

mod completion;
mod history;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use self::completion::Completion;
use self::history::History;
use super::context::{Ask, Context};
use super::field::Field;
use super::frame::Frame;
use super::keymap::Action;
use super::layer::{Flow, Hint, Input};
use super::overlay::{Item, Picker};
use super::standing::{can_resume, name};
use crate::config::Paths;
use crate::protocol::{AgentId, Level, Millis, Response, first_line};

/// The longest that typed text goes unsaved.
const DRAFT_DELAY: Millis = 300;

pub enum Typed {
    /// It begins with `/`, `!` or `@`.
    Marked(String),
    Words(String),
}

pub struct Composer {
    /// Who gets the next message.
    pub to: AgentId,
    field: Field,
    completion: Completion,
    history: History,
    /// How far back the recalled prompt is, and what was typed before recalling.
    recalled: Option<(usize, String)>,
    save_at: Option<Millis>,
}

impl Composer {
    pub fn new(paths: &Paths) -> Self {
        let (history, mut field) = (History::new(paths), Field::wrapping(""));
        field.set_text(history.draft());
        let completion = Completion::default();
        Self { to: AgentId::MAIN, field, completion, history, recalled: None, save_at: None }
    }

    pub fn is_empty(&self) -> bool {
        self.field.is_empty()
    }

    fn set_text(&mut self, text: &str, cx: &Context) {
        self.field.set_text(text);
        self.completion.close();
        self.save_at.get_or_insert(cx.now + DRAFT_DELAY);
    }

    /// Puts text before what is there, so that neither is lost.
    pub fn compose(&mut self, text: &str, cx: &mut Context) {
        let between = if self.is_empty() || text.ends_with(' ') { "" } else { "\n" };
        self.set_text(&[text, between, &self.field.text()].concat(), cx);
        if text.ends_with(' ') {
            self.edited(cx);
        }
    }

    pub fn replace(&mut self, text: &str, cx: &Context) {
        self.set_text(text, cx);
        self.recalled = None;
    }

    /// What Enter sends. It may complete a word first, or instead.
    pub fn take(&mut self, cx: &mut Context) -> Option<Typed> {
        if self.completion.takes_enter() {
            self.complete(cx);
            let command = self.field.text().trim().strip_prefix('/').and_then(Action::named);
            command.filter(|action| !action.needs_arguments())?;
        }
        let text = Some(self.field.text().trim().to_owned()).filter(|text| !text.is_empty())?;
        // Only a mark that the user can see counts, and none inside a folded paste.
        let is_marked =
            self.is_for_shell() || self.field.first_line().trim_start().starts_with(['/', '@']);
        self.replace("", cx);
        // A full disk shows when the draft is saved.
        _ = self.history.add(&text);
        Some(if is_marked { Typed::Marked(text) } else { Typed::Words(text) })
    }

    /// `![` opens a Markdown image.
    fn is_for_shell(&self) -> bool {
        self.field.first_line().strip_prefix('!').is_some_and(|rest| !rest.starts_with('['))
    }

    fn complete(&mut self, cx: &mut Context) {
        if let Some(choice) = self.completion.choice() {
            self.field
                .replace_back(self.completion.word.chars().count(), &format!("{} ", choice.value));
            self.edited(cx);
        }
    }

    fn edited(&mut self, cx: &mut Context) {
        self.recalled = None;
        self.save_at.get_or_insert(cx.now + DRAFT_DELAY);
        self.completion.update(self.field.before_cursor(), self.field.is_on_first_line(), cx);
    }

    /// Unless the list was closed, or the user is moving in it.
    pub fn complete_anew(&mut self, cx: &mut Context) {
        if self.completion.is_fresh() {
            self.completion.update(self.field.before_cursor(), self.field.is_on_first_line(), cx);
        }
    }

    pub fn input(&mut self, input: &Input, cx: &mut Context) {
        let changed = self.field.input(input);
        if changed {
            self.edited(cx);
        }
        if changed && matches!(self.field.before_cursor(), "/" | "@") {
            cx.list_then(|_| {});
        }
        if !changed || matches!(input, Input::Paste(_)) {
            self.completion.close();
        }
    }

    pub fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        let completing = self.completion.is_open();
        match action {
            Action::NextPane if completing => self.complete(cx),
            Action::Older | Action::Mode | Action::Palette if completing => {
                self.completion.step(false)
            }
            Action::Newer if completing => self.completion.step(true),
            Action::Interrupt | Action::Back if completing => self.completion.close(),
            Action::Interrupt | Action::Back if !self.to.is_main() => self.to = AgentId::MAIN,
            Action::NewLine => {
                self.field.new_line();
                self.edited(cx);
            }
            Action::Older if !self.field.move_row(true) => self.recall(true, cx),
            Action::Newer if !self.field.move_row(false) => self.recall(false, cx),
            Action::Older | Action::Newer => {}
            Action::Clear if !self.is_empty() => self.replace("", cx),
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn recall(&mut self, older: bool, cx: &Context) {
        let (back, typed) = self.recalled.take().unwrap_or_else(|| (0, self.field.text()));
        let prompts = self.history.prompts();
        let next = if older { prompts.len().min(back + 1) } else { back.saturating_sub(1) };
        if next != back {
            let text = prompts.get(prompts.len() - next).unwrap_or(&typed).clone();
            self.set_text(&text, cx);
        }
        self.recalled = Some((next, typed)).filter(|_| next > 0);
    }

    pub fn search_history(&mut self, cx: &mut Context) {
        let mut seen = std::collections::HashSet::new();
        let prompts = self.history.prompts().iter().rev().filter(|prompt| seen.insert(*prompt));
        let items = prompts
            .map(|it| Item::new(it, "").labelled(first_line(&it.replace('\n', " "), 300)))
            .collect();
        cx.open(Picker::new("Earlier prompts", items, |text, cx| {
            cx.asks.push_back(Ask::Compose(text))
        }));
    }

    pub fn open_editor(&mut self, cx: &mut Context) {
        let ticket = cx.edit_text(self.field.text());
        cx.then(ticket, |reply, cx| {
            if let Ok(Response::Text(text)) = reply {
                cx.asks.push_back(Ask::Rewrite(text));
            }
        });
    }

    pub fn save_draft(&mut self, cx: &mut Context) {
        self.save_at = None;
        if let Err(error) = self.history.save_draft(self.field.text()) {
            cx.toast(
                Level::Warning,
                format!("Cannot save the draft in {}: {error}", cx.paths.data.display()),
            );
        }
    }

    pub fn refresh(&mut self, cx: &mut Context) {
        self.completion.refresh(cx);
        match self.save_at {
            Some(time) if time <= cx.now => self.save_draft(cx),
            Some(time) => cx.redraw_at(time),
            None => {}
        }
    }

    /// With its border.
    pub fn height(&mut self, screen: Rect) -> u16 {
        let border = if screen.height >= 8 { 2 } else { 0 };
        self.field.height(screen.width.saturating_sub(2 * border), (screen.height / 3).clamp(1, 12))
            + border
    }

    /// `frame` brings the labels other than the title.
    pub fn draw(&mut self, mut frame: Frame, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        frame.title = if self.is_for_shell() {
            Line::styled("to your shell", cx.theme.warning.bold())
        } else {
            let mut title = name(self.to, cx);
            // One span, so that the words reach the terminal in one piece.
            title.spans[0] = Span::styled(format!("to {}", self.to), title.spans[0].style);
            title
        };
        let focused = frame.focused;
        let inner = frame.draw(area, buf, &cx.theme);
        self.field.placeholder = match focused {
            true => String::new(),
            false => format!("{} to write here", cx.keymap.label(Action::Back)),
        };
        let cursor = self.field.draw(inner, buf, &cx.theme);
        if focused {
            cx.cursor = cursor;
            self.completion.draw(Rect { y: buf.area.y, height: area.y, ..area }, buf, cx);
        }
    }

    pub fn hints(&self, cx: &Context) -> Vec<Hint> {
        let busy = cx.state.agent(self.to).is_some_and(|agent| agent.status.is_at_work());
        let enter = if self.is_empty() && can_resume(&cx.state) {
            "resume"
        } else if busy {
            "steer"
        } else {
            "send"
        };
        let mut hints = vec![(Action::Send, enter)];
        if self.completion.is_open() {
            return vec![
                (Action::NextPane, "complete"),
                (Action::Newer, "next"),
                (Action::Back, "close"),
            ];
        } else if !self.to.is_main() {
            hints.push((Action::Back, "back to main"));
        } else if busy {
            hints.push((Action::Interrupt, "interrupt"));
        }
        if !self.is_empty() {
            hints.extend([(Action::NewLine, "new line"), (Action::Editor, "editor")]);
        }
        hints.extend([
            (Action::NextPane, "panes"),
            (Action::Launch, "launch"),
            (Action::Inbox, "inbox"),
            (Action::Palette, "commands"),
        ]);
        hints.extend((cx.state.subagents().len() > 3).then_some((Action::Roster, "agents")));
        hints
    }
}
