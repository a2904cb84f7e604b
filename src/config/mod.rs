//! Settings, keys and folders.

mod claude;
mod endpoint;
mod file;
mod guarded;
mod json;
mod load;
mod moves;
mod parse;
mod paths;
mod programs;
mod save;
mod settings;
#[cfg(test)]
mod tests;
mod trust;
mod variables;

pub use claude::{Effect, PermissionKey};
#[cfg(test)]
pub use endpoint::endpoints_in;
pub use endpoint::{BUILT_IN, Credential, Endpoint, endpoints, is_key};
pub use file::{decode, read_optional, read_text, write_private};
pub use guarded::{Mechanism, PROTECTED};
pub use json::{parse_json, plain_json};
pub use load::{load, rules_in_files, trust_items};
pub use moves::Moves;
pub use parse::{check_url, nearest, parse_toml, resembles, squeeze};
pub use paths::{Paths, create_private_dir};
pub use programs::{KNOWN_PROGRAMS, Program};
pub use save::{
    allow_in_project, remove_rule, save_checks, save_command, save_key, save_model, save_provider,
    save_theme,
};
pub use settings::*;
pub use trust::{Consent, is_trusted, trust};
pub use variables::fill_variables;
