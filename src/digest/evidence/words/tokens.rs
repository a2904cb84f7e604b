//! Splits a line of Markdown into words, code, places and marks.

use super::place::Place;
use super::prose::among;

#[derive(Debug, Clone, PartialEq)]
pub enum Token<'a> {
    /// In lower case. A contraction such as `didn't` is `not`.
    Word(String),
    /// What stood in backticks, unless that was a place.
    Code(&'a str),
    Place(Place<'a>),
    Mark(char),
}

pub fn without_bullet(line: &str) -> &str {
    let Some((mark, rest)) = line.split_once(' ') else { return line };
    let number = mark.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
    if number || mark.chars().all(|c| "-*+•>#".contains(c)) { rest } else { line }
}

pub fn tokens(line: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    // An open box is a thing still to be done.
    let unticked = line.strip_prefix("[ ] ");
    tokens.extend(unticked.map(|_| Token::Word("todo".into())));
    let line = unticked.or(line.strip_prefix("[x] ")).unwrap_or(line);
    let closed = line.matches('`').count() / 2 * 2;
    for (at, piece) in line.split('`').enumerate() {
        if at % 2 == 1 && at < closed {
            let is_one_name =
                |it: &Place| !piece.contains(' ') || it.lines.is_some() && !piece.contains(": ");
            let place = Place::parse(piece).filter(is_one_name);
            tokens.push(place.map_or(Token::Code(piece), Token::Place));
            continue;
        }
        for cell in piece.split_inclusive(['—', '|', '→']) {
            let chunks = cell.split(|c: char| c.is_whitespace() || "，。、；：（）".contains(c));
            for (at, chunk) in chunks.flat_map(|chunk| chunk.split("](").enumerate()) {
                add_chunk(without_unspaced_words(chunk), at > 0, &mut tokens);
            }
        }
    }
    tokens
}

/// Chinese and Japanese put no space between their words and a path.
fn without_unspaced_words(chunk: &str) -> &str {
    let path = chunk.trim_matches(|c: char| ('\u{3040}'..='\u{9fff}').contains(&c));
    let is_path = path.starts_with(|c: char| c.is_ascii_alphabetic()) && path.contains(['/', ':']);
    if is_path { path } else { chunk }
}

fn add_chunk<'a>(chunk: &'a str, is_link: bool, tokens: &mut Vec<Token<'a>>) {
    if chunk == "->" {
        return tokens.push(Token::Mark('→'));
    }
    // A picture at the start of a line is only a bullet.
    if tokens.is_empty()
        && chunk.starts_with(|c| c >= '\u{1f300}')
        && !chunk.contains(char::is_alphanumeric)
    {
        return;
    }
    let start = chunk.trim_start_matches(|c| "([{\"'“‘*<".contains(c));
    let core = start.trim_end_matches(|c| ")]}\"'”’*>.,;:!?—|→".contains(c));
    let is_abbreviation = among("e.g i.e etc vs cf", &core.to_lowercase());
    let marks = |text: &'a str| {
        let kept = move |c: &char| !("*'‘’[]".contains(*c) || is_abbreviation && *c == '.');
        text.chars().filter(kept).map(Token::Mark)
    };
    tokens.extend(marks(&chunk[..chunk.len() - start.len()]));
    let owner = core.strip_suffix("'s").or(core.strip_suffix("’s")).unwrap_or(core);
    match Place::parse(owner).filter(|_| !is_abbreviation) {
        Some(place) => tokens.push(Token::Place(Place { is_link, ..place })),
        None if core.is_empty() => {}
        None if core == "-" || core == "–" => tokens.push(Token::Mark('—')),
        None if core.ends_with("n't") || core.ends_with("n’t") || core == "cannot" => {
            tokens.push(Token::Word("not".into()));
        }
        None => {
            let word = core.strip_suffix("'ve").or(core.strip_suffix("’ve")).unwrap_or(owner);
            tokens.push(Token::Word(word.to_lowercase()));
        }
    }
    tokens.extend(marks(&start[core.len()..]));
}
