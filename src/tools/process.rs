//! Starting, reading, awaiting and stopping a command that keeps running.

use std::time::Duration;

use regex::{Regex, RegexBuilder};
use tokio::time::sleep;

use super::bash::fit;
use super::reach::Reach;
use super::{Context, blocking};
use crate::config::Mechanism;
use crate::host::KnownProcess;
use crate::process::{Run, mechanism, plain};
use crate::protocol::{ProcessId, ToolResult, first_line, now};
use crate::workplace::Limits;

/// How long `until` waits unless it is told otherwise: the pattern may be wrong.
const USUAL_SECONDS: u64 = 60;
/// Between two searches of output that keeps coming.
const SEARCH_INTERVAL: Duration = Duration::from_millis(20);

/// What a call waits for. The process's end ends any wait.
pub struct Wait<'a> {
    pub until: Option<&'a str>,
    pub for_end: bool,
    pub seconds: Option<u64>,
}

/// A timeout of zero is none.
pub async fn start(
    cx: &Context,
    command: &str,
    run: Run,
    limits: Option<Limits>,
    mut reach: Reach,
) -> Result<ToolResult, String> {
    let is_offline =
        limits.as_ref().is_some_and(|it| !it.network) && mechanism() != Mechanism::None;
    let confined = match limits {
        Some(limits) => cx.place.confine(run, limits, Some(fastrand::u32(..)), &cx.cancel).await,
        None => Ok(Some(run)),
    };
    let run = confined.map_err(|error| format!("Not run: {error:#}."))?;
    let run = run.ok_or("Not run: the work was cancelled.")?;
    let id = cx.host.start_process(command, run).await?;
    let network = match (is_offline, reach.network.is_private()) {
        (false, _) => "",
        (true, true) => {
            " Your later commands reach its ports on localhost, but it has no other network; `escalate` gives it that."
        }
        (true, false) => " Here it cannot open a port or use the network; `escalate` lets it.",
    };
    let gone = find(cx, id).await?.handle.gone.clone();
    tokio::spawn(async move { reach.during(gone.cancelled()).await });
    let output = format!(
        "Started {id}. `background_output` reads its output, and with `until` waits for a line. \
         You are told if it exits.{network}"
    );
    let mut result = ToolResult::of(output, format!("started {id}"));
    result.facts.started = Some(id);
    Ok(result)
}

pub async fn output(cx: &Context, id: ProcessId, wait: Wait<'_>) -> Result<ToolResult, String> {
    let (process, pattern) = (find(cx, id).await?, wait.until.map(compile).transpose()?);
    if pattern.is_none() && !wait.for_end {
        return report(cx, id, None).await;
    }
    let limit = cx.setup.settings.limits.command_seconds;
    let usual = if pattern.is_some() { USUAL_SECONDS } else { limit };
    let seconds = wait.seconds.filter(|&it| it > 0).unwrap_or(usual).min(limit);
    let missed = match pattern {
        Some(_) => format!("No new output matched `until` within {seconds} s."),
        None => format!("It did not end within {seconds} s."),
    };
    let remark = tokio::select! {
        found = search(cx, &process, pattern.as_ref()) => {
            (!found && pattern.is_some()).then(|| "No new output matched `until`.".to_owned())
        }
        () = sleep(Duration::from_secs(seconds)) => Some(missed),
        () = cx.cancel.cancelled() => Some("The wait was cancelled.".to_owned()),
    };
    report(cx, id, remark).await
}

pub async fn stop(cx: &Context, id: ProcessId) -> Result<ToolResult, String> {
    let KnownProcess { state, handle } = find(cx, id).await?;
    if state.by_user {
        return Err(format!("{id} is the user's own, so only they can stop it."));
    }
    cx.host.stop_process(id).await;
    handle.over.cancelled().await;
    report(cx, id, None).await
}

async fn find(cx: &Context, id: ProcessId) -> Result<KnownProcess, String> {
    let found = cx.host.processes().await?.into_iter().find(|it| it.state.id == id);
    found.ok_or_else(|| {
        format!("{id} is not one of your processes; `background_output` lists them.")
    })
}

fn compile(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(pattern).multi_line(true).build().map_err(|error| {
        let cause = first_line(error.to_string().lines().last().unwrap_or_default(), 200);
        format!("`until` is not a valid regular expression ({cause}).")
    })
}

/// Waits until what the agent has not read yet matches. False if the process ends first.
async fn search(
    cx: &Context,
    KnownProcess { handle, .. }: &KnownProcess,
    pattern: Option<&Regex>,
) -> bool {
    let Some(pattern) = pattern else {
        handle.over.cancelled().await;
        return false;
    };
    let (from, mut printed) = (handle.read_to(cx.host.agent), handle.printed.subscribe());
    loop {
        let is_over = handle.over.is_cancelled();
        let (unread, pattern) =
            (handle.output(from, u64::MAX).await.unwrap_or_default(), pattern.clone());
        // `plain` trims the end, where a prompt has its space.
        let matches =
            move || pattern.is_match(&plain(&unread.text)) || pattern.is_match(&unread.text);
        let found = blocking(matches).await;
        if found || is_over {
            return found;
        }
        tokio::select! {
            _ = printed.changed() => sleep(SEARCH_INTERVAL).await,
            () = handle.over.cancelled() => {}
        }
    }
}

/// What the agent has not read yet, and how the process stands.
async fn report(cx: &Context, id: ProcessId, remark: Option<String>) -> Result<ToolResult, String> {
    let (KnownProcess { mut state, handle }, reader) = (find(cx, id).await?, cx.host.agent);
    state.ports = handle.look().await;
    let unread = handle.output(handle.read_to(reader), u64::MAX).await;
    let unread = unread.map_err(|error| format!("Cannot read the output of {id}: {error}."))?;
    handle.mark_read(reader, unread.next);
    let (room, temp) = (cx.output_room, cx.place.temp());
    let text = blocking(move || fit(plain(&unread.text), room, &temp)).await;

    let skipped = (unread.skipped > 0)
        .then(|| format!("[{} earlier bytes are no longer kept.]", unread.skipped));
    let text = if text.is_empty() { "[No new output.]".to_owned() } else { text };
    let standing = match state.end {
        Some(_) => format!("[{}.]", state.sentence()),
        None => {
            format!("[After {} s, {}.]", now().saturating_sub(state.since) / 1000, state.sentence())
        }
    };
    let lines = skipped.into_iter().chain([text]).chain(remark.map(|it| format!("[{it}]")));
    let exit_code = state.end.and_then(|end| end.exit_code());
    let summary = match (state.end, exit_code) {
        (None, _) => "running".to_owned(),
        (_, None) => "stopped".to_owned(),
        (_, Some(code)) => format!("exit {code}"),
    };
    let mut result =
        ToolResult::of(lines.chain([standing]).collect::<Vec<_>>().join("\n"), summary);
    (result.facts.ended, result.facts.exit_code) = (state.end.map(|_| id), exit_code);
    Ok(result)
}
