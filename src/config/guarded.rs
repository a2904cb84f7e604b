//! The places that agents are kept from, which the policy and the sandbox must agree on.

use std::path::PathBuf;

use super::Paths;
use crate::protocol::words;

words! {
    /// What confines commands on this machine.
    Mechanism {
        Bubblewrap = "bubblewrap",
        Landlock = "landlock",
        SandboxExec = "sandbox-exec",
        None = "none",
    }
}

/// Names of files and folders that decide what runs later, outside any sandbox.
pub const PROTECTED: &[&str] = &[".git", ".outrider", ".claude", ".opencode", ".mcp.json"];

/// Where other programs keep secrets, under the home folder.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".password-store",
    ".vault-token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/op",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    "Library/Keychains",
];

impl Paths {
    /// The usual files and folders of credentials, whether they exist or not.
    pub fn credentials(&self) -> impl Iterator<Item = PathBuf> {
        self.home.iter().flat_map(|home| CREDENTIALS.iter().map(move |name| home.join(name)))
    }

    /// All that no confined command may read, and no worktree or snapshot may hold.
    pub fn secrets(&self) -> impl Iterator<Item = PathBuf> {
        [self.config.clone(), self.data.clone(), self.keys()].into_iter().chain(self.credentials())
    }

    /// The user's skills and plugins, whose files any agent may read and run.
    pub fn shared_with_agents(&self) -> impl Iterator<Item = PathBuf> {
        let roots = self
            .home
            .iter()
            .flat_map(|home| [".claude", ".agents"].map(|it| home.join(it)))
            .chain([self.config.clone()]);
        roots.flat_map(|root| ["skills", "plugins"].map(|name| root.join(name)))
    }
}
