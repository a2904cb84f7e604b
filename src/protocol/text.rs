//! Cutting and cleaning text that came from models, files and tools.

use std::borrow::Cow;

/// The first non-blank line, cut to at most `max_chars` with an ellipsis.
pub fn first_line(text: &str, max_chars: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    match line.char_indices().nth(max_chars) {
        None => line.to_owned(),
        Some(_) => line.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// Replaces every control character but new lines and tabs, so that a terminal only prints it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_to_print = |c: char| c.is_control() && c != '\n' && c != '\t';
    if text.contains(unsafe_to_print) {
        Cow::Owned(text.replace("\r\n", "\n").replace(unsafe_to_print, "\u{fffd}"))
    } else {
        Cow::Borrowed(text)
    }
}

/// `1 file`, `2 files`, `3 matches`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun) {
        (1, _) => format!("1 {noun}"),
        _ if noun.ends_with("ch") => format!("{number} {noun}es"),
        _ if noun.ends_with("ry") => format!("{number} {}ies", &noun[..noun.len() - 1]),
        _ => format!("{number} {noun}s"),
    }
}

/// The first few with commas between, and how many more there are.
pub fn listed(mut items: impl Iterator<Item = impl ToString>) -> String {
    let named: Vec<_> = items.by_ref().take(8).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub fn bug(what: impl std::fmt::Display) -> String {
    format!("Outrider hit a bug of its own ({what}). The session is intact; please report it.")
}

/// The paths that the word after an `@` may mean: itself, or it without punctuation or a line.
pub fn spellings(word: &str) -> [&str; 3] {
    let without_line = word.split([':', '#']).next().unwrap_or(word);
    [word, word.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']), without_line]
}

/// Keeps the start and the end.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(max_bytes * 2 / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - max_bytes / 3)..];
    format!("{head}\n[… cut …]\n{tail}")
}
