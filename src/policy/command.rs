//! Running commands.

use super::pattern::command_matches;
use super::reading::is_filter;
use super::rule::{Kind, Rule};
use super::script::Script;
use super::{APPROVED, Decision, Standing, UNASKED, ask, prefix};
use crate::config::Mechanism;
use crate::protocol::{Access, Mode};

impl Standing {
    pub(super) fn command(
        &self,
        script: &Script,
        escalate: bool,
        is_elsewhere: bool,
        allow: &[&Rule],
    ) -> Decision {
        // In another folder, the same words would name other files.
        let applies =
            |pattern: &&str| !is_elsewhere || pattern.contains('*') && !pattern.contains('/');
        let fits = |list: &&Vec<String>| {
            allows(list.iter().map(String::as_str).filter(applies).collect(), script)
        };
        if let Some(list) = self.grant.commands.iter().find(|list| !fits(list)) {
            return Decision::Deny(format!(
                "You may run only these commands: {}.",
                list.join(", ")
            ));
        }
        let patterns = allow.iter().filter_map(|rule| match &rule.kind {
            Kind::Command(pattern) => Some(pattern.as_str()),
            Kind::Tool(tools) if tools == "*" => Some("*"),
            _ => None,
        });
        let filters = filters(script);
        let patterns = patterns.filter(applies).chain(filters.iter().map(String::as_str));
        let patterns: Vec<&str> = patterns.collect();
        let (access, mode) = (self.access(), self.mode());
        let is_apart = access == Access::Scratch || self.worktree.is_some();
        let why = match self.sandbox {
            Mechanism::None if access == Access::ReadOnly || mode == Mode::Plan => {
                let reason =
                    "No sandbox works here to keep a command read-only. Use the other tools.";
                return Decision::Deny(reason.into());
            }
            _ if access == Access::ReadOnly => return UNASKED,
            _ if mode == Mode::Bypass || allows(patterns.clone(), script) => return APPROVED,
            Mechanism::None => "No sandbox works here, so it runs with all your rights.",
            _ if is_apart && escalate => "It asks for the network. It stays in the sandbox.",
            _ if is_apart => return UNASKED,
            _ if escalate => "It asks to run outside the sandbox, with all your rights.",
            Mechanism::Bubblewrap | Mechanism::SandboxExec if mode == Mode::AcceptEdits => {
                return UNASKED;
            }
            _ => "Once approved, it runs outside the sandbox, with all your rights.",
        };
        let rules = lasting_rules(&patterns, script);
        let would_help = rules.iter().all(|rule| applies(&rule.as_str()));
        ask(why, rules.into_iter().filter(|_| would_help))
    }
}

pub(super) fn allows(patterns: Vec<&str>, script: &Script) -> bool {
    let is_whole = |pattern: &&str| *pattern == "*" || *pattern == script.text;
    let by_parts = || is_only_parts(script) && unmatched(&patterns, script).next().is_none();
    !script.unparsed && (patterns.iter().any(is_whole) || by_parts())
}

/// The parts that only trim what its other parts print, and so need no rule of their own.
fn filters(script: &Script) -> Vec<String> {
    let filters = script.parts.iter().filter(|words| is_filter(words));
    let filters: Vec<_> = filters.map(|words| words.join(" ")).collect();
    let has_source = filters.len() < script.parts.len() && script.inputs.is_empty();
    if has_source { filters } else { Vec::new() }
}

/// Whether its simple commands are all that it does.
fn is_only_parts(script: &Script) -> bool {
    !script.intricate && script.outputs.is_empty() && !script.parts.is_empty()
}

fn unmatched<'a>(patterns: &[&str], script: &'a Script) -> impl Iterator<Item = &'a Vec<String>> {
    let is_matched = |command: &str| patterns.iter().any(|it| command_matches(it, command));
    script.parts.iter().filter(move |words| !is_matched(&words.join(" ")))
}

/// The rules that, with `patterns`, would allow the script; none if they would allow too much.
fn lasting_rules(patterns: &[&str], script: &Script) -> Vec<String> {
    let exactly = |command: String| (!command.contains(['*', '\\', '\n'])).then_some(command);
    let prefix = |words: &Vec<String>| match prefix::length(words) {
        Some(length) => Some(format!("{}:*", words[..length].join(" "))),
        None => exactly(words.join(" ")),
    };
    let found: Option<Vec<String>> = match (script.unparsed, is_only_parts(script)) {
        (true, _) => None,
        (false, true) => unmatched(patterns, script).map(prefix).collect(),
        (false, false) => exactly(script.text.clone()).map(|whole| vec![whole]),
    };
    let mut rules: Vec<_> = found.iter().flatten().map(|it| format!("Bash({it})")).collect();
    rules.sort();
    rules.dedup();
    rules
}
