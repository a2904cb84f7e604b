//! The small process between the engine and a command, which sees that nothing is left behind.
//!
//! It leads a new session and adopts the command's orphans. When the command ends, or the
//! engine's end of the lifeline closes, as it also does on `kill -9`, it ends the whole tree.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::helper::{self, checked};
use super::{confine, tree};
use crate::protocol::{Millis, now};

/// Where the reaper finds its end of the lifeline.
const LIFELINE: RawFd = 3;
/// The options that name a file for [`ended_at`], and a checkout with placeholders.
pub(super) const END_FILE: &str = "--end-file";
pub(super) const PLACEHOLDERS: &str = "--placeholders";
/// The option that gives a line to print if the command leaves a process behind.
pub(super) const LEFTOVERS_NOTE: &str = "--leftovers-note";
/// Between TERM and KILL.
const GRACE: Duration = Duration::from_millis(1000);
/// How long KILL is repeated: a process of another user, or one stuck in the kernel, may not die.
const PATIENCE: Duration = Duration::from_secs(3);
/// The longest that ending a tree can take.
pub(super) const LONGEST_END: Duration = Duration::from_secs(6);

/// The reapers that nobody has yet seen end.
static AT_WORK: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

pub(super) fn at_work() -> MutexGuard<'static, BTreeSet<u32>> {
    AT_WORK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Blocks until the trees of the commands that were dropped have ended. Call it last in `main`.
pub fn outlive_commands() {
    let start = Instant::now();
    // SAFETY: a null status is allowed.
    let runs =
        |pid: u32| unsafe { libc::waitpid(pid.cast_signed(), null_mut(), libc::WNOHANG) == 0 };
    for &pid in at_work().iter() {
        while runs(pid) && start.elapsed() < LONGEST_END {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// Dropping it ends the command's tree.
pub(super) struct Lifeline {
    _engine_end: PipeWriter,
}

/// A reaper that will run its arguments.
pub(super) fn command() -> io::Result<(Command, Lifeline)> {
    let (reaper_end, engine_end) = io::pipe()?;
    let mut command = helper::command(helper::REAPER)?;
    let hand_over = move || {
        // SAFETY: plain system calls on a descriptor that the closure owns.
        unsafe {
            checked(libc::setsid())?;
            checked(libc::dup2(reaper_end.as_raw_fd(), LIFELINE))?;
            checked(libc::fcntl(LIFELINE, libc::F_SETFD, 0))
        }
    };
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe { command.pre_exec(hand_over) };
    Ok((command, Lifeline { _engine_end: engine_end }))
}

pub(super) fn main(mut argv: &[OsString]) -> io::Result<i32> {
    // SAFETY: changes only a descriptor's flag.
    checked(unsafe { libc::fcntl(LIFELINE, libc::F_SETFD, libc::FD_CLOEXEC) })?;
    tree::adopt_orphans()?;
    let signals = catch_signals()?;
    let end_file = take_option(&mut argv, END_FILE);
    // Held here too, since a killed engine cannot clear them up.
    let placeholders = take_option(&mut argv, PLACEHOLDERS).map(confine::Placeholders::put);
    let placeholders = placeholders.transpose()?;
    let leftovers_note = take_option(&mut argv, LEFTOVERS_NOTE);
    let mut command = command_from(argv)?;
    // In a group of its own, so that a script's `kill 0` spares the reaper.
    let child = command.process_group(0).spawn();
    let pid = child.map_err(|error| helper::cannot_run(&command, &error))?.id().cast_signed();

    let mut reaper = Reaper { pid, status: None, signals };
    while reaper.status.is_none() && reaper.sleep(None) {
        reaper.reap();
    }
    // Also at once, since the next engine may look before a slow tree has ended.
    let note_end = || end_file.map(|file| std::fs::write(file, now().to_string()));
    note_end();
    let has_exited = reaper.status.is_some();
    let had_leftovers = reaper.end_tree() && has_exited;
    if let Some(note) = leftovers_note.filter(|_| had_leftovers) {
        _ = writeln!(io::stderr(), "\n{}", note.display());
    }
    note_end();
    drop(placeholders);
    Ok(pass_on(reaper.status))
}

fn take_option<'a>(argv: &mut &'a [OsString], name: &str) -> Option<&'a Path> {
    let ([_, value], rest) = argv.split_first_chunk().filter(|([option, _], _)| option == name)?;
    *argv = rest;
    Some(Path::new(value))
}

/// When the last command that named this file ended. A killed engine cannot say.
pub fn ended_at(file: &Path) -> Option<Millis> {
    std::fs::read_to_string(file).ok()?.parse().ok()
}

/// The command that the reaper's arguments spell, after any options that confine it.
fn command_from(mut argv: &[OsString]) -> io::Result<Command> {
    let mut steps = Vec::new();
    while let [option, value, rest @ ..] = argv
        && let Some(step) = confine::step(option)
    {
        steps.push((step, value.clone()));
        argv = rest;
    }
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments);
    for (step, value) in steps {
        // Only an error's number reaches the parent, so its words are printed here.
        let report = |error: &io::Error| eprintln!("outrider: cannot confine the command: {error}");
        // SAFETY: the reaper has one thread, so its child is free to allocate.
        unsafe { command.pre_exec(move || step(&value).inspect_err(report)) };
    }
    Ok(command)
}

struct Reaper {
    pid: libc::pid_t,
    status: Option<ExitStatus>,
    signals: UnixStream,
}

impl Reaper {
    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call.
            match unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) } {
                0 => return true,
                -1 => return false,
                pid if pid == self.pid => self.status = Some(ExitStatus::from_raw(status)),
                _ => {}
            }
        }
    }

    /// Waits for a signal and for `limit`, or without one for the lifeline. False means stop.
    fn sleep(&mut self, limit: Option<Duration>) -> bool {
        let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let mut watched = [watch(self.signals.as_raw_fd()), watch(LIFELINE)];
        let (count, millis) = limit.map_or((2, -1), |limit| (1, limit.as_millis() as i32));
        // SAFETY: `watched` holds at least `count` entries.
        unsafe { libc::poll(watched.as_mut_ptr(), count, millis) };
        let mut caught = [0; 64];
        let length = self.signals.read(&mut caught).unwrap_or(0);
        watched[1].revents == 0
            && caught[..length].iter().all(|&signal| i32::from(signal) == libc::SIGCHLD)
    }

    /// Says whether there was anything to end.
    fn end_tree(&mut self) -> bool {
        // Bubblewrap's inner process follows the command by itself, which spares a search.
        if self.status.is_some() && !self.is_empty() {
            self.sleep(Some(Duration::from_millis(10)));
        }
        if self.is_empty() {
            return false;
        }
        let found_any = tree::ask_to_end(self.pid);
        let start = Instant::now();
        while !self.is_empty() && start.elapsed() < GRACE + PATIENCE {
            if start.elapsed() >= GRACE {
                tree::kill(self.pid);
            }
            self.sleep(Some(Duration::from_millis(20)));
        }
        found_any
    }

    fn is_empty(&mut self) -> bool {
        !self.reap() && !tree::has_strays(self.pid)
    }
}

/// Turns signals into bytes on a socket, which can be waited for together with the lifeline.
fn catch_signals() -> io::Result<UnixStream> {
    static WRITER: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn note(signal: libc::c_int) {
        let byte = signal as u8;
        // SAFETY: `write` is async-signal-safe, and reads one byte that is on the stack.
        unsafe { libc::write(WRITER.load(Ordering::Relaxed), (&raw const byte).cast(), 1) };
    }
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    writer.set_nonblocking(true)?;
    WRITER.store(writer.into_raw_fd(), Ordering::Relaxed);
    for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGHUP, libc::SIGINT] {
        // SAFETY: the handler makes only async-signal-safe calls.
        unsafe { libc::signal(signal, note as *const () as libc::sighandler_t) };
    }
    Ok(reader)
}

/// Ends as the command did: by its signal, or else by returning its exit code.
fn pass_on(status: Option<ExitStatus>) -> i32 {
    if let Some(code) = status.and_then(|status| status.code()) {
        return code;
    }
    let signal = status.and_then(|status| status.signal()).unwrap_or(libc::SIGKILL);
    // SAFETY: plain system calls; the limit outlives its call.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    128 + signal
}
