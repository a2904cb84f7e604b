//! The commands that users of other tools type by habit.

use super::*;

#[test]
fn init_asks_the_parent_for_the_projects_instructions() {
    let mock = echo();
    let site = Site::new(&mock);
    site.screen(&[]).send("/init and keep it short").wait_for("Heard 1.");
    site.run(&["/init"]).exits(0);
    assert_has(news(&mock, 1), "and keep it short");
    (1..=2).for_each(|request| assert_has(news(&mock, request), "Otherwise create AGENTS.md"));
}

#[test]
fn context_shows_what_fills_the_window() {
    let mock = Mock::new(|r| match r.step() {
        0 => Reply::call("read", json!({"path": "big"})),
        _ => Reply::text("Read.").usage(24_990, 0, 10),
    });
    let site = Site::new(&mock);
    site.config("[providers.mock.models.m]\ncontext = 100000");
    site.write("AGENTS.md", "Be brief.\n").write("big", "many words\n".repeat(1500));
    let screen = site.screen(&[]);
    screen.send("/context").wait_for_all(&["About ", "of 100k", "Tools", "Instructions"]);
    screen.press("esc").send("Read it").wait_for_all(&["Read.", "enter send"]).send("/context");
    screen.wait_for_all(&["25k of 100k tokens (25%)", "compacted at 80k", "Your messages"]);
    assert!(screen.find("Output of read").1 < screen.find("System prompt").1);
    screen.press("esc").send("/context a7").wait_for("There is no a7");
}

#[test]
fn effort_holds_for_the_parent_and_new_subagents_and_outlasts_the_screen() {
    let mock = echo();
    let site = Site::new(&mock);
    let effort = |request: usize| {
        wait_for("a request", || {
            Some(mock.requests().get(request)?.body["reasoning_effort"].clone())
        })
    };
    let screen = site.config("effort = 'low'").screen(&["One"]);
    screen.wait_for_all(&["Heard 1.", "enter send"]).send("/effort hihg").wait_for("is not one of");
    screen
        .press("ctrl+c")
        .send("/effort High")
        .wait_for("effort high")
        .send("Two")
        .wait_for("Heard 2.");
    screen.send("/bg explore Job").wait_for("1 to review").send("/quit").finish();
    let screen = site.screen(&["-c", "Three"]);
    screen.wait_for_all(&["Heard 3.", "enter send"]).send("/effort").wait_for("Reasoning effort");
    screen.press("up up up up up enter").wait_gone("effort").send("Four");
    assert_eq!(
        [0, 1, 2, 3, 4].map(effort),
        [json!("low"), json!("high"), json!("high"), json!("high"), Value::Null]
    );
}

#[test]
fn clear_starts_anew_with_the_same_model_and_mode() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.config("[keys]\nclear = 'f2'").screen(&["First words"]);
    screen
        .wait_for("Heard 1.")
        .send("/model mock/other")
        .send("/mode acceptEdits")
        .wait_for("acceptEdits mode");
    screen.write("typed").press("f2").send("/clear").wait_gone("Heard 1.");
    screen.wait_for_all(&["mock/other", "acceptEdits mode"]).send("Second").wait_for("Heard 1.");
    assert_eq!(mock.requests()[1].body["model"], "other");
    assert_lacks(mock.requests()[1].text(), "First words");
}

#[test]
fn the_users_own_commands_of_these_names_still_run() {
    let mock = echo();
    let site = Site::new(&mock);
    let names = ["commit", "init", "context", "effort", "clear"];
    for name in names {
        site.write(format!(".claude/commands/{name}.md"), format!("My own {name} for $ARGUMENTS"));
    }
    let screen = site.screen(&["--trust", "/commit first"]);
    assert_has(news(&mock, 1), "My own commit for first");
    for (done, name) in (1..).zip(names) {
        screen.wait_for_all(&[&format!("Heard {done}."), "enter send"]).send(&format!("/{name} x"));
        assert_has(news(&mock, done + 1), &format!("My own {name} for x"));
    }
    screen.press("ctrl+p").send("context").wait_for("Context of main");
}
