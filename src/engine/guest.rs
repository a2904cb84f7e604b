//! The calls of an agent in another tool, which takes the parent's place.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::clients::ClientId;
use super::core::Input;
use super::{Caller, Engine};
use crate::link::Ticket;
use crate::mcp::serve::Served;
use crate::protocol::*;

const CALLS_QUEUED: usize = 64;

pub struct Guest {
    client: Option<ClientId>,
    sender: mpsc::Sender<Served>,
    pub calls: Arc<Mutex<mpsc::Receiver<Served>>>,
    open: HashMap<Caller, CancellationToken>,
}

impl Default for Guest {
    fn default() -> Self {
        let (sender, calls) = mpsc::channel(CALLS_QUEUED);
        Self { client: None, sender, calls: Arc::new(calls.into()), open: HashMap::new() }
    }
}

impl Guest {
    pub fn has_calls(&self) -> bool {
        self.sender.capacity() < CALLS_QUEUED
    }

    pub fn abandon(&self, (client, _): Caller, call: Ticket) {
        self.open.get(&(client, call)).into_iter().for_each(CancellationToken::cancel);
    }
}

pub fn serve(engine: &mut Engine, caller: Caller, call: ServedCall) -> Result<(), String> {
    engine.reload_if_changed();
    let (mut controls, main) = (engine.state().controls.clone(), AgentId::MAIN);
    if controls.guest.is_none() && engine.core.phase(main).has_run() {
        return Err("The parent of this session is at work; try again once it has answered.".into());
    }
    controls.model = controls.model.or_else(|| engine.resources.same_program(&call.client));
    let is_new = controls.guest.replace(call.client.clone()).is_none();
    engine.feed(Input::Controls(controls));
    engine.resources.check_model(engine.core.state())?;
    engine.ensure_main();
    if is_new {
        let text = format!("[Outrider] {} delegates from its own terminal.", call.client);
        engine.record(
            main,
            Event::Message(Message::User(UserMessage::new(Source::Notice, text)).into()),
        );
    }
    let ((reply, replied), abandoned) = (oneshot::channel(), CancellationToken::new());
    let served = Served::new(call, abandoned.clone(), reply);
    engine.guest.sender.try_send(served).map_err(|_| "Too many calls are open at once.")?;
    engine.guest.client = Some(caller.0);
    engine.guest.open.insert(caller, abandoned);
    let replied = engine.interrupt.clone().run_until_cancelled_owned(replied);
    engine.after(replied, move |engine, replied| {
        engine.guest.open.remove(&caller);
        let stopped =
            "The user interrupted this call. Its subagents go on; `background_output` lists them.";
        let reply = replied.and_then(Result::ok).unwrap_or_else(|| Err(stopped.into()));
        engine.reply(caller, reply.map(Response::Text));
    });
    Ok(())
}

/// Before the user writes to the parent. Once the guest has left, the session's own model is that.
pub fn take_over(engine: &mut Engine) -> Result<(), String> {
    let mut controls = engine.state().controls.clone();
    let Some(name) = controls.guest.take() else { return Ok(()) };
    if engine.guest.client.is_some_and(|client| engine.clients.has(client)) {
        return Err(format!(
            "the parent is {name}, so write to it in its own terminal; @a1 writes to a subagent"
        ));
    }
    engine.feed(Input::Controls(controls));
    Ok(())
}
