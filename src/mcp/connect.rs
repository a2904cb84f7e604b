//! Opens a connection over stdio or streamable HTTP.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::{ClientHandler, RoleClient};
use tokio::sync::Notify;

use super::Tokens;
use super::http::Wary;
use crate::catalog::{McpServer, Transport};
use crate::config::Paths;
use crate::process::{Run, Service};
use crate::protocol::{VERSION, first_line};
use rmcp::transport::auth::AuthClient;

pub const CLOSED: &str = "it closed the connection";
pub const WITHOUT_HANDSHAKE: ProtocolVersion = ProtocolVersion::V_2026_07_28;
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

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("outrider", VERSION))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

/// One of a server's texts with its variables filled in.
pub fn fill(server: &McpServer, paths: &Paths, text: &str) -> Result<String, String> {
    crate::config::fill_variables(text, |name| {
        let folder = server.source.variables(&paths.project).find(|(known, _)| *known == name);
        let folder = folder.map(|(_, folder)| folder.to_string_lossy().into_owned());
        folder
            .or_else(|| crate::process::provided().remove(name))
            .or_else(|| std::env::var(name).ok())
    })
}

type Connection = RunningService<RoleClient, Client>;

/// A child is left in `process` even if the handshake fails, since its stderr then says why.
///
/// The handshake is tried first: some servers that need it would leave any other opening unanswered.
pub async fn connect(
    server: &McpServer,
    paths: &Paths,
    tools_changed: Arc<Notify>,
    process: &mut Option<Service>,
) -> Result<Connection, String> {
    let client = || Client { tools_changed: tools_changed.clone() };
    let mut connected =
        open(server, paths, client(), ClientLifecycleMode::Initialize, process).await?;
    let is_refusal = |error: &ClientInitializeError| {
        matches!(error, ClientInitializeError::JsonRpcError(_)) || explain(error).contains("-32022")
    };
    if connected.as_ref().is_err_and(is_refusal) {
        let opening = ClientLifecycleMode::Discover { preferred_versions: vec![WITHOUT_HANDSHAKE] };
        connected = open(server, paths, client(), opening, process).await?.or(connected);
    }
    connected.map_err(|error| match error {
        error if error.is_authorization_required() => format!(
            "it refuses the request as unauthorised; run `outrider mcp login {}`, or give it an `Authorization` entry in `headers`",
            server.name
        ),
        ClientInitializeError::ConnectionClosed(_) => CLOSED.to_owned(),
        ClientInitializeError::TransportError { .. } if process.is_some() => CLOSED.to_owned(),
        ClientInitializeError::TransportError { error, .. } => explain(&error),
        error => explain(&error),
    })
}

/// The outer error is a mistake in its declaration.
async fn open(
    server: &McpServer,
    paths: &Paths,
    client: Client,
    opening: ClientLifecycleMode,
    process: &mut Option<Service>,
) -> Result<Result<Connection, ClientInitializeError>, String> {
    let fill = |text: &String| fill(server, paths, text);
    Ok(match &server.transport {
        Transport::Stdio { command, args, env, cwd } => {
            let argv: Result<Vec<_>, _> = [command].into_iter().chain(args).map(fill).collect();
            let mut run = Run::program(argv?, paths.expand(fill(cwd)?.as_ref(), &paths.project));
            run.env
                .extend(server.source.variables(&paths.project).map(|(k, v)| (k.into(), v.into())));
            for (name, value) in env {
                run.env.push((name.into(), fill(value)?.into()));
            }
            let (service, stdin, stdout) = Service::start(&run).map_err(|it| it.to_string())?;
            *process = Some(service);
            client.serve_with_lifecycle((stdout, stdin), opening).await
        }
        Transport::Http { url, headers, .. } => {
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
            let signed_in = Tokens::of(paths, &address).restore(&address).await;
            match signed_in
                .map_err(|error| format!("its sign-in cannot be used: {}", explain(&*error)))?
            {
                Some(manager) => {
                    let transport = StreamableHttpClientTransport::with_client(
                        AuthClient::new(http, manager),
                        config,
                    );
                    client.serve_with_lifecycle(Wary(transport), opening).await
                }
                None => {
                    client
                        .serve_with_lifecycle(
                            Wary(StreamableHttpClientTransport::with_client(http, config)),
                            opening,
                        )
                        .await
                }
            }
        }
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
