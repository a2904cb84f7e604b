//! Reads the terminal's input.

use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use crossterm::event::Event;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::burst::with_pastes;
use super::decode::Decoder;

const INPUT: RawFd = libc::STDIN_FILENO;
/// Once this many events have come at once, more are waited for, as long as this pause.
const FLOWING: usize = 64;
const PAUSE: Duration = Duration::from_millis(30);
/// The screen gets its turn after this many.
const MOST_EVENTS: usize = 1 << 20;

/// It reads only while [`Self::next`] is awaited, so another program can have the terminal between.
pub struct Keyboard {
    input: AsyncFd<RawFd>,
    decoder: Decoder,
}

impl Keyboard {
    pub fn new() -> io::Result<Self> {
        // SAFETY: standard input stays open for as long as the process lasts.
        let input = unsafe { AsyncFd::register_with_interest(INPUT, Interest::READABLE) }?;
        Ok(Self { input, decoder: Decoder::default() })
    }

    /// The events that have come together. It fails once the terminal has gone.
    pub async fn next(&mut self) -> io::Result<Vec<Event>> {
        let mut burst = Vec::new();
        while burst.is_empty() {
            let mut ready = self.input.readable().await?;
            let mut buffer = [0; 4096];
            while burst.len() < MOST_EVENTS {
                if !has_input(if burst.len() < FLOWING { Duration::ZERO } else { PAUSE })? {
                    ready.clear_ready();
                    self.decoder.pause(&mut burst);
                    break;
                }
                self.decoder.feed(read(&mut buffer)?, &mut burst);
            }
        }
        Ok(with_pastes(&burst))
    }
}

/// The input stays blocking, since the shell shares that setting. And macOS cannot `poll` it.
fn has_input(wait: Duration) -> io::Result<bool> {
    let mut wait = libc::timeval { tv_sec: 0, tv_usec: wait.subsec_micros() as _ };
    loop {
        // SAFETY: an all-zero `fd_set` is an empty one, and each pointer outlives its call.
        let found = unsafe {
            let (mut inputs, none) = (std::mem::zeroed(), std::ptr::null_mut());
            libc::FD_SET(INPUT, &raw mut inputs);
            libc::select(INPUT + 1, &raw mut inputs, none, none, &raw mut wait)
        };
        match io::Error::last_os_error() {
            _ if found >= 0 => return Ok(found > 0),
            error if error.kind() == io::ErrorKind::Interrupted => {}
            error => return Err(error),
        }
    }
}

/// Past the buffer of the standard library, which would hide from [`has_input`] what it holds.
fn read(buffer: &mut [u8]) -> io::Result<&[u8]> {
    // SAFETY: the pointer and the length are the buffer's own.
    let length = unsafe { libc::read(INPUT, buffer.as_mut_ptr().cast(), buffer.len()) };
    let error = io::Error::last_os_error();
    match (length, error.kind()) {
        (1.., _) => Ok(&buffer[..length as usize]),
        (0, _) => Err(io::ErrorKind::UnexpectedEof.into()),
        (_, io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => Ok(&[]),
        _ => Err(error),
    }
}
