//! A call of an MCP server's tool.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

use super::{Call, Context, Parsed, blocking};
use crate::mcp::{Output, Tool};
use crate::policy::Action;
use crate::protocol::{ToolResult, first_line};

pub struct McpCall {
    pub tool: Arc<Tool>,
    pub arguments: Map<String, Value>,
}

/// Whether a server's schema lists this argument, or leaves room for any.
pub fn takes(schema: &Value, name: &str) -> bool {
    let lists_none = schema["properties"].as_object().is_none_or(Map::is_empty);
    let is_open = schema.get("additionalProperties").map_or(lists_none, |more| more != false);
    let lists_elsewhere = ["$ref", "patternProperties"].iter().any(|key| schema.get(key).is_some());
    is_open || lists_elsewhere || schema["properties"].get(name).is_some()
}

impl Parsed for McpCall {
    fn action(&self, _: &Context) -> Result<Action, String> {
        Ok(Action::Mcp {
            name: self.tool.full_name.clone(),
            alias: self.tool.alias.clone(),
            read_only: self.tool.read_only,
        })
    }

    fn preview<'a>(&'a self, _: Call<'a>) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(async { Ok(None) })
    }

    fn run<'a>(&'a self, Call { cx, .. }: Call<'a>) -> BoxFuture<'a, Result<ToolResult, String>> {
        Box::pin(async {
            let seconds = cx.setup.settings.limits.command_seconds;
            let call = self.tool.call(self.arguments.clone());
            let call = tokio::time::timeout(Duration::from_secs(seconds), call);
            let answer = cx.cancel.run_until_cancelled(call).await.ok_or("Cancelled.")?;
            let output = answer.map_err(|_| {
                format!(
                    "The MCP server did not answer within {seconds} s, so the call was cancelled."
                )
            })??;
            let (images, Output { text, is_error, .. }) = (output.fitted_images().await?, output);
            let (summary, room, temp) = (first_line(&text, 40), cx.output_room, cx.place.temp());
            let text = blocking(move || super::bash::fit(text, room, &temp)).await;
            Ok(ToolResult { images, is_error, ..ToolResult::of(text, summary) })
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::takes;

    #[test]
    fn only_an_open_schema_takes_what_it_does_not_list() {
        let listed = json!({"properties": {"query": {}}});
        assert!(takes(&listed, "query") && !takes(&listed, "cwd"));
        assert!(takes(&json!({"properties": {"query": {}}, "additionalProperties": true}), "cwd"));
        assert!(takes(&json!({"properties": {}}), "cwd"));
        assert!(!takes(&json!({"properties": {}, "additionalProperties": false}), "cwd"));
    }
}
