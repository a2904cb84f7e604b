//! Rules that would deny nothing as they are written.

use super::assert_named;
use crate::support::*;

fn reading_and_touching() -> Mock {
    Mock::calling([
        ("read", json!({"path": "secret.txt"})),
        ("bash", json!({"command": "touch a"})),
    ])
}

#[track_caller]
fn assert_both_refused(site: &Site, args: &[&str]) -> Run {
    let run = site.write("secret.txt", "hunter2").run(args);
    assert_eq!(run.exits(0).like(&json!({"type": "tool_result", "is_error": true})).len(), 2);
    assert_lacks(&run.stdout, "hunter2");
    assert!(!site.exists("a"));
    run
}

#[test]
fn a_slip_in_claudes_settings_is_named_and_still_denies() {
    let rules = ["Read(secret.txt)", "Bash(touch:*)"];
    let slips = ["Read(\"secret.txt\")", "Bash(touch: *)"];
    for (settings, named) in [
        (json!({"permissions": {"Deny": rules}}), "`permissions.Deny` is no setting"),
        (json!({"permissions": {"dney": [rules[0], "Bsah(", 7, rules[1]]}}), "not a list of rules"),
        (json!({"permissions": {"ASK": rules}}), "write `ask`"),
        (json!({"Permissions": {"deny": rules}}), "`Permissions.deny`"),
        (json!({"permisions": {"deny": rules}}), "`permisions.deny`"),
        (json!({"deny": rules}), "under `permissions`"),
        (json!({"disallowedTools": rules}), "`disallowedTools`"),
        (json!({"env": {"permissions": {"deny": rules}}}), "`env.permissions.deny`"),
        (json!({"permissions": {"deny": slips}}), "write `Read(secret.txt)`"),
        (json!({"permissions": {"ask": slips}}), "write `Bash(touch:*)`"),
        (json!({"permissions": {"deny": [rules.join(", ")]}}), "does not match"),
        (json!({"permissions": {"deny": ["ReadFile(secret.txt)", "BashTool"]}}), "write `Bash`"),
    ] {
        let mock = reading_and_touching();
        let site = Site::new(&mock);
        site.write(".claude/settings.json", settings.to_string());
        assert_named(&site, &assert_both_refused(&site, &[BYPASS, "Go"]), named);
    }
}

#[test]
fn so_is_one_in_config_toml_or_a_flag() {
    let mock = reading_and_touching();
    let site = Site::new(&mock);
    site.config("[permissions]\ndeny = ['Read(\"secret.txt\")']");
    let run = assert_both_refused(&site, &[BYPASS, "--deny", "Bash(touch: *)", "Go"]);
    assert_named(&site, &run, "write `Read(secret.txt)`");
    assert_has(&run.stdout, "--deny:1: error: the deny rule `Bash(touch: *)`");
}

#[test]
fn a_slip_never_widens_an_allow() {
    let mock = Mock::running(&["touch a"]);
    let site = Site::new(&mock);
    let settings = json!({"permissions": {"Allow": ["Bash"], "allow": ["Bash(touch: *)"]}});
    site.write(site.home.join(".claude/settings.json"), settings.to_string());
    let run = site.run(&["Go"]);
    assert_named(&site, &run, "so it allows nothing");
    assert_named(&site, &run, "the allow rule `Bash(touch: *)`");
    assert!(!site.exists("a"));
}

#[test]
fn what_cannot_be_honoured_is_named_and_sound_settings_are_quiet() {
    let mock = Mock::new(|_| Reply::text("End."));
    let site = Site::new(&mock);
    let deny = ["NotebookEdit", "Agent(general-purpose)", "mcp__elsewhere", "Read(./.env.*)"];
    let permissions =
        json!({"deny": deny, "defaultMode": "acceptEdits", "additionalDirectories": ["a"]});
    let sound = json!({"$schema": "s", "env": {"DENY": "1"}, "permissions": permissions});
    site.write(".claude/settings.json", sound.to_string()).write("a/file", "");
    assert_eq!(site.run(&["--trust", "Go"]).all("notice"), [""; 0]);
    let permissions = json!({"deny": ["TerminalRun(rm)", "Agent(explorer)"], "never": ["Bash"]});
    let odd = json!({"permissions": permissions, "sandbox": {"enabled": true}});
    let run = site.write(".claude/settings.json", odd.to_string()).run(&["Go"]);
    for named in ["names no tool", "did you mean `explore`?", "`permissions.never`", "`sandbox`"] {
        assert_named(&site, &run, named);
    }
}

#[test]
fn a_type_is_denied_under_its_other_name() {
    let mock = Mock::replying([Reply::task("general-purpose", "Job"), Reply::text("End.")]);
    let run = Site::new(&mock).run(&["--deny", "Agent(general-purpose)", "Go"]);
    assert_has(run.outputs("main")[0], "denies this");
}

#[test]
fn opencodes_patterns_deny_and_ask() {
    let mock = Mock::running(&["touch a", "mkdir b", "echo c >c"]);
    let site = Site::new(&mock);
    let bash = json!({"*": "allow", "touch *": "deny", "mkdir *": "ask"});
    site.write(".opencode/agent/it.md", format!("---\npermission:\n  bash: {bash}\n---\nWork."));
    site.run(&[BYPASS, "--agent", "it", "Job"]);
    assert_eq!(["a", "b", "c"].map(|path| site.exists(path)), [false, false, true]);
}
