//! Snapshots, worktrees and merges. Everything here blocks.
//!
//! A session has one private repository, which borrows the user's objects and never writes to
//! their `.git`. It records files byte for byte, with no filters and no conversion of line ends,
//! and treats a submodule as a plain folder. So what is shown is exactly what is applied.

mod apply;
mod changes;
mod dependencies;
mod disk;
mod journal;
mod rebase;
mod repo;
mod snapshot;
#[cfg(test)]
mod tests;
mod text;
mod variants;
mod worktree;

pub use apply::Conflict;
pub use changes::left_out;

pub use journal::Journal;
pub use repo::{Repo, Tree};
pub use worktree::Worktree;

/// The id of a git tree in the session's repository.
pub type TreeId = String;
