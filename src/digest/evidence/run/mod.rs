//! What the agent was asked, and what it saw and did.

pub mod commands;
pub mod matching;
pub mod request;
pub mod search;
pub mod trail;
