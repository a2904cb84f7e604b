//! An agent's history in the file that `transcript_path` names, in the form that scripts expect.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::catalog::other_names;
use crate::config::create_private_dir;
use crate::protocol::{AgentId, Block, Message};

pub fn file(folder: &Path, agent: AgentId) -> PathBuf {
    folder.join(format!("{agent}.jsonl"))
}

pub fn write(file: &Path, messages: &[Arc<Message>], appends: bool) -> io::Result<()> {
    file.parent().into_iter().try_for_each(create_private_dir)?;
    let lines: String = messages.iter().map(|message| format!("{}\n", line(message))).collect();
    File::options()
        .create(true)
        .write(true)
        .append(appends)
        .truncate(!appends)
        .open(file)?
        .write_all(lines.as_bytes())
}

fn line(message: &Message) -> Value {
    let block = |block: &Block| match block {
        Block::Text { text, .. } => json!({"type": "text", "text": text}),
        Block::Reasoning { text, .. } => json!({"type": "thinking", "thinking": text}),
        Block::Call(call) => {
            let name = other_names(&call.name).first().copied().unwrap_or(&call.name);
            json!({"type": "tool_use", "id": call.id, "name": name, "input": serde_json::from_str::<Value>(&call.arguments).ok()})
        }
    };
    let (role, content) = match message {
        Message::User(input) => ("user", json!(input.text)),
        Message::Assistant(reply) => ("assistant", reply.blocks.iter().map(block).collect()),
        Message::Tool(it) => (
            "user",
            json!([{"type": "tool_result", "tool_use_id": it.id, "content": it.output, "is_error": it.is_error}]),
        ),
    };
    json!({"type": role, "message": {"role": role, "content": content}})
}
