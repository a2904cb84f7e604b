//! Characters that a model cannot tell apart in what it reads, or does not write back alike.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use icu_normalizer::DecomposingNormalizerBorrowed;

use super::Context;
use crate::policy::Target;

const MOST_ENTRIES: usize = 10_000;

pub fn fold(c: char, folded: &mut String) {
    match c {
        _ if c.is_ascii() => folded.push(c),
        '‘' | '’' | '‚' | '′' => folded.push('\''),
        '“' | '”' | '„' => folded.push('"'),
        '‐'..='―' | '−' => folded.push('-'),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {}
        _ => folded
            .extend(DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(std::iter::once(c))),
    }
}

fn folded(name: &OsStr) -> String {
    let mut folded = String::new();
    name.to_string_lossy().chars().for_each(|c| fold(c, &mut folded));
    folded
}

impl Context {
    /// As [`Self::locate`], but a file that is not there stands for the only one that looks like it.
    pub(super) fn locate_existing(&self, written: &str) -> Result<Target, String> {
        let target = self.locate(written)?;
        match self.look_alike(&target.named).filter(|found| *found != target.named) {
            Some(found) => self.locate(&found.to_string_lossy()),
            None => Ok(target),
        }
    }

    fn look_alike(&self, path: &Path) -> Option<PathBuf> {
        if self.place.on_disk(path).is_ok_and(|it| it.symlink_metadata().is_ok()) {
            return Some(path.to_owned());
        }
        let (folder, wanted) = (self.look_alike(path.parent()?)?, folded(path.file_name()?));
        let entries = self.place.sources(&folder).into_iter().flat_map(std::fs::read_dir).flatten();
        let names = entries.flatten().take(MOST_ENTRIES).map(|entry| entry.file_name());
        let alike = names.filter(|name| folded(name) == wanted).map(|name| folder.join(name));
        let mut alike: BTreeSet<_> = alike.filter(|it| self.place.on_disk(it).is_ok()).collect();
        alike.pop_first().filter(|_| alike.is_empty())
    }
}
