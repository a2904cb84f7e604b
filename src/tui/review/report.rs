//! The first page of a review: the digest, its flags and its evidence.

use super::changes::Changes;
use super::diffs::SINCE;
use super::{Diffs, checking, citation};
use crate::protocol::*;
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::{Theme, glyph};
use crate::tui::{checks, facts};

/// The longest that any list gets here.
const LISTED: usize = 200;
const OUTPUT_ROWS: usize = 5;
const REMOVED_LINES: usize = 12;

/// What a row stands for, if it can be chosen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    Check(usize),
    File(usize),
    /// A file that has changed since the send-back.
    Revised(usize),
    Finding(usize),
    Citation(usize),
}

pub type Row = (Line, Option<Target>);

/// What most needs a look.
pub fn first_target(review: &Review, diffs: &Diffs) -> Option<Target> {
    let citations = &review.report.citations;
    let faulty = citations.iter().take(LISTED).position(|citation| citation.fault.is_some());
    let file = (!review.diff.is_empty()).then_some(Target::File(0));
    let (revised, cited) = (diffs.revised().map(|_| Target::Revised(0)), !citations.is_empty());
    let news = first_finding(review).or(revised);
    news.or(faulty.map(Target::Citation)).or(file).or(cited.then_some(Target::Citation(0)))
}

/// Of those that are about a line of the diff.
pub fn first_finding(review: &Review) -> Option<Target> {
    let mut findings = review.second_opinion.iter().flat_map(|it| &it.findings).take(LISTED);
    findings.position(|finding| finding.place.is_some()).map(Target::Finding)
}

pub fn rows(review: &Review, diffs: &Diffs, room: usize, theme: &Theme) -> Vec<Row> {
    let changes = &diffs.whole;
    let Report { digest, citations, .. } = &review.report;
    let mut page = Writer { rows: Vec::new(), room, theme };
    page.verdict(review);
    review.second_opinion.iter().for_each(|opinion| page.opinion(opinion));
    review.revision.iter().for_each(|revision| page.revision(revision, diffs.revised()));
    page.checks(review, changes);
    page.facts(&review.report);
    let installs = review.report.changes.iter().flat_map(|changes| &changes.installs);
    installs.for_each(|install| page.warn("install", &format!("It {}.", install.advice())));
    page.prose("Summary", &digest.summary);
    for (title, text) in [("Concerns", &digest.concerns), ("Blockers", &digest.blockers)] {
        if text::says_something(text) {
            page.prose(title, text);
        }
    }

    let title = if changes.in_place { "Changed in your checkout" } else { "Changes" };
    page.list(title, changes.files.len(), |file| {
        (changes.file_line(file, room, theme), Some(Target::File(file)))
    });
    if !changes.comments.is_empty() {
        page.heading("Your comments", Some(changes.comments.len()));
        page.comments(&changes.comments);
    }
    page.list("Citations", citations.len(), |index| {
        (citation::line(&citations[index], room, theme), Some(Target::Citation(index)))
    });
    page.list("Commands", review.commands.len(), |index| {
        let run = &review.commands[index];
        let (mark, style, exit) = match run.exit_code {
            Some(0) => (glyph::OK, theme.success, "exit 0".to_owned()),
            Some(code) => (glyph::FAIL, theme.error, format!("exit {code}")),
            None if run.unknown => (glyph::ASK, theme.muted, command_end(None, true)),
            None => (glyph::STOPPED, theme.warning, "did not finish".to_owned()),
        };
        let left = [
            Span::styled(format!("{mark} "), style),
            text::cut(&text::exact(&run.command), room).into(),
        ];
        (text::spread(Line::from_iter(left), Span::styled(exit, style).into(), room), None)
    });
    page.prose("Details", &digest.details);
    page.list("Files read", review.files_read.len(), |index| {
        (text::cut_start(&review.files_read[index].to_string_lossy(), room).into(), None)
    });
    page.prose("Brief", text::unmarked(&review.brief));
    page.rows
}

struct Writer<'a> {
    rows: Vec<Row>,
    room: usize,
    theme: &'a Theme,
}

impl Writer<'_> {
    fn write(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.rows.extend(lines.into_iter().map(|line| (line, None)));
    }

    fn warn(&mut self, label: &str, detail: &str) {
        let style = self.theme.warning;
        let spans =
            [Span::styled(format!("{label}  "), style.bold()), text::one_line(detail).into()];
        self.write(text::hang(
            Span::styled(format!("{} ", glyph::WARN), style),
            Line::from_iter(spans),
            self.room,
        ));
    }

    /// The result and the TL;DR, and all that speaks against taking them at their word.
    fn verdict(&mut self, review: &Review) {
        let (theme, Report { digest, flags, ending, .. }) = (self.theme, &review.report);
        let result =
            Span::styled(format!("{}  ", digest.result), theme.outcome(digest.result).bold());
        let mut tldr =
            text::markdown(&digest.tldr, self.room.saturating_sub(result.width()), theme);
        tldr.resize_with(tldr.len().max(1), Line::default);
        let (margin, mut result) = (" ".repeat(result.width()), Some(result));
        let bold = |row| text::fill(row, 0, theme.title);
        self.write(
            tldr.into_iter()
                .map(|row| text::indent(bold(row), result.take().unwrap_or(margin.clone().into()))),
        );
        self.write([Line::default()]);
        match ending {
            Ending::Finished => {}
            Ending::WrappedUp => self.warn("wrapped up", "it was stopped before it had finished"),
            Ending::CutOff => self.warn("cut off", "its digest ran into the model's output limit"),
            Ending::Cancelled => self.warn("cancelled", "this is what it had so far"),
            Ending::Failed => self.warn("failed", "this is what it had so far"),
        }
        review.reason.iter().for_each(|reason| self.warn("held", reason));
        for path in review.report.changes.iter().flat_map(|it| &it.ignored).take(LISTED) {
            self.warn(
                "ignored",
                &format!("{} was written too: no diff, no revert", path.display()),
            );
        }
        flags.iter().take(LISTED).for_each(|flag| self.warn(flag.kind.as_str(), &flag.detail));
        for path in review.conflicts.iter().take(LISTED) {
            self.warn(
                "conflict",
                &format!(
                    "{} has changed in the same place; an accept would stop there",
                    path.display()
                ),
            );
        }
        for (other, path) in review.overlaps.iter().take(LISTED) {
            self.warn("overlap", &format!("{other} changes {} too", path.display()));
        }
        if flags.is_empty() {
            let clean = Span::styled("The evidence check raised no flags.", theme.muted);
            self.write(text::hang(
                Span::styled(format!("{} ", glyph::OK), theme.success),
                clean.into(),
                self.room,
            ));
        }
    }

    fn opinion(&mut self, SecondOpinion { reviewer, tldr, flags, findings }: &SecondOpinion) {
        self.heading(&format!("Second opinion of {reviewer}"), None);
        self.write(text::markdown(tldr, self.room, self.theme));
        flags.iter().take(LISTED).for_each(|flag| self.warn(flag.kind.as_str(), &flag.detail));
        for (index, finding) in findings.iter().enumerate().take(LISTED) {
            let mut target = finding.place.as_ref().map(|_| Target::Finding(index));
            let rows = text::markdown(&finding.text, self.room, self.theme);
            self.write([Line::default()]);
            self.rows.extend(rows.into_iter().map(|row| (row, target.take())));
        }
    }

    /// What the user asked for, and the files that have changed since.
    fn revision(&mut self, revision: &Revision, revised: Option<&Changes>) {
        let (room, theme) = (self.room, self.theme);
        self.heading(SINCE, None);
        if !revision.note.is_empty() {
            self.quote(&revision.note);
        }
        self.comments(&revision.comments);
        match (&revision.diff, revised) {
            (_, Some(changes)) => {
                self.rows.extend((0..changes.files.len().min(LISTED)).map(|file| {
                    (changes.file_line(file, room, theme), Some(Target::Revised(file)))
                }))
            }
            (Ok(_), None) => self.write([Line::styled("No file has changed.", theme.warning)]),
            (Err(cause), None) => self.warn("no diff", cause),
        }
    }

    fn comments(&mut self, comments: &[Comment]) {
        for Comment { path, line, text, .. } in comments.iter().take(LISTED) {
            self.quote(&format!("{}:{line}  {text}", path.display()));
        }
    }

    /// The user's own words.
    fn quote(&mut self, words: &str) {
        let bar = Span::styled(format!("{} ", glyph::BAR), self.theme.review);
        let rows = text::plain(words, self.theme.text, self.room.saturating_sub(2));
        self.write(rows.into_iter().map(|row| text::indent(row, bar.clone())));
    }

    fn checks(&mut self, review: &Review, changes: &Changes) {
        let Some(checked) = checking::as_picked(review, changes) else { return };
        let (room, theme) = (self.room, self.theme);
        self.heading("Checks", None);
        for (index, check) in checked.checks.iter().enumerate() {
            self.rows.push((checks::line(check, "", room, theme), Some(Target::Check(index))));
            let output = checks::preview(check, OUTPUT_ROWS, room.saturating_sub(2), theme);
            self.write(output.into_iter().map(|row| text::indent(row, "  ")));
        }
        self.write(facts::sentences(checks::remarks(&checked), room, theme));
    }

    fn facts(&mut self, report: &Report) {
        let Some(seen) = &report.facts else { return };
        self.heading("Facts", None);
        self.write(facts::sentences(facts::of(report), self.room, self.theme));
        self.write(facts::removed_test_lines(seen, REMOVED_LINES, self.room, self.theme));
    }

    fn heading(&mut self, title: &str, number: Option<usize>) {
        let number = number.map(|number| format!("{number} ")).unwrap_or_default();
        let rule = "─".repeat(self.room.saturating_sub(title.len() + 1 + number.len()));
        let spans = [
            Span::styled(format!("{title} "), self.theme.accent.bold()),
            Span::styled(number, self.theme.muted),
            Span::styled(rule, self.theme.faint),
        ];
        self.write([Line::default(), Line::from_iter(spans)]);
    }

    fn prose(&mut self, title: &str, text: &str) {
        if !text.trim().is_empty() {
            self.heading(title, None);
            self.write(text::markdown(text, self.room, self.theme));
        }
    }

    fn list(&mut self, title: &str, length: usize, row: impl Fn(usize) -> Row) {
        if length > 0 {
            self.heading(title, Some(length));
            self.rows.extend((0..length.min(LISTED)).map(row));
        }
        if length > LISTED {
            self.write([
                Span::styled(format!("and {} more", length - LISTED), self.theme.muted).into()
            ]);
        }
    }
}
