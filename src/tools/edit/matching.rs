//! Finding a model's text in a file, and replacing it without disturbing what it could not see.

use std::ops::Range;

use similar::{DiffTag, TextDiff};

use crate::tools::look_alikes::fold;

/// No longer line, and no more lines, are compared for the nearest.
const COMPARED: (usize, usize) = (300, 50_000);
const NEAREST_SHOWN: usize = 12;

/// From the closest to the loosest. Line ends never count, since `read` shows none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Likeness {
    Same,
    Characters,
    Spacing,
}

pub struct Found {
    pub likeness: Likeness,
    /// Never empty. They may overlap.
    pub places: Vec<Range<usize>>,
}

/// The places of the closest likeness that has any.
pub fn find(text: &str, wanted: &str) -> Option<Found> {
    search(text, wanted, |_| true)
}

/// Only those that begin a line.
pub fn find_lines(text: &str, wanted: &str) -> Option<Found> {
    search(text, wanted, |place| {
        matches!(text[..place.start].chars().next_back(), None | Some('\n' | '\u{feff}'))
    })
}

fn search(text: &str, wanted: &str, fits: impl Fn(&Range<usize>) -> bool) -> Option<Found> {
    [Likeness::Same, Likeness::Characters, Likeness::Spacing].into_iter().find_map(|likeness| {
        let mut places = match likeness {
            Likeness::Same if !text.contains('\r') => {
                starts(text, wanted).map(|at| at..at + wanted.len()).collect()
            }
            Likeness::Same => folded_places(text, wanted, |c, folded| folded.push(c)),
            Likeness::Characters => folded_places(text, wanted, fold),
            Likeness::Spacing => line_places(text, wanted),
        };
        places.retain(&fits);
        (!places.is_empty()).then_some(Found { likeness, places })
    })
}

fn starts<'a>(text: &'a str, wanted: &'a str) -> impl Iterator<Item = usize> + 'a {
    let next = move |from: usize| {
        text.get(from..)?.find(wanted).filter(|_| !wanted.is_empty()).map(|at| from + at)
    };
    std::iter::successors(next(0), move |at| next(text.ceil_char_boundary(at + 1)))
}

fn folded_places(text: &str, wanted: &str, fold: fn(char, &mut String)) -> Vec<Range<usize>> {
    // For each folded byte, where its character begins; a line feed's includes its return.
    let (mut folded, mut origins, mut needle) = (String::new(), Vec::<u32>::new(), String::new());
    for (at, c) in text.char_indices().filter(|(at, _)| !text[*at..].starts_with("\r\n")) {
        fold(c, &mut folded);
        origins.resize(
            folded.len(),
            (at - usize::from(c == '\n' && text[..at].ends_with('\r'))) as u32,
        );
    }
    origins.push(text.len() as u32);
    wanted.chars().for_each(|c| fold(c, &mut needle));
    let is_edge = |at: usize| at == 0 || origins[at - 1] != origins[at];
    let whole = starts(&folded, &needle).filter(|at| is_edge(*at) && is_edge(at + needle.len()));
    whole.map(|at| origins[at] as usize..origins[at + needle.len()] as usize).collect()
}

/// Runs of whole lines that differ at most in the space at their ends.
fn line_places(text: &str, wanted: &str) -> Vec<Range<usize>> {
    let (lines, wanted_lines) =
        (Vec::from_iter(text.split_inclusive('\n')), Vec::from_iter(wanted.lines()));
    let offset = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
    let place = |run: &[&str]| {
        let is_alike =
            run.iter().zip(&wanted_lines).all(|(line, wanted)| line.trim() == wanted.trim());
        let last = *run.last().filter(|_| is_alike && !wanted.trim().is_empty())?;
        let last = if wanted.ends_with('\n') { last } else { last.trim_end_matches(['\r', '\n']) };
        Some(offset(run[0])..offset(last) + last.len())
    };
    lines.windows(wanted_lines.len().max(1)).filter_map(place).collect()
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// What goes in `place`. Lines that stay keep their bytes, and new ones take the line end and the
/// indentation that the file has there. `None` if that indentation cannot be told.
pub fn replacement(
    text: &str,
    place: &Range<usize>,
    old: &str,
    new: &str,
    likeness: Likeness,
) -> Option<String> {
    let [present, old, new] =
        [&text[place.clone()], old, new].map(|it| Vec::from_iter(it.split_inclusive('\n')));
    let is_crlf = |at: usize| match text[at..].find('\n') {
        Some(end) => text[..at + end].ends_with('\r'),
        None => text[..at].rfind('\n').is_some_and(|end| text[..end].ends_with('\r')),
    };
    let steps = old.iter().zip(&present).filter(|(old, _)| !old.trim().is_empty());
    let steps: Vec<_> =
        steps.map(|(old, present)| (indentation(old), indentation(present))).collect();
    let (mut replaced, mut at) = (String::new(), place.start);
    for change in TextDiff::from_slices(&old, &new).ops() {
        let were = present.get(change.old_range()).unwrap_or_default().concat();
        if change.tag() == DiffTag::Equal {
            replaced += &were;
        } else {
            let (mut starts, mut start) = (were.match_indices('\n').map(|(end, _)| end + 1), at);
            for line in &new[change.new_range()] {
                let is_moved = likeness == Likeness::Spacing && !line.trim().is_empty();
                let line = if is_moved { indented(line, &steps)? } else { (*line).to_owned() };
                replaced += &if is_crlf(start) { line.replace('\n', "\r\n") } else { line };
                start =
                    starts.next().filter(|next| *next < were.len()).map_or(start, |next| at + next);
            }
        }
        at += were.len();
    }
    Some(replaced)
}

/// `steps` has the model's indentation and the file's, for each line that matched.
fn indented(line: &str, steps: &[(&str, &str)]) -> Option<String> {
    let (written, present) =
        steps.iter().filter(|it| line.starts_with(it.0)).max_by_key(|it| it.0.len())?;
    let (deeper, is_clear) = (
        indentation(&line[written.len()..]),
        steps.iter().all(|it| it.0 != *written || it.1 == *present),
    );
    let is_mixed = !deeper.is_empty()
        && !present.is_empty()
        && deeper.contains('\t') != present.contains('\t');
    (is_clear && !is_mixed).then(|| format!("{present}{}", &line[written.len()..]))
}

impl Likeness {
    pub fn difference(self, present: &str, wanted: &str) -> String {
        let mut pairs = present.chars().filter(|c| *c != '\r').zip(wanted.chars());
        match pairs.find(|(present, wanted)| present != wanted) {
            _ if self == Self::Spacing => "indentation or trailing space".into(),
            Some((present, wanted)) => {
                format!(
                    "look-alike characters: U+{:04X} where you wrote U+{:04X}",
                    u32::from(present),
                    u32::from(wanted)
                )
            }
            None => "look-alike characters".into(),
        }
    }
}

/// The lines of the file that are most like the wanted ones, numbered as `read` does.
pub fn nearest(text: &str, wanted: &str) -> Option<String> {
    let short = |line: &str| line.trim()[..line.trim().floor_char_boundary(COMPARED.0)].to_owned();
    let (lines, wanted) = (
        Vec::from_iter(text.lines().take(COMPARED.1)),
        Vec::from_iter(wanted.lines().take(NEAREST_SHOWN)),
    );
    let (place, longest) =
        wanted.iter().map(|line| short(line)).enumerate().max_by_key(|(_, line)| line.len())?;
    let score = |at: usize| {
        let around = lines[at.saturating_sub(place)..].iter().zip(&wanted);
        let equal =
            around.filter(|(line, wanted)| line.trim() == wanted.trim() && line.trim().len() > 2);
        strsim::sorensen_dice(&short(lines[at]), &longest) + equal.count() as f64
    };
    let (best, _) = (0..lines.len())
        .map(|at| (at, score(at)))
        .filter(|it| it.1 > 0.5)
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    let shown = lines.iter().enumerate().skip(best.saturating_sub(place)).take(wanted.len());
    let shown = shown.map(|(at, line)| {
        format!("\n{}\t{}", at + 1, &line[..line.floor_char_boundary(COMPARED.0)])
    });
    Some(format!("The nearest lines are:{}", shown.collect::<String>()))
}
