//! Models behind one call, [`Model::ask`]: three wire dialects, retries and prices.

mod anthropic;
mod chat;
mod crowd;
mod dialect;
mod discovery;
mod exchange;
mod failure;
mod http;
mod key_command;
mod lessons;
mod model;
mod responses;
mod scripted;
mod server;
mod specs;
mod sse;
#[cfg(test)]
mod tests;
mod text_calls;
mod throttle;
mod warmth;

use std::sync::{Arc, Mutex};

pub use crowd::let_streams_gather;
pub use dialect::Settled;
pub use http::{client_builder, http_client, root_cause};
pub use model::Model;
pub use scripted::use_only;
use server::Server;
pub use server::list_models;

use crate::config::{self, Api, Models, Paths, Settings};
use crate::protocol::{Message, Preamble, estimate, external, first_line, preamble_tokens};

#[derive(Clone, Copy)]
pub struct ModelRequest<'a> {
    pub preamble: &'a Preamble,
    pub messages: &'a [Arc<Message>],
    pub effort: Option<&'a str>,
    /// The same for requests that begin alike, so that the provider routes them to one cache.
    pub cache_key: &'a str,
    /// Of a conversation that goes on.
    pub settled: Option<&'a Mutex<Settled>>,
}

impl ModelRequest<'_> {
    /// About how many tokens it has.
    fn size(&self) -> u64 {
        preamble_tokens(self.preamble) + estimate(self.messages)
    }
}

/// Why there is no reply: a sentence with the cause and the remedy.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// The conversation does not fit the model's window.
    Overflow(String),
    /// The same request can succeed later, or once the user has mended something.
    Pause(String),
    Fatal(String),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Overflow(text) | Self::Pause(text) | Self::Fatal(text)) = self;
        f.write_str(text)
    }
}

/// Clones share their providers' cool-downs.
#[derive(Clone)]
pub struct Providers {
    servers: Result<Arc<[Arc<Server>]>, String>,
    preferences: Models,
}

impl Providers {
    pub fn new(settings: &Settings, paths: &Paths) -> Self {
        let server = |endpoint| Arc::new(Server::new(endpoint, &settings.limits));
        let endpoints = match scripted::script() {
            Some(_) => Ok(vec![scripted::endpoint()]),
            None => config::endpoints(settings, paths),
        };
        let servers = endpoints
            .map(|endpoints| endpoints.into_iter().map(server).collect())
            .map_err(|error| format!("{error:#}"));
        Self { servers, preferences: settings.models.clone() }
    }

    /// The `PROVIDER/MODEL` that a preference stands for, beside a parent on `parent_model`.
    pub fn resolve(&self, wish: &str, parent_model: &str) -> Result<String, String> {
        let wish = wish.trim();
        let parent = self.split(parent_model).ok().filter(|(server, id)| server.is_usual(id));
        let parent = parent.map(|(server, _)| &server.endpoint);
        let usual =
            |slot: usize| Some(format!("{}/{}", parent?.name, parent?.built_in?.models?[slot]));
        let fast = || self.preferences.fast.clone().or_else(|| usual(1));
        let smart = || self.preferences.smart.clone().or_else(|| usual(2));
        let family = |family: &str| {
            let id = parent?.built_in?.models?.into_iter().find(|id| id.contains(family));
            let id = id.or((family == "fable" && parent?.name == "anthropic").then_some(FABLE))?;
            match parent_model.contains(family) {
                true => Some(parent_model.to_owned()),
                false => Some(format!("{}/{id}", parent?.name)),
            }
        };
        let lowercase = wish.to_lowercase();
        let name = match lowercase.trim_end_matches("[1m]") {
            "" | "inherit" | "default" => None,
            "fast" | "haiku" => fast(),
            "smart" => smart(),
            alias @ ("sonnet" | "opus" | "fable") => family(alias).or_else(smart),
            _ if wish.contains('/') => Some(wish.to_owned()),
            // Agent files written for Claude Code name its models without a provider.
            id if id.starts_with("claude-") => match parent {
                Some(parent) if parent.api == Api::Anthropic => {
                    Some(format!("{}/{id}", parent.name))
                }
                _ if id.contains("haiku") => fast(),
                _ => smart(),
            },
            _ => {
                let known = self.known_models().into_iter();
                let mut known =
                    known.filter(|it| it.split_once('/').is_some_and(|it| it.1 == wish));
                Some(known.next().ok_or_else(|| {
                    let wish = first_line(wish, 80);
                    format!("`{wish}` is not a model; use fast, smart, inherit or PROVIDER/MODEL")
                })?)
            }
        };
        let name = name.as_deref().unwrap_or(parent_model);
        if external(name).is_some() {
            return Ok(name.to_owned());
        }
        let (server, id) = self.split(name)?;
        Ok(format!("{}/{id}", server.endpoint.name))
    }

    /// Fails if the provider is unknown or not set up. Any model id is accepted.
    pub fn model(&self, name: &str) -> Result<Model, String> {
        let (server, id) = self.split(name)?;
        server.check()?;
        Ok(Model::new(server.clone(), id))
    }

    /// The models that settings name or a server has listed, and the catalogue's for each provider that has a key.
    pub fn known_models(&self) -> Vec<String> {
        let mut names = Vec::new();
        for server in self.servers.iter().flat_map(|servers| servers.iter()) {
            let (endpoint, listed) = (&server.endpoint, server.listed());
            let mut ids: Vec<&str> = endpoint.settings.models.keys().map(String::as_str).collect();
            if endpoint.has_key() {
                ids.extend(endpoint.built_in.and_then(|it| it.models).into_iter().flatten());
                specs::ids_of(&endpoint.name).for_each(|id| ids.push(id));
            }
            ids.extend(listed.iter().map(String::as_str));
            names.extend(ids.iter().map(|id| format!("{}/{id}", endpoint.name)));
        }
        names.extend(
            [&self.preferences.fast, &self.preferences.smart].into_iter().flatten().cloned(),
        );
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        names
    }

    fn split<'a>(&self, name: &'a str) -> Result<(&Arc<Server>, &'a str), String> {
        let servers = self.servers.as_ref().map_err(String::clone)?;
        if scripted::script().is_some() && name != scripted::MODEL {
            return Err("the demo's only model is its script; run `outrider` for a real one".into());
        }
        let parts = name.split_once('/').map(|(provider, id)| (provider.trim(), id.trim()));
        let Some((provider, id)) = parts.filter(|(_, id)| !id.is_empty()) else {
            return Err(format!(
                "`{}` is not a model's full name; write PROVIDER/MODEL, such as \
                 anthropic/claude-sonnet-5-5",
                first_line(name, 80)
            ));
        };
        let server = servers.iter().find(|it| it.endpoint.name == provider);
        let server = server
            .or_else(|| servers.iter().find(|it| it.endpoint.name.eq_ignore_ascii_case(provider)));
        server.map(|server| (server, id)).ok_or_else(|| {
            let names: Vec<&str> = servers.iter().map(|it| it.endpoint.name.as_str()).collect();
            let provider = first_line(provider, 80);
            match config::nearest(&provider, names.iter().copied()) {
                Some(name) => format!("there is no provider `{provider}`; did you mean `{name}`?"),
                None => format!(
                    "there is no provider `{provider}`; add [providers.{provider}] to config.toml, \
                     or use one of {}",
                    names.join(", ")
                ),
            }
        })
    }
}

const FABLE: &str = "claude-fable-5-2";

/// Whether it was trained to change files with `apply_patch`.
pub fn likes_patches(model: &str) -> bool {
    specs::version("gpt-", model) >= Some((5, 0)) && !model.contains("gpt-oss")
        || model.contains("codex")
}
