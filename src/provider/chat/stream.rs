use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::{Calls, Fragment};
use super::inline::ThinkTags;
use crate::protocol::{Block, Delta, Stop};
use crate::provider::dialect::{Decode, Decoded, OnDelta, cut_short, is_refusal, parse};
use crate::provider::failure::Failure;
use crate::provider::specs::Tokens;

#[derive(Default)]
pub struct Stream {
    said: Said,
    tags: ThinkTags,
    /// The field that reasoning came in.
    field: Option<&'static str>,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Value>,
    calls: Calls,
    tokens: Tokens,
    stop: Option<Stop>,
    is_refusal: bool,
    is_over: bool,
}

#[derive(Default)]
struct Said {
    text: String,
    reasoning: String,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    x_groq: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Change>,
    finish_reason: Option<String>,
    native_finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    #[serde(default)]
    content: Value,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Fragment>>,
    extra_content: Option<Value>,
}

impl Said {
    fn add(&mut self, delta: Delta, on_delta: OnDelta) {
        match &delta {
            Delta::Text(text) if !text.is_empty() => self.text.push_str(text),
            Delta::Reasoning(text) if !text.is_empty() => self.reasoning.push_str(text),
            _ => return,
        }
        on_delta(delta);
    }
}

impl Stream {
    fn change(&mut self, change: Change, on_delta: OnDelta) {
        let fields =
            [("reasoning_content", change.reasoning_content), ("reasoning", change.reasoning)];
        let mut fields = fields.into_iter().filter_map(|(field, text)| Some((field, text?)));
        if let Some((field, text)) = fields.find(|(_, text)| !text.is_empty()) {
            self.field = Some(field);
            self.said.add(Delta::Reasoning(text), on_delta);
        }
        change.reasoning_details.into_iter().flatten().for_each(|detail| self.add_detail(detail));
        self.content(change.content, on_delta);
        if let Some(refusal) = change.refusal.filter(|text| !text.is_empty()) {
            self.is_refusal = true;
            self.said.add(Delta::Text(refusal), on_delta);
        }
        for fragment in change.tool_calls.into_iter().flatten() {
            self.calls.add(fragment, on_delta);
        }
        if let Some(first) = self.calls.list.first_mut() {
            first.opaque = first.opaque.take().or(change.extra_content);
        }
    }

    fn content(&mut self, content: Value, on_delta: OnDelta) {
        match content {
            Value::String(text) => {
                self.tags.feed(text, &mut |delta| self.said.add(delta, on_delta))
            }
            // Mistral's parts.
            Value::Array(parts) => parts.into_iter().for_each(|part| self.content(part, on_delta)),
            Value::Object(mut part) => {
                let thoughts = part.get("thinking").and_then(Value::as_array).into_iter().flatten();
                let thought = thoughts.filter_map(|thought| thought["text"].as_str()).collect();
                self.field = self.field.or(part.contains_key("thinking").then_some("thinking"));
                self.said.add(Delta::Reasoning(thought), on_delta);
                self.content(part.remove("text").unwrap_or_default(), on_delta);
            }
            _ => {}
        }
    }

    /// The text of a detail arrives in pieces, and its signature after them.
    fn add_detail(&mut self, detail: Value) {
        let Value::Object(detail) = detail else { return };
        let is_same = |last: &&mut Value| {
            ["type", "index"].iter().all(|key| last.get(key) == detail.get(*key))
                && !detail.contains_key("data")
                && last["signature"].as_str().is_none_or(str::is_empty)
        };
        let Some(last) = self.details.last_mut().filter(is_same) else {
            return self.details.push(detail.into());
        };
        for (key, value) in detail {
            match (key.as_str(), &mut last[&key], value) {
                ("text" | "summary", Value::String(text), Value::String(more)) => {
                    text.push_str(&more)
                }
                (_, _, Value::Null) => {}
                (_, held, value) => *held = value,
            }
        }
    }
}

impl Decode for Stream {
    fn event(&mut self, data: &str, on_delta: OnDelta) -> Result<(), Failure> {
        self.is_over = data == "[DONE]";
        let Some(chunk) = parse::<Chunk>(data)? else { return Ok(()) };
        if chunk.error.is_some() {
            return Err(Failure::of_body(None, data));
        }
        if let Some(usage) = chunk.usage.or_else(|| chunk.x_groq?.get("usage").cloned()) {
            self.tokens = tokens(&usage);
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        if let Some(change) = choice.delta {
            self.change(change, on_delta);
        }
        let is_cut = matches!(
            choice.native_finish_reason.as_deref(),
            Some("length" | "max_tokens" | "MAX_TOKENS")
        );
        let reasons = [&choice.finish_reason, &choice.native_finish_reason];
        let is_refused = reasons.into_iter().flatten().any(|reason| is_refusal(reason));
        self.stop = match choice.finish_reason.as_deref() {
            None | Some("") => self.stop,
            Some("error" | "network_error" | "insufficient_system_resource") => {
                return Err(Failure::of_body(None, data));
            }
            Some(_) if is_refused => Some(Stop::Refused),
            Some("length" | "model_length") => Some(Stop::CutOff),
            Some(_) if is_cut => Some(Stop::CutOff),
            Some(_) => self.stop.or(Some(Stop::Complete)),
        };
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.is_over
    }

    fn finish(mut self: Box<Self>, on_delta: OnDelta) -> Result<Decoded, Failure> {
        let stop = self.stop.or(self.is_over.then_some(Stop::Complete)).ok_or_else(cut_short)?;
        self.tags.flush(&mut |delta| self.said.add(delta, on_delta));
        let Said { text, reasoning } = self.said;
        let opaque = match self.details.is_empty() {
            true => self.field.map(|field| json!({"field": field})),
            false => Some(json!({"details": self.details})),
        };
        let mut blocks = Vec::new();
        if opaque.is_some() || !reasoning.trim().is_empty() {
            blocks.push(Block::Reasoning { text: reasoning, opaque });
        }
        blocks.push(Block::Text { text, opaque: None });
        let calls = self.calls.list.into_iter();
        blocks.extend(
            calls.filter(|it| !it.name.is_empty() || !it.arguments.is_empty()).map(Block::Call),
        );
        let stop = if self.is_refusal { Stop::Refused } else { stop };
        Ok(Decoded { blocks, stop, tokens: self.tokens })
    }
}

fn tokens(usage: &Value) -> Tokens {
    let count = |path: &str| usage.pointer(path).and_then(Value::as_u64).unwrap_or(0);
    let input = count("/prompt_tokens");
    Tokens {
        input,
        cached: count("/prompt_tokens_details/cached_tokens")
            .max(count("/prompt_cache_hit_tokens")),
        written: count("/prompt_tokens_details/cache_write_tokens"),
        // Some leave reasoning out of the completion, and bill it all the same.
        output: count("/completion_tokens").max(count("/total_tokens").saturating_sub(input)),
        cost_usd: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
    }
}
