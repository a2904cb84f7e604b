//! As much of an HTTP server as a port on the loopback needs: one request for each connection.

use std::io::{self, Read};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const LARGEST_HEAD: usize = 64 * 1024;
const LARGEST_BODY: usize = 32 << 20;

pub struct Request {
    pub method: String,
    pub path: String,
    headers: Vec<(String, String)>,
    /// What has come of the body with the head.
    rest: Vec<u8>,
}

fn invalid(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

impl Request {
    /// Up to its body.
    pub async fn read(stream: &mut TcpStream) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(4096);
        while bytes.len() < LARGEST_HEAD && stream.read_buf(&mut bytes).await? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut head = httparse::Request::new(&mut headers);
            if let httparse::Status::Complete(length) =
                head.parse(&bytes).map_err(io::Error::other)?
            {
                let header = |it: &httparse::Header| {
                    (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into_owned())
                };
                return Ok(Self {
                    method: head.method.unwrap_or_default().to_owned(),
                    path: head.path.unwrap_or_default().to_owned(),
                    headers: head.headers.iter().map(header).collect(),
                    rest: bytes[length..].to_vec(),
                });
            }
        }
        Err(invalid("no whole request"))
    }

    /// By its name in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(it, _)| it == name).map(|(_, value)| value.as_str())
    }

    pub async fn body(&mut self, stream: &mut TcpStream) -> io::Result<Vec<u8>> {
        let length = self.header("content-length").and_then(|it| it.parse().ok());
        let length =
            length.filter(|it| *it <= LARGEST_BODY).ok_or_else(|| invalid("no usable length"))?;
        let (read, mut body) = (self.rest.len().min(length), std::mem::take(&mut self.rest));
        body.resize(length, 0);
        stream.read_exact(&mut body[read..]).await.map(|_| body)
    }
}

pub async fn respond(
    mut stream: TcpStream,
    status: &str,
    kind: &str,
    body: &str,
) -> io::Result<()> {
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
    stream.shutdown().await
}

/// 256 bits that nobody can guess, in hex.
pub fn secret() -> io::Result<String> {
    let mut bytes = [0; 32];
    std::fs::File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
