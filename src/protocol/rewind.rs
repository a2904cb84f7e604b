//! Going back to the state before one of the user's messages.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::*;

/// The state just before one of the user's messages to the parent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// From 1, in the conversation as it stands.
    pub number: usize,
    pub prompt: String,
    pub at: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Point {
    Checkpoint(usize),
    /// The state just before the latest rewind.
    Undo,
}

impl Point {
    pub fn number(self) -> Option<usize> {
        if let Self::Checkpoint(number) = self { Some(number) } else { None }
    }
}

impl std::str::FromStr for Point {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            word if word.eq_ignore_ascii_case("undo") => Ok(Self::Undo),
            word => word.parse().map(Self::Checkpoint).map_err(|_| {
                format!("`{}` is neither a checkpoint's number nor `undo`", first_line(word, 40))
            }),
        }
    }
}

impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Checkpoint(number) => write!(f, "before message {number}"),
            Self::Undo => f.write_str("before the last rewind"),
        }
    }
}

words! {
    /// What a rewind restores.
    #[derive(Default)]
    Restores {
        #[default]
        Both = "both",
        Files = "files",
        Conversation = "conversation",
    }
}

impl Restores {
    pub fn files(self) -> bool {
        self != Self::Conversation
    }

    pub fn conversation(self) -> bool {
        self != Self::Files
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Both => "the files and the conversation",
            Self::Files => "the files",
            Self::Conversation => "the conversation",
        }
    }
}

/// What the user asks for. Its paths start at the working folder, and may name folders.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub to: Point,
    /// An undo restores what its rewind did, whatever this says.
    pub restores: Restores,
    /// These stay as they are.
    pub keep: Vec<PathBuf>,
    /// These lose the user's own edits too.
    pub also: Vec<PathBuf>,
}

impl Rewind {
    pub fn to(to: Point) -> Self {
        Self { to, restores: Restores::Both, keep: Vec::new(), also: Vec::new() }
    }
}

/// What a rewind would do, or has done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RewindPlan {
    pub to: Point,
    pub restores: Restores,
    /// Empty for an undo.
    pub prompt: String,
    pub files: RewindFiles,
    /// Begun after the point, and at work or held.
    pub stopped: Vec<AgentId>,
    /// Their results go back to the inbox.
    pub returned: Vec<AgentId>,
}

/// Each diff leads from the present to the past.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RewindFiles {
    pub restored: Vec<FileDiff>,
    /// The user's own edits, which stay. One that is `contested` overlaps an agent's change, so
    /// that stays too.
    pub own: Vec<FileDiff>,
    /// A sentence for each thing that cannot be restored.
    pub beyond: Vec<String>,
}

/// A rewind, as it is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewound {
    pub point: Point,
    pub restores: Restores,
    /// The conversation goes on from this event.
    pub to: Seq,
    /// The last event before it, to which an undo goes.
    pub from: Seq,
    pub files_restored: usize,
    // These three are the parent's as of `to`.
    pub context_tokens: u64,
    pub told_of_plan_mode: bool,
    pub unknown_agents: Vec<AgentId>,
}

impl Rewound {
    /// The event from which the parent's conversation goes on, unless that was left as it is.
    pub fn jump(&self) -> Option<Seq> {
        self.restores.conversation().then_some(self.to)
    }

    pub fn headline(&self) -> String {
        let files = count(self.files_restored, "file");
        match self.restores {
            Restores::Both => format!("rewound the conversation and {files} to {}", self.point),
            Restores::Files => format!("rewound {files} to {}", self.point),
            Restores::Conversation => format!("rewound the conversation to {}", self.point),
        }
    }
}

/// How a subagent's latest result stands after a rewind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Restored {
    pub verdict: Option<Verdict>,
    /// The event that first gave that verdict.
    pub judged_at: Seq,
    pub undone: bool,
    /// Whether its parent's model waits for it.
    pub expected: bool,
}

/// How far back `/diff` looks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stretch {
    /// Since the user's last message to the parent.
    Turn,
    Session,
}
