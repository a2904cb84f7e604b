//! A server's tool, in a form that every provider accepts, and a call of it.

use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ResourceContents,
};
use serde_json::{Map, Value};

use super::connect::explain;
use super::http;
use super::schema::parameters;
use super::server::Shared;
use crate::catalog::{Transport, mcp_safe};
use crate::protocol::{Image, ToolSchema, fingerprint};

const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 4096;
const MAX_IMAGES: usize = 8;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub struct Tool {
    pub schema: ToolSchema,
    /// `mcp__SERVER__TOOL` at any length, as rules, hooks and agent files name it.
    pub full_name: String,
    /// The same under its server's alias.
    pub alias: Option<String>,
    /// Its server marks it so.
    pub read_only: bool,
    own_name: String,
    server: Arc<Shared>,
}

#[derive(Default)]
pub struct Output {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

pub(super) fn adopt(tools: Vec<rmcp::model::Tool>, server: &Arc<Shared>) -> Vec<Arc<Tool>> {
    let mut taken = HashSet::new();
    let adopt = |tool: rmcp::model::Tool| {
        let written = format!("mcp__{}__{}", server.config.name, tool.name);
        let full_name = mcp_safe(&written).replace('*', "_");
        let name = if full_name.len() <= MAX_NAME && taken.insert(full_name.clone()) {
            full_name.clone()
        } else {
            format!("{full_name:.55}_{:08x}", fingerprint(written.as_bytes()) >> 32)
        };
        let description =
            tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
        let schema = ToolSchema {
            name,
            description: description[..description.floor_char_boundary(MAX_DESCRIPTION)].to_owned(),
            parameters: parameters(Arc::unwrap_or_clone(tool.input_schema)),
        };
        let read_only = tool.annotations.and_then(|it| it.read_only_hint) == Some(true);
        let (own_name, server) = (tool.name.into_owned(), server.clone());
        let alias = server
            .config
            .alias
            .as_ref()
            .map(|alias| mcp_safe(&format!("mcp__{alias}__{own_name}")));
        Arc::new(Tool { schema, full_name, alias, read_only, own_name, server })
    };
    let is_offered = |tool: &rmcp::model::Tool| {
        let is_in = |names: &Vec<String>| names.iter().any(|name| *name == tool.name);
        server.config.only.as_ref().is_none_or(is_in) && !is_in(&server.config.except)
    };
    tools.into_iter().filter(is_offered).map(adopt).collect()
}

impl Output {
    pub async fn fitted_images(&self) -> Result<Vec<Image>, String> {
        let fit = |image: Image| {
            let bytes = BASE64
                .decode(&image.base64)
                .map_err(|error| format!("an image is garbled: {error}"))?;
            crate::images::fit(&image.media_type, &bytes).map(|(image, _)| image)
        };
        let images = self.images.clone();
        crate::tools::blocking(move || images.into_iter().map(fit).collect()).await
    }
}

impl Tool {
    pub fn server_name(&self) -> &str {
        &self.server.config.name
    }

    /// Dropping this future tells the server to cancel.
    pub async fn call(&self, arguments: Map<String, Value>) -> Result<Output, String> {
        let server = &self.server.config.name;
        let peer = self.server.peer().await;
        let peer = peer.map_err(|cause| format!("The MCP server `{server}` is down: {cause}"))?;
        let request = CallToolRequestParams::new(self.own_name.clone()).with_arguments(arguments);
        let is_http = matches!(self.server.config.transport, Transport::Http { .. });
        let answer = tokio::select! {
            answer = peer.call_tool_once(request) => answer,
            error = http::lost(&peer), if is_http => Err(error),
        };
        let cause = match answer {
            Ok(CallToolResponse::Complete(result)) => return Ok(outcome(result)),
            Ok(_) => "it wants a follow-up exchange, which Outrider does not offer".to_owned(),
            Err(ServiceError::McpError(error)) => {
                // The tool may be gone, or the server may have forgotten this session.
                self.server.refresh.notify_one();
                error.message.into_owned()
            }
            Err(ServiceError::ResponseTooLarge { max_line_length }) => {
                format!("its answer is over {} MiB; ask for less", max_line_length >> 20)
            }
            Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                self.server.refresh.notify_one();
                format!(
                    "the connection broke ({}). It is opened again for the next call; this one may or may not have taken effect",
                    explain(&error)
                )
            }
            Err(error) => explain(&error),
        };
        Err(format!("The call to the MCP server `{server}` failed: {cause}"))
    }
}

fn outcome(
    CallToolResult { mut content, structured_content, is_error, .. }: CallToolResult,
) -> Output {
    // Most servers repeat it as text, and some wrap that text as `result`.
    let repeats = |block: &ContentBlock, data: &Value| {
        let ContentBlock::Text(it) = block else { return false };
        let parsed = serde_json::from_str(&it.text).unwrap_or_else(|_| Value::from(&*it.text));
        let only = data.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
        parsed == *data || only.is_some_and(|only| *only == parsed || *only == it.text)
    };
    let data = structured_content.filter(|data| !content.iter().any(|block| repeats(block, data)));
    content.extend(data.map(|data| ContentBlock::text(data.to_string())));
    Output { is_error: is_error == Some(true), ..output(content) }
}

pub(super) fn output(content: Vec<ContentBlock>) -> Output {
    let (mut output, mut parts) = (Output::default(), Vec::new());
    for block in content {
        parts.push(match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::Image(image)
                if IMAGE_TYPES.contains(&image.mime_type.as_str())
                    && output.images.len() < MAX_IMAGES =>
            {
                output.images.push(Image { media_type: image.mime_type, base64: image.data });
                "[An image is attached.]".to_owned()
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    format!("{uri}:\n{text}")
                }
                _ => "[A binary resource is left out.]".to_owned(),
            },
            ContentBlock::ResourceLink(link) => format!("{}: {}", link.name, link.uri),
            _ => "[Media that a model cannot be sent is left out.]".to_owned(),
        });
    }
    output.text = if parts.is_empty() { "(no output)".to_owned() } else { parts.join("\n") };
    output
}
