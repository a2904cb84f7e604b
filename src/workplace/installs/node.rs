//! Packages in `node_modules`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::{Change, Need, Side, Sides};

const MANIFEST: &str = "package.json";
const MODULES: &str = "node_modules";
const TABLES: [&str; 2] = ["dependencies", "devDependencies"];
const SOURCES: &[&str] =
    &[".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte"];

/// A lock file, the command that installs what is declared, and the one that adds a package.
const MANAGERS: &[(&str, &str, &str)] = &[
    ("package-lock.json", "npm install", "npm install"),
    ("pnpm-lock.yaml", "pnpm install", "pnpm add"),
    ("yarn.lock", "yarn install", "yarn add"),
    ("bun.lock", "bun install", "bun add"),
];

pub fn is_source(name: &str) -> bool {
    SOURCES.iter().any(|end| name.ends_with(end))
}

pub fn reads(name: &str) -> bool {
    name == MANIFEST || is_source(name) || MANAGERS.iter().any(|it| it.0 == name)
}

pub(super) fn need(change: &Change, Sides { worktree, checkout }: &Sides) -> Option<Need> {
    let folder = change.folder;
    let differs = |name: &String| {
        let own = version(worktree, folder, name);
        own.is_some() && own != version(checkout, folder, name)
    };
    let locked = folder.ancestors().find_map(|root| {
        Some((root, *MANAGERS.iter().find(|it| worktree.find(&root.join(it.0)).is_some())?))
    });
    let package = folder.ancestors().find(|it| worktree.find(&it.join(MANIFEST)).is_some())?;
    let (root, (_, install, add)) = locked.unwrap_or((package, MANAGERS[0]));
    let need = if change.name == MANIFEST {
        let old = declared(change.old);
        let mut new = declared(change.new);
        new.retain(|name, range| {
            let has_it = version(checkout, folder, name).is_some_and(|present| {
                !old.contains_key(name) || range.as_str().is_some_and(|it| it.ends_with(&present))
            });
            old.get(name) != Some(range) && (differs(name) || !has_it)
        });
        Need::of(root, install, new.into_keys().collect())
    } else if is_source(change.name) {
        let names: BTreeSet<_> = change.added_lines().flat_map(imported).collect();
        let names: Vec<_> = names.into_iter().filter(differs).collect();
        let known = declared(&worktree.read(&package.join(MANIFEST)).unwrap_or_default());
        match names.iter().all(|name| known.contains_key(name)) {
            true => Need::of(root, install, names),
            false => Need { arguments: names.clone(), ..Need::of(package, add, names) },
        }
    } else {
        Need::of(root, install, installed(worktree, folder).into_iter().filter(differs).collect())
    };
    Some(need).filter(|need| !need.packages.is_empty())
}

fn parse(manifest: &str) -> Value {
    serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default()
}

fn declared(manifest: &str) -> BTreeMap<String, Value> {
    let manifest = parse(manifest);
    let tables = TABLES.iter().filter_map(|table| manifest[table].as_object().cloned());
    tables.flatten().filter(|(name, _)| is_name(name)).collect()
}

/// The packages that a line of source may import.
fn imported(line: &str) -> impl Iterator<Item = String> {
    let imports = ["import", "require", "from"].iter().any(|word| line.contains(word));
    let strings = line.split(['"', '\'']).skip(1).step_by(2).filter(move |_| imports);
    let package = |specifier: &str| {
        let parts = if specifier.starts_with('@') { 2 } else { 1 };
        specifier.split('/').take(parts).collect::<Vec<_>>().join("/")
    };
    strings.map(package).filter(|name| is_name(name))
}

fn is_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    match name.strip_prefix('@') {
        Some(scoped) => scoped.split_once('/').is_some_and(|it| is_part(it.0) && is_part(it.1)),
        None => is_part(name),
    }
}

/// Of the package that a file in `folder` gets.
fn version(side: &Side, folder: &Path, name: &str) -> Option<String> {
    let manifest = |above: &Path| side.read(&above.join(MODULES).join(name).join(MANIFEST));
    let manifest = parse(&folder.ancestors().find_map(manifest)?);
    Some(manifest["version"].as_str().unwrap_or_default().to_owned())
}

fn installed(side: &Side, folder: &Path) -> Vec<String> {
    let modules = folder.join(MODULES);
    let within = |name: String| match name.starts_with('@') {
        true => side.list(&modules.join(&name)).iter().map(|it| format!("{name}/{it}")).collect(),
        false => vec![name],
    };
    side.list(&modules).into_iter().flat_map(within).filter(|name| is_name(name)).collect()
}
