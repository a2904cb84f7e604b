//! Finds the permission rules and settings that guard less than they seem to.

use std::path::Path;

use serde_json::Value;

use super::finding::Notes;
use super::json::{Lines, is_remark};
use super::places::{Kind, PROJECT_SETTINGS};
use super::{Catalog, mcp_safe, unhonoured};
use crate::config::{
    Effect, Flags, Paths, PermissionKey, Permissions, Settings, nearest, parse_json, parse_toml,
    read_text,
};
use crate::policy::{Referent, Rule};
use crate::protocol::{first_line, listed};

/// Keys of Claude Code's `permissions` that limit nothing which Outrider would do.
const LOOSENING: [&str; 5] = [
    "additionalDirectories",
    "disableAutoMode",
    "webFetchAllowRulesSkipAsk",
    "blockReadsExemptPaths",
    "workingDirectoriesAsGiven",
];
/// Keys beside it that limit Claude Code, and what does the same here.
const UNHONOURED: [(&str, &str); 3] = [
    ("sandbox", "use `[sandbox]` in config.toml, and `Read` or `Edit` deny rules"),
    ("ignorePatterns", "use `Read` deny rules"),
    ("deniedMcpServers", "use `mcp__SERVER` deny rules"),
];

impl Catalog {
    /// Adds the findings about rules that come from elsewhere than the catalog's own files.
    pub fn check_own_settings(&mut self, paths: &Paths, flags: &Flags) {
        let mut findings = Vec::new();
        let mut files = vec![paths.project.join(PROJECT_SETTINGS), paths.user_settings()];
        files.dedup();
        for path in &files {
            let text = read_text(path).unwrap_or_default();
            if let Ok(Settings { permissions, .. }) = parse_toml(path, &text) {
                let notes = &mut Notes { path, findings: &mut findings };
                self.check_permissions(&permissions, &text, notes);
            }
        }
        for (flag, effect, rules) in
            [("--allow", Effect::Allow, &flags.allow), ("--deny", Effect::Deny, &flags.deny)]
        {
            let notes = &mut Notes { path: Path::new(flag), findings: &mut findings };
            for (at, rule) in rules.iter().enumerate() {
                self.check_rule(rule, effect, || at + 1, notes);
            }
        }
        self.findings.append(&mut findings);
    }

    /// Takes out those that `/add-dir` would refuse too.
    pub fn check_folders(&mut self, paths: &Paths, folders: &mut Vec<std::path::PathBuf>) {
        let is_unfit = |it: &mut std::path::PathBuf| {
            !it.is_dir()
                || paths
                    .home
                    .iter()
                    .chain([&paths.config, &paths.data])
                    .any(|own| own.starts_with(&it))
        };
        for path in folders.extract_if(.., is_unfit) {
            let message = "the settings add this folder, but it is missing, or holds your home folder or Outrider's own";
            Notes { path: &path, findings: &mut self.findings }.warn(1, "skipped", message);
        }
    }

    /// Those of a `config.toml` that holds `text`.
    pub(super) fn check_permissions(&self, all: &Permissions, text: &str, notes: &mut Notes) {
        for (&effect, rules) in Effect::ALL.iter().zip([&all.allow, &all.ask, &all.deny]) {
            for rule in rules {
                self.check_rule(rule, effect, || Lines::of_file(text).from(rule).first, notes);
            }
        }
    }

    /// Last of all, since rules name agents, skills and servers.
    pub(super) fn check_claude_settings(&mut self) {
        let mut findings = Vec::new();
        for place in self.files.iter().filter(|place| place.kind == Kind::Settings) {
            let text = read_text(&place.path).unwrap_or_default();
            let (file, lines) = (parse_json(&text).unwrap_or_default(), Lines::of_file(&text));
            let notes = &mut Notes { path: &place.path, findings: &mut findings };
            for key in PermissionKey::all_in(&file) {
                self.check_key(&key, &lines, notes);
            }
            for (key, remedy) in UNHONOURED.iter().filter(|(key, _)| is_set(&file[key])) {
                let message = format!("`{key}` has no effect in Outrider; {remedy}");
                notes.warn(lines.from(key).first, "unknown-key", message);
            }
            let is_new = |key: &String| {
                !self
                    .findings
                    .iter()
                    .any(|it| it.path == place.path && it.message.contains(&format!("`{key}`")))
            };
            let rest = file
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| is_new(key))
                .map(|(key, _)| (key.clone(), Value::Null));
            unhonoured::check_keys(&rest.collect(), unhonoured::SETTINGS, &lines, notes);
        }
        self.findings.append(&mut findings);
    }

    fn check_key(&self, key: &PermissionKey, lines: &Lines, notes: &mut Notes) {
        let (name, last) = (first_line(&key.path.join("."), 80), key.path[key.path.len() - 1]);
        let line = || lines.from(last).first;
        let Some(effect) = key.effect else {
            match last {
                _ if LOOSENING.contains(&last) || is_remark(last) || !is_set(key.value) => {}
                "defaultMode" if key.value != "plan" && key.value != "dontAsk" => {}
                "defaultMode" | "disableBypassPermissionsMode" => {
                    let remedy = "set `permissions.mode` in config.toml";
                    let message = format!("`{name}` has no effect in Outrider; {remedy}");
                    notes.warn(line(), "unknown-key", message);
                }
                _ => {
                    let remedy = "rules go in `allow`, `ask` and `deny` under `permissions`";
                    notes.error(line(), "unknown-key", format!("`{name}` has no effect; {remedy}"));
                }
            }
            return;
        };
        if !key.is_proper() {
            let outcome = match effect {
                Effect::Allow => "so it allows nothing",
                _ => "though Outrider applies its rules",
            };
            let message =
                format!("`{name}` is no setting, {outcome}; write `{effect}`, under `permissions`");
            notes.error(line(), "unknown-key", message);
        }
        if !key.value.as_array().is_some_and(|rules| rules.iter().all(Value::is_string)) {
            let message =
                format!("`{name}` is not a list of rules; write [\"Bash(git diff:*)\", …]");
            notes.error(line(), "syntax", message);
        }
        for rule in key.rules() {
            self.check_rule(rule, effect, || lines.from(rule).first, notes);
        }
    }

    fn check_rule(&self, text: &str, effect: Effect, line: impl Fn() -> usize, notes: &mut Notes) {
        let rule: Rule = match text.parse() {
            _ if text.trim().is_empty() => return,
            Ok(rule) => rule,
            Err(fault) => return notes.error(line(), "bad-rule", fault),
        };
        match (doubt(&rule), effect) {
            (Some(doubt), Effect::Allow) if !rule.is_unknown() => {
                notes.warn(line(), "bad-rule", format!("the allow rule {doubt}"));
            }
            (_, Effect::Allow) => {}
            (Some(doubt), _) => {
                let meanwhile = if rule.meant().is_empty() { "" } else { ", as it is read here" };
                notes.error(line(), "bad-rule", format!("the {effect} rule {doubt}{meanwhile}"));
            }
            (None, _) => {
                if let Some((name, near)) = self.misnamed(&rule) {
                    let text = first_line(text, 80);
                    let message = format!(
                        "`{text}` names `{name}`, which is not here; did you mean `{near}`?"
                    );
                    notes.warn(line(), "bad-rule", message);
                }
            }
        }
    }

    /// A name that only other projects have is no mistake, so it must be close to one of this.
    fn misnamed(&self, rule: &Rule) -> Option<(String, String)> {
        let (referent, names) = rule.referents()?;
        let of_types = self.agents().iter().flat_map(|agent| &agent.mcp_servers);
        let known: Vec<String> = match referent {
            Referent::Agent => self.agents().iter().map(|it| it.name.clone()).collect(),
            Referent::Skill => self.skills().iter().map(|it| it.name.clone()).collect(),
            Referent::Server => {
                self.mcp_servers.iter().chain(of_types).map(|it| mcp_safe(&it.name)).collect()
            }
        };
        let is_known = |name: &&str| known.iter().any(|it| it.eq_ignore_ascii_case(name));
        names.into_iter().filter(|name| !name.contains('*') && !is_known(name)).find_map(|name| {
            let near = nearest(name, known.iter().map(String::as_str))?;
            Some((first_line(name, 60), near.to_owned()))
        })
    }
}

/// Why a rule that parses will not match what it seems to, and the remedy.
pub(super) fn doubt(rule: &Rule) -> Option<String> {
    let (text, meant) = (first_line(&rule.to_string(), 80), rule.meant());
    if meant.is_empty() {
        let remedy = "use Bash, Read, Edit, WebFetch, WebSearch, Agent, Skill or mcp__SERVER";
        return rule.is_unknown().then(|| format!("`{text}` names no tool; {remedy}"));
    }
    let meant = listed(meant.iter().map(|it| format!("`{}`", first_line(&it.to_string(), 80))));
    Some(format!("`{text}` does not match what it seems to; write {meant}"))
}

fn is_set(value: &Value) -> bool {
    !(value.is_null() || value == false || value.as_array().is_some_and(Vec::is_empty))
        && value["enabled"] != false
}
