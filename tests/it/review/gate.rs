//! What reaches the parent, and when.

use super::*;

const MARKER: &str = "zebra-7431";

/// The parent asks after its subagent in every way that it has.
fn curious(background: bool) -> Mock {
    Mock::new(move |request| match (request.opens_with(GO), request.step()) {
        (false, _) => Reply::digest(MARKER),
        (true, 0) => Reply::call(
            "task",
            json!({"description": "look", "prompt": "Look.", "subagent_type": "explore", "run_in_background": background}),
        ),
        (true, step) if request.results().is_empty() && step < 6 => {
            Reply::call("background_output", json!({}))
                .and_call("background_output", json!({"task_id": "a1"}))
                .and_call("background_output", json!({"task_id": "a1", "offset": 1}))
                .and_call("grep", json!({"pattern": "zebra", "path": "../data"}))
        }
        (true, _) => Reply::text("Over."),
    })
}

#[test]
fn a_digest_reaches_the_parent_only_after_an_accept() {
    for (background, verdict) in
        [(false, "accept"), (false, "reject"), (true, "accept"), (true, "reject")]
    {
        let mock = curious(background);
        let site = Site::new(&mock);
        site.run(&[ALWAYS, GO]).exits(3);
        if background {
            site.run(&["-c", "Any news?"]).exits(3);
            assert_has(heard(&mock), "held for the user's review");
        }
        assert_eq!(site.held()[0]["tldr"], MARKER);
        assert_lacks(heard(&mock), MARKER);

        site.review(&[verdict, "a1"]).exits(0);
        assert_has(&site.review(&[verdict, "a1"]).exits(1).stderr, "already");
        site.run(&["-c"]).exits(0);
        site.run(&["-c", "And now?"]).exits(0);
        assert_eq!(heard(&mock).contains(MARKER), verdict == "accept", "{verdict}, {background}");
        assert!(site.held().is_empty());
    }
}

#[test]
fn a_reject_gives_the_parent_the_reason() {
    let mock = curious(false);
    let site = Site::new(&mock);
    site.run(&[ALWAYS, GO]).exits(3);
    site.review(&["reject", "a1", "wrong module"]).exits(0);
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "Reason: wrong module");
}

#[test]
fn an_edited_digest_replaces_the_original() {
    let mock = curious(false);
    let mut site = Site::new(&mock);
    site.run(&[ALWAYS, GO]).exits(3);
    site.env.insert("EDITOR".into(), "false".into());
    assert_has(&site.review(&["accept", "a1", "--edit"]).stderr, "nothing was accepted");
    site.env.insert("EDITOR".into(), format!("sed -i.old s/{MARKER}/okapi/"));
    site.env.insert("TMPDIR".into(), site.home.display().to_string());
    site.review(&["accept", "a1", "--edit"]).exits(0);
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "as edited by the user");
    assert_has(heard(&mock), "okapi");
    assert_lacks(heard(&mock), MARKER);
}

#[test]
fn a_send_back_continues_the_same_subagent() {
    let mock = cast(vec![with(writer("x"), json!({"subagent_type": "explore"}))], |request| {
        Reply::digest(if request.news().contains("look closer") { "second" } else { MARKER })
    });
    let site = Site::new(&mock);
    site.run(&[ALWAYS, GO]).exits(3);
    site.review(&["send-back", "a1", "look closer"]).exits(0);
    site.run(&["-c"]).exits(3);
    assert_has(mock.requests().last().unwrap().text(), MARKER);
    assert_eq!(site.held()[0]["tldr"], "second");
    site.review(&["accept", "a1"]).exits(0);
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "second");
    assert_lacks(heard(&mock), MARKER);
}

fn reader(request: &Request) -> Reply {
    match request.step() {
        0 => Reply::call("read", json!({"path": "a.rs"})),
        _ if request.opens_with("careless") => Reply::digest("See a.rs:2, a.rs:90 and b.rs:1."),
        _ => Reply::digest("See a.rs:2."),
    }
}

fn explorer(prompt: &str) -> Value {
    json!({"description": "look", "prompt": prompt, "subagent_type": "explore"})
}

#[test]
fn flagged_holds_only_flagged_results_and_the_parent_gets_the_flags() {
    let mock = cast(vec![explorer("careful"), explorer("careless")], reader);
    let site = Site::new(&mock);
    site.write("a.rs", numbered(3)).write("b.rs", numbered(3));
    site.run(&["--review=flagged", GO]).exits(3);
    let [held] = &site.held()[..] else { panic!("{:?}", site.held()) };
    let flags = json!([
        {"kind": "bad_line", "detail": "a.rs:90 is past the end of its 3 lines"},
        {"kind": "unread_file", "detail": "b.rs:1 was never read"},
    ]);
    assert_eq!((&held["flags"], &held["files_read"]), (&flags, &json!(["a.rs"])));
    site.review(&["accept", held["agent"].as_str().unwrap()]).exits(0);
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "unread_file: b.rs:1 was never read");
}

#[test]
fn stale_is_checked_again_when_the_verdict_is_given() {
    let mock = cast(vec![explorer("careful")], reader);
    let site = Site::new(&mock);
    site.write("a.rs", numbered(3)).run(&[ALWAYS, GO]).exits(3);
    assert_eq!(site.held()[0]["flags"], json!([]));
    site.write("a.rs", numbered(4));
    assert_has(site.review(&[]).stdout, "stale: a.rs has changed");
    site.review(&["accept", "a1"]).exits(0);
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "stale: a.rs has changed");
}

#[test]
fn nested_flags_and_changes_roll_up() {
    let mock = cast(vec![with(isolated(""), json!({"prompt": "Lead."}))], |request| match request
        .step()
    {
        _ if request.opens_with("careless") => reader(request),
        0 if request.opens_with("Lead.") => Reply::call("task", explorer("careless"))
            .and_call("task", isolated("echo inner > inner.txt")),
        _ => obey(request),
    });
    let site = Site::new(&mock);
    site.write("a.rs", numbered(3)).write("b.rs", numbered(3));
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    let [held] = &site.held()[..] else { panic!("{:?}", site.held()) };
    assert_has(held["flags"].to_string(), ": b.rs:1 was never read");
    assert_eq!(held["changes"], json!([{"path": "inner.txt", "added": 1, "removed": 0}]));
    assert!(!site.exists("inner.txt"));
    site.review(&["accept", "a1"]).exits(0);
    assert_eq!(site.read("inner.txt"), "inner\n");
}

#[test]
fn a_nested_result_that_outlives_its_parents_can_still_be_sent_back_and_accepted() {
    let (has_begun, has_written) = (Gate::default(), Gate::default());
    let inner = with(isolated("echo inner > both.txt"), json!({"run_in_background": true}));
    let mock = cast(vec![with(isolated(""), json!({"prompt": "Lead."}))], move |request| {
        match (request.opens_with("Lead."), request.step()) {
            (true, 0) => Reply::call("task", inner.clone()),
            (true, 1) => {
                Reply::call("bash", json!({"command": "echo outer > both.txt"})).hold(&has_begun)
            }
            (true, _) => {
                has_written.open();
                Reply::digest("Led.")
            }
            (false, _) => {
                has_begun.open();
                obey(request).hold(&has_written)
            }
        }
    });
    let site = Site::new(&mock);
    let screen = site.screen(&[ALWAYS, BYPASS, GO]);
    screen.wait_for("a2 is ready to review").send("/cancel a1").wait_for("cancelled");
    screen.send("/accept a1").wait_for("Accepted a1");
    assert_eq!(site.read("both.txt"), "outer\n");
    screen.send("/accept a2").wait_for("a2 conflicts with later edits");
    site.review(&["send-back", "a2", "$ echo merged > both.txt"]).exits(0);
    wait_until("the new result", || {
        site.held().iter().any(|it| it.to_string().contains("+merged"))
    });
    assert_eq!(site.read("both.txt"), "outer\n");
    site.review(&["accept", "a2"]).exits(0);
    assert_eq!(site.read("both.txt"), "merged\n");
}

#[test]
fn mistakes_on_the_command_line_are_named() {
    let mock = curious(false);
    let site = Site::new(&mock);
    assert_eq!(site.review(&[]).exits(0).stdout, "Nothing is held for review.\n");
    assert_has(&site.review(&["accept", "a1"]).exits(2).stderr, "no session");
    site.run(&[ALWAYS, GO]).exits(3);
    for (args, code, said) in [
        (&["accept", "a9"][..], 1, "there is no a9"),
        (&["accept", "main"], 1, "no result"),
        (&["accept", "x"], 2, "not an agent's id"),
        (&["accept", "a1", "--only", "a.rs"], 2, "not among the changed files"),
        (&["send-back", "a1", " "], 1, "needs a note"),
        (&["undo", "a1"], 1, "no accepted changes"),
        (&["--session", "zz"], 2, "no session `zz`"),
    ] {
        assert_has(&site.review(args).exits(code).stderr, said);
    }
    assert_eq!(site.held().len(), 1);
}
