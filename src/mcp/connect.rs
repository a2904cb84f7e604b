//! Opens a connection over stdio or streamable HTTP.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use tokio::sync::Notify;

use super::http::Wary;
use crate::catalog::{McpServer, Transport};
use crate::process::{Run, Service};
use crate::protocol::{VERSION, first_line};

pub const CLOSED: &str = "it closed the connection";
/// Agents, not the transport, are to limit how many calls run at once.
const CALLS_AT_ONCE: usize = 256;

#[derive(Default)]
pub struct Client {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for Client {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("outrider", VERSION))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

/// A child is left in `process` even if the handshake fails, since its stderr then says why.
pub async fn connect(
    server: &McpServer,
    project: &Path,
    tools_changed: Arc<Notify>,
    process: &mut Option<Service>,
) -> Result<RunningService<RoleClient, Client>, String> {
    let fill = |text: &String| {
        crate::config::fill_variables(text, |name| {
            let folder = server.source.variables(project).find(|(known, _)| *known == name);
            let folder = folder.map(|(_, folder)| folder.to_string_lossy().into_owned());
            folder.or_else(|| std::env::var(name).ok())
        })
    };
    let client = Client { tools_changed };
    let connected = match &server.transport {
        Transport::Stdio { command, args, env } => {
            let argv: Result<Vec<_>, _> = [command].into_iter().chain(args).map(fill).collect();
            let mut run = Run::program(argv?, project);
            run.env.extend(server.source.variables(project).map(|(k, v)| (k.into(), v.into())));
            for (name, value) in env {
                run.env.push((name.into(), fill(value)?.into()));
            }
            let (service, stdin, stdout) = Service::start(&run).map_err(|it| it.to_string())?;
            *process = Some(service);
            client.serve((stdout, stdin)).await
        }
        Transport::Http { url, headers } => {
            let address = fill(url)?;
            if !url::Url::parse(&address).is_ok_and(|it| ["http", "https"].contains(&it.scheme())) {
                return Err("its `url` must start with http:// or https://".to_owned());
            }
            let mut custom = HashMap::new();
            for (name, value) in headers {
                let bad = || format!("the header `{name}` holds a character that HTTP forbids");
                let name = HeaderName::try_from(name.trim()).map_err(|_| bad())?;
                custom.insert(name, HeaderValue::try_from(fill(value)?.trim()).map_err(|_| bad())?);
            }
            // The transport sets these itself, and refuses them.
            custom.retain(|name, _| !["accept", "content-type"].contains(&name.as_str()));
            let config = StreamableHttpClientTransportConfig::with_uri(address.as_str())
                .custom_headers(custom)
                .max_concurrent_requests(CALLS_AT_ONCE);
            let http = crate::provider::http_client(&address).await?;
            client.serve(Wary(StreamableHttpClientTransport::with_client(http, config))).await
        }
    };
    connected.map_err(|error| match error {
        error if error.is_authorization_required() => {
            "it refuses the request as unauthorised; give it an `Authorization` entry in `headers`"
                .to_owned()
        }
        ClientInitializeError::ConnectionClosed(_) => CLOSED.to_owned(),
        ClientInitializeError::TransportError { .. } if process.is_some() => CLOSED.to_owned(),
        ClientInitializeError::TransportError { error, .. } => explain(&error),
        error => explain(&error),
    })
}

/// The root cause alone: the errors around it name Rust types, and a URL that may hold a secret.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    match (error.downcast_ref::<StreamableHttpError<reqwest::Error>>(), error.source()) {
        (Some(StreamableHttpError::Client(cause)), _) => explain(cause),
        (_, Some(cause)) => explain(cause),
        _ => {
            let text = error.to_string();
            first_line(text.split(" for url (").next().unwrap_or_default(), 300)
        }
    }
}
