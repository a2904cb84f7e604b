//! The attempts at one brief, side by side, so that the user can take one.

mod draw;
mod table;

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::checks;
use super::context::Context;
use super::keymap::{Action, Scope};
use super::layer::{Flow, Hint, Input, Layer, Reply};
use super::review::{Changes, DiffPage, Draft, give_verdict};
use super::standing::rivals;
use super::viewport::{WHEEL_ROWS, rows_to_scroll};
use crate::link::Ticket;
use crate::protocol::*;
use crate::state::{Agent, ChecksGist, Contest};

pub struct CompareView {
    attempts: Vec<Attempt>,
    chosen: usize,
    /// The first attempt whose diff is in sight.
    left: usize,
    /// Who had been accepted when the view opened. It closes once another is.
    winner: Option<AgentId>,
    /// Where the table's rows are.
    rows: Rect,
}

struct Attempt {
    id: AgentId,
    /// The version and the checks that were last asked for, and that request.
    asked: Option<(Seq, Option<ChecksGist>)>,
    request: Option<Ticket>,
    work: Option<Work>,
    /// Empty while its diff is out of sight.
    area: Rect,
}

struct Work {
    review: Review,
    changes: Changes,
    diff: DiffPage,
}

fn winner(attempts: &[Attempt], cx: &Context) -> Option<AgentId> {
    let has_won = |agent: &Agent| {
        let stands = agent.headline.as_ref().is_some_and(|it| it.is_accepted() && !it.undone);
        agent.contest == Some(Contest::Won) && stands
    };
    attempts.iter().map(|attempt| attempt.id).find(|id| has_won(&cx.state[*id]))
}

impl CompareView {
    /// Of the attempts that this agent is one of.
    pub fn new(id: AgentId, cx: &Context) -> Result<Self, String> {
        let rivals = cx.state.agent(id).map(|agent| rivals(agent, &cx.state)).unwrap_or_default();
        let chosen = rivals.iter().position(|agent| agent.id == id).ok_or_else(|| {
            let key = cx.keymap.label(Action::Launch);
            format!("{id} is not one of several attempts; the launcher ({key}) starts those.")
        })?;
        let attempt = |agent: &&Agent| Attempt {
            id: agent.id,
            asked: None,
            request: None,
            work: None,
            area: Rect::ZERO,
        };
        let attempts: Vec<_> = rivals.iter().map(attempt).collect();
        Ok(Self { winner: winner(&attempts, cx), attempts, chosen, left: 0, rows: Rect::ZERO })
    }

    fn choose(&mut self, place: usize) {
        self.chosen = place.min(self.attempts.len() - 1);
    }

    /// The diffs move together, since they are of the same files.
    fn scroll(&mut self, by: isize, cx: &Context) {
        let in_sight = self.attempts.iter_mut().filter(|attempt| !attempt.area.is_empty());
        for Work { changes, diff, .. } in in_sight.filter_map(|attempt| attempt.work.as_mut()) {
            diff.scroll(by, changes, &cx.theme);
        }
    }

    /// It names the version that is shown, so that no later one is taken unseen.
    fn accept(&self, cx: &mut Context) {
        let Attempt { id, work, .. } = &self.attempts[self.chosen];
        match work {
            Some(work) => {
                let version = Some(work.review.version);
                give_verdict(*id, version, Draft::on_result(*id, cx).accept(), cx, |reply, cx| {
                    cx.show(reply)
                });
            }
            None => cx.toast(Level::Info, format!("{id} has no result yet.")),
        }
    }
}

impl Layer for CompareView {
    fn scopes(&self) -> &'static [Scope] {
        &[Scope::Review, Scope::Agent, Scope::Checks, Scope::Scroll]
    }

    fn refresh(&mut self, cx: &mut Context) -> Flow {
        for attempt in &mut self.attempts {
            let now = cx.state[attempt.id].headline.as_ref().map(|it| (it.version, it.checks));
            if std::mem::replace(&mut attempt.asked, now) != now {
                attempt.request =
                    Some(cx.request(Command::Review { agent: attempt.id, version: None }));
            }
        }
        let winner = winner(&self.attempts, cx);
        let is_decided = std::mem::replace(&mut self.winner, winner) != winner && winner.is_some();
        if is_decided { Flow::Close } else { Flow::Ignored }
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        self.paint(area, buf, cx);
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        let Attempt { id, area, .. } = self.attempts[self.chosen];
        match action {
            Action::Up | Action::Left => self.choose(self.chosen.saturating_sub(1)),
            Action::Down | Action::Right => self.choose(self.chosen + 1),
            _ if let Some(by) = rows_to_scroll(action, area.height / 2) => self.scroll(by, cx),
            Action::Accept => self.accept(cx),
            Action::OpenCitation | Action::Review => cx.run(Action::Review, id),
            Action::Compare => return Flow::Close,
            // Without a result, the same key cancels it, as on its pane.
            Action::Reject if cx.state[id].status.is_at_work() => cx.run(Action::Cancel, id),
            Action::Check if cx.state[id].headline.is_none() => {
                cx.toast(Level::Info, format!("{id} has no result yet."))
            }
            Action::Diff | Action::Shell | Action::SendBack | Action::Reject | Action::Undo => {
                cx.run(action, id)
            }
            _ if action.scope() == Scope::Checks => cx.run(action, id),
            _ => return Flow::Ignored,
        }
        Flow::Handled
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Flow {
        let Input::Mouse(mouse) = input else { return Flow::Handled };
        let place = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.scroll(-WHEEL_ROWS, cx),
            MouseEventKind::ScrollDown => self.scroll(WHEEL_ROWS, cx),
            MouseEventKind::Down(MouseButton::Left) => {
                let row = self.rows.contains(place).then(|| usize::from(place.y - self.rows.y));
                let column = self.attempts.iter().position(|attempt| attempt.area.contains(place));
                self.choose(row.or(column).unwrap_or(self.chosen));
            }
            _ => {}
        }
        Flow::Handled
    }

    fn reply(&mut self, ticket: Ticket, reply: &Reply, cx: &mut Context) -> Flow {
        let Some(attempt) = self.attempts.iter_mut().find(|it| it.request == Some(ticket)) else {
            return Flow::Ignored;
        };
        attempt.request = None;
        match (reply, &mut attempt.work) {
            (Ok(Response::Review(review)), Some(work)) if work.review.version == review.version => {
                work.review = (**review).clone();
            }
            (Ok(Response::Review(review)), work) => {
                let changes = Changes { can_pick: false, ..Changes::new(review) };
                *work = Some(Work {
                    review: (**review).clone(),
                    diff: DiffPage::new(&changes),
                    changes,
                });
            }
            _ => cx.show(reply.clone()),
        }
        Flow::Handled
    }

    fn is_loading(&self) -> bool {
        let Attempt { work, request, .. } = &self.attempts[self.chosen];
        work.is_none() && request.is_some()
    }

    fn hints(&self, cx: &Context) -> Vec<Hint> {
        let agent = &cx.state[self.attempts[self.chosen].id];
        let mut hints = vec![(Action::Down, "next")];
        if agent.status == Status::Held {
            hints.push((Action::Accept, "accept this one"));
        }
        hints.extend(agent.headline.as_ref().map(|_| (Action::OpenCitation, "review")));
        hints.push((Action::Back, "back"));
        hints.extend(
            checks::hints(agent, &cx.state).into_iter().filter(|it| it.0 != Action::Compare),
        );
        hints.push((Action::PageDown, "scroll"));
        hints
    }
}
