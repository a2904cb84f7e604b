//! The command that starts a program. Its requests for permission are no boundary, so the whole
//! process is confined.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, Result, anyhow, bail};

use super::Launch;
use crate::config::{Mechanism, Paths, Program, create_private_dir, fill_variables};
use crate::process::{Run, find_program, mechanism};
use crate::protocol::*;
use crate::tools::{Context, blocking};
use crate::workplace::Limits;

/// Which of the project's own hooks, plugins and servers the user has agreed to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trust {
    Nothing,
    /// Those that Outrider reads too, and so has shown: Claude Code's.
    Shown,
    Everything,
}

/// Its program's file, if that is installed.
pub fn find(program: &Program, paths: &Paths) -> Option<PathBuf> {
    match program.settings.command.first()? {
        path if path.contains('/') => {
            Some(paths.expand(path.as_ref(), &paths.project)).filter(|it| it.is_file())
        }
        name => find_program(name),
    }
}

/// Fails if an external agent could not be held to this agent's limits.
pub fn check(spec: &Spec, access: Access) -> Result<(), String> {
    let refusal = match access {
        _ if spec.guarded => "The hooks of its type cannot judge an external agent's calls.",
        Access::Write if spec.parent.is_some() && spec.place == Place::Checkout => {
            "An external agent writes only in a worktree, and this one has none."
        }
        Access::ReadOnly | Access::Scratch if mechanism() == Mechanism::None => {
            "No sandbox works here to keep an external agent from writing; `outrider doctor` says why."
        }
        _ => return Ok(()),
    };
    Err(format!("{refusal} Use one of Outrider's own models for it."))
}

pub async fn command(cx: &Context, launch: &Launch, program: &Program) -> Result<Run> {
    let (standing, paths, known) = (cx.standing(), &cx.setup.paths, program.known);
    check(&cx.spec, standing.access()).map_err(|refusal| anyhow!(refusal))?;
    let words = &program.settings.command;
    let file = find(program, paths).with_context(|| {
        format!("`{}` was not found; {}. Then resume.", words[0], program.how_to_install())
    })?;
    if mechanism() == Mechanism::None && standing.mode() != Mode::Bypass {
        ask_to_run_unconfined(cx, program).await?;
    }
    let own = launch.folder.join(&program.name);
    let mut run = Run::program(words, &cx.place.folder);
    run.argv[0] = file.clone().into();
    let is_trusted = launch.trust == Trust::Everything;
    let (scratch, distrust) = (own.join("scratch"), known.distrust.iter().filter(|_| !is_trusted));
    for (name, value) in known.env.iter().chain(distrust) {
        run.env.push((
            name.into(),
            if *value == "{own}" { scratch.clone().into() } else { value.into() },
        ));
    }
    for (name, value) in &program.settings.env {
        let value = fill_variables(value, |name| std::env::var(name).ok())
            .map_err(|cause| anyhow!(cause))?;
        run.env.push((name.into(), value.into()));
    }

    let (env, users) = (&program.settings.env, known.folder.find(&program.settings.env, paths));
    let within = |names: &[&str]| -> Vec<PathBuf> {
        users.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
    };
    let mut folders = [within(known.state), vec![scratch]].concat();
    folders.extend(program.settings.writable.iter().map(|it| paths.expand(it, &paths.project)));
    let stand_in = known.stand_in.and_then(|(folder, unlinked)| {
        let base = own.join("stand-in");
        run.env.push((folder.variable.into(), base.clone().into()));
        Some((folder.find(env, paths)?, base.join(folder.inner), unlinked))
    });
    let mut shown = [within(known.login), vec![file]].concat();
    // It holds the account, and also servers that would later run unconfined.
    shown.extend(
        paths.home.iter().filter(|_| known.name == "claude").map(|home| home.join(".claude.json")),
    );
    let mut writable =
        [&folders[..], &within(known.login), &cx.setup.settings.sandbox.writable].concat();
    writable.extend(stand_in.iter().map(|(_, private, _)| private.clone()));
    if standing.access() == Access::Write && standing.worktree.is_none() {
        writable.extend_from_slice(&standing.rules.folders);
    }
    let prepare = move || {
        folders
            .iter()
            .filter(|it| !it.exists())
            .try_for_each(|folder| create_private_dir(folder))?;
        stand_in.iter().try_for_each(|(users, private, unlinked)| link(users, private, unlinked))
    };
    blocking(prepare)
        .await
        .with_context(|| format!("cannot make the folders of {}", program.title()))?;

    let mut hidden = standing.unreadable();
    let distrusted = known.project_files.iter().filter(|_| !is_trusted);
    let places = paths.cwd.ancestors().take_while(|it| it.starts_with(&paths.project));
    let distrusted: Vec<_> =
        places.flat_map(|place| distrusted.clone().map(|name| place.join(name))).collect();
    if let Some(found) = distrusted.iter().find(|it| mechanism() == Mechanism::None && it.exists())
    {
        bail!(
            "With no sandbox, {} cannot be kept from {}. Read it, then start with --trust.",
            found.display(),
            program.title()
        );
    }
    hidden.extend(distrusted);
    let limits = Limits { access: standing.access(), network: true, writable, hidden, shown };
    cx.place.confine(run, limits, None, &cx.cancel).await?.context("It was cancelled.")
}

async fn ask_to_run_unconfined(cx: &Context, program: &Program) -> Result<()> {
    let approval = Approval {
        tool: "start".into(),
        subject: program.settings.command.join(" "),
        why: format!("No sandbox works here, so {} runs with all your rights.", program.title()),
        ..Approval::default()
    };
    match cx.host.ask("start", Ask::Approval(approval)).await {
        Ok(Answer::Approve(_)) => Ok(()),
        _ => bail!(
            "No sandbox works here, and {} was not allowed to run without one. Allow it in the inbox, \
             or use bypassPermissions.",
            program.title()
        ),
    }
}

/// Fills a private folder with links to the user's files, which the sandbox keeps read-only.
fn link(users: &Path, private: &Path, unlinked: &str) -> io::Result<()> {
    create_private_dir(private)?;
    let entries = match fs::read_dir(users) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let (entry, mut words) = (entry?, unlinked.split_whitespace());
        let (name, link) = (entry.file_name(), private.join(entry.file_name()));
        if !words.any(|word| name.to_string_lossy().contains(word))
            && link.symlink_metadata().is_err()
        {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}
