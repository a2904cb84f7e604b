//! `outrider review`: held results and verdicts, without a screen.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use super::session::{self, Target};
use super::{print, print_json};
use crate::config::{Flags, Paths};
use crate::engine::Audience;
use crate::headless::{self, Exit};
use crate::link::{Link, Update};
use crate::process;
use crate::protocol::*;
use crate::state::{Agent, State};
use crate::store::SessionFolder;

#[derive(Args)]
pub struct ReviewArgs {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Default: the latest
    #[arg(long, value_name = "ID", global = true)]
    session: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Print a result whole, with its commands and its diff
    Show { id: AgentId },
    /// Hand a result to the parent, and merge its changes into your files
    Accept(AcceptArgs),
    /// Run the checks on your files with these results, or with none; exits 1 unless they pass
    Check {
        #[arg(value_name = "ID")]
        ids: Vec<AgentId>,
    },
    /// Have the subagent go on, with your note
    SendBack {
        id: AgentId,
        /// Default: what speaks against the result, such as a conflict or a failed check
        note: Option<String>,
    },
    /// Tell the parent only that it was rejected, and why
    Reject {
        id: AgentId,
        reason: Option<String>,
        /// Also take back the edits that it made in place
        #[arg(long)]
        revert: bool,
    },
    /// Take back accepted changes, keeping later edits
    Undo { id: AgentId },
}

#[derive(Args)]
struct AcceptArgs {
    /// Several are checked and accepted as one
    #[arg(required = true, value_name = "ID")]
    ids: Vec<AgentId>,
    /// Take only the changes to this file or folder; repeatable
    #[arg(long, value_name = "PATH")]
    only: Vec<PathBuf>,
    /// Edit the digest first, in $VISUAL or $EDITOR
    #[arg(long)]
    edit: bool,
    /// Do not run checks that are out of date
    #[arg(long)]
    skip_checks: bool,
    /// Commit the changes on this new branch, and leave your files alone
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    branch: Option<String>,
    /// That commit's message. Default: from the digest
    #[arg(long, value_name = "TEXT", requires = "branch")]
    message: Option<String>,
}

struct Session<'a> {
    paths: &'a Paths,
    folder: SessionFolder,
}

pub async fn run(paths: &Paths, args: ReviewArgs) -> Result<Exit> {
    let target = args.session.map_or(Target::Latest, Target::Id);
    if args.action.is_none() && target == Target::Latest && session::list(paths).is_empty() {
        return list(&[], args.json).map(|()| Exit::Done);
    }
    let session = Session { paths, folder: session::find(paths, &target)? };
    let (id, command, done) = match args.action {
        None => {
            list(&session.reviews(None).await?, args.json)?;
            session.name_others();
            return Ok(Exit::Done);
        }
        Some(Action::Show { id }) => {
            let (agent, review) = session.review(id).await?;
            match args.json {
                true => print_json(&headless::review_json(&agent, &review))?,
                false => print(&headless::whole_review(&agent, &review)),
            }
            return Ok(Exit::Done);
        }
        Some(Action::Check { ids }) => return session.check(ids, args.json).await,
        Some(Action::Accept(args)) => (args.ids[0], session.accepting(args).await?, "accepted"),
        Some(Action::SendBack { id, note }) => {
            let (note, comments) = (note.unwrap_or_default(), Vec::new());
            (id, judge(id, Verdict::SendBack { note, comments }), "sent_back")
        }
        Some(Action::Reject { id, reason, revert }) => (
            id,
            judge(id, Verdict::Reject { reason: reason.unwrap_or_default(), revert }),
            "rejected",
        ),
        Some(Action::Undo { id }) => (id, Command::Undo(id), "undone"),
    };
    let (reply, is_live) =
        session.with(async |link, is_live| (ask_aloud(link, command).await, is_live)).await?;
    let said = match reply {
        Ok(Response::Text(said)) => said,
        Ok(_) => format!("{id} was {}.", done.replace('_', " ")),
        Err(refusal) => {
            eprintln!("outrider: {}", printable(&refusal));
            return Ok(Exit::Failed);
        }
    };
    match args.json {
        true => print_json(&json!({"agent": id, "verdict": done, "message": said}))?,
        false if is_live || done == "undone" => print(&said),
        false if target == Target::Latest => {
            print(&format!("{said} `outrider run -c` carries on."))
        }
        false => print(&format!("{said} `outrider run -r {}` carries on.", session.folder.id)),
    }
    Ok(Exit::Done)
}

fn judge(agent: AgentId, verdict: Verdict) -> Command {
    Command::Judge { agent, version: None, verdict, skip_checks: false }
}

impl Session<'_> {
    /// `client` also learns whether the engine is a live one.
    async fn with<T>(&self, client: impl AsyncFnOnce(&mut Link, bool) -> T) -> Result<T> {
        let client =
            async |link: &mut Link, opened: Option<Seq>| client(link, opened.is_none()).await;
        session::with_link(self.paths, &Flags::default(), &self.folder, Audience::Verdicts, client)
            .await
    }

    /// Of this agent, or of all that are held.
    async fn reviews(&self, wanted: Option<AgentId>) -> Result<Vec<(Agent, Review)>> {
        self.with(async |link, _| {
            let state = snapshot(link).await?;
            let held = state.subagents().iter().filter(|agent| agent.status == Status::Held);
            let mut reviews = Vec::new();
            for agent in wanted.map_or_else(|| held.map(|it| it.id).collect(), |id| vec![id]) {
                let reply = link.ask(Command::Review { agent, version: None }).await;
                if let (Response::Review(review), Some(agent)) =
                    (reply.map_err(|it| anyhow!(it))?, state.agent(agent))
                {
                    reviews.push((agent.clone(), as_whole(*review)));
                }
            }
            Ok(reviews)
        })
        .await?
    }

    /// On stderr, so that the JSON stays as it is.
    fn name_others(&self) {
        let others = session::list(self.paths).into_iter().filter(|it| it.id != self.folder.id);
        for SessionInfo { id, to_review, .. } in others.filter(|it| it.to_review > 0) {
            eprintln!("Another session has {to_review} to review: outrider review --session {id}");
        }
    }

    async fn review(&self, id: AgentId) -> Result<(Agent, Review)> {
        self.reviews(Some(id)).await?.pop().with_context(|| format!("{id} has no result to review"))
    }

    async fn check(&self, agents: Vec<AgentId>, as_json: bool) -> Result<Exit> {
        let pane = agents.first().copied().unwrap_or(AgentId::MAIN);
        let run = async |link: &mut Link, _| {
            ask_aloud(link, Command::Check { agents, pick: None }).await?;
            link.ask(Command::Transcript { agent: pane, before: None, limit: 50 }).await
        };
        let records = match self.with(run).await? {
            Ok(Response::Records(records)) => records,
            other => {
                eprintln!("outrider: {}", printable(&other.err().unwrap_or_default()));
                return Ok(Exit::Failed);
            }
        };
        let latest = records.iter().rev().find_map(|record| match &record.event {
            Event::Checked(checked) => Some((record, checked.state())),
            _ => None,
        });
        let (record, state) = latest.context("the checks did not run")?;
        match as_json {
            true => print_json(&headless::events(record).pop())?,
            false => print(headless::progress(record).trim_end()),
        }
        Ok(if state == CheckState::Passed { Exit::Done } else { Exit::Failed })
    }

    async fn accepting(&self, args: AcceptArgs) -> Result<Command> {
        let AcceptArgs { ids, only, edit, skip_checks, branch, message } = args;
        let [id] = ids[..] else {
            ensure!(
                only.is_empty() && !edit && branch.is_none(),
                "--only, --edit and --branch are for one result"
            );
            return Ok(Command::AcceptTogether { agents: ids, skip_checks });
        };
        let branch = branch.map(|name| NewBranch { name, message });
        let accept = |version, edited, pick| {
            let verdict = Verdict::Accept { edited, pick, comments: Vec::new(), branch };
            Ok(Command::Judge { agent: id, version, verdict, skip_checks })
        };
        if only.is_empty() && !edit {
            return accept(None, None, None);
        }
        let (_, review) = self.review(id).await?;
        let began_in = SessionFolder::list(&self.paths.project_data())
            .into_iter()
            .find(|(it, _)| it.id == self.folder.id);
        let began_in = began_in.map_or_else(
            || self.paths.cwd.clone(),
            |(_, info)| self.paths.after_moves(&info.folder),
        );
        let pick = (!only.is_empty())
            .then(|| pick(&review, &only, &self.paths.cwd, &began_in))
            .transpose()?;
        let edited = edit.then(|| edited(&review.text)).transpose()?.flatten();
        accept(Some(review.version), edited, pick)
    }
}

/// Says on stderr if the reply waits for checks, which may take minutes.
async fn ask_aloud(link: &mut Link, command: Command) -> Result<Response, String> {
    let (ticket, mut has_said) = (link.send(command), false);
    loop {
        match link.recv().await.ok_or("the session's engine has ended")? {
            Update::Reply(answered, reply) if answered == ticket => return reply,
            Update::Events(records) if !has_said => {
                has_said = records.iter().any(|it| matches!(it.event, Event::Checking(Some(_))));
                if has_said {
                    eprintln!("Running the checks…");
                }
            }
            _ => {}
        }
    }
}

/// Here a result is shown whole, so checks of a part of it are not of what would land.
fn as_whole(mut review: Review) -> Review {
    if let Some(checked) = review.report.checked.as_mut().filter(|it| it.pick.is_some()) {
        *checked = checked.outdated().into();
    }
    review
}

async fn snapshot(link: &mut Link) -> Result<State> {
    loop {
        if let Update::Snapshot(snapshot) =
            link.recv().await.context("the session's engine has ended")?
        {
            return Ok(snapshot.state);
        }
    }
}

/// A path is read from `here`, or else as the review lists it, which is from `listed_from`.
fn pick(review: &Review, only: &[PathBuf], here: &Path, listed_from: &Path) -> Result<Pick> {
    // Each path and the folders around it. A change outside the write scope must be named itself.
    let mut files: HashMap<PathBuf, Vec<&PathBuf>> = HashMap::new();
    for FileDiff { change, .. } in &review.diff {
        for path in change.paths().map(|path| folded(listed_from, path)) {
            for name in path.ancestors().take(if change.out_of_scope { 1 } else { usize::MAX }) {
                files.entry(name.to_owned()).or_default().push(&change.path);
            }
        }
    }
    let mut picked = BTreeSet::new();
    for wanted in only {
        let found =
            [here, listed_from].into_iter().find_map(|from| files.get(&folded(from, wanted)));
        picked.extend(found.into_iter().flatten());
        ensure!(
            found.is_some(),
            "{} is not among the changed files; `outrider review` lists them",
            wanted.display()
        );
    }
    Ok(picked
        .into_iter()
        .map(|path: &PathBuf| PickedFile { left_out: Vec::new(), path: path.clone(), hunks: None })
        .collect())
}

/// `None` if the user changed nothing.
fn edited(text: &str) -> Result<Option<String>> {
    let file = tempfile::Builder::new().prefix("digest-").suffix(".md").tempfile()?;
    std::fs::write(&file, format!("{text}\n"))?;
    let status = process::edit_file(file.path(), None)?;
    ensure!(status.success(), "the editor failed ({status}), so nothing was accepted");
    let edited = crate::config::read_text(file.path())?;
    Ok((edited.trim() != text.trim()).then_some(edited))
}

fn list(reviews: &[(Agent, Review)], json: bool) -> Result<()> {
    if json {
        return print_json(
            &reviews
                .iter()
                .map(|(agent, review)| headless::review_json(agent, review))
                .collect::<Vec<_>>(),
        );
    }
    reviews.iter().for_each(|(agent, review)| print(&headless::short_review(agent, review)));
    match reviews.first() {
        Some((Agent { id, .. }, _)) => print(&format!(
            "`outrider review show {id}` prints it all. Then: review accept {id}, send-back {id} NOTE, or reject {id}."
        )),
        None => print("Nothing is held for review."),
    }
    Ok(())
}
