use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Site, rules, tools};
use crate::catalog::Catalog;
use crate::protocol::{Access, Mode};

const FILE: &str = ".claude/agents/it.md";

fn load(front_matter: &str) -> Catalog {
    Site::with(&[(FILE, &format!("---\n{front_matter}\n---\nDo it.\n"))]).load()
}

#[test]
fn the_built_in_types_load_without_a_finding() {
    let catalog = Site::with(&[]).load();
    assert_eq!((catalog.agents().len(), rules(&catalog)), (11, vec![]));
    assert_eq!(catalog.agent("review").unwrap().name, "reviewer");
    assert_eq!(catalog.agent("default").unwrap().name, "general");
    assert!(catalog.agent("explorer").unwrap_err().contains("use one of: explore, "));
}

#[test]
fn tools_are_read_in_every_spelling() {
    for (written, expected, findings) in [
        ("description: d", "all", ""),
        ("tools: []", "", ""),
        ("tools:", "", "bad-value"),
        ("tools: \"\"", "", "bad-value"),
        ("tools: *", "all", "yaml"),
        ("tools: [\"*\"]", "all", ""),
        ("tools: Read, Grep,Glob , LS,", "read list glob grep", ""),
        ("tools: Read Grep", "read grep", ""),
        ("tools: [Read, 'Write']", "read write", ""),
        ("tools:\n  - MultiEdit # also Bash\n  - WebFetch", "edit webfetch", ""),
        ("tools:\n- WebSearch\n- Skill", "websearch skill", ""),
        ("tools:\n\t- Read\n\t- Grep", "read grep", "yaml"),
        ("tools: [Read, Grep", "read grep", "yaml"),
        ("Tools: READ, bash, askuserquestion", "read bash question", ""),
        ("tools: read_file, list_directory, run_command, spawn_agent", "read list bash task", ""),
        ("tools: Agent(a, Bash), Read", "read task", ""),
        ("tools: [Agent(a, Bash, c), Read]", "read task", ""),
        ("tools: Read, NotebookEdit, TodoWrite", "read todo", "unknown-tool"),
        ("tools: ['codebase', 'edit/editFiles', 'runCommands']", "", "unknown-tool"),
        ("tools: all except Bash", "", "unknown-tool"),
        ("tools: Read, Write\ndisallowedTools: Write", "read", ""),
        ("tools: Read, Write, Bash\ndisallowed-tools: [write, bash]", "read", ""),
        ("tools: Read\ntools: Read, Bash", "read", "yaml"),
        ("tools:\n  '*': false\n  read: true", "read", ""),
        ("tools: Read, Write, Bash\npermission:\n  edit: deny", "read bash", ""),
        ("tools:\n  *: false\n  read: true\n  read: true", "read", "yaml"),
        ("description: \u{1b}[31mred\ntools: Read", "read", ""),
        ("tools: 7", "", "bad-value"),
        ("tools: Read, Edit(docs/**)", "read", "bad-value"),
        ("tool: Read", "read", "unknown-key"),
        ("tools: Read, Bash\ndisalowedTools: Bash", "read", "unknown-key"),
        ("tools: Read, Bash\ndenyTools: Bash", "read", "unknown-key"),
        (
            "tools: Read, Bash, Write\ndisallowedTools: Bsah, write_file",
            "read",
            "unknown-tool unknown-tool",
        ),
        ("tools: Read\ndisallowedTools: Terminal", "read", "unknown-tool"),
        ("tools: Read\ndisallowedTools: NotebookEdit", "read", ""),
        ("tools: Read, Write\npermission:\n  wirte: deny", "read", "unknown-tool"),
        ("tools: Read, Write\nreadonly: ture", "read", "bad-value"),
        ("tools: Read, Write\nhook:\n  PreToolUse: [guard]", "read", "bad-hook bad-hook"),
        ("tools: Read, Write\nhooks:\n  PreTollUse: [guard]", "read", "unknown-event bad-hook"),
    ] {
        let catalog = load(&format!("name: it\n{written}"));
        assert_eq!(
            (tools(&catalog, "it").as_str(), rules(&catalog).join(" ").as_str()),
            (expected, findings),
            "{written}"
        );
    }
}

#[test]
fn in_opencodes_map_an_unmentioned_tool_stays_on() {
    let agent = load(
        "mode: subagent\ntools:\n  write: false\n  bash: false\n  read: true\n  docs_*: false",
    );
    let agent = agent.agent("it").unwrap();
    let on = ["write", "bash", "mcp__docs__find", "read", "edit", "grep"]
        .map(|it| agent.allows_tool(it));
    assert_eq!(on, [false, false, false, true, true, true]);
}

#[test]
fn limits_inside_a_tool_are_kept() {
    for list in ["Agent(a, b), Bash(git diff:*)", "[Agent(a, b), Bash(git diff:*)]"] {
        let agent = load(&format!("tools: {list}")).agent("it").unwrap();
        assert_eq!(agent.delegates.as_deref().unwrap(), ["a", "b"]);
        assert_eq!(agent.tools.commands.as_deref().unwrap(), ["git diff:*"]);
    }
    let agent = load("tools: mcp__git__log, mcp__Docs__*, mcp__db").agent("it").unwrap();
    let names =
        ["mcp__git__log", "mcp__docs__find", "mcp__db__query", "mcp__git__push", "mcp__db2__query"];
    assert_eq!(names.map(|it| agent.allows_tool(it)), [true, true, true, false, false]);
}

#[test]
fn a_broken_description_keeps_its_text_and_the_fields_around_it() {
    for description in [
        "Use it when: the build fails",
        "Examples:\n<example>\nContext: a bug\nuser: \"fix it\"\nassistant: \"I will\"\n</example>",
        "Says \"hello\": twice\\nuser: hi",
        "\"an unclosed quote",
        "[beta] does things",
        "one\n---\ntwo: three",
    ] {
        for text in [
            format!("name: it\ndescription: {description}\ntools: Read\nmodel: haiku"),
            format!("name: it\nmodel: haiku\ndescription: {description}\ntools:\n  - Read"),
        ] {
            let catalog = load(&text);
            let agent = catalog.agent("it").unwrap();
            assert_eq!(agent.description, description.replace("\\n", "\n"));
            assert_eq!(
                (tools(&catalog, "it").as_str(), agent.model.as_deref()),
                ("read", Some("haiku"))
            );
            assert_eq!(
                (agent.prompt.as_str(), rules(&catalog)),
                ("Do it.", vec!["yaml"]),
                "{text}"
            );
        }
    }
}

#[test]
fn a_tool_list_inside_a_broken_line_still_limits() {
    for text in [
        r"description: a: b\ntools: Read\nmodel: haiku",
        r#"{"description": "a" b, "tools": ["Read"]}"#,
    ] {
        assert_eq!(tools(&load(text), "it"), "read", "{text}");
    }
}

#[test]
fn a_body_that_speaks_of_tools_stays_the_body() {
    let body = "You review.\n\nTools: use few.\n**Hooks:** none\ntools: Bash\n\n---\n\nThe end.";
    let catalog = Site::with(&[(FILE, &format!("---\ntools: Read\n---\n{body}"))]).load();
    assert_eq!(
        (catalog.agent("it").unwrap().prompt.as_str(), tools(&catalog, "it").as_str()),
        (body, "read")
    );
}

#[test]
fn files_are_read_however_they_were_saved() {
    let clean = "---\nname: it\ndescription: Café\ntools: Read\n---\nDo it.\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("\n\n{clean}"),
        clean.replace("---\n", "---  \n"),
        clean.trim_end().replace('\n', "\\n"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let site = Site::with(&[]);
        site.write(FILE, &bytes);
        let catalog = site.load();
        let agent = catalog.agent("it").unwrap();
        assert_eq!(
            [&agent.description, &agent.prompt, &tools(&catalog, "it")],
            ["Café", "Do it.", "read"]
        );
    }
}

#[test]
fn models_are_words_or_ids() {
    for (written, expected) in [
        ("Haiku", Some("haiku")),
        ("inherit", None),
        ("opus[1m]", Some("opus")),
        ("Claude Sonnet 4.5 (copilot)", Some("sonnet")),
        ("GPT 5 mini", None),
        ("lab/org/Model-7B", Some("lab/org/Model-7B")),
    ] {
        assert_eq!(
            load(&format!("model: {written}")).agent("it").unwrap().model.as_deref(),
            expected
        );
    }
}

#[test]
fn the_other_keys_are_read_and_unknown_ones_ignored() {
    let catalog = load(
        "maxTurns: 7\nbackground: true\nisolation: worktree\neffort: High\nskills: a, b\ncolor: red\nmood: 3\npermissionMode: acceptEdits",
    );
    let it = catalog.agent("it").unwrap();
    assert_eq!((it.max_turns, it.background, it.worktree), (Some(7), true, true));
    assert_eq!((it.effort.as_deref(), it.mode_cap), (Some("high"), Some(Mode::AcceptEdits)));
    assert_eq!((it.skills.join(" ").as_str(), rules(&catalog)), ("a b", vec![]));
}

#[test]
fn access_follows_from_the_tools_and_only_tightens() {
    for (written, access) in [
        ("tools: Read, Grep", Access::ReadOnly),
        ("tools: Read, Bash", Access::Write),
        ("tools: Read\nshell: read-only", Access::ReadOnly),
        ("shell: throwaway", Access::Scratch),
        ("shell: raed-only", Access::ReadOnly),
        ("permissionMode: plan", Access::ReadOnly),
        ("hooks:\n  PreToolUse:\n    - matcher: '('\n      command: guard", Access::ReadOnly),
    ] {
        let agent = load(written).agent("it").unwrap();
        assert_eq!(agent.access, access, "{written}");
        assert!(
            access == Access::Write || !agent.allows_tool("write") && !agent.allows_tool("edit")
        );
    }
}

#[test]
fn the_first_definition_of_a_name_wins() {
    let file = |name: &str, says: &str| format!("---\nname: {name}\ndescription: {says}\n---\nx");
    let catalog = Site::with(&[
        (".outrider/agents/deep/down/a.md", &file("CodeReviewer", "project")),
        (".claude/agents/b.md", &file("CodeReviewer", "twin")),
        (".claude/agents/README.md", "# Our agents\n"),
        (".opencode/agent/explore.md", "---\ndescription: ours\n---\nx"),
        (".opencode/agents/more.md", "---\ndescription: plural\n---\nx"),
        ("~/.claude/agents/c.md", &file("CodeReviewer", "user")),
        ("~/config/agents/mine.md", &file("mine", "config")),
    ])
    .load();
    let says = ["code-reviewer", "explore", "more", "mine"]
        .map(|it| catalog.agent(it).unwrap().description.clone());
    assert_eq!(says, ["project", "ours", "plural", "config"]);
    assert_eq!((catalog.agents().len(), rules(&catalog)), (14, vec!["duplicate-name"]));
}

#[test]
fn a_bad_file_is_named_and_stops_no_other() {
    let site = Site::with(&[
        (".claude/agents/a.md", "\n---\nname: a\ntools: Read\nNo fence follows."),
        (".claude/agents/b.md", "\0\0\0"),
        (".claude/agents/c.md", "Just notes."),
        (FILE, "---\ntools: Read\n---\nx"),
    ]);
    std::os::unix::fs::symlink(".", site.paths.project.join(".claude/agents/circle")).unwrap();
    let catalog = site.load();
    assert_eq!(
        (catalog.agents().len(), rules(&catalog)),
        (12, vec!["syntax", "unreadable", "no-front-matter"])
    );
    assert!(catalog.findings[0].to_string().contains("a.md:2: error: the front matter never ends"));
}

#[test]
fn absurd_files_are_refused_with_their_limit() {
    let many = |line: &str, times: usize| {
        (0..times).map(|n| line.replace('N', &n.to_string())).collect::<String>()
    };
    let catalog = Site::with(&[
        (".mcp.json", &format!("{{{}}}", many("\"sN\": {},", 100_000))),
        (".outrider/hooks.json", &format!("{{\"Stop\": [{}]}}", many("\"N\",", 100_000))),
        (FILE, &format!("---\n{}---\nx", many("kN: 1\n", 100_000))),
    ])
    .load();
    let limits = ["200 servers", "500 hooks", "10000 lines"];
    assert!(catalog.findings.iter().zip(limits).all(|(it, limit)| it.message.contains(limit)));
    assert_eq!(catalog.findings.len(), 3);
}

#[test]
fn hundreds_of_types_take_bounded_room_and_can_all_be_found() {
    let site = Site::with(&[]);
    for n in 0..600 {
        let text = format!("---\ndescription: Knows topic{n}x. {}\n---\nx", "More. ".repeat(50));
        site.write(&format!(".claude/agents/expert-{n}.md"), text);
    }
    let catalog = site.load();
    let (built_in, listing) =
        (Site::with(&[]).load().describe_agents(0), catalog.describe_agents(2000));
    assert!(listing.starts_with(&built_in) && listing.len() <= built_in.len() + 2001);
    assert!(catalog.agent("topic599x").unwrap_err().contains("- expert-599: Knows topic599x."));
}

#[test]
fn a_change_on_disk_is_noticed() {
    let site = Site::with(&[]);
    for (name, text) in [(FILE, "---\n---\na"), (FILE, "---\n---\nab"), (".mcp.json", "{}")] {
        let catalog = site.load();
        assert!(!catalog.is_stale());
        site.write(name, text);
        assert!(catalog.is_stale());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_description_widens_the_tools(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "a", ": ", "\n", "  ", "\"", "'", "[", "]", "{", "|", ">", "#", "- ", "*", "&x", "\t", "user:", "é", "\\n", "Bash",
        ]), 0..12),
        tools_first in any::<bool>(),
    ) {
        let mut fields = [format!("description: {}", pieces.concat()), "tools: Read".to_owned()];
        fields.rotate_left(usize::from(tools_first));
        let granted = tools(&load(&format!("name: it\n{}\nmodel: 'x'", fields.join("\n"))), "it");
        prop_assert_eq!(granted, "read");
    }
}
