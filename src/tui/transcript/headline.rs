//! A subagent in brief: one line while it works, and a few once it has reported.

use super::Scene;
use crate::protocol::*;
use crate::state::{Agent, Headline};
use crate::tui::standing::{Standing, attempt};
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::{Theme, glyph};

const FLAGS_SHOWN: usize = 4;

/// Its latest result, if it has one.
pub fn headline(agent: &Agent, room: usize, theme: &Theme) -> Vec<Line> {
    agent.headline.as_ref().map(|headline| rows(headline, room, theme)).unwrap_or_default()
}

pub(super) fn rows(headline: &Headline, room: usize, theme: &Theme) -> Vec<Line> {
    let (word, style) = match headline.ending {
        Ending::Cancelled => ("cancelled", theme.muted),
        Ending::Failed => ("failed", theme.error),
        Ending::Finished | Ending::WrappedUp | Ending::CutOff => {
            (headline.result.as_str(), theme.outcome(headline.result))
        }
    };
    let gist = text::markdown(&headline.tldr, 1000, theme).into_iter().next().unwrap_or_default();
    let mut rows =
        text::wrap(text::indent(gist, Span::styled(format!("{word}  "), style.bold())), room);

    let mut facts = Vec::new();
    if headline.citations_seen > 0 {
        facts.push(Span::styled(glyph::OK, theme.success));
        facts.push(Span::styled(
            format!(" {} seen   ", count(headline.citations_seen, "citation")),
            theme.muted,
        ));
    }
    if headline.files_changed > 0 {
        facts
            .push(Span::styled(format!("{} ", count(headline.files_changed, "file")), theme.muted));
        facts.extend(text::changes(headline.added, headline.removed, theme));
    }
    if !facts.is_empty() {
        rows.extend(text::wrap(facts.into(), room));
    }
    let warn = |detail: String| {
        let mark = Span::styled(format!("{} ", glyph::WARN), theme.warning);
        text::hang(mark, Span::styled(detail, theme.warning).into(), room)
    };
    let (shown, rest) = headline.flags.split_at(headline.flags.len().min(FLAGS_SHOWN));
    rows.extend(shown.iter().flat_map(|flag| warn(text::cut(&flag.detail, 200))));
    if !rest.is_empty() {
        rows.extend(warn(format!("and {}", count(rest.len(), "more flag"))));
    }
    rows
}

/// Stands for a `task` call in its parent's transcript.
pub(super) fn task_line(agent: &Agent, room: usize, scene: &Scene) -> Line {
    let theme = scene.theme;
    let asks = scene.state.asking(agent.id).is_some();
    let verdict = agent.headline.as_ref().and_then(|headline| headline.verdict.as_ref());
    let (mut mark, mut style) =
        (glyph::status(agent.status, scene.now), theme.status(agent.status));
    let clock = text::clock(agent.elapsed(scene.now));
    let state = match (agent.status, verdict) {
        _ if asks => {
            (mark, style) = (glyph::ASK, theme.review);
            Span::styled("needs you", style)
        }
        _ if let Some(standing) = Standing::in_trial(agent, scene.now, theme) => {
            (mark, style) = (standing.glyph, standing.style);
            Span::styled(standing.words, style)
        }
        (Status::Held, _) => Span::styled("to review", style),
        (Status::Running | Status::Waiting, _) if agent.background => {
            Span::styled(format!("background {clock}"), theme.muted)
        }
        (Status::Running | Status::Waiting, _) => Span::styled(clock, theme.muted),
        (Status::Done, Some(Verdict::Reject { .. })) => {
            (mark, style) = (glyph::FAIL, theme.muted);
            Span::styled("rejected", style)
        }
        (Status::Done, _) if agent.headline.as_ref().is_some_and(|it| it.undone) => {
            Span::styled("undone", theme.muted)
        }
        (Status::Done, _) => Span::styled(verdict.map_or("done", Verdict::as_str), theme.muted),
        (status, _) => Span::styled(status.as_str(), style),
    };
    let kind = text::cut(&agent.spec.agent_type, 18);
    let kind = format!(" {:<1$}", kind, if room < 44 { 0 } else { 8 });
    let left = [
        Span::styled(mark, style),
        Span::styled(format!(" {}", agent.id), theme.agent(agent.id)),
        attempt(agent, theme).unwrap_or(Span::styled(kind, theme.muted)),
        format!(" {}", text::one_line(&agent.spec.title)).into(),
    ];
    text::spread(Line::from_iter(left), state.into(), room)
}
