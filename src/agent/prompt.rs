//! What Outrider itself says to models. The words are in `assets/prompts`.

use std::path::Path;

use crate::catalog::AgentType;
use crate::protocol::{Access, Grant, Mode};

macro_rules! prompts {
    ($($visibility:vis $name:ident = $file:literal,)*) => {
        $($visibility const $name: &str = include_str!(concat!("../../assets/prompts/", $file, ".md"));)*
    };
}

prompts! {
    PARENT = "parent",
    DELEGATING = "delegating",
    CONTRACT = "contract",
    FORK = "fork",
    SINGLE = "single",
    READ_ONLY = "read-only",
    pub PLAN_MODE = "plan-mode",
    pub WRAP_UP = "wrap-up",
    pub WORKTREE = "worktree",
    pub SECOND_OPINION = "second-opinion",
    pub COMMIT = "commit",
    pub INIT = "init",
    pub EXTERNAL = "external",
    pub CARRY_ON = "carry-on",
    pub INTERRUPTED = "interrupted",
    pub DENIED = "denied",
    pub RECAP = "recap",
    pub SERVED = "served",
    CHECKS = "checks",
    MODE_DEFAULT = "mode-default",
    MODE_ACCEPT_EDITS = "mode-accept-edits",
    MODE_BYPASS = "mode-bypass",
    APART = "apart",
    CANNOT_ASK = "cannot-ask",
    pub(super) GO_ON = "go-on",
    pub(super) REPEATING = "repeating",
    pub(super) MUCH_READING = "much-reading",
    pub(super) SUMMARISE = "summarise",
    pub(super) COMPACTED = "compacted",
}

pub const INSTRUCTIONS_TITLE: &str = "The project's instructions";

/// The parts of a system prompt that depend on the project. Nothing in them tells siblings apart,
/// so that those share a cached prefix.
pub struct Surroundings<'a> {
    /// The working folder, which differs only where a worktree cannot be mounted in its place.
    pub folder: &'a Path,
    /// Such as the date and the test command, as sentences.
    pub facts: String,
    pub instructions: &'a str,
    /// The types that it can launch; absent if it cannot delegate.
    pub agent_types: Option<String>,
    /// The skills that it can use.
    pub skills: String,
    /// What its MCP servers say of their use.
    pub servers: String,
}

pub fn checks(commands: &[String]) -> String {
    commands.iter().fold(CHECKS.to_owned(), |text, command| format!("{text}- `{command}`\n"))
}

/// What a writer may do unasked. One that is `apart` works on a copy of the project.
pub fn terms(mode: Mode, is_apart: bool, can_ask: bool) -> String {
    let rights = match mode {
        Mode::Bypass => return MODE_BYPASS.trim().to_owned(),
        Mode::Plan => "",
        _ if is_apart => APART,
        Mode::Default => MODE_DEFAULT,
        Mode::AcceptEdits => MODE_ACCEPT_EDITS,
    };
    format!("{} {}", rights.trim(), if can_ask { "" } else { CANNOT_ASK }).trim().to_owned()
}

pub fn parent(around: &Surroundings, terms: &str) -> String {
    let delegating = if around.agent_types.is_some() { DELEGATING } else { "" };
    system(&[PARENT, terms, delegating], around)
}

/// `skills` is the text of those that its file names.
pub fn subagent(
    kind: &AgentType,
    skills: &str,
    grant: &Grant,
    single: bool,
    around: &Surroundings,
) -> String {
    let limits = match grant.access {
        _ if single => SINGLE,
        Access::ReadOnly if grant.has_tool("bash") => READ_ONLY,
        _ => "",
    };
    system(&[&kind.prompt, skills, CONTRACT, limits], around)
}

/// A fork keeps its parent's system prompt, so its role comes with its brief.
pub fn fork_role(kind: Option<&AgentType>, single: bool, tools: &[String]) -> String {
    let tools = match single {
        true => SINGLE.to_owned(),
        false => format!("Only these tools still work for you: {}.", tools.join(", ")),
    };
    join(&[FORK, &tools, kind.map_or("", |kind| &kind.prompt), CONTRACT])
}

fn system(parts: &[&str], around: &Surroundings) -> String {
    let titled = |title: &str, text: &str| match text.trim() {
        "" => String::new(),
        text => format!("# {title}\n{text}"),
    };
    let place = format!(
        "Working folder: {} ({}). Give paths relative to it. {}",
        around.folder.display(),
        std::env::consts::OS,
        around.facts
    );
    let types = titled("Subagent types", around.agent_types.as_deref().unwrap_or_default());
    join(&[
        &join(parts),
        &types,
        &titled("Skills", &around.skills),
        &titled("MCP servers", &around.servers),
        &place,
        &titled(INSTRUCTIONS_TITLE, around.instructions),
    ])
}

fn join(parts: &[&str]) -> String {
    let parts = parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n\n")
}
