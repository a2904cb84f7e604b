//! Does what the views asked for.

use std::io::{self, Write};

use anyhow::Result;

use super::{Driver, TICK, terminal};
use crate::link::Update;
use crate::protocol::{Level, Response};
use crate::tui::context::Effect;
use crate::workplace::{Repository, View};
use crate::{config, process};

impl Driver<'_> {
    pub(super) fn carry_out_effects(&mut self) -> Result<()> {
        // Drawing too may ask for something, and one effect may bring another.
        while let Some(effect) = self.workspace.next_effect() {
            self.carry_out(effect)?;
        }
        Ok(())
    }

    fn carry_out(&mut self, effect: Effect) -> Result<()> {
        let cx = &mut self.workspace.cx;
        match effect {
            Effect::Send(ticket, command) => {
                if self.connection.is_absent() {
                    self.connection.attach(cx.services.attach(cx.session()));
                }
                self.connection.send(ticket, command);
            }
            Effect::Attach(session) => self.connection.attach(cx.services.attach(session)),
            Effect::Spawn(job) => self.jobs.push(job),
            Effect::Copy(text) => terminal::copy(&text)?,
            Effect::Notify(message) => terminal::notify(&message)?,
            Effect::Exit(exit) => self.exit = Some(exit),
            Effect::EditFile(path, line) => {
                _ = self.lend(|| Ok(process::edit_file(&path, line)?))?
            }
            Effect::Shell(worktree) => {
                let paths = config::Paths { cwd: cx.state.folder.clone(), ..cx.paths.clone() };
                self.lend(|| {
                    writeln!(io::stdout(), "A shell with the result's changes; `exit` goes back.")?;
                    View::open_shell(&paths, worktree.as_deref())
                })?;
            }
            Effect::EditText(ticket, text) => {
                if let Some(text) = self.lend(|| edit(&text))? {
                    self.workspace.update(Update::Reply(ticket, Ok(Response::Text(text))));
                }
            }
            Effect::Commit(ticket, files, message) => {
                let paths = cx.paths.clone();
                let commit =
                    || Repository::open(&paths, &Default::default())?.commit(&files, &message);
                let reply = self.lend(|| Ok(commit().map_err(|error| format!("{error:#}"))))?;
                let reply = reply.unwrap_or(Err(String::new())).map(Response::Text);
                self.workspace.update(Update::Reply(ticket, reply));
            }
            // SAFETY: `raise` takes no pointers. It returns when the shell continues us.
            Effect::Suspend => _ = self.lend(|| Ok(unsafe { libc::raise(libc::SIGTSTP) }))?,
        }
        Ok(())
    }

    /// Blocks while another program has the terminal. The engine goes on meanwhile, and sends a new
    /// snapshot if we fall behind.
    fn lend<T>(&mut self, borrower: impl FnOnce() -> Result<T>) -> io::Result<Option<T>> {
        self.workspace.save_draft();
        let outcome = self.terminal.lend(borrower)?;
        self.draw_by(self.drawn_at + TICK);
        Ok(outcome
            .map_err(|error| self.workspace.cx.toast(Level::Error, format!("{error:#}")))
            .ok())
    }
}

fn edit(text: &str) -> Result<String> {
    let mut file = tempfile::Builder::new().prefix("outrider-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    let status = process::edit_file(file.path(), None)?;
    anyhow::ensure!(status.success(), "the editor ended with {status}, so nothing was changed");
    Ok(config::read_text(file.path())?.trim_end().to_owned())
}
