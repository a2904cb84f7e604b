//! What every view can see, and what it can ask for. Views do no I/O: they leave [`Effect`]s.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use ratatui::layout::Position;
use tokio::sync::Notify;

use super::Services;
pub use super::effect::{Ask, Effect, Exit};
use super::keymap::{Action, Keymap};
use super::launcher::Launcher;
use super::layer::{Layer, Reply};
use super::overlay::Prompt;
use super::review::Drafts;
use super::standing::Heard;
use super::theme::{Theme, Themes, glyph};
use crate::config::Paths;
use crate::link::Ticket;
use crate::protocol::{Command, Level, Listing, Millis, Response, count, now};
use crate::state::{Live, State};

pub struct Context {
    pub state: State,
    pub live: Live,
    pub theme: Theme,
    pub keymap: Keymap,
    pub paths: Paths,
    /// The time of this frame.
    pub now: Millis,
    /// Where the terminal's cursor goes in this frame; hidden when absent.
    pub cursor: Option<Position>,
    /// The agent types and models, as the engine last listed them.
    pub(super) listing: Listing,
    pub(super) themes: Themes,
    /// As the user chose it, so possibly `auto`.
    pub(super) theme_name: String,
    pub(super) mouse: bool,
    /// The halted pipelines that the user does not want to be reminded of.
    pub(super) set_aside: BTreeSet<usize>,
    pub(super) heard: Heard,
    pub(super) services: Rc<dyn Services>,
    /// The launcher, if it was closed without launching.
    pub(super) unlaunched: Option<Launcher>,
    pub(super) drafts: Drafts,
    /// What the user wrote for a commit that was not made.
    pub(super) commit_message: String,
    /// Stays until the next key.
    pub(super) toast: Option<(Level, String)>,
    /// When the frame being drawn goes out of date by itself.
    pub(super) next_frame: Option<Millis>,
    pub(super) asks: VecDeque<Ask>,
    pub(super) effects: VecDeque<Effect>,
    pub(super) sequels: BTreeMap<Ticket, Sequel<Reply>>,
    waker: Arc<Notify>,
    last_ticket: Ticket,
}

/// What is to happen once an answer is there.
pub type Sequel<T> = Box<dyn FnOnce(T, &mut Context)>;

/// The result of work that goes on beside the screen.
pub struct Job<T>(Rc<Cell<Option<T>>>);

impl<T> Job<T> {
    /// Gives the result once, when it is there.
    pub fn take(&self) -> Option<T> {
        self.0.take()
    }
}

impl Context {
    pub fn new(paths: Paths, services: Rc<dyn Services>) -> Self {
        Self {
            state: State::default(),
            live: Live::default(),
            theme: Theme::default(),
            keymap: Keymap::default(),
            listing: Listing::default(),
            themes: Themes::new(&paths.config),
            theme_name: String::new(),
            mouse: true,
            set_aside: BTreeSet::new(),
            heard: Heard::new(),
            services,
            unlaunched: None,
            drafts: Drafts::new(),
            commit_message: String::new(),
            paths,
            now: now(),
            cursor: None,
            toast: None,
            next_frame: None,
            asks: VecDeque::new(),
            effects: VecDeque::new(),
            sequels: BTreeMap::new(),
            waker: Arc::default(),
            last_ticket: 0,
        }
    }

    /// A refusal, or anything else that the engine has to say, is shown to the user.
    pub fn send(&mut self, command: Command) {
        self.request_then(command, |reply, cx| cx.show(reply));
    }

    pub fn show(&mut self, reply: Reply) {
        match reply {
            Ok(Response::Text(text)) => self.toast(Level::Info, text),
            Ok(_) => {}
            Err(refusal) => self.toast(Level::Error, refusal),
        }
    }

    pub fn request_then(
        &mut self,
        command: Command,
        sequel: impl FnOnce(Reply, &mut Self) + 'static,
    ) {
        let ticket = self.request(command);
        self.then(ticket, sequel);
    }

    /// The reply to this ticket goes to `sequel`, and not to the layers.
    pub fn then(&mut self, ticket: Ticket, sequel: impl FnOnce(Reply, &mut Self) + 'static) {
        self.sequels.insert(ticket, Box::new(sequel));
    }

    /// Asks for the agent types and models again, since their files may have changed.
    pub fn list_then(&mut self, sequel: impl FnOnce(&mut Self) + 'static) {
        self.request_then(Command::Catalog, |reply, cx| {
            if let Ok(Response::Catalog(listing)) = reply {
                cx.listing = listing;
                cx.asks.push_back(Ask::Complete);
            }
            sequel(cx);
        });
    }

    /// The reply comes to [`Layer::reply`].
    pub fn request(&mut self, command: Command) -> Ticket {
        let ticket = self.ticket();
        self.effects.push_back(Effect::Send(ticket, command));
        ticket
    }

    pub fn open(&mut self, layer: impl Layer + 'static) {
        self.asks.push_back(Ask::Open(Box::new(layer)));
    }

    pub fn run(&mut self, action: Action, arguments: impl ToString) {
        self.asks.push_back(Ask::Run(action, arguments.to_string()));
    }

    pub fn toast(&mut self, level: Level, text: impl Into<String>) {
        self.toast = Some((level, text.into()));
    }

    pub fn copy(&mut self, text: impl Into<String>) {
        let text = text.into();
        self.toast(Level::Info, format!("Copied {}.", count(text.lines().count(), "line")));
        self.effects.push_back(Effect::Copy(text));
    }

    pub fn edit_file(&mut self, path: impl Into<PathBuf>, line: Option<u32>) {
        self.effects.push_back(Effect::EditFile(path.into(), line));
    }

    /// Opens the user's editor. What it saves is the reply, as `Response::Text`.
    pub fn edit_text(&mut self, text: impl Into<String>) -> Ticket {
        let ticket = self.ticket();
        self.effects.push_back(Effect::EditText(ticket, text.into()));
        ticket
    }

    /// Opens a text box. What the user enters is the reply, as `Response::Text`; Esc gives none.
    pub fn ask_text(&mut self, title: impl Into<String>, initial: impl Into<String>) -> Ticket {
        let ticket = self.ticket();
        self.open(Prompt::text(title, &initial.into(), Self::answering(ticket)));
        ticket
    }

    /// A sequel that makes a text the reply to this ticket.
    pub fn answering(ticket: Ticket) -> impl Fn(String, &mut Self) {
        move |text, cx| cx.asks.push_back(Ask::Reply(ticket, Ok(Response::Text(text))))
    }

    /// If it cannot be loaded, the theme stays as it is.
    pub(super) fn set_theme(&mut self, name: &str) -> Result<(), String> {
        self.theme = self.themes.load(name).map_err(|error| format!("{error:#}"))?;
        self.theme_name = name.to_owned();
        Ok(())
    }

    /// The id of the session on screen, once there is one.
    pub(super) fn session(&self) -> Option<String> {
        Some(self.state.session.clone()).filter(|id| !id.is_empty())
    }

    pub(super) fn effect(&mut self, effect: Effect) {
        self.effects.push_back(effect);
    }

    pub fn open_shell(&mut self, review: &crate::protocol::Review) {
        self.effects.push_back(Effect::Shell(review.worktree.clone()));
    }

    /// A frame follows when the work is done.
    pub fn spawn<T: 'static>(&mut self, work: impl Future<Output = T> + 'static) -> Job<T> {
        let result = Rc::new(Cell::new(None));
        let job = Job(result.clone());
        self.effects
            .push_back(Effect::Spawn(Box::pin(async move { result.set(Some(work.await)) })));
        job
    }

    /// Call it while drawing a spinner or a running clock.
    pub fn animate(&mut self) {
        self.redraw_at((self.now / glyph::SPIN_MS + 1) * glyph::SPIN_MS);
    }

    pub fn redraw_at(&mut self, time: Millis) {
        self.next_frame = Some(self.next_frame.map_or(time, |earlier| earlier.min(time)));
    }

    /// `notify_one` on it, from any thread, brings a new frame.
    pub fn waker(&self) -> Arc<Notify> {
        self.waker.clone()
    }

    pub(super) fn ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        self.last_ticket
    }
}
