//! What an agent's model is sent. Where a run stands is read from it, so a restart loses nothing.

use std::sync::Arc;

use crate::host::Host;
use crate::protocol::*;
use crate::provider::Model;

/// The share of the window at which the history is compacted; the rest is for the reply.
pub const FULL_PERCENT: u64 = 80;

pub struct History {
    messages: Vec<Arc<Message>>,
    /// The provider's count of all up to the last reply; 0 if there is none.
    tokens: u64,
    /// Calls that had begun when an earlier run ended.
    pub(super) begun: Vec<String>,
}

impl History {
    pub fn new(messages: Vec<Arc<Message>>, tokens: u64, begun: Vec<String>) -> Self {
        let mut history = Self { messages: Vec::with_capacity(messages.len()), tokens, begun };
        messages.into_iter().for_each(|message| history.push(message));
        history
    }

    pub(super) fn messages(&self) -> &[Arc<Message>] {
        &self.messages
    }

    /// An external agent's calls may overlap, and no provider takes that: each reply is followed by
    /// the results of its calls.
    pub fn push(&mut self, message: Arc<Message>) {
        let (before, last, _) = self.around_last_reply();
        match (&*message, last) {
            (Message::Assistant(more), Some(last)) if !self.open_calls().is_empty() => {
                let (at, blocks) = (before.len(), [&last.blocks[..], &more.blocks].concat());
                self.messages[at] = Arc::new(Message::Assistant(Reply { blocks, ..last.clone() }));
            }
            (Message::Tool(_), _) => {
                self.messages.insert(self.messages.len() - self.unanswered().len(), message)
            }
            _ => self.messages.push(message),
        }
    }

    pub async fn append(&mut self, message: Message, host: &Host) {
        let message = Arc::new(message);
        self.push(message.clone());
        host.record(Event::Message(message)).await;
    }

    /// The messages to it at the end.
    pub fn unanswered(&self) -> Vec<&UserMessage> {
        let inputs = self.messages.iter().rev().map_while(|message| match &**message {
            Message::User(input) => Some(input),
            _ => None,
        });
        let mut inputs: Vec<_> = inputs.collect();
        inputs.reverse();
        inputs
    }

    /// For a runner that cannot take up the calls of an earlier run.
    pub async fn give_up_open_calls(&mut self, host: &Host) {
        for ToolCall { id, .. } in self.open_calls() {
            let result = ToolResult { id, ..ToolResult::error(super::calls::OUTCOME_UNKNOWN) };
            self.append(Message::Tool(result), host).await;
        }
    }

    pub(super) fn counted(&self) -> u64 {
        self.tokens
    }

    pub(super) fn measured(&mut self, usage: &Usage) {
        self.tokens = usage.input_tokens + usage.output_tokens;
    }

    /// What came before the last reply, the reply, and what has come since.
    pub(super) fn around_last_reply(&self) -> (&[Arc<Message>], Option<&Reply>, &[Arc<Message>]) {
        let last =
            self.messages.iter().enumerate().rev().find_map(|(at, message)| match &**message {
                Message::Assistant(reply) => Some((at, reply)),
                _ => None,
            });
        match last {
            Some((at, reply)) => (&self.messages[..at], Some(reply), &self.messages[at + 1..]),
            None => (&[], None, &self.messages),
        }
    }

    pub(super) fn open_calls(&self) -> Vec<ToolCall> {
        let (_, reply, since) = self.around_last_reply();
        let is_open = |call: &&ToolCall| results(since).all(|result| result.id != call.id);
        reply.into_iter().flat_map(Reply::calls).filter(is_open).cloned().collect()
    }

    /// The last `count` results, each with its call.
    pub(super) fn last_calls(&self, count: usize) -> Vec<(&ToolCall, &ToolResult)> {
        let (_, reply, since) = self.around_last_reply();
        let call = |id: &str| reply?.calls().find(|call| call.id == id);
        let last = results(since).rev().take(count);
        last.filter_map(|result| Some((call(&result.id)?, result))).collect()
    }

    /// Whether the model has had the last word.
    pub fn is_answered(&self) -> bool {
        let (_, reply, since) = self.around_last_reply();
        since.is_empty() && reply.is_none_or(|reply| reply.stop != Stop::Paused)
            || self.is_cut_short() && results(since).count() == since.len()
    }

    /// Why a hook has stopped the agent at a call of the last reply.
    pub(super) fn halt(&self) -> Option<&str> {
        results(self.around_last_reply().2).find_map(|result| result.facts.halt.as_deref())
    }

    /// Whether the results of the last reply's calls end the run: after a refusal or a halt.
    pub(super) fn is_cut_short(&self) -> bool {
        let reply = self.around_last_reply().1;
        reply.is_some_and(|reply| reply.stop == Stop::Refused) || self.halt().is_some()
    }

    pub fn is_wrapping_up(&self) -> bool {
        ends_with(&self.messages, Cue::WrapUp)
    }

    /// Whether the last reply was the last turn that a wrap-up allows.
    pub(super) fn is_wrapped_up(&self) -> bool {
        ends_with(self.around_last_reply().0, Cue::WrapUp)
    }

    /// The parts of the last reply, which has several if it was cut off and went on.
    fn pieces(&self) -> Vec<&Reply> {
        let (mut before, last, _) = self.around_last_reply();
        let mut pieces = Vec::from_iter(last);
        while let [earlier @ .., piece, _] = before
            && let Message::Assistant(piece) = &**piece
            && ends_with(before, Cue::GoOn)
        {
            pieces.insert(0, piece);
            before = earlier;
        }
        pieces
    }

    pub(super) fn continuations(&self) -> usize {
        self.pieces().len().saturating_sub(1)
    }

    pub(super) fn last_words(&self) -> String {
        self.pieces().into_iter().map(Reply::text).collect()
    }

    /// The replies since it was last given something to do.
    pub(super) fn current_replies(&self) -> impl Iterator<Item = &Reply> {
        let is_job = |message: &Arc<Message>| {
            matches!(&**message, Message::User(UserMessage { source: Source::Brief, .. }))
        };
        let start = self.messages.iter().rposition(is_job).unwrap_or(0);
        self.messages[start..].iter().filter_map(|message| match &**message {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        })
    }

    pub(super) fn can_shrink(&self) -> bool {
        self.messages.len() > 1 || self.messages.iter().any(|message| is_summary(message))
    }

    pub(super) fn fills(&self, model: &Model, preamble: &Preamble) -> bool {
        let Some(window) = model.window().filter(|_| self.messages.len() > 1) else { return false };
        let tokens = match self.tokens {
            0 => preamble_tokens(preamble) + estimate(&self.messages),
            counted => counted + estimate(self.around_last_reply().2),
        };
        tokens * 100 > window * FULL_PERCENT
    }
}

fn ends_with(messages: &[Arc<Message>], cue: Cue) -> bool {
    messages.last().and_then(|message| message.cue()) == Some(&cue)
}

pub fn is_summary(message: &Message) -> bool {
    matches!(message.cue(), Some(Cue::Summary { .. }))
}
