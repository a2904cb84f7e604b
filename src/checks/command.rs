//! Running one of the project's own commands on an agent's work: a check, or a step's gate.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::digest::Counts;
use crate::host::Host;
use crate::process::{self, End, Run};
use crate::protocol::{Access, Delta};
use crate::workplace::{Limits, View};

/// Of one command's output, to look for failures in.
const KEPT_BYTES: usize = 8 << 20;

/// How such commands run.
#[derive(Clone)]
pub struct Confined {
    pub limits: Limits,
    pub timeout: Duration,
    pub env: Vec<(OsString, OsString)>,
    /// Shows their output in a pane, as that of this call.
    pub host: Host,
    pub call: &'static str,
    pub cancel: CancellationToken,
}

pub struct Ran {
    /// Absent if it did not run to its end.
    pub exit_code: Option<i32>,
    /// Without colours, and with no path of the throwaway folder in which it ran.
    pub output: String,
    pub is_whole: bool,
    /// See [`Check::counts`](crate::protocol::Check::counts).
    pub counts: Option<String>,
}

impl Confined {
    /// `access` is `Write` only in a view that is thrown away as a whole.
    pub async fn run(&self, command: &str, view: &View, access: Access) -> Result<Ran> {
        let run = Run {
            timeout: self.timeout,
            keep: KEPT_BYTES,
            env: self.env.clone(),
            ..Run::shell(command, &view.folder)
        };
        let limits = Limits { access, ..self.limits.clone() };
        let outcome = view.run(run, limits, &self.cancel, |text| self.show(text)).await?;
        let (exit_code, note) = match outcome.end {
            End::Exited(code) => (Some(code), String::new()),
            End::Signalled(signal) => (None, format!("\n[Ended by signal {signal}.]")),
            End::TimedOut => (None, "\n[It ran past limits.command_seconds.]".to_owned()),
            End::Cancelled | End::Flooded => (None, String::new()),
        };
        let (is_whole, view) = (outcome.stdout.omitted() == 0, view.clone());
        let read = move || {
            let output = view.without_own_paths(&process::plain(&outcome.stdout.text())) + &note;
            let counts = Counts::of(&output).text().filter(|_| is_whole);
            Ran { exit_code, output, is_whole, counts }
        };
        Ok(tokio::task::spawn_blocking(read).await?)
    }

    pub fn show(&self, text: String) {
        self.host.show(Delta::Output { call: self.call.into(), text });
    }
}

impl Ran {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// The start and, since errors come last, more of the end.
    pub fn excerpt(&self, room: usize) -> String {
        let text = &self.output;
        if text.len() <= room {
            return text.clone();
        }
        let start = &text[..text.floor_char_boundary(room / 4)];
        let end = &text[text.ceil_char_boundary(text.len() - (room - room / 4))..];
        format!("{start}\n[… {} bytes left out …]\n{end}", text.len() - start.len() - end.len())
    }
}
