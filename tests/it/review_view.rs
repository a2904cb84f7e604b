//! The review view, by its keys.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const CLOCK: &str = "\
/// Seconds since the epoch.
pub fn now() -> u64 {
    local_time().as_secs()
}

pub fn minutes(count: u64) -> u64 {
    count * 60
}

pub fn hours(count: u64) -> u64 {
    minutes(count) * 60
}

pub fn lifetime() -> u64 {
    hours(1)
}
";

const DIGEST: &str = "\
RESULT: success
SUMMARY: The clock used the **local** zone (`src/clock.rs:3`), and tokens lasted an hour. They are signed in `src/jwt.rs:2`.
CONCERNS: Tokens issued before the change keep their old expiry.
DETAILED RESPONSE: I changed two lines of `src/clock.rs`, and added `NOTES.md`.
TL;DR: Expiry is now in UTC.";

/// A subagent that reads one of the two files that it cites, edits two hunks and adds a file.
fn script(isolation: &'static str) -> Mock {
    let edit = |old: &str, new: &str| json!({"path": "src/clock.rs", "old_string": old, "new_string": new});
    let reply = move |r: &Request| match (r.opens_with("Fix the clock"), r.step()) {
        (false, 0) => Reply::call(
            "task",
            json!({"description": "fix the expiry", "prompt": "Fix the clock.", "isolation": isolation}),
        ),
        (false, _) => Reply::text("The parent has heard."),
        (true, 0) => Reply::call("read", json!({"path": "src/clock.rs"})),
        (true, 1) => Reply::call("edit", edit("local_time()", "utc_time()"))
            .and_call("edit", edit("hours(1)", "hours(24)"))
            .and_call("write", json!({"path": "NOTES.md", "content": "All times are UTC.\n"}))
            .and_call("bash", json!({"command": "test -f missing"})),
        (true, 2) => Reply::text(DIGEST),
        (true, _) => Reply::text(DIGEST.replace("is now in UTC", "is in UTC, take two")),
    };
    Mock::new(move |r| reply(r).usage(2000, 0, 100))
}

fn project(mock: &Mock) -> Site {
    let mut site = Site::new(mock);
    site.write("src/clock.rs", CLOCK).write("src/jwt.rs", "// Signing.\nfn sign() {}\n").commit();
    site.config("[permissions]\nmode = 'bypassPermissions'");
    for (variable, script) in [
        ("EDITOR", "sed -i.old 's/in UTC/REWORDED/' \"$1\""),
        ("SHELL", "cp NOTES.md \"$HOME/tried\""),
    ] {
        let path = site.root.join(variable);
        site.write(&path, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        site.env.insert(variable.into(), path.display().to_string());
    }
    site
}

fn review(site: &Site) -> Screen {
    let screen = site.screen(&["Go"]);
    screen.wait_for("to review").send("/review").wait_for("Summary");
    screen
}

fn parent_heard(mock: &Mock) -> String {
    mock.wait_for(|r| !r.opens_with("Fix the clock") && r.step() == 1).news()
}

#[test]
fn each_page_fits_each_size() {
    let mock = script("worktree");
    let site = project(&mock);
    let screen = review(&site);
    let clock = regex::Regex::new(r"\d:\d\d").unwrap();
    let mut pages = Vec::new();
    for (columns, rows) in [(80, 24), (120, 36), (220, 60)] {
        screen.resize(columns, rows).wait_until("a frame of the new size", |text| {
            text.lines()
                .nth(usize::from(rows) - 2)
                .is_some_and(|it| it.trim_end().ends_with(['┛', '╯']))
        });
        for (key, sign) in [("d", "hunk 2 of 2"), ("d", "Summary")] {
            let body = |text: &str| {
                text.lines().skip(1).take(usize::from(rows) - 2).collect::<Vec<_>>().join("\n")
            };
            screen.press(key).wait_for(sign);
            if sign == "Summary" && columns > 80 {
                screen.wait_for("fn sign");
            }
            let page = body(&screen.text());
            // How long it took is the one thing that varies.
            pages.push(clock.replace_all(&page, "m:ss").into_owned());
        }
    }
    insta::assert_snapshot!(pages.join("\n\n"));
}

#[test]
fn a_citation_opens_its_place_and_the_call_that_saw_it() {
    let mock = script("worktree");
    let site = project(&mock);
    let screen = review(&site);
    screen.wait_for_all(&["unread_file", "never read", "None of its tool calls showed this file."]);
    screen.press("k enter").wait_gone("Summary");
    screen.wait_for_all(&[
        "src/clock.rs:3",
        "▸ 3      utc_time()",
        "What the agent saw",
        "local_time()",
    ]);
    screen.press("esc").wait_for("Summary");
}

#[test]
fn picked_hunks_are_applied_and_can_be_undone() {
    let mock = script("worktree");
    let site = project(&mock);
    let screen = review(&site);
    screen.press("d space l J J space").wait_for_all(&[
        "[ ] NOTES.md",
        "[~] src/clock.rs",
        "hunk 2 of 2, left out",
    ]);
    screen.press("a").wait_for("The parent has heard.");
    assert_eq!(site.read("src/clock.rs"), CLOCK.replace("local_time", "utc_time"));
    assert!(!site.exists("NOTES.md"));
    screen.send("/review a1").wait_for("u undo").press("u").wait_for("undone");
    assert_eq!(site.read("src/clock.rs"), CLOCK);
}

#[test]
fn a_send_back_carries_comments_and_keeps_the_earlier_version() {
    let mock = script("worktree");
    let site = project(&mock);
    let screen = review(&site);
    screen.press("d j c").wait_for("Comment on NOTES.md:1").send("Say why.").wait_for("1 comment");
    screen.press("d esc").wait_for("to main").send("/review").wait_for("Your comments");
    screen.press("s").wait_for("Send a1 back").send("Nearly.");
    let news = mock.wait_for(|r| r.step() == 3).news();
    assert_has(&news, "Nearly.");
    assert_has(&news, "NOTES.md:1, `All times are UTC.`: Say why.");
    screen.wait_for_all(&["take two", "to review"]).send("/review").wait_for("version 2 of 2");
    screen.press("h").wait_for_all(&["version 1 of 2", "Expiry is now in UTC."]);
}

#[test]
fn an_edited_digest_is_what_the_parent_gets() {
    let mock = script("worktree");
    let site = project(&mock);
    let screen = review(&site);
    screen.press("y");
    wait_until("the digest", || {
        screen.requests().clipboard.contains("TL;DR: Expiry is now in UTC.")
    });
    screen.press("e");
    assert_has(parent_heard(&mock), "Expiry is now REWORDED.");
}

#[test]
fn a_conflict_stays_on_screen_and_writes_nothing() {
    let mock = script("worktree");
    let site = project(&mock);
    let screen = review(&site);
    let mine = CLOCK.replace("local_time", "my_time");
    site.write("src/clock.rs", &mine);
    screen.press("a").wait_for("Not done").press("d").wait_for_all(&["Not done", "hunk 1 of 2"]);
    assert_eq!(site.read("src/clock.rs"), mine);
    screen.press("x").wait_for("Reject a1").send("I did it myself.");
    assert_has(parent_heard(&mock), "I did it myself.");
}

#[test]
fn rejecting_work_in_the_checkout_offers_to_revert_it() {
    let mock = script("default");
    let site = project(&mock);
    let screen = review(&site);
    screen.wait_for("Changed in your checkout").press("x").wait_for("Revert its changes?");
    screen.press("y").wait_for("Reject a1").press("enter").wait_for("The parent has heard.");
    assert_eq!(site.read("src/clock.rs"), CLOCK);
    assert!(!site.exists("NOTES.md"));
}

#[test]
fn a_shell_opens_in_the_worktree() {
    let mock = script("worktree");
    let site = project(&mock);
    let screen = review(&site);
    screen.press("o");
    wait_until("a copy of the new file", || site.home.join("tried").exists());
    assert!(!site.exists("NOTES.md"));
}
