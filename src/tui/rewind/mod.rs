//! `/rewind`: choose a checkpoint, see what going back would change, and go.

mod draw;

use std::path::PathBuf;

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::context::{Ask, Context};
use super::keymap::{Action, Scope};
use super::layer::{Flow, Hint, Input, Layer, Reply};
use super::overlay::{Item, Picker};
use super::review::DiffView;
use super::text;
use crate::link::Ticket;
use crate::protocol::*;

/// The latest first.
pub fn choose(cx: &mut Context) {
    cx.request_then(Command::Checkpoints, |reply, cx| {
        let Ok(Response::Checkpoints { checkpoints, can_undo }) = reply else {
            return cx.show(reply);
        };
        let item = |it: &Checkpoint| {
            let label = format!("{}  {}", it.number, first_line(&it.prompt, 200));
            Item::new(it.number.to_string(), "").labelled(label).tagged(text::ago(it.at, cx.now))
        };
        let undo = can_undo.then(|| Item::new("undo", "").labelled("↩  Undo the last rewind"));
        let items = checkpoints.iter().rev().map(item).chain(undo).collect();
        let picker = Picker::new("Rewind to before a message", items, |point, cx| {
            cx.run(Action::Rewind, point)
        });
        cx.open(picker.when_empty("No checkpoint matches. Each message to the parent makes one."));
    });
}

pub struct Preview {
    point: Point,
    restores: Restores,
    /// Absent until the first has come.
    plan: Option<RewindPlan>,
    /// For each restored file and then each of the user's own, whether it goes back.
    ticks: Vec<bool>,
    chosen: usize,
    top: usize,
    /// Where each file in sight was drawn.
    rows: Vec<(Rect, usize)>,
    awaited: Option<Awaited>,
}

#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Plan(Ticket),
    Rewind(Ticket),
}

impl Preview {
    pub fn open(point: Point, cx: &mut Context) {
        let (restores, plan, ticks, chosen, top, rows, awaited) = Default::default();
        let mut preview = Self { point, restores, plan, ticks, chosen, top, rows, awaited };
        preview.ask(cx);
        cx.open(preview);
    }

    fn ask(&mut self, cx: &mut Context) {
        let wish = Rewind { restores: self.restores, ..Rewind::to(self.point) };
        self.awaited = Some(Awaited::Plan(cx.request(Command::PreviewRewind(Box::new(wish)))));
    }

    /// Each with whether it is an edit of the user's own.
    fn files(&self) -> Vec<(&FileDiff, bool)> {
        let plan = self.plan.iter().filter(|plan| plan.restores.files());
        let restored = plan.clone().flat_map(|it| &it.files.restored).map(|file| (file, false));
        restored.chain(plan.flat_map(|it| &it.files.own).map(|file| (file, true))).collect()
    }

    fn paths(&self, own: bool, ticked: bool) -> Vec<PathBuf> {
        let files = self.files().into_iter().zip(&self.ticks);
        let files =
            files.filter(|((_, is_own), is_ticked)| (*is_own, **is_ticked) == (own, ticked));
        files.flat_map(|((file, _), _)| file.change.paths()).map(PathBuf::from).collect()
    }

    /// The user's edits to a file cannot go while the agents' stay, so its two ticks move together.
    fn toggle(&mut self) {
        let files = self.files();
        let Some(&(file, is_own)) = files.get(self.chosen) else { return };
        let is_twin =
            |&(it, own): &(&FileDiff, bool)| own != is_own && it.change.path == file.change.path;
        let (twin, ticked) = (files.iter().position(is_twin), !self.ticks[self.chosen]);
        for at in twin.filter(|_| ticked == is_own).into_iter().chain([self.chosen]) {
            self.ticks[at] = ticked;
        }
    }

    fn switch(&mut self, by: usize, cx: &mut Context) {
        if self.point != Point::Undo {
            let at = Restores::ALL.iter().position(|it| *it == self.restores).unwrap_or_default();
            self.restores = Restores::ALL[(at + by) % Restores::ALL.len()];
            self.ask(cx);
        }
    }

    fn move_by(&mut self, rows: isize) {
        let last = self.files().len().saturating_sub(1);
        self.chosen = self.chosen.saturating_add_signed(rows).min(last);
    }

    fn show(&mut self, plan: &RewindPlan) {
        if self.plan.as_ref().is_none_or(|old| old.files != plan.files) {
            let ticks = plan.files.restored.iter().map(|_| true);
            self.ticks = ticks.chain(plan.files.own.iter().map(|_| false)).collect();
        }
        (self.restores, self.plan) = (plan.restores, Some(plan.clone()));
    }
}

impl Layer for Preview {
    fn scopes(&self) -> &'static [Scope] {
        Scope::REWIND
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        self.paint(area, buf, cx);
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        match action {
            // It cannot be stopped half way, and its answer brings the prompt back.
            _ if matches!(self.awaited, Some(Awaited::Rewind(_))) => {}
            Action::Up => self.move_by(-1),
            Action::Down => self.move_by(1),
            Action::PageUp => self.move_by(-(self.rows.len() as isize)),
            Action::PageDown => self.move_by(self.rows.len() as isize),
            Action::Top => self.move_by(isize::MIN),
            Action::Bottom => self.move_by(isize::MAX),
            Action::Right | Action::NextPane => self.switch(1, cx),
            Action::Left => self.switch(Restores::ALL.len() - 1, cx),
            Action::RewindTick => self.toggle(),
            Action::RewindDiff => {
                let files = self.files();
                let mut diffs = Vec::from_iter(files.iter().map(|(file, _)| (*file).clone()));
                diffs.rotate_left(self.chosen.min(files.len()));
                let view = DiffView::new("What a rewind does to each file", &diffs, cx);
                cx.open(view);
            }
            Action::RewindGo => {
                let (keep, also) = (self.paths(false, false), self.paths(true, true));
                let wish = Rewind { to: self.point, restores: self.restores, keep, also };
                self.awaited = Some(Awaited::Rewind(cx.request(Command::Rewind(Box::new(wish)))));
            }
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn input(&mut self, input: &Input, _cx: &mut Context) -> Flow {
        let Input::Mouse(mouse) = input else { return Flow::Handled };
        let under =
            self.rows.iter().find(|(row, _)| row.contains(Position::new(mouse.column, mouse.row)));
        match (mouse.kind, under) {
            (MouseEventKind::ScrollUp, _) => self.move_by(-1),
            (MouseEventKind::ScrollDown, _) => self.move_by(1),
            (MouseEventKind::Down(MouseButton::Left), Some(&(_, file))) => {
                self.chosen = file;
                self.toggle();
            }
            _ => {}
        }
        Flow::Handled
    }

    fn reply(&mut self, ticket: Ticket, reply: &Reply, cx: &mut Context) -> Flow {
        let is_its =
            |it: &mut Awaited| [Awaited::Plan(ticket), Awaited::Rewind(ticket)].contains(it);
        match (self.awaited.take_if(is_its), reply) {
            (None, _) => return Flow::Ignored,
            (Some(Awaited::Plan(_)), Ok(Response::Rewind(plan))) => self.show(plan),
            (Some(_), Ok(Response::Rewind(plan))) => {
                cx.toast(Level::Info, outcome(plan));
                cx.asks.extend(
                    (!plan.prompt.is_empty())
                        .then(|| Ask::Compose(plan.prompt.trim_end().to_owned())),
                );
                return Flow::Close;
            }
            (Some(_), refusal) => {
                cx.show(refusal.clone());
                if self.plan.is_none() {
                    return Flow::Close;
                }
            }
        }
        Flow::Handled
    }

    fn hints(&self, _cx: &Context) -> Vec<Hint> {
        let mut hints = vec![(Action::RewindGo, "rewind"), (Action::Back, "cancel")];
        hints.extend(
            (self.point != Point::Undo).then_some((Action::Right, "files or conversation")),
        );
        if !self.files().is_empty() {
            hints.extend([(Action::RewindTick, "tick"), (Action::RewindDiff, "diff")]);
        }
        hints
    }

    fn is_loading(&self) -> bool {
        matches!(self.awaited, Some(Awaited::Plan(_)))
    }
}

fn outcome(plan: &RewindPlan) -> String {
    let mut text = format!("Rewound {} to {}.", plan.restores.label(), plan.to);
    if !plan.stopped.is_empty() {
        text += &format!(" Stopped {}.", listed(plan.stopped.iter()));
    }
    if !plan.returned.is_empty() {
        text += &format!(" Back in the inbox: {}.", listed(plan.returned.iter()));
    }
    text + " /rewind undo takes it back."
}
