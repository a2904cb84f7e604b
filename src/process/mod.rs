//! The only place where a child process starts, is confined and is killed.

mod background;
mod blocking;
mod capture;
mod commit;
mod confine;
mod environment;
mod git;
mod helper;
mod log;
mod network;
mod reaper;
mod run;
mod service;
#[cfg(test)]
mod tests;
mod tree;
mod unwatched;

pub use background::{Background, look_again_after};
pub use capture::plain;
pub use commit::git_commit;
pub use confine::{
    Confinement, Mounts, Overlay, can_mount, clear_placeholders, discard, may_have_overlays,
    mechanism, overlay_works, own_loopback, passed_over, scopes_signals,
};
pub use environment::{
    find_program, is_beneath_outrider, provide, provided, shell, today, withhold,
};
pub use git::{Git, GitFailure};
pub use helper::helper_main;
pub use network::{Forward, Network};
pub use reaper::{ended_at, outlive_commands};
pub use run::{End, Outcome, Run};
pub use service::Service;
pub use unwatched::{edit_file, open_shell, start_daemon};
