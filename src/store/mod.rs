//! SQLite: a database of events for each session, and one of memory for each project.

mod conversation;
mod database;
mod folder;
mod memory;
mod queries;
mod reader;
mod release_1;

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, params};

pub use folder::{SessionFolder, SessionLock};
pub use memory::MemoryStore;
pub use reader::Reader;

use crate::protocol::{Event, Message, Record, Seq, VERSION, from_json};

/// Each entry takes the format one version up. Released entries never change.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, agent INTEGER NOT NULL,
        kind TEXT NOT NULL, event TEXT NOT NULL
    );
    CREATE INDEX events_by_agent ON events (agent);
    CREATE TABLE checkpoint (id INTEGER PRIMARY KEY, version TEXT NOT NULL, state TEXT NOT NULL);
"];

/// One session's events.
pub struct Store {
    db: Connection,
    path: PathBuf,
    /// Appended and not yet written. They stay here for as long as writing fails.
    pending: Vec<Record>,
    shared: SharedMessages,
    /// See [`Self::keep_parsed`].
    parsed: Vec<Arc<Message>>,
    /// The connection of its readers.
    second: Arc<Mutex<Option<Store>>>,
}

/// Messages that some agent still holds, so that forks share them instead of parsing copies.
type SharedMessages = Arc<Mutex<HashMap<Seq, Weak<Message>>>>;

impl Store {
    pub fn open(folder: &SessionFolder) -> Result<Self> {
        Self::at(folder.path.join("session.db"), Arc::default())
    }

    fn at(path: PathBuf, shared: SharedMessages) -> Result<Self> {
        let db = database::open(&path, MIGRATIONS)?;
        Ok(Self {
            db,
            path,
            pending: Vec::new(),
            shared,
            parsed: Vec::new(),
            second: Arc::default(),
        })
    }

    pub fn reader(&self) -> Reader {
        Reader { path: self.path.clone(), shared: self.shared.clone(), store: self.second.clone() }
    }

    /// Holds on to the parent's history, so that its next turn parses only what is new.
    pub fn keep_parsed(&mut self, messages: Vec<Arc<Message>>) {
        self.parsed = messages;
    }

    pub fn append(&mut self, record: Record) {
        if let Event::Message(message) = &record.event {
            self.share(record.seq, message);
        }
        self.pending.push(record);
    }

    fn shared(&self) -> MutexGuard<'_, HashMap<Seq, Weak<Message>>> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn share(&self, seq: Seq, message: &Arc<Message>) {
        let mut shared = self.shared();
        if shared.len() == shared.capacity() {
            shared.retain(|_, message| message.strong_count() > 0);
            let kept = shared.len();
            shared.reserve(kept);
        }
        shared.insert(seq, Arc::downgrade(message));
    }

    /// Writes all that was appended, as one transaction. It then survives `kill -9`.
    pub fn commit(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            self.write_pending().map_err(|error| database::explain(error, &self.path))?;
            self.pending.clear();
        }
        Ok(())
    }

    fn write_pending(&self) -> Result<()> {
        // Prepared once, unlike the statements of `Connection::transaction`.
        let run = |sql| self.db.prepare_cached(sql)?.execute([]);
        run("BEGIN")?;
        let written = self.insert_pending().and_then(|()| Ok(run("COMMIT")?));
        if written.is_err() && !self.db.is_autocommit() {
            run("ROLLBACK")?;
        }
        written.map(drop)
    }

    fn insert_pending(&self) -> Result<()> {
        let mut insert = self.db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?)")?;
        for Record { seq, at, agent, event } in &self.pending {
            let json = serde_json::to_string(event)?;
            let kind = json.split('"').nth(1);
            insert.execute(params![*seq as i64, *at as i64, agent.0, kind, json])?;
        }
        Ok(())
    }

    /// A job that makes all commits so far survive a power cut too. It blocks, so run it aside.
    pub fn full_sync(&self) -> impl FnOnce() -> std::io::Result<()> + Send + use<> {
        // SQLite holds no lock on the log, so opening and closing it here is safe.
        let log = self.path.with_extension("db-wal");
        move || File::open(log)?.sync_data()
    }

    /// Saves the folded state, so that reopening need not read every event. Only a cache.
    pub fn save_checkpoint(&mut self, state: &impl serde::Serialize) -> Result<()> {
        self.commit()?;
        let state = serde_json::to_string(state)?;
        self.db.execute("REPLACE INTO checkpoint VALUES (1, ?, ?)", [VERSION, &state])?;
        Ok(())
    }

    /// Absent also when another release wrote it, since that may fold events differently.
    pub fn checkpoint<T: serde::de::DeserializeOwned>(&self) -> Result<Option<T>> {
        let sql = "SELECT state FROM checkpoint WHERE version = ?";
        let state: Option<String> =
            (self.db.query_row(sql, [VERSION], |row| row.get(0)).optional())
                .context("reading the checkpoint")
                .map_err(|error| database::explain(error, &self.path))?;
        Ok(state.and_then(|state| from_json(state.as_bytes()).ok()))
    }
}
