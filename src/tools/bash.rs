//! `bash`: one command, confined as far as its agent and its approval demand.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::reach::{Reach, Wish};
use super::{Call, Context, Order, Tool, blocking, sandbox};
use crate::config::create_private_dir;
use crate::policy::Action;
use crate::process::{End, Outcome, Run, plain};
use crate::protocol::{Access, Delta, ToolResult, has_ampersand, without_ampersand};
use crate::workplace::Limits;

/// How much of a command's output keeps its colours for the screen.
const COLOURED_BYTES: usize = 8 * 1024;
/// Nobody is there to page, edit or type a password.
const UNATTENDED: &[(&str, &str)] =
    &[("PAGER", "cat"), ("GIT_EDITOR", "true"), ("GIT_TERMINAL_PROMPT", "0")];
const RENAME_AGAIN: &str = "Your working tree was an overlay, whose folders cannot be renamed. \
    It is a plain copy now: if a rename has failed, try that again.";
const LEFTOVERS: &str = "[What it started with `&` was killed when it ended. To keep a command \
    running, use `run_in_background`.]";

#[derive(Deserialize, JsonSchema)]
pub struct Bash {
    command: String,
    /// A folder of the project to run it in
    workdir: Option<String>,
    /// By default the limit, mostly 600
    timeout_seconds: Option<u64>,
    /// For a server, watcher or long build: it keeps running, as a process such as p1
    #[serde(default)]
    run_in_background: bool,
    /// It changes nothing and needs at most local processes' ports: run it without approval
    #[serde(default)]
    read_only: bool,
    /// Ask for the network, and in the checkout for all writes
    #[serde(default)]
    escalate: bool,
}

impl Tool for Bash {
    const NAME: &str = "bash";
    const ABOUT: &str = "Run a command in a new shell in the working folder. It gets no input, \
        and what it starts ends with it.";
    const ORDER: Order = Order::Alone;

    fn action(&self, cx: &Context) -> Result<Action, String> {
        if self.command.contains('\0') {
            return Err("A command cannot hold a NUL character.".into());
        }
        let folder = self.workdir.as_deref().map(|it| cx.locate(it)).transpose()?.map(|it| it.real);
        if folder.as_ref().is_some_and(|it| !it.starts_with(cx.place.root())) {
            return Err(
                "`workdir` must be in the project. To go elsewhere, use `cd` in the command."
                    .into(),
            );
        }
        let folder = folder.filter(|folder| *folder != cx.place.folder);
        let Self { escalate, read_only, .. } = *self;
        Ok(Action::Command { command: self.command.clone(), escalate, read_only, folder })
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        let cx = call.cx;
        let folder = match call.action {
            Action::Command { folder: Some(folder), .. } => folder,
            _ => &cx.place.folder,
        };
        if self.workdir.is_some() && !cx.place.on_disk(folder).is_ok_and(|it| it.is_dir()) {
            return Err(format!("Not run: {} is not a folder.", cx.name_of(folder).display()));
        }
        let mut limits = sandbox::limits(call);
        let wish = Wish { escalates: self.escalate, keeps_running: self.run_in_background };
        let reach = Reach::open(cx, limits.as_mut(), wish).await?;
        // With its `&` the shell would end at once, and take the command along.
        let command = without_ampersand(&self.command).filter(|_| self.run_in_background);
        let command = command.unwrap_or(&self.command);
        let run = Run {
            timeout: Duration::from_secs(self.timeout_seconds.unwrap_or(0)),
            env: UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            network: reach.network.clone(),
            leftovers_note: has_ampersand(command).then_some(LEFTOVERS),
            ..Run::shell(command, folder)
        };
        match self.run_in_background {
            true => super::process::start(cx, command, run, limits, reach).await,
            false => self.run_to_end(call, run, limits, reach).await,
        }
    }
}

impl Bash {
    async fn run_to_end(
        &self,
        Call { cx, id, .. }: Call<'_>,
        mut run: Run,
        limits: Option<Limits>,
        mut reach: Reach,
    ) -> Result<ToolResult, String> {
        let limit = cx.setup.settings.limits.command_seconds;
        let seconds = self.timeout_seconds.filter(|&it| it > 0).unwrap_or(limit).min(limit);
        (run.timeout, run.end_file) = (Duration::from_secs(seconds), cx.watcher.end_file());
        let live = |text| cx.host.show(Delta::Output { call: id.to_owned(), text });
        let running = async {
            match limits.clone() {
                Some(limits) => cx.place.run(run, limits, &cx.cancel, live).await,
                None => run.run(&cx.cancel, live).await.map_err(Into::into),
            }
        };
        let outcome =
            reach.during(running).await.map_err(|error| format!("Not run: {error:#}."))?;
        let (end, room, temp) = (outcome.end, cx.output_room, cx.place.temp());
        let mut result = blocking(move || report(&outcome, room, &temp)).await;
        let hint = match limits {
            Some(it)
                if it.access == Access::Write
                    && cx.place.is_overlay()
                    && sandbox::failed_to_rename(
                        &self.command,
                        &result.output,
                        result.is_error,
                    ) =>
            {
                Some(match cx.place.fill_in(&cx.cancel).await {
                    Ok(()) => RENAME_AGAIN.to_owned(),
                    Err(error) => format!("Only `mv` can rename a folder here: {error:#}."),
                })
            }
            it => it.and_then(|it| {
                sandbox::hint(cx, &it, &self.command, &result.output, result.is_error)
            }),
        };
        let ending = match end {
            End::Exited(0) if result.output.is_empty() => "No output.".to_owned(),
            End::Exited(0) | End::Flooded => String::new(),
            End::Exited(code) => format!("Exit code {code}."),
            End::Signalled(signal) => format!("Ended by signal {signal}."),
            End::TimedOut if seconds < limit => format!("Timed out after {seconds} s, and ended."),
            End::TimedOut => format!("Timed out after {seconds} s, the user's limit, and ended."),
            End::Cancelled => "Cancelled before its end.".to_owned(),
        };
        for note in
            [ending].into_iter().chain(hint).chain(reach.warning()).filter(|note| !note.is_empty())
        {
            let separator = if result.output.is_empty() { "" } else { "\n" };
            let note = format!("{separator}[{note}]");
            result.output += &note;
            if let Some(coloured) = &mut result.facts.coloured {
                *coloured = coloured.trim_end().to_owned() + &note;
            }
        }
        Ok(result)
    }
}

fn report(outcome: &Outcome, room: usize, temp: &Path) -> ToolResult {
    let raw = outcome.stdout.text();
    let (summary, exit_code) = match outcome.end {
        End::Exited(code) => (format!("exit {code}"), Some(code)),
        End::Signalled(signal) => (format!("signal {signal}"), Some(128 + signal)),
        End::TimedOut => ("timed out".to_owned(), None),
        End::Cancelled | End::Flooded => ("cancelled".to_owned(), None),
    };
    let mut result = ToolResult::of(fit(plain(&raw), room, temp), summary);
    result.is_error = exit_code != Some(0);
    result.facts.exit_code = exit_code;
    let end = last_lines(&raw, COLOURED_BYTES);
    result.facts.coloured = end.contains("\x1b[").then(|| end.to_owned());
    result
}

/// The start and, since errors come last, more of the end. All of it is saved to a file.
pub(super) fn fit(text: String, room: usize, temp: &Path) -> String {
    if text.len() <= room {
        return text;
    }
    let start = &text[..text.floor_char_boundary(room / 3)];
    let start = start.rsplit_once('\n').map_or(start, |(lines, _)| lines);
    let end = last_lines(&text, room - room / 3);
    let rest = match save(&text, temp) {
        Ok(file) => format!("`grep` or `read` {} for them", file.display()),
        Err(_) => "ask for a smaller part".to_owned(),
    };
    let left_out = text.len() - start.len() - end.len();
    format!("{start}\n[{left_out} bytes are left out here; {rest}.]\n{end}")
}

fn last_lines(text: &str, most: usize) -> &str {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(most))..];
    let whole_lines =
        end.split_once('\n').filter(|(_, lines)| end.len() < text.len() && !lines.is_empty());
    whole_lines.map_or(end, |(_, lines)| lines)
}

fn save(text: &str, temp: &Path) -> std::io::Result<PathBuf> {
    create_private_dir(temp)?;
    // A new file, since a command may have left a link under any name that it could guess.
    let mut file = tempfile::Builder::new().prefix("output-").suffix(".txt").tempfile_in(temp)?;
    file.write_all(text.as_bytes())?;
    Ok(file.keep()?.1)
}
