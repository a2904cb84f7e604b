//! The files as one agent sees them. Its commands, its file tools, its gate and the user's shell
//! all go through this one value, so that none of them can see other files by accident.

mod builds;
mod commands;
mod layer;
mod overlays;
mod repoint;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

pub(super) use builds::note_fresh;
pub use commands::Limits;
pub use overlays::Share;
pub(super) use repoint::Move;

use super::{Workplaces, Worktree};
use crate::config::{Mechanism, Paths};
use crate::policy::Target;
use crate::process::{can_mount, mechanism};
use crate::protocol::{Access, AgentId, Place, folded};

/// As many as the system follows, and as long as it takes.
const MOST_LINKS: usize = 40;
const LONGEST_PATH: usize = 4096;

#[derive(Debug, Clone)]
pub struct View {
    /// Where the files of its working folder lie. What file tools call a path is on this footing.
    pub folder: PathBuf,
    paths: Arc<Paths>,
    place: Place,
    /// Absent in the checkout.
    worktree: Option<Worktree>,
    /// Holds what its commands leave: its temporary folder and its throwaway layer.
    sandbox: PathBuf,
    /// Whether its commands write to such a layer.
    is_layered: bool,
}

impl Workplaces {
    /// Quick, and enough to name folders. To reach files it takes [`Self::open_view`].
    pub fn view(&self, id: AgentId, place: &Place, access: Access) -> View {
        View {
            folder: self.folder(place),
            paths: self.paths.clone(),
            place: place.clone(),
            worktree: self.home_of(place).map(|home| Worktree::at(&home)),
            sandbox: self.home(id).join("sandbox"),
            is_layered: access == Access::Scratch,
        }
    }

    /// Of a worktree that is nobody's.
    pub(super) fn view_of(&self, home: &Path) -> View {
        View {
            folder: working_folder(&self.paths, &Worktree::root(home)),
            worktree: Some(Worktree::at(home)),
            sandbox: home.join("sandbox"),
            ..self.checkout_view()
        }
    }

    pub(super) fn checkout_view(&self) -> View {
        self.view(AgentId::MAIN, &Place::Checkout, Access::Write)
    }

    /// Reads what its worktree borrows, and brings that up to date.
    pub fn open_view(&self, mut view: View) -> Result<View> {
        view.check_present().map_err(anyhow::Error::msg)?;
        if let Some(worktree) = &mut view.worktree {
            self.refresh(worktree)?;
        }
        Ok(view)
    }
}

/// Whether commands find a worktree at the checkout's own path, where briefs, virtual environments
/// and build caches point. That must not cover their tools, or the worktree itself.
pub(super) fn mounts_worktrees(paths: &Paths) -> bool {
    can_mount() && !holds_home(paths) && !paths.data.starts_with(&paths.project)
}

fn holds_home(paths: &Paths) -> bool {
    paths.home.as_ref().is_some_and(|home| home.starts_with(&paths.project))
}

/// The working folder in a copy of the project that lies at `root`.
pub(super) fn working_folder(paths: &Paths, root: &Path) -> PathBuf {
    let inside = paths.cwd.strip_prefix(&paths.project).unwrap_or(Path::new(""));
    root.join(inside).components().collect()
}

impl View {
    /// The same files under a throwaway layer of its own, which has this name.
    pub fn with_layer(self, name: &str) -> Self {
        Self { sandbox: self.sandbox.with_file_name(name), is_layered: true, ..self }
    }

    /// The same files, with their root as the working folder.
    pub fn at_root(&self) -> Self {
        Self { folder: self.root(), ..self.clone() }
    }

    /// A command's output, with paths into a copy of the project made relative to its root.
    pub fn without_own_paths(&self, output: &str) -> String {
        let seen_at = Some(self.seen_at()).filter(|it| *it != self.paths.project);
        let output = output.replace(&*self.temp().to_string_lossy(), "/tmp");
        let Some(root) = seen_at.map(|it| it.display().to_string()) else { return output };
        output.replace(&format!("{root}/"), "").replace(&root, ".")
    }

    pub fn needs_opening(&self) -> bool {
        self.worktree.is_some() || self.is_layered
    }

    /// The root of its worktree, if it has one.
    pub fn worktree_root(&self) -> Option<PathBuf> {
        self.worktree.as_ref().map(|worktree| Worktree::root(&worktree.home))
    }

    pub fn root(&self) -> PathBuf {
        self.worktree_root().unwrap_or_else(|| self.paths.project.clone())
    }

    pub fn sandbox(&self) -> &Path {
        &self.sandbox
    }

    pub fn temp(&self) -> PathBuf {
        self.sandbox.join("tmp")
    }

    /// Where its commands find the project.
    fn seen_at(&self) -> PathBuf {
        match &self.worktree {
            _ if self.is_layered && !can_mount() => self.copy(),
            Some(_) if !mounts_worktrees(&self.paths) => self.root(),
            _ => self.paths.project.clone(),
        }
    }

    /// The working folder as its commands and its model know it.
    pub fn named_folder(&self) -> PathBuf {
        working_folder(&self.paths, &self.seen_at())
    }

    /// Fails if its files were deleted or moved away, so that nothing makes their folder again.
    pub fn check_present(&self) -> Result<(), String> {
        let is_present = match &self.worktree {
            Some(worktree) => Worktree::is_present(&worktree.home),
            None => self.paths.project.is_dir(),
        };
        is_present.then_some(()).ok_or_else(|| super::gone(&self.paths, &self.place))
    }

    /// The file that an agent means by a path: the one that its commands would find there.
    pub fn locate(&self, written: &str) -> Result<Target, String> {
        if written.len() > LONGEST_PATH {
            return Err(format!("A path can have {LONGEST_PATH} bytes at most."));
        } else if written.contains('\0') {
            return Err("A path cannot hold a NUL character.".into());
        }
        self.check_present()?;
        let full = match (Path::new(written).strip_prefix("~"), &self.paths.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.paths.after_moves(&self.named_folder().join(written)),
        };
        let full = self.in_private_temp(&full).unwrap_or(full);
        let link = |path: &Path| self.on_disk(&self.in_tree(path)).ok()?.read_link().ok();
        let real = resolve(&full, link).map(|real| self.in_tree(&real));
        let real =
            real.ok_or_else(|| format!("{written} leads through a loop of symbolic links."))?;
        Ok(Target { named: self.in_tree(&folded(Path::new(""), &full)), real })
    }

    /// Under bubblewrap, what a confined command has written to `/tmp` lies elsewhere.
    fn in_private_temp(&self, path: &Path) -> Option<PathBuf> {
        let inside =
            path.strip_prefix("/tmp").ok().filter(|_| !path.starts_with(&self.paths.project))?;
        let own = self.temp().join(inside);
        (mechanism() == Mechanism::Bubblewrap && own.is_file()).then_some(own)
    }

    /// A path into the checkout or a layer's copy stands for the same file in its tree.
    fn in_tree(&self, path: &Path) -> PathBuf {
        let Paths { project, data, .. } = &*self.paths;
        let is_outriders = path.starts_with(data) && !project.starts_with(data);
        let inside = path.strip_prefix(self.copy()).ok();
        let inside = inside.or_else(|| path.strip_prefix(project).ok().filter(|_| !is_outriders));
        match inside.filter(|_| !path.starts_with(self.root()) || path.starts_with(self.copy())) {
            Some(inside) => self.root().join(inside).components().collect(),
            None => path.to_owned(),
        }
    }
}

/// Folds `.`, `..` and the links that `link` reports, also where the end does not exist yet.
fn resolve(path: &Path, link: impl Fn(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
    let (mut done, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Some(done) };
        match part {
            Component::ParentDir => _ = done.pop(),
            Component::CurDir => {}
            part => done.push(part),
        }
        rest = match matches!(part, Component::Normal(_)).then(|| link(&done)).flatten() {
            None => parts.as_path().to_owned(),
            Some(_) if links == MOST_LINKS => return None,
            Some(target) => {
                links += 1;
                done.pop();
                target.join(parts.as_path())
            }
        };
        if done.as_os_str().len() + rest.as_os_str().len() > 2 * LONGEST_PATH {
            return None;
        }
    }
}
