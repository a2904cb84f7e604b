//! Commands that only read run without approval, and the kernel keeps them to that.

#![cfg(target_os = "linux")]

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use crate::support::*;

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command}))
}

fn claimed(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command, "read_only": true}))
}

fn sites(mock: &Mock) -> impl Iterator<Item = Site> {
    ["bubblewrap", "landlock"].into_iter().filter(is_available).map(|mechanism| {
        let mut site = Site::new(mock);
        site.env.insert("OUTRIDER_SANDBOX".into(), mechanism.into());
        site
    })
}

#[test]
fn looking_around_needs_no_approval_and_takes_no_snapshot() {
    let mock = Mock::calling([
        bash("ls && cat README.md | head -1"),
        bash("git status --short; git log --format=%s"),
        claimed("python3 -c 'print(6 * 7)'"),
        bash("python3 -c 'print(6 * 7)'"),
    ]);
    for site in sites(&mock) {
        site.write("mine.txt", "Words that only a snapshot would hold");
        let run = site.run(&["Look"]);
        let [listed, history, computed, unclaimed] = run.results("main");
        assert_eq!(listed, "README.md\nmine.txt\n# Project");
        assert_eq!([history, computed], ["?? mine.txt\nAdd files", "42"]);
        assert_has(unclaimed, "needs approval");
        let blob = site.git(&["hash-object", "mine.txt"]);
        let mut find = site.program("find");
        find.arg(&site.data).args(["-name", &blob.trim()[2..], "-o", "-name", "*.pack"]);
        assert_eq!(find.output().unwrap().stdout, b"");
    }
}

#[test]
fn the_kernel_stops_what_only_seemed_to_read_and_the_model_hears_the_way_on() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let mock = Mock::calling([
        claimed("echo new > README.md"),
        bash("git diff --output=new.txt"),
        bash(&format!("curl -sm 20 {} | head -1", listener.local_addr().unwrap())),
        claimed("touch ../home/new.txt"),
        bash("cat notes.txt"),
    ]);
    for site in sites(&mock).filter(|_| is_installed("curl")) {
        site.config("[sandbox]\nnetwork = true\nwritable = ['~']");
        site.write("notes.txt", "Permission denied").commit();
        let run = site.run(&["Look"]);
        let [written, by_option, fetched, _, notes] = run.results("main");
        assert_has(written, "run it again without `read_only`");
        assert_has(by_option, "run it again with `escalate`");
        assert_has(fetched, "run it again with `escalate`");
        assert_eq!(notes, "Permission denied");
        assert_eq!(site.git(&["status", "--short"]), "");
        assert!(listener.accept().is_err() && !site.exists("../home/new.txt"));
    }
}

#[test]
fn it_still_asks_without_a_sandbox_under_an_ask_rule_or_to_escalate() {
    let escalated = ("bash", json!({"command": "pwd", "escalate": true}));
    let mock = Mock::calling([bash("ls"), claimed("ls"), escalated]);
    let mut site = Site::new(&mock);
    site.env.insert("OUTRIDER_SANDBOX".into(), "none".into());
    site.run(&["Look"]).results::<3>("main").iter().for_each(|it| assert_has(it, "No sandbox"));
    let site = Site::new(&mock);
    site.config("[permissions]\nask = ['Bash(ls:*)']");
    site.run(&["Look"]).results::<3>("main").iter().for_each(|it| assert_has(it, "needs approval"));
}

#[test]
fn guarded_files_and_secrets_stay_unread() {
    let mock = Mock::calling([
        bash("cat README.md"),
        bash("cat config/.env"),
        bash("cat alias"),
        bash("grep -r PLANT ."),
        bash("cat config/.e*"),
        bash("cat ~/.ssh/id"),
        claimed("python3 -c 'print(open(\"config/.env\").read())'"),
        claimed("cat ~/.ssh/id"),
    ]);
    for (site, rule) in
        ["Read(.env)", "Read(/config/.env)"].iter().flat_map(|it| sites(&mock).zip([it; 2]))
    {
        site.write("config/.env", "PLANTED").write(site.home.join(".ssh/id"), "PLANTED");
        symlink("config/.env", site.project.join("alias")).unwrap();
        let run = site.run(&["--deny", rule, "Look"]);
        let results = run.results::<8>("main");
        assert_eq!(results[0], "# Project");
        results.iter().for_each(|result| assert_lacks(result, "PLANTED"));
    }
}

#[test]
fn a_two_line_change_takes_two_approvals() {
    let call = |(tool, arguments): (&str, Value)| Reply::call(tool, arguments);
    let edit =
        |old, new| call(("edit", json!({"path": "a.txt", "old_string": old, "new_string": new})));
    let mock = Mock::replying([
        call(bash("ls -R | head -20 && git log --oneline -3")),
        call(bash("grep -rn one . --include='*.txt'")),
        call(("read", json!({"path": "a.txt"}))),
        edit("one", "1"),
        call(bash(".venv/bin/pytest -q 2>&1 | tail -5")),
        edit("two", "2"),
        call(bash(".venv/bin/pytest -x tests | grep passed")),
        call(bash("git diff --stat")),
        Reply::text("Finished."),
    ]);
    let site = Site::new(&mock);
    site.write("a.txt", "one\ntwo\n").commit().write(".venv/bin/pytest", "#!/bin/sh\necho passed");
    assert!(site.program("chmod").args(["+x", ".venv/bin/pytest"]).status().unwrap().success());
    let screen = site.screen(&["Change it"]);
    screen.wait_for("asks to edit").press("ctrl+o").wait_for("Edit(/**)").press("s");
    screen.wait_for("asks to run");
    if !screen.text().contains("Inbox") {
        screen.press("ctrl+o");
    }
    screen.wait_for("session: Bash(.venv/bin/pytest:*)").press("s").wait_for("Finished.");
    assert_eq!(site.read("a.txt"), "1\n2\n");
    assert_has(mock.requests()[7].news(), "passed");
}
