//! The review view: all that the user needs to judge one result, and the verdicts.

mod changes;
mod checking;
mod citation;
mod diff;
mod diff_rows;
mod diff_view;
mod draw;
mod output;
mod report;
mod sheet;
mod verdict;

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use std::rc::Rc;

use super::checks;
use super::context::Context;
use super::keymap::{Action, Scope};
use super::layer::{Flow, Hint, Input, Layer, Reply};
use super::viewport::WHEEL_ROWS;
use crate::link::Ticket;
use crate::protocol::*;
use crate::state::ChecksGist;
pub use changes::Changes;
use citation::Sources;
pub use diff::DiffPage;
pub use diff_view::DiffView;
use output::OutputPage;
use report::Target;
use sheet::Sheet;
use verdict::Pending;
pub use verdict::give as give_verdict;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Page {
    Report,
    Diff,
    Check(usize),
    Citation(usize),
}

pub struct ReviewView {
    agent: AgentId,
    loading: Option<Ticket>,
    /// How its checks stood when they were last asked for, and that request.
    checks: Option<ChecksGist>,
    renewing: Option<Ticket>,
    /// A verdict's reply may outlast this view, and tells by this whether it has.
    presence: Rc<()>,
    /// What it was opened for, until the result is there.
    errand: Option<Action>,
    case: Option<Case>,
    page: Page,
    pending: Option<(Ticket, Pending)>,
    /// A question or a refusal, which stays until the user has dealt with it.
    banner: Option<(Level, String)>,
    asks_to_revert: bool,
    /// What the user wrote for a verdict that has not gone through yet.
    note: String,
    edited: Option<String>,
    warned_of_loss: bool,
}

/// One version of the result, and what the user has made of it so far.
struct Case {
    review: Review,
    changes: Changes,
    sheet: Sheet,
    diff: DiffPage,
    output: OutputPage,
    sources: Sources,
}

impl ReviewView {
    pub fn new(agent: AgentId, errand: Action, cx: &mut Context) -> Self {
        Self {
            agent,
            loading: Some(cx.request(Command::Review { agent, version: None })),
            checks: cx.state.agent(agent).and_then(|it| it.headline.as_ref()?.checks),
            renewing: None,
            presence: Rc::default(),
            errand: Some(errand),
            case: None,
            page: Page::Report,
            pending: None,
            banner: None,
            asks_to_revert: false,
            note: String::new(),
            edited: None,
            warned_of_loss: false,
        }
    }

    fn load(&mut self, version: Option<Seq>, cx: &mut Context) {
        self.loading = Some(cx.request(Command::Review { agent: self.agent, version }));
    }

    fn show(&mut self, review: Review, cx: &mut Context) {
        let (mut changes, sheet) =
            (Changes::new(&review), Sheet::new(report::first_target(&review)));
        let headline = cx.state.agent(self.agent).and_then(|agent| agent.headline.as_ref());
        let settled = headline.filter(|it| it.version == review.version && !it.undone);
        if let Some(Verdict::Accept { pick: Some(pick), .. }) =
            settled.and_then(|it| it.verdict.as_ref())
        {
            changes.take_only(pick);
        }
        let sources = Sources::new(self.agent, &review, cx);
        let diff = DiffPage::new(&changes);
        self.case =
            Some(Case { review, changes, sheet, diff, output: OutputPage::default(), sources });
        // An edit or a note that was begun for another version must not decide this one.
        self.pending.take_if(|(_, pending)| !matches!(pending, Pending::Verdict));
        (self.page, self.banner, self.edited, self.asks_to_revert) =
            (Page::Report, None, None, false);
    }

    /// Comments and edits exist only here, so the first attempt to leave them is a warning.
    fn may_leave(&mut self, cx: &mut Context) -> bool {
        let comments = self.case.as_ref().is_some_and(|case| !case.changes.comments.is_empty());
        let is_unsent = (comments || self.edited.is_some()) && !self.is_deciding();
        if is_unsent && !std::mem::replace(&mut self.warned_of_loss, true) {
            let what = if comments { "comments are" } else { "edit is" };
            cx.toast(
                Level::Warning,
                format!("Your {what} not sent. Press it again to leave anyway."),
            );
            return false;
        }
        true
    }

    fn navigate(&mut self, action: Action, cx: &mut Context) -> Flow {
        let Some(Case { review, changes, sheet, diff, output, sources }) = &mut self.case else {
            return Flow::Ignored;
        };
        match (action, self.page, sheet.chosen) {
            (Action::Diff, ..) if review.diff.is_empty() => {
                cx.toast(Level::Info, "It changed no files.")
            }
            (Action::Diff, Page::Diff, _)
            | (Action::Back, Page::Diff | Page::Check(_) | Page::Citation(_), _) => {
                self.page = Page::Report;
            }
            (Action::Diff, ..) | (Action::OpenCitation, Page::Report, Some(Target::File(_))) => {
                self.page = Page::Diff;
            }
            (Action::OpenCitation, Page::Report, Some(Target::Citation(index))) => {
                self.page = Page::Citation(index);
            }
            (Action::OpenCitation, Page::Report, Some(Target::Check(index))) => {
                self.page = Page::Check(index);
            }
            (Action::OpenCitation, Page::Citation(index), _) => {
                sources.edit(&review.report.citations[index], cx)
            }
            (Action::OpenCitation, Page::Diff, _) => diff.edit(changes, &review.folder, cx),
            (Action::Shell, ..) if review.folder.is_dir() => cx.open_shell(review),
            (Action::Shell, ..) => cx.toast(Level::Warning, "Its worktree has been removed."),
            (Action::CopyDigest, ..) => cx.copy(self.edited.as_ref().unwrap_or(&review.text)),
            (Action::Left | Action::Right, Page::Report, _) => {
                let at = review.versions.iter().position(|it| *it == review.version).unwrap_or(0);
                let next = at.checked_add_signed(if action == Action::Left { -1 } else { 1 });
                if let Some(version) = next.and_then(|next| review.versions.get(next).copied())
                    && self.may_leave(cx)
                {
                    self.load(Some(version), cx);
                }
            }
            (_, Page::Report, _) => return sheet.act(action),
            (_, Page::Diff, _) => return diff.act(action, changes, &cx.theme),
            (_, Page::Check(_), _) => return output.act(action),
            (_, Page::Citation(_), _) => return sources.act(action),
        }
        Flow::Handled
    }

    fn mouse(&mut self, event: MouseEvent, cx: &mut Context) {
        let Some(Case { changes, sheet, diff, output, sources, .. }) = &mut self.case else {
            return;
        };
        let place = Position::new(event.column, event.row);
        let on_sheet = self.page == Page::Report && sheet.area.contains(place);
        let under = match (self.page, sheet.chosen) {
            (Page::Report, _) if on_sheet => Page::Report,
            (Page::Report, Some(Target::Check(index))) => Page::Check(index),
            (Page::Report, Some(Target::Citation(index))) => Page::Citation(index),
            (Page::Report, _) => Page::Diff,
            (page, _) => page,
        };
        let by = match event.kind {
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::Down(MouseButton::Left) if on_sheet => return sheet.click(place),
            MouseEventKind::Down(MouseButton::Left) if under == Page::Diff && diff.click(place) => {
                return self.page = Page::Diff;
            }
            _ => return,
        };
        match under {
            Page::Report => sheet.scroll(by),
            Page::Diff => diff.scroll(by, changes, &cx.theme),
            Page::Check(_) => output.scroll(by),
            Page::Citation(_) => sources.scroll(by),
        }
    }
}

impl Layer for ReviewView {
    fn scopes(&self) -> &'static [Scope] {
        if self.asks_to_revert { Scope::INBOX } else { Scope::REVIEW }
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        self.paint(area, buf, cx);
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        if action != Action::Back
            && !matches!(action, Action::Left | Action::Right | Action::Compare)
        {
            self.warned_of_loss = false;
        }
        match self.judge(action, cx) {
            Flow::Ignored if action == Action::Back && self.page == Page::Report => {
                if self.may_leave(cx) { Flow::Close } else { Flow::Handled }
            }
            Flow::Ignored if action.scope() == Scope::Checks => self.act_on_checks(action, cx),
            Flow::Ignored => self.navigate(action, cx),
            flow => flow,
        }
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        if let Input::Mouse(event) = input {
            self.mouse(*event, cx);
        }
        Flow::Handled
    }

    fn reply(&mut self, ticket: Ticket, reply: &Reply, cx: &mut Context) -> Flow {
        if let Some((_, pending)) = self.pending.take_if(|(awaited, _)| *awaited == ticket) {
            return self.go_on(pending, reply, cx);
        } else if self.renewing.take_if(|awaited| *awaited == ticket).is_some() {
            if let Ok(Response::Review(review)) = reply {
                self.renew(review);
            }
            return Flow::Handled;
        } else if self.loading.take_if(|awaited| *awaited == ticket).is_none() {
            let taken =
                self.case.as_mut().is_some_and(|case| case.sources.reply(ticket, reply, cx));
            return if taken { Flow::Handled } else { Flow::Ignored };
        }
        match reply {
            Ok(Response::Review(review)) => self.show((**review).clone(), cx),
            _ => cx.show(reply.clone()),
        }
        if let Some(errand) = self.errand.take() {
            self.check_if_outdated(cx);
            self.act(errand, cx);
        }
        if self.case.is_some() { Flow::Handled } else { Flow::Close }
    }

    fn refresh(&mut self, cx: &mut Context) -> Flow {
        self.follow_checks(cx);
        Flow::Ignored
    }

    fn is_loading(&self) -> bool {
        self.case.is_none()
    }

    fn record(&mut self, record: &Record, cx: &mut Context) {
        if record.agent == self.agent && matches!(record.event, Event::Report(_)) {
            self.load(None, cx);
        }
    }

    fn hints(&self, cx: &Context) -> Vec<Hint> {
        let Some(case) = &self.case else { return vec![(Action::Back, "back")] };
        if self.asks_to_revert {
            return vec![
                (Action::Approve, "revert them"),
                (Action::Deny, "keep them"),
                (Action::Back, "cancel"),
            ];
        }
        let lands = self.checking(cx).is_some_and(|checking| checking.lands);
        let (held, changes) = (self.is_held(cx) && !lands, !case.review.diff.is_empty());
        let (report, diff) = (self.page == Page::Report, self.page == Page::Diff);
        let cites = report && matches!(case.sheet.chosen, Some(Target::Citation(_)));
        let on_check = report && matches!(case.sheet.chosen, Some(Target::Check(_)));
        let on_file = report && matches!(case.sheet.chosen, Some(Target::File(_)));
        let verdicts = [
            (held, Action::Accept, "accept"),
            (self.can_recover(cx), Action::Accept, "apply after all"),
            (held, Action::SendBack, "send back"),
            (held, Action::Reject, "reject"),
            (self.can_undo(cx), Action::Undo, "undo"),
        ];
        let others = [
            (changes && !diff, Action::Diff, "diff"),
            (cites, Action::OpenCitation, "open"),
            (on_check, Action::OpenCitation, "output"),
            (matches!(self.page, Page::Citation(_)), Action::OpenCitation, "editor"),
            (held && (diff || on_file), Action::Pick, "pick"),
            (held && diff, Action::Comment, "comment"),
            (true, Action::Back, "back"),
            (held && report, Action::EditAccept, "edit"),
            (diff, Action::NextHunk, "next hunk"),
            (changes, Action::Shell, "shell"),
            (report && case.review.versions.len() > 1, Action::Left, "earlier version"),
            (report, Action::CopyDigest, "copy"),
        ];
        let offered = |(works, action, label)| Some((action, label)).filter(|_| works);
        let checks = cx.state.agent(self.agent).map(|agent| checks::hints(agent, &cx.state));
        let hints = verdicts.into_iter().filter_map(offered).chain(checks.unwrap_or_default());
        hints.chain(others.into_iter().filter_map(offered)).collect()
    }
}
