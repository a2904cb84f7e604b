//! A session's folder: its database, its socket, and the lock that gives it one engine.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::protocol::{SessionInfo, now};

/// Locked by the engine, which keeps a [`SessionInfo`] in it so that a list opens no database.
const INFO_FILE: &str = "info.json";

#[derive(Debug, Clone)]
pub struct SessionFolder {
    pub id: String,
    pub path: PathBuf,
}

impl SessionFolder {
    /// Names a new session. Nothing is created yet.
    pub fn new(project_data: &Path) -> Self {
        let id = format!("{:08x}{:04x}", now() / 1000, fastrand::u16(..));
        Self::named(project_data, &id)
    }

    pub fn named(project_data: &Path, id: &str) -> Self {
        Self { id: id.to_owned(), path: project_data.join("sessions").join(id) }
    }

    /// The project's sessions in which something happened, newest first.
    pub fn list(project_data: &Path) -> Vec<(Self, SessionInfo)> {
        let entries = fs::read_dir(project_data.join("sessions")).into_iter().flatten().flatten();
        let folders =
            entries.map(|it| Self::named(project_data, &it.file_name().to_string_lossy()));
        let mut sessions: Vec<_> =
            folders.filter_map(|folder| folder.info().map(|info| (folder, info))).collect();
        sessions.sort_by_key(|(_, info)| std::cmp::Reverse(info.updated_at));
        sessions
    }

    fn info(&self) -> Option<SessionInfo> {
        let text = fs::read(self.path.join(INFO_FILE)).unwrap_or_default();
        if let Some(Ok(info)) = serde_json::Deserializer::from_slice(&text).into_iter().next() {
            return Some(info).filter(|info: &SessionInfo| !info.title.is_empty());
        }
        // The summary is only a convenience: without it the session is still there.
        let modified = fs::metadata(self.path.join("session.db")).ok()?.modified().ok()?;
        let updated_at = modified.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis() as u64;
        let title = "(untitled)".to_owned();
        Some(SessionInfo { id: self.id.clone(), title, updated_at, ..SessionInfo::default() })
    }

    pub fn socket(&self) -> PathBuf {
        self.path.join("socket")
    }

    /// Where an agent's worktree, layer and saved output live.
    pub fn agent(&self, id: crate::protocol::AgentId) -> PathBuf {
        self.path.join("agents").join(id.to_string())
    }

    /// Holds the agents' histories for hooks to read.
    pub fn transcripts(&self) -> PathBuf {
        self.path.join("transcripts")
    }

    /// Holds what its background commands have printed.
    pub fn processes(&self) -> PathBuf {
        self.path.join("processes")
    }

    /// Holds the worktrees that are being removed.
    pub fn trash(&self) -> PathBuf {
        self.path.join("trash")
    }

    /// `None` if another engine holds the session. The folder must exist.
    pub fn lock(&self) -> Result<Option<SessionLock>> {
        let path = self.path.join(INFO_FILE);
        let file =
            OpenOptions::new().create(true).truncate(false).write(true).mode(0o600).open(&path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(SessionLock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }
}

/// Held for as long as an engine owns the session; the system frees it when the process dies.
pub struct SessionLock(File);

impl SessionLock {
    /// Best effort. Readers take the first JSON value, so a longer, older one may trail it.
    pub fn describe(&self, info: &SessionInfo) {
        if let Ok(json) = serde_json::to_vec(info) {
            _ = self.0.write_all_at(&json, 0).and_then(|()| self.0.set_len(json.len() as u64));
        }
    }
}
