//! The diff of work that has no result to judge: the session's, or a subagent's so far.
//!
//! It follows the work, and its comments go to whoever does that, as a message.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::draft::{Draft, Topic};
use super::{Changes, DiffPage, DiffView};
use crate::link::Ticket;
use crate::protocol::*;
use crate::tui::context::Context;
use crate::tui::keymap::{Action, Scope};
use crate::tui::layer::{Flow, Hint, Input, Layer, Reply};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    Session(Stretch),
    Subagent(AgentId),
}

pub struct WorkView {
    work: Work,
    view: DiffView,
    /// Whether the view is of this work yet.
    is_loaded: bool,
    is_stale: bool,
    loading: Option<Ticket>,
    locating: Ticket,
    pending: Option<(Ticket, Pending)>,
}

/// What an awaited reply is for.
enum Pending {
    Comment(Comment),
    Note,
    Sending,
}

impl Work {
    fn agent(self) -> AgentId {
        if let Self::Subagent(id) = self { id } else { AgentId::MAIN }
    }

    /// The result that it has become, if it has.
    fn result(self, cx: &Context) -> Option<Subject> {
        let agent = cx.state.agent(self.agent())?;
        agent.result().filter(|_| !agent.status.is_unfinished())
    }

    fn topic(self, cx: &Context) -> Topic {
        self.result(cx).map_or(Topic::Work(self.agent()), |result| Topic::Result(result.version))
    }

    /// Its title, and what stands in the place of an empty diff.
    fn words(self, cx: &Context) -> (String, String) {
        let (title, if_empty) = match self {
            Self::Session(Stretch::Turn) => ("Changed in this turn", "This turn has"),
            Self::Session(Stretch::Session) => ("Changed in this session", "This session has"),
            Self::Subagent(id) => {
                let state = if self.result(cx).is_some() { "has finished" } else { "so far" };
                let title = format!("{id} {state} · {}", cx.state[id].spec.title);
                return (title, format!("{id} has changed no files so far."));
            }
        };
        (title.to_owned(), format!("{if_empty} changed no files."))
    }

    fn may_change_with(self, record: &Record, cx: &Context) -> bool {
        let writes = match &record.event {
            Event::Message(message) if let Message::Tool(result) = &**message => {
                result.facts.wrote.is_some() || result.facts.exit_code.is_some()
            }
            event => matches!(event, Event::Verdict { .. } | Event::Undone | Event::Ran { .. }),
        };
        writes
            && self.result(cx).is_none()
            && cx.state.lineage(record.agent).any(|agent| agent.id == self.agent())
    }
}

impl WorkView {
    pub fn new(work: Work, cx: &mut Context) -> Self {
        let locating = cx.request(Command::Folder { agent: work.agent() });
        let view = DiffView::new("", &[], cx);
        let (is_loaded, is_stale, loading, pending) = Default::default();
        let mut view = Self { work, view, is_loaded, is_stale, loading, locating, pending };
        view.load(cx);
        view
    }

    fn load(&mut self, cx: &mut Context) {
        self.is_stale = false;
        self.loading = Some(cx.request(match self.work {
            Work::Session(stretch) => Command::Changes(stretch),
            Work::Subagent(id) => Command::ChangesSoFar(id),
        }));
    }

    fn show(&mut self, diffs: &[FileDiff], cx: &mut Context) {
        let mut changes = Changes::to_read(diffs);
        changes.adopt(&Draft::of(self.work.topic(cx), cx).comments);
        match std::mem::replace(&mut self.is_loaded, true) {
            true => self.view.page.renew(&self.view.changes, &changes),
            false => self.view.page = DiffPage::new(&changes),
        }
        self.view.changes = changes;
        self.keep_comments(cx);
    }

    fn keep_comments(&self, cx: &mut Context) {
        let comments = self.view.changes.comments.clone();
        Draft::change(self.work.topic(cx), cx, |draft| draft.comments = comments);
    }

    fn discard_comments(&mut self, cx: &mut Context) -> String {
        let comments = count(self.view.changes.comments.len(), "comment");
        self.view.changes.adopt(&[]);
        self.keep_comments(cx);
        comments
    }

    fn go_on(&mut self, pending: Pending, reply: &Reply, cx: &mut Context) -> Flow {
        let agent = self.work.agent();
        match (pending, reply) {
            (Pending::Comment(comment), Ok(Response::Text(text))) => {
                let changes = &mut self.view.changes;
                changes.set_comment(Comment { text: text.clone(), ..comment });
                // The diff may have moved on while the user wrote.
                changes.adopt(&changes.comments.clone());
                self.keep_comments(cx);
            }
            (Pending::Note, Ok(Response::Text(note))) => {
                let (note, comments) = (note.clone(), self.view.changes.comments.clone());
                Draft::change(self.work.topic(cx), cx, |draft| draft.note.clone_from(&note));
                let ticket = cx.request(Command::Comment { agent, note, comments });
                self.pending = Some((ticket, Pending::Sending));
            }
            (Pending::Sending, Ok(_)) => {
                let comments = count(self.view.changes.comments.len(), "comment");
                Draft::change(self.work.topic(cx), cx, |draft| *draft = Draft::default());
                cx.toast(Level::Info, format!("Sent {comments} to {agent}."));
                return Flow::Close;
            }
            _ => cx.show(reply.clone()),
        }
        Flow::Handled
    }
}

impl Layer for WorkView {
    fn scopes(&self) -> &'static [Scope] {
        self.view.scopes()
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let if_empty;
        (self.view.title, if_empty) = self.work.words(cx);
        self.view.paint(if self.is_loaded { &if_empty } else { "Comparing…" }, area, buf, cx);
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        let (agent, comments) = (self.work.agent(), self.view.changes.comments.len());
        match (action, self.work) {
            _ if matches!(self.pending, Some((_, Pending::Sending))) => {}
            (Action::DiffRange, Work::Session(stretch)) => {
                let other = if stretch == Stretch::Turn { Stretch::Session } else { Stretch::Turn };
                (self.work, self.is_loaded) = (Work::Session(other), false);
                self.view.changes = Changes::to_read(&[]);
                self.view.page = DiffPage::new(&self.view.changes);
                self.load(cx);
            }
            (Action::Comment, _) => {
                let asked = self.view.page.ask_comment(&self.view.changes, cx);
                self.pending = asked.map(|(ticket, comment)| (ticket, Pending::Comment(comment)));
            }
            (Action::SendBack | Action::Reject, _) if comments == 0 => {
                let key = cx.keymap.label(Action::Comment);
                cx.toast(Level::Info, format!("There is no comment yet; {key} makes one."));
            }
            (Action::SendBack, _) => {
                let title =
                    format!("Send {agent} {}: a note (optional)", count(comments, "comment"));
                let note = Draft::of(self.work.topic(cx), cx).note;
                self.pending = Some((cx.ask_text(title, note), Pending::Note));
            }
            (Action::Reject, _) => {
                let comments = self.discard_comments(cx);
                cx.toast(Level::Info, format!("Discarded {comments}."));
            }
            _ => return self.view.act(action, cx),
        }
        Flow::Handled
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        self.view.input(input, cx)
    }

    fn reply(&mut self, ticket: Ticket, reply: &Reply, cx: &mut Context) -> Flow {
        if let Some((_, pending)) = self.pending.take_if(|(awaited, _)| *awaited == ticket) {
            return self.go_on(pending, reply, cx);
        }
        match reply {
            Ok(Response::Folder(folder)) if ticket == self.locating => {
                self.view.folder.clone_from(folder)
            }
            _ if self.loading.take_if(|awaited| *awaited == ticket).is_none() => {
                return Flow::Ignored;
            }
            Ok(Response::Diff(diffs)) => self.show(diffs, cx),
            _ => {
                cx.show(reply.clone());
                return if self.is_loaded { Flow::Handled } else { Flow::Close };
            }
        }
        Flow::Handled
    }

    fn record(&mut self, record: &Record, cx: &mut Context) {
        self.is_stale |= self.work.may_change_with(record, cx);
    }

    fn refresh(&mut self, cx: &mut Context) -> Flow {
        if self.is_stale && self.loading.is_none() && self.work.result(cx).is_none() {
            self.load(cx);
        }
        Flow::Ignored
    }

    fn is_loading(&self) -> bool {
        !self.is_loaded
    }

    fn hints(&self, cx: &Context) -> Vec<Hint> {
        let (changes, mut hints) = (&self.view.changes, self.view.hints(cx));
        let range = match self.work {
            Work::Session(Stretch::Turn) => Some((Action::DiffRange, "whole session")),
            Work::Session(Stretch::Session) => Some((Action::DiffRange, "this turn")),
            Work::Subagent(_) => None,
        };
        let comment = (!changes.files.is_empty()).then_some((Action::Comment, "comment"));
        let send = [(Action::SendBack, "send comments"), (Action::Reject, "discard them")];
        let send = send.into_iter().filter(|_| !changes.comments.is_empty());
        hints.splice(1..1, range.into_iter().chain(comment).chain(send));
        hints
    }
}
