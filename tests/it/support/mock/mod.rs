//! A scripted model server on loopback that speaks all three dialects, and is as strict as the
//! real ones. A request that they would refuse gets a 400, and fails the test.

mod frames;
mod gate;
mod reply;
mod request;
mod serve;
mod strict;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

pub use gate::Gate;
pub use reply::{Break, Reply};
pub use request::{Request, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    Chat,
    Responses,
    Anthropic,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Anthropic];

    pub fn name(self) -> &'static str {
        ["chat", "responses", "anthropic"][self as usize]
    }
}

pub struct Mock {
    pub dialect: Dialect,
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Arc<Request>>>,
    judge: Mutex<strict::Judge>,
    complaints: Mutex<Vec<String>>,
    /// What other paths answer.
    pages: Mutex<std::collections::HashMap<String, String>>,
    open: AtomicUsize,
    is_closed: AtomicBool,
    is_lenient: AtomicBool,
}

impl Mock {
    /// Each request runs `script` on a thread of its own.
    pub fn new(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::speaking(Dialect::Chat, script)
    }

    pub fn speaking(
        dialect: Dialect,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            judge: Mutex::default(),
            complaints: Mutex::default(),
            pages: Mutex::default(),
            open: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
            is_lenient: AtomicBool::new(false),
        });
        let server = shared.clone();
        thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !server.is_closed.load(SeqCst))
            {
                let server = server.clone();
                thread::spawn(move || serve::connection(&server, stream));
            }
        });
        Self { dialect, address, shared }
    }

    /// For other makers' programs, whose requests are not ours to judge.
    pub fn lenient(self) -> Self {
        self.shared.is_lenient.store(true, SeqCst);
        self
    }

    pub fn page(&self, path: &str, body: serde_json::Value) -> &Self {
        self.shared.pages.lock().unwrap().insert(path.to_owned(), body.to_string());
        self
    }

    /// Gives these replies in turn, whoever asks, and the last one from then on.
    pub fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies: Vec<Reply> = replies.into_iter().collect();
        Self::new(move |request| replies[request.number.min(replies.len() - 1)].clone())
    }

    /// As that dialect's own SDK takes it.
    pub fn base_url(&self, dialect: Dialect) -> String {
        format!("http://{}{}", self.address, if dialect == Dialect::Anthropic { "" } else { "/v1" })
    }

    /// Every request so far, in the order of arrival.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The requests of the agents whose first message holds `text`.
    pub fn requests_of(&self, text: &str) -> Vec<Arc<Request>> {
        self.requests().into_iter().filter(|request| request.opens_with(text)).collect()
    }

    /// Waits for the first request, past or future, that is `wanted`.
    #[track_caller]
    pub fn wait_for(&self, wanted: impl Fn(&Request) -> bool) -> Arc<Request> {
        super::wait_for("a request", || self.requests().into_iter().find(|request| wanted(request)))
    }

    /// How many replies are under way. One that its client has left counts no more.
    pub fn open_streams(&self) -> usize {
        self.shared.open.load(SeqCst)
    }

    /// What was wrong with the requests so far. Once taken, it no longer fails the test.
    pub fn take_complaints(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.complaints.lock().unwrap())
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
        // Wakes the listener, so that it ends.
        let _ = TcpStream::connect(self.address);
        let complaints = self.take_complaints().join("\n");
        if !complaints.is_empty() {
            eprintln!("the mock refused:\n{complaints}");
            assert!(thread::panicking(), "the mock refused a request");
        }
    }
}
