//! Permission rules: `Tool` or `Tool(pattern)`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::pattern::{PathPattern, command_matches, name_matches};
use super::script::{Script, is_listed};
use super::{Action, Standing, command, web};
use crate::config::{Paths, Permissions};
use crate::protocol::first_line;

const LONGEST_RULE: usize = 100_000;
/// The system opens no longer one.
const LONGEST_PATH: usize = 4096;

/// Tools that a rule can only name as a whole.
const PLAIN_TOOLS: &[&str] = &[
    "codesearch",
    "memory_store",
    "memory_search",
    "question",
    "manual",
    "background_output",
    "background_cancel",
    "git_status",
    "git_diff",
    "git_log",
];

/// Claude Code's tools that Outrider lacks.
const FOREIGN_TOOLS: &str = "Artifact Cd LSP Monitor Workflow NotebookEdit NotebookRead \
    TodoRead BashOutput KillBash KillShell PowerShell SlashCommand ToolSearch SendMessage \
    EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree TaskCreate TaskGet TaskList TaskUpdate \
    TaskOutput TaskStop TeamCreate TeamDelete CronCreate CronDelete CronList ScheduleWakeup \
    RemoteTrigger PushNotification ListMcpResourcesTool ReadMcpResourceTool";

/// Other names of built-in agent types.
pub const AGENT_ALIASES: &[(&str, &str)] =
    &[("review", "reviewer"), ("default", "general"), ("general-purpose", "general")];

#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub(super) allow: Vec<Rule>,
    pub(super) ask: Vec<Rule>,
    pub(super) deny: Vec<Rule>,
    /// Those in which the user lets agents work as in the project.
    pub folders: Vec<PathBuf>,
}

impl Rules {
    pub fn new(permissions: &Permissions) -> Result<Self, String> {
        let Permissions { allow, ask, deny, presumed_ask, presumed_deny, .. } = permissions;
        let mut rules = Self { allow: parse_all(allow)?, ..Self::default() };
        let valid = |rules: &[String]| rules.iter().flat_map(|rule| rule.parse()).collect();
        rules.tighten(parse_all(ask)?, parse_all(deny)?);
        rules.tighten(valid(presumed_ask), valid(presumed_deny));
        Ok(rules)
    }

    /// A rule that forbids holds both as it is written and as it was meant.
    pub fn tighten(&mut self, ask: Vec<Rule>, deny: Vec<Rule>) {
        for (list, more) in [(&mut self.ask, ask), (&mut self.deny, deny)] {
            list.extend(more.iter().flat_map(Rule::meant));
            list.extend(more);
        }
    }

    pub fn allow(&mut self, rules: &[String]) -> Result<(), String> {
        parse_all(rules).map(|rules| self.allow.extend(rules))
    }
}

fn parse_all(rules: &[String]) -> Result<Vec<Rule>, String> {
    rules.iter().filter(|rule| !rule.trim().is_empty()).map(|rule| rule.parse()).collect()
}

#[derive(Debug, Clone)]
pub struct Rule {
    text: String,
    pub(super) kind: Kind,
}

/// An absent pattern matches everything.
#[derive(Debug, Clone)]
pub(super) enum Kind {
    Command(String),
    Read(Option<PathPattern>),
    Edit(Option<PathPattern>),
    Fetch(String),
    Search,
    Agent(String),
    Skill(String),
    /// Tools by name.
    Tool(String),
    /// Another product's tool, in a file that both read.
    Foreign,
    /// Named like such a tool, but none that is known.
    Unknown,
}

/// What the names in a rule refer to.
pub enum Referent {
    Agent,
    Skill,
    Server,
}

/// How much of a call a rule is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Nothing,
    /// A part of it, or perhaps so.
    Part,
    Whole,
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let kind = parse(text).map_err(|cause| {
            format!("the permission rule `{}` is not valid: {cause}", first_line(text, 80))
        })?;
        Ok(Self { text: text.to_owned(), kind })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The tool's name, and the pattern unless that matches everything.
pub(super) fn split(text: &str) -> Result<(&str, Option<&str>), String> {
    let Some((name, rest)) = text.split_once('(') else { return Ok((text, None)) };
    let pattern = rest.strip_suffix(')').ok_or("it must end with `)`")?.trim();
    Ok((name.trim(), Some(pattern).filter(|it| !["", "*", ":*", "*:*"].contains(it))))
}

fn parse(text: &str) -> Result<Kind, String> {
    if text.len() > LONGEST_RULE {
        return Err(format!("it is longer than {LONGEST_RULE} bytes"));
    }
    let (name, pattern) = split(text)?;
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || ",)".contains(c)) {
        return Err("write one `Tool` or `Tool(pattern)`, such as `Bash(git diff:*)`".into());
    }
    let or_any = pattern.unwrap_or("*");
    let path = || pattern.map(PathPattern::new).transpose();
    let lower = name.to_lowercase();
    let whole = |kind| match pattern {
        None => Ok(kind),
        Some(_) => Err(format!("`{name}` takes no pattern")),
    };
    match lower.as_str() {
        "bash" | "run_command" => Ok(Kind::Command(or_any.replace("\\(", "(").replace("\\)", ")"))),
        "read" | "read_file" | "glob" | "grep" | "ls" | "list" | "list_directory" => {
            path().map(Kind::Read)
        }
        "edit" | "write" | "multiedit" => path().map(Kind::Edit),
        "webfetch" => web::host_pattern(or_any).map(Kind::Fetch),
        "websearch" => whole(Kind::Search),
        "agent" | "task" | "spawn_agent" => Ok(Kind::Agent(or_any.to_owned())),
        "skill" => Ok(Kind::Skill(or_any.to_owned())),
        "todowrite" => whole(Kind::Tool("todo".into())),
        "askuserquestion" => whole(Kind::Tool("question".into())),
        mcp if mcp.starts_with("mcp__") => {
            let safe = mcp.replace(|c: char| !c.is_ascii_alphanumeric() && !"-*".contains(c), "_");
            let is_server = !safe["mcp__".len()..].contains("__") && !safe.ends_with('*');
            whole(Kind::Tool(if is_server { safe + "__*" } else { safe }))
        }
        tool if tool == "*" || PLAIN_TOOLS.contains(&tool) => whole(Kind::Tool(lower.clone())),
        _ => unknown_tool(name),
    }
}

fn unknown_tool(name: &str) -> Result<Kind, String> {
    let usual = ["Bash", "Read", "Edit", "Write", "WebFetch", "WebSearch", "Agent", "Skill"];
    let is_near = |it: &&&str| strsim::osa_distance(&it.to_lowercase(), &name.to_lowercase()) <= 2;
    let has_humps =
        name.chars().skip(1).any(char::is_uppercase) && name.contains(char::is_lowercase);
    match usual.iter().chain(PLAIN_TOOLS).find(is_near) {
        Some(near) => Err(format!("there is no tool `{name}`; did you mean `{near}`?")),
        None if is_listed(FOREIGN_TOOLS, name) => Ok(Kind::Foreign),
        None if has_humps => Ok(Kind::Unknown),
        None => Err(format!("there is no tool `{name}`; use {} or mcp__SERVER", usual.join(", "))),
    }
}

/// A call, prepared once for all the rules that it is held against.
pub(super) struct Subject<'a> {
    tool: &'a str,
    action: &'a Action,
    paths: &'a Paths,
    pub script: Option<Script>,
    /// The files that it names, as paths of the checkout.
    pub reads: Vec<PathBuf>,
    writes: Vec<PathBuf>,
}

impl<'a> Subject<'a> {
    pub fn new(tool: &'a str, action: &'a Action, standing: &'a Standing) -> Self {
        let (mut reads, mut writes, mut script) = (Vec::new(), Vec::new(), None);
        match action {
            Action::Read(target) => reads = standing.both_paths(target).into(),
            Action::Write(target) => writes = standing.both_paths(target).into(),
            Action::Command { command, folder, .. } => {
                let script = script.insert(Script::parse(command));
                reads = script
                    .operands()
                    .map(|word| standing.path_of_word(word, folder.as_deref()))
                    .collect();
                let outputs = script.outputs.iter().filter(|word| word.len() <= LONGEST_PATH);
                writes =
                    outputs.map(|word| standing.path_of_word(word, folder.as_deref())).collect();
            }
            _ => {}
        }
        Self { tool, action, paths: &standing.paths, script, reads, writes }
    }
}

impl Rule {
    /// Whether it applies to any part of the call: the test for deny and ask rules.
    pub(super) fn touches(&self, subject: &Subject) -> bool {
        let any = |pattern: &Option<PathPattern>, files: &[PathBuf]| {
            files.iter().any(|file| fits(pattern, file, subject.paths, true))
        };
        match (&self.kind, &subject.script) {
            (Kind::Command(pattern), Some(script)) => {
                script.readings().iter().any(|command| command_matches(pattern, command))
            }
            (Kind::Read(None), _) => matches!(subject.action, Action::Read(_)),
            // An edit shows what the file holds.
            (Kind::Read(files), _) => any(files, &subject.reads) || any(files, &subject.writes),
            (Kind::Edit(files), _) => any(files, &subject.writes),
            _ => self.covers(subject),
        }
    }

    /// Whether it applies to all of the call: the test for allow rules. Commands are covered
    /// part by part, each perhaps by another rule, so not here.
    pub(super) fn covers(&self, subject: &Subject) -> bool {
        let all = |pattern: &Option<PathPattern>, files: &[PathBuf]| {
            files.iter().all(|file| fits(pattern, file, subject.paths, false))
        };
        match (&self.kind, subject.action) {
            (Kind::Read(files) | Kind::Edit(files @ Some(_)), Action::Read(_)) => {
                all(files, &subject.reads)
            }
            (Kind::Edit(files), Action::Write(_)) => all(files, &subject.writes),
            (Kind::Fetch(hosts), Action::Fetch(url)) => web::host_matches(hosts, url),
            (Kind::Search, Action::WebSearch { .. }) => true,
            (Kind::Agent(types), Action::Delegate(name)) => {
                let written = types.split(',').map(str::trim);
                written.chain(agent_types(types)).any(|it| name_matches(it, name))
            }
            (Kind::Skill(skills), Action::Skill(name)) => {
                command_matches(&skills.to_lowercase(), &name.to_lowercase())
            }
            (Kind::Tool(tools), Action::Mcp { name, alias, .. })
                if alias.iter().chain([name]).any(|it| name_matches(tools, it)) =>
            {
                true
            }
            (Kind::Tool(tools), _) => name_matches(tools, subject.tool),
            _ => false,
        }
    }

    /// The test for a hook's `if`: it guards what a deny rule might, and approves what an allow
    /// rule would.
    pub(super) fn reach(&self, subject: &Subject) -> Reach {
        let (whole, perhaps) = match (&self.kind, &subject.script) {
            (Kind::Command(pattern), Some(script)) => {
                (pattern == "*" || command::allows(vec![pattern], script), script.is_opaque())
            }
            // Unlike an allow rule for edits, it is not about reading those files.
            (Kind::Edit(_), _) if subject.writes.is_empty() => (false, false),
            _ => (self.covers(subject), false),
        };
        match (whole, perhaps || self.touches(subject)) {
            (true, _) => Reach::Whole,
            (false, true) => Reach::Part,
            (false, false) => Reach::Nothing,
        }
    }

    /// Whether it names a tool that no known product has.
    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, Kind::Unknown)
    }

    /// The agent types, skills or MCP servers that it names.
    pub fn referents(&self) -> Option<(Referent, Vec<&str>)> {
        match &self.kind {
            Kind::Agent(types) => Some((Referent::Agent, agent_types(types).collect())),
            Kind::Skill(skill) => Some((Referent::Skill, vec![skill])),
            Kind::Tool(tools) => {
                Some((Referent::Server, vec![tools.strip_prefix("mcp__")?.split("__").next()?]))
            }
            _ => None,
        }
    }

    pub(super) fn mentions(&self, name: &str) -> bool {
        self.text.contains(name)
    }

    pub(super) fn unreadable(&self) -> Option<&PathPattern> {
        if let Kind::Read(pattern) = &self.kind { pattern.as_ref() } else { None }
    }
}

/// The types in `a, b`, by their own names.
fn agent_types(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).map(|name| {
        let alias = AGENT_ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        alias.map_or(name, |(_, own)| own)
    })
}

fn fits(pattern: &Option<PathPattern>, file: &Path, paths: &Paths, wide: bool) -> bool {
    pattern.as_ref().is_none_or(|pattern| pattern.matches(file, paths, wide))
}
