//! The rows of an item that show even when it is folded.

use ratatui::style::Style;

use super::call_line::OUTPUT_ROWS;
use super::item::{Item, ItemId, Kind, is_long};
use super::{Scene, headline, tail};
use crate::protocol::*;
use crate::state::Agent;
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::{Theme, glyph};
use crate::tui::{checks, facts};

/// How far a body or a preview stands in from its head.
pub const MARGIN: &str = "  ";
const THINKING_ROWS: usize = 3;

/// What an item's rows depend on, beside the item.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// Absent while the parent has had nothing to do; the session's notices show even then.
    pub agent: Option<&'a Agent>,
    pub scene: &'a Scene<'a>,
    pub room: usize,
    pub height: usize,
    pub compact: bool,
}

impl Setting<'_> {
    pub fn inner(&self) -> usize {
        self.room.saturating_sub(MARGIN.len())
    }
}

pub fn head(id: ItemId, item: &Item, at: Setting) -> Vec<Line> {
    let (theme, room) = (at.scene.theme, at.room);
    let folded = |label: Span, gist: &str| {
        let mark = if item.open { glyph::OPEN } else { glyph::FOLDED };
        let gist = if item.open { String::new() } else { first_line(gist, 400).replace("**", "") };
        let gist = Span::styled(format!(" {}", text::one_line(&gist)), theme.muted);
        let spans = [Span::styled(format!("{mark} "), theme.muted), label, gist];
        vec![text::fit(Line::from_iter(spans), room)]
    };
    match &item.kind {
        Kind::Input { source: Source::User, text, attached, images } => {
            said(text, attached, *images, item.open, room, theme)
        }
        Kind::Input { source: Source::Brief, text, .. } => {
            folded(Span::styled("brief", theme.accent), text)
        }
        Kind::Input { source: Source::Result(from), text, .. } => {
            let part = |label| text.lines().find_map(|line| line.strip_prefix(label));
            let gist = ["TL;DR:", "SUMMARY:", "DETAILED RESPONSE:"].into_iter().find_map(part);
            let unnamed =
                text.strip_prefix(&format!("{from} (")).and_then(|it| it.split_once(") "));
            let gist = gist.or(unnamed.map(|(_, rest)| rest)).unwrap_or(text);
            folded(Span::styled(format!("from {from}"), theme.agent(*from)), gist)
        }
        Kind::Input { source: Source::Notice, text, .. } => {
            folded(Span::styled("note", theme.accent), text)
        }
        Kind::Summary(_) => {
            folded(Span::styled("compacted", theme.accent), "the model goes on from a summary")
        }
        Kind::Reasoning(document) => {
            let label = |word| Span::styled(word, theme.muted.italic());
            let thinking = id == ItemId::REASONING
                && at
                    .scene
                    .live
                    .of(at.agent.map_or(AgentId::MAIN, |agent| agent.id))
                    .is_some_and(|it| it.text.is_empty() && it.calling.is_empty());
            if !thinking || item.open {
                return folded(label("thought:"), document.text());
            }
            let pieces = document.pieces().saturating_sub(2)..document.pieces();
            let rows = pieces.flat_map(|piece| document.rows(piece, at.inner(), theme));
            let rows: Vec<Line> = rows.filter(|row| !row.spans.is_empty()).collect();
            let last = rows.iter().skip(rows.len().saturating_sub(THINKING_ROWS));
            let spinner = Span::styled(format!("{} ", glyph::spinner(at.scene.now)), theme.running);
            let last = last.map(|row| text::indent(dimmed(row.clone(), theme), MARGIN));
            [Line::from_iter([spinner, label("thinking")])].into_iter().chain(last).collect()
        }
        Kind::Text(_) => Vec::new(),
        Kind::Call(call) => {
            let Some(agent) = at.agent else { return Vec::new() };
            let mut rows = call.lines(agent, room, at.scene);
            if !item.open || call.is_live() {
                let preview = call.preview(agent, at);
                rows.extend(preview.into_iter().map(|row| text::indent(row, MARGIN)));
            }
            rows
        }
        Kind::Crowd(more) => {
            folded(Span::styled(format!("{more} more subagents"), theme.accent), "")
        }
        Kind::Check(check) => {
            let mut rows = vec![checks::line(check, "check ", room, theme)];
            if !item.open {
                let most = OUTPUT_ROWS[usize::from(at.compact)];
                let preview = checks::preview(check, most, at.inner(), theme);
                rows.extend(preview.into_iter().map(|row| text::indent(row, MARGIN)));
            }
            rows
        }
        Kind::Remarks(remarks) => facts::sentences(remarks.clone(), room, theme),
        Kind::Report(report, _) if at.compact => headline::rows(report, room, theme),
        Kind::Report(report, seen) => {
            [headline::rows(report, room, theme), facts::sentences(seen.clone(), room, theme)]
                .concat()
        }
        Kind::Verdict(verdict) => {
            let (mark, style, text) = match verdict {
                Verdict::Accept { branch: Some(branch), .. } => {
                    (glyph::OK, theme.success, format!("accepted onto the branch {}", branch.name))
                }
                Verdict::Accept { edited: Some(_), .. } => {
                    (glyph::OK, theme.success, "edited and accepted".into())
                }
                Verdict::Accept { .. } => (glyph::OK, theme.success, "accepted".into()),
                Verdict::SendBack { note, .. } => {
                    ("↩", theme.warning, format!("sent back  {note}"))
                }
                Verdict::Reject { reason, .. } => {
                    (glyph::FAIL, theme.error, format!("rejected  {reason}"))
                }
            };
            vec![Span::styled(text::cut(&format!("{mark} {text}"), room), style).into()]
        }
        Kind::Note { mark, level, text } => {
            let style = if *level == Level::Info { theme.muted } else { theme.level(*level) };
            marked(Span::styled(*mark, style), text, style, room)
        }
        Kind::Tail => tail::rows(at),
    }
}

pub fn dimmed(row: Line, theme: &Theme) -> Line {
    // An empty span's style is a mark for copying.
    let dim =
        |span: Span| if span.content.is_empty() { span } else { span.style(theme.muted.italic()) };
    row.into_iter().map(dim).collect()
}

/// Wrapped text beside a one-cell mark.
pub fn marked(mark: Span, text: &str, style: Style, room: usize) -> Vec<Line> {
    let mut mark = Some(Span::styled(format!("{} ", mark.content), mark.style));
    let text = &text[..text.floor_char_boundary(16 * 1024)];
    let rows = text::plain(text, style, room.saturating_sub(MARGIN.len())).into_iter();
    rows.map(|row| text::indent(row, mark.take().unwrap_or(MARGIN.into()))).collect()
}

fn said(
    said: &str,
    attached: &str,
    images: usize,
    open: bool,
    room: usize,
    theme: &Theme,
) -> Vec<Line> {
    let mut extras = Vec::new();
    let mut shown = said.to_owned();
    if is_long(said) {
        shown = first_line(said, 200);
        extras.push(format!("{} in all", count(said.lines().count(), "line")));
    }
    if !attached.is_empty() {
        extras.push(format!("{} attached", count(attached.trim().lines().count(), "line")));
    }
    extras.extend((images > 0).then(|| count(images, "image")));
    let mut rows = marked(Span::styled(glyph::PROMPT, theme.user), &shown, theme.title, room);
    if !extras.is_empty() {
        let mark = if open { glyph::OPEN } else { glyph::FOLDED };
        let extras = text::cut(&format!("{MARGIN}{mark} {}", extras.join(", ")), room);
        rows.push(Span::styled(extras, theme.muted).into());
    }

    rows.into_iter().map(|row| text::fill(row, room, theme.surface)).collect()
}
