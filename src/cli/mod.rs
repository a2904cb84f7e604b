//! Parses the command line and wires the rest together.

mod agents;
mod args;
mod demo;
mod doctor;
mod gc;
mod lint;
mod manual_page;
mod mcp;
mod probe;
mod review;
mod rewind;
mod run;
pub mod session;
mod sessions;
mod workspace;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};

use crate::config::Paths;
use crate::headless::{self, Exit};
use crate::protocol::printable;
use args::{Cli, SessionArgs, Subcommands};

/// File work beyond this many threads waits its turn.
const BLOCKING_THREADS: usize = 24;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    crate::system::share_heaps();
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.on_thread_park(crate::provider::let_streams_gather);
    let outcome =
        runtime.enable_all().max_blocking_threads(BLOCKING_THREADS).build().map(|runtime| {
            let outcome = runtime.block_on(dispatch(cli));
            runtime.shutdown_background();
            crate::process::outlive_commands();
            outcome
        });
    outcome.map_err(anyhow::Error::from).flatten().unwrap_or_else(|error| {
        _ = writeln!(std::io::stderr(), "outrider: {}", printable(&format!("{error:#}")));
        Exit::Usage.into()
    })
}

async fn dispatch(cli: Cli) -> Result<ExitCode> {
    let paths = Paths::discover(cli.folder.as_deref().unwrap_or(".".as_ref()));
    paths.iter().try_for_each(crate::log::start)?;
    let Some(mut command) = cli.command else {
        let (flags, target, pick) =
            (cli.session.flags(), cli.session.target(), cli.session.wants_to_pick());
        return workspace::run(paths?, flags, target, cli.prompt, pick)
            .await
            .map(|()| ExitCode::SUCCESS);
    };
    ensure!(cli.prompt.is_none(), "put a prompt of several words in quotes");
    match &mut command {
        _ if cli.session == SessionArgs::default() => {}
        Subcommands::Run(run) if run.session == SessionArgs::default() => run.session = cli.session,
        _ => anyhow::bail!(
            "put the options after the command's name; `outrider help COMMAND` lists them"
        ),
    }
    match command {
        Subcommands::Demo => demo::run().await?,
        Subcommands::Run(args) => return Ok(run::run(paths, args).await),
        Subcommands::Agents { json } => return agents::run(&paths?, json),
        Subcommands::Lint { json, paths: files } => return lint::run(&paths?, &files, json),
        Subcommands::Doctor { probe, model } => return Ok(doctor::run(&paths?, probe, model).await),
        Subcommands::Review(args) => return review::run(&paths?, args).await.map(Into::into),
        Subcommands::Rewind(args) => return rewind::run(&paths?, args).await.map(Into::into),
        Subcommands::Mcp(command) => mcp::run(&paths?, command).await?,
        Subcommands::Gc(args) => gc::run(&paths?, &args)?,
        Subcommands::Sessions { json } => sessions::list(&paths?, json)?,
        Subcommands::Export { session, format } => sessions::export(&paths?, session, format)?,
        Subcommands::Stop { session } => sessions::stop(&paths?, session).await?,
        Subcommands::Memory { json, forget } => sessions::memory(&paths?, json, forget)?,
        Subcommands::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "outrider", &mut script);
            print(&String::from_utf8_lossy(&script));
        }
        Subcommands::ManualPage => print(&manual_page::text()?),
        Subcommands::Engine { session, flags } => {
            session::be_engine(&paths?, &serde_json::from_str(&flags)?, &session).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A line on stdout, as text only. A reader that has left is no error.
fn print(text: &str) {
    _ = writeln!(std::io::stdout(), "{}", printable(text));
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    _ = std::io::stdout().write_all(headless::json_line(&serde_json::to_value(value)?).as_bytes());
    Ok(())
}
