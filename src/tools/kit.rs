//! What the user's files add to one agent: its skills, its hooks and its MCP servers.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::Context;
use crate::catalog::{AgentType, Hook, HookEvent, McpServer, Skill};
use crate::hooks::{Decision, Hooks, Judge, Occasion};
use crate::mcp;
use crate::policy::{Reach, Rules};

/// The skills that are active for one run. They end with it.
#[derive(Default)]
pub struct ActiveSkills {
    /// Those that it was launched with.
    standing: Vec<Arc<Skill>>,
    used: Mutex<Vec<Arc<Skill>>>,
}

impl ActiveSkills {
    pub fn new(standing: Vec<Arc<Skill>>) -> Self {
        Self { standing, used: Mutex::default() }
    }

    /// Those that were called up in this turn.
    pub fn used(&self) -> MutexGuard<'_, Vec<Arc<Skill>>> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn all(&self) -> Vec<Arc<Skill>> {
        self.standing.iter().chain(self.used().iter()).cloned().collect()
    }
}

pub struct Kit {
    pub session: String,
    pub transcripts: std::path::PathBuf,
    /// Absent for the parent, and for a type whose file is gone.
    pub kind: Option<Arc<AgentType>>,
    pub skills: Arc<ActiveSkills>,
    /// Delegating is no way around the hooks of a skill.
    pub ancestors_skills: Vec<Weak<ActiveSkills>>,
    pub mcp: Arc<mcp::Servers>,
}

impl Kit {
    pub fn own_servers(&self) -> &[McpServer] {
        self.kind.as_ref().map_or(&[], |kind| &kind.mcp_servers)
    }

    pub(super) fn mcp_tool(&self, name: &str) -> Option<Arc<mcp::Tool>> {
        let tools = name.starts_with("mcp__").then(|| self.mcp.tools(self.own_servers()))?;
        tools.into_iter().find(|tool| tool.schema.name == name)
    }

    /// The permission rules that its active skills approve.
    pub(super) fn approvals(&self, project: &std::path::Path) -> Vec<String> {
        self.skills.all().iter().flat_map(|skill| skill.approvals(project)).collect()
    }

    /// The session's rules, with those by which its type asks and denies.
    pub(super) fn tighten(&self, mut rules: Arc<Rules>) -> Arc<Rules> {
        let limits = self.kind.as_ref().map(|kind| &kind.tools);
        if let Some(own) = limits.filter(|it| !it.ask.is_empty() || !it.deny.is_empty()) {
            Arc::make_mut(&mut rules).tighten(own.ask.clone(), own.deny.clone());
        }
        rules
    }

    fn hooks(&self) -> Vec<Hook> {
        let inherited = self.ancestors_skills.iter().filter_map(Weak::upgrade);
        let inherited = inherited.flat_map(|skills| skills.all()).flat_map(|it| it.hooks.clone());
        let own = self.skills.all().into_iter().flat_map(|skill| skill.hooks.clone());
        let of_type = self.kind.iter().flat_map(|kind| kind.hooks.clone());
        inherited.filter(|hook| hook.event != HookEvent::Stop).chain(own).chain(of_type).collect()
    }
}

impl Context {
    /// For an occasion that is no call.
    pub async fn fire(&self, occasion: impl FnOnce() -> Occasion) -> Decision {
        self.fire_judging(occasion, &|_, _| Reach::Part).await
    }

    /// Runs the hooks that apply to this agent now. Where there are none, `occasion` is not built.
    pub(super) async fn fire_judging(
        &self,
        occasion: impl FnOnce() -> Occasion,
        judge: Judge<'_>,
    ) -> Decision {
        let hooks = [&self.setup.catalog.hooks[..], &self.kit.hooks()].concat();
        if hooks.is_empty() {
            return Decision::default();
        }
        let hooks = Hooks {
            hooks,
            host: self.host.clone(),
            session: self.kit.session.clone(),
            transcripts: self.kit.transcripts.clone(),
            agent_type: self.spec.agent_type.clone(),
            mode: self.standing().mode(),
            folder: self.place.folder.clone(),
            project: self.setup.paths.project.clone(),
        };
        // Boxed, so that an agent without hooks does not carry the room for them.
        Box::pin(hooks.fire_judging(occasion(), judge, &self.cancel)).await
    }
}
