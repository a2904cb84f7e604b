//! The demo's stand-in for every provider: a script, streamed at a pace that can be read.

use std::sync::OnceLock;
use std::time::Duration;

use tokio::time::sleep;

use super::ModelRequest;
use super::dialect::{Decoded, OnDelta};
use super::specs::Tokens;
use crate::config::{Endpoint, ModelSettings, ProviderSettings};
use crate::protocol::{Block, Delta, Stop};

pub(super) const MODEL: &str = "demo/scripted";
const WORD: Duration = Duration::from_millis(25);

/// Gives the time to wait, and then what to say.
pub type Script = fn(&ModelRequest) -> (Duration, Vec<Block>);

static SCRIPT: OnceLock<Script> = OnceLock::new();

/// From now on `demo/scripted` is this process's only model, so no provider can be contacted.
pub fn use_only(script: Script) {
    SCRIPT.get_or_init(|| script);
}

pub(super) fn script() -> Option<Script> {
    SCRIPT.get().copied()
}

pub(super) fn endpoint() -> Endpoint {
    let (context, free) = (Some(200_000), Some(0.0));
    let model =
        ModelSettings { context, input_price: free, output_price: free, ..Default::default() };
    let models = [("scripted".to_owned(), model)].into();
    Endpoint::open("demo", String::new(), ProviderSettings { models, ..Default::default() })
}

pub(super) async fn play(
    script: Script,
    request: &ModelRequest<'_>,
    on_delta: OnDelta<'_>,
) -> Decoded {
    let (pause, blocks) = script(request);
    sleep(pause).await;
    for block in &blocks {
        let (text, delta): (_, fn(String) -> Delta) = match block {
            Block::Text { text, .. } => (text, Delta::Text),
            Block::Reasoning { text, .. } => (text, Delta::Reasoning),
            Block::Call(call) => (&call.name, Delta::Calling),
        };
        for word in text.split_inclusive(' ') {
            on_delta(delta(word.to_owned()));
            sleep(WORD).await;
        }
    }
    Decoded { blocks, stop: Stop::Complete, tokens: Tokens::default() }
}
