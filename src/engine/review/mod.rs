//! The slow parts of a review, which read transcripts and files. Each is set up on the engine's
//! thread, and run on another.

mod commands;
mod examine;
mod files;
mod second_opinion;
mod show;

pub use examine::{Examination, standing_in_checkout};
pub use show::Recheck;
use show::Showing;
