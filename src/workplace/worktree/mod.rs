//! An agent's own copy of the project.

mod create;
mod dependencies;
mod git_dir;
mod leftovers;
mod misfits;
mod rebase;
mod so_far;
mod spare;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use dependencies::{is_build_output, is_dependency};
pub use spare::SPARES;

use super::layers::{self, Lower};
use super::snapshots::{Head, Repo, Tree, TreeId};
use super::{Calls, Workplaces, disk, view};
use crate::config::{WorktreeSettings, create_private_dir};
use crate::process::may_have_overlays;
use crate::protocol::{AgentId, Attempts, ChangeSet, Place, listed};
use dependencies::Brought;

const MANIFEST: &str = "worktree.json";
#[rustfmt::skip]
const PARTS: [&str; 9] = [
    MANIFEST, "tree.index", "tree.index.kept", "tree", "overlays", git_dir::USERS_REFS,
    layers::BELOW, layers::FILLED, spare::REUSABLE,
];

#[derive(Debug, Clone)]
pub struct Worktree {
    /// The private folder around it.
    pub(super) home: PathBuf,
    pub(super) manifest: Manifest,
    /// Of an overlay, once its view is open.
    pub(super) lower: Option<Arc<Lower>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    /// It is still being set up.
    pub unfinished: bool,
    /// What its changes are measured from.
    pub base: TreeId,
    /// Where the user's HEAD stood at that moment. Release 1 did not record it.
    pub users_head: Option<Head>,
    /// The commits that its own HEAD was put on or taken from, the present start last.
    pub starts: Vec<String>,
    /// Present while its files are being replaced by this tree's.
    pub moving_to: Option<TreeId>,
    /// Its changes have been reported, so more work on them starts from the newest state.
    pub handed_in: bool,
    pub brought: Brought,
    /// The root that absolute paths in its dependency folders lead to; absent for the checkout.
    pub points_at: Option<PathBuf>,
    /// The folders of objects that its git borrows from, the user's last.
    pub lenders: Vec<PathBuf>,
    /// The files that conflicted in a rebase, and are still as in the tree `conflicted`.
    pub conflicts: Vec<PathBuf>,
    /// Empty until its first rebase.
    pub conflicted: TreeId,
}

/// What came of getting a worktree ready for a run.
#[derive(Debug, Default)]
pub struct Readied {
    /// It lasts only after [`Workplaces::finish_worktree`].
    pub is_new: bool,
    /// The files in which its work conflicts with the newer state that it was moved to.
    pub conflicts: Vec<PathBuf>,
    /// What the user would expect in it, and is not there.
    pub left_out: Vec<PathBuf>,
}

impl Worktree {
    /// Where the files of the worktree in `home` are, or will be.
    pub fn root(home: &Path) -> PathBuf {
        home.join("tree")
    }

    /// A deletion that is under way takes `.git` too, and what makes a folder again does not.
    pub(super) fn is_present(home: &Path) -> bool {
        Self::root(home).join(".git").exists() && home.join(MANIFEST).exists()
    }

    /// `None` unless it is finished and its files are there.
    pub(super) fn open(home: &Path) -> Result<Option<Self>> {
        let worktree = Self::load(home)?;
        Ok(Some(worktree).filter(|it| !it.manifest.unfinished && Self::is_present(home)))
    }

    /// In whatever state it is, or before it is there at all.
    pub(super) fn load(home: &Path) -> Result<Self> {
        let manifest = disk::load_json(&home.join(MANIFEST))?.unwrap_or_default();
        Ok(Self { manifest, ..Self::at(home) })
    }

    /// Only to name its folders.
    pub(super) fn at(home: &Path) -> Self {
        Self { home: home.to_owned(), manifest: Manifest::default(), lower: None }
    }

    /// Ends it at once, by moving its files to a folder in `trash`, which it returns.
    pub fn set_aside(home: &Path, trash: &Path) -> PathBuf {
        // What cannot be moved stays as rubbish, which goes with the session.
        _ = fs::remove_file(home.join(MANIFEST));
        let aside = trash.join(format!("{:016x}", fastrand::u64(..)));
        _ = create_private_dir(&aside);
        PARTS.iter().for_each(|part| _ = fs::rename(home.join(part), aside.join(part)));
        aside
    }

    /// Changes that were frozen stay readable.
    pub fn remove(home: &Path) -> Result<()> {
        PARTS.iter().try_for_each(|part| disk::remove_all(&home.join(part)))
    }

    pub(super) fn tree(&self) -> Tree {
        let Brought { copied, overlaid, .. } = &self.manifest.brought;
        let excluded = [&copied[..], overlaid].concat();
        Tree { root: Self::root(&self.home), index: self.home.join("tree.index"), excluded }
    }

    fn save(&self) -> Result<()> {
        disk::save_json(&self.home.join(MANIFEST), &self.manifest)
    }
}

impl Workplaces {
    /// Makes the worktree of `place` from the real state of `source`, or takes up the one that
    /// there is. New worktrees of the same `attempts` have one start.
    pub fn ready_worktree(
        &self,
        place: &Place,
        source: &Place,
        settings: &WorktreeSettings,
        attempts: Option<Attempts>,
    ) -> Result<Readied> {
        let (repo, home) = (self.repo()?, self.home_of(place).context("that is no worktree")?);
        let Some(mut worktree) = Worktree::open(&home)? else {
            if let Some(refusal) = &repo.refusal {
                anyhow::bail!("{refusal}");
            }
            let start = match attempts {
                Some(attempts) => self.shared_start(&repo, source, attempts)?,
                None => self.start_from(&repo, source)?,
            };
            let left_out = self.create_worktree(
                &repo,
                &home,
                start,
                source,
                settings,
                settings.setup.is_none(),
            )?;
            let left_out = left_out.iter().map(|path| repo.shown(path)).collect();
            return Ok(Readied { is_new: true, left_out, ..Readied::default() });
        };
        repo.finish_move(&mut worktree)?;
        let mut conflicts = Vec::new();
        if worktree.manifest.handed_in {
            let changes = repo.worktree_changes(&worktree, &[])?;
            conflicts = self.rebase(&repo, &mut worktree, &changes, source)?;
        }
        Ok(Readied { conflicts, ..Readied::default() })
    }

    /// If it `was_set_up` by a command, what that did is no change. `earlier` changes, whose
    /// worktree was lost, are made in it again; the files in which they conflict are returned.
    pub fn finish_worktree(
        &self,
        place: &Place,
        was_set_up: bool,
        earlier: Option<&ChangeSet>,
    ) -> Result<Vec<PathBuf>> {
        let (repo, home) = (self.repo()?, self.home_of(place).context("that is no worktree")?);
        let mut worktree = Worktree::load(&home)?;
        let files = &worktree.manifest.brought.files;
        if was_set_up || !files.is_empty() {
            worktree.manifest.base = repo.snapshot(&worktree.tree(), files)?.id;
        }
        let base = worktree.manifest.base.clone();
        let conflicts = earlier.map(|changes| repo.move_onto(&mut worktree, changes, base));
        worktree.manifest.unfinished = false;
        conflicts.transpose().and_then(|it| worktree.save().map(|()| it.unwrap_or_default()))
    }

    /// Points its git and its dependency folders at where things are now. The project or the
    /// worktree may have moved, and another engine may have had another sandbox.
    pub(super) fn refresh(&self, worktree: &mut Worktree) -> Result<()> {
        let (repo, tree) = (self.repo()?, worktree.tree());
        let _turn = repo.take_turn(&tree)?;
        *worktree = Worktree::load(&worktree.home)?;
        if !view::mounts_worktrees(&self.paths) || !may_have_overlays() {
            repo.fill_in(&tree)?;
        }
        layers::clear_whiteouts(&tree.root)?;
        worktree.lower = repo.lower_of(&tree.root)?.map(Arc::new);
        let before = worktree.manifest.clone();
        repo.borrow_objects(worktree)?;
        let wanted =
            if view::mounts_worktrees(&self.paths) { &self.paths.project } else { &tree.root };
        let old = before.points_at.as_ref().unwrap_or(&self.paths.project);
        if old != wanted {
            let mut folders =
                [repo.ignored(&tree, &repo.survey(&tree)?)?, before.brought.copied.clone()]
                    .concat();
            folders.sort();
            folders.dedup();
            let moved = view::Move { old, new: wanted, files: &tree.root };
            for folder in folders.iter().map(|it| tree.root.join(it)).filter(|it| is_dependency(it))
            {
                moved.repoint(&folder)?;
            }
        }
        worktree.manifest.points_at = Some(wanted.clone()).filter(|it| *it != self.paths.project);
        if worktree.manifest == before { Ok(()) } else { worktree.save() }
    }

    /// Freezes the changes in an agent's own worktree for its report.
    pub fn hand_in(&self, id: AgentId, calls: &Calls) -> Result<ChangeSet> {
        let (repo, place) = (self.repo()?, Place::Worktree(id));
        let mut worktree = self.worktree(&place)?.context("that is no worktree")?;
        repo.finish_move(&mut worktree)?;
        let git = repo.inspect_git_dir(&worktree).and_then(|git| Ok((git.added_files()?, git)));
        let added = git.iter().flat_map(|(added, _)| added.clone());
        let also: Vec<_> = calls.written(&repo.prefix).chain(added).collect();
        let mut changes = repo.worktree_changes(&worktree, &also)?;
        repo.mark_contested(&mut worktree, &mut changes)?;
        let mut has_left_start = false;
        changes.left_in_git = git
            .and_then(|(_, git)| {
                has_left_start = git.has_left_start()?;
                git.leftovers(&changes.head)
            })
            .unwrap_or_else(|error| vec![format!("what cannot be read there ({error:#})")]);
        let head = worktree.manifest.users_head.clone();
        changes.branch = head.as_ref().map(|head| head.name().to_owned());
        let commit = head.map_or_else(|| repo.users_head(), Ok)?.commit;
        let named = calls.in_tree(&[&self.paths.project, &worktree.tree().root], &repo.prefix);
        repo.mark_losses(&mut changes, commit.as_deref(), &named, has_left_start)?;
        repo.mark_misfits(&mut changes)?;
        worktree.manifest.handed_in = true;
        worktree.save().map(|()| changes)
    }

    /// Why an agent's worktree holds more than these changes, if it does or may.
    pub(super) fn why_keep(&self, id: AgentId, changes: &ChangeSet) -> Option<String> {
        let (home, folder) = (self.home(id), Worktree::root(&self.home(id)));
        let look = || {
            let Some(worktree) = Worktree::open(&home)? else { return Ok(None) };
            let (repo, folder) = (self.repo()?, folder.display());
            if repo.snapshot(&worktree.tree(), &[])?.id != changes.head {
                return Ok(Some(format!(
                    "Later edits in its worktree were not applied; they are kept in {folder}"
                )));
            }
            let left = repo.inspect_git_dir(&worktree)?.leftovers(&changes.head)?;
            let places = listed(left.iter());
            let kept = format!("Its work in {places} was not applied; it is kept in {folder}");
            anyhow::Ok(Some(kept).filter(|_| !left.is_empty()))
        };
        look().unwrap_or_else(|error| {
            Some(format!(
                "Its worktree could not be checked ({error:#}); it is kept in {}",
                folder.display()
            ))
        })
    }
}

impl Tree {
    fn recordable(&self, paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        paths.filter(|it| it.iter().all(|part| part != ".git") && !self.excludes(it)).collect()
    }
}

impl Repo {
    /// `also` are files, from the root, that count even if they are ignored.
    pub(super) fn worktree_changes(
        &self,
        worktree: &Worktree,
        also: &[PathBuf],
    ) -> Result<ChangeSet> {
        let tree = worktree.tree();
        let snapshot = self.snapshot(&tree, &tree.recordable(also.iter().cloned()))?;
        ensure!(
            snapshot.left_out.is_empty(),
            "these files in {} cannot be read; mend their permissions: {}",
            tree.root.display(),
            listed(snapshot.left_out.iter().map(|path| path.display()))
        );
        ensure!(Worktree::is_present(&worktree.home), "its worktree was deleted while it was read");
        self.freeze(&worktree.manifest.base, &snapshot.id)
    }
}
