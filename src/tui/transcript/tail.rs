//! The end of a transcript: what its agent is doing or waiting for, and its unread mail.

use super::head::{MARGIN, Setting, marked};
use crate::protocol::*;
use crate::state::InFlight;
use crate::tui::checks;
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::glyph;

const MAIL_SHOWN: usize = 5;

pub fn rows(at: Setting) -> Vec<Line> {
    let Setting { agent: Some(agent), scene, room, .. } = at else { return Vec::new() };
    let theme = scene.theme;
    let spinner = Span::styled(glyph::spinner(scene.now), theme.running);
    let state = Span::styled(glyph::status(agent.status, scene.now), theme.status(agent.status));
    let reason = agent.reason.as_deref();
    let idle = InFlight::default();
    let flight = scene.live.of(agent.id).unwrap_or(&idle);
    let silent =
        flight.text.is_empty() && flight.reasoning.is_empty() && agent.open_calls.is_empty();

    let mut rows = match (agent.status, &flight.retry, flight.calling.last()) {
        (Status::Paused | Status::Interrupted, ..) => {
            let why = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            marked(state, &format!("{}{why}", agent.status), theme.warning, room)
        }
        // The parent may be at work while the user's files are checked.
        _ if agent.checking.is_some() && !agent.id.is_main() => Vec::new(),
        (_, Some((time, why)), _) => {
            let when = match time.saturating_sub(scene.now).div_ceil(1000) {
                0 => "trying again".to_owned(),
                seconds => format!("trying again in {seconds} s"),
            };
            marked(spinner, &format!("{when}: {}", first_line(why, 200)), theme.warning, room)
        }
        (Status::Running, _, Some(tool)) => {
            let calls = match flight.calling.len() {
                1 => format!("{tool} …"),
                calls => format!("{tool} … (call {calls})"),
            };
            marked(spinner, &calls, theme.muted, room)
        }
        (Status::Running, ..) if silent => {
            marked(spinner, reason.unwrap_or("waiting for the model"), theme.muted, room)
        }
        (Status::Queued, ..) => marked(state, reason.unwrap_or("queued"), theme.muted, room),
        (Status::Waiting, ..) if silent => {
            marked(state, reason.unwrap_or("waiting"), theme.muted, room)
        }
        _ => Vec::new(),
    };

    let output = |call: &str, most: usize| {
        let output = flight.output.get(call).map_or("", String::as_str);
        let shown = text::last_rows(output, most.max(1), at.inner(), theme);
        shown.into_iter().map(|row| text::indent(row, MARGIN))
    };
    if let Some(checking) = agent.checking {
        let words = checks::progress(checking, scene.state.asking(agent.id).is_some());
        let mark = Span::styled(glyph::spinner(scene.now), theme.running);
        let head = marked(mark, &words, theme.muted, room);
        let most = if at.compact { at.height.saturating_sub(head.len()) } else { at.height / 2 };
        rows.splice(..0, head.into_iter().chain(output(CHECK_OUTPUT, most)));
    }
    rows.splice(..0, output(USER_SHELL, at.height / 2));

    // Notices only retell what the user did.
    let unread = || agent.mail.iter().filter(|mail| mail.input.source != Source::Notice);
    let starting = agent.status == Status::Queued && agent.context_tokens == 0;
    for mail in unread()
        .skip(unread().count().saturating_sub(MAIL_SHOWN))
        .filter(|it| !starting || it.input.source == Source::User)
    {
        let gist = text::one_line(&first_line(text::unmarked(&mail.input.text), 200));
        let (mark, gist) = match mail.input.source {
            Source::User => (Span::styled(glyph::PROMPT, theme.user), gist),
            Source::Result(from) => {
                (Span::styled("↳", theme.agent(from)), format!("{from}'s result"))
            }
            Source::Brief | Source::Notice => (Span::styled("↳", theme.muted), gist),
        };
        let when = if mail.wakes || agent.status.is_at_work() {
            "at its next step"
        } else {
            "with your next message"
        };
        let left = Line::from_iter([mark, Span::styled(format!(" {gist}"), theme.muted)]);
        rows.push(text::spread(left, Span::styled(when, theme.muted.italic()).into(), room));
    }
    rows
}
