//! Writing to the user's files is safe, and can be taken back.

use super::*;

fn sessions(site: &Site) -> Vec<String> {
    let listed: Vec<Value> =
        serde_json::from_str(&site.outrider(&["sessions", "--json"]).stdout).unwrap();
    listed.iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
}

fn start_accept(site: &Site, session: &str) -> Running {
    Running::start(site.program(BINARY).args(["review", "--session", session, "accept", "a1"]), "")
}

#[test]
fn two_sessions_accept_at_once() {
    let mock = Mock::new(obey);
    let site = Site::new(&mock);
    let apart = "---\nname: apart\ndescription: Writes\nisolation: worktree\n---\nWrite.";
    site.write(site.data.join("agents/apart.md"), apart)
        .write(".outrider-draft", ".outrider-draft\n");
    for side in ["a", "b"] {
        let brief = format!("$ for n in {side}{{1..300}}; do echo $n > $n; done");
        site.run(&[ALWAYS, BYPASS, "--agent=apart", &brief]).exits(3);
    }
    let accepts: Vec<_> = sessions(&site).iter().map(|id| start_accept(&site, id)).collect();
    accepts.into_iter().for_each(|accept| _ = accept.finish().exits(0));
    let wrong =
        site.sh("for n in {a,b}{1..300} .outrider-draft; do [ $(cat $n) = $n ] || echo $n; done");
    assert_eq!((wrong.as_str(), site.sh("ls -A | wc -l").trim()), ("", "603"));
}

#[cfg(target_os = "linux")]
#[test]
fn accepted_files_are_synced_before_the_verdict_is_stored() {
    if !is_installed("strace") {
        return;
    }
    let mock = obedient(vec![isolated("mkdir d; echo new > d/new")]);
    let site = Site::new(&mock);
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    let trace = site.sh(&format!(
        "strace -fyo ../trace -e fsync,/rename,pwrite64 {BINARY} review accept a1 >&2; cat ../trace"
    ));
    let first = |signs: [&str; 2]| {
        trace.lines().position(|it| signs.iter().all(|sign| it.contains(sign))).unwrap()
    };
    let verdict =
        trace.lines().collect::<Vec<_>>().iter().rposition(|line| line.contains("db-wal"));
    let order = [
        first(["fsync", "project/.outrider-"]),
        first(["rename", "project/d/new"]),
        first(["fsync", "project/d>"]),
        verdict.unwrap(),
    ];
    assert!(order.is_sorted(), "{order:?}\n{trace}");
}

#[test]
fn a_new_session_never_runs_on_a_half_applied_tree() {
    let mock = Mock::new(|request| match request.opens_with("Look") {
        true if request.step() == 0 => {
            Reply::call("bash", json!({"command": "ls -A many | wc -l; cat many/* | sort -u"}))
        }
        true => Reply::text("Seen."),
        false if request.opens_with(GO) => {
            Reply::call("task", isolated("sed -i s/old/new/ many/*"))
        }
        false => obey(request),
    });
    let site = Site::new(&mock);
    site.sh("mkdir many; for n in {1000..2999}; do echo old > many/$n; done; git add .; git commit -qm many");
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    let session = sessions(&site).remove(0);
    let accept = start_accept(&site, &session);
    while site.read("many/1000") == "old\n" {
        assert!(accept.so_far().stderr.is_empty());
    }
    signal(accept.pid(), libc::SIGKILL);
    accept.finish();
    assert_eq!(site.read("many/2999"), "old\n", "the kill came too late");
    assert_eq!(site.run(&[BYPASS, "Look"]).results("main"), ["2000\nold"]);
    start_accept(&site, &session).finish().exits(0);
    assert_eq!(site.sh("cat many/* | sort -u"), "new\n");
}

#[test]
fn a_revert_restores_every_byte_and_mode() {
    for command in [
        "rm -r one; ln -s twin one",
        "mv .env env.txt",
        "echo other > .env",
        "rm key; rm -r private",
        "chmod 666 key; chmod +x twin/a",
        "echo x > x; mv x key",
        "mv key twin/key; mv one/a key; rmdir one",
    ] {
        let mock = obedient(vec![writer(command)]);
        let site = Site::new(&mock);
        site.sh("mkdir one twin private; echo a | tee one/a twin/a private/a; echo .env > .gitignore
            git add .; git commit -qm more; echo k > key; echo E=1 > .env; chmod 600 key .env; chmod 700 private");
        let before = site.files();
        site.run(&[ALWAYS, BYPASS, GO]).exits(3);
        let after = site.files();
        site.review(&["reject", "a1", "--revert"]).exits(0);
        assert_eq!(site.files(), before, "{command}");
        site.review(&["accept", "a1"]).exits(0);
        assert_eq!(site.files(), after, "{command}");
    }
}

#[test]
fn undo_restores_the_modes_of_what_an_accept_removed() {
    let mock = obedient(vec![isolated("stat -c %a private/key; rm -r private; chmod -x run")]);
    let site = Site::new(&mock);
    site.sh("mkdir -m 700 private; echo k > private/key; chmod 600 private/key; echo r > run; chmod 744 run");
    let before = site.files();
    assert_eq!(site.run(&[BYPASS, GO]).exits(0).results("a1"), ["600"]);
    site.review(&["undo", "a1"]).exits(0);
    assert_eq!(site.files(), before);
}

#[test]
fn a_file_moved_out_of_an_ignored_folder_is_never_deleted() {
    let mock = obedient(vec![writer("mv data/only.csv .; rm README.md")]);
    let site = Site::new(&mock);
    site.write(".gitignore", "data\n")
        .write("data/only.csv", "1,2\n")
        .run(&[ALWAYS, BYPASS, GO])
        .exits(3);
    assert_has(&site.review(&["reject", "a1", "--revert"]).exits(0).stdout, "stays: only.csv");
    assert_eq!([site.read("only.csv"), site.read("README.md")], ["1,2\n", "# Project\n"]);
}

#[test]
fn what_the_user_saves_between_its_calls_comes_back_after_it_is_destroyed() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = cast(vec![writer("")], move |request| match request.step() {
        0 => Reply::call("bash", json!({"command": "echo agent >> a.txt"})),
        1 => Reply::new().hold(&held).and_call("bash", json!({"command": "rm a.txt new.txt"})),
        _ => Reply::digest("Done."),
    });
    let site = Site::new(&mock);
    let running = site.write("a.txt", numbered(20)).start(&[ALWAYS, BYPASS, GO]);
    gate.wait_for(1);
    site.sh("sed -i 1imine a.txt; echo mine > new.txt; rm README.md");
    gate.open();
    running.finish().exits(3);
    site.review(&["reject", "a1", "--revert"]).exits(0);
    assert_eq!(
        [site.read("a.txt"), site.read("new.txt")],
        [format!("mine\n{}", numbered(20)), "mine\n".into()]
    );
    assert!(!site.exists("README.md"));
}

#[test]
fn a_failed_snapshot_is_never_taken_for_no_changes() {
    let calls = |calls: Vec<(&'static str, Value)>| {
        let mock = Mock::calling(calls);
        let site = Site::new(&mock);
        site.sh("rm -rf .git; truncate -s 300M large");
        (site.run(&[BYPASS, "--agent=general", "Work"]).code, site)
    };
    let (code, site) = calls(vec![("bash", json!({"command": "echo more >> README.md"}))]);
    assert_eq!((code, &site.held()[0]["ignored"]), (Some(3), &json!(["README.md"])));
    assert_has(site.reason(), "too large to follow without one; `git init` helps");
    assert_has(
        &site.review(&["reject", "a1", "--revert"]).exits(1).stderr,
        "nothing of a1's can be reverted",
    );

    let edit = json!({"path": "README.md", "old_string": "Project", "new_string": "Other"});
    let (code, site) = calls(vec![("bash", json!({"command": "ls"})), ("edit", edit)]);
    assert_eq!((code, site.read("README.md")), (Some(0), "# Other\n".into()));
    site.review(&["undo", "a1"]).exits(0);
    assert_eq!(site.read("README.md"), "# Project\n");
}

#[test]
fn write_does_not_replace_a_file_in_the_checkout_unread() {
    let write = ("write", json!({"path": "README.md", "content": "new"}));
    let mock = Mock::calling([write.clone(), ("read", json!({"path": "README.md"})), write]);
    let run = Site::new(&mock).run(&[BYPASS, "Write"]);
    let [refused, read, written] = run.results("main");
    assert_has(refused, "you have not read it, so nothing was written");
    assert_eq!([read, written], ["1\t# Project\n", "Changed README.md (+1 -1)."]);
}

#[test]
fn held_work_follows_a_renamed_project() {
    for (sandbox, how) in
        sandboxes().zip(["mv project new", "cp -a project new; rm -rf project", "mv project new"])
    {
        let mock = obedient(vec![isolated("echo one > one"), isolated("echo two > two")]);
        let mut site = Site::under(sandbox, &mock);
        site.write("sub/a", "").commit().run(&["-C", "sub", ALWAYS, BYPASS, GO]).exits(3);
        site.review(&["accept", "a1"]).exits(0);
        site.sh(&format!("cd ..; {how}"));
        let old = std::mem::replace(&mut site.project, site.root.join("new"));
        site.review(&["undo", "a1"]).exits(0);
        let note = "$ git log -p > /dev/null && git status --short > seen";
        site.review(&["send-back", "a2", note]).exits(0);
        site.run(&["-c"]).exits(3);
        site.review(&["accept", "a2", "--only", "sub/seen"]).exits(0);
        assert_eq!(site.read("sub/seen"), "?? seen\n?? two\n");
        assert!(!old.exists() && !site.exists("sub/one"));

        // Another project in the old place starts with nothing.
        site.sh("git clone -q . ../project");
        let found = site.outrider(&["-C", old.to_str().unwrap(), "sessions", "--json"]);
        assert_eq!((found.stdout.trim(), sessions(&site).len()), ("[]", 1));
    }
}

#[test]
fn a_writer_does_not_make_a_renamed_folder_again() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |request| match request.step() {
        0 => Reply::new().hold(&held).and_call("write", json!({"path": "d/new", "content": "x"})),
        1 => {
            let old = request
                .system
                .split_once("Working folder: ")
                .unwrap()
                .1
                .split_once(" (")
                .unwrap()
                .0;
            Reply::call("write", json!({"path": format!("{old}/d/new"), "content": "x"}))
        }
        _ => Reply::text("Done."),
    });
    let mut site = Site::new(&mock);
    let running = site.start(&[BYPASS, "Write"]);
    gate.wait_for(1);
    let old = std::mem::replace(&mut site.project, site.root.join("new"));
    std::fs::rename(&old, &site.project).unwrap();
    gate.open();
    assert_has(&running.finish().exits(1).stdout, "if you moved it");
    site.run(&["-c"]).exits(0);
    assert_eq!((site.read("d/new"), old.exists()), ("x".into(), false));
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_file_is_listed_accepted_and_undone_in_less_memory_than_its_size() {
    let mock = obedient(vec![isolated("echo more >> large")]);
    let site = Site::new(&mock);
    site.sh("truncate -s 150M large; git add .; git commit -qm large");
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    let limited =
        |action| site.sh(&format!("ulimit -d 120000; {BINARY} review {action}; stat -c %s large"));
    assert_has(limited(""), "large (binary)");
    assert!(
        limited("accept a1").ends_with("\n157286405\n")
            && limited("undo a1").ends_with("\n157286400\n")
    );
}

#[test]
fn untracked_data_is_stored_once_for_the_project_and_goes_with_its_last_session() {
    let mock = obedient(vec![writer("touch new")]);
    let site = Site::new(&mock);
    let megabytes = || site.sh("du -sm ../data | cut -f1").trim().parse::<u32>().unwrap();
    site.sh("head -c 6M /dev/urandom > data.bin");
    for _ in 0..3 {
        site.run(&[BYPASS, GO]).exits(0);
        site.sh("rm new");
    }
    assert!((6..12).contains(&megabytes()), "{} MB", megabytes());
    site.sh("rm data.bin");
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    site.outrider(&["gc", "--yes", "--older-than=0"]).exits(0);
    assert!(megabytes() < 3, "{} MB", megabytes());
    site.review(&["reject", "a1", "--revert"]).exits(0);
    assert!(!site.exists("new"));
}

#[test]
fn an_empty_git_folder_above_the_project_is_no_repository() {
    let mock = obedient(vec![isolated("touch no")]);
    let site = Site::new(&mock);
    site.sh("rm -rf .git; mkdir ../.git");
    let refusal = format!("and {} is not in one", site.project.display());
    assert_has(site.run(&[BYPASS, GO]).results::<1>("main")[0], &refusal);
}

#[cfg(target_os = "linux")]
#[test]
fn no_stand_in_folder_outlasts_a_killed_engine() {
    if !is_installed("bwrap") {
        return;
    }
    let mock = Mock::running(&["sleep 600; touch late"]);
    let site = Site::under("bubblewrap", &mock);
    let running = site.start(&[ACCEPT_EDITS, "Wait"]);
    wait_until("the command", || site.exists(".mcp.json") && site.processes().len() > 1);
    signal(running.pid(), libc::SIGKILL);
    wait_until("its end", || site.processes().is_empty());
    assert_eq!(site.sh("ls -A"), ".git\nREADME.md\n");

    // As after a power cut.
    site.sh("mkdir -m 1755 .claude; mkdir .opencode");
    site.outrider(&["run", "--max-cost=0", "Wait"]);
    assert_eq!(site.sh("ls -A"), ".git\n.opencode\nREADME.md\n");
}

#[cfg(target_os = "linux")]
#[test]
fn no_git_outlasts_an_interrupt_or_a_kill() {
    for how in [libc::SIGINT, libc::SIGKILL] {
        let mock = obedient(vec![isolated("true")]);
        let site = Site::new(&mock);
        site.sh("mkdir sub; touch sub/a; mkfifo sub/.gitignore");
        let running = site.start(&[BYPASS, GO]);
        let gits = || {
            site.sh("for p in $(pgrep -f 'ls-file[s] -z --others'); do [ /proc/$p/cwd -ef . ] && echo $p; done; true")
        };
        wait_until("git", || !gits().is_empty());
        signal(running.pid(), how);
        running.finish();
        wait_until("git's end", || gits().is_empty());
    }
}

#[test]
fn a_path_of_absurd_length_is_refused() {
    let mock = Mock::calling([("read", json!({"path": "a/".repeat(200_000)}))]);
    assert_eq!(
        Site::new(&mock).run(&["Read"]).results("main"),
        ["A path can have 4096 bytes at most."]
    );
}

#[test]
fn an_edit_and_an_accept_keep_the_inode_that_a_watcher_follows() {
    let mock = cast(vec![isolated("echo longer than before > b; echo new > c")], obey);
    let editing = Mock::new(|request| match request.step() {
        0 => Reply::call("read", json!({"path": "a"})),
        1 => Reply::call("edit", json!({"path": "a", "old_string": "before", "new_string": "x"})),
        _ => Reply::text("Over."),
    });
    for (mock, files) in [(mock, "before\nlonger than before\nnew\n"), (editing, "x\nb\nc\n")] {
        let site = Site::new(&mock);
        site.write("a", "before\n").write("b", "b\n").write("c", "c\n").commit();
        let inodes = site.sh("ln c ../linked; ls -Ai");
        site.run(&[BYPASS, GO]).exits(0);
        assert_eq!(site.sh("cat a b c"), files);
        let but_c = |list: &str| {
            list.lines().filter(|it| !it.ends_with(" c")).map(String::from).collect::<Vec<_>>()
        };
        assert_eq!(but_c(&site.sh("ls -Ai")), but_c(&inodes));
        assert_eq!(site.read("../linked"), "c\n", "another name of a file keeps its content");
    }
}
