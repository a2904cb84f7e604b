//! What the transcript shows of an agent's work, whatever its digest says.

use super::Case;
use super::run::commands::Command;
use super::run::history::History;
use super::run::trail::Trail;
use crate::protocol::{CommandFact, WorkFacts};

/// Of each list, the latest are kept.
const MOST_COMMANDS: usize = 50;
const LONGEST_COMMAND: usize = 1000;

/// Fills in what was run. The rest comes from the diff and the checks.
pub fn facts(case: &Case, trail: &Trail) -> WorkFacts {
    let history = History::of(case, &trail.acts[trail.first_new_act..]);
    WorkFacts {
        commands_since_edit: told(&history.since_edit(|_| true)),
        open_failures: told(&history.open_failures()),
        ..WorkFacts::default()
    }
}

fn told(commands: &[&Command]) -> Vec<CommandFact> {
    let fact = |command: &&Command| {
        let (start, rest) =
            command.line.split_at(command.line.floor_char_boundary(LONGEST_COMMAND));
        CommandFact {
            command: format!("{start}{}", if rest.is_empty() { "" } else { "…" }),
            exit_code: command.exit_code(),
            counts: command.counts.text(),
            subset: command.is_subset(),
            unknown: command.is_unknown(),
        }
    };
    commands[commands.len().saturating_sub(MOST_COMMANDS)..].iter().map(fact).collect()
}
