use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::protocol::{Block, Image, Message, Reply, ToolSchema, fingerprint};
use crate::provider::dialect::{
    DataUrl, Outgoing, SHORT_ID, arguments, short_id, tool_name, wire_id,
};
use crate::provider::lessons;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    #[serde(flatten)]
    options: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a ToolSchema,
}

#[derive(Default, Serialize)]
struct Turn<'a> {
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    content: Option<Content<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Value>,
    },
    ImageUrl {
        image_url: Link<'a>,
    },
    Thinking {
        thinking: [Box<Part<'a>>; 1],
    },
}

#[derive(Serialize)]
struct Link<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(serialize_with = "crate::provider::dialect::as_string")]
    arguments: Cow<'a, RawValue>,
}

/// What a server needs beyond the common ground.
struct Quirks {
    /// Ids of nine letters or digits, and no user's message straight after a tool's.
    mistral: bool,
    /// Ids of at most 40 characters.
    openai: bool,
    /// `reasoning_content` on every message of the assistant.
    deepseek: bool,
    /// A signature on the first call of every reply.
    gemini: bool,
    /// Claude behind OpenRouter caches only up to a marker.
    markers: bool,
}

pub fn body<'a>(out: &Outgoing<'a>) -> Body<'a> {
    let (model, server) = (out.model, &out.model.server);
    let mut options = json!({"stream": true});
    if !server.is("mistral") && !server.is("groq") && out.allows(lessons::Part::UsageOption) {
        options["stream_options"] = json!({"include_usage": true});
    }
    if server.is("mistral") || server.is("openai") {
        options["prompt_cache_key"] = wire_id(out.request.cache_key, 64).into();
    }
    // With none, Groq cuts a reply short, and OpenRouter wants credit for the longest.
    let usual = model.spec.output_limit.filter(|_| server.is("groq") || server.is("openrouter"));
    let usual = usual.and(model.window()).map(|window| (window / 8).clamp(1, 32_000));
    if let Some(tokens) = out.max_output(usual) {
        options[if server.is("openai") { "max_completion_tokens" } else { "max_tokens" }] =
            tokens.into();
    }
    match out.request.effort.filter(|_| out.may_set_reasoning()) {
        Some(effort) if server.is("openrouter") => options["reasoning"] = json!({"effort": effort}),
        Some(effort) => options["reasoning_effort"] = effort.into(),
        None => {}
    }
    let names = |fragments: &[&str]| fragments.iter().any(|it| model.id().contains(it));
    let quirks = Quirks {
        mistral: server.is("mistral") || names(&["stral"]),
        openai: server.is("openai") || names(&["gpt-"]),
        deepseek: server.is("deepseek"),
        gemini: server.is("gemini"),
        markers: server.is("openrouter") && names(&["claude"]),
    };
    let tools = out.request.preamble.tools.iter().map(|function| Tool { function }).collect();
    Body { model: model.id(), options, tools, messages: turns(out, &quirks) }
}

fn turns<'a>(out: &Outgoing<'a>, quirks: &Quirks) -> Vec<Turn<'a>> {
    let system = &out.request.preamble.system;
    let mut turns: Vec<_> =
        (!system.is_empty()).then(|| turn("system", system.into())).into_iter().collect();
    // A tool's message holds no images, so they follow the last result in a user's message.
    let mut shown: Vec<&Image> = Vec::new();
    let mut messages = out.messages().into_iter().peekable();
    while let Some(message) = messages.next() {
        match message {
            Message::User(input) => {
                let (text, images) = out.input(input);
                add_user(&mut turns, text, images.iter().collect(), quirks);
            }
            Message::Assistant(reply) => turns.extend(said(out, reply, quirks)),
            Message::Tool(result) => {
                let (text, images) = out.result(result);
                turns.push(Turn {
                    tool_call_id: Some(id(&result.id, quirks)),
                    ..turn("tool", text)
                });
                shown.extend(images);
                if !shown.is_empty() && !matches!(messages.peek(), Some(Message::Tool(_))) {
                    let text = "The images of the results above:".into();
                    add_user(&mut turns, text, std::mem::take(&mut shown), quirks);
                }
            }
        }
    }
    if quirks.markers {
        // The system prompt, the previous request's end and this one's.
        let previous = turns.iter().rposition(|it| it.role == "assistant").unwrap_or(0);
        for index in [0, previous.saturating_sub(1), turns.len().saturating_sub(1)] {
            turns.get_mut(index).into_iter().for_each(mark);
        }
    }
    turns
}

fn turn<'a>(role: &'static str, text: Cow<'a, str>) -> Turn<'a> {
    Turn { role, content: Some(Content::Text(text)), ..Turn::default() }
}

fn add_user<'a>(
    turns: &mut Vec<Turn<'a>>,
    mut text: Cow<'a, str>,
    images: Vec<&'a Image>,
    quirks: &Quirks,
) {
    match turns.last() {
        // The templates of many local models insist that roles alternate.
        Some(Turn { role: "user", content: Some(Content::Text(earlier)), .. }) => {
            text = format!("{earlier}\n\n{text}").into();
            turns.pop();
        }
        Some(Turn { role: "tool", .. }) if quirks.mistral => {
            turns.push(turn("assistant", "Noted.".into()))
        }
        _ => {}
    }
    if images.is_empty() {
        return turns.push(turn("user", text));
    }
    let images =
        images.into_iter().map(|it| Part::ImageUrl { image_url: Link { url: DataUrl(it) } });
    let parts = [Part::Text { text, cache_control: None }].into_iter().chain(images).collect();
    turns.push(Turn { role: "user", content: Some(Content::Parts(parts)), ..Turn::default() });
}

fn mark(turn: &mut Turn) {
    if let Some(Content::Text(text)) = &mut turn.content {
        let part = Part::Text { text: std::mem::take(text), cache_control: None };
        turn.content = Some(Content::Parts(vec![part]));
    }
    if let Some(Content::Parts(parts)) = &mut turn.content
        && let Some(Part::Text { cache_control, .. }) = parts.first_mut()
    {
        *cache_control = Some(json!({"type": "ephemeral"}));
    }
}

fn said<'a>(out: &Outgoing<'a>, reply: &'a Reply, quirks: &Quirks) -> Option<Turn<'a>> {
    let is_own = out.is_own(reply);
    let reasoning_content = quirks.deepseek.then_some("");
    let (mut turn, mut thought) =
        (Turn { role: "assistant", reasoning_content, ..Turn::default() }, None);
    for block in out.blocks(reply) {
        match block {
            Block::Text { text, .. } => {
                turn.content = Some(Content::Text(match turn.content {
                    Some(Content::Text(earlier)) => format!("{earlier}\n\n{text}").into(),
                    _ => text.into(),
                }));
            }
            // Reasoning goes back in the field that it came in; another may be refused.
            Block::Reasoning { text, opaque: Some(opaque) } if is_own => {
                turn.reasoning_details = opaque.get("details");
                match opaque["field"].as_str() {
                    Some("reasoning_content") => turn.reasoning_content = Some(text),
                    Some("reasoning") => turn.reasoning = Some(text),
                    Some("thinking") => thought = Some(text),
                    _ => {}
                }
            }
            Block::Reasoning { .. } => {}
            Block::Call(call) => {
                let unsigned =
                    || json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
                let extra_content = match is_own {
                    true => call.opaque.as_ref().map(Cow::Borrowed),
                    false => (quirks.gemini && turn.tool_calls.is_empty())
                        .then(|| Cow::Owned(unsigned())),
                };
                let function = Function { name: tool_name(call), arguments: arguments(call) };
                turn.tool_calls.push(Call { id: id(&call.id, quirks), function, extra_content });
            }
        }
    }
    if let Some(thought) = thought {
        let part = |text| Part::Text { text, cache_control: None };
        let mut parts = vec![Part::Thinking { thinking: [Box::new(part(thought.into()))] }];
        if let Some(Content::Text(text)) = turn.content.take() {
            parts.push(part(text));
        }
        turn.content = Some(Content::Parts(parts));
    }
    (turn.content.is_some() || !turn.tool_calls.is_empty()).then_some(turn)
}

fn id<'a>(id: &'a str, quirks: &Quirks) -> Cow<'a, str> {
    let is_short = id.len() == SHORT_ID && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    match id {
        _ if quirks.mistral && !is_short => short_id(fingerprint(id.as_bytes())).into(),
        _ if quirks.markers || quirks.openai => wire_id(id, 40),
        // Some models read meaning into their own ids, such as `functions.read:0`.
        _ => id.into(),
    }
}
