//! Following the user's files and switches, and telling them what came of that.

use std::mem::discriminant;
use std::sync::{Arc, LazyLock};

use super::core::{Input, Options};
use super::resources::{ProjectCommand, fill};
use super::{Audience, Engine, permissions};
use crate::config::{BackgroundRequests, Mechanism};
use crate::process;
use crate::protocol::*;
use crate::tools::blocking;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

impl Engine {
    /// The parent exists from the moment that there is something for it to do or to hear.
    pub(super) fn ensure_main(&mut self) {
        if !self.state().agents.is_empty() {
            return;
        }
        let (mut spec, preamble) = self.resources.parent(self.core.state());
        spec.preamble = self.store_preamble(preamble);
        self.record(AgentId::MAIN, Event::AgentStarted(Arc::new(spec)));
        // Found before the first call needs it.
        self.after(blocking(process::mechanism), |engine, mechanism| {
            tracing::info!(%mechanism, "sandbox");
            if mechanism == Mechanism::None {
                let text = "No sandbox works here, so read-only agents get no shell and every \
                            other command asks. `outrider doctor` says why.";
                engine.notice(AgentId::MAIN, Level::Warning, text);
            }
        });
    }

    pub(super) fn reload(&mut self) -> Result<(), String> {
        self.read_files()?;
        self.resources.reconnect();
        self.adopt_settings();
        Ok(())
    }

    /// If one of them is paused, the user may have mended a key or an address meanwhile.
    pub(super) fn reload_for(&mut self, ids: &[AgentId]) -> Result<(), String> {
        let is_paused =
            |&id: &AgentId| self.state().agent(id).is_some_and(|it| it.status == Status::Paused);
        if ids.iter().any(is_paused) { self.reload() } else { Ok(()) }
    }

    /// Providers stay as they are, with their cool-downs.
    pub(super) fn reload_if_changed(&mut self) {
        if self.resources.have_files_changed() {
            match self.read_files() {
                Ok(()) => self.adopt_settings(),
                Err(cause) => self.notice(
                    AgentId::MAIN,
                    Level::Warning,
                    format!("Changed files were not read: {cause}"),
                ),
            }
        }
    }

    /// The parent's prompt is frozen, so it hears of new types and skills in a message.
    fn read_files(&mut self) -> Result<(), String> {
        let old = self.resources.read_again()?;
        let main = self.state().agent(AgentId::MAIN).filter(|main| main.spend().tokens() > 0);
        let catalog = &self.resources.setup.catalog;
        let news = main.map(|main| {
            catalog.describe_additions(&old.catalog, main.spec.grant.has_tool("skill"))
        });
        if let Some(news) =
            news.filter(|it| !it.is_empty() && self.core.audience() != Audience::Verdicts)
        {
            self.record(AgentId::MAIN, Event::news(&news));
        }
        Ok(())
    }

    pub(super) fn adopt_settings(&mut self) {
        if self.core.audience() != Audience::Verdicts {
            self.change_controls(Input::Defaults(self.default_controls()));
            // A command that the checks name may be known only now.
            _ = self.set(Control::Checks(self.state().controls.checks.clone()));
            self.ask_for_trust();
            for line in self.resources.adopt_catalog() {
                self.notice(AgentId::MAIN, Level::Warning, line);
            }
            self.run_start_hooks();
        }
        self.share_options();
        self.resources.share_rights(self.core.state());
    }

    fn default_controls(&self) -> Controls {
        let settings = &self.resources.setup.settings;
        let usual_review = match (&self.state().defaults, self.core.audience()) {
            (_, Audience::Screen) => ReviewPolicy::Always,
            // `run -c` must not let through what a screen would have held.
            (Some(old), _) => old.review,
            (None, _) => ReviewPolicy::Never,
        };
        Controls {
            model: settings.model.clone(),
            mode: settings.permissions.mode,
            review: settings.review.policy.unwrap_or(usual_review),
            max_cost_usd: settings.limits.cost_usd,
            max_tokens: settings.limits.tokens,
            max_agents: settings.limits.agents,
            parallel: settings.limits.parallel,
            checks: fill(settings.review.checks.as_deref().unwrap_or_default(), settings),
            effort: settings.effort.clone(),
            ..Controls::default()
        }
    }

    fn share_options(&mut self) {
        let (resources, model) = (&self.resources, &self.state().controls.model);
        let settings = &resources.setup.settings;
        let named = |it: ProjectCommand| Some((it.placeholder().into(), it.configured(settings)?));
        self.feed(Input::Options(Options {
            check_retries: settings.review.check_retries,
            check_slots: *CORES / 2,
            external: settings.limits.external as usize,
            agent_cost_usd: settings.limits.agent_cost_usd,
            commands: ProjectCommand::ALL.into_iter().filter_map(named).collect(),
            background_asks: settings.permissions.background != BackgroundRequests::Deny,
            parents_window: model.as_ref().and_then(|name| resources.window(name)),
        }));
    }

    fn ask_for_trust(&mut self) {
        if let Some(wanted) = self.resources.newly_untrusted() {
            self.ask_about(
                wanted,
                Ask::Trust,
                "Not in effect until you trust this project (--trust)",
            );
        }
        if let Some(wanted) = self.resources.newly_borrowed() {
            self.ask_about(wanted, Ask::Borrow, "Installed for another tool, and off without your yes in the workspace (or --trust)");
        }
    }

    fn ask_about(
        &mut self,
        wanted: Vec<TrustItem>,
        kind: fn(Vec<TrustItem>) -> Ask,
        warning: &str,
    ) {
        let mut files: Vec<_> = wanted.iter().map(|it| it.path.display().to_string()).collect();
        files.dedup();
        let ask = kind(wanted);
        let asked = self
            .state()
            .requests
            .iter()
            .filter(|(_, it)| discriminant(&it.ask) == discriminant(&ask));
        for request in asked.map(|(request, _)| *request).collect::<Vec<_>>() {
            self.record(AgentId::MAIN, Event::Answered { request, answer: None });
        }
        match self.core.audience() {
            _ if files.is_empty() => {}
            Audience::Screen => _ = self.record(AgentId::MAIN, Event::Asked(ask)),
            _ => self.notice(
                AgentId::MAIN,
                Level::Warning,
                format!("{warning}: {}", files.join(", ")),
            ),
        }
    }

    pub(super) fn set(&mut self, control: Control) -> Result<(), String> {
        let mut controls = self.state().controls.clone();
        match control {
            Control::Model(wish) => {
                controls.model =
                    Some(self.resources.usable_model(&wish, self.state(), AgentId::MAIN)?)
            }
            Control::Effort(effort) => {
                controls.effort = effort.as_deref().map(effort_named).transpose()?
            }
            Control::AddFolder(written) => {
                controls.folders.push(permissions::add_folder(self, &written)?)
            }
            Control::Mode(mode) => controls.mode = mode,
            Control::Review(policy) => controls.review = policy,
            Control::MaxCost(Some(cost)) if !(cost.is_finite() && cost >= 0.0) => {
                return Err("a cost limit is an amount of US dollars, 0 or more".into());
            }
            Control::MaxAgents(0) => return Err("the limit of agents must be at least 1".into()),
            Control::Parallel(0) => {
                return Err("the parallel limit (--max-parallel) must be at least 1".into());
            }
            Control::MaxCost(cost) => controls.max_cost_usd = cost,
            Control::MaxAgents(agents) => controls.max_agents = agents,
            Control::Parallel(parallel) => controls.parallel = parallel,
            Control::Checks(checks) => {
                controls.checks = fill(&checks, &self.resources.setup.settings)
            }
        }
        self.change_controls(Input::Controls(controls));
        self.share_options();
        Ok(())
    }

    fn change_controls(&mut self, input: Input) {
        let budget = |it: &Controls| (it.model.clone(), it.max_cost_usd.is_some());
        let before = budget(&self.state().controls);
        self.feed(input);
        let now = budget(&self.state().controls);
        if let Some(model) = now.0.as_ref().filter(|_| now != before && now.1) {
            self.warn_if_unpriced(model);
        }
    }

    /// Once for each model, since a limit that cannot be kept must not look as if it were.
    pub(super) fn warn_if_unpriced(&mut self, name: &str) {
        let per_agent = self.resources.setup.settings.limits.agent_cost_usd;
        if self.state().controls.max_cost_usd.or(per_agent).is_some()
            && !self.state().subagents().iter().any(|agent| agent.model == name)
            && self.resources.providers.model(name).is_ok_and(|model| !model.is_priced())
        {
            let text = format!(
                "The price of {name} is unknown, so the cost limit cannot count it. \
                 Give its input_price and output_price in config.toml, or set `limits.tokens`."
            );
            self.notice(AgentId::MAIN, Level::Warning, text);
        }
    }

    /// `/mcp`: a line for each server in the parent's pane.
    pub(super) fn show_servers(&mut self) -> Response {
        self.reload_if_changed();
        let servers = self.resources.mcp.clone();
        if servers.statuses().is_empty() {
            let text = match self.resources.is_trusted() {
                true => "No MCP server is set up; declare one in .mcp.json.",
                false => "No MCP server is running; the project's start once you trust it.",
            };
            return Response::Text(text.to_owned());
        }
        for status in servers.statuses() {
            let level = if status.state == McpState::Failed { Level::Warning } else { Level::Info };
            self.notice(AgentId::MAIN, level, format!("MCP server {status}"));
        }
        let main = self.state().agent(AgentId::MAIN).filter(|main| main.spend().tokens() > 0);
        if main.is_some_and(|main| {
            servers.tools(&[]).iter().any(|it| !main.spec.grant.has_tool(&it.schema.name))
        }) {
            let text = "The parent began without some of these tools; it gets them with /compact.";
            self.notice(AgentId::MAIN, Level::Info, text);
        }
        servers.retry();
        Response::Done
    }
}
