//! Confinement by namespaces, through the `bwrap` program.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use super::layout::{Layers, Layout, Sight};
use crate::process::find_program;

const ISOLATED: &str = "--unshare-all --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";

pub(super) fn arguments(layout: &Layout, folder: &Path) -> io::Result<Vec<OsString>> {
    let lifetime = if layout.keeps_leftovers { "" } else { " --die-with-parent" };
    starting_with(&format!("{ISOLATED}{lifetime}"), layout, folder)
}

#[cfg(target_os = "linux")]
pub(super) fn only_network() -> io::Result<Vec<OsString>> {
    starting_with("--unshare-net --dev-bind / /", &Layout::default(), Path::new("/"))
}

/// Only the layout's mounts, and no limits.
#[cfg(target_os = "linux")]
pub(super) fn unconfined(layout: &Layout, folder: &Path) -> io::Result<Vec<OsString>> {
    starting_with("--dev-bind / /", layout, folder)
}

fn starting_with(options: &str, layout: &Layout, folder: &Path) -> io::Result<Vec<OsString>> {
    let program = find_program("bwrap").ok_or_else(|| io::Error::other("it is not installed"))?;
    let mut arguments = vec![program.into()];
    arguments.extend(options.split(' ').map(OsString::from));
    let mut add = |option: &str, paths: &[&Path]| {
        let paths = paths.iter().map(|path| path.as_os_str());
        arguments.extend([OsStr::new(option)].into_iter().chain(paths).map(Into::into));
    };
    if layout.network {
        add("--share-net", &[]);
    }
    let mut emptied = Vec::new();
    for (path, sight) in &layout.places {
        match sight {
            Sight::Read => add("--ro-bind", &[path, path]),
            Sight::Write => add("--bind", &[path, path]),
            Sight::Bound { from, writable: true } => add("--bind", &[from, path]),
            Sight::Bound { from, writable: false } => add("--ro-bind", &[from, path]),
            Sight::HiddenFolder => {
                add("--tmpfs", &[path]);
                emptied.push(path);
            }
            Sight::HiddenFile if emptied.iter().any(|folder| path.parent() == Some(folder)) => {}
            // Package managers stop at a file that they cannot open, but not at an empty one.
            Sight::HiddenFile => add("--ro-bind", &[&layout.empty, path]),
            Sight::Layered(Layers { below, upper_and_work }) => {
                below.iter().for_each(|folder| add("--overlay-src", &[folder]));
                match upper_and_work {
                    Some([upper, work]) => add("--overlay", &[upper, work, path]),
                    None => add("--ro-overlay", &[path]),
                }
            }
        }
    }
    // Last, since the places within them need mount points.
    emptied.iter().for_each(|folder| add("--remount-ro", &[folder]));
    add("--chdir", &[folder]);
    add("--", &[]);
    Ok(arguments)
}
