//! Fills a catalog from the places where files are kept.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::finding::Notes;
use super::front_matter::{Document, truth};
use super::json::{self, Lines};
use super::origin::Plugin;
use super::other_tools::Switches;
use super::places::{self, Kind, Place};
use super::roster::{Named, Roster};
use super::{
    AgentType, Catalog, Origin, PipelineFile, Skill, hook_file, mcp_file, pipeline, unhonoured,
};
use crate::protocol::TrustItem;

const BUILT_IN: &[&str] = &[
    include_str!("../../assets/agents/explore.md"),
    include_str!("../../assets/agents/architect.md"),
    include_str!("../../assets/agents/plan.md"),
    include_str!("../../assets/agents/reviewer.md"),
    include_str!("../../assets/agents/security-reviewer.md"),
    include_str!("../../assets/agents/researcher.md"),
    include_str!("../../assets/agents/guide.md"),
    include_str!("../../assets/agents/task.md"),
    include_str!("../../assets/agents/tdd-guide.md"),
    include_str!("../../assets/agents/build-fixer.md"),
    include_str!("../../assets/agents/general.md"),
];

impl Catalog {
    pub(super) fn empty(places: &[Place], trusted: bool) -> Self {
        Self { trusted, switches: Switches::read(places), ..Self::default() }
    }

    /// Earlier places win a name. Plugins come last of all, so that they never hide anything.
    pub(super) fn add_all(&mut self, places: Vec<Place>) {
        let (plugins, others): (Vec<_>, _) =
            places.into_iter().partition(|it| matches!(it.kind, Kind::Plugins | Kind::Plugin));
        others.iter().for_each(|place| self.add(place));
        self.add_built_in();
        plugins.iter().for_each(|place| self.add(place));
    }

    fn add_built_in(&mut self) {
        for &(name, text) in pipeline::BUILT_IN {
            let (name, text) = (name.to_owned(), text.to_owned());
            self.enrol_pipeline(PipelineFile {
                name,
                source: Origin::default(),
                text,
                may_run: true,
            });
        }
        for text in BUILT_IN {
            let notes = &mut Notes { path: Path::new("built-in"), findings: &mut self.findings };
            let document = Document::parse(text, notes);
            if let Some(agent) =
                document.and_then(|it| AgentType::read(&it, Origin::default(), notes))
            {
                // A user's type of the same name replaces it.
                let _ = self.agents.add(agent);
            }
        }
    }

    fn add(&mut self, Place { kind, path, origin }: &Place) {
        let root = path;
        let paths = match kind {
            Kind::Agents | Kind::Commands => self.disk.files(path, "md"),
            Kind::Pipelines => self.disk.files(path, "toml"),
            Kind::Skills => self.disk.skills(path),
            Kind::Plugins => self.disk.children(path),
            Kind::Plugin | Kind::Hooks | Kind::Settings | Kind::Mcp => vec![path.clone()],
        };
        let (mut findings, mut namesakes) = (Vec::new(), std::collections::HashMap::new());
        paths.iter().for_each(|path| *namesakes.entry(path.file_name()).or_insert(0) += 1);
        for path in &paths {
            self.files.push(Place { kind: *kind, path: path.clone(), origin: origin.at(path) });
            let notes = &mut Notes { path, findings: &mut findings };
            match kind {
                Kind::Agents => self.add_agent(origin.at(path), notes),
                Kind::Skills => self.add_skill(origin.at(path), false, notes),
                Kind::Commands => {
                    let folders = path
                        .parent()
                        .and_then(|it| it.strip_prefix(root).ok())
                        .into_iter()
                        .flatten();
                    let folders = folders.map(|name| format!("{}:", name.display())).collect();
                    let has_twin = namesakes[&path.file_name()] > 1;
                    self.add_skill(Origin { folders, ..origin.at(path) }, has_twin, notes)
                }
                Kind::Pipelines => self.add_pipeline(origin.at(path), notes),
                Kind::Plugins | Kind::Plugin => self.add_plugin(path, origin),
                Kind::Hooks | Kind::Settings | Kind::Mcp => {
                    self.add_json(*kind, &origin.at(path), notes)
                }
            };
        }
        self.findings.append(&mut findings);
    }

    fn add_agent(&mut self, source: Origin, notes: &mut Notes) -> Option<()> {
        let document = Document::parse(&self.disk.read(notes)?, notes)?;
        let mut agent = AgentType::read(&document, source, notes)?;
        unhonoured::check_front_matter(&document, unhonoured::OF_AGENTS, notes);
        if !agent.hooks.is_empty() && self.are_hooks_off(&agent.source, notes) {
            let servers = std::mem::take(&mut agent.mcp_servers);
            agent.disarm();
            agent.mcp_servers = servers;
        }
        let runs_code = !agent.hooks.is_empty() || !agent.mcp_servers.is_empty();
        if runs_code && !self.may_run(&agent.source, excerpt(&document, &["hooks", "mcpservers"])) {
            agent.disarm();
        }
        enrol(&mut self.agents, agent, &document, notes)
    }

    fn add_skill(&mut self, source: Origin, has_twin: bool, notes: &mut Notes) -> Option<()> {
        let document = Document::parse(&self.disk.read(notes)?, notes)?;
        let mut skill = Skill::read(&document, source, notes)?;
        unhonoured::check_front_matter(&document, unhonoured::OF_SKILLS, notes);
        if has_twin || self.skills.has(&skill.name) {
            skill.name.insert_str(0, &skill.source.folders);
        }
        skill.runs_commands = !self.switches.no_skill_commands;
        if !skill.hooks.is_empty() && self.are_hooks_off(&skill.source, notes) {
            // What it approves may have relied on them.
            (skill.hooks, skill.allowed_tools) = Default::default();
        }
        let runs_code = !skill.hooks.is_empty() || !skill.allowed_tools.is_empty();
        if runs_code && !self.may_run(&skill.source, excerpt(&document, &["allowedtools", "hooks"]))
        {
            skill.hooks.clear();
            skill.allowed_tools.clear();
        }
        enrol(&mut self.skills, skill, &document, notes)
    }

    fn add_pipeline(&mut self, source: Origin, notes: &mut Notes) -> Option<()> {
        let text = self.disk.read(notes)?;
        let may_run = self.may_run(&source, text.clone());
        self.enrol_pipeline(PipelineFile { name: source.file_name(), source, text, may_run });
        Some(())
    }

    fn enrol_pipeline(&mut self, file: PipelineFile) {
        if !self.pipelines.iter().any(|known| known.name.eq_ignore_ascii_case(&file.name)) {
            self.pipelines.push(file);
        }
    }

    fn add_json(&mut self, kind: Kind, source: &Origin, notes: &mut Notes) -> Option<()> {
        let text = self.disk.read(notes)?;
        let (file, lines) = (json::parse(&text, kind != Kind::Mcp, notes)?, Lines::of_file(&text));
        match (kind, json::get(&file, "hooks")) {
            (Kind::Mcp, _) => self.add_servers(&file, &lines, source, notes),
            _ if source.plugin.is_some()
                && json::get(&file, "disableAllHooks").and_then(truth) == Some(true) => {}
            (Kind::Hooks, None) => self.add_hooks(&file, &lines, source, notes),
            _ => {
                hook_file::check_strays(&file, &lines, notes);
                for events in json::all(&file, "hooks") {
                    self.add_hooks(events, &lines.from("hooks"), source, notes);
                }
            }
        }
        Some(())
    }

    fn add_hooks(&mut self, events: &Value, lines: &Lines, source: &Origin, notes: &mut Notes) {
        let mut hooks = Vec::new();
        hook_file::read(events, lines, source, &mut hooks, notes);
        if !hooks.is_empty()
            && !self.are_hooks_off(source, notes)
            && self.may_run(source, format!("hooks: {events:#}"))
        {
            self.hooks.append(&mut hooks);
        }
    }

    fn are_hooks_off(&self, source: &Origin, notes: &mut Notes) -> bool {
        let are_off = self.switches.stops_hooks_of(source);
        if are_off {
            notes.warn(1, "skipped", "its hooks do not run, since `disableAllHooks` is set");
        }
        are_off
    }

    pub(super) fn add_servers(
        &mut self,
        file: &Value,
        lines: &Lines,
        source: &Origin,
        notes: &mut Notes,
    ) {
        let mut servers = mcp_file::read(file, lines, source, notes);
        let is_switchable = source.in_project && source.plugin.is_none();
        servers.retain(|it| !is_switchable || !self.switches.disabled_servers.contains(&it.name));
        if source.is_borrowed {
            // One by one, and without the values of their variables and headers, which may be secrets.
            servers.retain(|it| self.may_run(source, it.describe()));
        } else if servers.is_empty() || !self.may_run(source, format!("{file:#}")) {
            return;
        }
        for mut server in servers {
            if let Some(plugin) = &source.plugin {
                let long = format!("plugin_{}_{}", plugin.name, server.name);
                match source.is_borrowed {
                    true => server.name = long,
                    false => server.alias = Some(long),
                }
            }
            let is_taken =
                |name: &str| self.mcp_servers.iter().any(|it| it.name.eq_ignore_ascii_case(name));
            if is_taken(&server.name) {
                server.name = source.qualify(&server.name);
            }
            if !is_taken(&server.name) {
                self.mcp_servers.push(server);
            }
        }
    }

    fn add_plugin(&mut self, root: &Path, origin: &Origin) -> Option<()> {
        let path = root.join(".claude-plugin/plugin.json");
        let mut findings = Vec::new();
        let notes = &mut Notes { path: &path, findings: &mut findings };
        let text = self.disk.read(notes).unwrap_or_default();
        let manifest = json::parse(&text, false, notes).unwrap_or_default();
        let folder = root.file_name()?.to_string_lossy();
        let (known, data) = origin.plugin.as_ref().map(|it| (&*it.name, it.data.clone())).unzip();
        let name = json::get_str(&manifest, "name").or(known).unwrap_or(&folder).to_owned();
        unhonoured::check_keys(&manifest, unhonoured::MANIFEST, &Lines::of_file(&text), notes);
        unhonoured::check_plugin(root, notes);
        let origin = Origin {
            plugin: Some(Arc::new(Plugin { name, root: root.to_owned(), data: data.flatten() })),
            ..origin.clone()
        };

        let mut places = places::under(root, places::IN_PLUGIN, &origin);
        let keys = ["agents", "skills", "commands", "hooks", "mcpServers"];
        for (key, &(kind, _)) in keys.into_iter().zip(places::IN_PLUGIN) {
            let lines = Lines::of_file(&text).from(key);
            // The manifest names more places, or holds hooks and servers itself.
            for item in json::get(&manifest, key).map(json::items).unwrap_or_default() {
                match (item.as_str(), kind) {
                    (Some(more), _) => {
                        let path = root.join(more).components().collect::<std::path::PathBuf>();
                        if !places
                            .iter()
                            .any(|known| known.kind == kind && path.starts_with(&known.path))
                        {
                            places.push(Place { kind, path, origin: origin.clone() });
                        }
                    }
                    (None, Kind::Hooks) => {
                        self.add_hooks(
                            json::get(item, "hooks").unwrap_or(item),
                            &lines,
                            &origin.at(&path),
                            notes,
                        );
                    }
                    (None, Kind::Mcp) => self.add_servers(item, &lines, &origin.at(&path), notes),
                    (None, _) => notes.warn(
                        lines.first,
                        "bad-value",
                        format!("only paths count in `{key}`, so this entry has no effect"),
                    ),
                }
            }
        }
        self.findings.append(&mut findings);
        places.iter().for_each(|place| self.add(place));
        Some(())
    }

    /// Whether `text`, which runs code or approves calls, may take effect.
    fn may_run(&mut self, source: &Origin, text: String) -> bool {
        if source.is_borrowed {
            // What only approves calls is many words and matters least, so it is short and last.
            let approves =
                |text: &str| text.starts_with("allowed-tools") && !text.contains("\nhooks");
            let text = if approves(&text) {
                text.split_whitespace().collect::<Vec<_>>().join(" ")
            } else {
                text
            };
            let item = TrustItem { path: source.path.clone().unwrap_or_default(), text };
            let answer = self.consent.to(&item);
            self.borrowed_items.extend(answer.is_none().then_some(item));
            self.borrowed_items.sort_by_key(|it| approves(&it.text));
            return answer == Some(true);
        } else if source.in_project {
            self.trust_items.extend(source.path.clone().map(|path| TrustItem { path, text }));
        }
        self.trusted || !source.in_project
    }
}

/// What was understood of these keys, which is what the user is asked to trust.
fn excerpt(document: &Document, keys: &[&str]) -> String {
    let fields = document.fields.iter().filter(|field| keys.contains(&field.key.as_str()));
    let label = |key: &str| {
        key.replace("allowedtools", "allowed-tools").replace("mcpservers", "mcpServers")
    };
    fields
        .map(|field| format!("{}: {:#}", label(&field.key), field.value))
        .collect::<Vec<_>>()
        .join("\n")
}

fn enrol<T: Named>(
    roster: &mut Roster<T>,
    entry: T,
    document: &Document,
    notes: &mut Notes,
) -> Option<()> {
    let source = entry.source().clone();
    let first = roster.add(entry).err()?;
    // A project's file is meant to replace the user's, and a link to a file is no second one.
    let real = |source: &Origin| source.path.as_ref().and_then(|path| path.canonicalize().ok());
    if first.source().in_project == source.in_project && real(first.source()) != real(&source) {
        let message = format!(
            "`{}` is already defined in {}, so this file is not used; rename one",
            first.name(),
            first.source()
        );
        notes.warn(document.line_of("name"), "duplicate-name", message);
    }
    Some(())
}
