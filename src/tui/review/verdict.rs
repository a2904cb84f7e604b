//! The keys that decide: picks, comments and the verdict itself.

use std::rc::Rc;

use super::report::Target;
use super::{Page, ReviewView};
use crate::protocol::*;
use crate::tui::context::{Ask, Context};
use crate::tui::keymap::Action;
use crate::tui::layer::{Flow, Reply, worded};

/// What an awaited reply is for.
pub enum Pending {
    Edit,
    Note,
    Reason { revert: bool },
    Comment(Comment),
    Verdict,
}

/// An accept's reply may take minutes, so `sequel` always gets words that name the agent.
pub fn give(
    agent: AgentId,
    version: Option<Seq>,
    verdict: Verdict,
    cx: &mut Context,
    sequel: impl FnOnce(Reply, &mut Context) + 'static,
) {
    let done = match verdict {
        Verdict::Accept { .. } => format!("Accepted {agent}."),
        Verdict::SendBack { .. } => format!("Sent {agent} back."),
        Verdict::Reject { .. } => format!("Rejected {agent}."),
    };
    let command = Command::Judge { agent, version, verdict, skip_checks: false };
    cx.request_then(command, move |reply, cx| sequel(worded(reply, done), cx));
}

impl ReviewView {
    pub(super) fn is_latest(&self) -> bool {
        self.case.as_ref().is_some_and(|it| {
            it.review.versions.last().is_none_or(|last| *last == it.review.version)
        })
    }

    pub(super) fn is_held(&self, cx: &Context) -> bool {
        self.is_latest() && cx.state.agent(self.agent).is_some_and(|it| it.status == Status::Held)
    }

    /// Whether the changes of its latest result are in the files, and it is not held.
    pub(super) fn can_undo(&self, cx: &Context) -> bool {
        let in_place =
            self.case.as_ref().is_some_and(|it| it.changes.in_place) && !self.is_held(cx);
        let headline = cx.state.agent(self.agent).and_then(|agent| agent.headline.as_ref());
        headline.is_some_and(|it| {
            (it.is_accepted() || in_place && !it.is_reverted())
                && !it.undone
                && it.files_changed > 0
        })
    }

    /// Work that was rejected, undone or cancelled can still be taken.
    pub(super) fn can_recover(&self, cx: &Context) -> bool {
        let has_changes = self.case.as_ref().is_some_and(|it| !it.review.diff.is_empty());
        let is_over = cx.state.agent(self.agent).is_some_and(|agent| agent.status.is_over());
        has_changes && is_over && self.is_latest() && !self.can_undo(cx)
    }

    pub(super) fn is_deciding(&self) -> bool {
        matches!(self.pending, Some((_, Pending::Verdict)))
    }

    pub(super) fn judge(&mut self, action: Action, cx: &mut Context) -> Flow {
        let agent = self.agent;
        if self.asks_to_revert {
            if matches!(action, Action::Approve | Action::Deny) {
                self.ask_reason(action == Action::Approve, cx);
            } else if action != Action::Back {
                return Flow::Ignored;
            }
            (self.asks_to_revert, self.banner) = (false, None);
            return Flow::Handled;
        }
        let lands = self.checking(cx).is_some_and(|checking| checking.lands);
        let deciding = self.is_deciding() || lands;
        let Some(case) = &mut self.case else { return Flow::Ignored };
        match action {
            Action::Accept
            | Action::EditAccept
            | Action::SendBack
            | Action::Reject
            | Action::Pick
            | Action::Comment
                if deciding =>
            {
                if lands {
                    let key = cx.keymap.label(Action::CancelChecks);
                    cx.toast(
                        Level::Info,
                        format!("An accept waits for the checks; {key} cancels it."),
                    );
                }
            }
            Action::Accept => self.accept(cx),
            Action::EditAccept => {
                let ticket = cx.edit_text(self.edited.as_ref().unwrap_or(&case.review.text));
                self.pending = Some((ticket, Pending::Edit));
            }
            Action::SendBack => {
                let title = match case.changes.comments.len() {
                    0 => format!("Send {agent} back: what should change?"),
                    comments => {
                        format!("Send {agent} back with {} and a note", count(comments, "comment"))
                    }
                };
                self.pending = Some((cx.ask_text(title, &self.note), Pending::Note));
            }
            Action::Reject if case.changes.in_place && !case.review.diff.is_empty() => {
                let files = count(case.review.diff.len(), "file");
                let question =
                    format!("{agent} changed {files} in your checkout. Revert its changes?");
                (self.asks_to_revert, self.banner) = (true, Some((Level::Warning, question)));
            }
            Action::Reject => self.ask_reason(false, cx),
            Action::AcceptClean => cx.send(Command::AcceptClean),
            Action::Undo => cx.send(Command::Undo(agent)),
            Action::Pick => match (self.page, case.sheet.chosen, case.diff.part()) {
                (Page::Report, Some(Target::File(file)), _) => case.changes.toggle(file, None),
                (Page::Diff, _, Some((file, hunk))) => case.changes.toggle(file, hunk),
                _ => cx.toast(Level::Info, "Choose a changed file or a hunk first."),
            },
            Action::Comment => {
                match case.diff.comment(&case.changes).filter(|_| self.page == Page::Diff) {
                    Some(comment) => {
                        let title =
                            format!("Comment on {}:{}", comment.path.display(), comment.line);
                        self.pending =
                            Some((cx.ask_text(title, &comment.text), Pending::Comment(comment)));
                    }
                    None => cx.toast(Level::Info, "Choose a line of the diff first."),
                }
            }
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn ask_reason(&mut self, revert: bool, cx: &mut Context) {
        let ticket = cx.ask_text(format!("Reject {}: why? (optional)", self.agent), &self.note);
        self.pending = Some((ticket, Pending::Reason { revert }));
    }

    fn accept(&mut self, cx: &mut Context) {
        let pick = self.case.as_ref().and_then(|case| case.changes.pick());
        self.decide(
            Verdict::Accept { edited: self.edited.clone(), pick, comments: Vec::new() },
            cx,
        );
    }

    fn decide(&mut self, verdict: Verdict, cx: &mut Context) {
        let (agent, version) = (self.agent, self.case.as_ref().map(|case| case.review.version));
        let (ticket, view) = (cx.ticket(), Rc::downgrade(&self.presence));
        (self.banner, self.pending) = (None, Some((ticket, Pending::Verdict)));
        give(agent, version, verdict, cx, move |reply, cx| {
            // A refusal has its place in the view, for as long as that is open.
            if reply.is_ok() || view.strong_count() == 0 {
                cx.show(reply.clone());
            }
            cx.asks.push_back(Ask::Reply(ticket, reply));
        });
    }

    pub(super) fn go_on(&mut self, pending: Pending, reply: &Reply, cx: &mut Context) -> Flow {
        let Some(case) = &mut self.case else { return Flow::Handled };
        let text = match reply {
            Ok(Response::Text(text)) => text.trim().to_owned(),
            Ok(_) => String::new(),
            Err(refusal) => {
                self.banner = Some((Level::Error, refusal.clone()));
                return Flow::Handled;
            }
        };
        match pending {
            Pending::Verdict => return Flow::Close,
            Pending::Edit if text.is_empty() => {
                cx.toast(Level::Warning, "The digest was left empty, so nothing was accepted.")
            }
            Pending::Edit if text == case.review.text.trim() => {
                self.edited = None;
                let key = cx.keymap.label(Action::Accept);
                cx.toast(
                    Level::Info,
                    format!("The digest is unchanged. Press {key} to accept it as it is."),
                );
            }
            Pending::Edit => {
                self.edited = Some(text);
                self.accept(cx);
            }
            Pending::Note if text.is_empty() && case.changes.comments.is_empty() => {
                cx.toast(Level::Warning, "Nothing was sent: write a note, or comment on the diff.");
            }
            Pending::Note => {
                let comments = case.changes.comments.clone();
                self.note.clone_from(&text);
                self.decide(Verdict::SendBack { note: text, comments }, cx);
            }
            Pending::Reason { revert } => {
                self.note.clone_from(&text);
                self.decide(Verdict::Reject { reason: text, revert }, cx);
            }
            Pending::Comment(comment) => case.changes.set_comment(Comment { text, ..comment }),
        }
        Flow::Handled
    }
}
