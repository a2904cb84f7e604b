//! `git_status`, `git_diff` and `git_log`. They run read-only in the sandbox, since a
//! repository's settings can name programs for git to run.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Tool, bash, blocking};
use crate::policy::Action;
use crate::process::{End, Run};
use crate::protocol::{Seen, ToolResult, count, first_line};

const MOST_COMMITS: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct GitStatus {
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct GitDiff {
    path: Option<String>,
    /// Such as HEAD, main...HEAD, or abc123^! for one commit
    revision: Option<String>,
    #[serde(default)]
    staged: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct GitLog {
    path: Option<String>,
    revision: Option<String>,
}

impl Tool for GitStatus {
    const NAME: &str = "git_status";
    const ABOUT: &str = "The branch and the changed files.";

    fn action(&self, cx: &Context) -> Result<Action, String> {
        reading(cx, &self.path)
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        let only = pathspec(call.cx, &self.path)?;
        let mut text = git(call.cx, &["status", "--short", "--branch"], &None, only).await?;
        let changes = text.lines().skip(1).count();
        if changes == 0 {
            text += "No changes.";
        }
        Ok(fitted(call.cx, text, count(changes, "change")).await)
    }
}

impl Tool for GitDiff {
    const NAME: &str = "git_diff";
    const ABOUT: &str = "A diff; by default, of unstaged changes.";

    fn action(&self, cx: &Context) -> Result<Action, String> {
        reading(cx, &self.path)
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        let (cx, standing) = (call.cx, call.cx.standing());
        let mut diff =
            vec!["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative"];
        diff.extend(["--submodule=short"].into_iter().chain(self.staged.then_some("--cached")));
        let mut paths = pathspec(cx, &self.path)?;
        let listing = [&diff[..], &["--name-only", "--no-renames", "-z"]].concat();
        let names = git(cx, &listing, &self.revision, paths.clone()).await?;
        let root = standing.worktree.as_ref().unwrap_or(&standing.paths.project);
        let (hidden, shown): (Vec<_>, Vec<_>) =
            names.split_terminator('\0').partition(|name| standing.hides(&root.join(name)));
        if paths.is_empty() {
            paths.push(":/".into());
        }
        paths.extend(hidden.iter().map(|name| format!(":(top,literal,exclude){name}").into()));
        let mut text = git(cx, &diff, &self.revision, paths).await?;
        let files = text.lines().filter(|line| line.starts_with("diff --")).count();
        if !hidden.is_empty() {
            text += &format!("[A rule hides {}.]", count(hidden.len(), "changed file"));
        } else if text.is_empty() {
            text += "No differences. Untracked files are in `git_status`.";
        }
        let mut result = fitted(cx, text, count(files, "file")).await;
        let shown = shown.into_iter().filter(|name| result.output.contains(name));
        let seen = |name| Seen { path: cx.name_of(&root.join(name)), fingerprint: None };
        result.facts.seen = shown.map(seen).collect();
        Ok(result)
    }
}

impl Tool for GitLog {
    const NAME: &str = "git_log";
    const ABOUT: &str = "The latest commits.";

    fn action(&self, cx: &Context) -> Result<Action, String> {
        reading(cx, &self.path)
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        let most = format!("--max-count={}", MOST_COMMITS + 1);
        let log = ["log", "--no-color", "--format=%h %as %an: %s%d", &most];
        let text = git(call.cx, &log, &self.revision, pathspec(call.cx, &self.path)?).await?;
        let mut lines: Vec<String> = text.lines().map(|line| first_line(line, 300)).collect();
        let summary = count(lines.len().min(MOST_COMMITS), "commit");
        if let Some(next) = lines.get_mut(MOST_COMMITS) {
            let hash = next.split(' ').next().unwrap_or_default();
            *next = format!("[For older commits, give the revision {hash}.]");
        }
        let text = if lines.is_empty() { "No commits.".to_owned() } else { lines.join("\n") };
        Ok(fitted(call.cx, text, summary).await)
    }
}

fn reading(cx: &Context, path: &Option<String>) -> Result<Action, String> {
    Ok(Action::Read(cx.locate(path.as_deref().unwrap_or("."))?))
}

/// The path as git must take it: as a name, with no wildcards or magic.
fn pathspec(cx: &Context, path: &Option<String>) -> Result<Vec<OsString>, String> {
    let Some(path) = path else { return Ok(Vec::new()) };
    let mut spec = OsString::from(":(literal)");
    spec.push(cx.name_of(&cx.locate(path)?.named));
    Ok(vec![spec])
}

async fn git(
    cx: &Context,
    command: &[&str],
    revision: &Option<String>,
    paths: Vec<OsString>,
) -> Result<String, String> {
    let revision = revision.as_deref().map(str::trim);
    // `REVISION:PATH` would name a file that no rule has been asked about.
    if revision.is_some_and(|it| it.starts_with('-') || it.contains([':', '\0'])) {
        return Err(
            "`revision` must name a commit or a range, such as HEAD~2 or main...HEAD.".into()
        );
    }
    if !cx.setup.paths.is_in_repository() {
        return Err("This folder is not in a git repository.".into());
    }
    let words = command.iter().copied().chain(revision).chain(["--"]).map(OsString::from);
    let run = Run { separate_stderr: true, ..Run::git(words.chain(paths), &cx.place.folder) };
    let outcome = cx.place.run(run, Default::default(), &cx.cancel, drop).await;
    let outcome = outcome.map_err(|error| format!("Cannot run git: {error:#}."))?;
    match outcome.end {
        End::Exited(0) => Ok(outcome.stdout.text()),
        End::Cancelled => Err("Cancelled before its end.".into()),
        End::TimedOut => Err("git took too long. Narrow the path or the revision.".into()),
        _ => Err(format!("git failed: {}", outcome.stderr.text().trim())),
    }
}

/// The branch and how much has changed, if git tells at once.
pub async fn state(cx: &Context) -> Option<String> {
    let status = git(cx, &["status", "--short", "--branch"], &None, Vec::new());
    let status =
        tokio::time::timeout(std::time::Duration::from_secs(2), status).await.ok()?.ok()?;
    let branch = status.lines().next()?.strip_prefix("## ")?.split("...").next()?;
    let changes = count(status.lines().count() - 1, "uncommitted change");
    Some(format!("branch {}, {changes}", crate::protocol::first_line(branch, 100)))
}

async fn fitted(cx: &Context, text: String, summary: String) -> ToolResult {
    let (room, temp) = (cx.output_room, cx.place.temp());
    ToolResult::of(blocking(move || bash::fit(text, room, &temp)).await, summary)
}
