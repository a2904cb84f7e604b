//! Giving each call of a reply exactly one result.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::task::coop::unconstrained;

use super::Run;
use crate::protocol::{Event, Message, Stop, ToolCall, ToolResult};
use crate::tools::{self, Context, Order};

const NO_MORE_TOOLS: &str = "Not run: no tool runs in your last turn.";
const CUT_OFF: &str = "Not run: your reply was cut off at the output limit. \
                       Make the call again in a shorter reply; write a large file in parts.";
const REFUSED: &str = "Not run: the reply that made this call ended as a refusal.";
const HALTED: &str = "Not run: a hook of the user's has stopped you.";
pub(super) const OUTCOME_UNKNOWN: &str = "Outrider stopped while this call was running, so its outcome is \
                               unknown. It was not run again. Check what it did before you repeat it.";

impl Run {
    /// Reads and subagents run at once; a call that changes something runs alone, in its turn.
    /// Returns how many were answered.
    pub(super) async fn answer_calls(&mut self, is_last_turn: bool) -> usize {
        let calls = self.history.open_calls();
        let refusal = match self.history.around_last_reply().1 {
            _ if is_last_turn => Some(NO_MORE_TOOLS),
            Some(reply) if reply.stop == Stop::CutOff => Some(CUT_OFF),
            Some(reply) if reply.stop == Stop::Refused => Some(REFUSED),
            _ => None,
        };
        let (cx, begun) = (&self.cx, std::mem::take(&mut self.history.begun));
        let waiting: Vec<_> = calls.iter().map(|call| (call, tools::order(cx, call))).collect();
        let mut waiting = waiting.into_iter().peekable();
        let (mut running, mut reads, mut alone) = (FuturesUnordered::new(), 0, false);
        loop {
            while let Some((call, order)) =
                waiting.next_if(|(_, order)| !alone && (*order != Order::Alone || reads == 0))
            {
                reads += usize::from(order == Order::Together);
                alone = order == Order::Alone;
                let begun = begun.contains(&call.id);
                let refusal = refusal.or(self.history.halt().filter(|_| !begun).map(|_| HALTED));
                running.push(answer(cx, call, order, refusal, begun));
            }
            let Some((order, result)) = running.next().await else { return calls.len() };
            reads -= usize::from(order == Order::Together);
            alone &= order != Order::Alone;
            let message = Arc::new(Message::Tool(result));
            self.history.push(message.clone());
            cx.host.record(Event::Message(message)).await;
        }
    }
}

async fn answer(
    cx: &Context,
    call: &ToolCall,
    order: Order,
    refusal: Option<&str>,
    begun: bool,
) -> (Order, ToolResult) {
    let result = match refusal {
        Some(refusal) => ToolResult::error(refusal),
        None if begun && order != Order::Waits => ToolResult::error(OUTCOME_UNKNOWN),
        // The runtime wakes what it has put off in reverse, which would number subagents backwards.
        None if order == Order::Waits => unconstrained(tools::dispatch(cx, call, begun)).await,
        None => tools::dispatch(cx, call, begun).await,
    };
    (order, ToolResult { id: call.id.clone(), ..result })
}
