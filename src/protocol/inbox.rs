//! What agents and the engine ask of the user.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Install, words};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Approval(Approval),
    /// Answered by [`Answer::Text`], whether one of the options or not.
    Question {
        question: String,
        options: Vec<String>,
    },
    /// The parent's plan is ready. [`Answer::Approve`] leaves plan mode and sets it to work.
    Plan,
    /// The project's own files that can run code or redirect a key.
    Trust(Vec<TrustItem>),
    /// Whether to start hooks and servers that were installed for another tool.
    Borrow(Vec<TrustItem>),
    /// What a background agent was refused. [`Answer::Approve`] allows it, and has it carry on.
    Denied(Approval),
    /// What accepted changes need. [`Answer::Approve`] runs it as the user's own command.
    Install(Install),
}

impl Ask {
    /// Whether nothing waits for the answer.
    pub fn is_offer(&self) -> bool {
        matches!(self, Self::Denied(_) | Self::Install(_))
    }

    pub fn approval(&self) -> Option<&Approval> {
        if let Self::Approval(it) | Self::Denied(it) = self { Some(it) } else { None }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    pub tool: String,
    /// The exact command, path or URL.
    pub subject: String,
    /// A unified diff, for a write.
    pub diff: Option<String>,
    /// Why it needs approval, and what approving allows.
    pub why: String,
    /// The rules that a lasting approval adds. If there are none, it can only be approved once.
    pub rules: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrustItem {
    #[serde(with = "super::any_path")]
    pub path: PathBuf,
    /// The part of that file that needs trust.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Approve(Lasting),
    /// With the reason that the agent gets.
    Deny(String),
    Text(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lasting {
    Once,
    Session,
    Project,
}

/// A line of `/permissions`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedRule {
    pub kind: RuleKind,
    pub text: String,
    pub origin: RuleOrigin,
}

words! {
    RuleKind {
        Deny = "deny",
        Ask = "ask",
        Allow = "allow",
        /// One that `/add-dir` has opened.
        Folder = "folder",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleOrigin {
    Session,
    /// Approved always in this project.
    Project,
    UserSettings,
    Flag,
    /// A file that Outrider does not write, since a team or another tool shares it.
    File(#[serde(with = "super::any_path")] PathBuf),
}
