//! `outrider doctor --probe`: one small request with a tool, and an account of what worked.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use super::doctor::Findings;
use super::doctor::Verdict::*;
use crate::config::{Paths, Settings};
use crate::protocol::*;
use crate::provider::{ModelRequest, Providers};

const NO_CALL: &str = "it made no tool call, and agents cannot work without those\n\
    use a larger model; llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice";
/// Outrider's own prompt and tools take about a fifth of this.
const SMALL_WINDOW: u64 = 16_000;

pub async fn probe(paths: &Paths, settings: &Settings) -> Findings {
    let Some(name) = settings.model.as_deref().filter(|name| external(name).is_none()) else {
        return vec![(Broken, "there is no provider's model to try\nname one with --model".into())];
    };
    let mut settings = settings.clone();
    settings.limits.retries = 0;
    let model = match Providers::new(&settings, paths).model(name) {
        Ok(model) => model.discover().await,
        Err(error) => return vec![(Broken, error)],
    };
    let parameters =
        json!({"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]});
    let tool = ToolSchema { name: "echo".into(), description: "Repeat a word.".into(), parameters };
    let message = UserMessage::new(Source::User, "Call `echo` with the word \"ready\".");
    let request = ModelRequest {
        settled: None,
        preamble: &Preamble {
            system: "This is a test of the connection.".into(),
            tools: vec![tool],
        },
        messages: &[Arc::new(Message::User(message))],
        effort: settings.effort.as_deref(),
        cache_key: "probe",
    };
    let (mut findings, start) = (Vec::new(), Instant::now());
    let mut note_retries = |delta| {
        if let Delta::Retry { reason, .. } = delta {
            findings.push((Weak, reason));
        }
    };
    let (reply, usage) = match model.ask(request, &mut note_retries).await {
        Ok(answer) => answer,
        Err(fault) => return [findings, vec![(Broken, fault.to_string())]].concat(),
    };
    findings.push((Fine, format!("{name} answered in {:.1} s", start.elapsed().as_secs_f64())));
    let is_right = |call: &ToolCall| {
        call.name == "echo"
            && serde_json::from_str::<serde_json::Value>(&call.arguments)
                .is_ok_and(|it| it["word"].is_string())
    };
    findings.push(match reply.calls().next() {
        Some(call) if is_right(call) => (Fine, "it called the tool".into()),
        Some(call) => (
            Broken,
            format!("its tool call was wrong: {} {}", call.name, first_line(&call.arguments, 120)),
        ),
        None => (Broken, format!("{NO_CALL}\nit said: {}", first_line(&reply.text(), 120))),
    });
    findings.push(match model.counts_tokens() {
        true => (
            Fine,
            format!("it counted {} tokens in and {} out", usage.input_tokens, usage.output_tokens),
        ),
        false => (Weak, "it counts no tokens, so Outrider estimates them".into()),
    });
    findings.push(match model.window() {
        Some(window @ SMALL_WINDOW..) => (Fine, format!("its window is {window} tokens")),
        Some(window) => (Weak, format!("its window is {window} tokens, which is little for an agent\nraise it on the server")),
        None => (Weak, "its window is unknown\nset `context` for it in config.toml".into()),
    });
    findings.push(match usage.cost_usd {
        Some(cost) => (Fine, format!("this cost ${cost:.4}")),
        None => (Weak, "its price is unknown, so only `limits.tokens` can bound a session".into()),
    });
    findings
}
