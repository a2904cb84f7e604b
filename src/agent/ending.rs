//! Reporting how a run ended as what it is, with what had been found.

use super::{History, Run};
use crate::digest;
use crate::host::End;
use crate::protocol::*;

/// How many of its last calls an unfinished agent's digest lists.
const CALLS_LISTED: usize = 20;

impl Run {
    pub(super) fn answer(&self) -> End {
        let mut end = self.history.answer(self.history.is_wrapped_up());
        if let End::Over { digest, cause, ending } = &mut end
            && ending.has_digest()
            && let Some(question) = self.unasked_question(digest)
        {
            digest.concerns = format!("{question}\n{}", digest.concerns).trim_end().to_owned();
            cause.get_or_insert(question);
        }
        end
    }

    /// Something that it needs is not to be had.
    pub(super) fn stopped(&self, reason: String) -> End {
        if self.cx.cancel.is_cancelled() { self.history.cancelled("") } else { End::fault(reason) }
    }

    pub(super) fn too_long(&self, overflow: &str) -> End {
        self.history.failed(format!(
            "The request does not fit the model's context window, and compacting cannot make it \
             fit. Send less, or use a model with a larger window. {overflow}"
        ))
    }
}

impl History {
    /// The model has had the last word.
    pub fn answer(&self, is_wrapped_up: bool) -> End {
        let text = self.last_words();
        let stop = self.around_last_reply().1.map_or(Stop::Complete, |reply| reply.stop);
        let (ending, cause) = match stop {
            Stop::Refused => return self.failed("The model refused to answer.".into()),
            _ if let Some(reason) = self.halt() => {
                return self.failed(format!("A hook stopped it: {reason}"));
            }
            _ if is_wrapped_up => (Ending::WrappedUp, Some("It was wrapped up early.")),
            Stop::CutOff => (Ending::CutOff, Some("The reply was cut off at the output limit.")),
            _ => (Ending::Finished, None),
        };
        let mut digest = match text.trim() {
            "" if ending == Ending::WrappedUp => {
                let why = "It was stopped early, by the user or at a limit, and did not sum up.";
                self.unfinished(Outcome::Unknown, why, "")
            }
            "" => self.unfinished(Outcome::Unknown, "Its model's last reply was empty.", ""),
            _ => digest::parse(&text),
        };
        if ending != Ending::Finished
            && matches!(digest.result, Outcome::Success | Outcome::Unknown)
        {
            digest.result = Outcome::Partial;
        }
        let is_empty = text.trim().is_empty() && !self.messages().is_empty();
        let cause = cause.or(is_empty.then_some("The model's reply was empty."));
        End::Over { ending, digest, cause: cause.map(str::to_owned) }
    }

    pub fn cancelled(&self, last_words: &str) -> End {
        let digest = self.unfinished(Outcome::Partial, "Cancelled before it finished.", last_words);
        End::Over { ending: Ending::Cancelled, digest, cause: None }
    }

    pub fn failed(&self, cause: String) -> End {
        let digest = self.unfinished(Outcome::Failed, &cause, "");
        End::Over { ending: Ending::Failed, digest, cause: Some(cause) }
    }

    fn unfinished(&self, result: Outcome, summary: &str, last_words: &str) -> Digest {
        let said = self.current_replies().map(Reply::text).chain([last_words.to_owned()]);
        let said: Vec<_> = said.filter(|text| !text.trim().is_empty()).collect();
        let calls: Vec<_> = self.current_replies().flat_map(Reply::calls).collect();
        let mut details = said.join("\n\n").trim().to_owned();
        if !calls.is_empty() {
            details += &format!("\n\nIt made {}, the last of them:", count(calls.len(), "call"));
            for call in &calls[calls.len().saturating_sub(CALLS_LISTED)..] {
                details += &format!("\n- {} {}", call.name, call.subject());
            }
        }
        let (summary, details) = (summary.to_owned(), details.trim().to_owned());
        Digest { result, summary, details, ..Digest::default() }
    }
}
