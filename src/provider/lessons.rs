//! Optional parts of a request that a model has refused, and that are left out from then on.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use super::ModelRequest;
use super::throttle::lock;
use crate::protocol::{Block, Image, Message, Reply};

#[derive(Default)]
pub(super) struct Lessons {
    refused: Mutex<HashSet<u64>>,
    /// For each model, the longest reply that the account has credit for.
    budgets: Mutex<HashMap<String, u64>>,
}

/// A shorter reply holds no useful call.
const SMALLEST_BUDGET: u64 = 1000;
/// A refusal of an image with one of these is about the model, and not about that image.
const TAKES_NO_IMAGES: &[&str] = &[
    "multimodal",
    "vision",
    "support image",
    "image input is not supported",
    "only supported by certain models",
    "unknown variant",
];

#[derive(Clone, Copy, Hash)]
pub(super) enum Part<'a> {
    Images,
    /// Those of one message.
    These(&'a [Image]),
    Breakpoint,
    /// The request for a count of tokens.
    UsageOption,
    /// OpenAI shows reasoning only to organisations that it has verified.
    Summary,
    /// The reasoning settings that go with this effort.
    Effort(Option<&'a str>),
}

/// A refusal with one of these is about reasoning in the history that is no longer valid.
const STALE_REASONING: &[&str] = &[
    "bound to a different conversation",
    "signature",
    "encrypted",
    "item with id",
    "of type 'reasoning'",
    "reasoning_content' is unsupported",
];

impl Lessons {
    pub fn allows(&self, model: &str, part: Part) -> bool {
        !lock(&self.refused).contains(&hash((model, part)))
    }

    /// It grows with each refusal that changes how requests are written.
    pub fn count(&self) -> usize {
        lock(&self.refused).len()
    }

    pub fn takes(&self, model: &str, images: &[Image]) -> bool {
        let is_untaught = lock(&self.refused).is_empty();
        is_untaught || self.allows(model, Part::Images) && self.allows(model, Part::These(images))
    }

    pub fn budget(&self, model: &str) -> Option<u64> {
        lock(&self.budgets).get(model).copied()
    }

    /// Whether the refusal names a useful length of reply that is affordable, and less than was asked.
    pub fn learn_budget(&self, model: &str, refusal: &str) -> bool {
        let named = refusal.split_once("can only afford ").and_then(|(_, rest)| {
            rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
        });
        // Each reply takes from the credit.
        let budget = named.map(|tokens| tokens - tokens / 10).filter(|it| *it >= SMALLEST_BUDGET);
        let budget = budget.filter(|new| self.budget(model).is_none_or(|old| *new < old));
        budget.inspect(|budget| _ = lock(&self.budgets).insert(model.to_owned(), *budget)).is_some()
    }

    /// Whether the reasoning of this reply may be sent back.
    pub fn trusts(&self, request: &ModelRequest, reply: &Reply) -> bool {
        let refused = lock(&self.refused);
        refused.is_empty() || !refused.contains(&reasoning_key(request, reply))
    }

    /// What the next attempt will go without, if the refusal teaches anything new.
    pub fn learn(
        &self,
        model: &str,
        request: &ModelRequest,
        refusal: &str,
    ) -> Option<&'static str> {
        let refusal = refusal.to_lowercase();
        let says = |fragments: &[&str]| fragments.iter().any(|it| refusal.contains(it));
        let mut refused = lock(&self.refused);
        if says(STALE_REASONING) {
            let known = refused.len();
            refused.extend(request.messages.iter().filter_map(|message| match &**message {
                Message::Assistant(reply) => Some(reasoning_key(request, reply)),
                _ => None,
            }));
            if refused.len() > known {
                return Some("its earlier reasoning");
            }
        }
        let images = request.messages.iter().rev().map(|message| message.images());
        let newest = images
            .filter(|it| !it.is_empty())
            .map(Part::These)
            .find(|it| !refused.contains(&hash((model, it))));
        let (part, name) = if newest.is_some() && says(TAKES_NO_IMAGES) {
            (Part::Images, "images")
        } else if let Some(newest) = newest.filter(|_| says(&["image"])) {
            (newest, "an image")
        } else if says(&["prompt_cache_breakpoint"]) {
            (Part::Breakpoint, "a cache breakpoint")
        } else if says(&["stream_options"]) {
            (Part::UsageOption, "a count of tokens")
        } else if says(&["reasoning summar"]) {
            (Part::Summary, "a summary of its reasoning")
        } else if says(&["effort", "thinking", "reasoning", "output_config", "encrypted"]) {
            (Part::Effort(request.effort), "reasoning settings")
        } else {
            return None;
        };
        refused.insert(hash((model, part))).then_some(name)
    }
}

/// Reasoning is bound to what precedes it, so a fork's refusal says nothing of its parent.
fn reasoning_key(request: &ModelRequest, reply: &Reply) -> u64 {
    let opaque = reply.blocks.iter().map(|block| match block {
        Block::Text { opaque, .. } | Block::Reasoning { opaque, .. } => opaque,
        Block::Call(call) => &call.opaque,
    });
    hash((prefix_key(&reply.model, request), opaque.collect::<Vec<_>>()))
}

/// The same for requests to one model with one system prompt and one set of tools.
pub(super) fn prefix_key(model: &str, request: &ModelRequest) -> u64 {
    let tools: Vec<_> = request.preamble.tools.iter().map(|tool| &tool.name).collect();
    hash((model, &request.preamble.system, tools))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
