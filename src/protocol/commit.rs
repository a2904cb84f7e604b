//! Getting work into the user's repository, and getting it to run there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{any_path, listed};

/// What a commit could take, as `git status` has it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Uncommitted {
    /// Absent while HEAD is detached.
    pub branch: Option<String>,
    pub files: Vec<UncommittedFile>,
    /// What the commit would conclude, such as `merge`. Then it takes all that is staged.
    pub operation: Option<String>,
    /// The message that git has prepared for that.
    pub prepared_message: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct UncommittedFile {
    /// From the repository's root.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub is_staged: bool,
    /// It differs from what is staged.
    pub is_edited: bool,
    pub is_new: bool,
    pub is_deleted: bool,
    pub is_unmerged: bool,
    /// Why a new file may not be meant for a commit.
    pub caution: Option<String>,
}

/// A file that goes into a commit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommitFile {
    /// From the repository's root.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// As it is in the index, without later edits.
    pub staged_only: bool,
}

/// Where an accept commits a result, instead of merging it into the files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NewBranch {
    pub name: String,
    /// Absent: made from the digest.
    #[serde(default)]
    pub message: Option<String>,
}

/// What must run in the checkout before a worktree's changes work there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Install {
    /// For the working folder.
    pub command: String,
    /// Those that the checkout lacks, as far as they are known.
    pub packages: Vec<String>,
    /// The changed files that need them.
    pub files: Vec<PathBuf>,
}

impl Install {
    /// What is needed, to follow the word "needs".
    pub fn lack(&self) -> String {
        match self.packages.is_empty() {
            true => format!("what {} now lists", listed(self.files.iter().map(|it| it.display()))),
            false => listed(self.packages.iter()),
        }
    }

    pub fn advice(&self) -> String {
        format!("needs {}, which an accept does not install: run `{}`", self.lack(), self.command)
    }
}
