//! A conversation, in a form that every provider's dialect can be written from.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AgentId, ProcessId, any_path, first_line, is_default};

/// What precedes an agent's messages in every request. It never changes, so that caches hit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preamble {
    pub system: String,
    pub tools: Vec<ToolSchema>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSchema {
    pub name: String,
    pub description: String,
    /// A JSON schema whose root is an object.
    pub parameters: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "it is kept behind an `Arc`")]
pub enum Message {
    User(UserMessage),
    Assistant(Reply),
    Tool(ToolResult),
}

/// The tool results among these messages.
pub fn results(messages: &[Arc<Message>]) -> impl DoubleEndedIterator<Item = &ToolResult> {
    messages.iter().filter_map(|message| match &**message {
        Message::Tool(result) => Some(result),
        _ => None,
    })
}

/// A message that a model reads in the user's role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    pub source: Source,
    pub text: String,
    /// Text that the model reads after `text` and the screen folds away, such as `@` files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attached: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
    /// The skill that it makes active.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skill: Option<String>,
    /// What that skill, or the one that a brief is made of, wants filled in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inserts: Vec<Insert>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cue: Option<Cue>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Insert {
    Command(String),
    File(String),
}

/// What a message of Outrider's own means, whatever its words are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cue {
    /// What the agent may do has changed.
    Terms,
    /// It holds what came of the [`Insert`]s before it.
    Inserts,
    /// It holds the instructions of these files.
    Instructions(Vec<String>),
    /// The next reply is the last.
    WrapUp,
    /// The next reply goes on from one that was cut off.
    GoOn,
    /// It stands for a compacted history. `results` is where its attached text holds those of
    /// subagents that have not been acted on.
    Summary { results: std::ops::Range<usize> },
    /// It tells of this process's end.
    Ended(ProcessId),
}

impl Message {
    pub fn inserts(&self) -> &[Insert] {
        match self {
            Self::User(input) => &input.inserts,
            Self::Tool(result) => &result.facts.inserts,
            Self::Assistant(_) => &[],
        }
    }

    pub fn images(&self) -> &[Image] {
        match self {
            Self::User(input) => &input.images,
            Self::Tool(result) => &result.images,
            Self::Assistant(_) => &[],
        }
    }

    pub fn cue(&self) -> Option<&Cue> {
        if let Self::User(message) = self { message.cue.as_ref() } else { None }
    }
}

impl UserMessage {
    pub fn new(source: Source, text: impl Into<String>) -> Self {
        Self {
            source,
            text: text.into(),
            attached: String::new(),
            images: Vec::new(),
            skill: None,
            inserts: Vec::new(),
            cue: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Typed by the user.
    User,
    /// A job for a subagent: its first message, or a later one from its parent.
    Brief,
    /// The result of this subagent, or the verdict on it.
    Result(AgentId),
    /// News from Outrider itself.
    Notice,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Hash)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

/// One finished reply of a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// `PROVIDER/MODEL`. Opaque data goes back only to the model that made it.
    pub model: String,
    pub blocks: Vec<Block>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Stop,
}

impl Reply {
    /// All visible text, reasoning left out.
    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match block {
            Block::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            _ => None,
        })
    }
}

/// `opaque` is whatever the dialect must send back verbatim: signatures, item ids, phases.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        opaque: Option<Value>,
    },
    Reasoning {
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        opaque: Option<Value>,
    },
    Call(ToolCall),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Complete,
    /// It ran into the output limit or the context window.
    CutOff,
    Refused,
    /// The provider asks to be sent the same conversation again, to go on.
    Paused,
}

/// The name of a call that its model left in the text, in no form that is known.
pub const UNREADABLE_CALL: &str = "unreadable_call";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique within its agent's history.
    pub id: String,
    pub name: String,
    /// As the model wrote them, so possibly cut off or invalid.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub opaque: Option<Value>,
}

impl ToolCall {
    /// One that no model of Outrider's has made, under a new id.
    pub fn new(name: &str, arguments: &Value) -> Self {
        let id = format!("x{:012x}", fastrand::u64(..1 << 48));
        Self { id, name: name.to_owned(), arguments: arguments.to_string(), opaque: None }
    }

    /// What it is about, in one line: its command, pattern, path or title.
    pub fn subject(&self) -> String {
        const TELLING: [&str; 12] = [
            "command",
            "description",
            "url",
            "query",
            "question",
            "task_id",
            "name",
            "topic",
            "revision",
            "path",
            "text",
            "prompt",
        ];
        let arguments: Value = serde_json::from_str(&self.arguments).unwrap_or_default();
        let text = |key: &str| arguments[key].as_str().filter(|text| !text.is_empty());
        let subject = match (text("pattern"), text("path")) {
            (Some(pattern), Some(path)) if path != "." => format!("\"{pattern}\" in {path}"),
            (Some(pattern), _) => format!("\"{pattern}\""),
            _ if let Some(patch) = text("input").filter(|_| self.name == "apply_patch") => {
                let headers = patch
                    .lines()
                    .filter_map(|line| line.strip_prefix("*** ")?.split_once(" File: "));
                headers.map(|(_, path)| path).collect::<Vec<_>>().join(", ")
            }
            _ => TELLING.into_iter().find_map(text).unwrap_or_default().to_owned(),
        };
        first_line(&subject, 200)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub output: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub facts: Facts,
}

impl ToolResult {
    /// A success, with a few words for its line in a pane. The caller fills in the id.
    pub fn of(output: impl Into<String>, summary: impl Into<String>) -> Self {
        let facts = Facts { summary: summary.into(), ..Facts::default() };
        Self { output: output.into(), facts, ..Self::default() }
    }

    pub fn error(output: impl Into<String>) -> Self {
        Self { output: output.into(), is_error: true, ..Self::default() }
    }

    pub fn denied(output: impl Into<String>) -> Self {
        let facts = Facts { summary: "denied".into(), denied: true, ..Facts::default() };
        Self { facts, ..Self::error(output) }
    }
}

impl Facts {
    pub fn written(&self) -> impl Iterator<Item = &PathBuf> {
        self.also_wrote.iter().chain(&self.wrote)
    }
}

/// What a call really did, for the screen and the evidence check. No model sees it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// A few words for the call's line in a pane, such as `7 matches`.
    #[serde(skip_serializing_if = "is_default")]
    pub summary: String,
    /// Files whose content the call showed (a read, a search hit) or wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub seen: Vec<Seen>,
    /// The file that it wrote, named as in [`Seen::path`].
    #[serde(with = "any_path", skip_serializing_if = "is_default")]
    pub wrote: Option<PathBuf>,
    /// The others, for a patch.
    #[serde(with = "any_path", skip_serializing_if = "is_default")]
    pub also_wrote: Vec<PathBuf>,
    /// The unified diff of those writes.
    #[serde(skip_serializing_if = "is_default")]
    pub diff: Option<String>,
    /// Present if a command ran to its end.
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// The end of a command's output with its colours, where it had any.
    #[serde(skip_serializing_if = "is_default")]
    pub coloured: Option<String>,
    /// Refused by the grant, a rule, a hook or the user, and so not run.
    #[serde(skip_serializing_if = "is_default")]
    pub denied: bool,
    /// The subagent whose result this hands to its parent.
    #[serde(skip_serializing_if = "is_default")]
    pub delivers: Option<AgentId>,
    /// The process that it started, and the one of whose end it tells.
    #[serde(skip_serializing_if = "is_default")]
    pub started: Option<ProcessId>,
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<ProcessId>,
    /// The skill that it made active.
    #[serde(skip_serializing_if = "is_default")]
    pub skill: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub inserts: Vec<Insert>,
    /// Why a hook has stopped the agent at this call.
    #[serde(skip_serializing_if = "is_default")]
    pub halt: Option<String>,
    /// An external agent did not say what a command exited with, or what another call showed.
    #[serde(skip_serializing_if = "is_default")]
    pub unreported: bool,
    /// The agent's list from now on.
    #[serde(skip_serializing_if = "is_default")]
    pub todo: Option<Vec<super::Todo>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// Relative to the agent's working folder when inside it, else absolute.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// The [`fingerprint`] of the whole file at that moment; absent for a search hit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fingerprint: Option<u64>,
}

/// A quick hash that tells whether a file has changed. It is stored, so it must stay as it is.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let (words, rest) = bytes.as_chunks::<8>();
    let words = words.iter().map(|word| u64::from_le_bytes(*word));
    words.chain(rest.iter().map(|&byte| u64::from(byte))).fold(bytes.len() as u64, mix)
}

/// What one request used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// Absent when the model's price is unknown.
    pub cost_usd: Option<f64>,
}
