//! `outrider run` and the commands around saved sessions.

use crate::support::*;

fn echoing() -> Mock {
    Mock::new(|r| Reply::text(format!("{} {}", r.step(), r.news())))
}

#[test]
fn the_answer_goes_to_stdout_and_progress_to_stderr() {
    let mock = Mock::replying([
        Reply::call("list", json!({"path": "."})),
        Reply::text("A\u{1b}]0;title\u{7}\u{9b}B"),
    ]);
    let site = Site::new(&mock);
    let run = site.outrider(&["run", "Go"]);
    assert_eq!(run.exits(0).stdout, "A\u{fffd}]0;title\u{fffd}\u{fffd}B\n");
    assert_eq!(run.stderr, "main list .\n");
    let run = site.run(&["Go"]);
    assert!(!run.stdout.contains(['\u{1b}', '\u{9b}']) && run.answer().contains('\u{9b}'));
}

#[test]
fn events_start_with_the_session_and_end_with_the_answer() {
    let mock = Mock::replying([
        Reply::call("list", json!({"path": "."})),
        Reply::text("Hi").usage(30, 20, 1),
    ]);
    let run = Site::new(&mock).run(&["Go"]);
    let kinds: Vec<_> = run.events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    let expected = "session_started agent_state message usage tool_call tool_result usage message agent_state finished";
    assert_eq!(kinds.join(" "), expected);
    assert_eq!(run.one("tool_call")["arguments"], json!({"path": "."}));
    assert_eq!(
        run.like(&json!({"input_tokens": 30, "cached_tokens": 20, "output_tokens": 1})).len(),
        1
    );
    assert_eq!(*run.one("finished"), json!({"type": "finished", "status": "done", "text": "Hi"}));
}

#[test]
fn the_prompt_comes_from_stdin_and_sessions_reopen() {
    let mock = echoing();
    let site = Site::new(&mock);
    let piped = Running::start(site.program(BINARY).arg("run"), "\u{feff}First\r\n").finish();
    assert_eq!(piped.exits(0).stdout, "0 First\n");
    let sessions: Value =
        serde_json::from_str(&site.outrider(&["sessions", "--json"]).stdout).unwrap();
    assert_eq!(site.run(&["Other"]).answer(), "0 Other");
    assert_eq!(site.run(&["-c", "More"]).answer(), "1 More");
    assert_eq!(site.run(&["-r", sessions[0]["id"].as_str().unwrap(), "Back"]).answer(), "1 Back");
    assert_eq!((site.run(&["-c"]).answer(), mock.requests().len()), ("1 Back", 4));
    assert_eq!(site.outrider(&["sessions"]).stdout.lines().count(), 2);
    assert_has(&site.outrider(&["export"]).stdout, "# First\n");
    let exported: Value =
        serde_json::from_str(&site.outrider(&["export", "--format", "json"]).stdout).unwrap();
    assert!(exported["events"].as_array().unwrap().iter().any(|event| event["text"] == "1 Back"));
}

#[test]
fn bad_usage_exits_2_with_the_remedy_and_leaves_no_session() {
    let mock = echoing();
    let site = Site::new(&mock);
    let table: [(&[&str], &str); 10] = [
        (&["run"], "there is no prompt"),
        (&["run", "-c"], "there is no session"),
        (&["run", "-r", "abc", "Go"], "`outrider sessions` lists them"),
        (&["run", "-m", "gpt", "Go"], "PROVIDER/MODEL"),
        (&["run", "--agent", "nobody", "Go"], "explore"),
        (&["run", "--review", "sometimes", "Go"], "always, flagged, never"),
        (&["run", "--max-parallel", "0", "Go"], "at least 1"),
        (&["run", "--allow", "Bash(", "Go"], "Bash("),
        (&["run", "-C", "nowhere", "Go"], "cannot open nowhere"),
        (&[], "outrider run"),
    ];
    for (args, remedy) in table {
        assert_has(&site.outrider(args).exits(2).stderr, remedy);
    }
    assert_eq!(site.outrider(&["sessions", "--json"]).stdout, "[]\n");
    assert_has(&Site::bare().run(&["Go"]).exits(2).stderr, "no model is set up");
    assert!(mock.requests().is_empty());
}

#[test]
fn an_interrupt_exits_130_and_the_session_carries_on() {
    let gate = Gate::new();
    let mock = Mock::replying([Reply::text("Half").hold(&gate), Reply::text("Whole.")]);
    let site = Site::new(&mock);
    let running = site.start(&["Go"]);
    gate.wait_for(1);
    signal(running.pid(), libc::SIGINT);
    assert_eq!(running.finish().exits(130).one("finished")["status"], "interrupted");
    assert_eq!(site.run(&["-c"]).answer(), "Whole.");
}

#[test]
fn stop_ends_a_live_session_and_a_second_run_joins_it_instead_of_owning_it() {
    let gate = Gate::new();
    let mock = Mock::replying([Reply::text("Half").hold(&gate), Reply::text("Whole.")]);
    let site = Site::new(&mock);
    let first = site.start(&["Go"]);
    gate.wait_for(1);
    let second = site.start(&["-c"]);
    second.wait_for(json!({"type": "session_started"}));
    assert_has(&site.outrider(&["sessions"]).stdout, "1 running");
    assert_has(&site.outrider(&["stop"]).exits(0).stdout, "Stopped session");
    first.finish().exits(1);
    second.finish().exits(1);
    assert_eq!((mock.requests().len(), site.run(&["-c"]).answer()), (1, "Whole."));
}

#[test]
fn a_reader_that_stalls_holds_no_agent_up_and_misses_no_event() {
    let mock = Mock::new(|r| match (r.opens_with("Part"), r.step()) {
        (false, 0) => {
            (0..40).fold(Reply::new(), |reply, n| reply.and_task("explore", &format!("Part {n}")))
        }
        (true, step @ 0..8) => Reply::call("read", json!({"path": "text", "offset": step + 1})),
        _ => Reply::digest("Fine."),
    });
    let site = Site::new(&mock);
    site.write("text", "a line of text\n".repeat(100));
    let mut command = site.program(BINARY);
    let child = command
        .args(["run", "--json", "--max-parallel", "2", "Go"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    mock.wait_for(|r| r.opens_with("Go") && r.step() == 1);
    let stdout = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(stdout.matches(r#"{"type":"tool_result""#).count(), 40 * 8 + 40);
}

#[test]
fn completions_and_help_name_the_commands() {
    let site = Site::bare();
    assert_has(&site.outrider(&["completions", "zsh"]).exits(0).stdout, "permission-mode");
    assert_has(&site.outrider(&["--help"]).exits(0).stdout, "outrider demo");
    let page = site.outrider(&["manual-page"]).exits(0).stdout.clone();
    for part in [".TH outrider 1", ".SS outrider review accept", r"\-\-permission\-mode"] {
        assert_has(&page, part);
    }
}
