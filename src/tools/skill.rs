//! `skill`: take up a skill's instructions, or have a subagent carry them out.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Order, Tool, arguments};
use crate::catalog::Skill;
use crate::policy::{Action, Decision};
use crate::protocol::{ToolCall, ToolResult};

#[derive(Deserialize, JsonSchema)]
pub struct UseSkill {
    #[serde(alias = "skill")]
    name: String,
    #[serde(default, alias = "args")]
    arguments: String,
}

impl UseSkill {
    fn find(&self, cx: &Context) -> Result<Arc<Skill>, String> {
        let skill = cx.setup.catalog.skill(&self.name)?;
        match skill.for_models {
            true => Ok(skill),
            false => Err(format!("Only the user can run the skill `{}`.", skill.name)),
        }
    }
}

/// A fork skill waits for its subagent as `task` does.
pub fn order(cx: &Context, call: &ToolCall) -> Order {
    let fields = arguments::object(&call.arguments).unwrap_or_default();
    let parsed = arguments::parse::<UseSkill>(fields, &serde_json::Value::Null);
    match parsed.and_then(|it| it.find(cx)) {
        Ok(skill) if skill.fork => Order::Waits,
        _ => UseSkill::ORDER,
    }
}

impl Tool for UseSkill {
    const NAME: &str = "skill";
    const ABOUT: &str = "Use a listed skill when its description fits the job: you get its \
                         instructions to follow, or the digest of a subagent that followed them.";
    /// Its hooks must hold for the calls after it.
    const ORDER: Order = Order::Alone;

    fn action(&self, cx: &Context) -> Result<Action, String> {
        Ok(Action::Skill(self.find(cx)?.name.clone()))
    }

    async fn run(&self, Call { cx, id, .. }: Call<'_>) -> Result<ToolResult, String> {
        let (skill, project) = (self.find(cx)?, &cx.setup.paths.project);
        if !skill.fork {
            let mut result = ToolResult::of(skill.instructions(&self.arguments, project), "active");
            result.facts.skill = Some(skill.name.clone());
            result.facts.inserts = skill.inserts(&self.arguments, project);
            cx.kit.skills.used().push(skill);
            return Ok(result);
        }
        let kind = cx.setup.catalog.agent(skill.agent.as_deref().unwrap_or("general"))?;
        if let Decision::Deny(cause) =
            cx.standing().decide("task", &Action::Delegate(kind.name.clone()))
        {
            let name = &skill.name;
            return Err(format!("`{name}` runs as a subagent, which you cannot launch. {cause}"));
        }
        cx.host.delegate(id, skill.task(&self.arguments, project)).await
    }
}
