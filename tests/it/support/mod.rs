//! What the tests share: a place to run the real binary, and a model server to run it against.
//!
//! ```ignore
//! let mock = Mock::new(|_| Reply::text("Hello."));
//! let run = Site::new(&mock).run(&["Say hello"]);
//! assert_eq!(run.answer(), "Hello.");
//! ```

mod calls;
mod mock;
mod run;
mod screen;
mod site;

use std::time::{Duration, Instant};

pub use calls::*;
pub use mock::*;
pub use run::*;
pub use screen::*;
pub use serde_json::{Value, json};
pub use site::*;

/// How long anything may take on a loaded machine before its test fails. `TEST_PATIENCE` gives
/// other seconds.
fn patience() -> Duration {
    let seconds = std::env::var("TEST_PATIENCE").ok().and_then(|it| it.parse().ok());
    Duration::from_secs(seconds.unwrap_or(60))
}

/// Returns the first value that `probe` finds; fails the test, naming `what`, if none comes.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(probe) {
        Some(found) => found,
        None => panic!("timed out waiting for {what}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < patience() {
        if let Some(found) = probe() {
            return Some(found);
        }
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(50)),
        );
    }
    None
}

/// Fails, showing the whole text, unless it holds the fragment.
#[track_caller]
pub fn assert_has(text: impl AsRef<str>, fragment: &str) {
    let text = text.as_ref();
    assert!(text.contains(fragment), "expected {fragment:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, fragment: &str) {
    let text = text.as_ref();
    assert!(!text.contains(fragment), "did not expect {fragment:?} in:\n{text}");
}

/// Says so if it is not, since the caller then skips what needs it. `.ci/run` installs them all.
pub fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    if !found {
        skip(program);
    }
    found
}

/// In CI a test must not pass for want of a program.
pub fn skip(missing: &str) {
    assert!(
        std::env::var_os("CI").is_none(),
        "{missing} is not installed; `.ci/run` must install it"
    );
    eprintln!("skipped: what needs {missing}, which is not installed");
}

/// For a value of `OUTRIDER_SANDBOX`.
pub fn is_available(mechanism: &&str) -> bool {
    !mechanism.starts_with("bubblewrap") || is_installed("bwrap")
}
