//! Reading, searching and changing files.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

/// Makes each call in a step of its own, and gives what the model got for each.
fn outputs(prepare: impl Fn(&Site), calls: &[(&str, Value)]) -> (Site, Vec<String>) {
    let replies = calls.iter().map(|(name, arguments)| Reply::call(name, arguments.clone()));
    let mock = Mock::replying(replies.chain([Reply::text("Done.")]).collect::<Vec<_>>());
    let site = Site::new(&mock);
    prepare(&site);
    let run = site.run(&["--permission-mode", "acceptEdits", "Go"]);
    let outputs = run.exits(0).outputs("main").into_iter().map(str::to_owned).collect();
    (site, outputs)
}

#[test]
fn read_pages_long_files_and_says_how_to_go_on() {
    let lines: String = (1..=3000).map(|n| format!("line {n}\n")).collect();
    let (_, out) = outputs(
        |site| _ = site.write("long.txt", &lines).write("wide.txt", "x".repeat(1 << 20)),
        &[
            ("read", json!({"path": "long.txt"})),
            ("read", json!({"path": "long.txt", "offset": "2999", "limit": null})),
            ("read", json!({"path": "long.txt", "offset": 4000})),
            ("read", json!({"path": "wide.txt"})),
        ],
    );
    assert_has(&out[0], "2000\tline 2000\n[Lines 1-2000 of 3000. Read on with offset 2001.]");
    assert_eq!(out[1], "2999\tline 2999\n3000\tline 3000\n");
    assert_has(&out[2], "past its end: it has 3000 lines");
    assert!(out[3].len() < 2200 && out[3].contains("more bytes in this line"), "{}", out[3]);
}

#[test]
fn read_gives_a_clear_answer_for_what_is_not_text() {
    let prepare = |site: &Site| {
        site.write("app.bin", [1, 0, 2]).write("empty", "").write("dir/a", "");
        site.write("wide.txt", [0xff, 0xfe, b'h', 0, b'i', 0]).write("bom.txt", "\u{feff}a\r\nb");
        assert!(site.program("mkfifo").arg("pipe").status().unwrap().success());
        symlink("loop", site.project.join("loop")).unwrap();
    };
    let table = [
        ("app.bin", "a binary file of 3 bytes"),
        ("empty", "empty"),
        ("dir", "use `list`"),
        ("gone.rs", "gone.rs does not exist"),
        ("pipe", "not a regular file"),
        ("loop", "a loop of symbolic links"),
        ("wide.txt", "1\thi\n"),
        ("bom.txt", "1\ta\n2\tb\n"),
    ];
    let (_, out) = outputs(prepare, &table.map(|(path, _)| ("read", json!({"path": path}))));
    table.iter().zip(&out).for_each(|((_, expected), output)| assert_has(output, expected));
}

#[test]
fn searches_honour_ignore_files_and_give_sizes() {
    let prepare = |site: &Site| {
        site.write(".gitignore", "target\n").write("target/a.rs", "needle");
        site.write("src/a.rs", "one\r\nneedle\r\nthree\r\n").write("src/deep/b.rs", "needle!\n");
        site.write(".github/ci.yml", "needle\n").write("blob", "needle\0");
    };
    let (_, out) = outputs(
        prepare,
        &[
            ("grep", json!({"pattern": "needle$"})),
            ("grep", json!({"pattern": "needle", "glob": "a.rs", "context": 1})),
            ("grep", json!({"pattern": "f(", "path": ""})),
            ("glob", json!({"pattern": "*.rs"})),
            ("list", json!({"path": "src"})),
        ],
    );
    assert_eq!(out[0], ".github/ci.yml:1:needle\nsrc/a.rs:2:needle\n");
    assert_eq!(out[1], "src/a.rs-1-one\nsrc/a.rs:2:needle\nsrc/a.rs-3-three\n");
    assert_has(&out[2], "Invalid pattern");
    assert_eq!(out[3], "src/a.rs\t20\nsrc/deep/b.rs\t8\nTotal: 28 bytes in 2 files");
    assert_eq!(out[4], "a.rs\t20\ndeep/\t8 in 1 file\nTotal: 28 bytes in 2 files");
}

#[test]
fn a_search_of_a_large_tree_is_capped_with_its_totals() {
    let prepare = |site: &Site| {
        (0..1500).for_each(|n| _ = site.write(format!("d{}/file-{n}.txt", n % 9), "hit\n"))
    };
    let (_, out) = outputs(
        prepare,
        &[("grep", json!({"pattern": "hit"})), ("glob", json!({"pattern": "*.txt"}))],
    );
    assert_has(&out[0], "[250 of 1500 matches in 1500 files. Narrow");
    assert_has(&out[1], "more; narrow the pattern or the path.]\nTotal: 6000 bytes in 1500 files");
}

#[test]
fn writes_keep_mode_line_ends_and_byte_order_mark() {
    let prepare = |site: &Site| {
        site.write("a.sh", "\u{feff}one\r\ntwo\r\n")
            .write("b.txt", "\u{feff}one\r\n")
            .write("mixed", "a\r\nb\nc\nd\r\ne\r\n");
        std::fs::set_permissions(site.project.join("a.sh"), PermissionsExt::from_mode(0o751))
            .unwrap();
        symlink("b.txt", site.project.join("link")).unwrap();
    };
    let (site, _) = outputs(
        prepare,
        &[
            ("edit", json!({"path": "a.sh", "old_string": "one\ntwo", "new_string": "1\n2\n3"})),
            ("read", json!({"path": "link"})),
            ("write", json!({"path": "link", "content": "new\ntext\n"})),
            ("edit", json!({"path": "mixed", "old_string": "b\nc\n", "new_string": ""})),
            ("write", json!({"path": "new/deep/é x.txt", "content": ""})),
        ],
    );
    assert_eq!(site.read("a.sh"), "\u{feff}1\r\n2\r\n3\r\n");
    assert_eq!(site.project.join("a.sh").metadata().unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!(site.read("b.txt"), "\u{feff}new\r\ntext\r\n");
    assert!(site.project.join("link").is_symlink());
    assert_eq!(site.read("mixed"), "a\r\nd\r\ne\r\n");
    assert_eq!(site.read("new/deep/é x.txt"), "");
}

#[test]
fn an_edit_that_matches_nowhere_or_twice_changes_nothing() {
    let edit = |old: &str, all| {
        ("edit", json!({"path": "a", "old_string": old, "new_string": "y", "replace_all": all}))
    };
    let (site, out) = outputs(
        |site| _ = site.write("a", "x\n  zzz\nx\n"),
        &[
            edit("x", false),
            edit("zz", false),
            edit("\tzzz", false),
            edit("", true),
            edit("x", true),
        ],
    );
    assert_has(&out[0], "more than once in a (lines [1, 3])");
    assert_has(&out[1], "more than once");
    assert_has(&out[2], "The nearest lines are:\n2");
    assert_has(&out[3], "must not be empty");
    assert_eq!(site.read("a"), "y\n  zzz\ny\n");
}

#[test]
fn a_write_over_a_file_that_changed_since_it_was_read_is_refused_even_in_a_later_turn() {
    let write = || Reply::call("write", json!({"path": "a", "content": "agent's"}));
    let read = || Reply::call("read", json!({"path": "a"}));
    let mock = Mock::replying([
        read(),
        Reply::text("Read."),
        write(),
        Reply::text("No."),
        read(),
        write(),
        Reply::text("Yes."),
    ]);
    let site = Site::new(&mock);
    site.write("a", "old").run(&["--permission-mode", "acceptEdits", "Read"]).exits(0);
    let refused = site.write("a", "user's").run(&["-c", "Write"]);
    assert_has(refused.outputs("main")[0], "has changed since you read it");
    assert_eq!(site.read("a"), "user's");
    site.run(&["-c", "Again"]).exits(0);
    assert_eq!(site.read("a"), "agent's");
}

#[test]
fn a_bad_call_is_not_run_and_its_error_says_what_to_do() {
    let bad = Reply::new()
        .and_raw_call("write", r#"{"path": "a", "content": "cut"#)
        .and_raw_call("write", "{path: a}")
        .and_call("write", json!({"path": "a"}))
        .and_call("write", json!({"path": ["a"], "content": "x"}))
        .and_call("wirte", json!({"path": "a", "content": "x"}));
    let cut_off = Reply::call("write", json!({"path": "a", "content": "x"})).cut_off();
    let mock = Mock::replying([bad, cut_off, Reply::text("Done.")]);
    let site = Site::new(&mock);
    let run = site.run(&["--permission-mode", "acceptEdits", "Go"]);
    let expected = [
        "cut off",
        "not valid JSON",
        "missing field `content`",
        "`path` must be a string",
        "Did you mean `write`?",
        "output limit",
    ];
    expected
        .iter()
        .zip(run.exits(0).outputs("main"))
        .for_each(|(expected, output)| assert_has(output, expected));
    assert_eq!(run.like(&json!({"type": "tool_result", "is_error": true})).len(), 6);
    assert!(!site.exists("a"));
}

#[test]
fn with_nobody_to_ask_a_write_is_denied() {
    let mock = Mock::replying([
        Reply::call("write", json!({"path": "a", "content": "x"})),
        Reply::text("Done."),
    ]);
    let site = Site::new(&mock);
    assert_has(site.run(&["Go"]).outputs("main")[0], "there is no user to ask");
    assert!(!site.exists("a"));
}

#[test]
fn a_read_after_a_write_in_one_reply_sees_it() {
    let both = Reply::call("write", json!({"path": "a", "content": "new"}))
        .and_call("read", json!({"path": "a"}));
    let mock = Mock::replying([both, Reply::text("Done.")]);
    let run = Site::new(&mock).run(&["--permission-mode", "acceptEdits", "Go"]);
    assert_eq!(run.outputs("main")[1], "1\tnew\n");
}

#[test]
fn images_reach_the_model_by_mention_and_by_read_in_every_dialect() {
    for dialect in Dialect::ALL {
        let mock = Mock::speaking(dialect, |r| match r.step() {
            0 => Reply::call("read", json!({"path": "shot.png"})),
            _ => Reply::text("Seen."),
        });
        let site = Site::new(&mock);
        site.write("shot.png", b"\x89PNG\r\n\x1a\n0000").write("my notes.md", "NOTED");
        site.run(&["Compare @shot.png, and @\"my notes.md\" for me@example.org"]).exits(0);
        let images = |request: &Request| request.messages.iter().map(|it| it.images).sum::<usize>();
        assert_eq!(mock.requests().iter().map(|it| images(it)).collect::<Vec<_>>(), [1, 2]);
        assert_has(mock.requests()[0].text(), "1\tNOTED");
    }
}
