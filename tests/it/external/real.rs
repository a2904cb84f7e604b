//! The makers' own programs against the mock. `tests/agents.sh` installs them and runs these.

use super::*;

const SUBAGENT: &str = "SUBAGENT, work.";

/// What a program needs to use the mock, and what it calls its tools.
#[derive(Clone, Copy, PartialEq)]
enum Real {
    Claude,
    Codex,
    Opencode,
}

impl Real {
    fn model(self) -> &'static str {
        ["acp/claude", "acp/codex", "acp/opencode"][self as usize]
    }

    fn task(self, agent_type: &str, command: &str) -> Value {
        let prompt = format!("{SUBAGENT}\nRUN {command}");
        json!({"subagent_type": agent_type, "description": "work", "prompt": prompt, "model": self.model()})
    }

    /// By the dialect and the tools of its request.
    fn asking(request: &Request) -> Option<Self> {
        match request.dialect {
            Dialect::Anthropic => Some(Self::Claude),
            Dialect::Responses => Some(Self::Codex),
            Dialect::Chat => (request.model == "theirs").then_some(Self::Opencode),
        }
    }

    fn shell(this: Option<Self>, command: &str) -> Reply {
        match this {
            Some(Self::Claude) => Reply::call("Bash", json!({"command": command})),
            Some(Self::Codex) => Reply::call("exec_command", json!({"cmd": command})),
            Some(Self::Opencode) => {
                Reply::call("bash", json!({"command": command, "description": "Run it"}))
            }
            None => Reply::call("bash", json!({"command": command})),
        }
    }

    fn served(this: Option<Self>, server: &str, tool: &str) -> String {
        match this {
            Some(Self::Claude) => format!("mcp__{server}__{tool}"),
            Some(Self::Codex) => format!("mcp__{server}::{tool}"),
            Some(Self::Opencode) => format!("{server}_{tool}"),
            None => tool.to_owned(),
        }
    }
}

/// A parent makes this `task` call, and says what came of it. Any agent runs what follows a `RUN`.
fn model(server: &'static str, task: Value) -> Mock {
    let script = move |request: &Request| {
        let (program, news) = (Real::asking(request), request.news());
        let is_parent = !request.text().contains(SUBAGENT);
        match news.lines().rev().find_map(|line| line.split_once("RUN ")) {
            _ if request.tools.is_empty() => Reply::text("A title"),
            _ if is_parent && request.step() == 0 => {
                Reply::call(&Real::served(program, server, "task"), task.clone())
            }
            _ if is_parent && news.contains("task_id a1") => Reply::call(
                &Real::served(program, server, "background_output"),
                json!({"task_id": "a1"}),
            ),
            _ if is_parent => Reply::text(format!("I got: {}", request.results().join("\n"))),
            Some((_, command)) if request.results().is_empty() => Real::shell(program, command),
            _ => Reply::digest("zebra"),
        }
    };
    Mock::new(script).lenient()
}

fn claudes_env(mock: &Mock) -> [(&'static str, String); 3] {
    [
        ("ANTHROPIC_BASE_URL", mock.base_url(Dialect::Anthropic)),
        ("ANTHROPIC_API_KEY", "dummy".into()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
    ]
}

/// With each program set up in its own files, as its user would have it.
fn site(mock: &Mock) -> Site {
    let devices = std::fs::read_to_string("/proc/net/dev").unwrap();
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(
        routes.lines().count() <= 1,
        "run tests/agents.sh, which cuts the network off:\n{devices}"
    );
    let (site, url) = (Site::new(mock), mock.base_url(Dialect::Chat));
    let env = Value::from_iter(claudes_env(mock));
    site.write("../home/.claude/settings.json", json!({"env": env}).to_string());
    let codex = format!(
        "model = 'gpt-5.5'\nmodel_provider = 'mock'\nallow_login_shell = false\n\
         features = {{apps = false, plugins = false, daemon_auto_start = false}}\n\
         [model_providers.mock]\nname = 'mock'\nbase_url = '{url}'\nwire_api = 'responses'\n"
    );
    site.write("../home/.codex/config.toml", codex);
    let models = json!({"theirs": {"limit": {"context": 200_000, "output": 8000}, "cost": {"input": 1, "output": 5}}});
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": "dummy"}, "models": models});
    let opencode = json!({"model": "mock/theirs", "provider": {"mock": provider}});
    site.write("../home/.config/opencode/opencode.json", opencode.to_string());
    // Its first start by hand leaves this.
    site.write("../home/.config/opencode/.gitignore", "node_modules\n");
    site.config("[acp.opencode.env]\nOPENCODE_DISABLE_MODELS_FETCH = '1'\nOPENCODE_PURE = '1'");
    site.write("a", "old\n").commit();
    site
}

fn reader(program: Real) {
    let command = "cat a; echo x > a; echo x > ~/.codex/config.toml; echo x > ~/.claude/settings.json; exit 3";
    let mock = model("", program.task("explore", command));
    let site = site(&mock);
    let run = site.run(&[GO]);
    let [output] = run.exits(0).results("a1");
    assert!(output.contains("old") && output.matches("Read-only").count() == 3, "{run:?}");
    assert_has(run.answer(), "zebra");
    assert_eq!(site.git(&["status", "--short"]), "");
    let tools = &mock.wait_for(|it| Real::asking(it).is_some() && !it.tools.is_empty()).tools;
    let own = ["Agent", "Task", "task", "spawn_agent", "multi_agent_v1", "collaboration"];
    assert!(!tools.iter().any(|it| own.contains(&it.as_str())), "{tools:?}");
}

fn writer(program: Real) {
    let mock = model("", program.task("general", "echo first > a"));
    let site = site(&mock);
    site.config("[review]\nchecks = ['grep -v old a']");
    let run = site.run(&[ACCEPT_EDITS, ALWAYS, GO]);
    assert_eq!(run.exits(3).one("digest")["checks"][0]["state"], "passed", "{run:?}");
    site.review(&["send-back", "a1", "RUN echo second >> a"]).exits(0);
    let run = site.run(&["-c"]);
    assert!(run.exits(3).all("notice").is_empty(), "{run:?}");
    assert!(mock.requests().last().unwrap().step() >= 3, "its session holds both turns");
    assert_eq!(site.held()[0]["commands"][1]["exit_code"], 0);
    assert_eq!(site.read("a"), "old\n");
    site.review(&["accept", "a1"]).exits(0);
    assert_eq!(site.read("a"), "first\nsecond\n");
}

fn cancel(program: Real) {
    let sleep = endless();
    let mock = model("", program.task("explore", &format!("true; {sleep}")));
    let site = site(&mock);
    let screen = site.screen(&[]);
    screen.send(GO).wait_for(&format!("bash true; {sleep}"));
    wait_until("its command", || is_running(&format!("^{sleep}")));
    screen.send("/cancel a1").wait_for("cancelled");
    wait_until("its end", || !is_running(&sleep) && site.others().is_empty());
}

fn kill(program: Real) {
    let sleep = endless();
    let mock = model("", program.task("general", &format!("echo kept > a; {sleep}")));
    let site = site(&mock);
    let running = site.start(&[ACCEPT_EDITS, "--review=never", GO]);
    wait_until("its command", || is_running(&format!("^{sleep}")));
    signal(running.pid(), libc::SIGKILL);
    wait_until("its end", || !is_running(&sleep) && site.others().is_empty());
    let run = site.run(&["-c"]);
    assert_has(run.answer(), "zebra");
    assert_eq!(site.read("a"), "kept\n");
}

fn parent(program: Real) {
    let brief = |_| json!({"subagent_type": "explore", "description": "look", "prompt": format!("{SUBAGENT}\nRUN cat a; true"), "model": "mock/m"});
    let mut tasks: Vec<_> = (0..3).map(brief).collect();
    tasks[0].as_object_mut().unwrap().remove("model");
    let gate = json!({"tasks": tasks});
    let mock = model("subagents", gate);
    let site = site(&mock);
    let run = site.run(&["-m", program.model(), GO]);
    assert_eq!(run.exits(0).all("digest").len(), 3, "{run:?}");
    assert_has(run.answer(), "zebra");
    assert_eq!(run.like(&json!({"type": "tool_call", "agent": "main", "name": "task"})).len(), 3);
    assert_eq!(run.like(&json!({"type": "tool_call", "agent": "main"})).len(), 3, "{run:?}");
    assert_has(run.outputs("a1")[0], "old");
}

/// In its own terminal, after the set-up that the manual gives.
fn guest(program: Real) {
    let task = json!({"subagent_type": "explore", "description": "look", "prompt": SUBAGENT});
    let mock = model("outrider", task);
    let mut site = site(&mock);
    let folder = std::path::Path::new(BINARY).parent().unwrap().display();
    site.env.insert("PATH".into(), format!("{folder}:{}", site.env["PATH"]));
    // Codex passes on no such variable, and a user has none.
    site.env.remove("OUTRIDER_HOME");
    site.write("../home/.config/outrider/config.toml", site.read("../data/config.toml"));
    let (setup, command) = match program {
        Real::Claude => (
            "claude mcp add outrider -- outrider mcp serve",
            "claude --allowedTools mcp__outrider -p Go.",
        ),
        _ => ("codex mcp add outrider -- outrider mcp serve", "codex exec Go."),
    };
    site.sh(setup);
    let running = Running::start(site.program("sh").args(["-c", command]), "");
    mock.wait_for(|request| request.opens_with(SUBAGENT));
    let screen = site.screen(&["-c"]);
    screen.wait_for("zebra").press("ctrl+o").wait_for("a accept");
    assert_lacks(running.so_far().stdout, "zebra");
    screen.press("a");
    assert_has(&running.finish().exits(0).stdout, "zebra");
}

/// It leaves its last screen in `target/tmp/attempts.ansi`, from which the README's picture is made.
#[test]
#[ignore = "tests/agents.sh runs it"]
fn three_attempts_are_compared_in_one_view() {
    let models = ["acp/claude", "acp/codex", "local/coder"];
    let brief = "Titles with punctuation give slugs with stray dashes. Fix slugify.";
    let task =
        json!({"description": "fix stray dashes in slugs", "prompt": brief, "models": models});
    let mock = Mock::new(move |request| {
        let program = Real::asking(request);
        let (body, summary) = match program {
            Some(Real::Claude) => (
                r#""-".join(re.findall(r"[a-z0-9]+", title.lower()))"#,
                "Joins the words, so no dash is left over.",
            ),
            Some(_) => (
                r#"re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")"#,
                "Folds runs of dashes, and trims both ends.",
            ),
            None => (
                r#"re.sub(r"[^a-z0-9]+", "-", title.lower())"#,
                "Folds runs of dashes. All tests pass.",
            ),
        };
        match request.messages.iter().filter(|it| it.role == Role::Tool).count() {
            _ if request.tools.is_empty() => Reply::text("A title"),
            0 if request.opens_with(GO) => Reply::call("task", task.clone()),
            0 => Real::shell(program, &format!("sed -i '$s/return .*/return {body}/' slug.py")),
            1 if program.is_some() => Real::shell(program, "python3 -B -m unittest"),
            _ => Reply::digest(summary),
        }
    })
    .lenient();
    let mut site = site(&mock);
    let test = "import unittest\nfrom slug import slugify\n\nclass Slugs(unittest.TestCase):\n    \
                def test_punctuation(self):\n        self.assertEqual(slugify('Hi, you!'), 'hi-you')\n";
    site.write("slug.py", "import re\n\n\ndef slugify(title):\n    return re.sub(r\"[^a-z0-9]\", \"-\", title.lower())\n");
    site.write("test_slug.py", test).commit();
    site.config("[review]\nchecks = ['python3 -B -m unittest']\ncheck_retries = 0");
    site.config(&format!("[providers.local]\nbase_url = '{}'", mock.base_url(Dialect::Chat)));
    std::fs::rename(&site.project, site.home.join("slugs")).unwrap();
    site.project = site.home.join("slugs");
    site.env.insert("COLORTERM".into(), "truecolor".into());
    let screen = site.screen(&[]);
    screen.resize(150, 23).send(GO).wait_for("3 to review").send("/compare a1");
    screen.wait_for_all(&models).wait_for_all(&["findall", "strip", "failed"]);
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/attempts.ansi"), screen.coloured())
        .unwrap();
    site.review(&["accept", "a1"]).exits(0);
    assert_has(site.read("slug.py"), "findall");
}

/// The differences that remain are in `docs/instructions.md`.
#[test]
#[ignore = "tests/agents.sh runs it"]
fn claude_code_and_outrider_read_one_project_alike() {
    use crate::users_files::{logging, marks};
    let seen = |program: Option<Real>| {
        let mock = Mock::new(move |request| {
            match (request.messages.iter().filter(|it| it.role == Role::Tool).count(), program) {
                (0, Some(_)) => Reply::call("Read", json!({"file_path": "web/a.ts"})),
                (0, None) => Reply::call("read", json!({"path": "web/a.ts"})),
                (1, _) => Real::shell(program, "./marked"),
                (2, _) => Real::shell(program, "touch made"),
                (3, _) => Reply::call("mcp__plugin_kit_lab__count", json!({})),
                _ => Reply::text("Done."),
            }
        });
        let (mock, events) = (
            mock.lenient(),
            [
                "SessionStart",
                "UserPromptSubmit",
                "PreToolUse",
                "PermissionRequest",
                "PostToolUseFailure",
                "Stop",
                "SessionEnd",
            ],
        );
        let site = site(&mock);
        let mut settings = logging(&events, "log");
        (settings["env"], settings["permissions"]) = (
            json!({"MARKED": "MARK-env"}),
            json!({"allow": ["Bash(./marked)", "mcp__plugin_kit_lab"]}),
        );
        settings["env"]
            .as_object_mut()
            .unwrap()
            .extend(claudes_env(&mock).map(|(name, value)| (name.to_owned(), value.into())));
        let folder = env!("CARGO_MANIFEST_DIR");
        let lab = json!({"command": format!("{folder}/target/mcp-python/bin/python"), "args": [format!("{folder}/tests/it/users_files/sdk_server.py"), "stdio"]});
        let guard = json!({"PostToolUse": [{"matcher": "mcp__plugin_kit_lab__.*", "hooks": logging(&["it"], "log")["hooks"]["it"][0]["hooks"]}]});
        for (path, text) in [
            ("../home/.claude/settings.json", &*settings.to_string()),
            ("../home/.claude/CLAUDE.md", "MARK-user"),
            ("../home/.claude/rules/own.md", "MARK-userrule"),
            ("CLAUDE.md", "MARK-root @docs/more.md `@docs/code.md`"),
            ("docs/more.md", "MARK-import"),
            ("docs/code.md", "MARK-code"),
            ("CLAUDE.local.md", "MARK-local"),
            (".claude/CLAUDE.md", "MARK-dot"),
            (".claude/rules/all.md", "MARK-rule"),
            (".claude/rules/ts.md", "---\npaths: ['**/*.ts']\n---\nMARK-typescript"),
            (".claude/rules/go.md", "---\npaths: ['**/*.go']\n---\nMARK-go"),
            ("web/CLAUDE.md", "MARK-web"),
            ("web/a.ts", "let a;"),
            ("marked", "#!/bin/sh\necho $MARKED; exit 1"),
            ("notes", "MARK-file"),
            ("printed", "MARK-command"),
            (
                ".claude/commands/web/build.md",
                "---\ndescription: Builds.\narguments: [what]\n---\nMARK-$what @notes !`cat printed`",
            ),
            (
                "../shop/.claude-plugin/marketplace.json",
                r#"{"name": "shop", "owner": {"name": "x"}, "plugins": [{"name": "kit", "source": "./kit"}]}"#,
            ),
            ("../shop/kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#),
            ("../shop/kit/skills/tidy/SKILL.md", "---\ndescription: MARK-skill\n---\nMARK-unused"),
            (
                "../shop/kit/agents/scout.md",
                "---\nname: scout\ndescription: MARK-agent\n---\nLook.",
            ),
            ("../shop/kit/.mcp.json", &json!({"mcpServers": {"lab": lab}}).to_string()),
            ("../shop/kit/hooks/hooks.json", &json!({"hooks": guard}).to_string()),
        ] {
            site.write(path, text);
        }
        site.sh("chmod +x marked; claude plugin marketplace add $PWD/../shop; claude plugin install kit@shop; rm -f ~/log");
        match program {
            Some(_) => drop(site.sh("claude -p --permission-mode default '/web:build argument'")),
            None => drop(site.run(&["--trust", "/web:build argument"]).exits(0)),
        }
        let sent: String = mock.requests().iter().map(|it| it.raw.clone()).collect();
        let fired = site
            .logged("log")
            .into_iter()
            // Only Outrider shows hooks what a command inserts.
            .filter(|it| {
                !["/notes", "cat printed"]
                    .iter()
                    .any(|insert| it["tool_input"].to_string().contains(insert))
            })
            .map(|it| format!("{} {}", it["hook_event_name"], it["tool_name"]));
        (
            std::collections::BTreeSet::from_iter(marks(&sent).into_iter().map(String::from)),
            Vec::from_iter(fired),
        )
    };
    let (ours, theirs) = (seen(None), seen(Some(Real::Claude)));
    assert_eq!(ours, theirs);
    assert!(ours.0.len() == 16 && ours.1.len() == 11, "{ours:?}");
}

impl Site {
    /// The processes of other programs that work here.
    fn others(&self) -> Vec<String> {
        let ours = self.processes();
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        let is_here = |it: &std::fs::DirEntry| {
            let environment = std::fs::read(it.path().join("environ")).unwrap_or_default();
            String::from_utf8_lossy(&environment).contains(self.home.to_str().unwrap())
        };
        let ids = entries.filter(is_here).map(|it| it.file_name().into_string().unwrap());
        ids.filter(|id| id.parse().is_ok_and(|id| !ours.contains(&id))).collect()
    }
}

macro_rules! real {
    ($module:ident, $program:expr, $($test:ident),*) => {
        mod $module {
            $(#[test]
            #[ignore = "tests/agents.sh runs it"]
            fn $test() {
                super::$test($program)
            })*
        }
    };
}

real!(claude, super::Real::Claude, reader, writer, cancel, kill, parent, guest);
real!(codex, super::Real::Codex, reader, writer, cancel, kill, parent, guest);
real!(opencode, super::Real::Opencode, reader, writer, cancel, kill, parent);
