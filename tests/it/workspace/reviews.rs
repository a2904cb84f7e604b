//! What makes a review quick: diffs where they are wanted, and picks and comments that last.

use super::*;

fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

/// A subagent runs what its brief or its send-back has between backticks, and reports.
fn writers() -> Mock {
    Mock::new(|r| {
        match (r.opens_with("Run `") && !r.opens_with("Result of"), r.results().is_empty()) {
            _ if r.opens_with("<diff>") => Reply::text(
                "RESULT: success\nTL;DR: One fault.\nDETAILED RESPONSE:\n- `one:1` is too small.",
            ),
            (false, _) => Reply::text("Heard."),
            (true, true) => bash(r.news().split('`').nth(1).unwrap_or("true")),
            (true, false) => Reply::digest("Wrote one and two."),
        }
    })
}

const TWO_FILES: &str = "/bg general Run `echo first > one; echo second > two`";

#[test]
fn picks_and_comments_outlast_the_view_and_go_with_an_accept_from_the_inbox() {
    let mock = writers();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send(TWO_FILES).wait_for("1 to review").send("/review").wait_for("Changes 2");
    screen.press("j space k d c").wait_for("one:1").send("Name it better").wait_gone("enter done");
    screen
        .press("esc esc")
        .wait_for("to main")
        .press("ctrl+o")
        .wait_for_all(&["+ first", "+ second"]);
    screen.press("a").wait_for("left out two").send("Go on").wait_for("Heard.");
    assert!(site.exists("one") && !site.exists("two"));
    assert_has(mock.requests().last().unwrap().text(), "On one:1, `first`: Name it better");
}

#[test]
fn after_a_send_back_the_review_shows_what_has_changed_since() {
    let mock = writers();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send(TWO_FILES).wait_for("1 to review").send("/review").wait_for("Changes 2").press("s");
    screen.send("Run `echo better > two`").wait_for("Sent a1 back");
    news(&mock, 4);
    screen.wait_for("1 to review").send("/diff a1").wait_for_all(&["- second", "+ better"]);
    screen.press("w").wait_gone("- second");
}

#[test]
fn a_conflict_goes_back_without_a_note_and_an_accept_opens_the_next_result() {
    let mock = writers();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send("/bg general Run `echo first > README.md`").wait_for("1 to review");
    screen
        .send("/bg general Run `echo second > README.md`")
        .wait_for("2 to review")
        .send("/review a1");
    screen.wait_for("+ first").press("a").wait_for_all(&["+ second", "conflict"]).press("s");
    screen.wait_for("to resolve the conflict").press("enter");
    assert_has(news(&mock, 5), "redo it on top of them");
}

#[test]
fn a_reviewers_findings_show_beside_the_diff_and_not_to_the_parent() {
    let mock = writers();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send(TWO_FILES).wait_for("1 to review").send("/review").wait_for("Changes 2").press("V");
    screen
        .wait_for_all(&["One fault.", "is too small", "+ first"])
        .press("a")
        .wait_for("Accepted a1");
    screen.send("Go on").wait_for("Heard.");
    assert_lacks(mock.requests().last().unwrap().text(), "too small");
}

#[test]
fn a_writer_at_work_shows_its_diff_so_far_and_takes_comments() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match r.step() {
        0 => bash("echo early > one"),
        1 => Reply::text("Pondering\n\n").hold(&held).and_call("read", json!({"path": "one"})),
        _ => Reply::digest("Wrote one."),
    });
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen
        .send("/bg general Job")
        .wait_for("Pondering")
        .send("/focus a1")
        .wait_for("diff so far")
        .press("d");
    screen
        .wait_for_all(&["a1 so far", "+ early"])
        .press("c")
        .send("Too early")
        .wait_for("send comments");
    screen.press("s enter").wait_for("Sent 1 comment to a1");
    gate.open();
    assert_has(news(&mock, 3), "On one:1, `early`: Too early");
}

#[test]
fn diff_alone_shows_the_turn_or_the_session_and_its_comments_go_to_the_parent() {
    let mock = Mock::new(|r| match r.news().strip_prefix("Run ") {
        Some(command) => bash(command),
        None => Reply::text(format!("Done {}.", r.step())),
    });
    let site = Site::new(&mock);
    let screen = site.screen(&[BYPASS, "Run echo first > one"]);
    screen.wait_for_all(&["Done 1.", "enter send"]).send("Run echo second > two");
    screen
        .wait_for_all(&["Done 3.", "enter send"])
        .send("/diff")
        .wait_for_all(&["in this turn", "+ second"]);
    assert_lacks(screen.text(), "+ first");
    screen
        .press("w")
        .wait_for_all(&["in this session", "+ first"])
        .press("c")
        .send("Why @README.md?");
    screen.wait_for("send comments").press("s").send("See this").wait_for("Done 4.");
    ["See this", "On one:1, `first`: Why", "# Project"]
        .iter()
        .for_each(|it| assert_has(news(&mock, 5), it));
}
