//! One server's life: connect, keep the tool list fresh, start again after a crash.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{Prompt, SubscriptionFilter};
use rmcp::{Peer, RoleClient};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connect::{self, explain};
use super::{Tool, Warn, tool};
use crate::catalog::{McpServer, Transport};
use crate::config::Paths;
use crate::process::{End, Service};
use crate::protocol::{McpState, McpStatus, first_line};

/// For the handshake, and for reading the tool list.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long after a server's start agents stop waiting for it.
const AWAITED_FOR: Duration = Duration::from_secs(15);
const FAREWELL: Duration = Duration::from_millis(500);
const MAX_PAGES: usize = 200;
/// Crashes after which a server is started only when a call needs it.
const EAGER_RESTARTS: u32 = 3;

pub struct Server {
    shared: Arc<Shared>,
    awaited_until: Instant,
    /// Cancelled once its task has ended.
    ended: CancellationToken,
    _stop_on_drop: DropGuard,
}

/// What a server's task and its tools both hold.
pub struct Shared {
    pub config: McpServer,
    state: watch::Sender<State>,
    /// Asks for the tool list to be read again, which also tests the connection.
    pub refresh: Arc<Notify>,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// They outlast a crash, so that a call can start the server again.
    tools: Vec<Arc<Tool>>,
    prompts: Vec<Prompt>,
    instructions: Option<String>,
    last_error: Option<String>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Starting,
    Ready(Peer<RoleClient>),
    Failed,
}

impl Server {
    pub fn start(config: McpServer, paths: Arc<Paths>, warn: Warn) -> Arc<Self> {
        let (stop, ended) = (CancellationToken::new(), CancellationToken::new());
        let (state, refresh) = Default::default();
        let shared = Arc::new(Shared { config, state, refresh, stop: stop.clone() });
        let (task, guard) = (shared.clone().supervise(paths, warn), ended.clone());
        tokio::spawn(async move {
            let _guard = guard.drop_guard();
            task.await;
        });
        let awaited_until = Instant::now() + AWAITED_FOR;
        Arc::new(Self { shared, awaited_until, ended, _stop_on_drop: stop.drop_guard() })
    }

    pub fn name(&self) -> &str {
        &self.shared.config.name
    }

    pub fn is(&self, other: &McpServer) -> bool {
        let own = &self.shared.config;
        own.name == other.name
            && own.transport == other.transport
            && own.source.plugin == other.source.plugin
    }

    pub fn tools(&self) -> Vec<Arc<Tool>> {
        self.shared.state.borrow().tools.clone()
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        self.shared.state.borrow().prompts.clone()
    }

    pub fn instructions(&self) -> Option<String> {
        self.shared.state.borrow().instructions.clone()
    }

    pub async fn peer(&self) -> Result<Peer<RoleClient>, String> {
        self.shared
            .peer()
            .await
            .map_err(|cause| format!("the MCP server `{}` is down: {cause}", self.name()))
    }

    pub fn is_on_first_start(&self) -> bool {
        let state = self.shared.state.borrow();
        matches!(state.phase, Phase::Starting)
            && state.last_error.is_none()
            && Instant::now() < self.awaited_until
    }

    pub async fn started(&self) {
        _ = timeout_at(self.awaited_until, self.shared.settled()).await;
    }

    pub fn retry(&self) {
        self.shared.retry();
    }

    pub async fn stop(&self) {
        self.shared.stop.cancel();
        self.ended.cancelled().await;
    }

    pub fn status(&self) -> McpStatus {
        let (config, state) = (&self.shared.config, self.shared.state.borrow());
        let is_http = matches!(config.transport, Transport::Http { .. });
        McpStatus {
            name: config.name.clone(),
            transport: if is_http { "http" } else { "stdio" }.to_owned(),
            state: match state.phase {
                Phase::Starting => McpState::Starting,
                Phase::Ready(_) => McpState::Connected,
                Phase::Failed => McpState::Failed,
            },
            tools: state.tools.len(),
            last_error: state.last_error.clone(),
        }
    }
}

impl Shared {
    /// A live connection. A server that has failed gets another try first.
    pub async fn peer(&self) -> Result<Peer<RoleClient>, String> {
        self.retry();
        self.settled().await
    }

    fn retry(&self) {
        self.state.send_if_modified(|state| {
            let due = matches!(state.phase, Phase::Failed) && !self.stop.is_cancelled();
            if due {
                state.phase = Phase::Starting;
            }
            due
        });
    }

    async fn settled(&self) -> Result<Peer<RoleClient>, String> {
        let mut states = self.state.subscribe();
        let state = states.wait_for(|state| match &state.phase {
            Phase::Starting => false,
            Phase::Ready(peer) => !peer.is_transport_closed(),
            Phase::Failed => true,
        });
        let state = state.await.map_err(|error| error.to_string())?;
        match &state.phase {
            Phase::Ready(peer) => Ok(peer.clone()),
            _ => Err(state.last_error.clone().unwrap_or_default()),
        }
    }

    async fn supervise(self: Arc<Self>, paths: Arc<Paths>, warn: Warn) {
        let mut states = self.state.subscribe();
        let mut crashes = 0;
        loop {
            let mut process = None;
            let cause = self.serve(&paths, &mut process).await;
            let cause = cause.filter(|_| !self.stop.is_cancelled());
            let was_ready = matches!(self.state.borrow().phase, Phase::Ready(_));
            self.state.send_modify(|state| state.phase = Phase::Starting);
            let last_words = match process {
                Some(process) => end(process).await,
                None => String::new(),
            };
            let Some(cause) = cause else { break };
            let error = first_line(&(cause + &last_words), 600);
            crashes += u32::from(was_ready);
            let again = was_ready && crashes <= EAGER_RESTARTS;
            if self.state.borrow().last_error.as_ref() != Some(&error) {
                let next = if again { "is started again" } else { "has failed" };
                warn(format!("The MCP server `{}` {next}: {error}", self.config.name));
            }
            self.state.send_modify(|state| {
                state.phase = if again { Phase::Starting } else { Phase::Failed };
                state.last_error = Some(error);
            });
            let retried = states.wait_for(|state| matches!(state.phase, Phase::Starting));
            if self.stop.run_until_cancelled(retried).await.is_none() {
                break;
            }
        }
        let last_error = Some("it is no longer configured".to_owned());
        self.state.send_replace(State { phase: Phase::Failed, last_error, ..State::default() });
    }

    /// Runs one connection, and returns why it ended, unless it was told to.
    async fn serve(
        self: &Arc<Self>,
        paths: &Paths,
        process: &mut Option<Service>,
    ) -> Option<String> {
        let connecting = connect::connect(&self.config, paths, self.refresh.clone(), process);
        let connection = match self.stop.run_until_cancelled(timeout(PATIENCE, connecting)).await? {
            Ok(Ok(connection)) => connection,
            Ok(Err(cause)) => return Some(cause),
            Err(_) => return Some(silent()),
        };
        let (peer, closer) = (connection.peer().clone(), connection.cancellation_token());
        let mut closed = std::pin::pin!(connection.waiting());
        tokio::select! {
            cause = self.follow_tools(&peer) => Some(cause),
            never = self.listen(&peer) => never,
            _ = &mut closed => Some(connect::CLOSED.to_owned()),
            () = self.stop.cancelled() => {
                // Over HTTP, this ends the session on the server's side.
                closer.cancel();
                _ = timeout(FAREWELL, closed).await;
                None
            }
        }
    }

    /// From 2026-07-28 on, a server tells of changes only a client that asks.
    async fn listen<T>(&self, peer: &Peer<RoleClient>) -> T {
        let filter =
            SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().build();
        if peer.peer_info().is_some_and(|info| info.protocol_version == connect::WITHOUT_HANDSHAKE)
            && let Ok(mut changes) = peer.listen(filter).await
        {
            while let Ok(Some(_)) = changes.next().await {
                self.refresh.notify_one();
            }
        }
        std::future::pending().await
    }

    /// Keeps the tool list fresh, and returns why it no longer can.
    async fn follow_tools(self: &Arc<Self>, peer: &Peer<RoleClient>) -> String {
        let has_tools = peer.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        loop {
            let tools = match timeout(PATIENCE, peer.list_all_tools_with_max_pages(MAX_PAGES)).await
            {
                Ok(Ok(list)) => tool::adopt(list.items, self),
                Ok(Err(_)) if !has_tools => Vec::new(),
                Ok(Err(error)) => return format!("it cannot list its tools: {}", explain(&error)),
                Err(_) => return silent(),
            };
            let (info, mut prompts) = (peer.peer_info(), Vec::new());
            if info.as_ref().is_some_and(|info| info.capabilities.prompts.is_some()) {
                let listed =
                    timeout(PATIENCE, peer.list_all_prompts_with_max_pages(MAX_PAGES)).await;
                prompts.extend(listed.into_iter().flatten().flat_map(|list| list.items));
            }
            self.state.send_modify(|state| {
                (state.prompts, state.instructions) =
                    (prompts, info.and_then(|it| it.instructions.clone()));
                (state.phase, state.tools) = (Phase::Ready(peer.clone()), tools)
            });
            self.refresh.notified().await;
        }
    }
}

fn silent() -> String {
    format!("it did not answer within {} s", PATIENCE.as_secs())
}

/// Ends the process, and words its exit code and the end of its stderr as an addition to a cause.
async fn end(mut process: Service) -> String {
    let code = match process.stop().await {
        End::Exited(code) => format!(" (exit code {code})"),
        _ => String::new(),
    };
    let stderr = process.stderr();
    let lines = stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    // A crash report often ends in a stack trace, with its cause further up.
    let said = lines.clone().rfind(|line| line.contains("Error")).or(lines.clone().next_back());
    said.map_or(code.clone(), |said| format!("{code}; it said: {said}"))
}
