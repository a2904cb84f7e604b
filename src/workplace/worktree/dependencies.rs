//! The ignored files that a worktree needs: dependency folders, and what the settings name.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::{GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::process::overlay_works;
use crate::workplace::snapshots::{Repo, Survey, Tree};
use crate::workplace::{Workplaces, Worktree, disk, view};

#[rustfmt::skip]
const DEPENDENCY_NAMES: &[&str] = &[
    "node_modules", "bower_components", ".yarn", ".pnp.cjs", ".pnp.loader.mjs", ".venv", "venv",
    "env", ".tox", ".pixi", "__pypackages__", "vendor", ".bundle", "deps", "_opam", ".gradle",
    "Pods", ".dart_tool", "elm-stuff", ".terraform",
];
/// These hold what was built from the project's own sources too.
const BUILD_NAMES: &[&str] =
    &["target", "_build", ".build", ".stack-work", "dist-newstyle", ".lake"];
/// How the names end of what an editable install leaves among the sources, and needs there.
const INSTALLED: &[&str] = &[".egg-info", "_version.py", ".so"];

/// A folder up to this size is copied even where it could be overlaid: then every tool sees it.
const COPIED_FILES: usize = 2000;
const COPIED_BYTES: u64 = 64 << 20;

/// What a worktree got, from its root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brought {
    pub copied: Vec<PathBuf>,
    /// Empty folders, over which commands see the checkout's.
    pub overlaid: Vec<PathBuf>,
    /// Single files named in the settings. Unlike the rest, a change to one counts.
    pub files: Vec<PathBuf>,
}

impl Workplaces {
    /// `overlaid` are the folders that `source` itself only borrows. Also returns what was `named`
    /// and could not be brought.
    pub(super) fn bring(
        &self,
        repo: &Repo,
        (source, survey): (&Tree, &Survey),
        overlaid: &[PathBuf],
        worktree: &Worktree,
        named: &[String],
    ) -> Result<(Brought, Vec<PathBuf>)> {
        let (mut brought, mut missing, wanted) = (Brought::default(), Vec::new(), globs(named)?);
        let (checkout, secrets) = (&repo.checkout.root, Vec::from_iter(self.paths.secrets()));
        let is_needed = |path: &Path| is_dependency(&source.root.join(path)) || is_installed(path);
        let (to, mut found) = (&Worktree::root(&worktree.home), repo.ignored(source, survey)?);
        found.retain(|path| is_needed(path) || wanted.is_match(path));
        // A file inside an ignored folder is not listed.
        let plain_names =
            named.iter().map(|it| plain(it)).filter(|it| !it.contains(['*', '?', '[', '{']));
        found.extend(plain_names.map(PathBuf::from).chain(overlaid.to_vec()));
        found.sort();
        found.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in found {
            let is_borrowed = overlaid.contains(&path);
            let is_users = is_borrowed || source.root == *checkout;
            let (from, at) =
                (if is_users { checkout } else { &source.root }.join(&path), to.join(&path));
            // A link to a folder elsewhere would let the worktree's commands change that folder.
            let real = if is_users { from.canonicalize().ok() } else { Some(from.clone()) };
            let is_secret = |real: &PathBuf| {
                secrets
                    .iter()
                    .any(|it| is_users && real.starts_with(it) && !checkout.starts_with(it))
            };
            let is_there = is_borrowed || disk::find(&source.root, &path)?.is_some();
            let Some(real) =
                real.filter(|it| is_there && !is_secret(it) && path.to_str().is_some())
            else {
                missing.extend(wanted.is_match(&path).then_some(path));
                continue;
            };
            worktree.copy_up(&path)?;
            fs::create_dir_all(disk::parent(&at))?;
            let holds_secret = secrets.iter().any(|secret| secret.starts_with(&real));
            if is_users
                && view::mounts_worktrees(&self.paths)
                && from.is_dir()
                && !holds_secret
                && !at.exists()
                && !is_cheap(&from, to)
                && overlay_works(&from, to)
            {
                fs::create_dir(&at)?;
                brought.overlaid.push(path);
                continue;
            }
            let is_partly_tracked = at.exists();
            copy(&real, &at, &secrets)
                .with_context(|| format!("cannot copy {}", real.display()))?;
            if at.is_file() && !is_needed(&path) {
                brought.files.push(path);
            } else if !is_partly_tracked {
                brought.copied.push(path);
            }
        }
        Ok((brought, missing))
    }
}

/// By its name, or by what marks a virtual environment of any name.
pub fn is_dependency(path: &Path) -> bool {
    is_among(DEPENDENCY_NAMES, path) || is_build_output(path) || path.join("pyvenv.cfg").exists()
}

pub fn is_build_output(path: &Path) -> bool {
    is_among(BUILD_NAMES, path)
}

fn is_among(names: &[&str], path: &Path) -> bool {
    path.file_name().is_some_and(|name| names.iter().any(|known| name == *known))
}

fn is_installed(path: &Path) -> bool {
    INSTALLED.iter().any(|end| path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes()))
}

fn plain(pattern: &str) -> &str {
    pattern.trim().trim_start_matches("./").trim_end_matches('/')
}

fn globs(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns.iter().map(|pattern| plain(pattern)) {
        let is_inside = Path::new(pattern)
            .components()
            .all(|it| matches!(it, Component::Normal(name) if name != ".git"));
        ensure!(
            is_inside && !pattern.is_empty(),
            "`{pattern}` in worktree.copy is not a path inside the project, such as \".env\""
        );
        let glob = crate::globs::compile(pattern, false).map_err(anyhow::Error::msg);
        set.add(
            glob.with_context(|| format!("`{pattern}` in worktree.copy is not a glob"))?
                .glob()
                .clone(),
        );
    }
    Ok(set.build()?)
}

fn is_cheap(folder: &Path, destination: &Path) -> bool {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let (mut bytes, mut clones) = (0, None);
    for (files, entry) in walk.enumerate() {
        let Some(file) = entry.metadata().ok().filter(|it| it.is_file()) else { continue };
        if !*clones.get_or_insert_with(|| crate::system::can_clone(entry.path(), destination)) {
            bytes += file.len();
        }
        let most_files = if clones == Some(true) { 10 * COPIED_FILES } else { COPIED_FILES };
        if files > most_files || bytes > COPIED_BYTES {
            return false;
        }
    }
    true
}

/// Copies what `to` lacks, sharing blocks where the file system can.
fn copy(from: &Path, to: &Path, secrets: &[PathBuf]) -> io::Result<()> {
    let (file, existing) = (from.symlink_metadata()?, to.symlink_metadata().ok());
    if existing.is_some_and(|it| !it.is_dir() || !file.is_dir())
        || secrets.iter().any(|it| it == from)
    {
        return Ok(());
    }
    if file.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if file.is_file() {
        disk::copy_with_time(from, to)?;
    } else if file.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)?.flatten() {
            match copy(&entry.path(), &to.join(entry.file_name()), secrets) {
                // A build may be running in there.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
                    ) => {}
                copied => copied?,
            }
        }
    }
    Ok(())
}
