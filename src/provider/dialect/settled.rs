//! Keeps the older part of a long history as it was written, so that a turn costs what is new.
//!
//! Every dialect's body ends with its list of messages, and writes a reply with calls alike
//! whatever is before it. So bodies can be spliced there, byte by byte.

use std::sync::Arc;

use super::Outgoing;
use crate::protocol::Message;
use crate::provider::ModelRequest;

/// So many messages are written anew each time, at most.
const UNSETTLED: usize = 32;
/// Cache markers move along the last replies.
const MARKED_REPLIES: usize = 3;
const END: &[u8] = b"]}";

#[derive(Default)]
pub struct Settled {
    /// The model and how much its server had refused, on which the writing depends.
    terms: (String, usize),
    messages: Vec<Arc<Message>>,
    /// A body up to its first message.
    head: Vec<u8>,
    /// Those messages, each followed by a comma.
    written: Vec<u8>,
}

impl Settled {
    /// The same bytes as [`Outgoing::body`] gives.
    pub(super) fn body(&mut self, out: &Outgoing) -> serde_json::Result<Vec<u8>> {
        let all = out.request.messages;
        if all.len() <= UNSETTLED {
            *self = Self::default();
            return out.body();
        }
        let from = |start: usize| {
            Outgoing { request: ModelRequest { messages: &all[start..], ..out.request }, ..*out }
                .body()
        };
        let terms = (out.model.name().to_owned(), out.model.server.lessons.count());
        let is_kept = self.messages.len() < all.len()
            && self.messages.iter().zip(all).all(|(old, new)| Arc::ptr_eq(old, new));
        let is_valid = is_kept && terms == self.terms;
        let tail = is_valid.then(|| from(self.messages.len())).transpose()?;
        let tail = match tail.filter(|tail| tail.starts_with(&self.head)) {
            Some(tail) => tail,
            None => {
                let mut head = from(all.len())?;
                head.truncate(head.len().saturating_sub(END.len()));
                head.extend((!head.ends_with(b"[")).then_some(b','));
                *self = Self { terms, head, ..Self::default() };
                out.body()?
            }
        };
        let Some(rest) = tail.strip_prefix(&self.head[..]) else { return Ok(tail) };
        let body = [&self.head[..], &self.written, rest].concat();
        if all.len() - self.messages.len() > UNSETTLED
            && let Some(cut) = last_cut(all).filter(|cut| *cut > self.messages.len())
            && let Some(newer) = from(cut)?.strip_prefix(&self.head[..])
            && let Some(older) = rest.strip_suffix(newer)
        {
            self.written.extend(older);
            self.messages.extend_from_slice(&all[self.messages.len()..cut]);
        }
        Ok(body)
    }
}

/// The latest place before which nothing will be written otherwise.
fn last_cut(messages: &[Arc<Message>]) -> Option<usize> {
    let has_calls = |at: &usize| matches!(&*messages[*at], Message::Assistant(reply) if reply.calls().next().is_some());
    let follows_reply = |at: &usize| matches!(*messages[at - 1], Message::Assistant(_));
    (1..messages.len()).rev().filter(has_calls).skip(MARKED_REPLIES).find(|at| !follows_reply(at))
}
