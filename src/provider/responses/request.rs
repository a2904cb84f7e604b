use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::protocol::{Block, Image, Message, Reply, ToolSchema};
use crate::provider::dialect::{DataUrl, Outgoing, arguments, tool_name, wire_id};
use crate::provider::{lessons, specs};

const LONGEST_ID: usize = 64;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    #[serde(flatten)]
    options: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    schema: &'a ToolSchema,
    /// Left out, it would be on, and the model would fill in every optional argument.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Vec<Part<'a>>,
        /// Its id, status and phase.
        #[serde(flatten)]
        opaque: Option<&'a Value>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        #[serde(serialize_with = "crate::provider::dialect::as_string")]
        arguments: Cow<'a, RawValue>,
        #[serde(flatten)]
        opaque: Option<&'a Value>,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Output<'a>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Part<'a> {
    #[serde(rename = "input_text")]
    Text { text: Cow<'a, str> },
    /// A text at whose end the cache keeps a prefix.
    #[serde(rename = "input_text")]
    Shared { text: &'a str, prompt_cache_breakpoint: Value },
    #[serde(rename = "input_image")]
    Image { image_url: DataUrl<'a>, detail: &'static str },
    #[serde(rename = "output_text")]
    Said { text: &'a str, annotations: [(); 0] },
}

pub fn body<'a>(out: &Outgoing<'a>) -> Body<'a> {
    let (model, request) = (out.model, out.request);
    let mut options = json!({"stream": true, "store": false});
    if !request.cache_key.is_empty() {
        options["prompt_cache_key"] = wire_id(request.cache_key, LONGEST_ID).into();
    }
    if let Some(tokens) = out.max_output(None) {
        options["max_output_tokens"] = tokens.into();
    }
    if out.may_set_reasoning() && model.spec.efforts != Some("") {
        options["include"] = json!(["reasoning.encrypted_content"]);
        if out.allows(lessons::Part::Summary) {
            options["reasoning"]["summary"] = "auto".into();
        }
        if let Some(effort) = request.effort {
            options["reasoning"]["effort"] = effort.into();
        }
    }
    let (mut input, mut instructions) = (Vec::new(), Some(&*request.preamble.system));
    // These cache only up to a breakpoint, which `instructions` cannot carry.
    let has_breakpoints =
        specs::version("gpt-", model.id()) >= Some((5, 6)) && !model.id().contains("gpt-oss");
    if let Some(text) =
        instructions.take_if(|_| has_breakpoints && out.allows(lessons::Part::Breakpoint))
    {
        let content =
            vec![Part::Shared { text, prompt_cache_breakpoint: json!({"mode": "explicit"}) }];
        input.push(Item::Message { role: "developer", content, opaque: None });
    }
    for message in out.messages() {
        match message {
            Message::User(user) => {
                input.push(Item::Message {
                    role: "user",
                    content: parts(out.input(user)),
                    opaque: None,
                });
            }
            Message::Assistant(reply) => input.extend(said(out, reply)),
            Message::Tool(result) => {
                let output = match out.result(result) {
                    (text, []) => Output::Text(text),
                    content => Output::Parts(parts(content)),
                };
                input.push(Item::FunctionCallOutput {
                    call_id: wire_id(&result.id, LONGEST_ID),
                    output,
                });
            }
        }
    }
    let tools =
        request.preamble.tools.iter().map(|schema| Tool { schema, strict: false }).collect();
    Body { model: model.id(), options, tools, instructions, input }
}

fn parts<'a>((text, images): (Cow<'a, str>, &'a [Image])) -> Vec<Part<'a>> {
    let images =
        images.iter().map(|image| Part::Image { image_url: DataUrl(image), detail: "auto" });
    [Part::Text { text }].into_iter().chain(images).collect()
}

/// An item's id ties it to the reasoning before it, so the two go back together or not at all.
fn said<'a>(out: &Outgoing<'a>, reply: &'a Reply) -> impl Iterator<Item = Item<'a>> + use<'a> {
    let is_own = out.is_own(reply);
    let own =
        move |opaque: &'a Option<Value>| opaque.as_ref().filter(|it| is_own && it.is_object());
    out.blocks(reply).filter_map(move |block| match block {
        Block::Text { text, opaque } => {
            let content = vec![Part::Said { text, annotations: [] }];
            Some(Item::Message { role: "assistant", content, opaque: own(opaque) })
        }
        Block::Reasoning { opaque, .. } => own(opaque).map(Item::Reasoning),
        Block::Call(call) => Some(Item::FunctionCall {
            call_id: wire_id(&call.id, LONGEST_ID),
            name: tool_name(call),
            arguments: arguments(call),
            opaque: own(&call.opaque),
        }),
    })
}
