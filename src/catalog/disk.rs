//! Finds and reads files, and remembers what it saw so that a change is cheap to notice.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::finding::Notes;

pub const MAX_DEPTH: usize = 12;
const MAX_FOLDERS: usize = 20_000;

/// Inode, size and time of last change; absent while nothing is there.
type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(Debug, Default)]
pub struct Disk {
    seen: Vec<(PathBuf, Stamp)>,
    /// Links can lead to one folder twice, or in a circle.
    walked: HashSet<(u64, u64)>,
}

fn stamp(path: &Path) -> Stamp {
    fs::metadata(path).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}

impl Disk {
    pub fn has_changed(&self) -> bool {
        self.seen.iter().any(|(path, then)| stamp(path) != *then)
    }

    pub fn exists(&mut self, path: &Path) -> bool {
        let stamp = stamp(path);
        self.seen.push((path.to_owned(), stamp));
        stamp.is_some()
    }

    /// `None` if there is no such file, or with an error noted if it cannot be read.
    pub fn read(&mut self, notes: &mut Notes) -> Option<String> {
        if !self.exists(notes.path) {
            if notes.path.is_symlink() {
                notes.error(1, "unreadable", "this link leads nowhere; mend it or remove it");
            }
            return None;
        }
        let text = crate::config::read_text(notes.path);
        text.map_err(|error| {
            notes.error(1, "unreadable", format!("the file is skipped: {}", error.root_cause()))
        })
        .ok()
    }

    /// What a folder holds, in order of name.
    pub fn children(&mut self, folder: &Path) -> Vec<PathBuf> {
        if !self.exists(folder) {
            return Vec::new();
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let is_wanted = |name: &[u8]| !name.starts_with(b".") && name != b"node_modules";
        let entries = entries.filter(|entry| is_wanted(entry.file_name().as_encoded_bytes()));
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    /// Every file with this extension under `root`, or `root` itself if it is one.
    pub fn files(&mut self, root: &Path, extension: &str) -> Vec<PathBuf> {
        let has_it =
            |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
        self.walk(root, |files| (files.into_iter().filter(has_it).collect(), true))
    }

    /// Every `SKILL.md` under `root`. What lies beside and below one belongs to that skill.
    pub fn skills(&mut self, root: &Path) -> Vec<PathBuf> {
        self.walk(root, |files| {
            let skill = files.into_iter().find(|path| is_skill_file(path));
            let go_deeper = skill.as_ref().is_none_or(|skill| skill.parent() == Some(root));
            (skill.into_iter().collect(), go_deeper)
        })
    }

    /// Goes down level by level. `pick` chooses among a folder's files, and says whether to go on.
    fn walk(
        &mut self,
        root: &Path,
        pick: impl Fn(Vec<PathBuf>) -> (Vec<PathBuf>, bool),
    ) -> Vec<PathBuf> {
        if root.is_file() {
            return pick(vec![root.to_owned()]).0;
        }
        self.walked.clear();
        let (mut found, mut level) = (Vec::new(), vec![root.to_owned()]);
        for _ in 0..MAX_DEPTH {
            for folder in std::mem::take(&mut level) {
                let is_new = fs::metadata(&folder)
                    .map_or(true, |it| self.walked.insert((it.dev(), it.ino())));
                if !is_new || self.walked.len() > MAX_FOLDERS {
                    continue;
                }
                let (folders, files): (Vec<_>, _) =
                    self.children(&folder).into_iter().partition(|it| it.is_dir());
                let (picked, go_deeper) = pick(files);
                found.extend(picked);
                level.extend(folders.into_iter().filter(|_| go_deeper));
            }
        }
        found
    }
}

pub fn is_skill_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
}
