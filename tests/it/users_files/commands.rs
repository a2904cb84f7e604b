use super::*;

#[test]
fn commands_go_by_their_folders_and_by_their_own_name_where_that_is_unique() {
    let mock = hello();
    let site = Site::new(&mock);
    for (file, mark) in [("web/build", "web"), ("api/build", "api"), ("web/lint", "lint")] {
        site.write(format!(".claude/commands/{file}.md"), format!("Title\n\nMARK-{mark}"));
    }
    site.write(".agents/skills/tidy/SKILL.md", "Title\n\nMARK-tidy");
    for (typed, mark) in [
        ("/web:build", "web"),
        ("/api:build", "api"),
        ("/lint", "lint"),
        ("/web:lint", "lint"),
        ("/tidy", "tidy"),
        ("/build", ""),
    ] {
        let said = notices(&site.run(&[typed]));
        assert_eq!(marks(&mock.requests().pop().unwrap().text()).concat(), mark, "{typed}");
        assert_eq!(
            said.contains("plain text") && said.contains("web:build"),
            mark.is_empty(),
            "{said}"
        );
    }
    let screen = site.screen(&[]);
    screen.write("/web:l").wait_for("/web:lint").press("ctrl+u");
    screen.send("/web:lint now").wait_for("Hello.");
}

#[test]
fn a_reference_in_bold_to_a_folder_or_to_nothing_is_not_passed_over() {
    let mock = hello();
    let site = Site::new(&mock);
    let body = "---\nargument-hint: [a] [b]\n---\nSee **@docs/a.md**, @docs/ and @docs/gone.md, @types/node";
    site.write(".claude/commands/q.md", body)
        .write("docs/a.md", "MARK-bold")
        .write("docs/MARK-listed", "");
    site.write("../CLAUDE.md", "MARK-above");
    let said = notices(&site.run(&["/q"]));
    assert_eq!(marks(&mock.requests()[0].text()), ["bold", "listed"]);
    ["gone.md does not exist", "above the project"]
        .into_iter()
        .for_each(|it| assert_has(&said, it));
    ["YAML", "types"].into_iter().for_each(|it| assert_lacks(&said, it));
}

#[test]
fn arguments_files_and_commands_are_filled_in_under_the_usual_rules() {
    let mock = hello();
    let site = Site::new(&mock);
    let body = "---\narguments: [issue, file]\nallowed-tools: Bash(touch allowed)\n---\nFix $issue for \\$1. See @$file and @../secret.\n\
                !`echo $issue \"$issue\" '$issue'` !`touch allowed` !`touch asked`\n```!\ncat notes\n```";
    site.write("../home/.claude/commands/fix.md", body)
        .write("notes", "MARK-notes")
        .write("../secret", "MARK-secret");
    let run = site.run(&["/fix \"7'; touch x !`touch y`\" notes"]);
    let text = mock.requests()[0].text();
    assert_has(&text, "Fix 7'; touch x !`touch y` for $1.");
    assert_has(&text, &["7'; touch x !`touch y`"; 3].join(" "));
    assert_eq!(marks(&text), ["notes", "notes"]);
    assert_eq!(site.git(&["status", "--short"]), "?? allowed\n?? notes\n", "{run:?}");
    assert_has(notices(&run), "!`touch asked`: Denied");
}

#[test]
fn a_models_use_and_a_fork_fill_them_in_too() {
    let mock = Mock::new(|request| match request.step() {
        0 if request.opens_with("Use it") => Reply::call("skill", json!({"name": "plain"})),
        _ => Reply::digest("Done."),
    });
    let site = Site::new(&mock);
    site.write(".claude/commands/plain.md", "Title\n\n!`cat notes`").write("notes", "MARK-notes");
    site.write(
        ".claude/commands/apart.md",
        "---\ncontext: fork\nagent: explore\n---\nTitle\n\n!`cat notes`",
    );
    for prompt in ["Use it", "/apart"] {
        site.run(&[prompt]).exits(0);
        assert_eq!(marks(&mock.requests().pop().unwrap().raw), ["notes"], "{prompt}");
    }
}
