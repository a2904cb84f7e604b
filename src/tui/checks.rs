//! How the project's checks look, wherever they show. Only a pass is green or ticked.

use ratatui::style::Style;

use super::keymap::Action;
use super::layer::Hint;
use super::text::{self, Line, Span};
use super::theme::{Theme, glyph};
use crate::protocol::{Check, CheckState, Checked, Checking, Status, listed};
use crate::state::{Agent, ChecksGist, State};

/// A state's glyph, its words and its style.
fn look(state: CheckState, theme: &Theme) -> (&'static str, &'static str, Style) {
    match state {
        CheckState::Passed => (glyph::OK, "passed", theme.success),
        CheckState::AlreadyFailing => (glyph::WARN, "already failing", theme.warning),
        CheckState::Skipped => (glyph::STOPPED, "skipped", theme.warning),
        CheckState::OutOfDate => (glyph::QUEUED, "out of date", theme.warning),
        CheckState::Failed => (glyph::FAIL, "failed", theme.error),
    }
}

/// Such as `✓ checks passed`, with `noun` between the glyph and the words.
pub fn label(state: CheckState, noun: &str, theme: &Theme) -> Span {
    let (mark, words, style) = look(state, theme);
    Span::styled(format!("{mark} {noun}{words}"), style)
}

/// Those of its latest result, unless it has gone back to work or they are being run again.
pub fn settled(agent: &Agent) -> Option<ChecksGist> {
    let stands = agent.status == Status::Held || agent.status.is_over();
    agent.headline.as_ref()?.checks.filter(|_| stands && agent.checking.is_none())
}

pub fn badge(agent: &Agent, theme: &Theme) -> Option<Span> {
    settled(agent).map(|checks| label(checks.state(), "checks ", theme))
}

/// What checks that have not ended are doing, and whether an accept waits for them.
pub fn progress(checking: Checking, asks: bool) -> String {
    let doing = match (checking.is_running, asks) {
        (true, _) => "running the checks",
        (false, true) => "the checks need your approval",
        (false, false) => "the checks wait for their turn",
    };
    if checking.lands { format!("{doing}; the accept waits") } else { doing.to_owned() }
}

/// `noun` stands before the command where nothing else says that this is a check.
pub fn line(check: &Check, noun: &str, room: usize, theme: &Theme) -> Line {
    let (mark, words, style) = look(check.state, theme);
    let left = [
        Span::styled(format!("{mark} "), style),
        Span::styled(noun.to_owned(), theme.title),
        text::cut(&text::exact(&check.command), room).into(),
    ];
    let words = match (check.state, check.exit_code) {
        (CheckState::Failed, Some(code)) => format!("{words}, exit {code}"),
        (CheckState::Failed, None) => "did not finish".to_owned(),
        // Tests that need an ignored file are often skipped in a check's copy.
        (CheckState::Passed, _) => match check.counts.as_deref() {
            Some(counts) if counts.contains(words) => counts.to_owned(),
            counts => [words].into_iter().chain(counts).collect::<Vec<_>>().join(", "),
        },
        _ => words.to_owned(),
    };
    text::spread(Line::from_iter(left), Span::styled(words, style).into(), room)
}

/// The end of its output, if that explains why it is no pass.
pub fn preview(check: &Check, most: usize, room: usize, theme: &Theme) -> Vec<Line> {
    match check.state {
        CheckState::Passed | CheckState::OutOfDate => Vec::new(),
        _ => text::last_rows(&check.output, most, room, theme),
    }
}

/// What else a run of the checks has shown, each with whether it deserves attention.
pub fn remarks(checked: &Checked) -> Vec<(String, bool)> {
    let others = &checked.together;
    let together =
        (!others.is_empty()).then(|| (format!("checked with {}", listed(others.iter())), false));
    let proves_nothing = checked.tests_fail_without_change == Some(false);
    together.into_iter().chain(checked.new_tests().map(|it| (it, proves_nothing))).collect()
}

/// Whether it has a result whose changes the project's checks could run on.
pub fn can_run(agent: &Agent, state: &State) -> bool {
    let changes_files = agent.headline.as_ref().is_some_and(|it| it.files_changed > 0);
    agent.status == Status::Held && changes_files && !state.controls.checks.is_empty()
}

/// The keys for its checks, its server, and for the attempts that it is one of.
pub fn hints(agent: &Agent, state: &State) -> Vec<Hint> {
    let mut hints = match agent.checking {
        Some(_) => vec![(Action::SkipChecks, "skip checks"), (Action::CancelChecks, "cancel them")],
        None => Vec::from_iter(can_run(agent, state).then_some((Action::Check, "check"))),
    };
    let serves =
        state.running_processes().any(|it| it.belongs_to(agent.id) && !it.ports.is_empty());
    hints.splice(..0, serves.then_some((Action::Try, "try it")));
    hints.splice(..0, agent.spec.attempts.map(|_| (Action::Compare, "compare")));
    hints
}
