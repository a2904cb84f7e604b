//! When a command that keeps running starts and ends, and who is told.

use super::runs::CANCELLED;
use super::{Core, Effect, Phase};
use crate::protocol::*;
use crate::state::Process;

/// In one session at once.
const MOST_RUNNING: usize = 64;

impl Core {
    /// The id that [`super::Input::StartProcess`] will give, if the agent or the user may start one.
    pub fn next_process(&self, agent: Option<AgentId>) -> Result<ProcessId, String> {
        let is_ending = |id| !self.phase(id).has_runner() || self.is_cancelled(id);
        if self.is_stopping || agent.is_some_and(is_ending) {
            return Err(CANCELLED.into());
        } else if self.state.running_processes().count() >= MOST_RUNNING {
            return Err(format!("Not run: {MOST_RUNNING} processes are running. Stop one first."));
        }
        Ok(ProcessId::at(self.state.processes.len()))
    }

    pub(super) fn start_process(&mut self, agent: Option<AgentId>, command: String, private: bool) {
        let Ok(id) = self.next_process(agent) else { return };
        let (owner, by_user) = (agent.unwrap_or(AgentId::MAIN), agent.is_none());
        let change = ProcessChange::Started { command, by_user, private };
        self.record(owner, Event::Process { id, change });
        self.perform(Effect::StartProcess(id));
        if by_user {
            let command = &self.state.processes[id.index()].command;
            let news = format!(
                "The user started `{command}` as {id}. `background_output` reads what it prints, \
                 and your commands reach its ports."
            );
            self.record(owner, Event::news(&news));
        }
    }

    /// False if it has ended, and so changes no more.
    pub(super) fn change_process(&mut self, id: ProcessId, change: ProcessChange) -> bool {
        let running = self.state.process(id).ok().filter(|process| process.is_running());
        let agent = running.map(|process| process.agent);
        agent.map(|agent| self.record(agent, Event::Process { id, change })).is_some()
    }

    /// It has ended by itself, with these last lines.
    pub(super) fn process_exited(&mut self, id: ProcessId, end: ProcessEnd, last_lines: &str) {
        if !self.change_process(id, ProcessChange::Ended(end)) {
            return;
        }
        let process = &self.state.processes[id.index()];
        let agent = &self.state[process.agent];
        // A result or a plan that waits for the user is not reopened for this.
        let is_idle = agent.id.is_main()
            && (self.phase(agent.id), agent.status) == (Phase::Over, Status::Done)
            && self.state.requests.values().all(|request| request.ask != Ask::Plan);
        let wakes = !process.by_user && (is_idle || self.phase(agent.id).has_runner());
        let agent = agent.id;
        self.tell_of_end(id, last_lines, wakes);
        if wakes {
            self.start(agent);
        }
    }

    /// It counts as ended at once, and its tree is gone within about a second.
    pub(super) fn stop_process(&mut self, id: ProcessId, end: ProcessEnd) {
        if self.change_process(id, ProcessChange::Ended(end)) {
            self.perform(Effect::StopProcess(id));
            self.tell_of_end(id, "", false);
        }
    }

    /// Ends what a subagent has left running. The parent's processes outlast its turns.
    pub(super) fn stop_processes_of(&mut self, agent: AgentId) {
        self.stop_processes(|it| it.agent == agent && !agent.is_main(), ProcessEnd::WithAgent);
    }

    pub(super) fn stop_processes(&mut self, is_meant: impl Fn(&Process) -> bool, end: ProcessEnd) {
        let meant = self.state.running_processes().filter(|process| is_meant(process));
        for id in meant.map(|process| process.id).collect::<Vec<_>>() {
            self.stop_process(id, end);
        }
    }

    pub(super) fn tell_of_end(&mut self, id: ProcessId, last_lines: &str, wakes: bool) {
        let process = &self.state.processes[id.index()];
        let mut text = format!("[Outrider] {}.", process.sentence());
        if !last_lines.is_empty() {
            text += &format!(" Its last lines:\n{last_lines}");
        }
        let input =
            UserMessage { cue: Some(Cue::Ended(id)), ..UserMessage::new(Source::Notice, text) };
        self.mail(process.agent, input, wakes);
    }

    /// What it writes could not be told from the changes of a subagent in the same files.
    pub(super) fn has_process_in(&self, place: &Place) -> bool {
        self.state.running_processes().any(|it| self.state[it.agent].spec.place == *place)
    }
}
