//! Takes the terminal, writes frames to it, and gives it back as it was, also after a panic.

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use crossterm::terminal;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::cells::write_cells;
use super::changes::changes;
use crate::tui::text;

/// Saves the title; then the alternate screen, bracketed paste, focus reports, no wrapping at the
/// margin, and the kitty protocol's unambiguous keys, each with its base key. A terminal ignores what
/// it does not know.
const ENTER: &str = "\x1b[22;2t\x1b[?1049h\x1b[?2004h\x1b[?1004h\x1b[?7l\x1b[>5u";
const LEAVE: &str =
    "\x1b[?2026l\x1b[<u\x1b[?7h\x1b[?1004l\x1b[?2004l\x1b[0m\x1b[?25h\x1b[?1049l\x1b[23;2t";
/// Clicks and drags, but not plain movement, which would wake us for nothing.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";
const BEGIN_FRAME: &str = "\x1b[?2026h\x1b[?25l";
const END_FRAME: &str = "\x1b[?2026l";

/// Past this size the rest of a terminal stays empty.
const MOST_CELLS: (u16, u16) = (1200, 400);

static TAKEN: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Terminal {
    shown: Buffer,
    next: Buffer,
    cursor: Option<Position>,
    title: String,
    mouse: bool,
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let (report, ours) = (std::panic::take_hook(), std::thread::current().id());
            std::panic::set_hook(Box::new(move |panic| {
                // The screen outlives a worker's panic, whose report would only garble it.
                if std::thread::current().id() == ours {
                    give_back();
                }
                if !TAKEN.load(Ordering::Relaxed) {
                    report(panic);
                }
            }));
        });
        let mut terminal = Self::default();
        terminal.take_again()?;
        Ok(terminal)
    }

    /// Also after the process was stopped, when a shell has had the terminal.
    pub fn take_again(&mut self) -> io::Result<()> {
        give_back();
        terminal::enable_raw_mode()?;
        TAKEN.store(true, Ordering::Relaxed);
        (self.title, self.mouse) = (String::new(), false);
        self.repaint();
        write(ENTER)
    }

    /// Lets another program have the terminal for a while.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        give_back();
        let outcome = borrower();
        self.take_again().map(|()| outcome)
    }

    /// Makes the next frame a whole one.
    pub fn repaint(&mut self) {
        self.shown = Buffer::default();
    }

    /// Writes what differs from the last frame in one go, and nothing if nothing does.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer) -> Option<Position>) -> io::Result<()> {
        let mut out = Vec::from(BEGIN_FRAME);
        if self.shown.area.is_empty() {
            let size = terminal::size().ok().filter(|size| size.0 > 0 && size.1 > 0);
            let (width, height) = size.unwrap_or((80, 24));
            let area = Rect::new(0, 0, width.min(MOST_CELLS.0), height.min(MOST_CELLS.1));
            (self.shown, self.next) = (Buffer::empty(area), Buffer::empty(area));
            out.extend(b"\x1b[0m\x1b[2J");
        }
        self.next.reset();
        let cursor = paint(&mut self.next);
        let changes = changes(&self.shown, &self.next);
        if !changes.is_empty() {
            write_cells(&mut out, &changes)?;
        } else if cursor == self.cursor && out.len() == BEGIN_FRAME.len() {
            return Ok(());
        }
        if let Some(Position { x, y }) = cursor {
            write!(out, "\x1b[{};{}H\x1b[?25h", y + 1, x + 1)?;
        }
        out.extend(END_FRAME.as_bytes());
        self.cursor = cursor;
        std::mem::swap(&mut self.shown, &mut self.next);
        write(out)
    }

    pub fn set_mouse(&mut self, on: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.mouse, on) == on {
            return Ok(());
        }
        write(if on { MOUSE_ON } else { MOUSE_OFF })
    }

    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if title == self.title {
            return Ok(());
        }
        self.title = title;
        write(format!("\x1b]2;{}\x07", text::one_line(&self.title)))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// The system sends SIGHUP only to the session's leader, which may not pass it on. And the
/// screen may be waiting for an editor, so the process ends after `grace` in any case.
pub fn end_on_hangup(grace: Duration) -> io::Result<()> {
    let watch = move || {
        // Asking for nothing leaves only hang-ups and errors to report.
        let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events: 0, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`, which outlives the call.
        while unsafe { libc::poll(&raw mut input, 1, -1) } < 0 {
            if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return;
            }
        }
        if input.revents & (libc::POLLHUP | libc::POLLERR) != 0 {
            // SAFETY: `raise` takes no pointers.
            unsafe { libc::raise(libc::SIGHUP) };
            std::thread::sleep(grace);
            std::process::exit(128 + libc::SIGHUP);
        }
    };
    std::thread::Builder::new().stack_size(64 * 1024).spawn(watch).map(drop)
}

fn give_back() {
    if TAKEN.swap(false, Ordering::Relaxed) {
        // A terminal that has gone away needs no restoring.
        _ = write([MOUSE_OFF, LEAVE].concat());
        _ = terminal::disable_raw_mode();
    }
}

pub fn write(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes.as_ref())?;
    out.flush()
}

/// Through the terminal itself (OSC 52), so that it works over SSH.
pub fn copy(text: &str) -> io::Result<()> {
    write(format!("\x1b]52;c;{}\x07", base64::engine::general_purpose::STANDARD.encode(text)))
}

/// A desktop notification where the terminal has them, and the bell.
pub fn notify(message: &str) -> io::Result<()> {
    let message = text::one_line(message).replace(';', ",");
    let term = std::env::var("TERM").unwrap_or_default();
    let code = match term.starts_with("foot") || term.starts_with("rxvt") {
        true => "777;notify;Outrider;",
        false => "9;Outrider: ",
    };
    write(format!("\x1b]{code}{message}\x1b\\\x07"))
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again on a pseudo-terminal, to panic there.
    #[test]
    fn a_panic_is_reported_on_a_restored_terminal() {
        if std::env::var_os("OUTRIDER_PANIC").is_some() {
            let _terminal = Terminal::take().unwrap();
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_is_reported_on_a_restored_terminal"]);
        command.env("OUTRIDER_PANIC", "1");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut output = Vec::new();
        _ = pty.master.try_clone_reader().unwrap().read_to_end(&mut output);
        assert!(!child.wait().unwrap().success());
        let output = String::from_utf8_lossy(&output);
        // Only a terminal that has left raw mode adds the carriage return.
        assert!(output.split_once(LEAVE).unwrap().1.contains("on purpose\r\n"), "{output:?}");
    }
}
