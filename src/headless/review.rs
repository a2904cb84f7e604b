//! A result under review, as plain text.

use crate::digest::unified_diff;
use crate::protocol::*;
use crate::state::Agent;

/// The changed files that a short review names.
const FILES_NAMED: usize = 12;

/// What decides most verdicts: the gist, the flags and the files.
pub fn short_review(agent: &Agent, review: &Review) -> String {
    summary(agent, review, FILES_NAMED)
}

pub fn whole_review(agent: &Agent, review: &Review) -> String {
    let commands = review.commands.iter().map(|run| {
        let end = command_end(run.exit_code, run.unknown);
        format!("$ {}  ({end})\n", first_line(&run.command, 200))
    });
    let checks = review.report.checked.iter().flat_map(|checked| &checked.checks);
    let checks = checks.map(|it| format!("$ {}  ({})\n{}\n", it.command, it.state, it.output));
    let removed = review.report.facts.iter().flat_map(|facts| &facts.removed_test_lines);
    let removed = removed.map(|it| format!("{}:{}  {}\n", it.path.display(), it.line, it.text));
    let sections = [
        ("Brief", review.brief.clone()),
        ("Digest", review.text.clone()),
        ("Checks", checks.collect()),
        ("Taken out of tests", removed.collect()),
        ("Commands", commands.collect()),
        (
            "Files read",
            review.files_read.iter().map(|path| format!("{}\n", path.display())).collect(),
        ),
        ("Worked in", review.folder.display().to_string()),
        ("Second opinion", review.second_opinion.iter().map(opinion).collect()),
        ("Since your send-back", review.revision.iter().map(revision).collect()),
        ("Diff", unified_diff(&review.diff)),
    ];
    let sections = sections.iter().filter(|(_, text)| !text.is_empty());
    let sections =
        sections.map(|(title, text)| format!("\n── {title} ──\n{}\n", text.trim_end_matches('\n')));
    (summary(agent, review, usize::MAX) + &sections.collect::<String>())
        .trim_end_matches('\n')
        .to_owned()
}

fn opinion(SecondOpinion { reviewer, tldr, flags, findings }: &SecondOpinion) -> String {
    let flags = flags.iter().map(|flag| format!("⚠ {}: {}\n", flag.kind, flag.detail));
    let findings = findings.iter().map(|finding| format!("\n{}\n", finding.text));
    [format!("{reviewer}: {tldr}\n")].into_iter().chain(flags).chain(findings).collect()
}

fn revision(revision: &Revision) -> String {
    match &revision.diff {
        Ok(diff) if diff.is_empty() => "It changed no file.".to_owned(),
        Ok(diff) => unified_diff(diff),
        Err(cause) => format!("This cannot be shown: {cause}"),
    }
}

fn summary(agent: &Agent, review: &Review, most_files: usize) -> String {
    let report = &review.report;
    let gist = agent.headline.as_ref().map_or("", |headline| &headline.tldr);
    let mut lines = vec![
        format!("{} {} · {}", agent.id, agent.spec.agent_type, agent.spec.title),
        format!("  {}  {gist}", report.digest.result),
    ];
    lines.extend(
        review
            .reason
            .iter()
            .chain(&agent.reason)
            .take(1)
            .map(|reason| format!("  {}: {reason}", agent.status)),
    );
    let seen =
        report.citations.iter().filter(|it| it.seen_by.is_some() && it.fault.is_none()).count();
    lines.extend((seen > 0).then(|| format!("  ✓ {} seen", count(seen, "citation"))));
    if let Some(Attempts { first, count }) = agent.spec.attempts {
        let cost = agent.spend().cost().map(|cost| format!(", ${cost:.2}")).unwrap_or_default();
        let (number, seconds) = (agent.id.0 - first.0 + 1, agent.elapsed(now()) / 1000);
        lines.insert(
            1,
            format!("  attempt {number} of {count}: {}, {seconds} s{cost}", agent.model),
        );
    }
    if let Some(checked) = &report.checked {
        let others = listed(checked.together.iter());
        let others = if others.is_empty() { others } else { format!(", together with {others}") };
        let mark = |check: &Check| match check.state {
            CheckState::Passed => '✓',
            CheckState::Failed => '✗',
            _ => '○',
        };
        lines.extend(
            checked.checks.iter().map(|it| format!("  {} {}{others}", mark(it), it.headline())),
        );
        lines.extend(checked.new_tests().map(|fact| format!("  · {fact}")));
    }
    let facts = report.facts.iter().flat_map(|facts| facts.lines(report.changes_files()));
    lines.extend(facts.map(|(fact, _)| format!("  · {fact}")));
    lines.extend(report.flags.iter().map(|flag| format!("  ⚠ {}: {}", flag.kind, flag.detail)));
    for FileDiff { change, .. } in review.diff.iter().take(most_files) {
        let overlaps = review.overlaps.iter().filter(|(_, path)| *path == change.path);
        let overlaps = overlaps.map(|(other, _)| format!(", also changed by {other}"));
        let conflict = if review.conflicts.contains(&change.path) {
            ", conflicts with later edits"
        } else {
            ""
        };
        lines.push(format!(
            "  ± {}{conflict}{}",
            crate::digest::describe(change),
            overlaps.collect::<String>()
        ));
    }
    let more = review.diff.len().saturating_sub(most_files);
    lines.extend((more > 0).then(|| format!("  ± and {more} more")));
    if !review.diff.is_empty() && report.changes.as_ref().is_some_and(|changes| changes.in_place) {
        lines.push("  It edited your files in place.".to_owned());
    }
    let installs = report.changes.iter().flat_map(|changes| &changes.installs);
    lines.extend(installs.map(|install| format!("  ⚠ It {}", install.advice())));
    let ignored = report.changes.iter().flat_map(|changes| &changes.ignored);
    lines.extend(ignored.take(most_files).map(|it| {
        format!(
            "  ⚠ {} was written too, but no snapshot holds it: no diff, no revert",
            it.display()
        )
    }));
    lines.join("\n") + "\n"
}
