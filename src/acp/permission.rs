//! A program's request for permission is judged as the same call of a native agent would be.

use super::calls::{Deed, Reported, name_of};
use crate::policy::{Action, Decision};
use crate::protocol::*;
use crate::tools::Context;

const COMMAND_TERMS: &str = "It runs in the sandbox of its program, which has the network.";

/// What the user must approve first, or why it is denied.
pub fn judge(reported: &Reported, deed: &Deed, cx: &Context) -> Result<Vec<Approval>, String> {
    let locate = |path: &std::path::PathBuf| cx.locate(&path.to_string_lossy());
    let mut standing = cx.standing();
    let asked = |tool: &str, subject: String| Approval {
        tool: tool.to_owned(),
        subject,
        ..Approval::default()
    };
    let mut calls = Vec::new();
    match deed {
        Deed::Served | Deed::Inward => {}
        Deed::SwitchMode => return Err("Only the user switches the mode, in Outrider.".into()),
        Deed::Command(command) => {
            let action = Action::Command {
                command: command.clone(),
                escalate: false,
                read_only: false,
                folder: None,
            };
            calls.push((asked("bash", command.clone()), action))
        }
        Deed::Read(path) => calls.push((
            asked("read", name_of(path, cx).display().to_string()),
            Action::Read(locate(path)?),
        )),
        Deed::Search => {
            let path = reported.argument(&["path"]).map(Into::into);
            let path = path
                .or(reported.call.locations.first().map(|it| it.path.clone()))
                .unwrap_or_default();
            calls.push((
                asked("grep", name_of(&path, cx).display().to_string()),
                Action::Read(locate(&path)?),
            ))
        }
        Deed::Edit(paths) => {
            for path in paths {
                let edit = asked("edit", name_of(path, cx).display().to_string());
                calls.push((
                    Approval { diff: reported.diff_of(path, cx), ..edit },
                    Action::Write(locate(path)?),
                ));
            }
        }
        Deed::Fetch(url) => {
            let parsed = url.parse().map_err(|_| "That is not a URL.")?;
            calls.push((asked("webfetch", url.clone()), Action::Fetch(parsed)))
        }
        Deed::WebSearch(query) => {
            calls.push((asked("websearch", query.clone()), Action::WebSearch { own_server: false }))
        }
        Deed::Other if standing.access() != Access::Write => {
            return Err("You may use only tools that are known to change nothing.".into());
        }
        Deed::Other => {
            let (name, input) = (reported.own_name(), reported.call.raw_input.as_ref());
            standing.grant.tools.push(name.clone());
            let subject = input.map_or(reported.call.title.clone(), ToString::to_string);
            calls.push((asked(&name, subject), Action::Mcp { name, alias: None, read_only: false }))
        }
    }
    let mut approvals = Vec::new();
    for (approval, action) in calls {
        let (why, mut rules) = match standing.decide(&approval.tool, &action) {
            Decision::Allow { .. } | Decision::AllowReading => continue,
            Decision::Deny(reason) => return Err(reason),
            Decision::Ask { why, rules } => (why, rules),
        };
        // The policy speaks of how Outrider's own tools would run it, unless a rule is why it asks.
        let why = match action {
            _ if rules.is_empty() && why.contains("rule") => why,
            Action::Command { .. } if standing.sandbox != crate::config::Mechanism::None => {
                COMMAND_TERMS.into()
            }
            Action::WebSearch { .. } => "Its program sends the query to a search service.".into(),
            Action::Mcp { .. } => "Outrider does not know what this tool does.".into(),
            _ => why,
        };
        rules.retain(|rule| rule.parse::<crate::policy::Rule>().is_ok());
        approvals.push(Approval { why, rules, ..approval });
    }
    Ok(approvals)
}

/// Why a call is not run.
pub struct Denial {
    pub reason: String,
    /// The user has given it in their own words, which the protocol has no room for.
    pub is_explained: bool,
}

pub async fn seek(
    approvals: Result<Vec<Approval>, String>,
    call: &str,
    cx: &Context,
) -> Result<(), Denial> {
    let plain = |reason| Denial { reason, is_explained: false };
    for approval in approvals.map_err(plain)? {
        match cx.host.ask(call, Ask::Approval(approval)).await.map_err(plain)? {
            // It gave its slot up meanwhile.
            Answer::Approve(_) => cx.host.begin(call, false).await.map_err(plain)?,
            Answer::Deny(words) | Answer::Text(words) => {
                let reason = format!("The user denied this. {words}").trim().to_owned();
                return Err(Denial { reason, is_explained: !words.trim().is_empty() });
            }
        }
    }
    Ok(())
}
