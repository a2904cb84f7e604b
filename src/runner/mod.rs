//! Whatever does one agent's work. It reports through its [`Host`], and knows no other agent.

mod guest;
mod landing;
mod model_loop;
mod prepare;

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

pub use guest::Guest;
pub use landing::Landing;
pub use model_loop::{ModelLoop, StoredHistory, Worker};
pub use prepare::Preparation;

use crate::host::{End, Host};
use crate::protocol::bug;

pub enum Runner {
    Model(Box<ModelLoop>),
    Landing(Landing),
    Guest(Box<Guest>),
}

/// However it goes, the engine hears of its end exactly once.
pub async fn run(runner: Runner, host: Host) {
    let work = async {
        match runner {
            Runner::Model(model_loop) => model_loop.run().await,
            Runner::Landing(landing) => landing.run(&host).await,
            Runner::Guest(guest) => Box::pin(guest.run()).await,
        }
    };
    let end = match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(end)) => end,
        Ok(Err(error)) => End::fault(format!("{error:#}")),
        Err(_) => End::fault(bug("a panic in the agent's loop")),
    };
    host.finish(end).await;
}
