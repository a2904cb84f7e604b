//! MCP servers: one that misbehaves on request, and the protocol's own reference servers.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use crate::support::*;

const ALLOWED: [&str; 3] = ["--allow", "mcp__*", "Go"];

fn call(tool: &str) -> Reply {
    Reply::call(&format!("mcp__odd__{tool}"), json!({"n": 1}))
}

fn odd_server(site: &Site) -> Value {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/support/mcp_server.py");
    let args = json!([script, site.project.join("log")]);
    json!({"command": "python3", "args": args, "env": {"GREETING": "${LANG}${UNSET:-!}"}})
}

fn odd_site(mock: &Mock) -> Site {
    let site = Site::new(mock);
    site.write(site.data.join("mcp.json"), json!({"odd": odd_server(&site)}).to_string());
    site
}

fn logged(site: &Site, start: &str) -> Vec<String> {
    let log = std::fs::read_to_string(site.project.join("log")).unwrap_or_default();
    log.lines().filter_map(|line| line.strip_prefix(start)).map(|it| it.trim().to_owned()).collect()
}

fn is_alive(pid: &str) -> bool {
    // SAFETY: `kill` takes no pointers, and signal 0 only asks.
    unsafe { libc::kill(pid.parse().unwrap(), 0) == 0 }
}

fn mcp_tools(request: &Request) -> Vec<&str> {
    request.tools.iter().filter_map(|name| name.strip_prefix("mcp__odd__")).collect()
}

#[test]
fn paged_tools_get_valid_names_in_every_dialect() {
    for dialect in Dialect::ALL {
        let mock = Mock::speaking(dialect, |r| match r.step() {
            0 => call("odd_name_here"),
            1 => call(mcp_tools(r)[3]),
            _ => Reply::text("End."),
        });
        let run = odd_site(&mock).run(&ALLOWED);
        let first = &mock.requests()[0];
        assert!(mcp_tools(first).len() == 8 && first.tools.iter().all(|name| name.len() <= 64));
        assert_eq!(run.outputs("main")[0], r#"odd.name/here {"n": 1} C.UTF-8!"#);
        assert_has(run.outputs("main")[1], &"long".repeat(20));
    }
}

#[test]
fn calls_obey_rules_hooks_and_caps() {
    let mock = Mock::new(|r| match r.step() {
        step @ 0..4 => call(["change", "look", mcp_tools(r)[3], "flood"][step]),
        _ => Reply::text("End."),
    });
    let site = odd_site(&mock);
    let hook = json!({"PreToolUse": [{"matcher": "mcp__odd__look", "command": "echo Not now. >&2; exit 2"}]});
    site.write(site.data.join("hooks.json"), hook.to_string());
    let long = format!("mcp__odd__{}", "long".repeat(20));
    let run =
        site.run(&["--allow", "mcp__odd__l*", "--allow", "mcp__odd__flood", "--deny", &long, "Go"]);
    let outputs = run.outputs("main");
    assert_has(outputs[1], "Not now.");
    assert_has(outputs[2], "denies this");
    assert!(outputs[3].len() < 200_000 && outputs[3].contains("bytes are left out"));
    assert_eq!(logged(&site, "call"), ["flood"]);
}

#[test]
fn a_read_only_agent_gets_what_is_marked_or_named() {
    let mock = Mock::replying([
        call("change"),
        Reply::digest("Done."),
        call("change"),
        Reply::digest("Done."),
    ]);
    let site = odd_site(&mock);
    site.write(".claude/agents/it.md", "---\ntools: Read, mcp__odd__change\n---\nWork.");
    assert_has(
        site.run(&[&["--agent", "explore"], &ALLOWED[..]].concat()).outputs("a1")[0],
        "not given",
    );
    site.run(&[&["--agent", "it"], &ALLOWED[..]].concat()).exits(0);
    let requests = mock.requests();
    assert_eq!((mcp_tools(&requests[0]), mcp_tools(&requests[2])), (vec!["look"], vec!["change"]));
    assert_eq!(logged(&site, "call"), ["change"]);
}

#[test]
fn a_server_is_restarted_after_every_crash_and_ends_with_the_session() {
    let mock = Mock::new(|r| match r.step() {
        step @ 0..10 => {
            Reply::call(["mcp__odd__crash", "mcp__odd__look"][step % 2], json!({"n": step}))
        }
        _ => Reply::text("End."),
    });
    let site = odd_site(&mock);
    let run = site.run(&ALLOWED);
    assert_has(run.outputs("main")[0], "may or may not have taken effect");
    assert_has(run.outputs("main")[9], r#"look {"n": 9}"#);
    assert_has(&run.stdout, "(exit code 1); it said: Error: out of cheese");
    let started = logged(&site, "started");
    assert!(started.len() == 6 && !started.iter().any(|pid| is_alive(pid)));
}

#[test]
fn a_call_that_hangs_times_out_and_the_server_is_told() {
    let mock = Mock::replying([call("hang"), call("look"), Reply::text("End.")]);
    let site = odd_site(&mock);
    let run = site.config("limits.command_seconds = 2").run(&ALLOWED);
    assert_has(run.outputs("main")[0], "did not answer within 2 s");
    assert_eq!((logged(&site, "cancelled").len(), logged(&site, "started").len()), (1, 1));
}

#[test]
fn an_interrupt_or_a_kill_leaves_no_server() {
    for how in [libc::SIGINT, libc::SIGKILL] {
        let mock = Mock::replying([call("hang")]);
        let site = odd_site(&mock);
        let running = site.start(&ALLOWED);
        wait_until("the call", || !logged(&site, "call").is_empty());
        signal(running.pid(), how);
        assert_eq!(running.finish().code, (how == libc::SIGINT).then_some(130));
        wait_until("the server to end", || !is_alive(&logged(&site, "started")[0]));
    }
}

#[test]
fn a_changed_tool_list_reaches_later_agents() {
    let gate = Gate::new();
    let mock = Mock::replying([
        call("grow"),
        Reply::task("general", "Job").hold(&gate),
        Reply::digest("Done."),
        Reply::text("End."),
    ]);
    let site = odd_site(&mock);
    let running = site.start(&ALLOWED);
    wait_until("the new list", || logged(&site, "listed") == ["8", "9"]);
    gate.open();
    running.finish().exits(0);
    let grown: Vec<_> = mock.requests().iter().map(|it| it.has_tool("mcp__odd__grown")).collect();
    assert_eq!(grown, [false, false, true, false]);
}

#[test]
fn an_agent_files_own_server_serves_that_type_alone() {
    let mock = Mock::replying([
        Reply::task("it", "Job"),
        call("look"),
        Reply::digest("Done."),
        Reply::text("End."),
    ]);
    let site = Site::new(&mock);
    let servers = json!([{"odd": odd_server(&site)}]);
    site.write(site.data.join("agents/it.md"), format!("---\nmcpServers: {servers}\n---\nWork."));
    assert_has(site.run(&ALLOWED).outputs("a1")[0], r#"look {"n": 1}"#);
    assert!(mcp_tools(&mock.requests()[0]).is_empty());
}

#[test]
fn a_server_that_fails_is_reported_and_an_untrusted_one_never_starts() {
    let mock = Mock::new(|_| Reply::text("End."));
    let site = Site::new(&mock);
    let broken = json!({
        "absent": {"command": "no-such-program"},
        "unset": {"url": "${UNSET}"},
        "wrong": {"url": mock.base_url(Dialect::Chat) + "/mcp?key=hunter2"},
    });
    site.write(site.data.join("mcp.json"), broken.to_string());
    site.write(".mcp.json", json!({"mcpServers": {"odd": odd_server(&site)}}).to_string());
    let doctor = site.outrider(&["doctor"]).stdout;
    for text in [&doctor, &site.run(&["Go"]).exits(0).stdout] {
        ["no-such-program", "UNSET is not set", "404"]
            .iter()
            .for_each(|cause| assert_has(text, cause));
        assert_lacks(text, "hunter2");
    }
    assert!(!site.exists("log"));
    site.write(site.data.join("mcp.json"), site.read(".mcp.json"));
    assert_has(site.outrider(&["doctor"]).stdout, "odd (stdio): connected, 8 tools");
    mock.take_complaints();
}

#[test]
fn a_task_that_is_read_only_takes_even_named_tools_away() {
    let launch = |extra: Value| {
        let mut arguments = json!({"subagent_type": "it", "prompt": "Job"});
        arguments.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        [Reply::call("task", arguments), call("change"), Reply::digest("Done.")]
    };
    let replies = [json!({"write_scope": "read-only"}), json!({"execution_mode": "fork_context"})];
    let mock = Mock::replying(replies.into_iter().flat_map(launch).chain([Reply::text("End.")]));
    let site = odd_site(&mock);
    let run = site.write(".claude/agents/it.md", "---\ntools: mcp__odd\n---\nWork.").run(&ALLOWED);
    ["a1", "a2"].iter().for_each(|id| assert_has(run.outputs(id)[0], "not given"));
}

#[test]
fn on_the_screen_mcp_shows_each_server_and_a_late_one_reaches_the_parent() {
    let mock = Mock::new(|r| Reply::text(format!("I have {} of its tools.", mcp_tools(r).len())));
    let site = Site::new(&mock);
    let screen = site.screen(&["Go"]);
    screen.wait_for("I have 0").send("/mcp").wait_for("No MCP server is set up");
    let servers = json!({"odd": odd_server(&site), "unset": {"url": "${UNSET}"}});
    site.write(site.data.join("mcp.json"), servers.to_string());
    screen.send("/mcp").wait_for("odd (stdio): starting");
    wait_until("the list", || !logged(&site, "listed").is_empty());
    screen.send("/mcp").wait_for_all(&[
        "odd (stdio): connected, 8 tools",
        "unset (http): failed",
        "/compact",
    ]);
    screen.send("/compact").wait_for("Compacting").send("And now?").wait_for("I have 8");
}

#[test]
fn an_http_server_gets_its_headers_and_a_refusal_names_the_remedy() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let site = Site::bare();
    let server = json!({"url": url, "headers": {"Authorization": "Bearer ${LANG}"}});
    site.write(site.data.join("mcp.json"), json!({"far": server}).to_string());
    let doctor = Running::start(site.program(BINARY).arg("doctor"), "");
    let (mut stream, _) = listener.accept().unwrap();
    let lines = BufReader::new(&stream).lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    assert_has(head.join("\n"), "authorization: Bearer C.UTF-8");
    stream
        .write_all(
            b"HTTP/1.1 401 Unauthorized\r\nwww-authenticate: Bearer\r\ncontent-length: 0\r\n\r\n",
        )
        .unwrap();
    assert_has(doctor.finish().stdout, "give it an `Authorization` entry");
}

/// The entry point of a reference server, if `.ci/run` has installed it.
fn reference_server(name: &str) -> Option<PathBuf> {
    let usual = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("target/mcp");
    let folder = std::env::var_os("OUTRIDER_TEST_MCP").map_or_else(usual, PathBuf::from);
    let path =
        folder.join(format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js"));
    if !path.exists() {
        skip(&path.display().to_string());
    }
    path.exists().then_some(path)
}

/// Keeps the server on loopback at `PORT`, where 0 is a free one, which it prints.
const ON_LOOPBACK: &str = "data:text/javascript,import net from 'node:net'; const listen = net.Server.prototype.listen;
    net.Server.prototype.listen = function () { return listen.call(this, +process.env.PORT, '127.0.0.1', () => console.log(JSON.stringify({type: 'port', port: this.address().port}))) }";

fn over_http(site: &Site, server: &Path, port: &str) -> (Running, String) {
    let mut node = site.program("node");
    node.env("PORT", port).args(["--import", ON_LOOPBACK]).arg(server).arg("streamableHttp");
    let running = Running::start(&mut node, "");
    let port = running.wait_for(json!({"type": "port"}))["port"].to_string();
    (running, port)
}

#[test]
fn no_call_hangs_on_an_http_server_that_restarts_or_dies() {
    let Some(everything) = reference_server("everything") else { return };
    let gate = Gate::new();
    let echo = |text: &str| Reply::call("mcp__far__echo", json!({"message": text}));
    let long = Reply::call("mcp__far__trigger-long-running-operation", json!({"duration": 500}));
    let mock = Mock::replying([echo("one").hold(&gate), echo("two"), long, Reply::text("End.")]);
    let site = Site::new(&mock);
    let (first, port) = over_http(&site, &everything, "0");
    let server = json!({"far": {"url": format!("http://127.0.0.1:{port}/mcp")}});
    let running = site.write(site.data.join("mcp.json"), server.to_string()).start(&ALLOWED);
    gate.wait_for(1);
    drop(first);
    let (second, _) = over_http(&site, &everything, &port);
    gate.open();
    running.wait_for(json!({"output": "Echo: two"}));
    let posts = || second.so_far().stdout.matches("POST request").count();
    let before = posts();
    wait_until("the long call, or a ping during it", || posts() > before);
    drop(second);
    assert_has(running.finish().outputs("main")[2], "the connection broke");
}

#[test]
fn eight_subagents_share_the_reference_servers_over_both_transports() {
    let (Some(everything), Some(files)) =
        (reference_server("everything"), reference_server("filesystem"))
    else {
        return;
    };
    let all_at_once = Gate::opening_at(8);
    let mock =
        Mock::new(move |r| match ((0..8).find(|n| r.opens_with(&format!("Job {n}"))), r.step()) {
            (None, 0) => {
                (0..8).fold(Reply::new(), |reply, n| reply.and_task("explore", &format!("Job {n}")))
            }
            (None, _) => Reply::text("End."),
            (Some(n), 0) => Reply::call("mcp__local__get-sum", json!({"a": n, "b": 100}))
                .and_call("mcp__remote__echo", json!({"message": format!("job {n}")}))
                .and_call("mcp__files__read_text_file", json!({"path": "README.md"}))
                .and_call("mcp__local__get-tiny-image", json!({}))
                .hold(&all_at_once),
            (Some(_), _) => Reply::digest("Done."),
        });
    let site = Site::new(&mock);
    let (http, port) = over_http(&site, &everything, "0");
    let logging = |server: &PathBuf, argument: &str| json!({"command": "sh", "args": ["-c", "echo started $$ >>log; exec node \"$@\"", "sh", server, argument]});
    let servers = json!({
        "local": logging(&everything, "stdio"),
        "files": logging(&files, "."),
        "remote": {"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")},
    });
    site.write(site.data.join("mcp.json"), json!({"mcpServers": servers}).to_string());

    assert_eq!(site.run(&ALLOWED).answer(), "End.");
    for n in 0..8 {
        let request = &mock.requests_of(&format!("Job {n}"))[1];
        for expected in [&format!("is {}", n + 100), &format!("Echo: job {n}"), "# Project"] {
            assert_has(request.news(), expected);
        }
        assert_eq!(request.messages.iter().map(|it| it.images).sum::<usize>(), 1);
        assert!(!request.has_tool("mcp__files__write_file"));
    }
    assert!(mock.requests()[0].has_tool("mcp__files__write_file"));
    let started = logged(&site, "started");
    assert!(started.len() == 2 && !started.iter().any(|pid| is_alive(pid)));
    wait_until("the end of the session", || http.so_far().stdout.contains("session termination"));
    assert_eq!(http.so_far().stdout.matches("Session initialized").count(), 1);
}
