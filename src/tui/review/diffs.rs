//! A result's whole diff and, after a send-back, the diff since the version that was sent back.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Changes, DiffPage, Draft};
use crate::protocol::{Comment, Review, count};
use crate::tui::frame::Frame;
use crate::tui::keymap::Action;
use crate::tui::layer::Hint;
use crate::tui::theme::Theme;

pub const SINCE: &str = "Since your send-back";

pub struct Diffs {
    /// What a verdict is on, and so where picks are made.
    pub whole: Changes,
    page: DiffPage,
    /// Absent if no file differs.
    revised: Option<(DiffPage, Changes)>,
    wants_revised: bool,
}

impl Diffs {
    pub fn new(review: &Review, draft: &Draft) -> Self {
        let mut whole = Changes::new(review);
        draft.pick.iter().for_each(|pick| whole.take_only(pick));
        let revised = review.revision.as_ref().and_then(|revision| revision.diff.as_deref().ok());
        let revised = revised.filter(|diff| !diff.is_empty()).map(Changes::to_read);
        let revised = revised.map(|changes| (DiffPage::new(&changes), changes));
        let mut diffs = Self { page: DiffPage::new(&whole), whole, revised, wants_revised: true };
        diffs.each(|changes| changes.adopt(&draft.comments));
        diffs.show_findings(review);
        diffs
    }

    fn each(&mut self, change: impl Fn(&mut Changes)) {
        change(&mut self.whole);
        self.revised.iter_mut().for_each(|(_, changes)| change(changes));
    }

    pub fn show_findings(&mut self, review: &Review) {
        self.each(|changes| changes.set_opinion(review.second_opinion.clone()));
    }

    pub fn set_comment(&mut self, comment: &Comment) {
        self.each(|changes| changes.set_comment(comment.clone()));
    }

    pub fn is_empty(&self) -> bool {
        self.whole.files.is_empty() && self.revised.is_none()
    }

    pub fn revised(&self) -> Option<&Changes> {
        self.revised.as_ref().map(|(_, changes)| changes)
    }

    pub fn shows_revised(&self) -> bool {
        self.revised.is_some() && (self.wants_revised || self.whole.files.is_empty())
    }

    pub fn show_revised(&mut self, wanted: bool) {
        self.wants_revised = wanted;
    }

    pub fn shown(&mut self) -> (&mut DiffPage, &Changes) {
        match (self.shows_revised(), &mut self.revised) {
            (true, Some((page, changes))) => (page, changes),
            _ => (&mut self.page, &self.whole),
        }
    }

    /// The key that goes to the other one, if there are two.
    pub fn hint(&self) -> Option<Hint> {
        let other = if self.shows_revised() { "whole diff" } else { "since send-back" };
        (self.revised.is_some() && !self.whole.files.is_empty())
            .then_some((Action::DiffRange, other))
    }

    pub fn title(&self) -> &'static str {
        match self.revised {
            Some(_) if self.shows_revised() => SINCE,
            Some(_) => "Whole diff",
            None => "Diff",
        }
    }

    /// What the user has made of it.
    pub fn notes(&self) -> impl Iterator<Item = String> + use<> {
        let comments = Some(self.whole.comments.len()).filter(|comments| *comments > 0);
        let picks = self.whole.pick().map(|_| "only what is ticked".to_owned());
        comments.map(|comments| count(comments, "comment")).into_iter().chain(picks)
    }

    pub fn draw(&mut self, frame: Frame, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let (page, changes) = self.shown();
        page.draw_in(frame, area, buf, changes, theme);
    }
}
