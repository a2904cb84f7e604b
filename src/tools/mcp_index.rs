//! Too many MCP tools go by name only. Two tools find and call them, so the tool list never changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Context, arguments};
use crate::mcp::Tool;
use crate::protocol::{ToolCall, ToolResult, ToolSchema, count};

pub const SEARCH: &str = "mcp_search";
pub const CALL: &str = "mcp_call";
/// Up to these, all go whole. Some providers take 128 tools at most.
const WHOLE_TOOLS: usize = 64;
const WHOLE_BYTES: usize = 48 * 1024;
const NAMES_BYTES: usize = 3000;
const FOUND: usize = 6;

pub fn schemas(tools: &[Arc<Tool>]) -> Vec<ToolSchema> {
    let size =
        |it: &Arc<Tool>| it.schema.description.len() + it.schema.parameters.to_string().len();
    if tools.len() <= WHOLE_TOOLS && tools.iter().map(size).sum::<usize>() <= WHOLE_BYTES {
        return tools.iter().map(|tool| tool.schema.clone()).collect();
    }
    let tool = |name: &str, description: String, properties: Value, required: &str| {
        let parameters =
            json!({"type": "object", "properties": properties, "required": [required]});
        ToolSchema { name: name.to_owned(), description, parameters }
    };
    let search = format!(
        "Get the schemas of MCP tools, by names or keywords. The tools are:\n{}",
        names(tools)
    );
    let call = format!("Call an MCP tool whose schema {SEARCH} has shown.");
    vec![
        tool(SEARCH, search, json!({"query": {"type": "string"}}), "query"),
        tool(
            CALL,
            call,
            json!({"name": {"type": "string"}, "arguments": {"type": "string", "description": "A JSON object"}}),
            "name",
        ),
    ]
}

/// A line for each server, which all get the same room.
fn names(tools: &[Arc<Tool>]) -> String {
    let mut servers = BTreeMap::<_, Vec<_>>::new();
    for tool in tools {
        let (server, name) = tool.schema.name.rsplit_once("__").unwrap_or_default();
        servers.entry(server).or_default().push(name);
    }
    let line = |(server, names): (&&str, &Vec<&str>)| {
        let mut room = (NAMES_BYTES / servers.len()).saturating_sub(server.len() + 20);
        let shown: Vec<_> = names
            .iter()
            .copied()
            .take_while(|it| room.checked_sub(it.len() + 1).inspect(|left| room = *left).is_some())
            .collect();
        let more = Some(names.len() - shown.len())
            .filter(|more| *more > 0)
            .map(|more| format!(" and {more} more"));
        format!("{server}__: {}{}\n", shown.join(" "), more.unwrap_or_default())
    };
    crate::protocol::clip(&servers.iter().map(line).collect::<String>(), NAMES_BYTES)
}

pub fn search(cx: &Context, call: &ToolCall) -> Result<ToolResult, String> {
    let fields = arguments::object(&call.arguments)?;
    let query =
        fields.get("query").and_then(Value::as_str).ok_or("Give a `query`.")?.to_lowercase();
    let words: Vec<_> = query
        .split(|c: char| c.is_whitespace() || c == ',')
        .filter(|it| !it.is_empty())
        .take(50)
        .collect();
    let scored = |tool: Arc<Tool>| {
        let (name, about) =
            (tool.schema.name.to_lowercase(), tool.schema.description.to_lowercase());
        let is_it = |word: &str| name == word || name.ends_with(&format!("__{word}"));
        let score = words.iter().map(|word| {
            100 * usize::from(is_it(word))
                + 3 * usize::from(name.contains(word))
                + usize::from(about.contains(word))
        });
        Some((score.sum::<usize>(), tool))
            .filter(|(score, tool)| *score > 0 && cx.spec.grant.has_tool(&tool.schema.name))
    };
    let mut found: Vec<_> =
        cx.kit.mcp.tools(cx.kit.own_servers()).into_iter().filter_map(scored).collect();
    found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    let mut text: String =
        found.iter().take(FOUND).map(|(_, tool)| format!("{}\n", json!(tool.schema))).collect();
    let others: Vec<_> =
        found.iter().skip(FOUND).take(100).map(|(_, tool)| &*tool.schema.name).collect();
    text.extend((!others.is_empty()).then(|| format!("These match too: {}", others.join(" "))));
    Ok(ToolResult::of(
        if found.is_empty() { "No tool matches; try other words.".into() } else { text },
        count(found.len(), "tool"),
    ))
}

/// The call that it stands for, which rules and hooks then judge by its own name.
pub fn unwrapped(call: &ToolCall) -> Result<ToolCall, String> {
    let mut fields = arguments::object(&call.arguments)?;
    let name = fields.get("name").and_then(Value::as_str).filter(|name| name.starts_with("mcp__"));
    let name = name.ok_or("Give the tool's whole `name`, as in mcp__SERVER__TOOL.")?.to_owned();
    let arguments = match fields.remove("arguments").unwrap_or_default() {
        Value::Null => "{}".to_owned(),
        Value::String(text) => text,
        object => object.to_string(),
    };
    Ok(ToolCall { name, arguments, ..call.clone() })
}
