//! Tells an absent user that something needs them.

use crate::protocol::{Event, Millis, Progress, Record, Status};
use crate::tui::context::{Context, Effect};

/// Where the terminal does not report its focus, a user who has not typed for this long is away.
const AWAY: Millis = 30_000;
/// Thirty results at once ring once.
const QUIET: Millis = 5_000;

pub struct Attention {
    pub notifies: bool,
    pub focused: bool,
    pub last_input: Millis,
    /// When the terminal last got the focus back.
    pub returned: Millis,
    last_ring: Millis,
}

impl Attention {
    pub fn new(now: Millis) -> Self {
        Self { notifies: true, focused: true, last_input: now, returned: 0, last_ring: 0 }
    }

    /// A notification holds our own words only, since it may show on a locked screen.
    pub fn record(&mut self, record: &Record, cx: &mut Context) {
        let news = match &record.event {
            Event::Asked(_) => "needs your answer",
            Event::Status { status: Status::Held, .. } => "has a result to review",
            Event::Checked(it) if it.version.is_some() && it.failures().next().is_some() => {
                "has failed a check"
            }
            Event::Status { status: Status::Paused, .. } => "is paused",
            Event::Status { status: Status::Failed, .. } if record.agent.is_main() => "has failed",
            Event::Status { status: Status::Done, .. }
                if record.agent.is_main() && cx.state.controls.guest.is_none() =>
            {
                "has answered"
            }
            Event::Pipeline { progress: Progress::Halted(_), .. } => "has a pipeline that halted",
            _ => return,
        };
        let away = !self.focused || cx.now.saturating_sub(self.last_input) >= AWAY;
        if self.notifies && away && cx.now.saturating_sub(self.last_ring) >= QUIET {
            self.last_ring = cx.now;
            cx.effect(Effect::Notify(format!("{} {news}", record.agent)));
        }
    }
}
