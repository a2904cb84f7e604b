//! A digest as sentences of words, code and places.

use super::place;
pub use super::sentence::Sentence;
pub use super::tokens::Token;
use super::tokens::{tokens, without_bullet};
use crate::digest::markdown;
use crate::protocol::Digest;

/// A longer sentence is cut in two, which keeps every rule linear.
const LONGEST_SENTENCE: usize = 120;
/// The bytes of each part that are checked.
const LONGEST_PART: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Prose<'a> {
    pub sentences: Vec<Sentence<'a>>,
    /// It sets out work to be done, so its files need not exist.
    pub is_plan: bool,
}

/// Follows the blocks of code that stand indented, after a colon and a blank line.
#[derive(Default)]
struct Indented {
    /// The margin of the last line of text, if that announces a block.
    introduced: Option<usize>,
    is_apart: bool,
}

impl Indented {
    fn is_code(&mut self, line: &str, is_item: bool) -> bool {
        let margin = line.len() - line.trim_start().len();
        if line.trim().is_empty() {
            self.is_apart = true;
        } else if self.is_apart && !is_item && self.introduced.is_some_and(|it| margin >= it + 4) {
            return true;
        } else {
            *self = Self {
                introduced: [":", "follows.", "below."]
                    .iter()
                    .any(|it| line.trim_end().ends_with(it))
                    .then_some(margin),
                is_apart: false,
            };
        }
        false
    }
}

pub fn parts(digest: &Digest) -> [&str; 5] {
    [&digest.summary, &digest.tldr, &digest.concerns, &digest.blockers, &digest.details]
}

/// Whether `word` is one of the words in `list`.
pub fn among(list: &str, word: &str) -> bool {
    let (list, word) = (list.as_bytes(), word.as_bytes());
    let is_whole = |at: usize| {
        (at == 0 || list[at - 1] == b' ')
            && list[at..].split(|&byte| byte == b' ').next() == Some(word)
    };
    // Most of the check's time is spent here, and splitting the list takes several times as long.
    word.first().is_some_and(|&first| memchr::memchr_iter(first, list).any(is_whole))
}

impl<'a> Prose<'a> {
    pub fn of(digest: &'a Digest) -> Self {
        let mut prose = Self::default();
        for (at, part) in parts(digest).into_iter().enumerate() {
            prose.add(part);
            if at == 1 {
                let words = "plan blueprint propose proposed proposal proposes roadmap";
                let plans = |it: &Sentence| {
                    it.has(words) || it.has_pair("steps phases design architecture", "to for")
                };
                prose.is_plan = prose.sentences.iter().any(plans);
            }
        }
        prose
    }

    pub fn add(&mut self, text: &'a str) {
        let text = &text[..text.floor_char_boundary(LONGEST_PART)];
        let (mut heading, mut lead, mut open) = (None, None, Vec::new());
        let (mut in_block, mut titles) = (false, None);
        let mut indented = Indented::default();
        for line in markdown::lines(text) {
            let trimmed = line.text.trim();
            let body = without_bullet(trimmed);
            if !line.code && indented.is_code(line.text, body.len() < trimmed.len()) {
                self.close(&mut open, heading, lead);
                if let Some(last) = self.sentences.last_mut() {
                    last.block.get_or_insert_default().1.push(trimmed);
                }
                continue;
            }
            let is_heading = trimmed.starts_with('#')
                || trimmed.starts_with("**") && trimmed.ends_with("**") && trimmed.len() < 60;
            let is_item = body.len() < trimmed.len() || trimmed.starts_with('|');
            // A wrapped sentence goes on in lower case.
            let goes_on =
                !is_item && trimmed.starts_with(|c: char| c.is_lowercase() || c == '`' || c == '(');
            if line.code || !goes_on || open.last() == Some(&Token::Mark(':')) {
                self.close(&mut open, heading, lead);
            }
            if line.code {
                if !in_block && self.sentences.last().is_none_or(|last| last.block.is_some()) {
                    self.sentences.push(Sentence { heading, ..Sentence::default() });
                }
                if let Some(last) = self.sentences.last_mut() {
                    let language = trimmed.trim_start_matches(['`', '~']);
                    let (_, lines) = last.block.get_or_insert((language, Vec::new()));
                    lines.extend((!line.fence).then_some(trimmed));
                }
                in_block = !(in_block && line.fence);
                continue;
            }
            if !is_item && !goes_on && !trimmed.is_empty() {
                lead = None;
            }
            let (is_row, row) = (trimmed.starts_with('|'), self.sentences.len());
            for token in tokens(body.trim_start_matches('|')) {
                let ends = !is_row && matches!(token, Token::Mark('.' | '!' | '?'));
                open.push(token);
                if ends || open.len() >= LONGEST_SENTENCE {
                    self.close(&mut open, heading, lead);
                }
            }
            if is_row {
                self.close(&mut open, heading, lead);
                self.put_under(titles, row);
            }
            titles = titles.or(Some(row)).filter(|&at| is_row && at < self.sentences.len());
            if is_heading || !is_item && trimmed.trim_end_matches('*').ends_with(':') {
                self.close(&mut open, heading, None);
                let last = self.sentences.len().checked_sub(1);
                (heading, lead) = if is_heading { (last, None) } else { (heading, last) };
            }
        }
        self.close(&mut open, heading, lead);
    }

    fn close(&mut self, open: &mut Vec<Token<'a>>, heading: Option<usize>, lead: Option<usize>) {
        if !open.is_empty() {
            let mut sentence =
                Sentence { tokens: std::mem::take(open), heading, lead, ..Sentence::default() };
            sentence.join_links();
            sentence.attach_lines();
            if let Some(previous) = self.sentences.last_mut() {
                previous.take_lines_from(&sentence);
            }
            self.sentences.push(sentence);
        }
    }

    /// Ties a row to its table's titles, and its file to the number in a column of lines.
    fn put_under(&mut self, titles: Option<usize>, row: usize) {
        let Some(sentence) = self.sentences.get_mut(row) else { return };
        sentence.titles = titles;
        let sentence = &self.sentences[row];
        // Under "Lines", a single number may be the file's length.
        let lines = (0..sentence.tokens.len()).find_map(|at| {
            let (first, last) = place::lines(sentence.word(at)?)?;
            let titles = if first < last { "line lines" } else { "line" };
            (self.is_under(sentence, at, titles) && !self.is_under(sentence, at, "count coverage"))
                .then_some((first, last))
        });
        let file = sentence.places().next().map(|(at, _)| at);
        if let Some(Token::Place(place)) = file.map(|at| &mut self.sentences[row].tokens[at]) {
            place.lines = place.lines.or(lines);
        }
    }

    /// Whether the token at `at` is in a table's column whose title has one of these words.
    pub fn is_under(&self, row: &Sentence, at: usize, words: &str) -> bool {
        let Some(titles) = row.titles.map(|at| &self.sentences[at]) else { return false };
        let column = |it: &Sentence, at: usize| (0..at).filter(|&at| it.is_mark(at, "|")).count();
        (0..titles.tokens.len())
            .any(|title| titles.is(title, words) && column(titles, title) == column(row, at))
    }

    /// The heading and the introduction that a sentence stands under.
    pub fn above(&self, sentence: &Sentence) -> impl Iterator<Item = &Sentence<'a>> {
        [sentence.lead, sentence.heading].into_iter().flatten().map(|at| &self.sentences[at])
    }
}
