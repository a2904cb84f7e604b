//! What goes into a subagent and what comes back: briefs, digests and the evidence check. No I/O.

mod brief;
mod diff;
mod evidence;
mod findings;
mod markdown;
mod parse;
mod write;

pub use brief::brief;
pub use diff::unified_diff;
pub use evidence::{Case, Counts, Files, check, check_again};
pub use findings::findings;
pub use parse::parse;
pub use write::{describe, for_parent, written};
