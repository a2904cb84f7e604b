//! `outrider mcp`: the user's servers, and Outrider as one.

mod serve;

use std::io::Write;

use anyhow::{Context, Result, anyhow, bail};
use clap::Subcommand;
use tokio_util::sync::CancellationToken;

use super::args::SessionArgs;
use crate::catalog::{Catalog, McpServer, OAuthClient, Transport, Trusted};
use crate::config::Paths;
use crate::mcp::{Tokens, fill};
use crate::process::Run;
use crate::protocol::printable;

#[derive(Subcommand)]
pub enum McpCommand {
    /// Offer subagents to another agent, on stdio; `outrider -c` shows them and takes the verdicts
    Serve(SessionArgs),
    /// List the MCP servers, each with the file that it is from
    List,
    /// Sign in to a server, in the browser
    Login { server: String },
    /// Forget a server's sign-in
    Logout { server: String },
}

pub async fn run(paths: &Paths, command: McpCommand) -> Result<()> {
    let said = match command {
        McpCommand::Serve(args) => return serve::serve(paths, &args).await,
        McpCommand::List => list(paths),
        McpCommand::Login { server } => {
            let (url, client) = address(paths, &server)?;
            Tokens::of(paths, &url)
                .sign_in(&url, &client, open_browser)
                .await
                .with_context(|| format!("cannot sign in to {server}"))?;
            format!("Signed in to {server}. In an open session, /mcp connects again.\n")
        }
        McpCommand::Logout { server } => {
            Tokens::of(paths, &address(paths, &server)?.0)
                .remove()
                .with_context(|| format!("there is no sign-in to {server} to forget"))?;
            format!("Signed out of {server}.\n")
        }
    };
    Ok(write!(std::io::stdout(), "{}", printable(&said))?)
}

/// It starts none.
fn list(paths: &Paths) -> String {
    let in_use = Catalog::load(paths, crate::catalog::remembered_trust(paths)).mcp_servers;
    let line = |server: &McpServer| {
        let is_signed_in =
            |url| fill(server, paths, url).is_ok_and(|url| Tokens::of(paths, &url).exist());
        let state = match &server.transport {
            _ if !in_use.contains(server) && server.source.in_project => {
                "; off until you trust the project"
            }
            _ if !in_use.contains(server) => "; off without your yes in the workspace",
            Transport::Http { url, .. } if is_signed_in(url) => "; signed in",
            _ => "",
        };
        format!("{}\n  from {}{state}\n", server.describe(), server.source)
    };
    match Catalog::load(paths, Trusted::Everything).mcp_servers.iter().map(line).collect::<String>()
    {
        lines if lines.is_empty() => "No MCP server is set up; declare one in .mcp.json.\n".into(),
        lines => lines,
    }
}

/// Of a server that is in use, since an untrusted one could put a key into its address.
fn address(paths: &Paths, name: &str) -> Result<(String, OAuthClient)> {
    let servers = Catalog::load(paths, crate::catalog::remembered_trust(paths)).mcp_servers;
    let server = servers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    let server = server.with_context(|| {
        format!("no MCP server `{name}` is in use; `outrider mcp list` shows them")
    })?;
    let Transport::Http { url, oauth, .. } = &server.transport else {
        bail!("{name} is a program, and needs no sign-in")
    };
    Ok((fill(server, paths, url).map_err(|cause| anyhow!(cause))?, oauth.clone()))
}

fn open_browser(url: &str) {
    eprintln!("Sign in at this address, if no browser opens:\n{}", printable(url));
    let browser = std::env::var("BROWSER").unwrap_or_else(|_| crate::system::OPENER.to_owned());
    // The server chose it, and an opener would also start a program for another scheme.
    if url.starts_with("http") {
        let run = Run::program(browser.split_whitespace().chain([url]), "/");
        tokio::spawn(async move { run.run(&CancellationToken::new(), drop).await });
    }
}
