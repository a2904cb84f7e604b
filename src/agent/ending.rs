//! Reporting how a run ended as what it is, with what had been found.

use super::{History, Run};
use crate::digest;
use crate::host::End;
use crate::protocol::*;

/// How many of its last calls an unfinished agent's digest lists.
const CALLS_LISTED: usize = 20;
/// How a digest refers to an earlier one, in lower case.
const REFERENCES: &[&str] = &[
    "as before",
    "as reported",
    "as previously",
    "previously reported",
    "earlier report",
    "previous report",
    "last report",
    "first report",
    "earlier finding",
    "previous finding",
    "other findings",
    "still stand",
    "otherwise unchanged",
];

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
            Stop::Refused => {
                let reason = first_line(text.trim().lines().last().unwrap_or_default(), 400);
                return self
                    .failed(format!("The model refused to answer. {reason}").trim().to_owned());
            }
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
        if let Some(earlier) = self.report_referred_to(&text) {
            digest.details = format!("{}\n\nFrom its earlier report:\n{earlier}", digest.details)
                .trim()
                .to_owned();
        }
        if ending != Ending::Finished
            && matches!(digest.result, Outcome::Success | Outcome::Unknown)
        {
            digest.result = Outcome::Partial;
        }
        let is_empty = text.trim().is_empty() && !self.messages().is_empty();
        let cause = cause.or(is_empty.then_some("The model's reply was empty."));
        End::Over { ending, digest, cause: cause.map(str::to_owned) }
    }

    /// The findings of a version that was sent back, if the last one leans on it. They then pass
    /// the evidence check and the review with the rest.
    fn report_referred_to(&self, last: &str) -> Option<String> {
        let last = last.to_lowercase();
        REFERENCES.iter().find(|words| last.contains(**words))?;
        let reports = self.current_replies().filter(|it| it.calls().next().is_none());
        let mut reports: Vec<_> = reports.map(|it| digest::parse(&it.text())).collect();
        reports.pop();
        reports.retain(|it| it.result != Outcome::Unknown);
        let findings =
            reports.iter().map(|it| format!("{}\n{}", it.summary, it.details).trim().to_owned());
        findings.reduce(|all, more| all + "\n\n" + &more)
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
