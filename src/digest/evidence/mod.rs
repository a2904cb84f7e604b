//! Compares a digest with what its agent really did, and with the files.
//!
//! A false alarm teaches users to ignore flags, so every rule here raises none when in doubt.

mod facts;
mod flags;
mod run;
#[cfg(test)]
mod tests;
mod words;

pub use run::counts::Counts;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::flags::{changes, citations, malformed, success, unlooked};
use self::run::request::Assignment;
use self::run::trail::Trail;
use self::words::prose::Prose;
use crate::protocol::*;

/// The flags of one kind that are spelled out; the rest are counted.
const SHOWN_OF_A_KIND: usize = 10;

/// The project's files, by their path from the agent's working folder.
pub trait Files {
    fn exists(&self, path: &Path) -> bool;
    /// `None` for a folder, or a file that is absent or too large.
    fn read(&self, path: &Path) -> Option<Vec<u8>>;
    /// The files whose path ends so; `None` if that cannot be told.
    fn ending_in(&self, end: &Path) -> Option<Vec<PathBuf>>;
}

pub struct Case<'a> {
    pub digest: &'a Digest,
    pub ending: Ending,
    /// A fork's share of its parent's transcript.
    pub inherited: &'a [Arc<Message>],
    /// Its own whole transcript, with what was compacted away.
    pub messages: &'a [Arc<Message>],
    /// How many of those belong to runs whose result was accepted.
    pub accepted_messages: usize,
    pub had_tools: bool,
    pub could_write: bool,
    /// Absent where they were not followed.
    pub changes: Option<&'a ChangeSet>,
    /// The absolute paths by which it may know its working folder.
    pub folders: &'a [PathBuf],
}

pub fn check(case: &Case, files: &dyn Files) -> (Vec<Flag>, Vec<Citation>, WorkFacts) {
    let (mut prose, trail) = (Prose::of(case.digest), Trail::of(case));
    let request = Assignment::of(&trail);
    prose.is_plan |= request.is_for_plan && !trail.tried_to_write();
    let cited = citations::check(case, &prose, &trail, files);
    let mut flags = Vec::from_iter(malformed::check(case, &prose));
    flags.extend(unlooked::check(case, &prose, &trail, &request, files));
    flags.extend(cited.flags);
    flags.extend(success::check(case, &prose, &trail));
    flags.extend(changes::check(case, &prose, &trail, &request, files));
    flags.extend(denied_calls(&trail));
    (shortened(flags), cited.citations, facts::facts(case, &trail))
}

/// Adds `stale` for the cited files that have changed since the report was made.
pub fn check_again(report: &mut Report, files: &dyn Files) {
    let own = report.changes.iter().filter(|it| !it.in_place).flat_map(|it| &it.files);
    let own: Vec<_> = own.map(|file| &file.path).collect();
    let mut flags = std::mem::take(&mut report.flags);
    for citation in report.citations.iter_mut().filter(|it| it.fault.is_none()) {
        let Some(then) = citation.fingerprint.filter(|_| !own.contains(&&citation.path)) else {
            continue;
        };
        if files.read(&citation.path).map(|bytes| fingerprint(&bytes)) != Some(then) {
            citation.fault = Some(FlagKind::Stale);
            let flag = citations::stale(&citation.path);
            if !flags.contains(&flag) {
                flags.push(flag);
            }
        }
    }
    report.flags = flags;
}

fn flag(kind: FlagKind, detail: impl Into<String>) -> Flag {
    Flag { kind, detail: detail.into() }
}

fn denied_calls(trail: &Trail) -> Option<Flag> {
    const LISTED: usize = 8;
    let calls = trail.denied.iter().take(LISTED);
    let calls: Vec<_> =
        calls.map(|it| first_line(&format!("{} {}", it.name, it.subject()), 80)).collect();
    let calls = calls.join("; ");
    let detail = match trail.denied.len() {
        0 => return None,
        1 => format!("a call was denied: {calls}"),
        all @ ..=LISTED => format!("{all} calls were denied: {calls}"),
        all => format!("{all} calls were denied, first: {calls}"),
    };
    Some(flag(FlagKind::DeniedCalls, detail))
}

fn shortened(flags: Vec<Flag>) -> Vec<Flag> {
    let mut short = Vec::new();
    for &kind in FlagKind::ALL {
        let mut known = std::collections::HashSet::new();
        let mut of_kind = flags.iter().filter(|it| it.kind == kind && known.insert(&it.detail));
        short.extend(of_kind.by_ref().take(SHOWN_OF_A_KIND).cloned());
        let more = of_kind.count();
        short.extend((more > 0).then(|| flag(kind, format!("and {more} more"))));
    }
    short
}
