//! `outrider mcp serve`: Outrider's subagents, for an agent in another tool.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::mpsc;

use crate::agent::prompt;
use crate::catalog::{Catalog, Trusted};
use crate::cli::args::SessionArgs;
use crate::cli::session::{self, Target};
use crate::config::{Flags, Paths};
use crate::link::{Link, Ticket, Update};
use crate::mcp::serve::{Served, Server};
use crate::process;
use crate::protocol::{Command, Response};

const LONGEST_MESSAGE: u64 = 32 << 20;
/// Clients cut a server's instructions short.
const TYPES_BYTES: usize = 600;

pub async fn serve(paths: &Paths, args: &SessionArgs) -> Result<()> {
    let (flags, (sender, calls)) = (args.flags(), mpsc::channel(16));
    // A client may clear the environment, but then the sandbox still shows.
    let is_confined = || {
        tempfile::tempfile_in(&paths.data)
            .is_err_and(|it| it.kind() != std::io::ErrorKind::NotFound)
    };
    let server = match Some(sender).filter(|_| !process::is_beneath_outrider() && !is_confined()) {
        None => Server::new("", "", None),
        sender => {
            let types = Catalog::load(paths, Trusted::Nothing).describe_agents(TYPES_BYTES);
            Server::new(&format!("{}\n{types}", prompt::SERVED), "", sender)
        }
    };
    let (mut input, mut answering) =
        (BufReader::new(tokio::io::stdin()), tokio::task::JoinSet::new());
    let listen = async move {
        let mut line = Vec::new();
        while (&mut input).take(LONGEST_MESSAGE).read_until(b'\n', &mut line).await? > 0 {
            let (server, line) = (server.clone(), std::mem::take(&mut line));
            while answering.try_join_next().is_some() {}
            answering.spawn(async move {
                if !line.trim_ascii().is_empty()
                    && let Some(answer) = server.answer(&line).await
                {
                    // The client may have left.
                    _ = writeln!(std::io::stdout(), "{answer}");
                }
            });
        }
        // What needs no waiting is still answered, and the rest is abandoned.
        tokio::task::yield_now().await;
        anyhow::Ok(())
    };
    let (listened, ()) = tokio::join!(listen, forward(paths, &flags, args.target(), calls));
    listened
}

/// There is no session, and no engine, until the first call.
async fn forward(
    paths: &Paths,
    flags: &Flags,
    mut target: Target,
    mut calls: mpsc::Receiver<Served>,
) {
    let (mut link, mut open) = (None::<Link>, HashMap::<Ticket, Served>::new());
    let mut abandoned = FuturesUnordered::new();
    loop {
        let update = async { link.as_mut()?.recv().await.into() };
        tokio::select! {
            served = calls.recv() => {
                let Some(served) = served else { break };
                let attached = match link.take() {
                    Some(attached) => Ok(attached),
                    None => session::attach(paths, flags, &target).await,
                };
                match attached {
                    Ok(attached) => {
                        let ticket = link.insert(attached).send(Command::Serve(served.call.clone()));
                        let token = served.abandoned.clone();
                        abandoned.push(async move { token.cancelled().await; ticket });
                        open.insert(ticket, served);
                    }
                    Err(error) => served.refuse(&format!("Outrider cannot start: {error:#}")),
                }
            }
            Some(ticket) = abandoned.next() => {
                link.iter_mut().filter(|_| open.contains_key(&ticket)).for_each(|it| _ = it.send(Command::Abandon(ticket)))
            }
            Some(update) = update => match update {
                Some(Update::Snapshot(snapshot)) => target = Target::Id(snapshot.state.session),
                Some(Update::Reply(ticket, reply)) if let Some(served) = open.remove(&ticket) => {
                    served.reply(reply.map(|it| if let Response::Text(text) = it { text } else { String::new() }))
                }
                Some(_) => {}
                None => (link, open, abandoned) = Default::default(),
            },
        }
    }
    if let Some(link) = &mut link {
        for ticket in open.into_keys() {
            _ = link.ask(Command::Abandon(ticket)).await;
        }
    }
}
