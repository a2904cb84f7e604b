//! A call and its agent's standing in; allow, ask or deny out. No I/O.

mod command;
mod file;
mod pattern;
mod prefix;
mod reading;
mod rule;
mod script;
mod slip;
#[cfg(test)]
mod tests;
mod web;

use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

pub use file::in_scope;
pub use reading::only_reads;
pub use rule::{AGENT_ALIASES, Reach, Referent, Rule, Rules};
pub use web::is_private;

use crate::config::{Mechanism, Paths};
use crate::protocol::{Access, Grant, Mode};
use rule::Subject;

/// What a call would do.
#[derive(Debug, Clone)]
pub enum Action {
    Read(Target),
    Write(Target),
    Command {
        command: String,
        escalate: bool,
        /// Its agent says that it only reads.
        read_only: bool,
        /// Where it runs, unless that is the working folder.
        folder: Option<PathBuf>,
    },
    Fetch(Url),
    /// On a server that the user has named, or else on a public service.
    WebSearch {
        own_server: bool,
    },
    /// Launch a subagent of this type.
    Delegate(String),
    Skill(String),
    Mcp {
        /// As rules name it, where the model knows it by a shortened name.
        name: String,
        /// As its plugin's own rules name it.
        alias: Option<String>,
        read_only: bool,
    },
    /// Needs no approval, unless a rule names its tool.
    Harmless,
}

/// A file or folder, by its two absolute paths.
#[derive(Debug, Clone)]
pub struct Target {
    /// As the call named it, with `.` and `..` folded away.
    pub named: PathBuf,
    /// With symlinks resolved.
    pub real: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// `approved` by a rule or by `bypassPermissions`, which loosens a command's confinement.
    Allow { approved: bool },
    /// A command that may run as a read-only agent's would, and without the network.
    AllowReading,
    /// `rules` would allow the like from now on. Without any, it can only be approved once.
    Ask { why: String, rules: Vec<String> },
    /// With the reason that the agent gets.
    Deny(String),
}

const UNASKED: Decision = Decision::Allow { approved: false };
const APPROVED: Decision = Decision::Allow { approved: true };

fn ask(why: impl Into<String>, rules: impl IntoIterator<Item = String>) -> Decision {
    Decision::Ask { why: why.into(), rules: rules.into_iter().collect() }
}

/// All that decides what one agent may do now.
#[derive(Debug, Clone)]
pub struct Standing {
    pub grant: Grant,
    /// The session's mode, which the grant may tighten.
    pub mode: Mode,
    pub rules: Arc<Rules>,
    pub paths: Arc<Paths>,
    /// The root of the worktree that it works in.
    pub worktree: Option<PathBuf>,
    /// Its temporary folder, which also holds what was too long to show.
    pub temp: Option<PathBuf>,
    pub sandbox: Mechanism,
}

impl Standing {
    pub fn decide(&self, tool: &str, action: &Action) -> Decision {
        if !self.grant.has_tool(tool) {
            return Decision::Deny(format!("You were not given the tool `{tool}`."));
        }
        let subject = Subject::new(tool, action, self);
        if let Some(excess) = subject.script.as_ref().and_then(|script| script.excess.as_ref()) {
            return Decision::Deny(format!(
                "Not run: the command {excess}. Put it in a script file, and run that."
            ));
        }
        if let Some(rule) = self.rules.deny.iter().find(|rule| rule.touches(&subject)) {
            return Decision::Deny(format!(
                "The rule `{rule}` denies this. Do not work around it."
            ));
        }
        let own_rules = self.own_rules();
        let allow: Vec<&Rule> = self.rules.allow.iter().chain(&own_rules).collect();
        let approved = self.mode() == Mode::Bypass || allow.iter().any(|it| it.covers(&subject));
        let decision = match (action, &subject.script) {
            (Action::Read(target), _) => self.read(target, approved),
            (Action::Write(target), _) => self.write(target, &allow, &subject),
            (Action::Command { escalate, read_only, folder, .. }, Some(script)) => {
                let usual = self.command(script, *escalate, folder.is_some(), &allow);
                if *escalate { usual } else { self.as_reading(usual, script, &subject, *read_only) }
            }
            (Action::Fetch(url), _) => self.fetch(url, approved),
            (Action::Delegate(agent_type), _) => self.delegate(agent_type),
            (Action::Mcp { read_only: false, .. }, _) if self.mode() == Mode::Plan => {
                Decision::Deny("In plan mode, only tools that change nothing may run.".into())
            }
            (Action::WebSearch { .. } | Action::Mcp { .. }, _) if approved => APPROVED,
            (Action::WebSearch { own_server: false }, _) => {
                ask("The query goes to Exa, a search service.", ["WebSearch".to_owned()])
            }
            (Action::Mcp { name, .. }, _) => {
                ask("An MCP server runs this, outside the sandbox.", [name.clone()])
            }
            _ => UNASKED,
        };
        match self.rules.ask.iter().find(|rule| rule.touches(&subject)) {
            Some(rule) if !matches!(decision, Decision::Deny(_)) => {
                ask(format!("The rule `{rule}` asks every time."), [])
            }
            _ => decision,
        }
    }

    /// How much of a call the widest of these rules is about.
    pub fn reach(&self, rules: &[Rule], tool: &str, action: &Action) -> Reach {
        let subject = Subject::new(tool, action, self);
        rules.iter().map(|rule| rule.reach(&subject)).max().unwrap_or(Reach::Nothing)
    }

    /// The mode that applies to this agent.
    pub fn mode(&self) -> Mode {
        self.grant.mode_cap.map_or(self.mode, |cap| cap.min(self.mode))
    }

    /// What it may do to the project in that mode.
    pub fn access(&self) -> Access {
        match (self.grant.access, self.mode()) {
            (Access::Write, Mode::Plan) => Access::ReadOnly,
            (access, _) => access,
        }
    }

    /// The rules that were approved for this agent alone.
    fn own_rules(&self) -> Vec<Rule> {
        self.grant.allow.iter().filter_map(|rule| rule.parse().ok()).collect()
    }

    fn delegate(&self, agent_type: &str) -> Decision {
        match &self.grant.delegates {
            Some(types) if !types.iter().any(|it| pattern::name_matches(it, agent_type)) => {
                Decision::Deny(format!("You may launch only these types: {}.", types.join(", ")))
            }
            _ => UNASKED,
        }
    }
}
