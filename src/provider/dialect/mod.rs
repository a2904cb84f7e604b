//! What the three dialects share, in writing a request and in reading its stream.

mod read;
mod settled;
mod write;

pub(super) use read::{
    Decode, Decoded, OnDelta, Reader, arguments_text, cut_short, is_refusal, parse,
};
pub use settled::Settled;
pub(super) use write::{
    DataUrl, Outgoing, SHORT_ID, arguments, as_string, short_id, tool_name, wire_id,
};
