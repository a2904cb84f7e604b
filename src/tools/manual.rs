//! `manual`: Outrider's own documentation, as it was when this binary was built.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Tool};
use crate::protocol::{ToolResult, count};

macro_rules! pages {
    ($($topic:literal)*) => {
        &[$(($topic, include_str!(concat!("../../docs/", $topic, ".md")))),*]
    };
}

const PAGES: &[(&str, &str)] = pages!(
    "workspace" "delegation" "review" "checks" "attempts" "evidence" "worktrees" "permissions"
    "external-agents" "rewind" "commits" "processes" "sessions" "pipelines" "command-line" "providers" "settings" "instructions" "agents" "hooks" "mcp" "themes"
    "performance" "architecture"
);

#[derive(Deserialize, JsonSchema)]
pub struct Manual {
    /// Absent: list the topics
    topic: Option<String>,
}

impl Tool for Manual {
    const NAME: &str = "manual";
    const ABOUT: &str = "Read Outrider's own manual.";

    async fn run(&self, _: Call<'_>) -> Result<ToolResult, String> {
        let Some(wanted) = &self.topic else {
            return Ok(ToolResult::of(topics(|_| true), count(PAGES.len(), "topic")));
        };
        let wanted =
            wanted.trim().trim_start_matches("docs/").trim_end_matches(".md").to_lowercase();
        if let Some((topic, text)) = PAGES.iter().find(|(topic, _)| *topic == wanted) {
            return Ok(ToolResult::of(*text, *topic));
        }
        match topics(|text| text.to_lowercase().contains(&wanted)) {
            found if found.is_empty() => {
                Err(format!("There is no such topic. These exist:\n{}", topics(|_| true)))
            }
            found => Ok(ToolResult::of(format!("These topics mention it:\n{found}"), "search")),
        }
    }
}

/// A line for each chosen page: its name, and its headings.
fn topics(chosen: impl Fn(&str) -> bool) -> String {
    let line = |(topic, text): &(&str, &str)| {
        let headings: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("## ")).collect();
        format!("{topic}: {}\n", headings.join("; "))
    };
    PAGES.iter().filter(|(_, text)| chosen(text)).map(line).collect()
}
