//! Running a command where the operating system limits what it can reach.
//!
//! A [`Confinement`] becomes a [`layout::Layout`] of the file system, which each mechanism
//! then translates.

mod bubblewrap;
mod caches;
mod detect;
#[cfg(target_os = "linux")]
mod landlock;
mod layout;
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
mod npmrc;
mod placeholder;
mod sandbox_exec;
#[cfg(target_os = "linux")]
mod seccomp;
#[cfg(target_os = "linux")]
pub(super) mod shell;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use detect::{
    can_mount, may_have_overlays, mechanism, overlay_works, own_loopback, passed_over,
    scopes_signals,
};
pub use mounts::{Mounts, Overlay, discard};
pub(super) use placeholder::Placeholders;
pub use placeholder::clear_placeholders;

use super::run::Run;
use crate::config::{Mechanism, Paths, create_private_dir};
use crate::protocol::Access;
use layout::Layout;

const BUILDS: &str = "CARGO_TARGET_DIR";

#[derive(Debug, Clone)]
pub struct Confinement {
    pub paths: Arc<Paths>,
    /// What it may do to the files of `mounts`.
    pub access: Access,
    pub mounts: Mounts,
    /// Holds its temporary folder from one command to the next.
    pub own: PathBuf,
    pub network: bool,
    /// More folders that it may write, and more places that it may not read.
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Files that it may read although they are credentials, or in a folder that is replaced.
    pub shown: Vec<PathBuf>,
}

impl Confinement {
    /// `run`'s folder is as the command sees that. It blocks.
    pub fn wrap(&self, mut run: Run) -> io::Result<Run> {
        let (mechanism, Mounts { root, seen_at, is_checkout, .. }) = (mechanism(), &self.mounts);
        create_private_dir(&self.own.join("tmp"))?;
        let guards_checkout = self.access == Access::Write
            && *is_checkout
            && matches!(mechanism, Mechanism::Bubblewrap | Mechanism::SandboxExec);
        run.placeholders =
            guards_checkout.then(|| Placeholders::put(root)).transpose()?.map(Arc::new);
        let mut layout = Layout::new(self, mechanism)?;
        // The reaper has put it on a private network by then.
        layout.network |= run.network.is_private();
        layout.keeps_leftovers = run.leftovers_note.is_some();
        let caches = self.caches(&run, &mut layout)?;
        run.env.extend(caches.into_iter().chain([("TMPDIR".into(), layout.temp.clone().into())]));
        if mechanism == Mechanism::SandboxExec {
            let cache = sandbox_exec::TOOL_CACHE;
            run.env.push((cache.into(), layout.temp.join(cache).into()));
        }
        if *is_checkout && self.access != Access::Scratch {
            // Git LFS stores each file that it is asked about, and `.git` is read-only.
            add_git_setting(&mut run, "lfs.storage", layout.temp.join("lfs").into());
        }
        // Cargo knows a package by its path, so it would take the user's build for this one's.
        let builds = std::env::var_os(BUILDS).map(PathBuf::from).filter(|it| it.is_absolute());
        if builds.is_some_and(|it| !it.starts_with(&self.paths.project)) && !guards_checkout {
            run.env.push((BUILDS.into(), layout.temp.join("target").into()));
        }
        run.argv.splice(..0, wrapper(layout, &run.folder)?);
        if root != seen_at || self.mounts.layer.is_some() {
            // The folder may exist only once all is mounted.
            run.env.push(("PWD".into(), std::mem::replace(&mut run.folder, root.clone()).into()));
        }
        Ok(run)
    }
}

/// After those that the user's environment already gives.
fn add_git_setting(run: &mut Run, key: &str, value: OsString) {
    const COUNT: &str = "GIT_CONFIG_COUNT";
    let inherited = std::env::var(COUNT).ok().filter(|_| !run.unset.iter().any(|it| it == COUNT));
    let number: usize = inherited.and_then(|count| count.parse().ok()).unwrap_or(0);
    run.env.extend([
        (format!("GIT_CONFIG_KEY_{number}").into(), key.into()),
        (format!("GIT_CONFIG_VALUE_{number}").into(), value),
        (COUNT.into(), (number + 1).to_string().into()),
    ]);
}

/// The reaper's arguments that go before those of a command that runs in `folder`.
fn wrapper(layout: Layout, folder: &Path) -> io::Result<Vec<OsString>> {
    match mechanism() {
        #[cfg(target_os = "linux")]
        Mechanism::Bubblewrap => {
            let (mut layout, mut arguments) = (layout, Vec::new());
            let is_layered = |(_, sight): &(_, _)| matches!(sight, layout::Sight::Layered(_));
            if layout.places.iter().any(is_layered) && detect::has_namespaces() {
                arguments =
                    namespaces::Namespaces::take_from(&mut layout, folder, false).arguments()?;
            }
            Ok([arguments, bubblewrap::arguments(&layout, folder)?].concat())
        }
        #[cfg(target_os = "linux")]
        Mechanism::Landlock if detect::has_namespaces() => {
            let (own_network, mut layout) = (!layout.network, layout);
            layout.hide_by_mounts()?;
            let namespaces = namespaces::Namespaces::take_from(&mut layout, folder, own_network);
            Ok([namespaces.arguments()?, landlock::arguments(layout, own_network)?].concat())
        }
        #[cfg(target_os = "linux")]
        Mechanism::Landlock => landlock::arguments(layout, false),
        #[cfg(not(target_os = "linux"))]
        Mechanism::Bubblewrap => bubblewrap::arguments(&layout, folder),
        Mechanism::SandboxExec => Ok(sandbox_exec::arguments(&layout)),
        _ => Ok(Vec::new()),
    }
}

/// The reaper's arguments that give a command a new network, and leave all else as it is.
#[cfg(target_os = "linux")]
pub(super) fn only_network() -> io::Result<Vec<OsString>> {
    match detect::has_namespaces() {
        true => namespaces::Namespaces { own_network: true, ..Default::default() }.arguments(),
        false => bubblewrap::only_network(),
    }
}

/// What the reaper's child does with the value of such an option, before it becomes the command.
pub(super) type BeforeExec = fn(&OsStr) -> io::Result<()>;

pub(super) fn step(option: &OsStr) -> Option<BeforeExec> {
    let steps: &[(&str, BeforeExec)] = &[
        #[cfg(target_os = "linux")]
        (super::network::namespace::OPTION, super::network::namespace::enter),
        #[cfg(target_os = "linux")]
        (namespaces::OPTION, namespaces::enter),
        #[cfg(target_os = "linux")]
        (landlock::OPTION, landlock::enter),
    ];
    steps.iter().find(|(name, _)| option == *name).map(|(_, step)| *step)
}
