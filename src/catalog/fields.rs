//! Reads the lines of front matter as fields.
//!
//! Valid YAML is taken as it is. Anything else is cut into fields line by line, and each field is
//! read alone, so that a broken description cannot take the tool list with it.

use serde_json::Value;

use super::finding::Notes;
use super::front_matter::{Field, squeeze};
use crate::config::resembles;
use crate::protocol::first_line;

/// Keys that limit an agent. Missing one would give it more rights, so they are sought hardest.
pub const LIMITS: &[&str] = &[
    "tools",
    "disallowedtools",
    "allowedtools",
    "permissionmode",
    "permission",
    "shell",
    "readonly",
    "hooks",
];

/// With [`LIMITS`], the keys that end a description which runs on over unindented lines.
const OTHER_KEYS: &[&str] = &[
    "name",
    "description",
    "model",
    "maxturns",
    "skills",
    "mcpservers",
    "background",
    "isolation",
    "color",
    "effort",
    "memory",
    "mode",
    "temperature",
    "steps",
    "disable",
    "argumenthint",
    "arguments",
    "paths",
    "disablemodelinvocation",
    "userinvocable",
    "agent",
    "whentouse",
    "license",
    "metadata",
    "version",
    "author",
    "tags",
    "category",
];

/// Keys that only take rights away.
const TIGHTENING: [&str; 7] = [
    "tools",
    "disallowedTools",
    "permissionMode",
    "permission",
    "readonly",
    "isolation",
    "disable-model-invocation",
];
/// Other words that people write for `disallowedTools`, with or without its `tools`.
const DENYING: &str = "disallow disallowed deny denied blocked forbidden exclude excluded disabled";

/// The key that a misspelt limit was meant to be.
fn meant_limit(key: &str) -> Option<&'static str> {
    let verb = key
        .strip_suffix("tools")
        .or(Some(key).filter(|key| key.starts_with("disallow") || *key == "deny"));
    let denies = DENYING.split(' ').any(|word| Some(word) == verb).then_some("disallowedTools");
    let meant = denies.or(TIGHTENING.into_iter().find(|limit| resembles(key, limit)));
    meant.filter(|limit| squeeze(limit) != key)
}

/// Unknown keys are ignored, but a limit must not be lost to a slip.
pub fn mend_limit(field: &mut Field, notes: &mut Notes) {
    if let Some(limit) = meant_limit(&field.key) {
        notes.error(
            field.line,
            "unknown-key",
            format!("this key is read as `{limit}`; write that"),
        );
        field.key = squeeze(limit);
    }
}

/// The key that starts this line, and the rest of the line.
pub fn key_of(line: &str) -> Option<(String, &str)> {
    let (key, rest) = line.split_once([':', '：', '='])?;
    let key = key.trim_end().trim_matches(['"', '\'', '*']);
    let is_word = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    is_word.then(|| (squeeze(key), rest))
}

fn yaml(text: &str) -> Result<Value, serde_saphyr::Error> {
    // The parser takes a control character for the end of its input.
    let text = &crate::protocol::printable(text);
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
}

pub fn read_fields(lines: &[&str], first_line_number: usize, notes: &mut Notes) -> Vec<Field> {
    let mut fields = cut(lines, first_line_number);
    let (line, cause) = match yaml(&lines.join("\n")) {
        Ok(Value::Object(map)) => {
            let field = |(key, value): (String, Value)| {
                let key = squeeze(&key);
                match fields.iter().position(|field| field.key == key) {
                    Some(at) => Field { value, ..fields.remove(at) },
                    None => Field { key, line: first_line_number, raw: value.to_string(), value },
                }
            };
            return map.into_iter().map(field).collect();
        }
        Ok(Value::Null) => return Vec::new(),
        Ok(_) => (1, "it is not a list of `key: value` lines".to_owned()),
        Err(error) => {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            (error.location().map_or(1, |at| at.line().max(1) as usize), first_line(cause, 100))
        }
    };
    let message = format!(
        "the front matter is not valid YAML ({cause}), so it was read key by key; \
         quote the value, or write it as an indented block after `|`"
    );
    let at = line.min(lines.len()).saturating_sub(1);
    // Claude Code's own manual writes `argument-hint: [a] [b]`.
    if !lines.get(at).is_some_and(|it| it.starts_with("argument-hint:")) {
        notes.warn(first_line_number + at, "yaml", message);
    }
    // A tool list can also follow a literal `\n`, or lie within `{…}`.
    let is_flow = lines.concat().trim_start().starts_with('{');
    for (at, line) in lines.iter().enumerate() {
        let starts: &[&str] = if is_flow { &["tools:", "tools\":"] } else { &["\\ntools:"] };
        if let Some((_, rest)) = starts.iter().find_map(|start| line.split_once(start)) {
            let raw = rest.split(['}', ']', '\\']).next().unwrap_or_default().to_owned();
            fields.push(Field {
                key: "tools".into(),
                line: first_line_number + at,
                raw,
                value: Value::Null,
            });
        }
    }
    for field in &mut fields {
        field.value = read_alone(field);
    }
    fields
}

/// Cuts front matter into fields without reading their values.
fn cut(lines: &[&str], first_line_number: usize) -> Vec<Field> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = lines.iter().find(|line| !line.trim().is_empty()).map_or(0, |line| indent(line));
    let mut fields: Vec<Field> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let current = fields.last().map(|field| field.key.as_str());
        let starts = key_of(line.trim_start()).filter(|(key, _)| {
            let is_limit = LIMITS.contains(&key.as_str());
            if indent(line) > margin {
                // A limit that slipped to the right, unless it belongs to a nested value.
                is_limit && fields.last().is_some_and(|field| !is_nested(&field.raw))
            } else {
                is_limit
                    || current != Some("description")
                    || OTHER_KEYS.contains(&key.as_str())
                    || meant_limit(key).is_some_and(|limit| limit != "tools")
                    || line.trim().eq_ignore_ascii_case("context: fork")
            }
        });
        match (starts, fields.last_mut()) {
            (Some((key, rest)), _) => {
                let line = first_line_number + at;
                fields.push(Field { key, line, raw: rest.to_owned(), value: Value::Null });
            }
            (None, Some(field)) => field.raw.extend(["\n", line]),
            (None, None) => {}
        }
    }
    fields
}

fn is_nested(raw: &str) -> bool {
    raw.lines().next().is_none_or(|line| line.trim().is_empty())
}

fn read_alone(field: &Field) -> Value {
    let raw = field.raw.replace('\t', "  ");
    let parsed = yaml(&format!("key: {raw}")).ok().and_then(|mut map| match map.as_object_mut() {
        Some(map) if map.len() == 1 => map.remove("key"),
        _ => None,
    });
    parsed.unwrap_or_else(|| {
        let lines =
            raw.lines().map(str::trim).skip_while(|line| ["", "|", "|-", ">", ">-"].contains(line));
        let text = lines.collect::<Vec<_>>().join("\n");
        let unquoted =
            ['"', '\''].iter().find_map(|&q| text.trim().strip_prefix(q)?.strip_suffix(q));
        Value::String(unquoted.unwrap_or(&text).to_owned())
    })
}
