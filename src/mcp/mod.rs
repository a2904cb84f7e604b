//! MCP clients: one connection to each server, shared by all of a session's agents.

mod connect;
mod http;
mod loopback;
mod oauth;
mod offers;
mod schema;
pub mod serve;
mod server;
mod tool;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;

pub use connect::{Client, explain, fill};
pub use oauth::Tokens;
pub use tool::{Output, Tool};

use crate::catalog::McpServer;
use crate::config::Paths;
use crate::protocol::{Grant, McpStatus, clip};
use server::Server;

const INSTRUCTIONS_BYTES: usize = 2048;

/// Tells the user that a server has failed.
type Warn = Arc<dyn Fn(String) + Send + Sync>;

/// Every server ends when this is dropped.
pub struct Servers {
    paths: Arc<Paths>,
    warn: Warn,
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    shared: Vec<Arc<Server>>,
    /// Those that agent files bring along, each started when its first agent is.
    private: Vec<Arc<Server>>,
}

impl Servers {
    pub fn new(paths: Arc<Paths>, warn: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { paths, warn: Arc::new(warn), running: Mutex::default() }
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find_or_start(&self, among: &[Arc<Server>], wanted: &McpServer) -> Arc<Server> {
        let found = among.iter().find(|server| server.is(wanted)).cloned();
        found
            .unwrap_or_else(|| Server::start(wanted.clone(), self.paths.clone(), self.warn.clone()))
    }

    /// Starts those that are new or changed, and ends those that are gone. It waits for none.
    pub fn share(&self, wanted: &[McpServer]) {
        let mut running = self.running();
        running.shared = wanted.iter().map(|it| self.find_or_start(&running.shared, it)).collect();
    }

    /// The servers of an agent whose file brings `own` along. Its own hide shared ones by name.
    fn of_agent(&self, own: &[McpServer]) -> Vec<Arc<Server>> {
        let mut running = self.running();
        let mut servers = running.shared.clone();
        for wanted in own.iter().filter(|it| !servers.iter().any(|s| s.is(it))).collect::<Vec<_>>()
        {
            let server = self.find_or_start(&running.private, wanted);
            if !running.private.iter().any(|known| known.is(wanted)) {
                running.private.push(server.clone());
            }
            servers.retain(|shared| shared.name() != wanted.name);
            servers.push(server);
        }
        servers
    }

    /// Whether [`Self::tools`] lacks those of a server that is still on its first start.
    pub fn is_starting(&self, own: &[McpServer]) -> bool {
        self.of_agent(own).iter().any(|server| server.is_on_first_start())
    }

    /// Waits for those, as long as an agent should.
    pub async fn started(&self, own: &[McpServer]) {
        join_all(self.of_agent(own).iter().map(|server| server.started())).await;
    }

    pub fn tools(&self, own: &[McpServer]) -> Vec<Arc<Tool>> {
        let mut tools: Vec<_> = self.of_agent(own).iter().flat_map(|it| it.tools()).collect();
        let mut names = std::collections::HashSet::new();
        tools.retain(|tool| names.insert(tool.schema.name.clone()));
        tools
    }

    /// Of those that have a tool in this grant.
    pub fn instructions(&self, own: &[McpServer], grant: &Grant) -> String {
        let section = |server: Arc<Server>| {
            server.tools().iter().find(|tool| grant.has_tool(&tool.schema.name))?;
            Some(format!(
                "{}: {}\n",
                server.name(),
                clip(server.instructions()?.trim(), INSTRUCTIONS_BYTES)
            ))
        };
        self.of_agent(own).into_iter().filter_map(section).collect()
    }

    fn all(&self) -> Vec<Arc<Server>> {
        let running = self.running();
        running.shared.iter().chain(&running.private).cloned().collect()
    }

    pub fn statuses(&self) -> Vec<McpStatus> {
        self.all().iter().map(|server| server.status()).collect()
    }

    /// Gives every server that has failed another try.
    pub fn retry(&self) {
        self.all().iter().for_each(|server| server.retry());
    }

    /// Returns once every server's processes have ended.
    pub async fn stop(&self) {
        let servers = self.all();
        *self.running() = Running::default();
        join_all(servers.iter().map(|server| server.stop())).await;
    }
}
