//! The hooks that belong to the session, and not to one agent's loop.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::catalog::{Hook, HookEvent};
use crate::hooks::{Decision, Hooks, Occasion};
use crate::protocol::*;

/// Quitting must not take long.
pub const END_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct SessionHooks {
    /// The `SessionStart` hooks that have run.
    pub started: Vec<Hook>,
    /// Taken in turn, so that messages keep their order and none overtakes `SessionStart`.
    pub turn: Arc<Mutex<()>>,
    /// How many hold or wait for `turn`.
    pub in_line: usize,
    /// What `SessionStart` hooks printed, until there is a parent to read it.
    pub context: Vec<String>,
}

/// The session's hooks as they are now, ready to run for one agent.
pub struct Armed {
    pub hooks: Hooks,
    pub cancel: CancellationToken,
}

impl Armed {
    pub fn has(&self, event: HookEvent) -> bool {
        self.hooks.hooks.iter().any(|hook| hook.event == event)
    }

    pub async fn fire(self, occasion: Occasion) -> Decision {
        self.hooks.fire(occasion, &self.cancel).await
    }

    pub fn notify(self, ask: &Ask) -> Option<impl Future<Output = ()> + use<>> {
        let (kind, message) = match ask {
            _ if !self.has(HookEvent::Notification) => return None,
            Ask::Approval(Approval { tool, .. }) => (
                "permission_prompt",
                format!("{} needs your approval for {tool}", self.hooks.host.agent),
            ),
            Ask::Question { question, .. } => ("elicitation_dialog", question.clone()),
            _ => return None,
        };
        Some(async move { _ = self.fire(Occasion::Notification { kind, message }).await })
    }

    pub async fn end(mut self) {
        self.hooks.hooks.iter_mut().for_each(|it| it.timeout = it.timeout.min(END_TIMEOUT));
        self.hooks.fire(Occasion::SessionEnd, &CancellationToken::new()).await;
    }
}
