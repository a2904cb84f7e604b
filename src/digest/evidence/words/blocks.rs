//! Which blocks of code a digest presents as standing at a cited place.

use super::place::Place;
use super::prose::{Prose, Sentence, among};
use super::quotes::{QUOTING, is_unreal};
use crate::digest::evidence::run::search::without_number;

/// Before a place, these make it a landmark for new code.
const BESIDE: &str = "after before above below beside near next";
/// After a place, these announce what it is to become.
const BECOMING: &str = "goes becomes gets gains needs shrinks turns wants";
/// These introduce a block that is the agent's own work.
const NOT_QUOTED: &str = "shape form pattern usage reproduce reproduces repro payload fix output \
    safer better cleaner simpler improved corrected revised alternative alternatively workaround";
/// Languages of blocks that show commands, output, data or pictures, unless the file is one too.
const NOT_SOURCE: &str =
    "sh bash shell console zsh diff patch text txt output log mermaid pseudo json http";

/// The place in a block's opening line, as in `// src/a.rs:12`.
pub fn header<'a>(sentence: &Sentence<'a>) -> Option<Place<'a>> {
    let (language, lines) = sentence.block.as_ref()?;
    let comment = lines.first().filter(|line| is_comment(line))?.split_whitespace().nth(1)?;
    Place::parse(comment).filter(|place| place.lines.is_some() && !among(NOT_SOURCE, language))
}

pub fn block<'a>(
    sentence: &Sentence<'a>,
    carried: Option<Place<'a>>,
    prose: &Prose<'a>,
) -> Option<Vec<(Place<'a>, &'a str)>> {
    let (language, lines) = sentence.block.as_ref()?;
    let end = sentence.tokens.len();
    let introduces = |&(at, place): &(usize, &Place)| {
        let words = || (at..end).filter_map(|at| sentence.word(at));
        let is_described = words().next().is_none()
            || words().any(|it| {
                it.ends_with('s') || among(QUOTING, it) || among("here code verbatim full", it)
            });
        (place.lines.is_some() || at + 1 == end || sentence.follows_mark(end, ":"))
            && is_described
            && !sentence.has_in(at..end, BECOMING)
            && !sentence.has_in(at.saturating_sub(4)..at, BESIDE)
    };
    let heading = sentence.heading.and_then(|at| prose.sentences[at].places().last());
    let heading = heading.map(|(_, place)| *place).filter(|place| place.lines.is_some());
    let describes_it =
        !language.is_empty() && sentence.is(0, "the this it") && sentence.follows_mark(end, ":");
    let place = header(sentence)
        .or(sentence.places().last().filter(introduces).map(|(_, place)| *place))
        .or(carried)
        .or(heading.filter(|_| describes_it))?;
    let is_picture = lines.iter().any(|line| {
        line.contains(['→', '─', '└', '↓'])
            || line.starts_with("$ ")
            || language.is_empty() && (line.starts_with("->") || line.contains(") -> "))
    });
    let is_source = !among(NOT_SOURCE, language) || place.path.ends_with(&format!(".{language}"));
    let is_planned = (prose.is_plan || sentence.has("new after"))
        && !sentence.has("current currently existing today");
    let is_other = sentence.has(NOT_QUOTED)
        && (header(sentence).is_none() || !sentence.has("pattern shape form"))
        || sentence.has_pair("a", "test regression");
    let is_revision = |line: &&&str| {
        let marks = ["after", "fix", "should", "propos", "suggest"];
        is_comment(line) && marks.iter().any(|mark| line.to_lowercase().contains(mark))
    };
    let is_words = |line: &str| {
        let is_template = line.starts_with('<') && line.ends_with('>');
        language.is_empty() && (is_template || !line.contains(['(', '=', ';', '$']))
    };
    let code =
        lines.iter().take_while(|line| !is_revision(line)).map(|line| without_number(line).trim());
    let code = code.filter(|line| !is_comment(line) && !is_words(line)).map(|line| (place, line));
    (is_source && !is_picture && !is_planned && !is_other && !is_unreal(sentence, end))
        .then(|| code.collect())
}

fn is_comment(line: &str) -> bool {
    ["//", "# ", "/*", "* ", "-- ", "<!--", "^"].iter().any(|mark| line.starts_with(mark))
}
