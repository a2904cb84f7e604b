//! `grep`: lines by content, searched in process.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::walk::{Pattern, Walk, is_file};
use super::{Call, Context, Tool, blocking};
use crate::policy::Action;
use crate::protocol::{Seen, ToolResult, count, first_line};

/// The search stops here: far more than is shown, so that what is shown is the same each time.
const MAX_COLLECTED: usize = 20_000;
const MAX_SHOWN: usize = 250;
const MAX_LINE_BYTES: usize = 400;
const MAX_CONTEXT: usize = 50;
/// A longer line ends the search of its file.
const MAX_BUFFER_BYTES: usize = 64 << 20;
/// For a compiled pattern, and for each thread's cache of its states.
const MAX_REGEX_BYTES: usize = 32 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct Grep {
    /// A regular expression; (?i) ignores case
    pattern: String,
    path: Option<String>,
    /// Only these files, such as *.rs
    glob: Option<String>,
    /// Lines around each match
    context: Option<usize>,
}

impl Tool for Grep {
    const NAME: &str = "grep";
    const ABOUT: &str = "Search file contents. Gives up to 250 path:line:text.";

    fn action(&self, cx: &Context) -> Result<Action, String> {
        Ok(Action::Read(cx.locate(self.path.as_deref().unwrap_or("."))?))
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        let only = self.glob.as_deref().map(Pattern::new).transpose()?;
        let (walk, room) = (Walk::new(call)?, call.cx.output_room);
        let (pattern, context) = (self.pattern.clone(), self.context.unwrap_or(0).min(MAX_CONTEXT));
        blocking(move || {
            let matcher = RegexMatcherBuilder::new()
                .multi_line(true)
                .crlf(true)
                .line_terminator(Some(b'\n'))
                .size_limit(MAX_REGEX_BYTES)
                .dfa_size_limit(MAX_REGEX_BYTES)
                .build(&pattern);
            let matcher = matcher.map_err(|error| {
                // Its earlier lines repeat the pattern.
                let cause = first_line(error.to_string().lines().last().unwrap_or_default(), 200);
                let cause = cause.trim_start_matches("error: ");
                format!("Invalid pattern: {cause}\nPut a backslash before a literal ( [ {{ . or *.")
            })?;
            Ok(walk.admit_gaps(render(search(&walk, &matcher, only.as_ref(), context), room)))
        })
        .await
    }
}

struct Line {
    number: u64,
    is_match: bool,
    text: String,
}

#[derive(Default)]
struct Hits(Vec<Line>);

impl Hits {
    fn push(&mut self, number: Option<u64>, is_match: bool, bytes: &[u8]) -> io::Result<bool> {
        let kept = &bytes[..bytes.len().min(MAX_LINE_BYTES)];
        let cut = if kept.len() < bytes.len() { "…" } else { "" };
        let text = String::from_utf8_lossy(kept).trim_end().to_owned() + cut;
        self.0.push(Line { number: number.unwrap_or(0), is_match, text });
        Ok(self.0.len() < MAX_COLLECTED)
    }
}

impl Sink for Hits {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.push(line.line_number(), true, line.bytes())
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.push(line.line_number(), false, line.bytes())
    }
}

fn search(
    walk: &Walk,
    matcher: &RegexMatcher,
    only: Option<&Pattern>,
    context: usize,
) -> Vec<(PathBuf, Hits)> {
    let ((sender, found), collected) = (mpsc::channel(), &AtomicUsize::new(0));
    walk.visit(|| {
        let (sender, matcher) = (&sender, matcher.clone());
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_BUFFER_BYTES))
            .before_context(context)
            .after_context(context)
            .build();
        move |entry: &ignore::DirEntry, path: &std::path::Path| {
            let mut hits = Hits::default();
            let is_named = entry.depth() == 0;
            if is_file(entry) && only.is_none_or(|only| only.matches(path, walk)) {
                match searcher.search_path(&matcher, entry.path(), &mut hits) {
                    Err(error) if error.raw_os_error().is_some() => walk.miss(path, error.kind()),
                    Err(_) => {
                        walk.miss(path, format!("a line is over {} MiB", MAX_BUFFER_BYTES >> 20))
                    }
                    Ok(()) => {}
                }
            } else if is_named && !is_file(entry) && !walk.is_folder {
                walk.miss(path, "not a regular file");
            }
            let lines = hits.0.len();
            lines == 0 || {
                _ = sender.send((walk.name_of(path).to_owned(), hits));
                collected.fetch_add(lines, Ordering::Relaxed) + lines < MAX_COLLECTED
            }
        }
    });
    let mut found: Vec<_> = found.try_iter().collect();
    found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    found
}

fn render(found: Vec<(PathBuf, Hits)>, room: usize) -> ToolResult {
    let lines =
        || found.iter().flat_map(|(path, hits)| hits.0.iter().map(move |line| (path, line)));
    let matches = lines().filter(|(_, line)| line.is_match).count();
    if matches == 0 {
        return ToolResult::of(
            "No matches. Ignored and binary files are not searched.",
            "no matches",
        );
    }
    let (mut result, mut shown) = (ToolResult::of("", count(matches, "match")), 0);
    for (path, line) in lines() {
        if (line.is_match && shown == MAX_SHOWN) || result.output.len() >= room {
            let more = if lines().count() >= MAX_COLLECTED { " or more" } else { "" };
            result.output += &format!(
                "[{shown} of {matches}{more} matches in {}. Narrow the pattern, the path or the glob.]",
                count(found.len(), "file")
            );
            break;
        }
        let mark = if line.is_match { ':' } else { '-' };
        result.output += &format!("{}{mark}{}{mark}{}\n", path.display(), line.number, line.text);
        shown += usize::from(line.is_match);
        if result.facts.seen.last().is_none_or(|seen| seen.path != *path) {
            result.facts.seen.push(Seen { path: path.clone(), fingerprint: None });
        }
    }
    result
}
