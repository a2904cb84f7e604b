//! What becomes of a line from the composer. One that is refused goes back there.

use super::Workspace;
use crate::config::nearest;
use crate::protocol::{AgentId, Brief, Command, Level, SkillInfo, Task, first_line, spellings};
use crate::tui::context::Ask;
use crate::tui::keymap::Action;
use crate::tui::overlay::setup;
use crate::tui::transcript;

/// The first word and the rest.
pub fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim_start())
}

pub fn launch(agent_type: &str, prompt: &str, background: bool) -> Command {
    Command::Launch(Box::new(Task {
        subagent_type: Some(agent_type.to_owned()),
        brief: Brief { prompt: prompt.to_owned(), ..Brief::default() },
        background: background.then_some(true),
        ..Task::default()
    }))
}

impl Workspace {
    pub(super) fn submit(&mut self, text: String) {
        let (word, rest) = split_word(&text);
        // A first word with more slashes, or a dot, is a path.
        if let Some(name) = word.strip_prefix('/').filter(|name| !name.contains(['/', '.'])) {
            let may_be_users = Action::leaves_name(name)
                && (self.cx.listing.agents.is_empty() || self.has_skill(name));
            match Action::command(name).filter(|_| !may_be_users) {
                Some(action) => self.run(action, rest, Some(text.clone())),
                // It may be a skill whose file is new.
                None => {
                    self.is_looking_up = true;
                    self.cx.list_then(|cx| cx.asks.push_back(Ask::Submit(text)))
                }
            }
        } else if let Some(command) = text.strip_prefix('!').map(str::trim) {
            match command {
                "" => self.refuse("Write a shell command after the `!`.".to_owned(), Some(text)),
                _ => self.send(Command::Shell(command.to_owned()), Some(text)),
            }
        } else if word.starts_with('@') && self.cx.listing.agents.is_empty() {
            self.cx.list_then(|cx| cx.asks.push_back(Ask::Submit(text)));
        } else {
            self.address(text);
        }
    }

    /// `@a2 …` goes to that agent, `@explore …` launches one, and all else goes where the composer says.
    pub(super) fn address(&mut self, text: String) {
        let (word, rest) = split_word(&text);
        let name = word.strip_prefix('@').unwrap_or_default();
        let agent =
            self.cx.state.subagents().iter().map(|it| it.id).find(|id| id.to_string() == name);
        let command = word.strip_prefix('/').filter(|name| !name.contains(['/', '.']));
        if let Some(name) = command.filter(|name| !self.has_skill(name)) {
            match Action::command(name).filter(|_| Action::leaves_name(name)) {
                Some(action) => self.run(action, rest, Some(text.clone())),
                None => self.refuse(unknown(name, &self.cx.listing.skills), Some(text.clone())),
            }
        } else if agent.is_some() {
            self.run(Action::Message, &text[1..], Some(text.clone()));
        } else if self.cx.listing.agents.iter().any(|it| it.name == name) {
            self.run(Action::Launch, &format!("{name} {rest}"), Some(text.clone()));
        } else if let Some(doubt) = self.doubt_about(name)
            && self.doubted.replace(text.clone()).as_ref() != Some(&text)
        {
            let key = self.cx.keymap.label(Action::Send);
            self.refuse(format!("{doubt} Press {key} again to send it as text."), Some(text));
        } else {
            self.say(text);
        }
    }

    /// For a first word `@name` that is no agent, unless it is a file or a folder.
    fn doubt_about(&self, name: &str) -> Option<String> {
        let is_there = |name: &str| self.cx.paths.cwd.join(name).exists();
        if name.starts_with('"') || spellings(name).into_iter().any(is_there) {
            return None;
        }
        let near = nearest(name, self.cx.listing.agents.iter().map(|it| it.name.as_str()));
        let near = near.map_or(".".to_owned(), |near| format!("; did you mean @{near}?"));
        Some(format!("@{} is no agent, agent type or file{near}", first_line(name, 60)))
    }

    pub(super) fn say(&mut self, text: String) {
        self.doubted = None;
        self.send(Command::Send { agent: self.composer.to, text: text.clone() }, Some(text));
        if self.composer.to.is_main() {
            self.panes.dismiss_finished(&self.cx);
        }
        self.composer.to = AgentId::MAIN;
    }

    fn has_skill(&self, name: &str) -> bool {
        // The engine knows which plugin or folder it is from.
        let names = [name, name.rsplit(':').next().unwrap_or(name)];
        self.cx
            .listing
            .skills
            .iter()
            .any(|skill| names.iter().any(|it| skill.name.eq_ignore_ascii_case(it)))
    }

    /// `typed` is the line that it came from.
    pub(super) fn send(&mut self, command: Command, typed: Option<String>) {
        let to = self.composer.to;
        let needs_model = matches!(command, Command::Send { .. } | Command::Launch(_));
        if needs_model && self.has_been_attached() && self.cx.state.controls.model.is_none() {
            self.cx.asks.extend(typed.map(|text| Ask::Restore(to, text)));
            return setup::open(&mut self.cx);
        }
        match command {
            Command::Send { agent, .. } => {
                self.panes.transcripts.escape(agent);
                self.panes.read(agent, transcript::Action::Bottom, &mut self.cx);
            }
            Command::Shell(_) => {
                self.panes.read(AgentId::MAIN, transcript::Action::Bottom, &mut self.cx)
            }
            _ => {}
        }
        self.cx.request_then(command, move |reply, cx| {
            cx.asks.extend(typed.filter(|_| reply.is_err()).map(|text| Ask::Restore(to, text)));
            cx.show(reply);
        });
    }

    pub(super) fn refuse(&mut self, cause: String, typed: Option<String>) {
        self.cx.toast(Level::Error, cause);
        self.cx.asks.extend(typed.map(|text| Ask::Restore(self.composer.to, text)));
    }
}

fn unknown(name: &str, skills: &[SkillInfo]) -> String {
    let skills = skills.iter().map(|skill| skill.name.as_str());
    match nearest(name, skills.chain(Action::commands().map(|it| it.name()))) {
        Some(near) => format!("There is no command /{name}; did you mean /{near}?"),
        None => format!("There is no command /{name}; /help lists them."),
    }
}
