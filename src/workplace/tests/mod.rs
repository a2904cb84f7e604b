mod layouts;
mod merging;
mod model;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use super::*;
use crate::config::{Paths, WorktreeSettings};
use crate::protocol::{ChangeSet, Pick, Seq};

/// A project with Outrider's data beside it.
struct Project {
    _scratch: tempfile::TempDir,
    root: PathBuf,
}

impl Project {
    /// These files, committed if there are any.
    fn new(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("my: prøject");
        fs::create_dir(&root).unwrap();
        files.iter().for_each(|(path, text)| write(&root, path, text));
        sh(&root, "git init -qb main");
        if !files.is_empty() {
            sh(&root, "git add -A && git commit -qm first");
        }
        Self { _scratch: scratch, root }
    }

    fn places(&self) -> Workplaces {
        self.places_in(&self.root, "")
    }

    fn places_in(&self, project: &Path, folder: &str) -> Workplaces {
        let (data, cwd) = (self.root.with_file_name("data"), project.join(folder));
        let (config, project, moves) = (data.clone(), project.into(), Default::default());
        let paths = Paths { home: None, config, data, cwd, project, moves };
        let session = paths.project_data().join(format!("sessions/{}", fresh_number()));
        fs::create_dir_all(&session).unwrap();
        Workplaces::new(Arc::new(paths), &session)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }
}

/// For a worktree that a test can write to without mounting it.
fn plain(copy: &[String]) -> WorktreeSettings {
    WorktreeSettings { copy: copy.to_vec(), setup: None, share_above: usize::MAX }
}

fn fresh_number() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(1);
    LAST.fetch_add(1, Ordering::Relaxed)
}

impl Workplaces {
    /// A new agent, and the root of its worktree.
    fn writer(&self) -> (AgentId, PathBuf) {
        self.writer_from(&Place::Checkout, &[]).unwrap()
    }

    fn writer_from(&self, source: &Place, copy: &[String]) -> Result<(AgentId, PathBuf)> {
        let id = AgentId(fresh_number());
        self.ready_worktree(&Place::Worktree(id), source, &plain(copy), None)?;
        self.finish_worktree(&Place::Worktree(id), false, None)?;
        Ok((id, Worktree::root(&self.home(id))))
    }

    fn changes(&self, id: AgentId) -> ChangeSet {
        self.hand_in(id, &Calls::default()).unwrap()
    }

    /// What a script changes in a new worktree.
    fn work(&self, script: &str) -> ChangeSet {
        let (id, root) = self.writer();
        sh(&root, script);
        self.changes(id)
    }

    /// Returns the agent under whose name it can be undone.
    fn accept(&self, changes: &ChangeSet, pick: Option<&Pick>) -> Result<AgentId> {
        let agent = AgentId(fresh_number());
        self.merge(&order(agent, changes, Merge::Apply(pick.cloned()))).map(|_| agent)
    }

    fn undo(&self, agent: AgentId) -> Result<()> {
        let changes = ChangeSet { files: vec![Default::default()], ..ChangeSet::default() };
        self.merge(&order(agent, &changes, Merge::Undo(Seq::MAX))).map(drop)
    }
}

fn order(agent: AgentId, changes: &ChangeSet, merge: Merge) -> MergeOrder {
    let (seq, changes) = (Seq::from(fresh_number()), changes.clone());
    MergeOrder {
        parts: Vec::new(),
        checked: None,
        agent,
        seq,
        changes,
        merge,
        destination: Place::Checkout,
        lineage: vec![],
        by_user: true,
    }
}

fn write(root: &Path, path: &str, text: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

fn sh(folder: &Path, script: &str) -> String {
    let mut sh = std::process::Command::new("sh");
    sh.args(["-ec", script]).current_dir(folder).env_clear();
    sh.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        sh.env(format!("GIT_{role}_NAME"), "Test")
            .env(format!("GIT_{role}_EMAIL"), "test@localhost");
    }
    let output = sh.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Every file below a folder with its mode, but for git's own.
fn files(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    let file = |entry: ignore::DirEntry| {
        let path = entry.path().strip_prefix(root).unwrap().to_owned();
        disk::read(root, &path).unwrap().map(|blob| {
            let mut bytes = Vec::new();
            blob.content.write_to(&mut bytes).unwrap();
            (path, (blob.mode, bytes))
        })
    };
    walk.build().flatten().filter_map(file).collect()
}

fn names(changes: &ChangeSet) -> Vec<&str> {
    changes.files.iter().map(|file| file.path.to_str().unwrap()).collect()
}

/// The files that a merge names as its conflicts.
fn conflict<T: std::fmt::Debug>(result: Result<T>) -> String {
    let error = result.unwrap_err().to_string();
    let files = error.split_once("later edits in ").unwrap().1;
    files.split_once(", so nothing").unwrap().0.split(" overlap ").next().unwrap().to_owned()
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|line| format!("line {line}\n")).collect()
}
