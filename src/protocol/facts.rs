//! What Outrider has seen of a subagent's work, whatever its digest says.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{count, first_line, listed};

const COMMANDS_SHOWN: usize = 3;
const FILES_SHOWN: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkFacts {
    /// All its commands, if it edited nothing.
    pub commands_since_edit: Vec<CommandFact>,
    /// Failures and timeouts that were never run again.
    pub open_failures: Vec<CommandFact>,
    pub new_files: Vec<PathBuf>,
    pub removed_test_lines: Vec<RemovedLine>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandFact {
    pub command: String,
    /// Absent if it did not run to its end.
    pub exit_code: Option<i32>,
    /// In the test runner's own words, such as `12 passed, 1 failed`.
    pub counts: Option<String>,
    /// It ran only some of the tests.
    pub subset: bool,
    /// An external agent ran it, and gave no exit code.
    #[serde(skip_serializing_if = "super::is_default")]
    pub unknown: bool,
}

/// A line that a test had before the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemovedLine {
    pub path: PathBuf,
    pub line: u32,
    pub text: String,
}

impl WorkFacts {
    /// A sentence for each fact, with whether it deserves attention.
    pub fn lines(&self, has_changes: bool) -> Vec<(String, bool)> {
        let when = if has_changes { " since its last edit" } else { "" };
        let mut lines = match &self.commands_since_edit[..] {
            [] => vec![(format!("nothing was run{when}"), has_changes)],
            all => {
                // Test runs say most, and the latest are those that count.
                let (tests, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.is_test_run());
                let shown = tests.iter().rev().chain(others.iter().rev()).take(COMMANDS_SHOWN);
                let shown: Vec<_> = shown.collect();
                let kept = all.iter().filter(|it| shown.iter().any(|own| std::ptr::eq(**own, *it)));
                let mut lines: Vec<_> =
                    kept.map(|it| (format!("ran{when}: {it}"), it.subset)).collect();
                let more = all.len() - lines.len();
                lines.extend(
                    (more > 0).then(|| (format!("and {} more", count(more, "command")), false)),
                );
                lines
            }
        };
        let failures = self.open_failures.iter().rev().take(COMMANDS_SHOWN).rev();
        lines.extend(failures.map(|it| (format!("never run again: {it}"), true)));
        if !self.new_files.is_empty() {
            let names = listed(self.new_files.iter().map(|it| it.display()));
            lines.push((format!("new: {names}"), false));
        }
        for file in self.removed_test_lines.chunk_by(|a, b| a.path == b.path).take(FILES_SHOWN) {
            let (number, path) = (count(file.len(), "line"), file[0].path.display());
            lines.push((format!("took {number} out of existing tests in {path}"), true));
        }
        lines
    }
}

impl CommandFact {
    fn is_test_run(&self) -> bool {
        self.counts.is_some() || self.subset
    }
}

pub fn command_end(exit_code: Option<i32>, is_unknown: bool) -> String {
    match exit_code {
        Some(code) => format!("exit {code}"),
        None if is_unknown => "exit code unknown".into(),
        None => "not run to its end".into(),
    }
}

impl fmt::Display for CommandFact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = command_end(self.exit_code, self.unknown);
        let subset = self.subset.then(|| "only some tests".to_owned());
        let notes: Vec<_> = [end].into_iter().chain(self.counts.clone()).chain(subset).collect();
        write!(f, "`{}` ({})", first_line(&self.command, 80), notes.join("; "))
    }
}
