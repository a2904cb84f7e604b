//! How an agent stands, in a glyph and a few words: who needs the user, and who is stuck.

use std::collections::BTreeMap;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::context::Context;
use super::keymap::Action;
use super::theme::{Theme, glyph};
use super::{checks, text};
use crate::protocol::{Access, AgentId, Approval, Ask, Checking, Millis, Status, Verdict, count};
use crate::state::{Agent, Contest, State};

/// An agent that has shown no sign of life for this long is marked.
const SILENCE: Millis = 90_000;
/// Below this width, a line about an agent leaves words out.
pub const NARROW: usize = 56;

/// From the most pressing to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    NeedsUser,
    Stuck,
    Working,
    Queued,
    Over,
}

/// When each agent last streamed something, which no event records.
pub type Heard = BTreeMap<AgentId, Millis>;

pub struct Standing {
    pub glyph: &'static str,
    /// Empty while it simply works.
    pub words: String,
    pub style: Style,
}

/// Whether work has stopped that the user would want to go on with.
pub fn can_resume(state: &State) -> bool {
    let failed = state.agent(AgentId::MAIN).is_some_and(|main| main.status == Status::Failed);
    failed || state.agents.iter().any(|agent| agent.status.is_resumable())
}

fn silence(agent: &Agent, cx: &Context) -> Option<Millis> {
    if agent.status != Status::Running || agent.checking.is_some() {
        return None;
    }
    let last = cx.heard.get(&agent.id).map_or(agent.active_at, |at| agent.active_at.max(*at));
    Some(cx.now.saturating_sub(last)).filter(|silence| *silence >= SILENCE)
}

pub fn retry<'a>(agent: &Agent, cx: &'a Context) -> Option<&'a (Millis, String)> {
    cx.live.of(agent.id)?.retry.as_ref()
}

pub fn urgency(agent: &Agent, cx: &Context) -> Urgency {
    let lands = agent.checking.is_some_and(|checks| checks.lands);
    match agent.status {
        Status::Held if lands && cx.state.asking(agent.id).is_none() => Urgency::Working,
        Status::Held | Status::Paused | Status::Interrupted => Urgency::NeedsUser,
        Status::Done | Status::Failed | Status::Cancelled => Urgency::Over,
        Status::Queued => Urgency::Queued,
        _ if cx.state.asking(agent.id).is_some() => Urgency::NeedsUser,
        _ if silence(agent, cx).is_some() || retry(agent, cx).is_some() => Urgency::Stuck,
        Status::Running | Status::Waiting => Urgency::Working,
    }
}

impl Standing {
    pub fn of(agent: &Agent, cx: &Context) -> Self {
        let is_busy = agent.status.is_at_work() || agent.checking.is_some();
        let asks = is_busy && cx.state.asking(agent.id).is_some();
        let theme = &cx.theme;
        let new = |glyph, words: &str, style| Self { glyph, words: words.to_owned(), style };
        let plain =
            |words| new(glyph::status(agent.status, cx.now), words, theme.status(agent.status));
        if asks {
            return new(glyph::ASK, "needs you", theme.review);
        } else if let Some(standing) = Self::in_trial(agent, cx.now, theme) {
            return standing;
        } else if retry(agent, cx).is_some() {
            return new(glyph::WARN, "retrying", theme.warning);
        } else if let Some(silence) = silence(agent, cx) {
            return new(glyph::WARN, &format!("silent {}", text::clock(silence)), theme.warning);
        }
        let headline = agent.headline.as_ref();
        match (agent.status, headline.and_then(|headline| headline.verdict.as_ref())) {
            (Status::Running, _) => plain(""),
            (Status::Held, _) => plain("to review"),
            (Status::Done, _) if headline.is_some_and(|it| it.undone) => {
                new(glyph::FAIL, "undone", theme.muted)
            }
            (Status::Done, Some(Verdict::Accept { .. })) => plain("accepted"),
            (Status::Done, Some(Verdict::Reject { .. })) => {
                new(glyph::FAIL, "rejected", theme.muted)
            }
            (status, _) => plain(status.as_str()),
        }
    }

    /// While its checks are under way, and once it has lost to another attempt.
    pub fn in_trial(agent: &Agent, now: Millis, theme: &Theme) -> Option<Self> {
        let (glyph, words, style) = match agent.checking {
            Some(Checking { lands: true, .. }) => {
                (glyph::spinner(now), "accept waits", theme.running)
            }
            Some(Checking { is_running: true, .. }) => {
                (glyph::spinner(now), "checking", theme.running)
            }
            Some(_) => (glyph::QUEUED, "checks queued", theme.muted),
            None if agent.contest == Some(Contest::SetAside) && agent.status.is_over() => {
                (glyph::STOPPED, "set aside", theme.muted)
            }
            None => return None,
        };
        Some(Self { glyph, words: words.to_owned(), style })
    }

    /// Such as `⠹ 0:12` or `● to review`.
    pub fn label(&self, clock: Millis) -> Line<'static> {
        let words = if self.words.is_empty() { text::clock(clock) } else { self.words.clone() };
        Span::styled(format!("{} {words}", self.glyph), self.style).into()
    }
}

/// What the agent is doing now, or what came of it, in one line.
pub fn activity(agent: &Agent, cx: &Context) -> String {
    if let Some(ask) = cx.state.asking(agent.id) {
        return request(ask);
    } else if let Some((_, reason)) = retry(agent, cx) {
        return reason.clone();
    } else if let Some(checking) = agent.checking {
        return checks::progress(checking, false);
    }
    let flight = cx.live.of(agent.id);
    match (agent.status, agent.open_calls.as_slice(), &agent.headline) {
        (Status::Running | Status::Waiting, [call], _) => format!("{} {}", call.name, call.subject),
        (Status::Running | Status::Waiting, [call, others @ ..], _) => {
            format!("{} {} (+{})", call.name, call.subject, others.len())
        }
        (Status::Running, [], _) if flight.is_some_and(|it| !it.text.is_empty()) => {
            "writing".into()
        }
        (Status::Running, [], _) => "thinking".into(),
        (Status::Held | Status::Done, _, Some(headline)) => match headline.flags.len() {
            0 => headline.tldr.clone(),
            flags => format!("{} {} · {}", glyph::WARN, count(flags, "flag"), headline.tldr),
        },
        _ => agent.reason.clone().unwrap_or_default(),
    }
}

/// Follows the name of who asks.
pub fn request(ask: &Ask) -> String {
    match ask {
        Ask::Approval(approval) => format!("asks to {}", deed(approval)),
        Ask::Denied(approval) => format!("was not allowed to {}", deed(approval)),
        Ask::Install(install) => format!("needs {} installed", text::cut(&install.lack(), 200)),
        Ask::Question { question, .. } => format!("asks: {}", text::cut(question, 200)),
        Ask::Plan => "has a plan ready".to_owned(),
        Ask::Borrow(_) => "asks whether to start what another tool has installed".to_owned(),
        Ask::Trust(_) => "asks whether to trust this project's settings".to_owned(),
    }
}

fn deed(approval: &Approval) -> String {
    let verb = match approval.tool.as_str() {
        "bash" => "run",
        "check" => "run the check",
        tool => tool,
    };
    format!("{verb} {}", text::cut(&approval.subject, 200))
}

/// On a writer at work, the key that closes a pane shows its diff so far.
pub fn as_meant(action: Action, id: AgentId, state: &State) -> Action {
    let writes = |it: &Agent| it.status.is_unfinished() && it.spec.grant.access == Access::Write;
    match action {
        Action::Dismiss if id.is_main() || state.agent(id).is_some_and(writes) => Action::Diff,
        action => action,
    }
}

/// Such as `a1 explore`, with the id in its own colour.
pub fn name(id: AgentId, cx: &Context) -> Line<'static> {
    let mut name = Line::from(Span::styled(id.to_string(), cx.theme.agent(id).bold()));
    if let Some(agent) = cx.state.agent(id).filter(|_| !id.is_main()) {
        name.push_span(Span::styled(
            format!(" {}", text::cut(&agent.spec.agent_type, 24)),
            cx.theme.title,
        ));
        name.spans.extend(attempt(agent, &cx.theme));
    }
    name
}

/// In a narrow place, an attempt's number says more than the type that all of them share.
pub fn short_name(agent: &Agent, room: usize, cx: &Context) -> Line<'static> {
    let mut name = name(agent.id, cx);
    if agent.spec.attempts.is_some() && room < NARROW {
        name.spans.remove(1);
    }
    name
}

/// Such as ` attempt 2/3`, in a colour that the whole group shares.
pub fn attempt(agent: &Agent, theme: &Theme) -> Option<Span<'static>> {
    let attempts = agent.spec.attempts?;
    let number = agent.id.0 - attempts.first.0 + 1;
    let words = format!(" attempt {number}/{}", attempts.count);
    Some(Span::styled(words, theme.agent(attempts.first).not_bold()))
}

/// The attempts that it is one of, as far as they have started.
pub fn rivals<'a>(agent: &Agent, state: &'a State) -> Vec<&'a Agent> {
    let ids = agent.spec.attempts.into_iter().flat_map(|attempts| attempts.ids());
    ids.filter_map(|id| state.agent(id)).collect()
}
