//! Splits a reviewer's digest into findings, and finds the line of the diff that each is about.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::markdown;
use crate::protocol::*;

/// The rest of a longer digest stays with the last.
const MOST_BLOCKS: usize = 500;

/// All that it says beyond its summary, in its own order.
pub fn findings(report: &Report, diff: &[FileDiff]) -> Vec<Finding> {
    let Digest { summary, blockers, details, concerns, .. } = &report.digest;
    let anchors: Vec<_> = report.citations.iter().filter_map(|it| Anchor::of(it, diff)).collect();
    let body = if details.trim().is_empty() { summary } else { details };
    [blockers, body, concerns].into_iter().flat_map(|part| group(part, &anchors)).collect()
}

/// A citation of lines that the diff shows.
struct Anchor {
    /// As a digest may write it: the whole path first, then the name alone.
    spellings: [String; 2],
    place: (PathBuf, u32),
}

impl Anchor {
    fn of(citation: &Citation, diff: &[FileDiff]) -> Option<Self> {
        let (path, (first, last)) = (&citation.path, citation.lines?);
        let hunks = &diff.iter().find(|file| file.change.path == *path)?.hunks;
        let lines = hunks.iter().flat_map(|hunk| {
            let kinds = hunk.lines.iter().map(|(kind, _)| *kind);
            (hunk.new_start..).zip(kinds.filter(|kind| *kind != LineKind::Removed))
        });
        let cited = lines.filter(|(line, _)| (first..=last).contains(line));
        let (line, _) = cited.min_by_key(|(_, kind)| *kind != LineKind::Added)?;
        let names = [path.as_os_str(), path.file_name()?];
        let spellings = names.map(|name| format!("{}:{first}", name.display()));
        Some(Self { spellings, place: (path.clone(), line) })
    }

    /// Where its first mention ends, and the longer spelling first.
    fn mention(&self, text: &str) -> Option<(usize, Reverse<usize>)> {
        self.spellings.iter().find_map(|spelling| {
            let is_whole = |&(at, _): &(usize, &str)| {
                !text[..at].ends_with(|c: char| c.is_alphanumeric() || "_-".contains(c))
                    && !text[at + spelling.len()..].starts_with(|c: char| c.is_ascii_digit())
            };
            let (at, _) = text.match_indices(spelling.as_str()).find(is_whole)?;
            Some((at + spelling.len(), Reverse(spelling.len())))
        })
    }
}

/// A heading, a numbered item or another place begins a finding; all else goes on with the last.
fn group(text: &str, anchors: &[Anchor]) -> Vec<Finding> {
    let (mut findings, mut after_heading) = (Vec::<Finding>::new(), false);
    for block in blocks(text) {
        let mentioned = anchors.iter().filter_map(|it| Some((it.mention(block)?, &it.place)));
        let place = mentioned.min_by_key(|(mention, _)| *mention).map(|(_, place)| place.clone());
        let is_heading = block.starts_with('#');
        let begins = is_heading || !after_heading && (place.is_some() || is_finding(block));
        match findings.last_mut().filter(|_| !begins) {
            Some(last) => {
                last.text += block;
                last.place = last.place.take().or(place);
            }
            None => findings.push(Finding { place, text: block.to_owned() }),
        }
        after_heading = is_heading;
    }
    findings.iter_mut().for_each(|finding| finding.text = finding.text.trim().to_owned());
    findings.retain(|finding| !finding.text.is_empty());
    findings
}

/// Whether it is numbered, or is an item that cites some line outside the diff.
fn is_finding(block: &str) -> bool {
    let cites = |pair: &[u8]| pair[0] == b':' && pair[1].is_ascii_digit();
    is_numbered(block) || is_bullet(block) && block.as_bytes().windows(2).any(cites)
}

fn is_numbered(line: &str) -> bool {
    let line = line.trim_start_matches('*');
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.len() < line.len() && (rest.starts_with(". ") || rest.starts_with(") "))
}

fn is_bullet(line: &str) -> bool {
    line.starts_with("- ") || line.starts_with("* ")
}

/// Headings, paragraphs and outermost list items, which together are the whole text.
fn blocks(text: &str) -> Vec<&str> {
    let (mut starts, mut after_break) = (vec![0], false);
    for markdown::Line { text: line, start, code, .. } in markdown::lines(text) {
        let is_outermost = !code && !line.starts_with(char::is_whitespace);
        let is_marked = line.starts_with('#') || is_numbered(line) || is_bullet(line);
        if is_outermost && (after_break || is_marked) && start > 0 && starts.len() < MOST_BLOCKS {
            starts.push(start);
        }
        after_break = line.trim().is_empty() || line.starts_with('#');
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Of a diff that shows lines 10 to 13 of `src/a.rs` and `lib/a.rs`, and adds 12.
    fn found(details: &str) -> Vec<Finding> {
        let kinds = [LineKind::Context, LineKind::Context, LineKind::Added, LineKind::Context];
        let lines = kinds.map(|kind| (kind, String::new())).to_vec();
        let file = |path: &str| FileDiff {
            change: FileChange { path: path.into(), ..FileChange::default() },
            hunks: vec![Hunk { old_start: 10, new_start: 10, lines: lines.clone() }],
            line_ends: None,
        };
        let cited = [("src", 1, 30), ("src", 10, 10), ("lib", 10, 10), ("src", 100, 100)];
        let citations = cited.map(|(folder, first, last)| Citation {
            path: format!("{folder}/a.rs").into(),
            lines: Some((first, last)),
            ..Citation::default()
        });
        let digest = Digest { details: details.into(), ..Digest::default() };
        let report = Report { digest, citations: citations.into(), ..Report::default() };
        findings(&report, &["src/a.rs", "lib/a.rs"].map(file))
    }

    #[test]
    fn findings_are_told_apart_in_the_layouts_that_models_use() {
        for (details, expected) in [
            ("1. src/a.rs:10 leaks.\n   Fix: close it.\n2. No test.", "src/a.rs:10 -"),
            ("### High\n`lib/a.rs:10`\n\nIt leaks.\n\n### Low\nA typo.", "lib/a.rs:10 -"),
            ("**High: src/a.rs:1-30**\n- Trigger: none\n- Fix: some", "src/a.rs:12"),
            ("## High\n- src/a.rs:10 one\n- lib/a.rs:10 two", "src/a.rs:10 lib/a.rs:10"),
            ("- src/a.rs:10 one\n- src/a.rs:100 is elsewhere", "src/a.rs:10 -"),
            ("- a.rs:1-30\n```\n# code\n\n1. more\n```", "src/a.rs:12"),
            ("data.rs:10 is another file", "-"),
        ] {
            let place = |finding: Finding| match finding.place {
                Some((path, line)) => format!("{}:{line}", path.display()),
                None => "-".to_owned(),
            };
            let places: Vec<_> = found(details).into_iter().map(place).collect();
            assert_eq!(places.join(" "), expected, "{details}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_word_is_lost(details in "(# |- |1\\. |```|\n|\r\n|  |src/a\\.rs:10|a\\.rs:1|\\PC){0,40}") {
            let words = |text: &str| text.split_whitespace().collect::<String>();
            let all: String = found(&details).iter().map(|finding| &*finding.text).collect();
            prop_assert_eq!(words(&all), words(&details));
        }
    }
}
