//! The changes of a writer that shares its tree, told apart from the user's and other agents'.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Trees;
use crate::config::create_private_dir;
use crate::engine::Engine;
use crate::git::TreeId;
use crate::policy::in_scope;
use crate::process;
use crate::protocol::*;

const FILE: &str = "baseline.json";
/// How far a file's time may lag behind the clock, and where it counts whole seconds.
const TICK: Millis = 12;
const COARSE_TICK: Millis = 2000;

/// The tree as a writer found it. It lasts until a verdict settles what was made of it.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    tree: TreeId,
    /// The last event before it.
    seq: Seq,
    /// The ignored files and folders, of which it holds no copy.
    #[serde(default)]
    ignored: Vec<PathBuf>,
    /// The files that the writer had changed before, for a result that was not settled.
    #[serde(default)]
    carried: HashSet<PathBuf>,
}

/// What happened since a baseline, as far as it tells who changed a file.
#[derive(Default)]
pub struct Authorship {
    base: TreeId,
    ignored: Vec<PathBuf>,
    own: HashSet<PathBuf>,
    others: HashSet<PathBuf>,
    /// When one of its calls ran that can change any file.
    spans: Vec<(Millis, Millis)>,
    /// The write scopes of the writers that worked in the same tree meanwhile.
    neighbours: Vec<Vec<Vec<String>>>,
}

impl Baseline {
    /// Keeps the one that there is, but takes in what others have done since the `reported` changes.
    pub(super) fn take(
        trees: &Trees,
        id: AgentId,
        place: &Place,
        seq: Seq,
        reported: Option<(Seq, ChangeSet)>,
    ) -> Result<()> {
        let (home, repo, tree) = (trees.home(id), trees.repo()?, trees.tree(place)?);
        let baseline = match (Self::load(&home), reported) {
            (None, _) => {
                let (ignored, carried) = (repo.ignored(&tree)?, HashSet::new());
                Self { tree: repo.snapshot(&tree)?, seq, ignored, carried }
            }
            (Some(old), Some((version, changes))) if version > old.seq => {
                let paths = changes.files.iter().flat_map(FileChange::paths);
                let carried = paths.map(Path::to_owned).chain(changes.ignored.clone()).collect();
                Self { tree: repo.snapshot_without(&tree, &changes)?, seq, carried, ..old }
            }
            _ => return Ok(()),
        };
        create_private_dir(&home)?;
        Ok(fs::write(home.join(FILE), serde_json::to_vec(&baseline)?)?)
    }

    fn load(home: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(home.join(FILE)).ok()?).ok()
    }

    pub fn forget(home: &Path) {
        _ = fs::remove_file(home.join(FILE));
    }
}

impl Engine {
    /// `None` without a baseline.
    pub(in crate::engine) fn authorship(&mut self, id: AgentId) -> Result<Option<Authorship>> {
        let Some(Baseline { tree, seq, ignored, carried }) = Baseline::load(&self.folder.agent(id))
        else {
            return Ok(None);
        };
        let (state, family) = (&self.state, self.state.subtree(id));
        let cut_offs =
            family.iter().map(|&it| (it, process::cut_offs(&self.workplace(it).cut_offs())));
        let cut_offs: HashMap<_, _> = cut_offs.collect();
        // Hooks run around `write` and `edit`, and may format other files.
        let has_hooks = self.setup.catalog.has_hooks();
        let may_write = |tool: &str| {
            tool == "bash"
                || tool.starts_with("mcp__")
                || has_hooks && matches!(tool, "write" | "edit")
        };
        let place = &state[id].spec.place;
        let mut found = Authorship { base: tree, ignored, own: carried, ..Authorship::default() };
        let (mut open, mut neighbours, mut results) =
            (HashMap::new(), HashSet::new(), HashMap::new());
        self.store.scan(seq, |Record { agent, event, at, .. }| {
            let (is_own, is_here) = (family.contains(agent), state[*agent].spec.place == *place);
            let paths = if is_own { &mut found.own } else { &mut found.others };
            match event {
                Event::Report(report) => _ = results.insert(*agent, report.changes.clone()),
                Event::Verdict { verdict: Verdict::Accept { .. }, .. } if !is_here => {
                    let files = results.remove(agent).flatten().into_iter().flat_map(|it| it.files);
                    paths.extend(
                        files.flat_map(|file| file.paths().map(Path::to_owned).collect::<Vec<_>>()),
                    );
                }
                Event::CallStarted(call) if is_here => {
                    _ = open.entry((*agent, call.clone())).and_modify(|it| *it = *at)
                }
                // Its result is recorded only when the session goes on, which may be days later.
                Event::Status { status: Status::Interrupted, .. } if is_own => {
                    for (_, from) in
                        open.extract_if(|(caller, _), from| caller == agent && *from <= *at)
                    {
                        let end = cut_offs[agent].iter().find(|end| **end >= from);
                        found.spans.push((from, *end.unwrap_or(&from)));
                    }
                }
                Event::Message(message) if is_here => match &**message {
                    Message::Assistant(reply) if is_own => {
                        let calls = reply.calls().filter(|call| may_write(&call.name));
                        open.extend(calls.map(|call| ((*agent, call.id.clone()), Millis::MAX)));
                    }
                    Message::Tool(result) => {
                        paths.extend(result.facts.wrote.clone());
                        let started = open.remove(&(*agent, result.id.clone()));
                        found
                            .spans
                            .extend(started.filter(|from| from <= at).map(|from| (from, *at)));
                        neighbours.extend(
                            (!is_own && result.facts.exit_code.is_some()).then_some(*agent),
                        );
                    }
                    _ => {}
                },
                _ => {}
            }
        })?;
        let grants = neighbours.into_iter().map(|other| &state[other].spec.grant);
        let scoped =
            grants.filter(|grant| grant.access == Access::Write && !grant.write_scopes.is_empty());
        found.neighbours = scoped.map(|grant| grant.write_scopes.clone()).collect();
        Ok(Some(found))
    }
}

impl Authorship {
    pub fn changes(&self, trees: &Trees, place: &Place) -> Result<ChangeSet> {
        let repo = trees.repo()?;
        let mut changes = repo.freeze(&self.base, &repo.snapshot(&trees.tree(place)?)?)?;
        let folder = trees.folder(place);
        let was_ignored = |path: &Path| self.ignored.iter().any(|it| path.starts_with(it));
        changes.files.retain(|file| self.is_own(file, &folder));
        // One that is no longer ignored would pass for new, and a revert would delete it.
        let unmasked = changes
            .files
            .extract_if(.., |it| it.kind == ChangeKind::Added && was_ignored(&it.path));
        let mut ignored: BTreeSet<_> = unmasked.map(|file| file.path).collect();
        ignored.extend(self.own.iter().filter(|it| was_ignored(it)).cloned());
        changes.ignored = ignored.into_iter().collect();
        Ok(ChangeSet { in_place: true, ..changes })
    }

    fn is_own(&self, file: &FileChange, folder: &Path) -> bool {
        if file.paths().any(|path| self.own.contains(path)) {
            return true;
        }
        if self.others.contains(&file.path)
            || self.neighbours.iter().any(|it| in_scope(it, &file.path))
        {
            return false;
        }
        let full = folder.join(&file.path);
        let Some((gone, found)) = full
            .ancestors()
            .enumerate()
            .find_map(|(up, it)| Some((up > 0, it.symlink_metadata().ok()?)))
        else {
            return false;
        };
        let changed = found.ctime() as Millis * 1000 + found.ctime_nsec() as Millis / 1_000_000;
        let tick = if found.ctime_nsec() == 0 { COARSE_TICK } else { TICK };
        // Of a deletion, its folder tells only that it was no later than this.
        self.spans.iter().any(|&(from, to)| from <= changed + tick && (gone || changed <= to))
    }
}
