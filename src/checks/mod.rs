//! Runs the project's checks on what would land, and says what happened. It knows no verdicts.

mod command;
mod failures;
mod scripts;
mod test_code;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use tokio::sync::OnceCell;

pub use command::Confined;

use crate::config::WorktreeSettings;
use crate::protocol::*;
use crate::workplace::{Candidate, Side, View, Workplaces};
use command::Ran;

/// The states of the files whose runs are remembered.
const STATES_KEPT: usize = 8;
const MOST_REMOVED_LINES: usize = 2000;
/// How many lines a flag quotes.
const LINES_QUOTED: usize = 6;

/// One for each command.
type Runs = Arc<Vec<Ran>>;

/// What the checks gave on recent states of the files, so that none is run twice as a baseline.
#[derive(Clone, Default)]
pub struct Baselines(Arc<Mutex<VecDeque<Baseline>>>);

/// A tree's id with the commands, and their runs on it.
type Baseline = (Vec<String>, Arc<OnceCell<Runs>>);

impl Baselines {
    fn of(&self, tree: &str, commands: &[String]) -> Arc<OnceCell<Runs>> {
        let key = [&[tree.to_owned()], commands].concat();
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known.iter().position(|(it, _)| *it == key).and_then(|at| known.remove(at));
        let (key, runs) = found.unwrap_or((key, Arc::default()));
        known.push_front((key, runs.clone()));
        known.truncate(STATES_KEPT);
        runs
    }
}

pub struct Checker {
    pub commands: Vec<String>,
    pub confined: Confined,
    /// How much of each command's output is kept.
    pub room: usize,
    pub places: Workplaces,
    /// Whose ignored files, such as dependencies, the checks get.
    pub destination: Place,
    pub worktree: WorktreeSettings,
    pub baselines: Baselines,
}

impl Checker {
    /// With `tries_tests`, a pass is followed by the old tests on the new code, and the reverse.
    pub async fn run(&self, candidate: Candidate, tries_tests: bool) -> Result<Checked> {
        let runs = self.run_on(&candidate.with, None).await?;
        _ = self.baselines.of(&candidate.with, &self.commands).set(runs.clone());
        let has_change = candidate.with != candidate.without;
        let baseline = match has_change && !runs.iter().all(Ran::passed) {
            true => Some(self.baseline(&candidate).await?),
            false => None,
        };
        let mut checked = Checked { tree: candidate.with.clone(), ..Checked::default() };
        for (at, (command, ran)) in self.commands.iter().zip(runs.iter()).enumerate() {
            let new = match &baseline {
                Some(baseline) => failures::new_in(ran, &baseline[at]),
                None => (!ran.passed()).then(Vec::new),
            };
            let state = match &new {
                Some(_) => CheckState::Failed,
                None if ran.passed() => CheckState::Passed,
                // It never got to the code, so it would let every change through.
                None if matches!(ran.exit_code, Some(126 | 127)) => CheckState::Skipped,
                None => CheckState::AlreadyFailing,
            };
            let (command, mut output) = (command.clone(), ran.excerpt(self.room));
            if state == CheckState::Skipped {
                let last = output.lines().last().unwrap_or_default();
                output = format!("a program that it needs cannot be run ({last})\n{output}");
            }
            let (exit_code, counts) = (ran.exit_code, ran.counts.clone());
            let check = Check { command, state, exit_code, output, counts };
            checked.flags.extend(new.map(|lines| Flag {
                kind: FlagKind::CheckFailed,
                detail: check.headline()
                    + &quoted(": ", lines.iter().map(|it| first_line(it, 160))),
            }));
            checked.checks.push(check);
        }
        if tries_tests && has_change && checked.state() <= CheckState::AlreadyFailing {
            self.try_tests(Arc::new(candidate), &runs, &mut checked).await?;
            checked.has_tried_tests = true;
        }
        Ok(checked)
    }

    async fn try_tests(
        &self,
        candidate: Arc<Candidate>,
        runs: &Runs,
        checked: &mut Checked,
    ) -> Result<()> {
        let (commands, folder) = (self.commands.clone(), self.places.folder(&self.destination));
        let shared = candidate.clone();
        let sort = move |_: &_| {
            let (files, scripts) = (&shared.files, scripts::run_by(&commands, &folder));
            let old = test_code::old_tests(files, &scripts)?;
            let touched = files.iter().filter(|file| old.touched.contains(&file.name));
            let removed = touched.map(test_code::restored_lines).collect::<Result<Vec<_>>>()?;
            Ok((old, removed.concat(), test_code::new_tests(files, &scripts)?))
        };
        let (old, removed, new) = self.places.clone().aside(sort).await?;

        if !old.touched.is_empty() {
            let tree = self.variant(&candidate, old.sides).await?;
            let old_runs = self.remembered(&tree, "With the tests as they were").await?;
            // Without its new files a runner may find no test, or too little coverage.
            let counts = !old.only_adds || old_runs.iter().any(failures::has_failing_tests);
            checked.flags.extend(self.new_failure(&old_runs, runs).filter(|_| counts).map(
                |(command, failing)| {
                    let files = listed(old.touched.iter().map(|it| it.display()));
                    let line = |it: &RemovedLine| {
                        format!("{}:{} `{}`", it.path.display(), it.line, it.text)
                    };
                    let detail = format!(
                        "`{}` fails with {files} as before{}{}",
                        first_line(command, 120),
                        quoted(": ", failing.iter().take(2).map(|it| first_line(it, 120))),
                        quoted(". It took out ", removed.iter().map(line)),
                    );
                    Flag { kind: FlagKind::TestsChanged, detail }
                },
            ));
        }

        let shared = listed(new.shared.iter().map(|it| it.display()));
        checked.not_tried = (!shared.is_empty()).then(|| format!("tests and code share {shared}"));
        if new.has_any
            && let tree = self.variant(&candidate, new.sides).await?
            && tree != candidate.with
        {
            let new_runs = self.remembered(&tree, "With the new tests alone").await?;
            let fail = !new_runs.iter().all(Ran::passed)
                && self.new_failure(&new_runs, &self.baseline(&candidate).await?).is_some();
            if !fail && !new_runs.iter().all(|ran| ran.passed() || failures::ran_tests(ran)) {
                checked.not_tried = Some("a check fails without them too".into());
            }
            if fail || checked.not_tried.is_none() {
                (checked.tests_fail_without_change, checked.not_tried) = (Some(fail), None);
            }
        }
        Ok(())
    }

    /// The first command that fails in `runs` as it does not in `others`, and the lines that show it.
    fn new_failure<'a>(&'a self, runs: &'a Runs, others: &Runs) -> Option<(&'a str, Vec<&'a str>)> {
        let mut all = self.commands.iter().zip(runs.iter().zip(others.iter()));
        all.find_map(|(command, (ran, other))| Some((&**command, failures::new_in(ran, other)?)))
    }

    async fn variant(&self, candidate: &Arc<Candidate>, sides: Vec<Side>) -> Result<String> {
        let candidate = candidate.clone();
        self.places.clone().aside(move |places| places.variant(&candidate, sides)).await
    }

    async fn baseline(&self, candidate: &Candidate) -> Result<Runs> {
        self.remembered(&candidate.without, "Without the change").await
    }

    async fn remembered(&self, tree: &str, title: &str) -> Result<Runs> {
        let runs = self.baselines.of(tree, &self.commands);
        runs.get_or_try_init(|| self.run_on(tree, Some(title))).await.cloned()
    }

    /// Each state gets a new copy, so that nothing built from one is taken for another's.
    async fn run_on(&self, tree: &str, title: Option<&str>) -> Result<Runs> {
        title.into_iter().for_each(|title| self.confined.show(format!("\n{title}:\n")));
        let (tree, source) = (tree.to_owned(), self.destination.clone());
        let (home, settings) = (self.places.throwaway_home(), self.worktree.clone());
        let folder = home.clone();
        let make = move |places: &Workplaces| places.throwaway(&folder, &tree, &source, &settings);
        let runs = match self.places.clone().aside(make).await {
            Ok(view) => self.run_in(&view).await,
            Err(error) => Err(error.context("the files could not be copied for them")),
        };
        // What is left is in the trash, which the next engine empties.
        _ = self.places.clone().aside(move |places| places.discard(&home)).await;
        runs
    }

    async fn run_in(&self, view: &View) -> Result<Runs> {
        if let Some(setup) = &self.worktree.setup {
            let mut online = Confined { env: Vec::new(), ..self.confined.clone() };
            online.limits.network = true;
            let ran = self.run_one(&online, setup, &view.at_root()).await?;
            ensure!(ran.passed(), "worktree.setup failed:\n{}", ran.excerpt(1200));
        }
        let mut runs = Vec::new();
        for command in &self.commands {
            runs.push(self.run_one(&self.confined, command, view).await?);
        }
        Ok(Arc::new(runs))
    }

    async fn run_one(&self, confined: &Confined, command: &str, view: &View) -> Result<Ran> {
        confined.show(format!("$ {}\n", first_line(command, 200)));
        let ran = confined.run(command, view, Access::Write).await;
        ensure!(!confined.cancel.is_cancelled(), "they were stopped");
        ran.with_context(|| format!("`{}` could not be started", first_line(command, 120)))
    }
}

/// Whether a check that has failed shows no more than it did that earlier time.
pub fn fails_as_before(check: &Check, earlier: &Check) -> bool {
    let ran = |it: &Check| Ran {
        exit_code: it.exit_code.or(Some(-1)),
        output: it.output.clone(),
        is_whole: true,
        counts: None,
    };
    check.command == earlier.command && failures::new_in(&ran(check), &ran(earlier)).is_none()
}

/// What these changes took out of tests that were there.
pub fn removed_test_lines(places: &Workplaces, changes: &ChangeSet) -> Result<Vec<RemovedLine>> {
    let may_have = |file: &FileChange| {
        !file.binary
            && file.removed > 0
            && file.paths().last().is_some_and(test_code::may_hold_tests)
    };
    let mut removed = Vec::new();
    if changes.files.iter().any(may_have) {
        for file in places.changed_files(changes, may_have)? {
            removed.extend(test_code::removed_lines(&file)?);
        }
    }
    removed.truncate(MOST_REMOVED_LINES);
    Ok(removed)
}

/// The first few after `lead_in`, or nothing if there are none.
fn quoted(lead_in: &str, mut lines: impl Iterator<Item = String>) -> String {
    let shown: Vec<_> = lines.by_ref().take(LINES_QUOTED).collect();
    match lines.count() {
        _ if shown.is_empty() => String::new(),
        0 => format!("{lead_in}{}", shown.join("; ")),
        more => format!("{lead_in}{}; and {more} more", shown.join("; ")),
    }
}
