//! Hooks, as JSON files and front matter declare them.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::Origin;
use super::finding::Notes;
use super::front_matter::{Document, squeeze};
use super::hook_handler::Reader;
use super::hook_matcher::Matcher;
use super::json::{Lines, all, get, is_remark, items};
use crate::config::resembles;
use crate::policy::Rule;
use crate::protocol::{first_line, words};

pub(super) const MAX_HOOKS: usize = 500;
pub(super) const SHAPE: &str = r#"write {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "…"}]}]}"#;

words! {
    HookEvent {
        SessionStart = "SessionStart",
        UserPromptSubmit = "UserPromptSubmit",
        PreToolUse = "PreToolUse",
        PermissionRequest = "PermissionRequest",
        PermissionDenied = "PermissionDenied",
        PostToolUse = "PostToolUse",
        PostToolUseFailure = "PostToolUseFailure",
        SubagentStart = "SubagentStart",
        SubagentStop = "SubagentStop",
        Stop = "Stop",
        StopFailure = "StopFailure",
        PreCompact = "PreCompact",
        PostCompact = "PostCompact",
        Notification = "Notification",
        SessionEnd = "SessionEnd",
    }
}

words! {
    /// Where a hook is declared, in the order in which they run.
    #[derive(PartialOrd, Ord)]
    HookLevel {
        Global = "global",
        Plugin = "plugin",
        Skill = "skill",
        Agent = "agent",
    }
}

#[derive(Debug, Clone)]
pub struct Hook {
    pub level: HookLevel,
    pub event: HookEvent,
    pub matcher: Matcher,
    /// Its `if`: where there are any, it runs only for calls that one of them is about.
    pub conditions: Vec<Rule>,
    /// A shell command, or with `args` a program.
    pub command: String,
    pub args: Option<Vec<String>>,
    pub timeout: Duration,
    pub blocks_on_failure: bool,
    /// Nobody waits for it, so it decides nothing.
    pub is_async: bool,
    /// False where something in its declaration is not understood.
    pub may_approve: bool,
    /// Its `statusMessage`, for its line in the pane.
    pub status: Option<String>,
    pub source: Origin,
    pub line: usize,
}

impl Hook {
    /// The folders that its command finds in its environment.
    pub fn variables<'a>(
        &'a self,
        project: &'a Path,
    ) -> impl Iterator<Item = (&'static str, &'a Path)> {
        let folder = self.source.path.as_deref().and_then(Path::parent);
        let skill = folder.filter(|_| self.level == HookLevel::Skill);
        self.source.variables(project).chain(skill.map(|folder| ("CLAUDE_SKILL_DIR", folder)))
    }

    /// Its command with its arguments, for people to read.
    pub fn command_line(&self) -> String {
        self.args.iter().flatten().fold(self.command.clone(), |line, arg| line + " " + arg)
    }

    /// Users often declare one hook in two files, and mean it to run once.
    pub fn runs_the_same_as(&self, other: &Self) -> bool {
        let anywhere = Path::new("");
        (&self.command, &self.args) == (&other.command, &other.args)
            && (self.blocks_on_failure, self.is_async) == (other.blocks_on_failure, other.is_async)
            && self.variables(anywhere).eq(other.variables(anywhere))
    }
}

/// Returns false if a hook was lost to a mistake.
pub(super) fn read_front_matter(
    document: &Document,
    level: HookLevel,
    source: &Origin,
    hooks: &mut Vec<Hook>,
    notes: &mut Notes,
) -> bool {
    let mut whole = true;
    for field in document.fields.iter().filter(|it| is_stray(&it.key)) {
        let message = "these hooks never run; put their events under `hooks`";
        notes.error(field.line, "bad-hook", message);
        whole = false;
    }
    for field in document.all("hooks") {
        let lines = Lines { text: &field.raw, first: field.line };
        whole &= read(&field.value, &lines, source, hooks, notes);
    }
    for hook in hooks {
        use HookEvent::*;
        hook.level = level;
        if matches!(hook.event, SessionStart | UserPromptSubmit | Notification | SessionEnd) {
            let message = format!(
                "{} hooks belong to the session, so this one never runs; move it to hooks.json",
                hook.event
            );
            notes.warn(hook.line, "unknown-event", message);
        }
    }
    whole
}

/// Whether a key beside `hooks` was meant to be that, or to stand under it.
fn is_stray(key: &str) -> bool {
    let is_event = HookEvent::ALL.iter().any(|event| squeeze(key) == squeeze(event.as_str()));
    is_event || resembles(key, "hooks") && squeeze(key) != "hooks"
}

/// Reports those at the top of a JSON file.
pub(super) fn check_strays(file: &Value, lines: &Lines, notes: &mut Notes) {
    let keys = file.as_object().into_iter().flat_map(|file| file.keys());
    for key in keys.filter(|key| is_stray(key)) {
        let message = format!("the hooks in `{key}` never run; put their events under `hooks`");
        notes.error(lines.from(key).first, "bad-hook", message);
    }
}

/// Reads a map from events to their hooks. Returns false if a hook was lost to a mistake.
pub(super) fn read(
    events: &Value,
    lines: &Lines,
    source: &Origin,
    hooks: &mut Vec<Hook>,
    notes: &mut Notes,
) -> bool {
    let Value::Object(events) = events else {
        let is_empty = items(events).is_empty();
        if !is_empty {
            notes.error(
                lines.first,
                "bad-hook",
                format!("`hooks` is not a map of events, so none runs; {SHAPE}"),
            );
        }
        return is_empty;
    };
    let size = |group| all(group, "hooks").map(|hooks| items(hooks).len()).sum::<usize>().max(1);
    if events
        .values()
        .map(|groups| items(groups).iter().map(size).sum::<usize>().max(1))
        .sum::<usize>()
        > MAX_HOOKS
    {
        notes.error(
            lines.first,
            "bad-hook",
            format!("a file may have {MAX_HOOKS} hooks, so none of these runs; remove some"),
        );
        return false;
    }
    let mut whole = true;
    for (name, groups) in events.iter().filter(|(name, _)| !is_remark(name)) {
        let lines = &lines.from(name);
        let event = HookEvent::ALL.iter().find(|event| resembles(name, event.as_str()));
        let Some(&event) = event.filter(|event| squeeze(event.as_str()) == squeeze(name)) else {
            let never = format!("`{}` hooks never run here", first_line(name, 40));
            if let Some(meant) = event {
                notes.error(lines.first, "unknown-event", format!("{never}; write `{meant}`"));
                whole = false;
            } else {
                let valid: Vec<_> = HookEvent::ALL.iter().map(|event| event.as_str()).collect();
                let message = format!("{never}; the events are {}", valid.join(", "));
                notes.warn(lines.first, "unknown-event", message);
            }
            continue;
        };
        let mut reader = Reader { event, source, lines, notes, is_whole: true };
        for group in items(groups) {
            // A handler is often written straight into the event's list.
            if get(group, "hooks").is_none() {
                hooks.extend(reader.read(group, None));
            }
            for handler in all(group, "hooks").flat_map(items) {
                hooks.extend(reader.read(handler, Some(group)));
            }
        }
        whole &= reader.is_whole;
    }
    whole
}
