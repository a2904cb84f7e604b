use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::protocol::{Block, Delta, Stop, ToolCall};
use crate::provider::dialect::{
    Decode, Decoded, OnDelta, arguments_text, cut_short, is_refusal, parse,
};
use crate::provider::failure::Failure;
use crate::provider::specs::Tokens;

#[derive(Default)]
pub struct Stream {
    blocks: BTreeMap<u64, Open>,
    /// Fresh input, cache writes, cache reads and output.
    counts: [u64; 4],
    stop: Option<Stop>,
    is_over: bool,
}

/// A block as it started, and what its deltas have added.
struct Open {
    start: Value,
    text: String,
    signature: String,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    index: Option<u64>,
    delta: Option<Change>,
    #[serde(default)]
    content_block: Value,
    #[serde(default)]
    message: Value,
    #[serde(default)]
    usage: Value,
    #[serde(default)]
    error: Value,
}

#[derive(Default, Deserialize)]
struct Change {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
    #[serde(default)]
    stop_details: Value,
}

impl Stream {
    /// Counts are totals so far, so a later one replaces an earlier one.
    fn count(&mut self, usage: &Value) {
        let names = [
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
            "output_tokens",
        ];
        for (count, name) in self.counts.iter_mut().zip(names) {
            *count = usage[name].as_u64().unwrap_or(*count);
        }
    }

    fn add(&mut self, index: u64, change: Change, on_delta: OnDelta) {
        let Some(open) = self.blocks.get_mut(&index) else { return };
        open.signature.extend(change.signature);
        open.text.extend(change.partial_json);
        let mut show = |text: Option<String>, delta: fn(String) -> Delta| {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                open.text.push_str(&text);
                on_delta(delta(text));
            }
        };
        show(change.text, Delta::Text);
        show(change.thinking, Delta::Reasoning);
    }
}

impl Decode for Stream {
    fn event(&mut self, data: &str, on_delta: OnDelta) -> Result<(), Failure> {
        let Some(event) = parse::<Event>(data).or_else(|garbled| skip_if_unknown(data, garbled))?
        else {
            return Ok(());
        };
        let (index, change) = (event.index.unwrap_or(0), event.delta.unwrap_or_default());
        match &*event.kind {
            "content_block_delta" => self.add(index, change, on_delta),
            "content_block_start" => {
                let start = event.content_block;
                if let Some(name) = start["name"].as_str() {
                    on_delta(Delta::Calling(name.to_owned()));
                }
                let first = Change::deserialize(&start).unwrap_or_default();
                self.blocks
                    .insert(index, Open { start, text: String::new(), signature: String::new() });
                self.add(index, first, on_delta);
            }
            "message_start" => self.count(&event.message["usage"]),
            "message_delta" => {
                self.count(&event.usage);
                self.stop = change.stop_reason.as_deref().map(stop).or(self.stop);
                let reason = ["category", "explanation"].map(|it| change.stop_details[it].as_str());
                let reason = reason.into_iter().flatten().collect::<Vec<_>>().join(": ");
                if !reason.is_empty() {
                    let (start, text) = (json!({"type": "text"}), format!("\n[Refused: {reason}]"));
                    on_delta(Delta::Text(text.clone()));
                    self.blocks.insert(u64::MAX, Open { start, text, signature: String::new() });
                }
            }
            "message_stop" => self.is_over = true,
            kind if kind == "error" || !event.error.is_null() => {
                return Err(Failure::of_body(None, data));
            }
            _ => {}
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.is_over
    }

    fn finish(self: Box<Self>, _: OnDelta) -> Result<Decoded, Failure> {
        let stop = self.stop.or(self.is_over.then_some(Stop::Complete)).ok_or_else(cut_short)?;
        let [fresh, written, cached, output] = self.counts;
        let input = fresh.saturating_add(written).saturating_add(cached);
        let tokens = Tokens { input, cached, written, output, cost_usd: None };
        Ok(Decoded { blocks: self.blocks.into_values().filter_map(block).collect(), stop, tokens })
    }
}

/// An event of a new type may use a known field's name for something else.
fn skip_if_unknown<'a>(data: &str, garbled: Failure) -> Result<Option<Event<'a>>, Failure> {
    let event: Value = serde_json::from_str(data).unwrap_or_default();
    let is_known =
        |kind: &str| ["content_block_", "message_", "error"].iter().any(|it| kind.starts_with(it));
    if event["type"].as_str().is_none_or(is_known) { Err(garbled) } else { Ok(None) }
}

fn stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::CutOff,
        "schema_enforcement_failed" => Stop::Refused,
        _ if is_refusal(reason) => Stop::Refused,
        "pause_turn" => Stop::Paused,
        _ => Stop::Complete,
    }
}

fn block(Open { start, text, signature }: Open) -> Option<Block> {
    let field = |name: &str| start[name].as_str().unwrap_or_default().to_owned();
    Some(match start["type"].as_str()? {
        "text" => Block::Text { text, opaque: None },
        "thinking" => Block::Reasoning { text, opaque: Some(json!({"signature": signature})) },
        "redacted_thinking" => {
            Block::Reasoning { text, opaque: Some(json!({"redacted": field("data")})) }
        }
        "tool_use" => {
            // The input at the start is a placeholder, except from servers that stream none.
            let is_whole = text.is_empty() && start["input"] != json!({});
            let arguments = if is_whole { arguments_text(start["input"].clone()) } else { text };
            Block::Call(ToolCall { id: field("id"), name: field("name"), arguments, opaque: None })
        }
        _ => return None,
    })
}
