//! The shape of `config.toml`, with its defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::parse;
use crate::protocol::{Control, Mode, ReviewPolicy, words};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "parse::text")]
    pub model: Option<String>,
    /// Absent means `auto`.
    #[serde(deserialize_with = "parse::text")]
    pub theme: Option<String>,
    #[serde(deserialize_with = "parse::effort")]
    pub effort: Option<String>,
    pub models: Models,
    pub providers: BTreeMap<String, ProviderSettings>,
    pub acp: BTreeMap<String, super::programs::ProgramSettings>,
    /// For commands, hooks and servers.
    pub env: BTreeMap<String, String>,
    pub limits: Limits,
    pub review: ReviewSettings,
    pub permissions: Permissions,
    pub sandbox: SandboxSettings,
    pub worktree: WorktreeSettings,
    pub commands: Commands,
    pub web: Web,
    pub screen: Screen,
    /// From an action's name to its key.
    pub keys: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Models {
    #[serde(deserialize_with = "parse::text")]
    pub fast: Option<String>,
    #[serde(deserialize_with = "parse::text")]
    pub smart: Option<String>,
}

words! {
    Api {
        Chat = "chat",
        Responses = "responses",
        Anthropic = "anthropic",
    }
}

words! {
    /// The header that carries a key.
    Auth {
        Bearer = "bearer",
        ApiKey = "x-api-key",
    }
}

/// For a built-in provider, each absent key keeps its built-in value.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    #[serde(deserialize_with = "parse::some_word")]
    pub api: Option<Api>,
    #[serde(deserialize_with = "parse::url")]
    pub base_url: Option<String>,
    #[serde(deserialize_with = "parse::variable")]
    pub api_key_env: Option<String>,
    #[serde(deserialize_with = "parse::text")]
    pub anthropic_version: Option<String>,
    /// It prints a key.
    #[serde(deserialize_with = "parse::text")]
    pub api_key_command: Option<String>,
    #[serde(deserialize_with = "parse::some_word")]
    pub auth: Option<Auth>,
    pub headers: BTreeMap<String, String>,
    /// Laid over each request's body.
    pub extra_body: serde_json::Map<String, serde_json::Value>,
    pub models: BTreeMap<String, ModelSettings>,
}

/// Prices are in US dollars for a million tokens.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    #[serde(deserialize_with = "parse::tokens")]
    pub context: Option<u64>,
    #[serde(deserialize_with = "parse::dollars")]
    pub input_price: Option<f64>,
    #[serde(deserialize_with = "parse::dollars")]
    pub output_price: Option<f64>,
    /// For input that is read from the provider's cache.
    #[serde(deserialize_with = "parse::dollars")]
    pub cached_price: Option<f64>,
    /// The most tokens that one reply may have.
    #[serde(deserialize_with = "parse::tokens")]
    pub max_output: Option<u64>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "parse::positive")]
    pub parallel: u32,
    pub depth: u32,
    /// ACP programs at work at once, the parent's aside.
    #[serde(deserialize_with = "parse::positive")]
    pub external: u32,
    #[serde(deserialize_with = "parse::positive")]
    pub agents: u32,
    #[serde(deserialize_with = "parse::positive")]
    pub steps: u32,
    #[serde(deserialize_with = "parse::positive")]
    pub parent_steps: u32,
    #[serde(deserialize_with = "parse::positive")]
    pub stream_idle_seconds: u64,
    #[serde(deserialize_with = "parse::positive")]
    pub command_seconds: u64,
    /// How often a request that failed for a temporary reason is sent again.
    pub retries: u32,
    #[serde(deserialize_with = "parse::dollars")]
    pub cost_usd: Option<f64>,
    #[serde(deserialize_with = "parse::dollars")]
    pub agent_cost_usd: Option<f64>,
    #[serde(deserialize_with = "parse::tokens")]
    pub tokens: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            parallel: 16,
            depth: 2,
            external: 4,
            agents: 1000,
            steps: 100,
            parent_steps: 1000,
            stream_idle_seconds: 300,
            command_seconds: 600,
            retries: 10,
            cost_usd: None,
            agent_cost_usd: None,
            tokens: None,
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewSettings {
    /// Absent means `always` on a screen and `never` in `run`.
    #[serde(deserialize_with = "parse::some_word")]
    pub policy: Option<ReviewPolicy>,
    /// Absent lets the workspace offer a guess; an empty list does not.
    pub checks: Option<Vec<String>>,
    pub check_retries: u32,
}

impl Default for ReviewSettings {
    fn default() -> Self {
        Self { policy: None, checks: None, check_retries: 1 }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    #[serde(deserialize_with = "parse::word")]
    pub mode: Mode,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    /// Beyond the project, those in which agents may work as in it.
    pub folders: Vec<PathBuf>,
    #[serde(deserialize_with = "parse::word")]
    pub background: BackgroundRequests,
    /// Rules under a key that was meant to be `ask` or `deny`. They may be invalid.
    #[serde(skip)]
    pub presumed_ask: Vec<String>,
    #[serde(skip)]
    pub presumed_deny: Vec<String>,
}

words! {
    /// What happens to a request from an agent that was launched in the background.
    #[derive(Default)]
    BackgroundRequests {
        #[default]
        Deny = "deny",
        Ask = "ask",
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub network: bool,
    pub writable: Vec<PathBuf>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeSettings {
    pub copy: Vec<String>,
    #[serde(deserialize_with = "parse::text")]
    pub setup: Option<String>,
    /// In a project with more files, worktrees are overlays on one copy, or else are used again.
    pub share_above: usize,
}

impl Default for WorktreeSettings {
    fn default() -> Self {
        Self { copy: Vec::new(), setup: None, share_above: 5000 }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Commands {
    #[serde(deserialize_with = "parse::text")]
    pub test: Option<String>,
    #[serde(deserialize_with = "parse::text")]
    pub build: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    #[serde(deserialize_with = "parse::url")]
    pub searxng: Option<String>,
    /// Exa's MCP server, where the address needs a key.
    #[serde(deserialize_with = "parse::url")]
    pub exa: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Screen {
    pub mouse: bool,
    /// Ring and send a desktop notification when something needs an absent user.
    pub notify: bool,
}

impl Default for Screen {
    fn default() -> Self {
        Self { mouse: true, notify: true }
    }
}

/// The command line's say, which goes over both settings files.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Flags {
    pub model: Option<String>,
    pub review: Option<ReviewPolicy>,
    pub mode: Option<Mode>,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub parallel: Option<u32>,
    pub max_cost_usd: Option<f64>,
    pub trust: bool,
    #[serde(default)]
    pub checks: Vec<String>,
}

impl Flags {
    /// Those that switch something in a session, which then keeps them.
    pub fn controls(&self) -> Vec<Control> {
        let controls = [
            self.model.clone().map(Control::Model),
            self.mode.map(Control::Mode),
            self.review.map(Control::Review),
            self.parallel.map(Control::Parallel),
            (!self.checks.is_empty()).then(|| Control::Checks(self.checks.clone())),
            self.max_cost_usd.map(|cost| Control::MaxCost(Some(cost))),
        ];
        controls.into_iter().flatten().collect()
    }
}
