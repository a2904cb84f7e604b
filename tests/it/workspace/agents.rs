//! Launching, watching and directing subagents by keys.

use super::*;

#[test]
fn three_panes_show_an_open_call_partial_text_and_a_commands_output_at_once() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match r.step() {
        0 if r.opens_with("Split it") => Reply::task("explore", "one: calls")
            .and_task("explore", "two: writes")
            .and_task("task", "three: runs"),
        0 if r.opens_with("one:") => {
            Reply::call("grep", json!({"pattern": "expires_at"})).hold(&held)
        }
        0 if r.opens_with("two:") => Reply::text("The clock is read in").hold(&held),
        0 => Reply::call("bash", json!({"command": "echo compiling-$((6*7)); sleep 600"})),
        _ => Reply::digest("Done."),
    });
    let site = Site::new(&mock);
    let screen = site.screen(&["--permission-mode", "bypassPermissions", "Split it"]);
    screen.wait_for_all(&[
        "a1 explore",
        "grep",
        "The clock is read in",
        "bash echo",
        "compiling-42",
        "3 running",
    ]);
    assert_eq!(mock.open_streams(), 2);
}

#[test]
fn a_subagent_is_launched_messaged_accepted_and_continued() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match r.step() {
        _ if r.has_tool("task") => Reply::text("I have read it."),
        0 => Reply::text("Looking around").hold(&held).and_call("list", json!({})),
        1 => Reply::digest("MARKER one."),
        _ => Reply::digest("Second look."),
    });
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.press("ctrl+t").wait_for("Launch a subagent").send("Find the clock");
    screen.wait_for_all(&["a1 explore · Find the clock", "Looking around"]);

    screen.press("tab m").wait_for("to a1 explore").send("Mind the tests").wait_for_all(&[
        "to main",
        "│ ›",
        "Mind the tests",
    ]);
    gate.open();
    assert_has(news(&mock, 2), "Mind the tests");

    screen
        .wait_for("1 to review")
        .press("tab r")
        .wait_for_all(&["a accept", "MARKER one."])
        .press("a");
    screen
        .wait_for("✓ accepted")
        .press("esc")
        .send("What did it find?")
        .wait_for("I have read it.");
    assert_has(mock.requests()[2].text(), "MARKER one.");

    screen.send("/continue a1 Look again").wait_for_all(&["Second look.", "1 to review"]);
    assert_has(mock.requests()[3].text(), "Find the clock");
}

#[test]
fn cancelling_one_leaves_the_other_and_a_rejected_result_stays_out() {
    let gate = Gate::new();
    let mock = held_at(&gate);
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send("/launch explore First job").send("@explore Second job").wait_for("2 running");
    gate.wait_for(2);
    screen.press("alt+1 x").wait_for_all(&["cancelled", "1 running"]);
    gate.open();
    screen
        .wait_for("1 to review")
        .press("esc ctrl+o")
        .wait_for("x reject")
        .press("x")
        .send("Too vague");
    screen.wait_for("rejected").send("Well?").wait_for("Heard 1.");
    let parent = mock.requests().pop().unwrap().text();
    assert_has(&parent, "Too vague");
    assert_lacks(&parent, "Found it.");
}

#[test]
fn esc_interrupts_the_parent_and_says_how_to_stop_its_subagents() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match r.has_tool("task") {
        true if r.step() == 0 => Reply::task("explore", "Dig"),
        true => Reply::text("Noted."),
        false => Reply::text("Digging").hold(&held),
    });
    let site = Site::new(&mock);
    let screen = site.screen(&["Go"]);
    screen.wait_for("Digging").press("esc").wait_for_all(&[
        "/cancel all stops them",
        "bg ·",
        "1 running",
    ]);
    screen.send("/cancel all").wait_gone("1 running");
    wait_until("the stream to close", || mock.open_streams() == 0);
}

#[test]
fn the_launcher_sends_its_template_and_fields_and_comes_back_when_refused() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen
        .press("ctrl+t")
        .write("Clock")
        .press("tab tab right tab")
        .write("nowhere/x")
        .press("enter");
    screen.wait_for_all(&["‹ nowhere/x ›", "find a definition"]).press("enter");
    screen.wait_for_all(&["Launch a subagent", "provider", "Clock"]);
    screen
        .write("mock/other")
        .press("enter tab right shift+tab up up up up up up up")
        .write("for the audit")
        .press("enter");
    screen.wait_for_all(&["a1 explore · find a definition: Clock", "bg ·"]);
    let request = mock.wait_for(|_| true);
    assert_eq!(request.model, "other");
    for part in ["where it is used: Clock", "with its signature", "for the audit"] {
        assert_has(request.text(), part);
    }
}

#[test]
fn rules_from_the_launcher_let_a_background_agent_through() {
    let mock = Mock::new(|r| match r.step() {
        0 => Reply::call("read", json!({"path": r.text().split('|').nth(1).unwrap()})),
        _ => Reply::digest("Read it."),
    });
    let site = Site::new(&mock);
    let outside = site.root.join("outside.txt");
    site.write(&outside, "far away");
    let (screen, brief) = (site.screen(&[]), format!("Read |{}|", outside.display()));
    screen.send(&format!("/bg explore {brief}"));
    assert_lacks(news(&mock, 2), "far away");
    screen
        .send("/bg explore")
        .wait_for("Launch a subagent")
        .write(&brief)
        .press("up up up up up")
        .send(&format!("Read(/{})", outside.display()));
    assert_has(news(&mock, 4), "far away");
}

#[test]
fn the_roster_filters_and_acts_on_a_selection() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match r.step() {
        0 if r.has_tool("task") => (1..=12).fold(Reply::new(), |reply, n| {
            reply.and_task("explore", if n % 4 == 0 { "slow job" } else { "quick job" })
        }),
        _ if r.has_tool("task") => Reply::text("All in."),
        _ if r.opens_with("slow job") => Reply::text("Still at it").hold(&held),
        _ => Reply::digest("Quickly done."),
    });
    let site = Site::new(&mock);
    let screen = site.screen(&["Fan out"]);
    screen.wait_for_all(&["3 running", "9 to review", " more "]);
    screen.press("ctrl+l").wait_for("12 subagents").write("/").send("slow").wait_for("3 subagents");
    screen.press("*").wait_for("3 selected").press("x").wait_gone("running");
    screen.press("esc").wait_for("12 subagents").press("* a").wait_gone("to review");
    screen.press("esc").wait_for("All in.");
}

#[test]
fn panes_zoom_resize_and_go_away() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send("/launch explore Job").wait_for("1 to review");
    let before = screen.find("a1 explore · Job").0;
    screen
        .press("tab >")
        .wait_until("a narrower pane", |_| screen.find("a1 explore · Job").0 > before);
    let split = screen.find("┏ a1").0;
    screen.drag((split, 5), (40, 5)).wait_until("a wider pane", |_| screen.find("┏ a1").0 < 45);
    screen.press("enter").wait_gone("main · ").press("esc").wait_for("main · ");
    screen.press("d").wait_gone("a1 explore · Job").wait_for("1 more");
    screen.send("/pin a1").wait_for("pinned ·");
    screen.press("ctrl+o").wait_for("Inbox").write("/cancel all").wait_for("cancel all");
    screen.press("esc").wait_gone("cancel all").wait_for("1 to review");
}
