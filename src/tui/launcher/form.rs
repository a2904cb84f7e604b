//! The launcher's fields, and the task that they make.

use serde::Deserialize;

use crate::protocol::{Attempts, Brief, Command, Task, WriteScope, first_line};
use crate::tui::context::Context;
use crate::tui::field::Field;
use crate::tui::overlay::{Item, choose};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Prompt,
    Type,
    Template,
    Model,
    Runs,
    Context,
    Isolation,
    WriteScope,
    Attempts,
    Models,
    Allow,
    Why,
    StartingPoints,
    Constraints,
    Deliverable,
}

/// Each part with its label, its first choice, and else what its empty text box says.
pub const PARTS: [(Part, &str, &str); 15] = [
    (Part::Prompt, "", "What should it do?"),
    (Part::Type, "type", "explore"),
    (Part::Template, "template", "none"),
    (Part::Model, "model", "default"),
    (Part::Runs, "runs in", "default"),
    (Part::Context, "context", "fresh"),
    (Part::Isolation, "isolation", "default"),
    (Part::WriteScope, "write scope", "globs such as src/**, or read-only"),
    (Part::Attempts, "attempts", "2 to 8 subagents get this brief, and you take one result"),
    (Part::Models, "models", "an attempt on each, such as fast, smart"),
    (Part::Allow, "pre-approve", "rules such as Bash(cargo test:*), Edit"),
    (Part::Why, "why", "what the result is for"),
    (Part::StartingPoints, "start from", "files or names, with commas between"),
    (Part::Constraints, "constraints", "what it must keep to"),
    (Part::Deliverable, "deliverable", "what it should bring back"),
];

/// Marks a pipeline among the types.
const PIPELINE: &str = "pipeline ";

#[derive(Deserialize)]
pub struct Template {
    name: String,
    agent: String,
    asks: String,
    prompt: String,
    deliverable: String,
}

fn templates() -> Vec<Template> {
    #[derive(Deserialize)]
    struct File {
        template: Vec<Template>,
    }
    toml::from_str(include_str!("../../../assets/launcher.toml"))
        .map_or(Vec::new(), |it: File| it.template)
}

impl Part {
    pub fn is_choice(self) -> bool {
        (Self::Type as usize..=Self::Isolation as usize).contains(&(self as usize))
    }

    fn default(self) -> &'static str {
        PARTS[self as usize].2
    }
}

pub struct Form {
    /// By [`Part`]. A choice is kept as its text.
    fields: Vec<Field>,
    templates: Vec<Template>,
}

impl Default for Form {
    fn default() -> Self {
        let field = |(part, _, text): (Part, _, &str)| {
            let mut field =
                if part == Part::Prompt { Field::wrapping(text) } else { Field::line(text) };
            field.set_text(if part.is_choice() { text } else { "" });
            field
        };
        Self { fields: PARTS.map(field).into(), templates: templates() }
    }
}

impl Form {
    pub fn field(&mut self, part: Part) -> &mut Field {
        &mut self.fields[part as usize]
    }

    pub fn get(&self, part: Part) -> String {
        self.fields[part as usize].text().trim().to_owned()
    }

    pub fn set(&mut self, part: Part, value: &str) {
        self.field(part).set_text(value);
        if part == Part::Template {
            let asks = self.template().map_or(Part::Prompt.default(), |it| &it.asks).to_owned();
            self.field(Part::Prompt).placeholder = asks;
            if let Some(agent) = self.template().map(|it| it.agent.clone()) {
                self.set(Part::Type, &agent);
            }
        }
    }

    fn template(&self) -> Option<&Template> {
        self.templates.iter().find(|template| template.name == self.get(Part::Template))
    }

    pub fn choices(&self, part: Part, cx: &Context) -> Vec<Item> {
        let first = |detail| vec![Item::new(part.default(), detail)];
        let (mut items, others) = match part {
            Part::Type => {
                let pipeline = |it: Item| Item::new(format!("{PIPELINE}{}", it.value), it.detail);
                return choose::agent_types(cx)
                    .into_iter()
                    .chain(choose::pipelines(cx).into_iter().map(pipeline))
                    .collect();
            }
            Part::Template => {
                let item = |it: &Template| Item::new(&it.name, it.prompt.replace("{}", "…"));
                return first("").into_iter().chain(self.templates.iter().map(item)).collect();
            }
            Part::Model => (
                first("as its type prefers"),
                &[("fast", ""), ("smart", ""), ("inherit", "the parent's")][..],
            ),
            Part::Runs => (
                first("the foreground, for most types"),
                &[
                    ("background", "never waits: what is not pre-approved is denied"),
                    ("foreground", "may ask you"),
                ][..],
            ),
            Part::Context => (
                first("it sees only this brief"),
                &[
                    ("fork", "it sees the conversation; read-only"),
                    ("single", "one reply, no tools"),
                ][..],
            ),
            Part::Isolation => (
                first("a lone writer edits your own files"),
                &[("worktree", "its own copy; changes wait for you")][..],
            ),
            _ => return Vec::new(),
        };
        items.extend(others.iter().map(|(value, detail)| Item::new(*value, *detail)));
        if part == Part::Model {
            items.extend(cx.listing.models.iter().map(|model| Item::new(model, "")));
        }
        items
    }

    /// How many of [`PARTS`] apply: a pipeline's steps settle all but its input.
    pub fn parts(&self) -> usize {
        if self.get(Part::Type).starts_with(PIPELINE) { 2 } else { PARTS.len() }
    }

    pub fn command(&self) -> Result<Command, String> {
        Ok(match self.get(Part::Type).strip_prefix(PIPELINE) {
            Some(name) => {
                Command::Pipeline { name: name.to_owned(), input: self.get(Part::Prompt) }
            }
            None => Command::Launch(Box::new(self.task()?)),
        })
    }

    fn attempts(&self) -> Result<Option<u32>, String> {
        let typed = Some(self.get(Part::Attempts)).filter(|it| !it.is_empty());
        let number = typed.map(|typed| typed.parse()).transpose();
        number.map_err(|_| format!("Attempts are a number from 2 to {}.", Attempts::MOST))
    }

    /// How many subagents it would launch, if that is several.
    pub fn multiple(&self) -> Option<usize> {
        let (attempts, models) = (self.attempts().ok()?, list(&self.get(Part::Models)));
        let each = Task { attempts, models, ..Task::default() }.each_attempt().ok()?;
        Some(each.len()).filter(|count| *count > 1 && self.parts() == PARTS.len())
    }

    fn task(&self) -> Result<Task, String> {
        let (typed, template) = (self.get(Part::Prompt), self.template());
        if typed.is_empty() && template.is_none_or(|it| it.prompt.ends_with(": {}")) {
            return Err("Say what it should do.".to_owned());
        }
        let chosen = |part: Part| Some(self.get(part)).filter(|it| it != part.default());
        let own_deliverable = Some(self.get(Part::Deliverable)).filter(|it| !it.is_empty());
        let write_scope = match self.get(Part::WriteScope).to_lowercase().as_str() {
            "" => None,
            "read-only" | "readonly" | "read only" => Some(WriteScope::ReadOnly),
            _ => Some(WriteScope::Globs(list(&self.get(Part::WriteScope)))),
        };
        let brief = Brief {
            prompt: template
                .map_or(typed.clone(), |it| it.prompt.replace("{}", &typed).trim().to_owned()),
            objective: String::new(),
            why: self.get(Part::Why),
            starting_points: list(&self.get(Part::StartingPoints)),
            constraints: Vec::from_iter(
                Some(self.get(Part::Constraints)).filter(|it| !it.is_empty()),
            ),
            deliverable: own_deliverable
                .or(template.map(|it| it.deliverable.clone()))
                .unwrap_or_default(),
            write_scope,
        };
        let title =
            |it: &Template| first_line(format!("{}: {typed}", it.name).trim_end_matches(": "), 60);
        let task = Task {
            inserts: Vec::new(),
            attempts: self.attempts()?,
            models: list(&self.get(Part::Models)),
            member: None,
            opinion_on: None,
            description: template.map(title).unwrap_or_default(),
            brief,
            subagent_type: Some(self.get(Part::Type)),
            session_id: None,
            fork: self.get(Part::Context) == "fork",
            single: self.get(Part::Context) == "single",
            worktree: chosen(Part::Isolation).is_some(),
            background: chosen(Part::Runs).map(|it| it == "background"),
            model: chosen(Part::Model),
            allow: list(&self.get(Part::Allow)),
            skill: None,
        };
        task.each_attempt().map(|_| task)
    }
}

/// Splits at commas, but not at those inside a rule's or a glob's brackets.
fn list(text: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let parts = text.split(|c| {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_template_makes_a_brief_with_a_deliverable() {
        assert_eq!(templates().len(), 5);
        for template in templates() {
            let mut form = Form::default();
            form.set(Part::Template, &template.name);
            form.set(Part::Prompt, "Clock");
            let task = form.task().unwrap();
            assert!(task.brief.prompt.ends_with(" Clock") && !task.brief.deliverable.is_empty());
            assert_eq!(task.subagent_type, Some(template.agent));
        }
    }

    #[test]
    fn commas_in_brackets_do_not_split() {
        assert_eq!(list("Bash(cut -d, -f1), src/*.{a,b},"), ["Bash(cut -d, -f1)", "src/*.{a,b}"]);
    }
}
