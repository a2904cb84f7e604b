//! Finds out, by trying, what this machine can enforce. The first call of each function blocks.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;

use super::layout::{Layers, Layout, Sight};
use super::{bubblewrap, discard, sandbox_exec, wrapper};
use crate::config::{Mechanism, create_private_dir};
use crate::process::reaper;
use crate::protocol::first_line;

/// Names the one mechanism to try. After it, `-restricted` leaves namespaces to bubblewrap
/// alone, as some systems do, and `-basic` also does without overlays.
const CHOICE: &str = "OUTRIDER_SANDBOX";

const BEST_FIRST: &[Mechanism] = match cfg!(target_os = "macos") {
    true => &[Mechanism::SandboxExec],
    false => &[Mechanism::Bubblewrap, Mechanism::Landlock],
};

static CHOSEN: LazyLock<String> = LazyLock::new(|| std::env::var(CHOICE).unwrap_or_default());

/// With the reasons why no better one is in use.
static FOUND: LazyLock<(Mechanism, Vec<String>)> = LazyLock::new(|| {
    let name = CHOSEN.trim_end_matches("-basic").trim_end_matches("-restricted");
    let (candidates, mut passed_over) = match name.parse() {
        _ if name.is_empty() => (BEST_FIRST.to_vec(), Vec::new()),
        Ok(chosen) => (vec![chosen], vec![format!("{CHOICE} is set to {}", *CHOSEN)]),
        Err(error) => (Vec::new(), vec![format!("{CHOICE}: {error}")]),
    };
    let works = |candidate: &Mechanism| {
        try_out(*candidate)
            .map_err(|error| passed_over.push(format!("{candidate}: {error}")))
            .is_ok()
    };
    (candidates.into_iter().find(works).unwrap_or(Mechanism::None), passed_over)
});

pub fn mechanism() -> Mechanism {
    FOUND.0
}

/// Why no better mechanism is in use.
pub fn passed_over() -> &'static [String] {
    &FOUND.1
}

/// Whether the reaper may make namespaces itself.
#[cfg(target_os = "linux")]
pub(super) fn has_namespaces() -> bool {
    static WORK: LazyLock<bool> = LazyLock::new(|| {
        let namespaces = super::namespaces::Namespaces { own_network: true, ..Default::default() };
        let is_wanted = !CHOSEN.ends_with("-basic") && !CHOSEN.ends_with("-restricted");
        is_wanted && namespaces.arguments().and_then(runs).is_ok()
    });
    mechanism() != Mechanism::None && *WORK
}

#[cfg(not(target_os = "linux"))]
fn has_namespaces() -> bool {
    false
}

/// Whether a command can be shown one folder at another's path.
pub fn can_mount() -> bool {
    mechanism() == Mechanism::Bubblewrap || has_namespaces()
}

/// Whether a command without the network can still talk to servers that it starts itself.
pub fn own_loopback() -> bool {
    can_mount()
}

pub fn may_have_overlays() -> bool {
    !CHOSEN.ends_with("-basic") && can_mount()
}

/// Whether `lower` can have an overlay whose changes are kept in `scratch`. It always blocks.
pub fn overlay_works(lower: &Path, scratch: &Path) -> bool {
    let trial = scratch.join(format!("trial-{:x}", fastrand::u64(..)));
    let attempt = || {
        let folders = ["upper", "work"].map(|name| trial.join(name));
        folders.iter().try_for_each(|folder| create_private_dir(folder))?;
        let layers = Layers { below: vec![lower.to_owned()], upper_and_work: Some(folders) };
        let places = vec![(lower.to_owned(), Sight::Layered(layers))];
        runs(wrapper(Layout { places, ..Layout::default() }, Path::new("/"))?)
    };
    let works = may_have_overlays() && attempt().is_ok();
    discard(&trial).ok();
    works
}

/// Whether a command is kept from signalling other processes.
pub fn scopes_signals() -> bool {
    match mechanism() {
        #[cfg(target_os = "linux")]
        Mechanism::Landlock => super::landlock::version() >= landlock::ABI::V6 as i64,
        other => other != Mechanism::None,
    }
}

fn try_out(mechanism: Mechanism) -> io::Result<()> {
    let layout = Layout::default();
    match mechanism {
        Mechanism::Bubblewrap => runs(bubblewrap::arguments(&layout, Path::new("/"))?),
        #[cfg(target_os = "linux")]
        Mechanism::Landlock => runs(super::landlock::arguments(layout, false)?),
        #[cfg(not(target_os = "linux"))]
        Mechanism::Landlock => Err(io::Error::other("it needs Linux")),
        Mechanism::SandboxExec => runs_git_under_profile(),
        Mechanism::None => Ok(()),
    }
}

/// A profile that a shell starts under may still deny what Apple's own programs need.
fn runs_git_under_profile() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let temp = folder.path().canonicalize()?;
    let places = vec![(temp.clone(), Sight::Write)];
    let wrapper =
        sandbox_exec::arguments(&Layout { places, temp: temp.clone(), ..Layout::default() });
    let script = format!(
        r#"export HOME="$PWD" TMPDIR="$PWD" {0}="$PWD/{0}"
        command -v git || exit 0; git init -q . && git status"#,
        sandbox_exec::TOOL_CACHE
    );
    runs_script(wrapper, &script, &temp)
}

/// Has a wrapper run a command that does nothing.
fn runs(wrapper: Vec<OsString>) -> io::Result<()> {
    runs_script(wrapper, ":", Path::new("/"))
}

fn runs_script(wrapper: Vec<OsString>, script: &str, folder: &Path) -> io::Result<()> {
    let (mut reaper, _lifeline) = reaper::command()?;
    reaper.args(wrapper).args(["/bin/sh", "-c", script]).current_dir(folder).stdin(Stdio::null());
    // These would lead git to the user's repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        reaper.env_remove(name);
    }
    let output = reaper.output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(first_line(&String::from_utf8_lossy(&output.stderr), 200))),
    }
}
