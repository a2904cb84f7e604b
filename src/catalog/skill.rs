//! A skill: instructions that a user or a model calls up by name.

use std::path::Path;

use super::finding::Notes;
use super::front_matter::{Document, squeeze};
use super::hook_file::{self, Hook, HookLevel};
use super::tool_names::entries;
use super::{Named, Origin, agent};
use crate::protocol::{Brief, SkillInfo, Task, first_line};

#[derive(Debug, Clone)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub argument_hint: String,
    /// The names of its arguments, in their order.
    pub arguments: Vec<String>,
    pub body: String,
    /// Whether the commands in its body are run.
    pub runs_commands: bool,
    pub for_models: bool,
    pub for_users: bool,
    /// Permission rules that hold while it is active.
    pub allowed_tools: Vec<String>,
    pub model: Option<String>,
    /// It runs as the task of a subagent, without the conversation.
    pub fork: bool,
    /// That subagent's type.
    pub agent: Option<String>,
    pub hooks: Vec<Hook>,
    pub source: Origin,
}

impl Skill {
    pub(super) fn read(document: &Document, source: Origin, notes: &mut Notes) -> Option<Self> {
        let file_name = source.file_name();
        if !document.has_front_matter && agent::is_documentation(&file_name) {
            return None;
        }
        let description = document.description();
        if description.is_empty() {
            notes.warn(
                1,
                "syntax",
                "the file is empty, so it is skipped; write the skill's instructions in it",
            );
            return None;
        }
        let mut skill = Self {
            name: agent::name(document).unwrap_or(file_name),
            body: if document.body.is_empty() {
                description.clone()
            } else {
                document.body.clone()
            },
            description: match document.text("whentouse") {
                Some(when) => format!("{description} {when}"),
                None => description,
            },
            argument_hint: first_line(&document.text("argumenthint").unwrap_or_default(), 80),
            arguments: document
                .text("arguments")
                .iter()
                .flat_map(|names| names.split(|c: char| !c.is_alphanumeric() && c != '_'))
                .filter(|it| !it.is_empty())
                .map(String::from)
                .collect(),
            runs_commands: true,
            for_models: !document.limit("disablemodelinvocation", true, notes),
            for_users: !document.limit("userinvocable", false, notes),
            allowed_tools: document
                .get("allowedtools")
                .map(|it| entries(&it.value))
                .unwrap_or_default(),
            model: agent::model(document, notes),
            fork: document.all("context").any(|field| squeeze(&field.text()) == "fork"),
            agent: document.text("agent"),
            hooks: Vec::new(),
            source,
        };
        let limits = ["tools", "disallowedtools", "permissionmode", "permission", "readonly"];
        for field in limits.iter().flat_map(|key| document.all(key)) {
            let message = "this key limits agents, and does nothing in a skill; \
                           use `context: fork` with an `agent` that has it, or a hook";
            notes.warn(field.line, "unknown-key", message);
        }
        if !hook_file::read_front_matter(
            document,
            HookLevel::Skill,
            &skill.source,
            &mut skill.hooks,
            notes,
        ) {
            // What it approves may have relied on those hooks.
            skill.allowed_tools.clear();
        }
        Some(skill)
    }

    pub(super) fn folder(&self) -> &Path {
        self.source.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    pub fn info(&self) -> SkillInfo {
        let name = self.name.replace(char::is_whitespace, "-");
        let full_name = self.source.qualify(&(self.source.folders.clone() + &name));
        SkillInfo {
            full_name: Some(full_name).filter(|it| *it != name && !name.contains(':')),
            name,
            description: first_line(&self.description, 200),
            argument_hint: self.argument_hint.clone(),
        }
    }

    /// The permission rules that hold while it is active: its own, and reading its folder.
    pub fn approvals(&self, project: &Path) -> Vec<String> {
        // A project's files need no rule, and a link among them could lead anywhere.
        let folders = [Some(self.folder().to_owned()), self.folder().canonicalize().ok()];
        let folders = folders.into_iter().flatten().filter(|_| !self.source.in_project);
        let reading = folders.map(|folder| format!("Read(/{}/**)", folder.display()));
        let filled = |rule: &String| {
            self.source
                .fill(rule, project)
                .replace("${CLAUDE_SKILL_DIR}", &self.folder().to_string_lossy())
        };
        self.allowed_tools.iter().map(filled).chain(reading).collect()
    }

    /// What a model reads when the skill is used.
    pub fn instructions(&self, arguments: &str, project: &Path) -> String {
        let (name, folder) = (&self.name, self.folder().display());
        format!(
            "Follow the skill `{name}`, whose files are in {folder}:\n\n{}",
            self.render(arguments, project)
        )
    }

    /// The launch of a fork skill.
    pub fn task(&self, arguments: &str, project: &Path) -> Task {
        Task {
            description: format!("/{} {arguments}", self.name),
            brief: Brief { prompt: self.instructions(arguments, project), ..Brief::default() },
            subagent_type: self.agent.clone(),
            skill: Some(self.name.clone()),
            inserts: self.inserts(arguments, project),
            ..Task::default()
        }
    }
}

impl Named for Skill {
    const KIND: &str = "skill";

    fn name(&self) -> &str {
        &self.name
    }

    fn rename(&mut self, name: String) {
        self.name = name;
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn source(&self) -> &Origin {
        &self.source
    }
}
