//! Just enough HTTP/1.1: kept-alive connections and chunked bodies.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::frames::{Frame, frames};
use super::{Break, Dialect, Gate, Reply, Request, Shared};

const MODELS: &str = r#"{"data": [{"id": "m"}, {"id": "other"}]}"#;

pub fn connection(shared: &Shared, stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(&stream);
    loop {
        let mut lines = reader.by_ref().lines();
        let first = lines.next().ok_or(ErrorKind::UnexpectedEof)??;
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let mut headers: BTreeMap<_, _> = lines.map_while(|line| header(line.ok()?)).collect();
        let mut body =
            vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;

        let path = first.split([' ', '?']).nth(1).unwrap_or_default();
        headers.insert(":path".into(), path.into());
        let page = shared.pages.lock().unwrap().get(path).cloned();
        let dialect = match path {
            _ if let Some(page) = page => {
                plain(&stream, 200, &page, &[])?;
                continue;
            }
            _ if path.ends_with(":streamRawPredict") => Dialect::Anthropic,
            "/v1/chat/completions" => Dialect::Chat,
            "/v1/responses" => Dialect::Responses,
            "/v1/messages" => Dialect::Anthropic,
            path => {
                let (status, body) = if path == "/v1/models" { (200, MODELS) } else { (404, "") };
                plain(&stream, status, body, &[])?;
                continue;
            }
        };
        let request = {
            let mut requests = shared.requests.lock().unwrap();
            let raw = String::from_utf8(body).unwrap();
            let request = Arc::new(Request::read(requests.len(), dialect, headers, raw));
            requests.push(request.clone());
            request
        };
        shared.open.fetch_add(1, SeqCst);
        let sent = send(shared, &stream, &request, &answer(shared, &request));
        shared.open.fetch_sub(1, SeqCst);
        sent?;
    }
}

fn answer(shared: &Shared, request: &Request) -> Reply {
    let verdict = shared.judge.lock().unwrap().check(request);
    let complaint = match if shared.is_lenient.load(SeqCst) { Ok(true) } else { verdict } {
        Ok(true) => match catch_unwind(AssertUnwindSafe(|| (shared.script)(request))) {
            Ok(reply) => return reply,
            Err(_) => "the script panicked".to_owned(),
        },
        Ok(false) => {
            let message = "a thinking block is bound to a different conversation";
            return Reply::error(400, "invalid_request_error", message);
        }
        Err(complaint) => complaint,
    };
    let history = format!("{:?}", request.messages);
    shared.complaints.lock().unwrap().push(format!("{complaint}, in {history:.3000}"));
    Reply::error(400, "invalid_request_error", "the mock refused it")
}

fn head(status: u16, framing: &str, headers: &[(String, String)]) -> String {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {status} Mock\r\n{framing}\r\n{headers}\r\n")
}

fn plain(
    mut stream: &TcpStream,
    status: u16,
    body: &str,
    headers: &[(String, String)],
) -> io::Result<()> {
    let head = head(status, &format!("content-length: {}", body.len()), headers);
    stream.write_all((head + body).as_bytes())
}

fn send(
    shared: &Shared,
    mut stream: &TcpStream,
    request: &Request,
    reply: &Reply,
) -> io::Result<()> {
    let wait = move |gate: &Gate| match gate.pass(move || has_left(stream)) {
        true => Ok(()),
        false => Err(io::Error::from(ErrorKind::BrokenPipe)),
    };
    let (frames, calls) = frames(request, reply);
    if let Some((status, body)) = &reply.plain {
        for frame in &frames {
            if let Frame::Hold(gate) = frame {
                wait(gate)?;
            }
        }
        return plain(stream, *status, body, &reply.headers);
    }
    for (call, reasoning) in calls {
        if let Some(text) = reasoning {
            shared.judge.lock().unwrap().owe(request, &call, &text);
        }
    }
    let framing = "content-type: text/event-stream\r\ntransfer-encoding: chunked";
    let mut head = Some(head(200, framing, &reply.headers));
    let mut pending = String::new();
    for frame in frames {
        if let Frame::Event(event) = frame {
            pending.extend(head.take());
            pending += &format!("{:x}\r\n{event}\r\n", event.len());
            continue;
        }
        stream.write_all(std::mem::take(&mut pending).as_bytes())?;
        match frame {
            Frame::Hold(gate) => wait(&gate)?,
            Frame::Break(Break::Reset) => return Err(ErrorKind::ConnectionReset.into()),
            Frame::Break(Break::Silence) => wait(&Gate::new())?,
            _ => break,
        }
    }
    stream.write_all((pending + "0\r\n\r\n").as_bytes())
}

fn has_left(stream: &TcpStream) -> bool {
    let peeked = stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0]));
    stream.set_nonblocking(false).is_err()
        || !matches!(peeked.map_err(|error| error.kind()), Err(ErrorKind::WouldBlock) | Ok(1..))
}
