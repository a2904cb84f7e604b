//! The user's hooks, at all four levels and at every event.

use crate::support::*;

const BYPASS: [&str; 4] = ["--trust", "--permission-mode", "bypassPermissions", "Go"];

/// The value of a `hooks` key, which JSON files and front matter both take.
fn on(event: &str, matcher: &str, commands: &[&str]) -> Value {
    let hooks: Vec<_> =
        commands.iter().map(|it| json!({"type": "command", "command": it})).collect();
    json!({event: [{"matcher": matcher, "hooks": hooks}]})
}

fn global(site: &Site, hooks: Value) {
    site.write(site.data.join("hooks.json"), json!({"hooks": hooks}).to_string());
}

fn with_hooks(hooks: Value) -> String {
    format!("---\ndescription: d\nhooks: {hooks}\n---\nWork.\n")
}

fn decides(output: Value) -> String {
    format!("echo '{}'", json!({"hookSpecificOutput": output}))
}

fn write(path: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": "x"}))
}

fn read() -> Reply {
    Reply::call("read", json!({"path": "README.md"}))
}

fn inputs(site: &Site) -> Vec<Value> {
    site.read("log").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A subagent uses a skill and then makes `call`, under a hook at each level.
fn four_levels(call: Reply, commands: [&str; 4]) -> (Mock, Site) {
    let skill = Reply::call("skill", json!({"name": "s"}));
    let mock = Mock::replying([
        Reply::task("it", "Job"),
        skill,
        call,
        Reply::digest("Done."),
        read(),
        Reply::text("End."),
    ]);
    let site = Site::new(&mock);
    let [first, plugin, skill, agent] = commands.map(|it| on("PreToolUse", "Read|Write", &[it]));
    global(&site, first);
    site.write(".outrider/plugins/p/hooks/hooks.json", json!({"hooks": plugin}).to_string())
        .write(".claude/skills/s/SKILL.md", with_hooks(skill))
        .write(".claude/agents/it.md", with_hooks(agent));
    (mock, site)
}

#[test]
fn all_four_levels_fire_on_one_call_in_order() {
    let commands =
        ["echo global >>log", "echo plugin >>log", "echo skill >>log", "echo agent >>log"];
    let (_mock, site) = four_levels(read(), commands);
    let run = site.run(&BYPASS);
    assert_eq!(run.answer(), "End.");
    // The last two are of the parent's own call.
    assert_eq!(site.read("log"), "global\nplugin\nskill\nagent\nglobal\nplugin\n");
    let shown = run.like(&json!({"type": "notice", "agent": "a1"}));
    assert_eq!(shown.len(), 4);
    assert_has(shown[2].to_string(), "skill PreToolUse hook `echo skill >>log`");
}

#[test]
fn a_lower_level_cannot_lift_a_block() {
    let allow = decides(json!({"permissionDecision": "allow"}));
    let (_mock, site) =
        four_levels(write("a"), ["echo Frozen. >&2; exit 2", &allow, &allow, &allow]);
    assert_has(site.run(&BYPASS).outputs("a1")[1], "Frozen.");
    assert!(!site.exists("a"));
}

#[test]
fn a_lower_levels_rewrite_meets_the_higher_guard() {
    let rewrite = decides(json!({"updatedInput": {"file_path": "secret"}}));
    let guard = "! grep -q secret || { echo Not that. >&2; exit 2; }";
    let (_mock, site) = four_levels(write("a"), [guard, "true", "true", &rewrite]);
    assert_has(site.run(&BYPASS).outputs("a1")[1], "Not that.");
    assert!(!site.exists("a") && !site.exists("secret"));
}

#[test]
fn hooks_of_one_level_overlap_in_time() {
    let mock = Mock::replying([read(), Reply::text("End.")]);
    let site = Site::new(&mock);
    // Neither can end before the other has started.
    site.program("mkfifo").arg("pipe").status().unwrap();
    global(&site, on("PreToolUse", "", &["echo met >pipe", "cat pipe >log"]));
    site.run(&["Go"]).exits(0);
    assert_eq!(site.read("log"), "met\n");
}

#[test]
fn a_skills_hooks_and_approvals_end_with_its_turn() {
    let skill = Reply::call("skill", json!({"name": "s"}));
    let mock = Mock::replying([
        read(),
        skill,
        write("a"),
        Reply::text("One."),
        write("b"),
        Reply::text("Two."),
    ]);
    let site = Site::new(&mock);
    let text = with_hooks(on("PreToolUse", "Read|Write", &["cat >>log"]));
    site.write(
        ".claude/skills/s/SKILL.md",
        text.replace("hooks: {", "allowed-tools: Write\nhooks: {"),
    );
    site.run(&["--trust", "Go"]).exits(0);
    assert_eq!(site.run(&["--trust", "-c", "Again"]).answer(), "Two.");
    assert_eq!((inputs(&site).len(), site.exists("a"), site.exists("b")), (1, true, false));
}

#[test]
fn a_hook_and_a_deny_rule_in_claudes_settings_hold_under_bypass() {
    let calls = write("a").and_call("bash", json!({"command": "rm README.md"}));
    let mock = Mock::replying([calls, Reply::text("End.")]);
    let site = Site::new(&mock);
    let hooks = on("PreToolUse", "Write|Edit", &["cat >log; echo No writes. >&2; exit 2"]);
    let settings = json!({"hooks": hooks, "permissions": {"deny": ["Bash(rm:*)"]}});
    site.write(".claude/settings.json", settings.to_string());
    let run = site.run(&BYPASS);
    assert_has(run.outputs("main")[0], "No writes.");
    assert_has(run.outputs("main")[1], "Bash(rm:*)");
    assert!(!site.exists("a") && site.exists("README.md"));
    let expected = json!({
        "tool_name": "Write",
        "tool_input": {"content": "x", "file_path": site.project.join("a")},
        "tool_use_id": run.all("tool_call")[0]["id"],
        "session_id": run.one("session_started")["session"],
        "cwd": site.project,
        "permission_mode": "bypassPermissions",
        "hook_event_name": "PreToolUse",
        "transcript_path": inputs(&site)[0]["transcript_path"].as_str().unwrap(),
    });
    assert_eq!(inputs(&site), [expected]);
}

#[test]
fn an_untrusted_projects_hooks_wait_for_trust() {
    let mock = Mock::new(|r| if r.step() == 0 { read() } else { Reply::text("End.") });
    let site = Site::new(&mock);
    let hook =
        |command| site.write(".outrider/hooks.json", on("PreToolUse", "", &[command]).to_string());
    hook("touch one").run(&["Go"]).exits(0);
    assert!(!site.exists("one"));
    site.run(&["--trust", "Go"]).exits(0);
    assert!(site.exists("one"));
}

#[test]
fn a_decision_allows_asks_or_rewrites_within_the_rules() {
    let allow = json!({"permissionDecision": "allow"});
    let to = |path| json!({"permissionDecision": "allow", "updatedInput": {"file_path": path}});
    let cases = [
        (vec![allow.clone()], "a", Some("a")),
        (vec![allow.clone()], "denied", None),
        (vec![allow.clone()], "asked", None),
        (vec![allow.clone(), json!({"permissionDecision": "ask"})], "a", None),
        (vec![json!({"permissionDecision": "deny"}), allow], "a", None),
        (vec![to("b")], "a", Some("b")),
        (vec![to("denied")], "a", None),
    ];
    for (decisions, path, written) in cases {
        let mock = Mock::replying([write(path), Reply::text("End.")]);
        let site = Site::new(&mock);
        let commands: Vec<_> = decisions.into_iter().map(decides).collect();
        global(
            &site,
            on("PreToolUse", "", &commands.iter().map(String::as_str).collect::<Vec<_>>()),
        );
        site.config("[permissions]\ndeny = ['Edit(denied)']\nask = ['Edit(asked)']")
            .run(&["Go"])
            .exits(0);
        let expected = written.map(|name| format!("?? {name}\n")).unwrap_or_default();
        assert_eq!(site.git(&["status", "--short"]), expected, "{commands:?}");
    }
}

#[test]
fn a_hook_that_fails_hangs_or_floods_is_reported_and_blocks_nothing() {
    let mock = Mock::replying([read(), Reply::text("End.")]);
    let site = Site::new(&mock);
    let mut hooks =
        on("PreToolUse", "", &["sleep 600", "yes", "echo Oops >&2; exit 1", "echo '{'"]);
    hooks["PreToolUse"][0]["hooks"][0]["timeout"] = json!(0.2);
    global(&site, hooks);
    let run = site.run(&["Go"]);
    assert_has(run.outputs("main")[0], "# Project");
    for report in
        ["timed out after 0.2 s", "printed over 1 MiB", "exit code 1: Oops", "not valid JSON"]
    {
        assert_has(&run.stdout, report);
    }
    wait_until("the hooks' processes to end", || site.processes().is_empty());
}

#[test]
fn every_event_fires_and_context_reaches_the_model() {
    let mock = Mock::replying([
        Reply::task("explore", "Job"),
        read(),
        Reply::digest("Done."),
        Reply::text("End."),
    ]);
    let site = Site::new(&mock);
    let mut hooks = json!({});
    for event in [
        "SessionStart",
        "UserPromptSubmit",
        "SubagentStart",
        "PreToolUse",
        "PostToolUse",
        "SubagentStop",
        "Stop",
        "SessionEnd",
    ] {
        let command = format!(
            "cat >>log; {}",
            decides(json!({"additionalContext": format!("From {event}.")}))
        );
        hooks[event] =
            on(event, if event.contains("Tool") { "Read" } else { "" }, &[&command])[event].take();
    }
    global(&site, hooks.clone());
    site.run(&["Go"]).exits(0);
    let inputs = inputs(&site);
    let fired: Vec<_> = inputs.iter().map(|it| it["hook_event_name"].as_str().unwrap()).collect();
    assert_eq!(fired, hooks.as_object().unwrap().keys().collect::<Vec<_>>());
    assert_eq!(
        [&inputs[1]["prompt"], &inputs[3]["agent_id"], &inputs[3]["agent_type"]],
        ["Go", "a1", "explore"]
    );
    assert_has(inputs[4]["tool_response"].to_string(), "# Project");
    assert_eq!(inputs[6]["last_assistant_message"], "End.");
    for (request, event) in [
        (0, "SessionStart"),
        (0, "UserPromptSubmit"),
        (1, "SubagentStart"),
        (2, "PreToolUse"),
        (2, "PostToolUse"),
    ] {
        assert_has(mock.requests()[request].news(), &format!("From {event}."));
    }
}

#[test]
fn a_blocked_prompt_never_reaches_the_model() {
    let mock = Mock::new(|_| Reply::text("End."));
    let site = Site::new(&mock);
    global(
        &site,
        on("UserPromptSubmit", "", &["! grep -q hunter2 || { echo A password. >&2; exit 2; }"]),
    );
    assert_has(&site.run(&["Log in with hunter2"]).exits(2).stdout, "A password.");
    site.run(&["Hello"]).exits(0);
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn an_agents_stop_hook_sends_it_back_eight_times_at_most() {
    let mock = Mock::new(|_| Reply::digest("Done."));
    let site = Site::new(&mock);
    site.write(
        ".claude/agents/it.md",
        with_hooks(on("Stop", "", &["cat >>log; echo Run the tests. >&2; exit 2"])),
    );
    site.run(&["--trust", "--agent", "it", "Job"]).exits(0);
    assert_eq!(mock.requests().len(), 9);
    assert_has(mock.requests()[8].news(), "Run the tests.");
    let inputs = inputs(&site);
    assert_eq!(inputs[0]["hook_event_name"], "SubagentStop");
    assert_eq!([&inputs[0]["stop_hook_active"], &inputs[1]["stop_hook_active"]], [false, true]);
}

#[test]
fn the_example_agents_hook_blocks_a_write() {
    let calls = Reply::call("bash", json!({"command": "echo 'DROP TABLE users'"}));
    let mock = Mock::replying([
        calls.and_call("bash", json!({"command": "echo SELECT"})),
        Reply::digest("Done."),
    ]);
    let site = Site::new(&mock);
    site.write(
        site.data.join("agents/it.md"),
        include_str!("../../docs/examples/agents/database-reader.md"),
    );
    let run = site.run(&["--agent", "database-reader", "Job"]);
    assert_has(run.outputs("a1")[0], "This agent only reads");
    assert_eq!(run.outputs("a1")[1].trim(), "SELECT");
}

#[test]
fn a_skills_hooks_reach_the_subagents_of_its_user() {
    let skill = Reply::call("skill", json!({"name": "s"})).and_task("general", "Job");
    let mock = Mock::replying([skill, write("a"), Reply::digest("Done."), Reply::text("End.")]);
    let site = Site::new(&mock);
    site.write(
        ".claude/skills/s/SKILL.md",
        with_hooks(on("PreToolUse", "Write", &["echo Frozen. >&2; exit 2"])),
    );
    assert_has(site.run(&BYPASS).outputs("a1")[0], "Frozen.");
}

#[test]
fn an_agent_is_not_resumed_without_its_guard() {
    let gate = Gate::new();
    let mock = Mock::replying([Reply::text("…").hold(&gate), write("a"), Reply::digest("Done.")]);
    let site = Site::new(&mock);
    site.write(
        ".claude/agents/it.md",
        with_hooks(on("PreToolUse", "Write", &["echo Frozen. >&2; exit 2"])),
    );
    let running = site.start(&[&["--agent", "it"], &BYPASS[..]].concat());
    gate.wait_for(1);
    signal(running.pid(), libc::SIGINT);
    running.finish().exits(130);
    assert_has(&site.run(&["-c"]).exits(1).stderr, "The hooks that guarded it are gone");
    assert_has(site.run(&["-c", "--trust"]).outputs("a1")[0], "Frozen.");
    gate.open();
}

#[test]
fn on_the_screen_runs_show_and_a_skills_hooks_end_with_the_turn() {
    let question = Reply::call("question", json!({"question": "Which one?"}));
    let mock = Mock::replying([
        read(),
        Reply::text("One."),
        read(),
        Reply::text("Two."),
        Reply::text("Summary."),
        question,
    ]);
    let site = Site::new(&mock);
    site.write(
        site.data.join("skills/tidy/SKILL.md"),
        with_hooks(on("PreToolUse", "Read", &["cat >>log"])),
    );
    let log = json!([{"command": "cat >>log"}]);
    global(&site, json!({"PreCompact": log, "Notification": log}));
    let screen = site.screen(&[]);
    screen
        .wait_for("to main")
        .send("/tidy up")
        .wait_for_all(&["skill PreToolUse hook `cat >>log`", "One."]);
    screen.send("Again").wait_for("Two.").send("/compact").wait_for("global PreCompact hook");
    screen.send("Ask me").wait_for("global Notification hook");
    let said: Vec<_> = inputs(&site)
        .iter()
        .map(|it| json!([it["tool_name"], it["trigger"], it["message"]]))
        .collect();
    assert_eq!(
        json!(said),
        json!([["Read", null, null], [null, "manual", null], [null, null, "Which one?"]])
    );
}
