//! Where Outrider keeps things, and which project it is in.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Moves, read_text};

#[derive(Debug, Clone)]
pub struct Paths {
    /// The user's home folder, where other tools keep their files.
    pub home: Option<PathBuf>,
    /// The user's `config.toml`, keys, agents, skills and themes.
    pub config: PathBuf,
    /// Sessions, worktrees, memory and trust, for all projects.
    pub data: PathBuf,
    /// The folder that Outrider was opened in, with symlinks resolved.
    pub cwd: PathBuf,
    /// The root of the repository around `cwd`, or `cwd` itself outside one.
    pub project: PathBuf,
    pub moves: Moves,
}

impl Paths {
    pub fn discover(folder: &Path) -> Result<Self> {
        let cwd =
            folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
        ensure!(cwd.is_dir(), "{} is not a folder", folder.display());
        let root = cwd.ancestors().find(|folder| is_repository(folder));
        let project = root.unwrap_or(&cwd).to_owned();
        let (config, data) = match std::env::var_os("OUTRIDER_HOME").filter(|it| !it.is_empty()) {
            Some(one) => (std::path::absolute(&one)?, std::path::absolute(&one)?),
            None => {
                let folders = directories::ProjectDirs::from("", "", "outrider")
                    .context("cannot find your home folder; set HOME or OUTRIDER_HOME")?;
                (folders.config_dir().to_owned(), folders.data_dir().to_owned())
            }
        };
        let (home, config, data) = (std::env::home_dir().map(real), real(config), real(data));
        let moves = Moves::find(&data, &project);
        Ok(Self { home, config, data, cwd, project, moves })
    }

    pub fn is_in_repository(&self) -> bool {
        is_repository(&self.project)
    }

    /// A path as a user writes it: from `~`, or from `base`.
    pub fn expand(&self, written: &Path, base: &Path) -> PathBuf {
        match (written.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => base.join(written),
        }
    }

    /// The user's `config.toml`.
    pub fn user_settings(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// The stored keys, by provider.
    pub fn keys(&self) -> PathBuf {
        self.config.join("keys.toml")
    }

    /// The rules approved "always in this project", in the format of `config.toml`.
    pub fn approved_rules(&self) -> PathBuf {
        self.project_data().join("approved.toml")
    }

    /// This project's own part of `data`.
    pub fn project_data(&self) -> PathBuf {
        self.moves.data_folder(&self.data, &self.project)
    }
}

/// As git decides it: a `.git` that is neither a git directory nor a link to one counts for nothing.
fn is_repository(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.join("HEAD").symlink_metadata().is_ok() && git.join("objects").is_dir()
        || read_text(&git).is_ok_and(|link| link.starts_with("gitdir:"))
}

/// With symlinks resolved as far as it exists, since the policy compares real paths.
fn real(path: PathBuf) -> PathBuf {
    let resolve = |above: &Path| {
        let rest = path.strip_prefix(above).ok()?;
        Some(above.canonicalize().ok()?.iter().chain(rest).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or(path)
}

/// Creates a folder and its missing parents, for their owner alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
