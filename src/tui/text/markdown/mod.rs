//! Markdown, in pieces that can be laid out alone, so that a long text costs only what is shown.

mod mend;
mod prose;
mod split;
mod table;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::code::{labelled, on_slab};
use super::highlight::colour;
use super::wrap::fold;
use super::{Line, clean, indent};
use crate::tui::theme::Theme;
use split::{Fence, Kind, Piece, Splitter};

pub fn markdown(text: &str, room: usize, theme: &Theme) -> Vec<Line> {
    let document = Document::new(text);
    (0..document.pieces()).flat_map(|piece| document.rows(piece, room, theme)).collect()
}

/// The text of each code block, also of those in lists and quotes.
pub fn code_blocks(text: &str) -> Vec<String> {
    let (mut blocks, mut open) = (Vec::new(), None);
    for event in Parser::new(text) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(_)), _) => open = Some(String::new()),
            (Event::Text(text), Some(block)) => block.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

/// A text that may still be growing. Growth changes only its last pieces.
#[derive(Debug, Default)]
pub struct Document {
    text: String,
    splitter: Splitter,
    finished: bool,
}

impl Document {
    pub fn new(text: &str) -> Self {
        let mut document = Self::default();
        document.push(text);
        document.splitter.scan(&document.text, true);
        document.finished = true;
        document
    }

    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.splitter.scan(&self.text, false);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn pieces(&self) -> usize {
        self.splitter.pieces.len()
    }

    fn is_growing(&self, piece: usize) -> bool {
        !self.finished && piece + 1 == self.pieces()
    }

    /// The text of a piece. The last one also has the line that is being written.
    fn source(&self, piece: usize) -> &str {
        let Some(Piece { range, .. }) = self.splitter.pieces.get(piece) else { return "" };
        &self.text[range.start..if self.is_growing(piece) { self.text.len() } else { range.end }]
    }

    /// Changes whenever the piece's rows would.
    pub fn version(&self, piece: usize) -> u64 {
        self.source(piece).len() as u64 * 2 + u64::from(self.is_growing(piece))
    }

    /// Whether a piece passes a test, as it is written or as it reads without its markup.
    pub fn holds(&self, piece: usize, test: &impl Fn(&str) -> bool) -> bool {
        let words = |event| match event {
            Event::Text(text) | Event::Code(text) => text.into_string(),
            Event::SoftBreak => " ".to_owned(),
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Heading(_)) => "\n".to_owned(),
            _ => String::new(),
        };
        let is_prose =
            matches!(self.splitter.pieces.get(piece), Some(Piece { kind: Kind::Prose, .. }));
        let source = self.source(piece);
        test(source) || is_prose && test(&Parser::new(source).map(words).collect::<String>())
    }

    pub fn rows(&self, index: usize, room: usize, theme: &Theme) -> Vec<Line> {
        let Some(piece) = self.splitter.pieces.get(index) else { return Vec::new() };
        let mut rows = match &piece.kind {
            Kind::Prose => {
                let text = clean(self.source(index));
                let text = if self.is_growing(index) { mend::mend(&text).into() } else { text };
                prose::rows(&text, room, theme)
            }
            Kind::Code { fence, first, run } => self.code(index, fence, *first, *run, room, theme),
        };
        if piece.spaced && index > 0 && !rows.is_empty() {
            rows.insert(0, Line::default());
        }
        rows
    }

    fn code(
        &self,
        index: usize,
        fence: &Fence,
        first: bool,
        run: usize,
        room: usize,
        theme: &Theme,
    ) -> Vec<Line> {
        let range = &self.splitter.pieces[index].range;
        let (context, own) =
            (clean(&self.text[run..range.start]), clean(&self.text[range.clone()]));
        let all = context.lines().chain(own.lines());
        let all: Vec<&str> = all.map(|line| fence.outdent(line)).collect();
        let mut lines = colour(&fence.language, &all, context.lines().count(), theme);
        // The line that is being written stays plain, or its colours would flicker.
        let open = clean(&self.source(index)[range.len()..]);
        if !open.trim().trim_matches(fence.mark).is_empty() {
            lines.push(fence.outdent(&open).to_owned().into());
        }
        let room = room.saturating_sub(fence.indent);
        let rows = lines.into_iter().flat_map(|line| fold(line, room.saturating_sub(2)));
        let slab = |(at, mut row): (usize, Line)| {
            if first && at == 0 {
                row = labelled(row, &fence.language, room, theme);
            }
            indent(on_slab(row, room, theme), " ".repeat(fence.indent))
        };
        rows.enumerate().map(slab).collect()
    }
}
