//! A scripted reply as the events of each dialect.

use serde_json::{Value, json};

use super::reply::{Break, Part};
use super::strict::signature;
use super::{Dialect, Gate, Reply, Request};

pub enum Frame {
    Event(String),
    Hold(Gate),
    Break(Break),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Reasoning,
    Text,
    Call,
}

/// One text, one piece of reasoning or one call.
struct Item {
    kind: Kind,
    index: usize,
    name: String,
    text: String,
}

struct Writer<'a> {
    request: &'a Request,
    frames: Vec<Frame>,
    open: Option<Item>,
    items: usize,
    reasoning: Option<String>,
    /// Each call's id, and the reasoning that it followed.
    calls: Vec<(String, Option<String>)>,
}

pub fn frames(request: &Request, reply: &Reply) -> (Vec<Frame>, Vec<(String, Option<String>)>) {
    let mut writer = Writer {
        request,
        frames: Vec::new(),
        open: None,
        items: 0,
        reasoning: None,
        calls: Vec::new(),
    };
    let usage = reply.usage.unwrap_or([request.raw.len() as u64 / 4, 0, 10]);
    if !matches!(reply.parts.first(), Some(Part::Break(Break::Reset))) {
        writer.begin(usage);
    }
    for part in &reply.parts {
        match part {
            Part::Reasoning(text) => writer.write(Kind::Reasoning, text),
            Part::Text(text) => writer.write(Kind::Text, text),
            Part::Call { name, arguments, gate } => {
                let (first, second) =
                    arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
                writer.start(Kind::Call, name);
                writer.delta(first);
                writer.frames.extend(gate.clone().map(Frame::Hold));
                writer.delta(second);
            }
            Part::Hold(gate) => writer.frames.push(Frame::Hold(gate.clone())),
            Part::Break(how) => {
                if *how == Break::ErrorEvent {
                    let error = json!({"type": "overloaded_error", "code": "server_is_overloaded", "message": "Overloaded"});
                    writer.event("error", json!({"error": error}));
                }
                writer.frames.push(Frame::Break(*how));
            }
        }
    }
    writer.close();
    writer.end(usage, reply);
    (writer.frames, writer.calls)
}

impl Writer<'_> {
    fn event(&mut self, kind: &str, mut data: Value) {
        self.frames.push(Frame::Event(match self.request.dialect {
            Dialect::Chat => format!("data: {data}\n\n"),
            _ => {
                data["type"] = kind.into();
                format!("event: {kind}\ndata: {data}\n\n")
            }
        }));
    }

    fn chunk(&mut self, delta: Value) {
        self.event("", json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}));
    }

    fn id(&self, prefix: &str, index: usize) -> String {
        format!("{prefix}_{:04}_{index}", self.request.number)
    }

    fn begin(&mut self, [input, cached, _]: [u64; 3]) {
        match self.request.dialect {
            Dialect::Chat => self.chunk(json!({"role": "assistant", "content": ""})),
            Dialect::Responses => {
                self.event("response.created", json!({"response": {"output": []}}))
            }
            Dialect::Anthropic => {
                let usage = json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": 1});
                self.event("message_start", json!({"message": {"content": [], "usage": usage}}));
            }
        }
    }

    /// Word by word, or in a few large pieces if it is long.
    fn write(&mut self, kind: Kind, text: &str) {
        if self.open.as_ref().is_none_or(|open| open.kind != kind) {
            self.start(kind, "");
        }
        let words: Vec<&str> = text.split_inclusive(' ').collect();
        words.chunks(words.len() / 64 + 1).for_each(|words| self.delta(&words.concat()));
    }

    fn start(&mut self, kind: Kind, name: &str) {
        self.close();
        let (index, id) = (self.items, self.id("call", self.items));
        self.items += 1;
        let item = Item { kind, index, name: name.to_owned(), text: String::new() };
        match self.request.dialect {
            Dialect::Chat if kind == Kind::Call => {
                let function = json!({"name": name, "arguments": ""});
                let call = json!({"index": self.calls.len(), "id": id, "type": "function", "function": function});
                self.chunk(json!({"tool_calls": [call]}));
            }
            Dialect::Chat => {}
            Dialect::Responses => {
                self.event(
                    "response.output_item.added",
                    json!({"output_index": index, "item": self.output(&item)}),
                );
            }
            Dialect::Anthropic => {
                let block = match kind {
                    Kind::Reasoning => json!({"type": "thinking", "thinking": "", "signature": ""}),
                    Kind::Text => json!({"type": "text", "text": ""}),
                    Kind::Call => json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                };
                self.event("content_block_start", json!({"index": index, "content_block": block}));
            }
        }
        self.open = Some(item);
    }

    fn delta(&mut self, piece: &str) {
        let item = self.open.as_mut().unwrap();
        item.text += piece;
        let (kind, index) = (item.kind, item.index);
        match self.request.dialect {
            Dialect::Chat => self.chunk(match kind {
                Kind::Reasoning => json!({"reasoning_content": piece}),
                Kind::Text => json!({"content": piece}),
                Kind::Call => json!({"tool_calls": [{"index": self.calls.len(), "function": {"arguments": piece}}]}),
            }),
            Dialect::Responses => {
                let name = ["reasoning_summary_text", "output_text", "function_call_arguments"][kind as usize];
                self.event(&format!("response.{name}.delta"), json!({"output_index": index, "delta": piece}));
            }
            Dialect::Anthropic => {
                let delta = match kind {
                    Kind::Reasoning => json!({"type": "thinking_delta", "thinking": piece}),
                    Kind::Text => json!({"type": "text_delta", "text": piece}),
                    Kind::Call => json!({"type": "input_json_delta", "partial_json": piece}),
                };
                self.event("content_block_delta", json!({"index": index, "delta": delta}));
            }
        }
    }

    fn close(&mut self) {
        let Some(item) = self.open.take() else { return };
        match self.request.dialect {
            Dialect::Chat => {}
            Dialect::Responses => {
                self.event(
                    "response.output_item.done",
                    json!({"output_index": item.index, "item": self.output(&item)}),
                );
            }
            Dialect::Anthropic => {
                if item.kind == Kind::Reasoning {
                    let delta = json!({"type": "signature_delta", "signature": self.sign(&item)});
                    self.event("content_block_delta", json!({"index": item.index, "delta": delta}));
                }
                self.event("content_block_stop", json!({"index": item.index}));
            }
        }
        match item.kind {
            Kind::Reasoning => self.reasoning = Some(item.text),
            Kind::Call => self.calls.push((self.id("call", item.index), self.reasoning.clone())),
            Kind::Text => {}
        }
    }

    fn sign(&self, item: &Item) -> String {
        signature(self.request, &self.request.messages, &item.text)
    }

    /// An output item of Responses.
    fn output(&self, item: &Item) -> Value {
        let (id, text) = (self.id("item", item.index), &item.text);
        match item.kind {
            Kind::Reasoning => {
                let summary = json!([{"type": "summary_text", "text": text}]);
                json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": self.sign(item)})
            }
            Kind::Text => {
                let content = json!([{"type": "output_text", "text": text}]);
                json!({"type": "message", "id": id, "status": "completed", "role": "assistant", "content": content})
            }
            Kind::Call => {
                let call = self.id("call", item.index);
                let mut call = json!({"type": "function_call", "id": id, "call_id": call, "name": item.name, "arguments": text});
                if let Some((namespace, name)) = item.name.split_once("::") {
                    (call["namespace"], call["name"]) = (namespace.into(), name.into());
                }
                call
            }
        }
    }

    fn end(&mut self, [input, cached, output]: [u64; 3], reply: &Reply) {
        let ending = match (reply.is_refused, reply.is_cut_off) {
            (true, _) => 3,
            (false, true) => 2,
            (false, false) => usize::from(!self.calls.is_empty()),
        };
        let cached = json!({"cached_tokens": cached});
        match self.request.dialect {
            Dialect::Chat => {
                let reason = ["stop", "tool_calls", "length", "content_filter"][ending];
                self.event(
                    "",
                    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}),
                );
                let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": cached});
                self.event("", json!({"choices": [], "usage": usage}));
                self.frames.push(Frame::Event("data: [DONE]\n\n".to_owned()));
            }
            Dialect::Responses => {
                let status = ["completed", "completed", "incomplete", "incomplete"][ending];
                let details = reply.is_refused.then(|| json!({"reason": "content_filter"}));
                let usage = json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output, "input_tokens_details": cached});
                self.event(
                    &format!("response.{status}"),
                    json!({"response": {"id": "resp_1", "status": status, "usage": usage, "incomplete_details": details}}),
                );
            }
            Dialect::Anthropic => {
                let reason = ["end_turn", "tool_use", "max_tokens", "refusal"][ending];
                self.event(
                    "message_delta",
                    json!({"delta": {"stop_reason": reason}, "usage": {"output_tokens": output}}),
                );
                self.event("message_stop", json!({}));
            }
        }
    }
}
