//! What the user's files add as an agent works: a skill's commands and files, the instructions of
//! a folder that it has come to, and the transcript for hooks.

use std::path::PathBuf;

use serde_json::json;

use super::Run;
use crate::catalog::Instruction;
use crate::hooks::{Decision, Occasion};
use crate::protocol::*;
use crate::tools::{self, blocking};

const MOST_INSERTS: usize = 64;

impl Run {
    /// They are calls like any other, under the same rules, hooks and sandbox.
    pub(super) async fn fill_in_skills(&mut self) {
        let mut since =
            self.history.around_last_reply().2.rsplit(|it| it.cue() == Some(&Cue::Inserts));
        let inserts: Vec<_> =
            since.next().into_iter().flatten().flat_map(|it| it.inserts()).cloned().collect();
        let mut text = String::new();
        for insert in inserts.iter().take(MOST_INSERTS) {
            let on_disk = |name: &str| self.cx.place.on_disk(&self.cx.locate(name).ok()?.real).ok();
            let is_there = |name: &&str| on_disk(name).is_some_and(|it| it.is_file());
            let (title, call) = match insert {
                Insert::Command(command) => {
                    (format!("!`{command}`"), ToolCall::new("bash", &json!({"command": command})))
                }
                Insert::File(name)
                    if let Some(name) = spellings(name).into_iter().find(is_there) =>
                {
                    (format!("@{name}"), ToolCall::new("read", &json!({"path": name})))
                }
                Insert::File(name) if name.ends_with('/') => {
                    (format!("@{name}"), ToolCall::new("list", &json!({"path": name})))
                }
                // Its call says why it is not there. Any other word may be a name or a package.
                Insert::File(name)
                    if let [_, name, _] = spellings(name)
                        && name.contains('/')
                        && name.contains(['.', ':']) =>
                {
                    (format!("@{name}"), ToolCall::new("read", &json!({"path": name})))
                }
                Insert::File(_) => continue,
            };
            let result = Box::pin(tools::dispatch(&self.cx, &call, false)).await;
            let (level, outcome) = match result.is_error {
                true => (Level::Warning, first_line(&result.output, 200)),
                false => (Level::Info, result.facts.summary),
            };
            self.cx
                .host
                .notice(level, format!("For the skill, {}: {outcome}", first_line(&title, 100)))
                .await;
            text += &format!("\n\n{title}\n{}", result.output.trim_end());
        }
        if inserts.len() > MOST_INSERTS {
            self.cx
                .host
                .notice(
                    Level::Warning,
                    format!(
                        "A skill may have {MOST_INSERTS} commands and files; the rest are left out."
                    ),
                )
                .await;
        }
        self.attach("[Outrider] The skill's commands and files gave this.", text, Cue::Inserts)
            .await;
    }

    /// As a message, so that the cached prefix stays. Each comes once, and again after a compaction.
    pub(super) async fn bring_instructions(&mut self, answered: usize) {
        let (setup, standing) =
            (self.cx.setup.clone(), std::cell::LazyCell::new(|| self.cx.standing()));
        let mut files = Vec::new();
        for (call, result) in self.history.last_calls(answered) {
            let seen = result.facts.seen.iter().filter(|_| call.name != "grep");
            files.extend(seen.map(|it| standing.in_checkout(&self.cx.place.folder.join(&it.path))));
        }
        files.retain(|file| setup.catalog.may_instruct_on(&setup.paths, file));
        if files.is_empty() {
            return;
        }
        let sent = self.history.messages().iter().flat_map(|message| match message.cue() {
            Some(Cue::Instructions(paths)) => &paths[..],
            _ => &[],
        });
        let (sent, cwd): (Vec<_>, _) = (sent.map(PathBuf::from).collect(), setup.paths.cwd.clone());
        let (mut found, findings) =
            blocking(move || setup.catalog.instructions_on(&setup.paths, &files, &sent)).await;
        found.retain(|it| !self.cx.standing().hides(&it.path));
        for finding in findings.iter().map(|it| it.seen_from(&cwd)) {
            if self.reported.insert(finding.clone()) {
                self.cx.host.notice(Level::Warning, finding).await;
            }
        }
        let title = format!(
            "[Outrider] Where you now work, follow {} too.",
            listed(found.iter().map(|it| &it.name))
        );
        let cue = Cue::Instructions(
            found.iter().map(|it| it.path.to_string_lossy().into_owned()).collect(),
        );
        self.attach(&title, Instruction::joined(&found), cue).await;
    }

    /// What `SessionStart` hooks had told the parent is gone with a compaction.
    pub(super) async fn restore_context(&self) {
        for context in self.cx.fire(|| Occasion::SessionStart("compact")).await.context {
            self.cx.host.record(Decision::news(&context)).await;
        }
    }

    async fn attach(&mut self, text: &str, attached: String, cue: Cue) {
        if !attached.is_empty() {
            let attached = attached.trim().to_owned();
            self.append(Message::User(UserMessage {
                attached,
                cue: Some(cue),
                ..UserMessage::new(Source::Notice, text)
            }))
            .await;
        }
    }

    /// Before any hook may read it.
    pub(super) async fn keep_transcript(&mut self) {
        let messages = self.history.messages();
        if !self.cx.setup.catalog.has_hooks() || self.transcribed == messages.len() {
            return;
        }
        let from = std::mem::replace(&mut self.transcribed, messages.len());
        let (file, new) = (
            crate::hooks::transcript::file(&self.cx.kit.transcripts, self.cx.host.agent),
            messages[from..].to_vec(),
        );
        if let Err(error) =
            blocking(move || crate::hooks::transcript::write(&file, &new, from > 0)).await
        {
            self.cx
                .host
                .notice(
                    Level::Warning,
                    format!("The transcript for hooks cannot be written: {error}"),
                )
                .await;
        }
    }
}
