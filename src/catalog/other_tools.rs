//! What the user has set up in Claude Code and Codex beyond their agents and skills: switches,
//! installed plugins and MCP servers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::finding::Notes;
use super::front_matter::truth;
use super::json::{self, Lines, get, items};
use super::origin::Plugin;
use super::places::{Kind, Place};
use super::{Catalog, Origin};
use crate::config::{Paths, parse_json, read_text};
use crate::protocol::{first_line, listed};

/// Claude Code keeps its history of every project there too.
const LARGEST_STATE: u64 = 256 << 20;
/// Those of Codex's settings that tell its model something.
const CODEX_INSTRUCTIONS: [&str; 4] = [
    "developer_instructions",
    "model_instructions_file",
    "project_doc_fallback_filenames",
    "hooks",
];

/// The settings that hold across files.
#[derive(Debug, Default)]
pub struct Switches {
    /// A project's stops only the project's hooks.
    no_hooks: bool,
    no_project_hooks: bool,
    pub no_skill_commands: bool,
    /// Of the project's `.mcp.json`.
    pub disabled_servers: Vec<String>,
    plugins: BTreeMap<String, bool>,
    /// Those that only the project switches off. Their hooks are the user's, and go on.
    plugins_for_hooks: Vec<String>,
}

fn names(list: Option<&Value>) -> impl Iterator<Item = String> {
    list.into_iter().flat_map(items).filter_map(|name| Some(name.as_str()?.to_owned()))
}

impl Switches {
    /// The loader reports the files that cannot be read.
    pub fn read(places: &[Place]) -> Self {
        let mut switches = Self::default();
        let mut files: Vec<_> =
            places.iter().filter(|it| matches!(it.kind, Kind::Settings | Kind::Hooks)).collect();
        files.sort_by_key(|place| place.origin.in_project);
        for Place { path, origin, .. } in files {
            let file = parse_json(&read_text(path).unwrap_or_default()).unwrap_or_default();
            let is_on = |key| get(&file, key).and_then(truth) == Some(true);
            switches.no_hooks |= is_on("disableAllHooks") && !origin.in_project;
            switches.no_project_hooks |= is_on("disableAllHooks");
            switches.no_skill_commands |= is_on("disableSkillShellExecution");
            switches.disabled_servers.extend(names(get(&file, "disabledMcpjsonServers")));
            for (id, value) in
                get(&file, "enabledPlugins").and_then(Value::as_object).into_iter().flatten()
            {
                let is_enabled = truth(value) != Some(false);
                if switches.plugins.insert(id.clone(), is_enabled) == Some(true)
                    && !is_enabled
                    && origin.in_project
                {
                    switches.plugins_for_hooks.push(id.clone());
                }
            }
        }
        switches
    }

    pub fn stops_hooks_of(&self, source: &Origin) -> bool {
        self.no_hooks || self.no_project_hooks && source.in_project
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeState {
    mcp_servers: Map<String, Value>,
    disabled_mcpjson_servers: Vec<String>,
    disabled_mcp_servers: Vec<String>,
    projects: BTreeMap<PathBuf, ClaudeState>,
}

/// The servers of one of their files.
pub struct Borrowed(PathBuf, Map<String, Value>);

impl Catalog {
    /// Before the project's files, since it may switch their servers off.
    pub(super) fn read_other_tools(&mut self, paths: &Paths) -> Vec<Borrowed> {
        let Some(home) = &paths.home else { return Vec::new() };
        let (claude, codex) = (home.join(".claude.json"), home.join(".codex/config.toml"));
        let mut state = claude_state(&mut Notes { path: &claude, findings: &mut self.findings })
            .unwrap_or_default();
        for here in
            [&paths.project, &paths.cwd].map(|it| state.projects.remove(it)).into_iter().flatten()
        {
            state.mcp_servers.extend(here.mcp_servers);
            state.mcp_servers.retain(|name, _| !here.disabled_mcp_servers.contains(name));
            self.switches.disabled_servers.extend(here.disabled_mcpjson_servers);
        }
        let notes = &mut Notes { path: &codex, findings: &mut self.findings };
        let of_codex =
            self.disk.read(notes).and_then(|text| codex_servers(&text, notes)).unwrap_or_default();
        vec![Borrowed(claude, state.mcp_servers), Borrowed(codex, of_codex)]
    }

    pub(super) fn add_borrowed(&mut self, Borrowed(path, mut servers): Borrowed) {
        let is_outrider = |server: &Value| {
            server["command"].as_str().is_some_and(|it| Path::new(it).ends_with("outrider"))
        };
        servers.retain(|_, server| !is_outrider(server));
        let (source, mut findings) =
            (Origin { is_borrowed: true, ..Origin::default() }.at(&path), Vec::new());
        self.add_servers(
            &json!({"mcpServers": servers}),
            &Lines::of_file(""),
            &source,
            &mut Notes { path: &path, findings: &mut findings },
        );
        self.findings.append(&mut findings);
    }

    /// Those that are installed for Claude Code and enabled here.
    pub(super) fn installed_plugins(&mut self, paths: &Paths) -> Vec<Place> {
        let Some(folder) = paths.home.as_ref().map(|home| home.join(".claude/plugins")) else {
            return Vec::new();
        };
        let path = folder.join("installed_plugins.json");
        let notes = &mut Notes { path: &path, findings: &mut self.findings };
        let file = self
            .disk
            .read(notes)
            .and_then(|text| json::parse(&text, false, notes))
            .unwrap_or_default();
        let (mut places, mut missing) = (Vec::new(), Vec::new());
        for (id, is_enabled) in &self.switches.plugins {
            let is_here =
                |it: &&Value| it["projectPath"].as_str().is_none_or(|it| paths.cwd.starts_with(it));
            let root = items(&file["plugins"][id])
                .iter()
                .rfind(is_here)
                .and_then(|it| it["installPath"].as_str());
            let Some(root) = root.map(PathBuf::from).filter(|it| it.is_dir()) else {
                missing.extend(is_enabled.then(|| first_line(id, 60)));
                continue;
            };
            let (name, data) = (
                id.split('@').next().unwrap_or(id).to_owned(),
                id.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"),
            );
            let plugin =
                Plugin { name, root: root.clone(), data: Some(folder.join("data").join(data)) };
            let origin =
                Origin { plugin: Some(Arc::new(plugin)), is_borrowed: true, ..Origin::default() };
            if *is_enabled {
                places.push(Place { kind: Kind::Plugin, path: root, origin });
            } else if self.switches.plugins_for_hooks.contains(id) {
                places.push(Place {
                    kind: Kind::Hooks,
                    path: root.join("hooks/hooks.json"),
                    origin,
                });
            }
        }
        if !missing.is_empty() {
            let message = format!(
                "these plugins are enabled but not installed: {}; install them in Claude Code",
                listed(missing.iter())
            );
            notes.warn(1, "skipped", message);
        }
        places
    }
}

fn claude_state(notes: &mut Notes) -> Option<ClaudeState> {
    let file = notes.path.metadata().ok()?;
    let read = || {
        anyhow::ensure!(
            file.is_file() && file.len() <= LARGEST_STATE,
            "it is no file of up to {} MiB",
            LARGEST_STATE >> 20
        );
        let text = crate::config::decode(std::fs::read(notes.path)?);
        Ok(serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text })?)
    };
    read()
        .map_err(|error| {
            notes.error(1, "unreadable", format!("its MCP servers are skipped: {error}"))
        })
        .ok()
}

/// In the form of a `.mcp.json`.
fn codex_servers(text: &str, notes: &mut Notes) -> Option<Map<String, Value>> {
    let skipped = |error: toml::de::Error| {
        notes.error(
            1,
            "syntax",
            format!("its MCP servers are skipped: {}", first_line(error.message(), 100)),
        )
    };
    let mut file: Value = toml::from_str(text).map_err(skipped).ok()?;
    for key in CODEX_INSTRUCTIONS.iter().filter(|key| file.get(key).is_some()) {
        notes.warn(
            Lines::of_file(text).from(key).first,
            "unknown-key",
            format!("`{key}` has no effect in Outrider"),
        );
    }
    let mut servers = std::mem::take(file.get_mut("mcp_servers")?.as_object_mut()?);
    for server in servers.values_mut().filter_map(Value::as_object_mut) {
        let mut take = |key| server.remove(key).unwrap_or_default();
        let mut headers = take("http_headers").as_object().cloned().unwrap_or_default();
        for (header, name) in take("env_http_headers").as_object().into_iter().flatten() {
            headers.insert(
                header.clone(),
                format!("${{{}:-}}", name.as_str().unwrap_or_default()).into(),
            );
        }
        headers.extend(
            take("bearer_token_env_var")
                .as_str()
                .map(|name| ("Authorization".into(), format!("Bearer ${{{name}}}").into())),
        );
        // A server inherits them all anyway.
        take("env_vars");
        server.insert("headers".into(), headers.into());
    }
    Some(servers)
}
