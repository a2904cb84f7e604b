//! Which network a command is on, and the ways from there to the servers that it may reach.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::{Instant, sleep};

use super::{Context, blocking};
use crate::host::{Host, KnownProcess};
use crate::process::{Forward, Network, look_again_after, own_loopback};
use crate::protocol::ProcessId;
use crate::workplace::Limits;

pub struct Reach {
    /// Absent for a command that has nothing to reach, or no way to.
    host: Option<Host>,
    pub network: Network,
    forwards: Vec<Arc<Forward>>,
    /// The ports that another program held on its network, with their processes.
    taken: BTreeMap<u16, ProcessId>,
}

/// What is asked of a command's network.
#[derive(Clone, Copy)]
pub struct Wish {
    pub escalates: bool,
    pub keeps_running: bool,
}

impl Reach {
    /// A command that was only approved, and did not ask for the network, goes without it where
    /// that would put it on the wrong side: two agents' servers may have the same port.
    pub async fn open(
        cx: &Context,
        limits: Option<&mut Limits>,
        wish: Wish,
    ) -> Result<Self, String> {
        let running = running(&cx.host).await;
        let nothing = Self {
            host: None,
            network: Network::default(),
            forwards: Vec::new(),
            taken: BTreeMap::new(),
        };
        if running.is_empty() && !wish.keeps_running {
            return Ok(nothing);
        }
        let own = running.iter().map(|it| &it.handle.network).find(|it| it.is_private());
        let network = match limits {
            None => Network::default(),
            // Then no process is on another network than the user's.
            Some(_) if !blocking(own_loopback).await => return Ok(nothing),
            Some(limits) => {
                let wants_network = wish.escalates || cx.setup.settings.sandbox.network;
                limits.network &= wants_network || own.is_none() && !wish.keeps_running;
                match own {
                    _ if limits.network => Network::default(),
                    Some(own) => own.clone(),
                    None => Network::private().await.map_err(|error| {
                        format!(
                            "Not run: it can have no network of its own: {error}. Use `escalate`."
                        )
                    })?,
                }
            }
        };
        let mut reach = Self { host: Some(cx.host.clone()), network, ..nothing };
        reach.follow(running).await;
        Ok(reach)
    }

    /// Follows the servers as they open and close their ports, for as long as `work` takes.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let Some(host) = self.host.clone() else { return work.await };
        let following = async {
            let start = Instant::now();
            loop {
                sleep(look_again_after(start)).await;
                self.follow(running(&host).await).await;
            }
        };
        tokio::select! {
            outcome = work => outcome,
            never = following => never,
        }
    }

    async fn follow(&mut self, running: Vec<KnownProcess>) {
        let mut forwards = Vec::new();
        for KnownProcess { state, handle } in running {
            if handle.network == self.network {
                continue;
            }
            for port in handle.look().await {
                match handle.forward(port, &self.network, port).await {
                    Ok(forward) => forwards.push(forward),
                    // On a private network, what holds the port is the agent's own too.
                    Err(_) if self.network.is_private() => {}
                    Err(_) => _ = self.taken.insert(port, state.id),
                }
            }
        }
        self.forwards = forwards;
    }

    /// Says so if a port may have led to another program than the agent's own.
    pub fn warning(&self) -> Option<String> {
        self.taken.first_key_value().map(|(port, id)| {
            format!(
                "This ran on the user's network, where port {port} is not that of {id}. \
                 A command in the sandbox, without `escalate`, reaches {id}."
            )
        })
    }
}

async fn running(host: &Host) -> Vec<KnownProcess> {
    let mut processes = host.processes().await.unwrap_or_default();
    processes.retain(|process| process.state.is_running());
    processes
}
