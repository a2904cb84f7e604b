//! One provider: how to address it, and what all its requests share.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use url::Url;

use super::failure::{Failure, Kind};
use super::http::http_client;
use super::key_command::FetchedKey;
use super::lessons::Lessons;
use super::specs::Spec;
use super::throttle::{Throttle, lock};
use super::warmth::Warmth;
use crate::config::{Api, Auth, Credential, Endpoint, Limits};
use tokio::sync::OnceCell;

/// The version that every compatible server knows.
const ANTHROPIC_VERSION: &str = "2023-06-01";

pub(super) struct Server {
    pub endpoint: Endpoint,
    pub idle_limit: Duration,
    pub retries: u32,
    pub throttle: Throttle,
    pub lessons: Lessons,
    pub warmth: Warmth,
    /// It has given a reply, so its address is right.
    pub has_replied: AtomicBool,
    pub counts_tokens: AtomicBool,
    pub fetched_key: FetchedKey,
    /// For each model, the catalogue's entry or else what the server has told.
    specs: Mutex<HashMap<String, Arc<OnceCell<Spec>>>>,
    /// The ids of its models, once it has been asked.
    listed: Mutex<Vec<String>>,
}

impl Server {
    pub fn new(endpoint: Endpoint, limits: &Limits) -> Self {
        Self {
            endpoint,
            idle_limit: Duration::from_secs(limits.stream_idle_seconds),
            retries: limits.retries,
            throttle: Throttle::default(),
            lessons: Lessons::default(),
            warmth: Warmth::default(),
            has_replied: AtomicBool::new(false),
            counts_tokens: AtomicBool::new(false),
            fetched_key: FetchedKey::default(),
            specs: Mutex::default(),
            listed: Mutex::default(),
        }
    }

    pub fn spec(&self, id: &str) -> Arc<OnceCell<Spec>> {
        let is_local = self.endpoint.built_in.is_some_and(|it| it.key_variables.is_empty());
        let listed = || {
            OnceCell::new_with(Spec::listed(&self.endpoint.name, id).filter(|_| !is_local)).into()
        };
        lock(&self.specs).entry(id.to_owned()).or_insert_with(listed).clone()
    }

    pub fn listed(&self) -> Vec<String> {
        lock(&self.listed).clone()
    }

    /// Whether it has an address, and a key if it needs one.
    pub fn check(&self) -> Result<(), String> {
        match (&self.endpoint.base_url, &self.endpoint.credential) {
            (Err(problem), _) | (_, Credential::Missing(problem)) => Err(problem.clone()),
            _ => self.endpoint.headers.as_ref().map(drop).map_err(String::clone),
        }
    }

    /// Whether it is this built-in provider, under that name or at that address.
    pub fn is(&self, name: &str) -> bool {
        let built_in = crate::config::BUILT_IN.iter().find(|it| it.name == name);
        let host = |url: &str| url.split('/').nth(2).map(str::to_owned);
        self.endpoint.name == name
            || built_in
                .and_then(|it| host(it.base_url))
                .is_some_and(|it| Some(it) == host(self.base()))
    }

    /// False for a gateway that stands in a hosted provider's place and serves other models.
    pub fn is_usual(&self, id: &str) -> bool {
        self.endpoint.built_in.is_some_and(|it| {
            let maker = it.models.and_then(|ids| ids[0].split(['-', '/']).next());
            it.base_url == self.base() || maker.is_some_and(|maker| id.starts_with(maker))
        })
    }

    fn base(&self) -> &str {
        self.endpoint.base_url.as_deref().unwrap_or_default()
    }

    /// The base URL without a password or a query, for messages.
    pub fn address(&self) -> String {
        let public = |url: Url| format!("{}{}", url.origin().ascii_serialization(), url.path());
        Url::parse(self.base()).map(public).unwrap_or_default().trim_end_matches('/').to_owned()
    }

    /// Servers quote keys in their errors, and errors are stored.
    pub fn redact(&self, text: &str) -> String {
        let stored = match &self.endpoint.credential {
            Credential::Key { secret, .. } => Some(secret.clone()),
            _ => self.fetched_key.current(),
        };
        let is_secret =
            |name: &str| ["auth", "key", "token", "secret"].iter().any(|it| name.contains(it));
        let headers = self.endpoint.headers.iter().flatten().filter(|(name, _)| is_secret(name));
        let secrets =
            stored.iter().chain(headers.map(|(_, value)| value)).filter(|it| it.len() >= 8);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }

    pub async fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Failure> {
        let unusable = |cause: String| Failure::new(Kind::Rejected, cause);
        let (endpoint, mut headers) = (&self.endpoint, HeaderMap::new());
        let anthropic = endpoint.api == Api::Anthropic && !self.is("vertex");
        let mut url = Url::parse(self.base()).map_err(|error| unusable(error.to_string()))?;
        let base = url.path().trim_end_matches('/');
        let version = if anthropic && !base.ends_with("/v1") { "/v1" } else { "" };
        url.set_path(&format!("{base}{version}/{path}"));

        let version = endpoint.settings.anthropic_version.as_deref().unwrap_or(ANTHROPIC_VERSION);
        let version = anthropic.then(|| ("anthropic-version", version.to_owned()));
        let key = self.key().await?.map(|key| match endpoint.auth {
            Auth::Bearer => ("authorization", format!("Bearer {key}")),
            Auth::ApiKey => ("x-api-key", key),
        });
        let own = endpoint.headers.iter().flatten().map(|(name, value)| (&**name, value.clone()));
        for (name, value) in version.into_iter().chain(key).chain(own) {
            let mut value = HeaderValue::try_from(value).map_err(|it| unusable(it.to_string()))?;
            value.set_sensitive(true);
            headers
                .insert(HeaderName::try_from(name).map_err(|it| unusable(it.to_string()))?, value);
        }
        Ok(http_client(self.base()).await.map_err(unusable)?.request(method, url).headers(headers))
    }

    pub async fn key(&self) -> Result<Option<String>, Failure> {
        Ok(match &self.endpoint.credential {
            Credential::Key { secret, .. } => Some(secret.clone()),
            Credential::Command(command) => Some(Box::pin(self.fetched_key.get(command)).await?),
            _ => None,
        })
    }

    /// The ids of the models that it says it serves.
    pub async fn models(&self) -> Result<Vec<String>, Failure> {
        self.entries().await.map(|_| self.listed())
    }

    pub async fn entries(&self) -> Result<Vec<Value>, Failure> {
        let request = self.request(Method::GET, "models").await?;
        let response = request.timeout(super::discovery::PATIENCE).send().await?;
        if !response.status().is_success() {
            return Err(Failure::of_response(response).await);
        }
        let list: Value = serde_json::from_slice(&response.bytes().await?)
            .map_err(|_| Failure::new(Kind::Rejected, "its answer is not a list of models"))?;
        let models = list["data"].as_array().or(list.as_array()).cloned().unwrap_or_default();
        *lock(&self.listed) =
            models.iter().filter_map(|it| Some(it["id"].as_str()?.to_owned())).collect();
        Ok(models)
    }
}

/// The ids of the models of a keyless server, such as `http://localhost:11434/v1`.
pub async fn list_models(base_url: &str) -> Result<Vec<String>, String> {
    let endpoint = Endpoint::open("", crate::config::check_url(base_url)?, Default::default());
    let server = Server::new(endpoint, &Limits::default());
    server.models().await.map_err(|failure| {
        let (address, cause) = (server.address(), failure.cause);
        format!("cannot list the models at {address} ({cause}); is the server running there?")
    })
}
