//! How an agent's commands are confined, and what to tell it when that was in its way.

use std::path::Path;

use super::{Call, Context, Leave};
use crate::config::{Mechanism, PROTECTED};
use crate::policy::only_reads;
use crate::process::{mechanism, own_loopback};
use crate::protocol::Access;
use crate::workplace::Limits;

/// How programs say, in lower case, that they could not reach the network, or touch a file.
const NO_NETWORK: &[&str] = &[
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "name resolution",
    "name or service not known",
    "failed to lookup address",
    "connection refused",
    "failed to connect",
    "couldn't connect",
    "eai_again",
    "enotfound",
    "econnrefused",
    "enetunreach",
];
const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
const REFUSED: &[&str] = &[
    "permission denied",
    "not permitted",
    "eacces",
    "eperm",
    "resource busy",
    "cross-device link",
];

/// Only an approved writer in the checkout runs without one.
pub(super) fn limits(Call { cx, leave, action, .. }: Call) -> Option<Limits> {
    let (standing, settings) = (cx.standing(), &cx.setup.settings.sandbox);
    let (approved, reads) = (leave == Leave::Approved, leave == Leave::ToRead);
    let access = if reads { Access::ReadOnly } else { standing.access() };
    let is_let_out = approved && access == Access::Write && standing.worktree.is_none();
    let mut hidden = standing.unreadable();
    if reads {
        let named = standing.possible_links(action).into_iter();
        let real = named.filter_map(|path| Some(cx.locate(path.to_str()?).ok()?.real));
        hidden.extend(real.filter(|it| standing.hides(it)).map(|it| standing.in_checkout(&it)));
    }
    let mut writable = if reads { Vec::new() } else { settings.writable.clone() };
    if access == Access::Write
        && standing.worktree.is_none()
        && standing.grant.write_scopes.is_empty()
    {
        writable.extend_from_slice(&standing.rules.folders);
    }
    (!is_let_out).then_some(Limits {
        access,
        network: settings.network && !reads || approved && access != Access::ReadOnly,
        writable,
        hidden,
        shown: Vec::new(),
    })
}

/// Whether it looks as if an overlay had refused to rename a folder.
pub(super) fn failed_to_rename(command: &str, output: &str, failed: bool) -> bool {
    ["nvalid cross-device link", "EXDEV: "].iter().any(|sign| output.contains(sign))
        || failed && command.contains("git mv")
}

pub(super) fn hint(
    cx: &Context,
    limits: &Limits,
    command: &str,
    output: &str,
    failed: bool,
) -> Option<String> {
    let (checkout, folder) = (&cx.setup.paths.project, cx.place.named_folder());
    let lowered = output.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| lowered.contains(sign));
    let holds_home = cx.setup.paths.home.as_ref().is_some_and(|home| home.starts_with(checkout));
    // A pipe or a later command can hide the failure, and git's message names no path.
    let is_closed = mechanism() != Mechanism::None && !holds_home;
    let has_tried = is_closed && leads_into(command, checkout)
        || (failed || says(REFUSED)) && leads_into(output, checkout);
    if has_tried && !folder.starts_with(checkout) {
        return Some(format!(
            "{} is the user's checkout, which is closed to you. Your copy of it is {}.",
            cx.setup.paths.cwd.display(),
            folder.display()
        ));
    }
    let (offline, in_worktree) = (!limits.network, cx.place.worktree_root().is_some());
    if limits.access == Access::ReadOnly && cx.standing().access() != Access::ReadOnly {
        let complains = [NO_NETWORK, READ_ONLY, REFUSED].into_iter().any(says);
        let misses_temp = command.contains("/tmp") && says(&["no such file"]);
        // `curl -s` fails without a word, and a pipe hides even that.
        let is_unanswered =
            command.contains("curl") && (failed || complains || output.trim().is_empty());
        // What a reader prints without failing is a file's text, and no complaint.
        let was_hindered = (complains || misses_temp) && (failed || !only_reads(command));
        return (was_hindered || is_unanswered).then(|| {
            let how = if only_reads(command) { "with `escalate`" } else { "without `read_only`" };
            format!(
                "It ran in the read-only sandbox, with no network. \
                 If that was in its way, run it again {how}, to ask for approval."
            )
        });
    }
    if limits.access == Access::Scratch && failed_to_rename("", output, failed) {
        return Some("In your throwaway layer only `mv` can rename a folder of the project. That is no fault of the project's.".into());
    }
    let mut hints = Vec::new();
    // Where it can have no loopback of its own, a socket is refused outright.
    if offline && (says(NO_NETWORK) || !own_loopback() && says(&["not permitted", "eperm"])) {
        hints.push(match limits.access {
            Access::ReadOnly => "It has no network, and that cannot be lifted for you.",
            _ => "It has no network; if you need that, run it again with `escalate`.",
        });
    }
    if says(READ_ONLY) || says(REFUSED) {
        hints.push(match limits.access {
            Access::ReadOnly => "It may write only in $TMPDIR, and that cannot be lifted for you; report what you could not do.",
            Access::Write if !in_worktree => "It may write only in $TMPDIR and the project, but not in `.git` or agents' settings; if you need more, run it again with `escalate`.",
            _ => "It may write only in $TMPDIR and the working tree; point caches at $TMPDIR, or report the folder, which the user can add to `sandbox.writable`.",
        });
    }
    // A pipe or a later command hides the exit code. What a reader prints is a file's text.
    let failed = failed || command.contains(['|', ';', '\n']) && !only_reads(command);
    let is_likely = failed && !hints.is_empty() && mechanism() != Mechanism::None;
    is_likely.then(|| format!("The sandbox is the likely cause. {}", hints.join(" ")))
}

/// Whether `text` has a path into the checkout, but for agents' settings, which stay readable.
fn leads_into(text: &str, checkout: &Path) -> bool {
    text.split(&*checkout.to_string_lossy()).skip(1).any(|rest| {
        let is_in = |name: &str| rest.strip_prefix('/').is_some_and(|it| it.starts_with(name));
        let is_another = rest.starts_with(|c: char| c.is_alphanumeric() || "-_".contains(c));
        !is_another && !PROTECTED.iter().any(|name| *name != ".git" && is_in(name))
    })
}
