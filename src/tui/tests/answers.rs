//! What an engine would answer about the made-up session.

use std::path::Path;
use std::sync::Arc;

use super::session::{DIFF, JOBS, MODEL, Session, job};
use crate::protocol::*;
use crate::state::Timeline;

impl Session {
    pub fn answer(&self, command: &Command) -> Result<Response, String> {
        Ok(match command {
            Command::Transcript { agent, before, limit } => {
                let own = |it: &&Record| {
                    it.agent == *agent && before.is_none_or(|before| it.seq < before)
                };
                let own: Vec<Record> = self.records.iter().filter(own).cloned().collect();
                Response::Records(own[own.len().saturating_sub(*limit)..].to_vec())
            }
            Command::Timeline => {
                let mut timeline = Timeline::default();
                self.records.iter().for_each(|record| timeline.apply(record));
                Response::Timeline(timeline.finish())
            }
            Command::Review { agent, .. } => {
                let version = self
                    .state
                    .agent(*agent)
                    .and_then(|it| it.headline.as_ref())
                    .ok_or("no result")?
                    .version;
                let (brief, report) = (job(*agent).1.to_owned(), self.report_of(*agent));
                Response::Review(Box::new(Review {
                    version,
                    versions: vec![version],
                    brief,
                    report,
                    diff: ["src/auth/clock.rs", "時計.txt"].map(changed).into(),
                    commands: [("cargo test auth", 101), ("cargo test", 0)].map(ran).into(),
                    files_read: vec!["src/auth/token.rs".into()],
                    overlaps: Vec::from_iter(
                        (self.state.agents.len() > 10).then(|| (AgentId(10), "時計.txt".into())),
                    ),
                    folder: Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/demo/shop"),
                    ..Review::default()
                }))
            }
            Command::Catalog => {
                let info = |(name, job): &(&str, &str)| AgentTypeInfo {
                    name: name.to_string(),
                    description: format!("The type to {job}."),
                    tools: Vec::new(),
                    read_only: *name != "general",
                    source: "built-in".into(),
                };
                let mut listing = Listing::default();
                listing.agents.extend(JOBS[..4].iter().map(info));
                listing.models.extend([MODEL, "anthropic/claude-opus-5-5"].map(String::from));
                Response::Catalog(listing)
            }
            Command::Send { text, .. } if text.len() % 2 == 0 => return Err("Not now.".into()),
            _ => Response::Done,
        })
    }

    /// Its latest, with its latest checks.
    fn report_of(&self, agent: AgentId) -> Report {
        let mut latest = Report::default();
        for record in self.records.iter().filter(|record| record.agent == agent) {
            match &record.event {
                Event::Report(report) => latest = (**report).clone(),
                Event::Checked(checked) => latest.adopt(checked.clone()),
                Event::Outdated(true) => {
                    let checks =
                        latest.checked.iter_mut().flat_map(|it| &mut Arc::make_mut(it).checks);
                    checks.for_each(|check| check.state = CheckState::OutOfDate);
                }
                _ => {}
            }
        }
        latest
    }
}

fn ran((command, code): (&str, i32)) -> CommandRun {
    CommandRun { unknown: false, command: command.into(), exit_code: Some(code) }
}

pub fn changed(path: &str) -> FileDiff {
    let hunks = crate::tui::text::parse_unified(&DIFF[DIFF.find("@@").unwrap()..].repeat(2));
    let change = FileChange { path: path.into(), added: 2, removed: 2, ..FileChange::default() };
    FileDiff { change, hunks, line_ends: None }
}

pub fn report(id: AgentId) -> Report {
    let flagged = id.0 % 7 != 6;
    let tldr = if flagged {
        "Refresh drops the time zone."
    } else {
        "The cookie is signed and short-lived."
    };
    let summary = "`refresh` rebuilds the expiry from a naive time (src/auth/token.rs:12).".into();
    let digest =
        Digest { result: Outcome::Success, tldr: tldr.into(), summary, ..Digest::default() };
    let flag =
        Flag { kind: FlagKind::UnreadFile, detail: "src/auth/jwt.rs:88 was never read".into() };
    let (path, seen_by) = ("lib/session.sh".into(), Some("read".into()));
    let citations = vec![Citation { path, lines: Some((12, 12)), seen_by, ..Citation::default() }];
    Report {
        digest,
        flags: Vec::from_iter(flagged.then_some(flag)),
        citations,
        ..Report::default()
    }
}
