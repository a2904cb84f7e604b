//! A team of subagents that Outrider itself runs, step by step.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AgentId, Task};

/// As it was when it started; a later change to its file does not reach it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pipeline {
    pub name: String,
    pub input: String,
    /// Each comes after those that it needs.
    pub steps: Vec<PipelineStep>,
    /// A step writes, so all of them work on a tree of the pipeline's own.
    pub has_tree: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PipelineStep {
    pub id: String,
    /// Positions in [`Pipeline::steps`].
    pub needs: Vec<usize>,
    /// With its placeholders still in it.
    pub task: Task,
    pub gate: Option<String>,
    /// `{test}` or `{build}`, if the gate was one. What that is set to when it runs beats `gate`.
    pub gate_name: Option<String>,
    pub retries: u32,
    pub for_each: Option<ForEach>,
    /// The workspace's policy `always` counts as `flagged` for it.
    pub skips_clean_review: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "`for_each` is a glob, or a list of strings")]
pub enum ForEach {
    Glob(String),
    List(Vec<String>),
}

/// Which step a subagent works on, by positions. Its item is its position among that step's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub pipeline: usize,
    pub step: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Started(Arc<Pipeline>),
    /// The step's needs are met, and it gets a subagent for each item.
    Opened {
        step: usize,
        items: Vec<String>,
    },
    Halted(Halt),
    Resumed,
    /// `landing` is the result that holds its changes, if it made any.
    Finished {
        landing: Option<AgentId>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Halt {
    pub step: usize,
    pub step_id: String,
    /// Absent if the step could not start.
    pub agent: Option<AgentId>,
    pub reason: String,
}

impl Halt {
    pub fn sentence(&self) -> String {
        format!(
            "The pipeline halted at the step `{}`: {}.",
            self.step_id,
            self.reason.trim_end_matches('.')
        )
    }
}

/// One run of a step's gate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateRun {
    pub command: String,
    /// Absent if it did not run to its end.
    pub exit_code: Option<i32>,
    pub output: String,
}

impl GateRun {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    pub fn headline(&self) -> String {
        let command = super::first_line(&self.command, 120);
        match self.exit_code {
            Some(0) => format!("the gate `{command}` passed"),
            Some(code) => format!("the gate `{command}` failed with exit code {code}"),
            None => format!("the gate `{command}` did not run to its end"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PipelineInfo {
    pub name: String,
    pub description: String,
}
