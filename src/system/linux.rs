use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{
    CWD, FileType, Mode, XattrFlags, ioctl_ficlone, lgetxattr, lsetxattr, mknodat, syncfs,
};

pub const OPENER: &str = "xdg-open";
/// Keeps modes, times and links, and shares the files' blocks where the file system can.
pub const COPY_FOLDER: &[&str] = &["cp", "-a", "--reflink=auto"];
/// Whether the usual file system takes names that differ in case or in Unicode form for one.
pub const FOLDS_NAMES: bool = false;

const OPAQUE: &str = "user.overlay.opaque";

/// Whether a copy of this file in `folder` would share its blocks.
pub fn can_clone(file: &Path, folder: &Path) -> bool {
    let files = File::open(file).and_then(|from| Ok((from, tempfile::tempfile_in(folder)?)));
    files.is_ok_and(|(from, to)| ioctl_ficlone(to, from).is_ok())
}

/// Writes out the whole file system that holds `path`. `None` if the system has no way to.
pub fn sync_disk(path: &Path) -> Option<io::Result<()>> {
    Some(File::open(path).and_then(|file| Ok(syncfs(file)?)))
}

/// Whether an overlay's folder was deleted and made again, and so hides those below it.
pub fn is_opaque(folder: &Path) -> bool {
    let mut value = [0; 1];
    lgetxattr(folder, OPAQUE, &mut value).is_ok() && value == *b"y"
}

pub fn make_opaque(folder: &Path) -> io::Result<()> {
    Ok(lsetxattr(folder, OPAQUE, b"y", XattrFlags::empty())?)
}

/// Marks in an overlay's layer that the file of a lower one is deleted.
pub fn make_whiteout(path: &Path) -> io::Result<()> {
    Ok(mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Differs after each start of the system.
pub fn boot_id() -> io::Result<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").map(|id| id.replace('\n', "-"))
}

/// glibc gives each busy thread a heap of its own, up to eight for a core, and none of them shrinks.
pub fn share_heaps() {
    #[cfg(target_env = "gnu")]
    // SAFETY: neither takes a pointer.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, libc::sysconf(libc::_SC_NPROCESSORS_ONLN) as i32);
    }
}

/// What the user can do to get the strongest sandbox.
pub fn sandbox_remedy() -> &'static str {
    let switch = std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    match switch.is_ok_and(|value| value.starts_with(b"1")) {
        true => {
            "AppArmor restricts user namespaces here; allow them to bubblewrap:\n\
             sudo apt install bubblewrap apparmor-profiles\n\
             sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/\n\
             sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
        }
        false => "install bubblewrap, and see that user namespaces are allowed",
    }
}
