//! The event loop: the one part of the screen that touches the terminal and the link.

mod burst;
mod cells;
mod changes;
mod connection;
mod decode;
mod effects;
mod keyboard;
mod terminal;

use std::time::Duration;

use anyhow::{Context as _, Result};
use crossterm::event::Event;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until, timeout_at};

pub use self::connection::Attaching;
use self::connection::{Connection, News};
use self::keyboard::Keyboard;
use self::terminal::Terminal;
use super::context::Exit;
use super::workspace::Workspace;
use super::{text, theme};
use crate::link::{Ticket, Update};
use crate::protocol::{Level, now};

/// The least time between two frames.
const TICK: Duration = Duration::from_millis(16);
/// Streamed text reads as well at half the rate, for half the work.
const STREAM_TICK: Duration = Duration::from_millis(33);
/// How long a screen that is closing waits for the engine to take its last commands.
const LAST_REPLIES: Duration = Duration::from_secs(3);

pub struct Driver<'a> {
    workspace: &'a mut Workspace,
    terminal: Terminal,
    connection: Connection,
    keyboard: Keyboard,
    jobs: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    drawn_at: Instant,
    /// When the next frame is due; absent while nothing changes.
    due: Option<Instant>,
    exit: Option<Exit>,
}

pub async fn drive(workspace: &mut Workspace, first: Option<Attaching>) -> Result<Exit> {
    let mut driver = Driver {
        workspace,
        terminal: Terminal::take().context("cannot use this terminal")?,
        connection: Connection::default(),
        keyboard: Keyboard::new().context("cannot read this terminal")?,
        jobs: FuturesUnordered::new(),
        drawn_at: Instant::now(),
        due: None,
        exit: None,
    };
    if let Some(first) = first {
        driver.connection.attach(first);
    }
    let outcome = driver.run().await;
    driver.wind_down().await;
    outcome
}

impl Driver<'_> {
    async fn run(&mut self) -> Result<Exit> {
        let mut hangup = signal(SignalKind::hangup())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut quit = signal(SignalKind::quit())?;
        let mut continued = signal(SignalKind::from_raw(libc::SIGCONT))?;
        let mut resized = signal(SignalKind::window_change())?;
        let waker = self.workspace.cx.waker();
        self.draw()?;
        terminal::write(theme::BACKGROUND_QUERY)?;
        terminal::end_on_hangup(2 * LAST_REPLIES)?;
        loop {
            self.carry_out_effects()?;
            if let Some(exit) = self.exit {
                return Ok(exit);
            }
            if self.due.is_some_and(|due| due <= Instant::now()) {
                self.draw()?;
                continue;
            }
            let due = self.due;
            let pace = tokio::select! {
                biased;
                _ = hangup.recv() => return Ok(Exit::Leave),
                _ = terminate.recv() => return Ok(Exit::Leave),
                _ = interrupt.recv() => return Ok(Exit::Leave),
                _ = quit.recv() => return Ok(Exit::Leave),
                _ = continued.recv() => self.terminal.take_again().map(|()| TICK)?,
                _ = resized.recv() => {
                    self.terminal.repaint();
                    TICK
                }
                events = self.keyboard.next() => {
                    let Ok(events) = events else { return Ok(Exit::Leave) };
                    self.take_in(events).map(|()| TICK)?
                }
                Some(()) = self.jobs.next() => TICK,
                (news, lost) = self.connection.next() => self.hear(news, lost)?,
                () = waker.notified() => STREAM_TICK,
                () = text::highlighted() => STREAM_TICK,
                () = async { sleep_until(due.unwrap_or_else(Instant::now)).await }, if due.is_some() => TICK,
            };
            self.draw_by(self.drawn_at + pace);
        }
    }

    fn take_in(&mut self, events: Vec<Event>) -> Result<()> {
        for event in events {
            self.workspace.cx.now = now();
            self.workspace.event(event);
            self.carry_out_effects()?;
            if self.exit.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn draw_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    fn draw(&mut self) -> Result<()> {
        (self.drawn_at, self.due) = (Instant::now(), None);
        let workspace = &mut *self.workspace;
        workspace.cx.now = now();
        self.terminal.draw(|buf| workspace.draw(buf))?;
        self.terminal.set_mouse(workspace.cx.mouse)?;
        self.terminal.set_title(workspace.title())?;
        if let Some(next) = workspace.cx.next_frame {
            let wait = Duration::from_millis(next.saturating_sub(workspace.cx.now));
            self.draw_by(self.drawn_at + wait.max(TICK));
        }
        Ok(())
    }

    /// Gives the pace at which the news should reach the screen.
    fn hear(&mut self, news: News, lost: Vec<Ticket>) -> Result<Duration> {
        self.workspace.cx.now = now();
        self.refuse(lost);
        match news {
            News::Update(update) => {
                let streamed = matches!(update, Update::Deltas(_) | Update::Events(_));
                self.workspace.update(update);
                return Ok(if streamed { STREAM_TICK } else { TICK });
            }
            News::Attached => self.workspace.attached(),
            News::NotAttached(error) if !self.workspace.has_been_attached() => return Err(error),
            News::NotAttached(error) => self.workspace.cx.toast(Level::Error, format!("{error:#}")),
            News::Ended => self.workspace.engine_ended(),
        }
        Ok(TICK)
    }

    fn refuse(&mut self, tickets: Vec<Ticket>) {
        for ticket in tickets {
            let refusal = Err("the session's engine did not answer".to_owned());
            self.workspace.update(Update::Reply(ticket, refusal));
        }
    }

    /// A prompt that the engine never took goes back into the draft.
    async fn wind_down(mut self) {
        let deadline = Instant::now() + LAST_REPLIES;
        self.workspace.save_draft();
        while !self.connection.is_settled()
            && let Ok((news, lost)) = timeout_at(deadline, self.connection.next()).await
        {
            _ = self.hear(news, lost);
        }
        let lost = self.connection.abandon();
        self.refuse(lost);
        self.workspace.save_draft();
    }
}
