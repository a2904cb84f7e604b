//! Lays the user's settings, the project's and the flags over one another.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use toml::{Table, Value};

use super::claude;
use super::{Flags, Paths, Permissions, Settings, endpoint, parse_toml, read_optional};
use crate::protocol::{ListedRule, Mode, ReviewPolicy, RuleKind, RuleOrigin, TrustItem};

/// Of a project that is not `trusted`, only what tightens a limit or changes looks applies.
pub fn load(paths: &Paths, flags: &Flags, trusted: bool) -> Result<Settings> {
    let mut table = user_table(paths)?;
    for layer in project_layers(paths, &table)? {
        merge(&mut table, layer.harmless);
        if trusted || flags.trust {
            merge(&mut table, layer.needs_trust);
        }
    }
    let mut settings: Settings = table.try_into()?;
    // What the user once answered counts only where no setting speaks.
    let answers: Settings = read_table(&paths.approved_rules())?.try_into()?;
    settings.commands.test = settings.commands.test.or(answers.commands.test);
    settings.commands.build = settings.commands.build.or(answers.commands.build);
    settings.review.checks = settings.review.checks.or(answers.review.checks);
    claude::presume(paths, &mut settings.permissions);
    apply_flags(&mut settings, flags)?;
    for folder in &mut settings.sandbox.writable {
        *folder = paths.expand(folder, &paths.project);
    }
    for folder in &mut settings.permissions.folders {
        *folder = paths.expand(folder, &paths.project);
        *folder = folder.canonicalize().unwrap_or_else(|_| folder.clone());
    }
    let endpoints = endpoint::endpoints(&settings, paths)?;
    settings.model = settings.model.take().or_else(|| endpoint::first_model(&endpoints));
    Ok(settings)
}

/// The parts of the project's settings that wait for trust. [`load`] reports unreadable files.
pub fn trust_items(paths: &Paths) -> Vec<TrustItem> {
    let layers = user_table(paths).and_then(|user| project_layers(paths, &user));
    let layers = layers.into_iter().flatten().filter(|layer| !layer.needs_trust.is_empty());
    layers
        .map(|layer| TrustItem { text: layer.needs_trust.to_string(), path: layer.path })
        .collect()
}

/// The permission rules that are in effect, each with where it stands.
pub fn rules_in_files(paths: &Paths, trusted: bool) -> Result<Vec<ListedRule>> {
    let mut tables = vec![
        (read_table(&paths.approved_rules())?, RuleOrigin::Project),
        (read_table(&paths.user_settings())?, RuleOrigin::UserSettings),
    ];
    for path in paths.home.iter().flat_map(|home| claude::files(home)) {
        tables.push((claude::table(&path)?, RuleOrigin::File(path)));
    }
    for Layer { path, mut harmless, needs_trust } in project_layers(paths, &user_table(paths)?)? {
        merge(&mut harmless, if trusted { needs_trust } else { Table::new() });
        tables.push((harmless, RuleOrigin::File(path)));
    }
    let mut rules = Vec::new();
    for (table, origin) in tables {
        let Permissions { allow, ask, deny, .. } = table.try_into::<Settings>()?.permissions;
        for (kind, texts) in
            [(RuleKind::Allow, allow), (RuleKind::Ask, ask), (RuleKind::Deny, deny)]
        {
            rules.extend(texts.into_iter().map(|text| ListedRule {
                kind,
                text,
                origin: origin.clone(),
            }));
        }
    }
    Ok(rules)
}

fn user_table(paths: &Paths) -> Result<Table> {
    let mut table = read_table(&paths.user_settings())?;
    let mut approved = read_table(&paths.approved_rules())?;
    approved.retain(|section, _| !["commands", "review"].contains(&section));
    merge(&mut table, approved);
    for path in paths.home.iter().flat_map(|home| claude::files(home)) {
        merge(&mut table, claude::table(&path)?);
    }
    Ok(table)
}

/// One of the project's files.
struct Layer {
    path: PathBuf,
    harmless: Table,
    needs_trust: Table,
}

fn project_layers(paths: &Paths, user: &Table) -> Result<Vec<Layer>> {
    // In the home folder, the project's files are the user's own, and have been read.
    let is = |a: &Path, b: &Path| a.canonicalize().is_ok_and(|a| a == b);
    let mut tables = Vec::new();
    let folder = paths.project.join(".outrider");
    if !is(&paths.config, &folder) {
        let path = folder.join("config.toml");
        tables.push((read_table(&path)?, path));
    }
    if !paths.home.as_deref().is_some_and(|home| is(home, &paths.project)) {
        for path in claude::files(&paths.project) {
            tables.push((claude::table(&path)?, path));
        }
    }
    let user: Settings = user.clone().try_into()?;
    Ok(tables.into_iter().map(|(table, path)| split(path, table, &user)).collect())
}

fn split(path: PathBuf, table: Table, user: &Settings) -> Layer {
    let mut layer = Layer { path, harmless: Table::new(), needs_trust: Table::new() };
    for (section, value) in table {
        match value {
            Value::Table(keys) => {
                for (key, value) in keys {
                    let side = match is_harmless(&section, &key, &value, user) {
                        true => &mut layer.harmless,
                        false => &mut layer.needs_trust,
                    };
                    merge(side, one(&section, one(&key, value).into()));
                }
            }
            _ if section == "theme" => merge(&mut layer.harmless, one(&section, value)),
            _ => merge(&mut layer.needs_trust, one(&section, value)),
        }
    }
    layer
}

/// Whether a project's value only changes looks, or is at least as strict as the user's.
fn is_harmless(section: &str, key: &str, value: &Value, user: &Settings) -> bool {
    let word = value.as_str().unwrap_or_default();
    let number = value.as_float().or(value.as_integer().map(|number| number as f64));
    let at_most = |limit: f64| number.is_some_and(|number| number <= limit);
    let limits = &user.limits;
    match (section, key) {
        ("screen", _) | ("permissions", "deny" | "ask") => true,
        ("permissions", "mode") => word.parse().is_ok_and(|it: Mode| it <= user.permissions.mode),
        ("permissions", "background") => word.trim().eq_ignore_ascii_case("deny"),
        ("review", "policy") => word.parse() == Ok(ReviewPolicy::Always),
        ("review", "checks") => false,
        ("review", "check_retries") => at_most(user.review.check_retries.into()),
        ("sandbox", "network") => value.as_bool() == Some(false),
        ("limits", "parallel") => at_most(limits.parallel.into()),
        ("limits", "external") => at_most(limits.external.into()),
        ("limits", "depth") => at_most(limits.depth.into()),
        ("limits", "agents") => at_most(limits.agents.into()),
        ("limits", "steps") => at_most(limits.steps.into()),
        ("limits", "parent_steps") => at_most(limits.parent_steps.into()),
        ("limits", "tokens") => at_most(limits.tokens.map_or(f64::INFINITY, |it| it as f64)),
        ("limits", "stream_idle_seconds") => at_most(limits.stream_idle_seconds as f64),
        ("limits", "command_seconds") => at_most(limits.command_seconds as f64),
        ("limits", "retries") => at_most(limits.retries.into()),
        ("limits", "cost_usd") => at_most(limits.cost_usd.unwrap_or(f64::INFINITY)),
        ("limits", "agent_cost_usd") => at_most(limits.agent_cost_usd.unwrap_or(f64::INFINITY)),
        _ => value.as_array().is_some_and(Vec::is_empty),
    }
}

fn read_table(path: &Path) -> Result<Table> {
    let Some(text) = read_optional(path)? else { return Ok(Table::new()) };
    // Checked file by file, while a mistake still has a line.
    parse_toml::<Settings>(path, &text)?;
    parse_toml(path, &text)
}

fn one(key: &str, value: Value) -> Table {
    Table::from_iter([(key.to_owned(), value)])
}

/// Tables merge, lists add up, and any other value replaces the one below it.
fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => merge(below, above),
            (Some(Value::Array(below)), Value::Array(above)) => below.extend(above),
            (_, value) => {
                below.insert(key, value);
            }
        }
    }
}

fn apply_flags(settings: &mut Settings, flags: &Flags) -> Result<()> {
    ensure!(flags.parallel != Some(0), "--max-parallel must be at least 1");
    ensure!(
        flags.max_cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0),
        "--max-cost must be an amount of US dollars, 0 or more"
    );
    settings.model = flags.model.clone().or(settings.model.take());
    settings.review.policy = flags.review.or(settings.review.policy);
    settings.limits.parallel = flags.parallel.unwrap_or(settings.limits.parallel);
    settings.limits.cost_usd = flags.max_cost_usd.or(settings.limits.cost_usd);
    settings.permissions.mode = flags.mode.unwrap_or(settings.permissions.mode);
    settings.permissions.allow.extend_from_slice(&flags.allow);
    settings.permissions.deny.extend_from_slice(&flags.deny);
    Ok(())
}
