//! Packages in a virtual environment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Change, Need, Side, Sides, quoted};

const ENVIRONMENTS: [&str; 3] = [".venv", "venv", "env"];
const MARK: &str = "pyvenv.cfg";
const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"];

/// A lock file, and the command that installs what is declared.
const MANAGERS: &[(&str, &str)] = &[
    ("uv.lock", "uv sync"),
    ("poetry.lock", "poetry install"),
    ("pdm.lock", "pdm install"),
    ("Pipfile.lock", "pipenv install"),
];

pub fn is_source(name: &str) -> bool {
    name.ends_with(".py") && !MANIFESTS.contains(&name)
}

fn is_requirements(name: &str) -> bool {
    name.contains("requirements") && name.ends_with(".txt")
}

pub fn reads(name: &str) -> bool {
    is_source(name)
        || is_requirements(name)
        || MANIFESTS.contains(&name)
        || MANAGERS.iter().any(|it| it.0 == name)
}

struct Package {
    version: String,
    /// Its `.dist-info` folder.
    info: PathBuf,
}

pub(super) fn need(change: &Change, Sides { worktree, checkout }: &Sides) -> Option<Need> {
    let (root, name) = change.folder.ancestors().find_map(|root| {
        let is_one = |name: &&str| worktree.find(&root.join(name).join(MARK)).is_some();
        Some((root, ENVIRONMENTS.into_iter().find(is_one)?))
    })?;
    let environment = root.join(name);
    let (mut lacking, present) =
        (installed(worktree, &environment), installed(checkout, &environment));
    lacking.retain(|name, package| {
        // One that came from a folder or an address, as the project itself does, is not the
        // index's package of that name.
        present.get(name).is_none_or(|it| it.version != package.version)
            && worktree.find(&package.info.join("direct_url.json")).is_none()
    });
    let is_import = |line: &&str| line.starts_with("import ") || line.starts_with("from ");
    let lines = change.added_lines().filter(|line| !is_source(change.name) || is_import(line));
    let lines: Vec<_> = lines.collect();
    let named: BTreeSet<_> = lines.iter().flat_map(|line| words(line)).collect();
    if !MANAGERS.iter().any(|it| it.0 == change.name) {
        lacking.retain(|name, package| {
            named.contains(name) || is_source(change.name) && provides(worktree, package, &named)
        });
    }

    let pip = match worktree.read(&environment.join(MARK)).is_some_and(|it| it.contains("uv =")) {
        true => [format!("uv venv {name}"), format!("uv pip install --python {name}")],
        false => [format!("python3 -m venv {name}"), format!("{name}/bin/python -m pip install")],
    };
    let pip = pip[usize::from(checkout.find(&environment).is_some())..].join(" && ");
    let manager = MANAGERS.iter().find(|it| worktree.find(&root.join(it.0)).is_some());
    let mut packages: Vec<_> = lacking.keys().cloned().collect();
    let need = match manager {
        _ if is_requirements(change.name) => {
            let is_plain = |line: &&&str| {
                line.starts_with(char::is_alphanumeric) && !line.contains([';', ':'])
            };
            let declared = lines.iter().filter(is_plain).filter_map(|line| words(line).next());
            packages.extend(
                declared.filter(|it| !present.contains_key(it) && !lacking.contains_key(it)),
            );
            let file = change.folder.strip_prefix(root).ok()?.join(change.name);
            Need::of(root, &format!("{pip} -r {}", quoted(file.to_str()?)), packages)
        }
        Some((_, command)) if !is_source(change.name) => Need::of(root, command, packages),
        _ => {
            let pinned = lacking.iter().map(|(name, it)| format!("{name}=={}", it.version));
            Need { arguments: pinned.collect(), ..Need::of(root, &pip, packages) }
        }
    };
    Some(need).filter(|need| !need.packages.is_empty())
}

/// As package indexes compare names.
fn normal(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// Each name in a line, and for a dotted one then its first part.
fn words(line: &str) -> impl Iterator<Item = String> {
    let names = line.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
    let names = names.flat_map(|name| [name, name.split('.').next().unwrap_or(name)]);
    names.filter(|name| !name.is_empty()).map(normal)
}

fn installed(side: &Side, environment: &Path) -> BTreeMap<String, Package> {
    let (lib, mut packages) = (environment.join("lib"), BTreeMap::new());
    for folder in side.list(&lib).iter().map(|python| lib.join(python).join("site-packages")) {
        for entry in side.list(&folder) {
            let named = entry.strip_suffix(".dist-info").and_then(|it| it.split_once('-'));
            if let Some((name, version)) =
                named.filter(|it| it.0.starts_with(char::is_alphanumeric))
            {
                let package = Package { version: version.to_owned(), info: folder.join(&entry) };
                packages.insert(normal(name), package);
            }
        }
    }
    packages
}

/// Whether it holds one of these modules, as PyYAML holds `yaml`.
fn provides(side: &Side, package: &Package, modules: &BTreeSet<String>) -> bool {
    let files = side.read(&package.info.join("RECORD")).unwrap_or_default();
    files
        .lines()
        .filter_map(|line| line.split(['/', '.']).next())
        .any(|it| modules.contains(&normal(it)))
}
