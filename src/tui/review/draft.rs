//! What the user has picked and written, and not sent yet. It outlasts the view that it was made in.

use std::collections::BTreeMap;

use crate::protocol::*;
use crate::tui::context::Context;

/// By session too, so that a visit to another loses none.
pub type Drafts = BTreeMap<(String, Topic), Draft>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// This version of a result.
    Result(Seq),
    /// This agent's changes so far.
    Work(AgentId),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Draft {
    pub pick: Option<Pick>,
    pub comments: Vec<Comment>,
    /// The digest as the user rewrote it.
    pub edited: Option<String>,
    /// Of a verdict that has not gone through.
    pub note: String,
}

impl Draft {
    pub fn of(topic: Topic, cx: &Context) -> Self {
        cx.drafts.get(&(cx.state.session.clone(), topic)).cloned().unwrap_or_default()
    }

    /// On an agent's latest result.
    pub fn on_result(agent: AgentId, cx: &Context) -> Self {
        let result = cx.state.agent(agent).and_then(|agent| agent.result());
        result.map(|it| Self::of(Topic::Result(it.version), cx)).unwrap_or_default()
    }

    pub fn change(topic: Topic, cx: &mut Context, change: impl FnOnce(&mut Self)) {
        change(cx.drafts.entry((cx.state.session.clone(), topic)).or_default());
    }

    pub fn accept(self) -> Verdict {
        Verdict::Accept {
            edited: self.edited,
            pick: self.pick,
            comments: self.comments,
            branch: None,
        }
    }

    pub fn onto_branch(self, name: String) -> Verdict {
        let (Self { edited, pick, comments, .. }, branch) =
            (self, Some(NewBranch { name, message: None }));
        Verdict::Accept { edited, pick, comments, branch }
    }

    pub fn send_back(self, note: String) -> Verdict {
        Verdict::SendBack { note, comments: self.comments }
    }

    /// The title of the box for a send-back's note.
    pub fn asking_note(&self, agent: AgentId) -> String {
        match self.comments.len() {
            0 => format!("Send {agent} back: what should change?"),
            comments => format!("Send {agent} back with {} and a note", count(comments, "comment")),
        }
    }

    /// The same for a reject's reason.
    pub fn asking_reason(&self, agent: AgentId) -> String {
        let unsent = if self.comments.is_empty() { "" } else { "; your comments are not sent" };
        format!("Reject {agent}: why? (optional{unsent})")
    }

    /// Call it once the record is in the state.
    pub fn follow(record: &Record, cx: &mut Context) {
        let result = || Some(Topic::Result(cx.state.agent(record.agent)?.result()?.version));
        let key = |topic| (cx.state.session.clone(), topic);
        match &record.event {
            _ if cx.drafts.is_empty() => {}
            Event::Report(_) => {
                let draft = cx.drafts.remove(&key(Topic::Work(record.agent)));
                cx.drafts.extend(draft.map(|draft| (key(Topic::Result(record.seq)), draft)));
            }
            // What is rejected can still be accepted, so its draft stays.
            Event::Verdict {
                verdict: Verdict::Accept { comments, .. } | Verdict::SendBack { comments, .. },
                ..
            } => {
                let Some(draft) = result().and_then(|it| cx.drafts.get_mut(&key(it))) else {
                    return;
                };
                let mut unsent = std::mem::take(draft).comments;
                unsent.retain(|comment| !comments.contains(comment));
                draft.comments = unsent;
                if let unsent @ 1.. = draft.comments.len() {
                    let (id, unsent) = (record.agent, count(unsent, "comment"));
                    let text = format!("That went without your {unsent}; see /review {id}.");
                    cx.toast(Level::Warning, text);
                }
            }
            _ => {}
        }
    }
}
