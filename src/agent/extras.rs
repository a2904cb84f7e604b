//! Where the user's skills, hooks and MCP servers enter the loop.

use std::sync::Arc;

use super::{Run, prompt};
use crate::catalog::tool_of;
use crate::hooks::{Decision, MAX_STOP_BLOCKS, Occasion};
use crate::protocol::*;

impl Run {
    /// Before the first step: what it had in use when it was paused, and its servers.
    pub(super) async fn gather_kit(&mut self) {
        let messages = self.history.messages();
        let turn = messages.iter().rposition(
            |it| matches!(&**it, Message::Assistant(reply) if reply.calls().next().is_none()),
        );
        self.activate_skills(&messages[turn.unwrap_or(0)..]);

        let (kit, spec) = (&self.cx.kit, &self.cx.spec);
        let is_new = self.history.around_last_reply().1.is_none() && spec.forked_at.is_none();
        let uses_mcp = is_new || spec.grant.tools.iter().any(|tool| tool.starts_with("mcp__"));
        let waits = uses_mcp && !spec.single && kit.mcp.is_starting(kit.own_servers());
        if waits {
            self.cx.host.notice(Level::Info, "Waiting for MCP servers to start…").await;
            self.cx.cancel.run_until_cancelled(kit.mcp.started(kit.own_servers())).await;
        }
        if is_new && (self.cx.host.agent.is_main() || !kit.mcp.tools(kit.own_servers()).is_empty())
        {
            self.equip().await;
        }
    }

    /// Only while its history holds no reply, since a provider's cache rests on the preamble.
    pub(super) async fn equip(&mut self) {
        let git_state = match self.cx.host.agent.is_main() {
            true => Box::pin(crate::tools::git_state(&self.cx)).await,
            false => None,
        };
        if let Ok((spec, preamble)) = self.cx.host.equip(git_state).await {
            (self.cx.spec, self.preamble) = (spec, preamble);
        }
    }

    /// The parent's system prompt has those that held when it was made.
    pub(super) async fn tell_new_terms(&mut self, can_ask: bool) {
        let mode = self.cx.rights.borrow().mode;
        if !self.cx.host.agent.is_main() || mode == Mode::Plan {
            return;
        }
        let news = prompt::terms(mode, false, can_ask);
        let told = self.history.messages().iter().rev().find_map(|message| match &**message {
            Message::User(input) if input.cue == Some(Cue::Terms) => Some(&input.text),
            _ => None,
        });
        if !told.unwrap_or(&self.preamble.system).lines().any(|line| line.ends_with(&news)) {
            self.cue(&format!("[Outrider] From now on: {news}"), Cue::Terms).await;
        }
    }

    fn activate_skills(&self, messages: &[Arc<Message>]) {
        let names = messages.iter().filter_map(|message| match &**message {
            Message::User(input) => input.skill.as_deref(),
            Message::Tool(result) => result.facts.skill.as_deref(),
            Message::Assistant(_) => None,
        });
        let skills = names.filter_map(|name| self.cx.setup.catalog.skill(name).ok());
        self.cx.kit.skills.used().extend(skills);
    }

    /// A job that comes before the run's first reply starts a new turn; a later one steers it.
    pub(super) async fn take_mail(&mut self, mail: Vec<Arc<Message>>, is_first: bool) {
        let has = |source| {
            mail.iter().any(|it| matches!(&**it, Message::User(input) if input.source == source))
        };
        let is_briefed = has(Source::Brief);
        if is_first && (is_briefed || has(Source::User)) {
            self.cx.kit.skills.used().clear();
        }
        self.activate_skills(&mail);
        mail.into_iter().for_each(|mail| self.history.push(mail));
        if is_first && is_briefed {
            let context = self.cx.fire(|| Occasion::SubagentStart).await.context;
            if !context.is_empty() {
                self.tell(&Decision::note(&context)).await;
            }
        }
    }

    /// The model of the last skill that names one, or else its own.
    pub(super) fn model_name(&self, own: String) -> String {
        let wish = self.cx.kit.skills.used().iter().rev().find_map(|skill| skill.model.clone());
        let name = wish.and_then(|wish| self.providers.resolve(&wish, &own).ok());
        name.filter(|name| self.providers.model(name).is_ok()).unwrap_or(own)
    }

    /// Runs the stop hooks. `blocks` counts how often they have sent it back.
    pub(super) async fn is_sent_back(&mut self, blocks: &mut u32, may_go_on: bool) -> bool {
        self.keep_transcript().await;
        let stop =
            || Occasion::Stop { again: *blocks > 0, last_message: self.history.last_words() };
        let Some(reason) = self.cx.fire(stop).await.block else { return false };
        if !may_go_on || *blocks == MAX_STOP_BLOCKS {
            let text = "It stops in spite of its hook, since it has had its last turn.";
            self.cx.host.notice(Level::Warning, text).await;
            return false;
        }
        *blocks += 1;
        self.tell(&format!("[Outrider] A hook of the user's sends you back to work: {reason}"))
            .await;
        true
    }

    /// What a fork skill wanted to ask the user, by a call or in place of a result.
    pub(super) fn unasked_question(&self, digest: &Digest) -> Option<String> {
        self.cx.spec.skill.as_ref()?;
        let mut calls = self.history.current_replies().flat_map(Reply::calls);
        let called = calls.find(|call| tool_of(&call.name) == Some("question"));
        let words = self.history.last_words();
        let last_line = words.lines().map(str::trim).rfind(|line| !line.is_empty());
        let said =
            last_line.filter(|line| digest.result == Outcome::Unknown && line.ends_with('?'));
        let question = called.map(ToolCall::subject).or(said.map(str::to_owned))?;
        let question = first_line(&question, 200);
        Some(format!(
            "This fork skill cannot be answered, yet it tried to ask the user: {question}"
        ))
    }
}
