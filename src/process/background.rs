//! A command that keeps running: its output, its ports and its end.

use std::collections::BTreeMap;
use std::io::{self, PipeReader, Read};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::log::Log;
use super::network::{Forward, Network, listeners};
use super::reaper;
use super::run::{End, Run, supervise};
use crate::protocol::{AgentId, Printed};

/// After each read, so that a flood of output takes neither a core nor the disk.
const READ_PAUSE: Duration = Duration::from_millis(2);
/// How long output may still come once its tree has ended.
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Background {
    pub network: Network,
    /// Ends its tree.
    pub stop: CancellationToken,
    /// Set once its tree has ended and all its output is kept, and then once that is recorded.
    pub gone: CancellationToken,
    pub over: CancellationToken,
    /// Changes whenever it has printed something.
    pub printed: watch::Sender<()>,
    /// As they were at the last [`Self::look`].
    pub listeners: watch::Sender<Vec<SocketAddr>>,
    log: Log,
    reaper: OnceLock<u32>,
    /// How far each agent has read.
    read_to: Mutex<BTreeMap<AgentId, u64>>,
    pub(super) forwards: tokio::sync::Mutex<Vec<Weak<Forward>>>,
}

impl Background {
    pub fn new(log: PathBuf, network: Network) -> Arc<Self> {
        let (stop, gone, over, printed, listeners, reaper, read_to, forwards) = Default::default();
        let log = Log::at(log);
        Arc::new(Self {
            network,
            stop,
            gone,
            over,
            printed,
            listeners,
            log,
            reaper,
            read_to,
            forwards,
        })
    }

    /// One of which only the output is left.
    pub fn ended(log: PathBuf) -> Arc<Self> {
        let this = Self::new(log, Network::default());
        [&this.stop, &this.gone, &this.over].into_iter().for_each(CancellationToken::cancel);
        this
    }

    /// `run`'s input does not count, nor a timeout of zero. What it gives must be polled until the tree has ended.
    pub fn start(self: &Arc<Self>, mut run: Run) -> io::Result<impl Future<Output = End> + use<>> {
        // Python holds back what it prints to a pipe, such as that its server is ready.
        run.env.push(("PYTHONUNBUFFERED".into(), "1".into()));
        let (output, output_end) = io::pipe()?;
        let (mut child, lifeline) =
            run.spawn(Stdio::piped(), output_end.try_clone()?.into(), output_end.into())?;
        // Silent but open, since many watchers end with their input.
        let input = child.stdin.take();
        let pid = *self.reaper.get_or_init(|| child.id().unwrap_or_default());
        let ((reading, has_read), this) = (oneshot::channel::<()>(), self.clone());
        std::thread::Builder::new().spawn(move || {
            this.keep(output);
            drop(reading);
        })?;
        let this = self.clone();
        Ok(async move {
            let stopped = async {
                tokio::select! {
                    () = this.stop.cancelled() => End::Cancelled,
                    () = sleep(run.timeout), if !run.timeout.is_zero() => End::TimedOut,
                }
            };
            let end = supervise(child, lifeline, stopped).await;
            reaper::at_work().remove(&pid);
            this.stop.cancel();
            this.listeners.send_replace(Vec::new());
            drop((input, run));
            _ = timeout(LAST_WORDS, has_read).await;
            this.gone.cancel();
            end.unwrap_or(End::Signalled(libc::SIGKILL))
        })
    }

    fn keep(&self, mut output: PipeReader) {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            match output.read(&mut buffer) {
                Ok(length @ 1..) => self.log.append(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
            self.printed.send_replace(());
            std::thread::sleep(READ_PAUSE);
        }
    }

    /// The last `most` bytes of what it has printed after this offset.
    pub async fn output(self: &Arc<Self>, from: u64, most: u64) -> io::Result<Printed> {
        let this = self.clone();
        spawn_blocking(move || this.log.read(from, most)).await?
    }

    pub fn read_to(&self, reader: AgentId) -> u64 {
        let read_to = self.read_to.lock().unwrap_or_else(PoisonError::into_inner);
        read_to.get(&reader).copied().unwrap_or(0)
    }

    pub fn mark_read(&self, reader: AgentId, offset: u64) {
        self.read_to.lock().unwrap_or_else(PoisonError::into_inner).insert(reader, offset);
    }

    /// Finds out where its tree listens now, and gives those ports.
    pub async fn look(&self) -> Vec<u16> {
        if let Some(&reaper) = self.reaper.get().filter(|_| !self.stop.is_cancelled()) {
            let is_private = self.network.is_private();
            let found = spawn_blocking(move || listeners(reaper, is_private)).await;
            let found = found.ok().filter(|_| !self.stop.is_cancelled()).unwrap_or_default();
            self.listeners.send_if_modified(|known| std::mem::replace(known, found) != *known);
        }
        self.ports()
    }

    pub fn ports(&self) -> Vec<u16> {
        let mut ports: Vec<_> = self.listeners.borrow().iter().map(SocketAddr::port).collect();
        ports.dedup();
        ports
    }
}

/// How long to wait before the next [`Background::look`]: what has run for long seldom changes.
pub fn look_again_after(start: Instant) -> Duration {
    (start.elapsed() / 20).clamp(Duration::from_millis(50), Duration::from_secs(2))
}
