//! Other coding agents: those that Outrider runs, and those that call it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The program in a model's name `acp/NAME` or `acp/NAME/MODEL`, and the model.
pub fn external(model: &str) -> Option<(&str, Option<&str>)> {
    let (_, rest) =
        model.split_once('/').filter(|(it, _)| it.trim().eq_ignore_ascii_case("acp"))?;
    let (program, model) = rest.split_once('/').unwrap_or((rest, ""));
    Some((program.trim(), Some(model.trim()).filter(|it| !it.is_empty())))
}

/// A program's own session, which holds an agent's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExternalSession {
    pub program: String,
    pub id: String,
    /// The sum that it last reported.
    pub cost_usd: f64,
}

impl ExternalSession {
    pub fn fits(&self, model: &str) -> bool {
        external(model).is_some_and(|(program, _)| program == self.program)
    }
}

/// A call that has come over MCP.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ServedCall {
    pub client: String,
    pub tool: String,
    pub arguments: serde_json::Value,
    /// How long the client can wait.
    pub patience: Duration,
}
