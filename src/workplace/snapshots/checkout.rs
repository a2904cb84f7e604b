//! What is read from the user's own repository: its settings, and where its HEAD stands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{Repo, fields, path, quoted, split_once};
use crate::config::Paths;
use crate::process::{Git, GitFailure, find_program};

/// The user's settings that a private git directory takes over.
const INHERITED: &str = r"^(user\.(name|email)|core\.(excludesfile|precomposeunicode))$";
/// Those that say where a partial clone gets the objects that it lacks.
const REMOTES: &str = r"^remote\..*\.(url|promisor|partialclonefilter)$";

/// What git leaves in its directory while each of these is under way.
const OPERATIONS: &[(&str, &str)] =
    &[("rebase-merge", "a rebase"), ("rebase-apply", "a rebase"), ("BISECT_LOG", "a bisect")];

pub fn operation_in(git_dir: &Path) -> Option<&'static str> {
    OPERATIONS.iter().find(|(sign, _)| git_dir.join(sign).exists()).map(|(_, what)| *what)
}

#[derive(Default)]
pub(super) struct Repository {
    pub git_dir: Option<PathBuf>,
    pub refusal: Option<String>,
    pub uses_sha256: bool,
    pub config: String,
}

impl Repository {
    pub fn read(paths: &Paths, cancel: &CancellationToken) -> Result<Self> {
        if !paths.is_in_repository() || find_program("git").is_none() {
            return Ok(Self::default());
        }
        let git = Git::new(&paths.project, cancel);
        let found = git.clone().args(["rev-parse", "--show-object-format", "--git-common-dir"]);
        let found = match found.output() {
            Err(error) if error.is::<GitFailure>() => {
                return Ok(Self { refusal: Some(error.to_string()), ..Self::default() });
            }
            found => found?,
        };
        let (format, folder) = split_once(found.trim_ascii_end(), b'\n');
        // A commit in a worktree must work for a user who has set no name.
        let defaults = [("user.name", "Outrider"), ("user.email", "outrider@localhost")];
        let mut values = BTreeMap::from(defaults.map(|(key, it)| (key.to_owned(), it.to_owned())));
        // The last value of each, as git itself takes it.
        values.extend(settings(git, INHERITED)?);
        let mut config: String = values.iter().map(|(key, value)| line(key, value)).collect();
        if format == b"sha256" {
            config += "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n";
        }
        let git_dir = Some(paths.project.join(path(folder)).canonicalize()?);
        Ok(Self { git_dir, refusal: None, uses_sha256: format == b"sha256", config })
    }
}

fn settings(git: Git, pattern: &str) -> Result<Vec<(String, String)>> {
    let found = git.args(["config", "-z", "--get-regexp", pattern]).answer()?.unwrap_or_default();
    let setting = |field: &[u8]| {
        let field = String::from_utf8_lossy(field);
        let (key, value) = field.split_once('\n').unwrap_or((&field, "true"));
        (key.to_owned(), value.to_owned())
    };
    Ok(fields(found.as_bytes()).map(setting).collect())
}

/// One setting, as a file of settings has it.
fn line(key: &str, value: &str) -> String {
    let quote = |text: &str| String::from_utf8_lossy(&quoted(text.as_bytes())).into_owned();
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    match section.split_once('.') {
        Some((section, part)) => {
            format!("[{section} {}]\n{name} = {}\n", quote(part), quote(value))
        }
        None => format!("[{section}]\n{name} = {}\n", quote(value)),
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Head {
    /// Absent before the first commit, and outside a repository.
    pub commit: Option<String>,
    /// Absent while it is detached.
    pub branch: Option<String>,
}

impl Head {
    pub fn name(&self) -> &str {
        self.branch.as_deref().unwrap_or("HEAD")
    }
}

impl Repo {
    pub fn users_head(&self) -> Result<Head> {
        if self.users_git.is_none() {
            return Ok(Head::default());
        }
        let branch = self.user().args(["symbolic-ref", "-q", "HEAD"]).answer()?;
        Ok(Head {
            commit: self.user().args(["rev-parse", "-q", "--verify", "HEAD^{commit}"]).answer()?,
            branch: branch.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())),
        })
    }

    /// Why work that began on `branch` may not belong in the checkout as that is now.
    pub fn wrong_moment(&self, branch: Option<&str>) -> Result<Option<String>> {
        if self.users_git.is_none() {
            return Ok(None);
        }
        let own_dir = self.user().args(["rev-parse", "--absolute-git-dir"]).output()?;
        if let Some(what) = operation_in(path(own_dir.trim_ascii_end())) {
            return Ok(Some(format!("your checkout is in the middle of {what}")));
        }
        let now = self.users_head()?;
        let on = |name: &str| match name {
            "HEAD" => "a detached HEAD".to_owned(),
            name => format!("the branch {name}"),
        };
        let other = branch.filter(|branch| *branch != now.name());
        Ok(other.map(|it| format!("it began on {}, and you are now on {}", on(it), on(now.name()))))
    }

    /// Settings with which another git directory fetches what a partial clone lacks.
    pub fn promisors(&self) -> Result<String> {
        let (remotes, mut config) = (settings(self.user(), REMOTES)?, String::new());
        for remote in remotes.iter().filter_map(|(key, _)| key.strip_suffix("promisor")) {
            let own = remotes.iter().filter(|(key, _)| key.starts_with(remote));
            config.extend(own.map(|(key, value)| line(key, value)));
            config += &line(&format!("{remote}pushurl"), "/a worktree does not push");
        }
        Ok(config)
    }
}
