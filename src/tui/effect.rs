//! What a view leaves in its context for others to do.

use std::path::PathBuf;

use futures_util::future::LocalBoxFuture;

use super::keymap::Action;
use super::layer::{Layer, Reply};
use crate::link::Ticket;
use crate::protocol::{AgentId, Command, CommitFile};

/// For the workspace to do.
pub enum Ask {
    Open(Box<dyn Layer>),
    /// As a slash command with these arguments would.
    Run(Action, String),
    /// An answer of the user's, which goes the way of the engine's replies.
    Reply(Ticket, Reply),
    /// Goes to the composer, and puts this text before whatever is there.
    Compose(String),
    /// Gives the composer back a line for this agent that was refused.
    Restore(AgentId, String),
    /// Completes anew, since there is more to complete from.
    Complete,
    /// Replaces the composer's text.
    Rewrite(String),
    /// Sends a line that starts with `@`, now that the agent types are known.
    Submit(String),
}

/// For the event loop to do.
pub enum Effect {
    Send(Ticket, Command),
    /// Goes over to this session, or to a new one.
    Attach(Option<String>),
    Spawn(LocalBoxFuture<'static, ()>),
    Copy(String),
    EditFile(PathBuf, Option<u32>),
    EditText(Ticket, String),
    Shell(Option<PathBuf>),
    /// With its message. The reply describes the commit, or has what git printed.
    Commit(Ticket, Vec<CommitFile>, String),
    Notify(String),
    Suspend,
    Exit(Exit),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// Whatever is at work goes on.
    Leave,
    /// The engine has been told to stop.
    Stop,
    /// The user wants the demo instead.
    Demo,
}
