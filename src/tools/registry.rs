//! The tools that exist, in the order in which models see them.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::*;
use crate::protocol::{ToolCall, ToolSchema, listed};

static TOOLS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    vec![
        entry::<read::Read>(),
        entry::<list::List>(),
        entry::<glob::Glob>(),
        entry::<grep::Grep>(),
        entry::<write::Write>(),
        entry::<edit::Edit>(),
        entry::<bash::Bash>(),
        entry::<git::GitStatus>(),
        entry::<git::GitDiff>(),
        entry::<git::GitLog>(),
        entry::<web::WebFetch>(),
        entry::<web::WebSearch>(),
        entry::<web::CodeSearch>(),
        entry::<memory::MemoryStore>(),
        entry::<memory::MemorySearch>(),
        entry::<question::Question>(),
        entry::<todo::SetTodo>(),
        entry::<manual::Manual>(),
        entry::<skill::UseSkill>(),
        entry::<task::Delegate>(),
        entry::<background::BackgroundOutput>(),
        entry::<background::BackgroundCancel>(),
    ]
});

type Fields = Map<String, Value>;
type Parse = fn(Fields, &Value) -> Result<Box<dyn Parsed>, String>;

struct Entry {
    schema: ToolSchema,
    order: Order,
    parse: Parse,
    takes: &'static [&'static str],
}

fn entry<T: Tool>() -> Entry {
    let (name, description) = (T::NAME.to_owned(), T::ABOUT.to_owned());
    Entry {
        schema: ToolSchema { name, description, parameters: arguments::schema::<T>() },
        order: T::ORDER,
        parse: |fields, schema| Ok(Box::new(arguments::parse::<T>(fields, schema)?)),
        takes: arguments::names::<T>(),
    }
}

fn find(name: &str) -> Option<&'static Entry> {
    TOOLS.iter().find(|tool| tool.schema.name == name)
}

pub fn names() -> Vec<String> {
    TOOLS.iter().map(|tool| tool.schema.name.clone()).collect()
}

pub fn schemas(names: &[String]) -> Vec<ToolSchema> {
    names.iter().filter_map(|name| Some(find(name)?.schema.clone())).collect()
}

pub fn order(cx: &Context, call: &ToolCall) -> Order {
    match find(&call.name) {
        Some(_) if call.name == skill::UseSkill::NAME => skill::order(cx, call),
        Some(_) if let Some(order) = background::order_for_process(call) => order,
        Some(tool) => tool.order,
        None if call.name == edit::patch::NAME => Order::Alone,
        None if call.name == mcp_index::CALL => {
            mcp_index::unwrapped(call).map_or(Order::Together, |it| order(cx, &it))
        }
        None if cx.kit.mcp_tool(&call.name).is_some_and(|tool| !tool.read_only) => Order::Alone,
        None => Order::Together,
    }
}

/// The call, and what the model must be told of arguments that the tool does not take.
pub(super) fn parse(
    cx: &Context,
    name: &str,
    fields: Fields,
) -> Result<(Box<dyn Parsed>, Option<String>), String> {
    let note = |what: &str, strays: Vec<String>| {
        (!strays.is_empty()).then(|| format!("[{what}: {}.]", listed(strays.iter())))
    };
    if let Some(tool) = cx.kit.mcp_tool(name) {
        let schema = &tool.schema.parameters;
        let strays = strays::harmless(&fields, |name| mcp::takes(schema, name), schema)?;
        let note = note("Unknown arguments, which the server may have ignored", strays);
        return Ok((Box::new(mcp::McpCall { tool, arguments: fields }), note));
    }
    let tool = find(name).ok_or_else(|| format!("The tool `{name}` is no longer available."))?;
    let schema = &tool.schema.parameters;
    let strays = strays::harmless(&fields, |name| tool.takes.contains(&name), schema);
    Ok(((tool.parse)(fields, schema)?, note("Unknown arguments were ignored", strays?)))
}
