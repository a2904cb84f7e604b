//! Recognises a digest's labels and its result, however a model has dressed them.

use crate::protocol::Outcome;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Result,
    Summary,
    Concerns,
    Blockers,
    Details,
    Tldr,
}

impl Part {
    /// In the order of the written form.
    pub const ALL: [Self; 6] =
        [Self::Result, Self::Summary, Self::Concerns, Self::Blockers, Self::Details, Self::Tldr];

    /// The label that agents are asked for.
    pub fn label(self) -> &'static str {
        self.names()[0]
    }

    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Result => &["RESULT", "FINAL RESULT", "STATUS", "OUTCOME"],
            Self::Summary => &["SUMMARY"],
            Self::Concerns => &["CONCERNS", "CONCERN(S)", "CONCERN"],
            Self::Blockers => &["BLOCKERS", "BLOCKER(S)", "BLOCKER"],
            Self::Details => &[
                "DETAILED RESPONSE",
                "DETAILED_RESPONSE",
                "DETAILED-RESPONSE",
                "DETAILEDRESPONSE",
                "DETAILED FINDINGS",
                "DETAILS",
            ],
            Self::Tldr => &["TL;DR", "TL; DR", "TL:DR", "TL/DR", "TL_DR", "TL DR", "TLDR"],
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let is_it = |part: &Self| part.names().iter().any(|it| it.eq_ignore_ascii_case(name));
        Self::ALL.into_iter().find(is_it)
    }
}

/// How surely some words are a label. Where a part has several, the surest wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// In the middle of a line, or in a code block.
    Buried,
    Synonym,
    Plain,
    /// A heading, bold or a tag.
    Dressed,
    Capitals,
}

#[derive(Debug, Clone, Copy)]
pub struct Label {
    pub part: Part,
    pub rank: Rank,
    /// Its length in bytes, with its decoration.
    pub len: usize,
}

/// The label that a line starts with.
pub fn label(line: &str) -> Option<Label> {
    let unnumbered = |text| {
        let rest = str::trim_start_matches(text, |c: char| c.is_ascii_digit());
        rest.strip_prefix(['.', ')']).unwrap_or(text)
    };
    let is_decoration = |c: char| !c.is_alphanumeric() && !"\\\"'/(".contains(c);
    let words =
        unnumbered(line.trim_start_matches(is_decoration)).trim_start_matches(is_decoration);
    let before = &line[..line.len() - words.len()];
    let names =
        Part::ALL.into_iter().flat_map(|part| part.names().iter().map(move |it| (part, *it)));
    names.into_iter().find_map(|(part, name)| {
        let spelt = words.get(..name.len()).filter(|it| it.eq_ignore_ascii_case(name))?;
        let body = after_separator(before, &words[name.len()..], spelt == name)?;
        let rank = match part {
            Part::Result | Part::Details if name != part.label() => Rank::Synonym,
            _ if spelt == name => Rank::Capitals,
            _ if before.contains(['#', '_', '<']) || before.contains("**") => Rank::Dressed,
            _ => Rank::Plain,
        };
        Some(Label { part, rank, len: line.len() - body.len() })
    })
}

/// What follows the punctuation that makes a word a label, if there is any.
fn after_separator<'a>(before: &str, after: &'a str, capitals: bool) -> Option<&'a str> {
    const EMPHASIS: [char; 3] = ['*', '_', '`'];
    let closer = [('<', '>'), ('[', ']'), ('|', '|')]
        .into_iter()
        .find(|(opener, _)| before.trim_end_matches(['*', ' ']).ends_with(*opener));
    let unwrapped = after.trim_start_matches(EMPHASIS);
    let (opened, closed) = (before.ends_with(EMPHASIS), unwrapped.len() < after.len());
    let rest = unwrapped.trim_start_matches([' ', '\t']);
    if let Some(body) = closer.and_then(|(_, closer)| rest.strip_prefix(closer)) {
        return (!body.starts_with('(')).then(|| body.strip_prefix(':').unwrap_or(body));
    }
    if let Some(body) = rest.strip_prefix([':', '：']).filter(|body| !body.starts_with(':')) {
        return Some(if opened && !closed { body.trim_start_matches(EMPHASIS) } else { body });
    }
    let dash = ["- ", "— ", "—", "– ", "-- "].into_iter().find_map(|dash| rest.strip_prefix(dash));
    let alone = rest.trim_matches(['#', '=', '-', ' ', '\r', '\n']).is_empty();
    let listed = matches!(before.trim(), "-" | "*" | "+");
    match dash {
        _ if alone => (!listed).then_some(""),
        Some(body) => (!listed).then_some(body),
        None if capitals => {
            let is_bare = before.is_empty() && after.starts_with(' ');
            rest.strip_prefix("= ").or((opened && closed || is_bare).then_some(rest))
        }
        None => None,
    }
}

/// The outcome that a text starts with, and the text after it.
pub fn outcome(text: &str) -> Option<(Outcome, &str)> {
    const WORDS: [(Outcome, &[&str]); 5] = [
        (Outcome::Partial, &["partial success", "partially successful", "partially complete"]),
        (Outcome::Partial, &["partial", "partially completed", "incomplete"]),
        (Outcome::Success, &["success", "successful", "succeeded"]),
        (Outcome::Blocked, &["blocked"]),
        (Outcome::Failed, &["failed", "failure", "fail", "unsuccessful"]),
    ];
    let words = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let known = WORDS.iter().flat_map(|(it, names)| names.iter().map(|name| (*it, *name)));
    let (outcome, rest) = known.chain([(Outcome::Unknown, "unknown")]).find_map(|(it, name)| {
        let rest =
            words.get(..name.len())?.eq_ignore_ascii_case(name).then(|| &words[name.len()..]);
        rest.filter(|rest| !rest.starts_with(char::is_alphanumeric)).map(|rest| (it, rest))
    })?;
    let rest = rest.trim_start_matches(['*', '_', '`', '"', '\'', ']', '.', '!', ' ']);
    // A copy of the template, `success | partial | …`, states nothing.
    let next = rest.strip_prefix(['|', '/']).or(rest.strip_prefix("or ")).map(str::trim_start);
    let is_outcome = |next: &str| Outcome::ALL.iter().any(|it| next.starts_with(it.as_str()));
    if next.is_some_and(|next| is_outcome(&next.to_lowercase())) || rest.starts_with('?') {
        return None;
    }
    Some((outcome, rest.trim_start_matches([',', ';', ':', '-', '—', '–', '|', ' '])))
}
