//! The full-screen workspace. It knows the engine only through a [`Link`](crate::link::Link).
//!
//! `driver` runs the loop and does the I/O. `workspace` holds the panes, the composer and a stack
//! of layers, and routes keys to them by the `keymap`.

mod checks;
mod commit;
mod compare;
mod composer;
mod context;
mod driver;
mod effect;
mod facts;
mod field;
mod frame;
mod fuzzy;
mod inbox;
mod keymap;
mod launcher;
mod layer;
mod overlay;
mod panes;
mod review;
mod rewind;
mod roster;
mod standing;
mod stats;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod transcript;
mod viewport;
mod workspace;

use std::rc::Rc;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

pub use self::context::Exit;
pub use self::driver::Attaching;
pub use self::text::ago;
use self::workspace::Workspace;
use crate::config::{Paths, Settings};
use crate::protocol::SessionInfo;
use crate::state::State;

/// What the screen needs from beyond its link.
pub trait Services {
    /// To the session of this id, or to a new one.
    fn attach(&self, session: Option<String>) -> Attaching;

    /// This project's, the latest first.
    fn sessions(&self) -> LocalBoxFuture<'static, Vec<SessionInfo>>;

    /// The models that the Chat Completions server at this address offers.
    fn models(&self, base_url: String) -> LocalBoxFuture<'static, Result<Vec<String>, String>>;

    fn settings(&self) -> Result<Settings>;

    /// Its session is thrown away when the screen closes.
    fn is_demo(&self) -> bool {
        false
    }

    /// In the demo, the first prompt, for the user to send.
    fn opening(&self) -> Option<&'static str> {
        None
    }

    /// In the demo, what the user should try next.
    fn tour(&self, _state: &State) -> Option<String> {
        None
    }
}

/// What is wrong with the theme and the key bindings that these settings name.
pub fn problems(paths: &Paths, settings: &Settings) -> Vec<String> {
    let theme = theme::Themes::new(&paths.config).load(settings.theme.as_deref().unwrap_or("auto"));
    let (_, mut problems) = keymap::Keymap::with(&settings.keys);
    problems.extend(theme.err().map(|error| format!("{error:#}")));
    problems
}

/// Without a `first` session, the user picks one. Gives the session's state as last seen.
pub async fn run(
    paths: Paths,
    services: Rc<dyn Services>,
    first: Option<Attaching>,
    prompt: Option<String>,
) -> Result<(Exit, State)> {
    let settings = services.settings()?;
    let mut workspace = Workspace::new(context::Context::new(paths, services), &settings);
    workspace.start(first.is_none(), prompt);
    let exit = driver::drive(&mut workspace, first).await?;
    Ok((exit, workspace.cx.state))
}
