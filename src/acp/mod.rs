//! Another coding agent as the one who does the work, over version 1 of the Agent Client Protocol.
//!
//! The program keeps its own history. What it reports is recorded as the same messages that the
//! model loop records, so that panes, reviews and the evidence check cannot tell them apart.

mod calls;
mod connection;
mod launch;
mod permission;
mod results;
mod session;
mod turn;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

pub use launch::{Trust, check, find};
use session::Session;
use turn::{Turn, TurnEnd};

use crate::agent::{History, prompt};
use crate::host::End;
use crate::protocol::*;
use crate::tools::Context;

/// How often it is prompted again after a refusal has ended its turn.
const MOST_REFUSALS: u32 = 3;

/// The parent's program between its turns, since one takes seconds to start.
#[derive(Clone, Default)]
pub struct Idle(Arc<Mutex<Option<Session>>>);

impl Idle {
    fn swap(&self, session: Option<Session>) -> Option<Session> {
        std::mem::replace(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), session)
    }

    pub async fn close(self) {
        if let Some(session) = self.swap(None) {
            session.close().await;
        }
    }
}

/// One run of such an agent.
pub struct Run {
    pub cx: Context,
    pub history: History,
    pub launch: Launch,
    /// The program's own session, if it has one that holds this history.
    pub known: Option<ExternalSession>,
    /// Only the parent's.
    pub idle: Option<Idle>,
}

/// What a program is started with.
pub struct Launch {
    pub system: String,
    /// This agent's alone, for as long as the session is kept.
    pub folder: PathBuf,
    pub trust: Trust,
}

impl Run {
    pub async fn work(mut self) -> End {
        let mut session = self.idle.as_ref().and_then(|idle| idle.swap(None));
        let end = self.turns(&mut session).await;
        match (&self.idle, &end, session) {
            (Some(idle), Ok(End::Over { .. }), session) => drop(idle.swap(session)),
            (.., Some(session)) => session.close().await,
            _ => {}
        }
        end.unwrap_or_else(|end| end)
    }

    async fn turns(&mut self, session: &mut Option<Session>) -> Result<End, End> {
        self.history.give_up_open_calls(&self.cx.host).await;
        let (mut refusals, mut steps) = (0, 0);
        loop {
            let step = self.cx.host.step().await.ok_or_else(|| self.history.cancelled(""))?;
            let step = step.map_err(End::Paused)?;
            step.mail.into_iter().for_each(|mail| self.history.push(mail));
            if external(&step.model).is_none() {
                return Ok(End::Switched);
            } else if step.compact {
                self.cx.host.notice(Level::Info, "This agent compacts its own context.").await;
            }
            let steps_left = self.cx.spec.steps.map_or(u32::MAX, |most| most.saturating_sub(steps));
            let wraps_up = step.wrap_up || steps_left == 0;
            if step.only_compacts || self.history.is_answered() && !wraps_up {
                return Ok(self.history.answer(false));
            } else if wraps_up && !self.history.is_wrapping_up() {
                self.tell(prompt::WRAP_UP, Some(Cue::WrapUp)).await;
            } else if self.history.unanswered().is_empty() {
                self.tell(prompt::CARRY_ON, None).await;
            }
            let cancel = self.cx.cancel.clone();
            let ready = self.connect(session, &step.model, step.effort.as_deref());
            let ready = cancel.run_until_cancelled(ready).await;
            let session = ready.ok_or_else(|| self.history.cancelled(""))?.map_err(End::fault)?;
            let steps_left = if wraps_up { 0 } else { steps_left };
            let (end, taken) =
                Turn::new(&self.cx, &mut self.history, session, steps_left).run().await;
            steps += taken;
            self.remember(session.stored()).await;
            match end {
                _ if self.cx.cancel.is_cancelled() => return Err(self.history.cancelled("")),
                Err(trouble) => return Err(End::fault(trouble)),
                Ok(_) if wraps_up => return Ok(self.history.answer(true)),
                Ok(TurnEnd::Interrupted) => self.tell(prompt::INTERRUPTED, None).await,
                Ok(TurnEnd::Denied(reason)) if refusals < MOST_REFUSALS => {
                    refusals += 1;
                    self.tell(&format!("{}\n{reason}", prompt::DENIED.trim()), None).await;
                }
                Ok(TurnEnd::Denied(reason)) => {
                    return Ok(self
                        .history
                        .failed(format!("It kept making calls that were denied. {reason}")));
                }
                Ok(TurnEnd::Answered) => return Ok(self.history.answer(false)),
            }
        }
    }

    /// Starts the program, unless the one that runs fits the model, the mode and the history.
    async fn connect<'a>(
        &mut self,
        session: &'a mut Option<Session>,
        model: &str,
        effort: Option<&str>,
    ) -> Result<&'a mut Session, String> {
        let known = self.known.clone().filter(|it| it.fits(model));
        if let Some(old) = session.take_if(|it| !it.fits(&self.cx, model, known.as_ref())) {
            old.close().await;
        }
        let running = match session.take() {
            Some(running) => running,
            None => Session::open(&self.cx, &self.launch, model, known).await?,
        };
        let running = session.insert(running);
        running.configure(&self.cx, effort).await?;
        self.remember(running.stored()).await;
        Ok(running)
    }

    async fn remember(&mut self, session: ExternalSession) {
        if self.known.replace(session.clone()).as_ref() != Some(&session) {
            self.cx.host.record(Event::ExternalSession(session)).await;
        }
    }

    async fn tell(&mut self, text: &str, cue: Option<Cue>) {
        let message = UserMessage { cue, ..UserMessage::new(Source::Notice, text.trim()) };
        self.history.append(Message::User(message), &self.cx.host).await;
    }
}
