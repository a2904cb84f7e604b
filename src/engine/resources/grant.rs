//! An agent's rights, from its type and its task. They are never more than its parent's.

use crate::catalog::AgentType;
use crate::config::Mechanism;
use crate::protocol::*;
use crate::tools::{self, Setup};

/// These serve subagents and processes, and so come with `task` and with `bash`.
const FOLLOWING: [&str; 2] = ["background_output", "background_cancel"];

pub fn of_parent(Setup { settings, catalog, .. }: &Setup) -> Grant {
    let mut tools = tools::names();
    tools.retain(|tool| settings.limits.depth > 0 || tool != "task");
    tools.retain(|tool| tool != "skill" || catalog.skills().iter().any(|skill| skill.for_models));
    Grant { tools, access: Access::Write, ..Grant::default() }
}

/// What a task leaves of its type's access.
pub fn access(kind: &AgentType, task: &Task) -> Access {
    if only_reads(task) { Access::ReadOnly } else { kind.access }
}

fn only_reads(task: &Task) -> bool {
    task.fork || task.single || task.brief.write_scope == Some(WriteScope::ReadOnly)
}

pub fn of_child(
    parent: &Grant,
    kind: &AgentType,
    task: &Task,
    background: bool,
    can_delegate: bool,
) -> Result<Grant, String> {
    let mut grant = parent.clone();
    match &task.brief.write_scope {
        Some(WriteScope::ReadOnly) => {}
        scope
            if task.fork
                && (scope.is_some()
                    || (task.subagent_type.is_some() && kind.access != Access::ReadOnly)) =>
        {
            return Err("A fork is always read-only. Give it no write scope and a read-only type \
                        or none, or launch a fresh agent to write."
                .into());
        }
        Some(WriteScope::Globs(globs)) => grant.write_scopes.push(checked(globs)?),
        None => {}
    }
    grant.access = access(kind, task).min(parent.access);
    grant.only_reads |= only_reads(task);
    let works_alone = task.fork || task.skill.is_some();
    let can_delegate = can_delegate && !works_alone && kind.allows_tool("task");
    grant.tools.retain(|tool| match tool.as_str() {
        _ if task.single => false,
        "task" => can_delegate,
        tool if FOLLOWING.contains(&tool) => true,
        tool if !kind.allows_tool(tool) => false,
        "write" | "edit" => grant.access == Access::Write,
        "bash" => {
            grant.access != Access::ReadOnly || crate::process::mechanism() != Mechanism::None
        }
        "question" => !background && !works_alone,
        _ => true,
    });
    if !grant.has_tool("task") && !grant.has_tool("bash") {
        grant.tools.retain(|tool| !FOLLOWING.contains(&tool.as_str()));
    }
    grant.allow.extend_from_slice(&task.allow);
    grant.commands.extend(kind.tools.commands.clone());
    grant.mode_cap = [parent.mode_cap, kind.mode_cap].into_iter().flatten().min();
    grant.delegates = match (&parent.delegates, &kind.delegates) {
        (Some(theirs), Some(own)) => {
            Some(own.iter().filter(|it| theirs.contains(it)).cloned().collect())
        }
        (theirs, own) => own.clone().or(theirs.clone()),
    };
    Ok(grant)
}

fn checked(globs: &[String]) -> Result<Vec<String>, String> {
    for glob in globs {
        let error = crate::globs::compile(glob, false).err();
        let leaves = glob.starts_with('/') || glob.split('/').any(|part| part == "..");
        if let Some(cause) =
            error.or(leaves.then(|| "it must be relative to the working folder".into()))
        {
            return Err(format!("`{glob}` cannot be a write scope: {cause}."));
        }
    }
    Ok(globs.to_vec())
}
