//! What each server is sent.

use std::sync::Arc;

use serde_json::{Value, json};

use super::providers;
use crate::protocol::*;
use crate::provider::ModelRequest;
use crate::provider::dialect::Outgoing;

const SONNET: &str = "anthropic/claude-sonnet-5-5";

fn body(model: &str, effort: Option<&str>, messages: &[Message]) -> Value {
    let tool = ToolSchema {
        name: "read".into(),
        description: "Reads.".into(),
        parameters: json!({"type": "object"}),
    };
    let preamble = Preamble { system: "Be brief.".into(), tools: vec![tool] };
    let messages: Vec<_> = messages.iter().cloned().map(Arc::new).collect();
    let request = ModelRequest {
        preamble: &preamble,
        messages: &messages,
        effort,
        cache_key: "key",
        settled: None,
    };
    let model = providers("").model(model).unwrap();
    serde_json::from_slice(&Outgoing { model: &model, request }.write().unwrap().1).unwrap()
}

fn user(text: &str) -> Message {
    Message::User(UserMessage::new(Source::User, text))
}

fn reply(model: &str, blocks: Vec<Block>) -> Message {
    Message::Assistant(Reply { model: model.into(), blocks, stop: Stop::Complete })
}

fn call(id: &str, arguments: &str, opaque: Option<Value>) -> Block {
    Block::Call(ToolCall {
        id: id.into(),
        name: "read".into(),
        arguments: arguments.into(),
        opaque,
    })
}

fn result(id: &str, images: usize) -> Message {
    let images = vec![Image { media_type: "image/png".into(), base64: "AA==".into() }; images];
    Message::Tool(ToolResult {
        id: id.into(),
        output: "ok".into(),
        images,
        ..ToolResult::default()
    })
}

/// A question, a reply of `model` with reasoning and a call, and its result.
fn exchange(model: &str, reasoning: Value, of_call: Option<Value>) -> Vec<Message> {
    let reasoning = Block::Reasoning { text: "Hm.".into(), opaque: Some(reasoning) };
    vec![
        user("Go"),
        reply(model, vec![reasoning, call("call.1", "{}", of_call)]),
        result("call.1", 0),
    ]
}

#[test]
fn claude_is_asked_to_think_as_its_version_demands() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (model, effort, thinking, config) in [
        ("claude-sonnet-5-5", None, adaptive.clone(), Value::Null),
        ("claude-opus-4-7", Some("max"), adaptive, json!({"effort": "max"})),
        ("claude-haiku-4-5-20251001", None, Value::Null, Value::Null),
        (
            "claude-haiku-4-5",
            Some("low"),
            json!({"type": "enabled", "budget_tokens": 2048}),
            Value::Null,
        ),
        ("smollm2", None, Value::Null, Value::Null),
    ] {
        let body = body(&format!("anthropic/{model}"), effort, &[user("Go")]);
        assert_eq!((&body["thinking"], &body["output_config"]), (&thinking, &config), "{model}");
    }
}

#[test]
fn claude_gets_its_own_thinking_back_and_three_cache_markers() {
    let body = body(SONNET, None, &exchange(SONNET, json!({"signature": "s"}), None));
    let (marker, id) = (json!({"type": "ephemeral"}), &body["messages"][1]["content"][1]["id"]);
    assert_eq!(
        body["system"],
        json!([{"type": "text", "text": "Be brief.", "cache_control": marker}])
    );
    let result = json!({
        "type": "tool_result", "tool_use_id": id, "content": [{"type": "text", "text": "ok"}],
        "is_error": false, "cache_control": marker,
    });
    let expected = json!([
        {"role": "user", "content": [{"type": "text", "text": "Go", "cache_control": marker}]},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "s"},
            {"type": "tool_use", "id": id, "name": "read", "input": {}},
        ]},
        {"role": "user", "content": [result]},
    ]);
    assert_eq!(body["messages"], expected);
    assert!(!id.as_str().unwrap().contains('.'));
}

#[test]
fn each_chat_server_gets_reasoning_back_as_it_wants_it() {
    let said = |model: &str, author: &str, reasoning: Value, of_call| {
        body(model, None, &exchange(author, reasoning, of_call))["messages"][2].take()
    };
    let content = || json!({"field": "reasoning_content"});
    assert_eq!(said("deepseek/a", "deepseek/a", content(), None)["reasoning_content"], "Hm.");
    assert_eq!(said("deepseek/a", SONNET, content(), None)["reasoning_content"], "");
    assert_eq!(said("groq/a", "deepseek/a", content(), None).get("reasoning_content"), None);
    assert_eq!(
        said("openrouter/a", "openrouter/a", json!({"details": [1]}), None)["reasoning_details"],
        json!([1])
    );
    let extra = |author| {
        said("gemini/a", author, content(), Some(json!("own")))["tool_calls"][0]["extra_content"]
            .take()
    };
    assert_eq!(extra("gemini/a"), "own");
    assert_eq!(extra(SONNET)["google"]["thought_signature"], "skip_thought_signature_validator");
}

#[test]
fn mistral_gets_short_ids_and_a_word_between_tool_and_user() {
    let body =
        body("mistral/a", None, &[exchange(SONNET, json!({}), None), vec![user("Stop")]].concat());
    let turns = body["messages"].as_array().unwrap();
    let roles: Vec<_> = turns.iter().map(|turn| &turn["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "user"]);
    assert_eq!(turns[2]["tool_calls"][0]["id"], turns[3]["tool_call_id"]);
    assert_eq!(turns[3]["tool_call_id"].as_str().unwrap().len(), 9);
    assert_eq!(body.get("stream_options"), None);
}

#[test]
fn claude_behind_openrouter_gets_cache_markers() {
    let markers = |model| {
        body(model, None, &exchange(SONNET, json!({}), None))
            .to_string()
            .matches("ephemeral")
            .count()
    };
    assert_eq!(
        (markers("openrouter/anthropic/claude-opus-5.5"), markers("openrouter/a/b")),
        (3, 0)
    );
}

#[test]
fn responses_items_go_back_whole_or_without_their_ids() {
    let (sol, item) =
        ("openai/gpt-6.2-sol", json!({"type": "reasoning", "id": "r", "summary": []}));
    let history = exchange(sol, item.clone(), Some(json!({"id": "f"})));
    let own = body(sol, Some("high"), &history);
    assert_eq!((&own["input"][2], &own["input"][3]["id"]), (&item, &json!("f")));
    assert_eq!(own["reasoning"], json!({"summary": "auto", "effort": "high"}));
    let tool = json!({"type": "function", "name": "read", "description": "Reads.", "parameters": {"type": "object"}, "strict": false});
    assert_eq!((&own["tools"][0], &own["prompt_cache_key"]), (&tool, &json!("key")));
    let other = body("openai/gpt-6-luna", None, &history);
    assert_eq!(
        (&other["input"][2]["type"], other["input"][2].get("id")),
        (&json!("function_call"), None)
    );
}

#[test]
fn images_follow_results_that_are_in_the_order_of_their_calls() {
    let calls = vec![call("first", "{\"cut", None), call("second", "{}", None)];
    let history = [user("Go"), reply(SONNET, calls), result("second", 0), result("first", 1)];
    let url = "data:image/png;base64,AA==";
    let chat = body("ollama/a", None, &history)["messages"].take();
    assert_eq!(chat[2]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!([&chat[3]["tool_call_id"], &chat[4]["tool_call_id"]], ["first", "second"]);
    assert_eq!(chat[5]["content"][1]["image_url"]["url"], url);
    assert_eq!(body("openai/a", None, &history)["input"][3]["output"][1]["image_url"], url);
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AA=="});
    assert_eq!(
        body(SONNET, None, &history)["messages"][2]["content"][0]["content"][1]["source"],
        source
    );
}

#[test]
fn a_reply_that_says_nothing_is_left_out() {
    for model in [SONNET, "openai/a", "ollama/a"] {
        let thought =
            Block::Reasoning { text: "Hm.".into(), opaque: Some(json!({"signature": "s"})) };
        let blank = Block::Text { text: " \n".into(), opaque: None };
        let with = body(model, None, &[user("Go"), reply(model, vec![thought, blank]), user("On")]);
        assert_eq!(with, body(model, None, &[user("Go"), user("On")]));
    }
}

#[test]
fn a_long_history_is_sent_as_if_none_of_it_had_been_kept() {
    let names = [SONNET, "openai/gpt-6.2-sol", "mistral/m", "openrouter/anthropic/claude-opus-5.5"];
    let (providers, preamble) =
        (providers(""), Preamble { system: "Be brief.".into(), tools: vec![] });
    for seed in 0..8 {
        let (mut rng, settled) = (fastrand::Rng::with_seed(seed), Default::default());
        let (mut name, mut effort) = (names[seed as usize % names.len()], None);
        let mut messages = vec![Arc::new(user("Go"))];
        for turn in 0..120 {
            let id = format!("call.{turn}");
            let more = match rng.usize(..60) {
                0 => vec![reply(name, vec![]), user("Nothing?")],
                1..5 => vec![reply(name, vec![Block::Text { text: id, opaque: None }]), user("On")],
                5..9 => vec![user("Also this")],
                number => vec![reply(name, vec![call(&id, "{}", None)]), result(&id, number / 55)],
            };
            messages.extend(more.into_iter().map(Arc::new));
            match rng.usize(..150) {
                0 => name = names[rng.usize(..names.len())],
                1 => effort = Some("high"),
                2 => messages[0] = Arc::new(user("A summary")),
                _ => {}
            }
            let (model, preamble) = (&providers.model(name).unwrap(), &preamble);
            let [spliced, whole] = [Some(&settled), None].map(|settled| {
                let request = ModelRequest {
                    preamble,
                    messages: &messages,
                    effort,
                    cache_key: "key",
                    settled,
                };
                String::from_utf8(Outgoing { model, request }.write().unwrap().1).unwrap()
            });
            assert_eq!(spliced, whole, "seed {seed}, turn {turn}");
        }
    }
}
