//! The command line, as `--help` shows it.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::session::Target;
use crate::config::Flags;
use crate::protocol::{Mode, ReviewPolicy};

const GETTING_STARTED: &str = "\
Getting started:
  outrider demo                      a two-minute tour; needs no key and no network
  outrider                           open the workspace here; it asks for a key or a local server
  outrider -c                        go back to the last session
  outrider run \"Why is CI red?\"      no screen; the answer goes to stdout

In the workspace, ? lists the keys. `outrider doctor` checks the set-up.";

const EXIT_CODES: &str = "Exits with 0 when done, 1 when failed or stopped at a limit, 2 on bad \
usage or settings, 3 when something is held for review, and 130 when interrupted.";

/// A terminal workspace for parallel subagents that you can watch, limit and review
#[derive(Parser)]
#[command(name = "outrider", version, after_help = GETTING_STARTED, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Subcommands>,
    /// The first message to the parent
    pub prompt: Option<String>,
    /// Work in this folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    #[command(flatten)]
    pub session: SessionArgs,
}

#[derive(Subcommand)]
pub enum Subcommands {
    /// Take the tour: a scripted model, real tools, a scratch repository
    Demo,
    /// Do one job with no screen
    #[command(after_help = EXIT_CODES)]
    Run(RunArgs),
    /// List the results that are held, and give verdicts
    Review(super::review::ReviewArgs),
    /// Take the files and the conversation back to before one of your messages
    Rewind(super::rewind::RewindArgs),
    /// List this project's sessions
    Sessions {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Print a whole session
    Export {
        /// Default: the latest
        session: Option<String>,
        #[arg(long, value_enum, default_value = "md")]
        format: Format,
    },
    /// End a live session's work; it can be resumed
    Stop {
        /// Default: the latest live one
        session: Option<String>,
    },
    /// Remove rejected and cancelled work, and old sessions; lists them first
    Gc(super::gc::GcArgs),
    /// List what agents have saved about this project
    Memory {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
        /// Delete this entry
        #[arg(long, value_name = "ID")]
        forget: Option<i64>,
    },
    /// List the agent types
    Agents {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Check agent, skill, hook, pipeline and settings files
    Lint {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
        /// Default: all that this project loads
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Serve subagents to another tool
    #[command(subcommand)]
    Mcp(super::mcp::McpCommand),
    /// Show what is configured and enforced here
    Doctor {
        /// Also send the model one small request with a tool
        #[arg(long)]
        probe: bool,
        /// The model to look at, in place of the configured one
        #[arg(short, long, value_name = "PROVIDER/MODEL")]
        model: Option<String>,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// The page for `man`, which a release's archive holds.
    #[command(hide = true)]
    ManualPage,
    /// A session's engine, which the workspace starts.
    #[command(hide = true)]
    Engine { session: String, flags: String },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Md,
    Json,
}

#[derive(Args)]
pub struct RunArgs {
    /// Read from stdin when absent
    pub prompt: Option<String>,
    /// Print events, one JSON object a line
    #[arg(long)]
    pub json: bool,
    /// Send the prompt straight to a subagent of this type
    #[arg(long, value_name = "TYPE")]
    pub agent: Option<String>,
    /// With --agent: give the prompt to so many subagents, 2 to 8, and take the best result
    #[arg(long, value_name = "N", requires = "agent", value_parser = clap::value_parser!(u32).range(1..=8))]
    pub attempts: Option<u32>,
    /// Likewise, with one attempt for each of these models
    #[arg(long, value_name = "A,B,C", requires = "agent", value_delimiter = ',')]
    pub models: Vec<String>,
    /// Run this pipeline, with the prompt as its input
    #[arg(long, value_name = "NAME_OR_FILE", conflicts_with = "agent")]
    pub pipeline: Option<String>,
    /// With -c: try a halted pipeline's step again, with the prompt as a note
    #[arg(long, conflicts_with_all = ["agent", "pipeline"])]
    pub retry: bool,
    #[command(flatten)]
    pub session: SessionArgs,
}

#[derive(Args, Default, PartialEq)]
pub struct SessionArgs {
    /// The parent's model
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Go on with the latest session
    #[arg(short, long = "continue", conflicts_with = "resume")]
    continue_latest: bool,
    /// Go on with this session, or pick one
    #[arg(short, long, value_name = "SESSION")]
    resume: Option<Option<String>>,
    /// Which results wait for your verdict
    #[arg(long, value_name = "POLICY", ignore_case = true, value_parser = words(ReviewPolicy::ALL, ReviewPolicy::as_str))]
    review: Option<ReviewPolicy>,
    /// A command that every change must pass, in place of `review.checks`; repeatable
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    check: Vec<String>,
    /// What runs without asking
    #[arg(long, value_name = "MODE", ignore_case = true, value_parser = words(Mode::ALL, Mode::as_str))]
    permission_mode: Option<Mode>,
    /// Allow without asking, such as 'Bash(cargo test:*)'; repeatable
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Never allow, such as 'Read(.env)'; repeatable
    #[arg(long, value_name = "RULE")]
    deny: Vec<String>,
    /// Subagents at work at once; the rest queue
    #[arg(long, value_name = "N")]
    max_parallel: Option<u32>,
    /// Pause when the whole session has cost this much
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Trust this project's own settings, hooks and MCP servers, this time
    #[arg(long)]
    trust: bool,
}

fn command(text: &str) -> Result<String, &'static str> {
    Some(text.to_owned()).filter(|it| !it.trim().is_empty()).ok_or("it is empty; give a command")
}

fn words<T>(all: &'static [T], word: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync + std::str::FromStr<Err = String>,
{
    PossibleValuesParser::new(all.iter().map(|&value| word(value)))
        .try_map(|word| word.parse::<T>())
}

impl SessionArgs {
    pub fn flags(&self) -> Flags {
        Flags {
            model: self.model.clone(),
            review: self.review,
            mode: self.permission_mode,
            allow: self.allow.clone(),
            deny: self.deny.clone(),
            parallel: self.max_parallel,
            max_cost_usd: self.max_cost,
            trust: self.trust,
            checks: self.check.clone(),
        }
    }

    pub fn target(&self) -> Target {
        match &self.resume {
            Some(Some(id)) => Target::Id(id.clone()),
            _ if self.continue_latest => Target::Latest,
            _ => Target::New,
        }
    }

    /// `-r` with no session.
    pub fn wants_to_pick(&self) -> bool {
        self.resume == Some(None)
    }
}
