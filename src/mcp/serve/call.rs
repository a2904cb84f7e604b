//! One call of a served tool, which takes the path of any other call.

use std::sync::{Mutex, PoisonError};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::protocol::*;
use crate::tools::{self, Context};

const MOST_TASKS: usize = 100;

pub struct Served {
    pub call: ServedCall,
    /// The client no longer waits for it.
    pub abandoned: CancellationToken,
    reply: Mutex<Option<Reply>>,
}

type Reply = oneshot::Sender<Result<String, String>>;

impl Served {
    pub fn new(call: ServedCall, abandoned: CancellationToken, reply: Reply) -> Self {
        Self { call, abandoned, reply: Some(reply).into() }
    }

    /// One for each of its `tasks`.
    pub fn calls(&self) -> Result<Vec<ToolCall>, String> {
        let (tool, mut arguments) =
            (&*self.call.tool, self.call.arguments.as_object().cloned().unwrap_or_default());
        if tool == "background_output"
            && self.call.arguments["task_id"]
                .as_str()
                .is_some_and(|id| id.parse::<AgentId>().is_ok())
        {
            arguments.entry("wait").or_insert(true.into());
        }
        let tasks = arguments.shift_remove("tasks").filter(|it| !it.is_null() && *it != json!([]));
        let Some(tasks) = tasks.filter(|_| tool == "task") else {
            return Ok(vec![ToolCall::new(tool, &arguments.into())]);
        };
        // What stands beside the list holds for each brief that does not say otherwise.
        let call = |task: &Value| {
            let mut whole = arguments.clone();
            whole.extend(task.as_object()?.clone());
            Some(ToolCall::new(tool, &whole.into()))
        };
        let calls = tasks
            .as_array()
            .filter(|it| it.len() <= MOST_TASKS)
            .and_then(|it| it.iter().map(call).collect());
        calls.ok_or_else(|| format!("`tasks` is a list of up to {MOST_TASKS} objects, each with the arguments of one `task`."))
    }

    /// Runs those, which are recorded already, and records their results. A subagent that takes
    /// longer than the client can wait goes to the background.
    pub async fn run(
        &self,
        cx: &Context,
        calls: &[ToolCall],
        over: &CancellationToken,
    ) -> Vec<ToolResult> {
        let run = async |call: &ToolCall| {
            let result = tokio::task::coop::unconstrained(tools::dispatch(cx, call, false)).await;
            let result = ToolResult { id: call.id.clone(), ..result };
            cx.host.record(Event::Message(Message::Tool(result.clone()).into())).await;
            result
        };
        let patience = async {
            let waiting =
                self.abandoned.run_until_cancelled(tokio::time::sleep(self.call.patience));
            over.run_until_cancelled(waiting).await;
        };
        let ids: Vec<_> = calls.iter().map(|call| call.id.clone()).collect();
        tools::until_withdrawn(
            cx,
            &ids,
            patience,
            join_all(calls.iter().map(run).collect::<Vec<_>>()),
        )
        .await
    }

    pub fn answer(&self, results: &[ToolResult], news: &str) {
        let outputs = results.iter().map(|result| result.output.as_str()).chain([news]);
        let text = outputs.collect::<Vec<_>>().join("\n\n").trim_end().to_owned();
        self.reply(if results.iter().all(|result| result.is_error) { Err(text) } else { Ok(text) });
    }

    pub fn refuse(&self, refusal: &str) {
        self.reply(Err(refusal.to_owned()));
    }

    pub fn reply(&self, outcome: Result<String, String>) {
        if let Some(reply) = self.reply.lock().unwrap_or_else(PoisonError::into_inner).take() {
            _ = reply.send(outcome);
        }
    }
}
