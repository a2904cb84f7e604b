//! Changes that the screen makes to settings. The user's comments and layout stay.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use toml_edit::{DocumentMut, Item, Table, Value};

use super::endpoint::is_key;
use super::file::write_private;
use super::parse::check_url;
use super::{Api, Paths, Settings, parse_toml, read_optional};
use crate::protocol::RuleKind;

/// Stores a provider's key where only its owner can read it.
pub fn save_key(paths: &Paths, provider: &str, key: &str) -> Result<()> {
    ensure!(is_key(key.trim()), "that is not a key: a key is one word of ASCII characters");
    edit(&paths.keys(), |file| set(file, &[], provider, key.trim().into()))
}

pub fn save_model(paths: &Paths, model: &str) -> Result<()> {
    edit(&paths.user_settings(), |file| set(file, &[], "model", model.into()))
}

pub fn save_theme(paths: &Paths, theme: &str) -> Result<()> {
    edit(&paths.user_settings(), |file| set(file, &[], "theme", theme.into()))
}

/// Adds a server that speaks Chat Completions, as local ones do.
pub fn save_provider(paths: &Paths, name: &str, base_url: &str) -> Result<()> {
    let base_url = check_url(base_url).map_err(|cause| anyhow!(cause))?;
    edit(&paths.user_settings(), |file| {
        set(file, &["providers", name], "api", Api::Chat.as_str().into())?;
        set(file, &["providers", name], "base_url", base_url.into())
    })
}

/// Keeps rules approved "always in this project", outside the project, where it cannot add to them.
pub fn allow_in_project(paths: &Paths, rules: &[String]) -> Result<()> {
    let path = paths.approved_rules();
    let kept: Settings = parse_toml(&path, &read_optional(&path)?.unwrap_or_default())?;
    let mut allow = kept.permissions.allow;
    for rule in rules {
        if !allow.contains(rule) {
            allow.push(rule.clone());
        }
    }
    edit(&path, |file| set(file, &["permissions"], "allow", allow.iter().collect()))
}

pub fn remove_rule(path: &Path, kind: RuleKind, rule: &str) -> Result<()> {
    edit(path, |file| {
        let list =
            file.get_mut("permissions").and_then(|it| it.get_mut(kind.as_str())?.as_array_mut());
        let list = list.context("the rule is no longer there")?;
        list.retain(|it| it.as_str() != Some(rule));
        if !list.to_string().contains('\n') {
            list.fmt();
        }
        Ok(())
    })
}

/// Keeps the project's `test` or `build` command as the user confirmed it, beside those rules.
pub fn save_command(paths: &Paths, name: &str, command: &str) -> Result<()> {
    edit(&paths.approved_rules(), |file| set(file, &["commands"], name, command.into()))
}

/// Keeps the answer to the offer of a check there too.
pub fn save_checks(paths: &Paths, check: Option<&str>) -> Result<()> {
    edit(&paths.approved_rules(), |file| {
        set(file, &["review"], "checks", check.into_iter().collect())
    })
}

fn edit(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    let text = read_optional(path)?.unwrap_or_default();
    // This error, unlike the editor's, does not quote a line that may hold a key.
    parse_toml::<toml::Table>(path, &text)?;
    let mut file: DocumentMut = text.parse()?;
    change(&mut file).with_context(|| format!("cannot change {}", path.display()))?;
    write_private(path, &file.to_string())
}

fn set(file: &mut DocumentMut, tables: &[&str], key: &str, mut value: Value) -> Result<()> {
    let mut table: &mut dyn toml_edit::TableLike = file.as_table_mut();
    for name in tables {
        let mut new = Table::new();
        new.set_implicit(true);
        let item = table.entry(name).or_insert(Item::Table(new));
        table = item.as_table_like_mut().with_context(|| format!("`{name}` is not a table"))?;
    }
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => {
            table.insert(key, Item::Value(value));
        }
    }
    Ok(())
}
