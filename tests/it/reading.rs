//! Reading transcripts on a real terminal: search, copy, themes, and text that must stay text.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn numbered(lines: std::ops::Range<usize>) -> String {
    lines.map(|number| format!("line {number}\n")).collect()
}

#[test]
fn search_finds_what_has_scrolled_away_and_what_is_folded() {
    let mock = Mock::replying([
        Reply::call("read", json!({"path": "notes.txt"})),
        Reply::text(format!("A needle in the answer.\n\n{}", numbered(0..300))),
    ]);
    let site = Site::new(&mock);
    let screen = site.write("notes.txt", "a NEEDLE in the file\n").screen(&["Look"]);
    screen.wait_for("line 299").press("tab /").send("needle");
    screen.wait_for_all(&["A needle in the answer.", "/needle"]);
    assert_lacks(screen.text(), "in the file");
    screen.press("n").wait_for("a NEEDLE in the file");
    screen.press("N").wait_gone("in the file");
    screen.press("/").send("haystack").wait_for("no match");
    screen.press("G").wait_for("line 299");
}

#[test]
fn a_message_a_code_block_and_a_selection_reach_the_clipboard() {
    let answer = "Run **this**, café:\n\n```sh\ncargo test\n```";
    let mock = Mock::replying([Reply::text(answer)]);
    let site = Site::new(&mock);
    let screen = site.screen(&["How?"]);
    let copied = |text: &str| wait_until(text, || screen.requests().clipboard == text);
    screen.wait_for("cargo test").press("tab y");
    copied(answer);
    screen.press("Y");
    copied("cargo test");
    let (column, row) = screen.find("this, café");
    screen.drag((column, row), (column + 9, row));
    copied("this, café");
}

#[test]
fn a_cited_file_opens_in_the_editor_at_its_line() {
    let mock = Mock::replying([Reply::text("The title is in `README.md:1`.")]);
    let mut site = Site::new(&mock);
    let editor = site.root.join("vi");
    site.write(&editor, "#!/bin/sh\necho \"$@\" > \"$HOME/asked\"\n");
    std::fs::set_permissions(&editor, PermissionsExt::from_mode(0o755)).unwrap();
    site.env.insert("EDITOR".into(), editor.display().to_string());
    let screen = site.screen(&["Where?"]);
    screen.wait_for("README.md:1").press("tab o");
    let asked =
        || std::fs::read_to_string(site.home.join("asked")).ok().filter(|it| !it.is_empty());
    let asked = wait_for("the editor", asked);
    assert!(asked.starts_with("+1 ") && asked.ends_with("/project/README.md\n"), "{asked}");
}

#[test]
fn control_sequences_in_text_output_and_names_never_reach_the_terminal() {
    const EVIL: &str = "\x1b]0;EVIL\x07\x1b]52;c;RVZJTA==\x07\x1b[77;77H\x1b[5 q\u{9b}66H";
    let name = format!("odd{EVIL}name.txt");
    let path = name.clone();
    let mock = Mock::new(move |r| match (r.opens_with("Child"), r.step()) {
        (false, 0) => Reply::reasoning(format!("think{EVIL}"))
            .and_text(format!(
                "say{EVIL} &#27;]0;EVIL&#7;\n```{EVIL}\ncode{EVIL}\n```\n|a{EVIL}|\n|-|\n"
            ))
            .and_call("read", json!({"path": path}))
            .and_call("list", json!({"path": "."}))
            .and_call("bash", json!({"command": "cat odd*; exit 3"}))
            .and_call(&format!("tool{EVIL}"), json!({})),
        (false, 1) => Reply::call(
            "task",
            json!({"description": format!("title{EVIL}"), "prompt": format!("Child{EVIL}")}),
        ),
        (false, _) => Reply::text("All over."),
        (true, 0) => Reply::call(
            "write",
            json!({"path": format!("new{EVIL}"), "content": format!("body{EVIL}\n")}),
        )
        .and_call("bash", json!({"command": format!("echo '{EVIL}'")})),
        (true, _) => Reply::digest(&format!("digest{EVIL} see `{path}:1`")),
    });
    let site = Site::new(&mock);
    site.write(&name, format!("content{EVIL}\n")).commit();
    let screen =
        Screen::start(&site, BINARY, &["--permission-mode", "bypassPermissions", "Go"], (160, 70));
    screen
        .wait_for_all(&["to review", "exit 3"])
        .send("/focus main")
        .wait_gone("enter send")
        .press("e")
        .wait_for("1 content");
    screen
        .press("esc")
        .wait_for("enter steer")
        .send("/review")
        .wait_for("Summary")
        .press("d")
        .wait_for("body");
    screen.press("a").wait_for("All over.");
    screen.press("esc").wait_for("enter send").send("/timeline").wait_for("Timeline");
    let raw = screen.raw();
    for sequence in ["\x1b]0;EVIL", "\x1b]52;", "\x1b[77;77H", "\x1b[5 q", "\u{9b}"] {
        assert!(!raw.contains(sequence), "{sequence:?} reached the terminal");
    }
    assert_eq!(screen.requests().clipboard, "");
}

#[test]
fn a_streaming_reply_writes_only_what_changed() {
    let (first, second) = (Gate::new(), Gate::new());
    let reply =
        Reply::text(numbered(0..20) + "so far").hold(&first).and_text(" and more").hold(&second);
    let mock = Mock::replying([reply]);
    let site = Site::new(&mock);
    let screen = site.screen(&["Go"]);
    let before = screen.wait_for("so far").raw().len();
    first.open();
    let written = screen.wait_for("so far and more").raw().split_off(before);
    assert_lacks(&written, "line");
    assert_lacks(&written, "\x1b[2J");
    second.open();
}

#[test]
fn auto_turns_light_when_the_terminal_says_so() {
    let mock = Mock::replying([Reply::text("See `code`.")]);
    let mut site = Site::new(&mock);
    site.env.insert("COLORTERM".into(), "truecolor".into());
    let screen = site.screen(&["Go"]);
    let (column, row) = screen.find("code.");
    let is_pale = || {
        let colour = screen.look(|it| it.cell(row, column).unwrap().fgcolor());
        matches!(colour, vt100::Color::Rgb(_, 160.., _))
    };
    assert!(is_pale());
    wait_until("the question", || screen.raw().contains("\x1b]11;?"));
    screen.write("\x1b]11;rgb:ffff/ffff/ffff\x1b\\");
    wait_until("dark ink", || !is_pale());
    assert_lacks(screen.text(), "rgb");
}

#[test]
fn a_plain_terminal_gets_no_colour_and_only_ascii() {
    let mock = Mock::new(|r| match r.opens_with("Child") {
        false => Reply::text("# Plan\n\n- one\n\n> two\n\n|a|b|\n|-|-|\n|1|2|\n")
            .and_task("explore", "Child"),
        true => Reply::digest("Found."),
    });
    let mut site = Site::new(&mock);
    site.env.extend([("NO_COLOR".into(), "1".into()), ("LANG".into(), "C".into())]);
    let screen = site.screen(&["Go"]);
    screen.wait_for("to review").send("/review").wait_for("Summary");
    screen.press("esc").wait_gone("Summary").send("/timeline").wait_for("Timeline");
    let raw = screen.raw();
    let drawn: String = raw
        .split("\x1b]")
        .map(|part| part.split_once(['\x07', '\x1b']).map_or("", |it| it.1))
        .collect();
    assert_eq!(drawn.matches(|c: char| !c.is_ascii()).collect::<String>(), "");
    assert_lacks(&raw, "38;");
}

#[test]
fn the_users_own_command_shows_its_output_and_exit_code() {
    let mock = Mock::new(|_| Reply::text("Unused."));
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send("!cat README.md; until test -e go; do sleep 0.05; done; false");
    screen.wait_for("  # Project");
    site.write("go", "");
    screen.wait_for_all(&["  # Project", "exit 1"]);
    assert_eq!(screen.text().matches("# Project").count(), 1);
}
