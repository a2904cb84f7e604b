//! JSON-RPC over a program's standard input and output.

use std::time::Duration;

use agent_client_protocol_schema::v1 as acp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::ChildStdout;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::process::{End, Run, Service};
use crate::protocol::first_line;

const LONGEST_LINE: u64 = 64 << 20;
/// For saving its session once its input has ended.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);
const NO_SUCH_METHOD: i64 = -32601;
pub const NOT_SIGNED_IN: i64 = -32000;

pub enum Incoming {
    Update(Box<acp::SessionUpdate>),
    /// With the id to answer to.
    Permission(Value, Box<acp::RequestPermissionRequest>),
    Reply(u64, Result<Value, Trouble>),
}

#[derive(Debug)]
pub enum Trouble {
    Refused {
        code: i64,
        message: String,
    },
    /// With its last words on stderr.
    Ended(End, String),
    Garbage(String),
    Silent(Duration),
}

pub struct Connection {
    service: Service,
    /// `Null` ends its input.
    outgoing: mpsc::UnboundedSender<Value>,
    incoming: mpsc::Receiver<Result<Incoming, Trouble>>,
    last_id: u64,
}

impl Connection {
    pub fn start(run: &Run) -> std::io::Result<Self> {
        let (service, mut stdin, stdout) = Service::start(run)?;
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Value>();
        let (heard, incoming) = mpsc::channel(256);
        tokio::spawn(read(stdout, heard, outgoing.clone()));
        tokio::spawn(async move {
            while let Some(mut message) = queue.recv().await.filter(Value::is_object) {
                message["jsonrpc"] = "2.0".into();
                // If it has ended, its output says so.
                _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
            }
        });
        Ok(Self { service, outgoing, incoming, last_id: 0 })
    }

    /// Returns the id of its [`Incoming::Reply`].
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn send(&self, message: Value) {
        _ = self.outgoing.send(message);
    }

    /// Without an option, the request counts as cancelled.
    pub fn answer_permission(&self, id: Value, option: Option<&acp::PermissionOption>) {
        let outcome = match option {
            Some(option) => json!({"outcome": "selected", "optionId": option.option_id}),
            None => json!({"outcome": "cancelled"}),
        };
        self.send(json!({"id": id, "result": {"outcome": outcome}}));
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Incoming, Trouble> {
        match self.incoming.recv().await {
            Some(incoming) => incoming,
            None => Err(Trouble::Ended(self.service.stop().await, self.service.stderr())),
        }
    }

    /// Between turns. Updates that come meanwhile, such as a replay of its session, are dropped.
    pub async fn call(
        &mut self,
        method: &str,
        params: Value,
        patience: Duration,
    ) -> Result<Value, Trouble> {
        let id = self.request(method, params);
        loop {
            match timeout(patience, self.next()).await.map_err(|_| Trouble::Silent(patience))?? {
                Incoming::Reply(to, reply) if to == id => return reply,
                Incoming::Permission(id, _) => self.answer_permission(id, None),
                _ => {}
            }
        }
    }

    /// Drops what it has said since its last turn, and says whether it still runs.
    pub fn catch_up(&mut self) -> bool {
        loop {
            match self.incoming.try_recv() {
                Ok(Ok(Incoming::Permission(id, _))) => self.answer_permission(id, None),
                Ok(Ok(_)) => {}
                Err(mpsc::error::TryRecvError::Empty) => return true,
                _ => return false,
            }
        }
    }

    /// Returns once its whole tree has ended.
    pub async fn close(mut self) {
        self.send(Value::Null);
        _ = timeout(TIME_TO_LEAVE, async { while self.incoming.recv().await.is_some() {} }).await;
        self.service.stop().await;
    }
}

async fn read(
    stdout: ChildStdout,
    heard: mpsc::Sender<Result<Incoming, Trouble>>,
    outgoing: mpsc::UnboundedSender<Value>,
) {
    let mut stdout = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        let Ok(1..) = (&mut stdout).take(LONGEST_LINE).read_until(b'\n', &mut line).await else {
            return;
        };
        let incoming = match serde_json::from_slice::<Value>(&line) {
            Ok(message) if message.is_object() => decode(message, &outgoing).map(Ok),
            _ if line.trim_ascii().is_empty() => None,
            _ => Some(Err(Trouble::Garbage(first_line(&String::from_utf8_lossy(&line), 120)))),
        };
        if let Some(incoming) = incoming
            && heard.send(incoming).await.is_err()
        {
            return;
        }
    }
}

/// Refuses every request but one for permission, and so the methods for files and terminals.
fn decode(mut message: Value, outgoing: &mpsc::UnboundedSender<Value>) -> Option<Incoming> {
    let (id, params) = (message["id"].take(), message["params"].take());
    match message["method"].as_str() {
        None if message["error"].is_null() => {
            Some(Incoming::Reply(id.as_u64()?, Ok(message["result"].take())))
        }
        None => Some(Incoming::Reply(id.as_u64()?, Err(refusal(&message["error"])))),
        // Kinds that are newer than the schema are left out.
        Some("session/update") => {
            Deserialize::deserialize(&params["update"]).ok().map(Incoming::Update)
        }
        Some("session/request_permission")
            if let Ok(request) = Deserialize::deserialize(&params) =>
        {
            Some(Incoming::Permission(id, request))
        }
        Some(_) if id.is_null() => None,
        Some(_) => {
            let error = json!({"code": NO_SUCH_METHOD, "message": "Method not found"});
            _ = outgoing.send(json!({"id": id, "error": error}));
            None
        }
    }
}

fn refusal(error: &Value) -> Trouble {
    let data = &error["data"];
    let parts = [&error["message"], data, &data["message"], &data["details"]];
    let mut parts: Vec<_> = parts.into_iter().filter_map(Value::as_str).collect();
    parts.dedup_by(|later, earlier| earlier.contains(*later));
    let message = first_line(&parts.join(": ").replace('\n', " "), 500);
    let message = message.trim_end_matches('.').to_owned();
    Trouble::Refused { code: error["code"].as_i64().unwrap_or_default(), message }
}
