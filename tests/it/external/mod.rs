//! Other coding agents, as subagents and as the parent.

mod faults;
mod limits;
mod parent;
mod real;
mod recordings;
mod served;
mod subagents;

use crate::support::*;

const GO: &str = "PARENT, go.";
const ALWAYS: &str = "--review=always";

/// A native parent that makes these `task` calls at once.
fn delegating(tasks: Vec<Value>) -> Mock {
    Mock::new(move |request| match (request.opens_with(GO), request.step()) {
        (true, 0) => tasks.iter().fold(Reply::new(), |all, it| all.and_call("task", it.clone())),
        _ => Reply::digest("Over."),
    })
}

fn task(agent_type: &str, prompt: &str) -> Value {
    json!({"subagent_type": agent_type, "description": "work", "prompt": prompt, "model": "acp/mine"})
}

/// With `acp/mine`, which is `agent.py`.
fn scripted(mock: &Mock) -> Site {
    let site = Site::new(mock);
    site.script_as("mine", &[]);
    site
}

/// All that the native parent's model was sent.
fn heard(mock: &Mock) -> String {
    mock.requests_of(GO).iter().map(|request| request.text()).collect()
}

/// Whether a process has this word in its command line.
fn is_running(word: &str) -> bool {
    let found = std::process::Command::new("pgrep").args(["-f", word]).output().unwrap();
    found.status.success()
}

/// A command that runs until it is killed, and that no other test runs.
fn endless() -> String {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let number = NEXT.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
    format!("sleep 9{number:03}.{}", std::process::id())
}

impl Site {
    fn script_as(&self, name: &str, more: &[&str]) {
        let folder = self.root.join("agent").display().to_string();
        let script = format!("{folder}/agent.py");
        self.write(&script, include_str!("agent.py"));
        let command = [&["python3", &script, &folder], more].concat();
        self.config(&format!("[acp.{name}]\ncommand = {command:?}\nwritable = [{folder:?}]"));
    }

    /// The parameters of each such request to a scripted agent.
    fn sent(&self, method: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.root.join("agent/log")).unwrap_or_default();
        let all = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        all.filter(|it| it["method"] == method).map(|it| it["params"].clone()).collect()
    }

    fn prompted(&self) -> Vec<String> {
        let text = |it: &Value| it["prompt"][0]["text"].as_str().unwrap().to_owned();
        self.sent("session/prompt").iter().map(text).collect()
    }
}
