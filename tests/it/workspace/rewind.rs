//! `/rewind` and its preview.

use super::*;

/// The parent runs what follows `$ ` in the user's message.
fn site_with_two_turns() -> (Mock, Site, Screen) {
    let mock = Mock::new(|request| match request.news().split_once("$ ") {
        Some((_, command)) => Reply::call("bash", json!({"command": command})),
        None => Reply::text(format!("Reply {}.", request.step())),
    });
    let site = Site::new(&mock);
    site.write("a.txt", "first\n").write("mine.txt", "first\n").commit();
    let screen = site.screen(&[BYPASS]);
    screen.send("Start $ echo second > a.txt").wait_for("Reply 1.");
    screen.send("Go wrong $ echo third | tee a.txt > b.txt").wait_for("Reply 3.");
    (mock, site, screen)
}

#[test]
fn esc_twice_lists_the_checkpoints() {
    let (_mock, _site, screen) = site_with_two_turns();
    // The turn may not have ended with its last words.
    wait_until("the list", || screen.press("esc").text().contains("Rewind to before a message"));
}

#[test]
fn a_rewind_is_previewed_and_puts_the_prompt_back() {
    let (mock, site, screen) = site_with_two_turns();
    site.write("mine.txt", "edited\n");
    screen.send("/rewind").wait_for_all(&["2  Go wrong", "1  Start"]).press("enter");
    screen.wait_for_all(&["Rewind to before message 2", "[x] a.txt", "[x] b.txt", "[ ] mine.txt"]);
    screen.press("d").wait_for_all(&["What a rewind does", "second"]).press("esc");
    screen.wait_for("[x] b.txt").press("enter").wait_for("rewound the conversation and 2 files");
    assert_composing(&screen, "Go wrong $ echo third | tee a.txt > b.txt");
    screen.wait_for("Reply 1.").wait_gone("Reply 3.");
    assert_eq!(site.sh("cat *.txt"), "second\nedited\n");

    screen.press("ctrl+u").send("Anew").wait_for("Reply 2.");
    assert_lacks(mock.requests().last().unwrap().text(), "Go wrong");
    screen.send("/rewind undo").wait_for("[x] b.txt").press("enter").wait_for("Reply 3.");
    screen.wait_gone("Anew");
    assert_eq!(site.sh("cat *.txt"), "third\nthird\nedited\n");
}

#[test]
fn ticks_and_the_choice_of_files_alone_are_followed() {
    let (_mock, site, screen) = site_with_two_turns();
    site.write("mine.txt", "edited\n");
    screen.send("/rewind 1").wait_for("[ ] mine.txt").press("right").wait_for("● files only");
    screen.press("j space j space").wait_for_all(&["[ ] b.txt", "[x] mine.txt"]).press("enter");
    screen.wait_for_all(&["rewound 2 files to before message 1", "Reply 3."]);
    assert_eq!(site.sh("cat *.txt"), "first\nthird\nfirst\n");
    screen.press("ctrl+u").send("/rewind 9").wait_for("no checkpoint 9");
}
