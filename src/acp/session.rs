//! A running program with one of its sessions open.

use std::time::Duration;

use agent_client_protocol_schema::v1 as acp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Connection, NOT_SIGNED_IN, Trouble};
use super::{Launch, Trust, launch};
use crate::agent::{History, prompt};
use crate::config::{Mechanism, Program};
use crate::mcp::serve::Port;
use crate::process::{self, End};
use crate::protocol::*;
use crate::tools::Context;

/// How much of a history is retold to a session that lacks it.
const RECAP_BYTES: usize = 120_000;
/// Claude Code's tools that would hide work, or go past Outrider's modes and worktrees.
const CLAUDES_OWN: [&str; 6] =
    ["Agent", "Task", "Workflow", "EnterPlanMode", "ExitPlanMode", "EnterWorktree"];

pub struct Session {
    pub connection: Connection,
    pub program: Program,
    /// As in `acp/NAME/MODEL`.
    pub model: String,
    pub id: String,
    /// What its sandbox was made for.
    pub access: Access,
    /// Where the parent finds Outrider's tools.
    pub port: Option<Port>,
    /// What it has reported so far.
    pub cost_usd: f64,
    pub tokens: Usage,
    takes_images: bool,
    /// What goes before the first prompt of a new session.
    preface: Option<String>,
    /// Its modes, models and options, as it listed them.
    choices: Value,
    mode: &'static str,
    effort: Option<String>,
    patience: Duration,
}

impl Session {
    pub async fn open(
        cx: &Context,
        launch: &Launch,
        model: &str,
        known: Option<ExternalSession>,
    ) -> Result<Self, String> {
        let (name, wish) = external(model).unwrap_or_default();
        let program = Program::named(name, &cx.setup.settings)?;
        let run =
            launch::command(cx, launch, &program).await.map_err(|error| format!("{error:#}"))?;
        let cannot_start = |error| format!("{} cannot be started: {error}", program.title());
        let is_parent = cx.host.agent.is_main() && cx.spec.grant.has_tool("task");
        let mut session = Self {
            port: is_parent.then(|| Port::open(name)).transpose().map_err(cannot_start)?,
            connection: Connection::start(&run).map_err(cannot_start)?,
            model: model.to_owned(),
            id: String::new(),
            access: cx.standing().access(),
            cost_usd: 0.0,
            tokens: Usage::default(),
            takes_images: false,
            preface: None,
            choices: Value::Null,
            mode: "",
            effort: None,
            patience: Duration::from_secs(cx.setup.settings.limits.stream_idle_seconds),
            program,
        };
        let begun = match session.begin(cx, launch, known).await {
            Ok(()) if let Some(wish) = wish => session.choose_model(wish).await,
            begun => begun.map_err(|trouble| session.explain(trouble)),
        };
        match begun {
            Ok(()) => Ok(session),
            Err(cause) => {
                session.close().await;
                Err(cause)
            }
        }
    }

    async fn begin(
        &mut self,
        cx: &Context,
        launch: &Launch,
        known: Option<ExternalSession>,
    ) -> Result<(), Trouble> {
        let client = json!({"name": "outrider", "title": "Outrider", "version": VERSION});
        let capabilities = json!({"_meta": {"terminal_output": true}});
        let hello =
            json!({"protocolVersion": 1, "clientInfo": client, "clientCapabilities": capabilities});
        let reply = self.connection.call("initialize", hello, self.patience).await?;
        let hello = acp::InitializeResponse::deserialize(&reply)
            .ok()
            .filter(|_| reply["protocolVersion"] == 1);
        let unfit = || Trouble::Garbage(format!("protocol version {}", reply["protocolVersion"]));
        let can = hello.ok_or_else(unfit)?.agent_capabilities;
        self.takes_images = can.prompt_capabilities.image;
        if self.port.take_if(|_| !can.mcp_capabilities.http).is_some() {
            let text = format!(
                "{} takes no MCP server over HTTP, so only you can launch subagents.",
                self.program.title()
            );
            cx.host.notice(Level::Warning, text).await;
        }

        let servers = Vec::from_iter(self.port.as_ref().map(Port::description));
        let mut params =
            json!({"cwd": cx.place.named_folder().to_string_lossy(), "mcpServers": servers});
        let sources = if launch.trust == Trust::Nothing {
            &["user"][..]
        } else {
            &["user", "project", "local"]
        };
        params["_meta"]["claudeCode"]["options"] =
            json!({"disallowedTools": CLAUDES_OWN, "settingSources": sources});
        let mut preface = format!("{}\n\n{}\n", launch.system, prompt::EXTERNAL.trim());
        if can.session_capabilities.system_prompt.is_some() {
            let content = json!([{"type": "text", "text": std::mem::take(&mut preface)}]);
            params["systemPrompt"] = json!({"mode": "append", "content": content});
        }
        if let Some(known) = known {
            let (mut params, can_resume) =
                (params.clone(), can.session_capabilities.resume.is_some());
            params["sessionId"] = known.id.clone().into();
            let method = if can_resume { "session/resume" } else { "session/load" };
            match self.connection.call(method, params, self.patience).await {
                Ok(choices) => {
                    (self.id, self.choices) = (known.id, choices);
                    self.cost_usd =
                        if self.program.known.forgets_cost { 0.0 } else { known.cost_usd };
                    return Ok(());
                }
                Err(Trouble::Refused { code, message }) if code != NOT_SIGNED_IN => {
                    let text = format!(
                        "Its session could not be opened ({message}), so a new one is told what happened."
                    );
                    cx.host.notice(Level::Warning, text).await;
                }
                Err(trouble) => return Err(trouble),
            }
        }
        self.choices = self.connection.call("session/new", params, self.patience).await?;
        let id = self.choices["sessionId"].as_str();
        self.id = id.ok_or_else(|| Trouble::Garbage("a session without an id".into()))?.to_owned();
        self.preface = Some(preface);
        Ok(())
    }

    /// The id of its option of this category, and the values that it lists.
    fn option(&self, category: &str) -> Option<(Value, Vec<String>)> {
        let option = self.choices["configOptions"]
            .as_array()?
            .iter()
            .find(|it| it["category"] == category)?;
        let entries = option["options"].as_array()?.iter();
        let entries = entries.flat_map(|it| {
            it["options"].as_array().map_or(std::slice::from_ref(it), Vec::as_slice)
        });
        Some((
            option["id"].clone(),
            entries.filter_map(|it| Some(it["value"].as_str()?.to_owned())).collect(),
        ))
    }

    async fn set(&mut self, method: &str, mut params: Value) -> Result<(), Trouble> {
        params["sessionId"] = self.id.clone().into();
        self.connection.call(method, params, self.patience).await.map(drop)
    }

    async fn choose_model(&mut self, wish: &str) -> Result<(), String> {
        let (option, listed) = self.option("model").unzip();
        let set = match option {
            Some(id) => {
                self.set("session/set_config_option", json!({"configId": id, "value": wish})).await
            }
            None => self.set("session/set_model", json!({"modelId": wish})).await,
        };
        set.map_err(|trouble| match trouble {
            Trouble::Refused { message, .. } => {
                let listed =
                    listed.map(|all| format!(" It lists: {}.", first_line(&all.join(", "), 400)));
                let title = self.program.title();
                format!(
                    "{title} does not take the model `{wish}`: {message}.{} Resume it on another.",
                    listed.unwrap_or_default()
                )
            }
            trouble => self.explain(trouble),
        })
    }

    /// Before each turn, since the user may have switched either.
    pub async fn configure(&mut self, cx: &Context, effort: Option<&str>) -> Result<(), String> {
        let (standing, modes) = (cx.standing(), &self.program.known.modes);
        let is_in_checkout = standing.access() == Access::Write && standing.worktree.is_none();
        let asks = is_in_checkout && standing.mode() == Mode::Default
            || process::mechanism() == Mechanism::None && standing.mode() != Mode::Bypass;
        let mode = if asks { modes.asking } else { modes.confined };
        if std::mem::replace(&mut self.mode, mode) != mode {
            self.set("session/set_mode", json!({"modeId": mode}))
                .await
                .map_err(|it| self.explain(it))?;
        }
        let offered =
            self.option("thought_level").zip(effort.filter(|_| self.effort.as_deref() != effort));
        if let Some(((id, _), effort)) =
            offered.filter(|((_, levels), effort)| levels.iter().any(|it| it == effort))
        {
            self.effort = Some(effort.to_owned());
            let set = self
                .set("session/set_config_option", json!({"configId": id, "value": effort}))
                .await;
            set.map_err(|trouble| self.explain(trouble))?;
        }
        Ok(())
    }

    pub fn fits(&mut self, cx: &Context, model: &str, known: Option<&ExternalSession>) -> bool {
        self.model == model
            && self.access == cx.standing().access()
            && known.is_some_and(|known| known.id == self.id)
            && self.connection.catch_up()
    }

    /// Sends what the history holds that it has not answered. Returns the request's id.
    pub fn prompt(&mut self, history: &History) -> u64 {
        let mut text = self.preface.take().map_or_else(String::new, |preface| {
            match history.recap(RECAP_BYTES) {
                recap if recap.is_empty() => preface,
                recap => {
                    format!("{preface}\n{}\n<earlier>\n{recap}\n</earlier>\n", prompt::RECAP.trim())
                }
            }
        });
        let mut images = Vec::new();
        for input in history.unanswered() {
            text += &format!("\n{}\n{}\n", input.text, input.attached);
            images.extend(&input.images);
        }
        if !self.takes_images && !std::mem::take(&mut images).is_empty() {
            text += "[An image is left out: you take none.]";
        }
        // At the start, it would name one of the program's own commands.
        let text = if text.trim_start().starts_with('/') {
            format!("The user wrote:{text}")
        } else {
            text
        };
        let image =
            |it: &Image| json!({"type": "image", "data": it.base64, "mimeType": it.media_type});
        let blocks = [json!({"type": "text", "text": text.trim()})]
            .into_iter()
            .chain(images.into_iter().map(image));
        self.connection.request(
            "session/prompt",
            json!({"sessionId": self.id, "prompt": Vec::from_iter(blocks)}),
        )
    }

    pub fn stored(&self) -> ExternalSession {
        ExternalSession {
            program: self.program.name.clone(),
            id: self.id.clone(),
            cost_usd: self.cost_usd,
        }
    }

    /// With the remedy.
    pub fn explain(&self, trouble: Trouble) -> String {
        let (title, command) = (self.program.title(), self.program.settings.command.join(" "));
        let own = Some(self.program.known.own_command).filter(|it| !it.is_empty());
        let says = |message: &str, signs: &[&str]| {
            signs.iter().any(|it| message.to_lowercase().contains(it))
        };
        match trouble {
            Trouble::Refused { message, .. }
                if says(&message, &["quota", "limit", "credit", "billing", "429"]) =>
            {
                format!(
                    "{title} has reached a limit of its plan or key: {message}. Resume it once that is lifted, or on another model."
                )
            }
            Trouble::Refused { code, message }
                if code == NOT_SIGNED_IN
                    || says(
                        &message,
                        &["authenticat", "login", "api key", "unauthorized", "401"],
                    ) =>
            {
                let how = own.map_or(String::new(), |own| format!(" by running `{own}`"));
                format!(
                    "{title} is not signed in: {message}. Sign in{how}, or give it a key with `env` under [acp.{}]; then resume.",
                    self.program.name
                )
            }
            Trouble::Refused { message, .. } => {
                format!("{title} failed: {message}. Resume it to try again.")
            }
            Trouble::Ended(end, stderr) => {
                let stderr = process::plain(&stderr);
                let how = match end {
                    End::Exited(code) => format!("exited with {code}"),
                    End::Signalled(signal) => format!("was ended by signal {signal}"),
                    _ => "closed its output".to_owned(),
                };
                let remedy = match says(
                    &stderr,
                    &["read-only file", "erofs", "eacces", "permission denied"],
                ) {
                    true => format!(
                        "If it must write in a folder, add that to `writable` under [acp.{}]; then resume.",
                        self.program.name
                    ),
                    // Some must write their settings when they first start.
                    false if let Some(own) = own.filter(|_| self.id.is_empty()) => {
                        format!("See that `{own}` starts by itself; then resume.")
                    }
                    false => "Resume it to go on.".to_owned(),
                };
                let last: Vec<_> =
                    stderr.trim().lines().rev().take(8).map(|it| first_line(it, 200)).collect();
                last.iter()
                    .rev()
                    .fold(format!("{title} {how}. {remedy}"), |all, line| all + "\n" + line)
            }
            Trouble::Garbage(line) => format!(
                "{title} sent what is not version 1 of the Agent Client Protocol: `{line}`. See that `{command}` speaks that, and prints nothing else; then resume."
            ),
            Trouble::Silent(time) => format!(
                "{title} was silent for {} s, and was stopped. Resume it, or raise `limits.stream_idle_seconds`.",
                time.as_secs()
            ),
        }
    }

    pub async fn close(self) {
        self.connection.close().await;
    }
}
