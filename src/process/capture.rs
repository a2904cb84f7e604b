//! Keeping a bounded part of what a command prints.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

/// The first and the last bytes of a stream.
#[derive(Debug, Clone, Default)]
pub struct Captured {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    head_limit: usize,
    tail_limit: usize,
    total: u64,
}

impl Captured {
    pub(super) fn new(head_limit: usize, tail_limit: usize) -> Self {
        Self { head_limit, tail_limit, ..Self::default() }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend(head);
        let rest = &rest[rest.len().saturating_sub(self.tail_limit)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(self.tail_limit));
        self.tail.extend(rest);
    }

    /// How many bytes are missing from the middle.
    pub fn omitted(&self) -> u64 {
        self.total - (self.head.len() + self.tail.len()) as u64
    }

    /// All that was kept, with a line in place of what was not.
    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.omitted() > 0 {
            bytes.extend(format!("\n[… {} bytes left out …]\n", self.omitted()).bytes());
        }
        bytes.extend(&self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// What a terminal would be left showing, without its colours.
pub fn plain(raw: &str) -> String {
    static CONTROLS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"\x1b\[[ -?]*[@-~]|\x1b\][^\x07\x1b\n]*|\x1b[ -/]*[0-~]|[\x00-\x08\x0b-\x1f\x7f]",
        )
        .ok()
    });
    let mut text = String::with_capacity(raw.len());
    for line in raw.trim_end().lines() {
        // A progress bar draws each of its states over the last.
        text += line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
        text.push('\n');
    }
    text.pop();
    let has_controls = text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
    match has_controls.then(|| CONTROLS.as_ref()).flatten() {
        Some(controls) => controls.replace_all(&text, "").into_owned(),
        None => text,
    }
}

/// Output that waits to be shown. Of a flood, only the end is.
#[derive(Default)]
pub(super) struct Unshown(Vec<u8>);

impl Unshown {
    const LIMIT: usize = 16 * 1024;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        if self.0.len() > Self::LIMIT {
            let cut = self.0.len() - Self::LIMIT;
            let line_end = memchr::memchr(b'\n', &self.0[cut..]).unwrap_or(0);
            self.0.drain(..cut + line_end);
        }
    }

    /// Takes all but a character whose last bytes have yet to come.
    pub fn take(&mut self) -> String {
        let rest = self.0.split_off(whole_characters(&self.0));
        String::from_utf8_lossy(&std::mem::replace(&mut self.0, rest)).into_owned()
    }
}

/// The length without a character whose last bytes have yet to come.
pub(super) fn whole_characters(bytes: &[u8]) -> usize {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if unfinished { last.len() } else { 0 }
}
