//! The changes of a writer that shares its tree, told apart from the user's and other agents'.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;

use super::{Baseline, Trees};
use crate::engine::Engine;
use crate::policy::in_scope;
use crate::process;
use crate::protocol::*;

/// How far a file's time may lag behind the clock, and where it counts whole seconds.
const TICK: Millis = 12;
const COARSE_TICK: Millis = 2000;

/// What happened since a baseline, as far as it tells who changed a file.
#[derive(Default)]
pub struct Authorship {
    baseline: Baseline,
    own: HashSet<PathBuf>,
    /// The files that its tools wrote, each with the copy of what they last held.
    written: HashMap<PathBuf, PathBuf>,
    others: HashSet<PathBuf>,
    /// When one of its calls ran that can change any file.
    spans: Vec<(Millis, Millis)>,
    /// The write scopes of the writers that worked in the same tree meanwhile.
    neighbours: Vec<Vec<Vec<String>>>,
}

impl Engine {
    /// `None` without a baseline.
    pub(in crate::engine) fn authorship(&mut self, id: AgentId) -> Result<Option<Authorship>> {
        let Some(baseline) = Baseline::load(&self.folder.agent(id)) else { return Ok(None) };
        let (state, family) = (&self.state, self.state.subtree(id));
        let workplaces: HashMap<_, _> = family.iter().map(|&it| (it, self.workplace(it))).collect();
        // Hooks run around `write` and `edit`, and may format other files.
        let has_hooks = self.setup.catalog.has_hooks();
        let may_write = |tool: &str| {
            tool == "bash"
                || tool.starts_with("mcp__")
                || has_hooks && matches!(tool, "write" | "edit")
        };
        let place = &state[id].spec.place;
        let (seq, own) = (baseline.seq, baseline.carried.clone());
        let mut found = Authorship { baseline, own, ..Authorship::default() };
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
                        let ends = process::cut_offs(&workplaces[agent].cut_offs());
                        found.spans.push((
                            from,
                            ends.into_iter().find(|end| *end >= from).unwrap_or(from),
                        ));
                    }
                }
                Event::Message(message) if is_here => match &**message {
                    Message::Assistant(reply) if is_own => {
                        let calls = reply.calls().filter(|call| may_write(&call.name));
                        open.extend(calls.map(|call| ((*agent, call.id.clone()), Millis::MAX)));
                    }
                    Message::Tool(result) => {
                        paths.extend(result.facts.wrote.clone());
                        if let Some((path, own)) =
                            result.facts.wrote.as_ref().zip(workplaces.get(agent))
                        {
                            found.written.insert(path.clone(), own.last_written(path));
                        }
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
        let (repo, tree, folder) = (trees.repo()?, trees.tree(place)?, trees.folder(place));
        let head = repo.snapshot_as_if(&tree, self.edited_since(&folder))?;
        let mut changes = repo.freeze(&self.baseline.tree, &head)?;
        changes.files.retain(|file| self.is_own(file, &folder));

        // A file that was there but not followed would pass for new, and a revert would delete it.
        let has_deleted = changes.files.iter().any(|file| file.kind == ChangeKind::Deleted);
        let began = UNIX_EPOCH + Duration::from_millis(self.baseline.began.saturating_sub(TICK));
        let was_there = |path: &Path| {
            let born = folder.join(path).symlink_metadata().and_then(|file| file.created());
            is_within(path, &self.baseline.ignored)
                || !has_deleted && born.is_ok_and(|it| it < began)
        };
        let unmasked =
            changes.files.extract_if(.., |it| it.kind == ChangeKind::Added && was_there(&it.path));
        let mut ignored: BTreeSet<_> = unmasked.map(|file| file.path).collect();

        let shown: HashSet<_> = changes.files.iter().flat_map(FileChange::paths).collect();
        let unshown: Vec<_> = self.own.iter().filter(|it| !shown.contains(it.as_path())).collect();
        if !unshown.is_empty() {
            let now = repo.ignored(&tree)?;
            ignored.extend(unshown.into_iter().filter(|it| is_within(it, &now)).cloned());
        }
        Ok(ChangeSet { in_place: true, ignored: ignored.into_iter().collect(), ..changes })
    }

    /// The files that someone else has saved since its tools did, as those left them.
    fn edited_since(&self, folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
        let edited = self.written.iter().filter_map(|(path, copy)| {
            let (full, left) = (folder.join(path), fs::read(copy).ok()?);
            (fs::read(&full).ok()? != left && !self.changed_in_a_call(&full))
                .then(|| (path.clone(), left))
        });
        edited.collect()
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
        // To rename a folder leaves the times of its files alone.
        let from = file.paths().nth(1);
        let moved = file
            .path
            .ancestors()
            .skip(1)
            .filter(|it| from.is_some_and(|from| !from.starts_with(it)));
        moved.chain([&*file.path]).any(|path| self.changed_in_a_call(&folder.join(path)))
    }

    fn changed_in_a_call(&self, path: &Path) -> bool {
        let mut places = path.ancestors().enumerate();
        let Some((gone, found)) =
            places.find_map(|(up, it)| Some((up > 0, it.symlink_metadata().ok()?)))
        else {
            return false;
        };
        let changed = found.ctime() as Millis * 1000 + found.ctime_nsec() as Millis / 1_000_000;
        let tick = if found.ctime_nsec() == 0 { COARSE_TICK } else { TICK };
        // Of a deletion, its folder tells only that it was no later than this.
        self.spans.iter().any(|&(from, to)| from <= changed + tick && (gone || changed <= to))
    }
}

fn is_within(path: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| path.starts_with(place))
}
