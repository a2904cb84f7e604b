use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::json;

use crate::provider::failure::{Failure, Kind};

fn failure(status: u16, code: &str, message: &str) -> Failure {
    Failure::of_body(
        Some(status),
        &json!({"error": {"code": code, "message": message}}).to_string(),
    )
}

#[test]
fn each_servers_words_for_an_overflow_are_known() {
    for message in [
        "prompt is too long: 9 tokens > 8 maximum",
        "Your input exceeds the context window of this model",
        "This model's Maximum Context Length is 8 tokens",
        "The input token count (9) exceeds the maximum (8)",
        "This model's maximum prompt length is 8",
        "Please reduce the length of the messages",
        "the request exceeds the available context size",
        "The number of tokens to keep is greater than the context length",
        "prompt too long; exceeded max context length by 9 tokens",
        "Prompt exceeds max length",
        "Input is too long for requested model",
        "decoded body exceeds 8 bytes",
        "ContextWindowExceededError: context window exceeded",
        "Input length 9 exceeds the maximum allowed input length of 8 tokens",
        "The input (9 tokens) is longer than the model's context length (8 tokens)",
        "prompt token count of 9 exceeds the limit of 8",
        "invalid params, context window exceeds limit",
        "Your request exceeded model token limit: 8",
        "Prompt has 9 tokens, but the configured context size is 8 tokens",
        "Range of input length should be [1, 8]",
        "too many tokens",
    ] {
        assert_eq!(failure(400, "", message).kind, Kind::Overflow, "{message}");
    }
}

#[test]
fn what_passes_is_told_from_what_lasts() {
    for (status, code, message, kind) in [
        (408, "", "", Kind::Temporary),
        (409, "", "", Kind::Temporary),
        (529, "overloaded_error", "", Kind::Temporary),
        (429, "ramp_limit_exceeded", "", Kind::RateLimit),
        (429, "insufficient_quota", "", Kind::Quota),
        (429, "project_spend_limit_exceeded", "", Kind::Quota),
        (402, "", "", Kind::Quota),
        (429, "", "Quota exceeded, limit: 0, model: pro. Please retry in 30s", Kind::Quota),
        (429, "", "Quota exceeded, limit: 05", Kind::RateLimit),
        (429, "", "Too many tokens, please wait", Kind::RateLimit),
        (400, "", "You have reached your specified API usage limits", Kind::Quota),
        (413, "rate_limit_exceeded", "Request too large for tokens per minute", Kind::Overflow),
        (400, "context_length_exceeded", "", Kind::Overflow),
        (401, "", "", Kind::Key),
        (400, "", "API key not valid", Kind::Key),
        (404, "not_found_error", "model: claude-x", Kind::UnknownModel),
        (404, "", "File Not Found", Kind::UnknownPath),
        (500, "", "tools param requires --jinja flag", Kind::Rejected),
        (422, "", "", Kind::Rejected),
    ] {
        assert_eq!(failure(status, code, message).kind, kind, "{status} {code} {message}");
    }
    let spent = json!({"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}});
    assert_eq!(Failure::of_body(Some(429), &spent.to_string()).kind, Kind::Quota);
}

#[test]
fn the_cause_is_found_in_every_shape_of_body() {
    for body in [
        r#"{"error": {"message": "No luck.", "code": 7}}"#,
        r#"{"error": "No luck", "code": null}"#,
        r#"{"message": "No luck"}"#,
        r#"{"detail": "No luck"}"#,
        r#"[{"error": {"message": "No\n luck"}}]"#,
        r#"{"error": {"message": "No", "metadata": {"raw": "luck"}}}"#,
        "<html><head><title>No luck</title></head><body>…",
        "No luck",
    ] {
        assert_eq!(
            Failure::of_body(Some(400), body).cause.replace("No:", "No"),
            "HTTP 400: No luck"
        );
    }
    assert!(!failure(400, "", "\u{1b}[2J").cause.contains('\u{1b}'));
}

#[test]
fn waits_are_read_from_headers_and_from_words() {
    let with = |headers: &[(&'static str, &str)]| {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        failure(503, "", "").with(&headers.collect::<HeaderMap>())
    };
    let millis = |failure: Failure| failure.wait.map(|wait| wait.as_millis());
    assert_eq!(millis(with(&[("retry-after", "9"), ("retry-after-ms", "250")])), Some(250));
    assert_eq!(millis(with(&[("retry-after", "1.5")])), Some(1500));
    assert_eq!(millis(with(&[("retry-after", "-1")])), None);
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(500));
    assert!(millis(with(&[("retry-after", &date)])) > Some(400_000));
    assert_eq!(with(&[("x-should-retry", "false")]).kind, Kind::Rejected);
    for (words, wait) in [("1.25s.", 1250), ("250ms", 250), ("1m30s", 90_000), ("2 seconds", 2000)]
    {
        assert_eq!(millis(failure(429, "", &format!("Try again in {words}"))), Some(wait));
    }
}
