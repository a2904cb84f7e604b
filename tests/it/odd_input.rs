//! Names, files and arguments that must neither stall a session nor end it.

#[cfg(target_os = "linux")]
use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use crate::support::*;

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_stored_reviewed_and_resumed() {
    let mock = Mock::calling([
        ("grep", json!({"pattern": "needle"})),
        ("read", json!({"path": "link"})),
        ("edit", json!({"path": "link", "old_string": "needle", "new_string": "pin"})),
        ("glob", json!({"pattern": "*.txt"})),
        ("list", json!({})),
    ]);
    let site = Site::new(&mock);
    let name = OsStr::from_bytes(b"caf\xe9.txt");
    site.write(name, "needle\n").write(site.data.join("hooks.json"), r#"{"PostToolUse": ["cat"]}"#);
    std::os::unix::fs::symlink(name, site.project.join("link")).unwrap();
    let run = site.run(&[BYPASS, "--review", "always", "--agent", "general", "Job"]);
    let [hit, read, _, found, listed] = run.results("a1");
    assert_has(hit, "caf\u{fffd}.txt:1:needle");
    assert_has(read, "needle");
    [found, listed].iter().for_each(|result| assert_has(result, "caf\u{fffd}.txt"));
    assert_has(&site.outrider(&["review", "--json"]).exits(0).stdout, "caf\u{fffd}.txt");
    site.outrider(&["review", "accept", "a1"]).exits(0);
    assert_eq!(site.read(name), "pin\n");
}

#[test]
#[cfg(target_os = "linux")]
fn so_is_a_working_folder_of_such_a_name() {
    let mock = Mock::calling([("list", json!({}))]);
    let site = Site::new(&mock);
    let folder = site.project.join(OsStr::from_bytes(b"caf\xe9"));
    site.write(folder.join("menu"), "");
    let run = |args: &[&str]| {
        Running::start(site.program(BINARY).current_dir(&folder).args(args), "").finish()
    };
    assert_has(run(&["run", "--json", "Go"]).exits(0).outputs("main")[0], "menu");
    run(&["run", "-c", "Again"]).exits(0);
    assert_has(&run(&["sessions", "--json"]).exits(0).stdout, "Go");
}

#[test]
fn what_is_past_a_limit_is_refused_by_name() {
    let nested = |open: &str, close: &str, n| format!("{}a{}", open.repeat(n), close.repeat(n));
    let mock = Mock::calling([
        ("bash", json!({"command": nested("$(", ")", 500)})),
        ("bash", json!({"command": format!("echo {}", "a".repeat(200_000))})),
        ("bash", json!({"command": ")".repeat(120_000)})),
        ("glob", json!({"pattern": nested("{a,", "}", 2_000)})),
        ("grep", json!({"pattern": "a", "glob": "*a".repeat(20_000)})),
        ("grep", json!({"pattern": "a|".repeat(200_000)})),
        ("grep", json!({"pattern": nested("(", ")", 5_000)})),
        ("grep", json!({"pattern": "(\\w{999}){999}"})),
        ("webfetch", json!({"url": format!("127.0.0.1/{}", "a".repeat(400_000))})),
        ("task", json!({"prompt": "Job", "write_scope": nested("{a,", "}", 2_000)})),
        ("bash", json!({"command": format!("echo {}", nested("\"$(echo ", ")\"", 20))})),
        ("bash", json!({"command": "true && ".repeat(200) + "echo a"})),
    ]);
    let site = Site::new(&mock);
    let run = site.run(&[BYPASS, "--deny", "Bash(rm:*)", "Go"]);
    let [refused @ .., deep, long] = run.results::<12>("main");
    let limits = [
        "100 levels",
        "128 KiB",
        "too tangled",
        "32 deep",
        "16 KiB",
        "64 KiB",
        "nest",
        "limit",
        "64 KiB",
        "32 deep",
    ];
    refused.iter().zip(limits).for_each(|(result, limit)| assert_has(result, limit));
    assert_eq!([deep.trim(), long.trim()], ["a", "a"]);
    let rule = format!("Read({})", nested("{a,", "}", 2_000));
    assert_has(&site.run(&["--deny", &rule, "Go"]).exits(2).stdout, "32 deep");
}

#[test]
fn a_search_says_what_it_did_not_search() {
    let mock = Mock::calling([
        ("grep", json!({"pattern": "needle"})),
        ("grep", json!({"pattern": "needle", "path": "pipe"})),
    ]);
    let site = Site::new(&mock);
    site.write("wide.txt", "a".repeat(70 << 20) + "\nneedle\n");
    site.program("mkfifo").arg("pipe").status().unwrap();
    let run = site.run(&["Go"]);
    let [wide, pipe] = run.results("main");
    assert_has(wide, "Not searched, or not to the end: wide.txt (a line is over 64 MiB)");
    assert_has(pipe, "pipe (not a regular file)");
}

#[test]
fn a_pipe_in_place_of_a_file_holds_nothing_up() {
    let mock = Mock::calling([
        ("grep", json!({"pattern": "needle", "path": "src"})),
        ("glob", json!({"pattern": "*.rs"})),
        ("list", json!({"path": "src"})),
    ]);
    let site = Site::new(&mock);
    let step =
        "[[step]]\nid = 'each'\nagent = 'explore'\nfor_each = 'src/*.rs'\nprompt = '{{item}}'";
    site.write("src/a.rs", "needle").write(".outrider/pipelines/p.toml", step);
    site.program("mkdir").args(["-p", ".claude/agents", ".git/info"]).status().unwrap();
    let pipes = "../.gitignore .gitignore .ignore src/.gitignore .git/info/exclude AGENTS.md \
                 .claude/agents/it.md .outrider/hooks.json .mcp.json";
    site.program("mkfifo").args(pipes.split(' ')).status().unwrap();
    std::os::unix::fs::symlink("/dev/zero", site.project.join("src/.ignore")).unwrap();
    let run = site.run(&["Go"]);
    run.results::<3>("main").iter().for_each(|result| assert_has(result, "a.rs"));
    assert_has(&run.stdout, "AGENTS.md:1: error: the file is skipped: it is not a regular file");
    assert_lacks(&site.outrider(&["lint"]).exits(1).stdout, "p.toml");
    site.screen(&[]).wait_for("to main").write("see @a.r").wait_for("src/a.rs");
    site.program("mkfifo").arg(".claude/settings.json").status().unwrap();
    assert_has(&site.run(&["Go"]).exits(2).stdout, "not a regular file");
}

#[test]
fn searches_ignore_what_git_does() {
    let mock = Mock::calling([("glob", json!({"pattern": "*.x"}))]);
    let site = Site::new(&mock);
    site.write(site.root.join(".gitignore"), "*\n")
        .write(site.home.join(".config/git/ignore"), "global.x\n")
        .write(".git/info/exclude", "excluded.x\n")
        .write(".gitignore", "\u{feff}/top.x\r\nout/\r\nold*.x\r\n")
        .write("sub/.gitignore", "!older.x\n");
    let files = "top.x sub/top.x out/a.x sub/old.x sub/older.x global.x sub/excluded.x";
    files.split(' ').for_each(|name| _ = site.write(name, ""));
    let run = site.run(&["Go"]);
    let found: Vec<_> =
        run.outputs("main")[0].lines().filter_map(|it| it.strip_suffix("\t0")).collect();
    let by_git = site.git(&["ls-files", "--others", "--exclude-standard", "*.x"]);
    assert_eq!(found, by_git.lines().collect::<Vec<_>>());
    assert_eq!(found, ["sub/older.x", "sub/top.x"]);
}

#[test]
fn a_paste_without_brackets_is_one_message() {
    let mock = Mock::new(|_| Reply::text("End."));
    let site = Site::new(&mock);
    let text = "A line of a long\tPaste, é.\r".repeat(800) + "The last";
    let screen = site.screen(&[]);
    screen.wait_for("to main").send(&text).wait_for("End.");
    assert_has(mock.requests()[0].text(), &text.replace('\r', "\n"));
}
