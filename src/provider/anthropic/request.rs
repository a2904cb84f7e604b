use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::protocol::{Block, Image, Message, Reply};
use crate::provider::dialect::{Outgoing, arguments, tool_name, wire_id};
use crate::provider::specs;

const LONGEST_ID: usize = 64;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<'a>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    part: Part<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: Cow<'a, str> },
    Image { source: Source<'a> },
    Thinking { thinking: &'a str, signature: &'a str },
    RedactedThinking { data: &'a str },
    ToolUse { id: Cow<'a, str>, name: &'a str, input: Cow<'a, RawValue> },
    ToolResult { tool_use_id: Cow<'a, str>, content: Vec<Part<'a>>, is_error: bool },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn body<'a>(out: &Outgoing<'a>) -> Body<'a> {
    let (model, preamble) = (out.model, out.request.preamble);
    let version = specs::version("claude", model.id());
    let usual = match version {
        Some(version) if version >= (4, 5) => 64_000,
        Some((4, _)) => 32_000,
        _ => model.window().map_or(8192, |window| (window / 4).clamp(1, 32_000)),
    };
    let max_tokens = out.max_output(Some(usual)).unwrap_or(usual);
    let (thinking, output_config) = reasoning(out, version, max_tokens);
    let tools = preamble.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    let system = (!preamble.system.trim().is_empty()).then(|| Marked {
        part: Part::Text { text: Cow::from(&preamble.system) },
        cache_control: Some(json!({"type": "ephemeral"})),
    });
    Body {
        model: model.id(),
        stream: true,
        max_tokens,
        thinking,
        output_config,
        tools: tools.collect(),
        system: system.into_iter().collect(),
        messages: turns(out),
    }
}

/// The values of `thinking` and `output_config`.
fn reasoning(
    out: &Outgoing,
    version: Option<(u32, u32)>,
    max_tokens: u64,
) -> (Option<Value>, Option<Value>) {
    let adaptive = Some(json!({"type": "adaptive", "display": "summarized"}));
    let takes_a_budget = version.is_some_and(|version| version < (4, 6));
    match out.request.effort {
        _ if !out.may_set_reasoning() => (None, None),
        None if version >= Some((4, 7)) => (adaptive, None),
        None => (None, None),
        Some(effort) if takes_a_budget => {
            let budget = match effort {
                "none" => 0,
                "minimal" | "low" => 2048,
                "medium" => 8192,
                "high" => 16_384,
                _ => 32_768,
            };
            let budget = budget.min(max_tokens / 2);
            ((budget >= 1024).then(|| json!({"type": "enabled", "budget_tokens": budget})), None)
        }
        Some("none" | "minimal") => (adaptive, Some(json!({"effort": "low"}))),
        Some(effort) => (adaptive, Some(json!({"effort": effort}))),
    }
}

fn turns<'a>(out: &Outgoing<'a>) -> Vec<Turn<'a>> {
    let mut turns: Vec<Turn> = Vec::new();
    for message in out.messages() {
        let (role, parts) = match message {
            Message::User(input) => ("user", content(out.input(input))),
            Message::Assistant(reply) => ("assistant", said(out, reply)),
            Message::Tool(result) => {
                let (tool_use_id, is_error) = (wire_id(&result.id, LONGEST_ID), result.is_error);
                let content = content(out.result(result));
                ("user", vec![Part::ToolResult { tool_use_id, content, is_error }])
            }
        };
        let parts = parts.into_iter().map(|part| Marked { part, cache_control: None });
        match turns.last_mut() {
            Some(turn) if turn.role == role => turn.content.extend(parts),
            _ if parts.len() > 0 => turns.push(Turn { role, content: parts.collect() }),
            _ => {}
        }
    }
    // A marker looks back only some twenty blocks, so the previous request's end gets one too.
    let ends = turns.iter_mut().rev().filter(|turn| turn.role == "user").take(2);
    for end in ends.filter_map(|turn| turn.content.last_mut()) {
        end.cache_control = Some(json!({"type": "ephemeral"}));
    }
    turns
}

fn content<'a>((text, images): (Cow<'a, str>, &'a [Image])) -> Vec<Part<'a>> {
    let images = images.iter().map(|image| Part::Image {
        source: Source { media_type: &image.media_type, data: &image.base64 },
    });
    [Part::Text { text }].into_iter().chain(images).collect()
}

fn said<'a>(out: &Outgoing<'a>, reply: &'a Reply) -> Vec<Part<'a>> {
    let is_own = out.is_own(reply);
    let part = |block: &'a Block| match block {
        Block::Text { text, .. } => Some(Part::Text { text: text.into() }),
        Block::Reasoning { text, opaque } => {
            let opaque = opaque.as_ref().filter(|_| is_own)?;
            Some(match opaque["redacted"].as_str() {
                Some(data) => Part::RedactedThinking { data },
                None => Part::Thinking { thinking: text, signature: opaque["signature"].as_str()? },
            })
        }
        Block::Call(call) => Some(Part::ToolUse {
            id: wire_id(&call.id, LONGEST_ID),
            name: tool_name(call),
            input: arguments(call),
        }),
    };
    out.blocks(reply).filter_map(part).collect()
}
