//! `outrider mcp serve`, as a client in another terminal uses it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::*;

struct Client(Child, BufReader<ChildStdout>);

impl Client {
    fn start(site: &Site) -> Self {
        let mut command = site.program(BINARY);
        command.args(["mcp", "serve"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut client = Self(child, output);
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "clientInfo": {"name": "tester"}}),
        );
        client
    }

    fn send(&mut self, message: impl std::fmt::Display) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn reply(&mut self) -> Value {
        serde_json::from_str(&(&mut self.1).lines().next().unwrap().unwrap()).unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        self.reply()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments})).to_string()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

fn look(more: Value) -> Value {
    let mut task = json!({"subagent_type": "explore", "description": "look", "prompt": "Look."});
    task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    task
}

#[test]
fn a_screen_beside_it_takes_the_verdict_and_no_word_comes_before() {
    let mock = Mock::new(|_| Reply::digest("zebra"));
    let site = Site::new(&mock);
    let mut client = Client::start(&site);
    assert_has(client.call("task", look(json!({"run_in_background": true}))), "a1");
    let screen = site.screen(&["-c"]);
    screen.wait_for_all(&["tester", "zebra"]);
    for arguments in [json!({}), json!({"task_id": "a1", "wait": false})] {
        let said = client.call("background_output", arguments);
        assert!(said.contains("review") && !said.contains("zebra"), "{said}");
    }
    assert_has(client.call("accept", json!({})), "no such tool");
    screen.send("Hello").wait_for("its own terminal");

    let wait = json!({"name": "background_output", "arguments": {"task_id": "a1"}});
    client.send(json!({"id": 2, "method": "tools/call", "params": wait}));
    site.review(&["accept", "a1"]).exits(0);
    assert_has(client.reply().to_string(), "zebra");
}

#[test]
fn a_slow_task_answers_with_its_id_and_goes_on() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |_| Reply::digest("zebra").hold(&held));
    let site = Site::new(&mock);
    let mut client = Client::start(&site);
    let call = json!({"name": "task", "arguments": {"tasks": [look(json!({})), look(json!({}))]}});
    client.send(json!({"id": 2, "method": "tools/call", "params": call}));
    gate.wait_for(2);
    // It takes the path that the end of the 25 seconds does.
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 2}}));
    let said = client.reply().to_string();
    assert!(said.contains("a1") && said.contains("a2"), "{said}");
    assert_has(client.call("background_cancel", json!({"task_id": "a2"})), "a2");
    gate.open();
    wait_until("its result", || site.held().iter().any(|it| it["agent"] == "a1"));
}

#[test]
fn bad_input_gets_an_error_and_starts_nothing() {
    let site = Site::bare();
    let mut client = Client::start(&site);
    client.send("{not json");
    assert_eq!(client.reply()["error"]["code"], -32700);
    assert_eq!(client.ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap().len(), 3);
    assert_eq!(site.processes().len(), 1);
    assert_has(client.call("task", look(json!({}))), "model");
}

#[test]
fn beneath_outrider_it_offers_nothing() {
    let list = r#"{"id": 1, "method": "tools/list"}"#;
    let serve = format!("echo '{list}' | {BINARY} mcp serve");
    let cleared =
        format!("echo '{list}' | env -i HOME=$HOME OUTRIDER_HOME=$PWD/../data {BINARY} mcp serve");
    let mock = delegating(vec![task("explore", &format!("% run {serve}\n% run {cleared}"))]);
    let run = scripted(&mock).run(&[GO]);
    run.exits(0).results::<2>("a1").into_iter().for_each(|it| assert_has(it, r#""tools":[]"#));
}
