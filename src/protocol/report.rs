//! What a subagent brings back, what the evidence check makes of it, and the user's verdict.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::*;

/// One version of a subagent's result.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub digest: Digest,
    pub ending: Ending,
    pub flags: Vec<Flag>,
    pub citations: Vec<Citation>,
    pub changes: Option<ChangeSet>,
    /// What its pipeline step's gate made of this version.
    pub gate: Option<Arc<GateRun>>,
    /// Absent in a report of release 1.
    pub facts: Option<WorkFacts>,
    /// The latest run of the project's checks on its changes.
    pub checked: Option<Arc<Checked>>,
}

impl Report {
    pub fn adopt(&mut self, checked: Arc<Checked>) {
        (self.flags, self.checked) = (checked.among(&self.flags), Some(checked));
    }

    pub fn changes_files(&self) -> bool {
        self.changes.as_ref().is_some_and(|changes| !changes.files.is_empty())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    pub result: Outcome,
    pub tldr: String,
    pub summary: String,
    pub concerns: String,
    pub blockers: String,
    /// Also everything that stood under no label.
    pub details: String,
}

words! {
    /// The result that a digest states.
    #[derive(Default)]
    Outcome {
        Success = "success",
        Partial = "partial",
        Blocked = "blocked",
        Failed = "failed",
        #[default]
        Unknown = "unknown",
    }
}

/// How a subagent's run really ended, whatever its digest says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Finished,
    /// Stopped early, with one last reply to sum up.
    WrappedUp,
    /// Its last reply kept running into the output limit.
    CutOff,
    Cancelled,
    Failed,
}

impl Ending {
    /// Of an agent whose result needs no more verdict.
    pub fn status(self) -> Status {
        match self {
            Self::Failed => Status::Failed,
            Self::Cancelled => Status::Cancelled,
            Self::Finished | Self::WrappedUp | Self::CutOff => Status::Done,
        }
    }

    /// Whether the model had the last word.
    pub fn has_digest(self) -> bool {
        self.status() == Status::Done
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    pub kind: FlagKind,
    pub detail: String,
}

words! {
    FlagKind {
        NoToolCalls = "no_tool_calls",
        MissingFile = "missing_file",
        BadLine = "bad_line",
        UnreadFile = "unread_file",
        QuoteMismatch = "quote_mismatch",
        UnsupportedSuccess = "unsupported_success",
        ClaimedChangeMissing = "claimed_change_missing",
        UnreportedChange = "unreported_change",
        DeniedCalls = "denied_calls",
        Stale = "stale",
        Malformed = "malformed",
        CheckFailed = "check_failed",
        TestsChanged = "tests_changed",
    }
}

/// A place in a project file that a digest points to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Citation {
    /// Relative to the agent's working folder.
    #[serde(with = "super::any_path")]
    pub path: PathBuf,
    /// First and last, from 1.
    pub lines: Option<(u32, u32)>,
    /// The id of the tool call that showed this file to the agent.
    pub seen_by: Option<String>,
    /// The file's fingerprint when the agent last saw it whole.
    pub fingerprint: Option<u64>,
    /// The flag that this citation raised.
    pub fault: Option<FlagKind>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Accept {
        /// The digest's text as the user rewrote it.
        edited: Option<String>,
        /// Absent takes every change inside the write scope.
        pick: Option<Pick>,
        /// For whoever gets the result.
        #[serde(default, skip_serializing_if = "is_default")]
        comments: Vec<Comment>,
        #[serde(default, skip_serializing_if = "is_default")]
        branch: Option<NewBranch>,
    },
    SendBack {
        note: String,
        comments: Vec<Comment>,
    },
    Reject {
        reason: String,
        /// Also take back the edits that it made in place.
        revert: bool,
    },
}

impl Verdict {
    pub const ACCEPT: Self =
        Self::Accept { edited: None, pick: None, comments: Vec::new(), branch: None };

    /// Where an accept commits the changes, in the place of the user's files.
    pub fn branch(&self) -> Option<&NewBranch> {
        if let Self::Accept { branch, .. } = self { branch.as_ref() } else { None }
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Accept { .. } => "accepted",
            Self::SendBack { .. } => "sent_back",
            Self::Reject { .. } => "rejected",
        }
    }
}

/// The user's remark on a line of a diff.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    #[serde(with = "super::any_path")]
    pub path: PathBuf,
    pub line: u32,
    /// The line's text.
    pub code: String,
    pub text: String,
}

/// As a model reads them, each after an empty line.
pub fn quoted(comments: &[Comment]) -> String {
    let quote = |Comment { path, line, code, text }: &Comment| {
        format!("\n\nOn {}:{line}, `{}`: {text}", path.display(), first_line(code, 400))
    };
    comments.iter().map(quote).collect()
}

/// All that the user needs to judge one version of a result.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// The event that holds this version; a verdict names it.
    pub version: Seq,
    /// Every version, oldest first.
    pub versions: Vec<Seq>,
    pub brief: String,
    /// Why it is held, where that is more than the policy.
    pub reason: Option<String>,
    /// With `stale`, and whether its checks are out of date, looked at again just now.
    pub report: Report,
    /// The digest in its written form, for the user to edit or copy.
    pub text: String,
    pub commands: Vec<CommandRun>,
    #[serde(with = "super::any_path")]
    pub files_read: Vec<PathBuf>,
    pub diff: Vec<FileDiff>,
    /// Files that another unjudged result changes too.
    pub overlaps: Vec<(super::AgentId, PathBuf)>,
    /// Files on which an accept would stop now, since they have changed in the same places.
    #[serde(default)]
    pub conflicts: Vec<PathBuf>,
    /// Where it worked: citations are relative to this.
    #[serde(with = "super::any_path")]
    pub folder: PathBuf,
    /// The private folder around its worktree, from which a shell is opened in that.
    #[serde(default, with = "super::any_path")]
    pub worktree: Option<PathBuf>,
    /// Present if the user sent the version before this one back.
    #[serde(default)]
    pub revision: Option<Revision>,
    #[serde(default)]
    pub second_opinion: Option<SecondOpinion>,
}

impl Review {
    /// What a send-back says if the user adds nothing. Absent if nothing speaks against the result.
    pub fn objection(&self) -> Option<String> {
        let files = listed(self.conflicts.iter().map(|path| path.display()));
        let obstacle = match &self.reason {
            _ if !self.conflicts.is_empty() => {
                Some(format!("It conflicts with later edits in {files}: redo it on top of them."))
            }
            reason => reason.as_ref().map(|it| format!("Outrider held it, and told me: {it}.")),
        };
        let failures = self.report.checked.iter().flat_map(|checked| checked.failures());
        let failures = failures.map(|it| format!("The check `{}` fails with it.", it.command));
        let findings = self.second_opinion.iter().map(|_| "Deal with the findings.".to_owned());
        obstacle.into_iter().chain(failures).chain(findings).reduce(|all, more| all + " " + &more)
    }
}

/// What the user asked for with a send-back, and what came of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub note: String,
    pub comments: Vec<Comment>,
    /// From the version that was sent back to this one, or why that cannot be shown.
    pub diff: Result<Vec<FileDiff>, String>,
}

/// One version of one subagent's result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub agent: AgentId,
    pub version: Seq,
}

/// What a reviewer made of a result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SecondOpinion {
    pub reviewer: AgentId,
    pub tldr: String,
    /// Those of the reviewer's own digest.
    pub flags: Vec<Flag>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The file and the line of the diff that it is about, if it names one.
    pub place: Option<(PathBuf, u32)>,
    /// As Markdown.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandRun {
    pub command: String,
    /// Absent if it was denied, timed out or cancelled.
    pub exit_code: Option<i32>,
    /// Or else an external agent gave none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unknown: bool,
}
