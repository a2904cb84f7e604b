//! What the user's settings and files provide: agent types, skills, models, MCP servers and rights.

mod draft;
mod grant;
mod pipelines;
mod project_command;
mod questions;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio::sync::{mpsc, watch};

pub use draft::Wanted;
pub use project_command::{ProjectCommand, fill, unknown_command};
pub use questions::Question;

use super::{core, sentence};
use crate::acp::{self, Trust};
use crate::catalog::{AgentType, Catalog, Finding, Severity, Skill, Trusted};
use crate::config::{self, Flags, Paths, Program};
use crate::host::Request;
use crate::policy::Rules;
use crate::protocol::*;
use crate::provider::Providers;
use crate::state::State;
use crate::tools::{Rights, Setup};
use crate::{mcp, process};

/// How many findings about files are shown at once; `outrider lint` has them all.
const FINDINGS_SHOWN: usize = 6;

pub struct Resources {
    pub flags: Flags,
    pub setup: Arc<Setup>,
    pub providers: Arc<Providers>,
    pub mcp: Arc<mcp::Servers>,
    pub rights: watch::Sender<Rights>,
    /// How far external agents may follow the project's own files.
    pub trust: Trust,
    /// The open ones, by their events.
    pub questions: BTreeMap<Seq, Question>,
    /// What the parent was last told of the checkout, and whether a screen was there to ask.
    pub git_state: Option<String>,
    pub has_user: bool,
    has_asked_for_checks: bool,
    /// The project's files that are not in effect for want of trust, and those last asked about.
    untrusted: Vec<TrustItem>,
    asked_to_trust: Vec<TrustItem>,
    asked_to_borrow: Vec<TrustItem>,
    /// Each subagent's type and skills as they were at its launch, whatever becomes of the files.
    launched: BTreeMap<AgentId, (Arc<AgentType>, Vec<Arc<Skill>>)>,
    /// The findings that the user has been told of.
    reported: Vec<Finding>,
    /// Whether this batch has looked for changed files.
    has_looked: bool,
}

/// The flags that are controls are left out, so that the files' own values can be told from them.
fn read(paths: &Arc<Paths>, flags: &Flags) -> Result<(Setup, Vec<TrustItem>, Trust)> {
    let mut catalog =
        Catalog::load(paths, if flags.trust { Trusted::Everything } else { Trusted::Nothing });
    let mut wanted = [config::trust_items(paths), catalog.trust_items.clone()].concat();
    let mut trusted = flags.trust || config::is_trusted(paths, &wanted);
    if trusted && !flags.trust && !catalog.trust_items.is_empty() {
        // What a trusted import leads to may import more.
        let whole = Catalog::load(paths, Trusted::Project);
        wanted = [config::trust_items(paths), whole.trust_items.clone()].concat();
        trusted = config::is_trusted(paths, &wanted);
        catalog = if trusted { whole } else { catalog };
    }
    let trust = match trusted && !wanted.is_empty() {
        _ if flags.trust => Trust::Everything,
        true => Trust::Shown,
        false => Trust::Nothing,
    };
    if trusted {
        wanted.clear();
    }
    let (allow, deny) = (flags.allow.clone(), flags.deny.clone());
    let mut settings = config::load(paths, &Flags { allow, deny, ..Flags::default() }, trusted)?;
    Rules::new(&settings.permissions).map_err(|error| anyhow!(error))?;
    catalog.check_own_settings(paths, flags);
    catalog.check_folders(paths, &mut settings.permissions.folders);
    process::withhold(settings.key_variables());
    process::provide(settings.env.clone());
    Ok((Setup { paths: paths.clone(), settings, catalog }, wanted, trust))
}

impl Resources {
    pub fn read(
        paths: Arc<Paths>,
        flags: &Flags,
        requests: mpsc::Sender<(AgentId, Request)>,
    ) -> Result<Self> {
        let (setup, untrusted, trust) = read(&paths, flags)?;
        let warn = move |text| {
            let notice = Event::Notice { level: Level::Warning, text };
            _ = requests.try_send((AgentId::MAIN, Request::Record(notice)));
        };
        Ok(Self {
            flags: flags.clone(),
            providers: Arc::new(Providers::new(&setup.settings, &paths)),
            setup: Arc::new(setup),
            mcp: Arc::new(mcp::Servers::new(paths.clone(), warn)),
            rights: watch::Sender::new(Rights { mode: Mode::Plan, rules: Default::default() }),
            questions: BTreeMap::new(),
            git_state: None,
            has_user: true,
            has_asked_for_checks: false,
            untrusted,
            trust,
            asked_to_trust: Vec::new(),
            asked_to_borrow: Vec::new(),
            launched: BTreeMap::new(),
            reported: Vec::new(),
            has_looked: false,
        })
    }

    /// Returns what it had before.
    pub fn read_again(&mut self) -> Result<Arc<Setup>, String> {
        let setup;
        (setup, self.untrusted, self.trust) =
            read(&self.setup.paths, &self.flags).map_err(sentence)?;
        Ok(std::mem::replace(&mut self.setup, Arc::new(setup)))
    }

    /// Takes the providers' keys and addresses anew.
    pub fn reconnect(&mut self) {
        self.providers = Arc::new(Providers::new(&self.setup.settings, &self.setup.paths));
    }

    /// Looks once in a batch.
    pub fn have_files_changed(&mut self) -> bool {
        !std::mem::replace(&mut self.has_looked, true) && self.setup.catalog.is_stale()
    }

    pub fn look_again_next_time(&mut self) {
        self.has_looked = false;
    }

    pub fn is_trusted(&self) -> bool {
        self.untrusted.is_empty()
    }

    /// What needs trust, if that has changed since the last call.
    pub fn newly_untrusted(&mut self) -> Option<Vec<TrustItem>> {
        let asked = std::mem::replace(&mut self.asked_to_trust, self.untrusted.clone());
        (asked != self.untrusted).then(|| self.untrusted.clone())
    }

    pub fn newly_borrowed(&mut self) -> Option<Vec<TrustItem>> {
        let items = &self.setup.catalog.borrowed_items;
        (std::mem::replace(&mut self.asked_to_borrow, items.clone()) != *items)
            .then(|| items.clone())
    }

    /// Starts the servers of a catalog that has just been read, and says what is newly wrong in it.
    pub fn adopt_catalog(&mut self) -> Vec<String> {
        let Setup { catalog, paths, .. } = &*self.setup;
        self.mcp.share(&catalog.mcp_servers);
        let known = std::mem::replace(&mut self.reported, catalog.findings.clone());
        let mut new: Vec<_> = catalog.findings.iter().filter(|it| !known.contains(it)).collect();
        new.sort_by_key(|finding| finding.severity != Severity::Error);
        let more = new.len().checked_sub(FINDINGS_SHOWN).filter(|more| *more > 0);
        let more = more.map(|more| format!("…and {more} more, which `outrider lint` lists."));
        new.iter().take(FINDINGS_SHOWN).map(|it| it.seen_from(&paths.cwd)).chain(more).collect()
    }

    /// Tells every running agent the mode and the rules.
    pub fn share_rights(&self, state: &State) {
        // The settings' rules were checked when they were read. One that was approved is made by
        // Outrider, and without it the user is only asked again.
        let Ok(mut rules) = Rules::new(&self.setup.settings.permissions) else { return };
        state.allowed.iter().for_each(|rule| _ = rules.allow(std::slice::from_ref(rule)));
        rules.folders =
            [&state.controls.folders[..], &self.setup.settings.permissions.folders].concat();
        self.rights.send_replace(Rights { mode: state.controls.mode, rules: Arc::new(rules) });
    }

    /// What `wish` means beside this agent's model, if its provider is set up.
    pub fn usable_model(
        &self,
        wish: &str,
        state: &State,
        beside: AgentId,
    ) -> Result<String, String> {
        let own = state.agent(beside).map(|agent| &agent.model).or(state.controls.model.as_ref());
        self.usable(&self.providers.resolve(wish, own.map_or("", String::as_str))?)
    }

    /// With an external agent's name as the settings have it.
    fn usable(&self, name: &str) -> Result<String, String> {
        let Some((program, model)) = external(name) else {
            return self.providers.model(name).map(|_| name.to_owned());
        };
        let program = Program::named(program, &self.setup.settings)?.name;
        Ok(model.into_iter().fold(format!("acp/{program}"), |name, model| name + "/" + model))
    }

    /// The names of the external agents that are installed.
    fn installed(&self) -> impl Iterator<Item = String> {
        let all = Program::all(&self.setup.settings).into_iter();
        all.filter(|it| acp::find(it, &self.setup.paths).is_some())
            .map(|it| format!("acp/{}", it.name))
    }

    /// The external agent that an MCP client of this name is, if it is installed as one.
    pub fn same_program(&self, client: &str) -> Option<String> {
        self.installed()
            .find(|name| external(name).is_some_and(|(it, _)| client.to_lowercase().contains(it)))
    }

    pub fn check_model(&self, state: &State) -> Result<(), String> {
        let model = state.controls.model.as_ref().ok_or_else(|| {
            format!(
                "no model is set up; set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, \
                 pass --model PROVIDER/MODEL, or set `model` in {}",
                self.setup.paths.user_settings().display()
            )
        })?;
        self.usable(model).map(drop)
    }

    pub fn window(&self, model: &str) -> Option<u64> {
        self.providers.model(model).ok()?.window()
    }

    /// About how many bytes one result may take of this agent's window.
    pub fn output_room(&self, state: &State, id: AgentId) -> usize {
        let model = state.agent(id).map(|agent| &agent.model).or(state.controls.model.as_ref());
        core::output_room(model.and_then(|model| self.window(model)))
    }

    /// Fails with why there can be no worktree.
    fn check_git(&self) -> Result<(), String> {
        if !self.setup.paths.is_in_repository() {
            return Err(format!(
                "A worktree needs a git repository, and {} is not in one. Leave isolation at its \
                 default, so that writers take turns, or have the user run `git init`.",
                self.setup.paths.project.display()
            ));
        }
        let git = process::find_program("git");
        git.map(drop).ok_or("A worktree needs git, which is not installed.".into())
    }

    pub fn listing(&self) -> Listing {
        let (tools, catalog) = (grant::of_parent(&self.setup).tools, &self.setup.catalog);
        let skills = catalog.skills().iter().filter(|skill| skill.for_users);
        let models = self.providers.known_models();
        let price =
            |name: &String| Some((name.clone(), self.providers.model(name).ok()?.summary()));
        Listing {
            prices: models.iter().filter_map(price).collect(),
            skills: skills.map(|skill| skill.info()).chain(self.mcp.prompts()).collect(),
            agents: catalog.agents().iter().map(|kind| kind.info(&tools)).collect(),
            pipelines: catalog.pipelines.iter().map(|file| file.info()).collect(),
            models: models.into_iter().chain(self.installed()).collect(),
        }
    }

    /// The skill that a message names as `/SKILL ARGUMENTS`, with those.
    pub fn slash_skill<'a>(&self, text: &'a str) -> Result<Option<(Arc<Skill>, &'a str)>, String> {
        let (word, arguments) =
            text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        let name = word.strip_prefix('/').filter(|name| !name.contains('/'));
        match name.and_then(|name| self.setup.catalog.skill(name).ok()) {
            Some(skill) if !skill.for_users => {
                Err(format!("the skill `{}` is only for models", skill.name))
            }
            skill => Ok(skill.map(|skill| (skill, arguments))),
        }
    }
}
