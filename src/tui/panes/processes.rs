//! The panes of commands that keep running.

use std::collections::{BTreeMap, BTreeSet};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::layout::Wish;
use super::printout::Printout;
use super::{Focus, Panes};
use crate::link::Ticket;
use crate::protocol::{AgentId, ProcessEnd, ProcessId};
use crate::state::Process;
use crate::tui::context::Context;
use crate::tui::frame::Frame;
use crate::tui::keymap::Action;
use crate::tui::layer::{Flow, Hint, Reply};
use crate::tui::text;
use crate::tui::theme::{Theme, glyph};
use crate::tui::viewport::rows_to_scroll;

#[derive(Default)]
pub struct Processes {
    printouts: BTreeMap<ProcessId, Printout>,
    pub(super) dismissed: BTreeSet<ProcessId>,
    /// The focused one fills the body.
    pub(super) is_zoomed: bool,
}

impl Processes {
    pub fn printed(&mut self, id: ProcessId) {
        self.printouts.entry(id).and_modify(|printout| printout.has_more = true);
    }

    /// Another engine counts the offsets anew.
    pub fn reset(&mut self) {
        self.printouts.clear();
    }

    /// Whether the reply was to one of its requests.
    pub fn reply(&mut self, ticket: Ticket, reply: &Reply) -> bool {
        self.printouts.values_mut().any(|printout| printout.reply(ticket, reply))
    }

    pub(super) fn present<'a>(&self, cx: &'a Context) -> impl Iterator<Item = &'a Process> {
        cx.state.processes.iter().filter(|process| !self.dismissed.contains(&process.id))
    }

    pub(super) fn scroll(&mut self, id: ProcessId, by: isize, theme: &Theme) {
        self.printouts.entry(id).or_default().scroll(by, theme);
    }
}

impl Panes {
    pub fn focused_process(&self) -> Option<ProcessId> {
        if let Focus::Process(id) = self.focus { Some(id) } else { None }
    }

    pub fn zoom_process(&mut self, id: ProcessId) {
        self.focus_on(Focus::Process(id));
        self.processes.is_zoomed = true;
    }

    pub fn dismiss_process(&mut self, id: ProcessId) {
        self.processes.dismissed.insert(id);
        self.processes.printouts.remove(&id);
        if self.focus == Focus::Process(id) {
            self.focus_on(Focus::Composer);
        }
    }

    /// The focused one first, then those that run, and the latest first among those.
    pub(super) fn process_wishes(&self, cx: &Context) -> Vec<Wish<ProcessId>> {
        let mut present: Vec<_> = self.processes.present(cx).collect();
        present.sort_by_key(|it| (self.focus == Focus::Process(it.id), it.is_running(), it.id));
        let wish = |process: &&Process| match process.end.map(ProcessEnd::exit_code) {
            Some(None) => Wish::fixed(process.id, 3),
            Some(Some(0)) => Wish::fixed(process.id, 5),
            _ => Wish::live(process.id),
        };
        present.iter().rev().map(wish).collect()
    }

    pub(super) fn draw_process(
        &mut self,
        id: ProcessId,
        covered: bool,
        area: Rect,
        buf: &mut Buffer,
        cx: &mut Context,
    ) {
        let printout = self.processes.printouts.entry(id).or_default();
        printout.draw(id, Frame::inner(area), buf, cx);
        let Ok(process) = cx.state.process(id) else { return };
        let focused = !covered && self.focus == Focus::Process(id);
        let mut frame = Frame { focused, ..frame(process, cx) };
        if printout.is_scrolled_back() {
            let key = cx.keymap.label(Action::Bottom);
            frame.note = Line::styled(format!("↓ more ({key})"), cx.theme.accent);
        }
        frame.draw(area, buf, &cx.theme);
    }

    pub(super) fn act_on_process(
        &mut self,
        id: ProcessId,
        action: Action,
        cx: &mut Context,
    ) -> Flow {
        let Processes { printouts, is_zoomed, .. } = &mut self.processes;
        let printout = printouts.entry(id).or_default();
        match action {
            _ if let Some(rows) = rows_to_scroll(action, printout.height()) => {
                printout.scroll(rows, &cx.theme)
            }
            Action::Zoom => *is_zoomed = !*is_zoomed,
            Action::Back | Action::Clear if *is_zoomed => *is_zoomed = false,
            Action::CopyOutput => cx.copy(printout.text()),
            Action::DismissProcess => self.dismiss_process(id),
            Action::Left => self.focus_on(Focus::Pane(AgentId::MAIN)),
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    pub(super) fn process_hints(&self, id: ProcessId, cx: &Context) -> Vec<Hint> {
        let process = cx.state.process(id).ok().filter(|process| process.is_running());
        let mut hints = vec![(Action::Back, "back")];
        hints.extend(
            process.filter(|it| !it.ports.is_empty()).map(|_| (Action::OpenPort, "open its port")),
        );
        hints.extend(process.map(|_| (Action::StopProcess, "stop")));
        hints.extend((!self.processes.is_zoomed).then_some((Action::Zoom, "zoom")));
        hints.extend([
            (Action::DismissProcess, "dismiss"),
            (Action::NextPane, "next"),
            (Action::CopyOutput, "copy"),
        ]);
        hints
    }
}

/// It has no spinner and no clock: a server runs all day, and the screen should rest.
fn frame(process: &Process, cx: &Context) -> Frame {
    let theme = &cx.theme;
    let whose = if process.by_user { theme.user } else { theme.agent(process.agent) };
    let mut title = Line::from(Span::styled(process.id.to_string(), whose.bold()));
    if !process.agent.is_main() {
        title.spans.insert(0, Span::styled(format!("{} › ", process.agent), theme.muted));
    }
    title.push_span(Span::styled(if process.by_user { " ! " } else { " $ " }, theme.muted));
    title.push_span(Span::styled(text::one_line(&process.command), theme.text));

    let (mark, words, style) = match process.end {
        None => (glyph::RUNS, "running".to_owned(), theme.running),
        Some(ProcessEnd::Exited(0)) => (glyph::OK, "exit 0".to_owned(), theme.success),
        Some(ProcessEnd::Exited(code)) => (glyph::FAIL, format!("exit {code}"), theme.error),
        Some(ProcessEnd::Signalled(it)) => (glyph::FAIL, format!("signal {it}"), theme.error),
        Some(ProcessEnd::TimedOut) => (glyph::FAIL, "timed out".to_owned(), theme.error),
        Some(ProcessEnd::WithAgent) => {
            (glyph::STOPPED, format!("ended with {}", process.agent), theme.muted)
        }
        Some(ProcessEnd::WithEngine) => (glyph::STOPPED, "ended".to_owned(), theme.muted),
        Some(_) => (glyph::STOPPED, "stopped".to_owned(), theme.muted),
    };
    let port = |&port: &u16| match process.port_for_user(port) {
        Some(at) if at == port => Span::styled(address(at), theme.info),
        Some(at) => Span::styled(format!("{port} → {}", address(at)), theme.info),
        None => Span::styled(format!("port {port}, in its sandbox"), theme.muted),
    };
    let note = text::dotted(process.ports.iter().map(port), theme);
    Frame {
        title,
        status: Line::styled(format!("{mark} {words}"), style),
        note,
        ..Frame::default()
    }
}

/// As a terminal makes a link of it.
pub fn address(port: u16) -> String {
    format!("http://localhost:{port}")
}
