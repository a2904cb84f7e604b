//! Agent types, skills, plugins, hooks and MCP servers, read from files.
//!
//! Loading never fails: what cannot be read is left out, with a [`Finding`] that says why, and a
//! mistake in a file only ever takes rights away.

mod agent;
mod disk;
mod fields;
mod finding;
mod front_matter;
mod guards;
mod hook_file;
mod hook_handler;
mod hook_matcher;
mod instructions;
mod json;
mod lint;
mod loader;
mod mcp_file;
mod mentions;
mod origin;
mod other_tools;
mod pipeline;
mod places;
mod roster;
mod skill;
mod skill_body;
pub mod template;
#[cfg(test)]
mod tests;
mod tool_names;
mod tool_set;
mod unhonoured;

use std::sync::Arc;

pub use agent::AgentType;
pub use finding::{Finding, Severity};
pub use hook_file::{Hook, HookEvent, HookLevel};
pub use instructions::Instruction;
pub use lint::lint;
pub use mcp_file::{McpServer, OAuthClient, Transport};
pub use origin::Origin;
pub use pipeline::{PipelineFile, items};
pub use skill::Skill;
pub use skill_body::words;
pub use tool_names::{mcp_safe, other_names, own_tools, tool_of};

use crate::config::{self, Consent, Paths};
use crate::policy::AGENT_ALIASES;
use crate::protocol::TrustItem;
use roster::{Named, Roster};

/// What may take effect besides the user's own files and what they have said yes to.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Trusted {
    Nothing,
    Project,
    /// Also all that is installed for other tools.
    Everything,
}

#[derive(Debug, Default)]
pub struct Catalog {
    agents: Roster<AgentType>,
    skills: Roster<Skill>,
    /// The global ones and the plugins'.
    pub hooks: Vec<Hook>,
    pub mcp_servers: Vec<McpServer>,
    pub pipelines: Vec<PipelineFile>,
    pub findings: Vec<Finding>,
    /// The parts of the project's files that take effect only once it is trusted.
    pub trust_items: Vec<TrustItem>,
    /// The hooks and servers that were installed for another tool, and wait for the user's yes.
    pub borrowed_items: Vec<TrustItem>,
    pub instructions: Vec<Instruction>,
    trusted: bool,
    consent: Consent,
    switches: other_tools::Switches,
    /// Every file that was looked for, whether or not it is in use.
    files: Vec<places::Place>,
    disk: disk::Disk,
}

impl Catalog {
    /// Blocks. Unless `trusted`, the project's hooks, MCP servers and `allowed-tools` are left out.
    pub fn load(paths: &Paths, trusted: Trusted) -> Self {
        let mut places = places::of_project(paths);
        places.extend(places::of_user(paths));
        let consent = if trusted == Trusted::Everything {
            Consent::to_everything()
        } else {
            Consent::read(paths)
        };
        let mut catalog = Self { consent, ..Self::empty(&places, trusted >= Trusted::Project) };
        let borrowed = catalog.read_other_tools(paths);
        places.extend(catalog.installed_plugins(paths));
        catalog.add_all(places);
        borrowed.into_iter().for_each(|servers| catalog.add_borrowed(servers));
        catalog.read_instructions(paths);
        catalog.check_claude_settings();
        catalog
    }

    /// Whether a file was added, changed or removed since loading. It costs one `stat` for each.
    pub fn is_stale(&self) -> bool {
        self.disk.has_changed()
    }

    /// Anywhere: in the settings, a type or a skill.
    pub fn has_hooks(&self) -> bool {
        let of_types = self.agents().iter().flat_map(|it| &it.hooks);
        let of_skills = self.skills().iter().flat_map(|it| &it.hooks);
        self.hooks.iter().chain(of_types).chain(of_skills).next().is_some()
    }

    /// The error lists the valid types, nearest first.
    pub fn agent(&self, name: &str) -> Result<Arc<AgentType>, String> {
        let alias = AGENT_ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name.trim()));
        let found = self.agents.get(name).or_else(|| self.agents.get(alias?.1));
        found.cloned().ok_or_else(|| self.agents.unknown(name, |_| true))
    }

    pub fn agents(&self) -> &[Arc<AgentType>] {
        self.agents.all()
    }

    /// A line for each built-in type, then the user's own within `max_bytes`.
    pub fn describe_agents(&self, max_bytes: usize) -> String {
        let all = self.agents().iter().map(Arc::as_ref);
        let (built_in, own): (Vec<_>, Vec<_>) = all.partition(|agent| agent.source.path.is_none());
        let search = "To search them all, give keywords as `subagent_type`: the error lists the best matches.";
        let text = roster::describe(&built_in, usize::MAX, "")
            + &roster::describe(&own, max_bytes, search);
        text.trim_end().to_owned()
    }

    pub fn skill(&self, name: &str) -> Result<Arc<Skill>, String> {
        let found = self.skills.get(name).cloned();
        found.ok_or_else(|| self.skills.unknown(name, |skill| skill.for_models))
    }

    pub fn skills(&self) -> &[Arc<Skill>] {
        self.skills.all()
    }

    /// The skills that a model may use, within `max_bytes`; empty if there are none.
    pub fn describe_skills(&self, max_bytes: usize) -> String {
        let skills: Vec<_> =
            self.skills().iter().map(Arc::as_ref).filter(|it| it.for_models).collect();
        let search =
            "To search them all, give keywords as `name`: the error lists the best matches.";
        roster::describe(&skills, max_bytes, search).trim_end().to_owned()
    }

    /// The types and skills that `old` lacked, as news for a model; empty if there are none.
    pub fn describe_additions(&self, old: &Self, with_skills: bool) -> String {
        const MAX_BYTES: usize = 1500;
        let agents = self.agents().iter().map(Arc::as_ref);
        let agents: Vec<_> = agents.filter(|it| old.agents.get(&it.name).is_none()).collect();
        let skills =
            self.skills().iter().map(Arc::as_ref).filter(|it| with_skills && it.for_models);
        let skills: Vec<_> = skills.filter(|it| old.skills.get(&it.name).is_none()).collect();
        let lists = [
            ("New subagent types", roster::describe(&agents, MAX_BYTES, "")),
            ("New skills", roster::describe(&skills, MAX_BYTES, "")),
        ];
        let lists = lists.iter().filter(|(_, list)| !list.is_empty());
        lists.map(|(title, list)| format!("{title}:\n{list}")).collect()
    }
}

/// Whether the user has trusted the project's files as they are now. Blocks.
pub fn remembered_trust(paths: &Paths) -> Trusted {
    let items =
        [config::trust_items(paths), Catalog::load(paths, Trusted::Project).trust_items].concat();
    if config::is_trusted(paths, &items) { Trusted::Project } else { Trusted::Nothing }
}
