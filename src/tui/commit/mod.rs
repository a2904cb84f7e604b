//! `/commit`: the user picks files, and edits a message that a model has drafted for those.

mod branch;
mod draw;
mod files;

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

pub use self::branch::ask_for_branch;
use self::files::Files;
use super::context::{Context, Effect};
use super::field::Field;
use super::keymap::{Action, Scope};
use super::layer::{Flow, Hint, Input, Layer, Reply};
use super::review::DiffView;
use super::viewport::{WHEEL_ROWS, rows_to_scroll};
use crate::link::Ticket;
use crate::protocol::{Command, CommitFile, Level, Response};

pub struct CommitView {
    files: Option<Files>,
    cursor: usize,
    top: usize,
    list: Rect,
    message: Field,
    /// The message has the keyboard, and not the list.
    is_writing: bool,
    /// The model's last draft, and the files that it was asked for.
    draft: String,
    drafted_for: Option<Vec<CommitFile>>,
    /// Why there is no draft.
    draft_fault: Option<String>,
    /// What a commit that failed has printed, and how many rows that is scrolled back.
    failure: Option<(String, usize)>,
    listing: Option<Ticket>,
    drafting: Option<Ticket>,
    editing: Option<Ticket>,
    committing: Option<Ticket>,
}

impl CommitView {
    /// Without a `message`, it has the one that was last left here.
    pub fn new(message: &str, cx: &mut Context) -> Self {
        let mut field = Field::wrapping("");
        field.set_text(if message.is_empty() { &cx.commit_message } else { message });
        Self {
            files: None,
            cursor: 0,
            top: 0,
            list: Rect::ZERO,
            message: field,
            is_writing: false,
            draft: String::new(),
            drafted_for: None,
            draft_fault: None,
            failure: None,
            listing: Some(cx.request(Command::Uncommitted)),
            drafting: None,
            editing: None,
            committing: None,
        }
    }

    /// Whether the message holds anything that the user would miss.
    fn has_users_words(&self) -> bool {
        let (message, files) = (self.message.text(), self.files.as_ref());
        let prepared = files.map_or("", |files| &files.status.prepared_message);
        !["", &self.draft, prepared].contains(&message.trim())
    }

    /// Goes over to the message. `anew` replaces it with a draft, whoever wrote it.
    fn write(&mut self, anew: bool, cx: &mut Context) {
        let Some(files) = &self.files else { return };
        let (picked, is_prepared) = (files.picked(), files.status.operation.is_some());
        if picked.is_empty() && !is_prepared {
            let key = cx.keymap.label(Action::CommitPick);
            return cx.toast(Level::Warning, format!("Pick a file first, with {key}."));
        }
        self.is_writing = true;
        let is_outdated = self.drafted_for.as_ref() != Some(&picked);
        if anew || is_outdated && !is_prepared && !self.has_users_words() {
            self.message.set_text("");
            self.drafting = Some(cx.request(Command::DraftCommit(picked.clone())));
            (self.drafted_for, self.draft_fault) = (Some(picked), None);
        }
    }

    fn commit(&mut self, cx: &mut Context) {
        let (message, Some(files)) = (self.message.text(), &self.files) else { return };
        if message.trim().is_empty() {
            let or_wait = if self.drafting.is_some() { ", or wait for the draft" } else { "" };
            return cx.toast(Level::Warning, format!("Write a message{or_wait}."));
        }
        let ticket = cx.ticket();
        cx.commit_message.clone_from(&message);
        cx.effect(Effect::Commit(ticket, files.picked(), message));
        (self.committing, self.drafting) = (Some(ticket), None);
    }

    fn act_on_list(&mut self, action: Action, cx: &mut Context) -> Flow {
        let Some(files) = &mut self.files else { return Flow::Ignored };
        match action {
            Action::CommitPick if !files.toggle(self.cursor) => {
                let operation = files.status.operation.as_deref().unwrap_or_default();
                cx.toast(Level::Info, format!("That file is part of the {operation}."));
            }
            Action::CommitPick => {}
            Action::CommitPickAll => files.toggle_all(),
            Action::CommitDiff => show_diff("Uncommitted", files.one(self.cursor), cx),
            Action::CommitDiffAll => show_diff("To commit", files.picked(), cx),
            Action::Redraft => self.write(true, cx),
            Action::Confirm | Action::NextField | Action::PreviousField => self.write(false, cx),
            Action::NextItem => self.step(1),
            Action::PreviousItem => self.step(-1),
            _ => match rows_to_scroll(action, self.list.height) {
                Some(by) => self.step(by),
                None => return Flow::Ignored,
            },
        }
        Flow::Handled
    }

    fn act_on_message(&mut self, action: Action, cx: &mut Context) -> Flow {
        match action {
            Action::Confirm | Action::Send => self.commit(cx),
            Action::FormNewLine | Action::NewLine => self.message.new_line(),
            Action::NextItem => _ = self.message.move_row(false),
            Action::PreviousItem => _ = self.message.move_row(true),
            Action::Editor => self.editing = Some(cx.edit_text(self.message.text())),
            Action::ReadBack => self.scroll_failure(2 * WHEEL_ROWS),
            Action::ReadOn => self.scroll_failure(-2 * WHEEL_ROWS),
            Action::Clear if !self.message.is_empty() => self.message.set_text(""),
            Action::Back | Action::Interrupt | Action::NextField | Action::PreviousField => {
                self.is_writing = false
            }
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn step(&mut self, by: isize) {
        let last = self.files.as_ref().map_or(0, |files| files.len().saturating_sub(1));
        self.cursor = self.cursor.saturating_add_signed(by).min(last);
    }

    fn scroll_failure(&mut self, back: isize) {
        if let Some((_, scrolled)) = &mut self.failure {
            *scrolled = scrolled.saturating_add_signed(back);
        }
    }

    fn take_listing(&mut self, reply: &Reply, cx: &mut Context) -> Flow {
        match reply {
            Ok(Response::Uncommitted(it)) if it.files.is_empty() && it.operation.is_none() => {
                cx.toast(Level::Info, "There is nothing to commit.")
            }
            Ok(Response::Uncommitted(status)) => {
                if self.message.is_empty() {
                    self.message.set_text(&status.prepared_message);
                }
                self.files = Some(Files::new(status.clone(), self.files.as_ref()));
                self.step(0);
                return Flow::Handled;
            }
            _ => cx.show(reply.clone()),
        }
        if self.files.is_some() { Flow::Handled } else { Flow::Close }
    }

    /// What the user has written outlasts the view.
    fn keep_message(&self, cx: &mut Context) {
        let is_worth_it = self.has_users_words() || self.failure.is_some();
        cx.commit_message = if is_worth_it { self.message.text() } else { String::new() };
    }
}

fn show_diff(title: &'static str, files: impl IntoIterator<Item = CommitFile>, cx: &mut Context) {
    let command = Command::CommitDiff(files.into_iter().collect());
    cx.request_then(command, move |reply, cx| match reply {
        Ok(Response::Diff(diff)) => cx.open(DiffView::new(title, &diff, cx)),
        reply => cx.show(reply),
    });
}

impl Layer for CommitView {
    fn scopes(&self) -> &'static [Scope] {
        if self.is_writing { &[Scope::Form, Scope::Composer] } else { Scope::COMMIT }
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        self.paint(area, buf, cx);
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        let flow = match self.is_writing {
            true => self.act_on_message(action, cx),
            false => self.act_on_list(action, cx),
        };
        if self.committing.is_none() {
            self.keep_message(cx);
        }
        flow
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        let Input::Mouse(mouse) = input else {
            if self.is_writing && self.message.input(input) {
                self.keep_message(cx);
            }
            return Flow::Handled;
        };
        let is_on_list = self.list.contains(Position::new(mouse.column, mouse.row));
        match mouse.kind {
            MouseEventKind::ScrollUp if is_on_list => self.step(-WHEEL_ROWS),
            MouseEventKind::ScrollDown if is_on_list => self.step(WHEEL_ROWS),
            MouseEventKind::ScrollUp => self.scroll_failure(WHEEL_ROWS),
            MouseEventKind::ScrollDown => self.scroll_failure(-WHEEL_ROWS),
            MouseEventKind::Down(MouseButton::Left) if is_on_list => {
                (self.cursor, self.is_writing) = (self.top, false);
                self.step((mouse.row - self.list.y) as isize);
            }
            _ => {}
        }
        Flow::Handled
    }

    fn reply(&mut self, ticket: Ticket, reply: &Reply, cx: &mut Context) -> Flow {
        let is_for = |awaited: &mut Option<Ticket>| awaited.take_if(|it| *it == ticket).is_some();
        let text = match reply {
            Ok(Response::Text(text)) => Ok(text.clone()),
            other => Err(other.clone().err().unwrap_or_default()),
        };
        if is_for(&mut self.listing) {
            return self.take_listing(reply, cx);
        } else if is_for(&mut self.drafting) {
            match text {
                Ok(draft) if self.message.is_empty() => {
                    self.message.set_text(&draft);
                    self.draft = self.message.text().trim().to_owned();
                }
                Ok(_) => {}
                Err(cause) => self.draft_fault = Some(cause),
            }
        } else if is_for(&mut self.editing) {
            self.message.set_text(&text.unwrap_or_default());
            self.keep_message(cx);
        } else if is_for(&mut self.committing) {
            match text {
                Ok(said) => {
                    cx.commit_message.clear();
                    cx.send(Command::Committed(said));
                    return Flow::Close;
                }
                Err(output) => self.failure = Some((output, 0)),
            }
            // A hook may have changed files.
            self.listing = Some(cx.request(Command::Uncommitted));
        }
        Flow::Ignored
    }

    fn is_loading(&self) -> bool {
        self.files.is_none()
    }

    fn hints(&self, _cx: &Context) -> Vec<Hint> {
        match self.is_writing {
            true => vec![
                (Action::Confirm, "commit"),
                (Action::FormNewLine, "new line"),
                (Action::Editor, "editor"),
                (Action::NextField, "files"),
            ],
            false => vec![
                (Action::Confirm, "message"),
                (Action::CommitPick, "pick"),
                (Action::CommitPickAll, "all"),
                (Action::CommitDiff, "diff"),
                (Action::Back, "back"),
                (Action::CommitDiffAll, "whole diff"),
                (Action::Redraft, "new draft"),
            ],
        }
    }
}
