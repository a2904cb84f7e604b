//! Turns text from models, files and tools into styled lines of a known width, safe to print.

mod ansi;
mod clean;
mod code;
mod diff;
mod highlight;
mod label;
mod line;
mod markdown;
mod seam;
#[cfg(test)]
mod tests;
mod wrap;

pub use ansi::{ansi, last_rows};
pub use clean::{clean, exact, one_line};
pub use code::{code, code_rows};
pub use diff::{DiffRow, Patch, SIDE_BY_SIDE_WIDTH, parse_unified, unified_diff};
pub use highlight::{Awaited, highlighted};
pub use label::{ago, changes, clock, dotted, model_name, says_something, spend, tokens, unmarked};
pub use line::{
    columns, cut, cut_start, fill, fit, highlight_row, indent, mark_row, put, spread, width,
};
pub use markdown::{Document, code_blocks, markdown};
pub use seam::own_text;
pub use wrap::{hang, plain, wrap};

pub type Line = ratatui::text::Line<'static>;
pub type Span = ratatui::text::Span<'static>;
