//! From a history, whichever models wrote it, to parts that this model's API accepts.
//!
//! Everything here depends only on the message at hand, so that each request begins with the one
//! before it and the provider's cache hits.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::config::Api;
use crate::protocol::{
    Block, Image, Message, Reply, ToolCall, ToolResult, UserMessage, fingerprint,
};
use crate::provider::failure::{Failure, Kind};
use crate::provider::lessons::Part;
use crate::provider::throttle::lock;
use crate::provider::{Model, ModelRequest, anthropic, chat, responses};

/// The length of the ids that every API accepts.
pub const SHORT_ID: usize = 9;
/// What Anthropic's SDK sends there.
const VERTEX_VERSION: &str = "2026-10-21";

pub struct Outgoing<'a> {
    pub model: &'a Model,
    pub request: ModelRequest<'a>,
}

impl<'a> Outgoing<'a> {
    /// The path below the base URL, and the body.
    pub fn write(&self) -> Result<(String, Vec<u8>), Failure> {
        let path = match self.model.server.endpoint.api {
            Api::Anthropic => "messages",
            Api::Chat => "chat/completions",
            Api::Responses => "responses",
        };
        let written = self.request.settled.map_or_else(|| self.body(), |it| lock(it).body(self));
        let (server, mut path) = (&self.model.server, path.to_owned());
        let (settings, is_vertex) = (&server.endpoint.settings, server.is("vertex"));
        let rewritten = written.and_then(|body| {
            if settings.extra_body.is_empty() && !is_vertex {
                return Ok(body);
            }
            let mut fields: Map<String, Value> = serde_json::from_slice(&body)?;
            if is_vertex {
                path = format!("models/{}:streamRawPredict", self.model.id());
                fields.shift_remove("model");
                let version = settings.anthropic_version.as_deref().unwrap_or(VERTEX_VERSION);
                fields.insert("anthropic_version".into(), version.into());
            }
            lay_over(&mut fields, &settings.extra_body);
            serde_json::to_vec(&fields)
        });
        Ok((path, rewritten.map_err(|error| Failure::new(Kind::Rejected, error.to_string()))?))
    }

    pub(super) fn body(&self) -> serde_json::Result<Vec<u8>> {
        // Growing it by doubling would copy a long history several times.
        let tokens = crate::protocol::estimate(self.request.messages);
        let mut body = Vec::with_capacity(tokens as usize * 4 + 16_384);
        match self.model.server.endpoint.api {
            Api::Anthropic => serde_json::to_writer(&mut body, &anthropic::body(self)),
            Api::Chat => serde_json::to_writer(&mut body, &chat::body(self)),
            Api::Responses => serde_json::to_writer(&mut body, &responses::body(self)),
        }
        .map(|()| body)
    }

    /// The user's limit on the reply, or else `usual`, as far as the model and the account allow.
    pub fn max_output(&self, usual: Option<u64>) -> Option<u64> {
        let (spec, affordable) =
            (&self.model.spec, self.model.server.lessons.budget(self.model.name()));
        let usual = usual.map(|usual| usual.min(spec.output_limit.unwrap_or(usual)));
        spec.max_output.or(usual).into_iter().chain(affordable).min()
    }

    /// The history with each reply's results in the order of its calls, by which some servers
    /// pair them.
    pub fn messages(&self) -> Vec<&'a Message> {
        let mut messages: Vec<_> = self.request.messages.iter().map(|message| &**message).collect();
        for turn in messages.chunk_by_mut(|_, next| matches!(next, Message::Tool(_))) {
            if let [Message::Assistant(reply), results @ ..] = turn {
                results.sort_by_cached_key(|result| match result {
                    Message::Tool(result) => reply.calls().position(|call| call.id == result.id),
                    _ => None,
                });
            }
        }
        messages
    }

    pub fn allows(&self, part: Part) -> bool {
        self.model.server.lessons.allows(self.model.name(), part)
    }

    pub fn may_set_reasoning(&self) -> bool {
        self.allows(Part::Effort(self.request.effort))
    }

    /// Whether this reply's reasoning and opaque data go back.
    pub fn is_own(&self, reply: &Reply) -> bool {
        reply.model == self.model.name() && self.model.server.lessons.trusts(&self.request, reply)
    }

    /// Its blocks without blank text, and without reasoning that leads to nothing.
    pub fn blocks(&self, reply: &'a Reply) -> impl Iterator<Item = &'a Block> + use<'a> {
        let is_blank =
            |block: &Block| matches!(block, Block::Text { text, .. } if text.trim().is_empty());
        let is_said = |block: &Block| !is_blank(block) && !matches!(block, Block::Reasoning { .. });
        let end = reply.blocks.iter().rposition(is_said).map_or(0, |last| last + 1);
        reply.blocks[..end].iter().filter(move |block| !is_blank(block))
    }

    pub fn input(&self, input: &'a UserMessage) -> (Cow<'a, str>, &'a [Image]) {
        let text = match input.attached.is_empty() {
            true => Cow::from(&input.text),
            false => format!("{}\n\n{}", input.text, input.attached).into(),
        };
        self.content(text, &input.images)
    }

    pub fn result(&self, result: &'a ToolResult) -> (Cow<'a, str>, &'a [Image]) {
        self.content(Cow::from(&result.output), &result.images)
    }

    /// The text is never blank, which some APIs refuse.
    fn content(&self, text: Cow<'a, str>, images: &'a [Image]) -> (Cow<'a, str>, &'a [Image]) {
        if !images.is_empty() && !self.model.server.lessons.takes(self.model.name(), images) {
            return (format!("{text}\n[An image is left out: this model refused it.]").into(), &[]);
        }
        (if text.trim().is_empty() { "(no text)".into() } else { text }, images)
    }
}

fn lay_over(below: &mut Map<String, Value>, above: &Map<String, Value>) {
    for (key, value) in above {
        match (below.get_mut(key), value) {
            (Some(Value::Object(below)), Value::Object(above)) => lay_over(below, above),
            _ => drop(below.insert(key.clone(), value.clone())),
        }
    }
}

/// A call's arguments, or none if they are not a JSON object: servers parse their history.
pub fn arguments(call: &ToolCall) -> Cow<'_, RawValue> {
    match serde_json::from_str::<&RawValue>(&call.arguments) {
        Ok(raw) if raw.get().starts_with('{') => Cow::Borrowed(raw),
        _ => Cow::Owned(RawValue::from_string("{}".to_owned()).unwrap_or_default()),
    }
}

/// For APIs that take arguments as JSON inside a string.
pub fn as_string<S: Serializer>(arguments: &RawValue, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(arguments.get())
}

/// A model can make up a name that its own API then refuses in the history.
pub fn tool_name(call: &ToolCall) -> &str {
    if is_word(&call.name, 64) { &call.name } else { "invalid_tool_name" }
}

/// The id itself, or a stand-in if it has odd characters or more than `longest`.
pub fn wire_id(id: &str, longest: usize) -> Cow<'_, str> {
    if is_word(id, longest) { id.into() } else { short_id(fingerprint(id.as_bytes())).into() }
}

pub fn short_id(seed: u64) -> String {
    const LETTERS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let digits = std::iter::successors(Some(seed), |rest| Some(rest / 62));
    digits.take(SHORT_ID).map(|rest| char::from(LETTERS[(rest % 62) as usize])).collect()
}

fn is_word(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

/// Serialises as a `data:` URL, without a copy.
pub struct DataUrl<'a>(pub &'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.base64))
    }
}
