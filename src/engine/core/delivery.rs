//! All that a parent's model learns of its subagents. A digest leaves only through `readable`.

use super::hazards::fate_of_changes;
use super::slots::Wait;
use super::{Core, Payload, Phase, Ticket};
use crate::digest;
use crate::host::Query;
use crate::protocol::*;
use crate::state::{Agent, Contest, Process};

/// For a model whose window is unknown.
const USUAL_WINDOW: u64 = 128_000;

/// About a sixth of a window, in bytes.
pub fn output_room(window: Option<u64>) -> usize {
    (window.unwrap_or(USUAL_WINDOW) as usize / 2).clamp(2000, 50_000)
}

fn payload(result: ToolResult) -> Payload {
    Payload::Result(Box::new(result))
}

fn is_known_to(parent: AgentId, agent: &Agent) -> bool {
    agent.spec.parent == Some(parent) && agent.spec.opinion_on.is_none()
}

impl Core {
    pub(super) fn await_result(
        &mut self,
        parent: AgentId,
        ticket: Ticket,
        call: String,
        child: AgentId,
    ) {
        if self.is_over(child) || self.is_set_aside(child) {
            self.answer(ticket, self.handover(child).map(payload));
        } else if self.call_waiting(parent, Wait::Result { child }).is_some() {
            self.answer(ticket, Err(format!("Another of your calls is waiting for {child}.")));
        } else {
            self.begin_wait(parent, ticket, call, Wait::Result { child });
        }
    }

    /// `background_output` and `background_cancel`.
    pub(super) fn collect(&mut self, parent: AgentId, ticket: Ticket, call: String, query: Query) {
        let Some(id) = query.agent else {
            let roster = Some(self.roster(parent)).filter(|roster| !roster.is_empty());
            let summary = format!("{} listed", roster.as_ref().map_or(0, |it| it.lines().count()));
            let roster = roster.unwrap_or_else(|| "You have no subagents or processes.".into());
            return self.answer(ticket, Ok(payload(ToolResult::of(roster, summary))));
        };
        let status = match self.own_child(parent, id) {
            Ok(agent) => agent.status,
            Err(refusal) => return self.answer(ticket, Err(refusal)),
        };
        let cancels = query.cancel && (self.phase(id).is_unfinished() || self.is_over(id));
        if cancels {
            self.cancel_tree(id);
        }
        match query.offset {
            Some(offset) if self.is_over(id) => {
                self.answer(ticket, self.page(id, offset).map(payload))
            }
            _ if self.is_over(id) || query.wait || cancels => {
                self.await_result(parent, ticket, call, id)
            }
            _ => {
                let state = ToolResult::of(self.state_line(&self.state[id]), status.as_str());
                self.answer(ticket, Ok(payload(state)));
            }
        }
    }

    /// Hands a result that is due to the call that waits for it, or else to its parent's mail.
    pub(super) fn deliver(&mut self, id: AgentId) {
        if self.drops_out(id) || self.end_waits_for(id) {
            return;
        }
        let agent = &self.state[id];
        let Some(parent) = agent.spec.parent else { return };
        // A call that is open while its agent has no runner will ask again.
        if agent.spec.member.is_some() || agent.awaited_by.is_some() && !agent.background {
            return;
        }
        let wakes = match parent.is_main() {
            true => agent.expected && agent.status != Status::Cancelled && !self.is_guest(parent),
            false => self.phase(parent).is_unfinished(),
        };
        match self.handover(id) {
            Ok(result) => {
                let text = format!("[Outrider] {}", result.output);
                self.mail(parent, UserMessage::new(Source::Result(id), text), wakes);
                if wakes && !matches!(self.phase(parent), Phase::Paused(_)) {
                    self.start(parent);
                }
            }
            Err(cause) => self.notice(id, Level::Error, cause),
        }
    }

    /// Answers its parent's calls that wait for it, and says whether there were any.
    pub(super) fn end_waits_for(&mut self, id: AgentId) -> bool {
        let (parent, mut any) = (self.state[id].spec.parent.unwrap_or(id), false);
        while let Some(call) = self.call_waiting(parent, Wait::Result { child: id }) {
            self.end_wait(parent, &call, self.handover(id).map(payload));
            any = true;
        }
        any
    }

    fn handover(&self, id: AgentId) -> Result<ToolResult, String> {
        let mut label = self.label(id);
        if self.is_set_aside(id) {
            let output = format!("{label} was set aside. You get one result for all the attempts.");
            return Ok(ToolResult::of(output, "set aside"));
        }
        if let Some(Attempts { count, .. }) = self.state[id].spec.attempts {
            let has_won = self.state[id].contest == Some(Contest::Won);
            label += &format!(
                " [{} of {count} attempts]",
                if has_won { "the chosen one" } else { "the last" }
            );
        }
        let headline = self.state[id].headline.as_ref().ok_or("It has no result.")?;
        let (output, summary) = match (self.readable(id), &headline.verdict) {
            (Some(report), verdict) => {
                let edited = match verdict {
                    Some(Verdict::Accept { edited: Some(_), .. }) => ", as edited by the user",
                    _ => "",
                };
                let digest = digest::for_parent(&report, self.digest_room(id), id);
                // A note may quote what the user has since taken out of the digest.
                let notes = self.state[id]
                    .send_backs
                    .iter()
                    .filter(|_| edited.is_empty() && verdict.is_some());
                let notes: String = notes
                    .map(|note| format!("\n\nThe user had sent it back, saying: {note}"))
                    .collect();
                let output =
                    format!("Result of {label}{edited}:\n{digest}{notes}{}", self.comments(id));
                (output, report.digest.result.as_str())
            }
            (None, Some(Verdict::Reject { reason, .. })) => {
                let reason =
                    Some(reason.trim()).filter(|it| !it.is_empty()).unwrap_or("none given");
                (format!("The user rejected the result of {label}. Reason: {reason}"), "rejected")
            }
            (None, _) => (
                format!(
                    "{label} was cancelled. You get what it had found only if the user accepts it."
                ),
                "cancelled",
            ),
        };
        let changes = self.reports.get(&id).and_then(|report| report.changes.as_ref());
        let fate = changes.and_then(|changes| fate_of_changes(headline, changes));
        let mut result = ToolResult::of(
            [output].into_iter().chain(fate).collect::<Vec<_>>().join("\n\n"),
            summary,
        );
        result.facts.delivers = Some(id);
        Ok(result)
    }

    /// What the user remarked on the diff that they accepted, to follow its digest.
    pub(super) fn comments(&self, id: AgentId) -> String {
        match self.state[id].headline.as_ref().and_then(|it| it.verdict.as_ref()) {
            Some(Verdict::Accept { comments, .. }) if !comments.is_empty() => {
                format!("\n\nThe user accepted it with comments on its diff:{}", quoted(comments))
            }
            _ => String::new(),
        }
    }

    /// What the user is told of those.
    pub(super) fn fate_of_comments(&self, id: AgentId, verdict: &Verdict) -> Option<String> {
        let Verdict::Accept { comments, .. } = verdict else { return None };
        let reader = match self.state[id].spec.member {
            Some(_) => "Whoever gets this step's result gets",
            None => "The parent gets",
        };
        (!comments.is_empty())
            .then(|| format!("{reader} your {}.", count(comments.len(), "comment")))
    }

    /// The latest report as the parent may read it, if it may.
    pub(super) fn readable(&self, id: AgentId) -> Option<Report> {
        let headline = self.state[id].headline.as_ref()?;
        let edited = match &headline.verdict {
            Some(Verdict::Accept { edited, .. }) => edited.as_deref().map(digest::parse),
            None if headline.ending == Ending::Cancelled
                && !self.policy_holds(id, headline.is_clean()) =>
            {
                None
            }
            _ => return None,
        };
        let mut report = Report::clone(self.reports.get(&id)?);
        report.flags.clone_from(&headline.flags);
        if let Some(edited) = edited {
            // A flag may quote words that the user has taken out.
            let text = digest::written(&edited);
            report.flags.iter_mut().filter(|flag| !text.contains(&flag.detail)).for_each(|flag| {
                flag.detail = "raised before the edit".into();
            });
            report.digest = edited;
        }
        Some(report)
    }

    fn page(&self, id: AgentId, offset: usize) -> Result<ToolResult, String> {
        let Some(report) = self.readable(id) else { return self.handover(id) };
        let whole = digest::written(&report.digest);
        if offset >= whole.len() {
            return Err(format!("The digest has only {} bytes.", whole.len()));
        }
        let room = output_room(self.state[id].spec.parent.map(|it| self.window(it) as u64));
        let (from, to) =
            (whole.floor_char_boundary(offset), whole.floor_char_boundary(offset + room));
        let more = match to < whole.len() {
            true => format!("\n[Cut at byte {to} of {}. Go on with offset {to}.]", whole.len()),
            false => String::new(),
        };
        Ok(ToolResult::of(format!("{}{more}", &whole[from..to]), format!("from byte {from}")))
    }

    /// The parent may get results before its model has said what its window is.
    pub(super) fn window(&self, id: AgentId) -> usize {
        let known = self.options.parents_window.filter(|_| id.is_main());
        known.or(self.state[id].window).unwrap_or(USUAL_WINDOW) as usize
    }

    /// Thirty digests of this many bytes take half of the parent's window.
    fn digest_room(&self, id: AgentId) -> usize {
        let window = self.state[id].spec.parent.map_or(0, |parent| self.window(parent));
        (window / 20).clamp(600, 12_000)
    }

    pub(super) fn backgrounded(&self, id: AgentId, why: &str) -> Payload {
        let label = self.label(id);
        let output = match self.state[id].spec.attempts {
            _ if self.is_guest(self.state[id].spec.parent.unwrap_or(id)) => format!(
                "{why}: {label} has the task_id {id}, for which `background_output` waits. \
                 The user watches and reviews it with `outrider -c`."
            ),
            Some(attempts) => format!(
                "{why}: {label} is in the background, as the attempts {}. One result will come as a message.",
                listed(attempts.ids())
            ),
            None => format!(
                "{why}: {label} is in the background, with task_id {id}. Its result will come as a message. If that is held for review, you hear nothing until the user has decided."
            ),
        };
        payload(ToolResult::of(output, format!("{id} in the background")))
    }

    pub(super) fn own_child(&self, parent: AgentId, id: AgentId) -> Result<&Agent, String> {
        let child = self.state.agent(id).filter(|agent| is_known_to(parent, agent));
        child.ok_or_else(|| {
            format!("{id} is not one of your subagents; `background_output` lists them.")
        })
    }

    pub(super) fn label(&self, id: AgentId) -> String {
        let spec = &self.state[id].spec;
        format!("{id} ({}: {})", spec.agent_type, spec.title)
    }

    pub fn roster(&self, parent: AgentId) -> String {
        let children = self.state[parent].children.iter().map(|&id| &self.state[id]);
        let children = children.filter(|it| !self.state.unknown_agents.contains(&it.id));
        let lines = children.filter(|it| is_known_to(parent, it)).map(|it| self.state_line(it));
        let processes = self.state.processes_for(parent).map(Process::sentence);
        lines.chain(processes).collect::<Vec<_>>().join("\n")
    }

    fn state_line(&self, agent: &Agent) -> String {
        let verdict = agent.headline.as_ref().and_then(|headline| headline.verdict.as_ref());
        let state = match (agent.status, verdict) {
            _ if self.is_set_aside(agent.id) => "an attempt that was set aside",
            (Status::Held, _) => {
                "held for the user's review, in their inbox or by `outrider review`"
            }
            (Status::Done, Some(Verdict::Reject { .. })) => "rejected",
            (status, _) => status.as_str(),
        };
        format!("{}: {state}", self.label(agent.id))
    }
}
