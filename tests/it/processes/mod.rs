//! Commands that keep running: their output, their ports, their panes and their end.

#![cfg(target_os = "linux")]

mod ends;
mod output;
mod panes;
mod ports;

use std::fs;
use std::net::TcpListener;

use crate::support::*;

/// Answers every request with its second argument, or else with the file `page`.
const SERVER: &str = r#"
import http.server, socketserver, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write((sys.argv[2] if sys.argv[2:] else open("page").read()).encode())

socketserver.TCPServer.allow_reuse_address = True
server = socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("ready on", server.server_address[1])
server.serve_forever()
"#;

/// Runs until it is stopped, and can be counted.
const SLEEPER: &str = "sleep 602";

fn site(mock: &Mock) -> Site {
    let site = Site::new(mock);
    site.write("serve.py", SERVER).commit();
    site
}

fn site_under(sandbox: &str, mock: &Mock) -> Site {
    let mut site = site(mock);
    site.env.insert("OUTRIDER_SANDBOX".into(), sandbox.into());
    site
}

/// Those in which a command has a loopback of its own.
fn sandboxes() -> impl Iterator<Item = &'static str> {
    ["bubblewrap", "bubblewrap-restricted", "landlock"].into_iter().filter(is_available)
}

/// A port of this machine that the test holds, so that no command can meet a stranger there.
fn held_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// The number after the first `before` in `text`.
fn number_after(before: &str, text: &str) -> Option<u16> {
    text.split_once(before)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn curl(port: u16) -> String {
    format!("curl -sS --max-time 50 http://localhost:{port}/")
}

impl Reply {
    fn start(self, command: &str) -> Self {
        self.and_call("bash", json!({"command": command, "run_in_background": true}))
    }

    fn until(self, process: &str, pattern: &str) -> Self {
        self.and_call("background_output", json!({"task_id": process, "until": pattern}))
    }

    fn await_end(self, process: &str) -> Self {
        self.and_call("background_output", json!({"task_id": process, "wait": true}))
    }

    fn stop(self, process: &str) -> Self {
        self.and_call("background_cancel", json!({"task_id": process}))
    }

    fn bash(self, command: &str) -> Self {
        self.and_call("bash", json!({"command": command}))
    }
}

/// Every agent gives these replies, and then reports.
fn steps<const N: usize>(replies: [Reply; N]) -> Mock {
    Mock::new(move |it| replies.get(it.step()).cloned().unwrap_or_else(|| Reply::digest("Done.")))
}

impl Site {
    fn sleepers(&self) -> usize {
        let is_ours = |process: &fs::DirEntry| {
            let read = |name| fs::read_to_string(process.path().join(name)).unwrap_or_default();
            read("cmdline") == SLEEPER.replace(' ', "\0") + "\0"
                && read("environ").contains(self.root.to_str().unwrap())
        };
        fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count()
    }

    #[track_caller]
    fn wait_for_sleepers(&self, count: usize) {
        wait_until(&format!("{count} sleepers"), || self.sleepers() == count);
    }
}
