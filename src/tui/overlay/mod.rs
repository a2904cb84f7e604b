//! Pop-ups and small views that lie over the panes.

pub mod choose;
mod help;
mod item;
pub mod permissions;
mod picker;
mod prompt;
pub mod setup;

pub use help::Help;
pub use item::Item;
pub use picker::Picker;
pub use prompt::Prompt;
