//! Subagents as a tree of one line each, those that need the user first.

mod draw;

use std::collections::BTreeSet;

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::checks;
use super::context::Context;
use super::field::Field;

use super::keymap::{Action, Scope};
use super::layer::{Flow, Hint, Input, Layer, worded};
use super::standing::{Standing, Urgency, as_meant, rivals, urgency};

use crate::protocol::{AgentId, Command, Level, Status, listed};
use crate::state::Agent;

pub struct Roster {
    /// Each with its depth in the tree that is listed.
    rows: Vec<(AgentId, usize)>,
    /// An id and not a place, so that it stays on its agent as the order changes.
    cursor: Option<AgentId>,
    marked: BTreeSet<AgentId>,
    filter: Field,
    filtering: bool,
    top: usize,
    area: Rect,
}

impl Default for Roster {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            cursor: None,
            marked: BTreeSet::new(),
            filter: Field::line("an id, type, state or title"),
            filtering: false,
            top: 0,
            area: Rect::ZERO,
        }
    }
}

impl Roster {
    /// A subtree, or a group of attempts, ranks as its most pressing member.
    pub fn list(&mut self, listed: impl Fn(AgentId) -> bool, cx: &Context) {
        let sought = self.filter.text().to_lowercase();
        let agents = &cx.state.agents;
        let wanted =
            |agent: &Agent| !agent.id.is_main() && listed(agent.id) && matches(agent, &sought, cx);
        let wanted: Vec<bool> = agents.iter().map(wanted).collect();
        let parent = |agent: &Agent| agent.spec.parent.filter(|parent| wanted[parent.index()]);
        let mut ranks: Vec<Urgency> = agents.iter().map(|agent| urgency(agent, cx)).collect();
        for agent in agents.iter().rev().filter(|agent| wanted[agent.id.index()]) {
            if let Some(parent) = parent(agent) {
                ranks[parent.index()] = ranks[parent.index()].min(ranks[agent.id.index()]);
            }
        }
        let roots =
            agents.iter().filter(|agent| wanted[agent.id.index()] && parent(agent).is_none());
        let mut open: Vec<_> = roots.map(|agent| (agent.id, 0)).collect();
        let rank = |id: AgentId| {
            let group = rivals(&cx.state[id], &cx.state).into_iter().map(|it| ranks[it.id.index()]);
            group.min().unwrap_or(ranks[id.index()])
        };
        open.sort_unstable_by_key(|(id, _)| std::cmp::Reverse((rank(*id), *id)));
        let place = self.place();
        self.rows.clear();
        while let Some((id, depth)) = open.pop() {
            self.rows.push((id, depth));
            let children = cx.state[id].children.iter().rev().filter(|child| wanted[child.index()]);
            open.extend(children.map(|child| (*child, depth + 1)));
        }
        self.marked.retain(|id| wanted.get(id.index()) == Some(&true));
        if self.cursor.is_some_and(|id| wanted.get(id.index()) != Some(&true)) {
            self.go_to(place);
        }
    }

    fn place(&self) -> usize {
        self.rows.iter().position(|(id, _)| Some(*id) == self.cursor).unwrap_or_default()
    }

    fn go_to(&mut self, place: usize) {
        self.cursor = self.rows.get(place).or(self.rows.last()).map(|(id, _)| *id);
    }

    fn current(&self) -> Option<AgentId> {
        self.rows.get(self.place()).map(|(id, _)| *id)
    }

    /// The marked agents, else the one under the cursor.
    fn chosen(&self) -> Vec<AgentId> {
        match self.marked.is_empty() {
            true => Vec::from_iter(self.current()),
            false => self.marked.iter().copied().collect(),
        }
    }

    fn take_chosen(&mut self) -> Vec<AgentId> {
        let chosen = self.chosen();
        self.marked.clear();
        chosen
    }

    pub fn scopes(&self) -> &'static [Scope] {
        if self.filtering { &[Scope::Form] } else { Scope::ROSTER }
    }

    pub fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        let (place, page) = (self.place(), usize::from(self.area.height.max(1)));
        match action {
            Action::Up | Action::PreviousItem => self.go_to(place.saturating_sub(1)),
            Action::Down | Action::NextItem => self.go_to(place + 1),
            Action::PageUp => self.go_to(place.saturating_sub(page)),
            Action::PageDown => self.go_to(place + page),
            Action::Top => self.go_to(0),
            Action::Bottom => self.go_to(usize::MAX),
            Action::Filter => self.filtering = true,
            Action::Confirm => self.filtering = false,
            Action::Back | Action::Clear if self.filtering || !self.filter.is_empty() => {
                self.filter.set_text("");
                self.filtering = false;
            }
            Action::Back if !self.marked.is_empty() => self.marked.clear(),
            Action::Mark => {
                if let Some(id) = self.current().filter(|id| !self.marked.remove(id)) {
                    self.marked.insert(id);
                }
                self.go_to(place + 1);
            }
            Action::MarkAll if self.marked.len() == self.rows.len() => self.marked.clear(),
            Action::MarkAll => self.marked = self.rows.iter().map(|(id, _)| *id).collect(),
            Action::Show => self.current().into_iter().for_each(|id| cx.run(Action::Zoom, id)),
            Action::AcceptMarked => {
                let agents = held(self.take_chosen(), cx);
                if agents.len() > 1 && !cx.state.controls.checks.is_empty() {
                    let done = format!("Accepted {}.", listed(agents.iter()));
                    let command = Command::AcceptTogether { agents, skip_checks: false };
                    cx.request_then(command, |reply, cx| cx.show(worded(reply, done)));
                } else {
                    agents.into_iter().for_each(|id| cx.run(Action::Accept, id));
                }
            }
            // The selection stays, to be accepted next.
            Action::Check => {
                let agents = held(self.chosen(), cx);
                if !agents.is_empty() {
                    cx.send(Command::Check { agents, pick: None });
                }
            }
            Action::SkipChecks | Action::CancelChecks => {
                let chosen = self.chosen();
                let checked = chosen.iter().find(|id| cx.state[**id].checking.is_some());
                checked.or(chosen.first()).into_iter().for_each(|id| cx.run(action, id));
            }
            Action::Cancel | Action::WrapUp | Action::Background | Action::CarryOn => {
                let mut chosen = self.take_chosen();
                // In a selection, those that are over are no reason for an error.
                if chosen.iter().any(|id| !cx.state[*id].status.is_over()) {
                    chosen.retain(|id| !cx.state[*id].status.is_over());
                }
                chosen.into_iter().for_each(|id| cx.run(action, id));
            }
            Action::Dismiss if self.marked.is_empty() => self
                .current()
                .into_iter()
                .for_each(|id| cx.run(as_meant(action, id, &cx.state), id)),
            Action::Pin | Action::Dismiss => {
                self.take_chosen().into_iter().for_each(|id| cx.run(action, id));
            }
            Action::Message
            | Action::Review
            | Action::Compare
            | Action::Try
            | Action::SecondOpinion => self.current().into_iter().for_each(|id| cx.run(action, id)),
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    pub fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        match input {
            Input::Mouse(mouse) => match mouse.kind {
                MouseEventKind::ScrollUp => self.go_to(self.place().saturating_sub(3)),
                MouseEventKind::ScrollDown => self.go_to(self.place() + 3),
                MouseEventKind::Down(MouseButton::Left)
                    if self.area.contains(Position::new(mouse.column, mouse.row)) =>
                {
                    let before = self.cursor;
                    self.go_to(self.top + usize::from(mouse.row - self.area.y));
                    if before == self.cursor {
                        self.act(Action::Show, cx);
                    }
                }
                _ => {}
            },
            _ if self.filtering => _ = self.filter.input(input),
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    pub fn hints(&self, cx: &Context) -> Vec<Hint> {
        if self.filtering {
            return vec![(Action::Confirm, "done"), (Action::Back, "clear")];
        }
        let mut hints = vec![
            (Action::Back, "back"),
            (Action::Show, "show"),
            (Action::Filter, "filter"),
            (Action::Mark, "select"),
            (Action::AcceptMarked, "accept"),
        ];
        let first = self.chosen().first().and_then(|id| cx.state.agent(*id));
        hints.extend(first.into_iter().flat_map(|agent| checks::hints(agent, &cx.state)));
        hints.extend([
            (Action::Cancel, "cancel"),
            (Action::Review, "review"),
            (Action::Message, "message"),
            (Action::MarkAll, "select all"),
            (Action::Pin, "pin"),
        ]);
        hints
    }
}

/// Those whose results wait for a review. The user is told if there is none.
fn held(mut agents: Vec<AgentId>, cx: &mut Context) -> Vec<AgentId> {
    agents.retain(|id| cx.state[*id].status == Status::Held);
    if agents.is_empty() {
        cx.toast(Level::Warning, "Nothing that is selected waits for a review.");
    }
    agents
}

fn matches(agent: &Agent, sought: &str, cx: &Context) -> bool {
    sought.is_empty() || {
        let (Agent { id, spec, status, .. }, words) = (agent, Standing::of(agent, cx).words);
        let all =
            format!("{id} {} {} {status} {words}", spec.agent_type, spec.title).to_lowercase();
        sought.split_whitespace().all(|word| all.contains(word))
    }
}

/// The roster of every subagent, as a view of its own.
#[derive(Default)]
pub struct RosterView(Roster);

impl Layer for RosterView {
    fn scopes(&self) -> &'static [Scope] {
        self.0.scopes()
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        self.0.list(|_| true, cx);
        self.0.draw(
            if self.0.rows.len() == 1 { "subagent" } else { "subagents" },
            true,
            area,
            buf,
            cx,
        );
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        self.0.list(|_| true, cx);
        self.0.act(action, cx)
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        self.0.input(input, cx)
    }

    fn hints(&self, cx: &Context) -> Vec<Hint> {
        self.0.hints(cx)
    }
}
