//! Starting a history anew from a summary, with what must not be lost carried over word for word.

use std::sync::Arc;

use super::history::{History, is_summary};
use super::{MAX_OVERFLOWS, Run, prompt};
use crate::host::End;
use crate::protocol::*;
use crate::provider::Model;

const RESULTS: &str = "Subagents' results that you have yet to act on";
/// Less than this of any text says nothing.
const SMALLEST_PART: usize = 400;
/// The most of an old tool result that the summary is made from.
const OLD_RESULT_BYTES: usize = 3000;

impl Run {
    /// Each of the `overflows` so far shows that the window is smaller than it was thought to be.
    pub(super) async fn compact(&mut self, model: &Model, overflows: u32) -> Result<String, End> {
        let held = estimate(self.history.messages());
        let free =
            model.window().map(|window| window.saturating_sub(preamble_tokens(&self.preamble)));
        let tokens = match overflows {
            0 => free.unwrap_or(held.max(32_000)),
            _ => free.unwrap_or(held).min(held) >> (overflows - 1),
        };
        let room = (tokens * BYTES_PER_TOKEN) as usize;
        self.cx.host.notice(Level::Info, "Compacting the conversation…").await;
        let carried = self.cx.host.carried_over().await.map_err(|reason| self.stopped(reason))?;
        let summary = self.summarise(model, room * 3 / 4).await?;

        let (_, reply, unanswered) = self.history.around_last_reply();
        let results = fresh_results(self.history.messages());
        let unread = unanswered.iter().filter(|message| is_unread_news(message));
        let unread: Vec<_> = reply
            .iter()
            .map(|it| render_reply(it))
            .chain(unread.map(|it| render(it, usize::MAX)))
            .collect();
        let sections = [
            ("Summary of the conversation so far", clip(&summary, room / 8)),
            ("Your subagents and processes", carried.roster),
            (RESULTS, within(&results, room / 4)),
            ("Your last step", within(&unread, room / 8)),
            ("What you were asked, oldest first", within(&carried.instructions, room / 6)),
        ];
        let (mut attached, mut results) = (String::new(), 0..0);
        for (title, text) in sections.iter().filter(|(_, text)| !text.trim().is_empty()) {
            attached +=
                &format!("{}## {title}\n{text}", if attached.is_empty() { "" } else { "\n\n" });
            if *title == RESULTS {
                results = attached.len() - text.len()..attached.len();
            }
        }
        let message = Arc::new(Message::User(UserMessage {
            attached,
            cue: Some(Cue::Summary { results }),
            images: unanswered.iter().flat_map(|message| message.images()).cloned().collect(),
            ..UserMessage::new(Source::Notice, prompt::COMPACTED.trim())
        }));
        self.history = History::new(vec![message.clone()], 0, Vec::new());
        self.cx.host.record(Event::Compacted(message)).await;
        Ok(summary)
    }

    /// The history goes as plain text, so that it can be cut to fit wherever it must.
    async fn summarise(&self, model: &Model, room: usize) -> Result<String, End> {
        let preamble = Preamble { system: prompt::SUMMARISE.to_owned(), tools: Vec::new() };
        let parts: Vec<_> =
            self.history.messages().iter().map(|it| render(it, OLD_RESULT_BYTES)).collect();
        let mut overflow = String::new();
        for halvings in 0..=MAX_OVERFLOWS {
            let transcript = within(&parts, room >> halvings);
            let text = format!("<transcript>\n{transcript}\n</transcript>\n\nWrite the summary.");
            let messages = [Arc::new(Message::User(UserMessage::new(Source::Notice, text)))];
            match self.ask(model, &preamble, &messages).await? {
                Ok((reply, _)) => return Ok(reply.text()),
                Err(cause) => overflow = cause,
            }
        }
        Err(self.too_long(&overflow))
    }
}

/// The results that came since the agent last ended a turn.
fn fresh_results(messages: &[Arc<Message>]) -> Vec<String> {
    let ends_turn = |message: &Arc<Message>| matches!(&**message, Message::Assistant(reply) if reply.calls().next().is_none());
    let turn = &messages[messages.iter().rposition(ends_turn).unwrap_or(0)..];
    turn.iter().filter_map(|message| result_in(message)).map(str::to_owned).collect()
}

fn result_in(message: &Message) -> Option<&str> {
    match message {
        Message::User(UserMessage { source: Source::Result(_), text, .. }) => Some(text),
        Message::Tool(result) if result.facts.delivers.is_some() => Some(&result.output),
        // A compaction before the turn ended has carried them once already.
        Message::User(UserMessage { cue: Some(Cue::Summary { results }), attached, .. }) => {
            attached.get(results.clone()).filter(|text| !text.is_empty())
        }
        _ => None,
    }
}

/// Not answered yet, and in no other section.
fn is_unread_news(message: &Message) -> bool {
    match message {
        _ if result_in(message).is_some() || is_summary(message) => false,
        Message::User(input) => input.source == Source::Notice || !input.attached.is_empty(),
        _ => true,
    }
}

fn render(message: &Message, result_bytes: usize) -> String {
    match message {
        Message::User(input) => format!("[Message] {}\n{}", input.text, input.attached),
        Message::Assistant(reply) => render_reply(reply),
        Message::Tool(result) if result.facts.delivers.is_some() => {
            format!("[Result] {}", result.output)
        }
        Message::Tool(result) => {
            format!("[Result] {}", clip(&result.output, result_bytes.max(SMALLEST_PART)))
        }
    }
}

fn render_reply(reply: &Reply) -> String {
    let calls = reply
        .calls()
        .map(|call| format!("\n[Call] {} {}", call.name, clip(&call.arguments, SMALLEST_PART)));
    format!("[You] {}{}", reply.text(), calls.collect::<String>())
}

/// All the texts in about `room` bytes. The longest are shortened first, then the oldest are
/// dropped, but never the very first, which sets the job.
fn within(texts: &[String], room: usize) -> String {
    let mut kept: Vec<_> = texts.iter().map(|text| text.trim()).collect();
    let size =
        |kept: &[&str], each: usize| kept.iter().map(|text| text.len().min(each)).sum::<usize>();
    let mut excess = size(&kept, SMALLEST_PART).saturating_sub(room);
    let dropped = kept.iter().skip(1).take(kept.len().saturating_sub(2)).take_while(|text| {
        let is_needed = excess > 0;
        excess = excess.saturating_sub(text.len().min(SMALLEST_PART));
        is_needed
    });
    let dropped = dropped.count();
    let note = format!("[{} left out]", count(dropped, "older entry"));
    if dropped > 0 {
        kept.splice(1..=dropped, [note.as_str()]);
    }
    let mut each = room.max(SMALLEST_PART);
    while each > SMALLEST_PART && size(&kept, each) > room {
        each = each * 7 / 8;
    }
    kept.iter().map(|text| clip(text, each.max(SMALLEST_PART))).collect::<Vec<_>>().join("\n\n")
}

impl History {
    /// All before its unanswered messages, retold in about `room` bytes.
    pub fn recap(&self, room: usize) -> String {
        let earlier = &self.messages()[..self.messages().len() - self.unanswered().len()];
        within(&Vec::from_iter(earlier.iter().map(|it| render(it, OLD_RESULT_BYTES))), room)
    }
}
