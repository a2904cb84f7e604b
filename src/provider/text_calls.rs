//! Calls that a server without a parser for them leaves in the text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::dialect::arguments_text;
use crate::protocol::{Block, ToolCall, ToolSchema, UNREADABLE_CALL};

macro_rules! patterns {
    ($($name:ident = $pattern:literal,)*) => {
        $(static $name: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());)*
    };
}

patterns! {
    OPENING = r"<(\w+:)?tool_call>|<function_calls>|<function=|<invoke name=|\[TOOL_CALLS\]|<\|tool_calls?_|<｜tool▁call",
    // What comes before one call's arguments, with its name if that stands apart.
    HEAD = r#"<function=([\w.-]+)>|<invoke name="([\w.-]+)">|\[TOOL_CALLS\]([\w.-]*)(?:\[ARGS\])?|functions\.([\w.-]+):\d+\s*<\|tool_call_argument_begin\|>|<tool_call>\s*([\w.-]*)"#,
    ARGUMENT = r#"(?s)<parameter(?:=| name=")([\w.-]+)"?>(.*?)</parameter>|<arg_key>(.*?)</arg_key>\s*<arg_value>(.*?)</arg_value>"#,
    // All that may stand between and after calls.
    FILLER = r"^(\s|</?[\w:|]*(call|function|invoke)[\w|]*>)*",
}

/// Turns them into calls, if they end the reply: anywhere else they are more likely quoted than
/// meant. One that cannot be read becomes a call that fails, so that the model is asked again.
pub fn lift_calls(blocks: &mut Vec<Block>, tools: &[ToolSchema]) {
    let Some(Block::Text { text, .. }) = blocks.last_mut().filter(|_| !tools.is_empty()) else {
        return;
    };
    let Some((start, calls)) = marked(text, tools).or_else(|| Some((0, bare(text, tools)?))) else {
        return;
    };
    text.truncate(text[..start].trim_end().len());
    if text.is_empty() {
        blocks.pop();
    }
    blocks.extend(calls.into_iter().map(Block::Call));
}

fn marked(text: &str, tools: &[ToolSchema]) -> Option<(usize, Vec<ToolCall>)> {
    // Most replies have no mark at all, and need no pattern compiled.
    ["tool_call", "<function", "<invoke", "TOOL_CALLS", "tool▁call"]
        .iter()
        .find(|it| text.contains(**it))?;
    let is_quoted = |at: usize| {
        let line = text[..at].rsplit('\n').next().unwrap_or_default();
        text[..at].matches("```").count() % 2 == 1 || line.matches('`').count() % 2 == 1
    };
    let start = OPENING
        .as_ref()?
        .find_iter(text)
        .take(100)
        .map(|it| it.start())
        .find(|at| !is_quoted(*at))?;
    let (before, tail) = text.split_at(start);
    let begins_line = before.trim_end_matches(' ').is_empty() || before.ends_with('\n');
    let is_closed = ["tool_call>", "</function", "</invoke"]
        .iter()
        .any(|it| tail.replacen("<tool_call>", "", 1).contains(it));
    let ends_reply = tail.trim_end().ends_with(['>', '}', ']']) || begins_line && !is_closed;
    let unreadable = || vec![call(UNREADABLE_CALL, Value::from_iter([("text", tail)]))];
    ends_reply.then(|| (start, read_all(tail, tools).unwrap_or_else(unreadable)))
}

/// A reply that is nothing but one call's JSON.
fn bare(text: &str, tools: &[ToolSchema]) -> Option<Vec<ToolCall>> {
    let whole: Value = serde_json::from_str(text).ok()?;
    let has_arguments = whole["arguments"].is_object() || whole["parameters"].is_object();
    Some(vec![
        named(&whole)
            .filter(|call| has_arguments && tools.iter().any(|it| it.name == call.name))?,
    ])
}

fn read_all(mut rest: &str, tools: &[ToolSchema]) -> Option<Vec<ToolCall>> {
    let (filler, mut calls) = (FILLER.as_ref()?, Vec::new());
    let is_filler = |text: &str| filler.find(text).is_some_and(|it| it.end() == text.len());
    while !is_filler(rest) {
        let head = HEAD.as_ref()?.captures(rest)?;
        let name = head.iter().skip(1).flatten().next()?.as_str();
        is_filler(&rest[..head.get(0)?.start()]).then_some(())?;
        rest = rest[head.get(0)?.end()..].trim_start();
        if rest.starts_with('{') || rest.starts_with('[') && name.is_empty() {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            match values.next()?.ok()? {
                arguments if !name.is_empty() => calls.push(call(name, arguments)),
                Value::Array(all) => {
                    calls.extend(all.iter().map(named).collect::<Option<Vec<_>>>()?)
                }
                one => calls.push(named(&one)?),
            }
            rest = &rest[values.byte_offset()..];
        } else if !name.is_empty() {
            calls.push(call(
                name,
                tagged(&mut rest, tools.iter().find(|it| it.name == name))?.into(),
            ));
        }
    }
    Some(calls).filter(|calls| !calls.is_empty())
}

/// Takes the arguments at the start of `rest`. The tool's schema says which are not text.
fn tagged(rest: &mut &str, tool: Option<&ToolSchema>) -> Option<Map<String, Value>> {
    let mut arguments = Map::new();
    while let Some(found) =
        ARGUMENT.as_ref()?.captures(rest).filter(|it| it.get(0).is_some_and(|it| it.start() == 0))
    {
        let (whole, [key, text]) = found.extract();
        let text = text.strip_prefix('\n').unwrap_or(text);
        let text = text.strip_suffix('\n').unwrap_or(text);
        let is_text = tool.is_none_or(|it| it.parameters["properties"][key]["type"] == "string");
        let typed = serde_json::from_str(text).ok().filter(|_| !is_text);
        arguments.insert(key.to_owned(), typed.unwrap_or_else(|| text.into()));
        *rest = rest[whole.len()..].trim_start();
    }
    Some(arguments)
}

fn named(whole: &Value) -> Option<ToolCall> {
    let arguments = whole.get("arguments").or(whole.get("parameters")).cloned();
    Some(call(whole["name"].as_str()?, arguments.unwrap_or_else(|| Map::new().into())))
}

fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { name: name.to_owned(), arguments: arguments_text(arguments), ..ToolCall::default() }
}
