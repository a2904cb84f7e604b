//! The built-in agent types, and those that users' files define.

use crate::support::*;

const SEARCH: &str = "read list glob grep";
const GIT: &str = "git_status git_diff git_log";
const WEB: &str = "webfetch websearch codesearch";

fn site(mock: &Mock) -> Site {
    let site = Site::new(mock);
    site.config("[models]\nfast = 'mock/fast'\nsmart = 'mock/smart'");
    site
}

fn sorted<'a>(tools: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut tools: Vec<_> = tools.into_iter().flat_map(str::split_whitespace).collect();
    tools.sort_unstable();
    tools
}

fn tools_of(request: &Request) -> Vec<&str> {
    sorted(request.tools.iter().map(String::as_str))
}

/// The parent launches these types at once, each on `Job of TYPE.`.
fn launching(types: Vec<&'static str>) -> Mock {
    Mock::new(move |r| match (r.opens_with("Job of"), r.step()) {
        (true, _) => Reply::digest("Done."),
        (false, 0) => {
            types.iter().fold(Reply::new(), |all, it| all.and_task(it, &format!("Job of {it}.")))
        }
        _ => Reply::text("End."),
    })
}

#[test]
fn each_built_in_type_has_exactly_its_tools_and_its_model() {
    let rest = "write edit bash memory_store memory_search manual task todo";
    let rows: [(&str, &[&str], &str); 13] = [
        ("explore", &[GIT, "bash"], "fast"),
        ("architect", &[GIT, "bash"], "smart"),
        ("plan", &["memory_search"], "smart"),
        ("reviewer", &[GIT, "bash"], "smart"),
        ("review", &[GIT, "bash"], "smart"),
        ("security-reviewer", &[GIT, "bash"], "smart"),
        ("researcher", &[WEB, "bash"], "smart"),
        ("guide", &[WEB, "manual"], "fast"),
        ("task", &["bash"], "fast"),
        ("tdd-guide", &["write edit bash todo"], "m"),
        ("build-fixer", &["write edit bash todo"], "m"),
        ("general", &[GIT, WEB, rest], "m"),
        ("default", &[GIT, WEB, rest], "m"),
    ];
    let mock = launching(rows.iter().map(|row| row.0).collect());
    site(&mock).run(&["Go"]).exits(0);
    for (name, tools, model) in rows {
        let request = &mock.requests_of(&format!("Job of {name}."))[0];
        let has_bash = tools.iter().any(|tools| tools.contains("bash"));
        let following = if has_bash { "background_output background_cancel" } else { "" };
        let expected = sorted(tools.iter().copied().chain([SEARCH, "question", following]));
        assert_eq!((tools_of(request), request.model.as_str()), (expected, model), "{name}");
    }
}

#[test]
fn first_requests_are_small_in_every_dialect() {
    for dialect in Dialect::ALL {
        let mock = Mock::speaking(dialect, |r| match r.number {
            _ if r.opens_with("Where") => Reply::digest("Done."),
            _ if r.step() == 0 => Reply::task("explore", "Where do tokens expire?"),
            _ => Reply::text("End."),
        });
        site(&mock).run(&["Go"]).exits(0);
        let [parent, explore] = [0, 1].map(|at| mock.requests()[at].raw.len());
        println!("{dialect:?}: the parent's has {parent} bytes, an explore's {explore}");
        assert!(parent < 12_000 && explore < 6_000);
    }
}

#[test]
fn hundreds_of_files_add_a_bounded_amount_and_each_can_be_launched() {
    let mock = launching(vec!["expert-499", "topic321x"]);
    let site = site(&mock);
    for n in 0..500 {
        let about = format!("Knows topic{n}x. {}", "More. ".repeat(80));
        site.write(
            format!(".claude/agents/expert-{n}.md"),
            format!("---\ndescription: {about}\n---\nI am {n}."),
        );
        site.write(format!(".claude/commands/skill-{n}.md"), &about);
    }
    let run = site.run(&["Go"]);
    assert!(mock.requests()[0].raw.len() < 24_000);
    assert_has(&mock.requests_of("Job of expert-499")[0].system, "I am 499.");
    assert_has(run.outputs("main").join("\n"), "- expert-321: Knows topic321x.");
}

#[test]
fn a_file_sets_its_agents_tools_model_turns_skills_and_background() {
    let mock = Mock::new(|r| match (r.opens_with("Job"), r.step()) {
        (true, step) => Reply::call("grep", json!({"pattern": format!("x{step}")})),
        (false, 0) => Reply::task("Finder", "Job"),
        _ => Reply::text("End."),
    });
    let site = site(&mock);
    let keys = "name: Finder\ndescription: Use when: lost\ntools: Read, Grep\nmodel: haiku\nmaxTurns: 2\nskills: style\nbackground: true";
    site.write(".claude/agents/it.md", format!("---\n{keys}\n---\nYou find things."))
        .write(".claude/skills/style/SKILL.md", "Style\n\nWrite tersely.")
        .write(".claude/agents/bad.md", "---\nname: bad\n");
    let run = site.run(&["Go"]);
    assert_has(&mock.requests()[0].raw, "Finder: Use when: lost");
    let requests = mock.requests_of("Job");
    assert_eq!(
        (tools_of(&requests[0]), requests[0].model.as_str(), requests.len()),
        (vec!["grep", "read"], "fast", 3)
    );
    assert_has(&requests[0].system, "You find things.");
    assert_has(&requests[0].system, "Write tersely.");
    assert_eq!(run.like(&json!({"type": "agent_started", "agent": "a1"}))[0]["background"], true);
    assert_has(&run.stdout, "bad.md:1: error: the front matter never ends");
}

#[test]
fn a_changed_file_applies_to_the_next_launch_alone() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match (r.opens_with("Job"), r.step()) {
        (true, 0) => Reply::call("read", json!({"path": "README.md"})).hold(&held),
        (true, _) => Reply::digest("Done."),
        (false, 0) => Reply::task("it", "Job one"),
        (false, 1) => Reply::task("it", "Job two"),
        _ => Reply::text("End."),
    });
    let site = site(&mock);
    let running =
        site.write(".claude/agents/it.md", "---\ntools: Read\n---\nThe old prompt.").start(&["Go"]);
    gate.wait_for(1);
    site.write(".claude/agents/it.md", "---\ntools: Grep\n---\nThe new prompt.");
    site.write(".claude/agents/more.md", "---\ndescription: Just arrived.\n---\nWork.");
    gate.open();
    let run = running.finish();
    assert_has(
        mock.requests().last().unwrap().news(),
        "New subagent types:\n- more: Just arrived.",
    );
    assert_has(&mock.requests_of("Job one")[1].system, "The old prompt.");
    assert_has(run.outputs("a1")[0], "# Project");
    assert_has(&mock.requests_of("Job two")[0].system, "The new prompt.");
    assert_has(run.outputs("a2")[0], "not given");
}

#[test]
fn a_bad_file_is_named_on_the_screen_before_anything_is_sent() {
    let mock = Mock::new(|_| Reply::text("Hello."));
    let site = site(&mock);
    let screen = site.write(".claude/agents/bad.md", "---\nname: bad\n").screen(&[]);
    screen
        .wait_for(".claude/agents/bad.md:1: error")
        .send("Hi")
        .wait_for_all(&["Hello.", "bad.md:1"]);
}

#[test]
fn agents_lists_the_types_and_lint_fails_on_an_error_alone() {
    let site = Site::bare();
    site.write(".claude/agents/it.md", "---\ndescription: Mine\ntools: Read, Raed\n---\nWork.");
    let json = |args: &[&str], code| {
        serde_json::from_str::<Value>(&site.outrider(args).exits(code).stdout).unwrap()
    };
    let path = site.project.join(".claude/agents/it.md");
    let expected = json!({"name": "it", "description": "Mine", "tools": ["read"], "read_only": true, "source": path});
    assert_eq!(json(&["agents", "--json"], 0)[0], expected);
    let finding = &json(&["lint", "--json"], 0)[0];
    assert_eq!(
        json!([finding["path"], finding["line"], finding["rule"], finding["severity"]]),
        json!([path, 3, "unknown-tool", "warning"])
    );
    site.write(".mcp.json", "{\n\"a\": }");
    assert_has(&site.outrider(&["lint"]).exits(1).stdout, ".mcp.json:2: error: ");
    assert_has(
        &site.outrider(&["lint", ".claude"]).exits(0).stdout,
        "1 file checked: 0 errors, 1 warning",
    );
    assert_has(&site.outrider(&["lint", "absent"]).exits(2).stderr, "cannot open");
}
