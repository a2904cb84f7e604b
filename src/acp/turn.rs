//! One prompt, from its sending to its reply: what the program reports is recorded, and what it
//! asks is answered.

use std::collections::HashMap;
use std::time::Duration;

use agent_client_protocol_schema::v1 as acp;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::calls::{self, Reported};
use super::connection::{Incoming, Trouble};
use super::permission::{self, Denial};
use super::session::Session;
use crate::agent::History;
use crate::mcp::serve::Served;
use crate::policy::Action;
use crate::protocol::*;
use crate::tools::{self, Context};

/// For answering a cancel, before it is killed.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

pub enum TurnEnd {
    Answered,
    /// Outrider stopped it between two calls, since it has news.
    Interrupted,
    /// It ended at a denial, for this reason.
    Denied(String),
}

/// What the program waits on Outrider for.
enum Awaited {
    Permission(Value, Box<acp::RequestPermissionRequest>, Result<(), Denial>),
    Served(Served, Vec<ToolResult>),
}

pub struct Turn<'a> {
    cx: &'a Context,
    history: &'a mut History,
    session: &'a mut Session,
    /// What it has said and thought since the last recorded reply.
    blocks: Vec<Block>,
    message: Option<acp::MessageId>,
    calls: HashMap<acp::ToolCallId, Reported>,
    awaited: FuturesUnordered<BoxFuture<'a, Awaited>>,
    /// Ends those.
    over: CancellationToken,
    /// Of its last call, if it has said nothing of its own since.
    denial: Option<Denial>,
    /// Calls at once count as one step.
    steps: u32,
    steps_left: u32,
    stopped_at: Option<Instant>,
    is_watched: bool,
    cost_usd: Option<f64>,
}

impl<'a> Turn<'a> {
    pub fn new(
        cx: &'a Context,
        history: &'a mut History,
        session: &'a mut Session,
        steps_left: u32,
    ) -> Self {
        let (blocks, calls, awaited, over, denial, steps, stopped_at, is_watched, cost_usd) =
            Default::default();
        Self {
            cx,
            history,
            session,
            blocks,
            message: None,
            calls,
            awaited,
            over,
            denial,
            steps,
            steps_left,
            stopped_at,
            is_watched,
            cost_usd,
        }
    }

    /// Also gives the number of its steps. Whatever happens, each call has its result by then.
    pub async fn run(mut self) -> (Result<TurnEnd, String>, u32) {
        let reply = self.follow().await;
        self.over.cancel();
        while let Some(awaited) = self.awaited.next().await {
            self.answer(awaited).await;
        }
        for (_, reported) in std::mem::take(&mut self.calls) {
            self.finish(&reported).await;
        }
        _ = self.watch(false).await;
        self.charge(reply.as_ref().ok().and_then(|it| it.usage.as_ref())).await;
        let stop = reply.as_ref().map(|reply| reply.stop_reason).ok();
        let was_cancelled = stop == Some(acp::StopReason::Cancelled);
        let end = match (reply, self.denial.take()) {
            (Err(trouble), _) => Err(trouble),
            (Ok(_), Some(denial)) => Ok(TurnEnd::Denied(denial.reason)),
            (Ok(_), None)
                if self.stopped_at.is_some() && (was_cancelled || self.blocks.is_empty()) =>
            {
                Ok(TurnEnd::Interrupted)
            }
            (Ok(_), None) => Ok(TurnEnd::Answered),
        };
        let stop = match stop {
            _ if !matches!(end, Ok(TurnEnd::Answered)) => Stop::Paused,
            Some(acp::StopReason::MaxTokens | acp::StopReason::MaxTurnRequests) => Stop::CutOff,
            Some(acp::StopReason::Refusal) => Stop::Refused,
            _ => Stop::Complete,
        };
        if stop != Stop::Paused || !self.blocks.is_empty() {
            self.record_reply(Vec::new(), stop).await;
        }
        (end, self.steps)
    }

    async fn follow(&mut self) -> Result<acp::PromptResponse, String> {
        self.watch(true).await?;
        let (prompt, limits) = (self.session.prompt(self.history), &self.cx.setup.settings.limits);
        loop {
            let running = if self.has_open_call() { limits.command_seconds } else { 0 };
            let patience = Duration::from_secs(
                limits.stream_idle_seconds.saturating_add(running).min(1 << 30),
            );
            let deadline =
                self.stopped_at.map_or(Instant::now() + patience, |at| at + TIME_TO_STOP);
            let Session { connection, port, .. } = &mut *self.session;
            let served = async { port.as_mut()?.calls.recv().await };
            tokio::select! {
                biased;
                () = self.cx.cancel.cancelled(), if self.stopped_at.is_none() => self.stop(),
                Some(awaited) = self.awaited.next() => {
                    self.watch(true).await?;
                    self.answer(awaited).await
                }
                incoming = connection.next() => match incoming.map_err(|it| self.session.explain(it))? {
                    Incoming::Update(update) => self.take_in(*update).await,
                    Incoming::Permission(id, request) => self.consider(id, request).await,
                    Incoming::Reply(to, reply) if to == prompt => {
                        let read = |it| Deserialize::deserialize(&it).map_err(|_| Trouble::Garbage(first_line(&Value::to_string(&it), 120)));
                        return reply.and_then(read).map_err(|it| self.session.explain(it));
                    }
                    Incoming::Reply(..) => {}
                },
                Some(served) = served => self.serve(served).await,
                () = sleep_until(deadline), if self.awaited.is_empty() || self.stopped_at.is_some() => {
                    return Err(self.session.explain(Trouble::Silent(self.stopped_at.map_or(patience, |_| TIME_TO_STOP))));
                }
            }
        }
    }

    fn stop(&mut self) {
        self.stopped_at = Some(Instant::now());
        self.session
            .connection
            .send(json!({"method": "session/cancel", "params": {"sessionId": self.session.id}}));
    }

    fn has_open_call(&self) -> bool {
        self.calls.values().any(|it| !it.recorded.is_empty())
    }

    /// It may write without a word, so the checkout is followed for as long as it does not wait.
    async fn watch(&mut self, wanted: bool) -> Result<(), String> {
        match (self.is_watched, wanted) {
            (false, true) => self.is_watched = self.cx.watch(&Action::Harmless).await?,
            (true, false) => {
                self.is_watched = false;
                self.cx.end_watch().await
            }
            _ => {}
        }
        Ok(())
    }

    async fn take_in(&mut self, update: acp::SessionUpdate) {
        let host = &self.cx.host;
        match update {
            acp::SessionUpdate::AgentMessageChunk(chunk) => self.say(chunk, false),
            acp::SessionUpdate::AgentThoughtChunk(chunk) => self.say(chunk, true),
            acp::SessionUpdate::ToolCall(call) => self.update_call(call.into()).await,
            acp::SessionUpdate::ToolCallUpdate(update) => self.update_call(update).await,
            acp::SessionUpdate::Plan(plan) => {
                let (call, items) = calls::plan(&plan);
                let result = ToolResult { id: call.id.clone(), ..Todo::result(&items) };
                self.record_reply(vec![call], Stop::Complete).await;
                self.history.append(Message::Tool(result), host).await;
            }
            acp::SessionUpdate::UsageUpdate(usage) => {
                self.cost_usd = usage
                    .cost
                    .filter(|it| it.currency == "USD")
                    .map(|it| it.amount)
                    .or(self.cost_usd);
                host.record(Event::ContextUsed { tokens: usage.used, window: usage.size }).await;
            }
            acp::SessionUpdate::Notice(notice) => {
                host.notice(Level::Info, first_line(&notice.title, 300)).await
            }
            _ => {}
        }
    }

    fn say(&mut self, chunk: acp::ContentChunk, is_thought: bool) {
        let acp::ContentBlock::Text(acp::TextContent { mut text, .. }) = chunk.content else {
            return;
        };
        if text.is_empty() {
            return;
        }
        let is_new = std::mem::replace(&mut self.message, chunk.message_id) != self.message;
        if is_new && !is_thought && matches!(self.blocks.last(), Some(Block::Text { .. })) {
            text.insert_str(0, "\n\n");
        }
        // Copilot's own note of a denial.
        self.denial.take_if(|it| !is_thought && !it.is_explained && !text.starts_with("Info: "));
        self.cx.host.show(if is_thought {
            Delta::Reasoning(text.clone())
        } else {
            Delta::Text(text.clone())
        });
        match (self.blocks.last_mut(), is_thought) {
            (Some(Block::Text { text: all, .. }), false)
            | (Some(Block::Reasoning { text: all, .. }), true) => *all += &text,
            (_, false) => self.blocks.push(Block::Text { text, opaque: None }),
            (_, true) => self.blocks.push(Block::Reasoning { text, opaque: None }),
        }
    }

    async fn record_reply(&mut self, calls: Vec<ToolCall>, stop: Stop) {
        let blocks = self.blocks.drain(..).chain(calls.into_iter().map(Block::Call)).collect();
        let reply = Reply { model: self.session.model.clone(), blocks, stop };
        self.history.append(Message::Assistant(reply), &self.cx.host).await;
    }

    /// Takes the call out, recorded once enough of it is known.
    async fn reported(&mut self, update: acp::ToolCallUpdate, must_record: bool) -> Reported {
        let id = update.tool_call_id;
        let mut reported = self.calls.remove(&id).unwrap_or_else(|| Reported::new(id));
        reported.update(update.fields, update.meta);
        let deed = reported
            .deed(must_record || reported.has_ended())
            .filter(|_| reported.recorded.is_empty());
        let calls = deed.map(|deed| reported.as_calls(&deed, self.cx)).unwrap_or_default();
        if !calls.is_empty() {
            self.begin_step();
            self.record_reply(calls.clone(), Stop::Complete).await;
            for call in &calls {
                // After a cancel there is no slot, and its result says what came of it.
                _ = self.cx.host.begin(&call.id, false).await;
            }
            reported.recorded = calls;
        }
        reported
    }

    fn begin_step(&mut self) {
        self.steps += u32::from(!self.has_open_call() && self.awaited.is_empty());
        self.denial.take_if(|it| !it.is_explained);
    }

    async fn update_call(&mut self, update: acp::ToolCallUpdate) {
        // What follows a call's end has no kind, and is nothing to record.
        let is_late = !self.calls.contains_key(&update.tool_call_id)
            && update.fields.kind.is_none()
            && update.fields.title.is_none();
        if is_late {
            return;
        }
        let mut reported = self.reported(update, false).await;
        if reported.has_ended() {
            self.finish(&reported).await;
            return self.stop_for_news().await;
        }
        let output = reported
            .output()
            .filter(|_| reported.call.kind == acp::ToolKind::Execute)
            .unwrap_or_default();
        if let (Some(call), Some(new)) = (reported.recorded.first(), output.get(reported.shown..))
            && !new.is_empty()
        {
            self.cx.host.show(Delta::Output { call: call.id.clone(), text: new.to_owned() });
            reported.shown = output.len();
        }
        self.calls.insert(reported.call.tool_call_id.clone(), reported);
    }

    async fn finish(&mut self, reported: &Reported) {
        for result in reported.results(self.cx, self.stopped_at.is_some()).await {
            self.history.append(Message::Tool(result), &self.cx.host).await;
        }
    }

    /// The protocol takes no message during a turn, so it is stopped where that costs nothing.
    async fn stop_for_news(&mut self) {
        if self.stopped_at.is_none()
            && !self.has_open_call()
            && self.awaited.is_empty()
            && (self.steps >= self.steps_left
                || self.denial.as_ref().is_some_and(|it| it.is_explained)
                || self.session.access != self.cx.standing().access()
                || self.cx.host.has_news().await)
        {
            self.stop();
        }
    }

    async fn consider(&mut self, id: Value, request: Box<acp::RequestPermissionRequest>) {
        let (cx, over) = (self.cx, self.over.clone());
        let reported = self.reported(request.tool_call.clone(), true).await;
        let approvals = match reported.deed(true).filter(|_| self.steps_left > 0) {
            Some(deed) => permission::judge(&reported, &deed, cx),
            None => Err("Not run: no tool runs in your last turn.".into()),
        };
        let call = reported.recorded.first().map(|call| call.id.clone()).unwrap_or_default();
        if approvals.as_ref().is_ok_and(|it| !it.is_empty()) && !self.has_open_call() {
            _ = self.watch(false).await;
        }
        self.calls.insert(reported.call.tool_call_id.clone(), reported);
        self.awaited.push(Box::pin(async move {
            let seeking = permission::seek(approvals, &call, cx);
            let outcome =
                tools::until_withdrawn(cx, std::slice::from_ref(&call), over.cancelled(), seeking)
                    .await;
            Awaited::Permission(id, request, outcome)
        }));
    }

    async fn serve(&mut self, served: Served) {
        let calls = match served.calls() {
            Ok(_) if self.steps_left == 0 => {
                return served.refuse("Not run: no tool runs in your last turn.");
            }
            Ok(calls) => calls,
            Err(refusal) => return served.refuse(&refusal),
        };
        self.begin_step();
        self.record_reply(calls.clone(), Stop::Complete).await;
        if !self.has_open_call() {
            _ = self.watch(false).await;
        }
        let (cx, over) = (self.cx, self.over.clone());
        self.awaited.push(Box::pin(async move {
            let results = served.run(cx, &calls, &over).await;
            Awaited::Served(served, results)
        }));
    }

    async fn answer(&mut self, awaited: Awaited) {
        use acp::PermissionOptionKind as Kind;
        match awaited {
            Awaited::Served(served, results) => {
                served.answer(&results, "");
                results
                    .into_iter()
                    .for_each(|result| self.history.push(Message::Tool(result).into()));
            }
            Awaited::Permission(id, request, outcome) => {
                // Never "always", which would stop its asking, and change its own settings.
                let kind = if outcome.is_ok() { Kind::AllowOnce } else { Kind::RejectOnce };
                let option = request
                    .options
                    .iter()
                    .find(|it| it.kind == kind)
                    .filter(|_| self.stopped_at.is_none());
                self.session.connection.answer_permission(id, option);
                let reported = self
                    .calls
                    .get_mut(&request.tool_call.tool_call_id)
                    .filter(|_| !self.cx.cancel.is_cancelled());
                if let (Err(denial), Some(reported)) = (outcome, reported)
                    && !self.over.is_cancelled()
                {
                    reported.denial = Some(denial.reason.clone());
                    self.denial = Some(denial);
                }
            }
        }
    }

    async fn charge(&mut self, reported: Option<&acp::Usage>) {
        let mut usage = reported.map_or_else(Usage::default, |it| Usage {
            // Some count cached tokens as input and some apart, but the total has them once.
            input_tokens: it.total_tokens.saturating_sub(it.output_tokens).max(it.input_tokens),
            cached_tokens: it.cached_read_tokens.unwrap_or_default(),
            output_tokens: it.output_tokens,
            cost_usd: None,
        });
        if self.session.program.known.sums_tokens && reported.is_some() {
            let before = std::mem::replace(&mut self.session.tokens, usage);
            usage.input_tokens = usage.input_tokens.saturating_sub(before.input_tokens);
            usage.cached_tokens = usage.cached_tokens.saturating_sub(before.cached_tokens);
            usage.output_tokens = usage.output_tokens.saturating_sub(before.output_tokens);
        }
        usage.cost_usd = self.cost_usd.map(|sum| {
            let before = std::mem::replace(&mut self.session.cost_usd, sum);
            if sum < before { sum } else { sum - before }
        });
        if reported.is_some()
            || usage.cost_usd.is_some()
            || self.steps > 0
            || !self.blocks.is_empty()
        {
            self.cx.host.record(Event::Spent { model: self.session.model.clone(), usage }).await;
        }
    }
}
