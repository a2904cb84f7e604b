//! The project's checks, as Outrider has run them on what would land.

use serde::{Deserialize, Serialize};

use super::{AgentId, Flag, FlagKind, Pick, Seq, first_line, words};

/// Stands for a call's id in the live output of checks.
pub const CHECK_OUTPUT: &str = "check";

words! {
    /// From best to worst.
    #[derive(PartialOrd, Ord)]
    CheckState {
        Passed = "passed",
        /// It fails without the change too, and shows no new failure.
        AlreadyFailing = "already_failing",
        Skipped = "skipped",
        /// It ran on other files than would land now.
        OutOfDate = "out_of_date",
        Failed = "failed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub state: CheckState,
    /// Absent if it did not run to its end.
    pub exit_code: Option<i32>,
    /// Or why it was skipped.
    pub output: String,
    /// The test runner's own, such as `12 passed, 3 skipped`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<String>,
}

impl Check {
    pub fn headline(&self) -> String {
        let outcome = match (self.state, self.exit_code) {
            (CheckState::Passed, _) => {
                self.counts.as_ref().map_or("passed".to_owned(), |it| format!("passed ({it})"))
            }
            (CheckState::Failed, Some(code)) => format!("failed with exit code {code}"),
            (CheckState::Failed, None) => "did not run to its end".to_owned(),
            (CheckState::AlreadyFailing, _) => "fails, as it does without the change".to_owned(),
            (CheckState::OutOfDate, _) => "is out of date".to_owned(),
            (CheckState::Skipped, _) => format!("was skipped: {}", first_line(&self.output, 400)),
        };
        format!("the check `{}` {outcome}", first_line(&self.command, 120))
    }
}

/// All the checks, on one state of the files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checked {
    pub checks: Vec<Check>,
    /// The snapshot that they ran on; empty if they did not run.
    pub tree: String,
    /// They did not, since the changes conflict with later edits. An accept tries again.
    pub conflicts: bool,
    /// The part of the changes that was in it, unless that was all.
    pub pick: Option<Pick>,
    /// The other results that were in it.
    pub together: Vec<AgentId>,
    /// `check_failed` and `tests_changed`.
    pub flags: Vec<Flag>,
    /// Whether the old tests and the new were tried apart, as far as there was a need.
    pub has_tried_tests: bool,
    /// `None` where that was not tried.
    pub tests_fail_without_change: Option<bool>,
    /// Why it was not, although it has new tests.
    pub not_tried: Option<String>,
    /// The result that they are for. Absent for one that is recorded after them.
    pub version: Option<Seq>,
}

impl Checked {
    pub fn skipped(commands: &[String], why: &str) -> Self {
        let skipped = |command: &String| Check {
            counts: None,
            command: command.clone(),
            state: CheckState::Skipped,
            exit_code: None,
            output: why.to_owned(),
        };
        Self { checks: commands.iter().map(skipped).collect(), ..Self::default() }
    }

    pub fn is_of(&self, commands: &[String]) -> bool {
        self.checks.iter().map(|check| &check.command).eq(commands)
    }

    /// That of its worst check.
    pub fn state(&self) -> CheckState {
        self.checks.iter().map(|check| check.state).max().unwrap_or(CheckState::Skipped)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.state == CheckState::Failed)
    }

    /// `flags`, with these in place of those of earlier checks.
    pub fn among(&self, flags: &[Flag]) -> Vec<Flag> {
        let is_other =
            |it: &&Flag| !matches!(it.kind, FlagKind::CheckFailed | FlagKind::TestsChanged);
        self.flags.iter().chain(flags.iter().filter(is_other)).cloned().collect()
    }

    /// Takes over what an earlier run found out about the same changes' tests.
    pub fn keep_tests_of(&mut self, earlier: &Self) {
        let changed = earlier.flags.iter().filter(|it| it.kind == FlagKind::TestsChanged);
        self.flags.extend(changed.cloned());
        self.has_tried_tests = earlier.has_tried_tests;
        self.tests_fail_without_change = earlier.tests_fail_without_change;
        self.not_tried.clone_from(&earlier.not_tried);
    }

    /// As it is shown once other files would land.
    pub fn outdated(&self) -> Self {
        let outdated = |it: &Check| Check { state: CheckState::OutOfDate, ..it.clone() };
        Self { checks: self.checks.iter().map(outdated).collect(), ..self.clone() }
    }

    /// What its new tests prove, if it has any.
    pub fn new_tests(&self) -> Option<String> {
        match self.tests_fail_without_change {
            Some(true) => Some("its tests fail without the change".into()),
            Some(false) => Some("its tests pass without the change too".into()),
            None => (self.not_tried.as_ref())
                .map(|why| format!("its tests were not tried without the change: {why}")),
        }
    }
}

/// Checks that have not ended yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checking {
    /// Otherwise they wait for their turn, or for the user's approval.
    pub is_running: bool,
    /// An accept waits for them.
    pub lands: bool,
}
