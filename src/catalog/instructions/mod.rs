//! Instruction files: the user's, the project's, their rules and what they import.

mod reader;

use std::path::{Path, PathBuf};

use globset::GlobMatcher;

use super::disk::Disk;
use super::{Catalog, Finding};
use crate::config::Paths;
use reader::Reader;

/// Of those that every agent gets, and again of those that it gets at one step.
const MAX_BYTES: usize = 64 * 1024;
/// Of each list, the first file that has text counts.
const SHARED: &[&str] = &["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"];
const OF_CLAUDE: [&str; 2] = [".claude/CLAUDE.md", "CLAUDE.local.md"];
const RULES: &str = ".claude/rules";

#[derive(Debug, Clone)]
pub struct Instruction {
    pub path: PathBuf,
    /// As a model and the user read its path.
    pub name: String,
    pub text: String,
    /// A rule's `paths`, from this folder. It is then sent only to an agent that works there.
    only_for: Option<(PathBuf, Vec<GlobMatcher>)>,
}

impl Instruction {
    pub fn is_for_all(&self) -> bool {
        self.only_for.is_none()
    }

    fn is_about(&self, file: &Path) -> bool {
        let Some((folder, globs)) = &self.only_for else { return false };
        file.strip_prefix(folder)
            .is_ok_and(|it| it.ancestors().any(|part| globs.iter().any(|glob| glob.is_match(part))))
    }

    pub fn joined<'a>(all: impl IntoIterator<Item = &'a Self>) -> String {
        all.into_iter()
            .map(|it| format!("From {}:\n{}", it.name, it.text))
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

impl Catalog {
    pub(super) fn read_instructions(&mut self, paths: &Paths) {
        let mut reader = Reader::new(paths, &mut self.disk, self.trusted);
        let in_home = |name: &str| paths.home.as_ref().map(|home| home.join(name));
        let own =
            [".claude/CLAUDE.md", ".codex/AGENTS.override.md", ".codex/AGENTS.md"].map(in_home);
        reader.first_of(
            [paths.config.join("AGENTS.md")].into_iter().chain(own.into_iter().flatten()),
            false,
        );
        in_home(RULES).into_iter().for_each(|rules| reader.rules(&rules, &paths.project, false));
        let folders: Vec<_> =
            paths.cwd.ancestors().take_while(|it| it.starts_with(&paths.project)).collect();
        for folder in folders.into_iter().rev() {
            reader.folder(folder, true);
        }
        paths.project.ancestors().skip(1).for_each(|folder| reader.name_those_above(folder));
        let (read, mut findings, mut trust_items) = reader.finish();
        self.instructions = read;
        self.findings.append(&mut findings);
        self.trust_items.append(&mut trust_items);
    }

    /// What every agent gets in its system prompt.
    pub fn shared_instructions(&self) -> String {
        Instruction::joined(self.instructions.iter().filter(|it| it.is_for_all()))
    }

    /// Whether work on this file of the checkout can call for more. It does not touch the disk.
    pub fn may_instruct_on(&self, paths: &Paths, file: &Path) -> bool {
        subfolders(paths, file).next().is_some()
            || self.instructions.iter().any(|it| it.is_about(file))
    }

    /// Those of the subfolders around these files and the rules about them, but for those `sent`. It blocks.
    pub fn instructions_on(
        &self,
        paths: &Paths,
        files: &[PathBuf],
        sent: &[PathBuf],
    ) -> (Vec<Instruction>, Vec<Finding>) {
        let mut disk = Disk::default();
        // Nobody could have been asked about what these import.
        let mut reader = Reader::new(paths, &mut disk, false);
        reader.pass_over(self.instructions.iter().map(|it| &it.path).chain(sent));
        let folders: std::collections::BTreeSet<_> =
            files.iter().flat_map(|file| subfolders(paths, file)).collect();
        folders.into_iter().for_each(|folder| reader.folder(folder, false));
        let (read, findings, _) = reader.finish();
        let rules = self
            .instructions
            .iter()
            .filter(|it| !it.is_for_all() && !sent.contains(&it.path))
            .cloned();
        let is_due =
            |it: &Instruction| it.is_for_all() || files.iter().any(|file| it.is_about(file));
        (rules.chain(read).filter(is_due).collect(), findings)
    }
}

/// A dependency's files are not the user's instructions.
fn subfolders<'a>(paths: &'a Paths, file: &'a Path) -> impl Iterator<Item = &'a Path> {
    let is_foreign = |it: &Path| {
        let mut inside = it.strip_prefix(&paths.project).into_iter().flatten();
        inside.any(|part| {
            ["node_modules", "site-packages", "vendor", ".git"].iter().any(|name| part == *name)
        })
    };
    let folders = file
        .ancestors()
        .skip(1)
        .take_while(|it| it.starts_with(&paths.project) && !paths.cwd.starts_with(it));
    folders.filter(move |it| !is_foreign(it))
}
