//! Outrider's own use of `git`.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::helper::CANNOT_RUN;
use super::{End, Run};

/// Settings that would run a repository's code, or do work that nobody asked for.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "log.showSignature=false",
    "core.quotePath=false",
    "color.ui=false",
    "diff.autoRefreshIndex=false",
];

const VARIABLES: &[(&str, &str)] = &[
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Unlike `protocol.allow`, no repository's settings can outrank this.
    ("GIT_ALLOW_PROTOCOL", ""),
    ("LC_ALL", "C"),
];

/// Variables that say where git's parts and settings are, not which repository to act on.
const INHERITED: &[&str] =
    &["GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

impl Run {
    /// A `git` in `folder` that runs no hooks, takes no optional locks and never prompts.
    pub fn git(arguments: impl IntoIterator<Item = OsString>, folder: &Path) -> Self {
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]);
        let start = ["git", "--no-pager"].into_iter().chain(settings).map(OsString::from);
        let is_foreign = |name: &OsString| {
            name.to_str().is_some_and(|name| name.starts_with("GIT_") && !INHERITED.contains(&name))
        };
        Self {
            env: VARIABLES.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            unset: std::env::vars_os()
                .map(|(name, _)| name)
                .chain(super::provided().into_keys().map(Into::into))
                .filter(is_foreign)
                .collect(),
            ..Self::program(start.chain(arguments), folder)
        }
    }
}

/// The error of a git that ran to its end and did not succeed.
#[derive(Debug)]
pub struct GitFailure {
    pub code: i32,
    message: String,
}

impl std::fmt::Display for GitFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "git: {}", self.message)
    }
}

impl std::error::Error for GitFailure {}

/// [`Run::git`] for code that blocks. It is not confined, and a repository's filters still run,
/// so never let it read files through a git directory that an agent can write.
#[derive(Clone)]
pub struct Git {
    run: Run,
    cancel: CancellationToken,
}

impl Git {
    pub fn new(folder: &Path, cancel: &CancellationToken) -> Self {
        Self { run: Run::git([], folder), cancel: cancel.clone() }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.run.argv.extend(arguments.into_iter().map(|it| it.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.run.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// With the author and committer that the user's environment names.
    pub fn with_users_identity(mut self) -> Self {
        let is_identity =
            |name: &str| ["GIT_AUTHOR_", "GIT_COMMITTER_"].iter().any(|it| name.starts_with(it));
        self.run.unset.retain(|name| !name.to_str().is_some_and(is_identity));
        self
    }

    pub fn in_folder(mut self, folder: &Path) -> Self {
        folder.clone_into(&mut self.run.folder);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.run.stdin = bytes.into();
        self
    }

    pub fn output(self) -> Result<Vec<u8>> {
        self.finish(Stdio::piped())
    }

    /// The one line that it prints.
    pub fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output()?).trim().to_owned())
    }

    /// For a query that exits with 1 when there is nothing to tell.
    pub fn answer(self) -> Result<Option<String>> {
        match self.line() {
            Err(error) if error.downcast_ref().is_some_and(|it: &GitFailure| it.code == 1) => {
                Ok(None)
            }
            line => line.map(Some),
        }
    }

    /// For output of any size.
    pub fn output_to(self, file: &File) -> Result<()> {
        self.finish(file.try_clone()?.into()).map(drop)
    }

    fn finish(self, stdout: Stdio) -> Result<Vec<u8>> {
        let (end, output) = self.run.block_on(stdout, &self.cancel)?;
        tracing::trace!(command = ?self.run.argv.get(2 + 2 * SETTINGS.len()), ?end, "git");
        let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        match end {
            End::Exited(0) => Ok(output.stdout),
            End::Exited(CANNOT_RUN) => bail!("cannot run git; is it installed?"),
            End::Exited(code) => Err(GitFailure { code, message }.into()),
            End::TimedOut => bail!("git did not end in {} s", self.run.timeout.as_secs()),
            End::Signalled(signal) => bail!("git was ended by signal {signal}"),
            End::Cancelled | End::Flooded => bail!("git was stopped"),
        }
    }
}
