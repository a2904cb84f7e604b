//! What the user has that no snapshot holds. A revert cannot bring it back, so its loss is told.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::protocol::ChangeSet;
use crate::workplace::calls::Named;
use crate::workplace::disk::{self, Name};
use crate::workplace::loss::takes_back;
use crate::workplace::snapshots::{Entry, Repo, Snapshot, fields};
use crate::workplace::worktree::is_dependency;

/// Ignored folders that a build would make again.
const BUILT: &str = "build dist out bin obj coverage htmlcov __pycache__ .next .nuxt .turbo tmp";

/// A path goes with what tells it from a later one of the same name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Item {
    /// One of which there is no copy.
    File(Name, String),
    IgnoredFolder(Name, String),
    /// The `.git` of a nested repository or a submodule.
    Repository(Name, String),
    /// A blob in the user's index, whose changes the file itself lacks.
    Staged(Name, String),
    Stash(String),
}

pub type Inventory = BTreeSet<Item>;

/// What a call did to the inventory.
#[derive(Default)]
pub struct Turnover {
    pub vanished: Vec<Item>,
    pub appeared: Vec<Item>,
}

/// The same for all of a writer's calls.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Balance {
    lost: Inventory,
    /// Its own, which it may remove again.
    made: Inventory,
}

impl Item {
    pub fn name(&self, shown: impl Fn(&Path) -> PathBuf) -> String {
        match self {
            Self::File(name, _) | Self::IgnoredFolder(name, _) | Self::Repository(name, _) => {
                shown(&name.0).display().to_string()
            }
            Self::Staged(name, id) => format!(
                "the staged version of {} (`git show {id}` prints it)",
                shown(&name.0).display()
            ),
            Self::Stash(id) => format!("a stash (`git stash store {id}` brings it back)"),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(name, _) | Self::IgnoredFolder(name, _) | Self::Repository(name, _) => {
                Some(&name.0)
            }
            Self::Staged(..) | Self::Stash(_) => None,
        }
    }
}

impl Repo {
    /// Of the checkout, whose latest `snapshot` this is. `uncopied` are files and folders.
    pub(super) fn inventory_of_files(
        &self,
        snapshot: &Snapshot,
        uncopied: &[&PathBuf],
    ) -> Inventory {
        let (root, mut items) = (&self.checkout.root, Inventory::new());
        let mut folders: HashSet<_> = snapshot.survey.folders.iter().collect();
        // What may not be looked at now cannot be missed later.
        let look = |path: &Path| root.join(path).symlink_metadata().ok();
        for &path in uncopied {
            let (Some(file), name) = (look(path), Name(path.clone())) else { continue };
            if file.is_file() {
                items.insert(Item::File(name, identity(&file)));
            } else if file.is_dir() && !is_built(&root.join(path)) {
                items.insert(Item::IgnoredFolder(name, identity(&file)));
                folders.insert(path);
            }
        }
        for git in folders.into_iter().map(|folder| folder.join(".git")) {
            items.extend(look(&git).map(|file| Item::Repository(Name(git), identity(&file))));
        }
        items
    }

    pub(super) fn inventory_of_git(&self, snapshot: &str) -> Result<Inventory> {
        let mut items = Inventory::new();
        if self.users_git.is_some() {
            let stashes = self.user().args(["stash", "list", "--format=%H"]).line()?;
            items.extend(stashes.lines().map(|id| Item::Stash(id.to_owned())));
            items.extend(self.only_staged(snapshot)?);
        }
        Ok(items)
    }

    fn only_staged(&self, snapshot: &str) -> Result<Vec<Item>> {
        let head = self.user().args(["rev-parse", "-q", "--verify", "HEAD^{tree}"]).answer()?;
        let head = head.map_or_else(|| self.tree_with(None, []), Ok)?;
        let diff = ["diff-index", "--cached", "--raw", "-z", "--no-renames", "--diff-filter=AMT"];
        let staged = self.user().args(diff).args(["--ita-invisible-in-index", &head]).output()?;
        let staged = Entry::parse(&mut fields(&staged).peekable());
        let files = if staged.is_empty() { Vec::new() } else { self.unchanged(snapshot)? };
        let files: HashMap<_, _> = files.iter().map(|it| (&it.path, it.new.as_ref())).collect();
        let file = |entry: &Entry| files.get(&entry.path).copied().flatten();
        let differing: Vec<_> =
            staged.iter().filter(|it| it.new.is_some() && it.new.as_ref() != file(it)).collect();
        let sides = differing.iter().flat_map(|it| [it.old.as_ref(), it.new.as_ref(), file(it)]);
        // A partial clone may lack a committed version, and then all of them count.
        let sides = self.load(sides).unwrap_or_default();
        let mut items = Vec::new();
        for (at, Entry { path, new, .. }) in differing.iter().enumerate() {
            let is_only_staged = match sides.as_chunks().0.get(at) {
                Some([old, new, file]) => {
                    takes_back(old.as_ref(), new.as_ref(), file.as_ref(), None)?
                }
                None => true,
            };
            let version = new.iter().filter(|_| is_only_staged);
            items.extend(version.map(|it| Item::Staged(Name(path.clone()), it.id.clone())));
        }
        Ok(items)
    }

    /// An item that has only left the list, as a file that is no longer ignored, has not vanished.
    pub(super) fn turnover(&self, before: &Inventory, after: &Inventory) -> Result<Turnover> {
        let (mut vanished, mut index) = (Vec::new(), None);
        for item in before.difference(after) {
            let look = |name: &Name| disk::look(&self.checkout.root.join(&name.0));
            let is_gone = match item {
                // What may no longer be looked at is as good as gone.
                Item::File(name, _) | Item::IgnoredFolder(name, _) => {
                    !matches!(look(name), Ok(Some(_)))
                }
                Item::Repository(name, old) => {
                    !matches!(look(name), Ok(Some(it)) if identity(&it) == *old)
                }
                Item::Staged(_, id) => {
                    let index = match &mut index {
                        Some(index) => index,
                        none => none.insert(self.user().args(["ls-files", "--stage"]).line()?),
                    };
                    !index.contains(id)
                }
                Item::Stash(_) => true,
            };
            vanished.extend(is_gone.then(|| item.clone()));
        }
        // What was saved anew under its old name is still the user's.
        let known: HashSet<_> = before.iter().filter_map(Item::path).collect();
        let appeared =
            after.difference(before).filter(|it| it.path().is_none_or(|it| !known.contains(it)));
        Ok(Turnover { vanished, appeared: appeared.cloned().collect() })
    }
}

impl Balance {
    pub fn add(&mut self, Turnover { vanished, appeared }: &Turnover) {
        for item in vanished {
            let is_same = |it: &Item| it == item || it.path().is_some() && it.path() == item.path();
            if self.made.extract_if(.., is_same).count() == 0 {
                self.lost.insert(item.clone());
            }
        }
        for item in appeared {
            if !self.lost.remove(item) {
                self.made.insert(item.clone());
            }
        }
    }

    pub fn tell(&self, changes: &mut ChangeSet, named: &Named, shown: impl Fn(&Path) -> PathBuf) {
        for item in &self.lost {
            match item {
                // Most are some tool's output, and to clear that by name is routine.
                Item::IgnoredFolder(name, _) if named.gives_up(&shown(&name.0)) => {}
                Item::File(name, _) | Item::IgnoredFolder(name, _) | Item::Repository(name, _) => {
                    changes.gone.push(shown(&name.0));
                }
                Item::Staged(..) | Item::Stash(_) => {
                    changes.dropped_from_git.push(item.name(&shown))
                }
            }
        }
    }
}

fn is_built(folder: &Path) -> bool {
    is_dependency(folder) || BUILT.split(' ').any(|name| folder.ends_with(name))
}

/// Stays through edits and renames. An inode alone may be used again at once.
fn identity(file: &Metadata) -> String {
    format!("{}-{:?}", file.ino(), file.created().ok())
}
