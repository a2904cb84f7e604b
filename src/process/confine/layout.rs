//! How the file system looks to one confined command.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use super::{Confinement, Mounts};
use crate::config::{Mechanism, PROTECTED, create_private_dir};
use crate::process::find_program;
use crate::protocol::Access;

/// Variables that lead to programs and libraries.
const TOOLCHAINS: &[&str] = &["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME", "VIRTUAL_ENV"];
/// What programs need of `/run`, which is otherwise hidden for the sockets in it.
const IN_RUN: &[&str] = &["/run/current-system", "/run/opengl-driver", "/etc/resolv.conf"];

/// What a command finds at a path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Sight {
    Read,
    Write,
    HiddenFile,
    HiddenFolder,
    /// What is at another path. This and the next need mounts.
    Bound {
        from: PathBuf,
        writable: bool,
    },
    Layered(Layers),
}

impl Sight {
    pub fn bound(from: impl Into<PathBuf>, writable: bool) -> Self {
        Self::Bound { from: from.into(), writable }
    }

    fn hiding(path: &Path) -> Self {
        if path.is_dir() { Self::HiddenFolder } else { Self::HiddenFile }
    }

    pub fn is_hidden(&self) -> bool {
        matches!(self, Self::HiddenFile | Self::HiddenFolder)
    }

    pub fn is_writable(&self) -> bool {
        match self {
            Self::Bound { writable, .. } => *writable,
            Self::Layered(layers) => layers.upper_and_work.is_some(),
            other => *other == Self::Write,
        }
    }
}

/// Folders laid over one another, lowest first, and the folders for what is written there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layers {
    pub below: Vec<PathBuf>,
    pub upper_and_work: Option<[PathBuf; 2]>,
}

#[derive(Default)]
pub struct Layout {
    /// Real paths, each before those within it. The last that holds a file decides what is seen
    /// of it, and all else is read-only.
    pub places: Vec<(PathBuf, Sight)>,
    /// Where the command finds the project, and its temporary folder.
    pub root: PathBuf,
    pub temp: PathBuf,
    /// An empty file, to stand in for hidden ones.
    pub empty: PathBuf,
    pub read_only: bool,
    pub network: bool,
    /// What outlasts the command is left for the reaper to find and end.
    pub keeps_leftovers: bool,
    /// Git LFS may be run, which gives up where it cannot set a temporary file's mode.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub uses_lfs: bool,
}

impl Layout {
    pub fn new(confinement: &Confinement, mechanism: Mechanism) -> io::Result<Self> {
        let Confinement { paths, own, mounts, access, network, .. } = confinement;
        let (root, temp) = (mounts.seen_at.canonicalize()?, own.join("tmp").canonicalize()?);
        let (empty, read_only) = (own.join("empty"), *access == Access::ReadOnly);
        fs::OpenOptions::new().create(true).append(true).open(&empty)?;
        let git = paths.project.join(".git");
        let uses_lfs = mounts.is_checkout
            && (git.join("lfs").exists() || git.is_file() && find_program("git-lfs").is_some());
        let mut layout =
            Self { root, temp, empty, read_only, network: *network, uses_lfs, ..Self::default() };
        layout.add(layout.temp.clone(), Sight::Write);
        if mechanism == Mechanism::Bubblewrap {
            layout.replace_shared_folders(&paths.project);
        }
        confinement
            .shown
            .iter()
            .filter(|it| !it.starts_with(&paths.project))
            .for_each(|file| layout.add(file, Sight::Read));
        for folder in confinement.writable.iter().filter_map(|it| it.canonicalize().ok()) {
            if !folder.starts_with(&paths.project) {
                layout.add(folder, Sight::Write);
            }
        }
        let sockets = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
        let hidden = paths.secrets().chain(sockets).chain(mounts.closed.iter().cloned());
        hidden.filter(|path| !confinement.shown.contains(path)).for_each(|path| layout.hide(&path));
        let readable = paths.shared_with_agents().chain(mounts.readable.iter().cloned());
        readable.for_each(|folder| layout.add(folder, Sight::Read));
        layout.add_root(confinement)?;
        layout.add_mounts(mounts, *access, own)?;
        for place in &confinement.hidden {
            match place.strip_prefix(&paths.project) {
                Ok(inside) => layout.guard(mounts, inside, Sight::hiding),
                Err(_) => layout.hide(place),
            }
            if layout.root != paths.project {
                layout.hide(place);
            }
        }
        layout.pin_folders();
        layout.places.sort_by_key(|(path, _)| path.components().count());
        Ok(layout)
    }

    /// Adds a place to a finished layout.
    pub fn insert(&mut self, real: PathBuf, sight: Sight) {
        self.put(real, sight);
        self.places.sort_by_key(|(path, _)| path.components().count());
    }

    /// What does not exist is left out.
    fn add(&mut self, path: impl AsRef<Path>, sight: Sight) {
        if let Ok(real) = path.as_ref().canonicalize() {
            self.put(real, sight);
        }
    }

    fn hide(&mut self, path: &Path) {
        self.add(path, Sight::hiding(path));
    }

    /// Replaces what was to be seen at the same place.
    fn put(&mut self, real: PathBuf, sight: Sight) {
        self.places.retain(|(path, _)| *path != real);
        self.places.push((real, sight));
    }

    /// Other programs keep sockets in `/tmp` and `/run`, which a read-only mount would not close.
    fn replace_shared_folders(&mut self, project: &Path) {
        self.hide(Path::new("/run"));
        IN_RUN.iter().for_each(|path| self.add(path, Sight::Read));
        let shared = Path::new("/tmp");
        if project == shared {
            return;
        }
        let private = std::mem::replace(&mut self.temp, shared.to_owned());
        self.add(shared, Sight::bound(private, true));
        let values = TOOLCHAINS.iter().filter_map(env::var_os);
        let toolchains = values.flat_map(|value| env::split_paths(&value).collect::<Vec<_>>());
        let link = fs::read_to_string(project.join(".git")).unwrap_or_default();
        let git_folder = link.strip_prefix("gitdir: ").map(|it| PathBuf::from(it.trim_end()));
        for needed in toolchains.chain(git_folder).chain([project.to_owned()]) {
            if let Some(top) = needed.ancestors().find(|it| it.parent() == Some(shared))
                && !top.is_symlink()
            {
                self.add(top, Sight::Read);
            }
        }
    }

    fn add_root(
        &mut self,
        Confinement { mounts, access, own, .. }: &Confinement,
    ) -> io::Result<()> {
        let (root, writable) = (self.root.clone(), *access != Access::ReadOnly);
        let is_moved = mounts.root != mounts.seen_at;
        if is_moved {
            // These were places in the files that it now covers.
            let is_there = |path: &Path| {
                path.strip_prefix(&root).map_or(true, |inside| mounts.root.join(inside).exists())
            };
            self.places.retain(|(path, sight)| {
                !path.starts_with(&root) || sight.is_hidden() && is_there(path)
            });
        }
        // What is written goes to the last.
        let mut layers = [&mounts.below[..], std::slice::from_ref(&mounts.root)].concat();
        let throwaway = mounts.layer.as_ref().map(|layer| layer.join("upper"));
        layers.extend(throwaway.filter(|upper| writable || upper.exists()));
        let sight = match &layers[..] {
            [below @ .., upper] if writable && !below.is_empty() => Sight::Layered(Layers {
                below: below.to_vec(),
                upper_and_work: Some(made([upper.clone(), mounts.work(own)])?),
            }),
            [_, _, ..] => Sight::Layered(Layers { below: layers, upper_and_work: None }),
            _ if is_moved => Sight::bound(&mounts.root, writable),
            _ if writable => Sight::Write,
            _ => Sight::Read,
        };
        self.put(root, sight);
        if *access == Access::Write {
            // These decide what runs later.
            let names = if mounts.is_checkout { PROTECTED } else { &[".git/config", ".git/hooks"] };
            let read_only =
                |it: &Path| if is_moved { Sight::bound(it, false) } else { Sight::Read };
            names.iter().for_each(|name| self.guard(mounts, Path::new(name), read_only));
        }
        Ok(())
    }

    /// Limits one of the project's files, wherever those are seen.
    fn guard(&mut self, mounts: &Mounts, name: &Path, sight: impl Fn(&Path) -> Sight) {
        let Ok(real) = mounts.root.join(name).canonicalize() else { return };
        match (real.strip_prefix(&mounts.root), sight(&real)) {
            (Ok(inside), sight) => self.put(self.root.join(inside), sight),
            // A link must not bring into view what is hidden.
            (Err(_), sight) if sight.is_hidden() && !real.starts_with(&self.root) => {
                self.put(real, sight);
            }
            _ => {}
        }
    }

    /// What is mounted in and beside the root. `own` is for what only this command writes there.
    pub fn add_mounts(&mut self, mounts: &Mounts, access: Access, own: &Path) -> io::Result<()> {
        if let Some((from, at)) = mounts.alias.as_ref().filter(|(from, _)| from.is_dir()) {
            self.add(at, Sight::bound(from, false));
        }
        for overlay in &mounts.overlays {
            let at = mounts.root.join(&overlay.path);
            if !overlay.lower.is_dir() || !at.canonicalize().is_ok_and(|real| real == at) {
                continue;
            }
            // Only writers add to it; the others see what those have written.
            let own = overlay.own(own);
            let [written, work] = made([overlay.upper.clone(), mounts.work(&own)])?;
            let lower = overlay.lower.clone();
            let (below, upper_and_work) = match access {
                Access::Write => (vec![lower], Some([written, work])),
                Access::Scratch => (vec![lower, written], Some(made([own.join("upper"), work])?)),
                Access::ReadOnly => {
                    let layered = Some(own.join("upper")).filter(|upper| upper.exists());
                    ([lower, written].into_iter().chain(layered).collect(), None)
                }
            };
            let layers = Layers { below, upper_and_work };
            self.put(mounts.seen_at.join(&overlay.path), Sight::Layered(layers));
        }
        Ok(())
    }

    /// Makes a place of each writable folder that holds one, since a place cannot be renamed.
    /// Otherwise a command could move what is guarded out from under its guard.
    fn pin_folders(&mut self) {
        let sight_of =
            |folder: &Path| self.places.iter().find(|(path, _)| path == folder).map(|it| &it.1);
        let pin = |folder: &Path| {
            let (above, sight) = folder.ancestors().find_map(|it| Some((it, sight_of(it)?)))?;
            let sight = match sight {
                _ if above == folder => return None,
                Sight::Write => Sight::Write,
                Sight::Bound { from, writable: true } if above == self.root => {
                    Sight::bound(from.join(folder.strip_prefix(above).ok()?), true)
                }
                _ => return None,
            };
            Some((folder.to_owned(), sight))
        };
        let guarded = self.places.iter().filter(|(_, sight)| !sight.is_writable());
        let pins: Vec<_> = guarded.flat_map(|(path, _)| path.ancestors().filter_map(pin)).collect();
        pins.into_iter().for_each(|(folder, sight)| self.put(folder, sight));
    }
}

fn made(folders: [PathBuf; 2]) -> io::Result<[PathBuf; 2]> {
    folders.iter().try_for_each(|folder| create_private_dir(folder))?;
    Ok(folders)
}
