//! A key that a command prints. It is kept until the server refuses it.

use std::sync::Mutex;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::failure::{Failure, Kind};
use super::throttle::lock;
use crate::config::is_key;
use crate::process::{End, Run, plain};
use crate::protocol::first_line;

/// It may wait for a password manager to be unlocked.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct FetchedKey {
    key: Mutex<Option<String>>,
    /// Many agents that lack a key run the command once.
    turn: tokio::sync::Mutex<()>,
}

impl FetchedKey {
    pub fn current(&self) -> Option<String> {
        lock(&self.key).clone()
    }

    /// Unless another request has replaced it already.
    pub fn forget(&self, refused: Option<&str>) {
        lock(&self.key).take_if(|key| Some(key.as_str()) == refused);
    }

    pub async fn get(&self, command: &str) -> Result<String, Failure> {
        let _turn = self.turn.lock().await;
        if let Some(key) = self.current() {
            return Ok(key);
        }
        // Not in the project, whose files an agent may have written.
        let run = Run { timeout: PATIENCE, separate_stderr: true, ..Run::shell(command, "/") };
        let failed = |cause: String| Failure::new(Kind::KeyCommand, cause);
        let outcome =
            run.run(&CancellationToken::new(), drop).await.map_err(|it| failed(it.to_string()))?;
        let (printed, said) =
            (outcome.stdout.text(), first_line(&plain(&outcome.stderr.text()), 200));
        // A password manager may print notes below it.
        let key = printed.trim().lines().next().unwrap_or_default().trim();
        match outcome.end {
            End::Exited(0) if is_key(key) => Ok(lock(&self.key).insert(key.to_owned()).clone()),
            End::Exited(0) => Err(failed("it printed no key".into())),
            End::Exited(code) => Err(failed(format!("it exited with {code}: {said}"))),
            _ => Err(failed(format!("it did not finish in {} s", PATIENCE.as_secs()))),
        }
    }
}
