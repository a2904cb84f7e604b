//! The events of `run --json`. Scripts rely on them: add types and fields, and change none.

use serde_json::{Value, json};

use crate::digest::unified_diff;
use crate::protocol::*;
use crate::state::{Agent, State};

/// One line, in which no character is a control that a terminal would act on.
pub fn line(value: &Value) -> String {
    let mut text = value.to_string();
    let is_raw_control = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
    if text.contains(is_raw_control) {
        let escape = |c| if is_raw_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
        text = text.chars().map(escape).collect();
    }
    text + "\n"
}

pub fn started(state: &State) -> String {
    line(&json!({"type": "session_started", "session": state.session, "version": VERSION}))
}

pub fn lines(record: &Record) -> String {
    events(record).iter().map(line).collect()
}

pub fn events(record: &Record) -> Vec<Value> {
    let mut events = Vec::new();
    let mut emit = |kind: &str, fields: Value| {
        let mut event = json!({"type": kind, "agent": record.agent});
        if let (Some(event), Value::Object(fields)) = (event.as_object_mut(), fields) {
            event.extend(fields);
        }
        events.push(event);
    };
    match &record.event {
        Event::AgentStarted(spec) if spec.parent.is_some() => {
            let Spec { parent, agent_type, title, model, background, .. } = &**spec;
            emit(
                "agent_started",
                json!({"parent": parent, "agent_type": agent_type, "title": title, "model": model, "background": background, "attempts": attempts(spec)}),
            );
            emit("agent_state", json!({"state": Status::Queued, "reason": null}));
        }
        Event::Status { status, reason, .. } => {
            emit("agent_state", json!({"state": status, "reason": reason}))
        }
        Event::Message(message) => match &**message {
            Message::User(input) => emit("message", json!({"role": "user", "text": input.text})),
            Message::Assistant(reply) => {
                if !reply.text().is_empty() {
                    emit("message", json!({"role": "assistant", "text": reply.text()}));
                }
                for ToolCall { id, name, arguments, .. } in reply.calls() {
                    let arguments =
                        serde_json::from_str(arguments).unwrap_or_else(|_| json!(arguments));
                    emit("tool_call", json!({"id": id, "name": name, "arguments": arguments}));
                }
            }
            Message::Tool(ToolResult { id, is_error, output, .. }) => {
                emit("tool_result", json!({"id": id, "is_error": is_error, "output": output}));
            }
        },
        Event::Usage { model, usage, .. } | Event::Spent { model, usage } => emit(
            "usage",
            json!({
                "model": model,
                "input_tokens": usage.input_tokens,
                "cached_tokens": usage.cached_tokens,
                "output_tokens": usage.output_tokens,
                "cost_usd": usage.cost_usd,
            }),
        ),
        Event::Gate(gate) => emit(
            "gate",
            json!({"command": gate.command, "exit_code": gate.exit_code, "output": gate.output}),
        ),
        Event::Checked(checked) => {
            emit("checks", json!({"checks": checked.checks, "together": checked.together}))
        }
        Event::Pipeline { progress, .. } => match progress {
            Progress::Started(plan) => {
                emit("pipeline", json!({"state": "started", "name": plan.name}))
            }
            Progress::Halted(halt) => emit(
                "pipeline",
                json!({"state": "halted", "step": halt.step_id, "reason": halt.reason}),
            ),
            Progress::Resumed => emit("pipeline", json!({"state": "resumed"})),
            Progress::Finished { landing } => {
                emit("pipeline", json!({"state": "finished", "result": landing}))
            }
            Progress::Opened { .. } => {}
        },
        Event::Rewound(rewound) => {
            let Rewound { point, restores, .. } = **rewound;
            emit("rewound", json!({"checkpoint": point.number(), "restores": restores}))
        }
        Event::Process { id, change } => match change {
            ProcessChange::Started { command, .. } => {
                emit("process", json!({"id": id, "state": "started", "command": command}))
            }
            ProcessChange::Listening(ports) => {
                emit("process", json!({"id": id, "state": "listening", "ports": ports}))
            }
            ProcessChange::Ended(end) => {
                emit("process", json!({"id": id, "state": "ended", "exit_code": end.exit_code()}))
            }
            ProcessChange::Opened { .. } => {}
        },
        Event::Compacted(_) => emit("compacted", json!({})),
        Event::Report(report) => emit("digest", digest(report)),
        Event::Verdict { verdict, by_user } => {
            emit("verdict", json!({"verdict": verdict.as_str(), "by_user": by_user}));
        }
        Event::Notice { level: Level::Error, text } => emit("error", json!({"message": text})),
        Event::Notice { level, text } => emit("notice", json!({"level": level, "message": text})),
        _ => {}
    }
    events
}

/// The ids of all the attempts at its brief; null if it is none.
fn attempts(spec: &Spec) -> Value {
    json!(spec.attempts.map(|attempts| Vec::from_iter(attempts.ids())))
}

fn digest(report: &Report) -> Value {
    let Digest { result, tldr, summary, concerns, blockers, details } = &report.digest;
    let files = report.changes.iter().flat_map(|changes| &changes.files);
    let change = |file: &FileChange| json!({"path": file.path.to_string_lossy(), "added": file.added, "removed": file.removed});
    let checked = report.checked.as_deref();
    let facts = report.facts.as_ref().map(|known| {
        let mut facts = json!(known);
        facts["tests_fail_without_change"] =
            json!(checked.and_then(|it| it.tests_fail_without_change));
        facts["tests_not_tried"] = json!(checked.and_then(|it| it.not_tried.as_ref()));
        facts
    });
    json!({
        "result": result,
        "tldr": tldr,
        "summary": summary,
        "concerns": concerns,
        "blockers": blockers,
        "details": details,
        "flags": report.flags,
        "changes": files.map(change).collect::<Vec<_>>(),
        "ending": report.ending,
        "checks": checked.map_or(&[][..], |it| &it.checks),
        "facts": facts,
    })
}

/// A result of `review --json`.
pub fn review(agent: &Agent, review: &Review) -> Value {
    let overlaps =
        review.overlaps.iter().map(|(agent, path)| json!({"agent": agent, "path": path}));
    let names = |paths: &[std::path::PathBuf]| -> Value {
        paths.iter().map(|path| path.to_string_lossy()).collect()
    };
    let revised = review.revision.as_ref().and_then(|revision| revision.diff.as_ref().ok());
    let finding = |Finding { place, text }: &Finding| {
        let (path, line) = place.clone().unzip();
        json!({"path": path, "line": line, "text": text})
    };
    let opinion = |it: &SecondOpinion| {
        let findings: Value = it.findings.iter().map(finding).collect();
        json!({"agent": it.reviewer, "tldr": it.tldr, "flags": it.flags, "findings": findings})
    };
    let mut value = digest(&review.report);
    let more = json!({
        "agent": agent.id,
        "agent_type": agent.spec.agent_type,
        "title": agent.spec.title,
        "state": agent.status,
        "model": agent.model,
        "attempts": attempts(&agent.spec),
        "checked_with": review.report.checked.as_ref().map_or(&[][..], |it| &it.together),
        "reason": review.reason.as_ref().or(agent.reason.as_ref()),
        "brief": review.brief,
        "commands": review.commands,
        "files_read": names(&review.files_read),
        "overlaps": overlaps.collect::<Vec<_>>(),
        "installs": review.report.changes.as_ref().map_or(&[][..], |it| &it.installs),
        "conflicts": review.conflicts,
        "ignored": names(review.report.changes.as_ref().map_or(&[], |it| &it.ignored)),
        "gone": names(review.report.changes.as_ref().map_or(&[], |it| &it.gone)),
        "dropped_from_git": review.report.changes.as_ref().map_or(&[][..], |it| &it.dropped_from_git),
        "folder": review.folder.to_string_lossy(),
        "diff": unified_diff(&review.diff),
        "since_send_back": revised.map(|diff| unified_diff(diff)),
        "second_opinion": review.second_opinion.as_ref().map(opinion),
    });
    if let (Value::Object(value), Value::Object(more)) = (&mut value, more) {
        value.extend(more);
    }
    value
}
