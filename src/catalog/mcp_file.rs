//! MCP servers, as JSON files and front matter declare them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::finding::Notes;
use super::front_matter::{Document, squeeze, truth};
use super::json::{Lines, get, get_str, items};
use super::{Origin, unhonoured};
use crate::protocol::first_line;

const MAX_SERVERS: usize = 200;

/// Its texts still hold their `${VARIABLES}`, so that no secret is shown or stored.
#[derive(Debug, Clone, PartialEq)]
pub struct McpServer {
    pub name: String,
    /// The name that Claude Code would give it, by which a plugin's own rules and hooks know it.
    pub alias: Option<String>,
    pub transport: Transport,
    /// Codex's lists of the only tools to offer, and of those not to.
    pub only: Option<Vec<String>>,
    pub except: Vec<String>,
    pub source: Origin,
}

/// For a server that does not register clients by itself.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OAuthClient {
    pub id: Option<String>,
    pub port: u16,
}

impl McpServer {
    /// Without the values that may be secrets.
    pub fn describe(&self) -> String {
        let (what, values) = match &self.transport {
            Transport::Stdio { command, args, env, .. } => {
                (args.iter().fold(command.clone(), |all, it| all + " " + it), env)
            }
            Transport::Http { url, headers, .. } => {
                (url.split('?').next().unwrap_or_default().to_owned(), headers)
            }
        };
        values.keys().fold(format!("{}: {what}", self.name), |all, name| format!("{all} [{name}]"))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String>, cwd: String },
    Http { url: String, headers: BTreeMap<String, String>, oauth: OAuthClient },
}

/// A list may also hold bare names, which refer to servers that every agent shares.
pub(super) fn read_front_matter(
    document: &Document,
    source: &Origin,
    notes: &mut Notes,
) -> Vec<McpServer> {
    let Some(field) = document.get("mcpservers") else { return Vec::new() };
    let lines = Lines { text: &field.raw, first: field.line };
    items(&field.value).iter().flat_map(|servers| read(servers, &lines, source, notes)).collect()
}

/// Reads a map from names to servers, with or without the `mcpServers` wrapper.
pub(super) fn read(
    file: &Value,
    lines: &Lines,
    source: &Origin,
    notes: &mut Notes,
) -> Vec<McpServer> {
    let wrapped =
        get(file, "mcpServers").or(get(file, "servers")).filter(|it| get(it, "command").is_none());
    let servers = wrapped.unwrap_or(file).as_object().into_iter().flatten();
    if servers.clone().count() > MAX_SERVERS {
        let message =
            format!("a file may have {MAX_SERVERS} servers, so none of these starts; remove some");
        notes.error(lines.first, "bad-mcp-server", message);
        return Vec::new();
    }
    let is_on = |server: &Value| {
        get(server, "disabled").and_then(truth) != Some(true)
            && get(server, "enabled").and_then(truth) != Some(false)
    };
    let servers = servers.filter(|(_, server)| server.is_object() && is_on(server));
    let read = |(name, server): (&String, &Value)| match transport(server) {
        Ok(transport) => {
            unhonoured::check_keys(server, unhonoured::SERVER, &lines.from(name), notes);
            let names = |key| get(server, key).map(|list| items(list).iter().map(text).collect());
            let (only, except) =
                (names("enabled_tools"), names("disabled_tools").unwrap_or_default());
            Some(McpServer {
                name: name.trim().to_owned(),
                alias: None,
                transport,
                only,
                except,
                source: source.clone(),
            })
        }
        Err(cause) => {
            let message = format!("the MCP server `{}` is skipped: {cause}", first_line(name, 60));
            notes.error(lines.from(name).first, "bad-mcp-server", message);
            None
        }
    };
    servers.filter_map(read).collect()
}

fn transport(server: &Value) -> Result<Transport, &'static str> {
    let kind = squeeze(get_str(server, "type").unwrap_or_default());
    if ["sse", "ws", "websocket"].contains(&kind.as_str()) {
        return Err(
            "Outrider speaks stdio and streamable HTTP; use `\"type\": \"http\"` with the server's address for that, which often ends in /mcp",
        );
    }
    let list = |key| items(get(server, key).unwrap_or(&Value::Null)).iter().map(text);
    let map = |key| {
        let pairs = get(server, key).and_then(Value::as_object).into_iter().flatten();
        pairs.map(|(name, value)| (name.clone(), text(value))).collect()
    };
    let mut words = list("command").chain(list("args"));
    let has_command = get(server, "command").is_some() && !kind.contains("http");
    match (words.next().filter(|it| has_command && !it.trim().is_empty()), get_str(server, "url")) {
        (Some(command), _) => Ok(Transport::Stdio {
            command: command.trim().to_owned(),
            args: words.collect(),
            env: map("env"),
            cwd: get_str(server, "cwd").unwrap_or_default().to_owned(),
        }),
        (None, Some(url)) => {
            let oauth = get(server, "oauth").unwrap_or(&Value::Null);
            let port = get(oauth, "callbackPort").and_then(|it| text(it).parse().ok()).unwrap_or(0);
            let oauth = OAuthClient { id: get_str(oauth, "clientId").map(String::from), port };
            Ok(Transport::Http { url: url.to_owned(), headers: map("headers"), oauth })
        }
        (None, None) => Err("give it a `command` to run, or a `url` to connect to"),
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
