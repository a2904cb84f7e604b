//! The project's checks: what they run on, and what follows from them.

use super::*;

/// A check that fails if `a` or `b` holds "bad". It logs each run, and waits while `log/wait` exists.
pub(super) fn checked_site(mock: &Mock) -> Site {
    let site = Site::new(mock);
    let log = site.root.join("log").display().to_string();
    let script = format!(
        "echo $(cat a b) >> {log}/runs; touch litter\n\
         while [ -e {log}/wait ]; do sleep 0.02; done\n\
         grep bad a b | sed 's/^/FAIL /' | grep . && exit 1; echo fine\n"
    );
    site.write("check.sh", script).write("a", "a\n").write("b", "b\n").commit();
    site.write("../log/runs", "");
    site.config(&format!("[review]\nchecks = ['sh check.sh']\n[sandbox]\nwritable = [{log:?}]"));
    site
}

impl Site {
    /// What `a` and `b` held in each run of the check.
    pub(super) fn runs(&self) -> Vec<String> {
        self.read("../log/runs").lines().map(String::from).collect()
    }
}

#[test]
fn a_check_sees_the_users_present_files_with_the_change_and_leaves_nothing() {
    let gate = Gate::new();
    let mock = pausing(isolated("echo new > a; touch made"), &gate);
    let site = checked_site(&mock);
    let running = site.start(&[BYPASS, GO]);
    gate.wait_for(1);
    site.write("b", "mine\n");
    gate.open();
    let run = running.finish();
    let digest = run.exits(0).one("digest");
    let check =
        json!({"command": "sh check.sh", "state": "passed", "exit_code": 0, "output": "fine"});
    assert_eq!(
        (&digest["checks"], &digest["facts"]["new_files"]),
        (&json!([check]), &json!(["made"]))
    );
    assert_eq!(site.runs(), ["new mine"]);
    assert!(site.exists("made") && !site.exists("litter"));
    assert_has(heard(&mock), "the check `sh check.sh` passed");
}

#[test]
fn a_failure_goes_back_and_the_mended_work_lands() {
    let mock = cast(vec![isolated("echo bad > a")], |request| {
        match request.news().contains("FAIL a:bad") {
            true => Reply::call("bash", json!({"command": "echo good > a"})),
            false => obey(request),
        }
    });
    let site = checked_site(&mock);
    assert_eq!(states(site.run(&[BYPASS, GO]).exits(0).one("digest")), "passed");
    assert_eq!(site.runs(), ["bad b", "a b", "good b"]);
    assert_eq!(site.read("a"), "good\n");
}

#[test]
fn a_failure_that_stays_is_held_under_any_policy_and_can_still_be_accepted() {
    for (retries, task) in [(0, writer("echo bad > a")), (2, isolated("echo bad > a"))] {
        let mock = obedient(vec![task]);
        let site = checked_site(&mock);
        site.config(&format!("[review]\ncheck_retries = {retries}"));
        let run = site.run(&[BYPASS, "--review=never", GO]);
        assert_eq!(check_flags(run.exits(3).one("digest")), "check_failed");
        assert_lacks(heard(&mock), "Fixed it");
        let count = |state: &str| site.runs().iter().filter(|run| *run == state).count();
        assert_eq!((count("bad b"), count("a b")), (retries + 1, 1));

        site.review(&["accept", "a1"]).exits(0);
        assert_eq!((site.read("a").as_str(), count("bad b")), ("bad\n", retries + 1));
        site.run(&["-c"]).exits(0);
        assert_has(
            heard(&mock),
            "check_failed: the check `sh check.sh` failed with exit code 1: FAIL a:bad",
        );
    }
}

#[test]
fn an_old_failure_neither_holds_nor_hides_a_new_one() {
    let mock = Mock::new(obey);
    let site = checked_site(&mock);
    site.write("b", "bad\n");
    let run = site.run(&[BYPASS, "--review=flagged", "--agent=general", "$ echo new > a"]);
    assert_eq!(states(run.exits(0).one("digest")), "already_failing");
    assert_eq!(run.all("checks").len(), 1);
    let run = site.run(&[BYPASS, "--agent=general", "$ echo bad > a"]);
    assert_eq!(states(run.exits(3).one("digest")), "failed");
}

#[test]
fn tests_that_no_check_gets_to_are_not_said_to_pass() {
    let mock = obedient(vec![isolated("echo new > a; echo true > a_test.sh")]);
    let run = Site::new(&mock).run(&[BYPASS, "--check=echo cannot collect; false", GO]);
    let digest = run.exits(0).one("digest");
    assert_eq!(
        (&*states(digest), &digest["facts"]["tests_fail_without_change"]),
        ("already_failing", &Value::Null)
    );
}

#[test]
fn a_check_whose_program_is_missing_lets_nothing_through() {
    let mock = obedient(vec![isolated("echo new > a")]);
    let site = Site::new(&mock);
    assert_eq!(
        states(site.run(&[BYPASS, "--check=pytets -q", GO]).exits(3).one("digest")),
        "skipped"
    );
    assert_has(site.reason(), "pytets: command not found");
    assert_has(mock.requests_of("$ echo")[0].text(), "- `pytets -q`");
    site.review(&["accept", "a1"]).exits(0);
}

#[test]
fn code_that_a_script_runs_is_not_put_back() {
    let mock = obedient(vec![isolated("echo 'echo 2' > app.sh")]);
    let site = Site::new(&mock);
    site.write("app.sh", "echo 1\n").write("test.sh", ". ./app.sh; sh app.sh | grep 2\n").commit();
    site.run(&[BYPASS, "--review=flagged", "--check=sh test.sh", GO]).exits(0);
}

#[test]
fn a_changed_script_is_run_as_it_was() {
    let mock = obedient(vec![isolated("echo bad > a; echo true > check.sh")]);
    let site = checked_site(&mock);
    let run = site.run(&[BYPASS, "--review=flagged", GO]);
    let digest = run.exits(3).one("digest");
    assert_eq!([states(digest), check_flags(digest)], ["passed", "tests_changed"]);
    assert_has(digest["flags"][0]["detail"].as_str().unwrap(), "check.sh:3 `grep bad a b");
}

#[test]
fn checks_come_from_the_flag_or_the_settings_and_a_setting_beats_an_answer() {
    let mock = Mock::new(obey);
    let site = Site::new(&mock);
    let commands = |flags: &[&str]| {
        let run = site.run(&[&[BYPASS, "--agent=general", "$ echo more >> a"], flags].concat());
        let checks = run.exits(0).one("digest")["checks"].as_array().unwrap().iter();
        checks.map(|check| check["command"].as_str().unwrap()).collect::<Vec<_>>().join(", ")
    };
    site.write("Makefile", "test:\n\tfalse\n");
    assert_eq!(commands(&[]), "");
    let unset = site.run(&[BYPASS, "--check={test}", "Go"]);
    assert_has(&unset.exits(2).stderr, "put `test = \"make test\"` under [commands]");

    let project =
        std::fs::read_dir(site.data.join("projects")).unwrap().next().unwrap().unwrap().path();
    let answers = "[commands]\ntest = 'echo answered'\n[review]\nchecks = ['echo offered']";
    site.write(project.join("approved.toml"), answers);
    assert_eq!(commands(&[]), "echo offered");
    assert_eq!(commands(&["--check={test}"]), "echo answered");
    site.config(
        "[commands]\ntest = 'echo set'\n[review]\nchecks = ['{test} ${test}', ' ', 'true']",
    );
    assert_eq!(commands(&[]), "echo set ${test}, true");
    assert_eq!(commands(&["--check=echo 1", "--check=echo 2"]), "echo 1, echo 2");
    site.write(".outrider/config.toml", "[review]\nchecks = ['echo project']");
    assert_eq!(commands(&[]), "echo set ${test}, true");
    assert_eq!(commands(&["--trust"]), "echo set ${test}, true, echo project");
}

#[test]
fn a_halted_pipeline_goes_on_with_the_command_that_is_set_now() {
    let mock = Mock::new(obey);
    let site = Site::new(&mock);
    let step = "[[step]]\nid = 'work'\nagent = 'general'\nobjective = '$ touch a'\ngate = '{test}'\nretries = 0";
    site.write(site.data.join("pipelines/one.toml"), step).config("[commands]\ntest = 'false'");
    site.run(&[BYPASS, "--check=test -e a", "--pipeline=one", "Go"]).exits(1);
    let run = site.config("[commands]\ntest = 'true'").run(&["-c", "--retry"]);
    assert_eq!(run.exits(0).one("gate")["command"], "true");
    assert_eq!(run.one("checks")["agent"], "a2");
    assert!(site.exists("a"));
}

#[test]
fn a_check_is_confined_and_without_a_sandbox_needs_approval() {
    let mock = cast(vec![isolated("")], |request| match request.step() {
        0 => Reply::call("write", json!({"path": "a", "content": "new"})),
        _ => Reply::digest("Wrote a."),
    });
    for sandbox in sandboxes() {
        let site = Site::under(sandbox, &mock);
        let check = format!("--check=touch ~/out {}/litter; true", site.project.display());
        site.run(&[ACCEPT_EDITS, &check, GO]).exits(0);
        assert!(!site.exists("litter") && !site.exists("../home/out"), "{sandbox}");
    }
    let site = Site::under("none", &mock);
    let run = site.run(&[ACCEPT_EDITS, "--check=touch ~/out", GO]);
    assert_eq!(states(run.exits(3).one("digest")), "skipped");
    assert_has(site.reason(), "no sandbox works here");
    assert!(!site.exists("../home/out"));
    site.run(&[ACCEPT_EDITS, "--check=touch ~/out", "--allow=Bash(touch:*)", GO]).exits(0);
    assert!(site.exists("../home/out"));
}

#[test]
fn checks_work_outside_git() {
    let mock = obedient(vec![writer("echo bad > a")]);
    let site = checked_site(&mock);
    site.sh("rm -rf .git");
    assert_eq!(states(site.run(&[BYPASS, GO]).exits(3).one("digest")), "failed");
    assert_eq!(site.runs()[..2], ["bad b", "a b"]);
    assert!(!site.exists("litter"));
}

#[test]
fn a_check_that_never_ends_is_a_failure() {
    let mock = obedient(vec![isolated("echo new > a")]);
    let site = Site::new(&mock);
    site.config("[limits]\ncommand_seconds = 2\n[review]\ncheck_retries = 0");
    let run = site.run(&[BYPASS, "--check=! test -e a || sleep 600", GO]);
    let check = &run.exits(3).one("digest")["checks"][0];
    assert_eq!((&check["state"], &check["exit_code"]), (&json!("failed"), &Value::Null));
}

#[test]
fn after_a_kill_during_a_check_nothing_has_landed_and_it_runs_again() {
    let mock = obedient(vec![isolated("echo new > a")]);
    let site = checked_site(&mock);
    site.write("../log/wait", "");
    let running = site.start(&[BYPASS, GO]);
    wait_until("the check", || site.runs().len() == 1);
    signal(running.pid(), libc::SIGKILL);
    assert!(running.finish().all("digest").is_empty());
    wait_until("the check to end with its engine", || site.processes().is_empty());
    assert_eq!(site.read("a"), "a\n");

    site.sh("rm ../log/wait");
    assert_eq!(states(site.run(&["-c"]).exits(0).one("digest")), "passed");
    assert_eq!((site.runs().len(), site.read("a").as_str()), (2, "new\n"));
    assert_eq!(mock.requests_of("$ echo").len(), 2);
}

#[test]
fn a_check_holds_no_other_agent_up() {
    let gate = Gate::new();
    let held = gate.clone();
    let reader = json!({"prompt": "READER", "subagent_type": "explore"});
    let mock = cast(vec![isolated("echo new > a"), reader], move |request| {
        match request.opens_with("READER") {
            true => Reply::new().hold(&held).and_text("RESULT: success\nTL;DR: Seen."),
            false => obey(request),
        }
    });
    let site = checked_site(&mock);
    site.write("../log/wait", "");
    let running = site.start(&[BYPASS, "--max-parallel=2", GO]);
    wait_until("the check", || site.runs().len() == 1);
    gate.open();
    running.wait_for(json!({"type": "verdict", "agent": "a2"}));
    site.sh("rm ../log/wait");
    running.finish().exits(0);
}

#[test]
fn a_check_that_passes_tells_what_its_runner_has_skipped() {
    let mock = obedient(vec![isolated("touch new")]);
    let site = Site::new(&mock);
    let run = site.run(&[ALWAYS, "--check=echo 7 passed, 2 skipped in 0.1s", GO]);
    assert_eq!(run.exits(3).one("digest")["checks"][0]["counts"], "7 passed, 2 skipped");
    assert_has(&site.review(&[]).stdout, "passed (7 passed, 2 skipped)");
}
