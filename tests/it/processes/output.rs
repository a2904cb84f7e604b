//! Reading, awaiting and stopping a process.

use super::*;

/// Waits, in the shell, until this file is there.
fn after(file: &str) -> String {
    format!("until test -e {file}; do sleep 0.05; done")
}

#[test]
fn one_reply_starts_awaits_reads_on_and_stops() {
    let command =
        format!(r"printf '\033[32mfirst\033[0m line\n'; {}; echo second; {SLEEPER}", after("go"));
    let mock = steps([Reply::new()
        .start(&command)
        .until("p1", "^first line$")
        .bash("touch go")
        .until("P1", "first|second")
        .bash("true")
        .and_call("background_output", json!({"task_id": "p1"}))
        .stop("p1")]);
    let site = site(&mock);
    let run = site.run(&[BYPASS, "Work"]);
    let [started, first, _, second, _, nothing, stopped] = run.results("main");
    assert!(started.starts_with("Started p1."), "{started}");
    assert!(first.starts_with("first line\n[After ") && first.ends_with("is running.]"), "{first}");
    assert!(second.starts_with("second\n[After "), "{second}");
    assert!(nothing.starts_with("[No new output.]\n"), "{nothing}");
    assert!(stopped.ends_with("`) was stopped.]"), "{stopped}");
    assert_lacks(mock.requests()[1].news(), "[Outrider]");
    let states: Vec<_> = run.all("process").iter().map(|event| &event["state"]).collect();
    assert_eq!(states, ["started", "ended"]);
}

#[test]
fn a_wait_ends_with_the_process_or_its_time_and_says_so() {
    let mock = steps([
        Reply::new().start("echo broken >&2; exit 3").until("p1", "ready"),
        Reply::new().start(SLEEPER).and_call(
            "background_output",
            json!({"task_id": "p2", "until": "x", "timeout_seconds": 1}),
        ),
        Reply::call(
            "bash",
            json!({"command": SLEEPER, "run_in_background": true, "timeout_seconds": 1}),
        )
        .await_end("p3"),
    ]);
    let run = site(&mock).run(&[BYPASS, "Work"]);
    let [_, failed, _, silent, _, timed_out] = run.results("main");
    assert!(failed.starts_with("broken\n[No new output matched `until`.]\n"), "{failed}");
    assert_has(failed, "exited with code 3.]");
    assert_has(silent, "[No new output matched `until` within 1 s.]");
    assert_has(timed_out, "timed out, and was ended.]");
    // It has read of both ends itself.
    assert_lacks(mock.requests().last().unwrap().text(), "[Outrider] p");
}

#[test]
fn a_process_outlasts_the_limit_of_a_command_and_keeps_its_input_open() {
    let mock = steps([Reply::new()
        .start("cat; echo input ended &")
        .bash(SLEEPER)
        .bash(SLEEPER)
        .and_call("background_output", json!({}))]);
    let site = site(&mock);
    let run = site.config("[limits]\ncommand_seconds = 1").run(&[BYPASS, "Work"]);
    let [.., listed] = run.results::<4>("main");
    assert_eq!(listed, "p1 (`cat; echo input ended`) is running");
}

#[test]
fn an_exit_is_told_at_the_next_step_with_the_last_lines() {
    let gate = Gate::new();
    let mock = steps([
        Reply::new().start(&format!("{}; seq 5000; exit 2", after("go"))),
        Reply::text("Waiting.").hold(&gate),
    ]);
    let site = site(&mock);
    let running = site.start(&[BYPASS, "Work"]);
    gate.wait_for(1);
    site.write("go", "");
    running.wait_for(json!({"type": "process", "id": "p1", "state": "ended", "exit_code": 2}));
    gate.open();
    running.finish().exits(0);
    let news = mock.requests()[2].news();
    assert_has(&news, "exited with code 2. Its last lines:\n");
    assert!(news.ends_with("\n4999\n5000") && news.len() < 1300, "{news}");
}

#[test]
fn a_flood_is_bounded_on_disk_and_in_the_result() {
    let mock = steps([Reply::new().start("seq 1500000").await_end("p1")]);
    let site = site(&mock);
    let run = site.run(&[BYPASS, "Work"]);
    let [_, flood] = run.results("main");
    assert_has(flood, " earlier bytes are no longer kept.]\n");
    assert_has(flood, "\n1500000\n[p1 ");
    assert!(flood.len() < 60_000);
    let sizes =
        site.program("find").arg(&site.data).args(["-name", "p1.*", "-printf", "%s "]).output();
    let sizes = String::from_utf8(sizes.unwrap().stdout).unwrap();
    let total: usize = sizes.split_whitespace().map(|size| size.parse::<usize>().unwrap()).sum();
    assert!((900_000..=2 << 20).contains(&total), "{sizes}");
}

#[test]
fn bad_calls_are_refused_with_the_way_forward() {
    let mock = steps([Reply::new()
        .start(SLEEPER)
        .until("p1", "(")
        .until("p2", "x")
        .until("a1", "x")
        .stop("server")]);
    let run = site(&mock).run(&[BYPASS, "Work"]);
    let [_, pattern, unknown, subagent, name] = run.results("main");
    assert_has(pattern, "not a valid regular expression (error: unclosed group)");
    assert_has(unknown, "p2 is not one of your processes");
    assert_has(subagent, "`until` needs a process");
    assert_has(name, "a process's like `p1`");
}

#[test]
fn only_so_many_run_at_once() {
    let mock = steps([(0..65).fold(Reply::new(), |reply, _| reply.start(SLEEPER))]);
    let site = site(&mock);
    let run = site.run(&[BYPASS, "Work"]);
    let [.., last, refused] = run.results::<65>("main");
    assert_has(last, "Started p64.");
    assert_has(refused, "64 processes are running. Stop one first.");
    assert_eq!(site.sleepers(), 0);
}

#[test]
fn a_subagent_without_task_has_its_own_processes_and_no_others() {
    let mock = Mock::new(|r| match (r.has_tool("task"), r.step()) {
        (true, 0) => Reply::new().start(SLEEPER).and_task("explore", "Look"),
        (false, 0) => Reply::new().start("echo mine").await_end("p2").stop("p1").await_end("p1"),
        _ => Reply::digest("Done."),
    });
    let run = site(&mock).run(&[BYPASS, "Work"]);
    let [_, own, stopped, read] = run.results("a1");
    assert!(own.starts_with("mine\n"), "{own}");
    assert_eq!(
        [stopped, read],
        ["p1 is not one of your processes; `background_output` lists them."; 2]
    );
}

#[test]
fn a_plain_command_is_told_when_its_ampersand_child_was_killed() {
    let mock = Mock::running(&[&format!("({SLEEPER} &); echo left"), "true & wait; echo waited"]);
    for sandbox in ["bubblewrap", "landlock", "none"].into_iter().filter(is_available) {
        let site = site_under(sandbox, &mock);
        let run = site.run(&["--agent=task", BYPASS, "Work"]);
        let [killed, waited] = run.results("a1");
        assert_has(killed, "[What it started with `&` was killed when it ended.");
        assert_has(killed, "`run_in_background`");
        assert_eq!((waited, site.sleepers()), ("waited", 0), "{sandbox}");
    }
}

#[test]
fn tests_that_ran_in_the_background_count_as_evidence() {
    for (code, is_flagged) in [(0, false), (1, true)] {
        let mock = steps([
            Reply::new().start("sh test.sh").await_end("p1"),
            Reply::digest("I ran the tests, and they all pass."),
        ]);
        let site = site(&mock);
        site.write("test.sh", format!("exit {code}")).commit();
        let run = site.run(&["--agent=task", "Run the tests"]);
        assert_eq!(run.one("digest")["flags"] != json!([]), is_flagged, "{run:?}");
    }
}
