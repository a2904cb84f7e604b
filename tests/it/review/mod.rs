//! The gate, the evidence check and isolated changes, without a screen.

mod attempts;
mod backstop;
mod branches;
mod changes;
mod checks;
mod gate;
mod git_habits;
mod git_setups;
mod going_on;
mod in_place;
mod installs;
mod property;
mod release_0_2;
mod release_1;
mod revisions;
mod rewind;
mod rewind_property;
mod runaways;
mod runners;
mod safe_writes;
mod shared_copies;
mod together;
mod unsaved;
mod view;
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

/// Those of a digest's checks.
fn states(digest: &Value) -> String {
    let checks = digest["checks"].as_array().unwrap().iter();
    checks.map(|check| check["state"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The kinds of flags that its checks have raised.
fn check_flags(digest: &Value) -> String {
    let kinds = digest["flags"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap());
    kinds.filter(|it| ["check_failed", "tests_changed"].contains(it)).collect::<Vec<_>>().join(" ")
}

impl Site {
    pub fn review(&self, args: &[&str]) -> Run {
        self.outrider(&[&["review"], args].concat())
    }

    pub fn held(&self) -> Vec<Value> {
        serde_json::from_str(&self.review(&["--json"]).exits(0).stdout).unwrap()
    }

    /// The held result whose brief holds this text.
    fn held_for(&self, text: &str) -> Value {
        self.held().into_iter().find(|it| it["brief"].as_str().unwrap().contains(text)).unwrap()
    }
}

/// Mounts with two mechanisms, and neither mounts nor overlays.
fn sandboxes() -> impl Iterator<Item = &'static str> {
    let all = ["bubblewrap", "landlock", "landlock-basic"].into_iter();
    all.filter(|_| cfg!(target_os = "linux")).filter(is_available)
}

impl Site {
    pub fn under(sandbox: &str, mock: &Mock) -> Self {
        let mut site = Self::new(mock);
        site.env.insert("OUTRIDER_SANDBOX".into(), sandbox.into());
        site
    }

    /// What the user does in a shell.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.program("bash").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// The kind, permissions, name and contents of everything but git's own.
    fn files(&self) -> String {
        self.sh("find . -name .git -prune -o -printf '%y %m %p %l\\n' -type f -exec md5sum {} \\; | sort")
    }

    fn reason(&self) -> String {
        self.held()[0]["reason"].as_str().unwrap_or_default().to_owned()
    }
}

/// One writer that obeys, and waits at the gate before it reports.
fn pausing(task: Value, gate: &Gate) -> Mock {
    let gate = gate.clone();
    cast(vec![task], move |request| match request.step() {
        1 => obey(request).hold(&gate),
        _ => obey(request),
    })
}
