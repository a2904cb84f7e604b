//! Why one attempt failed, worked out from statuses, headers and the many shapes of error body.

use std::time::{Duration, SystemTime};

use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::http::root_cause;
use crate::protocol::{first_line, printable};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Temporary,
    /// Nothing that speaks the dialect answers there: an outage, or a wrong address.
    Unreachable,
    RateLimit,
    Quota,
    Key,
    KeyCommand,
    Certificate,
    Overflow,
    UnknownModel,
    UnknownPath,
    /// The same request would fail again.
    Rejected,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Failure {
    pub kind: Kind,
    /// One line, in the server's words where it gave any.
    pub cause: String,
    /// How long the server asked to be left alone.
    pub wait: Option<Duration>,
}

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "input token count",
    "maximum prompt length",
    "reduce the length of the messages",
    "exceeds the available context size",
    "greater than the context length",
    "exceed context limit",
    "request_too_large",
    "prompt too long",
    "prompt exceeds max length",
    "input is too long",
    "decoded body exceeds",
    "context window exceed",
    "context_window_exceeded",
    "context length exceeded",
    "maximum allowed input length",
    "longer than the model's context length",
    "exceeds the limit of",
    "exceeded model token limit",
    "token limit exceeded",
    "but the configured context size is",
    "range of input length should be",
    "too many tokens",
];
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "billing_error",
    // A plan that does not include the model.
    "limit: 0,",
    "limit: 0 ",
    "credit balance is too low",
    "specified api usage limits",
    "specified workspace api usage limits",
];
const KEY: &[&str] = &[
    "authentication_error",
    "permission_error",
    "invalid_api_key",
    "api key not valid",
    "valid api key",
    "incorrect api key",
];
const RATE_LIMIT: &[&str] = &["rate_limit", "ramp_limit", "slow_down", "resource_exhausted"];
const UNKNOWN_MODEL: &[&str] = &[
    "model_not_found",
    "invalid model",
    "unknown model",
    "not a valid model",
    "model not exist",
    "model not found",
];
/// llama.cpp says these with status 500, and they do not pass.
const LASTING: &[&str] = &["--jinja", "image input is not supported"];
const INVALID: &[&str] =
    &["invalid_request", "invalid_prompt", "not_found_error", "_policy", "image_", "_image"];

impl Failure {
    pub fn new(kind: Kind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), wait: None }
    }

    pub async fn of_response(mut response: Response) -> Self {
        let mut body = Vec::new();
        let read = async {
            while let (true, Ok(Some(bytes))) = (body.len() < 1 << 16, response.chunk().await) {
                body.extend_from_slice(&bytes);
            }
        };
        // The status alone says enough, if the body stalls.
        let _ = tokio::time::timeout(Duration::from_secs(5), read).await;
        let status = response.status().as_u16();
        Self::of_body(Some(status), &String::from_utf8_lossy(&body)).with(response.headers())
    }

    /// Without a status, the error came inside a stream.
    pub fn of_body(status: Option<u16>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let places = [&json["response"]["error"], &json["error"], &json["choices"][0]["error"]];
        let error = places.into_iter().find(|error| !error.is_null()).unwrap_or(json);
        let message = message(error).unwrap_or_else(|| plain(body));
        let labels =
            [&error["type"], &error["code"], &error["status"], &error["details"]["error_code"]];
        let labels: Vec<&str> = labels.into_iter().filter_map(Value::as_str).collect();
        let words = format!("{} {message} ", labels.join(" ")).replace('\n', " ").to_lowercase();
        let code = error["code"].as_u64().or(error["status_code"].as_u64());
        let code = status
            .or(code.and_then(|code| code.try_into().ok()).filter(|it| (400..600).contains(it)));

        let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        let message = printable(first_line(&message, 400).trim_end_matches('.')).into_owned();
        // OpenAI may name what it refuses only there.
        let param = error["param"].as_str().filter(|it| !message.contains(it));
        let message = param
            .into_iter()
            .fold(message, |all, it| format!("{all}, in `{}`", printable(&first_line(it, 80))));
        let cause = match (status, message.is_empty()) {
            (Some(status), true) => format!("HTTP {status}"),
            (Some(status), false) => format!("HTTP {status}: {message}"),
            (None, true) => "the stream reported an error".to_owned(),
            (None, false) => message,
        };
        Self { kind: kind(code, &words), cause, wait: wait_in(&words) }
    }

    pub fn with(mut self, headers: &HeaderMap) -> Self {
        let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
        let seconds = |text: &str, unit: f64| {
            Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok()
        };
        let date =
            |text| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        let exact = header("retry-after-ms").and_then(|text| seconds(text, 0.001));
        let usual =
            || header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text)));
        self.wait = exact.or_else(usual).or(self.wait);
        self.kind = match (header("x-should-retry"), self.kind) {
            (Some("true"), Kind::Rejected) => Kind::Temporary,
            (Some("false"), Kind::Temporary) => Kind::Rejected,
            (Some("false"), Kind::RateLimit) => Kind::Quota,
            (_, kind) => kind,
        };
        self
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = root_cause(&error);
        let kind = match error {
            _ if cause.contains("certificate") => Kind::Certificate,
            _ if error.is_builder() => Kind::Rejected,
            _ if error.is_connect() => Kind::Unreachable,
            _ => Kind::Temporary,
        };
        Self::new(kind, cause)
    }
}

fn kind(status: Option<u16>, words: &str) -> Kind {
    let says = |fragments: &[&str]| fragments.iter().any(|fragment| words.contains(fragment));
    match status {
        _ if says(QUOTA) => Kind::Quota,
        Some(402) => Kind::Quota,
        Some(429) => Kind::RateLimit,
        // A request too large for a server, or for a minute's allowance, must shrink as well.
        Some(413) => Kind::Overflow,
        _ if says(OVERFLOW) && !says(&["image exceeds", "rate limit", "throttl"]) => Kind::Overflow,
        Some(401 | 403) => Kind::Key,
        _ if says(KEY) => Kind::Key,
        _ if says(RATE_LIMIT) => Kind::RateLimit,
        _ if says(UNKNOWN_MODEL) => Kind::UnknownModel,
        _ if says(LASTING) => Kind::Rejected,
        // The model wrote an invalid call, and may do better.
        _ if says(&["tool_use_failed"]) => Kind::Temporary,
        Some(404) if says(&["image", "item with id"]) => Kind::Rejected,
        Some(404) if says(&["model"]) => Kind::UnknownModel,
        Some(300..=399 | 404 | 405) => Kind::UnknownPath,
        Some(408 | 409 | 500..) => Kind::Temporary,
        Some(_) => Kind::Rejected,
        None if says(INVALID) => Kind::Rejected,
        None => Kind::Temporary,
    }
}

fn message(error: &Value) -> Option<String> {
    let text = |value: &Value| match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    let said = error.as_str().map(str::to_owned);
    let said = said.or_else(|| text(&error["message"])).or_else(|| text(&error["detail"]))?;
    // OpenRouter passes on the real cause here.
    Some(match text(&error["metadata"]["raw"]) {
        Some(raw) => format!("{said}: {raw}"),
        None => said,
    })
}

/// A proxy's page is known by its title.
fn plain(body: &str) -> String {
    match body.split_once("<title>").and_then(|(_, rest)| rest.split_once('<')) {
        Some((title, _)) => title.to_owned(),
        None if body.trim_start().starts_with('<') => "a web page".to_owned(),
        None => body.to_owned(),
    }
}

/// Reads `try again in 1.2s`, `in 20ms` or `in 1m30s`.
fn wait_in(words: &str) -> Option<Duration> {
    let (_, mut rest) = words.split_once("try again in ").or(words.split_once("retry in "))?;
    let mut seconds = None;
    let units = [("ms", 0.001), ("mil", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
    while rest.starts_with(|c: char| c.is_ascii_digit()) {
        let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (name, factor) = units.iter().find(|(name, _)| unit.trim_start().starts_with(name))?;
        *seconds.get_or_insert(0.0) += number.parse::<f64>().ok()? * factor;
        rest = &unit.trim_start()[name.len()..];
    }
    Duration::try_from_secs_f64(seconds?).ok()
}
