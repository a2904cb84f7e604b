//! `outrider rewind`: the files, the conversation, and the subagents that it touches.

use super::*;

/// A message that has the parent make these calls.
pub fn ask(label: &str, calls: &[(&str, Value)]) -> String {
    let calls = calls.iter().map(|(tool, arguments)| format!("\nDO {tool} {arguments}"));
    label.to_owned() + &calls.collect::<String>()
}

pub fn shell(label: &str, command: &str) -> String {
    ask(label, &[("bash", json!({"command": command}))])
}

pub fn is_parent(request: &Request) -> bool {
    !request.opens_with("[Subagent brief]")
}

/// The parent does what [`ask`] says, and its subagents obey.
pub fn follow(request: &Request) -> Reply {
    if !is_parent(request) {
        return obey(request);
    }
    let news = request.news();
    let calls = news.lines().filter_map(|line| line.strip_prefix("DO ")?.split_once(' '));
    let calls: Vec<_> = calls.collect();
    let reply = if calls.is_empty() { Reply::text("Over.") } else { Reply::new() };
    calls.iter().fold(reply, |reply, (tool, arguments)| reply.and_raw_call(tool, arguments))
}

/// All of the parent's latest request.
pub fn last_heard(mock: &Mock) -> String {
    mock.requests().iter().rfind(|it| is_parent(it)).unwrap().text()
}

impl Site {
    fn begin(&self, message: &str) -> Run {
        self.run(&[BYPASS, message])
    }

    fn go_on(&self, message: &str) -> Run {
        self.run(&["-c", BYPASS, message])
    }

    #[track_caller]
    pub fn rewind(&self, args: &[&str]) -> Value {
        let run = self.outrider(&[&["rewind", "--json"], args].concat());
        serde_json::from_str(&run.exits(0).stdout).unwrap()
    }

    fn prompts(&self) -> Vec<String> {
        let listed = self.rewind(&["--list"]);
        let first_word = |it: &Value| it["prompt"].as_str().unwrap().lines().next().unwrap().into();
        listed.as_array().unwrap().iter().map(first_word).collect()
    }
}

#[test]
fn an_overwritten_edit_comes_back_with_the_conversation_and_undo_takes_that_back() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    site.write("notes.txt", "committed\n").write("old/tool.sh", "echo\n").commit();
    site.sh("echo uncommitted >> notes.txt; chmod 700 old/tool.sh; printf '\\0\\1' > new.bin");
    let (before, status) = (site.files(), site.git(&["status", "--porcelain"]));
    site.begin("ONE").exits(0);
    let write = ("write", json!({"path": "made/by/tool.txt", "content": "new\n"}));
    let command = ("bash", json!({"command": "echo lost > notes.txt; rm -r old new.bin"}));
    site.go_on(&ask("TWO", &[write, command])).exits(0);
    site.go_on(&shell("THREE", "echo more >> notes.txt; ln -s notes.txt link")).exits(0);
    let after = site.files();
    assert_eq!(site.rewind(&["--list"])[0], json!({"checkpoint": 1, "prompt": "ONE"}));
    assert_eq!(site.prompts(), ["ONE", "TWO", "THREE"]);

    let preview = site.rewind(&["2", "--dry-run"]);
    let restored = json!(["link", "made/by/tool.txt", "new.bin", "notes.txt", "old/tool.sh"]);
    assert_eq!((&preview["restored"], site.files()), (&restored, after.clone()));
    let told = site.outrider(&["rewind", "2"]).exits(0).stdout.clone();
    assert_has(&told, "Rewound the files and the conversation to before message 2.");
    assert_has(&told, "old/tool.sh  +1 -0  (comes back)");
    assert_eq!((site.files(), site.git(&["status", "--porcelain"])), (before, status));
    assert_eq!(site.prompts(), ["ONE"]);
    site.go_on("FOUR").exits(0);
    assert_has(last_heard(&mock), "ONE");
    assert_lacks(last_heard(&mock), "TWO");

    site.rewind(&["undo"]);
    assert_eq!(site.files(), after);
    assert_eq!(site.prompts(), ["ONE", "TWO", "THREE"]);
    site.go_on("FIVE").exits(0);
    assert_has(last_heard(&mock), "THREE");
    assert_lacks(last_heard(&mock), "FOUR");
    assert_has(&site.outrider(&["export"]).stdout, "rewound the conversation and 5 files");
}

#[test]
fn the_files_or_the_conversation_can_go_back_alone_and_the_parent_is_told() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    site.begin(&shell("ONE", "echo one > a.txt")).exits(0);
    site.go_on(&shell("TWO", "echo two > a.txt")).exits(0);

    site.rewind(&["2", "--only", "files"]);
    assert_eq!((site.read("a.txt"), site.prompts().len()), ("one\n".into(), 2));
    site.go_on("THREE").exits(0);
    assert_has(last_heard(&mock), "rewound these files to an earlier state: a.txt");

    site.rewind(&["1", "--only", "conversation"]);
    assert_eq!((site.read("a.txt"), site.prompts().len()), ("one\n".into(), 0));
    site.go_on("FOUR").exits(0);
    assert_has(last_heard(&mock), "kept later changes to these files: a.txt");
    assert_lacks(last_heard(&mock), "ONE");
}

#[test]
fn the_users_own_edits_stay_unless_they_are_named() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    site.write("both.txt", numbered(20)).write("fought.txt", "a\n").write("mine.txt", "a\n");
    let before = site.commit().files();
    let command = "sed -i 's/^line 1$/agent/' both.txt; echo agent | tee fought.txt > theirs.txt";
    site.begin(&shell("ONE", command)).exits(0);
    site.sh("sed -i 's/^line 20$/user/' both.txt; echo user | tee fought.txt mine.txt > new.txt");
    let edited = site.files();

    let done = site.rewind(&["1", "--keep", "theirs.txt"]);
    assert_eq!(done["restored"], json!(["both.txt"]));
    assert_eq!(done["own_edits"], json!(["both.txt", "fought.txt", "mine.txt", "new.txt"]));
    assert_eq!(site.read("both.txt"), numbered(19) + "user\n");
    assert_eq!(site.sh("cat fought.txt mine.txt new.txt theirs.txt"), "user\nuser\nuser\nagent\n");

    site.rewind(&["undo"]);
    let told = site.outrider(&["rewind", "1", "--dry-run"]);
    assert_has(&told.stdout, "fought.txt  +1 -1  (overlaps an agent's change");
    site.rewind(&["1", "--also", "."]);
    assert_eq!(site.files(), before);
    site.rewind(&["undo"]);
    assert_eq!(site.files(), edited);
    // They are the user's own again.
    site.rewind(&["1"]);
    assert_eq!(site.sh("cat fought.txt mine.txt new.txt"), "user\nuser\nuser\n");
}

#[test]
fn it_says_what_it_cannot_restore_and_leaves_commits_alone() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    site.write(".gitignore", ".env\ndata/\n").commit();
    site.write(".env", "KEY=1\n").write("data/rows.csv", "1\n");
    let command = "echo x > .env; rm -r data; echo x > a.txt; git add a.txt; git commit -qm work";
    site.begin(&shell("ONE", command)).exits(0);
    let head = site.git(&["rev-parse", "HEAD"]);

    let said = site.rewind(&["1"])["not_restored"].to_string();
    assert_has(&said, "No copy was kept of what changed in data.");
    assert_has(&said, "Commits stay: HEAD has moved");
    assert_eq!((site.read(".env"), site.exists("a.txt")), ("KEY=1\n".into(), false));
    assert_eq!(site.git(&["rev-parse", "HEAD"]), head);
}

#[test]
fn it_works_outside_git_and_says_when_the_folder_is_too_large() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    site.sh("rm -rf .git; echo mine > a.txt");
    let before = site.files();
    site.begin(&shell("ONE", "echo lost > a.txt; mkdir d; echo new > d/b.txt")).exits(0);
    site.rewind(&["1"]);
    assert_eq!(site.files(), before);

    site.sh("truncate -s 300M huge.bin");
    let write = ("write", json!({"path": "by-tool.txt", "content": "new\n"}));
    let commands = ["echo lost > a.txt", "true > b.txt"].map(|it| ("bash", json!({"command": it})));
    let run = site.go_on(&ask("TWO", &[&[write], &commands[..]].concat()));
    let warnings = run.exits(0).like(&json!({"type": "notice", "level": "warning"}));
    let is_about_it = |it: &&&Value| it["message"].as_str().unwrap().contains("`git init` helps");
    assert_eq!(warnings.iter().filter(is_about_it).count(), 1, "{run:?}");
    assert_has(site.rewind(&["1"])["not_restored"].to_string(), "too large to follow");
    assert_eq!((site.read("a.txt"), site.exists("by-tool.txt")), ("lost\n".into(), false));
}

#[test]
fn a_turn_that_only_reads_takes_no_snapshot() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    let stores = || site.sh(&format!("find '{}' -name 'snapshots*'", site.data.display()));
    site.write("a.txt", "a\n").commit();
    site.begin(&ask("ONE", &[("read", json!({"path": "a.txt"}))])).exits(0);
    assert_eq!(site.rewind(&["1"])["restored"], json!([]));
    assert_eq!(stores(), "");
    site.go_on(&shell("TWO", "echo b > a.txt")).exits(0);
    assert_ne!(stores(), "");
}

#[test]
fn a_result_whose_changes_stay_is_delivered_again() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    let task = with(isolated("echo work > a.txt"), json!({"run_in_background": true}));
    site.run(&[ALWAYS, BYPASS, &ask("ONE", &[("task", task)])]).exits(3);
    site.go_on("TWO").exits(3);
    site.review(&["accept", "a1"]).exits(0);
    site.go_on("THREE").exits(0);
    assert_has(last_heard(&mock), "Fixed it.");

    // With its changes in the files it cannot be held, so the parent hears of it again.
    assert_eq!(site.rewind(&["2", "--only", "conversation"])["returned"], json!([]));
    site.go_on("FOUR").exits(0);
    assert_eq!(last_heard(&mock).matches("Result of a").count(), 1);
    assert!(site.exists("a.txt"));
}

#[test]
fn a_returned_result_can_be_judged_again_and_undo_restores_its_verdict() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    let tasks =
        [isolated("echo work > a.txt"), json!({"subagent_type": "explore", "prompt": "Look."})];
    let tasks = tasks.map(|task| ("task", with(task, json!({"run_in_background": true}))));
    site.run(&[ALWAYS, BYPASS, &ask("ONE", &tasks)]).exits(3);
    site.go_on("TWO").exits(3);
    site.review(&["accept", "a1"]).exits(0);
    site.review(&["accept", "a2"]).exits(0);
    site.go_on("THREE").exits(0);

    assert_eq!(site.rewind(&["2"])["returned"], json!(["a1", "a2"]));
    assert_eq!((site.exists("a.txt"), site.held().len()), (false, 2));
    site.go_on("FOUR").exits(3);
    assert_lacks(last_heard(&mock), "Fixed it.");

    site.rewind(&["undo"]);
    assert_eq!((site.exists("a.txt"), site.held().len()), (true, 0));
    site.review(&["undo", "a1"]).exits(0);
    assert!(!site.exists("a.txt"));

    site.rewind(&["2"]);
    site.review(&["accept", "a1"]).exits(0);
    site.review(&["accept", "a2"]).exits(0);
    site.go_on("FIVE").exits(0);
    assert_eq!(site.read("a.txt"), "work\n");
    assert_eq!(last_heard(&mock).matches("Result of a").count(), 2);
}

#[test]
fn later_agents_are_stopped_and_their_work_stays_recoverable() {
    let gate = Gate::new();
    let waits = gate.clone();
    let mock = Mock::new(move |request| match request.step() {
        1 if request.opens_with("slow.txt") && !is_parent(request) => obey(request).hold(&waits),
        _ => follow(request),
    });
    let site = Site::new(&mock);
    let before = site.files();
    site.begin("ONE").exits(0);
    let tasks = ["echo held > held.txt", "echo slow > slow.txt"].map(|it| ("task", isolated(it)));
    let running = site.start(&["-c", ALWAYS, BYPASS, &ask("TWO", &tasks)]);
    gate.wait_for(1);
    running.wait_for(json!({"type": "agent_state", "agent": "a1", "state": "held"}));

    assert_eq!(site.rewind(&["2"])["stopped"], json!(["a1", "a2"]));
    running.finish();
    assert_eq!((site.files(), site.held().len()), (before, 0));
    site.go_on(&ask("THREE", &[("background_output", json!({}))])).exits(0);
    assert_has(last_heard(&mock), "You have no subagents");
    assert_lacks(last_heard(&mock), "a2");

    site.review(&["accept", "a1"]).exits(0);
    site.review(&["accept", "a2"]).exits(0);
    assert_eq!(site.sh("cat held.txt slow.txt"), "held\nslow\n");
}

#[test]
fn edits_in_place_go_back_and_can_be_accepted_after_all() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    site.write("a.txt", "mine\n").commit();
    site.begin(&ask("ONE", &[("task", writer("echo theirs > a.txt"))])).exits(0);
    site.rewind(&["1"]);
    assert_eq!(site.read("a.txt"), "mine\n");
    assert_has(&site.review(&["undo", "a1"]).exits(1).stderr, "already undone");
    site.review(&["accept", "a1"]).exits(0);
    assert_eq!(site.read("a.txt"), "theirs\n");
}

#[test]
fn a_point_or_a_name_that_does_not_exist_changes_nothing() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    assert_eq!(site.rewind(&["--list"]), json!([]));
    site.begin(&shell("ONE", "echo one > a.txt")).exits(0);
    for (args, code, said) in [
        (&["2"][..], 1, "there is no checkpoint 2: they go from 1 to 1"),
        (&["0"], 1, "there is no checkpoint 0"),
        (&["undo"], 1, "there is no rewind to undo"),
        (&["first"], 2, "neither a checkpoint's number nor `undo`"),
        (&["1", "--keep", "b.txt"], 1, "b.txt has not changed since then"),
        (&["1", "--only", "code"], 2, "files, conversation"),
    ] {
        assert_has(&site.outrider(&[&["rewind"], args].concat()).exits(code).stderr, said);
    }
    assert_eq!((site.read("a.txt"), site.prompts().len()), ("one\n".into(), 1));
}
