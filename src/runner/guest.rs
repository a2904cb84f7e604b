//! A parent that works in another tool, and whose calls come through `outrider mcp serve`.

use std::sync::Arc;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Mutex, mpsc};

use crate::host::End;
use crate::mcp::serve::Served;
use crate::protocol::*;
use crate::tools::Context;

pub struct Guest {
    pub cx: Context,
    pub calls: Arc<Mutex<mpsc::Receiver<Served>>>,
    /// The calls that an earlier engine left unanswered.
    pub open_calls: Vec<String>,
}

impl Guest {
    /// It lasts as long as a call is open.
    pub(super) async fn run(self) -> Result<End> {
        let (cx, mut calls) = (&self.cx, self.calls.lock().await);
        for id in self.open_calls {
            let result =
                ToolResult { id, ..ToolResult::error("Outrider stopped while this call waited.") };
            cx.host.record(Event::Message(Message::Tool(result).into())).await;
        }
        let mut open = FuturesUnordered::from_iter(calls.try_recv().ok().map(|it| answer(it, cx)));
        while !open.is_empty() {
            tokio::select! {
                Some(served) = calls.recv() => open.push(answer(served, cx)),
                _ = open.next() => {}
            }
        }
        Ok(End::Over { ending: Ending::Finished, digest: Digest::default(), cause: None })
    }
}

async fn answer(served: Served, cx: &Context) {
    let calls = match served.calls() {
        Ok(calls) => calls,
        Err(refusal) => return served.refuse(&refusal),
    };
    let blocks = calls.iter().cloned().map(Block::Call).collect();
    let reply = Reply { model: served.call.client.clone(), blocks, stop: Stop::Complete };
    cx.host.record(Event::Message(Message::Assistant(reply).into())).await;
    let results = served.run(cx, &calls, &cx.cancel).await;
    // Nothing can wake it, so its mail goes with an answer.
    let step = if served.abandoned.is_cancelled() { None } else { cx.host.step().await };
    let text = |message: &Arc<Message>| match &**message {
        Message::User(input) => input.text.clone() + "\n\n",
        _ => String::new(),
    };
    let news = match step {
        Some(Ok(step)) => step.mail.iter().map(text).collect(),
        Some(Err(pause)) => pause.reason,
        None => String::new(),
    };
    served.answer(&results, &news);
}
