//! The real binary on a pseudo-terminal, seen through an emulated screen.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::{Arc, Mutex, Weak};

use base64::Engine;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY, Site, poll};

/// Dropping it kills the process.
pub struct Screen {
    child: Mutex<Box<dyn Child + Send + Sync>>,
    /// Absent once it has been hung up.
    master: Option<(Box<dyn MasterPty + Send>, Arc<File>)>,
    seen: Arc<Mutex<Seen>>,
}

struct Seen {
    parser: vt100::Parser<Requests>,
    bytes: Vec<u8>,
    /// How many of them the parser has had: a frame shows only once it is whole.
    parsed: usize,
    is_over: bool,
}

/// What the program has asked of the terminal.
#[derive(Default, Clone)]
pub struct Requests {
    pub title: String,
    pub clipboard: String,
    pub bells: usize,
}

impl vt100::Callbacks for Requests {
    fn audible_bell(&mut self, _: &mut vt100::Screen) {
        self.bells += 1;
    }

    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into_owned();
    }

    fn copy_to_clipboard(&mut self, _: &mut vt100::Screen, _: &[u8], data: &[u8]) {
        let text = base64::engine::general_purpose::STANDARD.decode(data).unwrap();
        self.clipboard = String::from_utf8(text).unwrap();
    }
}

impl Site {
    /// `outrider ARGS` at 120×36, once its composer is there.
    #[track_caller]
    pub fn screen(&self, args: &[&str]) -> Screen {
        let screen = Screen::start(self, BINARY, args, (120, 36));
        screen.wait_for("to main");
        screen
    }
}

impl Screen {
    pub fn start(site: &Site, program: &str, args: &[&str], (cols, rows): (u16, u16)) -> Self {
        let pty =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(&site.project);
        command.env_clear();
        site.env.iter().for_each(|(name, value)| command.env(name, value));
        let child = Mutex::new(pty.slave.spawn_command(command).unwrap());
        // SAFETY: the master is open for as long as this borrow lasts.
        let master = unsafe { BorrowedFd::borrow_raw(pty.master.as_raw_fd().unwrap()) };
        let file = Arc::new(File::from(master.try_clone_to_owned().unwrap()));
        let parser =
            vt100::Parser::new_with_callbacks(side(rows), side(cols), 0, Requests::default());
        let seen =
            Arc::new(Mutex::new(Seen { parser, bytes: Vec::new(), parsed: 0, is_over: false }));
        let (output, shared) = (Arc::downgrade(&file), seen.clone());
        std::thread::spawn(move || watch(&output, &shared));
        Self { child, master: Some((pty.master, file)), seen }
    }

    /// Writes these bytes to its input as they are.
    pub fn write(&self, text: &str) -> &Self {
        (&*self.master.as_ref().unwrap().1).write_all(text.as_bytes()).unwrap();
        self
    }

    /// Types a line, and Enter.
    pub fn send(&self, line: &str) -> &Self {
        self.write(line).press("enter")
    }

    /// Keys with spaces between, named as in `[keys]`: `"ctrl+o j enter"`.
    pub fn press(&self, keys: &str) -> &Self {
        self.write(&keys.split(' ').map(encode).collect::<String>())
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.write(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Presses the left button at one column and row, and lets go at another.
    pub fn drag(&self, from: (u16, u16), to: (u16, u16)) -> &Self {
        let report =
            |button, (x, y): (u16, u16), end| format!("\x1b[<{button};{};{}{end}", x + 1, y + 1);
        let moved = if from == to { String::new() } else { report(32, to, 'M') };
        self.write(&[report(0, from, 'M'), moved, report(0, to, 'm')].concat())
    }

    pub fn resize(&self, cols: u16, rows: u16) -> &Self {
        self.seen.lock().unwrap().parser.set_size(side(rows), side(cols));
        self.master
            .as_ref()
            .unwrap()
            .0
            .resize(PtySize { rows, cols, ..PtySize::default() })
            .unwrap();
        self
    }

    /// Cells, colours, the cursor and modes.
    pub fn look<T>(&self, at: impl FnOnce(&vt100::Screen) -> T) -> T {
        at(self.seen.lock().unwrap().parser.screen())
    }

    pub fn text(&self) -> String {
        self.look(|screen| screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n"))
    }

    /// With its colours, as `assets/screenshot/render.py` takes it.
    pub fn coloured(&self) -> String {
        let code = |layer: u8, colour| match colour {
            vt100::Color::Rgb(red, green, blue) => format!(";{layer};2;{red};{green};{blue}"),
            _ => String::new(),
        };
        self.look(|screen| {
            let (rows, cols) = screen.size();
            let cell = |cell: &vt100::Cell| {
                let (bold, text) = (if cell.bold() { ";1" } else { "" }, cell.contents());
                format!(
                    "\x1b[0{bold}{}{}m{text:1}",
                    code(38, cell.fgcolor()),
                    code(48, cell.bgcolor())
                )
            };
            let row = |row| {
                (0..cols.get())
                    .filter_map(|col| screen.cell(row, col))
                    .map(cell)
                    .collect::<String>()
                    + "\n"
            };
            (0..rows.get()).map(row).collect()
        })
    }

    /// All that it has written, control sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().bytes).into_owned()
    }

    pub fn requests(&self) -> Requests {
        self.seen.lock().unwrap().parser.callbacks().clone()
    }

    /// Fails, showing the screen, unless its text comes to be as `holds` wants it.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut(&str) -> bool) -> &Self {
        let settled = poll(|| {
            let is_over = self.seen.lock().unwrap().is_over;
            Some(holds(&self.text())).filter(|held| *held || is_over)
        });
        assert!(settled == Some(true), "the screen never showed {what}:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn wait_for(&self, fragment: &str) -> &Self {
        self.wait_for_all(&[fragment])
    }

    /// All in the same frame.
    #[track_caller]
    pub fn wait_for_all(&self, fragments: &[&str]) -> &Self {
        self.wait_until(&format!("{fragments:?}"), |text| {
            fragments.iter().all(|it| text.contains(it))
        })
    }

    #[track_caller]
    pub fn wait_gone(&self, fragment: &str) -> &Self {
        self.wait_until(&format!("itself without {fragment:?}"), |text| !text.contains(fragment))
    }

    /// The column and row at which this text starts, once it shows.
    #[track_caller]
    pub fn find(&self, fragment: &str) -> (u16, u16) {
        let mut place = None;
        self.wait_until(fragment, |text| {
            let in_row = |(row, line): (u16, &str)| {
                Some((
                    unicode_width::UnicodeWidthStr::width(&line[..line.find(fragment)?]) as u16,
                    row,
                ))
            };
            place = (0..).zip(text.lines()).find_map(in_row);
            place.is_some()
        });
        place.unwrap()
    }

    pub fn pid(&self) -> i32 {
        self.child.lock().unwrap().process_id().unwrap() as i32
    }

    /// Whether the terminal is as a shell needs it.
    pub fn is_restored(&self) -> bool {
        // SAFETY: an all-zero `termios` is valid, and the pointer outlives the call.
        let modes = unsafe {
            let mut modes: libc::termios = std::mem::zeroed();
            libc::tcgetattr(self.master.as_ref().unwrap().1.as_raw_fd(), &raw mut modes);
            modes.c_lflag
        };
        let plain = |screen: &vt100::Screen| {
            !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
        };
        modes & libc::ICANON != 0 && modes & libc::ECHO != 0 && self.look(plain)
    }

    /// Closes the terminal, as closing its window would, and waits for the process to end.
    #[track_caller]
    pub fn hang_up(mut self) {
        self.master = None;
        self.finish();
    }

    /// Waits for its end, and gives its exit code.
    #[track_caller]
    pub fn finish(&self) -> u32 {
        let ended = || self.child.lock().unwrap().try_wait().unwrap();
        match poll(|| ended().filter(|_| self.seen.lock().unwrap().is_over)) {
            Some(status) => status.exit_code(),
            None => panic!("it did not end:\n{}", self.text()),
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let child = self.child.get_mut().unwrap();
        if let (Ok(None), Some(pid)) = (child.try_wait(), child.process_id()) {
            super::signal(pid as i32, libc::SIGKILL);
            let _ = child.wait();
        }
    }
}

fn side(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).unwrap()
}

/// Holds the terminal open only while it reads, so that a test can close it.
fn watch(output: &Weak<File>, seen: &Mutex<Seen>) {
    let mut buffer = [0; 1 << 16];
    while let Some(file) = output.upgrade() {
        let mut ready = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`, which outlives the call.
        if unsafe { libc::poll(&raw mut ready, 1, 50) } < 1 {
            continue;
        }
        let Ok(length @ 1..) = (&*file).read(&mut buffer) else { break };
        let Seen { parser, bytes, parsed, .. } = &mut *seen.lock().unwrap();
        bytes.extend_from_slice(&buffer[..length]);
        let last = |mark: &str| memchr::memmem::rfind(&bytes[*parsed..], mark.as_bytes());
        let open_frame = last("\x1b[?2026h").filter(|begin| Some(*begin) > last("\x1b[?2026l"));
        let whole = open_frame.map_or(bytes.len(), |begin| *parsed + begin);
        parser.process(&bytes[*parsed..whole]);
        *parsed = whole;
    }
    seen.lock().unwrap().is_over = true;
}

fn encode(key: &str) -> String {
    let sequence = match key {
        "enter" => "\r",
        "tab" => "\t",
        "space" => " ",
        "backspace" => "\x7f",
        // In the kitty protocol's form, which cannot merge with the next key.
        "esc" => "\x1b[27u",
        "shift+tab" => "\x1b[Z",
        "up" => "\x1b[A",
        "down" => "\x1b[B",
        "right" => "\x1b[C",
        "left" => "\x1b[D",
        "home" => "\x1b[H",
        "end" => "\x1b[F",
        "pageup" => "\x1b[5~",
        "pagedown" => "\x1b[6~",
        "f1" => "\x1bOP",
        "f2" => "\x1bOQ",
        _ => match key.split_once('+') {
            Some(("ctrl", letter)) => return char::from(letter.as_bytes()[0] & 0x1f).to_string(),
            Some(("alt", key)) => return format!("\x1b{key}"),
            _ if key.chars().count() == 1 => key,
            _ => panic!("no key is called {key:?}"),
        },
    };
    sequence.to_owned()
}
