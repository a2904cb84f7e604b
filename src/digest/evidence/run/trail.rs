//! What an agent saw and did, from its transcript.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::Path;

use serde_json::Value;

use super::commands::Command;
use super::edits::Edit;
use super::search::Searches;
use crate::digest::evidence::Case;
use crate::digest::evidence::words::place::agree;
use crate::digest::evidence::words::prose::among;
use crate::protocol::*;

/// A brief this long probably holds the very text that it asks about.
const LONG_BRIEF: usize = 1500;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// A brief, or the user's words.
    Told,
    /// What a fork's parent said, another agent's result, or a summary.
    Relayed,
    /// A command with its output, or any tool that can show a file without saying which.
    Output,
    /// The content of a file, or a list of names: a path in it was not opened by that.
    Content,
    /// An error, or the arguments of a call.
    Other,
}

pub struct Text<'a> {
    pub origin: Origin,
    pub call: Option<&'a str>,
    pub text: &'a str,
}

pub struct SeenFile<'a> {
    pub path: &'a Path,
    pub call: &'a str,
    pub fingerprint: Option<u64>,
    /// The last line that a read showed.
    pub last_line: u32,
}

pub enum Act<'a> {
    Wrote(&'a Path),
    Ran(Command<'a>),
}

impl Act<'_> {
    pub fn written(&self) -> Vec<&Path> {
        match self {
            Self::Wrote(path) => vec![path],
            Self::Ran(command) => command.edits().filter_map(Edit::written).collect(),
        }
    }
}

#[derive(Default)]
pub struct Trail<'a> {
    /// Its own, not the inherited ones.
    pub calls: usize,
    pub denied: Vec<&'a ToolCall>,
    pub acts: Vec<Act<'a>>,
    pub texts: Vec<Text<'a>>,
    /// What it said at the end of its earlier runs.
    pub earlier_digests: Vec<String>,
    pub read_history: bool,
    /// An external agent made a call without saying what that showed.
    pub has_gaps: bool,
    /// The calls that ran, each with its result.
    pub results: Vec<(&'a ToolCall, &'a ToolResult)>,
    /// The files that it set out to change, whether or not that worked or lasted.
    pub attempted: Vec<String>,
    pub was_given_material: bool,
    seen: HashMap<&'a OsStr, Vec<SeenFile<'a>>>,
    pub searches: Searches,
    /// How many cited lines have been looked for.
    pub sightings: Cell<usize>,
    is_stashed: bool,
    /// The calls that started those whose end it has not read yet.
    processes: BTreeMap<ProcessId, &'a ToolCall>,
    /// Where the acts of this result begin, after the inherited and the accepted ones.
    pub first_new_act: usize,
}

impl<'a> Trail<'a> {
    pub fn of(case: &Case<'a>) -> Self {
        let mut trail = Self::default();
        let mut open = HashMap::new();
        let first_unjudged = case.inherited.len() + case.accepted_messages;
        let all = case.inherited.iter().chain(case.messages);
        for (at, message) in all.enumerate() {
            let is_own = at >= case.inherited.len();
            if at == first_unjudged {
                trail.first_new_act = trail.acts.len();
            }
            match &**message {
                Message::User(input) => trail.add_input(input),
                Message::Assistant(reply) => {
                    open.extend(reply.calls().map(|call| (call.id.as_str(), call)));
                    let is_last = at + 1 == case.inherited.len() + case.messages.len();
                    trail.add_reply(reply, is_own, is_last);
                }
                Message::Tool(result) => match open.remove(result.id.as_str()) {
                    Some(call) if result.facts.denied => {
                        trail.denied.extend((at >= first_unjudged).then_some(call))
                    }
                    Some(call) => {
                        // The user has allowed it since.
                        trail
                            .denied
                            .retain(|it| it.name != call.name || it.subject() != call.subject());
                        trail.add_result(call, result)
                    }
                    None => {}
                },
            }
        }
        trail
    }

    fn add_text(&mut self, origin: Origin, call: Option<&'a str>, text: &'a str) {
        self.texts.extend((!text.is_empty()).then_some(Text { origin, call, text }));
    }

    fn add_input(&mut self, input: &'a UserMessage) {
        let is_told = matches!(input.source, Source::User | Source::Brief);
        let origin = if is_told { Origin::Told } else { Origin::Relayed };
        self.add_text(origin, None, &input.text);
        self.add_text(Origin::Relayed, None, &input.attached);
        self.was_given_material |= matches!(input.source, Source::Result(_))
            || !input.attached.is_empty()
            || !input.images.is_empty()
            || is_told && (holds_code(&input.text) || input.text.len() > LONG_BRIEF);
    }

    fn add_reply(&mut self, reply: &'a Reply, is_own: bool, is_last: bool) {
        for block in &reply.blocks {
            match block {
                Block::Call(_) => self.calls += usize::from(is_own),
                Block::Text { text, .. } if !is_own => self.add_text(Origin::Relayed, None, text),
                _ => {}
            }
        }
        if is_own && !is_last && reply.calls().next().is_none() {
            self.earlier_digests.push(reply.text());
        }
    }

    fn add_result(&mut self, call: &'a ToolCall, result: &'a ToolResult) {
        let facts = &result.facts;
        self.has_gaps |= facts.unreported && call.name != "bash";
        let mut origin = match call.name.as_str() {
            _ if facts.delivers.is_some() => Origin::Relayed,
            _ if result.is_error => Origin::Other,
            name if among("read grep list glob git_status write edit", name) => Origin::Content,
            _ => Origin::Output,
        };
        let mut arguments = Origin::Other;
        self.read_history |= among("git_diff git_log", &call.name);
        self.attempted.extend(among("write edit", &call.name).then(|| call.subject()));
        // A process counts as a command once its end is known.
        self.processes.extend(facts.started.map(|process| (process, call)));
        let ended = facts.ended.and_then(|process| self.processes.remove(&process));
        let is_plain_command = call.name == "bash" && facts.started.is_none();
        if let Some(command) = ended.or(is_plain_command.then_some(call)) {
            let parsed: Value = serde_json::from_str(&command.arguments).unwrap_or_default();
            let line = parsed["command"].as_str().unwrap_or_default();
            let workdir = parsed["workdir"].as_str().unwrap_or_default();
            let command = Command::new(line, workdir, result, &mut self.is_stashed);
            self.read_history |= command.reads_history;
            self.attempted.extend_from_slice(&command.targets);
            origin = if command.only_lists { Origin::Content } else { Origin::Output };
            let is_absent = result.is_error
                && result.output.contains("No such file")
                && result
                    .output
                    .lines()
                    .all(|it| it.contains("No such file") || it.starts_with('['));
            (origin, arguments) =
                if is_absent { (Origin::Other, Origin::Other) } else { (origin, origin) };
            self.acts.push(Act::Ran(command));
        } else if origin == Origin::Output {
            arguments = origin;
        }
        self.add_text(origin, Some(&call.id), &result.output);
        self.add_text(arguments, Some(&call.id), &call.arguments);
        self.add_text(Origin::Content, Some(&call.id), facts.diff.as_deref().unwrap_or_default());
        self.results.push((call, result));
        let numbers = result
            .output
            .lines()
            .rev()
            .take(4)
            .filter_map(|it| it.split_once('\t')?.0.trim().parse().ok());
        let last_line = numbers.max().filter(|_| call.name == "read").unwrap_or(0);
        for path in facts.written() {
            self.see(path, &call.id, 0).fingerprint = None;
            self.acts.push(Act::Wrote(path));
            self.is_stashed = false;
        }
        for Seen { path, fingerprint } in &facts.seen {
            let file = self.see(path, &call.id, last_line);
            if fingerprint.is_some() {
                (file.call, file.fingerprint) = (&call.id, *fingerprint);
            }
        }
    }

    fn see(&mut self, path: &'a Path, call: &'a str, last_line: u32) -> &mut SeenFile<'a> {
        let namesakes = self.seen.entry(path.file_name().unwrap_or_default()).or_default();
        // Few files share a name, and one that is seen again is usually a recent one.
        let recent = namesakes.len().saturating_sub(256);
        let known = (recent..namesakes.len())
            .rfind(|&at| namesakes[at].path.as_os_str() == path.as_os_str());
        let at = known.unwrap_or_else(|| {
            namesakes.push(SeenFile { path, call, fingerprint: None, last_line });
            namesakes.len() - 1
        });
        namesakes[at].last_line = namesakes[at].last_line.max(last_line);
        &mut namesakes[at]
    }

    /// The files that it opened whose path ends so, the latest first.
    pub fn seen(&self, end: &Path) -> impl Iterator<Item = &SeenFile<'a>> {
        let namesakes = self.seen.get(end.file_name().unwrap_or_default());
        namesakes.into_iter().flatten().rev().filter(move |file| file.path.ends_with(end))
    }

    pub fn wrote_text(&self, text: &str) -> bool {
        let diffs = self.results.iter().filter_map(|(_, result)| result.facts.diff.as_deref());
        let mut lines = diffs.flat_map(str::lines);
        lines.any(|line| line.starts_with('+') && !line.starts_with("+++") && line.contains(text))
    }

    /// The lines that its file tools added to a file or took from it, and the commands that edited it.
    pub fn edits_of(&self, path: &Path) -> impl Iterator<Item = &str> {
        let writes =
            self.results.iter().filter(move |(_, it)| it.facts.written().any(|it| it == path));
        let lines = writes.filter_map(|(_, it)| it.facts.diff.as_deref()).flat_map(str::lines);
        let is_of_file = move |edit: &Edit| edit.written().is_some_and(|it| agree(it, path));
        let commands = self.commands().filter(move |it| it.edits().any(is_of_file));
        lines.filter(|it| it.starts_with(['+', '-'])).chain(commands.map(|it| it.line.as_str()))
    }

    pub fn tried_to_write(&self) -> bool {
        !self.attempted.is_empty() || self.commands().any(Command::edits_source)
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command<'a>> {
        self.acts.iter().filter_map(|act| match act {
            Act::Ran(command) => Some(command),
            Act::Wrote(_) => None,
        })
    }
}

/// Pasted source, a log or a traceback.
fn holds_code(brief: &str) -> bool {
    let is_pasted =
        |line: &&str| line.trim_end().ends_with([';', '{', '}', '(']) || line.starts_with("  ");
    brief.contains("```") || brief.lines().filter(is_pasted).count() > 1
}
