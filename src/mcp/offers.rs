//! What servers offer the user: resources by `@SERVER:URI`, and prompts as `/mcp__SERVER__PROMPT`.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ContentBlock, GetPromptRequestParams, Prompt, ReadResourceRequestParams};
use serde_json::Map;

use super::connect::explain;
use super::server::Server;
use super::{Output, Servers, tool};
use crate::catalog::{mcp_safe, words};
use crate::protocol::{SkillInfo, first_line};

const PATIENCE: Duration = Duration::from_secs(60);
const MOST_RESOURCES: usize = 32;

fn command(server: &Server, prompt: &Prompt) -> String {
    mcp_safe(&format!("mcp__{}__{}", server.name(), prompt.name))
}

async fn answer<T>(
    what: &str,
    request: impl Future<Output = Result<T, rmcp::ServiceError>>,
) -> Result<T, String> {
    let answer = tokio::time::timeout(PATIENCE, request).await;
    let answer = answer
        .map_err(|_| "its server did not answer".to_owned())
        .and_then(|it| it.map_err(|error| explain(&error)));
    answer.map_err(|cause| format!("cannot get {what}: {cause}"))
}

impl Servers {
    pub fn prompts(&self) -> Vec<SkillInfo> {
        let of = |server: Arc<Server>| {
            server.prompts().into_iter().map(move |prompt| SkillInfo {
                name: command(&server, &prompt),
                full_name: None,
                description: first_line(prompt.description.as_deref().unwrap_or_default(), 200),
                argument_hint: prompt
                    .arguments
                    .iter()
                    .flatten()
                    .map(|it| format!("[{}]", it.name))
                    .collect::<Vec<_>>()
                    .join(" "),
            })
        };
        self.of_agent(&[]).into_iter().flat_map(of).collect()
    }

    /// Each with the name that the user's words give it.
    pub async fn named_in(&self, text: &str) -> Result<Vec<(String, Output)>, String> {
        let mut found = Vec::from_iter(self.prompt(text.trim()).await?);
        for word in text.split_whitespace() {
            let Some(name) = word
                .strip_prefix('@')
                .map(|it| it.trim_end_matches([',', '.', ';', ')', '?', '!']))
            else {
                continue;
            };
            let Some((server, uri)) = name.split_once(':').filter(|(_, uri)| uri.contains(':'))
            else {
                continue;
            };
            let Some(server) =
                self.of_agent(&[]).into_iter().find(|it| it.name().eq_ignore_ascii_case(server))
            else {
                continue;
            };
            if found.len() >= MOST_RESOURCES {
                return Err(format!("a message can attach {MOST_RESOURCES} resources at most"));
            }
            let read = answer(
                name,
                server.peer().await?.read_resource(ReadResourceRequestParams::new(uri)),
            )
            .await?;
            found.push((
                name.to_owned(),
                tool::output(read.contents.into_iter().map(ContentBlock::resource).collect()),
            ));
        }
        Ok(found)
    }

    /// Its last argument takes the rest of the words.
    async fn prompt(&self, text: &str) -> Result<Option<(String, Output)>, String> {
        let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let Some(name) = name.strip_prefix('/').filter(|name| name.starts_with("mcp__")) else {
            return Ok(None);
        };
        self.started(&[]).await;
        let named = |server: Arc<Server>| {
            Some((
                server
                    .prompts()
                    .into_iter()
                    .find(|it| command(&server, it).eq_ignore_ascii_case(name))?,
                server,
            ))
        };
        let (prompt, server) = self
            .of_agent(&[])
            .into_iter()
            .find_map(named)
            .ok_or(format!("no MCP server has the prompt /{name}"))?;
        let (wanted, mut given, mut arguments) =
            (prompt.arguments.unwrap_or_default(), words(rest.trim()).into_iter(), Map::new());
        for (at, argument) in wanted.iter().enumerate() {
            let value: Vec<_> =
                given.by_ref().take(if at + 1 == wanted.len() { usize::MAX } else { 1 }).collect();
            if !value.is_empty() {
                arguments.insert(argument.name.clone(), value.join(" ").into());
            } else if argument.required == Some(true) {
                return Err(format!("/{name} needs its `{}`", argument.name));
            }
        }
        let request = GetPromptRequestParams::new(prompt.name).with_arguments(arguments);
        let got = answer(name, server.peer().await?.get_prompt(request)).await?;
        Ok(Some((
            format!("/{name}"),
            tool::output(got.messages.into_iter().map(|it| it.content).collect()),
        )))
    }
}
