//! Typing: completion, pastes, history, the draft, the shell and the editor.

use super::*;

#[test]
fn commands_arguments_files_and_agents_complete_fuzzily() {
    let mock = echo();
    let site = Site::new(&mock);
    site.write("src/auth/token clock.rs", "const TTL: u32 = 7;\n")
        .write(".gitignore", "target\n")
        .write("target/token.rs", "");
    let screen = site.screen(&[]);
    screen
        .write("/lnch")
        .wait_for("launch a subagent")
        .press("tab")
        .write("secrev")
        .wait_for("security-reviewer")
        .press("tab");
    assert_composing(&screen, "/launch security-reviewer");
    screen.press("ctrl+c").write("@expl").wait_for("@explore").press("tab");
    assert_composing(&screen, "@explore");
    screen.press("ctrl+c").write("Explain @tokrs").wait_for("src/auth/token clock.rs");
    assert_lacks(screen.text(), "target/");
    screen.press("enter");
    assert_composing(&screen, "Explain @\"src/auth/token clock.rs\"");
    screen.press("enter");
    assert_has(news(&mock, 1), "const TTL: u32 = 7;");
    screen.send("And @README.md:1 too");
    assert_has(news(&mock, 2), "# Project");
}

#[test]
fn a_large_paste_is_one_edit_and_never_sends_itself() {
    let mock = echo();
    let site = Site::new(&mock);
    let log: String = (1..=50_000).map(|n| format!("line {n} of the log\r")).collect();
    let screen = site.screen(&[]);
    screen.write("See ").paste(&log);
    assert_composing(&screen, "See [paste 1: 50000 lines]");
    screen.press("ctrl+_");
    assert_composing(&screen, "See");
    screen.press("ctrl+^").paste(" and\rthis\r").wait_for("┃ this");
    assert!(mock.requests().is_empty());
    screen.press("enter");
    assert!(news(&mock, 1) == format!("See {} and\nthis", log.replace('\r', "\n")));
}

#[test]
fn only_a_mark_that_shows_makes_a_command() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    let long = "\r".repeat(20) + "end";
    let pastes =
        [format!("!touch ran{long}"), format!("/quit{long}"), "![logo](a); touch ran".into()];
    for (paste, number) in pastes.iter().zip(1..) {
        screen.paste(paste).press("enter");
        assert_eq!(news(&mock, number), paste.replace('\r', "\n"));
    }
    assert!(!site.exists("ran"));
}

#[test]
fn the_cursor_sits_at_the_insertion_point_and_the_box_grows() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    let cursor = || screen.look(|it| (it.cursor_position(), it.hide_cursor()));
    screen
        .write("時計e\u{301}x")
        .wait_until("the cursor after x", |_| cursor() == ((33, 8), false));
    screen.press("left backspace");
    assert_composing(&screen, "時計x");
    assert_eq!(cursor().0, (33, 6));
    screen
        .press("end ctrl+j")
        .write(&"word ".repeat(30))
        .wait_until("three rows", |_| screen.find("┏ to main").1 == 30);
    screen.press("ctrl+c").wait_until("one row", |_| screen.find("┏ to main").1 == 32);
}

#[test]
fn history_and_the_draft_outlast_the_screen() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen
        .send("First question")
        .wait_for("Heard 1.")
        .send("Second question")
        .wait_for("Heard 2.")
        .write("Half a thought");
    let drafts = || {
        std::fs::read_dir(site.data.join("projects"))
            .unwrap()
            .map(|it| it.unwrap().path().join("draft"))
    };
    wait_until("the draft", || {
        drafts().any(|it| std::fs::read_to_string(it).is_ok_and(|it| it == "Half a thought"))
    });
    signal(screen.pid(), libc::SIGKILL);

    let screen = site.screen(&[]);
    for (keys, row) in [
        ("end", "Half a thought"),
        ("up", "Second question"),
        ("up up", "First question"),
        ("down down", "Half a thought"),
    ] {
        screen.press(keys);
        assert_composing(&screen, row);
    }
    screen.press("ctrl+c ctrl+r").send("frst");
    assert_composing(&screen, "First question");
}

#[test]
fn a_line_that_is_refused_is_kept_with_the_reason() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    for (line, reason) in [
        ("/launch wizard Do magic", "explore"),
        ("/cancle a1", "did you mean /cancel?"),
        ("/cancel a9", "There is no a9"),
        ("/mode wild", "is not one of"),
        ("/limit cost -1", "/limit cost 5"),
        ("/theme nothing", "nothing"),
    ] {
        screen.send(line).wait_until(reason, |text| {
            text.split_once('✗').is_some_and(|it| it.1.contains(reason))
        });
        assert_composing(&screen, line);
        screen.press("ctrl+c");
    }
    screen.send("/usr/bin/env is missing");
    assert_eq!(news(&mock, 1), "/usr/bin/env is missing");
}

#[test]
fn a_shell_command_runs_and_the_parent_reads_its_output_later() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen
        .write("!echo answer-$((6*7))")
        .wait_for("to your shell")
        .press("enter")
        .wait_for("answer-42");
    screen.send("And?");
    assert_has(news(&mock, 1), "answer-42");
}

#[test]
fn the_editor_rewrites_the_prompt() {
    let mock = echo();
    let mut site = Site::new(&mock);
    site.write(site.root.join("editor"), "echo EDITING; read word; echo \" $word\" >> \"$1\"\n");
    site.env.insert("EDITOR".into(), format!("sh {}/editor", site.root.display()));
    let screen = site.screen(&[]);
    screen.write("Hello").press("ctrl+g").wait_for("EDITING");
    assert!(screen.is_restored());
    screen.send("there");
    assert_composing(&screen, "Hello there");
}

#[test]
fn a_rebound_key_works_and_shows_and_a_clash_is_reported() {
    let mock = echo();
    let site = Site::new(&mock);
    site.config("[keys]\nlaunch = 'f2'\ninbox = 'ctrl+p'\n");
    let screen = site.screen(&[]);
    screen.wait_for("[keys] inbox: ^P is the key of `palette`");
    screen.press("ctrl+t").write("x").wait_for_all(&["f2 launch", "^O inbox"]);
    assert_composing(&screen, "x");
    screen.press("f2").wait_for("Launch a subagent");
    screen.press("esc ctrl+p").wait_until("the key", |text| {
        text.lines().any(|it| it.contains("/launch") && it.contains("f2"))
    });
}

#[test]
fn the_output_of_a_shell_command_outlasts_the_parents_reply() {
    let gate = Gate::new();
    let mock = Mock::replying([Reply::text("Thinking\n\n").hold(&gate).and_text("Done.")]);
    let site = Site::new(&mock);
    let screen = site.screen(&["Go"]);
    screen.wait_for("Thinking").send("!echo $((6 * 7)) so far; sleep 600").wait_for("42 so far");
    gate.open();
    screen.wait_for_all(&["Done.", "enter send", "42 so far"]);
}

#[test]
fn an_unknown_name_after_an_at_sign_is_sent_only_when_the_user_insists() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send("@explorr the cache").wait_for("did you mean @explore?");
    assert_composing(&screen, "@explorr the cache");
    assert!(mock.requests().is_empty());
    screen.press("enter").wait_for("Heard 1.");
    assert_eq!(news(&mock, 1), "@explorr the cache");
    screen.send("@README.md, is it true?").wait_for("Heard 2.");
}

#[test]
fn taking_a_key_from_readline_is_reported_until_its_action_has_another() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.config("[keys]\npalette = 'ctrl+k'").screen(&[]);
    screen.wait_for("^K is also the key of `kill-line`").press("ctrl+k").wait_for("Commands");
    let screen = site.config("[keys]\nkill-line = 'f2'\nyank = 'none'").screen(&[]);
    assert_lacks(screen.text(), "also the key");
    screen.write("one").press("ctrl+a f2 ctrl+y").write("two");
    assert_composing(&screen, "two");
}
