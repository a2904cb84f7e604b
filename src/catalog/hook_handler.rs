//! One hook's fields. Each is honoured or reported, and a hook with one that is not understood
//! still guards, but approves nothing.

use std::time::Duration;

use serde_json::Value;

use super::finding::Notes;
use super::front_matter::{squeeze, truth};
use super::guards::doubt;
use super::hook_file::SHAPE;
use super::hook_matcher::Matcher;
use super::json::{Lines, get_str, is_remark, items};
use super::{Hook, HookEvent, HookLevel, Origin};
use crate::config::{nearest, resembles};
use crate::policy::Rule;
use crate::protocol::first_line;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const KEYS: [&str; 12] = [
    "type",
    "command",
    "args",
    "matcher",
    "if",
    "timeout",
    "onFailure",
    "statusMessage",
    "shell",
    "once",
    "async",
    "asyncRewake",
];

pub(super) struct Reader<'a, 'n> {
    pub event: HookEvent,
    pub source: &'a Origin,
    /// From the event's name on.
    pub lines: &'a Lines<'a>,
    pub notes: &'a mut Notes<'n>,
    /// False once a hook may not guard what it was meant to.
    pub is_whole: bool,
}

impl Reader<'_, '_> {
    /// What `group` says beside its `hooks` holds for each of them.
    pub fn read(&mut self, handler: &Value, group: Option<&Value>) -> Option<Hook> {
        let (event, lines) = (self.event, self.lines);
        let kind = get_str(handler, "type").unwrap_or("command");
        if !kind.eq_ignore_ascii_case("command") {
            let message = format!(
                "hooks of type `{}` never run here; use a `command` hook",
                first_line(kind, 40)
            );
            self.notes.warn(lines.from(kind).first, "unknown-handler", message);
            self.is_whole &= !resembles(kind, "command");
            return None;
        }
        let written = get_str(handler, "command").or(handler.as_str());
        let Some(command) = written.filter(|command| !command.trim().is_empty()) else {
            let message = format!("a {event} hook has no `command`, so it never runs; {SHAPE}");
            self.notes.error(lines.first, "bad-hook", message);
            self.is_whole = false;
            return None;
        };
        let mut hook = Hook {
            level: if self.source.plugin.is_some() { HookLevel::Plugin } else { HookLevel::Global },
            event,
            matcher: Matcher::Everything,
            conditions: Vec::new(),
            command: command.to_owned(),
            args: None,
            timeout: DEFAULT_TIMEOUT,
            blocks_on_failure: false,
            is_async: false,
            may_approve: true,
            status: None,
            source: self.source.clone(),
            line: lines.from(command).first,
        };
        let shared = group.and_then(Value::as_object).into_iter().flatten();
        let shared = shared.filter(|(key, _)| squeeze(key) != "hooks");
        let mut seen: Vec<(String, &Value)> = Vec::new();
        for (key, value) in shared.chain(handler.as_object().into_iter().flatten()) {
            let name = squeeze(key);
            let is_second = seen.iter().any(|(other, first)| *other == name && *first != value);
            if value.is_null() || is_remark(key) {
                continue;
            } else if is_second && !["timeout", "statusmessage"].contains(&name.as_str()) {
                (hook.matcher, hook.conditions) = (Matcher::Everything, Vec::new());
                hook.blocks_on_failure |= name == "onfailure";
                let problem =
                    format!("`{}` is given twice, so the hook runs for everything", key.trim());
                self.fault(&mut hook, &problem, "keep one");
            } else {
                self.field(&mut hook, key, value);
            }
            if KEYS.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
                seen.push((name, value));
            }
        }
        Some(hook)
    }

    fn field(&mut self, hook: &mut Hook, key: &str, value: &Value) {
        let word = squeeze(value.as_str().unwrap_or_default());
        match squeeze(key).as_str() {
            "type" | "command" => {}
            "matcher" => self.matcher(hook, value),
            "if" => self.conditions(hook, value),
            "args" => self.args(hook, value),
            "timeout" => match seconds(value) {
                Some(timeout) => hook.timeout = timeout,
                None => {
                    let message = "this hook's `timeout` is ignored; write a number of seconds";
                    self.notes.warn(hook.line, "bad-value", message);
                }
            },
            "onfailure" => {
                hook.blocks_on_failure = word != "continue";
                if word != "continue" && word != "block" {
                    self.fault(
                        hook,
                        "this `onFailure` is read as `block`",
                        "write that or `continue`",
                    );
                }
            }
            "statusmessage" => hook.status = value.as_str().map(|text| first_line(text, 80)),
            "shell" if word == "bash" => {}
            "rewakemessage" | "rewakesummary" => {
                let message = format!("`{key}` has no effect in Outrider");
                self.notes.warn(hook.line, "unknown-key", message);
            }
            "shell" => self.fault(hook, "hooks run in bash, whatever `shell` says", "use `args`"),
            "once" | "async" | "asyncrewake" if truth(value) == Some(false) => {}
            "async" if truth(value) == Some(true) => hook.is_async = true,
            "once" | "async" | "asyncrewake" => {
                hook.may_approve = false;
                let message = format!(
                    "`{key}` has no effect in Outrider: the hook runs each time, is waited for \
                     and approves nothing; remove the key"
                );
                self.notes.warn(hook.line, "unknown-key", message);
            }
            _ => {
                hook.blocks_on_failure |= resembles(key, "onFailure") && word != "continue";
                self.is_whole &= !resembles(key, "args");
                let remedy = match nearest(key, KEYS) {
                    Some(known) => format!("did you mean `{known}`?"),
                    None => "remove it".to_owned(),
                };
                self.fault(hook, &format!("a hook has no `{}`", first_line(key, 40)), &remedy);
            }
        }
    }

    fn is_about_calls(&self) -> bool {
        use HookEvent::*;
        matches!(
            self.event,
            PreToolUse | PermissionRequest | PermissionDenied | PostToolUse | PostToolUseFailure
        )
    }

    fn matcher(&mut self, hook: &mut Hook, value: &Value) {
        let line = self.lines.from(value.as_str().unwrap_or("matcher")).first;
        match Matcher::read(value, self.is_about_calls()) {
            Ok(matcher) => hook.matcher = matcher,
            Err(mistake) => {
                (hook.matcher, hook.may_approve) = (mistake.matcher, false);
                hook.conditions.extend(mistake.rules.iter().flat_map(Rule::meant));
                hook.conditions.extend(mistake.rules);
                self.is_whole = false;
                let message =
                    format!("{}; its hooks approve nothing until you mend it", mistake.message);
                self.notes.error(line, "bad-hook", message);
            }
        }
        let words: &[&str] = match self.event {
            HookEvent::SessionStart => &["startup", "resume", "compact"],
            HookEvent::Notification => &["permission_prompt", "elicitation_dialog"],
            HookEvent::PreCompact | HookEvent::PostCompact => &["manual", "auto"],
            _ => &[],
        };
        if !words.is_empty() && !words.iter().any(|word| hook.matcher.matches(word)) {
            let message = format!("these hooks never run here; match one of {}", words.join(", "));
            self.notes.warn(line, "unknown-event", message);
        }
        if let Some(name) = hook.matcher.unknown_tool().filter(|_| self.is_about_calls()) {
            let message = format!(
                "there is no tool `{}` for this matcher to match; use names such as Bash and Edit",
                first_line(name, 40)
            );
            self.notes.warn(line, "unknown-tool", message);
        }
    }

    fn conditions(&mut self, hook: &mut Hook, value: &Value) {
        if !self.is_about_calls() {
            let problem = format!("`if` is about calls, so this {} hook always runs", self.event);
            return self.fault(hook, &problem, "remove it");
        }
        let parse = |item: &Value| match item.as_str().ok_or("it is not text")?.parse::<Rule>()? {
            rule if rule.is_unknown() && rule.meant().is_empty() => {
                Err(doubt(&rule).unwrap_or_default())
            }
            rule => Ok(rule),
        };
        let rules = items(value).iter().map(parse).collect::<Result<Vec<Rule>, String>>();
        match rules.and_then(|it| if it.is_empty() { Err("it is empty".into()) } else { Ok(it) }) {
            Ok(rules) => {
                if let Some(doubt) = rules.iter().find_map(doubt) {
                    self.fault(hook, "this `if` is read as it seems meant", &doubt);
                }
                hook.conditions.extend(rules.iter().flat_map(Rule::meant));
                hook.conditions.extend(rules);
            }
            Err(cause) => {
                hook.conditions.clear();
                self.fault(
                    hook,
                    "this `if` is ignored, so the hook runs for all that it matches",
                    &cause,
                );
            }
        }
    }

    fn args(&mut self, hook: &mut Hook, value: &Value) {
        let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
        let is_plain = |item: &Value| item.is_string() || item.is_number() || item.is_boolean();
        hook.args = Some(match value.as_str() {
            Some(line) => line.split_whitespace().map(str::to_owned).collect(),
            None => items(value).iter().map(text).collect(),
        });
        if !value.as_array().is_some_and(|items| items.iter().all(is_plain)) {
            self.is_whole = false;
            self.fault(
                hook,
                "`args` is not a list of strings",
                "write [\"guard.py\", \"--strict\"]",
            );
        }
    }

    fn fault(&mut self, hook: &mut Hook, problem: &str, remedy: &str) {
        hook.may_approve = false;
        let meanwhile = match self.event {
            HookEvent::PreToolUse => ", and until this is mended it approves nothing",
            _ => "",
        };
        self.notes.error(hook.line, "bad-hook", format!("{problem}{meanwhile}; {remedy}"));
    }
}

fn seconds(value: &Value) -> Option<Duration> {
    const A_DAY: f64 = 86_400.0;
    let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(A_DAY)))
}
