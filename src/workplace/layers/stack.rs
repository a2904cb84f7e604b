//! Reaching the files of an overlay without mounting it, as the kernel would lay them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::config::create_private_dir;
use crate::system::{is_opaque, make_opaque};
use crate::workplace::disk;

/// Folders that are laid over one another, topmost first. Only the top one is written.
pub struct Stack(pub Vec<PathBuf>);

impl Stack {
    /// What is seen at `path`: one file, all the folders that make it up, or nothing.
    pub fn at(&self, path: &Path) -> Self {
        let layers = Self(self.0.iter().filter(|layer| layer.is_dir()).cloned().collect());
        path.iter().fold(layers, |above, name| above.child(name.as_ref()))
    }

    pub fn child(&self, name: &Path) -> Self {
        let mut found = Vec::new();
        for path in self.0.iter().map(|folder| folder.join(name)) {
            let Ok(file) = path.symlink_metadata() else { continue };
            let is_last = covers(&path, &file);
            if file.is_dir() || found.is_empty() && !is_whiteout(&file) {
                found.push(path);
            }
            if is_last {
                break;
            }
        }
        Self(found)
    }

    /// The place in the top layer for `path`, with the folders around it made.
    pub fn make_way(&self, path: &Path) -> io::Result<PathBuf> {
        let mut top = self.0[0].clone();
        create_private_dir(&top)?;
        let mut parts = path.iter().peekable();
        let mut seen = self.at(Path::new(""));
        while let Some(part) = parts.next() {
            top.push(part);
            seen = seen.child(part.as_ref());
            let was_deleted = disk::look(&top)?.is_some_and(|file| is_whiteout(&file));
            if was_deleted {
                fs::remove_file(&top)?;
            }
            if parts.peek().is_some() && !top.is_dir() {
                if seen.0.first().is_some_and(|it| !is_folder(it)) {
                    return Err(io::ErrorKind::NotADirectory.into());
                }
                fs::create_dir(&top)?;
                was_deleted.then(|| make_opaque(&top)).transpose()?;
            }
        }
        Ok(top)
    }

    /// Copies all that is seen at `path` to the top layer, which changes nothing that is seen.
    pub fn copy_up(&self, path: &Path) -> io::Result<()> {
        let seen = self.at(path);
        if seen.0.is_empty() {
            return Ok(());
        }
        // Beside the layer, so that half a file is never in it.
        let draft = self.0[0].with_added_extension(format!("{:016x}", fastrand::u64(..)));
        let copied = seen.copy_to(&self.make_way(path)?, &draft);
        if copied.is_err() && draft.exists() {
            fs::remove_file(draft)?;
        }
        copied
    }

    fn copy_to(&self, top: &Path, draft: &Path) -> io::Result<()> {
        let Some(shown) = self.0.first().filter(|_| self.0 != [top]) else { return Ok(()) };
        let file = shown.symlink_metadata()?;
        if file.is_symlink() {
            return symlink(fs::read_link(shown)?, top);
        } else if !file.is_dir() {
            return disk::copy_with_time(shown, draft).and_then(|()| fs::rename(draft, top));
        }
        fs::create_dir_all(top)?;
        let copy = |name: OsString| self.child(name.as_ref()).copy_to(&top.join(name), draft);
        while_writable(top, || self.names()?.into_iter().try_for_each(copy))
    }

    /// In any of its folders, be they deleted or not.
    fn names(&self) -> io::Result<BTreeSet<OsString>> {
        let mut names = BTreeSet::new();
        for folder in &self.0 {
            for entry in fs::read_dir(folder)? {
                names.insert(entry?.file_name());
            }
        }
        Ok(names)
    }
}

/// An agent may have taken its own rights to a folder away.
pub fn while_writable(folder: &Path, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mode = disk::permissions(&folder.symlink_metadata()?);
    if mode & 0o700 == 0o700 {
        return work();
    }
    fs::set_permissions(folder, Permissions::from_mode(mode | 0o700))?;
    work().and(fs::set_permissions(folder, Permissions::from_mode(mode)))
}

pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_dir())
}

/// Whether it hides even a folder that a lower layer has in its place.
pub fn covers(path: &Path, file: &Metadata) -> bool {
    !file.is_dir() || is_opaque(path)
}

/// What stands in an upper layer for a file that was deleted from a lower one.
pub fn is_whiteout(file: &Metadata) -> bool {
    file.file_type().is_char_device() && file.rdev() == 0
}
