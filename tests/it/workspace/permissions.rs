//! Lasting approvals, denials in the background, `/permissions` and `/add-dir`.

use super::*;

fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

#[test]
fn a_rule_is_edited_before_it_is_approved_and_removed_again() {
    let mock = Mock::new(|r| match r.results().is_empty() {
        true => bash(&r.news()),
        false => Reply::text(format!("Ran {}.", r.step() / 2 + 1)),
    });
    let site = Site::new(&mock);
    let screen = site.screen(&["touch a1"]);
    screen.wait_for("1 to answer").press("ctrl+o").wait_for("Bash(touch a1)").press("e");
    screen
        .wait_for("Edit the rule")
        .press("ctrl+u")
        .send("Bash(touch a*")
        .wait_for("`Bash(touch a*`");
    screen
        .send(")")
        .wait_for("For this session")
        .press("2")
        .wait_for_all(&["Ran 1.", "enter send"]);
    screen.send("touch a2").wait_for_all(&["Ran 2.", "enter send"]);
    assert!(site.exists("a2"));

    screen.send("/permissions").wait_for_all(&[
        "allow  Bash(touch a*)",
        "always in this project",
        "1 of 1",
    ]);
    screen
        .press("enter")
        .wait_for("Remove it")
        .press("2")
        .wait_for("There are no rules")
        .press("esc");
    screen.wait_gone("No rule").send("touch a3").wait_for("1 to answer");
    site.run(&["touch a4"]);
    assert!(!site.exists("a3") && !site.exists("a4"));
}

#[test]
fn each_rule_shows_its_origin_and_the_users_settings_keep_their_comments() {
    let mock = echo();
    let site = Site::new(&mock);
    let settings = site.data.join("config.toml");
    let own = "\n[permissions]\n# Mine\nask = ['Bash(git push:*)', 'Bash(rm:*)']\n";
    site.write(&settings, site.read(&settings) + own);
    site.write(
        ".claude/settings.json",
        r#"{"permissions": {"deny": ["Read(.env)"], "allow": ["Bash(curl:*)"]}}"#,
    );
    let screen = site.screen(&["--allow", "Bash(make)"]);
    screen.send("/permissions").wait_for_all(&[
        "deny   Read(.env)",
        ".claude/settings.json",
        "--allow",
    ]);
    assert!(!screen.text().contains("curl"), "it is not in effect without trust");
    screen.send("push").wait_for("From: your config.toml").press("2").wait_for("1 of 3");
    assert_has(site.read(&settings), "# Mine\nask = ['Bash(rm:*)']");
}

#[test]
fn one_key_allows_what_a_background_agent_was_denied_and_it_carries_on() {
    let mock = Mock::new(|r| match r.step() {
        0 | 2 => Reply::call("bash", json!({"command": "echo fetched > got", "escalate": true})),
        1 => Reply::text("RESULT: blocked\nTL;DR: I may not fetch."),
        3 => Reply::call("bash", json!({"command": "echo other > more", "escalate": true})),
        _ => Reply::digest("Wrote got."),
    });
    let site = Site::new(&mock);
    site.screen(&[]).send("/bg general Fetch it").wait_for("1 to review").send("/quit").finish();
    assert_has(news(&mock, 2), "you are told if they allow it");
    let screen = site.screen(&["-c"]);
    screen.wait_for("a1 was not allowed to run echo fetched").press("ctrl+o").wait_for("carry on");
    screen.press("y");
    news(&mock, 5);
    screen.wait_for_all(&["was not allowed to run echo other", "1 to review"]);
    screen
        .press("esc")
        .wait_for("a call was denied: bash echo other")
        .send("/accept a1")
        .wait_for("Accepted a1")
        .wait_gone("to answer");
    assert!(site.exists("got") && !site.exists("more"));
}

#[test]
fn an_added_folder_is_open_until_it_is_removed() {
    let mock = Mock::new(|r| match r.results().is_empty() {
        true => Reply::call("read", json!({"path": "../lib/note"}))
            .and_call("bash", json!({"command": "echo made > ../lib/made"})),
        false => Reply::text("Finished."),
    });
    let site = Site::new(&mock);
    let screen = site.write("../lib/note", "far words\n").screen(&[ACCEPT_EDITS]);
    screen.send("/add-dir ~").wait_for("holds your home folder").press("ctrl+c");
    screen.send("/add-dir ../none").wait_for("cannot add ../none").press("ctrl+c");
    screen
        .send("/add-dir ../lib")
        .wait_for("no rewind takes them back")
        .send("Go")
        .wait_for("Finished.");
    assert_has(news(&mock, 1), "has opened");
    assert_has(news(&mock, 2), "far words");
    assert_eq!(site.read("../lib/made"), "made\n");
    screen
        .wait_for("enter send")
        .send("/permissions")
        .wait_for("folder /")
        .press("enter")
        .wait_for("Remove it")
        .press("2");
    screen
        .wait_for("There are no rules")
        .press("esc")
        .wait_gone("No rule")
        .send("Again")
        .wait_for("asks to read");
}
