//! Tools' names in any product's spelling, and lists of them as people write them.

use serde_json::Value;

use crate::config::{resembles, squeeze};

/// Outrider's own tools, each with the other names that files use for it. The first of those is
/// the one that hook scripts expect.
const TOOLS: &[(&str, &[&str])] = &[
    ("read", &["Read", "read_file"]),
    ("list", &["LS", "list_directory"]),
    ("glob", &["Glob"]),
    ("grep", &["Grep"]),
    ("write", &["Write"]),
    ("edit", &["Edit", "MultiEdit"]),
    ("bash", &["Bash", "run_command"]),
    ("git_status", &[]),
    ("git_diff", &[]),
    ("git_log", &[]),
    ("webfetch", &["WebFetch"]),
    ("websearch", &["WebSearch"]),
    ("codesearch", &[]),
    ("memory_store", &[]),
    ("memory_search", &[]),
    ("question", &["AskUserQuestion"]),
    ("todo", &["TodoWrite"]),
    ("skill", &["Skill"]),
    ("manual", &[]),
    ("task", &["Task", "Agent", "spawn_agent"]),
    ("background_output", &[]),
    ("background_cancel", &[]),
];

pub fn own_tools() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|(own, _)| *own)
}

/// The other names of one of Outrider's tools, the usual one first.
pub fn other_names(tool: &str) -> &'static [&'static str] {
    TOOLS.iter().find(|(own, _)| *own == tool).map_or(&[], |(_, others)| others)
}

pub fn own_name(written: &str) -> Option<&'static str> {
    let is = |name: &&str| name.eq_ignore_ascii_case(written);
    TOOLS.iter().find(|(own, others)| is(own) || others.iter().any(is)).map(|(own, _)| *own)
}

/// The tool that a name which is none was meant for, such as `Wirte` or `write_file`.
pub fn slip_for(written: &str) -> Option<&'static str> {
    let stem = squeeze(written);
    let stem = stem.trim_end_matches("tool").trim_end_matches("file");
    let is = |name: &&str| name.len() > 2 && resembles(written, name) || squeeze(name) == stem;
    let found = TOOLS.iter().find(|(own, others)| is(own) || others.iter().any(is));
    found.map(|(own, _)| *own).filter(|_| own_name(written).is_none())
}

/// Which of Outrider's own tools an entry or a rule such as `Bash(ls)` is about.
pub fn tool_of(entry: &str) -> Option<&'static str> {
    own_name(split_entry(entry.trim()).0)
}

/// A name as a pattern for Outrider's names, in which `*` stands for any text.
pub fn pattern_for(written: &str) -> Option<String> {
    let lower = written.to_ascii_lowercase();
    match lower.strip_prefix("mcp__") {
        Some(rest) if rest.contains("__") || rest.ends_with('*') => Some(mcp_safe(&lower)),
        Some(_) => Some(mcp_safe(&lower) + "__*"),
        None if written == "*" => Some(lower),
        None => own_name(written).map(str::to_owned),
    }
}

/// Replaces what some provider refuses in a tool's name.
pub fn mcp_safe(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-*".contains(c), "_")
}

pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let Some(mut rest) = name.strip_prefix(head) else { return false };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

/// `Bash(git diff:*)` as `Bash` and `git diff:*`.
pub fn split_entry(entry: &str) -> (&str, Option<&str>) {
    match entry.split_once('(') {
        Some((name, rest)) => (name.trim(), Some(rest.strip_suffix(')').unwrap_or(rest).trim())),
        None => (entry, None),
    }
}

/// Splits where `separates` holds, but not inside parentheses.
pub fn split_outside(text: &str, separates: impl Fn(char) -> bool) -> Vec<&str> {
    let mut depth = 0_usize;
    let parts = text.split(|c| {
        depth = match c {
            '(' => depth + 1,
            ')' => depth.saturating_sub(1),
            '\n' => 0,
            _ => depth,
        };
        depth == 0 && separates(c)
    });
    let noise = |c: char| c.is_whitespace() || "[]\"'`“”‘’-".contains(c);
    parts.map(|part| part.trim_matches(noise)).filter(|part| !part.is_empty()).collect()
}

/// The entries of a list, or of a string that stands for one.
pub fn entries(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => {
            // YAML cuts `[Agent(a, b)]` at the comma.
            let mut text = String::new();
            let mut open = 0_usize;
            for item in items.iter().filter_map(Value::as_str) {
                text.extend([if open > 0 { ", " } else { "\n" }, item]);
                open = (open + item.matches('(').count()).saturating_sub(item.matches(')').count());
            }
            entries(&Value::String(text))
        }
        Value::String(text) => {
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let lines: Vec<_> = lines.filter_map(|line| line.split(" #").next()).collect();
            let text = lines.join("\n");
            let parts = split_outside(&text, |c| ",;，、\n".contains(c));
            parts.into_iter().flat_map(split_words).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    }
}

/// `Read Grep` is two tools, but `no Bash` and `Read Only` are prose.
fn split_words(part: &str) -> Vec<&str> {
    let words = split_outside(part, char::is_whitespace);
    let is_camel_case = |name: &str| {
        name.chars().skip(1).any(char::is_uppercase) && name.contains(char::is_lowercase)
    };
    let is_tool = |word: &&str| {
        let (name, _) = split_entry(word);
        name != "*" && (pattern_for(name).is_some() || is_camel_case(name))
    };
    if words.iter().all(is_tool) { words } else { vec![part] }
}
