//! A port on one network's loopback that leads to a process's port on another.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::Network;
use crate::process::Background;

/// For each address. More wait, so that a load test cannot use up the engine's descriptors.
const MOST_CONNECTIONS: usize = 128;

/// Dropping it closes the port and its connections.
#[derive(Debug)]
pub struct Forward {
    from: Network,
    /// Its own port, and the process's.
    pub at: u16,
    port: u16,
    _accepting: JoinSet<()>,
}

impl Background {
    /// Makes its `port` reachable from another network at port `at`, or at any free one for 0.
    pub async fn forward(
        self: &Arc<Self>,
        port: u16,
        from: &Network,
        at: u16,
    ) -> io::Result<Arc<Forward>> {
        let mut forwards = self.forwards.lock().await;
        forwards.retain(|forward| forward.strong_count() > 0);
        let is_same = |it: &Arc<Forward>| (&it.from, it.at, it.port) == (from, at, port);
        if let Some(shared) = forwards.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(shared);
        }
        let first = listen(from, Ipv4Addr::LOCALHOST.into(), at).await?;
        let at = first.local_addr()?.port();
        // `localhost` may mean either, so it must not lead to two programs. IPv6 may be off.
        let second = match listen(from, Ipv6Addr::LOCALHOST.into(), at).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            second => second.ok(),
        };
        let accept = |listener| self.clone().accept(listener, port);
        let _accepting = [first].into_iter().chain(second).map(accept).collect();
        let forward = Arc::new(Forward { from: from.clone(), at, port, _accepting });
        forwards.push(Arc::downgrade(&forward));
        Ok(forward)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, port: u16) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => {
                    match accepted {
                        Ok((client, _)) => drop(connections.spawn(self.clone().relay(client, port))),
                        Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                    }
                }
                Some(_) = connections.join_next() => {}
            }
        }
    }

    /// Only to a port that the process holds: another program may have it by now.
    async fn relay(self: Arc<Self>, mut client: TcpStream, port: u16) -> io::Result<()> {
        self.look().await;
        let address = self.listeners.borrow().iter().copied().find(|it| it.port() == port);
        let address = address.ok_or(io::ErrorKind::ConnectionRefused)?;
        let mut server = self.network.socket(address).await?.connect(address).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }
}

async fn listen(network: &Network, loopback: IpAddr, port: u16) -> io::Result<TcpListener> {
    let address = SocketAddr::new(loopback, port);
    let socket = network.socket(address).await?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}
