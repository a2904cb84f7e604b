//! One sentence of a digest, and the questions that rules ask of its words.

use std::ops::Range;

use super::place::{self, Place};
use super::prose::among;
use super::tokens::Token;

#[derive(Debug, Default)]
pub struct Sentence<'a> {
    pub tokens: Vec<Token<'a>>,
    /// The sentences that head its section and introduce its list.
    pub heading: Option<usize>,
    pub lead: Option<usize>,
    /// For a row of a table, which is one sentence, the table's first row.
    pub titles: Option<usize>,
    /// The fenced code that follows it: the language, and the lines.
    pub block: Option<(&'a str, Vec<&'a str>)>,
}

impl<'a> Sentence<'a> {
    pub fn word(&self, at: usize) -> Option<&str> {
        match self.tokens.get(at)? {
            Token::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn is(&self, at: usize, words: &str) -> bool {
        self.word(at).is_some_and(|word| among(words, word))
    }

    pub fn is_number(&self, at: usize) -> bool {
        self.word(at).is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit()))
    }

    pub fn is_mark(&self, at: usize, marks: &str) -> bool {
        matches!(self.tokens.get(at), Some(Token::Mark(mark)) if marks.contains(*mark))
    }

    /// Whether one of these words comes directly before `at`.
    pub fn follows(&self, at: usize, words: &str) -> bool {
        at > 0 && self.is(at - 1, words)
    }

    pub fn follows_mark(&self, at: usize, marks: &str) -> bool {
        at > 0 && self.is_mark(at - 1, marks)
    }

    pub fn has(&self, words: &str) -> bool {
        self.has_in(0..self.tokens.len(), words)
    }

    pub fn has_in(&self, mut range: Range<usize>, words: &str) -> bool {
        range.any(|at| self.is(at, words))
    }

    /// Whether one of `first` comes directly before one of `second`.
    pub fn has_pair(&self, first: &str, second: &str) -> bool {
        (0..self.tokens.len()).any(|at| self.is(at, first) && self.is(at + 1, second))
    }

    /// The tokens around `at` that make one statement.
    pub fn clause(&self, at: usize) -> Range<usize> {
        let divides = |at: &usize| {
            self.is_mark(*at, ";")
                || self.is(*at, "but whereas")
                || self.is_mark(*at, ",")
                    && self.is(at + 1, "and so which where while though although because since")
        };
        let end = self.tokens.len();
        (0..at).rfind(divides).map_or(0, |at| at + 1)..(at..end).find(divides).unwrap_or(end)
    }

    pub fn places(&self) -> impl Iterator<Item = (usize, &Place<'a>)> {
        self.tokens.iter().enumerate().filter_map(|(at, token)| match token {
            Token::Place(place) => Some((at, place)),
            _ => None,
        })
    }

    /// A link whose text is a file's name, and whose target is that file, names it once.
    pub fn join_links(&mut self) {
        self.tokens.dedup_by(|target, text| match (target, text) {
            (Token::Place(target), Token::Place(text)) if target.path.ends_with(text.path) => {
                *text = Place { lines: target.lines.or(text.lines), ..*target };
                true
            }
            _ => false,
        });
    }

    /// Joins the fields "File: PATH" and "Line: 12".
    pub fn take_lines_from(&mut self, next: &Self) {
        let Some(lines) = next.word(2).and_then(place::lines) else { return };
        let are_fields = self.is(0, "file path location")
            && (next.is(0, "line") || next.is(0, "lines") && lines.0 < lines.1)
            && next.is_mark(1, ":");
        if are_fields && let Some(Token::Place(place)) = self.tokens.get_mut(2) {
            place.lines.get_or_insert(lines);
        }
    }

    /// Joins "line 12 of PATH" and "PATH (lines 12-30)".
    pub fn attach_lines(&mut self) {
        for at in 0..self.tokens.len() {
            let (lines, end) = match self.word(at) {
                Some("line" | "lines") => (self.word(at + 1).and_then(place::lines), at + 2),
                Some(word) if word.starts_with('l') => (place::lines(word), at + 1),
                _ => continue,
            };
            let is_count = at > 0 && self.word(at - 1).and_then(place::lines).is_some();
            let Some((first, last)) = lines.filter(|_| !is_count) else { continue };
            let until = self
                .word(end + 1)
                .and_then(place::lines)
                .filter(|_| self.is(end, "to through and"));
            let (last, end) = until.map_or((last, end), |(_, until)| (until.max(last), end + 2));
            let is_link =
                |at: &usize| self.is_mark(*at, "(,:[") || self.is(*at, "at on around near");
            let owner = if self.is(end, "of in") {
                Some(end + 1 + usize::from(self.is(end + 1, "the")))
            } else {
                (at.saturating_sub(3)..at).rev().find(|at| !is_link(at))
            };
            if let Some(Token::Place(place)) = owner.and_then(|at| self.tokens.get_mut(at)) {
                place.lines.get_or_insert((first, last));
            }
        }
    }
}
