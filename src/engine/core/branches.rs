//! An accept onto a new branch, in the place of the user's files.

use super::Core;
use crate::digest;
use crate::protocol::*;
use crate::workplace::{Merge, left_out};

const LONGEST_SUBJECT: usize = 72;

impl Core {
    pub(super) fn check_can_branch(
        &self,
        id: AgentId,
        report: &Report,
        verdict: &Verdict,
    ) -> Result<(), String> {
        let Verdict::Accept { pick, branch: Some(branch), .. } = verdict else { return Ok(()) };
        let takes_any = report.changes.as_ref().is_some_and(|changes| {
            let left = left_out(changes, pick.as_ref());
            left.iter().filter(|(_, partly)| !partly).count() < changes.files.len()
        });
        if self.destination(id) != Place::Checkout {
            Err(format!("{id}'s changes are part of a larger result; put that one on a branch"))
        } else if !takes_any {
            Err(format!("no changes of {id}'s are picked, so there is nothing to commit"))
        } else if branch.message.as_ref().is_some_and(|message| message.trim().is_empty()) {
            Err("the commit's message is empty".into())
        } else {
            Ok(())
        }
    }

    pub(super) fn onto_branch(
        &self,
        id: AgentId,
        verdict: &Verdict,
        branch: &NewBranch,
        pick: Option<Pick>,
    ) -> Merge {
        let digest = match verdict {
            Verdict::Accept { edited: Some(text), .. } => digest::parse(text),
            _ => self.reports.get(&id).map(|report| report.digest.clone()).unwrap_or_default(),
        };
        let message = branch.message.clone();
        let message = message.unwrap_or_else(|| message_from(&digest, &self.state[id].spec.title));
        Merge::Branch { pick, name: branch.name.clone(), message }
    }
}

/// The TL;DR is the subject if it is short enough, and else the subagent's title is.
fn message_from(Digest { tldr, summary, .. }: &Digest, title: &str) -> String {
    let gist = tldr.trim().trim_end_matches('.');
    let fits = (1..=LONGEST_SUBJECT).contains(&gist.chars().count()) && !gist.contains('\n');
    let subject = first_line(if fits { gist } else { title }, LONGEST_SUBJECT);
    let adds = |text: &&str| !["", &subject].contains(&text.trim_end_matches('.'));
    let body = [summary.trim(), tldr.trim()].into_iter().find(adds).unwrap_or_default();
    printable(&format!("{subject}\n\n{body}")).into_owned()
}
