//! What a model is told, and the tools that are shaped for it.

use crate::support::*;

#[test]
fn each_agent_knows_its_surroundings_and_its_limits_beforehand() {
    let mock = Mock::new(|request| match request.step() {
        0 if request.opens_with("Go.") => {
            ["One", "Two"].iter().fold(Reply::new(), |all, it| all.and_task("general", it))
        }
        _ => Reply::digest("Done."),
    });
    let site = Site::new(&mock);
    site.write(".gitignore", ".venv").write(".venv/pyvenv.cfg", "").write("pyproject.toml", "");
    site.run(&["Go."]).exits(0);
    let [parent, one, two] = ["Go.", "One", "Two"].map(|it| mock.requests_of(it).remove(0));
    let today = site.sh("date +%F");
    for fact in [
        today.trim(),
        "branch main, 2 uncommitted changes",
        "shell is bash",
        ".venv/bin/python -m pytest",
    ] {
        [&parent, &one].into_iter().for_each(|request| assert_has(&request.system, fact));
    }
    ["mode `default`", "Nobody can be asked", "Commit or push only"]
        .into_iter()
        .for_each(|it| assert_has(&parent.system, it));
    ["no network", "Nobody can be asked", "the checkout's"]
        .into_iter()
        .for_each(|it| assert_has(one.text(), it));
    assert_eq!((&one.system, &one.tools), (&two.system, &two.tools));

    for told in [1, 1] {
        site.run(&["-c", ACCEPT_EDITS, "More"]).exits(0);
        let last = mock.requests().pop().unwrap();
        assert_eq!(
            (last.text().matches("mode `acceptEdits`").count(), &last.system),
            (told, &parent.system)
        );
    }
}

#[test]
fn the_sandboxs_hint_comes_also_when_a_pipe_hides_the_failure() {
    let mock = Mock::running(&[
        "touch /usr/made 2>&1 | tail -1",
        "echo 'Read-only file system' > a",
        "cat a | head",
    ]);
    let run = Site::new(&mock).run(&["--agent=general", ACCEPT_EDITS, "Go."]);
    let hinted = run.results::<3>("a1").map(|it| it.contains("The sandbox is the likely cause"));
    assert_eq!(hinted, [true, false, false]);
}

#[test]
fn a_pane_shows_how_far_its_agent_is() {
    let gate = Gate::new();
    let items = [("Look", "done"), ("Mend the parser", "doing"), ("Test", "pending")]
        .map(|(text, state)| json!({"text": text, "state": state}));
    let mock = Mock::new(move |request| match request.step() {
        _ if request.opens_with("Go.") => Reply::task("general", "Work"),
        0 => Reply::call("todo", json!({"items": items})),
        _ => Reply::text("Mending").hold(&gate),
    });
    Site::new(&mock).screen(&[]).send("Go.").wait_for("2 of 3: Mend the parser");
}

#[test]
fn a_path_that_only_looks_alike_is_found() {
    let name = "Shot 9.41 AM café.txt";
    let mock = Mock::calling([
        ("read", json!({"path": name})),
        ("edit", json!({"path": name, "old_string": "a b", "new_string": "c"})),
    ]);
    let (site, real) = (Site::new(&mock), "Shot 9.41\u{202f}AM cafe\u{301}.txt");
    let run = site.write(real, "a\u{a0}b\n").run(&[ACCEPT_EDITS, "Go."]);
    assert_has(run.exits(0).results::<2>("main")[1], "U+00A0");
    assert_eq!(site.read(real), "c\n");
}

#[test]
fn a_failed_edit_shows_no_line_of_a_file_that_may_not_be_read() {
    let mock = Mock::calling([(
        "edit",
        json!({"path": "../secret", "old_string": "the token is", "new_string": "x"}),
    )]);
    let site = Site::new(&mock);
    let run = site.write("../secret", "the token: zebra\n").run(&["Go."]);
    assert_lacks(&run.exits(0).stdout, "zebra");
}

#[test]
fn a_patch_passes_the_same_rules_and_hooks_and_stops_at_a_denial() {
    let patch = "*** Begin Patch\n*** Update File: a\n@@\n-one\n+1\n@@ two\n-three\n+3\n*** Add File: new/b\n+made\n\
                 *** Delete File: c\n*** Add File: locked\n+x\n*** Add File: later\n+x\n*** End Patch";
    let mock = Mock::calling([("apply_patch", json!({"input": patch}))]);
    let site = Site::new(&mock);
    site.write("a", "one\r\ntwo\r\nthree\r\n").write("c", "c\n").commit();
    let hook =
        json!({"PreToolUse": [{"matcher": "Edit|Write", "hooks": [{"command": "cat >> ~/seen"}]}]});
    site.write("../data/hooks.json", hook.to_string());
    let run = site.run(&["--agent=general", ACCEPT_EDITS, "--deny=Edit(locked)", "Go."]);
    assert_has(run.outputs("a1")[0], "`Edit(locked)` denies this");
    assert_eq!((site.read("a"), site.read("new/b")), ("1\r\ntwo\r\n3\r\n".into(), "made\n".into()));
    assert!(["c", "locked", "later"].iter().all(|it| !site.exists(it)));
    assert_eq!(site.read("../home/seen").matches("file_path").count(), 3);
    assert_has(site.run(&["--agent=explore", "Go."]).outputs("a1")[0], "not given the tool");
}

#[test]
fn the_parent_gets_the_send_backs_note_and_the_findings_that_are_only_referred_to() {
    let mock = Mock::new(|request| match (request.opens_with("Go."), request.step()) {
        (true, 0) => Reply::task("explore", "Look"),
        (true, _) => Reply::text("Over."),
        (_, 0) => Reply::digest("The zebra leaks."),
        _ => Reply::digest("My earlier findings still stand, and the okapi leaks too."),
    });
    let site = Site::new(&mock);
    site.run(&["--review=always", "Go."]).exits(3);
    site.review(&["send-back", "a1", "see to the okapi"]).exits(0);
    site.run(&["-c"]).exits(3);
    assert_has(site.held()[0]["details"].to_string(), "The zebra leaks.");
    site.review(&["accept", "a1"]).exits(0);
    site.run(&["-c"]).exits(0);
    let heard = mock.requests().pop().unwrap().text();
    ["The zebra leaks.", "sent it back, saying: see to the okapi"]
        .into_iter()
        .for_each(|it| assert_has(&heard, it));
}
