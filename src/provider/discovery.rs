//! Asking a server what it knows of a model. Each kind of server tells it in another place.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::failure::{Failure, Kind};
use super::server::Server;
use super::specs::{Price, Rates, Spec};

pub(super) const PATIENCE: Duration = Duration::from_secs(5);
const TIME_TO_LOAD: Duration = Duration::from_secs(120);
/// The least that Ollama gives a model.
const OLLAMAS_WINDOW: u64 = 4096;
/// Where an entry of `/models` has the window: for Anthropic, OpenRouter, vLLM, Groq, Mistral and llama.cpp.
const WINDOWS: [&str; 6] = [
    "/max_input_tokens",
    "/context_length",
    "/max_model_len",
    "/context_window",
    "/max_context_length",
    "/meta/n_ctx",
];

fn number(value: &Value) -> Option<u64> {
    value.as_u64().filter(|number| *number > 0)
}

impl Server {
    /// `None` if it cannot be reached now, and so is worth asking again.
    pub async fn discover(&self, id: &str) -> Option<Spec> {
        let entries = match self.entries().await {
            Err(Failure { kind: Kind::Unreachable | Kind::Key, .. }) => return None,
            entries => entries.unwrap_or_default(),
        };
        let tagged = format!("{id}:latest");
        let entry = entries.iter().find(|it| it["id"] == id || it["id"] == tagged);
        // llama.cpp answers to any name.
        let entry =
            entry.or(entries.first().filter(|_| entries.len() == 1)).unwrap_or(&Value::Null);
        let is = |name: &str, owner: &str| self.endpoint.name == name || entry["owned_by"] == owner;
        let (listed, truncates) =
            (WINDOWS.iter().find_map(|it| number(entry.pointer(it)?)), is("ollama", "library"));
        let window = if truncates {
            Some(self.ollamas_window(id, &tagged).await.unwrap_or(OLLAMAS_WINDOW))
        } else if is("llamacpp", "llamacpp") {
            // That of one slot, which may be a share of the whole.
            number(
                &self.native("props", None, PATIENCE).await["default_generation_settings"]["n_ctx"],
            )
            .or(listed)
        } else if is("lmstudio", "organization_owner") {
            let all = self.native("api/v0/models", None, PATIENCE).await;
            let own = all["data"].as_array().into_iter().flatten().find(|it| it["id"] == id);
            own.and_then(|it| number(&it["loaded_context_length"]))
        } else {
            listed
        };
        let output_limit = number(&entry["max_tokens"])
            .or(number(&entry["top_provider"]["max_completion_tokens"]));
        Some(Spec {
            window,
            output_limit,
            price: price(&entry["pricing"]),
            truncates,
            ..Spec::default()
        })
    }

    /// Only a model that is loaded tells what it has been given.
    async fn ollamas_window(&self, id: &str, tagged: &str) -> Option<u64> {
        self.native("api/generate", Some(json!({"model": id, "stream": false})), TIME_TO_LOAD)
            .await;
        let loaded = self.native("api/ps", None, PATIENCE).await;
        let own = loaded["models"]
            .as_array()?
            .iter()
            .find(|it| it["name"] == id || it["name"] == tagged)?;
        number(&own["context_length"])
    }

    /// A request to its own API, beside `/v1`. Null if it fails.
    async fn native(&self, path: &str, body: Option<Value>, patience: Duration) -> Value {
        let answer = async {
            let method = if body.is_some() { Method::POST } else { Method::GET };
            let request = self.request(method, &format!("../{path}")).await.ok()?;
            let request = request.body(body.map(|it| it.to_string()).unwrap_or_default());
            let response = request.timeout(patience).send().await.ok()?;
            serde_json::from_slice(&response.bytes().await.ok()?).ok()
        };
        answer.await.unwrap_or_default()
    }
}

/// OpenRouter's, in dollars a token.
fn price(pricing: &Value) -> Option<Price> {
    let rate = |name: &str| {
        Some(pricing[name].as_str()?.parse::<f64>().ok().filter(|it| *it >= 0.0)? * 1e6)
    };
    let [cached, written] =
        ["input_cache_read", "input_cache_write"].map(|it| rate(it).unwrap_or(0.0));
    Some(Price {
        usual: Rates::new([rate("prompt")?, cached, written, rate("completion")?]),
        tier: None,
    })
}
