//! Finds what loads and still will not work as its author meant.

mod agent;
mod hook_order;
mod prose;
mod settings;
mod skill;
mod targets;

use std::path::PathBuf;

use anyhow::Result;

use super::finding::Notes;
use super::front_matter::Document;
use super::places::{self, Kind, Place};
use super::{
    AgentType, Catalog, Finding, Hook, HookEvent, PipelineFile, Skill, Trusted, unhonoured,
};
use crate::config::{self, BUILT_IN, Flags, Paths, Settings};
use crate::protocol::first_line;

pub struct Report {
    pub findings: Vec<Finding>,
    pub files: usize,
}

/// What a file is judged against.
struct Context<'a> {
    paths: &'a Paths,
    settings: Settings,
    /// What is being checked, then what is installed.
    catalogs: [&'a Catalog; 2],
}

/// Checks `targets`, or without any the project's and the user's files. It runs nothing, so it
/// reads a project as if it were trusted.
pub fn lint(paths: &Paths, targets: &[PathBuf]) -> Result<Report> {
    let installed = Catalog::load(paths, Trusted::Everything);
    let (places, mut toml) = targets::find(targets)?;
    let mut named = Catalog::empty(&places, true);
    named.add_all(places);
    named.check_claude_settings();
    let checked = if targets.is_empty() { &installed } else { &named };
    if targets.is_empty() {
        toml = vec![paths.project.join(places::PROJECT_SETTINGS), paths.user_settings()];
        toml.dedup();
    }
    let settings = config::load(paths, &Flags::default(), true).unwrap_or_default();
    let context = Context { paths, settings, catalogs: [checked, &installed] };

    let mut findings = checked.findings.clone();
    for file in &checked.files {
        context.check(file, &mut Notes { path: &file.path, findings: &mut findings });
    }
    for path in &toml {
        settings::check_toml(&context, &mut Notes { path, findings: &mut findings });
    }
    hook_order::check(&checked.hooks, &paths.project, &mut findings);
    findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    findings.dedup();
    let files = checked.files.iter().map(|file| &file.path).chain(&toml);
    Ok(Report { findings, files: files.filter(|path| path.is_file()).count() })
}

impl Context<'_> {
    /// Reads the file again, so that one whose name is taken is checked too.
    fn check(&self, file: &Place, notes: &mut Notes) -> Option<()> {
        let text = config::read_text(&file.path).ok()?;
        // The loader has reported what reading finds.
        let known = &mut Notes { path: &file.path, findings: &mut Vec::new() };
        let hooks = match file.kind {
            Kind::Agents => {
                let document = Document::parse(&text, known)?;
                let agent = AgentType::read(&document, file.origin.clone(), known)?;
                unhonoured::check_front_matter(&document, unhonoured::COSMETIC, notes);
                agent::check(&agent, &document, self, notes);
                agent.hooks
            }
            Kind::Skills | Kind::Commands => {
                let document = Document::parse(&text, known)?;
                let skill = Skill::read(&document, file.origin.clone(), known)?;
                skill::check(&skill, &document, self, notes);
                skill.hooks
            }
            Kind::Pipelines => return self.check_pipeline(file, text, notes),
            Kind::Settings => return settings::check_json(&text, self, notes),
            _ => return None,
        };
        hook_order::check(&hooks, &self.paths.project, notes.findings);
        Some(())
    }

    fn check_pipeline(&self, file: &Place, text: String, notes: &mut Notes) -> Option<()> {
        let source = file.origin.clone();
        let file = PipelineFile { name: source.file_name(), source, text, may_run: true };
        let steps = file.steps(|task| match self.catalogs.map(|it| it.agent(task.type_name())) {
            [Err(cause), Err(_)] => Err(("agent", "unknown-agent", first_line(&cause, 400))),
            _ => Ok(()),
        });
        let room = self.settings.limits.agents as usize;
        match steps {
            Ok(steps) => {
                notes.findings.extend(file.check_size(&steps, &self.paths.cwd, room).err())
            }
            Err(findings) => notes.findings.extend(findings),
        }
        Some(())
    }

    /// Whether a hook gets a say before calls: one of `own`, a global one or a plugin's.
    fn is_guarded(&self, own: &[Hook]) -> bool {
        let shared = self.catalogs.iter().flat_map(|catalog| &catalog.hooks);
        own.iter().chain(shared).any(|hook| hook.event == HookEvent::PreToolUse)
    }

    fn check_agent_name(&self, name: &str, line: usize, notes: &mut Notes) {
        if let [Err(cause), Err(_)] = self.catalogs.map(|catalog| catalog.agent(name)) {
            notes.error(line, "unknown-agent", first_line(&cause, 400));
        }
    }

    fn check_model(&self, model: Option<&str>, line: usize, notes: &mut Notes) {
        let Some(model) = model else { return };
        let own = &self.settings.providers;
        let is_known = match model.split_once('/') {
            Some((provider, _)) => {
                let mut names =
                    BUILT_IN.iter().map(|it| it.name).chain(own.keys().map(String::as_str));
                provider == "acp" || names.any(|name| name.eq_ignore_ascii_case(provider))
            }
            None => {
                let family = |id: &str| id.split('-').next().unwrap_or_default().to_lowercase();
                let usual = BUILT_IN.iter().flat_map(|it| it.models).flatten();
                let numbered = model.contains(|c: char| c.is_ascii_digit());
                super::agent::MODEL_WORDS.contains(&model)
                    || numbered && usual.map(family).any(|it| it == family(model))
                    || own.values().any(|provider| provider.models.contains_key(model))
            }
        };
        if !is_known {
            let message = format!(
                "`{}` is no model or provider that Outrider knows; write fast, smart, inherit or \
                 PROVIDER/MODEL, and declare a provider of your own in config.toml",
                first_line(model, 60)
            );
            notes.warn(line, "unknown-model", message);
        }
    }
}
