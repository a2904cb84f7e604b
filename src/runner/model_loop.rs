//! An agent whose work is done by a model: its history is loaded, its place readied, its loop run.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Preparation;
use crate::agent::{self, History};
use crate::host::End;
use crate::protocol::*;
use crate::provider::Providers;
use crate::store::{Reader, Store};
use crate::tools::Context;

pub struct ModelLoop {
    pub cx: Context,
    pub providers: Arc<Providers>,
    pub preamble: Arc<Preamble>,
    pub cache_key: String,
    pub history: StoredHistory,
    pub preparation: Preparation,
}

/// With the other fields of a [`History`].
pub struct StoredHistory {
    /// Absent if there is nothing to read.
    pub reader: Option<Reader>,
    pub tokens: u64,
    pub begun: Vec<String>,
}

impl ModelLoop {
    pub(super) async fn run(self: Box<Self>) -> Result<End> {
        // Boxed, so that the memory of getting ready is not held for the whole run.
        Ok(Box::pin(self.get_ready()).await?.work().await)
    }

    async fn get_ready(self: Box<Self>) -> Result<agent::Run> {
        let Self { mut cx, providers, preamble, cache_key, history, preparation } = *self;
        let (id, spec) = (cx.host.agent, cx.spec.clone());
        let messages = match history.reader {
            Some(reader) => reader.aside(move |store| load(store, id, &spec)).await?,
            None => Vec::new(),
        };
        cx.place = preparation.ready().await?;
        let seen = results(&messages).flat_map(|result| &result.facts.seen);
        let known =
            seen.filter_map(|seen| Some((cx.place.folder.join(&seen.path), seen.fingerprint?)));
        cx.known_files = Mutex::new(known.collect());
        let history = History::new(messages, history.tokens, history.begun);
        Ok(agent::Run { cx, providers, preamble, cache_key, history, effort: None })
    }
}

/// A fork's history starts with its parent's.
fn load(store: &mut Store, id: AgentId, spec: &Spec) -> Result<Vec<Arc<Message>>> {
    let (mut messages, is_compacted) = store.history(id, None)?;
    if let Some((parent, at)) = spec.parent.zip(spec.forked_at).filter(|_| !is_compacted) {
        messages.splice(..0, store.history(parent, Some(at))?.0);
    }
    if id.is_main() {
        store.keep_parsed(messages.clone());
    }
    Ok(messages)
}
