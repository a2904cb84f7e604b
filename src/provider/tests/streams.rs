//! Each way in which servers are known to bend their dialect.

use serde_json::{Value, json};

use super::{calls, decode, text};
use crate::config::Api;
use crate::protocol::{Block, Stop};
use crate::provider::dialect::Decoded;
use crate::provider::failure::{Failure, Kind};

const DONE: &str = "data: [DONE]\n\n";

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// Whole, and byte by byte.
fn read(api: Api, stream: &str) -> Result<Decoded, Failure> {
    let whole = decode(api, [stream.as_bytes()]);
    assert_eq!(decode(api, stream.as_bytes().chunks(1)), whole);
    whole
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn chat(deltas: &[Value]) -> Decoded {
    let chunks: Vec<Value> = deltas.iter().cloned().map(delta).collect();
    read(Api::Chat, &(sse(&chunks) + DONE)).unwrap()
}

/// A delta with one fragment of a call; nulls are left out.
fn fragment(
    index: impl Into<Value>,
    id: Option<&str>,
    name: Option<&str>,
    arguments: impl Into<Value>,
) -> Value {
    let mut call = json!({"index": index.into(), "id": id, "function": {"name": name, "arguments": arguments.into()}});
    call.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    json!({"tool_calls": [call]})
}

#[test]
fn calls_are_assembled_however_they_are_numbered() {
    let (a, b, empty, read) = (Some("a"), Some("b"), Some(""), Some("read"));
    // For each of two calls: the index, and the id and the name of its first and second fragment.
    for (deviation, heads) in [
        ("none", [(Some(0), a, None, None), (Some(1), b, None, None)]),
        ("no index", [(None, a, None, None), (None, b, None, None)]),
        ("no index, ids repeated", [(None, a, a, None), (None, b, b, None)]),
        ("no index and no id", [(None, None, None, None); 2]),
        ("every index is 0", [(Some(0), a, None, None), (Some(0), b, None, None)]),
        ("the first index is 1", [(Some(1), a, None, None), (Some(2), b, None, None)]),
        ("empty continuations", [(Some(0), a, empty, empty), (Some(1), b, empty, empty)]),
        ("empty ids throughout", [(Some(0), empty, empty, None), (Some(1), empty, empty, None)]),
        ("empty ids, every index 0", [(Some(0), empty, empty, None); 2]),
        ("ids and names repeated", [(Some(0), a, a, read), (Some(1), b, b, read)]),
    ] {
        let fragments =
            heads.iter().zip(["1}", "2}"]).flat_map(|(&(index, id, again, name), rest)| {
                [fragment(index, id, read, "{\"n\":"), fragment(index, again, name, rest)]
            });
        let decoded = chat(&fragments.collect::<Vec<_>>());
        assert_eq!(calls(&decoded), json!([["read", {"n": 1}], ["read", {"n": 2}]]), "{deviation}");
    }
    let object = chat(&[fragment(0, a, read, json!({"n": 1}))]);
    assert_eq!(calls(&object), json!([["read", {"n": 1}]]));
}

#[test]
fn a_finish_reason_decides_neither_that_there_are_calls_nor_that_the_stream_is_over() {
    let finishing = |delta: Value| json!({"choices": [{"delta": delta, "finish_reason": "stop"}]});
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}});
    let chunks = [
        json!({"content": "a"}),
        json!({"content": "b"}),
        fragment(0, Some("x"), Some("list"), "null"),
    ];
    let decoded = read(Api::Chat, &sse(&[&chunks.map(finishing)[..], &[usage]].concat())).unwrap();
    assert_eq!((text(&decoded), calls(&decoded)), ("ab".into(), json!([["list", {}]])));
    assert_eq!((decoded.stop, decoded.tokens.input), (Stop::Complete, 9));
}

#[test]
fn whole_calls_finish_and_usage_can_share_a_chunk_and_the_last_usage_counts() {
    let call = |id| json!({"id": id, "function": {"name": "list", "arguments": "{}"}});
    let early = json!({"choices": [], "usage": {"prompt_tokens": 1}});
    let usage = json!({"prompt_tokens": 50, "prompt_cache_hit_tokens": 30, "completion_tokens": 5, "total_tokens": 70, "cost": 0.5});
    let choice =
        json!({"delta": {"tool_calls": [call("a"), call("b")]}, "finish_reason": "tool_calls"});
    let decoded = read(
        Api::Chat,
        &sse(&[early, json!({"choices": [choice], "usage": usage}), json!({"usage": null})]),
    )
    .unwrap();
    assert_eq!(calls(&decoded), json!([["list", {}], ["list", {}]]));
    let tokens = decoded.tokens;
    assert_eq!(
        (tokens.input, tokens.cached, tokens.output, tokens.cost_usd),
        (50, 30, 20, Some(0.5))
    );
}

#[test]
fn cut_arguments_stay_invalid_whatever_the_finish_reason_says() {
    for (arguments, kept) in [("{\"path\": \"a", "{\"path\": \"a"), ("", "{")] {
        let end =
            json!({"choices": [{"finish_reason": "tool_calls", "native_finish_reason": "length"}]});
        let decoded =
            read(Api::Chat, &sse(&[delta(fragment(0, Some("x"), Some("read"), arguments)), end]))
                .unwrap();
        assert_eq!((calls(&decoded), decoded.stop), (json!([["read", kept]]), Stop::CutOff));
    }
}

#[test]
fn framing_is_read_in_every_legal_form() {
    let stream = "\u{feff}: comment\r\n\r\nevent: x\r\ndata:{\"choices\": [],\r\ndata: \"new\": 1}\r\n\r\n\
                  data: ping\r\rdata: {\"choices\":[{\"delta\":{\"content\":\"żółw 🐢\"}}]}\n\ndata: [DONE]";
    assert_eq!(text(&read(Api::Chat, stream).unwrap()), "żółw 🐢");
}

#[test]
fn a_stream_that_does_not_end_properly_is_a_temporary_failure() {
    let begun = sse(&[delta(json!({"content": "Half"}))]);
    for &api in Api::ALL {
        for stream in ["", &begun, &begun[..20], "data: {\"a\" 1}\n\n"] {
            assert_eq!(read(api, stream).unwrap_err().kind, Kind::Temporary, "{api}: {stream}");
        }
        assert_eq!(read(api, "<html>Sign in</html>").unwrap_err().kind, Kind::Unreachable);
        assert_eq!(read(api, r#"{"error": "Incorrect API key"}"#).unwrap_err().kind, Kind::Key);
    }
}

#[test]
fn errors_inside_a_stream_are_found() {
    let finished = json!({"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]});
    let quota = json!({"code": "insufficient_quota", "message": "Pay"});
    for (api, events, kind) in [
        (
            Api::Chat,
            vec![finished, json!({"error": {"code": 502, "message": "Gone"}})],
            Kind::Temporary,
        ),
        (
            Api::Chat,
            vec![json!({"error": {"type": "invalid_request_error", "code": "tool_use_failed"}})],
            Kind::Temporary,
        ),
        (Api::Chat, vec![json!({"choices": [{"finish_reason": "error"}]})], Kind::Temporary),
        (
            Api::Anthropic,
            vec![json!({"type": "error", "error": {"type": "overloaded_error"}})],
            Kind::Temporary,
        ),
        (
            Api::Anthropic,
            vec![json!({"type": "error", "error": {"type": "rate_limit_error"}})],
            Kind::RateLimit,
        ),
        (
            Api::Anthropic,
            vec![json!({"type": "error", "error": {"type": "invalid_request_error"}})],
            Kind::Rejected,
        ),
        (Api::Responses, vec![json!({"type": "error", "code": "slow_down"})], Kind::RateLimit),
        (Api::Responses, vec![json!({"type": "error", "error": quota})], Kind::Quota),
        (
            Api::Responses,
            vec![json!({"type": "response.failed", "response": {"error": quota}})],
            Kind::Quota,
        ),
    ] {
        assert_eq!(read(api, &sse(&events)).unwrap_err().kind, kind, "{events:?}");
    }
}

#[test]
fn reasoning_is_told_from_text_in_each_of_its_forms() {
    let content = |text: &str| json!({"content": text});
    let part =
        json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "a < b"}]}]});
    for (first, field) in [
        (
            vec![json!({"reasoning_content": "a < b", "reasoning": "a < b"})],
            json!("reasoning_content"),
        ),
        (vec![json!({"reasoning_content": "", "reasoning": "a < b"})], json!("reasoning")),
        (vec![part], json!("thinking")),
        (["\n<th", "ink>a <", " b</thi", "nk>\n", "\n"].map(content).into(), Value::Null),
    ] {
        let decoded = chat(&[first, vec![content("Use <think>.")]].concat());
        let Block::Reasoning { text: thought, opaque } = &decoded.blocks[0] else {
            panic!("{decoded:?}")
        };
        assert_eq!((thought.as_str(), text(&decoded).as_str()), ("a < b", "Use <think>."));
        assert_eq!(opaque.clone().unwrap_or_default()["field"], field);
    }
    assert_eq!(text(&chat(&[content("<th")])), "<th");
}

#[test]
fn signatures_are_kept_wherever_they_arrive() {
    let detail = |detail: Value| json!({"reasoning_details": [detail]});
    let signed = json!({"google": {"thought_signature": "g"}});
    let decoded = chat(&[
        detail(json!({"type": "reasoning.text", "index": 0, "text": "a"})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "b", "signature": null})),
        detail(json!({"type": "reasoning.text", "index": 0, "signature": "s"})),
        detail(json!({"type": "reasoning.encrypted", "index": 0, "data": "e"})),
        fragment(Value::Null, Some("x"), Some("list"), "{}"),
        json!({"tool_calls": [{"extra_content": signed}]}),
    ]);
    let [Block::Reasoning { opaque, .. }, Block::Call(call)] = &decoded.blocks[..] else {
        panic!("{decoded:?}")
    };
    let details = json!([
        {"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"},
        {"type": "reasoning.encrypted", "index": 0, "data": "e"},
    ]);
    assert_eq!((opaque, &call.opaque), (&Some(json!({"details": details})), &Some(signed)));
}

#[test]
fn anthropic_counts_are_replaced_and_unknown_things_skipped() {
    let start = |index, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 10});
    let events = [
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "something_new", "delta": "of another shape", "index": "x"}),
        start(0, json!({"type": "redacted_thinking", "data": "r"})),
        start(1, json!({"type": "hologram"})),
        start(2, json!({"type": "tool_use", "id": "a", "name": "list", "input": {}})),
        json!({"type": "content_block_delta", "index": 2, "delta": {"partial_json": ""}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "pause_turn"}, "usage": {"input_tokens": 7, "output_tokens": 3}}),
    ];
    let decoded = read(Api::Anthropic, &sse(&events)).unwrap();
    assert_eq!(
        decoded.blocks[0],
        Block::Reasoning { text: "".into(), opaque: Some(json!({"redacted": "r"})) }
    );
    assert_eq!((calls(&decoded), decoded.stop), (json!([["list", {}]]), Stop::Paused));
    assert_eq!((decoded.tokens.input, decoded.tokens.cached, decoded.tokens.output), (117, 100, 3));
}

#[test]
fn a_response_is_built_from_its_finished_items() {
    let item = |stage: &str, index, item: Value| json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item});
    let reasoning = |id, secret| json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": secret});
    let call = json!({"type": "function_call", "id": "f", "call_id": "c", "name": "read", "arguments": "{\"pa"});
    let end = json!({"output": [], "incomplete_details": {"reason": "max_output_tokens"}});
    let events = [
        item("added", 0, reasoning("first id", "part")),
        item("done", 1, call),
        item("done", 0, reasoning("second id", "whole")),
        json!({"type": "response.incomplete", "response": end}),
    ];
    let decoded = read(Api::Responses, &(sse(&events) + DONE)).unwrap();
    assert_eq!(
        decoded.blocks[0],
        Block::Reasoning { text: "".into(), opaque: Some(reasoning("second id", "whole")) }
    );
    assert_eq!((calls(&decoded), decoded.stop), (json!([["read", "{\"pa"]]), Stop::CutOff));
}

#[test]
fn damaged_streams_never_panic() {
    let sound = sse(&[
        delta(json!({"content": "<think>é</think>é", "reasoning_details": [{"text": "é"}]})),
        delta(fragment(0, Some("x"), Some("read"), "{}")),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "é"}}),
        json!({"type": "response.output_item.done", "item": {"type": "reasoning", "summary": [{"text": "é"}]}}),
        json!({"error": {"message": "try again in 1m2.5s é"}}),
    ]);
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let mut bytes = sound.clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let (to, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
            bytes[to] = bytes[from];
        }
        let api = *random.choice(Api::ALL).unwrap();
        assert_eq!(decode(api, bytes.chunks(random.usize(1..50))), decode(api, [&bytes[..]]));
    }
}

#[test]
fn calls_written_as_text_are_run_or_asked_for_again_unless_they_are_quoted() {
    let parameters =
        json!({"properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}});
    let tools = [crate::protocol::ToolSchema {
        name: "read".into(),
        description: String::new(),
        parameters,
    }];
    let lifted = |text: &str| {
        let mut decoded = chat(&[json!({"content": text})]);
        crate::provider::text_calls::lift_calls(&mut decoded.blocks, &tools);
        (self::text(&decoded), calls(&decoded))
    };
    let (read, arguments) =
        (json!(["read", {"path": "1", "limit": 2}]), r#"{"path": "1", "limit": 2}"#);
    let (whole, tags) = (
        format!(r#"{{"name": "read", "arguments": {arguments}}}"#),
        "<parameter=path>\n1\n</parameter>\n<parameter=limit>2</parameter>",
    );
    let forms = [
        format!("<tool_call>\n{whole}\n</tool_call>"),
        format!("<tool_call>\n<function=read>\n{tags}\n</function>\n</tool_call>"),
        format!("<function=read>{tags}</function>"),
        format!("<function=read>{arguments}</function>"),
        "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>1</arg_value><arg_key>limit</arg_key><arg_value>2</arg_value></tool_call>".into(),
        r#"<minimax:tool_call><invoke name="read"><parameter name="path">1</parameter><parameter name="limit">2</parameter></invoke></minimax:tool_call>"#.into(),
        format!("[TOOL_CALLS]read[ARGS]{arguments}"),
        format!("[TOOL_CALLS][{whole}]"),
        format!("<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{arguments}<|tool_call_end|><|tool_calls_section_end|>"),
    ];
    for form in &forms {
        assert_eq!(
            lifted(&format!("Looking.\n{form}\n{form}\n")),
            ("Looking.".into(), json!([read, read])),
            "{form}"
        );
        for quoted in [format!("The form is {form}, I think."), format!("```\n{form}")] {
            assert_eq!(lifted(&quoted), (quoted, json!([])));
        }
        // However it is cut, nothing panics.
        form.char_indices().for_each(|(at, _)| drop(lifted(&form[..at])));
    }
    assert_eq!(lifted(&whole).1, json!([read]));
    for broken in [
        "<tool_call>{\"name\": \"read\", </tool_call>",
        "<tool_call><function=read><parameter=path>a",
        "<｜tool▁calls▁begin｜>?<｜tool▁calls▁end｜>",
    ] {
        assert_eq!(lifted(broken).1[0][0], "unreadable_call", "{broken}");
    }
}

#[test]
fn a_refusal_keeps_its_reason() {
    let details =
        json!({"type": "refusal", "category": "cyber", "explanation": "It is an exploit."});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}});
    let decoded = read(Api::Anthropic, &sse(&[end])).unwrap();
    assert_eq!(
        (decoded.stop, text(&decoded).trim()),
        (Stop::Refused, "[Refused: cyber: It is an exploit.]")
    );
}
