//! The places that a digest points to: do they exist, and did the agent see them?

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::digest::evidence::run::edits::Edit;
use crate::digest::evidence::run::matching::is_supported;
use crate::digest::evidence::run::search::squeezed;
use crate::digest::evidence::run::sighting::DISTINCT_LINE;
use crate::digest::evidence::run::trail::{Act, Origin, SeenFile, Trail};
use crate::digest::evidence::words::blocks::header;
use crate::digest::evidence::words::excuses::is_excused;
use crate::digest::evidence::words::place::Place;
use crate::digest::evidence::words::prose::{Prose, Sentence};
use crate::digest::evidence::words::quotes::quotes;
use crate::digest::evidence::{Case, Files, flag};
use crate::protocol::*;

/// Distinct places that are looked up for one digest, and files that one name may stand for.
const MOST_PLACES: usize = 2000;
const MOST_NAMESAKES: usize = 32;

#[derive(Default)]
pub struct Cited {
    pub flags: Vec<Flag>,
    pub citations: Vec<Citation>,
}

struct Content {
    bytes: Vec<u8>,
    lines: u32,
    fingerprint: u64,
}

struct Checker<'a> {
    case: &'a Case<'a>,
    trail: &'a Trail<'a>,
    files: &'a dyn Files,
    changed: HashMap<&'a Path, &'a FileChange>,
    /// What it wrote, even if it later put the file back.
    written: HashSet<&'a Path>,
    /// Its commands may have changed files, and there is no telling which.
    ran_unfollowed: bool,
    contents: HashMap<PathBuf, Option<Content>>,
}

/// A place as one file would answer it.
struct Finding {
    citation: Citation,
    flag: Option<Flag>,
}

pub fn check(case: &Case, prose: &Prose, trail: &Trail, files: &dyn Files) -> Cited {
    let mut changed = HashMap::new();
    for file in case.changes.iter().flat_map(|changes| &changes.files) {
        changed.extend(file.paths().map(|path| (path, file)));
    }
    let ran_unfollowed =
        trail.commands().any(|it| it.reverts || it.edits_source() && case.changes.is_none());
    let written = trail.acts.iter().filter_map(|act| match act {
        Act::Wrote(path) => Some(*path),
        Act::Ran(_) => None,
    });
    let written = written.collect();
    let mut checker =
        Checker { case, trail, files, changed, written, ran_unfollowed, contents: HashMap::new() };
    let sentences = || prose.sentences.iter();
    let places = || sentences().flat_map(|it| it.places().map(move |(_, place)| (it, *place)));
    let excused = places().filter(|(sentence, place)| is_excused(place, sentence, prose));
    let excused: HashSet<_> =
        excused.map(|(_, place)| (place.name(), place.lines.is_some())).collect();
    let is_excused = |place: &Place| {
        excused.contains(&(place.name(), true))
            || place.lines.is_none() && excused.contains(&(place.name(), false))
    };

    let (mut cited, mut known) = (Cited::default(), HashMap::new());
    let headers = sentences().filter_map(|it| Some((it, header(it)?)));
    for (sentence, place) in places().chain(headers) {
        if known.len() < MOST_PLACES && !known.contains_key(&place) {
            let finding = checker.find(&place, sentence, is_excused(&place));
            known.insert(place, finding.map(|finding| cited.add(finding)));
        }
    }
    for (place, quote) in quotes(prose) {
        let Some(&Some(at)) = known.get(&place) else { continue };
        let citation = &mut cited.citations[at];
        let content = checker.content(&citation.path).filter(|_| citation.fault.is_none());
        let Some(content) = content else { continue };
        if !is_supported(quote, &String::from_utf8_lossy(&content.bytes), trail) {
            citation.fault = Some(FlagKind::QuoteMismatch);
            let detail = format!(
                "`{}`, quoted from {place}, is in nothing that it saw",
                first_line(quote, 80)
            );
            cited.flags.push(flag(FlagKind::QuoteMismatch, detail));
        }
    }
    cited.drop_repeats();
    cited
}

impl Cited {
    fn add(&mut self, finding: Finding) -> usize {
        self.flags.extend(finding.flag);
        self.citations.push(finding.citation);
        self.citations.len() - 1
    }

    /// A file that is cited by line need not be listed once more as a whole.
    fn drop_repeats(&mut self) {
        let by_line = self.citations.iter().filter(|it| it.lines.is_some());
        let mut listed: HashSet<_> =
            by_line.map(|it| (it.path.clone(), None, it.fault.is_some())).collect();
        self.citations.retain(|it| listed.insert((it.path.clone(), it.lines, it.fault.is_some())));
    }
}

pub fn stale(path: &Path) -> Flag {
    flag(FlagKind::Stale, format!("{} has changed since it was read", path.display()))
}

impl Checker<'_> {
    fn content(&mut self, path: &Path) -> Option<&Content> {
        let load = || {
            let bytes = self.files.read(path)?;
            let unended = bytes.last().is_some_and(|&last| last != b'\n');
            let lines = memchr::memchr_iter(b'\n', &bytes).count() as u32 + u32::from(unended);
            Some(Content { lines, fingerprint: fingerprint(&bytes), bytes })
        };
        self.contents.entry(path.to_owned()).or_insert_with(load).as_ref()
    }

    /// The reading of a place that is kindest to the agent; `None` if it is no project file.
    fn find(&mut self, place: &Place, sentence: &Sentence, is_excused: bool) -> Option<Finding> {
        let written = place.relative(self.case.folders)?;
        let seen = self.trail.seen(written).take(MOST_NAMESAKES);
        let mut paths: Vec<_> = seen.map(|file| file.path.to_owned()).collect();
        // It may also start at the repository's root, at the project's name or at a diff's `b/`.
        let shorter = written.ancestors().filter_map(|start| written.strip_prefix(start).ok());
        let mut shorter = shorter.filter(|end| *end == written || end.components().count() > 1);
        let is_shortened = |end: &Path| {
            let start = written.ancestors().nth(end.components().count()).unwrap_or(end);
            start == "a" || start == "b" || self.case.folders.iter().any(|it| it.ends_with(start))
        };
        paths.extend(
            shorter.find(|end| is_shortened(end) && self.files.exists(end)).map(Path::to_owned),
        );
        if paths.is_empty() {
            if !place.is_surely_a_file() || self.changed.keys().any(|it| it.ends_with(written)) {
                return None;
            }
            paths = self.files.ending_in(written).filter(|all| all.len() <= MOST_NAMESAKES)?;
        }
        if paths.is_empty() {
            return self.missing(place, written).filter(|_| !is_excused);
        }
        let findings = paths.iter().filter_map(|path| self.examine(path, place, sentence));
        let best = findings.min_by_key(|it| (it.flag.is_some(), it.citation.seen_by.is_none()))?;
        (best.citation.path.is_relative()
            && (self.files.exists(&best.citation.path) || !is_excused))
            .then_some(best)
    }

    fn missing(&self, place: &Place, path: &Path) -> Option<Finding> {
        // It may be a file of a dependency, of another revision, or of a running program.
        let sources = [Origin::Output, Origin::Content, Origin::Relayed, Origin::Told];
        let is_known = match place.lines {
            Some(_) => {
                self.trail.find_path(path, &sources[..3]).is_some() || self.trail.was_given(place)
            }
            None => self.trail.find_path(path, &sources).is_some(),
        };
        let is_removal = |edit: &Edit| matches!(edit, Edit::Removed(it) if path.ends_with(it));
        let is_known = is_known || self.trail.commands().flat_map(|it| it.edits()).any(is_removal);
        let fault = Some(FlagKind::MissingFile);
        (!is_known).then(|| Finding {
            citation: Citation {
                path: path.to_owned(),
                lines: place.lines,
                fault,
                ..Citation::default()
            },
            flag: Some(flag(FlagKind::MissingFile, format!("{} does not exist", path.display()))),
        })
    }

    fn examine(&mut self, path: &Path, place: &Place, sentence: &Sentence) -> Option<Finding> {
        let (trail, change) = (self.trail, self.changed.get(path).copied());
        let seen = trail.seen(path).find(|file| file.path == path);
        let is_own_work = change.is_some() || self.written.contains(path) || self.ran_unfollowed;
        let exists = self.files.exists(path);
        let then = seen.and_then(|file| file.fingerprint).filter(|_| !is_own_work);
        let content = self.content(path);
        let shown = seen.map(|file| Some(file.call));
        let shown = shown.or_else(|| shown_elsewhere(path, place, content, trail));
        let unchanged = content.filter(|now| then.is_none_or(|then| then == now.fingerprint));
        let text = unchanged.map(|it| String::from_utf8_lossy(&it.bytes));
        let seen_by = match place.lines {
            Some(lines) => trail.call_that_showed(path, lines, text.as_deref()),
            None => shown.flatten(),
        };
        let mut citation = Citation {
            path: path.to_owned(),
            lines: place.lines,
            seen_by: seen_by.map(str::to_owned),
            fingerprint: content.filter(|_| shown.is_some()).map(|it| it.fingerprint),
            fault: None,
        };
        let place = Place { path: path.to_str()?, ..*place };
        let removed = change.map_or(0, |change| change.removed);
        let flag = match content {
            None if !exists && then.is_some() => Some(stale(path)),
            None => return exists.then_some(Finding { citation, flag: None }),
            Some(now) if then.is_some_and(|then| then != now.fingerprint) => Some(stale(path)),
            Some(now) if is_past_the_end(&place, now.lines + removed, seen, sentence, trail) => {
                let length = count(now.lines as usize, "line");
                Some(flag(FlagKind::BadLine, format!("{place} is past the end of its {length}")))
            }
            Some(_)
                if place.lines.is_some() && shown.is_none() && !is_own_work && !trail.has_gaps =>
            {
                Some(flag(FlagKind::UnreadFile, format!("{place} was never read")))
            }
            Some(_) => None,
        };
        citation.fault = flag.as_ref().map(|flag| flag.kind);
        Some(Finding { citation, flag })
    }
}

/// Whether something other than a file tool showed the file, and the call that did.
fn shown_elsewhere<'a>(
    path: &Path,
    place: &Place,
    content: Option<&Content>,
    trail: &Trail<'a>,
) -> Option<Option<&'a str>> {
    let by_name = trail.find_path(path, &[Origin::Output]);
    by_name.or_else(|| trail.find_path(path, &[Origin::Relayed, Origin::Told])).or_else(|| {
        // `cat src/*.rs` names no file, so look for the cited lines themselves.
        let (first, _) = place.lines?;
        let text = String::from_utf8_lossy(&content?.bytes);
        let lines = text.lines().skip(first as usize - 1).take(3).map(str::trim);
        let line = lines
            .max_by_key(|line| line.len())
            .filter(|line| squeezed(line).len() >= DISTINCT_LINE)?;
        trail.find(line, &[Origin::Output, Origin::Relayed, Origin::Told])
    })
}

fn is_past_the_end(
    place: &Place,
    length: u32,
    seen: Option<&SeenFile>,
    sentence: &Sentence,
    trail: &Trail,
) -> bool {
    let Some((first, last)) = place.lines else { return false };
    let length = length.max(seen.map_or(0, |file| file.last_line));
    let appends = first == length + 1 && sentence.has("add append insert after new");
    // Models round the end of a range up.
    let is_past = first > length && !appends || last > length + (length / 10).max(5);
    let says_so = sentence.has_pair("past beyond", "the") && sentence.has("end")
        || sentence.has("only") && sentence.has("lines long");
    let repeated = format!("{}:{first}", place.name());
    is_past
        && !says_so
        && trail.find(&repeated, &[Origin::Output, Origin::Told, Origin::Relayed]).is_none()
}
