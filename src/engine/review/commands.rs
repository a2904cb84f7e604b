//! The commands that need a look at a result before they can be answered.

use super::second_opinion::Briefing;
use super::{Examination, Showing};
use crate::engine::core::{Action, Attachments};
use crate::engine::{Caller, Engine, sentence};
use crate::protocol::*;

impl Engine {
    pub(in crate::engine) fn show_review(
        &mut self,
        caller: Caller,
        id: AgentId,
        version: Option<Seq>,
    ) -> Result<(), String> {
        self.with_review(caller, id, version, move |engine, review| {
            engine.reply(caller, Ok(Response::Review(Box::new(review))))
        })
    }

    /// A send-back or a reject.
    pub(in crate::engine) fn decline(
        &mut self,
        caller: Caller,
        agent: AgentId,
        version: Option<Seq>,
        verdict: Verdict,
    ) -> Result<(), String> {
        let decline = move |verdict, files| Action::Decline { agent, version, verdict, files };
        let words = match &verdict {
            Verdict::SendBack { note, comments } => {
                comments.iter().fold(note.clone(), |words, comment| words + "\n" + &comment.text)
            }
            _ => String::new(),
        };
        if matches!(verdict, Verdict::SendBack { .. }) && words.trim().is_empty() {
            return self.with_review(caller, agent, version, move |engine, review| {
                let (note, comments) = (review.objection().unwrap_or_default(), Vec::new());
                let verdict = Verdict::SendBack { note, comments };
                engine.act(caller, decline(verdict, Attachments::default()));
            });
        }
        self.act_with_files(caller, agent, words, move |files| decline(verdict, files));
        Ok(())
    }

    pub(in crate::engine) fn send_reviewer(
        &mut self,
        caller: Caller,
        id: AgentId,
    ) -> Result<(), String> {
        let subject = self.core.agent(id)?.result().ok_or(format!("{id} has no result yet"))?;
        self.core.check_second_opinion(subject)?;
        self.reload_if_changed();
        self.resources.check_model(self.core.state())?;
        let briefing = Briefing::new(self, subject);
        self.with_review(caller, id, Some(subject.version), move |engine, review| {
            engine.act(caller, briefing.launch(&review))
        })
    }

    pub(in crate::engine) fn show_changes_so_far(
        &mut self,
        caller: Caller,
        id: AgentId,
    ) -> Result<(), String> {
        self.core.agent(id)?;
        let examination = Examination::new(self, id, Report::default()).map_err(sentence)?;
        let diff = self.places.clone().aside(move |places| examination.diff_so_far(places));
        self.after(diff, move |engine, diff| {
            engine.reply(caller, diff.map(Response::Diff).map_err(sentence))
        });
        Ok(())
    }

    /// The caller is refused if it cannot be read.
    fn with_review(
        &mut self,
        caller: Caller,
        id: AgentId,
        version: Option<Seq>,
        then: impl FnOnce(&mut Self, Review) + Send + 'static,
    ) -> Result<(), String> {
        self.core.agent(id)?;
        let showing = Showing::new(self, id, version).map_err(sentence)?;
        let shown = self.places.clone().aside(|places| showing.run(places));
        self.after(shown, move |engine, shown| match shown {
            Ok((review, news)) => {
                news.into_iter().for_each(|input| engine.feed(input));
                then(engine, review);
            }
            Err(error) => engine.reply(caller, Err(sentence(error))),
        });
        Ok(())
    }
}
