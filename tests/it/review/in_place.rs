//! A lone writer in the foreground, which works in the checkout itself.

use super::*;

#[test]
fn its_edits_are_shown_without_the_users_and_a_reject_can_revert_them() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock =
        cast(
            vec![writer("echo agent >> README.md; echo n > new.txt")],
            move |request| match request.step() {
                0 => obey(request),
                _ => obey(request).hold(&held),
            },
        );
    let site = Site::new(&mock);
    site.write("dirty.txt", "mine\n");
    let running = site.start(&[ALWAYS, BYPASS, GO]);
    gate.wait_for(1);
    write_later(&site, "user.txt", "mine\n");
    gate.open();
    running.finish().exits(3);

    let changes = json!([{"path": "README.md", "added": 1, "removed": 0}, {"path": "new.txt", "added": 1, "removed": 0}]);
    assert_eq!((&site.held()[0]["changes"], site.read("new.txt")), (&changes, "n\n".into()));
    site.review(&["reject", "a1", "--revert"]).exits(0);
    assert_eq!(site.git(&["status", "--porcelain"]), "?? dirty.txt\n?? user.txt\n");
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "Its edits were reverted.");
    site.review(&["accept", "a1"]).exits(0);
    assert_eq!(site.read("README.md"), "# Project\nagent\n");
}

#[test]
fn a_plain_reject_leaves_them_and_undo_reverts_them() {
    let mock = obedient(vec![writer("rm README.md")]);
    let site = Site::new(&mock);
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    assert_has(site.review(&["reject", "a1"]).stdout, "undo reverts them");
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "Its edits to 1 file are still in place.");
    site.review(&["undo", "a1"]).exits(0);
    assert_eq!(site.read("README.md"), "# Project\n");
}

#[test]
fn a_shells_change_outside_the_scope_is_held_and_then_left_out() {
    let mock =
        obedient(vec![with(writer("touch inside outside"), json!({"write_scope": ["inside"]}))]);
    let site = Site::new(&mock);
    site.run(&[BYPASS, GO]).exits(3);
    let reason =
        "outside changed outside its write scope; an accept reverts that unless you pick it";
    assert_eq!(site.held()[0]["reason"], reason);
    assert_has(&site.review(&["accept", "a1"]).exits(0).stdout, "and reverted outside.");
    assert_eq!(site.git(&["status", "--porcelain"]), "?? inside\n");
    site.review(&["undo", "a1"]).exits(0);
    site.review(&["accept", "a1", "--only", "inside", "--only", "outside"]).exits(0);
    assert_eq!(site.git(&["status", "--porcelain"]), "?? inside\n?? outside\n");
}

#[test]
fn outside_a_repository_a_worktree_is_refused_and_writers_take_turns() {
    let mock =
        obedient(vec![isolated("touch no"), writer("echo x >> log"), writer("echo x >> log")]);
    let site = Site::new(&mock);
    std::fs::remove_dir_all(site.project.join(".git")).unwrap();
    let run = site.run(&[ALWAYS, BYPASS, GO]);
    assert_has(run.exits(3).outputs("main")[0], "A worktree needs a git repository");
    let waits = json!({"agent": "a2", "state": "queued", "reason": "waits for a1, which may write the same files"});
    assert_eq!(run.like(&waits).len(), 1, "{run:?}");
    let one_line = json!([{"path": "log", "added": 1, "removed": 0}]);
    assert_eq!(site.held().iter().map(|it| &it["changes"]).collect::<Vec<_>>(), [&one_line; 2]);
}

/// Writes a file so that its time is later than that of every command so far.
fn write_later(site: &Site, path: &str, text: &str) {
    let after = std::time::SystemTime::now();
    wait_until("a later file time", || {
        site.write(path, text).project.join(path).metadata().unwrap().modified().unwrap() > after
    });
}

#[test]
fn what_the_user_does_while_no_engine_runs_is_not_the_agents() {
    for how in [libc::SIGINT, libc::SIGKILL] {
        let mock = obedient(vec![writer("touch agent.txt; sleep 600")]);
        let site = Site::new(&mock);
        let running = site.start(&[ALWAYS, BYPASS, GO]);
        wait_until("the command", || site.exists("agent.txt"));
        signal(running.pid(), how);
        running.finish();
        wait_until("its end", || site.processes().is_empty());
        write_later(&site, "mine.txt", "mine\n");
        site.run(&["-c"]).exits(3);
        site.review(&["reject", "a1", "--revert"]).exits(0);
        assert_eq!(site.git(&["status", "--porcelain"]), "?? mine.txt\n");
    }
}

#[test]
fn what_the_user_does_before_a_send_back_outlasts_a_revert() {
    let mock = obedient(vec![writer("echo agent >> a.txt")]);
    let site = Site::new(&mock);
    site.write("a.txt", numbered(20)).run(&[ALWAYS, BYPASS, GO]).exits(3);
    site.write("a.txt", format!("mine\n{}agent\n", numbered(20)));
    std::fs::remove_file(site.project.join("README.md")).unwrap();
    site.review(&["send-back", "a1", "$ touch more.txt"]).exits(0);
    site.run(&["-c", BYPASS]).exits(3);
    assert_has(site.review(&["reject", "a1", "--revert"]).stdout, "reverted 2 files");
    assert_eq!(site.read("a.txt"), format!("mine\n{}", numbered(20)));
    assert!(!site.exists("README.md") && !site.exists("more.txt"));
}

#[test]
fn a_file_that_was_ignored_is_named_but_never_deleted() {
    let mock = obedient(vec![writer(": > .gitignore; echo B=2 >> .env")]);
    let site = Site::new(&mock);
    site.write(".gitignore", ".env\n").write(".env", "A=1\n").run(&[ALWAYS, BYPASS, GO]).exits(3);
    assert_eq!(site.held()[0]["ignored"], json!([".env"]));
    site.review(&["reject", "a1", "--revert"]).exits(0);
    assert_eq!([".gitignore", ".env"].map(|it| site.read(it)), [".env\n", "A=1\nB=2\n"]);
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "What it wrote to ignored files stays: .env");
}

#[test]
fn the_users_later_edit_to_a_file_that_it_wrote_outlasts_a_revert() {
    let gate = Gate::new();
    let held = gate.clone();
    let edit = json!({"path": "a.txt", "old_string": "line 20\n", "new_string": "agent\n"});
    let mock = cast(vec![writer("")], move |request| match request.step() {
        0 => Reply::call("read", json!({"path": "a.txt"})),
        1 => Reply::call("edit", edit.clone()),
        _ => Reply::digest("Changed a.txt.").hold(&held),
    });
    let site = Site::new(&mock);
    let running = site.write("a.txt", numbered(20)).start(&[ALWAYS, BYPASS, GO]);
    gate.wait_for(1);
    site.write("a.txt", format!("mine\n{}", site.read("a.txt")));
    gate.open();
    running.finish().exits(3);
    assert_eq!(site.held()[0]["changes"], json!([{"path": "a.txt", "added": 1, "removed": 1}]));
    site.review(&["reject", "a1", "--revert"]).exits(0);
    assert_eq!(site.read("a.txt"), format!("mine\n{}", numbered(20)));
}

#[test]
fn an_edit_that_overlaps_its_own_is_never_reverted() {
    let mock = obedient(vec![writer("echo agent >> README.md")]);
    let site = Site::new(&mock);
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    site.write("README.md", "# Project\nagent, and mine\n").review(&["send-back", "a1", "Again."]);
    site.run(&["-c", BYPASS]).exits(3);
    site.review(&["reject", "a1", "--revert"]).exits(0);
    assert_eq!(site.read("README.md"), "# Project\nagent, and mine\n");
}

#[test]
fn a_renamed_folder_and_a_file_among_ignored_ones_are_its_changes() {
    let mock = obedient(vec![writer("mv src lib; touch pkg/new")]);
    let site = Site::new(&mock);
    site.write(".gitignore", "*.pyc\n").write("pkg/a.pyc", "").write("src/a", "a\n");
    write_later(&site, "later", "");
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    assert_has(site.review(&["reject", "a1", "--revert"]).stdout, "reverted 2 files");
    assert!(site.exists("src/a") && !site.exists("lib") && !site.exists("pkg/new"));
}
