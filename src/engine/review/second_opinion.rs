//! What a reviewer is told of the held result that it is sent into.

use super::examine::standing_in_checkout;
use crate::agent::prompt;
use crate::digest;
use crate::engine::Engine;
use crate::engine::core::{Action, Attachments};
use crate::policy::Standing;
use crate::protocol::*;

pub struct Briefing {
    subject: Subject,
    title: String,
    /// Says which files the user's rules keep from models.
    standing: Standing,
    /// In bytes, for each of the brief, the digest and the diff.
    room: usize,
}

impl Briefing {
    pub fn new(engine: &Engine, subject: Subject) -> Self {
        let (resources, spec) = (&engine.resources, &engine.state()[subject.agent].spec);
        let rights = resources.rights.borrow();
        Self {
            subject,
            title: format!("second opinion on {}: {}", subject.agent, spec.title),
            standing: standing_in_checkout(Grant::default(), &rights, &resources.setup.paths),
            room: resources.output_room(engine.state(), AgentId::MAIN),
        }
    }

    pub fn launch(self, review: &Review) -> Action {
        let parts =
            [("brief", &review.brief), ("digest", &review.text), ("diff", &self.diff(review))];
        let parts = parts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| {
            let shown = &text[..text.floor_char_boundary(self.room)];
            let cut = if shown.len() < text.len() { "\n[The rest is cut.]" } else { "" };
            format!("<{name}>\n{}{cut}\n</{name}>\n", shown.trim_end())
        });
        let files = Attachments { text: parts.collect(), images: Vec::new() };
        let brief = Brief {
            prompt: prompt::SECOND_OPINION.to_owned(),
            write_scope: Some(WriteScope::ReadOnly),
            ..Brief::default()
        };
        let task = Task {
            description: self.title,
            subagent_type: Some("reviewer".to_owned()),
            background: Some(true),
            opinion_on: Some(self.subject),
            brief,
            ..Task::default()
        };
        Action::Launch { task: Box::new(task), files, context: String::new() }
    }

    /// A file that does not fit is named, so that a lock file cannot crowd out the code.
    fn diff(&self, review: &Review) -> String {
        let (mut shown, mut named) = (String::new(), String::new());
        for file in &review.diff {
            let is_hidden = |path| self.standing.hides(&folded(&self.standing.paths.cwd, path));
            let lines = file.hunks.iter().flat_map(|hunk| &hunk.lines);
            let size: usize = lines.map(|(_, line)| line.len() + 2).sum();
            if file.change.paths().any(is_hidden) {
                named += "[A rule hides a changed file.]\n";
            } else if shown.len() + size < self.room * 3 / 4 {
                shown += &digest::unified_diff(std::slice::from_ref(file));
            } else {
                named += &format!("[Too long to show here: {}]\n", digest::describe(&file.change));
            }
        }
        shown + &named
    }
}
