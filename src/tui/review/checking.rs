//! Keeps a review's checks those of what an accept would land.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::changes::Changes;
use super::output::OutputPage;
use super::report::{self, Target};
use super::{Page, ReviewView};
use crate::protocol::*;
use crate::state::ChecksGist;
use crate::tui::checks;
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines, split_bottom};
use crate::tui::keymap::Action;
use crate::tui::layer::Flow;
use crate::tui::text::{self, Line};
use crate::tui::theme::glyph;

const LIVE_ROWS: u16 = 8;

/// All of a review that can change within one version. When this does, it is asked for again.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Stamp {
    checks: Option<ChecksGist>,
    second_opinion: Option<Subject>,
}

impl Stamp {
    pub fn of(id: AgentId, cx: &Context) -> Self {
        let Some(agent) = cx.state.agent(id) else { return Self::default() };
        let second_opinion = agent.result().and_then(|it| cx.state.reviewer_of(it)?.result());
        Self { checks: agent.headline.as_ref().and_then(|it| it.checks), second_opinion }
    }
}

/// Its checks, which are out of date if they ran on another part of the changes than is ticked.
pub fn as_picked(review: &Review, changes: &Changes) -> Option<Checked> {
    let mut checked = review.report.checked.as_deref()?.clone();
    if !checked.tree.is_empty() && checked.pick != changes.pick() {
        checked.checks.iter_mut().for_each(|check| check.state = CheckState::OutOfDate);
    }
    Some(checked)
}

impl ReviewView {
    pub(super) fn checking(&self, cx: &Context) -> Option<Checking> {
        cx.state.agent(self.agent)?.checking
    }

    /// Only on opening, so that checks which the user ends do not start again.
    pub(super) fn check_if_outdated(&self, cx: &mut Context) {
        let (Some(case), Some(agent)) = (&self.case, cx.state.agent(self.agent)) else { return };
        let is_outdated = as_picked(&case.review, &case.diffs.whole).is_none_or(|checked| {
            checked.checks.iter().any(|check| check.state == CheckState::OutOfDate)
        });
        if is_outdated && agent.checking.is_none() && checks::can_run(agent, &cx.state) {
            self.check(cx);
        }
    }

    fn check(&self, cx: &mut Context) {
        let pick = self.case.as_ref().and_then(|case| case.diffs.whole.pick());
        // The outcome shows in the review itself.
        cx.request_then(Command::Check { agents: vec![self.agent], pick }, |reply, cx| {
            if reply.is_err() {
                cx.show(reply);
            }
        });
    }

    pub(super) fn act_on_checks(&mut self, action: Action, cx: &mut Context) -> Flow {
        let is_attempt = cx.state.agent(self.agent).is_some_and(|it| it.spec.attempts.is_some());
        match action {
            Action::Check if !self.is_latest() => {
                cx.toast(Level::Info, "Only the latest version can be checked.")
            }
            Action::Check => self.check(cx),
            Action::SecondOpinion if !self.is_latest() => {
                cx.toast(Level::Info, "Only the latest version can get a second opinion.")
            }
            // The comparison takes this view's place, since it may settle this result too.
            Action::Compare if is_attempt => {
                cx.run(action, self.agent);
                return Flow::Close;
            }
            _ => cx.run(action, self.agent),
        }
        Flow::Handled
    }

    pub(super) fn follow_stamp(&mut self, cx: &mut Context) {
        let stamp = Stamp::of(self.agent, cx);
        if self.case.is_some() && std::mem::replace(&mut self.stamp, stamp) != stamp {
            self.ask_again(cx);
        }
    }

    pub(super) fn ask_again(&mut self, cx: &mut Context) {
        let version = self.case.as_ref().map(|case| case.review.version);
        self.renewing = Some(cx.request(Command::Review { agent: self.agent, version }));
    }

    /// Picks, comments and the place on the page stay as they are.
    pub(super) fn renew(&mut self, review: &Review) {
        let Some(case) = self.case.as_mut().filter(|it| it.review.version == review.version) else {
            return;
        };
        if case.review.second_opinion != review.second_opinion {
            case.diffs.show_findings(review);
            let chosen = case.sheet.chosen.filter(|it| !matches!(it, Target::Finding(_)));
            let finding = report::first_finding(review).filter(|_| self.page == Page::Report);
            (case.sheet.chosen, case.sheet.followed) = (finding.or(chosen), None);
        }
        (case.review, case.output) = (review.clone(), OutputPage::default());
        case.sheet.forget();
        let checks = review.report.checked.as_ref().map_or(0, |checked| checked.checks.len());
        case.sheet.chosen.take_if(|it| matches!(*it, Target::Check(index) if index >= checks));
        if matches!(self.page, Page::Check(index) if index >= checks) {
            self.page = Page::Report;
        }
    }

    /// The checks that are under way, with their output. Gives the room that is left above them.
    pub(super) fn paint_checking(&self, area: Rect, buf: &mut Buffer, cx: &Context) -> Rect {
        let Some(checking) = self.checking(cx) else { return area };
        let (theme, asks) = (&cx.theme, cx.state.asking(self.agent).is_some());
        let height = if checking.is_running { (area.height / 4).clamp(1, LIVE_ROWS) } else { 1 };
        let (rest, place) = split_bottom(area, height + 2);
        let room = Frame::inner(place).width.into();
        let key = |action| cx.keymap.label(action);
        let rows = match cx.live.of(self.agent).and_then(|it| it.output.get(CHECK_OUTPUT)) {
            _ if asks => text::plain(
                &format!("Answer in the inbox: {}.", key(Action::Inbox)),
                theme.review,
                room,
            ),
            Some(output) => text::last_rows(output, height.into(), room, theme),
            None => Vec::new(),
        };
        let title = format!("{} {}", glyph::spinner(cx.now), checks::progress(checking, asks));
        let mut frame = Frame { title: Line::styled(title, theme.running), ..Frame::default() };
        if checking.lands {
            let (skip, back) = (key(Action::SkipChecks), key(Action::Back));
            let note = format!("{skip} accepts without them; {back} leaves them running");
            frame.note = Line::styled(note, theme.muted);
        }
        let inner = frame.draw(place, buf, theme);
        put_lines(buf, inner, &rows);
        rest
    }
}
