//! The ignored files that a worktree needs: dependency folders, and what the settings name.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::{Repo, Tree, disk};
use crate::process::overlay_works;

#[rustfmt::skip]
const DEPENDENCY_NAMES: &[&str] = &[
    "node_modules", "bower_components", ".yarn", ".pnp.cjs", ".pnp.loader.mjs", ".venv", "venv",
    "env", ".tox", ".pixi", "__pypackages__", "target", "vendor", ".bundle", "deps", "_build",
    "_opam", ".gradle", ".build", "Pods", ".dart_tool", "elm-stuff", ".stack-work",
    "dist-newstyle", ".terraform", ".lake",
];

/// A folder up to this size is copied even where it could be overlaid: then every tool sees it.
const COPIED_FILES: usize = 2000;
const COPIED_BYTES: u64 = 64 << 20;

/// What a worktree got, from its root.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Brought {
    pub copied: Vec<PathBuf>,
    /// Empty folders, over which commands see the checkout's.
    pub overlaid: Vec<PathBuf>,
    /// Single files named in the settings. Unlike the rest, a change to one counts.
    pub files: Vec<PathBuf>,
}

impl Repo {
    /// `overlaid` are the folders that `source` itself only borrows.
    pub(super) fn bring(
        &self,
        source: &Tree,
        overlaid: &[PathBuf],
        to: &Path,
        named: &[String],
    ) -> Result<Brought> {
        let mut brought = Brought::default();
        let wanted = globs(named)?;
        let mut found = self.ignored_from_root(source)?;
        found.retain(|path| is_dependency(path) || wanted.is_match(path));
        // A file inside an ignored folder is not listed.
        found.extend(named.iter().map(|it| PathBuf::from(plain(it))).chain(overlaid.to_vec()));
        found.sort();
        found.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in found.into_iter().filter(|path| path.to_str().is_some()) {
            let is_borrowed = overlaid.contains(&path);
            let from = if is_borrowed { &self.checkout.root } else { &source.root }.join(&path);
            let (at, parent) = (to.join(&path), path.parent().unwrap_or(&path));
            if !from.exists() || !disk::is_real_folder(&source.root, parent) {
                continue;
            }
            fs::create_dir_all(to.join(parent))?;
            let can_overlay = is_borrowed || source.root == self.checkout.root;
            if can_overlay
                && from.is_dir()
                && !at.exists()
                && !is_cheap(&from, to)
                && overlay_works(&from, to)
            {
                fs::create_dir(&at)?;
                brought.overlaid.push(path);
                continue;
            }
            // A link to a folder elsewhere would let the worktree's commands change that folder.
            let real = if source.root == self.checkout.root { from.canonicalize()? } else { from };
            let is_partly_tracked = at.exists();
            copy(&real, &at).with_context(|| format!("cannot copy {}", real.display()))?;
            if at.is_file() && !is_dependency(&path) {
                brought.files.push(path);
            } else if !is_partly_tracked {
                brought.copied.push(path);
            }
        }
        Ok(brought)
    }
}

fn is_dependency(path: &Path) -> bool {
    path.file_name().is_some_and(|name| DEPENDENCY_NAMES.iter().any(|known| name == *known))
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
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        set.add(glob.with_context(|| format!("`{pattern}` in worktree.copy is not a glob"))?);
    }
    Ok(set.build()?)
}

fn is_cheap(folder: &Path, destination: &Path) -> bool {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let (mut bytes, mut clones) = (0, None);
    for (files, entry) in walk.enumerate() {
        let Some(file) = entry.metadata().ok().filter(|it| it.is_file()) else { continue };
        if !*clones.get_or_insert_with(|| can_clone(entry.path(), destination)) {
            bytes += file.len();
        }
        let most_files = if clones == Some(true) { 10 * COPIED_FILES } else { COPIED_FILES };
        if files > most_files || bytes > COPIED_BYTES {
            return false;
        }
    }
    true
}

/// Whether a copy of this file in `folder` would share its blocks.
#[cfg(target_os = "linux")]
fn can_clone(file: &Path, folder: &Path) -> bool {
    use std::os::fd::AsRawFd;
    let (Ok(from), Ok(to)) = (fs::File::open(file), tempfile::tempfile_in(folder)) else {
        return false;
    };
    // SAFETY: both descriptors are open for the length of the call, which takes no pointer.
    unsafe { libc::ioctl(to.as_raw_fd(), libc::FICLONE, from.as_raw_fd()) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn can_clone(_: &Path, _: &Path) -> bool {
    cfg!(target_os = "macos")
}

/// Copies what `to` lacks, sharing blocks where the file system can.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (file, existing) = (from.symlink_metadata()?, to.symlink_metadata().ok());
    if existing.is_some_and(|it| !it.is_dir() || !file.is_dir()) {
        return Ok(());
    }
    if file.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if file.is_file() {
        disk::copy_with_time(from, to)?;
    } else if file.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)?.flatten() {
            match copy(&entry.path(), &to.join(entry.file_name())) {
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
