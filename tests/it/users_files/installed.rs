//! Plugins and servers that were installed for Claude Code and Codex.

use super::*;

fn server(site: &Site) -> Value {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/support/mcp_server.py");
    json!({"command": "python3", "args": [script, site.home.join("started")], "env": {"GREETING": "zebra"}})
}

fn servers_of(request: &Request) -> String {
    let mut names: Vec<_> = request
        .tools
        .iter()
        .filter_map(|it| it.strip_prefix("mcp__")?.strip_suffix("__look"))
        .collect();
    names.sort();
    names.join(" ")
}

fn installed(mock: &Mock) -> Site {
    let (site, root) = (Site::new(mock), "../home/.claude/plugins/cache/shop/kit/1.0");
    let entry =
        |scope: Value| json!([{"installPath": site.project.join(root), "projectPath": scope}]);
    let plugins = json!({"kit@shop": entry(Value::Null), "off@shop": entry(Value::Null), "far@shop": entry("/elsewhere".into())});
    site.write(
        "../home/.claude/plugins/installed_plugins.json",
        json!({"version": 2, "plugins": plugins}).to_string(),
    );
    site.write(
        "../home/.claude/settings.json",
        r#"{"enabledPlugins": {"kit@shop": true, "off@shop": false, "far@shop": true}}"#,
    );
    site.write(format!("{root}/commands/go.md"), "Title\n\nMARK-plugin")
        .write(format!("{root}/.lsp.json"), "{}");
    site.write(format!("{root}/hooks/hooks.json"), logging(&["Stop"], "log").to_string());
    site.write(format!("{root}/.mcp.json"), json!({"db": server(&site)}).to_string());
    let here =
        json!({"mcpServers": {"local": server(&site)}, "disabledMcpjsonServers": ["unwanted"]});
    let all = json!({"user": server(&site), "itself": {"command": "/bin/outrider", "args": ["mcp", "serve"]}});
    let projects = Value::from_iter([
        (site.project.to_str().unwrap(), here),
        ("/elsewhere", json!({"mcpServers": {"far": server(&site)}})),
    ]);
    site.write(
        "../home/.claude.json",
        json!({"mcpServers": all, "projects": projects, "history": "x".repeat(5 << 20)})
            .to_string(),
    );
    let mut codex = server(&site);
    codex["disabled_tools"] = json!(["change"]);
    site.write(
        "../home/.codex/config.toml",
        toml::to_string(&json!({"mcp_servers": {"codex": codex}})).unwrap(),
    );
    site.write(".mcp.json", json!({"unwanted": server(&site)}).to_string());
    site
}

#[test]
fn they_start_only_after_one_yes_that_holds_in_every_session() {
    let mock = hello();
    let site = installed(&mock);
    let said = notices(&site.run(&["/kit:go"]));
    ["off without your yes", "`.lsp.json` has no effect", "not installed: far@shop"]
        .into_iter()
        .for_each(|it| assert_has(&said, it));
    assert_eq!(marks(&mock.requests()[0].text()), ["plugin"]);
    assert!(!site.exists("../home/started") && !site.exists("../home/log"));
    assert_has(site.outrider(&["mcp", "list"]).stdout, ".codex/config.toml; off without your yes");

    let screen = site.screen(&[]);
    screen
        .wait_for("another tool")
        .press("ctrl+o")
        .wait_for("servers run unconfined")
        .press("y")
        .wait_gone("servers run unconfined");
    let run = site.run(&["Go"]);
    let request = mock.requests().pop().unwrap();
    assert_eq!(servers_of(&request), "codex local plugin_kit_db user", "{run:?}");
    assert!(!request.has_tool("mcp__codex__change") && site.logged("log").len() == 1);
    assert_lacks(site.outrider(&["mcp", "list"]).stdout + &screen.raw(), "zebra");
}

#[test]
fn a_no_is_not_asked_again() {
    let mock = hello();
    let site = installed(&mock);
    site.screen(&[])
        .wait_for("another tool")
        .press("ctrl+o")
        .wait_for("servers run unconfined")
        .press("n")
        .wait_gone("servers run unconfined");
    assert_lacks(notices(&site.run(&["Go"])), "your yes");
    assert_eq!(servers_of(&mock.requests()[0]), "");
}

#[test]
fn a_plugin_of_outriders_own_answers_to_both_its_names() {
    let mock = Mock::calling([("mcp__db__look", json!({})), ("mcp__db__change", json!({}))]);
    let site = Site::new(&mock);
    site.write("../data/plugins/kit/.mcp.json", json!({"db": server(&site)}).to_string());
    let guard = json!({"PreToolUse": [{"matcher": "mcp__plugin_kit_db__change", "command": "echo guarded >&2; exit 2"}]});
    site.write("../data/plugins/kit/hooks/hooks.json", guard.to_string());
    let run = site.run(&["--allow=mcp__plugin_kit_db", "Go"]);
    let [looked, changed] = run.results("main");
    assert!(looked.starts_with("look") && changed.contains("guarded"), "{run:?}");
}
