//! The shell and git tools, and the processes that commands start.

#[cfg(target_os = "linux")]
use std::fs;

use crate::support::*;

#[test]
fn a_result_says_how_the_command_ended() {
    let mock = Mock::calling([
        ("bash", json!({"command": "true"})),
        ("bash", json!({"command": "echo out; echo err >&2; exit 3"})),
        ("bash", json!({"command": "echo begun; sleep 600", "timeout_seconds": 1})),
        (
            "bash",
            json!({"command": r"printf '\033[31mred\033[0m\t\033]0;title\007x\n10%%\r99%%\r\n'"}),
        ),
        ("bash", json!({"command": "cat; read line < /dev/tty || echo no terminal"})),
        ("bash", json!({"command": "sleep 600 & echo left"})),
    ]);
    let run = Site::new(&mock).run(&[BYPASS, "Run"]);
    let [quiet, failed, slow, coloured, reads, daemon] = run.results("main");
    assert_eq!([quiet, failed], ["[No output.]", "out\nerr\n[Exit code 3.]"]);
    assert_has(slow, "[Timed out after 1 s, and ended.]");
    assert_eq!(coloured, "red\tx\n99%");
    assert!(daemon.starts_with("left\n"), "{daemon}");
    assert!(reads.ends_with("no terminal"), "{reads}");
}

#[test]
fn long_output_is_capped_and_the_rest_can_be_searched() {
    let mock = Mock::new(|request| match request.step() {
        0 => Reply::call("bash", json!({"command": "seq 100000"})),
        1 => {
            let path = request.results()[0].split_whitespace().find(|it| it.ends_with(".txt"));
            Reply::call("grep", json!({"pattern": "^50000$", "path": path}))
        }
        _ => Reply::text("Done."),
    });
    let run = Site::new(&mock).run(&["--allow=Bash(seq:*)", "Count"]);
    let [capped, found] = run.results("main");
    assert!(capped.starts_with("1\n2\n") && capped.ends_with("\n100000") && capped.len() < 70_000);
    assert_has(found, ":50000:50000");
}

#[test]
fn no_command_inherits_a_providers_key() {
    let mock = Mock::running(&["env"]);
    let mut site = Site::new(&mock);
    site.config("[providers.mock]\napi_key_env = 'LAB_KEY'");
    for name in ["LAB_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"] {
        site.env.insert(name.into(), "PLANTED".into());
    }
    let run = site.run(&[BYPASS, "Run"]);
    let [environment] = run.results("main");
    assert_has(environment, "OUTRIDER_HOME");
    assert_lacks(environment, "PLANTED");
}

#[cfg(target_os = "linux")]
#[test]
fn no_process_outlives_a_cancel_or_a_killed_engine() {
    let mock =
        Mock::running(&["trap '' TERM; (setsid sleep 601 &); sleep 601 & set -m; sleep 601"]);
    let cases = [
        ("bubblewrap", "explore", libc::SIGINT),
        ("landlock", "explore", libc::SIGINT),
        ("none", "general", libc::SIGINT),
        ("bubblewrap", "general", libc::SIGKILL),
    ];
    for (mechanism, agent, stop) in cases.into_iter().filter(|case| is_available(&case.0)) {
        let mut site = Site::new(&mock);
        site.env.insert("OUTRIDER_SANDBOX".into(), mechanism.into());
        let sleepers = || {
            let read = |process: &fs::DirEntry, name| {
                fs::read_to_string(process.path().join(name)).unwrap_or_default()
            };
            let is_ours = |it: &fs::DirEntry| {
                read(it, "cmdline") == "sleep\x00601\0"
                    && read(it, "environ").contains(site.root.to_str().unwrap())
            };
            fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count()
        };
        let running = site.start(&["--agent", agent, BYPASS, "Sleep"]);
        wait_until("three sleepers", || sleepers() == 3);
        if stop == libc::SIGINT {
            signal(running.pid(), stop);
            running.finish().exits(130);
            assert_eq!(sleepers(), 0, "{mechanism}");
        } else {
            let is_reaper = |pid: &i32| {
                fs::read(format!("/proc/{pid}/cmdline"))
                    .is_ok_and(|it| it.starts_with(b"outrider-reaper"))
            };
            site.processes()
                .into_iter()
                .filter(|pid| !is_reaper(pid))
                .for_each(|pid| signal(pid, stop));
            wait_until("the sleepers to end", || sleepers() == 0);
        }
    }
}

#[test]
fn the_git_tools_show_changes_and_history() {
    let mock = Mock::calling([
        ("git_status", json!({})),
        ("git_diff", json!({})),
        ("git_diff", json!({"staged": true, "path": "é b.txt"})),
        ("git_diff", json!({"revision": "HEAD^!"})),
        ("git_log", json!({"path": "a.txt"})),
        ("git_log", json!({"revision": "nowhere"})),
    ]);
    let site = Site::new(&mock);
    site.write("a.txt", "old\n").write(".env", "PLANTED\n").commit();
    site.write("a.txt", "new\n")
        .write(".env", "PLANTED 2\n")
        .write("é b.txt", "staged\n")
        .git(&["add", "é b.txt"]);
    let run = site.run(&["--deny=Read(.env)", "Look"]);
    let [status, unstaged, staged, commit, log, unknown] = run.results("main");
    assert_eq!(status, "## main\n M .env\n M a.txt\nA  \"é b.txt\"\n");
    assert!(unstaged.ends_with("-old\n+new\n[A rule hides 1 changed file.]"), "{unstaged}");
    assert_has(staged, "+staged");
    assert_has(commit, "+old");
    assert_lacks([unstaged, commit].concat(), "PLANTED");
    assert!(log.ends_with("Test: Add files (HEAD -> main)") && log.lines().count() == 1, "{log}");
    assert_has(unknown, "bad revision 'nowhere'");
}

#[test]
fn the_git_tools_take_no_options_and_write_nothing() {
    let mock = Mock::calling([
        ("git_diff", json!({"revision": "--output=made"})),
        ("git_log", json!({"path": "--output=made"})),
        ("git_diff", json!({})),
        ("git_status", json!({})),
    ]);
    let site = Site::new(&mock);
    site.write(".gitattributes", "* filter=f diff=f\n").commit().write("README.md", "# Changed\n");
    for key in ["filter.f.clean", "diff.f.textconv", "diff.external", "core.fsmonitor"] {
        site.git(&["config", key, "touch made; cat"]);
    }
    let run = site.run(&["Look"]);
    let [revision, path, diff, _] = run.results("main");
    assert_has(revision, "must name a commit or a range");
    assert_eq!(path, "No commits.");
    assert_has(diff, "+# Changed");
    assert!(!site.exists("made"));
}
