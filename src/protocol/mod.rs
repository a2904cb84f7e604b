//! Plain serialisable data that every other module speaks.
//!
//! [`Event`]s are stored as they serialise. A name or a shape that an event can reach is part of
//! the store's format: add to it with `#[serde(default)]`, or write a migration.

mod agent;
mod changes;
mod check;
mod command;
mod commit;
mod event;
mod external;
mod facts;
mod id;
mod inbox;
mod message;
mod pipeline;
mod process;
mod report;
mod rewind;
mod task;
mod text;
mod todo;
mod tokens;
mod wire;

pub use agent::*;
pub use changes::*;
pub use check::*;
pub use command::*;
pub use commit::*;
pub use event::*;
pub use external::*;
pub use facts::*;
pub use id::*;
pub use inbox::*;
pub use message::*;
pub use pipeline::*;
pub use process::*;
pub use report::*;
pub use rewind::*;
pub use task::*;
pub use text::*;
pub use todo::*;
pub use tokens::*;
pub use wire::{any_path, from_json};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Keeps absent fields out of the store.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares an enum whose variants are fixed words, the same in settings, flags and JSON.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let words = || Self::ALL.iter().copied();
                words().find(|word| word.as_str().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
                    let valid: Vec<_> = words().map(Self::as_str).collect();
                    format!("`{text}` is not one of: {}", valid.join(", "))
                })
            }
        }
    };
}
pub(crate) use words;
