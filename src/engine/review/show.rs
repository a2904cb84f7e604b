//! All that the user needs to judge a result.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::files::Folder;
use crate::digest;
use crate::engine::core::{Input, Phase};
use crate::engine::{Audience, Engine, sentence};
use crate::protocol::*;
use crate::state::{Agent, Headline};
use crate::store::Reader;
use crate::workplace::{CandidatePart, View, Workplaces};

/// Checks an agent's latest report for `stale`, against the files that the user has now.
pub struct Recheck {
    agent: AgentId,
    version: Seq,
    report: Arc<Report>,
    view: View,
}

impl Recheck {
    /// `None` if it cites nothing that could have changed.
    pub fn new(engine: &Engine, agent: AgentId) -> Option<Self> {
        let report = engine.core.report(agent)?.clone();
        report.citations.iter().find(|citation| citation.fingerprint.is_some())?;
        let view = engine.places.view(agent, &engine.core.destination(agent), Access::ReadOnly);
        Some(Self {
            agent,
            version: engine.state()[agent].headline.as_ref()?.version,
            report,
            view,
        })
    }

    pub fn run(self) -> (Input, Report) {
        let mut report = Report::clone(&self.report);
        digest::check_again(&mut report, &Folder::new(self.view));
        (
            Input::Rechecked {
                agent: self.agent,
                version: self.version,
                flags: report.flags.clone(),
            },
            report,
        )
    }
}

pub struct Showing {
    agent: Agent,
    version: Option<Seq>,
    recheck: Option<Recheck>,
    /// The other worktrees that are bound for the same place, each with its result if that is held.
    rivals: Vec<(AgentId, Option<Arc<Report>>)>,
    /// Its latest result, with the checks that ran last.
    latest: Option<Arc<Report>>,
    /// What was in those, unless they are known to be out of date.
    checked_parts: Option<Vec<CandidatePart>>,
    /// The reviewer of that version, and its report.
    opinion: Option<(AgentId, Arc<Report>)>,
    destination: Place,
    reader: Reader,
    view: View,
    cwd: PathBuf,
    /// Whether a shell may be opened from it.
    has_screen: bool,
}

impl Showing {
    pub fn new(engine: &mut Engine, id: AgentId, version: Option<Seq>) -> Result<Self> {
        let (reader, core) = (engine.journal.reader()?, &engine.core);
        let destination = core.destination(id);
        let is_rival = |other: &&Agent| {
            other.id != id
                // Of attempts only one is taken.
                && other.spec.attempts.is_none_or(|it| Some(it) != core.state()[id].spec.attempts)
                && !other.status.is_over()
                && other.spec.place == Place::Worktree(other.id)
                && core.destination(other.id) == destination
        };
        let held = |id| core.report(id).filter(|_| core.phase(id) == Phase::Held).cloned();
        let latest = core.report(id).cloned();
        let checked =
            latest.as_ref().and_then(|report| report.checked.as_ref()).filter(|checked| {
                checked.is_of(&core.state().controls.checks)
                    && checked.together.iter().all(|&other| core.phase(other) == Phase::Held)
            });
        let checked_parts =
            checked.map(|it| core.parts(&[&[id], &it.together[..]].concat(), it.pick.as_ref()));
        let shown = version.map(|version| Subject { agent: id, version });
        let reviewer =
            shown.or(core.state()[id].result()).and_then(|it| core.state().reviewer_of(it));
        let opinion = reviewer.and_then(|it| Some((it.id, core.report(it.id)?.clone())));
        Ok(Self {
            opinion: opinion.filter(|(_, report)| report.ending.has_digest()),
            latest,
            checked_parts,
            agent: core.state()[id].clone(),
            version,
            recheck: Recheck::new(engine, id),
            rivals: core
                .state()
                .subagents()
                .iter()
                .filter(is_rival)
                .map(|it| (it.id, held(it.id)))
                .collect(),
            destination,
            reader,
            view: engine.view(id),
            cwd: engine.resources.setup.paths.cwd.clone(),
            has_screen: core.audience() == Audience::Screen,
        })
    }

    /// Also gives what the core should learn of the result's flags and checks.
    pub fn run(mut self, places: &Workplaces) -> Result<(Review, Vec<Input>)> {
        let (mut review, mut news) = (self.read_store()?, Vec::new());
        let headline = self.agent.headline.as_ref().filter(|it| it.version == review.version);
        let is_held = headline.is_some() && self.agent.status == Status::Held;
        match (headline, self.recheck.take().filter(|_| is_held)) {
            (_, Some(recheck)) => {
                let (input, report) = recheck.run();
                news.push(input);
                review.report = report;
            }
            (Some(headline), None) => {
                review.report.flags.clone_from(&headline.flags);
                review.report.checked = self.latest.as_ref().and_then(|it| it.checked.clone());
            }
            (None, None) => {}
        }
        let checks = headline.and_then(|it| it.checks).filter(|_| is_held);
        let ran = review.report.checked.as_mut().filter(|checked| !checked.tree.is_empty());
        if let Some((checks, checked)) = checks.zip(ran) {
            // What cannot be put together now is not what was checked either.
            let now = self
                .checked_parts
                .as_ref()
                .and_then(|it| places.candidate(it, &self.destination).ok());
            let is_outdated = now.is_none_or(|now| now.with != checked.tree);
            if is_outdated {
                *checked = Arc::new(checked.outdated());
            }
            news.push(Input::Compared { agent: self.agent.id, checks: checks.event, is_outdated });
        }
        if is_held {
            (review.overlaps, review.reason) =
                (self.overlaps(&review.report)?, self.agent.reason.clone());
        }
        review.revision = self.revision(&review, places)?;
        if let Some(Ok(view)) = self.has_screen.then(|| places.open_view(self.view)) {
            // A citation whose file is then missing says so itself.
            _ = view.show_to_editors(review.report.citations.iter().map(|it| &*it.path));
            review.worktree = places.home_of(&self.agent.spec.place);
        }
        if let Some(changes) = review.report.changes.as_ref().filter(|it| !it.files.is_empty()) {
            review.diff = places.diff(changes)?;
            if is_held && !changes.in_place {
                let obstacle = places.conflicts(changes, &self.destination).and_then(|conflicts| {
                    review.conflicts = conflicts;
                    places.wrong_moment(changes, &self.destination)
                });
                let obstacle = obstacle.unwrap_or_else(|error| Some(sentence(error)));
                let known = review.reason.take().filter(|it| Some(it) != obstacle.as_ref());
                review.reason =
                    known.into_iter().chain(obstacle).reduce(|a, b| format!("{a}. Also, {b}"));
            }
        }
        review.second_opinion = self.opinion.map(|(reviewer, report)| SecondOpinion {
            reviewer,
            tldr: Headline::of(&report, 0).tldr,
            flags: report.flags.clone(),
            findings: digest::findings(&report, &review.diff),
        });
        Ok((review, news))
    }

    fn revision(&self, review: &Review, places: &Workplaces) -> Result<Option<Revision>> {
        let judged =
            self.reader.read(|store| store.judged_before(self.agent.id, review.version))?;
        let Some((earlier, Verdict::SendBack { note, comments })) = judged else { return Ok(None) };
        let earlier = earlier.changes.clone().unwrap_or_default();
        let diff = match &review.report.changes {
            Some(ChangeSet { unknown: Some(cause), .. }) => Err(cause.clone()),
            Some(later) if !(earlier.files.is_empty() && later.files.is_empty()) => {
                places.diff_since(&earlier, later).map_err(sentence)
            }
            _ => Ok(Vec::new()),
        };
        Ok(Some(Revision { note, comments, diff }))
    }

    fn read_store(&self) -> Result<Review> {
        let id = self.agent.id;
        self.reader.read(|store| {
            let versions = store.versions(id)?;
            let version =
                self.version.or(versions.last().copied()).filter(|it| versions.contains(it));
            let version = version.with_context(|| format!("{id} has no such result to review"))?;
            let (report, messages) =
                (Report::clone(&*store.report(version)?), store.messages(id, Some(version))?);
            let brief = match messages.first().map(|message| &**message) {
                Some(Message::User(input)) => input.text.clone(),
                _ => String::new(),
            };
            Ok(Review {
                text: digest::written(&report.digest),
                commands: commands(&messages),
                files_read: files_read(&messages),
                folder: if self.view.folder.exists() { &self.view.folder } else { &self.cwd }
                    .clone(),
                version,
                versions,
                brief,
                report,
                ..Review::default()
            })
        })
    }

    fn overlaps(&self, report: &Report) -> Result<Vec<(AgentId, PathBuf)>> {
        let (own, mut overlaps) = (BTreeSet::from_iter(paths(report)), Vec::new());
        for (other, held) in self.rivals.iter().filter(|_| !own.is_empty()) {
            let theirs: BTreeSet<_> = match held {
                Some(report) => paths(report).map(Path::to_owned).collect(),
                None => {
                    let messages = self.reader.read(|store| store.messages(*other, None))?;
                    results(&messages).flat_map(|result| result.facts.written().cloned()).collect()
                }
            };
            overlaps.extend(
                theirs.into_iter().filter(|it| own.contains(it.as_path())).map(|it| (*other, it)),
            );
        }
        Ok(overlaps)
    }
}

fn paths(report: &Report) -> impl Iterator<Item = &Path> {
    report.changes.iter().flat_map(|changes| &changes.files).flat_map(FileChange::paths)
}

pub fn commands(messages: &[Arc<Message>]) -> Vec<CommandRun> {
    let exits: HashMap<_, _> =
        results(messages).map(|it| (&it.id, (it.facts.exit_code, it.facts.unreported))).collect();
    let replies = messages.iter().filter_map(|message| match &**message {
        Message::Assistant(reply) => Some(reply),
        _ => None,
    });
    let run = |call: &ToolCall| {
        let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
        let command = arguments["command"].as_str()?.to_owned();
        let (exit_code, unknown) = exits.get(&call.id).copied().unwrap_or_default();
        Some(CommandRun { command, exit_code, unknown })
    };
    replies.flat_map(Reply::calls).filter(|call| call.name == "bash").filter_map(run).collect()
}

/// Those that it opened, not those that a search came across.
fn files_read(messages: &[Arc<Message>]) -> Vec<PathBuf> {
    let reads = results(messages).filter(|result| result.facts.wrote.is_none());
    let opened =
        reads.flat_map(|result| &result.facts.seen).filter(|seen| seen.fingerprint.is_some());
    opened.map(|seen| seen.path.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}
