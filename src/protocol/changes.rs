//! What a subagent changed in the files.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::is_default;

/// A frozen difference between two states of a tree: what is shown is what is applied.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeSet {
    /// The ids of two snapshots.
    pub base: String,
    pub head: String,
    /// Made in the checkout itself, so there is nothing to apply, only to revert.
    pub in_place: bool,
    pub files: Vec<FileChange>,
    /// Files that were written in place, but that no snapshot holds, such as ignored ones. They
    /// have no diff, and cannot be reverted.
    #[serde(with = "super::any_path")]
    pub ignored: Vec<PathBuf>,
    /// What was deleted or moved away in place, and no snapshot holds.
    #[serde(with = "super::any_path", skip_serializing_if = "is_default")]
    pub gone: Vec<PathBuf>,
    /// The user's staged or stashed work that it dropped in place, each with how to get it back.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped_from_git: Vec<String>,
    /// Why there may be more changes than these.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: Option<String>,
    /// The branch that the checkout was on when the work began; `HEAD` if it was on none.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// Where its worktree's git holds work that is not among these changes.
    #[serde(skip_serializing_if = "is_default")]
    pub left_in_git: Vec<String>,
    /// The permissions of the folders that it removed in place, where those were unusual.
    #[serde(skip_serializing_if = "is_default")]
    pub folders: Vec<(PathBuf, u32)>,
    /// What only its worktree has installed.
    #[serde(skip_serializing_if = "is_default")]
    pub installs: Vec<super::Install>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileChange {
    /// Relative to the agent's working folder.
    pub path: PathBuf,
    pub kind: ChangeKind,
    pub added: u32,
    pub removed: u32,
    pub binary: bool,
    /// The mode before and after, where it changed; before is 0 for a new link or program.
    pub mode: Option<(u32, u32)>,
    /// Outside the agent's write scope, and so left out unless picked.
    pub out_of_scope: bool,
    /// It conflicted when the work was moved on: it still has markers, or replaces the later edits.
    pub contested: bool,
    /// Before and after, where it was changed in place and either was unusual.
    #[serde(skip_serializing_if = "is_default")]
    pub permissions: [Option<u32>; 2],
    #[serde(skip_serializing_if = "is_default")]
    pub loss: Option<Loss>,
    #[serde(skip_serializing_if = "is_default")]
    pub misfit: Option<Misfit>,
}

/// Why a worktree's file would be wrong in the checkout, whose git is set up otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Misfit {
    /// It seems new, but replaces a committed file that a sparse checkout leaves out.
    OutsideSparse,
    /// It is as git stores it, such as an LFS pointer, and not as a filter would give it.
    Unfiltered,
    /// It has LF where the checkout has CRLF.
    LineEnds,
}

/// What a change would take from the user, although none of its agent's calls named the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// Work that was not committed.
    Uncommitted,
    /// The agent's git left the commit that it started from, and so this file changed.
    OtherCommit,
    /// One of so many deletions that most of the project goes.
    MostFiles,
}

impl FileChange {
    /// What is to be said of its mode.
    pub fn mode_remark(&self) -> Option<String> {
        let remark = match (self.mode, self.permissions) {
            (None, [Some(old), Some(new)]) if old != new => {
                return Some(format!("mode {old:o} → {new:o}"));
            }
            (None, _) => return None,
            (Some((_, 0o120000)), _) => "symbolic link",
            (Some((0o120000, _)), _) => "no longer a link",
            (Some((_, 0o100755)), _) => "executable",
            _ => "no longer executable",
        };
        Some(remark.to_owned())
    }

    /// What is to be said of it as a step from the present to the past.
    pub fn rewind_remark(&self) -> Option<String> {
        Some(match &self.kind {
            _ if self.contested => "overlaps an agent's change, which stays too".to_owned(),
            ChangeKind::Added => "comes back".to_owned(),
            ChangeKind::Deleted => "is removed".to_owned(),
            ChangeKind::Renamed { from } => format!("comes back from {}", from.display()),
            ChangeKind::Modified => return self.mode_remark(),
        })
    }

    /// Its name, and its earlier one if it had another.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let from = if let ChangeKind::Renamed { from } = &self.kind { Some(from) } else { None };
        [&self.path].into_iter().chain(from).map(PathBuf::as_path)
    }
}

/// `path` as seen from `folder`, with each `..` folded away.
pub fn folded(folder: &Path, path: &Path) -> PathBuf {
    let mut full = folder.to_owned();
    for part in path.components() {
        if part == Component::ParentDir { _ = full.pop() } else { full.push(part) }
    }
    full
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    #[default]
    Modified,
    Deleted,
    Renamed {
        from: PathBuf,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub change: FileChange,
    /// Empty for a binary file, or a change of name or mode alone.
    pub hunks: Vec<Hunk>,
    /// How its line ends changed, which the hunks cannot show.
    pub line_ends: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    /// The first line's number before and after, from 1.
    pub old_start: u32,
    pub new_start: u32,
    /// Without line ends.
    pub lines: Vec<(LineKind, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

/// The part of a [`ChangeSet`] that the user takes.
pub type Pick = Vec<PickedFile>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PickedFile {
    pub path: PathBuf,
    /// Positions in [`FileDiff::hunks`]; absent takes the whole file.
    pub hunks: Option<Vec<usize>>,
    /// The other hunks, for the parent to be told of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<HunkSize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct HunkSize {
    /// Of its first change, in the old file.
    pub line: u32,
    pub added: u32,
    pub removed: u32,
}

impl Hunk {
    pub fn size(&self) -> HunkSize {
        let number = |kind| self.lines.iter().filter(|line| line.0 == kind).count() as u32;
        let context = self.lines.iter().take_while(|line| line.0 == LineKind::Context).count();
        HunkSize {
            line: self.old_start + context as u32,
            added: number(LineKind::Added),
            removed: number(LineKind::Removed),
        }
    }
}
