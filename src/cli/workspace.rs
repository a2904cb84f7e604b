//! `outrider [PROMPT]`: opens the workspace on a session.

use std::io::{IsTerminal, Write};
use std::rc::Rc;

use anyhow::{Result, ensure};
use futures_util::future::LocalBoxFuture;

use super::session::{self, Target};
use crate::config::{self, Flags, Paths, Settings};
use crate::protocol::{SessionInfo, Status, count, printable};
use crate::provider;
use crate::state::{Process, State};
use crate::tui::{self, Attaching, Exit, Services};

/// With `pick`, the user chooses the session, whatever `target` is.
pub async fn run(
    paths: Paths,
    flags: Flags,
    target: Target,
    prompt: Option<String>,
    pick: bool,
) -> Result<()> {
    check_terminal()?;
    let project = Rc::new(Project { paths: paths.clone(), flags });
    let first = (!pick).then(|| project.attach_to(target));
    let prompt = prompt.filter(|prompt| !prompt.trim().is_empty());
    let (exit, state) = tui::run(paths, project, first, prompt).await?;
    match exit {
        Exit::Demo => super::demo::run().await?,
        // The terminal may be gone.
        _ => _ = write!(std::io::stdout(), "{}", farewell(exit, &state)),
    }
    Ok(())
}

pub fn check_terminal() -> Result<()> {
    let term = std::env::var("TERM").unwrap_or_default();
    ensure!(
        std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && term != "dumb",
        "the workspace needs a terminal; without one, use `outrider run PROMPT`"
    );
    Ok(())
}

/// What is left behind, and the way back to it.
fn farewell(exit: Exit, state: &State) -> String {
    let is_left_running = exit != Exit::Stop && state.info().running > 0;
    let fate = if is_left_running { "ends when the agents have" } else { "ends with the session" };
    let process = |it: &Process| format!("{} ({}) {fate}.\n", it.id, printable(&it.command));
    let processes: String = state.running_processes().map(process).collect();
    let at_work = count(state.info().running, "agent");
    let left = match (state.info().running, state.count(Status::Held)) {
        _ if exit == Exit::Stop => "Stopped, with everything saved".to_owned(),
        (0, 0) => return processes,
        (0, held) => format!("{} to review", count(held, "result")),
        _ => format!("{at_work} still at work"),
    };
    format!("{processes}{left}. `outrider -c` brings you back.\n")
}

struct Project {
    paths: Paths,
    flags: Flags,
}

impl Project {
    fn attach_to(&self, target: Target) -> Attaching {
        let (paths, flags) = (self.paths.clone(), self.flags.clone());
        Box::pin(async move { session::attach(&paths, &flags, &target).await })
    }
}

impl Services for Project {
    fn attach(&self, session: Option<String>) -> Attaching {
        self.attach_to(session.map_or(Target::New, Target::Id))
    }

    fn sessions(&self) -> LocalBoxFuture<'static, Vec<SessionInfo>> {
        let paths = self.paths.clone();
        Box::pin(async {
            tokio::task::spawn_blocking(move || session::list(&paths)).await.unwrap_or_default()
        })
    }

    fn models(&self, base_url: String) -> LocalBoxFuture<'static, Result<Vec<String>, String>> {
        Box::pin(async move { provider::list_models(&base_url).await })
    }

    fn settings(&self) -> Result<Settings> {
        let trusted = config::is_trusted(&self.paths, &config::trust_items(&self.paths));
        config::load(&self.paths, &self.flags, trusted)
    }
}
