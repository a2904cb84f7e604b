//! Draws each pane's frame and labels around its transcript.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::layout::Layout;
use super::{Focus, Panes, graph, is_in_sight, welcome};
use crate::protocol::{AgentId, Place, Status, count};
use crate::state::Agent;
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines, split_bottom, split_left};
use crate::tui::standing::{Standing, name, short_name};
use crate::tui::transcript::{Look, Scene};
use crate::tui::{checks, text};

impl Panes {
    /// While a pop-up has them `covered`, none shows the focus.
    pub fn draw(&mut self, body: Rect, covered: bool, buf: &mut Buffer, cx: &mut Context) {
        self.arrange(body, cx);
        let has_place = |id| self.layout.processes.iter().any(|(shown, _)| *shown == id);
        self.alone = match self.focus {
            Focus::Pane(_) if !Layout::is_split(body) => Some(self.focus),
            Focus::Process(id) if self.processes.is_zoomed || !has_place(id) => Some(self.focus),
            _ => self.zoomed.map(Focus::Pane),
        };
        match self.alone {
            Some(Focus::Pane(id)) => return self.draw_pane(id, covered, body, buf, cx),
            Some(Focus::Process(id)) => return self.draw_process(id, covered, body, buf, cx),
            _ => {}
        }
        let Layout { main, panes, processes, roster, graph, .. } = self.layout.clone();
        for (id, area) in processes {
            self.draw_process(id, covered, area, buf, cx);
        }
        if let Some((area, run)) = graph.zip(graph::current(cx)) {
            let inner = graph::frame(run, cx).draw(area, buf, &cx.theme);
            put_lines(buf, inner, &graph::lines(run, inner.width.into(), cx));
        }
        self.draw_pane(AgentId::MAIN, covered, main, buf, cx);
        for (id, area) in panes {
            self.draw_pane(id, covered, area, buf, cx);
        }
        if let Some(area) = roster {
            let listed = |id| !self.layout.shows(id) && is_in_sight(&cx.state[id], &self.dismissed);
            self.roster.list(listed, cx);
            self.roster.draw("more", !covered && self.focus == Focus::Roster, area, buf, cx);
        }
    }

    fn draw_pane(
        &mut self,
        id: AgentId,
        covered: bool,
        area: Rect,
        buf: &mut Buffer,
        cx: &mut Context,
    ) {
        let focused = !covered && self.focus == Focus::Pane(id);
        let mut inner = Frame::inner(area);
        if let Some(search) = self.search.as_mut().filter(|_| focused) {
            let line;
            (inner, line) = split_bottom(inner, 1);
            text::put(buf, line, 0, &Line::styled("/", cx.theme.accent));
            cx.cursor = search.draw(split_left(line, 1).1, buf, &cx.theme);
        }
        let scene = Scene { state: &cx.state, live: &cx.live, theme: &cx.theme, now: cx.now };
        let compact = !id.is_main() && self.alone.is_none();
        self.transcripts.draw(id, inner, buf, &scene, Look { compact, focused });
        if id.is_main() && !covered && welcome::is_due(cx) {
            welcome::draw(inner, buf, cx);
        }

        let mut frame = match cx.state.agent(id).filter(|_| !id.is_main()) {
            Some(agent) => subagent(agent, self.pinned.contains(&id), area.width, cx),
            None => conversation(cx),
        };
        let is_busy = |it: &Agent| it.status != Status::Done || it.checking.is_some();
        if let Some(agent) = cx.state.agent(id).filter(|it| !id.is_main() || is_busy(it)) {
            let standing = Standing::of(agent, cx);
            let turn = if id.is_main() {
                cx.now.saturating_sub(agent.since)
            } else {
                agent.elapsed(cx.now)
            };
            frame.status = standing.label(turn);
        }
        if let Some(note) = self.transcripts.status(id) {
            frame.note = Line::styled(note, cx.theme.accent);
        }
        Frame { focused, ..frame }.draw(area, buf, &cx.theme);
    }
}

fn conversation(cx: &Context) -> Frame {
    let (state, theme) = (&cx.state, &cx.theme);
    let mut title = name(AgentId::MAIN, cx);
    if let Some(model) = state.controls.guest.as_ref().or(state.controls.model.as_ref()) {
        title.push_span(Span::styled(format!(" · {}", text::model_name(model)), theme.muted));
    }
    let mut totals = Vec::new();
    if let Some(main) = state.agent(AgentId::MAIN).filter(|main| main.context_tokens > 0) {
        totals.push(match main.window.filter(|window| *window > 0) {
            Some(window) => format!("context {}%", (main.context_tokens * 100).div_ceil(window)),
            None => format!("context {}", text::tokens(main.context_tokens)),
        });
    }
    if let kept @ 1.. = state.kept_out_tokens() {
        totals.push(format!("{} kept out", text::tokens(kept)));
    }
    let progress = state.agent(AgentId::MAIN).and_then(Agent::progress).unwrap_or_default();
    let note = Line::styled(text::one_line(&progress), theme.muted);
    Frame {
        title, note, totals: Line::styled(totals.join(" · "), theme.muted), ..Frame::default()
    }
}

fn subagent(agent: &Agent, pinned: bool, width: u16, cx: &Context) -> Frame {
    let theme = &cx.theme;
    let mut title = short_name(agent, width.into(), cx);
    if let Some(parent) = agent.spec.parent.filter(|parent| !parent.is_main()) {
        title.spans.insert(0, Span::styled(format!("{parent} › "), theme.muted));
    }
    title.push_span(Span::styled(" · ", theme.muted));
    title.push_span(Span::styled(text::one_line(&agent.spec.title), theme.text));

    let spend = cx.state.tree_spend(agent.id);
    let mut totals = Vec::new();
    if agent.elapsed(cx.now) >= 1000 && !agent.status.is_at_work() {
        totals.push(text::clock(agent.elapsed(cx.now)));
    }
    if agent.calls_made > 0 {
        totals.push(count(agent.calls_made as usize, "call"));
    }
    if spend.tokens() > 0 {
        totals.push(text::spend(&spend));
    }
    let traits = [
        (pinned, "pinned"),
        (agent.background, "bg"),
        (agent.spec.forked_at.is_some(), "fork"),
        (agent.spec.place != Place::Checkout, "worktree"),
    ];
    let model = text::model_name(&agent.model);
    let traits = traits.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word);
    let progress = agent.progress().map(|it| text::one_line(&it));
    let note = progress
        .as_deref()
        .into_iter()
        .chain(traits)
        .chain([model.as_str()])
        .collect::<Vec<_>>()
        .join(" · ");

    // Where the border is short, the checks, the cost and the start of the note are what stays.
    let badge = checks::badge(agent, theme);
    let room = usize::from(width).saturating_sub(7 + badge.as_ref().map_or(0, |it| it.width() + 3));
    let used = |totals: &[String]| text::width(&totals.join(" · "));
    while totals.len() > 1 && used(&totals) + text::width(&note) > room {
        totals.remove(0);
    }
    let note = text::cut(&note, room.saturating_sub(used(&totals)) as _);
    // Beside the checks, a few letters of it would only be noise.
    let note = Some(note).filter(|note| badge.is_none() || text::width(note) >= 8);
    let note =
        text::dotted(badge.into_iter().chain(note.map(|it| Span::styled(it, theme.muted))), theme);
    let totals = Line::styled(totals.join(" · "), theme.muted);
    Frame { title, note, totals, ..Frame::default() }
}
