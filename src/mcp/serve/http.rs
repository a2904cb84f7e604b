//! The served tools on a port of the loopback, for one program that knows the secret.

use std::io;
use std::net::Ipv4Addr;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{SERVER_NAME, Served, Server};
use crate::mcp::loopback::{Request, respond, secret};

/// It closes when it is dropped.
pub struct Port {
    pub calls: mpsc::Receiver<Served>,
    number: u16,
    authorization: String,
    _open: DropGuard,
}

impl Port {
    pub fn open(client: &str) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (number, listener) = (listener.local_addr()?.port(), TcpListener::from_std(listener)?);
        let ((sender, calls), open) = (mpsc::channel(16), CancellationToken::new());
        let (server, authorization) =
            (Server::new("", client, Some(sender)), format!("Bearer {}", secret()?));
        let expected = authorization.clone();
        tokio::spawn(open.clone().run_until_cancelled_owned(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        _ = tokio::spawn(serve(stream, server.clone(), expected.clone()))
                    }
                    // Out of file descriptors, most likely.
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(200)).await,
                }
            }
        }));
        Ok(Self { calls, number, authorization, _open: open.drop_guard() })
    }

    /// As `session/new` takes it.
    pub fn description(&self) -> Value {
        let url = format!("http://127.0.0.1:{}/mcp", self.number);
        json!({"type": "http", "name": SERVER_NAME, "url": url, "headers": [{"name": "Authorization", "value": self.authorization}]})
    }
}

async fn serve(mut stream: TcpStream, server: Server, authorization: String) -> io::Result<()> {
    let mut request = Request::read(&mut stream).await?;
    if request.header("authorization") != Some(&authorization) {
        return respond(stream, "403 Forbidden", "text/plain", "").await;
    } else if request.method != "POST" {
        return respond(stream, "405 Method Not Allowed", "text/plain", "").await;
    }
    let body = request.body(&mut stream).await?;
    let answer = tokio::select! {
        answer = server.answer(&body) => answer,
        // The client has hung up.
        _ = stream.read_u8() => return Ok(()),
    };
    match answer {
        Some(answer) => respond(stream, "200 OK", "application/json", &answer.to_string()).await,
        None => respond(stream, "202 Accepted", "text/plain", "").await,
    }
}
