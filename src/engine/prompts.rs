//! The user's own words, on their way to the core: hooks, `@` files, `/skill` and `!` commands.

use std::time::Duration;

use super::core::{Action, Attachments};
use super::session_hooks::Armed;
use super::{Audience, Caller, Engine, attachments};
use crate::agent::prompt;
use crate::catalog::HookEvent;
use crate::digest;
use crate::hooks::{Decision, Hooks, Occasion};
use crate::process::{self, End, Run};
use crate::protocol::*;
use crate::tools::blocking;

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const LEFTOVERS: &str =
    "[What it started with `&` was killed. Only a last `&` keeps a command running.]";

impl Engine {
    /// The text may be `/SKILL ARGUMENTS`.
    pub(super) fn send(&mut self, caller: Caller, to: AgentId, text: String) {
        self.submit(caller, to, text.clone(), text.clone(), move |engine, context, files| {
            let project = engine.resources.setup.paths.project.clone();
            let mut message =
                UserMessage { attached: context, ..UserMessage::new(Source::User, &text) };
            match engine.resources.slash_skill(&text)? {
                Some((skill, arguments)) if skill.fork => {
                    let task = skill.task(arguments, &project);
                    return engine.launching(task, message.attached, Attachments::default());
                }
                Some((skill, arguments)) => {
                    message
                        .attached
                        .insert_str(0, &(skill.instructions(arguments, &project) + "\n"));
                    message.skill = Some(skill.name.clone());
                    message.inserts = skill.inserts(arguments, &project);
                }
                None if text.split_whitespace().next() == Some("/init") => {
                    message.attached.insert_str(0, prompt::INIT)
                }
                None => engine.warn_of_unknown_command(&text),
            }
            engine.ready_for(to, &text).map(|()| Action::Send { to, message, files })
        });
    }

    fn warn_of_unknown_command(&mut self, text: &str) {
        let name = text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        let name = name
            .filter(|it| !it.is_empty() && !it.contains(['/', '.']) && !it.starts_with("mcp__"));
        if let Some(cause) = name.and_then(|name| self.resources.setup.catalog.skill(name).err()) {
            self.notice(
                AgentId::MAIN,
                Level::Warning,
                format!("It is sent as plain text, since {}", first_line(&cause, 300)),
            );
        }
    }

    /// Quoted code is not the user's own words, so it attaches no files.
    pub(super) fn comment(
        &mut self,
        caller: Caller,
        to: AgentId,
        note: &str,
        comments: &[Comment],
    ) {
        let text = format!("I have comments on your changes. {}{}", note.trim(), quoted(comments));
        let words = comments.iter().fold(note.to_owned(), |words, it| words + "\n" + &it.text);
        self.submit(caller, to, text.clone(), words, move |engine, attached, files| {
            let message = UserMessage { attached, ..UserMessage::new(Source::User, &text) };
            engine.ready_for(to, &text).map(|()| Action::Send { to, message, files })
        });
    }

    pub(super) fn launch(&mut self, caller: Caller, task: Task) {
        let prompt = format!("{}\n{}", task.brief.objective, task.brief.prompt).trim().to_owned();
        // Only the user's own words attach files past the rules, and a skill's are not those.
        let words = if task.skill.is_none() { digest::brief(&task.brief) } else { String::new() };
        self.submit(caller, AgentId::MAIN, prompt, words, |engine, context, files| {
            engine.launching(task, context, files)
        });
    }

    fn launching(
        &mut self,
        task: Task,
        context: String,
        files: Attachments,
    ) -> Result<Action, String> {
        if task.model.as_deref().is_none_or(|model| !model.contains('/')) {
            self.resources.check_model(self.core.state())?;
        }
        self.ensure_main();
        if let Some(id) = task.session_id {
            self.ready_for(id, &task.brief.prompt)?;
        }
        Ok(Action::Launch { task: Box::new(task), files, context })
    }

    fn ready_for(&mut self, to: AgentId, text: &str) -> Result<(), String> {
        if text.trim().is_empty() {
            return Err("the message is empty".into());
        } else if text.len() > MAX_MESSAGE_BYTES {
            let limit = MAX_MESSAGE_BYTES >> 20;
            return Err(format!(
                "a message holds {limit} MiB at most; put it in a file and name that"
            ));
        }
        self.reload_for(&[to])?;
        if to.is_main() {
            super::guest::take_over(self)?;
            self.resources.check_model(self.core.state())?;
            self.ensure_main();
        }
        Ok(())
    }

    /// Acts once the hooks have agreed to `prompt`, and the files that `words` name are read.
    fn submit(
        &mut self,
        caller: Caller,
        to: AgentId,
        prompt: String,
        words: String,
        action: impl FnOnce(&mut Self, String, Attachments) -> Result<Action, String> + Send + 'static,
    ) {
        self.reload_if_changed();
        let act = move |engine: &mut Self, admitted: Result<(String, Attachments), String>| {
            match admitted.and_then(|(context, files)| action(engine, context, files)) {
                Ok(action) => engine.act(caller, action),
                Err(refusal) => return engine.reply(caller, Err(refusal)),
            }
            if !engine.hooks.context.is_empty() && !engine.state().agents.is_empty() {
                let input = UserMessage::new(
                    Source::Notice,
                    Decision::note(&std::mem::take(&mut engine.hooks.context)),
                );
                engine.record(AgentId::MAIN, Event::Mail { input, wakes: false });
            }
        };
        let speaker = if self.state().agent(to).is_some() { to } else { AgentId::MAIN };
        let hooks = self.session_hooks(speaker).filter(|it| it.has(HookEvent::UserPromptSubmit));
        if hooks.is_none()
            && self.hooks.in_line == 0
            && !words.contains('@')
            && !words.contains("/mcp__")
        {
            return act(self, Ok(Default::default()));
        }
        let (files, cancel) = (self.attachments(to, words), self.interrupt.clone());
        let admit = async move {
            let decision = match hooks {
                Some(hooks) => hooks.fire(Occasion::Prompt(prompt)).await,
                None => Decision::default(),
            };
            match decision.block {
                _ if cancel.is_cancelled() => Err("interrupted before it was sent".to_owned()),
                Some(reason) => Err(format!("a hook blocked the message: {reason}")),
                None => Ok((Decision::note(&decision.context), files.await?)),
            }
        };
        self.in_turn(admit, act);
    }

    /// Acts once the files that `words` name are read.
    pub(super) fn act_with_files(
        &mut self,
        caller: Caller,
        to: AgentId,
        words: String,
        action: impl FnOnce(Attachments) -> Action + Send + 'static,
    ) {
        if !words.contains('@') {
            return self.act(caller, action(Attachments::default()));
        }
        self.after(self.attachments(to, words), move |engine, files| match files {
            Ok(files) => engine.act(caller, action(files)),
            Err(refusal) => engine.reply(caller, Err(refusal)),
        });
    }

    fn attachments(
        &self,
        to: AgentId,
        words: String,
    ) -> impl Future<Output = Result<Attachments, String>> + use<> {
        let (folder, room) =
            (self.resources.setup.paths.cwd.clone(), self.resources.output_room(self.state(), to));
        let servers = self.resources.mcp.clone();
        async move {
            let offered = servers.named_in(&words).await?;
            let mut files = blocking(move || attachments::read(&words, &folder, room)).await?;
            for (name, output) in offered {
                files.text +=
                    &format!("<mcp from=\"{name}\">\n{}\n</mcp>\n", clip(&output.text, room));
                files.images.extend(output.fitted_images().await?);
            }
            Ok(files)
        }
    }

    fn in_turn<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.hooks.in_line += 1;
        let turn = self.hooks.turn.clone();
        self.after(async { (turn.lock_owned().await, work.await) }, |engine, (_turn, outcome)| {
            engine.hooks.in_line -= 1;
            then(engine, outcome);
        });
    }

    /// `None` if there are none, or this engine runs none.
    pub(super) fn session_hooks(&self, id: AgentId) -> Option<Armed> {
        let (setup, state) = (&self.resources.setup, self.state());
        let hooks = || Hooks {
            hooks: setup.catalog.hooks.clone(),
            host: self.host(id),
            session: state.session.clone(),
            transcripts: self.folder.transcripts(),
            agent_type: state.agent(id).map(|it| it.spec.agent_type.clone()).unwrap_or_default(),
            mode: state.controls.mode,
            folder: setup.paths.cwd.clone(),
            project: setup.paths.project.clone(),
        };
        (self.core.audience() != Audience::Verdicts && !setup.catalog.hooks.is_empty())
            .then(|| Armed { hooks: hooks(), cancel: self.interrupt.clone() })
    }

    /// Each once, as soon as it is there: a project's come only with trust.
    pub(super) fn run_start_hooks(&mut self) {
        let Some(mut hooks) = self.session_hooks(AgentId::MAIN) else { return };
        let (due, started) = (&mut hooks.hooks.hooks, &mut self.hooks.started);
        due.retain(|hook| {
            hook.event == HookEvent::SessionStart
                && !started.iter().any(|it| it.runs_the_same_as(hook))
        });
        started.extend_from_slice(due);
        if !due.is_empty() {
            let source = if self.opened_at == 0 { "startup" } else { "resume" };
            let fired = hooks.fire(Occasion::SessionStart(source));
            self.in_turn(fired, |engine, decision| engine.hooks.context.extend(decision.context));
        }
    }

    /// `!COMMAND`. The parent reads its output later.
    pub(super) fn run_shell(&mut self, command: String) {
        self.ensure_main();
        let (main, setup) = (AgentId::MAIN, &self.resources.setup);
        let run = Run {
            timeout: Duration::from_secs(setup.settings.limits.command_seconds),
            keep: self.resources.output_room(self.state(), main),
            leftovers_note: has_ampersand(&command).then_some(LEFTOVERS),
            ..Run::shell(&command, &setup.paths.cwd)
        };
        self.notice(main, Level::Info, format!("Running `{}`…", first_line(&command, 200)));
        let (cancel, host) = (self.interrupt.clone(), self.host(main));
        let live = move |text| host.show(Delta::Output { call: USER_SHELL.into(), text });
        self.shells_running += 1;
        self.after(async move { run.run(&cancel, live).await }, move |engine, outcome| {
            engine.shells_running -= 1;
            match outcome {
                Ok(outcome) => {
                    ran(command, &outcome).into_iter().for_each(|it| _ = engine.record(main, it))
                }
                Err(error) => engine.notice(main, Level::Error, format!("Cannot run it: {error}")),
            }
        });
    }
}

fn ran(command: String, outcome: &process::Outcome) -> [Event; 2] {
    let (end, exit_code) = match outcome.end {
        End::Exited(code) => (format!("exit code {code}"), Some(code)),
        End::Signalled(signal) => (format!("ended by signal {signal}"), None),
        End::TimedOut => ("timed out".to_owned(), None),
        End::Cancelled | End::Flooded => ("stopped".to_owned(), None),
    };
    let mut result = ToolResult::of(outcome.stdout.text(), &end);
    (result.facts.exit_code, result.is_error) = (exit_code, exit_code != Some(0));
    let news =
        Event::news(&format!("The user ran `{command}` ({end}):\n{}", result.output.trim_end()));
    [Event::Ran { command, result: Box::new(result) }, news]
}
