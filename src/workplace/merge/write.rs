//! Carries a plan out, all or nothing. The caller has the tree's turn.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Conflict;
use super::journal::{Folders, Journal};
use super::plan::{Plan, Write};
use crate::workplace::disk;
use crate::workplace::snapshots::{Edit, Repo, Tree, path};

/// Names the journal of a merge for as long as the tree with this index may be half written.
pub fn mark_of(index: &Path) -> PathBuf {
    index.with_added_extension("merging")
}

impl Repo {
    /// Returns once the files would survive a power cut. New folders get their permissions from
    /// `folders`. Without a conflict, `file` is then its journal.
    pub fn merge_into(
        &self,
        tree: &Tree,
        edits: &[Edit],
        folders: &Folders,
        file: &Path,
    ) -> Result<()> {
        let Plan { writes, conflicts } = Plan::on_disk(edits, &tree.root)?;
        ensure!(
            conflicts.is_empty(),
            Conflict(conflicts.iter().map(|it| self.shown(it)).collect())
        );
        let (journal, mark) = (Journal::new(&tree.root, writes)?, mark_of(&tree.index));
        let sync_mark = || disk::sync(disk::parent(&mark), &[mark.clone(), PathBuf::new()]);
        journal.save(file)?;
        disk::save(&mark, file.as_os_str().as_bytes())?;
        sync_mark()?;
        if let Err(error) = self.write_all(&journal, folders) {
            let undone = self.roll_back_unfinished(tree);
            return undone.with_context(|| format!("{error:#}, and then")).and(Err(error));
        }
        Ok(fs::remove_file(&mark).and_then(|()| sync_mark())?)
    }

    pub fn roll_back_unfinished(&self, tree: &Tree) -> Result<()> {
        let mark = mark_of(&tree.index);
        let Some(file) = disk::load(&mark)? else { return Ok(()) };
        let rolled_back = self.roll_back(tree, path(&file));
        rolled_back.context("an accept that was cut off cannot be rolled back")?;
        Ok(fs::remove_file(mark)?)
    }

    /// A file that has been edited since keeps those edits, or stays as it is if they conflict.
    pub fn roll_back(&self, tree: &Tree, file: &Path) -> Result<()> {
        if disk::look(file)?.is_none() {
            return Ok(());
        }
        let Journal { writes, folders, token, .. } = Journal::load(file)?;
        let around = writes.iter().flat_map(|write| disk::parent(&write.path).ancestors());
        for folder in around.collect::<BTreeSet<_>>() {
            remove_drafts(&tree.root.join(folder), token)?;
        }
        let edits: Vec<_> = writes.into_iter().map(Write::reversed).collect();
        let Plan { mut writes, conflicts } = Plan::on_disk(&edits, &tree.root)?;
        let conflicts: HashSet<_> = conflicts.into_iter().collect();
        writes.retain(|write| !conflicts.contains(&write.path));
        self.write_all(&Journal { token, ..Journal::new(&tree.root, writes)? }, &folders)?;
        Ok(fs::remove_file(file)?)
    }

    /// Every file is safe on disk, as a draft, before the first takes its place.
    fn write_all(&self, journal: &Journal, folders: &Folders) -> Result<()> {
        let Journal { root, writes, token, .. } = journal;
        let cannot = |path: &Path| format!("cannot write {}", root.join(path).display());
        let mut drafts = Vec::new();
        for (number, Write { path, after, .. }) in writes.iter().enumerate() {
            let Some(blob) = after else { continue };
            let is_folder =
                |it: &&Path| disk::find(root, it).is_ok_and(|it| it.is_some_and(|it| it.is_dir()));
            let folder = disk::upwards(disk::parent(path)).find(is_folder).unwrap_or(Path::new(""));
            let draft = drafts.push_mut(folder.join(format!("{}{number}", draft_prefix(*token))));
            let replacing = disk::find(root, path).with_context(|| cannot(path))?;
            disk::create(&root.join(draft), blob, replacing.as_ref())
                .with_context(|| cannot(path))?;
        }
        disk::sync(root, &drafts).with_context(|| cannot(Path::new("")))?;
        // Keeping each file's inode costs a sync for each.
        let replace: fn(&Path, &Path) -> _ =
            if drafts.len() <= 200 { disk::replace } else { |draft, file| fs::rename(draft, file) };
        let mut drafts = drafts.into_iter();
        for Write { path, before, after } in writes {
            ensure!(disk::read(root, path)? == *before, Conflict(vec![self.shown(path)]));
            match after.as_ref().and_then(|_| drafts.next()) {
                Some(draft) => make_room(root, path, folders)
                    .and_then(|()| replace(&root.join(draft), &root.join(path))),
                None => remove(root, path, &self.prefix),
            }
            .with_context(|| cannot(path))?;
        }
        let around = writes.iter().flat_map(|write| disk::parent(&write.path).ancestors());
        let around: BTreeSet<_> = around.map(Path::to_owned).collect();
        disk::sync(root, &Vec::from_iter(around)).with_context(|| cannot(Path::new("")))
    }
}

fn draft_prefix(token: Option<u64>) -> String {
    token.map_or(".outrider-draft".to_owned(), |token| format!(".outrider-{token:016x}-"))
}

fn remove_drafts(folder: &Path, token: Option<u64>) -> io::Result<()> {
    let prefix = draft_prefix(token);
    if disk::look(folder)?.is_some_and(|it| it.is_dir()) {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_name().as_bytes().starts_with(prefix.as_bytes()) {
                fs::remove_file(entry.path())?;
            }
        }
    }
    Ok(())
}

fn make_room(root: &Path, path: &Path, folders: &Folders) -> io::Result<()> {
    for folder in disk::upwards(disk::parent(path)).collect::<Vec<_>>().into_iter().rev() {
        let full = root.join(folder);
        if !disk::look(&full)?.is_some_and(|it| it.is_dir()) {
            fs::create_dir(&full)?;
            if let Some(mode) = folders.get(folder) {
                // Its owner must be able to put the files back.
                fs::set_permissions(&full, Permissions::from_mode(mode | 0o700))?;
            }
        }
    }
    if disk::look(&root.join(path))?.is_some_and(|old| old.is_dir()) {
        remove_empty_folders(&root.join(path))?;
    }
    Ok(())
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}

/// Also removes the folders that this empties, but for `spared` and those around it.
fn remove(root: &Path, path: &Path, spared: &Path) -> io::Result<()> {
    fs::remove_file(root.join(path))?;
    let mut folders = disk::upwards(disk::parent(path)).take_while(|it| !spared.starts_with(it));
    // This stops at the first that is not empty.
    _ = folders.try_for_each(|folder| fs::remove_dir(root.join(folder)));
    Ok(())
}
