//! The symbols that tell states apart without colour, and what stands for them in ASCII.

use crate::protocol::{Millis, Status};

pub const OK: &str = "✓";
pub const FAIL: &str = "✗";
pub const WARN: &str = "⚠";
pub const PROMPT: &str = "›";
pub const REVIEW: &str = "●";
pub const QUEUED: &str = "○";
pub const RUNS: &str = "▶";
pub const ASK: &str = "?";
pub const STOPPED: &str = "⊘";
pub const FOLDED: &str = "▸";
pub const OPEN: &str = "▾";
pub const BAR: &str = "▌";

/// How long each frame of the spinner lasts.
pub const SPIN_MS: Millis = 100;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

pub fn spinner(now: Millis) -> &'static str {
    SPINNER[(now / SPIN_MS) as usize % SPINNER.len()]
}

pub fn status(status: Status, now: Millis) -> &'static str {
    match status {
        Status::Queued => QUEUED,
        Status::Running => spinner(now),
        Status::Waiting => "◐",
        Status::Paused | Status::Interrupted => "‖",
        Status::Held => REVIEW,
        Status::Done => OK,
        Status::Failed => FAIL,
        Status::Cancelled => STOPPED,
    }
}

/// One cell for one cell, so that no layout changes. Letters of any script stay as they are.
pub(super) fn to_ascii(symbol: char) -> Option<char> {
    Some(match symbol {
        '━' => '=',
        '─' | '╌' | '┄' | '–' | '—' | '−' | '•' | '◦' | '·' => '-',
        '│' | '╷' | '┃' | '┆' | '▌' | '▎' | '▏' | '▐' => '|',
        '✓' | '\u{2500}'..='\u{257f}' => '+',
        '✗' | '×' => 'x',
        '⚠' => '!',
        '›' | '▸' | '▶' | '→' | '↳' | '»' => '>',
        '‹' | '◂' | '←' | '↩' | '«' => '<',
        '▾' | '▼' | '↓' => 'v',
        '▴' | '▲' | '↑' => '^',
        '●' | '◆' | '✎' | '∴' => '*',
        '○' | '◇' => 'o',
        '◐' => '~',
        '‖' | '▓' | '▄' => '=',
        '⊘' => '/',
        '…' | '⋯' | '⋮' | '░' => '.',
        '▒' => ':',
        '▂' => '_',
        '\u{2580}'..='\u{259f}' | '■' => '#',
        '\u{2800}'..='\u{28ff}' => {
            let frame = SPINNER.iter().position(|frame| frame.starts_with(symbol));
            ['|', '/', '-', '\\'][frame.unwrap_or(0) % 4]
        }
        '“' | '”' => '"',
        '‘' | '’' => '\'',
        '\u{fffd}' => '?',
        _ => return None,
    })
}
