//! The gate, the evidence check and isolated changes, without a screen.

mod changes;
mod gate;
mod going_on;
mod in_place;
mod worktrees;

use crate::support::*;

const ALWAYS: &str = "--review=always";
const GO: &str = "PARENT, go.";

/// A parent that makes these `task` calls at once. Its subagents follow `script`.
fn cast(tasks: Vec<Value>, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Mock {
    Mock::new(move |request| match (request.opens_with(GO), request.step()) {
        (false, _) => script(request),
        (true, 0) => {
            tasks.iter().fold(Reply::new(), |reply, it| reply.and_call("task", it.clone()))
        }
        (true, _) => Reply::text("Over."),
    })
}

/// Subagents that run the last line of their brief, and then report.
fn obedient(tasks: Vec<Value>) -> Mock {
    cast(tasks, obey)
}

fn obey(request: &Request) -> Reply {
    match request.news().lines().find_map(|line| line.split_once("$ ")) {
        Some((_, command)) => Reply::call("bash", json!({"command": command})),
        None => Reply::digest("Fixed it."),
    }
}

fn writer(command: &str) -> Value {
    json!({"description": "work", "prompt": format!("$ {command}")})
}

fn isolated(command: &str) -> Value {
    with(writer(command), json!({"isolation": "worktree"}))
}

fn with(mut task: Value, more: Value) -> Value {
    task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    task
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|line| format!("line {line}\n")).collect()
}

/// All that the parent's model was ever sent.
fn heard(mock: &Mock) -> String {
    mock.requests_of(GO).iter().map(|request| request.text()).collect()
}

impl Site {
    fn review(&self, args: &[&str]) -> Run {
        self.outrider(&[&["review"], args].concat())
    }

    fn held(&self) -> Vec<Value> {
        serde_json::from_str(&self.review(&["--json"]).exits(0).stdout).unwrap()
    }

    /// The held result whose brief holds this text.
    fn held_for(&self, text: &str) -> Value {
        self.held().into_iter().find(|it| it["brief"].as_str().unwrap().contains(text)).unwrap()
    }
}
