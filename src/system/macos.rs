//! `linux.rs` says what each of these is for.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub const OPENER: &str = "open";
/// `-c` copies with `clonefile`, as `fs::copy` does by itself.
pub const COPY_FOLDER: &[&str] = &["/bin/cp", "-acR"];
pub const FOLDS_NAMES: bool = true;

/// APFS clones within one volume.
pub fn can_clone(file: &Path, folder: &Path) -> bool {
    let volume = |path: &Path| path.metadata().map(|it| it.dev()).ok();
    volume(file).is_some_and(|it| Some(it) == volume(folder))
}

pub fn sync_disk(_: &Path) -> Option<io::Result<()>> {
    None
}

/// There are no overlays.
pub fn is_opaque(_: &Path) -> bool {
    false
}

pub fn make_opaque(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn make_whiteout(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// It only serves to fill in an overlay that was brought from Linux, so a process's id will do.
pub fn boot_id() -> io::Result<String> {
    Ok(format!("{}-", std::process::id()))
}

pub fn share_heaps() {}

pub fn sandbox_remedy() -> &'static str {
    "start Outrider outside any other sandbox, and see that `git status` works (`xcode-select --install`)"
}
