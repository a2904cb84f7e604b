//! The review view: all that the user needs to judge one result, and the verdicts.

mod changes;
mod checking;
mod citation;
mod diff;
mod diff_rows;
mod diff_view;
mod diffs;
mod draft;
mod draw;
mod output;
mod report;
mod sheet;
mod verdict;
mod work_view;

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use std::rc::Rc;

use super::checks;
use super::context::Context;
use super::keymap::{Action, Scope};
use super::layer::{Flow, Hint, Input, Layer, Reply};
use super::theme::Theme;
use super::viewport::WHEEL_ROWS;
use crate::link::Ticket;
use crate::protocol::*;
pub use changes::Changes;
pub use checking::Stamp;
use citation::Sources;
pub use diff::DiffPage;
pub use diff_view::DiffView;
pub use diffs::Diffs;
use draft::Topic;
pub use draft::{Draft, Drafts};
use output::OutputPage;
use report::Target;
use sheet::Sheet;
use verdict::Pending;
pub use verdict::give as give_verdict;
pub use work_view::{Work, WorkView};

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
    /// How it stood when it was last asked for, and that request.
    stamp: Stamp,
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
    /// It followed an accept, and has not been drawn yet. No key that was early may accept it too.
    is_unseen: bool,
}

/// One version of the result, and what the user has made of it so far.
struct Case {
    review: Review,
    diffs: Diffs,
    sheet: Sheet,
    output: OutputPage,
    sources: Sources,
}

impl Case {
    fn topic(&self) -> Topic {
        Topic::Result(self.review.version)
    }

    /// Takes the diff to what is chosen in the report, once for each choice.
    fn follow(&mut self, theme: &Theme) {
        let chosen = self.sheet.chosen;
        let is_new = std::mem::replace(&mut self.sheet.followed, chosen) != chosen;
        match chosen.filter(|_| is_new) {
            Some(target @ (Target::File(file) | Target::Revised(file))) => {
                self.diffs.show_revised(target == Target::Revised(file));
                let (page, changes) = self.diffs.shown();
                page.show_file(file, changes, theme);
            }
            Some(Target::Finding(index)) => {
                let opinion = self.review.second_opinion.as_ref();
                let place = opinion.and_then(|it| it.findings.get(index)?.place.as_ref());
                self.diffs.show_revised(false);
                let (page, changes) = self.diffs.shown();
                place
                    .into_iter()
                    .for_each(|(path, line)| page.show_line(path, *line, changes, theme));
            }
            _ => {}
        }
    }

    /// Between the whole diff and the one since the send-back. The report's cursor goes along.
    fn switch_range(&mut self, cx: &mut Context) {
        if self.diffs.hint().is_none() {
            return cx.toast(Level::Info, "There is only this diff; a send-back brings a second.");
        }
        self.follow(&cx.theme);
        let (page, changes) = self.diffs.shown();
        let path = changes.files[page.file(true)].change.path.clone();
        let revised = !self.diffs.shows_revised();
        self.diffs.show_revised(revised);
        let file =
            self.diffs.shown().1.files.iter().position(|it| it.change.path == path).unwrap_or(0);
        self.sheet.chosen = Some(if revised { Target::Revised(file) } else { Target::File(file) });
        self.follow(&cx.theme);
    }
}

impl ReviewView {
    pub fn new(agent: AgentId, errand: Action, cx: &mut Context) -> Self {
        Self {
            agent,
            loading: Some(cx.request(Command::Review { agent, version: None })),
            stamp: Stamp::of(agent, cx),
            renewing: None,
            presence: Rc::default(),
            errand: Some(errand),
            case: None,
            page: Page::Report,
            pending: None,
            banner: None,
            asks_to_revert: false,
            is_unseen: false,
        }
    }

    fn load(&mut self, version: Option<Seq>, cx: &mut Context) {
        self.loading = Some(cx.request(Command::Review { agent: self.agent, version }));
    }

    fn show(&mut self, review: Review, cx: &mut Context) {
        let mut draft = Draft::of(Topic::Result(review.version), cx);
        let headline = cx.state.agent(self.agent).and_then(|agent| agent.headline.as_ref());
        let settled = headline.filter(|it| it.version == review.version && !it.undone);
        if let Some(Verdict::Accept { pick, comments, .. }) =
            settled.and_then(|it| it.verdict.as_ref())
        {
            draft.pick.clone_from(pick);
            draft.comments.extend_from_slice(comments);
        }
        let (diffs, sources) = (Diffs::new(&review, &draft), Sources::new(self.agent, &review, cx));
        let (sheet, output) =
            (Sheet::new(report::first_target(&review, &diffs)), OutputPage::default());
        self.case = Some(Case { review, diffs, sheet, output, sources });
        // An edit or a note that was begun for another version must not decide this one.
        self.pending.take_if(|(_, pending)| !matches!(pending, Pending::Verdict { .. }));
        (self.page, self.banner, self.asks_to_revert) = (Page::Report, None, false);
    }

    fn navigate(&mut self, action: Action, cx: &mut Context) -> Flow {
        let edited = self.draft(cx).edited;
        let Some(case) = &mut self.case else { return Flow::Ignored };
        match action {
            Action::DiffRange => case.switch_range(cx),
            _ if self.page == Page::Report => case.follow(&cx.theme),
            _ => {}
        }
        let Case { review, diffs, sheet, output, sources } = case;
        let has_diff = !diffs.is_empty();
        let (diff, changes) = diffs.shown();
        match (action, self.page, sheet.chosen) {
            (Action::DiffRange, ..) => {}
            (Action::Diff, ..) if !has_diff => cx.toast(Level::Info, "It changed no files."),
            (Action::Diff, Page::Diff, _)
            | (Action::Back, Page::Diff | Page::Check(_) | Page::Citation(_), _) => {
                self.page = Page::Report;
            }
            (Action::Diff, ..)
            | (
                Action::OpenCitation,
                Page::Report,
                Some(Target::File(_) | Target::Revised(_) | Target::Finding(_)),
            ) => {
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
            (Action::CopyDigest, ..) => cx.copy(edited.as_ref().unwrap_or(&review.text)),
            (Action::Left | Action::Right, Page::Report, _) => {
                let at = review.versions.iter().position(|it| *it == review.version).unwrap_or(0);
                let next = at.checked_add_signed(if action == Action::Left { -1 } else { 1 });
                if let Some(version) = next.and_then(|next| review.versions.get(next).copied()) {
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
        let Some(Case { diffs, sheet, output, sources, .. }) = &mut self.case else { return };
        let (diff, changes) = diffs.shown();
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
        match self.judge(action, cx) {
            Flow::Ignored if action == Action::Back && self.page == Page::Report => Flow::Close,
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
        self.follow_stamp(cx);
        Flow::Ignored
    }

    fn is_loading(&self) -> bool {
        self.case.is_none() && !self.is_unseen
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
            (!case.diffs.is_empty() && !diff, Action::Diff, "diff"),
            (cites, Action::OpenCitation, "open"),
            (on_check, Action::OpenCitation, "output"),
            (matches!(self.page, Page::Citation(_)), Action::OpenCitation, "editor"),
            (held && (diff && !case.diffs.shows_revised() || on_file), Action::Pick, "pick"),
            (held && diff, Action::Comment, "comment"),
            (true, Action::Back, "back"),
            (held, Action::SecondOpinion, "second opinion"),
            (held && changes, Action::AcceptBranch, "onto a branch"),
            (held && report, Action::EditAccept, "edit"),
            (diff, Action::NextHunk, "next hunk"),
            (changes, Action::Shell, "shell"),
            (report && case.review.versions.len() > 1, Action::Left, "earlier version"),
            (report, Action::CopyDigest, "copy"),
        ];
        let offered = |(works, action, label)| Some((action, label)).filter(|_| works);
        let checks = cx.state.agent(self.agent).map(|agent| checks::hints(agent, &cx.state));
        let hints = verdicts.into_iter().filter_map(offered).chain(checks.unwrap_or_default());
        hints.chain(case.diffs.hint()).chain(others.into_iter().filter_map(offered)).collect()
    }
}
