//! How a run ended: its exit code, its answer, and what the user can do next.

use std::io::Write;
use std::process::ExitCode;

use serde_json::json;

use super::json;
use crate::link::Link;
use crate::protocol::*;
use crate::state::{Agent, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Held = 3,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub struct Finish {
    pub exit: Exit,
    answer: String,
    /// Why it is not done, and the remedy.
    remark: String,
}

impl Finish {
    pub fn new(exit: Exit, remark: impl Into<String>) -> Self {
        Self { exit, answer: String::new(), remark: remark.into() }
    }

    pub fn failed(cause: impl Into<String>) -> Self {
        Self::new(Exit::Failed, cause)
    }

    pub fn print(&self, as_json: bool) {
        if !self.remark.is_empty() {
            _ = writeln!(std::io::stderr(), "outrider: {}", printable(&self.remark));
        }
        let status = match self.exit {
            Exit::Done => "done",
            Exit::Failed | Exit::Usage => "failed",
            Exit::Held => "held",
            Exit::Interrupted => "interrupted",
        };
        let mut text = String::new();
        if as_json {
            if status == "failed" {
                text += &json::line(&json!({"type": "error", "message": self.remark}));
            }
            text +=
                &json::line(&json!({"type": "finished", "status": status, "text": self.answer}));
        } else if !self.answer.is_empty() {
            text = format!("{}\n", printable(self.answer.trim_end()));
        }
        _ = std::io::stdout().write_all(text.as_bytes());
    }
}

/// `subject` is the agent whose answer is wanted, or else whatever the session was last doing.
pub async fn of(
    state: &State,
    subject: Option<AgentId>,
    link: &mut Link,
) -> Result<Finish, String> {
    let main = state.agent(AgentId::MAIN).ok_or("the session is empty; give a prompt")?;
    // After `--agent` or `--pipeline`, the parent has been asked nothing.
    let last = main.children.iter().rfind(|&&id| state[id].spec.opinion_on.is_none());
    let last = last.filter(|&&id| state[id].spec.launcher != Launcher::Model);
    let last =
        last.copied().filter(|&id| main.spend().tokens() == 0 || main.since < state[id].since);
    let pipeline = state.pipelines.last().filter(|run| {
        subject.is_none()
            && (!run.is_finished
                || last.is_some_and(|id| state[id].spec.launcher == Launcher::Pipeline))
    });
    let subjects: Vec<_> = match pipeline {
        Some(run) if run.is_finished => run
            .members()
            .filter(|(step, _)| run.last_steps().contains(step))
            .map(|(_, id)| id)
            .collect(),
        Some(_) => Vec::new(),
        None => vec![state.standing_for(subject.or(last).unwrap_or(AgentId::MAIN))],
    };
    let (exit, remark) = match (pipeline.and_then(|run| run.halt.as_ref()), stopped(state)) {
        (Some(halt), _) => (
            Exit::Failed,
            format!("{} `outrider run -c --retry [NOTE]` tries it again.", halt.sentence()),
        ),
        (None, Some(stopped)) => stopped,
        (None, None) if pipeline.is_some() => (Exit::Done, String::new()),
        (None, None) => subjects
            .iter()
            .find_map(|&id| failure(&state[id]))
            .map_or((Exit::Done, String::new()), |cause| (Exit::Failed, cause)),
    };
    let mut answers = Vec::new();
    for id in
        subjects.into_iter().filter(|&id| matches!(state[id].status, Status::Done | Status::Failed))
    {
        answers.push(answer(id, link).await?);
    }
    Ok(Finish { exit, answer: answers.join("\n\n"), remark })
}

/// What waits for the user, if something does.
fn stopped(state: &State) -> Option<(Exit, String)> {
    let having = |status| state.agents.iter().filter(move |agent| agent.status == status);
    let ids =
        |status| having(status).take(12).map(|it| it.id.to_string()).collect::<Vec<_>>().join(", ");
    if let Some(paused) = having(Status::Paused).next() {
        let (cause, ids) = (paused.reason.as_deref().unwrap_or_default(), ids(Status::Paused));
        Some((Exit::Failed, format!("{cause}\nPaused: {ids}. `outrider run -c` carries on.")))
    } else if having(Status::Held).next().is_some() {
        let ids = ids(Status::Held);
        Some((
            Exit::Held,
            format!(
                "Held for review: {ids}. See `outrider review`; then `outrider run -c` carries on."
            ),
        ))
    } else {
        let remark = match having(Status::Interrupted).next() {
            Some(_) => "the session was stopped; `outrider run -c` carries on",
            None => "the session waits for an answer in its inbox; open it with `outrider -c`",
        };
        having(Status::Waiting).next().map(|_| (Exit::Failed, remark.into()))
    }
}

fn failure(agent: &Agent) -> Option<String> {
    match &agent.headline {
        Some(it) if it.ending != Ending::Finished || it.result == Outcome::Failed => {
            Some(format!("{} did not finish its job: {}", agent.id, it.tldr))
        }
        _ if agent.status == Status::Done => None,
        _ => Some(
            agent.reason.clone().unwrap_or_else(|| format!("{} was {}", agent.id, agent.status)),
        ),
    }
}

/// A subagent's digest, or the parent's last reply with the pieces that a cut split it into.
async fn answer(agent: AgentId, link: &mut Link) -> Result<String, String> {
    let ask = match agent.is_main() {
        true => Command::Transcript { agent, before: None, limit: 100 },
        false => Command::Review { agent, version: None },
    };
    let records = match link.ask(ask).await? {
        Response::Review(review) => return Ok(review.text),
        Response::Records(records) => records,
        _ => Vec::new(),
    };
    let mut pieces = Vec::new();
    for record in records.iter().rev() {
        let Event::Message(message) = &record.event else { continue };
        match &**message {
            Message::Assistant(reply) if pieces.is_empty() || reply.stop == Stop::CutOff => {
                pieces.insert(0, reply.text());
            }
            Message::User(input) if input.source == Source::Notice => {}
            _ => break,
        }
    }
    Ok(pieces.concat())
}
