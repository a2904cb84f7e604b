use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::config::Permissions;

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.to_owned()).collect()
}

fn writer(mode: Mode, allow: &[&str], deny: &[&str]) -> Standing {
    let permissions =
        Permissions { allow: strings(allow), deny: strings(deny), ..Default::default() };
    let paths = Paths {
        moves: Default::default(),
        home: Some("/home/me".into()),
        config: "/home/me/.config/outrider".into(),
        data: "/home/me/.local/share/outrider".into(),
        cwd: "/home/me/shop".into(),
        project: "/home/me/shop".into(),
    };
    Standing {
        grant: Grant {
            tools: strings(&["tool", "mcp__git_hub__star"]),
            access: Access::Write,
            ..Grant::default()
        },
        mode,
        rules: Arc::new(Rules::new(&permissions).unwrap()),
        paths: Arc::new(paths),
        worktree: None,
        temp: None,
        sandbox: Mechanism::Bubblewrap,
    }
}

fn word(standing: &Standing, action: &Action) -> &'static str {
    match standing.decide("tool", action) {
        Decision::Allow { approved: true } => "approved",
        Decision::Allow { approved: false } => "unasked",
        Decision::AllowReading => "reading",
        Decision::Ask { .. } => "ask",
        Decision::Deny(_) => "deny",
    }
}

fn run(command: &str) -> Action {
    Action::Command { command: command.into(), escalate: false, read_only: false, folder: None }
}

fn link(named: &str, real: &str) -> Target {
    let project = Path::new("/home/me/shop");
    Target { named: project.join(named), real: project.join(real) }
}

fn read(path: &str) -> Action {
    Action::Read(link(path, path))
}

fn write(path: &str) -> Action {
    Action::Write(link(path, path))
}

fn fetch(url: &str) -> Action {
    Action::Fetch(url.parse().unwrap())
}

#[track_caller]
fn check(standing: &Standing, action: fn(&str) -> Action, expected: &str, subjects: &[&str]) {
    for subject in subjects {
        assert_eq!(word(standing, &action(subject)), expected, "{subject:?}");
    }
}

#[test]
fn every_part_of_a_command_must_be_allowed() {
    let standing = writer(Mode::Default, &["Bash(git diff:*)", "bash(echo *)", "Bash(make)"], &[]);
    let standing = Standing { sandbox: Mechanism::None, ..standing };
    #[rustfmt::skip]
    check(&standing, run, "approved", &[
        "git diff", "git  diff --stat", "make", "git diff && make || echo no; echo $(git diff) &",
        "git diff 2>&1 | echo 'a; rm b'", "echo `git diff`\nmake", "git diff >/dev/null # rm",
        "make 2>&1 | tail -n 5", "make | grep -iE 'a b|c' | head -3 | wc -l",
        "echo \"$HOME ${USER}\"", "git diff \\\n --stat", "echo \"$(echo <<'E'\n`a` $(b)\nE\n)\"",
    ]);
    #[rustfmt::skip]
    check(&standing, run, "ask", &[
        "tail -5", "make | tail a", "make | tail -f", "make; tail < a", "make | grep a b",
        "make | grep -r a", "make | grep *", "make | grep '-r'", "make | ./head", "make | head > a",
        "git difftool", "make install", "git diff; rm a", "git diff && rm a", "git diff || rm a",
        "git diff | sh", "git diff & rm a", "git diff\nrm a", "echo $(rm a)", "echo `rm a`",
        "echo \"$(rm a)\"", "echo <(rm a)", "echo a > b", "echo a >> b", "echo a &> b", "echo a >& b",
        "PATH=. git diff", "PATH=.; git diff", "export PATH=.; git diff", "git diff 'open",
        "for PATH in .; do make; done", "make() { echo; }; make", "echo ${a:=b}", "echo $((a))",
        "echo <<E\n`rm a`\nE", "echo `echo \\`rm a\\``", "make >/dev/null install", "",
        "echo ${a:-`rm a`}", "echo a\n\\rm a", "echo \\ #; rm a", "echo \"a\"#; rm a", "echo `echo a` `rm a`",
    ]);
}

#[test]
fn any_denied_part_denies_all_in_every_mode() {
    let standing =
        writer(Mode::Bypass, &["Bash"], &["Bash(rm:*)", "Bash(git push *)", "Read(.env)"]);
    #[rustfmt::skip]
    check(&standing, run, "deny", &[
        "rm a", "ls; rm a", "ls | rm", "echo $(rm a)", "echo `rm a`", "A=1 rm a", "/bin/rm a",
        "'rm' a", "\\rm a", "r\\\nm a", "sudo -n rm a", "sh -c 'ls; rm a'", "ls | xargs rm",
        "find . -exec rm {} +", "for a in b; do rm $a; done", "git -C a push", "rm a 'open",
        "git >/dev/null origin; git push", "cat .env", "cat < sub/../.env", "cat <<E\n`rm a`\nE",
    ]);
    check(&standing, run, "approved", &["rmdir a", "echo rm a", "git commit -m 'git push'"]);
}

#[test]
fn commands_ask_as_the_agent_and_the_sandbox_demand() {
    use {Access::*, Mechanism::*, Mode::*};
    let table = [
        (ReadOnly, false, Bypass, Bubblewrap, ["unasked", "unasked"]),
        (ReadOnly, false, Bypass, None, ["deny", "deny"]),
        (Scratch, false, Default, Landlock, ["unasked", "ask"]),
        (Scratch, false, Default, None, ["ask", "ask"]),
        (Scratch, false, Plan, None, ["deny", "deny"]),
        (Write, true, Default, Landlock, ["unasked", "ask"]),
        (Write, false, Plan, Bubblewrap, ["unasked", "unasked"]),
        (Write, false, Default, Bubblewrap, ["ask", "ask"]),
        (Write, false, AcceptEdits, Bubblewrap, ["unasked", "ask"]),
        (Write, false, AcceptEdits, Landlock, ["ask", "ask"]),
        (Write, false, Bypass, None, ["approved", "approved"]),
    ];
    for (access, in_worktree, mode, sandbox, expected) in table {
        let mut standing = Standing { sandbox, ..writer(mode, &[], &[]) };
        standing.grant.access = access;
        standing.worktree = in_worktree.then(|| "/tree".into());
        let decide = |escalate| {
            word(
                &standing,
                &Action::Command {
                    command: "make".into(),
                    escalate,
                    read_only: false,
                    folder: Option::None,
                },
            )
        };
        assert_eq!([false, true].map(decide), expected, "{access} {in_worktree} {mode} {sandbox}");
    }
}

#[test]
fn a_command_that_only_reads_needs_no_approval() {
    let standing = writer(Mode::Default, &[], &[]);
    #[rustfmt::skip]
    check(&standing, run, "reading", &[
        "ls -la", "cd src && grep -rn 'a b' . | head -5", "git status --short; git --no-pager diff",
        "git -C sub log -3", "git branch -a", "sed -n '1,5p' a 2>/dev/null", "cat $(ls)",
        "find . -name '*.rs' | xargs wc -l", "for f in *.rs; do wc -l $f; done", "[ -f a ] && cat a",
        "curl -s localhost:3000/a | jq .", "curl -so /dev/null -X POST http://127.0.0.1:81",
    ]);
    #[rustfmt::skip]
    check(&standing, run, "ask", &[
        "ls > a", "ls; rm a", "cat $(make)", "sed -Ei s/a/b/ a", "sort -o a a", "find . -delete",
        "ls | xargs rm", "git branch new", "git stash", "git commit", "./ls", "PATH=. ls", "ls 'open",
        "curl https://example.com", "curl localhost https://example.com", "curl -o a localhost",
        "tail /tmp/log", "cat ~/.ssh/id", "",
    ]);
    check(&Standing { sandbox: Mechanism::None, ..standing }, run, "ask", &["ls"]);
    check(&writer(Mode::AcceptEdits, &[], &[]), run, "reading", &["ls"]);
    check(&writer(Mode::Bypass, &[], &[]), run, "approved", &["ls"]);
}

#[test]
fn rules_hold_for_a_command_that_only_reads() {
    let claimed = |command: &str| Action::Command {
        command: command.into(),
        escalate: false,
        read_only: true,
        folder: None,
    };
    let mut standing = writer(Mode::Default, &[], &["Read(/secrets)", "Bash(git log:*)"]);
    Arc::make_mut(&mut standing.rules).tighten(vec!["Bash(du:*)".parse().unwrap()], Vec::new());
    check(&standing, claimed, "reading", &["python a.py", "grep -r key ."]);
    check(&standing, claimed, "deny", &["git log", "cat secrets/a"]);
    check(&standing, claimed, "ask", &["du"]);
    // The sandbox cannot hide all that these match.
    for rule in ["Read(*.pem)", "Read(.env)"] {
        let standing = writer(Mode::Default, &[], &[rule]);
        check(&standing, run, "reading", &["ls *", "grep 'a*' b", "cd a; git status | head"]);
        check(&standing, run, "ask", &["cd a; cat b", "cat 'a'*", "sed 'r a' b", "cat .e''nv"]);
        check(&standing, run, "ask", &["grep -rn key .", "cat a/*", "git diff", "cat $a"]);
        check(&standing, claimed, "ask", &["python a.py"]);
    }
}

#[test]
fn a_grant_only_tightens() {
    let mut standing = writer(Mode::Bypass, &[], &[]);
    standing.grant.commands = vec![strings(&["git:*"]), strings(&["git log:*", "ls"])];
    standing.grant.delegates = Some(strings(&["explore"]));
    standing.grant.write_scopes =
        vec![strings(&["src/**", "*.md"]), strings(&["./src/[id]", "a.md"])];
    check(&standing, run, "deny", &["ls", "git diff", "git log; ls"]);
    check(&standing, run, "approved", &["git log -1"]);
    check(&standing, write, "deny", &["src/b.rs", "b.md", "docs/a.md", "/tmp/a.md"]);
    check(&standing, write, "approved", &["src/[id]/page.tsx", "a.md"]);
    check(&standing, |name| Action::Delegate(name.into()), "deny", &["general"]);
    assert!(matches!(standing.decide("other", &Action::Harmless), Decision::Deny(_)));
    standing.grant.mode_cap = Some(Mode::Plan);
    check(&standing, write, "deny", &["a.md"]);
}

#[test]
fn files_ask_outside_the_project_and_where_they_are_protected() {
    let standing =
        writer(Mode::AcceptEdits, &["Edit", "Edit(.claude/skills/**)", "Read(~/notes)"], &[]);
    check(&standing, read, "unasked", &["a", ".git/HEAD", "/home/me/.config/outrider/skills/a/b"]);
    check(&standing, read, "approved", &["/home/me/notes/a"]);
    check(&standing, read, "ask", &["/etc/hosts", "/home/me/shopping", "/home/me/.ssh/id"]);
    check(&standing, write, "approved", &["a", ".gitignore", ".claude/skills/a/SKILL.md"]);
    #[rustfmt::skip]
    check(&standing, write, "ask", &[
        ".git/config", "sub/.GIT/hooks/a", ".outrider/config.toml", ".claude/agents/a.md",
        ".mcp.json", "/home/me/.config/outrider/config.toml", "/home/me/.bashrc",
    ]);
    assert_eq!(word(&standing, &Action::Write(link("a", ".git/config"))), "ask");
    assert_eq!(word(&standing, &Action::Read(link("/home/me/notes/a", "/etc/hosts"))), "ask");
    let private = ["/home/me/.config/outrider/keys.toml", "/home/me/.local/share/outrider/a.db"];
    check(&writer(Mode::Bypass, &["Read"], &[]), read, "deny", &private);
}

#[test]
fn path_rules_read_as_gitignore_and_hold_in_a_worktree() {
    let deny = ["Read(.env)", "Read(./secrets/**)", "Read(*.pem)", "Edit(/docs/*.md)", "Read(me)"];
    let mut standing = writer(Mode::Default, &[], &deny);
    check(
        &standing,
        read,
        "deny",
        &[".env", "a/.env", "/srv/.env", "secrets", "secrets/a/b", "a/b.pem"],
    );
    check(&standing, read, "unasked", &[".envrc", "a/secrets/b", "docs/a.md"]);
    check(&standing, write, "deny", &["docs/a.md", ".env"]);
    check(&standing, write, "ask", &["docs/a/b.md"]);
    assert_eq!(word(&standing, &Action::Read(link("a", ".env"))), "deny");
    assert_eq!(word(&standing, &Action::Read(link(".env", "a"))), "deny");
    standing.worktree = Some("/tree".into());
    check(&standing, write, "unasked", &["/tree/a"]);
    check(&standing, write, "deny", &["/tree/docs/a.md", "a", "/tree/.git/config"]);
    assert!(standing.hides(Path::new("/tree/secrets/a")) && !standing.hides(Path::new("/tree/a")));
}

#[test]
fn private_addresses_need_a_rule_that_names_them() {
    let standing = writer(
        Mode::Bypass,
        &["WebFetch", "WebFetch(domain:localhost:81)"],
        &["WebFetch(domain:*.ads.example)"],
    );
    #[rustfmt::skip]
    check(&standing, fetch, "deny", &[
        "http://localhost", "http://LOCALHOST.:82", "http://127.1", "http://2130706433", "http://0.0.0.0",
        "http://10.0.0.1", "http://172.31.0.1", "http://192.168.1.1", "http://169.254.0.1",
        "http://100.64.0.1", "http://[::1]", "http://[::ffff:10.0.0.1]", "http://[fd00::1]",
        "http://[fe80::1]", "http://[64:ff9b::a00:1]", "http://nas", "http://db.internal",
        "file:///etc/hosts", "https://a.ads.example./",
    ]);
    check(
        &standing,
        fetch,
        "approved",
        &["http://localhost:81/a", "http://172.32.0.1", "http://[2a00::1]"],
    );
    let standing = writer(Mode::Default, &["WebFetch(domain:Docs.rs)"], &[]);
    check(&standing, fetch, "approved", &["https://docs.rs/a"]);
    check(&standing, fetch, "ask", &["https://docs.rs.example.com", "https://docs.rs@example.com"]);
}

#[test]
fn mcp_rules_name_a_server_or_a_tool() {
    for (rule, allowed) in [("mcp__git.hub", true), ("mcp__git_hub__*", true), ("mcp__git", false)]
    {
        let decision = writer(Mode::Default, &[rule], &[]).decide(
            "mcp__git_hub__star",
            &Action::Mcp { name: String::new(), alias: None, read_only: false },
        );
        assert_eq!(decision == APPROVED, allowed, "{rule}");
    }
}

#[test]
fn the_rules_that_a_request_offers_allow_it() {
    let standing = writer(Mode::Default, &[], &[]);
    let actions = [
        (run("cd a && cargo test -q | tail"), "Bash(cargo test:*) Bash(cd:*)"),
        (run("npm run lint"), "Bash(npm run lint:*)"),
        (run("ls > a"), "Bash(ls > a)"),
        (run(".venv/bin/pytest -q tests/a.py"), "Bash(.venv/bin/pytest:*)"),
        (run("CI=1 timeout 60 uv run pytest -x"), "Bash(CI=1 timeout 60 uv run pytest:*)"),
        (run("python3.12 -m pytest -q"), "Bash(python3.12 -m pytest:*)"),
        (run("python -m pip install six"), "Bash(python -m pip install:*)"),
        (run("node tools/gen.js --all"), "Bash(node tools/gen.js:*)"),
        (run("./scripts/test.sh unit"), "Bash(./scripts/test.sh:*)"),
        (run("npx vitest run"), "Bash(npx vitest:*)"),
        (run("python -c 'print(1)'"), "Bash(python -c 'print(1)')"),
        (run(".venv/bin/python3.12"), "Bash(.venv/bin/python3.12)"),
        (run("uv run python"), "Bash(uv run python)"),
        (run("npx rimraf a"), "Bash(npx rimraf a)"),
        (run("/bin/rm -r a"), "Bash(/bin/rm -r a)"),
        (run("git reset --hard"), "Bash(git reset --hard)"),
        (read("/srv/a[1]"), "Read(//srv/a[[]1[]])"),
        (write("a/b"), "Edit(/**)"),
        (fetch("https://docs.rs/a"), "WebFetch(domain:docs.rs)"),
        (Action::WebSearch { own_server: false }, "WebSearch"),
    ];
    for (action, expected) in actions {
        let Decision::Ask { rules, .. } = standing.decide("tool", &action) else {
            panic!("{action:?}")
        };
        assert_eq!(rules.join(" "), expected);
        let mut approved = standing.clone();
        approved.grant.allow = rules;
        assert_eq!(word(&approved, &action), "approved", "{expected}");
    }
    assert!(
        matches!(standing.decide("tool", &run("rm *.o")), Decision::Ask { rules, .. } if rules.is_empty())
    );
}

#[test]
fn a_bad_rule_says_how_to_mend_it() {
    for (rule, remedy) in [
        ("Bash(git diff", "must end with `)`"),
        ("Bsah(ls)", "did you mean `Bash`?"),
        ("Terminal", "use Bash, Read"),
        ("git diff", "such as `Bash(git diff:*)`"),
        ("Read(a[)", "unclosed character class"),
        ("Read(../a)", "start the path with"),
        ("WebFetch(https://docs.rs/a)", "WebFetch(domain:HOST)"),
    ] {
        let error = rule.parse::<Rule>().unwrap_err();
        assert!(error.contains(rule) && error.contains(remedy), "{error}");
    }
    assert!("NotebookEdit(*.ipynb)".parse::<Rule>().is_ok());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_a_rule_or_an_error(tool in "(Bash|Read|WebFetch|mcp__|é)", rest in "\\(?\\PC{0,12}\\)?") {
        let text = tool + &rest;
        match text.parse::<Rule>() {
            Ok(rule) => prop_assert_eq!(rule.to_string(), text.trim()),
            Err(error) => prop_assert!(error.contains("is not valid")),
        }
    }

    /// Bash itself is the judge: what the rule for `echo` allows never calls `other`.
    #[test]
    fn an_allowed_command_runs_nothing_else(
        rest in r#"(echo | other |other| |\n|;|&&|\||`|\$\(|\)|\(|"|'|\\|#|\$\{a|\}|<<E\n|\nE\n){1,8}"#,
    ) {
        let command = format!("echo {rest}");
        if word(&writer(Mode::Default, &["Bash(echo:*)"], &[]), &run(&command)) == "approved" {
            let script = format!("exec 3>&1; other() {{ echo RAN >&3; }}\n{command}");
            let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            prop_assert!(!String::from_utf8_lossy(&output.stdout).contains("RAN"), "{command:?}");
        }
    }
}

#[test]
fn spellings_that_a_mac_takes_for_one_name_have_one_form() {
    use super::pattern::one_form;
    assert_eq!(one_form("Cle\u{301}s/ÜBER.pem"), "clés/über.pem");
    assert_ne!(one_form("cles"), one_form("clés"));
}
