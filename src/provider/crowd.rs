//! Many streams are read in batches, since waking for each piece costs more than reading it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// From this many open streams on, their pieces gather for this long.
const CROWD: usize = 8;
const GATHERING: Duration = Duration::from_millis(1);

static OPEN: AtomicUsize = AtomicUsize::new(0);

/// Counts as an open stream while it lives.
pub(super) struct Member(());

impl Member {
    pub fn join() -> Self {
        OPEN.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Ordering::Relaxed);
    }
}

/// For the runtime to call when it has run out of work. It sets no timer, so idle stays idle.
pub fn let_streams_gather() {
    if OPEN.load(Ordering::Relaxed) >= CROWD {
        std::thread::sleep(GATHERING);
    }
}
