//! Single files of a tree, read and written without following symbolic links.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::blob::{Blob, Content, EXECUTABLE, LINK, PLAIN, Source};

/// A path in JSON, whatever its bytes: a character stands for each.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Name(pub PathBuf);

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0.as_os_str().as_bytes().iter().copied().map(char::from).collect()
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(OsString::from_vec(text.chars().map(|byte| byte as u8).collect()).into())
    }
}

impl std::borrow::Borrow<Path> for Name {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// `path` and the folders around it, innermost first.
pub fn upwards(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|step| !step.as_os_str().is_empty())
}

pub fn permissions(file: &Metadata) -> u32 {
    file.mode() & 0o7777
}

/// `None` only if it is certainly not there. One that may not be looked at is an error.
pub fn look(full: &Path) -> io::Result<Option<Metadata>> {
    match full.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        file => file.map(Some),
    }
}

/// As [`look`], for what is at exactly this path: not behind a link, nor spelt in another case.
pub fn find(root: &Path, path: &Path) -> io::Result<Option<Metadata>> {
    for folder in upwards(parent(path)).collect::<Vec<_>>().into_iter().rev() {
        if !look(&root.join(folder))?.is_some_and(|it| it.is_dir()) {
            return Ok(None);
        }
    }
    Ok(look(&root.join(path))?.filter(|file| spelling(root, path, file) == path))
}

/// Whether `file` answers to its name in the other case too.
pub fn ignores_case(root: &Path, path: &Path, file: &Metadata) -> bool {
    let swap = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { *byte };
    let swapped = OsString::from_vec(path.as_os_str().as_bytes().iter().map(swap).collect());
    swapped != path && root.join(swapped).symlink_metadata().is_ok_and(|it| it.ino() == file.ino())
}

/// The path of `file` as its folders list it.
fn spelling(root: &Path, path: &Path, file: &Metadata) -> PathBuf {
    if !ignores_case(root, path, file) {
        return path.to_owned();
    }
    path.iter().fold(PathBuf::new(), |above, part| {
        let entries = fs::read_dir(root.join(&above)).into_iter().flatten().flatten();
        let alike: Vec<_> =
            entries.map(|it| it.file_name()).filter(|it| it.eq_ignore_ascii_case(part)).collect();
        above.join(if let [only] = &alike[..] { only } else { part })
    })
}

/// `None` where there is no file, or something else in its place.
pub fn read(root: &Path, path: &Path) -> Result<Option<Blob>> {
    let full = root.join(path);
    let blob = || match find(root, path)? {
        Some(file) if file.is_symlink() => {
            let content = fs::read_link(&full)?.into_os_string().into_vec().into();
            Ok(Some(Blob { mode: LINK, content, permissions: None }))
        }
        Some(file) if file.is_file() => Ok(Some(Blob {
            mode: if file.mode() & 0o100 == 0 { PLAIN } else { EXECUTABLE },
            content: Content::read(Source::Path(full.clone()), 0, file.len())?,
            permissions: Some(permissions(&file)),
        })),
        _ => io::Result::Ok(None),
    };
    match blob() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        blob => blob.with_context(|| format!("cannot read {}", full.display())),
    }
}

/// Whether a new file at `path` would be hindered by something that `leaves` does not remove.
pub fn is_obstructed(root: &Path, path: &Path, leaves: &dyn Fn(&Path) -> bool) -> bool {
    let mut above: Vec<_> = upwards(parent(path)).collect();
    while let Some(step) = above.pop() {
        match look(&root.join(step)) {
            Ok(Some(file)) if file.is_dir() => {}
            Ok(Some(file)) => return !leaves(&spelling(root, step, &file)),
            missing => return missing.is_err(),
        }
    }
    holds_files(root, path, leaves)
}

fn holds_files(root: &Path, path: &Path, leaves: &dyn Fn(&Path) -> bool) -> bool {
    match look(&root.join(path)) {
        Ok(Some(file)) if file.is_dir() => fs::read_dir(root.join(path)).map_or(true, |entries| {
            entries.flatten().any(|it| holds_files(root, &path.join(it.file_name()), leaves))
        }),
        Ok(Some(file)) => !leaves(&spelling(root, path, &file)),
        missing => missing.is_err(),
    }
}

/// Makes a new file. It gets the owner of the one that it is `replacing`, where that is allowed.
pub fn create(file: &Path, blob: &Blob, replacing: Option<&Metadata>) -> io::Result<()> {
    if blob.mode == LINK {
        let mut target = Vec::new();
        blob.content.write_to(&mut target)?;
        return symlink(OsString::from_vec(target), file);
    }
    let mode = match blob.permissions {
        Some(_) => 0o600,
        None if blob.mode == EXECUTABLE => 0o777,
        None => 0o666,
    };
    let mut new = OpenOptions::new().write(true).create_new(true).mode(mode).open(file)?;
    blob.content.write_to(&mut new)?;
    if let Some(old) = replacing {
        // Only root may give a file away.
        _ = fchown(&new, Some(old.uid()), Some(old.gid()));
    }
    blob.permissions.map_or(Ok(()), |mode| new.set_permissions(Permissions::from_mode(mode)))
}

/// Puts a synced draft in a file's place, in one step.
///
/// Watchers such as `node --watch` follow the inode, so the old one then takes the new content,
/// out of sight, and comes back. A program, which may be running, and a large file do not.
pub fn replace(draft: &Path, file: &Path) -> io::Result<()> {
    let is_plain = |it: &Metadata| {
        it.is_file() && it.nlink() == 1 && it.mode() & 0o111 == 0 && it.len() <= 1 << 20
    };
    let (aside, old) = (draft.with_added_extension("old"), look(file)?.filter(is_plain));
    let new =
        File::open(draft).ok().filter(|_| draft.symlink_metadata().is_ok_and(|it| is_plain(&it)));
    let (Some(_), Some(mut new)) = (old, new) else { return fs::rename(draft, file) };
    if fs::hard_link(file, &aside).is_err() {
        return fs::rename(draft, file);
    }
    let renamed = fs::rename(draft, file);
    let mut come_back = || {
        let mut old = OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW).open(&aside)?;
        let (written, length) = (new.metadata()?, io::copy(&mut new, &mut old)?);
        old.set_len(length)?;
        old.set_permissions(written.permissions())?;
        old.sync_all()?;
        let stamp = |it: &Metadata| (it.ino(), it.len(), it.mtime(), it.mtime_nsec());
        match stamp(&file.symlink_metadata()?) == stamp(&written) {
            true => fs::rename(&aside, file),
            false => Err(io::Error::other("someone else has written it meanwhile")),
        }
    };
    // The file is whole either way.
    if renamed.is_err() || come_back().is_err() {
        fs::remove_file(&aside)?;
    }
    renamed
}

/// Makes these files and folders survive a power cut.
pub fn sync(root: &Path, paths: &[PathBuf]) -> io::Result<()> {
    // One pass over the whole disk is quicker than thousands over single files.
    if paths.len() > 64
        && let Some(synced) = crate::system::sync_disk(root)
    {
        return synced;
    }
    for path in paths.iter().map(|path| root.join(path)) {
        // A link is a part of its folder.
        if look(&path)?.is_some_and(|file| !file.is_symlink()) {
            File::open(path)?.sync_all()?;
        }
    }
    Ok(())
}

/// Git and build tools go by a file's time.
pub fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let modified = from.metadata()?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(modified)
}

/// Waits to be the only one who has `file` locked, until it is dropped.
pub fn lock(file: File, cancel: &CancellationToken) -> Result<File> {
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        ensure!(!cancel.is_cancelled(), "it was stopped");
    }
}

pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|it| it.map(|entry| Ok(entry?.path())).collect());
    entries.with_context(|| format!("cannot read {}", folder.display()))
}

/// Removes a file or a folder, if it is there.
pub fn remove_all(path: &Path) -> Result<()> {
    let removed = look(path).and_then(|file| match file {
        None => Ok(()),
        Some(file) if file.is_dir() => crate::process::discard(path),
        Some(_) => fs::remove_file(path),
    });
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

/// Replaces one of Outrider's own files at once.
pub fn save(file: &Path, bytes: &[u8]) -> Result<()> {
    let save = || {
        let mut draft = tempfile::NamedTempFile::new_in(parent(file))?;
        draft.write_all(bytes)?;
        io::Result::Ok(draft.persist(file).map(drop)?)
    };
    save().with_context(|| format!("cannot write {}", file.display()))
}

pub fn save_json(file: &Path, value: &impl Serialize) -> Result<()> {
    save(file, &serde_json::to_vec(value)?)
}

/// One of Outrider's own files, if it exists.
pub fn load(file: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

pub fn load_json<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let parsed = load(file)?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.with_context(|| format!("cannot read {}", file.display()))
}
