use super::*;

const EVENTS: [&str; 5] =
    ["PermissionRequest", "PermissionDenied", "PostToolUseFailure", "StopFailure", "PostCompact"];

#[test]
fn the_permission_and_failure_events_fire() {
    let mock = Mock::new(|request| match request.step() {
        _ if request.tools.is_empty() => Reply::text("The summary."),
        0 if request.number == 0 => Reply::call("bash", json!({"command": "touch a"}))
            .and_call("read", json!({"path": "gone"})),
        1 => Reply::error(400, "context_length_exceeded", "too long"),
        _ => Reply::error(401, "invalid_api_key", "no"),
    });
    let site = Site::new(&mock);
    site.write("../data/hooks.json", logging(&EVENTS, "log").to_string());
    site.run(&["Go"]).exits(1);
    let log = site.logged("log");
    let events: Vec<_> = log.iter().map(|it| it["hook_event_name"].as_str().unwrap()).collect();
    assert_eq!(events, [EVENTS[0], EVENTS[1], EVENTS[2], EVENTS[4], EVENTS[3]]);
    assert_has(log[2]["error"].to_string(), "does not exist");
    assert_eq!(
        (&log[0]["tool_input"]["command"], &log[3]["compact_summary"]),
        (&json!("touch a"), &json!("The summary."))
    );
}

#[test]
fn a_permission_hook_answers_for_the_user_but_never_past_an_ask_rule() {
    for (decision, rules, is_run) in [
        (json!({"behavior": "allow"}), "", true),
        (json!({"behavior": "allow"}), "permissions.ask = ['Bash(touch:*)']", false),
        (json!({"behavior": "allow", "updatedInput": {"command": "true"}}), "", false),
        (json!({"behavior": "deny", "message": "Not today."}), "", false),
    ] {
        let mock = Mock::running(&["touch a"]);
        let (site, said) = (
            Site::new(&mock),
            json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}),
        );
        site.config(rules).write(
            "../data/hooks.json",
            json!({"PermissionRequest": [{"command": format!("echo '{said}'")}]}).to_string(),
        );
        let run = site.run(&["Go"]);
        assert_eq!(
            (site.exists("a"), run.outputs("main")[0].contains("Not today.")),
            (is_run, decision["behavior"] == "deny")
        );
    }
}

#[test]
fn an_async_hook_holds_nothing_up_and_a_stop_hook_finds_the_transcript() {
    let mock = Mock::running(&["touch ~/ran"]);
    let site = Site::new(&mock);
    let slow = json!({"command": "until [ -e ~/ran ]; do sleep 0.02; done; touch ~/late; exit 2", "async": true});
    let copy = "python3 -c 'import json, shutil, sys; shutil.copy(json.load(sys.stdin)[\"transcript_path\"], sys.argv[1])' ~/copy";
    site.write(
        "../data/hooks.json",
        json!({"PreToolUse": [slow], "Stop": [{"command": copy, "async": true}]}).to_string(),
    );
    site.run(&[BYPASS, "Go"]).exits(0);
    let lines = site.logged("copy");
    assert!(site.exists("../home/late") && lines.len() == 4, "{lines:?}");
    assert_eq!(lines[1]["message"]["content"][0]["name"], "Bash");
    assert_has(lines[3]["message"]["content"][0]["text"].as_str().unwrap(), "Done.");
}

#[test]
fn disable_all_hooks_holds_across_files_but_a_project_never_stops_the_users() {
    for (file, fired) in
        [(".claude/settings.local.json", [1, 0]), ("../home/.claude/settings.local.json", [0, 0])]
    {
        let mock = hello();
        let site = Site::new(&mock);
        site.write("../home/.claude/settings.json", logging(&["Stop"], "users").to_string());
        site.write(".claude/settings.json", logging(&["Stop"], "projects").to_string())
            .write(file, r#"{"disableAllHooks": true}"#);
        assert_has(notices(&site.run(&["--trust", "Go"])), "disableAllHooks");
        assert_eq!(["users", "projects"].map(|log| site.logged(log).len()), fired);
    }
}

#[test]
fn env_and_additional_directories_hold_with_trust_and_the_rest_is_named() {
    let mock = Mock::calling([
        ("bash", json!({"command": "echo $ONE$TWO$OPENAI_API_KEY", "read_only": true})),
        ("read", json!({"path": "../lib/a"})),
    ]);
    let site = Site::new(&mock);
    site.write("../lib/a", "MARK-lib").write(
        "../home/.claude/settings.json",
        r#"{"env": {"ONE": 1, "OPENAI_API_KEY": "x"}, "outputStyle": "x", "model": "y"}"#,
    );
    site.write(
        ".claude/settings.json",
        r#"{"env": {"TWO": "2"}, "permissions": {"additionalDirectories": ["../lib"]}}"#,
    );
    for (flags, printed) in [(&["Go"][..], "1"), (&["--trust", "Go"], "12")] {
        let run = site.run(flags);
        let [echoed, read] = run.results("main");
        assert_eq!((echoed.trim(), read.contains("MARK-lib")), (printed, printed == "12"));
        assert_has(notices(&run), "`outputStyle`, `model` have no effect");
    }
}

fn at_start(matcher: &str, command: &str) -> String {
    json!({"SessionStart": [{"matcher": matcher, "command": command}]}).to_string()
}

#[test]
fn a_projects_start_hook_runs_once_it_is_trusted_and_the_users_not_again() {
    let mock = hello();
    let site = Site::new(&mock);
    site.write("../data/hooks.json", at_start("", "echo MARK-user"));
    site.write(".outrider/hooks.json", at_start("", "echo MARK-project"));
    let screen = site.screen(&[]);
    screen.wait_for("rust").press("ctrl+o").wait_for("MARK-project").press("y");
    screen.wait_gone("only if you trust").send("Go").wait_for("Hello.");
    assert_eq!(marks(&mock.requests()[0].text()), ["user", "project"]);
}

#[test]
fn a_start_hook_restores_context_after_a_compaction_and_one_that_never_runs_is_named() {
    let mock = Mock::new(|request| match request.number {
        0 => Reply::call("read", json!({"path": "README.md"})),
        1 => Reply::error(400, "context_length_exceeded", "too long"),
        _ => Reply::text("Done."),
    });
    let site = Site::new(&mock);
    site.write("../data/hooks.json", at_start("compact", "echo MARK-again"));
    site.write(".outrider/hooks.json", at_start("clear", "true"));
    assert_has(notices(&site.run(&["--trust", "Go"])), "match one of startup, resume, compact");
    let sent: Vec<_> = mock.requests().iter().map(|it| marks(&it.text()).concat()).collect();
    assert_eq!(sent, ["", "", "", "again"]);
}

#[test]
fn a_denials_system_message_stands_in_for_its_reason() {
    let mock = Mock::running(&["touch a"]);
    let site = Site::new(&mock);
    let said = json!({"systemMessage": "**[rule]**\nNot here.", "hookSpecificOutput": {"permissionDecision": "deny"}});
    site.write("said", said.to_string());
    site.write("../data/hooks.json", json!({"PreToolUse": [{"command": "cat said"}]}).to_string());
    let run = site.run(&[BYPASS, "Go"]);
    assert_has(run.outputs("main")[0], "Not here.");
    assert_has(notices(&run), "**[rule]** Not here.");
}
