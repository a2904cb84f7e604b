//! What an empty conversation shows: how to begin.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::protocol::{AgentId, Status};
use crate::tui::context::Context;
use crate::tui::frame::put_lines;
use crate::tui::keymap::Action;

pub fn is_due(cx: &Context) -> bool {
    let main = cx.state.agent(AgentId::MAIN);
    main.is_none_or(|main| {
        main.status == Status::Done && main.spend_by_model.is_empty() && main.mail.is_empty()
    })
}

pub fn draw(area: Rect, buf: &mut Buffer, cx: &Context) {
    let (theme, key) = (&cx.theme, |action| cx.keymap.label(action));
    let ways = [
        (key(Action::Send), "ask; main may delegate"),
        (key(Action::Launch), "launch a subagent"),
        (key(Action::Inbox), "review what comes back"),
        ("@ / !".to_owned(), "files, commands, shell"),
        (key(Action::Help), "all keys and commands"),
    ];
    let mut lines = vec![
        Line::styled("Outrider", theme.accent.bold()),
        Line::styled("Subagents at work, in plain sight.", theme.muted),
        Line::default(),
    ];
    lines.extend(ways.map(|(key, what)| {
        Line::from(vec![
            Span::styled(format!("{key:<7}"), theme.key),
            Span::styled(what, theme.text),
        ])
    }));
    let width = (lines.iter().map(Line::width).max().unwrap_or_default() as u16).min(area.width);
    let height = lines.len() as u16;
    if area.height < height {
        return;
    }
    let (x, y) = (area.x + (area.width - width) / 2, area.y + (area.height - height) / 2);
    // It gives way to whatever the transcript has to show, such as a warning.
    let place = Rect::new(x, y, width, height);
    if place.positions().all(|at| buf[at].symbol() == " ") {
        put_lines(buf, place, &lines);
    }
}
