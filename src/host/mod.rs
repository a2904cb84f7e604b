//! An agent's handle on its engine: typed requests, with replies.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use crate::process::{Background, Run};
use crate::protocol::*;
use crate::state::Process;

/// A reply comes only once all that led to it is stored. An `Err` is a sentence for the model.
pub type Responder<T> = oneshot::Sender<Result<T, String>>;

pub enum Request {
    Record(Event),
    Show(Delta),
    Step(Responder<Result<Permit, Pause>>),
    ReadMail(Responder<()>),
    HasNews(Responder<bool>),
    Begin { call: String, durable: bool, reply: Responder<()> },
    Ask { call: String, ask: Ask, reply: Responder<Answer> },
    Withdraw(String),
    Delegate { call: String, task: Box<Task>, reply: Responder<ToolResult> },
    Collect { call: String, query: Query, reply: Responder<ToolResult> },
    StartProcess { command: String, run: Box<Run>, reply: Responder<ProcessId> },
    StopProcess(ProcessId),
    Processes(Responder<Vec<KnownProcess>>),
    Remember(String, Responder<String>),
    Recall(String, Responder<Vec<Memory>>),
    CarriedOver(Responder<CarriedOver>),
    Equip(Option<String>, Responder<(Arc<Spec>, Arc<Preamble>)>),
    Finish(End),
}

/// Lets an agent make one model request.
pub struct Permit {
    pub can_ask: bool,
    /// Already recorded; the agent appends it to its history.
    pub mail: Vec<Arc<Message>>,
    pub model: String,
    pub effort: Option<String>,
    pub wrap_up: bool,
    pub compact: bool,
    /// It was started only to compact, and has nothing to answer.
    pub only_compacts: bool,
}

/// What `background_output` and `background_cancel` ask.
#[derive(Default)]
pub struct Query {
    /// Absent lists all the caller's subagents.
    pub agent: Option<AgentId>,
    pub cancel: bool,
    pub wait: bool,
    pub offset: Option<usize>,
}

/// A process that an agent may read, and reach while it runs.
pub struct KnownProcess {
    pub state: Process,
    pub handle: Arc<Background>,
}

/// What a compaction must carry over word for word.
pub struct CarriedOver {
    /// Every brief and every message of the user's, oldest first.
    pub instructions: Vec<String>,
    /// The agent's subagents and processes with their states; empty if it has none.
    pub roster: String,
}

/// How a run of the loop ended.
pub enum End {
    /// `cause` says what went wrong, if something did.
    Over { ending: Ending, digest: Digest, cause: Option<String> },
    /// It can go on from its history once the user has dealt with this cause.
    Paused(Pause),
    /// Its model has changed to one that takes another kind of runner.
    Switched,
}

impl End {
    pub fn fault(reason: String) -> Self {
        Self::Paused(Pause::new(Cause::Fault, reason))
    }
}

#[derive(Clone)]
pub struct Host {
    pub agent: AgentId,
    requests: mpsc::Sender<(AgentId, Request)>,
}

impl Host {
    pub fn new(agent: AgentId, requests: mpsc::Sender<(AgentId, Request)>) -> Self {
        Self { agent, requests }
    }

    /// Requests keep their order, so the event is stored before any later one is answered.
    pub async fn record(&self, event: Event) {
        self.send(Request::Record(event)).await;
    }

    /// A line in the agent's pane, which no model reads.
    pub async fn notice(&self, level: Level, text: impl Into<String>) {
        self.record(Event::Notice { level, text: text.into() }).await;
    }

    /// Never waits: a delta that finds the queue full is dropped.
    pub fn show(&self, delta: Delta) {
        _ = self.requests.try_send((self.agent, Request::Show(delta)));
    }

    /// Waits for a slot. `None` after a cancel.
    pub async fn step(&self) -> Option<Result<Permit, Pause>> {
        self.call(Request::Step).await.ok()
    }

    /// Whether its next step would bring something that cannot wait for the end of its turn.
    pub async fn has_news(&self) -> bool {
        self.call(Request::HasNews).await.unwrap_or_default()
    }

    /// Moves its mail into its history, for a runner that asks no model.
    pub async fn read_mail(&self) -> Result<(), String> {
        self.call(Request::ReadMail).await
    }

    /// Waits for a slot and records that the call runs; if `durable`, safe from a power cut too.
    pub async fn begin(&self, call: &str, durable: bool) -> Result<(), String> {
        self.call(|reply| Request::Begin { call: call.to_owned(), durable, reply }).await
    }

    /// Puts a request in the user's inbox. Refused at once where nobody can be asked.
    pub async fn ask(&self, call: &str, ask: Ask) -> Result<Answer, String> {
        self.call(|reply| Request::Ask { call: call.to_owned(), ask, reply }).await
    }

    /// Ends this call's wait: a request leaves the inbox, and a subagent goes to the background.
    pub async fn withdraw(&self, call: &str) {
        self.send(Request::Withdraw(call.to_owned())).await;
    }

    /// Asking again for the same call only waits again, as it must after a restart.
    pub async fn delegate(&self, call: &str, task: Task) -> Result<ToolResult, String> {
        let (call, task) = (call.to_owned(), Box::new(task));
        self.call(|reply| Request::Delegate { call, task, reply }).await
    }

    pub async fn collect(&self, call: &str, query: Query) -> Result<ToolResult, String> {
        self.call(|reply| Request::Collect { call: call.to_owned(), query, reply }).await
    }

    /// Has the engine keep `run` going, which is confined already.
    pub async fn start_process(&self, command: &str, run: Run) -> Result<ProcessId, String> {
        let (command, run) = (command.to_owned(), Box::new(run));
        self.call(|reply| Request::StartProcess { command, run, reply }).await
    }

    pub async fn stop_process(&self, id: ProcessId) {
        self.send(Request::StopProcess(id)).await;
    }

    pub async fn processes(&self) -> Result<Vec<KnownProcess>, String> {
        self.call(Request::Processes).await
    }

    pub async fn remember(&self, text: String) -> Result<String, String> {
        self.call(|reply| Request::Remember(text, reply)).await
    }

    pub async fn recall(&self, query: String) -> Result<Vec<Memory>, String> {
        self.call(|reply| Request::Recall(query, reply)).await
    }

    pub async fn carried_over(&self) -> Result<CarriedOver, String> {
        self.call(Request::CarriedOver).await
    }

    /// Its spec and preamble, with the MCP tools that there are now.
    pub async fn equip(
        &self,
        git_state: Option<String>,
    ) -> Result<(Arc<Spec>, Arc<Preamble>), String> {
        self.call(|reply| Request::Equip(git_state, reply)).await
    }

    pub async fn finish(&self, end: End) {
        self.send(Request::Finish(end)).await;
    }

    async fn send(&self, request: Request) {
        if self.requests.send((self.agent, request)).await.is_err() {
            engine_gone().await
        }
    }

    async fn call<T>(&self, request: impl FnOnce(Responder<T>) -> Request) -> Result<T, String> {
        let (reply, replied) = oneshot::channel();
        self.send(request(reply)).await;
        match replied.await {
            Ok(reply) => reply,
            Err(_) => engine_gone().await,
        }
    }
}

/// With no engine nothing can be recorded, so the agent must do nothing more.
async fn engine_gone<T>() -> T {
    std::future::pending().await
}
