//! TOML in; a value out, or an error with the file, the line and the likely fix.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::protocol::{first_line, printable};

/// Errors read `PATH:LINE: cause`.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        let line = text[..start].matches('\n').count() + 1;
        let cause = explain(error.message(), &text[..start]);
        let cause = match text.lines().nth(line - 1).and_then(pasted_character) {
            Some(remedy) => format!("{cause}; {remedy}"),
            None => cause,
        };
        anyhow!("{}:{line}: {}", path.display(), printable(&first_line(&cause, 400)))
    })
}

/// What a copy from a web page leaves in a line, looking just like valid TOML.
fn pasted_character(line: &str) -> Option<&'static str> {
    line.chars().find_map(|c| match c {
        '\u{a0}' | '\u{202f}' | '\u{200b}' => {
            Some("retype this line, which has an invisible character")
        }
        '“' | '”' | '‘' | '’' => Some("use straight quotes"),
        '`' if line.starts_with("```") => Some("remove this Markdown fence"),
        _ => None,
    })
}

/// Rewords serde's messages, which speak of Rust. `before` is the text up to the mistake.
fn explain(message: &str, before: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let names: Vec<&str> = rest.split('`').skip(1).step_by(2).collect();
        if let [unknown, valid @ ..] = &names[..] {
            return match nearest(unknown, valid.iter().copied()) {
                Some(key) => format!("unknown key `{unknown}`; did you mean `{key}`?"),
                None if before.ends_with('.')
                    && unknown.starts_with(|c: char| c.is_ascii_digit()) =>
                {
                    format!(
                        "unknown key `{unknown}`; put a name with a dot in quotes, as in \"qwen2.5\""
                    )
                }
                None => format!("unknown key `{unknown}`; the keys here are {}", valid.join(", ")),
            };
        }
    }
    let message = match message.rsplit_once(", expected ") {
        Some((found, kind)) if message.starts_with("invalid ") => {
            let kind = match kind {
                "u32" | "u64" | "i64" | "usize" => "a whole number, not negative",
                "f64" => "a number",
                "a sequence" => "a list, such as [\"a\", \"b\"]",
                "a boolean" => "true or false",
                _ if kind == "a map" || kind.starts_with("struct ") => "a [table]",
                _ => kind,
            };
            match found.strip_prefix("invalid type: ").or(found.strip_prefix("invalid value: ")) {
                Some(found) => format!("found {found}, expected {kind}"),
                None => message.to_owned(),
            }
        }
        _ => message.to_owned(),
    };
    let line = before.rsplit('\n').next().unwrap_or_default();
    match line.trim_end().strip_suffix('=').and_then(|key| key.split_whitespace().last()) {
        Some(key) => format!("`{key}`: {message}"),
        None => message,
    }
}

/// The valid word that a mistyped one most likely stands for.
pub fn nearest<'a>(word: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(100).flat_map(char::to_lowercase).collect();
    let likeness = |valid: &str| {
        let valid = valid.to_lowercase();
        let holds = valid.len() > 3 && word.contains(&valid);
        strsim::jaro_winkler(&word, &valid).max(if holds { 0.8 } else { 0.0 })
    };
    let scored = valid.into_iter().map(|valid| (likeness(valid), valid));
    scored.filter(|(score, _)| *score >= 0.78).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// Letters and digits alone, in lower case: `maxTurns`, `max_turns` and `Max-Turns` are one key.
pub fn squeeze(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether `written` is `valid`, or so near that it can only be a slip for it.
pub fn resembles(written: &str, valid: &str) -> bool {
    let (written, valid) = (squeeze(written), squeeze(valid));
    let slips = if valid.len() < 10 { 1 } else { 2 };
    written.len().abs_diff(valid.len()) <= slips
        && written.chars().next() == valid.chars().next()
        && strsim::osa_distance(&written, &valid) <= slips
}

// The rest are for `deserialize_with`: a value refused here is reported with its line.

/// One of an enum's words, in any letter case.
pub(super) fn word<'de, D, W>(input: D) -> Result<W, D::Error>
where
    D: Deserializer<'de>,
    W: FromStr<Err = String>,
{
    String::deserialize(input)?.parse().map_err(D::Error::custom)
}

pub(super) fn some_word<'de, D, W>(input: D) -> Result<Option<W>, D::Error>
where
    D: Deserializer<'de>,
    W: FromStr<Err = String>,
{
    word(input).map(Some)
}

/// Trimmed text; blank counts as absent.
pub(super) fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(input)?;
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub(super) fn effort<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    text(input)?.map(|it| crate::protocol::effort_named(&it).map_err(D::Error::custom)).transpose()
}

pub(super) fn positive<'de, D: Deserializer<'de>, N: From<u32>>(input: D) -> Result<N, D::Error> {
    match u32::deserialize(input)? {
        0 => Err(D::Error::custom("must be at least 1")),
        number => Ok(number.into()),
    }
}

pub(super) fn tokens<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    positive(input).map(Some)
}

pub(super) fn dollars<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(input)? {
        amount if amount.is_finite() && amount >= 0.0 => Ok(Some(amount)),
        _ => Err(D::Error::custom("must be an amount of US dollars, 0 or more")),
    }
}

pub(super) fn url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    text(input)?.map(|url| check_url(&url)).transpose().map_err(D::Error::custom)
}

/// The name of an environment variable. The error does not repeat it, since it may be a key.
pub(super) fn variable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let Some(name) = text(input)? else { return Ok(None) };
    let name = name.trim_start_matches('$').trim_matches(['{', '}']);
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(D::Error::custom(
            "must be the name of an environment variable, such as LAB_KEY, not the key itself",
        ));
    }
    Ok(Some(name.to_owned()))
}

/// An HTTP URL, without a slash at its end.
pub fn check_url(text: &str) -> Result<String, String> {
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            Ok(text.trim().trim_end_matches('/').to_owned())
        }
        _ => Err(format!("`{text}` is not a URL such as http://127.0.0.1:8080/v1")),
    }
}
