//! An agent whose work is done by a model or an external agent: its history is loaded, its place readied, its loop run.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures_util::future::BoxFuture;

use super::Preparation;
use crate::acp;
use crate::agent::{self, History};
use crate::host::End;
use crate::protocol::*;
use crate::provider::Providers;
use crate::store::{Reader, Store};
use crate::tools::Context;

pub struct ModelLoop {
    pub cx: Context,
    pub history: StoredHistory,
    pub preparation: Preparation,
    pub worker: Worker,
}

pub enum Worker {
    Model { providers: Arc<Providers>, preamble: Arc<Preamble>, cache_key: String },
    External { launch: acp::Launch, known: Option<ExternalSession>, idle: Option<acp::Idle> },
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
        Ok(Box::pin(self.get_ready()).await?.await)
    }

    async fn get_ready(self: Box<Self>) -> Result<BoxFuture<'static, End>> {
        let Self { mut cx, history, preparation, worker } = *self;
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
        Ok(match worker {
            Worker::Model { providers, preamble, cache_key } => Box::pin(
                agent::Run {
                    cx,
                    providers,
                    preamble,
                    cache_key,
                    history,
                    settled: Default::default(),
                    effort: None,
                    transcribed: 0,
                    reported: Default::default(),
                }
                .work(),
            ),
            Worker::External { launch, known, idle } => {
                Box::pin(acp::Run { cx, history, launch, known, idle }.work())
            }
        })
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
