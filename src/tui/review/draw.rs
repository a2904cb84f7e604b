//! Arranges the review: the report, and beside it whatever its cursor is on.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::report::Target;
use super::{Case, Page, ReviewView, checking};
use crate::protocol::{Level, Status, Subject, count};
use crate::tui::checks;
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines, split_bottom, split_left};
use crate::tui::standing::{Standing, name};
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::{Theme, glyph};

const TWO_COLUMNS: u16 = 110;
const WIDEST_REPORT: u16 = 78;

impl ReviewView {
    pub(super) fn paint(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let area = self.paint_banner(area, buf, &cx.theme);
        let area = self.paint_checking(area, buf, cx);
        let mut frame = self.frame(cx);
        let Some(case) = &mut self.case else {
            let inner = frame.draw(area, buf, &cx.theme);
            return put_lines(
                buf,
                inner,
                &[Span::styled("Checking the evidence…", cx.theme.muted).into()],
            );
        };
        self.is_unseen = false;
        let (side, target) = match (self.page, case.sheet.chosen) {
            (Page::Diff, _) => return case.paint_diff(frame, area, buf, &cx.theme),
            (Page::Check(index), _) => return case.paint_output(index, area, buf, true, &cx.theme),
            (Page::Citation(index), _) => {
                return case.sources.draw(
                    &case.review.report.citations[index],
                    area,
                    buf,
                    true,
                    cx,
                );
            }
            (Page::Report, target) => {
                let beside = target.is_some() && area.width >= TWO_COLUMNS;
                let width =
                    if beside { (area.width / 20 * 9).min(WIDEST_REPORT) } else { area.width };
                let (left, right) = split_left(area, width);
                case.sheet.draw(Frame::inner(left), buf, &case.review, &case.diffs, &cx.theme);
                if case.sheet.has_more() {
                    let more = if frame.note.width() > 0 { "↓ more · " } else { "↓ more" };
                    frame.note.spans.insert(0, Span::styled(more, cx.theme.muted));
                }
                frame.draw(left, buf, &cx.theme);
                (right, target)
            }
        };
        case.follow(&cx.theme);
        match target.filter(|_| !side.is_empty()) {
            Some(Target::File(_) | Target::Revised(_) | Target::Finding(_)) => {
                case.paint_diff(Frame::default(), side, buf, &cx.theme)
            }
            Some(Target::Check(index)) => case.paint_output(index, side, buf, false, &cx.theme),
            Some(Target::Citation(index)) => {
                case.sources.draw(&case.review.report.citations[index], side, buf, false, cx);
            }
            None => {}
        }
    }

    /// Gives the room that is left above it.
    fn paint_banner(&self, area: Rect, buf: &mut Buffer, theme: &Theme) -> Rect {
        let Some((level, words)) = &self.banner else { return area };
        let rows = text::plain(words, theme.level(*level), Frame::inner(area).width.into());
        let (rest, place) =
            split_bottom(area, (rows.len().min(usize::from(area.height / 2)) + 2) as u16);
        let title = if *level == Level::Error { "Not done" } else { "Reject" };
        let inner = Frame { focused: false, ..Frame::titled(title, theme) }.draw(place, buf, theme);
        put_lines(buf, inner, &rows);
        rest
    }

    fn frame(&self, cx: &Context) -> Frame {
        let theme = &cx.theme;
        let mut frame = Frame { title: name(self.agent, cx), focused: true, ..Frame::default() };
        let Some(agent) = cx.state.agent(self.agent) else { return frame };
        frame.title.push_span(format!(" · {}", text::one_line(&agent.spec.title)));
        frame.status = Standing::of(agent, cx).label(agent.elapsed(cx.now));
        let (calls, time) =
            (count(agent.calls_made as usize, "call"), text::clock(agent.elapsed(cx.now)));
        let totals = format!("{calls} · {time} · {}", text::spend(&cx.state.tree_spend(agent.id)));
        frame.totals = Span::styled(totals, theme.muted).into();
        let Some(Case { review, diffs, .. }) = &self.case else { return frame };

        let mut notes = Vec::new();
        if review.versions.len() > 1 {
            let at = review.versions.iter().position(|it| *it == review.version).unwrap_or(0);
            notes.push(format!("version {} of {}", at + 1, review.versions.len()));
        }
        notes.extend(diffs.notes());
        notes.extend(self.draft(cx).edited.map(|_| "edited".to_owned()));
        let reviewer = cx.state.reviewer_of(Subject { agent: self.agent, version: review.version });
        notes.extend(reviewer.and_then(|reviewer| match reviewer.status {
            Status::Done => None,
            Status::Running => {
                Some(format!("{} {} reviews it", glyph::spinner(cx.now), reviewer.id))
            }
            status => Some(format!("its reviewer {}: {status}", reviewer.id)),
        }));
        let checked =
            checking::as_picked(review, &diffs.whole).filter(|_| agent.checking.is_none());
        let checks = checked.map(|checked| checks::label(checked.state(), "checks ", theme));
        let notes = notes.into_iter().map(|note| Span::styled(note, theme.accent));
        frame.note = text::dotted(checks.into_iter().chain(notes), theme);
        if !self.is_latest() {
            frame.status = Span::styled("an earlier version", theme.warning).into();
        }
        frame
    }
}

impl Case {
    fn paint_output(
        &mut self,
        index: usize,
        area: Rect,
        buf: &mut Buffer,
        focused: bool,
        theme: &Theme,
    ) {
        let checked = checking::as_picked(&self.review, &self.diffs.whole).unwrap_or_default();
        if let Some(check) = checked.checks.get(index) {
            self.output.draw((index, check), area, buf, focused, theme);
        }
    }

    fn paint_diff(&mut self, mut frame: Frame, area: Rect, buf: &mut Buffer, theme: &Theme) {
        if !frame.focused {
            frame.title = Line::styled(self.diffs.title(), theme.title);
        } else if self.diffs.revised().is_some() {
            frame
                .title
                .spans
                .insert(0, Span::styled(format!("{} · ", self.diffs.title()), theme.accent));
        }
        self.diffs.draw(frame, area, buf, theme);
    }
}
