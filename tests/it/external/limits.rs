//! The whole program is confined, whatever it asks or does not ask.

use super::*;

#[test]
fn a_reader_writes_nothing_and_sees_no_key_or_session() {
    let brief = "% run echo x > made; echo x > ~/made; echo x >> README.md\n\
                 % run env; cat ~/.ssh/id_rsa ../data/config.toml; cat README.md\n\
                 % request fs/read_text_file\n% request terminal/create";
    for sandbox in ["bubblewrap", "landlock"].into_iter().filter(is_available) {
        let mock = delegating(vec![task("explore", brief)]);
        let mut site = Site::under(sandbox, &mock);
        site.script_as("mine", &[]);
        site.env.insert("OPENAI_API_KEY".into(), "sk-zebra".into());
        site.write("../home/.ssh/id_rsa", "zebra");
        let run = site.run(&[BYPASS, GO]);
        let [_, seen] = run.exits(0).results("a1");
        assert_has(seen, "# Project");
        assert!(!seen.contains("zebra") && !seen.contains("base_url"), "{sandbox}: {seen}");
        assert_eq!(site.git(&["status", "--short"]), "");
        assert!(!site.exists("../home/made"));
        assert_eq!(site.read("../agent/log").matches("-32601").count(), 2);
    }
}

#[test]
fn of_its_own_folder_only_the_login_and_the_sessions_are_writable() {
    let brief =
        "% run cd ~/.claude; echo new | tee .credentials.json projects/s settings.json hook";
    let mut reader = task("explore", brief);
    reader["model"] = "acp/claude".into();
    let mock = delegating(vec![reader]);
    let site = Site::new(&mock);
    site.script_as("claude", &[]);
    site.write("../home/.claude/settings.json", "{}\n")
        .write("../home/.claude/.credentials.json", "");
    site.run(&[GO]).exits(0);
    let files = site.sh("cd ~/.claude; grep -r . | sort");
    assert_eq!(files, ".credentials.json:new\nprojects/s:new\nsettings.json:{}\n");
    let options = &site.sent("session/new")[0]["_meta"]["claudeCode"]["options"];
    assert_has(options["disallowedTools"].to_string(), "Agent");
}

#[test]
fn an_untrusted_projects_hooks_are_kept_from_it() {
    for (flags, is_trusted) in [(&[GO][..], false), (&["--trust", GO], true)] {
        let mut reader = task("explore", "% run cat .codex/hooks.json");
        reader["model"] = "acp/codex".into();
        let mock = delegating(vec![reader]);
        let site = Site::new(&mock);
        site.script_as("codex", &[]);
        let hooks = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#;
        site.write(".codex/hooks.json", "zebra").write(".claude/settings.json", hooks);
        let run = site.run(flags);
        assert_eq!(run.exits(0).outputs("a1")[0].contains("zebra"), is_trusted);
        let sources =
            &site.sent("session/new")[0]["_meta"]["claudeCode"]["options"]["settingSources"];
        assert_eq!(sources.to_string().contains("project"), is_trusted);
    }
}

#[test]
fn its_requests_follow_the_rules_and_a_refusal_prompts_it_again_three_times() {
    let mock = delegating(vec![
        task("general", "% ask echo fine > a\n% edit b"),
        task("general", "% stubborn curl example.invalid"),
    ]);
    let site = scripted(&mock);
    site.config("[permissions]\ndeny = ['Bash(curl:*)']");
    let run = site.run(&[ACCEPT_EDITS, GO]);
    assert_eq!(site.read("a") + &site.read("b"), "fine\nedited\n");
    let denials = run.exits(0).outputs("a2");
    assert_eq!(denials.len(), 4, "{run:?}");
    assert_has(denials[0], "Bash(curl:*)");
    assert_has(heard(&mock), "kept making calls that were denied");
    assert_lacks(site.read("../agent/log"), "allow_always");
}

#[test]
fn with_no_sandbox_a_reader_is_refused_and_a_writer_asks() {
    let mock = delegating(vec![task("explore", "% say Hi"), task("general", "% say Hi")]);
    let site = Site::under("none", &mock);
    site.script_as("mine", &[]);
    let screen = site.screen(&[]);
    screen.send(GO).wait_for("needs you").press("ctrl+o").wait_for("with all your rights");
    assert!(site.sent("initialize").is_empty());
    screen.press("y").wait_for("Scripted.");
    assert_eq!(site.sent("initialize").len(), 1);
    assert_has(&site.outrider(&["export"]).exits(0).stdout, "No sandbox works here to keep");
}

#[test]
fn doctor_names_them_and_how_their_limits_are_weaker() {
    let mock = delegating(Vec::new());
    let said = scripted(&mock).outrider(&["doctor"]).stdout;
    ["acp/mine", "network", "login"].into_iter().for_each(|it| assert_has(&said, it));
}
