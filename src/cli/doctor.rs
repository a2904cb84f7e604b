//! `outrider doctor`: what is configured and enforced here, and how to mend what is not.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use crate::catalog::{self, Catalog};
use crate::config::{self, Credential, Flags, KNOWN_PROGRAMS, Mechanism, Paths, Program, Settings};
use crate::policy::Rules;
use crate::protocol::{McpState, VERSION, count, external, printable};
use crate::provider::{Providers, list_models};
use crate::{acp, mcp, process, system};

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Fine,
    /// Outrider works, but less well than it could.
    Weak,
    Broken,
}
use Verdict::*;

pub type Findings = Vec<(Verdict, String)>;

/// Exits 1 if something keeps Outrider from working. Unless it `probes`, it contacts no provider but a local one.
pub async fn run(paths: &Paths, probes: bool, model: Option<String>) -> ExitCode {
    let trusted = catalog::remembered_trust(paths);
    let is_trusted = trusted == catalog::Trusted::Project;
    let loaded = config::load(paths, &Flags { model, ..Flags::default() }, is_trusted);
    let mut sections = vec![("Settings", settings(paths, &loaded, is_trusted))];
    if let Ok(settings) = &loaded {
        sections.push(("Provider", provider(paths, settings).await));
        process::withhold(settings.key_variables());
        if probes {
            sections.push(("Probe", super::probe::probe(paths, settings).await));
        }
        sections.push(("External agents", external_agents(paths, settings)));
    }
    let catalog = Catalog::load(paths, trusted);
    sections.push(("Agents", agents(&catalog)));
    if loaded.is_ok() && !catalog.mcp_servers.is_empty() {
        sections.push(("MCP servers", mcp_servers(paths, &catalog).await));
    }
    sections.push(("Git", git(paths)));
    sections.push(("Sandbox", sandbox(paths, &loaded.unwrap_or_default())));
    sections.push(("Terminal", terminal()));
    sections.push(("Log", log(paths)));

    let mut text = format!("outrider {VERSION} in {}\n", paths.cwd.display());
    for (title, findings) in &sections {
        text += &format!("\n{title}\n");
        for (verdict, finding) in findings {
            let mark = match verdict {
                Fine => "ok",
                Weak => "note",
                Broken => "FAULT",
            };
            text += &format!("  {mark:<5}  {}\n", finding.replace('\n', "\n         "));
        }
    }
    // A reader such as `head` may leave early.
    write!(std::io::stdout(), "{}", printable(&text)).ok();
    let mut findings = sections.iter().flat_map(|(_, findings)| findings);
    ExitCode::from(u8::from(findings.any(|(verdict, _)| *verdict == Broken)))
}

fn settings(paths: &Paths, loaded: &anyhow::Result<Settings>, is_trusted: bool) -> Findings {
    let permissions = match loaded {
        Ok(settings) => &settings.permissions,
        Err(error) => return vec![(Broken, format!("{error:#}"))],
    };
    let file = paths.user_settings();
    let absent = if file.exists() { "" } else { " does not exist, so the defaults apply" };
    let mut findings = vec![(Fine, format!("{}{absent}", file.display()))];
    let project_file = paths.project.join(".outrider/config.toml");
    findings.extend(project_file.exists().then(|| (Fine, project_file.display().to_string())));
    if !is_trusted {
        let text = "this project's own settings, hooks and servers are off until you trust them\n\
                    open `outrider` to see them, or pass --trust to `outrider run`";
        findings.push((Weak, text.into()));
    }
    let [allow, ask, deny] =
        [&permissions.allow, &permissions.ask, &permissions.deny].map(Vec::len);
    findings.push(match Rules::new(permissions) {
        Ok(_) => (
            Fine,
            format!("mode {}; rules: {allow} allow, {ask} ask, {deny} deny", permissions.mode),
        ),
        Err(error) => (Broken, error),
    });
    let of_screen = loaded.iter().flat_map(|settings| crate::tui::problems(paths, settings));
    findings.extend(of_screen.map(|problem| (Weak, problem)));
    let data = paths.data.display();
    let writable =
        config::create_private_dir(&paths.data).and_then(|()| tempfile::tempfile_in(&paths.data));
    findings.push(match writable {
        Ok(_) => (Fine, format!("sessions are kept in {data}")),
        Err(error) => (
            Broken,
            format!("cannot write in {data}: {error}\nset OUTRIDER_HOME to another folder"),
        ),
    });
    findings
}

async fn provider(paths: &Paths, settings: &Settings) -> Findings {
    let Some(model) = &settings.model else {
        let text = "no model is chosen\nopen `outrider` to pick one, or set a key such as ANTHROPIC_API_KEY";
        return vec![(Weak, text.into())];
    };
    let providers = Providers::new(settings, paths);
    let usable = |wish: &str| {
        let name = providers.resolve(wish, model)?;
        match external(&name) {
            Some((program, _)) => Program::named(program, settings).map(|_| name.clone()),
            None => providers.model(&name).map(|_| name),
        }
    };
    let mut findings = Vec::new();
    for (role, wish) in [("model", "inherit"), ("fast", "fast"), ("smart", "smart")] {
        match usable(wish) {
            Ok(name) => findings.push((Fine, format!("{role}: {name}"))),
            Err(error) => return [findings, vec![(Broken, format!("{role}: {error}"))]].concat(),
        }
    }
    let endpoints = config::endpoints(settings, paths).unwrap_or_default();
    let name = model.split('/').next().unwrap_or_default().trim();
    let Some(endpoint) = endpoints.iter().find(|it| it.name.eq_ignore_ascii_case(name)) else {
        return findings;
    };
    let address = endpoint.base_url.as_deref().unwrap_or_default();
    let url = url::Url::parse(address).ok();
    let host = url.as_ref().and_then(|url| url.host_str()).unwrap_or_default();
    findings.push(match &endpoint.credential {
        Credential::Key { source, .. } => {
            (Fine, format!("the key for {host} is from {source}; --probe tries it"))
        }
        Credential::Command(command) => {
            (Fine, format!("the key for {host} is from `{command}`; --probe tries it"))
        }
        _ if !["localhost", "127.0.0.1", "[::1]"].contains(&host) => {
            (Fine, format!("{host} gets no key; it was not contacted"))
        }
        _ => match list_models(address).await {
            Ok(models) => {
                (Fine, format!("{address} answers, with {}", count(models.len(), "model")))
            }
            Err(error) => (Weak, error),
        },
    });
    findings
}

fn external_agents(paths: &Paths, settings: &Settings) -> Findings {
    let in_use = settings.model.as_deref().and_then(external).map(|(name, _)| name);
    let finding = |program: Program| {
        let (name, own) = (&program.name, program.known.own_command);
        let missing = format!("acp/{name} cannot be started\n{}", program.how_to_install());
        match acp::find(&program, paths) {
            Some(file) => {
                Some((Fine, format!("acp/{name} is {}; its login was not tried", file.display())))
            }
            None if in_use == Some(name) => Some((Broken, missing)),
            None => (settings.acp.contains_key(name) || process::find_program(own).is_some())
                .then_some((Weak, missing)),
        }
    };
    let mut findings: Findings = Program::all(settings).into_iter().filter_map(finding).collect();
    let limits = match process::mechanism() {
        _ if findings.is_empty() => {
            let names = KNOWN_PROGRAMS.iter().map(|it| it.title).collect::<Vec<_>>().join(", ");
            return vec![(Fine, format!("none is installed; Outrider can run {names}"))];
        }
        Mechanism::None => {
            "with no sandbox they cannot be read-only, and a writer runs with all your rights"
        }
        _ => {
            "their limits are weaker than a native agent's: they and their commands have the network\n\
              and their own login, and your rules hold only for the calls that they ask about"
        }
    };
    findings.push((Weak, limits.into()));
    findings
}

fn agents(catalog: &Catalog) -> Findings {
    let (types, skills) =
        (count(catalog.agents().len(), "agent type"), count(catalog.skills().len(), "skill"));
    let mut findings =
        vec![(Fine, format!("{types}, {skills}, {}", count(catalog.hooks.len(), "hook")))];
    if !catalog.findings.is_empty() {
        let problems = count(catalog.findings.len(), "problem");
        findings.push((Weak, format!("{problems} in their files\n`outrider lint` lists them")));
    }
    findings
}

async fn mcp_servers(paths: &Paths, catalog: &Catalog) -> Findings {
    let servers = mcp::Servers::new(paths.clone().into(), |_| {});
    servers.share(&catalog.mcp_servers);
    servers.started(&[]).await;
    let statuses = servers.statuses();
    servers.stop().await;
    let verdict = |state| if state == McpState::Connected { Fine } else { Weak };
    statuses.iter().map(|status| (verdict(status.state), status.to_string())).collect()
}

fn log(paths: &Paths) -> Findings {
    let (file, switch) = (crate::log::file(paths), crate::log::SWITCH);
    let text = match crate::log::level() {
        Ok(Some(level)) => format!("{} is written at the level {level}", file.display()),
        _ => format!("off; {switch}=debug writes {}, for a bug report", file.display()),
    };
    vec![(Fine, text)]
}

fn git(paths: &Paths) -> Findings {
    let git = |argument| process::Git::new(&paths.cwd, &Default::default()).args([argument]).line();
    let Ok(version) = git("--version") else {
        return vec![(
            Weak,
            "git is not installed\ninstall it, for worktrees and the git tools".into(),
        )];
    };
    let first_line = |text: &str| crate::protocol::first_line(text, 200);
    let repository = match git("rev-parse") {
        Ok(_) => (Fine, format!("repository {}", paths.project.display())),
        Err(error) if paths.is_in_repository() => {
            (Weak, format!("{}\nmend it, so that `git status` works here", first_line(&error.to_string())))
        }
        _ => (Weak, "this is not a repository, so writers take turns in place\n`git init` gives them worktrees".into()),
    };
    vec![(Fine, first_line(&version)), repository]
}

fn sandbox(paths: &Paths, settings: &Settings) -> Findings {
    let mechanism = process::mechanism();
    let mut findings = Vec::new();
    let mut say = |verdict, text: &str| findings.push((verdict, text.to_owned()));
    process::passed_over().iter().for_each(|reason| say(Weak, reason));
    if mechanism == Mechanism::None {
        let text =
            "no sandbox works here: read-only agents get no shell, and every other command asks";
        say(Weak, &format!("{text}\n{}", system::sandbox_remedy()));
        return findings;
    }
    say(Fine, &format!("{mechanism} limits what commands write, and hides keys and credentials"));
    match settings.sandbox.network {
        true => say(Weak, "confined commands have the network, by `sandbox.network`"),
        false => say(Fine, "confined commands have no network"),
    }
    for folder in &settings.sandbox.writable {
        let absent = if folder.exists() { "" } else { ", once you have created it" };
        say(Weak, &format!("they may write {}{absent}", folder.display()));
    }
    if !process::own_loopback() && !settings.sandbox.network {
        say(Weak, "tests that start a loopback server need `escalate` or `sandbox.network`");
    }
    if !process::scopes_signals() {
        say(Weak, "they can signal your other processes\nLinux 6.12 or bubblewrap prevents that");
    }
    match mechanism {
        Mechanism::Landlock => {
            let text = "weaker than bubblewrap: a writer in the checkout asks for every command,\n\
                        Unix sockets are refused, and only read-only agents are kept from `chmod`";
            say(Weak, &format!("{text}\n{}", system::sandbox_remedy()));
        }
        Mechanism::SandboxExec => say(Weak, "a process that leaves its group can outlive a cancel"),
        _ => {}
    }
    match process::overlay_works(&paths.project, &paths.data) {
        true => say(Fine, "`task` agents work on an overlay"),
        false if mechanism == Mechanism::SandboxExec => say(Fine, "`task` agents work on a copy"),
        false => say(
            Weak,
            "`task` agents work on a copy, which takes time and space\nan overlay needs Linux 5.11, and user namespaces or bubblewrap 0.11",
        ),
    }
    findings
}

fn terminal() -> Findings {
    let name = std::env::var("TERM").unwrap_or_default();
    let size = crossterm::terminal::size;
    let finding = match std::io::stdout().is_terminal().then(size) {
        None | Some(Err(_)) => (
            Weak,
            "the output is not a terminal\nthe workspace needs one; `outrider run` does not".into(),
        ),
        _ if name.is_empty() || name == "dumb" => {
            (Weak, "TERM names no terminal that can draw\nset it, such as to xterm-256color".into())
        }
        Some(Ok((columns, rows))) if columns < 100 || rows < 24 => {
            (Weak, format!("{name}, {columns} by {rows}\npanes fit better from 100 by 24"))
        }
        Some(Ok((columns, rows))) => (Fine, format!("{name}, {columns} by {rows}")),
    };
    vec![finding]
}
