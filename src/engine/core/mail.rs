//! Messages to agents. One that is busy reads them at its next step.

use super::{Attachments, Core, Phase};
use crate::protocol::*;

/// How much of the user's message to a subagent its parent is told.
const RETOLD_CHARS: usize = 300;

impl Core {
    pub(super) fn mail(&mut self, to: AgentId, input: UserMessage, wakes: bool) {
        self.record(to, Event::Mail { input, wakes });
    }

    pub(super) fn tell_parent(
        &mut self,
        id: AgentId,
        what_the_user_did: impl Fn(String) -> String,
    ) {
        if let Some(parent) = self.state[id].spec.parent
            && self.state[id].spec.opinion_on.is_none()
        {
            self.record(parent, Event::news(&what_the_user_did(self.label(id))));
        }
    }

    pub(super) fn has_mail_from_user(&self, id: AgentId) -> bool {
        self.state[id].mail.iter().any(|mail| mail.input.source == Source::User)
    }

    /// The user's own message. It starts a turn, steers, continues or sends back.
    pub(super) fn send(
        &mut self,
        to: AgentId,
        message: UserMessage,
        files: Attachments,
    ) -> Result<(), String> {
        self.agent(to)?;
        self.check_not_merging(to)?;
        self.check_pipeline_is_open(to)?;
        self.state[to].spec.opinion_on.into_iter().try_for_each(|it| self.check_is_held(it))?;
        if self.phase(to) == Phase::Held {
            let note = format!("{}\n{}", message.text, message.attached).trim_end().to_owned();
            return self.send_back(to, note, Vec::new(), files);
        }
        let retold = first_line(&message.text.replace('\n', " "), RETOLD_CHARS);
        self.mail(to, files.add_to(message), true);
        let verb = if self.is_over(to) { "continued" } else { "steered" };
        self.tell_parent(to, |label| format!("The user {verb} {label}: {retold}"));
        self.stop_waiting_for_children(to, "The user has written to you");
        self.start(to);
        Ok(())
    }

    pub(super) fn send_back(
        &mut self,
        id: AgentId,
        note: String,
        comments: Vec<Comment>,
        files: Attachments,
    ) -> Result<(), String> {
        if note.trim().is_empty() && comments.is_empty() {
            return Err("say what should change: a send-back needs a note or a comment".into());
        }
        let text = format!(
            "I am sending your result back. {}{}\n\nThen report again in full, in the same form: whoever briefed you has not seen your earlier report.",
            note.trim(),
            quoted(&comments)
        );
        let attached = self.opinion_for_author(id).unwrap_or_default();
        let verdict = Verdict::SendBack { note, comments };
        self.record(id, Event::Verdict { verdict, by_user: true });
        self.recall_reviewer(id);
        self.stop_processes_of(id);
        let message = UserMessage { attached, ..UserMessage::new(Source::User, text) };
        self.mail(id, files.add_to(message), true);
        // The note comes only with an accepted result, since it may quote the digest.
        self.tell_parent(id, |label| format!("The user sent {label} back for more work; the result that you get is from after that."));
        self.start(id);
        Ok(())
    }
}
