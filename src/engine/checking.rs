//! Performs the two effects that run the project's commands on an agent's work: checks and gates.

use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::core::{CheckEnd, CheckOrder};
use super::resources::unknown_command;
use super::{Engine, sentence};
use crate::checks::{Checker, Confined};
use crate::config::Mechanism;
use crate::policy::{Action, Decision, Standing};
use crate::process;
use crate::protocol::*;
use crate::tools::blocking;
use crate::workplace::{Conflict, Limits, Workplaces};

/// What one environment variable can hold on Linux, with room for its name.
const MAX_VARIABLE_BYTES: usize = 120_000;
const MAX_OUTPUT_BYTES: usize = 20_000;

/// That of a writer who may run commands.
fn standing(engine: &Engine) -> Standing {
    let rights = engine.resources.rights.borrow();
    Standing {
        grant: Grant { tools: vec!["bash".into()], access: Access::Write, ..Grant::default() },
        mode: rights.mode.max(Mode::Default),
        rules: rights.rules.clone(),
        paths: engine.resources.setup.paths.clone(),
        worktree: None,
        temp: None,
        sandbox: Mechanism::None,
    }
}

fn confined(
    engine: &Engine,
    id: AgentId,
    call: &'static str,
    cancel: CancellationToken,
) -> Confined {
    let settings = &engine.resources.setup.settings;
    Confined {
        limits: Limits {
            network: settings.sandbox.network,
            writable: settings.sandbox.writable.clone(),
            // They run an agent's code, so they may not read what it may not.
            hidden: standing(engine).unreadable(),
            ..Limits::default()
        },
        timeout: Duration::from_secs(settings.limits.command_seconds),
        // Its copy looks new to uv, which would want the network to install it again.
        env: Vec::from_iter((!settings.sandbox.network).then(|| ("UV_NO_SYNC".into(), "1".into()))),
        host: engine.host(id),
        call,
        cancel,
    }
}

fn room(engine: &Engine, id: AgentId) -> usize {
    engine.resources.output_room(engine.state(), id).min(MAX_OUTPUT_BYTES)
}

pub fn checks(
    engine: &Engine,
    order: CheckOrder,
    cancel: CancellationToken,
) -> impl Future<Output = CheckEnd> + use<> {
    let CheckOrder { agent, commands, parts, destination, known, tries_tests, is_approved, .. } =
        order;
    let (standing, cwd) = (standing(engine), engine.resources.setup.paths.cwd.clone());
    let checker = Checker {
        commands,
        room: room(engine, agent),
        places: engine.places.until(&cancel),
        confined: confined(engine, agent, CHECK_OUTPUT, cancel),
        destination: destination.clone(),
        worktree: engine.resources.setup.settings.worktree.clone(),
        baselines: engine.baselines.clone(),
    };
    let run = async move {
        let commands = checker.commands.clone();
        let prepare = move |places: &Workplaces| {
            unknown_command(&commands, &cwd).map_or(Ok(()), |it| Err(anyhow::Error::msg(it)))?;
            Ok((places.candidate(&parts, &destination)?, process::mechanism()))
        };
        let (candidate, sandbox) = checker.places.clone().aside(prepare).await?;
        if known.as_ref() == Some(&candidate.with) {
            return Ok(CheckEnd::Unchanged);
        }
        if sandbox == Mechanism::None
            && !is_approved
            && let Some(end) = approval(&standing, &checker.commands)
        {
            return Ok(end);
        }
        checker.run(candidate, tries_tests).await.map(CheckEnd::Ran)
    };
    async move {
        run.await.unwrap_or_else(|error| match error.downcast::<Conflict>() {
            Ok(conflict) => CheckEnd::Conflict(conflict.explained(agent)),
            Err(error) => CheckEnd::Failed(sentence(error)),
        })
    }
}

/// What keeps these commands from running without a sandbox, if anything does.
fn approval(standing: &Standing, commands: &[String]) -> Option<CheckEnd> {
    let mut asked = Vec::new();
    for command in commands {
        let action = Action::Command {
            command: command.clone(),
            escalate: false,
            read_only: false,
            folder: None,
        };
        match standing.decide("bash", &action) {
            Decision::Allow { .. } | Decision::AllowReading => {}
            Decision::Ask { rules, .. } => asked.push(rules),
            Decision::Deny(reason) => return Some(CheckEnd::Failed(reason)),
        }
    }
    let can_last = asked.iter().all(|rules| !rules.is_empty());
    let approval = Approval {
        tool: "check".into(),
        subject: commands.join("\n"),
        diff: None,
        why: "No sandbox works here, so the checks run the changed code with all your rights."
            .into(),
        rules: if can_last { asked.concat() } else { Vec::new() },
    };
    (!asked.is_empty()).then_some(CheckEnd::NeedsApproval(approval))
}

/// On a throwaway layer over the step's own files, so that what it builds is never part of the work.
pub fn gate(
    engine: &Engine,
    id: AgentId,
    command: String,
    variables: Vec<(&str, String)>,
) -> impl Future<Output = GateRun> + use<> {
    let variable = |(name, text): (&str, String)| {
        (name.into(), text[..text.floor_char_boundary(MAX_VARIABLE_BYTES)].replace('\0', "").into())
    };
    let mut confined = confined(engine, id, "gate", engine.cancel_token(id));
    confined.env.extend(variables.into_iter().map(variable));
    let (view, places, room) =
        (engine.view(id).with_layer("gate"), engine.places.clone(), room(engine, id));
    async move {
        let layer = view.sandbox().to_owned();
        let view = places.aside(move |places| {
            // A crash may have left one, made of older files.
            process::discard(view.sandbox())?;
            places.open_view(view)
        });
        let ran: Result<_> =
            async { confined.run(&command, &view.await?, Access::Scratch).await }.await;
        // The next gate tries again, and says why it cannot.
        blocking(move || _ = process::discard(&layer)).await;
        match ran {
            Ok(ran) => GateRun { command, exit_code: ran.exit_code, output: ran.excerpt(room) },
            Err(cause) => GateRun { command, exit_code: None, output: sentence(cause) },
        }
    }
}
