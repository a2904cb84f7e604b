//! What a digest says. Nothing here knows whether it is true.

pub mod blocks;
pub mod claims;
pub mod code;
pub mod excuses;
pub mod passing;
pub mod place;
pub mod praise;
pub mod prose;
pub mod quotes;
pub mod sentence;
pub mod tokens;
