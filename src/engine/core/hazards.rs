//! What the user must know of a result's changes before a verdict, and its parent after it.

use std::path::Path;

use super::Core;
use crate::protocol::*;
use crate::state::Headline;
use crate::workplace;

impl Core {
    /// What an accept would do that the user must know of first, whatever the policy.
    pub(super) fn hazards(&self, id: AgentId, changes: &ChangeSet) -> Option<String> {
        let named = |test: &dyn Fn(&FileChange) -> bool| {
            let files = changes.files.iter().filter(|it| test(it));
            let paths = files.flat_map(FileChange::paths).map(Path::display);
            Some(listed(paths)).filter(|names| !names.is_empty())
        };
        let is_for_checkout = self.destination(id) == Place::Checkout;
        let lost =
            |loss| named(&|it| it.loss == Some(loss) && (changes.in_place || !it.out_of_scope));
        let misfit =
            |why| named(&|it| is_for_checkout && it.misfit == Some(why) && !it.out_of_scope);
        let remedy = match changes.in_place {
            true => "a reject with revert brings it back",
            false => "send it back, or leave that out",
        };
        let mut hazards = vec![
            changes.unknown.clone(),
            lost(Loss::Uncommitted).filter(|_| is_for_checkout).map(|files| {
                format!("it removes or reverts your uncommitted work in {files}, which none of its calls named; {remedy}")
            }),
            lost(Loss::OtherCommit).map(|files| {
                format!("its git left the commit that it started from, which changed {files}")
            }),
            lost(Loss::MostFiles).map(|files| {
                format!("it deletes most of the project, which none of its calls named: {files}")
            }),
            gone(changes).map(|names| {
                format!("it deleted or moved {names}, which no snapshot holds and no revert brings back")
            }),
            dropped(changes).map(|work| format!("it dropped {work}")),
            misfit(Misfit::OutsideSparse).map(|files| {
                format!("it replaces the committed {files}, which your sparse checkout kept from it; {remedy}")
            }),
            misfit(Misfit::Unfiltered).map(|files| {
                format!("{files} would land as git stores it, such as an LFS pointer, and not with its contents; {remedy}")
            }),
            misfit(Misfit::LineEnds).map(|files| {
                format!("{files} would land with LF line ends, where your checkout has CRLF; {remedy}")
            }),
            (!changes.left_in_git.is_empty()).then(|| {
                let places = listed(changes.left_in_git.iter());
                format!("it left work in {places} that is not among its changes; send it back to have that included")
            }),
            named(&|it| it.contested)
                .map(|files| format!("a conflict is left in {files}: markers, or later edits replaced")),
        ];
        if changes.in_place {
            // The user may have edited that file too.
            hazards.push(named(&|it| it.out_of_scope).filter(|_| is_for_checkout).map(|strays| {
                format!("{strays} changed outside its write scope; an accept reverts that unless you pick it")
            }));
        } else if !changes.files.is_empty() {
            let outlived = "its parent's result was accepted without these changes";
            hazards.push(self.has_outlived_parent(id).then(|| outlived.to_owned()));
            let rejected = "you rejected its earlier changes, which may be among these";
            hazards.push(self.state[id].had_changes_rejected.then(|| rejected.to_owned()));
        }
        let hazards: Vec<_> = hazards.into_iter().flatten().collect();
        (!hazards.is_empty()).then(|| hazards.join(". Also, "))
    }
}

pub(super) fn fate_of_changes(headline: &Headline, changes: &ChangeSet) -> Option<String> {
    let fate = match &headline.verdict {
        _ if changes.files.is_empty() => None,
        _ if headline.undone => Some("The user has undone its changes.".to_owned()),
        Some(verdict @ Verdict::Accept { pick, branch, .. }) => {
            let place = match branch {
                Some(NewBranch { name, .. }) if changes.in_place => {
                    format!("committed on the new branch {name}, and still in your files")
                }
                Some(NewBranch { name, .. }) => {
                    format!("committed on the new branch {name}, and not in your files")
                }
                None => "in your files".to_owned(),
            };
            let taken = left_out(changes, pick.as_ref(), &place);
            Some(lacks(changes, verdict).into_iter().fold(taken, |all, lack| all + "\n" + &lack))
        }
        Some(Verdict::Reject { revert: true, .. }) if changes.in_place => {
            Some("Its edits were reverted.".to_owned())
        }
        _ if changes.in_place => {
            Some(format!("Its edits to {} are still in place.", count(changes.files.len(), "file")))
        }
        _ => Some("None of its changes were applied.".to_owned()),
    };
    let left = (!changes.left_in_git.is_empty())
        .then(|| format!("Its work in {} was not applied.", listed(changes.left_in_git.iter())));
    [fate, unrevertable(changes), left].into_iter().flatten().reduce(|all, more| all + " " + &more)
}

/// What no revert takes back.
pub(super) fn unrevertable(changes: &ChangeSet) -> Option<String> {
    let names = listed(changes.ignored.iter().map(|it| it.display()));
    let written = match changes.unknown {
        _ if changes.ignored.is_empty() => None,
        Some(_) => Some(format!("What it wrote without a snapshot stays: {names}")),
        None => Some(format!("What it wrote to ignored files stays: {names}")),
    };
    let gone = gone(changes).map(|names| {
        format!("What it deleted or moved without a snapshot does not come back: {names}.")
    });
    let dropped = dropped(changes).map(|work| format!("It dropped {work}."));
    [gone, dropped, written].into_iter().flatten().reduce(|all, more| all + " " + &more)
}

fn gone(changes: &ChangeSet) -> Option<String> {
    (!changes.gone.is_empty()).then(|| listed(changes.gone.iter().map(|it| it.display())))
}

/// All of it, since nothing else tells its ids.
fn dropped(changes: &ChangeSet) -> Option<String> {
    (!changes.dropped_from_git.is_empty()).then(|| changes.dropped_from_git.join(", "))
}

/// What the accepted changes need before they work in the checkout.
pub(super) fn lacks(changes: &ChangeSet, verdict: &Verdict) -> Vec<String> {
    let installs = workplace::installs_for(changes, verdict);
    installs.iter().map(|install| format!("It {}.", install.advice())).collect()
}

fn left_out(changes: &ChangeSet, pick: Option<&Pick>, place: &str) -> String {
    const NAMED: usize = 20;
    let left = workplace::left_out(changes, pick);
    let names = left.iter().take(NAMED).map(|(file, partly)| {
        let picked = pick.into_iter().flatten().find(|it| it.path == file.path);
        let (hunks, path) = (picked.map_or(&[][..], |it| &it.left_out), file.path.display());
        let which = listed(
            hunks.iter().map(|it| format!("line {} (+{} -{})", it.line, it.added, it.removed)),
        );
        let added = hunks.iter().fold(file.added, |all, it| all.saturating_sub(it.added));
        let removed = hunks.iter().fold(file.removed, |all, it| all.saturating_sub(it.removed));
        match partly {
            false => format!("\n- {path}"),
            true if hunks.is_empty() => format!("\n- some hunks of {path}"),
            true => format!(
                "\n- some hunks of {path}: at {which}; what was taken is +{added} -{removed}"
            ),
        }
    });
    match (left.len(), names.collect::<String>()) {
        (0, _) => format!("Its changes are {place}."),
        (..=NAMED, names) => {
            format!("Its changes are {place}, but these were left out:{names}")
        }
        (all, names) => {
            format!("Its changes are {place}, but {all} were left out, among them:{names}")
        }
    }
}

/// What the user is told of a verdict that concerns files.
pub(super) fn outcome(
    id: AgentId,
    verdict: &Verdict,
    changes: &ChangeSet,
    are_in_place: bool,
) -> Option<String> {
    let files = |number| count(number, "file");
    let all = changes.files.len();
    Some(match verdict {
        _ if all == 0 => return None,
        Verdict::Accept { pick, .. } => {
            let left = workplace::left_out(changes, pick.as_ref());
            let changed = files(all - left.iter().filter(|(_, partly)| !partly).count());
            let name = |(file, partly): &(&FileChange, bool)| {
                format!("{}{}", if *partly { "part of " } else { "" }, file.path.display())
            };
            match listed(left.iter().map(name)) {
                _ if left.is_empty() => format!("Accepted {id}: {changed} changed."),
                left if are_in_place => format!(
                    "Accepted {id}, and reverted {left}. To have that back, undo, then accept with it picked."
                ),
                left => format!("Accepted {id}: {changed} changed; left out {left}."),
            }
        }
        Verdict::Reject { revert: true, .. } if are_in_place => {
            format!("Rejected {id}, and reverted {}.", files(all))
        }
        _ if are_in_place => {
            format!("Rejected {id}. Its edits to {} stay; undo reverts them.", files(all))
        }
        _ => format!("Rejected {id}. You can still accept its changes later."),
    })
}
