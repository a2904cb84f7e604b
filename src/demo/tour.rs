//! The demo's hints. Each follows from the session's state, so the user can stray and come back.

use std::cell::Cell;

use super::script::{AUDIT, FIX, SOAK, TRACE};
use crate::protocol::{Launcher, Source, Status};
use crate::state::{Agent, Headline, State};

const STEPS: usize = 8;

#[derive(Default)]
pub struct Tour {
    /// The state forgets a message once its agent has taken it.
    has_steered: Cell<bool>,
}

impl Tour {
    pub fn hint(&self, state: &State) -> String {
        match self.step(state) {
            Some((step, hint)) => format!("Tour {step}/{STEPS} · {hint}"),
            None => {
                "Tour done · `?` lists every key. For real work, `/quit` and run `outrider` in \
                     your own project. This scratch repository is then deleted."
                    .to_owned()
            }
        }
    }

    fn step(&self, state: &State) -> Option<(usize, String)> {
        let find = |title: &str| state.subagents().iter().rfind(|agent| agent.spec.title == title);
        let Some(trace) = find(TRACE) else {
            self.has_steered.set(false);
            let hint = "The model here is a script; the engine and tools are real. Press \
                        `Enter` to send the question below.";
            return Some((1, hint.to_owned()));
        };
        let is_steered = trace.mail.iter().any(|mail| mail.input.source == Source::User);
        self.has_steered.set(self.has_steered.get() || is_steered);
        let steer = || {
            let id = trace.id;
            (trace.status.is_at_work() && trace.headline.is_none() && !self.has_steered.get()).then(
                || {
                    format!(
                        "Steer: {id} is wandering. `Tab` to its pane, press `m`, tell it \
                     `look at the arithmetic`, and press `Enter`."
                    )
                },
            )
        };
        let cancel = || {
            let id = find(SOAK).filter(|soak| soak.status.is_at_work())?.id;
            Some(format!(
                "Cancel: {id} would run for five minutes. `Tab` to its pane and press `x`, or type \
                 `/cancel {id}`. The others go on."
            ))
        };
        let accept = || {
            judge(
                trace,
                "Review: the parent sees nothing until you accept it. Its citations hold, so",
            )
        };
        let send_back = || {
            let audit = find(AUDIT)?;
            match audit
                .headline
                .as_ref()
                .filter(|it| audit.status == Status::Held && !it.flags.is_empty())
            {
                Some(_) => Some(format!(
                    "Send back: {0} cites a file that it never read. Open {1}, press `s`, and \
                     tell it to `read the file`.",
                    audit.id,
                    review_of(audit)
                )),
                None => judge(audit, "This time it read what it cites, so"),
            }
        };
        let fixes = || state.subagents().iter().filter(|agent| agent.spec.title == FIX);
        let merge = || match find(FIX) {
            Some(_) => choose(&fixes().collect::<Vec<_>>()),
            None if state.agents[0].status.is_at_work() => {
                Some("The parent is handing out the fix.".into())
            }
            None => {
                Some("Go back to the composer with `Esc`, and tell the parent to `fix it`.".into())
            }
        };
        let undo = || {
            let has_landed = |it: &Headline| it.is_accepted() && it.files_changed > 0 && !it.undone;
            let id = fixes().find(|fix| fix.headline.as_ref().is_some_and(has_landed))?.id;
            Some(format!(
                "Undo: the fix is in your files now, as `!git diff` shows. Take it back with `/undo {id}`."
            ))
        };
        let launch = || {
            let has_launched =
                state.subagents().iter().any(|it| it.spec.launcher == Launcher::User);
            let hint =
                "Launch one of your own: press `Ctrl+T`, or type `/bg explore find the cookie`.";
            (!has_launched).then(|| hint.to_owned())
        };
        let steps: [&dyn Fn() -> Option<String>; STEPS - 1] =
            [&steer, &cancel, &accept, &send_back, &merge, &undo, &launch];
        steps.iter().zip(2..).find_map(|(hint, step)| Some((step, hint()?)))
    }
}

/// Leads from the attempts' checks to accepting one of them.
fn choose(attempts: &[&Agent]) -> Option<String> {
    let busy = || attempts.iter().filter(|agent| agent.status.is_at_work());
    if let Some(Agent { id, .. }) = busy().find(|agent| agent.status == Status::Waiting) {
        return Some(format!("{id} needs your answer: `Ctrl+O` opens the inbox."));
    } else if let Some(Agent { id, .. }) = busy().find(|agent| agent.failed_runs > 0) {
        return Some(format!(
            "Check: {id} claimed success, but Outrider ran the tests and one failed. The failure \
             has gone back to {id}; watch its pane."
        ));
    } else if busy().next().is_some() {
        return Some("Two attempts got one brief. Outrider tests each when it is done.".into());
    }
    let is_proven = |agent: &Agent| {
        let checks = agent.headline.as_ref().and_then(|headline| headline.checks);
        checks.is_some_and(|checks| checks.tests_fail_without_change == Some(true))
    };
    let held = attempts.iter().filter(|agent| agent.status == Status::Held);
    let best = held.max_by_key(|agent| is_proven(agent))?;
    let why = if is_proven(best) { "proves its fix with a new test" } else { "is ready" };
    Some(format!(
        "Choose: {0} {why}. See both attempts with `/compare {0}` (or `v` on its pane), and press \
         `a` to accept it.",
        best.id
    ))
}

/// The user may be in a pane, where `/` searches.
fn review_of(Agent { id, .. }: &Agent) -> String {
    format!("{id}'s result (`r` on its pane, or `Esc` and `/review {id}`)")
}

/// Leads up to accepting this agent's result, and is over once there is none to come.
fn judge(agent: &Agent, why: &str) -> Option<String> {
    let id = agent.id;
    match agent.status {
        Status::Held => {
            Some(format!("{why} open {} and press `a` to accept it.", review_of(agent)))
        }
        Status::Waiting => Some(format!("{id} needs your answer: `Ctrl+O` opens the inbox.")),
        status if status.is_at_work() => {
            Some(format!("Watch {id} work. `Enter` on a pane zooms it, and `Esc` goes back."))
        }
        _ => None,
    }
}
