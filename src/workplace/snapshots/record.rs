//! Records a folder's files as a git tree.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::{Repo, Survey, Tree, TreeId, UNSUMMED, Version, disk, fields, joined, path};
use crate::process::Git;
use crate::workplace::blob::PLAIN;
use crate::workplace::{layers, lock};

/// A file can be cut short while git reads it.
const ATTEMPTS: usize = 3;
/// An untracked file of the checkout that is larger is left out.
const LARGEST_UNTRACKED: u64 = 100 << 20;
/// Outside a repository nothing says that the folder is a project; it may be a whole home.
const MOST_LOOSE_FILES: usize = 10_000;
const MOST_LOOSE_BYTES: u64 = 200 << 20;

pub(super) type Names = BTreeSet<Vec<u8>>;

#[derive(Clone)]
pub struct Snapshot {
    pub id: TreeId,
    /// Files that are too large, or may not be read. It has those as it last saw them, if at all.
    pub left_out: Vec<PathBuf>,
    pub survey: Survey,
}

impl Repo {
    /// Every file that is tracked or not ignored, as it is now. `also` count even if ignored.
    pub fn snapshot(&self, tree: &Tree, also: &[PathBuf]) -> Result<Snapshot> {
        let (asked_at, _turn) = (Instant::now(), self.take_turn(tree)?);
        if tree.root != self.checkout.root || !also.is_empty() {
            return self.take_snapshot(tree, also);
        }
        // All who have waited for their turn share one that was begun after they asked.
        let mut latest = lock(&self.latest);
        let (began, snapshot) = match latest.take().filter(|(began, _)| *began > asked_at) {
            Some(shared) => shared,
            None => (Instant::now(), self.take_snapshot(tree, also)?),
        };
        Ok(latest.insert((began, snapshot)).1.clone())
    }

    fn take_snapshot(&self, tree: &Tree, also: &[PathBuf]) -> Result<Snapshot> {
        let ignore_file = tree.root.join(".gitignore");
        ensure!(
            ignore_file
                .metadata()
                .map_or(true, |file| file.is_file() || file.is_dir() || layers::is_whiteout(&file)),
            "git would wait for ever on {}, which is not a regular file; remove it",
            ignore_file.display()
        );
        if self.users_git.is_none() {
            ensure_small(&tree.root)?;
        }
        let is_checkout = tree.root == self.checkout.root;
        // Without a seed, the first snapshot only takes longer.
        if is_checkout && !tree.index.exists() && self.seed_index().is_err() {
            disk::remove_all(&tree.index)?;
        }
        let held = if is_checkout { None } else { layers::hold(&tree.root)? };
        let lower = held.as_ref().map(|_| self.lower_of(&tree.root)).transpose()?.flatten();
        let record = || match &lower {
            Some(lower) => self.record_over(lower, tree, also),
            None if is_checkout => self.record(tree, also),
            None => self.restore_index(tree).and_then(|()| self.record(tree, also)),
        };
        let record = || record().and_then(|it| self.keep_latest(tree, &it.id).map(|()| it));
        let mut recorded = record();
        for attempt in 2..=ATTEMPTS {
            if recorded.is_ok() || self.cancel.is_cancelled() {
                break;
            }
            // A seed may name objects that the user's repository has since pruned.
            if attempt == ATTEMPTS && is_checkout {
                disk::remove_all(&tree.index)?;
                disk::remove_all(&tree.kept())?;
            }
            recorded = record();
        }
        recorded.with_context(|| format!("cannot record the files in {}", tree.root.display()))
    }

    /// For a worktree that has been filled in since its last snapshot.
    fn restore_index(&self, tree: &Tree) -> Result<()> {
        if let Some(last) = disk::load(&tree.kept())?.filter(|_| !tree.index.exists()) {
            self.git_in(tree).args(["read-tree"]).args([path(&last)]).output()?;
            self.git_in(tree).args(["update-index", "-q", "--refresh"]).answer()?;
        }
        Ok(())
    }

    /// The index then lists only the worktree's own files.
    fn record_over(
        &self,
        lower: &layers::Lower,
        tree: &Tree,
        also: &[PathBuf],
    ) -> Result<Snapshot> {
        let cover = lower.cover(&tree.root)?;
        // Git takes a folder with a `.git` for another repository, unless its index has a file there.
        let absent =
            Vec::from_iter(cover.repositories.iter().map(|it| it.join(".outrider-absent")));
        let any = Version { mode: PLAIN, id: lower.id.clone(), permissions: None };
        self.set_entries(&tree.index, absent.iter().map(|path| (&**path, Some(&any))))?;
        let own = self.record(tree, &[also, &cover.replacements].concat())?;
        Ok(Snapshot { id: self.overlay(&lower.id, &cover.hidden, &own.id)?, ..own })
    }

    fn record(&self, tree: &Tree, also: &[PathBuf]) -> Result<Snapshot> {
        let is_checkout = tree.root == self.checkout.root;
        let indexed = self.indexed(&tree.index)?;
        let known = Vec::from_iter(indexed.iter().map(|file| &file.name[..]));
        let (mut survey, unknown, (mut names, dropped)) = std::thread::scope(|scope| {
            let follow = || {
                if is_checkout { self.follow_users_index(&known) } else { Ok(Default::default()) }
            };
            let (followed, survey) = (scope.spawn(follow), self.survey_of(tree, &indexed)?);
            let unknown = self.unknown_files(tree, Some(&survey))?;
            anyhow::Ok((survey, unknown, joined(followed)?))
        })?;
        names.extend(also.iter().map(|it| it.as_os_str().as_bytes().to_vec()));
        names.extend(std::mem::take(&mut survey.stale));
        let mut left_out = Vec::new();
        for name in unknown {
            let Some(file) = disk::look(&tree.root.join(path(&name))).ok().flatten() else {
                continue;
            };
            if is_checkout && file.len() > LARGEST_UNTRACKED && !names.contains(&name) {
                left_out.push(path(&name).to_owned());
                continue;
            }
            // Its old name still answers after a rename that changes only the case.
            if !known.is_empty() && disk::ignores_case(&tree.root, path(&name), &file) {
                let alike = known.iter().filter(|known| known.eq_ignore_ascii_case(&name));
                names.extend(alike.map(|name| name.to_vec()));
            }
            names.insert(name);
        }
        let (mut gone, mut present) = (Vec::new(), Vec::new());
        for name in names.union(&dropped) {
            let list = match is_recordable(&tree.root, path(name)) {
                _ if dropped.contains(name) => &mut gone,
                Ok(true) => &mut present,
                Ok(false) => &mut gone,
                Err(_) => {
                    left_out.push(path(name).to_owned());
                    continue;
                }
            };
            list.extend(name.iter().chain(&[0]));
        }
        fields(&gone)
            .filter(|it| known.binary_search(it).is_ok())
            .for_each(|it| survey.note_removed(path(it)));
        fields(&present).for_each(|name| survey.note_added(self, &tree.root, path(name)));
        self.update_index(tree, &["--force-remove"], gone)?;
        // A file that is as new as the index is in doubt until that is written again.
        self.update_index(
            tree,
            &["--add", "--remove", "--replace", "--force-write-index"],
            present,
        )?;
        Ok(Snapshot { id: self.index_writer(tree).args(["write-tree"]).line()?, left_out, survey })
    }

    /// A worktree's index is copied for its own git, and some libraries insist on the checksum.
    fn index_writer(&self, tree: &Tree) -> Git {
        self.git_in(tree).args(UNSUMMED.iter().filter(|_| tree.root == self.checkout.root))
    }

    pub(super) fn update_index(&self, tree: &Tree, flags: &[&str], names: Vec<u8>) -> Result<()> {
        if !names.is_empty() {
            let git = self.index_writer(tree).args(["update-index"]).args(flags);
            git.args(["-z", "--stdin"]).input(names).output()?;
        }
        Ok(())
    }

    /// Only what is new since the tree's last snapshot has to be looked at.
    fn keep_latest(&self, tree: &Tree, id: &str) -> Result<()> {
        let file = tree.kept();
        let last = disk::load(&file)?.map(|id| String::from_utf8_lossy(&id).into_owned());
        if last.as_deref() != Some(id) {
            self.keep(id, last.as_deref())?;
            disk::save(&file, id.as_bytes())?;
        }
        self.pin([id])
    }

    /// Replaces the tree's files by those of a snapshot.
    pub fn check_out(&self, tree: &Tree, id: &str) -> Result<()> {
        let _turn = self.take_turn(tree)?;
        self.restore_index(tree)?;
        self.git_in(tree).args(["read-tree", "--reset", "-u", id]).output()?;
        disk::save(&tree.kept(), id.as_bytes())?;
        Ok(std::fs::create_dir_all(tree.root.join(&self.prefix))?)
    }

    /// Files that are neither in the tree's index nor ignored, in nested repositories too.
    fn unknown_files(&self, tree: &Tree, survey: Option<&Survey>) -> Result<Vec<Vec<u8>>> {
        let git = self.git_in(tree).args(["ls-files", "-z", "--others", "--exclude-standard"]);
        let git = git.args(tree.excluded.iter().map(|path| exclusion(path)));
        let listed = match survey {
            Some(survey) => survey.list_others(git)?,
            None => git.output()?,
        };
        let mut files = Vec::new();
        for name in fields(&listed) {
            if name.ends_with(b"/") {
                let (root, index) = (tree.root.join(path(name)), self.folder.join("no-index"));
                let inner =
                    self.unknown_files(&Tree { root, index, excluded: Vec::new() }, None)?;
                files.extend(inner.iter().map(|inner| [name, inner].concat()));
            } else {
                files.push(name.to_vec());
            }
        }
        files.retain(|name| !tree.excludes(path(name)));
        Ok(files)
    }

    /// The ignored files and folders, from the tree's root.
    pub fn ignored(&self, tree: &Tree, survey: &Survey) -> Result<Vec<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let found = survey.list_others(self.git_in(tree).args(list))?;
        Ok(fields(&found).map(|it| path(it).components().collect()).collect())
    }
}

/// An error means that it may be there, but cannot be read.
fn is_recordable(root: &Path, path: &Path) -> std::io::Result<bool> {
    match disk::find(root, path)? {
        Some(file) if file.is_file() => File::open(root.join(path)).map(|_| true),
        file => Ok(file.is_some_and(|file| file.is_symlink())),
    }
}

fn exclusion(path: &Path) -> OsString {
    let escaped = path
        .as_os_str()
        .as_bytes()
        .iter()
        .flat_map(|&byte| b"\\*?[ ".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    OsString::from_vec(b"--exclude=/".iter().copied().chain(escaped).collect())
}

fn ensure_small(folder: &Path) -> Result<()> {
    let walk = crate::walk::unignored(folder).build();
    let mut bytes = 0;
    for (files, entry) in walk.flatten().enumerate() {
        bytes += entry.metadata().map_or(0, |file| file.len());
        ensure!(
            files < MOST_LOOSE_FILES && bytes < MOST_LOOSE_BYTES,
            "{} is no git repository, and too large to follow without one; `git init` helps",
            folder.display()
        );
    }
    Ok(())
}
