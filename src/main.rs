//! Outrider: a terminal workspace for parallel subagents. `docs/architecture.md` is the map.

mod acp;
mod agent;
mod catalog;
mod checks;
mod cli;
mod config;
mod demo;
mod digest;
mod engine;
mod globs;
mod headless;
mod hooks;
mod host;
mod images;
mod link;
mod log;
mod mcp;
mod policy;
mod process;
mod protocol;
mod provider;
mod runner;
mod state;
mod store;
mod system;
mod tools;
mod tui;
mod walk;
mod workplace;

fn main() -> std::process::ExitCode {
    process::helper_main();
    cli::main()
}
