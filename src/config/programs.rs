//! The coding agents that Outrider runs over the Agent Client Protocol, and what is known of each.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Paths, Settings, nearest};
use crate::protocol::first_line;

/// `[acp.NAME]`. For a built-in agent, each absent key keeps its built-in value.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramSettings {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub writable: Vec<PathBuf>,
}

pub struct Program {
    pub name: String,
    /// With the command filled in.
    pub settings: ProgramSettings,
    pub known: &'static Known,
}

pub struct Known {
    pub name: &'static str,
    pub title: &'static str,
    command: &'static [&'static str],
    /// On npm.
    package: &'static str,
    /// What the user runs by hand, which is also how they sign in.
    pub own_command: &'static str,
    /// These switch its own subagents off, and have it ask. `{own}` is a private folder.
    pub env: &'static [(&'static str, &'static str)],
    /// Its folder, and the files of its login and the folders of its sessions and caches there.
    pub folder: Folder,
    pub login: &'static [&'static str],
    pub state: &'static [&'static str],
    /// A folder that it must write all over, and so gets a private one for. That has links to the
    /// user's files, but for those with one of these words in their names.
    pub stand_in: Option<(Folder, &'static str)>,
    /// What keeps a project's own hooks, plugins and servers from running through it.
    pub project_files: &'static [&'static str],
    pub distrust: &'static [(&'static str, &'static str)],
    pub modes: Modes,
    /// Whether a session's cost starts from nothing in each new process.
    pub forgets_cost: bool,
    /// Whether a turn's tokens include those of the process's earlier turns.
    pub sums_tokens: bool,
}

/// `$VARIABLE/inner`, or else `~/usual/inner`.
#[derive(Clone, Copy)]
pub struct Folder {
    pub variable: &'static str,
    usual: &'static str,
    pub inner: &'static str,
}

/// Its own modes, by what Outrider wants of it. An empty one is not set.
pub struct Modes {
    pub asking: &'static str,
    /// Where Outrider would ask nothing, and confines it.
    pub confined: &'static str,
}

const fn folder(variable: &'static str, usual: &'static str, inner: &'static str) -> Folder {
    Folder { variable, usual, inner }
}

const CODEX: Folder = folder("CODEX_HOME", ".codex", "");
const GEMINI: Folder = folder("GEMINI_CLI_HOME", "", ".gemini");
const QWEN: Folder = folder("QWEN_HOME", ".qwen", "");
const COPILOT: Folder = folder("COPILOT_HOME", ".copilot", "");
const ASKING: Modes = Modes { asking: "default", confined: "default" };

const UNKNOWN: Known = Known {
    name: "",
    title: "",
    command: &[],
    package: "",
    own_command: "",
    env: &[],
    folder: folder("", "", ""),
    login: &[],
    state: &[],
    stand_in: None,
    project_files: &[],
    distrust: &[],
    modes: Modes { asking: "", confined: "" },
    forgets_cost: false,
    sums_tokens: false,
};

pub const KNOWN_PROGRAMS: &[Known] = &[
    Known {
        name: "claude",
        title: "Claude Code",
        command: &["claude-agent-acp"],
        package: "@agentclientprotocol/claude-agent-acp",
        own_command: "claude",
        folder: folder("CLAUDE_CONFIG_DIR", ".claude", ""),
        login: &[".credentials.json"],
        state: &["projects", "tasks", "todos"],
        modes: ASKING,
        forgets_cost: true,
        ..UNKNOWN
    },
    Known {
        name: "codex",
        title: "Codex",
        command: &["codex-acp"],
        package: "@agentclientprotocol/codex-acp",
        own_command: "codex",
        env: &[("CODEX_CONFIG", r#"{"agents":{"enabled":false}}"#), ("NO_BROWSER", "1")],
        folder: CODEX,
        login: &["auth.json"],
        stand_in: Some((
            CODEX,
            "sqlite session history log tmp cache lock snapshot installation_id version daemon control",
        )),
        project_files: &[".codex"],
        // Its own sandbox would only keep it from reporting the commands that fail there.
        modes: Modes { asking: "read-only", confined: "agent-full-access" },
        ..UNKNOWN
    },
    Known {
        name: "opencode",
        title: "opencode",
        command: &["opencode", "acp"],
        package: "opencode-ai",
        own_command: "opencode",
        env: &[
            (
                "OPENCODE_PERMISSION",
                r#"{"task":"deny","bash":"ask","edit":"ask","webfetch":"ask"}"#,
            ),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("XDG_STATE_HOME", "{own}"),
        ],
        folder: folder("XDG_DATA_HOME", ".local/share", "opencode"),
        login: &["auth.json"],
        state: &[""],
        // It keeps plugins and programs there.
        stand_in: Some((folder("XDG_CACHE_HOME", ".cache", "opencode"), "")),
        distrust: &[("OPENCODE_DISABLE_PROJECT_CONFIG", "1")],
        ..UNKNOWN
    },
    Known {
        name: "gemini",
        title: "Gemini CLI",
        command: &["gemini", "--acp"],
        package: "@google/gemini-cli",
        own_command: "gemini",
        env: &[("NO_BROWSER", "true")],
        folder: GEMINI,
        login: &["oauth_creds.json"],
        stand_in: Some((GEMINI, "tmp history projects state installation_id")),
        project_files: &[".gemini"],
        modes: ASKING,
        ..UNKNOWN
    },
    Known {
        name: "qwen",
        title: "Qwen Code",
        command: &["qwen", "--acp", "--exclude-tools", "agent"],
        package: "@qwen-code/qwen-code",
        own_command: "qwen",
        folder: QWEN,
        login: &["oauth_creds.json"],
        stand_in: Some((QWEN, "tmp debug projects todos history usage lock installation_id")),
        project_files: &[".qwen"],
        modes: ASKING,
        ..UNKNOWN
    },
    Known {
        name: "copilot",
        title: "Copilot CLI",
        command: &["copilot", "--acp", "--no-auto-update", "--excluded-tools", "task"],
        package: "@github/copilot",
        own_command: "copilot",
        // It unpacks itself there.
        env: &[("XDG_CACHE_HOME", "{own}")],
        folder: COPILOT,
        stand_in: Some((COPILOT, "session log history lock")),
        project_files: &[".github/hooks", ".github/extensions"],
        sums_tokens: true,
        ..UNKNOWN
    },
];

impl Folder {
    /// The user's. `env` is that of the program's settings.
    pub fn find(&self, env: &BTreeMap<String, String>, paths: &Paths) -> Option<PathBuf> {
        let named = env.get(self.variable).map(PathBuf::from);
        let named = named.or_else(|| std::env::var_os(self.variable).map(PathBuf::from));
        let usual = || Some(paths.home.as_ref()?.join(self.usual));
        let base = named.filter(|it| it.is_absolute()).or_else(usual)?;
        (!self.variable.is_empty()).then(|| base.join(self.inner).components().collect())
    }
}

impl Program {
    /// The built-in ones, then the user's own.
    pub fn all(settings: &Settings) -> Vec<Self> {
        let known = |name: &str| KNOWN_PROGRAMS.iter().find(|it| it.name == name);
        let own = settings.acp.keys().map(String::as_str).filter(|name| known(name).is_none());
        let program = |name: &str| {
            let known = known(name).unwrap_or(&UNKNOWN);
            let mut settings = settings.acp.get(name).cloned().unwrap_or_default();
            if settings.command.is_empty() {
                settings.command = known.command.iter().map(|word| (*word).to_owned()).collect();
            }
            Self { name: name.to_owned(), settings, known }
        };
        KNOWN_PROGRAMS.iter().map(|it| it.name).chain(own).map(program).collect()
    }

    pub fn named(name: &str, settings: &Settings) -> Result<Self, String> {
        let mut all = Self::all(settings);
        let found = all.iter().position(|it| it.name.eq_ignore_ascii_case(name));
        let program = found.map(|at| all.swap_remove(at)).ok_or_else(|| {
            let (name, names) = (first_line(name, 80), all.iter().map(|it| it.name.as_str()));
            match nearest(&name, names.clone()) {
                Some(near) => format!("there is no agent `acp/{name}`; did you mean `acp/{near}`?"),
                None => format!(
                    "there is no agent `acp/{name}`; add [acp.{name}] to config.toml, or use one of {}",
                    names.collect::<Vec<_>>().join(", ")
                ),
            }
        })?;
        match program.settings.command.is_empty() {
            true => Err(format!("[acp.{name}] needs a `command`, such as [\"{name}\", \"--acp\"]")),
            false => Ok(program),
        }
    }

    pub fn title(&self) -> &str {
        if self.known.title.is_empty() { &self.name } else { self.known.title }
    }

    pub fn how_to_install(&self) -> String {
        match self.known.package {
            "" => format!("mend `command` under [acp.{}] in config.toml", self.name),
            package => format!("`npm install -g {package}` installs it"),
        }
    }
}
