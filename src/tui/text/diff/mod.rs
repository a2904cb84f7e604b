//! Diffs: highlighted, with changed words marked, and side by side where there is room.

mod unified;
mod words;

use std::collections::HashMap;

use ratatui::style::Style;

pub use unified::parse_unified;

use super::highlight::{RUN_LINES, colour};
use super::wrap::fold;
use super::{Line, Span, exact, fill};
use crate::protocol::{Hunk, LineKind};
use crate::tui::theme::Theme;

pub const SIDE_BY_SIDE_WIDTH: usize = 130;
/// A line of a generated file is shown only this far.
const LONGEST_LINE: usize = 4000;

pub fn unified_diff(diff: &str, path: &str, room: usize, theme: &Theme) -> Vec<Line> {
    let mut rows = Vec::new();
    for patch in Patch::all(&parse_unified(diff), path) {
        if !rows.is_empty() {
            rows.push(patch.gap(theme));
        }
        rows.extend(patch.rows(&patch.steps(room >= SIDE_BY_SIDE_WIDTH), room, theme).concat());
    }
    rows
}

/// One hunk, ready to draw any part of.
pub struct Patch {
    path: String,
    digits: usize,
    pub lines: Vec<PatchLine>,
}

pub struct PatchLine {
    pub kind: LineKind,
    pub text: String,
    /// Its number before and after; where it is absent, that of the line that follows.
    pub old: u32,
    pub new: u32,
    /// The line that it replaces, or that replaces it.
    partner: Option<usize>,
}

/// What stands on one level of a diff, as positions in [`Patch::lines`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DiffRow {
    Whole(usize),
    Sides(Option<usize>, Option<usize>),
}

impl DiffRow {
    /// The new line, where there are two.
    pub fn line(self) -> usize {
        match self {
            Self::Whole(line) => line,
            Self::Sides(old, new) => new.or(old).unwrap_or_default(),
        }
    }

    pub fn lines(self) -> impl Iterator<Item = usize> {
        let old = if let Self::Sides(old, _) = self { old } else { None };
        old.filter(|old| *old != self.line()).into_iter().chain([self.line()])
    }
}

/// The highlighted runs that one call has needed, by their number and whether they are the old text.
type Colours = HashMap<(usize, bool), HashMap<usize, Line>>;

impl Patch {
    /// A file's hunks, with line numbers of one width.
    pub fn all(hunks: &[Hunk], path: &str) -> Vec<Self> {
        let end = |hunk: &Hunk| hunk.old_start.max(hunk.new_start) as usize + hunk.lines.len();
        let digits = hunks.iter().map(end).max().unwrap_or(0).to_string().len().max(2);
        hunks
            .iter()
            .map(|hunk| Self { path: path.to_owned(), digits, lines: lines(hunk) })
            .collect()
    }

    /// A new or deleted file has only one side to show.
    pub fn steps(&self, side_by_side: bool) -> Vec<DiffRow> {
        let one_sided = self.lines.iter().all(|line| line.kind == self.lines[0].kind);
        let step = |(at, line): (usize, &PatchLine)| match line.kind {
            _ if one_sided || !side_by_side => Some(DiffRow::Whole(at)),
            LineKind::Context => Some(DiffRow::Sides(Some(at), Some(at))),
            LineKind::Removed => Some(DiffRow::Sides(Some(at), line.partner)),
            LineKind::Added => line.partner.is_none().then_some(DiffRow::Sides(None, Some(at))),
        };
        self.lines.iter().enumerate().filter_map(step).collect()
    }

    /// Stands for the lines that are left out before it.
    pub fn gap(&self, theme: &Theme) -> Line {
        Span::styled(format!("{:>1$}", "⋮", self.digits + 1), theme.muted).into()
    }

    /// The rows of each step.
    pub fn rows(&self, steps: &[DiffRow], room: usize, theme: &Theme) -> Vec<Vec<Line>> {
        let mut colours = Colours::new();
        let mut side = |at: Option<usize>, old: bool, room: usize| match at {
            Some(at) => self.side(at, old, room, &mut colours, theme),
            None => Vec::new(),
        };
        let half = room.saturating_sub(1) / 2;
        let step = |step: &DiffRow| match *step {
            DiffRow::Whole(at) => side(Some(at), self.lines[at].kind == LineKind::Removed, room),
            DiffRow::Sides(old, new) => {
                let left = side(old, true, half);
                let right = side(new, false, room.saturating_sub(half + 1));
                let row = |row: usize| {
                    let mut line =
                        fill(left.get(row).cloned().unwrap_or_default(), half, Style::new());
                    line.push_span(Span::styled("│", theme.faint));
                    line.spans.extend(right.get(row).cloned().unwrap_or_default());
                    super::seam::unmarked(line)
                };
                (0..left.len().max(right.len())).map(row).collect::<Vec<Line>>()
            }
        };
        steps.iter().map(step).collect()
    }

    fn side(
        &self,
        at: usize,
        old: bool,
        room: usize,
        colours: &mut Colours,
        theme: &Theme,
    ) -> Vec<Line> {
        let line = &self.lines[at];
        let (sign, ink, ground, word) = match line.kind {
            LineKind::Context => (' ', theme.muted, Style::new(), Style::new()),
            LineKind::Added => ('+', theme.added, theme.added_line, theme.added_word),
            LineKind::Removed => ('-', theme.removed, theme.removed_line, theme.removed_word),
        };
        let run = at / RUN_LINES;
        let coloured = colours.entry((run, old)).or_insert_with(|| self.colour(run, old, theme));
        let mut text = coloured.remove(&at).unwrap_or_default();
        if line.kind != LineKind::Context && ground.bg.is_none() {
            // With no tint behind it, the text itself has to say what happened.
            text = Span::styled(line.text.clone(), ink).into();
        }
        if let Some(partner) = line.partner {
            text = words::mark(text, &line.text, &self.lines[partner].text, old, word);
        }
        let mut number = (if old { line.old } else { line.new }).to_string();
        let rows = fold(text, room.saturating_sub(self.digits + 4)).into_iter().map(|mut row| {
            let gutter = format!(" {:>1$} {sign} ", std::mem::take(&mut number), self.digits);
            row.spans.insert(0, Span::styled(gutter, ink));
            fill(row, room, ground)
        });
        rows.collect()
    }

    /// The old and the new text are parsed apart, since their mix is not valid code.
    fn colour(&self, run: usize, old: bool, theme: &Theme) -> HashMap<usize, Line> {
        let absent = if old { LineKind::Added } else { LineKind::Removed };
        let lines = self.lines.iter().enumerate().skip(run * RUN_LINES).take(RUN_LINES);
        let lines = lines.filter(|(_, line)| line.kind != absent);
        let (places, texts): (Vec<_>, Vec<_>) = lines.map(|(at, line)| (at, &*line.text)).unzip();
        places.into_iter().zip(colour(&self.path, &texts, 0, theme)).collect()
    }
}

fn lines(hunk: &Hunk) -> Vec<PatchLine> {
    let (mut old, mut new) = (hunk.old_start, hunk.new_start);
    let mut lines: Vec<PatchLine> = Vec::with_capacity(hunk.lines.len());
    // The removed lines that no added one has been paired with yet.
    let mut unpaired = 0..0;
    for (at, (kind, text)) in hunk.lines.iter().enumerate() {
        let partner = if *kind == LineKind::Added { unpaired.next() } else { None };
        match kind {
            LineKind::Context => unpaired = 0..0,
            LineKind::Removed if unpaired.end == at => unpaired.end += 1,
            LineKind::Removed => unpaired = at..at + 1,
            LineKind::Added => {}
        }
        if let Some(partner) = partner {
            lines[partner].partner = Some(at);
        }
        lines.push(PatchLine { kind: *kind, text: visible(text), old, new, partner });
        old = old.saturating_add((*kind != LineKind::Added).into());
        new = new.saturating_add((*kind != LineKind::Removed).into());
    }
    lines
}

fn visible(text: &str) -> String {
    let text = text.trim_end_matches('\r');
    let (shown, rest) = text.split_at(text.floor_char_boundary(LONGEST_LINE));
    let mut line = exact(shown).replace('\n', "\\n");
    if !rest.is_empty() {
        line.push_str(&format!(" … {} more bytes", rest.len()));
    }
    line
}
