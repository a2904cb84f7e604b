use super::*;

#[test]
fn the_users_and_the_projects_files_arrive_with_their_imports() {
    let mock = hello();
    let site = Site::new(&mock);
    site.write("../home/.claude/CLAUDE.md", "MARK-user @~/shared.md")
        .write("../home/shared.md", "MARK-shared");
    site.write("../home/.codex/AGENTS.md", "MARK-codex")
        .write("../home/.claude/rules/a.md", "MARK-userrule");
    site.write("agents.MD", "\u{feff}MARK-root\r\nSee @docs/a.md, not `@docs/code.md` or me@docs/code.md.\r\n```\r\n@docs/code.md\r\n```\r\n@gone.md");
    site.write("docs/a.md", "MARK-a @b.md @../agents.MD")
        .write("docs/b.md", "MARK-b")
        .write("docs/code.md", "MARK-code");
    site.write("CLAUDE.md", "MARK-hidden")
        .write("CLAUDE.local.md", "MARK-local")
        .write(".claude/CLAUDE.md", "MARK-dot");
    site.write(".claude/rules/x/all.md", "MARK-rule")
        .write(".claude/rules/some.md", "---\npaths: src/**\n---\nMARK-some");
    let said = notices(&site.run(&["Go"]));
    assert_eq!(
        marks(&mock.requests()[0].raw),
        ["user", "shared", "userrule", "root", "a", "b", "dot", "local", "rule"]
    );
    [
        "CLAUDE.md:1: warning: it is skipped",
        ".codex/AGENTS.md:1",
        "agents.MD:6: warning: there is no gone.md",
    ]
    .into_iter()
    .for_each(|it| assert_has(&said, it));
    site.screen(&["-c"])
        .send("/context")
        .wait_for("Instructions: ~/.claude/CLAUDE.md, ~/shared.md");
}

#[test]
fn a_subfolders_file_and_a_rule_come_once_and_leave_the_prefix_alone() {
    let mock = Mock::new(|request| {
        match ["README.md", "web/src/a.ts", "web/src/b.ts", "lib/c.rs"].get(request.step() % 5) {
            Some(path) => Reply::call("read", json!({"path": path})),
            None => Reply::digest("Done."),
        }
    });
    let site = Site::new(&mock);
    ["web/src/a.ts", "web/src/b.ts", "lib/c.rs"].into_iter().for_each(|it| _ = site.write(it, "x"));
    site.write("web/AGENTS.md", "MARK-web")
        .write("other/AGENTS.md", "MARK-other")
        .write("lib/agents.md", "MARK-page");
    site.write(".claude/rules/rust.md", "---\npaths:\n  - \"*.{rs,toml}\"\n---\nMARK-rust")
        .commit();
    site.run(&["Go"]).exits(0);
    site.run(&["-c", "Again"]).exits(0);
    let requests = mock.requests();
    assert_eq!(
        requests.iter().map(|it| marks(&it.raw).len()).collect::<Vec<_>>(),
        [0, 0, 1, 1, 2, 2, 2, 2, 2, 2]
    );
    assert!(marks(&requests[9].raw) == ["web", "rust"] && requests[9].system == requests[0].system);
    site.run(&["--agent=general", "Work"]).exits(0);
    assert_eq!(marks(&mock.requests().pop().unwrap().raw), ["web", "rust"]);
}

#[test]
fn what_leaves_the_project_needs_trust_and_credentials_never_go() {
    let mock = hello();
    let site = Site::new(&mock);
    site.write("../outside.md", "MARK-outside")
        .write("../linked.md", "MARK-linked")
        .write("../home/.ssh/id", "MARK-key");
    site.write("AGENTS.md", "@../outside.md @~/.ssh/id").sh("ln -s ../linked.md CLAUDE.local.md");
    assert_has(notices(&site.run(&["Go"])), "outside.md is skipped");
    assert_has(notices(&site.run(&["--trust", "Go"])), "it may hold credentials");
    let screen = site.screen(&[]);
    screen
        .wait_for("trust")
        .press("ctrl+o")
        .wait_for("from outside the project")
        .press("y")
        .wait_gone("from outside the project");
    site.run(&["Go"]).exits(0);
    let sent: Vec<_> = mock.requests().iter().map(|it| marks(&it.raw).join(" ")).collect();
    assert_eq!(sent, ["", "outside linked", "outside linked"]);
}

#[test]
fn depth_and_size_have_limits_that_are_named() {
    let mock = hello();
    let site = Site::new(&mock);
    (0..9).for_each(|it| _ = site.write(format!("{it}.md"), format!("MARK-{it} @{}.md", it + 1)));
    site.write("AGENTS.md", format!("@0.md\n{}MARK-end", "word\n".repeat(20_000)));
    let said = notices(&site.run(&["Go"]));
    ["5.md is skipped: imports go 5 deep", "it is cut here"]
        .into_iter()
        .for_each(|it| assert_has(&said, it));
    assert_eq!(marks(&mock.requests()[0].raw), ["0", "1", "2", "3", "4"]);
}
