//! The actions that are meant for one agent: the one that is named, else the focused pane's.

use super::Workspace;
use super::commands::Outcome;
use super::submit::split_word;
use crate::protocol::{AgentId, Command, Level, Place, Status, Stretch, Verdict};
use crate::tui::commit::ask_for_branch;
use crate::tui::compare::CompareView;
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::overlay::{Item, Picker, Prompt, choose};
use crate::tui::panes::Focus;
use crate::tui::review::{Draft, ReviewView, Work, WorkView, give_verdict};
use crate::tui::stats::ContextView;

fn has_edited_in_place(id: AgentId, cx: &Context) -> bool {
    cx.state.agent(id).is_some_and(|agent| {
        let changed = agent.headline.as_ref().is_some_and(|it| it.files_changed > 0);
        changed && agent.status == Status::Held && agent.spec.place == Place::Checkout
    })
}

impl Workspace {
    pub(super) fn agent_named(&self, word: &str) -> Result<AgentId, String> {
        let agent: AgentId = word.parse()?;
        if !agent.is_main() && self.cx.state.agent(agent).is_none() {
            return Err(format!("There is no {agent} in this session; /agents lists them."));
        }
        Ok(agent)
    }

    pub(super) fn on_agent(&mut self, action: Action, arguments: &str) -> Outcome {
        let (word, rest) = split_word(arguments);
        let model = Some(rest.to_owned()).filter(|model| !model.is_empty());
        let agent = match (action, word.to_lowercase().as_str(), self.panes.focused_agent()) {
            (Action::Cancel, "all", _) => return Ok(Some(Command::CancelAll)),
            (Action::CarryOn, "all", _) | (Action::CarryOn, "", None) => {
                return Ok(Some(Command::Resume { agent: None, model }));
            }
            (Action::Dismiss, "done", _) => {
                self.panes.dismiss_finished(&self.cx);
                return Ok(None);
            }
            (Action::Compact | Action::Context | Action::Diff, "", None) => AgentId::MAIN,
            (Action::Review, "", None | Some(AgentId::MAIN)) => {
                let held =
                    self.cx.state.subagents().iter().find(|agent| agent.status == Status::Held);
                held.ok_or("Nothing waits for a review. /review ID opens an earlier result.")?.id
            }
            (_, "", Some(focused)) => focused,
            (_, "", None) => return self.ask_which(action),
            _ => self.agent_named(word)?,
        };
        let (cx, text) = (&mut self.cx, rest.to_owned());
        let version =
            cx.state.agent(agent).and_then(|it| it.headline.as_ref()).map(|it| it.version);
        let judge = move |verdict| Command::Judge { agent, version, verdict, skip_checks: false };
        let draft = Draft::on_result(agent, cx);
        let is_unfinished = cx.state.agent(agent).is_some_and(|it| it.status.is_unfinished());
        Ok(Some(match action {
            Action::Message if !text.is_empty() => Command::Send { agent, text },
            Action::SendBack if !text.is_empty() => judge(draft.send_back(text)),
            Action::AcceptBranch if !text.is_empty() => judge(draft.onto_branch(text)),
            Action::Reject if has_edited_in_place(agent, cx) => {
                let items = vec![Item::new("Revert them", ""), Item::new("Keep them", "")];
                let reject = move |choice: String, cx: &mut Context| {
                    cx.send(judge(Verdict::Reject {
                        reason: text.clone(),
                        revert: choice == "Revert them",
                    }));
                };
                let about = format!("{agent} has changed files in your checkout.");
                cx.open(Picker::new(format!("Reject {agent}"), items, reject).menu().about(about));
                return Ok(None);
            }
            Action::Reject => judge(Verdict::Reject { reason: text, revert: false }),
            Action::CarryOn => Command::Resume { agent: Some(agent), model },
            _ if !text.is_empty() => {
                return Err(format!("Write {}, with nothing after it.", action.usage()));
            }
            // It may wait for checks, and a late refusal must not land in what the user types then.
            Action::Accept if !cx.state.controls.checks.is_empty() => {
                give_verdict(agent, version, draft.accept(), cx, |reply, cx| cx.show(reply));
                return Ok(None);
            }
            Action::Accept => judge(draft.accept()),
            Action::AcceptBranch => {
                ask_for_branch(agent, cx, move |name, cx| {
                    cx.run(action, format!("{agent} {name}"))
                });
                return Ok(None);
            }
            Action::SecondOpinion => Command::SecondOpinion(agent),
            Action::Context => {
                ContextView::open(agent, cx);
                return Ok(None);
            }
            Action::Diff if agent.is_main() || is_unfinished => {
                let work = if agent.is_main() {
                    Work::Session(Stretch::Turn)
                } else {
                    Work::Subagent(agent)
                };
                let view = WorkView::new(work, cx);
                cx.open(view);
                return Ok(None);
            }
            Action::Undo => Command::Undo(agent),
            Action::Cancel if cx.state.agent(agent).is_some_and(|it| it.checking.is_some()) => {
                Command::EndChecks { agent, skip: false }
            }
            Action::Cancel => Command::Cancel(agent),
            Action::WrapUp => Command::WrapUp(agent),
            Action::Background => Command::Background(agent),
            Action::Compact => Command::Compact(agent),
            Action::SendBack => {
                let (title, note) = (draft.asking_note(agent), draft.note.clone());
                let send =
                    move |note, cx: &mut Context| cx.send(judge(draft.clone().send_back(note)));
                cx.open(Prompt::text(title, &note, send));
                return Ok(None);
            }
            Action::Review | Action::Diff | Action::EditAccept | Action::Shell
                if version.is_none() =>
            {
                return Err(format!("{agent} has no result yet."));
            }
            _ => return self.on_pane(action, agent).map(|()| None),
        }))
    }

    fn on_pane(&mut self, action: Action, agent: AgentId) -> Result<(), String> {
        match action {
            Action::Review | Action::Diff | Action::EditAccept | Action::Shell => {
                let view = ReviewView::new(agent, action, &mut self.cx);
                self.cx.open(view);
            }
            Action::Compare => {
                let view = CompareView::new(agent, &self.cx)?;
                self.cx.open(view);
            }
            Action::Message => {
                self.composer.to = agent;
                self.show(Focus::Composer);
            }
            Action::Try => self.try_result(agent)?,
            Action::Jump => self.show(Focus::Pane(agent)),
            Action::Zoom => {
                let in_pane = std::mem::take(&mut self.layers).is_empty()
                    && self.panes.focused_agent() == Some(agent);
                self.panes.zoom(agent, in_pane);
            }
            _ if agent.is_main() => return Err("The conversation always has its pane.".to_owned()),
            Action::Pin => {
                let now = if self.panes.toggle_pin(agent) { "pinned" } else { "no longer pinned" };
                self.cx.toast(Level::Info, format!("{agent} is {now}."));
            }
            _ => self.panes.dismiss(agent),
        }
        Ok(())
    }

    fn ask_which(&mut self, action: Action) -> Outcome {
        let items = choose::subagents(&self.cx);
        if items.is_empty() {
            return Err(format!(
                "There is no subagent yet; {} launches one.",
                self.cx.keymap.label(Action::Launch)
            ));
        }
        let title = format!("/{}: which subagent?", action.name());
        self.cx.open(Picker::new(title, items, move |id, cx| cx.run(action, id)));
        Ok(None)
    }
}
