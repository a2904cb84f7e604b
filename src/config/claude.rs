//! The permission rules and the environment in Claude Code's settings files.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Paths, Permissions, plain_json, read_optional, resembles, squeeze};
use crate::protocol::words;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Rules {
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    #[serde(rename(deserialize = "additionalDirectories"))]
    pub folders: Vec<String>,
}

#[derive(Deserialize)]
struct File {
    permissions: Option<Rules>,
    #[serde(default)]
    env: Value,
}

pub(super) fn files(root: &Path) -> [PathBuf; 2] {
    ["settings.json", "settings.local.json"].map(|name| root.join(".claude").join(name))
}

/// In the form of a `config.toml`. A file that cannot be read is an error, since going on would drop its deny rules.
pub(super) fn table(path: &Path) -> Result<toml::Table> {
    let Some(text) = read_optional(path)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(toml::Table::new());
    };
    let file: File = serde_json::from_str(&plain_json(&text)).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let (path, line) = (path.display(), error.line());
        anyhow!("{path}:{line}: {cause}; mend it, so that its permission rules can hold")
    })?;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let env: Value = file
        .env
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, text(value)))
        .collect();
    Ok(toml::Table::try_from(
        serde_json::json!({"permissions": file.permissions.unwrap_or_default(), "env": env}),
    )?)
}

words! {
    /// What a list of rules does.
    Effect {
        Allow = "allow",
        Ask = "ask",
        Deny = "deny",
    }
}

/// A key of a settings file that is, or seems meant to be, about permissions.
pub struct PermissionKey<'a> {
    /// From the file's top.
    pub path: Vec<&'a str>,
    pub value: &'a Value,
    /// Absent unless it is named like a list of rules.
    pub effect: Option<Effect>,
}

impl<'a> PermissionKey<'a> {
    pub fn all_in(file: &'a Value) -> Vec<Self> {
        let mut found = Vec::new();
        collect(file, &[], &mut found);
        found
    }

    /// Whether it is a list of rules, where and as that is to be written.
    pub fn is_proper(&self) -> bool {
        self.effect.is_some_and(|effect| self.path == ["permissions", effect.as_str()])
    }

    pub fn rules(&self) -> impl Iterator<Item = &'a str> {
        let items = self.value.as_array().map_or(std::slice::from_ref(self.value), Vec::as_slice);
        items.iter().filter_map(Value::as_str)
    }
}

fn collect<'a>(object: &'a Value, above: &[&'a str], found: &mut Vec<PermissionKey<'a>>) {
    let is_section = |key: &str| resembles(key, "permissions");
    let is_inside = above.last().is_some_and(|key| is_section(key));
    for (key, value) in object.as_object().into_iter().flatten() {
        let (path, effect) = ([above, &[key]].concat(), effect_of(key));
        let is_loose = above.is_empty() && (effect.is_some() || is_section(key));
        if value.is_object() && !is_inside && effect.is_none() {
            collect(value, &path, found);
        } else if (is_inside || is_loose) && !value.is_null() {
            found.push(PermissionKey { path, value, effect });
        }
    }
}

/// Also of `Deny`, `denyList`, `disallowedTools` and `permissions.deny`.
fn effect_of(key: &str) -> Option<Effect> {
    let key = squeeze(key);
    let key = key.trim_start_matches("permissions");
    let nouns = ["list", "tools", "rules", "commands"];
    let verb = nouns.iter().find_map(|noun| key.strip_suffix(noun)).unwrap_or(key);
    let verbs = [
        (Effect::Deny, "deny denied disallow disallowed block blocked black forbid forbidden"),
        (Effect::Ask, "ask"),
        (Effect::Allow, "allow allowed"),
    ];
    let fits = |verbs: &str| verbs.split(' ').any(|it| resembles(verb, it));
    verbs.into_iter().find(|(_, verbs)| fits(verbs)).map(|(effect, _)| effect)
}

/// Adds the deny and ask rules that stand under a wrong key. They need no trust, and never stop a
/// start: the catalog reports them.
pub(super) fn presume(paths: &Paths, permissions: &mut Permissions) {
    for path in paths.home.iter().chain([&paths.project]).flat_map(|root| files(root)) {
        let text = read_optional(&path).ok().flatten().unwrap_or_default();
        let file = super::parse_json(&text).unwrap_or_default();
        for key in PermissionKey::all_in(&file).iter().filter(|key| !key.is_proper()) {
            let rules = key.rules().map(str::to_owned);
            match key.effect {
                Some(Effect::Deny) => permissions.presumed_deny.extend(rules),
                Some(Effect::Ask) => permissions.presumed_ask.extend(rules),
                Some(Effect::Allow) | None => {}
            }
        }
    }
}
