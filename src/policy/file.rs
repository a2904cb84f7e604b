//! Reading and writing files.

use std::path::{Component, Path, PathBuf};

use super::pattern::Glob;
use super::rule::{Kind, Rule, Subject};
use super::{APPROVED, Decision, Standing, Target, UNASKED, ask};
use crate::config::PROTECTED;
use crate::protocol::{Access, Mode};

/// What the user writes in Outrider's config folder. All else there is Outrider's own.
const USERS_FILES: &[&str] = &[
    "config.toml",
    "hooks.json",
    "mcp.json",
    "agents",
    "skills",
    "plugins",
    "pipelines",
    "themes",
];

const PRIVATE: &str = "Outrider's keys and saved sessions are closed to agents.";

/// Whether a path, relative to the working folder, matches a glob in each of the lists.
pub fn in_scope(scopes: &[Vec<String>], path: &Path) -> bool {
    let covers = |glob: &String| {
        let glob = glob.trim().trim_start_matches("./");
        // A name such as `[id].tsx` is more often meant as it stands than as a glob.
        let fits = path.starts_with(glob) || Glob::new(glob).is_ok_and(|glob| glob.covers(path));
        fits && !glob.is_empty() && glob.starts_with("..") == path.starts_with("..")
    };
    scopes.iter().all(|globs| globs.iter().any(covers))
}

impl Standing {
    /// Whether a search that comes across this absolute path must leave it out.
    pub fn hides(&self, path: &Path) -> bool {
        let path = self.in_checkout(path);
        let mut patterns =
            self.rules.deny.iter().chain(&self.rules.ask).filter_map(Rule::unreadable);
        patterns.any(|pattern| pattern.matches(&path, &self.paths, true))
            || self.is_private(&path) && !self.is_temporary(&path)
            || self.is_credential(&path)
    }

    /// The places in the checkout and beyond that `Read` deny rules name without a wildcard.
    pub fn unreadable(&self) -> Vec<PathBuf> {
        let patterns = self.rules.deny.iter().filter_map(Rule::unreadable);
        patterns.flat_map(|pattern| pattern.places(&self.paths, &self.rules.folders)).collect()
    }

    /// Whether it is in the project, or in a folder that the user has added.
    fn is_workable(&self, path: &Path) -> bool {
        path.starts_with(&self.paths.project) || self.added_folder(path).is_some()
    }

    fn added_folder(&self, path: &Path) -> Option<&PathBuf> {
        let mut folders = self.rules.folders.iter();
        folders.find(|it| path.starts_with(it) && !path.starts_with(&self.paths.project))
    }

    pub(super) fn read(&self, target: &Target, approved: bool) -> Decision {
        let [named, real] = self.both_paths(target);
        let is_shared = |it: PathBuf| real.starts_with(&it) || named.starts_with(&it);
        if self.is_temporary(&real) {
            UNASKED
        } else if self.is_private(&real) {
            Decision::Deny(PRIVATE.into())
        } else if approved {
            APPROVED
        } else if self.is_credential(&real) {
            ask("It may hold credentials.", [])
        } else if self.is_workable(&real) || self.paths.shared_with_agents().any(is_shared) {
            UNASKED
        } else {
            ask("It is outside the project.", rules_for("Read", [named, real]))
        }
    }

    pub(super) fn write(&self, target: &Target, allow: &[&Rule], subject: &Subject) -> Decision {
        if let Some(reason) = self.why_not_write(target) {
            return Decision::Deny(reason);
        }
        if self.worktree.is_some() {
            return UNASKED;
        }
        let Target { named, real } = target;
        let protected = self.protected_name(real).or_else(|| self.protected_name(named));
        let mut rules = allow.iter().filter(|rule| rule.covers(subject));
        let is_inside = self.is_workable(real);
        let by_rule = rules.any(|rule| match protected {
            Some(name) => rule.mentions(name),
            None => is_inside || matches!(rule.kind, Kind::Edit(Some(_))),
        });
        if by_rule || self.mode() == Mode::Bypass {
            APPROVED
        } else if protected.is_some() {
            ask("This file is protected: it can change what runs later, or with what rights.", [])
        } else if !is_inside {
            ask("It is outside the project.", rules_for("Edit", [named.clone(), real.clone()]))
        } else if self.mode() == Mode::AcceptEdits {
            UNASKED
        } else if let Some(folder) = self.added_folder(real) {
            let all = rules_for("Edit", [folder.clone(), folder.clone()]);
            ask("It changes a file in a folder that you added.", all)
        } else {
            ask("It changes a file of the project.", ["Edit(/**)".to_owned()])
        }
    }

    /// What no approval can lift.
    fn why_not_write(&self, target: &Target) -> Option<String> {
        let [_, real] = self.both_paths(target);
        let scopes = &self.grant.write_scopes;
        let in_worktree = |root: &PathBuf| {
            target.real.starts_with(root) && !target.real.starts_with(root.join(".git"))
        };
        if self.grant.access != Access::Write {
            Some("You may not change files. Report the change that you would make.".into())
        } else if self.mode() == Mode::Plan {
            Some("Plan mode is on, so nothing may be written. Finish the plan instead.".into())
        } else if self.worktree.as_ref().is_some_and(|root| !in_worktree(root)) {
            Some("You may write only inside your worktree, and not in its `.git`.".into())
        } else if self.is_private(&real) {
            Some(PRIVATE.into())
        } else if !in_scope(scopes, &relative(&real, &self.paths.cwd)) {
            let lists: Vec<_> = scopes.iter().map(|globs| globs.join(", ")).collect();
            let scope = lists.join(", within ");
            Some(format!(
                "It is outside your write scope ({scope}). Stop as blocked if you need it."
            ))
        } else {
            None
        }
    }

    pub(super) fn both_paths(&self, target: &Target) -> [PathBuf; 2] {
        [&target.named, &target.real].map(|path| self.in_checkout(path))
    }

    /// The file that a word of a command would name.
    pub(super) fn path_of_word(&self, word: &str, folder: Option<&Path>) -> PathBuf {
        let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|it| word.strip_prefix(it));
        let path = match (in_home, &self.paths.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => folder.unwrap_or(&self.paths.cwd).join(word),
        };
        let mut folded = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = folded.pop(),
                part => folded.push(part),
            }
        }
        self.in_checkout(&folded)
    }

    /// Rules and scopes speak of the checkout, and hold for the same files in a worktree.
    pub fn in_checkout(&self, path: &Path) -> PathBuf {
        let inside = self.worktree.as_ref().and_then(|root| path.strip_prefix(root).ok());
        inside.map_or_else(|| path.to_owned(), |inside| self.paths.project.join(inside))
    }

    /// Whether it is in a folder of Outrider's, and not in a project that lies within that.
    fn is_in_own(&self, folder: &Path, path: &Path) -> bool {
        let project = &self.paths.project;
        path.starts_with(folder) && !(path.starts_with(project) && project.starts_with(folder))
    }

    pub(super) fn is_temporary(&self, path: &Path) -> bool {
        self.temp.as_ref().is_some_and(|temp| path.starts_with(temp))
    }

    fn is_private(&self, path: &Path) -> bool {
        let config = &self.paths.config;
        *path == self.paths.keys()
            || (self.is_in_own(config, path) || self.is_in_own(&self.paths.data, path))
                && !USERS_FILES.iter().any(|name| path.starts_with(config.join(name)))
    }

    fn is_credential(&self, path: &Path) -> bool {
        // Searches ask this of every file, so most are ruled out by one comparison.
        let in_home = self.paths.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        in_home
            .and_then(Path::to_str)
            .is_some_and(|it| it.starts_with('.') || it.starts_with("Library"))
            && self.paths.credentials().any(|place| self.is_in_own(&place, path))
    }

    /// The name that a rule must spell out to allow a write there.
    fn protected_name(&self, path: &Path) -> Option<&str> {
        if self.is_in_own(&self.paths.config, path) {
            return self.paths.config.file_name()?.to_str();
        }
        let path = path.strip_prefix(&self.paths.project).unwrap_or(path);
        PROTECTED.iter().copied().find(|name| path.iter().any(|it| it.eq_ignore_ascii_case(name)))
    }
}

/// The one rule that allows both of a target's paths, if they are the same.
fn rules_for(tool: &str, [named, real]: [PathBuf; 2]) -> Option<String> {
    (named == real).then(|| format!("{tool}(/{})", globset::escape(&real.to_string_lossy())))
}

fn relative(path: &Path, folder: &Path) -> PathBuf {
    let mut steps = folder.ancestors().enumerate();
    let found = steps.find_map(|(up, above)| Some((up, path.strip_prefix(above).ok()?)));
    found.map_or_else(|| path.to_owned(), |(up, rest)| Path::new(&"../".repeat(up)).join(rest))
}
