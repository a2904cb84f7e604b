//! Where users keep their files.

use std::path::{Path, PathBuf};

use super::Origin;
use crate::config::Paths;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Agents,
    Skills,
    /// Skills as single files.
    Commands,
    /// A file of hooks alone.
    Hooks,
    /// Claude Code's settings, which may hold hooks.
    Settings,
    Mcp,
    Pipelines,
    Plugin,
    /// A folder of plugins.
    Plugins,
}

#[derive(Debug)]
pub struct Place {
    pub kind: Kind,
    pub path: PathBuf,
    pub origin: Origin,
}

pub const PROJECT_SETTINGS: &str = ".outrider/config.toml";

const IN_OUTRIDER: &[(Kind, &str)] = &[
    (Kind::Agents, "agents"),
    (Kind::Skills, "skills"),
    (Kind::Hooks, "hooks.json"),
    (Kind::Pipelines, "pipelines"),
    (Kind::Plugins, "plugins"),
];

const OF_OTHER_TOOLS: &[(Kind, &str)] = &[
    (Kind::Agents, ".claude/agents"),
    (Kind::Agents, ".opencode/agent"),
    (Kind::Agents, ".opencode/agents"),
    (Kind::Skills, ".claude/skills"),
    (Kind::Skills, ".agents/skills"),
    (Kind::Commands, ".claude/commands"),
    (Kind::Settings, ".claude/settings.json"),
    (Kind::Settings, ".claude/settings.local.json"),
];

const IN_HOME_ALONE: &[(Kind, &str)] = &[
    (Kind::Agents, ".config/opencode/agent"),
    (Kind::Agents, ".config/opencode/agents"),
    (Kind::Skills, ".codex/skills"),
];

pub const IN_PLUGIN: &[(Kind, &str)] = &[
    (Kind::Agents, "agents"),
    (Kind::Skills, "skills"),
    (Kind::Commands, "commands"),
    (Kind::Hooks, "hooks/hooks.json"),
    (Kind::Mcp, ".mcp.json"),
];

pub fn under(root: &Path, layout: &[(Kind, &str)], origin: &Origin) -> Vec<Place> {
    layout
        .iter()
        .map(|&(kind, name)| Place { kind, path: root.join(name), origin: origin.clone() })
        .collect()
}

pub fn of_project(paths: &Paths) -> Vec<Place> {
    let origin = Origin { in_project: true, ..Origin::default() };
    // What is the user's own stays so when they open Outrider in their home folder.
    let is = |theirs: &Path, ours: &Path| theirs.canonicalize().is_ok_and(|theirs| theirs == ours);
    let own = paths.project.join(".outrider");
    let mut places = under(&paths.project, &[(Kind::Mcp, ".mcp.json")], &origin);
    if !is(&paths.config, &own) {
        places.extend(under(&own, IN_OUTRIDER, &origin));
    }
    if !paths.home.as_deref().is_some_and(|home| is(home, &paths.project)) {
        places.extend(under(&paths.project, OF_OTHER_TOOLS, &origin));
    }
    places
}

pub fn of_user(paths: &Paths) -> Vec<Place> {
    let origin = Origin::default();
    let mut places = under(&paths.config, IN_OUTRIDER, &origin);
    places.extend(under(&paths.config, &[(Kind::Mcp, "mcp.json")], &origin));
    if let Some(home) = &paths.home {
        places.extend(under(home, OF_OTHER_TOOLS, &origin));
        places.extend(under(home, IN_HOME_ALONE, &origin));
    }
    places
}
