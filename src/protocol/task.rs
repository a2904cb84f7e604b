//! A request to launch or continue a subagent, whoever makes it.

use serde::{Deserialize, Serialize};

use super::{AgentId, Attempts, Member, Subject};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    /// A short title; the brief's first line when empty.
    pub description: String,
    pub brief: Brief,
    pub subagent_type: Option<String>,
    /// Continue this subagent instead of launching one.
    pub session_id: Option<AgentId>,
    /// Start from the parent's transcript.
    pub fork: bool,
    pub worktree: bool,
    /// Those of the skill that it runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inserts: Vec<super::Insert>,
    /// Absent leaves it to the agent's type.
    pub background: Option<bool>,
    /// One reply, no tools.
    pub single: bool,
    /// `fast`, `smart`, `inherit` or `PROVIDER/MODEL`.
    pub model: Option<String>,
    /// Give the brief to so many subagents, or to one for each of these models.
    pub attempts: Option<u32>,
    pub models: Vec<String>,
    /// Permission rules approved for this one agent. Only the user can give them.
    pub allow: Vec<String>,
    /// Only the engine can make it a pipeline's step.
    #[serde(skip)]
    pub member: Option<Member>,
    /// Likewise, a second opinion on this result.
    #[serde(skip)]
    pub opinion_on: Option<Subject>,
    /// The fork skill that it runs.
    pub skill: Option<String>,
}

impl Task {
    /// What it is for, in its brief's words.
    pub fn goal(&self) -> Result<&str, String> {
        let mut parts = [&self.brief.objective, &self.brief.prompt].into_iter();
        let goal = parts.find(|it| !it.trim().is_empty()).map(String::as_str);
        goal.ok_or_else(|| "A subagent needs a `prompt` or an `objective`.".into())
    }

    /// A task for each subagent that it launches.
    pub fn each_attempt(&self) -> Result<Vec<Self>, String> {
        let listed = Some(self.models.len() as u32).filter(|&count| count > 0);
        let Some(count) = listed.or(self.attempts).filter(|&it| it != 1 || listed.is_some()) else {
            return Ok(vec![self.clone()]);
        };
        let most = Attempts::MOST;
        if !(2..=most).contains(&count) {
            return Err(format!("Attempts are 2 to {most}, with one model or one for each."));
        } else if self.attempts.is_some_and(|attempts| attempts != count) {
            return Err("`models` gives one attempt for each model; leave `attempts` out.".into());
        } else if self.session_id.is_some() {
            return Err("Attempts are new subagents; leave `session_id` out.".into());
        }
        let attempt = |number| Self {
            model: self.models.get(number).cloned().or(self.model.clone()),
            ..self.clone()
        };
        Ok((0..count as usize).map(attempt).collect())
    }

    pub fn type_name(&self) -> &str {
        self.subagent_type.as_deref().unwrap_or("general")
    }
}

/// What goes in. An empty part is absent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub prompt: String,
    pub objective: String,
    pub why: String,
    pub starting_points: Vec<String>,
    pub constraints: Vec<String>,
    pub deliverable: String,
    pub write_scope: Option<WriteScope>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteScope {
    ReadOnly,
    Globs(Vec<String>),
}

impl WriteScope {
    /// From a list of globs as written, which may instead say `read-only`.
    pub fn read(mut globs: Vec<String>) -> Option<Self> {
        globs.retain(|glob| !glob.trim().is_empty());
        let is_read_only =
            |glob: &String| glob.replace(['-', '_', ' '], "").eq_ignore_ascii_case("readonly");
        match globs.iter().any(is_read_only) {
            true => Some(Self::ReadOnly),
            false => (!globs.is_empty()).then_some(Self::Globs(globs)),
        }
    }
}
