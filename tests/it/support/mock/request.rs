//! A request as a script sees it, in no dialect.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use super::Dialect;

#[derive(Debug)]
pub struct Request {
    /// Its place among all the mock's requests, from 0.
    pub number: usize,
    pub at: Instant,
    pub dialect: Dialect,
    pub model: String,
    pub system: String,
    /// Their names.
    pub tools: Vec<String>,
    pub messages: Vec<Message>,
    /// By lowercase name.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The body as it was sent.
    pub raw: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Hash)]
pub enum Role {
    #[default]
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub struct Message {
    pub role: Role,
    pub text: String,
    pub images: usize,
    /// The id of the call that a tool's message answers.
    pub answers: String,
    pub calls: Vec<Call>,
    /// The text and the signature of each piece of reasoning that was sent back.
    pub reasoning: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Null if they are not JSON.
    pub arguments: Value,
}

impl Request {
    /// Whether the first message holds `text`: the way to tell agents apart.
    pub fn opens_with(&self, text: &str) -> bool {
        self.messages.first().is_some_and(|first| first.text.contains(text))
    }

    /// How many replies its history holds: 0 in an agent's first request.
    pub fn step(&self) -> usize {
        self.messages.iter().filter(|message| message.role == Role::Assistant).count()
    }

    /// The outputs of the calls of the last reply.
    pub fn results(&self) -> Vec<&str> {
        let results = self.since_reply().iter().filter(|message| message.role == Role::Tool);
        results.map(|message| message.text.as_str()).collect()
    }

    /// All that came after the last reply: results, and what the user or Outrider added.
    pub fn news(&self) -> String {
        join(self.since_reply())
    }

    /// The text of all its messages.
    pub fn text(&self) -> String {
        join(&self.messages)
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool == name)
    }

    fn since_reply(&self) -> &[Message] {
        let reply = self.messages.iter().rposition(|message| message.role == Role::Assistant);
        &self.messages[reply.map_or(0, |index| index + 1)..]
    }

    pub(super) fn read(
        number: usize,
        dialect: Dialect,
        headers: BTreeMap<String, String>,
        raw: String,
    ) -> Self {
        let body: Value = serde_json::from_str(&raw).unwrap_or_default();
        let name = |tool: &Value| string(tool.get("name").unwrap_or(&tool["function"]["name"]));
        let (system, messages) = match dialect {
            Dialect::Chat => chat(&body),
            Dialect::Responses => {
                let developer = list(&body["input"]).iter().filter(|it| it["role"] == "developer");
                (
                    developer
                        .fold(string(&body["instructions"]), |all, it| all + &text(&it["content"])),
                    responses(&body),
                )
            }
            Dialect::Anthropic => (text(&body["system"]), anthropic(&body)),
        };
        let (model, tools) =
            (string(&body["model"]), list(&body["tools"]).iter().map(name).collect());
        Self {
            number,
            at: Instant::now(),
            dialect,
            model,
            system,
            tools,
            messages,
            headers,
            body,
            raw,
        }
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn join(messages: &[Message]) -> String {
    messages.iter().map(|message| message.text.as_str()).collect::<Vec<_>>().join("\n")
}

/// Of a string, or of a list of parts.
fn text(content: &Value) -> String {
    let parts = list(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

fn message(role: Role, content: &Value) -> Message {
    let images =
        list(content).iter().filter(|part| string(&part["type"]).contains("image")).count();
    Message { role, text: text(content), images, ..Message::default() }
}

fn result(id: &Value, content: &Value) -> Message {
    Message { answers: string(id), ..message(Role::Tool, content) }
}

fn call(id: &Value, function: &Value) -> Call {
    let arguments = serde_json::from_str(&string(&function["arguments"])).unwrap_or_default();
    Call { id: string(id), name: string(&function["name"]), arguments }
}

fn chat(body: &Value) -> (String, Vec<Message>) {
    let all = list(&body["messages"]);
    let (system, rest) = all.split_at(usize::from(body["messages"][0]["role"] == "system"));
    let read = |turn: &Value| match turn["role"].as_str() {
        Some("tool") => result(&turn["tool_call_id"], &turn["content"]),
        Some("assistant") => Message {
            calls: list(&turn["tool_calls"])
                .iter()
                .map(|it| call(&it["id"], &it["function"]))
                .collect(),
            reasoning: turn
                .get("reasoning_content")
                .map(|it| (string(it), String::new()))
                .into_iter()
                .collect(),
            ..message(Role::Assistant, &turn["content"])
        },
        _ => message(Role::User, &turn["content"]),
    };
    (system.iter().map(|turn| text(&turn["content"])).collect(), rest.iter().map(read).collect())
}

fn responses(body: &Value) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    for item in list(&body["input"]) {
        if item["type"] == "function_call_output" {
            messages.push(result(&item["call_id"], &item["output"]));
        } else if item["role"] == "developer" {
            continue;
        } else if item["role"] == "user" {
            messages.push(message(Role::User, &item["content"]));
        } else {
            if messages.last().is_none_or(|last| last.role != Role::Assistant) {
                messages.push(message(Role::Assistant, &Value::Null));
            }
            let reply = messages.last_mut().unwrap();
            match item["type"].as_str() {
                Some("function_call") => reply.calls.push(call(&item["call_id"], item)),
                Some("reasoning") => {
                    reply
                        .reasoning
                        .push((text(&item["summary"]), string(&item["encrypted_content"])));
                }
                _ => reply.text += &text(&item["content"]),
            }
        }
    }
    messages
}

fn anthropic(body: &Value) -> Vec<Message> {
    let mut messages = Vec::new();
    for turn in list(&body["messages"]) {
        let parts = list(&turn["content"]);
        let of = |kind: &'static str| parts.iter().filter(move |part| part["type"] == kind);
        if turn["role"] == "assistant" {
            let call = |it: &Value| Call {
                id: string(&it["id"]),
                name: string(&it["name"]),
                arguments: it["input"].clone(),
            };
            messages.push(Message {
                calls: of("tool_use").map(call).collect(),
                reasoning: of("thinking")
                    .map(|it| (string(&it["thinking"]), string(&it["signature"])))
                    .collect(),
                ..message(Role::Assistant, &turn["content"])
            });
            continue;
        }
        for part in parts {
            match (part["type"].as_str(), messages.last_mut()) {
                (Some("tool_result"), _) => {
                    messages.push(result(&part["tool_use_id"], &part["content"]))
                }
                (Some("image"), Some(last)) => last.images += 1,
                _ => messages.push(message(Role::User, &part["text"])),
            }
        }
    }
    messages
}
