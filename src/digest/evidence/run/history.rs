//! An agent's commands and its lasting edits, in their order.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::commands::{Command, Work};
use super::edits::{Edit, is_scratch_script};
use super::scope::{Scope, normal};
use super::trail::Act;
use crate::digest::evidence::Case;
use crate::digest::evidence::words::place::agree;

/// How many later commands are searched for a rerun, which keeps that linear.
const FURTHEST_RERUN: usize = 500;

pub enum Moment<'a> {
    /// The file, if that can be told.
    Edited(Option<&'a Path>),
    Ran(&'a Command<'a>),
}

pub struct History<'a> {
    pub moments: Vec<Moment<'a>>,
    /// The names of the files that it wrote only for the moment, without their endings.
    scratch: HashSet<String>,
}

impl<'a> History<'a> {
    pub fn of(case: &Case, acts: &'a [Act<'a>]) -> Self {
        let lasting = Lasting::of(case, acts);
        let edited = |edit: &'a Edit| match edit {
            Edit::Wrote(path) | Edit::Removed(path) => {
                lasting.has(path.as_ref()).then_some(Moment::Edited(Some(path.as_ref())))
            }
            Edit::Unnamed => Some(Moment::Edited(None)),
        };
        let mut moments = Vec::new();
        for act in acts {
            match act {
                Act::Wrote(path) => {
                    moments.extend(lasting.has(path).then_some(Moment::Edited(Some(path))))
                }
                Act::Ran(command) => {
                    moments.extend(command.early_edits.iter().filter_map(edited));
                    moments.push(Moment::Ran(command));
                    moments.extend(command.late_edits.iter().filter_map(edited));
                }
            }
        }
        let scratch = acts.iter().flat_map(Act::written).filter(|path| {
            !lasting.is_inside(path)
                || lasting.is_removed(path) && !lasting.has(path)
                || is_scratch_script(path)
        });
        let stem = |path: &Path| Some(normal(path.file_stem()?.to_str()?));
        Self { moments, scratch: scratch.filter_map(stem).collect() }
    }

    pub fn commands(&self) -> Vec<&'a Command<'a>> {
        commands(&self.moments)
    }

    /// Whether it ran only files that the agent wrote for the moment.
    pub fn is_scratch(&self, command: &Command) -> bool {
        let is_scratch = |scope: &Scope| {
            let mut parts = scope.parts.iter().chain(&scope.names).flat_map(|it| it.split('/'));
            parts.any(|it| self.scratch.contains(it))
        };
        command.main_scopes().next().is_some() && command.main_scopes().all(is_scratch)
    }

    /// Whether the same tests failed just as often on the other side of a stash or a revert.
    pub fn fails_without_change(&self, command: &Command) -> bool {
        let is_same = |it: &&Command| {
            it.counts.failures() == command.counts.failures()
                && it.main_scopes().eq(command.main_scopes())
        };
        let all = self.commands();
        let (first, last) = (all.iter().position(is_same), all.iter().rposition(is_same));
        first.zip(last).is_some_and(|(first, last)| {
            first < last && all[first..=last].iter().any(|it| it.reverts)
        })
    }

    /// The commands after the last edit that `counts`.
    pub fn since_edit(&self, counts: impl Fn(Option<&Path>) -> bool) -> Vec<&'a Command<'a>> {
        let is_edit = |it: &Moment| matches!(it, Moment::Edited(path) if counts(*path));
        commands(&self.moments[self.moments.iter().rposition(is_edit).unwrap_or(0)..])
    }

    /// The commands that failed or timed out, and that no later one ran again.
    pub fn open_failures(&self) -> Vec<&'a Command<'a>> {
        let all = self.commands();
        let is_open = |(at, command): &(usize, &&Command)| {
            let later = &all[at + 1..all.len().min(at + FURTHEST_RERUN)];
            // What only looks at files fails whenever it finds nothing.
            let is_failure = command.exit_code().is_none() && !command.is_unknown()
                || !command.scopes.is_empty() && command.failed();
            is_failure && !command.is_on_old_code && !is_run_again(command, later)
        };
        all.iter().enumerate().filter(is_open).map(|(_, command)| *command).collect()
    }
}

fn commands<'a>(moments: &[Moment<'a>]) -> Vec<&'a Command<'a>> {
    let command = |moment: &Moment<'a>| match moment {
        Moment::Ran(command) => Some(*command),
        Moment::Edited(_) => None,
    };
    moments.iter().filter_map(command).collect()
}

fn is_run_again(command: &Command, later: &[&Command]) -> bool {
    let later = || later.iter().filter(|it| !it.is_on_old_code);
    let is_covered = |scope| later().flat_map(|it| &it.scopes).any(|it| it.covers(scope));
    let is_included = |test| later().flat_map(|it| &it.scopes).any(|it| it.includes(test));
    let mut failed_tests = command.failed_tests().peekable();
    let is_tests = |it: &Command| it.work == Some(Work::Tests);
    if command.scopes.is_empty() {
        return later().any(|it| it.line == command.line);
    }
    command.main_scopes().all(is_covered)
        || failed_tests.peek().is_some() && failed_tests.all(is_included)
        || command.did_not_start() && is_tests(command) && later().any(|it| is_tests(it))
}

/// Tells the project's files from scratch files, and from those outside it.
struct Lasting<'a> {
    case: &'a Case<'a>,
    /// The files in the diff and the folders above them, by their names.
    changed: HashMap<&'a OsStr, HashSet<&'a Path>>,
    removed: Vec<&'a Path>,
}

impl<'a> Lasting<'a> {
    fn of(case: &'a Case, acts: &'a [Act]) -> Self {
        let files = case.changes.iter().flat_map(|it| &it.files).flat_map(|it| it.paths());
        let mut removed = Vec::new();
        for act in acts {
            let Act::Ran(command) = act else { continue };
            removed.extend(command.edits().filter_map(|edit| match edit {
                Edit::Removed(path) => Some(Path::new(path)),
                _ => None,
            }));
        }
        let mut changed = HashMap::<_, HashSet<_>>::new();
        for path in files.flat_map(Path::ancestors) {
            changed.entry(path.file_name().unwrap_or_default()).or_default().insert(path);
        }
        Self { case, changed, removed }
    }

    fn is_inside(&self, path: &Path) -> bool {
        path.is_relative() || self.case.folders.iter().any(|it| path.starts_with(it))
    }

    fn is_removed(&self, path: &Path) -> bool {
        self.removed.iter().any(|it| agree(it, path) || path.starts_with(it))
    }

    fn has(&self, path: &Path) -> bool {
        let inside = self.case.folders.iter().find_map(|it| path.strip_prefix(it).ok());
        // After a `cd`, only a path's end is sure.
        let end: PathBuf =
            inside.unwrap_or(path).iter().filter(|it| *it != "." && *it != "..").collect();
        let namesakes = end.file_name().and_then(|name| self.changed.get(name));
        self.is_inside(path)
            && match self.case.changes {
                Some(_) => namesakes.into_iter().flatten().any(|it| it.ends_with(&end)),
                None => self.case.could_write && !self.is_removed(path),
            }
    }
}
