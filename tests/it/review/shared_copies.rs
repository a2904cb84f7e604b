//! The worktrees of large projects: overlays, or ones that are used again. They must act as new copies do.

use std::path::PathBuf;

use fastrand::Rng;

use super::*;

const SHARED: &str = "[worktree]\nshare_above = 0";
const PLAIN: &str = "[worktree]\nshare_above = 1000";
const LISTING: &str = "find . -name .git -prune -o ! -type d -printf '%y %m %p %l\\n' \
    -type f -exec md5sum {} + | sort";

fn mounting() -> impl Iterator<Item = &'static str> {
    sandboxes().filter(|it| *it != "landlock-basic")
}

fn project(sandbox: &str, settings: &str, mock: &Mock) -> Site {
    let site = Site::under(sandbox, mock);
    site.config(settings).write(".gitignore", "*.log\nout/\n").write("a/.gitignore", "*.tmp\n");
    for file in ["a/x", "a/y", "a/b/x", "a/b/y", "b/x", "x", "y", "a/forced.log"] {
        site.write(file, format!("this is {file}\n"));
    }
    site.sh("git add -A; git add -f a/forced.log; git commit -qm more; chmod 600 b/x");
    site
}

fn folder(held: &Value) -> PathBuf {
    held["folder"].as_str().unwrap().into()
}

/// Whether a file that nobody touched is missing from its own folder.
fn is_overlay(held: &Value) -> bool {
    !folder(held).join("README.md").exists()
}

fn paths(held: &Value) -> String {
    let changes = held["changes"].as_array().unwrap().iter();
    changes.map(|it| it["path"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn layers(site: &Site) -> PathBuf {
    site.sh("echo ../data/projects/*/layers").trim().into()
}

const NAMES: [&str; 12] = [
    "a",
    "b",
    "x",
    "y",
    "a/x",
    "a/b",
    "a/b/x",
    "a/b/new",
    "b/x",
    "a/forced.log",
    "a/n.tmp",
    "out/n",
];

fn any_command(rng: &mut Rng) -> String {
    let [one, other] = [(); 2].map(|()| NAMES[rng.usize(..NAMES.len())]);
    let command = match rng.usize(..9) {
        0 => format!("rm -rf {one}"),
        1 => format!("rm -rf {one}; mkdir -p {one}; echo in > {one}/x"),
        2 => format!("rm -rf {one}; echo file > {one}"),
        3 => format!("rm -rf {one}; ln -s /nowhere {one}"),
        4 => format!("test -e {other} || test -L {other} || mv {one} {other}"),
        5 => format!("test -f {one} && chmod +x {one}"),
        6 => format!("rm -rf {one}; git checkout -q HEAD -- {one}"),
        _ => format!("mkdir -p $(dirname {one}); echo more >> {one}"),
    };
    format!("({command}) 2>/dev/null || true")
}

fn any_call(rng: &mut Rng, reply: Reply) -> Reply {
    let path = NAMES[rng.usize(..NAMES.len())];
    match rng.usize(..4) {
        0 => reply.and_call("write", json!({"path": path, "content": "written\n"})),
        1 => reply.and_call("write", json!({"path": path, "content": "", "delete": true})),
        _ => reply.and_call("bash", json!({"command": any_command(rng)})),
    }
}

#[test]
fn any_calls_on_any_later_state_end_as_in_a_plain_copy() {
    for (seed, sandbox) in (0..4).zip(Vec::from_iter(mounting()).into_iter().cycle()) {
        let mock = cast(vec![isolated("")], move |request| {
            let mut rng = Rng::with_seed(seed);
            match request.step() {
                0 => (0..12).fold(Reply::new(), |reply, _| any_call(&mut rng, reply)),
                1 => Reply::call("bash", json!({"command": format!("{LISTING}; git status -s")}))
                    .and_call("glob", json!({"pattern": "*"}))
                    .and_call("grep", json!({"pattern": "."})),
                _ => Reply::digest("Done."),
            }
        });
        let outcome = |settings| {
            let (site, mut rng) = (project(sandbox, settings, &mock), Rng::with_seed(!seed));
            // The first makes the whole copy, so that the second gets a thin layer over it.
            site.run(&[ALWAYS, BYPASS, GO]).exits(3);
            (0..5).for_each(|_| _ = site.sh(&any_command(&mut rng)));
            site.sh("find . -name .git -prune -o -type d -empty -exec rmdir {} +");
            let run = site.run(&[ALWAYS, BYPASS, GO]);
            let (seen, held) = (run.exits(3).results::<15>("a1")[12..].join("\n"), site.held());
            assert_eq!(is_overlay(&held[0]), settings == SHARED);
            assert_lacks(&site.review(&["accept", "a1"]).stdout, "kept");
            [seen, held[0]["diff"].to_string(), site.sh(LISTING)]
        };
        assert_eq!(outcome(SHARED), outcome(PLAIN), "seed {seed} under {sandbox}");
    }
}

#[test]
fn writers_share_one_copy_and_see_nothing_of_each_other() {
    for sandbox in mounting() {
        let mock = obedient(vec![writer("echo one > x; cat y"), writer("echo two > y; cat x")]);
        let site = project(sandbox, SHARED, &mock);
        let run = site.run(&[ALWAYS, BYPASS, GO]);
        let mut seen = [run.exits(3).outputs("a1"), run.outputs("a2")].concat();
        seen.sort();
        assert_eq!(seen, ["this is x", "this is y"]);
        assert_eq!(site.sh("find ../data -name README.md | wc -l").trim(), "1");
        let held = site.held_for("echo one");
        assert_eq!(
            (paths(&held), site.read(folder(&held).join("x"))),
            ("x".into(), "one\n".into())
        );
    }
}

#[test]
fn a_folder_is_renamed_at_the_second_try() {
    for sandbox in mounting() {
        let mock = cast(vec![isolated("")], |request| match request.step() {
            0 => Reply::call("bash", json!({"command": "rm x; git mv a c"}))
                .and_call("bash", json!({"command": "git mv a c && ls && git status -s | wc -l"})),
            _ => Reply::digest("Done."),
        });
        let site = project(sandbox, SHARED, &mock);
        let run = site.run(&[ALWAYS, BYPASS, GO]);
        let [first, second] = run.exits(3).results("a1");
        assert_has(first, "It is a plain copy now");
        assert_eq!(second, "README.md\nb\nc\ny\n7");
        assert_eq!(paths(&site.held()[0]), "c/.gitignore c/b/x c/b/y c/forced.log c/x c/y x");
    }
}

#[test]
fn checks_and_set_ups_can_rename_a_folder() {
    for sandbox in mounting() {
        let mock = obedient(vec![isolated("echo new > x")]);
        let site = project(sandbox, SHARED, &mock);
        let run = site.run(&[ALWAYS, BYPASS, "--check=grep new x && git mv a c", GO]);
        assert_eq!(states(run.exits(3).one("digest")), "passed");
        site.config("[worktree]\nsetup = 'git mv a c'").run(&[ALWAYS, BYPASS, GO]).exits(3);
    }
}

#[test]
fn a_background_process_sees_what_file_tools_write() {
    let watch = "cat x; until grep edited x; do sleep 0.05; done";
    let mock = cast(vec![isolated("")], move |request| match request.step() {
        0 => Reply::call("bash", json!({"command": watch, "run_in_background": true}))
            .and_call("background_output", json!({"task_id": "p1", "until": "this is"}))
            .and_call("write", json!({"path": "x", "content": "edited\n"}))
            .and_call("background_output", json!({"task_id": "p1", "until": "edited"})),
        _ => Reply::digest("Done."),
    });
    for sandbox in mounting() {
        let site = project(sandbox, SHARED, &mock);
        assert_has(site.run(&[ALWAYS, BYPASS, GO]).exits(3).results::<4>("a1")[3], "edited\n");
        assert_eq!(paths(&site.held()[0]), "x");
    }
}

#[test]
fn a_file_that_a_rule_hides_is_hidden_in_the_shared_copy_too() {
    for sandbox in mounting() {
        let mock = obedient(vec![isolated("cat a/b/? ../data/projects/*/layers/*/whole/a/b/x")]);
        let site = project(sandbox, SHARED, &mock);
        let run = site.run(&[ALWAYS, BYPASS, "--deny=Read(a/b/x)", GO]);
        let [seen] = run.results("a1");
        assert_has(seen, "this is a/b/y");
        assert_lacks(seen, "this is a/b/x");
    }
}

#[test]
fn a_held_result_outlasts_the_shared_copy_and_the_sandbox() {
    for (sandbox, later) in mounting().flat_map(|it| [(it, it), (it, "none")]) {
        let mock = obedient(vec![isolated("rm -r a/b y; echo mine > x")]);
        let mut site = project(sandbox, SHARED, &mock);
        site.run(&[ALWAYS, BYPASS, GO]).exits(3);
        std::fs::remove_dir_all(site.project.join(layers(&site))).unwrap();
        site.env.insert("OUTRIDER_SANDBOX".into(), later.into());
        site.review(&["send-back", "a1", "$ ls a; cat x b/x | tee z"]).exits(0);
        let run = site.run(&["-c", BYPASS]);
        assert_eq!(run.exits(3).outputs("a1"), ["forced.log\nx\ny\nmine\nthis is b/x"]);
        assert_eq!(is_overlay(&site.held()[0]), later == sandbox);
        assert_eq!(paths(&site.held()[0]), "a/b/x a/b/y x y z");
    }
}

#[test]
fn shared_sources_are_newer_than_a_build_that_a_worktree_gets() {
    for sandbox in mounting() {
        let mock = obedient(vec![isolated("find x -newer target/built; touch mine")]);
        let site = project(sandbox, SHARED, &mock);
        site.write(".git/info/exclude", "target\n");
        site.run(&[ALWAYS, BYPASS, GO]).exits(3);
        site.write("target/built", "");
        assert_eq!(site.run(&[ALWAYS, BYPASS, GO]).exits(3).outputs("a1"), ["x"]);
    }
}

#[test]
fn copies_from_before_the_systems_last_start_are_replaced() {
    for sandbox in mounting() {
        let mock = obedient(vec![isolated("cat x; touch mine")]);
        let site = project(sandbox, SHARED, &mock);
        site.run(&[ALWAYS, BYPASS, GO]).exits(3);
        let layers = site.project.join(layers(&site));
        let copy = layers.read_dir().unwrap().next().unwrap().unwrap().path();
        // As a power cut may leave it.
        site.write(copy.join("whole/x"), "");
        std::fs::rename(&copy, layers.join("earlier")).unwrap();
        assert_eq!(site.run(&[ALWAYS, BYPASS, GO]).exits(3).outputs("a1"), ["this is x"]);
        assert!(!layers.join("earlier").exists());
    }
}

#[test]
fn without_overlays_a_finished_worktree_is_used_again_and_nothing_of_it_is_left() {
    let look = format!("ls -id .; {LISTING}; find . -path ./.git -prune -o -type d -print | sort");
    let mock = obedient(vec![isolated(&format!("{look}; git stash list; touch mine"))]);
    for seed in 0..4 {
        let (site, mut rng) = (project("none", SHARED, &mock), Rng::with_seed(seed));
        let mess = Vec::from_iter((0..10).map(|_| any_command(&mut rng))).join("; ");
        let check = format!("--check=git stash; {mess}; mkdir -p e/mpty; git init b; touch z.log");
        let first = site.run(&[ALWAYS, BYPASS, &check, GO]);
        let spare = site.sh("cd ../data/projects/*/spare/0/tree; ls -id .");
        let second = site.run(&[ALWAYS, BYPASS, GO]);
        let (_, files) = first.exits(3).outputs("a1")[0].split_once('\n').unwrap();
        assert_eq!(second.exits(3).outputs("a1"), [spare + files], "seed {seed}");
        assert_eq!(paths(&site.held()[0]), "mine");
    }
}

#[test]
fn ignore_files_hold_as_in_a_plain_copy() {
    for (command, changed) in [
        ("git rm -q .gitignore; touch a.log", ".gitignore a.log"),
        ("cd b; git init -q; touch new junk.log", "b/new"),
    ] {
        let mock = obedient(vec![isolated(command)]);
        for site in mounting().map(|sandbox| project(sandbox, SHARED, &mock)) {
            site.run(&[ALWAYS, BYPASS, GO]).exits(3);
            assert_eq!(paths(&site.held()[0]), changed);
        }
    }
}

#[test]
fn a_folder_that_its_agent_has_closed_is_copied_too() {
    let mock = obedient(vec![isolated("rm a/y; chmod 555 a; git mv b c")]);
    for site in mounting().map(|sandbox| project(sandbox, SHARED, &mock)) {
        site.run(&[ALWAYS, BYPASS, GO]).exits(3);
        let folder = folder(&site.held()[0]);
        let seen = site.sh(&format!("cd {folder:?}; stat -c %a a; ls a; chmod 755 a"));
        assert_eq!(seen, "555\nb\nforced.log\nx\n");
    }
}

#[test]
fn a_worktree_that_is_used_again_has_no_hard_links() {
    let mock = obedient(vec![isolated("stat -c %h x; ln -f x y")]);
    let site = project("none", SHARED, &mock);
    site.write("y", site.read("x"));
    for _ in 0..2 {
        assert_eq!(site.run(&[BYPASS, GO]).exits(0).outputs("a1"), ["1"]);
        wait_until("a spare", || !site.sh("ls ../data/projects/*/spare || true").is_empty());
    }
}
