//! One attempt: a request out, and its stream in.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use reqwest::Method;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::dialect::{self, Decoded, OnDelta, Outgoing, Reader};
use super::failure::{Failure, Kind};
use super::lessons::prefix_key;
use super::specs::version;
use super::throttle::Slot;
use super::{Model, ModelRequest, crowd, scripted, text_calls};
use crate::protocol::{Block, Message, Reply, Stop, Usage};

/// How long the end of a body may lag behind its last event before the connection is given up.
const LINGER: Duration = Duration::from_millis(50);
/// A stream that has reported no rate limit by now was taken, though its model may think in silence.
const PROBE: Duration = Duration::from_secs(2);

/// The header by which a provider sends requests that begin alike to one cache.
const CACHE_ROUTING: [(&str, &str); 3] =
    [("xai", "x-grok-conv-id"), ("mistral", "x-affinity"), ("openrouter", "x-session-id")];

pub(super) async fn attempt(
    model: &Model,
    request: ModelRequest<'_>,
    slot: &mut Slot<'_>,
    on_delta: OnDelta<'_>,
) -> Result<(Reply, Usage), Failure> {
    if let Some(script) = scripted::script() {
        return Ok(complete_reply(
            model,
            &request,
            scripted::play(script, &request, on_delta).await,
        ));
    }
    let server = &model.server;
    let mut lead = match version("claude", model.id()) {
        Some(_) => server.warmth.lead_or_wait(prefix_key(model.name(), &request)).await,
        None => None,
    };
    let (path, body) = Outgoing { model, request }.write()?;
    let mut post =
        server.request(Method::POST, &path).await?.header("content-type", "application/json");
    if let Some((_, header)) = CACHE_ROUTING.iter().find(|(provider, _)| server.is(provider)) {
        post = post.header(*header, request.cache_key);
    }
    let silence = || {
        let seconds = server.idle_limit.as_secs();
        Failure::new(Kind::Temporary, format!("the stream was silent for {seconds} s"))
    };
    // Boxed, so that its memory goes once the head has come.
    let send = Box::pin(timeout(server.idle_limit, post.body(body).send()));
    let mut response = send.await.map_err(|_| silence())??;
    tracing::debug!(model = model.name(), status = response.status().as_u16(), "request");
    if !response.status().is_success() {
        return Err(Box::pin(Failure::of_response(response)).await);
    }

    let _open = crowd::Member::join();
    let mut reader = Reader::new(server.endpoint.api);
    let mut idle = pin!(sleep(server.idle_limit));
    let probed = Instant::now() + PROBE;
    while !reader.is_over() {
        let bytes = tokio::select! {
            biased;
            bytes = response.chunk() => bytes?,
            () = &mut idle => return Err(silence()),
            () = sleep_until(probed), if slot.is_probe() => {
                slot.taken();
                continue;
            }
        };
        let Some(bytes) = bytes else { break };
        idle.as_mut().reset(Instant::now() + server.idle_limit);
        reader.feed(&bytes, &mut |delta| {
            slot.taken();
            on_delta(delta);
        })?;
        drop(lead.take());
    }
    // Only a body that was read to its end frees its connection for the next request.
    let _ = timeout(LINGER, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
    Ok(complete_reply(model, &request, reader.finish(on_delta)?))
}

fn complete_reply(model: &Model, request: &ModelRequest, mut decoded: Decoded) -> (Reply, Usage) {
    // llama.cpp's Responses calls a reply complete even where the limit ended it.
    let is_at_limit = model.spec.max_output.is_some_and(|limit| decoded.tokens.output == limit);
    if is_at_limit && decoded.stop == Stop::Complete {
        decoded.stop = Stop::CutOff;
    }
    if decoded.stop == Stop::Complete {
        text_calls::lift_calls(&mut decoded.blocks, &request.preamble.tools);
    }
    let Decoded { blocks, stop, tokens } = decoded;
    let mut reply = Reply { model: model.name().to_owned(), blocks, stop };
    make_ids_unique(&mut reply, request);
    let is_counted = tokens.input + tokens.output > 0;
    model.server.counts_tokens.fetch_or(is_counted, std::sync::atomic::Ordering::Relaxed);
    let length = |block: &Block| match block {
        Block::Text { text, .. } | Block::Reasoning { text, .. } => text.len(),
        Block::Call(call) => call.name.len() + call.arguments.len(),
    };
    // Compaction and the cost limit need a figure even from a server that counts nothing.
    let usage = match is_counted {
        true => model.usage(tokens),
        false => model.estimate(request, 0, reply.blocks.iter().map(length).sum()),
    };
    (reply, usage)
}

/// Some servers leave ids out, or count them from zero in every reply.
fn make_ids_unique(reply: &mut Reply, request: &ModelRequest) {
    let is_earlier = |id: &str| {
        request.messages.iter().any(|it| matches!(&**it, Message::Tool(result) if result.id == id))
    };
    let mut taken = HashSet::new();
    for block in &mut reply.blocks {
        if let Block::Call(call) = block {
            if call.id.len() < dialect::SHORT_ID
                || taken.contains(call.id.as_str())
                || is_earlier(&call.id)
            {
                call.id = dialect::short_id(fastrand::u64(..));
            }
            taken.insert(call.id.as_str());
        }
    }
}
