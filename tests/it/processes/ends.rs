//! When a process ends, and what it means for others while it runs.

use super::*;

/// Starts a process that takes its time over TERM, and has left its group.
fn stubborn() -> Reply {
    let command = format!("trap '' TERM; (setsid {SLEEPER} &); echo begun; {SLEEPER}");
    Reply::new().start(&command).until("p1", "begun")
}

#[test]
fn run_neither_waits_for_a_process_nor_leaves_one() {
    let mock = steps([stubborn()]);
    let site = site(&mock);
    site.run(&[BYPASS, "Work"]).exits(0);
    assert_eq!(site.sleepers(), 0);
    site.run(&["-c", "And now?"]).exits(0);
    let news = mock.requests()[2].news();
    assert_eq!(news.matches("ended when the session was closed.").count(), 1, "{news}");
}

#[test]
fn a_killed_engine_takes_its_processes_along_and_they_show_as_ended() {
    let gate = Gate::new();
    let mock = steps([stubborn(), Reply::text("Serving.").hold(&gate)]);
    for (sandbox, mode) in [("bubblewrap", ACCEPT_EDITS), ("landlock", BYPASS)] {
        if !is_available(&sandbox) {
            continue;
        }
        let (site, asked) = (site_under(sandbox, &mock), mock.requests().len());
        let running = site.start(&[mode, "Work"]);
        mock.wait_for(|request| request.number == asked + 1);
        site.wait_for_sleepers(2);
        signal(running.pid(), libc::SIGKILL);
        site.wait_for_sleepers(0);
        site.screen(&["-c"]).wait_for_all(&["p1 $ trap", "⊘ ended", "│ begun "]);
    }
}

#[test]
fn a_subagents_process_ends_with_its_verdict_or_its_cancel() {
    for cancels in [false, true] {
        let (child, parent) = (Gate::new(), Gate::new());
        let (reporting, cancelling, ending) = (child.clone(), child.clone(), parent.clone());
        let mock = Mock::new(move |r| match (r.has_tool("task"), r.step()) {
            (true, 0) => Reply::call(
                "task",
                json!({"subagent_type": "task", "description": "Serve", "prompt": "Serve", "run_in_background": cancels}),
            ),
            (true, 1) if cancels => Reply::new().stop("a1").hold(&cancelling),
            (true, _) => Reply::text("Done.").hold(&ending),
            (false, 0) => stubborn(),
            (false, _) if cancels => Reply::new().and_break(Break::Silence),
            (false, _) => Reply::digest("It serves.").hold(&reporting),
        });
        let site = site(&mock);
        let running = site.start(&["Work"]);
        site.wait_for_sleepers(2);
        child.open();
        running.wait_for(json!({"type": "process", "agent": "a1", "state": "ended"}));
        site.wait_for_sleepers(0);
        parent.open();
        running.finish().exits(0);
    }
}

#[test]
fn a_writer_gets_a_worktree_only_while_a_process_runs_in_the_checkout() {
    let scribbler = "while :; do echo noise >> noise.txt; echo wrote; sleep 0.02; done";
    let mock = Mock::new(move |r| match (r.opens_with("Begin"), r.step()) {
        (true, 0) => Reply::new().start(scribbler).until("p1", "wrote"),
        (true, 1) => Reply::task("general", "First"),
        (true, 2) => Reply::new().stop("p1").and_task("general", "Second"),
        (false, 0) => Reply::new().bash("sleep 0.2; echo work >> work.txt"),
        _ => Reply::digest("Wrote work.txt."),
    });
    let run = site(&mock).run(&[BYPASS, "Begin"]);
    for digest in run.exits(0).all("digest") {
        assert_eq!(digest["changes"], json!([{"path": "work.txt", "added": 1, "removed": 0}]));
    }
    let in_worktree = |name| mock.requests_of(name)[0].text().contains("You work in a worktree");
    assert_eq!(["First", "Second"].map(in_worktree), [true, false]);
}
