//! One model, and the patience around a request to it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::dialect::OnDelta;
use super::failure::{Failure, Kind};
use super::server::Server;
use super::specs::{Spec, Tokens};
use super::throttle::backoff;
use super::{Fault, ModelRequest, exchange};
use crate::config::{self, Credential};
use crate::protocol::{BYTES_PER_TOKEN, Delta, Millis, Reply, Usage, count, now};

/// A provider that asks for a longer wait is as good as down.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// An address that has never answered is more likely wrong than down.
const RETRIES_OF_A_STRANGER: u32 = 2;

#[derive(Clone)]
pub struct Model {
    name: Arc<str>,
    pub(super) server: Arc<Server>,
    pub(super) spec: Spec,
}

impl Model {
    pub(super) fn new(server: Arc<Server>, id: &str) -> Self {
        let known = server.spec(id).get().copied().unwrap_or_default();
        let spec = known.with(server.endpoint.settings.models.get(id));
        Self { name: format!("{}/{id}", server.endpoint.name).into(), server, spec }
    }

    /// With what its server tells of it, where the catalogue and the settings leave its window open.
    pub async fn discover(self) -> Self {
        if self.window().is_some() {
            return self;
        }
        let ask = async || Box::pin(self.server.discover(self.id())).await.ok_or(());
        _ = self.server.spec(self.id()).get_or_try_init(ask).await;
        Self::new(self.server.clone(), self.id())
    }

    /// `PROVIDER/MODEL`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name without the provider.
    pub(super) fn id(&self) -> &str {
        &self.name[self.server.endpoint.name.len() + 1..]
    }

    /// The most tokens that a request may have.
    pub fn window(&self) -> Option<u64> {
        self.spec.window
    }

    pub fn is_priced(&self) -> bool {
        self.spec.price.is_some() || self.server.is("openrouter")
    }

    /// Its price and window in a few words, as far as they are known.
    pub fn summary(&self) -> String {
        let price = self
            .spec
            .price
            .map(|it| format!("${} in · ${} out", it.usual.input as f32, it.usual.output as f32));
        let window = self.window().map(|window| format!("{}k window", window / 1000));
        price.into_iter().chain(window).collect::<Vec<_>>().join(" · ")
    }

    /// Whether its server has reported tokens with any reply so far.
    pub fn counts_tokens(&self) -> bool {
        self.server.counts_tokens.load(Relaxed)
    }

    pub(super) fn usage(&self, tokens: Tokens) -> Usage {
        Usage {
            input_tokens: tokens.input,
            cached_tokens: tokens.cached,
            output_tokens: tokens.output,
            cost_usd: tokens.cost_usd.or(self.spec.price.map(|price| price.of(&tokens))),
        }
    }

    /// Of a request that ended after this many bytes of its reply, with no count.
    pub fn estimate(&self, request: &ModelRequest, cached: u64, bytes: usize) -> Usage {
        let (input, output) =
            (request.size().max(cached), (bytes as u64).div_ceil(BYTES_PER_TOKEN));
        self.usage(Tokens { input, cached, output, ..Tokens::default() })
    }

    /// Gets one whole reply, retrying whatever is temporary. Dropping the future cancels it.
    pub async fn ask(
        &self,
        request: ModelRequest<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<(Reply, Usage), Fault> {
        let server = &*self.server;
        let (mut failures, mut cool_downs, mut round, mut has_new_key) = (0, 0, 0, false);
        let fills =
            |percent: u64| self.window().is_some_and(|it| request.size() * 100 > it * percent);
        if self.spec.truncates && fills(100) {
            return Err(Fault::Overflow(format!(
                "Ollama gives {} a window of {} tokens, and would drop the start of this request; raise OLLAMA_CONTEXT_LENGTH",
                self.id(),
                self.window().unwrap_or_default()
            )));
        }
        let request =
            ModelRequest { effort: request.effort.and_then(|it| self.spec.effort(it)), ..request };
        loop {
            let mut slot = match server.throttle.enter(&mut round).await {
                Ok(slot) => slot,
                Err(cooling) => {
                    cool_downs += 1;
                    if cooling.in_a_row.min(cool_downs) > server.retries {
                        return Err(self.fault(Failure::new(Kind::RateLimit, cooling.cause)).await);
                    }
                    let wait = cooling.until.duration_since(tokio::time::Instant::now());
                    on_delta(retry(wait, format!("rate limit ({})", cooling.cause)));
                    continue;
                }
            };
            let (key, attempt) = match server.key().await {
                Ok(key) => (key, exchange::attempt(self, request, &mut slot, on_delta).await),
                Err(failure) => (None, Err(failure)),
            };
            let mut failure = match attempt {
                Ok(answer) => {
                    server.has_replied.store(true, Relaxed);
                    slot.replied();
                    return Ok(answer);
                }
                Err(failure) => failure,
            };
            failure.cause = server.redact(&failure.cause);
            if failure.kind == Kind::Key
                && matches!(server.endpoint.credential, Credential::Command(_))
            {
                server.fetched_key.forget(key.as_deref());
                if !std::mem::replace(&mut has_new_key, true) {
                    continue;
                }
            } else if failure.kind == Kind::Quota
                && server.lessons.learn_budget(&self.name, &failure.cause)
            {
                on_delta(retry(
                    Duration::ZERO,
                    format!("asking for a shorter reply ({})", failure.cause),
                ));
                continue;
            } else if failure.kind == Kind::Rejected
                && let Some(part) = server.lessons.learn(&self.name, &request, &failure.cause)
            {
                on_delta(retry(
                    Duration::ZERO,
                    format!("asking without {part} ({})", failure.cause),
                ));
                continue;
            } else if failure.kind == Kind::Rejected && fills(90) {
                // Servers have more ways to say so than can be listed.
                failure.kind = Kind::Overflow;
            }
            let retries = match failure.kind {
                _ if failure.wait.is_some_and(|wait| wait > LONGEST_WAIT) => 0,
                Kind::Unreachable if !server.has_replied.load(Relaxed) => RETRIES_OF_A_STRANGER,
                Kind::Unreachable | Kind::Temporary | Kind::RateLimit => server.retries,
                _ => 0,
            };
            failures += 1;
            let is_last = failures > retries.min(server.retries);
            let mut wait = failure.wait.unwrap_or_else(|| backoff(failures));
            if failure.kind == Kind::RateLimit && wait <= LONGEST_WAIT {
                slot.rate_limited(failure.wait, failure.cause.clone());
                wait = Duration::ZERO;
            } else {
                drop(slot);
            }
            if is_last {
                return Err(self.fault(failure).await);
            }
            on_delta(retry(wait, failure.cause));
            tokio::time::sleep(wait).await;
        }
    }

    /// Words the failure that ends a request.
    async fn fault(&self, Failure { kind, cause, wait }: Failure) -> Fault {
        let (endpoint, name) = (&self.server.endpoint, self.name());
        let (provider, address) = (&endpoint.name, self.server.address());
        let later = match wait.filter(|wait| *wait > LONGEST_WAIT) {
            Some(wait) => format!("in {}", count(wait.as_secs().div_ceil(60) as usize, "minute")),
            None => "later".to_owned(),
        };
        let resume = format!("resume {later}, or on another model");
        match kind {
            Kind::Temporary => {
                Fault::Pause(format!("{provider} keeps failing ({cause}); {resume}"))
            }
            Kind::RateLimit => {
                Fault::Pause(format!("{provider} limits your rate ({cause}); {resume}"))
            }
            Kind::Unreachable => Fault::Pause(format!(
                "cannot reach {provider} at {address} ({cause}); check your connection, that the \
                 server is running, and its base_url"
            )),
            Kind::Quota => Fault::Pause(format!(
                "your quota at {provider} is used up ({cause}); add credit, or use another model"
            )),
            Kind::Certificate => Fault::Pause(format!(
                "the certificate of {address} is not trusted ({cause}); if a proxy or your own authority \
                 signs it, name that authority's certificate in SSL_CERT_FILE"
            )),
            Kind::KeyCommand => Fault::Pause(format!(
                "the key command of {provider} failed ({cause}); see that it works in a shell, or mend api_key_command"
            )),
            Kind::Key => Fault::Pause(match &endpoint.credential {
                Credential::Command(_) => {
                    format!(
                        "{provider} refused the key that its key command printed ({cause}); sign in again there"
                    )
                }
                Credential::Key { source, .. } => {
                    format!("{provider} refused the key ({cause}); put a valid one in {source}")
                }
                _ => format!(
                    "{provider} wants a key ({cause}); name its variable as api_key_env under \
                     [providers.{provider}] in config.toml"
                ),
            }),
            Kind::Overflow => Fault::Overflow(format!(
                "the conversation is too long for {name} ({cause}); compact it, or use a model \
                 with a larger window"
            )),
            Kind::UnknownModel => {
                let ids = self.server.models().await.unwrap_or_default();
                let others = || ids.iter().map(String::as_str).filter(|id| *id != self.id());
                let hint = match config::nearest(self.id(), others()).or(others().next()) {
                    Some(id) => format!(", such as {provider}/{id},"),
                    None => String::new(),
                };
                Fault::Fatal(format!(
                    "{provider} has no model `{}` ({cause}); choose another{hint} with /model or \
                     --model",
                    self.id()
                ))
            }
            Kind::UnknownPath => Fault::Fatal(format!(
                "{address} does not serve the {} API ({cause}); check base_url, which mostly ends \
                 in /v1, and api under [providers.{provider}] in config.toml",
                endpoint.api
            )),
            Kind::Rejected => Fault::Fatal(format!(
                "{name} refused the request ({cause}); mend that, or use another model"
            )),
        }
    }
}

fn retry(wait: Duration, reason: String) -> Delta {
    Delta::Retry { at: now() + wait.as_millis() as Millis, reason }
}
