//! `outrider agents`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use crate::catalog::{AgentType, Catalog, own_tools};
use crate::config::Paths;
use crate::protocol::{Access, first_line, printable};

/// Runs nothing, so it shows a project's types as they are once it is trusted.
pub fn run(paths: &Paths, json: bool) -> Result<ExitCode> {
    let catalog = Catalog::load(paths, crate::catalog::Trusted::Everything);
    let has_skills = !catalog.describe_skills(usize::MAX).is_empty();
    let info = |agent: &AgentType| {
        // A built-in type's row gains `skill` only where there is one to use.
        let is_offered =
            |tool: &&str| *tool != "skill" || has_skills || agent.source.path.is_some();
        agent.info(&own_tools().filter(is_offered).map(str::to_owned).collect::<Vec<_>>())
    };
    let text = if json {
        serde_json::to_string_pretty(
            &catalog.agents().iter().map(|it| info(it)).collect::<Vec<_>>(),
        )?
    } else {
        let rows = catalog.agents().iter().map(|agent| {
            let info = info(agent);
            let access = match agent.access {
                Access::ReadOnly => "read-only",
                Access::Scratch => "throwaway writes",
                Access::Write => "writes",
            };
            let model = agent.model.as_deref().unwrap_or("parent's");
            let source = info.source.strip_prefix(&format!("{}/", paths.cwd.display()));
            let tools = match info.tools.len() {
                0 => "none".to_owned(),
                _ if own_tools().all(|tool| agent.allows_tool(tool)) => "all".to_owned(),
                _ => info.tools.join(" "),
            };
            format!(
                "{} ({access}, {model} model, {})\n  {}\n  tools: {tools}",
                info.name,
                source.unwrap_or(&info.source),
                first_line(&info.description, 96),
            )
        });
        printable(&rows.collect::<Vec<_>>().join("\n")).into_owned()
    };
    // A reader such as `head` may leave early.
    writeln!(std::io::stdout(), "{text}").ok();
    for finding in &catalog.findings {
        writeln!(std::io::stderr(), "{finding}").ok();
    }
    Ok(ExitCode::SUCCESS)
}
