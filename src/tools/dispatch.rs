//! The one path of every call: grant, parse, rules, hooks, approval, run, cap, hooks.

use super::edit::patch;
use super::{Call, Context, Leave, Order, Parsed, arguments, mcp_index, registry};
use crate::catalog::own_tools;
use crate::config::nearest;
use crate::hooks::{self, Occasion, Permission};
use crate::policy::{Action, Decision, Reach, Rule};
use crate::protocol::*;

const UNREADABLE: &str = "Not run: you left a tool call in your text, in a form that cannot be read. \
    Make it again as a real tool call.";

/// `begun` says that an earlier run had got the call past its checks.
pub async fn dispatch(cx: &Context, call: &ToolCall, begun: bool) -> ToolResult {
    match &*call.name {
        patch::NAME => Box::pin(apply_patch(cx, call)).await.unwrap_or_else(ToolResult::error),
        mcp_index::SEARCH => mcp_index::search(cx, call).unwrap_or_else(ToolResult::error),
        mcp_index::CALL => match mcp_index::unwrapped(call) {
            Ok(call) => Box::pin(one(cx, &call, begun)).await,
            Err(refusal) => ToolResult::error(refusal),
        },
        UNREADABLE_CALL => ToolResult::error(UNREADABLE),
        _ => one(cx, call, begun).await,
    }
}

async fn apply_patch(cx: &Context, call: &ToolCall) -> Result<ToolResult, String> {
    let (calls, mut results) = (patch::calls(call)?, Vec::<ToolResult>::new());
    for call in &calls {
        if results.last().is_none_or(|last| !last.is_error && last.facts.halt.is_none()) {
            results.push(one(cx, call, false).await);
        }
    }
    let left = calls.len() - results.len();
    Ok(patch::joined(results, left))
}

async fn one(cx: &Context, call: &ToolCall, begun: bool) -> ToolResult {
    let mut asides = Asides::default();
    let (Ok(mut result) | Err(mut result)) = attempt(cx, call, begun, &mut asides).await;
    if result.facts.denied
        && cx.setup.catalog.has_hooks()
        && let Ok((_, action)) = parse(cx, &call.name, &call.arguments, &mut None)
    {
        let denied =
            || Occasion::Denied(for_hooks(call, &call.arguments, &action), result.output.clone());
        asides.notes.extend(
            cx.fire_judging(denied, &|rules, _| cx.standing().reach(rules, &call.name, &action))
                .await
                .context,
        );
    }
    if let Some(strays) = asides.strays {
        result.output = format!("{}\n\n{strays}", result.output.trim_end_matches('\n'));
    }
    if !asides.notes.is_empty() {
        result.output += &format!("\n\n{}", hooks::Decision::note(&asides.notes));
    }
    result.facts.halt = asides.halt;
    result
}

/// Once `patience` is over, these calls' waits on the engine are ended, and so `work` is.
pub async fn until_withdrawn<T>(
    cx: &Context,
    calls: &[String],
    patience: impl Future<Output = ()>,
    work: impl Future<Output = T>,
) -> T {
    let withdraw = async {
        patience.await;
        // Again, since one may not have begun to wait.
        loop {
            for call in calls {
                cx.host.withdraw(call).await;
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        biased;
        done = work => done,
        never = withdraw => never,
    }
}

/// What goes with a call's result, whichever way the call ends.
#[derive(Default)]
struct Asides {
    /// Names the arguments that the tool does not take.
    strays: Option<String>,
    /// What hooks have to tell the model.
    notes: Vec<String>,
    halt: Option<String>,
}

async fn attempt(
    cx: &Context,
    call: &ToolCall,
    begun: bool,
    Asides { strays, notes, halt }: &mut Asides,
) -> Result<ToolResult, ToolResult> {
    let ToolCall { id, name, .. } = call;
    if cx.cancel.is_cancelled() && !begun {
        return Err(ToolResult::error("Not run: the work was cancelled."));
    }
    if let Some(refusal) = refuse_ungranted(&cx.spec.grant, name) {
        return Err(refusal);
    }
    let mut written = call.arguments.clone();
    let (mut tool, mut action) = parse(cx, name, &written, strays).map_err(ToolResult::error)?;
    // A hook may have changed the arguments by the time that another's `if` is asked.
    let judge = |rules: &[Rule], call: &hooks::Call| {
        let parsed = registry::parse(cx, name, call.arguments.clone());
        let action = parsed.and_then(|(tool, _)| tool.action(cx));
        action.map_or(Reach::Part, |action| cx.standing().reach(rules, name, &action))
    };

    let mut permission = None;
    if !begun {
        if let Decision::Deny(reason) = cx.standing().decide(name, &action) {
            return Err(ToolResult::denied(reason));
        }
        let before = || Occasion::BeforeCall(for_hooks(call, &written, &action));
        let said = cx.fire_judging(before, &judge).await;
        *halt = said.halt;
        notes.extend(said.context);
        if let Some(reason) = said.block {
            return Err(ToolResult::denied(format!("A hook blocked this: {reason}")));
        }
        if let Some(arguments) = said.arguments {
            written = serde_json::Value::Object(arguments).to_string();
            notes.push(format!("they changed the arguments to: {}", first_line(&written, 500)));
            (tool, action) = parse(cx, name, &written, strays).map_err(ToolResult::error)?;
        }
        permission = said.permission;
    }

    // A hook that has asked for the user has the last word.
    if !begun
        && permission.is_none()
        && cx.setup.catalog.has_hooks()
        && matches!(decide(cx, name, &action, None), Decision::Ask { .. })
    {
        let said =
            cx.fire_judging(|| Occasion::Asking(for_hooks(call, &written, &action)), &judge).await;
        (*halt, permission) = (said.halt, said.permission);
        if let Some(reason) = said.block {
            return Err(ToolResult::denied(format!("A hook denied this: {reason}")));
        }
    }

    let mut checked = Call { cx, id, action: &action, leave: Leave::Unasked, approved_diff: None };
    let diff;
    match decide(cx, name, &action, permission.as_ref()) {
        _ if begun => {}
        Decision::Deny(reason) => return Err(ToolResult::denied(reason)),
        Decision::Ask { why, rules } => {
            diff = tool.preview(checked).await.map_err(ToolResult::error)?;
            let subject = subject(&action, &written, cx);
            let approval = Approval { tool: name.clone(), subject, diff: diff.clone(), why, rules };
            checked.leave = seek_approval(checked, &*tool, approval, permission.as_ref()).await?;
            checked.approved_diff = diff.as_deref();
        }
        allowed => checked.leave = leave(&allowed).unwrap_or(Leave::Unasked),
    }

    let may_write = registry::order(cx, call) == Order::Alone && checked.leave != Leave::ToRead;
    if !begun {
        cx.host.begin(id, may_write).await.map_err(ToolResult::error)?;
    }
    let is_watched = may_write && cx.watch(&action).await.map_err(ToolResult::error)?;
    let mut result = tool.run(checked).await.unwrap_or_else(ToolResult::error);
    tracing::debug!(id = %cx.host.agent, tool = name, failed = result.is_error, "call");
    cap(&mut result, cx.output_room * 2);
    let after = || {
        let (output, is_error) = (result.output.clone(), result.is_error);
        Occasion::AfterCall { call: for_hooks(call, &written, &action), output, is_error }
    };
    let said = cx.fire_judging(after, &judge).await;
    if is_watched {
        cx.end_watch().await;
    }
    if let Some(output) = said.output {
        // These would show or store what the hook has taken out.
        (result.images, result.facts.coloured) = (Vec::new(), None);
        (result.output, result.facts.summary) = (output, "replaced by a hook".to_owned());
        cap(&mut result, cx.output_room * 2);
    }
    *halt = said.halt;
    notes.extend(said.block.into_iter().chain(said.context));
    if result.is_error {
        let failed =
            || Occasion::CallFailed(for_hooks(call, &written, &action), result.output.clone());
        let said = cx.fire_judging(failed, &judge).await;
        *halt = halt.take().or(said.halt);
        notes.extend(said.block.into_iter().chain(said.context));
    }
    Ok(result)
}

fn parse(
    cx: &Context,
    name: &str,
    written: &str,
    strays: &mut Option<String>,
) -> Result<(Box<dyn Parsed>, Action), String> {
    let tool;
    (tool, *strays) = registry::parse(cx, name, arguments::object(written)?)?;
    let action = tool.action(cx)?;
    Ok((tool, action))
}

/// Tools page their own output; this catches those that cannot.
fn cap(result: &mut ToolResult, limit: usize) {
    if result.output.len() > limit && result.facts.delivers.is_none() {
        let left_out = result.output.len() - limit;
        result.output.truncate(result.output.floor_char_boundary(limit));
        result.output.shrink_to_fit();
        result.output += &format!("\n[{left_out} more bytes were cut. Ask for a smaller part.]");
    }
}

/// Hooks judge what the rules judge, however the model spelt it.
fn for_hooks(call: &ToolCall, written: &str, action: &Action) -> hooks::Call {
    let (mut tool, mut arguments) =
        (call.name.clone(), arguments::object(written).unwrap_or_default());
    let mut alias = None;
    match action {
        Action::Read(target) | Action::Write(target) => {
            arguments.shift_remove("file_path");
            arguments.insert("path".into(), target.named.to_string_lossy().into());
        }
        Action::Delegate(kind) => {
            _ = arguments.insert("subagent_type".into(), kind.as_str().into())
        }
        Action::Mcp { name, alias: other, .. } => (tool, alias) = (name.clone(), other.clone()),
        _ => {}
    }
    hooks::Call { id: call.id.clone(), tool, alias, arguments }
}

/// The rules' decision, with what hooks have said.
fn decide(cx: &Context, name: &str, action: &Action, hooks: Option<&Permission>) -> Decision {
    let mut standing = cx.standing();
    match (standing.decide(name, action), hooks) {
        // It spares the prompts that `bypassPermissions` would, and no others.
        (Decision::Ask { .. }, Some(Permission::Allow)) if standing.mode() != Mode::Plan => {
            (standing.mode, standing.grant.mode_cap) = (Mode::Bypass, None);
            standing.decide(name, action)
        }
        (denial @ Decision::Deny(_), _) => denial,
        (_, Some(Permission::Ask(reason))) => {
            Decision::Ask { why: format!("A hook asks: {reason}"), rules: Vec::new() }
        }
        (decision, _) => decision,
    }
}

fn leave(decision: &Decision) -> Option<Leave> {
    match decision {
        Decision::AllowReading => Some(Leave::ToRead),
        Decision::Allow { approved: false } => Some(Leave::Unasked),
        Decision::Allow { approved: true } => Some(Leave::Approved),
        Decision::Ask { .. } | Decision::Deny(_) => None,
    }
}

fn refuse_ungranted(grant: &Grant, name: &str) -> Option<ToolResult> {
    if grant.has_tool(name) {
        return None;
    }
    let yours = match clip(&grant.tools.join(", "), 2000) {
        tools if tools.is_empty() => "You have no tools.".to_owned(),
        tools => format!("Yours are: {tools}."),
    };
    if own_tools().any(|tool| tool == name) || name.starts_with("mcp__") {
        return Some(ToolResult::denied(format!("You were not given the tool `{name}`. {yours}")));
    }
    let guess = nearest(name, grant.tools.iter().map(String::as_str));
    let guess = guess.map(|tool| format!(" Did you mean `{tool}`?")).unwrap_or_default();
    Some(ToolResult::error(format!("There is no tool named `{name}`.{guess} {yours}")))
}

async fn seek_approval(
    call: Call<'_>,
    tool: &dyn Parsed,
    approval: Approval,
    hooks: Option<&Permission>,
) -> Result<Leave, ToolResult> {
    let name = approval.tool.clone();
    let mut approved = Leave::Approved;
    let answer = tokio::select! {
        biased;
        answer = call.cx.host.ask(call.id, Ask::Approval(approval)) => answer,
        by_rule = allowed_meanwhile(call, &name, hooks) => {
            call.cx.host.withdraw(call.id).await;
            approved = by_rule;
            Ok(Answer::Approve(Lasting::Once))
        }
    };
    match answer {
        Ok(Answer::Approve(_)) => {}
        Ok(Answer::Deny(reason) | Answer::Text(reason)) => {
            return Err(ToolResult::denied(format!("The user denied this. {reason}").trim()));
        }
        Err(reason) if call.cx.cancel.is_cancelled() => return Err(ToolResult::error(reason)),
        Err(reason) => return Err(ToolResult::denied(reason)),
    }
    // The wait may have been long: the mode may have changed, or a link may lead elsewhere.
    let now = tool.action(call.cx).map_err(ToolResult::error)?;
    if let Decision::Deny(reason) = call.cx.standing().decide(&name, &now) {
        return Err(ToolResult::denied(reason));
    }
    match (Call { action: &now, ..call }).target() == call.target() {
        true => Ok(approved),
        false => Err(ToolResult::error("The path now leads to another file than was approved.")),
    }
}

/// One lasting approval, or a looser mode, also answers the like requests that wait behind it.
async fn allowed_meanwhile(call: Call<'_>, name: &str, hooks: Option<&Permission>) -> Leave {
    let mut rights = call.cx.rights.clone();
    while rights.changed().await.is_ok() {
        if let Some(leave) = leave(&decide(call.cx, name, call.action, hooks)) {
            return leave;
        }
    }
    std::future::pending().await
}

/// Exactly what the user is asked to approve.
fn subject(action: &Action, arguments: &str, cx: &Context) -> String {
    match action {
        Action::Read(target) | Action::Write(target) => {
            cx.name_of(&target.real).display().to_string()
        }
        Action::Command { command, folder: None, .. } => command.clone(),
        Action::Command { command, folder: Some(folder), .. } => {
            format!("# in {}\n{command}", cx.name_of(folder).display())
        }
        Action::Fetch(url) => url.to_string(),
        _ => arguments.to_owned(),
    }
}
