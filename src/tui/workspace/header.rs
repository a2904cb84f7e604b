//! The top line: where we are, and the whole session's totals.

use std::fs;
use std::path::Path;

use ratatui::text::{Line, Span};

use crate::protocol::{Millis, Status};
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::standing::{Urgency, retry, urgency};
use crate::tui::text;

/// How old the branch's name may be in a frame.
const BRANCH_AGE: Millis = 2000;

#[derive(Default)]
pub struct Branch {
    name: String,
    read_at: Millis,
}

impl Branch {
    pub fn name(&mut self, cx: &Context) -> &str {
        if cx.now.abs_diff(self.read_at) >= BRANCH_AGE {
            (self.name, self.read_at) =
                (read_branch(&cx.paths.project).unwrap_or_default(), cx.now);
        }
        &self.name
    }
}

/// From git's own file, which is quicker than a frame, where starting git is not.
fn read_branch(project: &Path) -> Option<String> {
    let read = |path: &Path| path.is_file().then(|| fs::read_to_string(path).ok()).flatten();
    let git = project.join(".git");
    let linked =
        read(&git).and_then(|link| Some(project.join(link.strip_prefix("gitdir:")?.trim())));
    let head = read(&linked.unwrap_or(git).join("HEAD"))?;
    let name = head.strip_prefix("ref: refs/heads/").or(head.get(..7))?.trim();
    // A repository in the reftable format keeps a stand-in here.
    Some(text::cut(name, 32)).filter(|name| name != ".invalid")
}

pub fn line(branch: &str, width: usize, cx: &Context) -> Line<'static> {
    let theme = &cx.theme;
    let mut totals = totals(cx);
    let joined = |totals: &[(u8, Span<'static>)]| {
        text::dotted(totals.iter().map(|(_, part)| part.clone()), theme)
    };
    while joined(&totals).width() + 12 > width
        && let Some(least) = (0..totals.len()).min_by_key(|place| totals[*place].0)
    {
        totals.remove(least);
    }
    let mut right = joined(&totals);
    right.push_span(" ");

    let at_home = cx.paths.home.as_ref().and_then(|home| cx.paths.cwd.strip_prefix(home).ok());
    let folder = at_home.map_or(cx.paths.cwd.clone(), |rest| Path::new("~").join(rest));
    let folder = folder.to_string_lossy();
    let room = width.saturating_sub(right.width() + 13);
    let branch = if text::width(branch) + 14 <= room { branch } else { "" };
    let room = room - if branch.is_empty() { 0 } else { text::width(branch) + 2 };
    let mut left = Line::from(Span::styled(" outrider", theme.accent.bold()));
    if room >= 6 {
        left.push_span(Span::styled(
            format!("  {}", text::cut_start(folder.trim_end_matches('/'), room)),
            theme.text,
        ));
    }
    if !branch.is_empty() {
        left.push_span(Span::styled(format!("  {branch}"), theme.muted));
    }
    text::spread(left, right, width)
}

/// Each with its worth: the least goes first where the line is short.
fn totals(cx: &Context) -> Vec<(u8, Span<'static>)> {
    let (state, theme) = (&cx.state, &cx.theme);
    let all = |status| state.agents.iter().filter(|agent| agent.status == status).count();
    let stuck = state.agents.iter().filter(|agent| urgency(agent, cx) == Urgency::Stuck);
    let (retrying, silent): (Vec<_>, Vec<_>) = stuck.partition(|agent| retry(agent, cx).is_some());
    let counts = [
        (5, state.count(Status::Running) + state.count(Status::Waiting), "running", theme.running),
        (2, state.count(Status::Queued), "queued", theme.muted),
        (3, state.count(Status::Failed), "failed", theme.error),
        (4, retrying.len(), "retrying", theme.warning),
        (4, silent.len(), "silent", theme.warning),
        (8, all(Status::Paused), "paused", theme.warning),
        (8, all(Status::Interrupted), "interrupted", theme.warning),
        (
            8,
            state
                .pipelines
                .iter()
                .filter(|it| it.halt.is_some())
                .count()
                .saturating_sub(cx.set_aside.len()),
            "halted",
            theme.error,
        ),
        (9, state.requests.len(), "to answer", theme.review.bold()),
        (7, state.count(Status::Held), "to review", theme.review.bold()),
    ];
    let counts = counts.into_iter().filter(|(_, number, ..)| *number > 0);
    let mut totals: Vec<_> = counts
        .map(|(worth, number, what, style)| {
            (worth, Span::styled(format!("{number} {what}"), style))
        })
        .collect();
    if let Some((7.., last)) = totals.last_mut() {
        last.content.to_mut().push_str(&format!(" ({})", cx.keymap.label(Action::Inbox)));
    }
    if let running @ 1.. = state.running_processes().count() {
        let noun = if running == 1 { "process" } else { "processes" };
        totals.insert(0, (2, Span::styled(format!("{running} {noun}"), theme.muted)));
    }
    if state.spend.tokens() > 0 {
        let limit =
            state.controls.max_cost_usd.map(|usd| format!(" of ${usd:.2}")).unwrap_or_default();
        totals.push((
            1,
            Span::styled(format!("{} tok", text::tokens(state.spend.tokens())), theme.muted),
        ));
        totals.push((6, Span::styled(state.spend.cost_label() + &limit, theme.text)));
    }
    totals
}
