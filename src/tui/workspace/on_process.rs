//! The actions that are meant for one process: the one that is named, else the focused pane's.

use super::Workspace;
use super::commands::Outcome;
use super::submit::split_word;
use crate::protocol::{AgentId, Command, Level, ProcessId, Response};
use crate::state::Process;
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::overlay::{Item, Picker};
use crate::tui::panes::{Focus, address};

/// Whether this is such an action, or one for agents that names a process.
pub(super) fn is_for_process(action: Action, arguments: &str) -> bool {
    match action {
        Action::StopProcess | Action::OpenPort => true,
        Action::Cancel | Action::Jump | Action::Zoom | Action::Dismiss => {
            arguments.parse::<ProcessId>().is_ok()
        }
        _ => false,
    }
}

impl Workspace {
    pub(super) fn on_process(&mut self, action: Action, arguments: &str) -> Outcome {
        let (word, port) = split_word(arguments);
        let id = match word {
            "" => self.panes.focused_process(),
            _ => Some(self.cx.state.process(word.parse()?)?.id),
        };
        let is_meant = |process: &Process| id.is_none_or(|id| id == process.id);
        match (action, id) {
            (Action::OpenPort, _) if port.is_empty() => open_one(is_meant, &mut self.cx)?,
            (Action::OpenPort, Some(id)) if let Ok(port) = port.parse() => {
                open(id, port, &mut self.cx)
            }
            _ if !port.is_empty() => return Err(format!("Write {}.", action.usage())),
            (Action::Jump, Some(id)) => self.show(Focus::Process(id)),
            (Action::Zoom, Some(id)) => {
                self.layers.clear();
                self.panes.zoom_process(id);
            }
            (Action::Dismiss, Some(id)) => self.panes.dismiss_process(id),
            (_, Some(id)) => return Ok(Some(Command::StopProcess(id))),
            (_, None) => {
                let item = |it: &Process| Item::new(it.id.to_string(), &it.command);
                let running = self.cx.state.running_processes().map(item).collect();
                let none = "No process is running. !COMMAND & starts one.";
                choose(action, running, none, &mut self.cx)?;
            }
        }
        Ok(None)
    }

    /// Opens the port of a server that this agent has started.
    pub(super) fn try_result(&mut self, agent: AgentId) -> Result<(), String> {
        open_one(|process| process.belongs_to(agent), &mut self.cx).map_err(|_| {
            format!("{agent} has no server running. Send it a message, and ask it to start one.")
        })
    }
}

fn open_one(is_meant: impl Fn(&Process) -> bool, cx: &mut Context) -> Result<(), String> {
    let mut ports = Vec::new();
    for process in cx.state.running_processes().filter(|process| is_meant(process)) {
        let item = |port| Item::new(format!("{} {port}", process.id), &process.command);
        ports.extend(process.ports.iter().map(item));
    }
    choose(Action::OpenPort, ports, "There is no port to open: nothing listens on one.", cx)
}

/// Runs the action on the only item, or on the one that the user picks.
fn choose(action: Action, items: Vec<Item>, none: &str, cx: &mut Context) -> Result<(), String> {
    match &items[..] {
        [] => return Err(none.to_owned()),
        [only] => cx.run(action, &only.value),
        _ => {
            let title = format!("/{}: which?", action.name());
            cx.open(Picker::new(title, items, move |chosen, cx| cx.run(action, chosen)));
        }
    }
    Ok(())
}

fn open(id: ProcessId, port: u16, cx: &mut Context) {
    cx.request_then(Command::OpenPort { id, port }, move |reply, cx| {
        let Ok(Response::Port(at)) = reply else { return cx.show(reply) };
        cx.copy(address(at));
        cx.toast(Level::Info, format!("Port {port} of {id} is at {} (copied).", address(at)));
    });
}
