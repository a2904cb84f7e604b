//! Commands that keep running: servers, watchers and long builds.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// `p1`, `p2`, …, in the order in which they were started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ProcessId(u32);

impl ProcessId {
    pub fn at(index: usize) -> Self {
        Self(index as u32 + 1)
    }

    pub fn index(self) -> usize {
        self.0 as usize - 1
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}", self.0)
    }
}

impl FromStr for ProcessId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().strip_prefix(['p', 'P']).and_then(|it| it.parse().ok());
        let id = number.filter(|&number| number > 0).map(Self);
        id.ok_or_else(|| format!("`{text}` is not a process's id; those look like `p1`"))
    }
}

impl From<ProcessId> for String {
    fn from(id: ProcessId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ProcessId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessChange {
    /// The user's own is recorded under `main`. One that is `private` has a network of its own.
    Started {
        command: String,
        by_user: bool,
        private: bool,
    },
    /// All the TCP ports on which it listens now.
    Listening(Vec<u16>),
    /// The user reaches its `port` at this one of their machine.
    Opened {
        port: u16,
        at: u16,
    },
    Ended(ProcessEnd),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessEnd {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    ByAgent,
    ByUser,
    /// Its agent had a verdict, or was cancelled.
    WithAgent,
    WithEngine,
    Rewound,
}

impl ProcessEnd {
    /// Absent if it was stopped.
    pub fn exit_code(self) -> Option<i32> {
        match self {
            Self::Exited(code) => Some(code),
            Self::Signalled(signal) => Some(128 + signal),
            _ => None,
        }
    }
}

/// Follows the process's name.
impl fmt::Display for ProcessEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => f.write_str("timed out, and was ended"),
            Self::ByAgent => f.write_str("was stopped"),
            Self::ByUser => f.write_str("was stopped by the user"),
            Self::WithAgent => f.write_str("ended with its agent's run"),
            Self::WithEngine => f.write_str("ended when the session was closed"),
            Self::Rewound => f.write_str("was stopped by a rewind"),
        }
    }
}

/// A stretch of what a process has printed, colours and all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Printed {
    /// How many of the bytes that were asked for are missing before it.
    pub skipped: u64,
    pub text: String,
    /// The offset from which to read on.
    pub next: u64,
}

/// The command without its last `&`, if that would put it in the shell's background.
pub fn without_ampersand(command: &str) -> Option<&str> {
    let before = command.trim_end().strip_suffix('&')?;
    let is_operator = !before.ends_with(['&', '\\', '|', '>', '<']);
    Some(before.trim()).filter(|before| is_operator && !before.is_empty())
}

/// Whether it may start something in the shell's background.
pub fn has_ampersand(command: &str) -> bool {
    ["&&", ">&", "&>", "|&"]
        .iter()
        .fold(command.to_owned(), |it, other| it.replace(other, ""))
        .contains('&')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_last_ampersand_means_the_background() {
        for command in ["vite &", "vite&", " vite & \n"] {
            assert_eq!(without_ampersand(command), Some("vite"));
        }
        assert_eq!(without_ampersand("a & b 2>&1 &"), Some("a & b 2>&1"));
        for command in ["vite", "a &&", r"echo \&", "echo '&'", "a |&", "a & b", "&"] {
            assert_eq!(without_ampersand(command), None, "{command}");
        }
    }
}
