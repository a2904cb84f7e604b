//! Messages to agents. One that is busy reads them at its next step.

use std::time::Duration;

use super::Engine;
use crate::host::Host;
use crate::process::{self, End};
use crate::protocol::*;
use crate::tools;

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_ATTACHMENTS: usize = 32;
/// How much of the user's message to a subagent its parent is told.
const RETOLD_CHARS: usize = 300;

impl Engine {
    pub(super) fn mail(&mut self, to: AgentId, input: Input, wakes: bool) {
        self.record(to, Event::Mail { input, wakes });
    }

    /// News that an agent reads whenever it next has something to do.
    pub(super) fn tell(&mut self, to: AgentId, news: &str) {
        self.mail(to, Input::new(Source::Notice, format!("[Outrider] {news}")), false);
    }

    pub(super) fn tell_parent(
        &mut self,
        id: AgentId,
        what_the_user_did: impl Fn(String) -> String,
    ) {
        if let Some(parent) = self.state[id].spec.parent {
            self.tell(parent, &what_the_user_did(self.label(id)));
        }
    }

    /// The user's own message.
    pub(super) fn send(&mut self, to: AgentId, text: String) -> Result<(), String> {
        self.send_input(to, Input::new(Source::User, text))
    }

    pub(super) fn send_input(&mut self, to: AgentId, input: Input) -> Result<(), String> {
        let text = &input.text;
        if text.trim().is_empty() {
            return Err("the message is empty".into());
        }
        if text.len() > MAX_MESSAGE_BYTES {
            let limit = MAX_MESSAGE_BYTES >> 20;
            return Err(format!(
                "a message holds {limit} MiB at most; put it in a file and name that"
            ));
        }
        if self.state.agent(to).is_some_and(|agent| agent.status == Status::Paused) {
            // The user may have mended a key or an address meanwhile.
            self.reload()?;
        }
        if to.is_main() {
            self.follow_files();
            self.check_model()?;
            self.ensure_main();
        }
        let status = self.agent(to)?.status;
        self.check_not_merging(to)?;
        self.check_pipeline_is_open(to)?;
        if status == Status::Held {
            return self.send_back(
                to,
                format!("{text}\n{}", input.attached).trim_end().to_owned(),
                Vec::new(),
            );
        }
        let retold = first_line(&text.replace('\n', " "), RETOLD_CHARS);
        let input = self.with_attachments(to, input)?;
        self.mail(to, input, true);
        let verb = if status.is_over() { "continued" } else { "steered" };
        self.tell_parent(to, |label| format!("The user {verb} {label}: {retold}"));
        self.stop_waiting_for_children(to, "The user has written to you");
        self.start(to);
        Ok(())
    }

    /// Adds the files that the text names as `@path`, `@path:12` or `@"a path"`.
    pub(super) fn with_attachments(&self, to: AgentId, mut input: Input) -> Result<Input, String> {
        let (folder, room) = (&self.setup.paths.cwd, self.output_room(to));
        let mut names: Vec<&str> = Vec::new();
        for (at, _) in input.text.match_indices('@') {
            let rest = &input.text[at + 1..];
            let name = match rest.strip_prefix('"') {
                _ if input.text[..at].ends_with(|c: char| !c.is_whitespace() && c != '(') => {
                    continue;
                }
                Some(quoted) => quoted.split(['"', '\n']).next(),
                None => rest.split(char::is_whitespace).next(),
            };
            let spellings = name.into_iter().flat_map(|it| {
                let without_line = it.split([':', '#']).next().unwrap_or(it);
                [it, it.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']), without_line]
            });
            let name = spellings.into_iter().find(|name| folder.join(name).is_file());
            names.extend(name.filter(|name| !names.contains(name)));
            if names.len() > MAX_ATTACHMENTS {
                return Err(format!("a message can attach {MAX_ATTACHMENTS} files at most"));
            }
        }
        for name in names {
            let file = tools::read(&folder.join(name), name.as_ref(), None, None, room);
            let file = file.map_err(|error| format!("cannot attach {name}: {error}"))?;
            input.attached +=
                &format!("<file path=\"{name}\">\n{}\n</file>\n", file.output.trim_end());
            input.images.extend(file.images);
        }
        Ok(input)
    }

    pub(super) fn run_shell(&mut self, command: String) -> Result<(), String> {
        self.ensure_main();
        let mut run = process::Run::shell(&command, &self.setup.paths.cwd);
        run.timeout = Duration::from_secs(self.setup.settings.limits.command_seconds);
        run.keep = self.output_room(AgentId::MAIN);
        self.notice(
            AgentId::MAIN,
            Level::Info,
            format!("Running `{}`…", first_line(&command, 200)),
        );
        let cancel = self.shell.clone();
        let host = Host::new(AgentId::MAIN, self.requests.clone());
        let live = move |text| host.show(Delta::Output { call: USER_SHELL.into(), text });
        self.shells_running += 1;
        self.after(async move { run.run(&cancel, live).await }, move |engine, outcome| {
            engine.shells_running -= 1;
            let outcome = match outcome {
                Ok(outcome) => outcome,
                Err(error) => {
                    return engine.notice(
                        AgentId::MAIN,
                        Level::Error,
                        format!("Cannot run it: {error}"),
                    );
                }
            };
            let end = match outcome.end {
                End::Exited(code) => format!("exit code {code}"),
                End::Signalled(signal) => format!("ended by signal {signal}"),
                End::TimedOut => "timed out".to_owned(),
                End::Cancelled | End::Flooded => "stopped".to_owned(),
            };
            let output = outcome.stdout.text();
            let mut result = ToolResult::of(output.clone(), &end);
            result.facts.exit_code =
                if let End::Exited(code) = outcome.end { Some(code) } else { None };
            result.is_error = result.facts.exit_code != Some(0);
            engine.record(AgentId::MAIN, Event::Ran { command: command.clone(), result });
            engine.tell(
                AgentId::MAIN,
                &format!("The user ran `{command}` ({end}):\n{}", output.trim_end()),
            );
        });
        Ok(())
    }
}
