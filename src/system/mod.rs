//! What differs between Linux and macOS, under one set of names. Only confinement and the finding
//! of processes, which have whole mechanisms of their own, are told apart elsewhere, in `process`.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod this;

pub use this::*;
