//! An entry in full: exactly what is asked, and by whom.

use ratatui::text::{Line, Span};

use super::Entry;
use crate::protocol::*;
use crate::tui::context::Context;
use crate::tui::review::Changes;
use crate::tui::standing::name;
use crate::tui::text::{self, exact};
use crate::tui::theme::{Theme, glyph};
use crate::tui::transcript::headline;
use crate::tui::{checks, facts};

/// Further from its command, a check's outcome would be overlooked.
const CHECK_WIDTH: usize = 76;
/// The review has the rest.
const DIFF_ROWS: usize = 120;

/// Such as `main › a1 general › a4 task · run the suite`.
pub fn lineage(entry: Entry, cx: &Context) -> Line<'static> {
    let (id, mut line) = (entry.agent(), entry.name(cx));
    for parent in cx.state.lineage(id).skip(1) {
        let between = Span::styled(" › ", cx.theme.muted);
        line.spans.splice(..0, name(parent.id, cx).spans.into_iter().chain([between]));
    }
    if let Some(agent) = cx.state.agent(id).filter(|_| !id.is_main()) {
        line.push_span(Span::styled(
            format!(" · {}", text::one_line(&agent.spec.title)),
            cx.theme.text,
        ));
    }
    line
}

/// Asks for a result's digest, or for the plan.
pub fn story_request(entry: Entry, cx: &Context) -> Option<Command> {
    match entry {
        Entry::Held(agent, version) => Some(Command::Review { agent, version: Some(version) }),
        Entry::Request(agent, request) if cx.state.requests.get(&request)?.ask == Ask::Plan => {
            Some(Command::Transcript { agent, before: Some(request), limit: 20 })
        }
        _ => None,
    }
}

/// As Markdown.
fn story(response: &Response) -> String {
    match response {
        Response::Review(review) => {
            let Digest { summary, concerns, blockers, tldr, .. } = &review.report.digest;
            let parts = [("", summary), ("**Concerns** ", concerns), ("**Blockers** ", blockers)];
            let told = parts.iter().filter(|(_, part)| text::says_something(part) && *part != tldr);
            told.map(|(label, part)| format!("{label}{part}\n\n")).collect()
        }
        Response::Records(records) => {
            let said = |record: &Record| match &record.event {
                Event::Message(message) if let Message::Assistant(reply) = &**message => {
                    Some(reply.text())
                }
                _ => None,
            };
            records.iter().rev().find_map(said).unwrap_or_default()
        }
        _ => String::new(),
    }
}

/// A result's checks and facts.
fn proof(report: &Report, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let checked = report.checked.iter();
    let checks = checked.clone().flat_map(|checked| &checked.checks);
    let lines = checks.map(|check| checks::line(check, "check ", width.min(CHECK_WIDTH), theme));
    let remarks = checked.flat_map(|checked| checks::remarks(checked));
    let installs = report.changes.iter().flat_map(|changes| &changes.installs);
    let warn = |it: &Install| text::plain(&format!("It {}.", it.advice()), theme.warning, width);
    lines
        .chain(installs.flat_map(warn))
        .chain(facts::sentences(remarks.chain(facts::of(report)).collect(), width, theme))
        .collect()
}

/// Each changed file, with its hunks while they are few.
fn diff(review: &Review, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let (changes, mut lines) =
        (Changes::to_read(&review.diff[..review.diff.len().min(DIFF_ROWS)]), Vec::new());
    for (index, file) in changes.files.iter().enumerate() {
        let rows: usize = review.diff[index].hunks.iter().map(|hunk| hunk.lines.len()).sum();
        let fits = rows > 0 && lines.len() + rows <= DIFF_ROWS;
        lines.extend((fits || index == 0).then(Line::default));
        lines.push(changes.file_line(index, width.min(CHECK_WIDTH), theme));
        if fits {
            let patch = crate::digest::unified_diff(&review.diff[index..=index]);
            lines.extend(text::unified_diff(
                &exact(&patch),
                &file.change.path.to_string_lossy(),
                width,
                theme,
            ));
        }
    }
    lines
}

/// `told` is the answer to its [`story_request`].
pub fn lines(
    entry: Entry,
    told: Option<&Response>,
    width: usize,
    cx: &Context,
) -> Vec<Line<'static>> {
    let (theme, state, story) = (&cx.theme, &cx.state, &told.map(story).unwrap_or_default());
    let plain = |words: &str| text::plain(words, theme.text, width);
    let request = match entry {
        Entry::Request(_, request) => state.requests.get(&request),
        Entry::Held(id, _) => {
            let gap = Vec::from_iter((!story.is_empty()).then(Line::default));
            let reason = state[id].reason.as_ref().map(|it| format!("{} held: {it}", glyph::WARN));
            let reason =
                reason.map(|it| text::plain(&it, theme.warning, width)).unwrap_or_default();
            let (proof, diff) = match told {
                Some(Response::Review(review)) => {
                    (proof(&review.report, width, theme), diff(review, width, theme))
                }
                _ => Default::default(),
            };
            return [
                headline(&state[id], width, theme),
                reason,
                proof,
                gap,
                text::markdown(story, width, theme),
                diff,
            ]
            .concat();
        }
        Entry::Halted(number) => {
            let Some(halt) = &state.pipelines[number].halt else { return Vec::new() };
            let step = &state.pipelines[number].plan.steps[halt.step].id;
            let by = halt.agent.map(|agent| format!(" ({agent})")).unwrap_or_default();
            let kept = "The finished steps are kept, and your checkout is untouched.";
            let why =
                text::plain(&format!("Halted at {step}{by}: {}", halt.reason), theme.error, width);
            return [why, vec![Line::default()], plain(kept)].concat();
        }
        Entry::Stopped(id) => {
            let reason =
                state[id].reason.as_deref().unwrap_or("It was at work when its engine ended.");
            let kept = format!("It is {}, with its history kept.", state[id].status);
            return [
                text::plain(reason, theme.warning, width),
                vec![Line::default()],
                plain(&kept),
            ]
            .concat();
        }
    };
    match request.map(|request| &request.ask) {
        Some(Ask::Approval(asked) | Ask::Denied(asked)) => approval(asked, width, cx),
        Some(Ask::Install(install)) => {
            let why = format!(
                "Its accepted changes need {}, which only its worktree had.",
                install.lack()
            );
            let command = text::code(&exact(&install.command), "bash", width, theme);
            [command, vec![Line::default()], text::plain(&why, theme.muted, width)].concat()
        }
        Some(Ask::Question { question, options }) => {
            let mut lines = text::markdown(question, width, theme);
            lines.extend((!options.is_empty()).then(Line::default));
            for (number, option) in (1..).zip(options) {
                let key = Span::styled(format!("{number:<7}"), theme.key);
                lines.extend(text::hang(
                    key,
                    Line::from(Span::styled(text::one_line(option), theme.text)),
                    width,
                ));
            }
            lines
        }
        Some(Ask::Plan) => text::markdown(story, width, theme),
        Some(ask @ (Ask::Trust(items) | Ask::Borrow(items))) => {
            let mut lines = plain(match ask {
                Ask::Trust(_) => {
                    "This project's own files can run code or redirect a key. They take effect only if you trust them."
                }
                _ => {
                    "You installed these for another tool. Hooks and servers run unconfined, and `allowed-tools` approve calls."
                }
            });
            for item in items {
                let path = item
                    .path
                    .strip_prefix(&cx.paths.project)
                    .unwrap_or(&item.path)
                    .to_string_lossy();
                lines.push(Line::default());
                lines.extend(text::plain(&exact(&path), theme.title, width));
                lines.extend(text::code(&exact(&item.text), &path, width, theme));
            }
            lines
        }
        None => Vec::new(),
    }
}

fn approval(approval: &Approval, width: usize, cx: &Context) -> Vec<Line<'static>> {
    let (theme, subject) = (&cx.theme, exact(&approval.subject));
    let mut lines = match approval.tool.as_str() {
        "bash" | "check" => text::code(&subject, "bash", width, theme),
        tool => text::plain(&format!("{tool} {subject}"), theme.title, width),
    };
    if !approval.why.is_empty() {
        lines.push(Line::default());
        lines.extend(text::plain(&approval.why, theme.muted, width));
    }
    if let Some(diff) = &approval.diff {
        lines.push(Line::default());
        lines.extend(text::unified_diff(
            &exact(&diff.replace("\r\n", "\n")),
            &approval.subject,
            width,
            theme,
        ));
    }
    lines
}
