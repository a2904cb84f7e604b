//! Asking the user once for a command of the project's, and remembering the answer.

use anyhow::Result;

use super::Resources;
use super::project_command::ProjectCommand;
use crate::config::{self, Paths};
use crate::protocol::{Answer, Ask};

const OFFER: &str = "Check each change with this command before you review it? It runs confined, on a \
                     copy of your files that has their dependencies, but no other ignored ones. `review.checks` in config.toml overrides your answer.";
const NO_CHECKS: &str = "No checks";

pub enum Question {
    /// A pipeline of this name and input may wait for it.
    Command(ProjectCommand, Option<(String, String)>),
    /// Whether to check changes with this guess.
    Checks(String),
}

impl Question {
    pub fn ask(&self, paths: &Paths) -> Ask {
        let (question, options) = match self {
            Self::Command(command, pipeline) => {
                let word = command.word();
                let users = if pipeline.is_some() { "Pipelines' gates" } else { "Checks" };
                let question = format!(
                    "Which command is this project's {word} command? {users} will run it, confined."
                );
                (question, command.detect(&paths.cwd).into_iter().collect())
            }
            Self::Checks(guess) => (OFFER.into(), vec![guess.clone(), NO_CHECKS.into()]),
        };
        Ask::Question { question, options }
    }

    /// False if the answer names no command, and there is nothing to remember.
    pub fn remember(&self, paths: &Paths, answer: &Answer) -> Result<bool> {
        let text = if let Answer::Text(text) = answer { text.trim() } else { "" };
        let declines =
            ["", "n", "no", "none", NO_CHECKS].iter().any(|it| it.eq_ignore_ascii_case(text));
        let agrees = ["y", "yes"].iter().any(|it| it.eq_ignore_ascii_case(text));
        match self {
            Self::Command(..) if text.is_empty() => return Ok(false),
            Self::Command(command, _) => config::save_command(paths, command.word(), text)?,
            Self::Checks(_) if declines => config::save_checks(paths, None)?,
            Self::Checks(guess) => {
                config::save_checks(paths, Some(if agrees { guess } else { text }))?
            }
        }
        Ok(true)
    }
}

impl Resources {
    /// What to ask before a writer's first result, unless this engine has asked it.
    pub fn question_about(&mut self, checks: &[String]) -> Option<Question> {
        if std::mem::replace(&mut self.has_asked_for_checks, true) {
            return None;
        }
        let (settings, test) = (&self.setup.settings, ProjectCommand::Test);
        match ProjectCommand::left_in(checks) {
            Some(command) => Some(Question::Command(command, None)),
            None if !checks.is_empty() || settings.review.checks.is_some() => None,
            None => test
                .configured(settings)
                .or_else(|| test.detect(&self.setup.paths.cwd))
                .map(Question::Checks),
        }
    }
}
