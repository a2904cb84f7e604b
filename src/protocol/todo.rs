//! An agent's own list of what it means to do.

use serde::{Deserialize, Serialize};

use super::ToolResult;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Todo {
    pub text: String,
    pub state: TodoState,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoState {
    Pending,
    Doing,
    Done,
}

impl Todo {
    pub fn result(items: &[Self]) -> ToolResult {
        let done = items.iter().filter(|item| item.state == TodoState::Done).count();
        let summary = format!("{done} of {} done", items.len());
        let mut result = ToolResult::of(format!("{summary}."), summary);
        result.facts.todo = Some(items.to_vec());
        result
    }
}
