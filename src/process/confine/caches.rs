//! Package managers' folders, which a confined command needs to write although the user's are
//! read-only. What it writes there goes to its agent's own folder.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io};

use super::layout::{Layers, Layout, Sight};
use super::{Confinement, npmrc, overlay_works};
use crate::config::create_private_dir;
use crate::process::Run;
use crate::protocol::Access;

/// Those that only save time, and so can start empty: each one's variable, and its usual place.
const CACHES: &[(&str, &str)] = &[
    ("npm_config_cache", ".npm"),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry"),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("PDM_CACHE_DIR", ".cache/pdm"),
    ("COMPOSER_CACHE_DIR", ".cache/composer"),
    ("GOCACHE", ".cache/go-build"),
    ("CCACHE_DIR", ".cache/ccache"),
];
const CLASSIC_YARN: (&str, &str) = ("YARN_CACHE_FOLDER", ".cache/yarn");

/// A folder of packages that builds read, so that the user's must stay in view.
struct Store {
    variable: &'static str,
    usual: &'static str,
    /// The part of it that is written, and the folders in that part which packages go to.
    written: &'static str,
    packages: &'static [&'static str],
    /// Files that a private one must share with the user's.
    settings: &'static [&'static str],
}

const fn store(variable: &'static str, usual: &'static str) -> Store {
    Store { variable, usual, written: "", packages: &[""], settings: &[] }
}

const STORES: &[Store] = &[
    Store {
        packages: &["registry", "git"],
        settings: &["config.toml", "config"],
        ..store("CARGO_HOME", ".cargo")
    },
    Store { written: "pkg", ..store("GOPATH", "go") },
    store("COREPACK_HOME", ".cache/node/corepack"),
    store("POETRY_CACHE_DIR", ".cache/pypoetry"),
    store("DENO_DIR", ".cache/deno"),
    store("NUGET_PACKAGES", ".nuget/packages"),
    store("PUB_CACHE", ".pub-cache"),
];
/// Apart from `GOPATH` only where the user has set it.
const GO_MODULES: Store = store("GOMODCACHE", "");
const PNPM: Store = store("npm_config_store_dir", ".local/share/pnpm/store");

impl Confinement {
    /// Adds to the layout what lets `run` fill its caches, and returns the variables for that.
    pub(super) fn caches(&self, run: &Run, layout: &mut Layout) -> io::Result<Vec<Variable>> {
        let mut variables = Vec::new();
        // Later versions of Yarn may keep theirs in the project.
        let yarn = (!self.mounts.root.join(".yarnrc.yml").exists()).then_some(&CLASSIC_YARN);
        for (variable, usual) in CACHES.iter().chain(yarn) {
            if !self.is_writable(self.users(variable, usual).as_deref()) {
                variables.push((variable.into(), layout.temp.join(name_for(variable)).into()));
            }
        }
        let modules = env::var_os(GO_MODULES.variable).map(|_| &GO_MODULES);
        for store in STORES.iter().chain(modules) {
            let moved = self.open(store, self.users(store.variable, store.usual), layout)?;
            variables.extend(moved.map(|folder| (store.variable.into(), folder.into())));
        }
        // npm warns of these, and without them pnpm would put a store among the sources.
        let names_pnpm = run.argv.iter().any(|word| word.to_string_lossy().contains("pnpm"));
        if names_pnpm || self.mounts.root.join("pnpm-lock.yaml").exists() {
            let in_home = env::var_os("PNPM_HOME").map(|home| Path::new(&home).join("store"));
            let in_data = env::var_os("XDG_DATA_HOME").map(|it| Path::new(&it).join("pnpm/store"));
            let users = self.users(PNPM.variable, "").or(in_home).or(in_data);
            let users = users.or_else(|| self.users(PNPM.variable, PNPM.usual));
            let store = self.open(&PNPM, users.clone(), layout)?.or(users).unwrap_or_default();
            let cache = layout.temp.join("pnpm-cache");
            for prefix in ["npm", "pnpm"] {
                variables.push((format!("{prefix}_config_store_dir").into(), store.clone().into()));
                variables.push((format!("{prefix}_config_cache_dir").into(), cache.clone().into()));
            }
        }
        let npmrc = self.network.then(|| npmrc::without_secrets(self, layout)).transpose()?;
        variables.extend(npmrc.flatten().map(|file| (npmrc::VARIABLE.into(), file.into())));
        Ok(variables)
    }

    fn users(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let named = env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute());
        named.or_else(|| Some(self.paths.home.as_ref()?.join(usual)).filter(|_| !usual.is_empty()))
    }

    /// Whether the user lets commands write their own.
    fn is_writable(&self, users: Option<&Path>) -> bool {
        users.is_some_and(|users| self.writable.iter().any(|folder| users.starts_with(folder)))
    }

    /// Lays a private layer over the user's store, or else returns a private store to use.
    ///
    /// Only the network brings packages, so until it has had that, a command keeps the user's.
    fn open(
        &self,
        store: &Store,
        users: Option<PathBuf>,
        layout: &mut Layout,
    ) -> io::Result<Option<PathBuf>> {
        let own = self.own.join(name_for(store.variable));
        let (upper, work, private) =
            (own.join("upper"), self.mounts.work(&own), own.join("private"));
        let fetches = self.network && self.access != Access::ReadOnly;
        let is_filled = |part: &&str| {
            let entries = fs::read_dir(private.join(store.written).join(part));
            entries.is_ok_and(|mut entries| entries.next().is_some())
        };
        let is_wanted = fetches || upper.exists() || store.packages.iter().any(is_filled);
        if !is_wanted || self.is_writable(users.as_deref()) {
            return Ok(None);
        }
        let lower = users.as_ref().and_then(|it| it.join(store.written).canonicalize().ok());
        if let Some(lower) = lower.filter(|it| !private.exists() && self.can_layer(it, layout)) {
            create_private_dir(&work)?;
            if !upper.exists() {
                // Beside a hidden file, Landlock lets nothing be made.
                store.packages.iter().try_for_each(|it| create_private_dir(&upper.join(it)))?;
            }
            let (below, upper_and_work) = match self.access {
                Access::ReadOnly => (vec![lower.clone(), upper], None),
                _ => (vec![lower.clone()], Some([upper, work])),
            };
            layout.insert(lower, Sight::Layered(Layers { below, upper_and_work }));
            return Ok(None);
        }
        if !private.exists() {
            create_private_dir(&private)?;
            for name in store.settings {
                let file = users.as_ref().map(|it| it.join(name)).filter(|it| it.exists());
                file.into_iter().try_for_each(|file| symlink(file, private.join(name)))?;
            }
        }
        let private = private.canonicalize()?;
        layout.insert(private.clone(), Sight::Write);
        Ok(Some(private))
    }

    /// A layer must neither show what is hidden, nor swallow what is written to the project.
    fn can_layer(&self, folder: &Path, layout: &Layout) -> bool {
        static WORKS: OnceLock<bool> = OnceLock::new();
        let clashes = |(place, sight): &(PathBuf, Sight)| match sight.is_hidden() {
            true => folder.starts_with(place),
            false => place.starts_with(folder) && sight.is_writable(),
        };
        let shares = |other: &PathBuf| other.starts_with(folder) || folder.starts_with(other);
        ![&self.paths.project, &self.own].into_iter().any(shares)
            && !layout.places.iter().any(clashes)
            && *WORKS.get_or_init(|| overlay_works(folder, &self.own))
    }
}

type Variable = (OsString, OsString);

fn name_for(variable: &str) -> String {
    variable.to_lowercase().replace('_', "-")
}
