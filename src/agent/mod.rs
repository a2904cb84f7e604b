//! The loop that every agent runs: ask the model, run the calls, repeat.

mod briefing;
mod calls;
mod compact;
mod ending;
mod extras;
mod habits;
mod history;
pub mod prompt;

use std::sync::{Arc, Mutex};

use crate::hooks::Occasion;
use crate::host::End;
use crate::protocol::*;
use crate::provider::{Fault, Model, ModelRequest, Providers, Settled};
use crate::tools::Context;
use habits::Habits;
pub use history::{FULL_PERCENT, History};

/// How often a reply that hits the output limit is asked to go on.
const MAX_CONTINUATIONS: usize = 2;
/// How often in a row an overflow is answered with a tighter compaction.
const MAX_OVERFLOWS: u32 = 3;

/// One run of an agent, from its stored history until it has nothing more to do.
pub struct Run {
    pub cx: Context,
    pub providers: Arc<Providers>,
    pub preamble: Arc<Preamble>,
    /// The same for requests that share a prefix.
    pub cache_key: String,
    pub history: History,
    pub settled: Mutex<Settled>,
    /// As of its last step.
    pub effort: Option<String>,
    /// How many of its messages are in the transcript for hooks.
    pub transcribed: usize,
    /// The mistakes in instruction files that the user has been told of.
    pub reported: std::collections::HashSet<String>,
}

impl Run {
    pub async fn work(mut self) -> End {
        self.gather_kit().await;
        let (Ok(end) | Err(end)) = self.steps().await;
        end
    }

    async fn steps(&mut self) -> Result<End, End> {
        let (mut habits, mut replies, mut overflows) = (Habits::default(), 0, 0);
        let (mut compacted, mut stop_blocks) = (false, 0);
        loop {
            let was_last = self.history.is_wrapped_up() || (self.cx.spec.single && replies > 0);
            self.keep_transcript().await;
            let answered = self.answer_calls(was_last).await;
            if answered > 0 && (was_last || self.history.is_cut_short()) {
                self.is_sent_back(&mut stop_blocks, false).await;
                return Ok(self.answer());
            }
            if let Some(advice) = habits.follow(self.history.last_calls(answered), &self.cx) {
                self.tell(advice).await;
            }
            self.bring_instructions(answered).await;

            self.cx.place.check_present().map_err(|gone| self.stopped(gone))?;
            let step = self.cx.host.step().await.ok_or_else(|| self.history.cancelled(""))?;
            let step = step.map_err(End::Paused)?;
            self.effort = step.effort;
            self.take_mail(step.mail, replies == 0).await;
            self.fill_in_skills().await;
            if external(&step.model).is_some() {
                return Ok(End::Switched);
            }
            let model = self.providers.model(&self.model_name(step.model)).map_err(End::fault)?;
            let model = self.cx.cancel.run_until_cancelled(model.discover()).await;
            let model = model.ok_or_else(|| self.history.cancelled(""))?;
            let out_of_steps =
                replies >= self.cx.spec.steps.unwrap_or(self.cx.setup.settings.limits.parent_steps);
            let wrap_up = step.wrap_up || out_of_steps || habits.is_stuck();
            let done = step.only_compacts || (self.history.is_answered() && !wrap_up);
            let full = overflows > 0 || (!done && self.history.fills(&model, &self.preamble));
            if !compacted && (step.compact || full) && self.history.can_shrink() {
                let answer = done.then(|| self.answer());
                let trigger = if step.compact { "manual" } else { "auto" };
                self.keep_transcript().await;
                self.cx.fire(|| Occasion::Compact(trigger)).await;
                let summary = self.compact(&model, overflows).await?;
                self.transcribed = 0;
                self.cx.fire(|| Occasion::Compacted { trigger, summary }).await;
                if self.cx.host.agent.is_main() {
                    self.equip().await;
                    self.restore_context().await;
                }
                compacted = true;
                match answer {
                    Some(answer) => return Ok(answer),
                    None => continue,
                }
            }
            if done {
                return Ok(self.answer());
            }
            if wrap_up && !self.history.is_wrapping_up() {
                self.cue(prompt::WRAP_UP, Cue::WrapUp).await;
            } else if replies == 0 && !wrap_up {
                self.tell_new_terms(step.can_ask).await;
            }

            compacted = false;
            let reply = match self.ask(&model, &self.preamble, self.history.messages()).await? {
                Ok(reply) => reply,
                Err(_) if overflows < MAX_OVERFLOWS && self.history.can_shrink() => {
                    overflows += 1;
                    continue;
                }
                Err(overflow) => return Err(self.too_long(&overflow)),
            };
            (replies, overflows) = (replies + 1, 0);
            let (stop, has_calls) = (reply.0.stop, reply.0.calls().next().is_some());
            self.append(Message::Assistant(reply.0)).await;
            self.history.measured(&reply.1);
            match stop {
                _ if has_calls => {}
                Stop::Paused => {}
                Stop::CutOff if !wrap_up && self.history.continuations() < MAX_CONTINUATIONS => {
                    self.cue(prompt::GO_ON, Cue::GoOn).await;
                }
                _ => {
                    let may_go_on = !wrap_up && !self.cx.spec.single;
                    if !self.is_sent_back(&mut stop_blocks, may_go_on).await {
                        return Ok(self.answer());
                    }
                }
            }
        }
    }

    /// One request. The inner error is an overflow, which the caller can do something about.
    async fn ask(
        &self,
        model: &Model,
        preamble: &Preamble,
        messages: &[Arc<Message>],
    ) -> Result<Result<(Reply, Usage), String>, End> {
        let (host, effort) = (&self.cx.host, self.effort.as_deref());
        let request = ModelRequest {
            preamble,
            messages,
            effort,
            cache_key: &self.cache_key,
            settled: Some(&self.settled),
        };
        // How many bytes each attempt has streamed.
        let (mut unfinished, mut streamed, mut broken) = (String::new(), 0, Vec::new());
        let mut show = |delta: Delta| {
            match &delta {
                Delta::Text(text) | Delta::Reasoning(text) | Delta::Calling(text) => {
                    streamed += text.len()
                }
                Delta::Retry { .. } => broken.push(std::mem::take(&mut streamed)),
                _ => {}
            }
            match &delta {
                Delta::Text(text) => unfinished += text,
                Delta::Retry { .. } => unfinished.clear(),
                _ => {}
            }
            host.show(delta);
        };
        let answer = self.cx.cancel.run_until_cancelled(model.ask(request, &mut show)).await;
        broken.extend((!matches!(answer, Some(Ok(_)))).then_some(streamed));
        // A provider that had begun to answer bills it, and has told no count.
        for bytes in broken.into_iter().filter(|bytes| *bytes > 0) {
            let usage = model.estimate(&request, self.history.counted(), bytes);
            host.record(Event::Spent { model: model.name().to_owned(), usage }).await;
        }
        if let Some(Err(Fault::Pause(cause) | Fault::Fatal(cause))) = &answer {
            self.cx.fire(|| Occasion::Failed(cause.clone())).await;
        }
        match answer {
            Some(Ok((reply, usage))) => {
                let (model, window) = (model.name().to_owned(), model.window());
                host.record(Event::Usage { model, usage, window }).await;
                Ok(Ok((reply, usage)))
            }
            Some(Err(Fault::Overflow(cause))) => Ok(Err(cause)),
            Some(Err(Fault::Pause(cause))) => Err(End::fault(cause)),
            Some(Err(Fault::Fatal(cause))) => Err(self.history.failed(cause)),
            None => {
                if !unfinished.trim().is_empty() {
                    host.notice(Level::Info, format!("{} […]", unfinished.trim())).await;
                }
                Err(self.history.cancelled(&unfinished))
            }
        }
    }

    async fn append(&mut self, message: Message) {
        self.history.append(message, &self.cx.host).await;
    }

    async fn cue(&mut self, text: &str, cue: Cue) {
        let message =
            UserMessage { cue: Some(cue), ..UserMessage::new(Source::Notice, text.trim()) };
        self.append(Message::User(message)).await;
    }

    async fn tell(&mut self, news: &str) {
        self.append(Message::User(UserMessage::new(Source::Notice, news.trim()))).await;
    }
}
