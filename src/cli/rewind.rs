//! `outrider rewind`: the checkpoints, and going back to one, without a screen.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use super::session::{self, Target};
use super::{print, print_json};
use crate::config::{Flags, Paths};
use crate::engine::Audience;
use crate::headless::Exit;
use crate::link::Link;
use crate::protocol::*;

#[derive(Args)]
pub struct RewindArgs {
    /// N goes back to just before your Nth message; `undo` takes the last rewind back
    #[arg(value_name = "N|undo")]
    point: Option<Point>,
    /// List the checkpoints
    #[arg(long, conflicts_with = "point")]
    list: bool,
    /// Restore only this; by default both are restored
    #[arg(long, value_name = "WHAT", requires = "point", ignore_case = true,
          value_parser = PossibleValuesParser::new(["files", "conversation"]).try_map(|it| it.parse::<Restores>()))]
    only: Option<Restores>,
    /// Leave this file or folder as it is; repeatable
    #[arg(long, value_name = "PATH", requires = "point")]
    keep: Vec<PathBuf>,
    /// Take back your own edits to this file or folder too; repeatable
    #[arg(long, value_name = "PATH", requires = "point")]
    also: Vec<PathBuf>,
    /// Only say what would change
    #[arg(long, requires = "point")]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Default: the latest
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

pub async fn run(paths: &Paths, args: RewindArgs) -> Result<Exit> {
    let target = args.session.clone().map_or(Target::Latest, Target::Id);
    if args.point.is_none() && target == Target::Latest && session::list(paths).is_empty() {
        return list(&[], args.json).map(|()| Exit::Done);
    }
    ensure!(
        args.point != Some(Point::Undo) || args.only.is_none(),
        "an undo restores what its rewind did; leave out --only"
    );
    let restores = args.only.unwrap_or_default();
    ensure!(
        restores.files() || args.keep.is_empty() && args.also.is_empty(),
        "--keep and --also are about files; leave them out with --only conversation"
    );
    let folder = session::find(paths, &target)?;
    let began_in = session::list(paths).into_iter().find(|it| it.id == folder.id);
    let began_in = began_in.map(|it| paths.after_moves(&it.folder)).filter(|it| it.is_dir());
    let named = |written: &[PathBuf]| {
        let base = began_in.as_ref().unwrap_or(&paths.cwd);
        written
            .iter()
            .map(|path| crate::workplace::shown(base, &folded(&paths.cwd, path)))
            .collect()
    };
    let wish =
        |to| Box::new(Rewind { to, restores, keep: named(&args.keep), also: named(&args.also) });
    let command = match args.point {
        None => Command::Checkpoints,
        Some(point) if args.dry_run => Command::PreviewRewind(wish(point)),
        Some(point) => Command::Rewind(wish(point)),
    };
    let ask = async |link: &mut Link, _| link.ask(command).await;
    match session::with_link(paths, &Flags::default(), &folder, Audience::Verdicts, ask).await? {
        Ok(Response::Checkpoints { checkpoints, .. }) => list(&checkpoints, args.json)?,
        Ok(Response::Rewind(plan)) if args.json => print_json(&as_json(&plan))?,
        Ok(Response::Rewind(plan)) => print(&told(&plan, args.dry_run)),
        Ok(_) => bail!(bug("an answer of the wrong kind")),
        Err(refusal) => {
            eprintln!("outrider: {}", printable(&refusal));
            return Ok(Exit::Failed);
        }
    }
    Ok(Exit::Done)
}

fn list(checkpoints: &[Checkpoint], json: bool) -> Result<()> {
    if json {
        let item = |it: &Checkpoint| json!({"checkpoint": it.number, "prompt": it.prompt});
        return print_json(&Vec::from_iter(checkpoints.iter().map(item)));
    }
    for Checkpoint { number, prompt, .. } in checkpoints {
        print(&format!("{number:>3}  {}", first_line(prompt, 100)));
    }
    if checkpoints.is_empty() {
        print("There are no checkpoints: each message to the parent makes one.");
    }
    Ok(())
}

/// The files' part of a plan, unless that is not carried out.
fn files(plan: &RewindPlan) -> RewindFiles {
    if plan.restores.files() { plan.files.clone() } else { RewindFiles::default() }
}

fn as_json(plan: &RewindPlan) -> Value {
    let RewindFiles { restored, own, beyond } = files(plan);
    let paths = |files: &[FileDiff]| -> Value {
        files.iter().flat_map(|it| it.change.paths()).map(|it| it.to_string_lossy()).collect()
    };
    json!({
        "checkpoint": plan.to.number(),
        "prompt": plan.prompt,
        "restores": plan.restores,
        "restored": paths(&restored),
        "own_edits": paths(&own),
        "not_restored": beyond,
        "stopped": plan.stopped,
        "returned": plan.returned,
    })
}

fn told(plan: &RewindPlan, is_preview: bool) -> String {
    let RewindFiles { restored, own, beyond } = files(plan);
    let verb = if is_preview { "This would rewind" } else { "Rewound" };
    let mut text = format!("{verb} {} to {}.", plan.restores.label(), plan.to);
    let mut section = |title: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            text += &format!("\n\n{title}\n  {}", lines.join("\n  "));
        }
    };
    let lines = |files: &[FileDiff]| {
        let line = |FileDiff { change, .. }: &FileDiff| {
            let FileChange { path, added, removed, .. } = change;
            let remark = change.rewind_remark().map(|it| format!("  ({it})")).unwrap_or_default();
            format!("{}  +{added} -{removed}{remark}", first_line(&path.to_string_lossy(), 400))
        };
        files.iter().map(line).collect()
    };
    let ids = |ids: &[AgentId]| Vec::from_iter((!ids.is_empty()).then(|| listed(ids.iter())));
    section("Restored:", lines(&restored));
    section("Your own edits, kept (--also PATH takes one back too):", lines(&own));
    section("Stopped; `outrider review accept ID` recovers their work:", ids(&plan.stopped));
    section("Back in the inbox:", ids(&plan.returned));
    section("Not restored:", beyond);
    section("The message was:", plan.prompt.lines().map(str::to_owned).collect());
    if !is_preview {
        text += "\n\n`outrider rewind undo` takes this back.";
    }
    text
}
