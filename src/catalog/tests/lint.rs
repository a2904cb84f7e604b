//! For each rule, a file that trips it and a near miss that does not.

use std::path::Path;

use super::Site;
use crate::catalog::{Finding, Severity, lint};

const AGENT: &str = ".claude/agents/it.md";
const SKILL: &str = ".claude/skills/it/SKILL.md";
const TASK: &str = "Review the changes on this branch.";
const OUTPUT: &str = "## Output format\nA table of findings.";
const ERRORS: &str = "## Errors\nAsk nothing, and go on.";
const TLDR: &str = "End with a TL;DR.";

fn findings(files: &[(&str, &str)]) -> Vec<Finding> {
    lint(&Site::with(files).paths, &[]).unwrap().findings
}

#[track_caller]
fn check(rule: &str, name: &str, trips: &str, near_miss: &str) -> Finding {
    let found = findings(&[(name, trips)]);
    assert_eq!(found.iter().map(|it| it.rule).collect::<Vec<_>>(), [rule], "{trips}");
    assert_eq!(findings(&[(name, near_miss)]), [], "{near_miss}");
    found[0].clone()
}

#[track_caller]
fn check_guess(rule: &str, name: &str, trips: &str, near_miss: &str) -> usize {
    let finding = check(rule, name, trips, near_miss);
    assert!(finding.severity == Severity::Warning && finding.message.contains("a guess"));
    finding.line
}

fn file(keys: &str, body: &str) -> String {
    format!("---\ndescription: d\n{keys}\n---\n{body}\n")
}

fn fork_of(parts: &[&str]) -> String {
    file("context: fork", &parts.join("\n\n"))
}

fn fork_saying(line: &str) -> String {
    fork_of(&[TASK, line, OUTPUT, ERRORS, TLDR])
}

fn fork_with(key: &str) -> String {
    fork_saying("").replace("context:", &format!("{key}\ncontext:"))
}

#[test]
fn fork_asks_user() {
    let listed = check(
        "fork-asks-user",
        SKILL,
        &fork_with("allowed-tools: Read, AskUserQuestion"),
        &fork_with("allowed-tools: Read"),
    );
    assert_eq!((listed.severity, listed.line), (Severity::Error, 3));
    for (trips, miss) in [
        ("Use AskUserQuestion to pick a branch.", "Do NOT use AskUserQuestion."),
        ("If it is not clear, ask the user.", "If it is unclear, never ask the user."),
        ("Call the `question` tool first.", "The `question` tool is not available."),
        ("## Do\n- ask the user", "## Don't\n- ask the user"),
    ] {
        assert!(check_guess("fork-asks-user", SKILL, &fork_saying(trips), &fork_saying(miss)) >= 7);
    }
    assert_eq!(findings(&[(SKILL, &file("", "Ask the user."))]), []);
}

#[test]
fn fork_no_task() {
    let with = |start: &str| fork_of(&[start, OUTPUT, ERRORS, TLDR]);
    let guidelines = "# API conventions\n1. Use plural nouns.\n2. Names should be short.\n- Write clear messages.";
    check_guess(
        "fork-no-task",
        SKILL,
        &with(guidelines),
        &with(&format!("{guidelines}\n\nApply these to $ARGUMENTS.")),
    );
    check_guess(
        "fork-no-task",
        SKILL,
        &with("Prefer small functions."),
        &with("# Weekly report\nList the commits of this week."),
    );
}

#[test]
fn fork_no_output_format() {
    let miss = fork_of(&[TASK, "Return them as JSON.", ERRORS, TLDR]);
    check_guess("fork-no-output-format", SKILL, &fork_of(&[TASK, ERRORS, TLDR]), &miss);
}

#[test]
fn fork_no_error_handling() {
    let with = |line| fork_of(&[TASK, line, OUTPUT, TLDR]);
    check_guess(
        "fork-no-error-handling",
        SKILL,
        &with("Look for errors in the code."),
        &with("If a command fails, report it and go on."),
    );
}

#[test]
fn fork_no_tldr() {
    let with = |line| fork_of(&[TASK, OUTPUT, ERRORS, line]);
    check_guess("fork-no-tldr", SKILL, &with("Be brief."), &with("Finish with a tldr."));
}

#[test]
fn nested_delegation() {
    let rule = "nested-delegation";
    check(rule, SKILL, &fork_with("allowed-tools: Task"), &fork_with("allowed-tools: Grep"));
    check_guess(
        rule,
        SKILL,
        &fork_saying("Spawn three explore subagents."),
        &fork_saying("Do this without the Task tool."),
    );
    let with = |body| file("tools: Read, Task", body);
    check_guess(rule, AGENT, &with("You review SQL."), &with("Delegate each file to a reviewer."));
}

#[test]
fn orchestrator_no_task() {
    let body = "You lead.\nDelegate each part to a specialist.";
    let line = check_guess(
        "orchestrator-no-task",
        AGENT,
        &file("tools: Read", body),
        &file("tools: Read, Agent", body),
    );
    assert_eq!(line, 6);
    assert_eq!(findings(&[(AGENT, &file("tools: Read", "Never delegate to other agents."))]), []);
}

#[test]
fn hook_order() {
    let hooks = |first: &str, matcher: &str, second: &str| {
        let group = |matcher, command| serde_json::json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
        format!(
            "{:#}",
            serde_json::json!({"hooks": {"PostToolUse": [group("Write", first), group(matcher, second)]}})
        )
    };
    let (name, trips) =
        (".outrider/hooks.json", hooks("date >./stamp.txt", "Write|Edit", "cat stamp.txt"));
    check_guess(
        "hook-order",
        name,
        &trips,
        &hooks("cat stamp.txt 2>/dev/null", "Write", "wc stamp.txt 2>/dev/null"),
    );
    check_guess("hook-order", name, &trips, &hooks("date >stamp.txt", "Bash", "cat stamp.txt"));
    let in_scripts = [
        (name, &*hooks("./a.sh", "*", "sh b.sh")),
        ("a.sh", "ls | tee \"$CLAUDE_PROJECT_DIR/list\""),
        ("b.sh", "wc <list"),
    ];
    assert_eq!(findings(&in_scripts)[0].rule, "hook-order");
}

#[test]
fn bypass_without_hooks() {
    let (rule, mode) = ("bypass-without-hooks", "permissionMode: bypassPermissions");
    check(
        rule,
        AGENT,
        &file(mode, "x"),
        &file(&format!("{mode}\nhooks:\n  PreToolUse:\n    - command: guard"), "x"),
    );
    let settings = "[permissions]\nmode = \"bypassPermissions\"";
    assert_eq!(
        check(rule, ".outrider/config.toml", settings, "[permissions]\nmode = \"acceptEdits\"")
            .line,
        2
    );
    assert_eq!(
        findings(&[
            (".outrider/config.toml", settings),
            ("~/config/hooks.json", r#"{"PreToolUse": ["guard"]}"#)
        ]),
        []
    );
}

#[test]
fn background_unapproved() {
    let trips = file("background: true\ntools: Read, Write", "x");
    check(
        "background-unapproved",
        AGENT,
        &trips,
        &file("background: true\ntools: Read\nshell: read-only", "x"),
    );
    assert_eq!(
        findings(&[
            (AGENT, &trips),
            (".outrider/config.toml", "[permissions]\nallow = [\"Edit(docs/**)\"]")
        ]),
        []
    );
}

#[test]
fn needless_worktree() {
    let with = |tools| file(&format!("isolation: worktree\ntools: {tools}"), "x");
    check("needless-worktree", AGENT, &with("Read"), &with("Read, Edit"));
    check(
        "needless-worktree",
        SKILL,
        &fork_with("isolation: worktree"),
        &fork_with("isolation: default"),
    );
}

#[test]
fn syntax_and_unknown_names() {
    let agent = |rule, trips, miss| check(rule, AGENT, &file(trips, "x"), &file(miss, "x")).line;
    assert_eq!(agent("yaml", "name: a: b", "name: 'a: b'"), 3);
    assert_eq!(agent("unknown-tool", "tools: Raed", "tools: read"), 3);
    agent("unknown-model", "model: sonet", "model: claude-sonnet-4-5");
    agent("unknown-model", "model: nowhere/x", "model: ollama/x");
    agent("unknown-agent", "tools: Agent(explorer)", "tools: Agent(Explore)");
    agent("unknown-skill", "skills: [absent]", "skills: []");
    check(
        "unknown-agent",
        SKILL,
        &fork_with("agent: nobody"),
        &fork_with("agent: general-purpose"),
    );
    assert_eq!(
        check("syntax", ".outrider/config.toml", "[limits]\nparalel = 2", "[limits]\nparallel = 2")
            .line,
        2
    );
    check(
        "unknown-tool",
        SKILL,
        &fork_with("allowed-tools: Raed"),
        &fork_with("allowed-tools: TodoWrite"),
    );
    let deny = |rule| format!(r#"{{"permissions": {{"deny": ["{rule}"]}}}}"#);
    check("bad-rule", ".claude/settings.json", &deny("Bash(rm:*"), &deny("Bash(rm:*)"));
    check("bad-rule", ".claude/settings.json", &deny("Shell(rm:*)"), &deny("mcp__db"));
}

#[test]
fn named_files_and_folders_are_checked_alone() {
    let site = Site::with(&[
        (AGENT, &file("tools: Raed", "x")),
        ("pack/loose.md", &fork_of(&[TASK, OUTPUT, ERRORS])),
        ("pack/notes.md", "Just notes."),
        ("pack/agents/a.md", &file("model: sonet", "x")),
    ]);
    let rules = |target: &str| {
        let report = lint(&site.paths, &[site.paths.project.join(target)]);
        report.map(|report| report.findings.iter().map(|it| it.rule).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(rules("pack").unwrap(), "unknown-model fork-no-tldr");
    assert_eq!(rules("pack/loose.md").unwrap(), "fork-no-tldr");
    assert_eq!(rules(".").unwrap(), "unknown-tool unknown-model fork-no-tldr");
    assert!(rules("absent").unwrap_err().to_string().starts_with("cannot open"));
}

#[test]
fn the_examples_pass() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples");
    let report = lint(&Site::with(&[]).paths, &[examples]).unwrap();
    assert_eq!((report.files, report.findings), (2, vec![]));
}
