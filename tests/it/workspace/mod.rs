//! The workspace, through the real binary on a pseudo-terminal.

mod agents;
mod attempts;
mod checks;
mod commits;
mod composer;
mod habits;
mod inbox;
mod permissions;
mod reading;
mod reviews;
mod rewind;
mod sessions;
mod start;
mod terminal;

use crate::support::*;

/// Answers the parent with `Heard N.`, and a subagent with a digest at once.
fn echo() -> Mock {
    Mock::new(|r| match r.has_tool("task") {
        true => Reply::text(format!("Heard {}.", r.step() + 1)),
        false => Reply::digest("Found it."),
    })
}

/// Subagents say `Looking around`, and report once the gate opens.
fn held_at(gate: &Gate) -> Mock {
    let gate = gate.clone();
    Mock::new(move |r| match r.has_tool("task") {
        true => Reply::text(format!("Heard {}.", r.step() + 1)),
        false => Reply::text("Looking around\n\n")
            .hold(&gate)
            .and_text("RESULT: success\nTL;DR: Found it."),
    })
}

/// Waits until the composer has the keyboard, and this is its first row.
#[track_caller]
fn assert_composing(screen: &Screen, row: &str) {
    screen.wait_until(&format!("{row:?} in the composer"), |text| {
        let mut rows = text.lines().skip_while(|line| !line.starts_with("┏ to "));
        rows.nth(1).is_some_and(|line| line.trim_matches(['┃', ' ']) == row)
    });
}

/// The last thing that the model was sent, once it has had this many requests.
#[track_caller]
fn news(mock: &Mock, requests: usize) -> String {
    wait_for("a request", || Some(mock.requests().get(requests - 1)?.news()))
}
