//! Running one command to its end.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio::process::Child;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::capture::{Captured, Unshown};
use super::confine::Placeholders;
use super::environment;
use super::network::Network;
use super::reaper::{self, Lifeline};

/// The least time between two pieces of live output.
const LIVE_INTERVAL: Duration = Duration::from_millis(50);
/// The most that a pipe can hold when its last writer ends.
const PIPE_CAPACITY: u64 = 1 << 20;

/// A command. It has no terminal, and no process that it starts outlives it.
#[derive(Debug, Clone)]
pub struct Run {
    pub argv: Vec<OsString>,
    pub folder: PathBuf,
    /// Added to the inherited environment.
    pub env: Vec<(OsString, OsString)>,
    /// Taken out of it.
    pub unset: Vec<OsString>,
    /// What it reads before the end of its input.
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// Keep stderr apart, instead of in order within stdout.
    pub separate_stderr: bool,
    /// Bytes kept of each stream: half from its start, half from its end.
    pub keep: usize,
    /// End it once it has printed more than `keep`.
    pub stop_flood: bool,
    /// See [`reaper::ended_at`].
    pub end_file: Option<PathBuf>,
    /// Those in the checkout, which must last just as long as the command.
    pub placeholders: Option<Arc<Placeholders>>,
    /// One that is held for as long as it runs.
    pub lock: Option<Arc<File>>,
    /// A private one takes the place of the network that its confinement gives it.
    pub network: Network,
    /// Follows its output if it has left a process running, which then had to be ended.
    pub leftovers_note: Option<&'static str>,
}

#[derive(Debug)]
pub struct Outcome {
    pub end: End,
    pub stdout: Captured,
    pub stderr: Captured,
}

impl Outcome {
    pub fn without_output(end: End) -> Self {
        Self { end, stdout: Captured::default(), stderr: Captured::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// With 127 and a line on stderr if the program could not be run.
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
    /// See [`Run::stop_flood`].
    Flooded,
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signalled(status.signal().unwrap_or(0)), Self::Exited)
    }
}

impl Run {
    pub fn shell(command: &str, folder: impl Into<PathBuf>) -> Self {
        let shell = environment::shell().as_os_str();
        Self::program([shell, "-c".as_ref(), "--".as_ref(), command.as_ref()], folder)
    }

    pub fn program(
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        folder: impl Into<PathBuf>,
    ) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            folder: folder.into(),
            env: Vec::new(),
            unset: Vec::new(),
            stdin: Vec::new(),
            timeout: Duration::from_secs(600),
            separate_stderr: false,
            keep: 1 << 20,
            stop_flood: false,
            end_file: None,
            placeholders: None,
            lock: None,
            network: Network::default(),
            leftovers_note: None,
        }
    }

    /// Returns once its whole tree has ended. `live` gets its output meanwhile.
    pub async fn run(
        self,
        cancel: &CancellationToken,
        mut live: impl FnMut(String) + Send,
    ) -> io::Result<Outcome> {
        if cancel.is_cancelled() {
            return Ok(Outcome::without_output(End::Cancelled));
        }
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = if self.separate_stderr {
            io::pipe().map(|(reader, writer)| (Some(reader), writer))?
        } else {
            (None, stdout_end.try_clone()?)
        };
        let stdin = if self.stdin.is_empty() { Stdio::null() } else { Stdio::piped() };
        let (mut child, lifeline) = self.spawn(stdin, stdout_end.into(), stderr_end.into())?;
        let pid = child.id().unwrap_or_default();
        let mut stdout = Stream::new(Some(stdout), self.keep)?;
        let mut stderr = Stream::new(stderr, self.keep)?;
        if let Some(mut pipe) = child.stdin.take() {
            // A command need not read its input.
            tokio::spawn(async move { pipe.write_all(&self.stdin).await.ok() });
        }

        let flooded = CancellationToken::new();
        let stop = async {
            tokio::select! {
                () = cancel.cancelled() => End::Cancelled,
                () = flooded.cancelled() => End::Flooded,
                () = sleep(self.timeout) => End::TimedOut,
            }
        };
        let mut ended = std::pin::pin!(supervise(child, lifeline, stop));
        let (mut unshown, mut next_show) = (Unshown::default(), Instant::now());
        let mut show = |unshown: &mut Unshown| {
            Some(unshown.take()).filter(|text| !text.is_empty()).map(&mut live);
        };
        let end = loop {
            tokio::select! {
                end = &mut ended => break end?,
                bytes = stdout.read() => unshown.push(bytes),
                bytes = stderr.read() => unshown.push(bytes),
                () = sleep_until(next_show), if !unshown.is_empty() => {
                    show(&mut unshown);
                    next_show = Instant::now() + LIVE_INTERVAL;
                }
            }
            if self.stop_flood && stdout.kept.omitted() + stderr.kept.omitted() > 0 {
                flooded.cancel();
            }
        };
        reaper::at_work().remove(&pid);
        let (stdout, stderr) = (stdout.finish(&mut unshown), stderr.finish(&mut unshown));
        show(&mut unshown);
        Ok(Outcome { end, stdout, stderr })
    }

    pub(super) fn spawn(
        &self,
        stdin: Stdio,
        stdout: Stdio,
        stderr: Stdio,
    ) -> io::Result<(Child, Lifeline)> {
        let (mut command, lifeline) = self.command()?;
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let child = tokio::process::Command::from(command).spawn();
        let child = child.map_err(|error| self.cannot_start(&error))?;
        reaper::at_work().extend(child.id());
        Ok((child, lifeline))
    }

    pub(super) fn command(&self) -> io::Result<(Command, Lifeline)> {
        let (mut command, lifeline) = reaper::command()?;
        let options = [
            (reaper::END_FILE, self.end_file.as_ref().map(|file| file.as_os_str())),
            (reaper::PLACEHOLDERS, self.placeholders.as_ref().map(|it| it.root.as_os_str())),
            (reaper::LEFTOVERS_NOTE, self.leftovers_note.map(AsRef::as_ref)),
        ];
        for (option, value) in options {
            command.args(value.into_iter().flat_map(|value| [option.as_ref(), value]));
        }
        command.args(self.network.arguments());
        command.args(&self.argv).current_dir(&self.folder).env("PWD", &self.folder);
        for name in &self.unset {
            command.env_remove(name);
        }
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        Ok((command, lifeline))
    }

    pub(super) fn cannot_start(&self, error: &io::Error) -> io::Error {
        let cause = match error.kind() {
            io::ErrorKind::ArgumentListTooLong => {
                "it is too long; put it in a script file and run that".to_owned()
            }
            _ if !self.folder.is_dir() => format!("{} is gone", self.folder.display()),
            _ => error.to_string(),
        };
        io::Error::new(error.kind(), format!("cannot start the command: {cause}"))
    }
}

/// Waits for the reaper, and has it end the tree once `stop` gives a reason.
pub(super) async fn supervise(
    mut reaper: Child,
    lifeline: Lifeline,
    stop: impl Future<Output = End>,
) -> io::Result<End> {
    let end = tokio::select! {
        status = reaper.wait() => return Ok(status?.into()),
        end = stop => end,
    };
    drop(lifeline);
    if timeout(reaper::LONGEST_END, reaper.wait()).await.is_err() {
        reaper.start_kill()?;
    }
    Ok(end)
}

/// One of a command's outputs.
struct Stream {
    pipe: Option<Receiver>,
    buffer: Vec<u8>,
    kept: Captured,
}

impl Stream {
    fn new(pipe: Option<PipeReader>, keep: usize) -> io::Result<Self> {
        let buffer = Vec::with_capacity(if pipe.is_some() { 32 * 1024 } else { 0 });
        let pipe = pipe.map(|pipe| Receiver::from_owned_fd(pipe.into())).transpose()?;
        Ok(Self { pipe, buffer, kept: Captured::new(keep / 2, keep - keep / 2) })
    }

    /// The next bytes. Once the pipe has closed, it never returns.
    async fn read(&mut self) -> &[u8] {
        self.buffer.clear();
        if let Some(pipe) = &mut self.pipe
            && let Ok(1..) = pipe.read_buf(&mut self.buffer).await
        {
            self.kept.push(&self.buffer);
            return &self.buffer;
        }
        self.pipe = None;
        std::future::pending().await
    }

    /// Takes what is in the pipe without waiting for its end, which a stray process could put off.
    fn finish(mut self, unshown: &mut Unshown) -> Captured {
        if let Some(Ok(pipe)) = self.pipe.map(Receiver::into_nonblocking_fd) {
            self.buffer.clear();
            // An empty pipe that is still open ends this with an error, after all that it held.
            PipeReader::from(pipe).take(PIPE_CAPACITY).read_to_end(&mut self.buffer).ok();
            self.kept.push(&self.buffer);
            unshown.push(&self.buffer);
        }
        self.kept
    }
}
