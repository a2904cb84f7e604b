//! The files of a working folder, for the evidence check.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::digest::Files;
use crate::protocol::folded;
use crate::workplace::View;

const LARGEST_FILE: u64 = 16 << 20;
/// In a larger project, a name alone is not looked up.
const MOST_FILES: usize = 200_000;

pub struct Folder {
    view: View,
    /// Listed only when a digest names a file that is not where it says.
    names: OnceCell<Option<Vec<PathBuf>>>,
}

impl Folder {
    pub fn new(view: View) -> Self {
        Self { view, names: OnceCell::new() }
    }

    fn list(&self) -> Option<Vec<PathBuf>> {
        let (folder, mut names) = (&self.view.folder, BTreeSet::new());
        for (walk, share) in self.view.walks(folder, |_| true) {
            let name = |it| Some(share.locate(&it).strip_prefix(folder).ok()?.to_owned());
            names.extend(walk.build().flatten().take(MOST_FILES).filter_map(name));
        }
        (names.len() < MOST_FILES).then(|| names.into_iter().collect())
    }
}

impl Files for Folder {
    fn exists(&self, path: &Path) -> bool {
        self.view
            .on_disk(&folded(&self.view.folder, path))
            .is_ok_and(|it| it.symlink_metadata().is_ok())
    }

    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let path = self.view.on_disk(&self.view.locate(path.to_str()?).ok()?.real).ok()?;
        path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
        std::fs::read(path).ok()
    }

    fn ending_in(&self, end: &Path) -> Option<Vec<PathBuf>> {
        let names = self.names.get_or_init(|| self.list()).as_ref()?;
        let last = end.file_name()?.as_encoded_bytes();
        let fits = |name: &&PathBuf| {
            name.as_os_str().as_encoded_bytes().ends_with(last) && name.ends_with(end)
        };
        Some(names.iter().filter(fits).cloned().collect())
    }
}
