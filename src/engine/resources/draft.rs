//! Turns a task, its type and the user's files into an agent's prompt, tools and rights.

use std::path::Path;
use std::sync::{Arc, Weak};

use anyhow::{Result, ensure};

use super::{ProjectCommand, Resources, grant};
use crate::agent::prompt::{self, Surroundings};
use crate::catalog::{AgentType, HookEvent, McpServer, Skill};
use crate::config::BackgroundRequests;
use crate::engine::core::{Core, Draft, LaunchOrder, Needs};
use crate::protocol::*;
use crate::state::State;
use crate::tools::{self, ActiveSkills, Kit};
use crate::workplace::Workplaces;
use crate::{digest, policy};

/// How much of a system prompt the user's own agent types and skills may take.
const TYPES_BYTES: usize = 3000;
const SKILLS_BYTES: usize = 4000;

const NO_ATTEMPTS: &str = "Attempts that write need a worktree each, and so git and a repository. \
                           Launch one subagent, or have the user run `git init`.";

const NO_EXTERNAL_WRITER: &str = "An external agent writes only in a worktree, which needs git and a \
                                  repository. Have the user run `git init`.";

/// One of the subagents that an order asks for.
pub struct Wanted<'a> {
    pub id: AgentId,
    pub task: &'a Task,
    pub order: &'a LaunchOrder,
    pub attempts: Option<Attempts>,
}

impl Resources {
    /// The spec's preamble is for the caller to fill in, once that is stored.
    pub fn parent(&self, state: &State) -> (Spec, Preamble) {
        let mut grant = grant::of_parent(&self.setup);
        grant.tools.extend(self.mcp.tools(&[]).iter().map(|it| it.schema.name.clone()));
        let (model, terms) = (
            state.controls.model.clone().unwrap_or_default(),
            prompt::terms(state.controls.mode, false, self.has_user),
        );
        let preamble = self
            .preamble(&grant, &[], &model, &self.setup.paths.cwd, |it| prompt::parent(it, &terms));
        let spec = Spec { agent_type: "main".into(), model, grant, ..Spec::default() };
        (spec, preamble)
    }

    /// It has tools and skills of its own, and of Outrider's only those that delegate.
    pub fn external_parents_prompt(&self) -> String {
        let mut grant = grant::of_parent(&self.setup);
        grant.tools.retain(|tool| tool == "task");
        self.preamble(&grant, &[], "", &self.setup.paths.cwd, |it| prompt::parent(it, "")).system
    }

    /// As [`Self::parent`], but a fork has its parent's preamble. `reply` reads the one that made the call.
    pub fn draft(
        &mut self,
        core: &Core,
        places: &Workplaces,
        Wanted { id, task, order, attempts }: Wanted,
        reply: impl FnOnce() -> Result<Option<Reply>, String>,
    ) -> Result<(Draft, Option<Preamble>), String> {
        let (LaunchOrder { parent, origin, .. }, state) = (order, core.state());
        let (theirs, limits) = (&state[*parent].spec, &self.setup.settings.limits);
        let kind = self.setup.catalog.agent(task.type_name())?;
        task.allow.iter().try_for_each(|rule| rule.parse::<policy::Rule>().map(drop))?;
        let (background, launcher) =
            (task.background.unwrap_or(kind.background), origin.launcher());
        let model = self.model_for(task, &kind, state, *parent)?;
        let is_external = external(&model).is_some();
        let can_delegate = launcher != Launcher::Pipeline
            && !is_external
            && state.depth(*parent) + 1 < limits.depth as usize;
        let mut grant = grant::of_child(&theirs.grant, &kind, task, background, can_delegate)?;
        if is_external {
            grant.tools.retain(|tool| tool != "skill");
        } else if !task.single {
            self.grant_mcp(&mut grant, &kind, state, *parent);
        }
        let writes = grant.access == Access::Write;
        let reply = if writes && origin.launcher() == Launcher::Model { reply()? } else { None };
        let siblings = reply.iter().flat_map(Reply::calls).filter_map(tools::task_of);
        let needs = Needs {
            writes,
            asks_for_worktree: task.worktree
                || writes && (kind.worktree || attempts.is_some() || is_external),
            // A parent that calls over MCP does not wait for long.
            is_background: background
                || state.controls.guest.is_some()
                || external(&state[*parent].model).is_some(),
            has_rival: siblings.filter(|it| self.launches_writer(it)).nth(1).is_some(),
        };
        let place = core.place_for(id, order, &needs, || self.check_git());
        let place = place.map_err(|cause| match attempts {
            Some(_) => NO_ATTEMPTS.into(),
            None if is_external => NO_EXTERNAL_WRITER.into(),
            None => cause,
        })?;

        let mut brief = UserMessage::new(Source::Brief, digest::brief(&task.brief));
        brief.inserts.clone_from(&task.inserts);
        if task.fork {
            let kind = task.subagent_type.as_ref().map(|_| &*kind);
            brief.attached = prompt::fork_role(kind, task.single, &grant.tools) + "\n";
        }
        if place == Place::Worktree(id) {
            brief.attached += prompt::WORKTREE;
        }
        if grant.access != Access::ReadOnly && !is_external {
            let is_unheard = background
                && self.setup.settings.permissions.background == BackgroundRequests::Deny;
            let can_ask = core.can_ask(*parent) && !is_unheard;
            let mode =
                grant.mode_cap.map_or(state.controls.mode, |cap| cap.min(state.controls.mode));
            brief.attached +=
                &(prompt::terms(mode, place != Place::Checkout || !writes, can_ask) + "\n");
        }
        if writes && task.member.is_none() && !state.controls.checks.is_empty() {
            brief.attached += &prompt::checks(&state.controls.checks);
        }
        if place == Place::Checkout && grant.has_tool("bash") {
            for process in state.running_processes().filter(|process| process.by_user) {
                brief.attached += &format!("{}.\n", process.sentence());
            }
        }
        let preamble = (!task.fork).then(|| {
            let skills = self.skills(&kind, None).into_iter();
            let skills: Vec<_> =
                skills.map(|it| it.instructions("", &self.setup.paths.project)).collect();
            let folder = places.view(id, &place, grant.access).named_folder();
            self.preamble(&grant, &kind.mcp_servers, &model, &folder, |around| {
                prompt::subagent(&kind, &skills.join("\n\n"), &grant, task.single, around)
            })
        });
        let title = Some(task.description.as_str()).filter(|title| !title.trim().is_empty());
        let skills = self.skills(&kind, task.skill.as_ref());
        let spec = Spec {
            parent: Some(*parent),
            launcher,
            agent_type: kind.name.clone(),
            title: first_line(title.unwrap_or(task.goal()?), 80),
            effort: kind.effort.clone().filter(|_| !task.fork).or(state.effort(*parent)),
            forked_at: task.fork.then(|| state[*parent].settled_at),
            steps: Some(kind.max_turns.map_or(limits.steps, |turns| turns.min(limits.steps))),
            single: task.single,
            member: task.member,
            opinion_on: task.opinion_on,
            skill: task.skill.clone(),
            guarded: is_guarded(&kind, &skills),
            preamble: theirs.preamble,
            attempts,
            model,
            background,
            grant,
            place,
        };
        if is_external {
            crate::acp::check(&spec, spec.grant.access)?;
        }
        self.launched.insert(id, (kind, skills));
        Ok((Draft { spec, brief }, preamble))
    }

    fn model_for(
        &self,
        task: &Task,
        kind: &AgentType,
        state: &State,
        parent: AgentId,
    ) -> Result<String, String> {
        let skill = task.skill.as_ref().and_then(|name| self.setup.catalog.skill(name).ok());
        let preferred = skill.as_ref().and_then(|it| it.model.as_deref()).or(kind.model.as_deref());
        // A fork on another model would lose the cached prefix that makes it cheap.
        let wish = task.model.as_deref().or(preferred.filter(|_| !task.fork));
        match self.usable_model(wish.unwrap_or("inherit"), state, parent) {
            // A file written for another tool may name a model that means nothing here.
            Err(_) if task.model.is_none() => self.usable_model("inherit", state, parent),
            model => model,
        }
    }

    fn launches_writer(&self, task: &Task) -> bool {
        let kind = self.setup.catalog.agent(task.type_name());
        task.session_id.is_none() && kind.is_ok_and(|it| grant::access(&it, task) == Access::Write)
    }

    fn preamble(
        &self,
        grant: &Grant,
        own_servers: &[McpServer],
        model: &str,
        folder: &Path,
        system: impl FnOnce(&Surroundings) -> String,
    ) -> Preamble {
        let catalog = &self.setup.catalog;
        let agent_types = grant.has_tool("task").then(|| catalog.describe_agents(TYPES_BYTES));
        let skills = grant.has_tool("skill").then(|| catalog.describe_skills(SKILLS_BYTES));
        let (instructions, skills) = (&catalog.shared_instructions(), skills.unwrap_or_default());
        let system = system(&Surroundings {
            folder,
            servers: self.mcp.instructions(own_servers, grant),
            facts: self.facts(grant),
            instructions,
            agent_types,
            skills,
        });
        Preamble { system, tools: self.schemas(grant, own_servers, model) }
    }

    /// They change seldom, so that agents launched at different times share a prefix.
    fn facts(&self, grant: &Grant) -> String {
        let (cwd, test) = (&self.setup.paths.cwd, ProjectCommand::Test);
        let mut facts = format!("Today is {}.", crate::process::today());
        facts.extend(
            self.git_state.iter().map(|state| format!(" When the session began: {state}.")),
        );
        let folders = &self.setup.settings.permissions.folders;
        facts.extend((!folders.is_empty()).then(|| {
            format!(" You may also work in {}.", listed(folders.iter().map(|it| it.display())))
        }));
        if grant.has_tool("bash") {
            facts += &format!(
                " The shell is {}.",
                crate::process::shell().file_name().unwrap_or_default().display()
            );
            let python =
                [".venv", "venv"].into_iter().find(|it| cwd.join(it).join("pyvenv.cfg").exists());
            facts.extend(python.map(|it| format!(" Use {it}/bin/python; it is not activated.")));
            let tests = test.configured(&self.setup.settings).map(|it| format!(" Tests: `{it}`."));
            facts.extend(
                tests.or_else(|| Some(format!(" Tests, probably: `{}`.", test.detect(cwd)?))),
            );
        }
        facts
    }

    fn schemas(&self, grant: &Grant, own: &[McpServer], model: &str) -> Vec<ToolSchema> {
        let patches = crate::provider::likes_patches(model) && grant.has_tool("write");
        let suited = |tool: ToolSchema| {
            if patches && tool.name == "edit" { tools::patch_schema() } else { tool }
        };
        let mcp = self.mcp.tools(own).into_iter().filter(|it| grant.has_tool(&it.schema.name));
        tools::schemas(&grant.tools)
            .into_iter()
            .map(suited)
            .chain(tools::mcp_schemas(&mcp.collect::<Vec<_>>()))
            .collect()
    }

    /// Gives a subagent the MCP tools that there are now, as far as it may have them.
    fn grant_mcp(&self, grant: &mut Grant, kind: &AgentType, state: &State, parent: AgentId) {
        let theirs = &state[parent].spec.grant;
        grant.tools.retain(|tool| !tool.starts_with("mcp__"));
        for tool in self.mcp.tools(&kind.mcp_servers) {
            let is_own = kind.mcp_servers.iter().any(|server| server.name == tool.server_name());
            let name =
                tool.alias.as_ref().filter(|it| kind.tools.names(it)).unwrap_or(&tool.full_name);
            let is_named = kind.tools.names(name) || is_own;
            let is_safe =
                tool.read_only || grant.access == Access::Write || is_named && !grant.only_reads;
            let can_pass_on = parent.is_main()
                || theirs.has_tool(&tool.schema.name)
                || is_own && theirs.access == Access::Write;
            if kind.allows_tool(name) && is_safe && can_pass_on {
                grant.tools.push(tool.schema.name.clone());
            }
        }
    }

    /// The tools and the preamble that an agent with this `system` prompt would get now, if they
    /// can differ from those that it has.
    pub fn current_tools(
        &self,
        state: &State,
        id: AgentId,
        system: &str,
    ) -> Option<(Vec<String>, Preamble)> {
        let spec = &state[id].spec;
        let Some(parent) = spec.parent else {
            let (spec, preamble) = self.parent(state);
            return Some((spec.grant.tools, preamble));
        };
        let ((kind, _), mut grant) =
            (self.launched_as(spec, id).filter(|_| !spec.single)?, spec.grant.clone());
        self.grant_mcp(&mut grant, &kind, state, parent);
        let tools = self.schemas(&grant, &kind.mcp_servers, &spec.model);
        Some((grant.tools, Preamble { system: system.to_owned(), tools }))
    }

    /// What the user's files add to one of an agent's runs.
    pub fn kit(
        &self,
        state: &State,
        id: AgentId,
        ancestors_skills: Vec<Weak<ActiveSkills>>,
        is_cancelled: bool,
        transcripts: std::path::PathBuf,
    ) -> Result<Kit> {
        let (kind, skills) = self.launched_as(&state[id].spec, id).unzip();
        let skills = skills.unwrap_or_default();
        ensure!(
            !state[id].spec.guarded
                || is_cancelled
                || kind.as_ref().is_some_and(|kind| is_guarded(kind, &skills)),
            "The hooks that guarded it are gone. Restore its file, or trust the project again."
        );
        let (session, skills) = (state.session.clone(), Arc::new(ActiveSkills::new(skills)));
        Ok(Kit { session, transcripts, kind, skills, ancestors_skills, mcp: self.mcp.clone() })
    }

    /// For a subagent of an earlier engine, from the files as they are now.
    fn launched_as(&self, spec: &Spec, id: AgentId) -> Option<(Arc<AgentType>, Vec<Arc<Skill>>)> {
        self.launched.get(&id).cloned().or_else(|| {
            let kind = self.setup.catalog.agent(&spec.agent_type).ok().filter(|_| !id.is_main())?;
            let skills = self.skills(&kind, spec.skill.as_ref());
            Some((kind, skills))
        })
    }

    /// The skills that an agent of this type starts with, and the fork skill that it runs.
    fn skills(&self, kind: &AgentType, fork: Option<&String>) -> Vec<Arc<Skill>> {
        kind.skills
            .iter()
            .chain(fork)
            .filter_map(|name| self.setup.catalog.skill(name).ok())
            .collect()
    }
}

fn is_guarded(kind: &AgentType, skills: &[Arc<Skill>]) -> bool {
    let mut hooks = kind.hooks.iter().chain(skills.iter().flat_map(|skill| &skill.hooks));
    hooks.any(|hook| hook.event == HookEvent::PreToolUse)
}
