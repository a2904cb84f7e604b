//! The keys that decide: picks, comments and the verdict itself.

use std::rc::Rc;

use super::report::Target;
use super::{Case, Draft, Page, ReviewView};
use crate::protocol::*;
use crate::state::Agent;
use crate::tui::commit::ask_for_branch;
use crate::tui::context::{Ask, Context};
use crate::tui::keymap::Action;
use crate::tui::layer::{Flow, Reply, worded};

/// What an awaited reply is for.
pub enum Pending {
    Edit,
    Note,
    Branch,
    Reason { revert: bool },
    Comment(Comment),
    Verdict { opens_next: bool },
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
            self.case.as_ref().is_some_and(|it| it.diffs.whole.in_place) && !self.is_held(cx);
        let headline = cx.state.agent(self.agent).and_then(|agent| agent.headline.as_ref());
        headline.is_some_and(|it| {
            (it.has_landed() || in_place && !it.is_reverted()) && !it.undone && it.files_changed > 0
        })
    }

    /// Work that was rejected, undone or cancelled can still be taken.
    pub(super) fn can_recover(&self, cx: &Context) -> bool {
        let has_changes = self.case.as_ref().is_some_and(|it| !it.review.diff.is_empty());
        let is_over = cx.state.agent(self.agent).is_some_and(|agent| agent.status.is_over());
        has_changes && is_over && self.is_latest() && !self.can_undo(cx)
    }

    pub(super) fn is_deciding(&self) -> bool {
        matches!(self.pending, Some((_, Pending::Verdict { .. })))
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
        let (deciding, draft) = (self.is_deciding() || lands, self.draft(cx));
        let Some(case) = &mut self.case else { return Flow::Ignored };
        match action {
            Action::Accept
            | Action::AcceptBranch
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
            Action::Accept if self.is_unseen => {}
            Action::Accept => {
                // Of a result that was accepted in part and undone, that part is ticked at first.
                let pick = case.diffs.whole.pick();
                self.decide(Draft { pick, ..draft }.accept(), cx)
            }
            Action::AcceptBranch => {
                let ticket = cx.ticket();
                ask_for_branch(agent, cx, Context::answering(ticket));
                self.pending = Some((ticket, Pending::Branch));
            }
            Action::EditAccept => {
                let ticket = cx.edit_text(draft.edited.as_ref().unwrap_or(&case.review.text));
                self.pending = Some((ticket, Pending::Edit));
            }
            Action::SendBack => {
                let title = match case.review.objection() {
                    Some(_) if draft.comments.is_empty() => {
                        format!("Send {agent} back {}: a note (optional)", purpose(&case.review))
                    }
                    _ => draft.asking_note(agent),
                };
                self.pending = Some((cx.ask_text(title, &draft.note), Pending::Note));
            }
            Action::Reject if case.diffs.whole.in_place && !case.review.diff.is_empty() => {
                let files = count(case.review.diff.len(), "file");
                let question =
                    format!("{agent} changed {files} in your checkout. Revert its changes?");
                (self.asks_to_revert, self.banner) = (true, Some((Level::Warning, question)));
            }
            Action::Reject => self.ask_reason(false, cx),
            Action::AcceptClean => cx.send(Command::AcceptClean),
            Action::Undo => cx.send(Command::Undo(agent)),
            Action::Pick => case.pick(self.page, cx),
            Action::Comment if self.page == Page::Diff => {
                let (page, changes) = case.diffs.shown();
                let asked = page.ask_comment(changes, cx);
                self.pending = asked.map(|(ticket, comment)| (ticket, Pending::Comment(comment)));
            }
            Action::Comment => cx.toast(Level::Info, "Choose a line of the diff first."),
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    /// On the version that is shown.
    pub(super) fn draft(&self, cx: &Context) -> Draft {
        self.case.as_ref().map(|case| Draft::of(case.topic(), cx)).unwrap_or_default()
    }

    /// The held result that comes after this one.
    fn next_held(&self, cx: &Context) -> Option<AgentId> {
        let waits = |it: &&Agent| {
            it.id != self.agent
                && it.status == Status::Held
                && !it.checking.is_some_and(|it| it.lands)
        };
        let held = cx.state.subagents().iter().filter(waits).map(|agent| agent.id);
        held.min_by_key(|id| (*id < self.agent, *id))
    }

    fn ask_reason(&mut self, revert: bool, cx: &mut Context) {
        let draft = self.draft(cx);
        let ticket = cx.ask_text(draft.asking_reason(self.agent), draft.note);
        self.pending = Some((ticket, Pending::Reason { revert }));
    }

    fn decide(&mut self, verdict: Verdict, cx: &mut Context) {
        let (agent, version) = (self.agent, self.case.as_ref().map(|case| case.review.version));
        let (ticket, view) = (cx.ticket(), Rc::downgrade(&self.presence));
        let opens_next = matches!(verdict, Verdict::Accept { .. }) && self.is_held(cx);
        (self.banner, self.pending) = (None, Some((ticket, Pending::Verdict { opens_next })));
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
                // It may have met a conflict that is newer than the review.
                self.ask_again(cx);
                return Flow::Handled;
            }
        };
        let topic = case.topic();
        match pending {
            Pending::Verdict { opens_next } => match self.next_held(cx).filter(|_| opens_next) {
                Some(next) => {
                    *self = Self { is_unseen: true, ..Self::new(next, Action::Review, cx) }
                }
                None => return Flow::Close,
            },
            Pending::Edit if text.is_empty() => {
                cx.toast(Level::Warning, "The digest was left empty, so nothing was accepted.")
            }
            Pending::Edit if text == case.review.text.trim() => {
                Draft::change(topic, cx, |draft| draft.edited = None);
                let key = cx.keymap.label(Action::Accept);
                cx.toast(
                    Level::Info,
                    format!("The digest is unchanged. Press {key} to accept it as it is."),
                );
            }
            Pending::Edit => {
                Draft::change(topic, cx, |draft| draft.edited = Some(text));
                return self.judge(Action::Accept, cx);
            }
            Pending::Branch => {
                let pick = case.diffs.whole.pick();
                self.decide(Draft { pick, ..self.draft(cx) }.onto_branch(text), cx);
            }
            Pending::Note => {
                Draft::change(topic, cx, |draft| draft.note.clone_from(&text));
                self.decide(self.draft(cx).send_back(text), cx);
            }
            Pending::Reason { revert } => {
                Draft::change(topic, cx, |draft| draft.note.clone_from(&text));
                self.decide(Verdict::Reject { reason: text, revert }, cx);
            }
            Pending::Comment(comment) => {
                case.diffs.set_comment(&Comment { text, ..comment });
                Draft::change(topic, cx, |draft| {
                    draft.comments.clone_from(&case.diffs.whole.comments)
                });
            }
        }
        Flow::Handled
    }
}

impl Case {
    fn pick(&mut self, page: Page, cx: &mut Context) {
        let (file, hunk) = match (page, self.sheet.chosen, self.diffs.shown().0.part()) {
            (Page::Report, Some(Target::File(file)), _) => (file, None),
            (Page::Diff, ..) | (Page::Report, Some(Target::Revised(_)), _)
                if self.diffs.shows_revised() =>
            {
                let key = cx.keymap.label(Action::DiffRange);
                return cx
                    .toast(Level::Info, format!("Pick in the whole diff, which {key} shows."));
            }
            (Page::Diff, _, Some(part)) => part,
            _ => return cx.toast(Level::Info, "Choose a changed file or a hunk first."),
        };
        self.diffs.whole.toggle(file, hunk);
        Draft::change(self.topic(), cx, |draft| draft.pick = self.diffs.whole.pick());
    }
}

/// Of a send-back that needs no note.
fn purpose(review: &Review) -> &'static str {
    match review.second_opinion {
        _ if !review.conflicts.is_empty() => "to resolve the conflict",
        Some(_) => "with the reviewer's findings",
        None => "with what speaks against it",
    }
}
