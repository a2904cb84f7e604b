//! What each action does, whether it came from a key, the palette or a slash command.

use super::Workspace;
use super::on_process::is_for_process;
use super::submit::{launch, split_word};
use crate::protocol::*;
use crate::state::Agent;
use crate::tui::commit::CommitView;
use crate::tui::composer::Typed;
use crate::tui::context::{Ask, Context, Effect, Exit};
use crate::tui::inbox::Inbox;
use crate::tui::keymap::{Action, Scope};
use crate::tui::launcher::Launcher;
use crate::tui::overlay::{Help, choose, permissions, setup};
use crate::tui::panes::Focus;
use crate::tui::rewind;
use crate::tui::roster::RosterView;
use crate::tui::standing::can_resume;
use crate::tui::stats::{CostView, TimelineView};
use crate::tui::transcript;

/// What is left for the engine to do, or why nothing was done.
pub(super) type Outcome = Result<Option<Command>, String>;

impl Workspace {
    /// `typed` is the composer's line, if the action came from there.
    pub(super) fn run(&mut self, action: Action, arguments: &str, typed: Option<String>) {
        let outcome = match action.scope() {
            _ if action == Action::Check => self.check(arguments),
            _ if matches!(action, Action::SkipChecks | Action::CancelChecks) => {
                self.end_checks(arguments.trim(), action == Action::SkipChecks)
            }
            _ if is_for_process(action, arguments) => self.on_process(action, arguments),
            _ if action == Action::Diff && arguments.is_empty() && typed.is_some() => {
                self.on_agent(action, "main")
            }
            _ if action.takes_agent() => self.on_agent(action, arguments.trim()),
            Scope::Composer | Scope::Pane => Ok(self.on_screen(action)),
            _ => self.on_session(action, arguments.trim()),
        };
        match outcome {
            Ok(Some(command)) => self.send(command, typed),
            Ok(None) => {}
            Err(cause) => self.refuse(cause, typed),
        }
    }

    fn on_screen(&mut self, action: Action) -> Option<Command> {
        let (cx, panes) = (&mut self.cx, &mut self.panes);
        let read = panes.being_read();
        match action {
            Action::Send => match self.composer.take(cx) {
                Some(Typed::Marked(text)) => self.submit(text),
                Some(Typed::Words(text)) => self.say(text),
                // Any command starts an engine that has ended.
                None if self.fault.is_some() => cx.list_then(|_| {}),
                None if self.composer.is_empty() && can_resume(&cx.state) => {
                    return Some(Command::Resume { agent: None, model: None });
                }
                None => {}
            },
            Action::Interrupt | Action::Back if panes.zoomed.is_some() => panes.zoomed = None,
            Action::Interrupt if self.pressed_once.take().is_some() => rewind::choose(cx),
            Action::Interrupt if self.fault.is_none() => {
                let is_at_rest =
                    |main: &Agent| !main.status.is_at_work() && main.checking.is_none();
                if cx.state.turn > 0 && cx.state.agent(AgentId::MAIN).is_some_and(is_at_rest) {
                    self.pressed_once = Some(action);
                    cx.toast(
                        Level::Info,
                        format!("Press {} again to rewind.", cx.keymap.label(action)),
                    );
                }
                interrupt(cx)
            }
            Action::Back | Action::Clear if panes.focus != Focus::Composer => {
                panes.focus_on(Focus::Composer)
            }
            Action::Clear if self.pressed_once.take().is_some() => choose::quit(cx),
            Action::Clear => {
                self.pressed_once = Some(action);
                cx.toast(Level::Info, format!("Press {} again to quit.", cx.keymap.label(action)));
            }
            Action::History => self.composer.search_history(cx),
            Action::Editor => self.composer.open_editor(cx),
            Action::ReadBack => panes.read(read, transcript::Action::PageUp, cx),
            Action::ReadOn => panes.read(read, transcript::Action::PageDown, cx),
            Action::Copy => panes.read(read, transcript::Action::Copy, cx),
            Action::CopyCode => panes.read(read, transcript::Action::CopyCode, cx),
            Action::NextPane | Action::PreviousPane => panes.cycle(action == Action::NextPane, cx),
            Action::Narrower | Action::Wider => panes.resize(action == Action::Wider),
            Action::Mouse => {
                cx.mouse = !cx.mouse;
                let now = if cx.mouse { "on" } else { "off, so the terminal selects text itself" };
                cx.toast(Level::Info, format!("The mouse is {now}."));
            }
            Action::Palette => choose::palette(cx),
            Action::Roster => cx.open(RosterView::default()),
            Action::Timeline => {
                let view = TimelineView::new(cx);
                cx.open(view);
            }
            Action::Cost => cx.open(CostView::default()),

            Action::Inbox => cx.open(Inbox::new(panes.focused_agent(), cx)),
            Action::Help => self.cx.open(Help::new(self.scopes())),
            Action::Suspend => cx.effect(Effect::Suspend),
            _ => {}
        }
        None
    }

    fn on_session(&mut self, action: Action, arguments: &str) -> Outcome {
        let cx = &mut self.cx;
        let set = |control| Ok(Some(Command::Set(control)));
        match (action, arguments) {
            (Action::Launch | Action::LaunchInBackground, _) => {
                let (background, (agent_type, prompt)) =
                    (action != Action::Launch, split_word(arguments));
                if !prompt.is_empty() {
                    return Ok(Some(launch(agent_type, prompt, background)));
                }
                Launcher::open(agent_type, background, cx);
            }
            (Action::Pipeline, "") => cx.list_then(choose::pipeline),
            (Action::Pipeline, _) => {
                let (name, input) = split_word(arguments);
                return Ok(Some(Command::Pipeline {
                    name: name.to_owned(),
                    input: input.to_owned(),
                }));
            }
            (Action::Retry, "")
                if can_resume(&cx.state)
                    && cx.state.pipelines.iter().all(|it| it.halt.is_none()) =>
            {
                return Ok(Some(Command::Resume { agent: None, model: None }));
            }
            (Action::Retry, note) => return Ok(Some(Command::Retry(note.to_owned()))),
            (Action::Mode, "") => return set(Control::Mode(next_mode(cx.state.controls.mode))),
            (Action::Mode, mode) => return set(Control::Mode(mode.parse()?)),
            (Action::Policy, "") => choose::policy(cx),
            (Action::Policy, policy) => return set(Control::Review(policy.parse()?)),
            (Action::Model, "") => cx.list_then(|cx| {
                cx.open(choose::models("The parent's model", cx, |model, cx| {
                    cx.run(Action::Model, model)
                }));
            }),
            (Action::Model, model) => return set(Control::Model(model.to_owned())),
            (Action::Effort, "") => choose::effort(cx),
            (Action::Effort, level) if level.eq_ignore_ascii_case("default") => {
                return set(Control::Effort(None));
            }
            (Action::Effort, level) => return set(Control::Effort(Some(level.to_owned()))),
            (Action::AddFolder, "") => cx.asks.push_back(Ask::Compose("/add-dir ".into())),
            (Action::AddFolder, folder) => return set(Control::AddFolder(folder.to_owned())),
            (Action::Init, wishes) => {
                let text = format!("/init {wishes}").trim_end().to_owned();
                return Ok(Some(Command::Send { agent: AgentId::MAIN, text }));
            }
            (Action::Commit, message) => {
                let view = CommitView::new(message, cx);
                cx.open(view);
            }
            (Action::Limit, "") => cx.toast(Level::Info, limits(&cx.state.controls)),
            (Action::Limit, limit) => {
                return set(read_limit(limit).ok_or_else(|| LIMIT_USAGE.to_owned())?);
            }
            (Action::Rewind, "") => rewind::choose(cx),
            (Action::Rewind, point) => rewind::Preview::open(point.parse()?, cx),
            (Action::Theme, "") => choose::theme(cx),
            (Action::Theme, name) => choose::keep_theme(name, cx)?,
            (Action::Resume, "") => choose::session(cx),
            (Action::Resume, id) => cx.effect(Effect::Attach(Some(id.to_owned()))),
            (Action::Skill, "") => return Err("Write /skill NAME [ARGUMENTS].".to_owned()),
            (Action::Skill, line) => {
                let line = format!("/{}", line.trim_start_matches('/'));
                cx.list_then(|cx| cx.asks.push_back(Ask::Submit(line)));
            }
            (Action::Search, text) => self.panes.start_search(text, cx),
            (Action::Export, file) => export(file, cx),
            (_, extra) if !extra.is_empty() => {
                return Err(format!("/{} takes nothing after it.", action.name()));
            }
            (Action::Detach, _) if cx.services.is_demo() => {
                return Err("The demo ends with its screen; /quit leaves it.".to_owned());
            }
            (Action::New, _) => {
                let Controls { model, mode, effort, .. } = cx.state.controls.clone();
                cx.effect(Effect::Attach(None));
                let kept = model
                    .map(Control::Model)
                    .into_iter()
                    .chain([Control::Mode(mode), Control::Effort(effort)]);
                kept.for_each(|control| cx.send(Command::Set(control)));
            }
            (Action::Permissions, _) => permissions::list(cx),
            (Action::Connect, _) => setup::open(cx),
            (Action::Mcp, _) => return Ok(Some(Command::Mcp)),
            (Action::Memory, _) => choose::memory(cx),
            (Action::AcceptClean, _) => return Ok(Some(Command::AcceptClean)),
            (Action::Reload, _) => {
                let settings = cx.services.settings().map_err(|error| format!("{error:#}"))?;
                cx.toast(Level::Info, "Settings and keys were read again.");
                self.configure(&settings);
                return Ok(Some(Command::Reload));
            }
            (Action::Detach, _) => cx.effect(Effect::Exit(Exit::Leave)),
            (Action::Quit, _) => choose::quit(cx),
            _ => return Ok(self.on_screen(action)),
        }
        Ok(None)
    }
}

/// Also ends the user's own `!` command or `/check`. With nothing to interrupt, nothing is said.
fn interrupt(cx: &mut Context) {
    let Some(main) = cx.state.agent(AgentId::MAIN) else { return };
    if main.checking.is_some() && !main.status.is_at_work() {
        return cx.send(Command::EndChecks { agent: main.id, skip: false });
    }
    let left = cx.state.subagents().iter().filter(|it| it.status.is_at_work()).count();
    if main.status.is_at_work() && left > 0 {
        let left = count(left, "subagent");
        cx.toast(
            Level::Info,
            format!(
                "Interrupted, with {left} still at work in the background. /cancel all stops them."
            ),
        );
    }
    cx.request_then(Command::Interrupt, |_, _| {});
}

/// The key never lands on `bypassPermissions`: that has to be asked for by name.
fn next_mode(mode: Mode) -> Mode {
    match mode {
        Mode::Default => Mode::AcceptEdits,
        Mode::AcceptEdits => Mode::Plan,
        Mode::Plan | Mode::Bypass => Mode::Default,
    }
}

const LIMIT_USAGE: &str = "Write /limit cost 5 (or off), /limit agents 200 or /limit parallel 8.";

fn limits(controls: &Controls) -> String {
    let cost = controls.max_cost_usd.map_or("none".to_owned(), |usd| format!("${usd:.2}"));
    format!(
        "Limits: cost {cost}, agents {}, parallel {}. {LIMIT_USAGE}",
        controls.max_agents, controls.parallel
    )
}

fn read_limit(text: &str) -> Option<Control> {
    let text = text.to_lowercase();
    let positive = |number: &str| number.parse().ok().filter(|number| *number > 0);
    match split_word(&text) {
        ("cost", "none" | "off") => Some(Control::MaxCost(None)),
        ("cost", usd) => {
            let usd = usd
                .trim_start_matches('$')
                .parse()
                .ok()
                .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)?;
            Some(Control::MaxCost(Some(usd)))
        }
        ("agents", number) => positive(number).map(Control::MaxAgents),
        ("parallel", number) => positive(number).map(Control::Parallel),
        _ => None,
    }
}

/// Never over a file that is there.
fn export(file: &str, cx: &mut Context) {
    let name =
        if file.is_empty() { format!("outrider-{}.md", cx.state.session) } else { file.to_owned() };
    let path = cx.paths.expand(name.as_ref(), &cx.paths.cwd);
    cx.request_then(Command::Export, move |reply, cx| {
        let Ok(Response::Text(markdown)) = reply else { return cx.show(reply) };
        let file = std::fs::File::create_new(&path);
        match file.and_then(|mut file| std::io::Write::write_all(&mut file, markdown.as_bytes())) {
            Ok(()) => cx.toast(Level::Info, format!("Saved the session as {name}.")),
            Err(error) => cx.toast(
                Level::Error,
                format!("Cannot write {name}: {error}. /export FILE takes another name."),
            ),
        }
    });
}
