//! From a worktree into the user's files, and back out.

use super::*;

#[test]
fn accept_merges_beside_the_users_edits_and_undo_takes_it_back() {
    let mock = obedient(vec![isolated(
        "echo agent >> a.txt; echo new > new.txt; git add -A; git commit -qm work",
    )]);
    let site = Site::new(&mock);
    site.write("a.txt", numbered(5)).commit().write("a.txt", numbered(9)).git(&["add", "a.txt"]);
    let git_state = || {
        [site.git(&["ls-files", "-s"]), site.git(&["for-each-ref"]), site.git(&["count-objects"])]
    };
    let before = git_state();
    let run = site.run(&[ALWAYS, BYPASS, GO]);
    assert_eq!(run.exits(3).results("a1"), ["[No output.]"]);
    assert_has(
        site.review(&["show", "a1"]).stdout,
        "@@ -7,3 +7,4 @@\n line 7\n line 8\n line 9\n+agent",
    );

    let mine = numbered(9).replace("line 1", "mine");
    site.write("a.txt", &mine).review(&["accept", "a1"]).exits(0);
    assert_eq!(
        (site.read("a.txt"), site.read("new.txt")),
        (mine.clone() + "agent\n", "new\n".into())
    );
    site.review(&["undo", "a1"]).exits(0);
    assert_eq!((site.read("a.txt"), site.exists("new.txt")), (mine, false));
    assert_has(&site.review(&["undo", "a1"]).exits(1).stderr, "already undone");
    assert_eq!(git_state(), before);
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "The user undid the changes of a1");
}

#[test]
fn a_conflict_writes_nothing_and_is_redone_on_the_new_state() {
    let mock = obedient(vec![
        isolated("echo one >> a.txt"),
        isolated("echo two >> a.txt; echo b > b.txt"),
    ]);
    let site = Site::new(&mock);
    site.write("a.txt", "a\n").run(&[ALWAYS, BYPASS, GO]).exits(3);
    let [first, second] =
        ["one", "two"].map(|it| site.held_for(it)["agent"].as_str().unwrap().to_owned());
    assert_eq!(site.held_for("one")["overlaps"], json!([{"agent": second, "path": "a.txt"}]));
    site.review(&["accept", &first]).exits(0);
    assert_eq!(site.held_for("two")["conflicts"], json!(["a.txt"]));
    assert_has(
        &site.review(&["accept", &second]).exits(1).stderr,
        "conflicts with later edits in a.txt",
    );
    assert_eq!((site.read("a.txt"), site.exists("b.txt")), ("a\none\n".into(), false));

    site.review(&["send-back", &second, "$ grep -v '^[<=>]' a.txt > c; mv c a.txt"]).exits(0);
    site.run(&["-c"]).exits(3);
    assert_has(mock.requests().last().unwrap().text(), "It conflicts in: a.txt");
    site.review(&["accept", &second]).exits(0);
    assert_eq!((site.read("a.txt"), site.read("b.txt")), ("a\none\ntwo\n".into(), "b\n".into()));
}

#[test]
fn the_parent_is_told_what_was_left_out() {
    let mock = obedient(vec![isolated("mkdir src; touch src/a src/b c")]);
    let site = Site::new(&mock);
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    assert_has(
        site.review(&["accept", "a1", "--only", "./src/"]).stdout,
        "2 files changed; left out c.",
    );
    assert_eq!(site.git(&["status", "--porcelain", "-uall"]), "?? src/a\n?? src/b\n");
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "left out:\n- c");
}

#[test]
fn a_write_scope_holds_for_tools_and_for_the_shell() {
    let task = with(isolated(""), json!({"write_scope": ["src/**"]}));
    for picked in [false, true] {
        let mock = cast(vec![task.clone()], |request| match request.step() {
            0 => Reply::call("write", json!({"path": "by-tool", "content": "x"}))
                .and_call("bash", json!({"command": "mkdir src; touch src/a by-shell"})),
            _ => Reply::digest("Done."),
        });
        let site = Site::new(&mock);
        let run = site.run(&[ALWAYS, BYPASS, GO]);
        assert_has(run.exits(3).results::<2>("a1")[0], "outside your write scope");
        assert_has(site.review(&[]).stdout, "by-shell (new, +0 -0, outside its write scope)");
        let only: &[&str] = if picked { &["--only", "src", "--only", "by-shell"] } else { &[] };
        site.review(&[&["accept", "a1"], only].concat()).exits(0);
        assert_eq!(
            ["src/a", "by-shell", "by-tool"].map(|it| site.exists(it)),
            [true, picked, false]
        );
    }
}

#[test]
fn changes_apply_without_a_verdict_only_where_the_mode_allows_those_edits() {
    for (path, flag, applied) in [
        ("a.txt", "--permission-mode=default", false),
        ("a.txt", ACCEPT_EDITS, true),
        ("a.txt", "--allow=Edit(a.txt)", true),
        (".outrider/config.toml", ACCEPT_EDITS, false),
    ] {
        let mock = cast(vec![isolated("")], move |request| match request.step() {
            0 => Reply::call("write", json!({"path": path, "content": "\n"})),
            _ => Reply::digest("Done."),
        });
        let site = Site::new(&mock);
        site.run(&[flag, GO]).exits(if applied { 0 } else { 3 });
        assert_eq!(site.exists(path), applied, "{path} {flag}");
        assert_eq!(site.review(&[]).stdout.contains("needs your approval"), !applied);
    }
}

#[test]
fn an_accept_that_was_cut_off_is_rolled_back() {
    let mock = obedient(vec![isolated("echo 2 >> README.md; echo z > z")]);
    let site = Site::new(&mock);
    let run = site.run(&[ALWAYS, BYPASS, GO]);
    let session = session_folder(&site, run.exits(3));
    // The files are written, but the verdict never reaches the store.
    let store = std::fs::read(session.join("session.db")).unwrap();
    site.review(&["accept", "a1"]).exits(0);
    site.write(session.join("session.db"), store);
    std::fs::remove_file(site.project.join("z")).unwrap();

    assert_eq!(site.held().len(), 1);
    assert_eq!(site.git(&["status", "--porcelain"]), "");
    site.review(&["accept", "a1"]).exits(0);
    assert!(site.held().is_empty());
    assert_eq!((site.read("README.md"), site.read("z")), ("# Project\n2\n".into(), "z\n".into()));
}

fn session_folder(site: &Site, run: &Run) -> std::path::PathBuf {
    let project = std::fs::read_dir(site.data.join("projects")).unwrap().next().unwrap().unwrap();
    project.path().join("sessions").join(run.one("session_started")["session"].as_str().unwrap())
}

#[test]
fn gc_lists_first_and_never_takes_work_without_a_verdict() {
    let mock =
        obedient(vec![isolated("touch one"), isolated("touch two"), isolated("touch three")]);
    let site = Site::new(&mock);
    let session = session_folder(&site, site.run(&[ALWAYS, BYPASS, GO]).exits(3));
    let ids =
        ["one", "two", "three"].map(|it| site.held_for(it)["agent"].as_str().unwrap().to_owned());
    let trees = || ids.each_ref().map(|id| session.join("agents").join(id).join("tree").exists());
    site.review(&["reject", &ids[0]]).exits(0);
    site.review(&["reject", &ids[1]]).exits(0);
    site.review(&["accept", &ids[1]]).exits(0);
    assert!(site.exists("two"));

    assert_has(site.outrider(&["gc"]).stdout, &format!("worktree of {}, rejected", ids[0]));
    assert_eq!(trees(), [true, false, true]);
    assert_has(site.outrider(&["gc", "--yes", "--older-than=0"]).stdout, "Removed 1 of 1.");
    assert_eq!(trees(), [false, false, true]);

    site.review(&["accept", &ids[2]]).exits(0);
    assert_has(site.outrider(&["gc", "--yes"]).stdout, "Nothing to remove.");
    assert_has(site.outrider(&["gc", "--yes", "--older-than=0"]).stdout, "whole session");
    assert!(!session.exists() && site.exists("three"));
}

#[test]
fn eight_writers_work_at_once_over_a_dirty_tree() {
    let gate = Gate::new();
    let name = |writer: usize| format!("é {writer}.txt");
    let edit = |it: usize| {
        isolated(&format!(
            "sed -i.old 's/^line {}$/writer {it}/' shared; mv shared.old '{}'; echo {it} > '{1}'",
            it * 10,
            name(it)
        ))
    };
    let held = gate.clone();
    let mock = cast((1..=8).map(edit).collect(), move |request| match request.step() {
        0 => obey(request),
        _ => obey(request).hold(&held),
    });
    let site = Site::new(&mock);
    site.write("shared", numbered(50)).commit().write("shared", numbered(90));
    let running = site.start(&[ALWAYS, BYPASS, GO]);
    gate.wait_for(8);
    let mut expected = numbered(90).replace("line 15\n", "user\n");
    site.write("shared", &expected);
    gate.open();
    running.finish().exits(3);

    let held = site.held();
    for writer in 1..=8 {
        let is_its = |it: &&Value| it["brief"].as_str().unwrap().contains(&name(writer));
        let id = held.iter().find(is_its).unwrap()["agent"].as_str().unwrap();
        match writer % 4 {
            0 => site.review(&["reject", id]).exits(0),
            1 => site.review(&["accept", id, "--only", "shared"]).exits(0),
            _ => site.review(&["accept", id]).exits(0),
        };
        match writer % 4 {
            3 => _ = site.review(&["undo", id]).exits(0),
            1 | 2 => {
                expected = expected
                    .replace(&format!("line {}\n", writer * 10), &format!("writer {writer}\n"))
            }
            _ => {}
        }
        assert_eq!(
            (site.read("shared"), site.exists(name(writer))),
            (expected.clone(), writer % 4 == 2)
        );
    }
}

#[test]
fn what_lines_alone_would_hide_is_spelled_out() {
    let command =
        "ln -s README.md link; printf 'a\\r\\n' > a; printf b > b; touch run; chmod +x run";
    let mock = obedient(vec![isolated(command)]);
    let site = Site::new(&mock);
    site.write("a", "a\n").write("b", "b\n").run(&[ALWAYS, BYPASS, GO]).exits(3);
    let shown = site.review(&["show", "a1"]).stdout;
    for words in
        ["b/link\nsymbolic link", "b/a\nLF → CRLF", "b/b\ndrops the final", "b/run\nexecutable"]
    {
        assert_has(&shown, words);
    }
}

#[test]
fn renaming_a_file_that_the_user_has_removed_is_a_conflict() {
    let mock = obedient(vec![isolated("mv README.md NEW.md")]);
    let site = Site::new(&mock);
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    site.git(&["rm", "-q", "README.md"]);
    assert_has(&site.review(&["accept", "a1"]).exits(1).stderr, "later edits in NEW.md");
}

#[test]
fn held_work_of_other_sessions_and_edits_in_a_worktree_are_pointed_out() {
    let mock = obedient(vec![isolated("touch a")]);
    let site = Site::new(&mock);
    let run = site.run(&[ALWAYS, BYPASS, GO]);
    let session = run.exits(3).one("session_started")["session"].as_str().unwrap();
    let folder = std::path::PathBuf::from(site.held()[0]["folder"].as_str().unwrap());
    std::fs::write(folder.join("tried"), "mine").unwrap();
    site.run(&["Something else."]).exits(0);
    assert_has(site.review(&[]).stderr, &format!("review --session {session}"));
    let accepted = site.review(&["accept", "a1", "--session", session]);
    assert_has(accepted.stdout, &format!("they are kept in {}", folder.display()));
    site.run(&["-r", session]).exits(0);
    assert_has(site.outrider(&["gc", "--older-than=0"]).stdout, "unapplied edits in a1's worktree");
}
