//! Guessing how many tokens a request has, before a provider has counted them.

use std::sync::Arc;

use super::{Block, Message, Preamble};

/// On the safe side for code, which has more tokens to the byte than prose.
pub const BYTES_PER_TOKEN: u64 = 3;
const IMAGE_TOKENS: u64 = 1600;

pub fn preamble_tokens(preamble: &Preamble) -> u64 {
    let tools =
        preamble.tools.iter().map(|it| it.description.len() + it.parameters.to_string().len());
    (preamble.system.len() + tools.sum::<usize>()) as u64 / BYTES_PER_TOKEN
}

pub fn estimate(messages: &[Arc<Message>]) -> u64 {
    let block = |block: &Block| match block {
        Block::Text { text, .. } | Block::Reasoning { text, .. } => text.len(),
        Block::Call(call) => call.arguments.len(),
    };
    let size = |message: &Arc<Message>| {
        let (bytes, images) = match &**message {
            Message::User(input) => (input.text.len() + input.attached.len(), input.images.len()),
            Message::Assistant(reply) => (reply.blocks.iter().map(block).sum(), 0),
            Message::Tool(result) => (result.output.len(), result.images.len()),
        };
        bytes as u64 / BYTES_PER_TOKEN + images as u64 * IMAGE_TOKENS
    };
    messages.iter().map(size).sum()
}
