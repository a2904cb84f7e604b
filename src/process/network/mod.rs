//! Whose loopback a command has, and ways from one to a port on another.
//!
//! An agent's confined commands share a private network while it has a process there. Nothing
//! leads in or out of it but a [`Forward`], whose sockets the engine holds.

mod forward;
mod listeners;
#[cfg(target_os = "linux")]
pub(super) mod namespace;

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpSocket;

pub use forward::Forward;
pub(super) use listeners::listeners;

/// By default, that of the user's machine.
#[derive(Debug, Clone, Default)]
pub struct Network {
    /// The namespace lasts while this is open, or a process is in it.
    namespace: Option<Arc<File>>,
}

impl PartialEq for Network {
    fn eq(&self, other: &Self) -> bool {
        self.namespace.as_ref().map(Arc::as_ptr) == other.namespace.as_ref().map(Arc::as_ptr)
    }
}

impl Network {
    pub fn is_private(&self) -> bool {
        self.namespace.is_some()
    }

    /// One with only a loopback. It takes [`own_loopback`](super::own_loopback).
    pub async fn private() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        {
            let namespace = tokio::task::spawn_blocking(namespace::create).await??;
            Ok(Self { namespace: Some(Arc::new(namespace)) })
        }
        #[cfg(not(target_os = "linux"))]
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The reaper's arguments that put a command in it.
    pub(super) fn arguments(&self) -> Vec<std::ffi::OsString> {
        match &self.namespace {
            #[cfg(target_os = "linux")]
            Some(namespace) => namespace::arguments(namespace),
            _ => Vec::new(),
        }
    }

    /// A socket of this network, for addresses of this one's family.
    async fn socket(&self, like: SocketAddr) -> io::Result<TcpSocket> {
        match self.namespace.clone() {
            #[cfg(target_os = "linux")]
            Some(inside) => {
                let made = move || namespace::socket(&inside, like.is_ipv6());
                let socket = tokio::task::spawn_blocking(made).await??;
                Ok(TcpSocket::from_std_stream(socket.into()))
            }
            _ if like.is_ipv6() => TcpSocket::new_v6(),
            _ => TcpSocket::new_v4(),
        }
    }
}
