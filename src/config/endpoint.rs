//! Where each provider is and how to be let in: the built-in table, settings, variables and keys.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};

use super::parse::check_url;
use super::{
    Api, Auth, Paths, ProviderSettings, Settings, fill_variables, parse_toml, read_optional,
};

pub struct BuiltIn {
    pub name: &'static str,
    /// As its maker writes it.
    pub title: &'static str,
    pub api: Api,
    /// Empty for a cloud, whose address is made of the user's variables.
    pub base_url: &'static str,
    pub url_variable: Option<&'static str>,
    /// Empty for a server that runs on the user's machine.
    pub key_variables: &'static [&'static str],
    /// The default, the fast and the smart model.
    pub models: Option<[&'static str; 3]>,
}

const fn hosted(
    name: &'static str,
    title: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
    models: [&'static str; 3],
) -> BuiltIn {
    BuiltIn { key_variables, models: Some(models), ..local(name, title, base_url) }
}

const fn cloud(
    name: &'static str,
    title: &'static str,
    url_variable: &'static str,
    key_variables: &'static [&'static str],
    models: [&'static str; 3],
) -> BuiltIn {
    BuiltIn {
        api: Api::Anthropic,
        url_variable: Some(url_variable),
        ..hosted(name, title, "", key_variables, models)
    }
}

const fn local(name: &'static str, title: &'static str, base_url: &'static str) -> BuiltIn {
    let (url_variable, models) = (None, None);
    BuiltIn { name, title, api: Api::Chat, base_url, url_variable, key_variables: &[], models }
}

const CLAUDES: [&str; 3] = ["claude-sonnet-5-5", "claude-haiku-5-5", "claude-opus-5-5"];

/// With no `model` set, the first of these that has a key is used.
#[rustfmt::skip]
pub const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        api: Api::Anthropic,
        url_variable: Some("ANTHROPIC_BASE_URL"),
        ..hosted("anthropic", "Anthropic", "https://api.anthropic.com",
            &["ANTHROPIC_API_KEY", BEARER_VARIABLE], CLAUDES)
    },
    BuiltIn {
        api: Api::Responses,
        url_variable: Some("OPENAI_BASE_URL"),
        ..hosted("openai", "OpenAI", "https://api.openai.com/v1", &["OPENAI_API_KEY"],
            ["gpt-6.2-sol", "gpt-6-luna", "gpt-6.2-astra"])
    },
    hosted("openrouter", "OpenRouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"],
        ["anthropic/claude-sonnet-5.5", "anthropic/claude-haiku-5.5", "anthropic/claude-opus-5.5"]),
    hosted("deepseek", "DeepSeek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"],
        ["deepseek-v4-pro", "deepseek-flash", "deepseek-v4-pro"]),
    hosted("groq", "Groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"],
        ["openai/gpt-oss-120b", "openai/gpt-oss-20b", "openai/gpt-oss-120b"]),
    hosted("mistral", "Mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"],
        ["mistral-medium-latest", "mistral-small-latest", "mistral-medium-latest"]),
    hosted("xai", "xAI", "https://api.x.ai/v1", &["XAI_API_KEY"], ["grok-4.3"; 3]),
    hosted("gemini", "Gemini", "https://generativelanguage.googleapis.com/v1beta/openai",
        &["GEMINI_API_KEY"], ["gemini-pro-latest", "gemini-flash-latest", "gemini-pro-latest"]),
    cloud("bedrock", "Amazon Bedrock", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", &["AWS_BEARER_TOKEN_BEDROCK"],
        ["anthropic.claude-sonnet-5-5", "anthropic.claude-haiku-5-5", "anthropic.claude-opus-5-5"]),
    cloud("vertex", "Google Vertex AI", "ANTHROPIC_VERTEX_BASE_URL", &["CLOUDSDK_AUTH_ACCESS_TOKEN"], CLAUDES),
    cloud("azure", "Microsoft Foundry", "ANTHROPIC_FOUNDRY_BASE_URL", &["ANTHROPIC_FOUNDRY_API_KEY"], CLAUDES),
    local("ollama", "Ollama", "http://localhost:11434/v1"),
    local("llamacpp", "llama.cpp", "http://localhost:8080/v1"),
    local("vllm", "vLLM", "http://localhost:8000/v1"),
    local("lmstudio", "LM Studio", "http://localhost:1234/v1"),
];

/// Its value goes in `Authorization`, where Anthropic's other keys go in `x-api-key`.
const BEARER_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";
/// Lines of `Name: value`, for the built-in providers that speak Anthropic's dialect.
const HEADERS_VARIABLE: &str = "ANTHROPIC_CUSTOM_HEADERS";
const VERTEX_PROJECT: &str = "ANTHROPIC_VERTEX_PROJECT_ID";
const VERTEX_KEY_COMMAND: &str = "gcloud auth print-access-token";

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One provider, with everything about it settled.
pub struct Endpoint {
    pub name: String,
    pub built_in: Option<&'static BuiltIn>,
    pub api: Api,
    /// An error says which variable is wrong, and matters only once the provider is used.
    pub base_url: Result<String, String>,
    pub credential: Credential,
    pub auth: Auth,
    /// An error matters only once the provider is used.
    pub headers: Result<BTreeMap<String, String>, String>,
    pub settings: ProviderSettings,
}

impl Endpoint {
    /// One that needs no key.
    pub fn open(name: &str, base_url: String, settings: ProviderSettings) -> Self {
        Self {
            name: name.to_owned(),
            built_in: None,
            api: Api::Chat,
            base_url: Ok(base_url),
            credential: Credential::NotNeeded,
            auth: Auth::Bearer,
            headers: Ok(BTreeMap::new()),
            settings,
        }
    }

    pub fn has_key(&self) -> bool {
        matches!(self.credential, Credential::Key { .. } | Credential::Command(_))
    }
}

/// Not `Debug`, so that a key cannot end up in a message.
pub enum Credential {
    NotNeeded,
    /// With what the user can do about it.
    Missing(String),
    Key {
        secret: String,
        /// The variable or the file that it came from.
        source: String,
    },
    /// It prints the key.
    Command(String),
}

/// Every provider: the built-in ones in their order, then the user's.
pub fn endpoints(settings: &Settings, paths: &Paths) -> Result<Vec<Endpoint>> {
    endpoints_in(settings, paths, &|name| std::env::var(name).ok())
}

pub fn endpoints_in(
    settings: &Settings,
    paths: &Paths,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Endpoint>> {
    let variable = |name: &str| {
        environment(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    };
    let keys_file = paths.keys();
    let keys: BTreeMap<String, String> =
        parse_toml(&keys_file, &read_optional(&keys_file)?.unwrap_or_default())?;
    let unset = ProviderSettings::default();
    let built_in = |name: &str| BUILT_IN.iter().find(|it| it.name == name);
    let own = settings.providers.keys().map(String::as_str).filter(|it| built_in(it).is_none());

    let endpoint = |name: &str| {
        let (built_in, own) = (built_in(name), settings.providers.get(name).unwrap_or(&unset));
        if name.is_empty() || name.contains('/') {
            return Err(anyhow!("rename [providers.\"{name}\"]: a provider's name has no `/`"));
        }
        let from_variable = built_in.and_then(|it| it.url_variable).and_then(|name| {
            Some(check_url(&variable(name)?).map_err(|cause| format!("{name}: {cause}")))
        });
        let moved = own.base_url.clone().map(Ok).or(from_variable);
        let variables = match &own.api_key_env {
            Some(name) => vec![name.as_str()],
            None => built_in.map(|it| it.key_variables.to_vec()).unwrap_or_default(),
        };
        let key = variables.iter().find_map(|name| Some((variable(name)?, (*name).to_owned())));
        let key = key.or_else(|| {
            let stored = keys.get(name).map(|key| key.trim()).filter(|key| !key.is_empty())?;
            Some((stored.to_owned(), keys_file.display().to_string()))
        });
        let usual_command =
            (name == "vertex" && key.is_none() && variable(VERTEX_PROJECT).is_some())
                .then(|| VERTEX_KEY_COMMAND.to_owned());
        let credential = match (key, variables.first()) {
            _ if let Some(command) = own.api_key_command.clone().or(usual_command) => {
                Credential::Command(command)
            }
            (Some((secret, source)), _) if !is_key(&secret) => Credential::Missing(format!(
                "the key in {source} has spaces or characters that no key has; copy it again"
            )),
            (Some((secret, source)), _) => Credential::Key { secret, source },
            // A gateway that stands in for a hosted provider may need no key.
            (None, Some(variable)) if moved.is_none() || own.api_key_env.is_some() => {
                Credential::Missing(format!(
                    "there is no key for {name}; set {variable}, or add {name} = \"KEY\" to {}",
                    keys_file.display()
                ))
            }
            (None, _) => Credential::NotNeeded,
        };
        let base_url = built_in.map(|it| address(it, moved.clone(), &variable)).or(moved);
        let api = own.api.or(built_in.map(|it| it.api)).unwrap_or(Api::Chat);
        let usual_auth = match (name, &credential) {
            ("bedrock" | "vertex", _) | ("azure", Credential::Command(_)) => Auth::Bearer,
            (_, Credential::Key { source, .. }) if source == BEARER_VARIABLE => Auth::Bearer,
            _ if api == Api::Anthropic => Auth::ApiKey,
            _ => Auth::Bearer,
        };
        let custom = variable(HEADERS_VARIABLE)
            .filter(|_| built_in.is_some_and(|it| it.api == Api::Anthropic));
        Ok(Endpoint {
            name: name.to_owned(),
            built_in,
            api,
            base_url: base_url.with_context(|| {
                let names: Vec<_> = BUILT_IN.iter().map(|it| it.name).collect();
                let names = names.join(", ");
                format!("[providers.{name}] in config.toml needs a base_url; built in are {names}")
            })?,
            credential,
            auth: own.auth.unwrap_or(usual_auth),
            headers: headers(&custom.unwrap_or_default(), own, &variable)
                .map_err(|cause| format!("the headers of {name} cannot be sent: {cause}")),
            settings: own.clone(),
        })
    };
    BUILT_IN.iter().map(|it| it.name).chain(own).map(endpoint).collect()
}

fn address(
    provider: &BuiltIn,
    moved: Option<Result<String, String>>,
    variable: Variables,
) -> Result<String, String> {
    let word = |names: &[&str]| {
        let is_word = |it: &String| {
            it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
        };
        let found = names.iter().find_map(|name| variable(name)).filter(is_word);
        found.ok_or_else(|| format!("{} needs {}; set it to one word", provider.name, names[0]))
    };
    Ok(match (provider.name, moved.transpose()?) {
        ("vertex", moved) => {
            let region = word(&["CLOUD_ML_REGION"]).unwrap_or_else(|_| "global".into());
            let root = moved.unwrap_or_else(|| match &*region {
                "global" => "https://aiplatform.googleapis.com/v1".into(),
                "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com/v1"),
                _ => format!("https://{region}-aiplatform.googleapis.com/v1"),
            });
            let (root, project) = (root.trim_end_matches('/'), word(&[VERTEX_PROJECT])?);
            format!("{root}/projects/{project}/locations/{region}/publishers/anthropic")
        }
        (_, Some(moved)) => moved,
        ("bedrock", _) => format!(
            "https://bedrock-mantle.{}.api.aws/anthropic",
            word(&["AWS_REGION", "AWS_DEFAULT_REGION"])?
        ),
        ("azure", _) => format!(
            "https://{}.services.ai.azure.com/anthropic",
            word(&["ANTHROPIC_FOUNDRY_RESOURCE"])?
        ),
        _ => provider.base_url.to_owned(),
    })
}

/// By their names in lower case. Those of the settings go over those of the variable.
fn headers(
    custom: &str,
    own: &ProviderSettings,
    variable: Variables,
) -> Result<BTreeMap<String, String>, String> {
    let mut headers = BTreeMap::new();
    for line in custom.lines().filter(|line| !line.trim().is_empty()) {
        let pair = line.split_once(':');
        let (name, value) =
            pair.ok_or(format!("each line of {HEADERS_VARIABLE} must be `Name: value`"))?;
        headers.insert(name.trim().to_lowercase(), value.trim().to_owned());
    }
    for (name, value) in &own.headers {
        headers.insert(name.trim().to_lowercase(), fill_variables(value.trim(), variable)?);
    }
    let is_name =
        |name: &str| is_key(name) && !name.contains(|c| "\"(),/:;<=>?@[\\]{}".contains(c));
    match headers.iter().find(|(name, value)| !is_name(name) || value.contains(char::is_control)) {
        Some((name, _)) => Err(format!("take the spaces, signs and line breaks out of `{name}`")),
        None => Ok(headers),
    }
}

pub fn is_key(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// The model to use when none is set: the default of a provider with a key.
pub(super) fn first_model(endpoints: &[Endpoint]) -> Option<String> {
    let mut keyed = endpoints.iter().filter(|it| it.has_key());
    keyed.find_map(|it| Some(format!("{}/{}", it.name, it.built_in?.models?[0])))
}

impl Settings {
    /// Every variable that may hold a provider's key. No command inherits them.
    pub fn key_variables(&self) -> Vec<String> {
        let usual = BUILT_IN
            .iter()
            .flat_map(|it| it.key_variables)
            .chain([&HEADERS_VARIABLE])
            .map(|name| (*name).to_owned());
        usual.chain(self.providers.values().filter_map(|it| it.api_key_env.clone())).collect()
    }
}
