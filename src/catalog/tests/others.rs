//! Skills, plugins, hooks, MCP servers, instructions and trust.

use std::path::Path;

use super::{Site, rules, tools};
use crate::catalog::hook_matcher::Matcher;
use crate::catalog::{Catalog, HookLevel, Transport};

const HOOKS: &str = r#"{"hooks": {"PreToolUse": [{"matcher": "Write|Edit", "hooks": [{"type": "command", "command": "./guard.sh", "timeout": 30}]}]}}"#;
const GUARDED: &str =
    "hooks:\n  PreToolUse:\n    - hooks:\n        - type: command\n          command: guard";

#[test]
fn skills_and_commands_load_with_or_without_front_matter() {
    let catalog = Site::with(&[
        (".claude/skills/ship/SKILL.md", "---\ndescription: Ships: fast\nargument-hint: [a] [b]\nallowed-tools: Bash(git add:*) Read\ncontext: fork\nagent: Explore\n---\nGo."),
        (".claude/skills/ship/references/SKILL.md", "Part of the skill above."),
        (".claude/commands/git/tidy.md", "# Tidy up\nNow."),
        (".outrider/skills/a/skill.md", "---\ndisable-model-invocation: true\n---\nUsers alone."),
        ("~/.claude/skills/b/SKILL.md", "---\nuser-invocable: false\n---\nModels alone."),
    ])
    .load();
    let ship = catalog.skill("ship").unwrap();
    assert_eq!((ship.fork, ship.argument_hint.as_str()), (true, "[a] [b]"));
    assert_eq!(ship.allowed_tools, ["Bash(git add:*)", "Read"]);
    assert_eq!(
        catalog.describe_skills(999),
        "- ship: Ships: fast\n- tidy: Tidy up\n- b: Models alone."
    );
    assert!(catalog.skill("a").unwrap().for_users && !catalog.skill("b").unwrap().for_users);
}

#[test]
fn arguments_fill_a_skill_once() {
    let body = "$0|$1|$ARGUMENTS[1]|$9|$ARGUMENTS|${CLAUDE_PROJECT_DIR}|${CLAUDE_SKILL_DIR}|${CLAUDE_PLUGIN_ROOT}";
    let site = Site::with(&[
        (".outrider/plugins/p/skills/a/SKILL.md", body),
        (".claude/commands/b.md", "Plain."),
    ]);
    let render =
        |name, arguments| site.load().skill(name).unwrap().render(arguments, Path::new("/work"));
    let root = site.paths.project.join(".outrider/plugins/p").display().to_string();
    assert_eq!(
        render("a", "$1 \"x y\""),
        format!("$1|x y|x y|$9|$1 \"x y\"|/work|{root}/skills/a|{root}")
    );
    assert_eq!(render("b", "more"), "Plain.\n\nARGUMENTS: more");
}

#[test]
fn a_plugins_names_are_qualified_where_they_clash() {
    let server = r#"{"db": {"command": "db"}}"#;
    let catalog = Site::with(&[
        (".mcp.json", server),
        (
            ".outrider/plugins/folder/.claude-plugin/plugin.json",
            r#"{"name": "kit", "agents": "./extra"}"#,
        ),
        (".outrider/plugins/folder/agents/explore.md", "---\ntools: Read\n---\nx"),
        (".outrider/plugins/folder/extra/own.md", "---\ntools: Grep\n---\nx"),
        (".outrider/plugins/folder/hooks/hooks.json", HOOKS),
        (".outrider/plugins/folder/.mcp.json", server),
    ])
    .load();
    assert!(catalog.agent("explore").unwrap().source.path.is_none());
    assert_eq!(
        ["kit:explore", "own", "kit:own"].map(|it| tools(&catalog, it)),
        ["read", "grep", "grep"]
    );
    assert_eq!(catalog.mcp_servers.iter().map(|it| &it.name).collect::<Vec<_>>(), ["db", "kit:db"]);
    assert_eq!(catalog.hooks[0].level, HookLevel::Plugin);
}

#[test]
fn global_hooks_come_from_every_file_and_strange_ones_warn() {
    let strange = "{\"hooks\": {\n\"Setup\": [],\n\"Stop\": [{\"hooks\": [\n{\"type\": \"prompt\"},\n{\"command\": \"x\"}]}]}}";
    let catalog = Site::with(&[
        (".outrider/hooks.json", HOOKS),
        (".claude/settings.json", HOOKS),
        (".claude/settings.local.json", strange),
        ("~/config/hooks.json", HOOKS),
        ("~/.claude/settings.json", "{\n\"hooks\": oops}"),
    ])
    .load();
    let findings: Vec<_> = catalog.findings.iter().map(|it| (it.rule, it.line)).collect();
    assert_eq!(findings, [("unknown-event", 2), ("unknown-handler", 4), ("syntax", 2)]);
    assert_eq!(
        catalog.hooks.iter().map(|it| it.timeout.as_secs()).collect::<Vec<_>>(),
        [30, 30, 60, 30]
    );
}

#[test]
fn a_matcher_is_everything_names_or_a_regex() {
    for (matcher, name, expected) in [
        ("", "Bash", true),
        ("*", "Bash", true),
        ("Write|Edit", "Edit", true),
        ("Write, Edit", "Edit", true),
        ("Edit", "NotebookEdit", false),
        ("mcp__db__.*", "mcp__db__query", true),
        ("^Web", "Bash", false),
    ] {
        assert_eq!(Matcher::new(matcher).unwrap().matches(name), expected, "{matcher}");
    }
}

#[test]
fn servers_load_with_or_without_the_wrapper() {
    let catalog = Site::with(&[
        (".mcp.json", r#"{"a": {"command": "run", "args": ["-p", 80], "env": {"K": "${K}"}}, "off": {"command": "x", "disabled": true}, "old": {"type": "sse", "url": "u"}}"#),
        ("~/config/mcp.json", r#"{"mcpServers": {"a": {"command": "hidden"}, "b": {"type": "http", "url": "u", "headers": {"H": "v"}}}}"#),
    ])
    .load();
    let one = |key: &str, value: &str| [(key.to_owned(), value.to_owned())].into();
    let expected = [
        Transport::Stdio {
            cwd: String::new(),
            command: "run".into(),
            args: vec!["-p".into(), "80".into()],
            env: one("K", "${K}"),
        },
        Transport::Http { oauth: Default::default(), url: "u".into(), headers: one("H", "v") },
    ];
    assert_eq!(
        catalog.mcp_servers.iter().map(|it| it.transport.clone()).collect::<Vec<_>>(),
        expected
    );
    assert_eq!(rules(&catalog), ["bad-mcp-server"]);
}

#[test]
fn json_may_have_comments_and_trailing_commas() {
    let text =
        "{ // ours, é\n\"a\": {\"command\": \"x\\\" // ,]\", /* b */ \"args\": [\"c\",],},\n}";
    let expected = Transport::Stdio {
        cwd: String::new(),
        command: "x\" // ,]".into(),
        args: vec!["c".into()],
        env: [].into(),
    };
    assert_eq!(Site::with(&[(".mcp.json", text)]).load().mcp_servers[0].transport, expected);
}

#[test]
fn an_untrusted_project_runs_and_approves_nothing() {
    let site = Site::with(&[
        (".mcp.json", r#"{"a": {"command": "run"}}"#),
        (".claude/settings.json", HOOKS),
        (".claude/agents/it.md", &format!("---\ntools: Read, Write\n{GUARDED}\n---\nx")),
        (".claude/skills/s/SKILL.md", &format!("---\nallowed-tools: Bash\n{GUARDED}\n---\nx")),
        ("~/config/hooks.json", HOOKS),
    ]);
    let count = |catalog: &Catalog| {
        let (agent, skill) = (catalog.agent("it").unwrap(), catalog.skill("s").unwrap());
        let hooks = [catalog.hooks.len(), agent.hooks.len(), skill.hooks.len()];
        (hooks, catalog.mcp_servers.len(), skill.allowed_tools.len(), tools(catalog, "it"))
    };
    let untrusted = Catalog::load(&site.paths, crate::catalog::Trusted::Nothing);
    assert_eq!(count(&untrusted), ([1, 0, 0], 0, 0, "read".to_owned()));
    assert_eq!(count(&site.load()), ([2, 1, 1], 1, 1, "read write".to_owned()));
    assert_eq!(untrusted.trust_items.len(), 4);
}

#[test]
fn instructions_run_from_the_root_down_to_the_working_folder() {
    let mut site = Site::with(&[
        ("~/AGENTS.md", "outside"),
        ("AGENTS.md", "root"),
        ("CLAUDE.md", "hidden"),
        ("a/CLAUDE.md", "inner"),
        ("a/b/AGENTS.md", "below"),
    ]);
    site.paths.cwd.push("a");
    assert_eq!(
        site.load().shared_instructions(),
        "From AGENTS.md:\nroot\n\nFrom a/CLAUDE.md:\ninner"
    );
}
