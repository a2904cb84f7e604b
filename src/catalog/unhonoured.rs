//! The fields of Claude Code's files that mean something there and nothing here. Each is named.

use std::path::Path;

use serde_json::Value;

use super::finding::Notes;
use super::front_matter::{Document, squeeze};
use super::json::{Lines, is_remark};
use crate::protocol::first_line;

pub const OF_AGENTS: &str = "memory initialPrompt omitClaudeMd autoCompactWindow observer observerMessage criticalSystemReminder_EXPERIMENTAL";
pub const OF_SKILLS: &str = "effort paths globs shell background hide-from-slash-command-tool";
/// These only change how Claude Code looks, so only `lint` names them.
pub const COSMETIC: &str = "color";
/// Of these three kinds of file, all that is honoured, reported elsewhere, or only describes.
pub const SETTINGS: &str = "hooks permissions env disableAllHooks disableSkillShellExecution enabledPlugins disabledMcpjsonServers \
    enabledMcpjsonServers enableAllProjectMcpServers extraKnownMarketplaces sandbox ignorePatterns deniedMcpServers";
pub const MANIFEST: &str = "agents skills commands hooks mcpServers displayName version author homepage repository license keywords category tags";
pub const SERVER: &str =
    "type command args env cwd url headers disabled enabled enabled_tools disabled_tools oauth";
const IN_PLUGINS: [&str; 6] =
    [".lsp.json", "output-styles", "bin", "monitors", "themes", "settings.json"];

fn is_in(list: &str, key: &str) -> bool {
    list.split_whitespace().any(|it| squeeze(it) == squeeze(key))
}

pub fn check_front_matter(document: &Document, keys: &str, notes: &mut Notes) {
    for key in keys.split(' ') {
        if let Some(field) = document.get(&squeeze(key)) {
            notes.warn(field.line, "unknown-key", format!("`{key}` has no effect in Outrider"));
        }
    }
}

/// One finding for all the keys that are not `known`, nor reported already.
pub fn check_keys(object: &Value, known: &str, lines: &Lines, notes: &mut Notes) {
    let is_reported = |key: &str| {
        notes
            .findings
            .iter()
            .any(|it| it.path == notes.path && it.message.contains(&format!("`{key}")))
    };
    let keys = object.as_object().into_iter().flat_map(|it| it.keys());
    let keys: Vec<_> = keys
        .filter(|key| !is_in(known, key) && !is_remark(key) && !is_reported(key))
        .take(200)
        .collect();
    if let Some(first) = keys.first() {
        let (names, verb) = (
            keys.iter().map(|key| format!("`{}`", first_line(key, 40))),
            if keys.len() == 1 { "has" } else { "have" },
        );
        notes.warn(
            lines.from(first).first,
            "unknown-key",
            format!("{} {verb} no effect in Outrider", names.collect::<Vec<_>>().join(", ")),
        );
    }
}

pub fn check_plugin(root: &Path, notes: &mut Notes) {
    for name in IN_PLUGINS.iter().filter(|name| root.join(name).exists()) {
        notes.warn(1, "unknown-key", format!("this plugin's `{name}` has no effect in Outrider"));
    }
}
