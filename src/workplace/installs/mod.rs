//! The packages that a worktree's changes need and the checkout lacks. An accept brings only files
//! that git would, so those have to be installed there too.

mod node;
mod python;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::snapshots::{left_out, shown};
use super::{View, Workplaces};
use crate::protocol::{ChangeKind, ChangeSet, FileChange, Install, Verdict, folded};

/// The changed files that are read for the packages that they name.
const MOST_FILES: usize = 2000;
const LARGEST_MANIFEST: u64 = 1 << 20;

/// Where what is installed cannot be compared, a changed lock file is the sign.
const LOCK_FILES: &[(&str, &str)] = &[
    ("Gemfile.lock", "bundle install"),
    ("composer.lock", "composer install"),
    ("mix.lock", "mix deps.get"),
    ("pubspec.lock", "dart pub get"),
    ("Podfile.lock", "pod install"),
];

/// One changed file.
struct Change<'a> {
    /// From the project's root, as every path here is.
    folder: &'a Path,
    name: &'a str,
    old: &'a str,
    new: &'a str,
}

impl Change<'_> {
    fn added_lines(&self) -> impl Iterator<Item = &str> {
        let old: HashSet<_> = self.old.lines().map(str::trim).collect();
        let lines = self.new.trim_start_matches('\u{feff}').lines().map(str::trim);
        lines.filter(move |line| !old.contains(line))
    }
}

/// What one file calls for.
struct Need {
    /// Where the command runs.
    folder: PathBuf,
    command: String,
    packages: Vec<String>,
    /// No manifest declares the packages, so the command must name them, with these words.
    arguments: Vec<String>,
}

/// The files of the worktree or of the checkout.
struct Side<'a>(&'a View);

impl Side<'_> {
    fn find(&self, path: &Path) -> Option<PathBuf> {
        self.0.on_disk(&self.0.root().join(path)).ok().filter(|it| it.exists())
    }

    fn read(&self, path: &Path) -> Option<String> {
        let file = self.find(path)?;
        file.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_MANIFEST)?;
        std::fs::read_to_string(file).ok()
    }

    /// The names in a folder.
    fn list(&self, folder: &Path) -> Vec<String> {
        let layers = self.0.sources(&self.0.root().join(folder));
        let entries = layers.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let mut names: Vec<_> =
            entries.filter_map(|it| it.file_name().into_string().ok()).collect();
        names.retain(|name| self.find(&folder.join(name)).is_some());
        names.sort();
        names.dedup();
        names
    }
}

struct Sides<'a> {
    worktree: Side<'a>,
    checkout: Side<'a>,
}

impl Workplaces {
    /// `worktree` is the open view of where the changes were made.
    pub fn installs(&self, changes: &ChangeSet, worktree: &View) -> Result<Vec<Install>> {
        let checkout = self.checkout_view();
        let sides = Sides { worktree: Side(worktree), checkout: Side(&checkout) };
        let prefix = self.repo()?.prefix;
        let is_telling = |file: &&FileChange| {
            let name = name_of(&file.path);
            let is_known = node::reads(name) || python::reads(name) || lock_command(name).is_some();
            is_known && !file.binary && file.kind != ChangeKind::Deleted
        };
        let mut files: Vec<_> = changes.files.iter().filter(is_telling).cloned().collect();
        // Manifests come first, since what they declare needs no naming for a source file.
        files.sort_by_key(|it| {
            node::is_source(name_of(&it.path)) || python::is_source(name_of(&it.path))
        });
        files.truncate(MOST_FILES);
        let changes = ChangeSet { files, ..changes.clone() };
        let mut needs: Vec<(Need, Vec<PathBuf>)> = Vec::new();
        for (file, changed) in changes.files.iter().zip(self.changed_files(&changes, |_| true)?) {
            let Some([old, new]) = &changed.texts()? else { continue };
            let path = folded(&prefix, &file.path);
            let folder = path.parent().unwrap_or(Path::new(""));
            let change = Change { folder, name: name_of(&path), old, new };
            let need = match lock_command(change.name) {
                Some(command) => Some(Need::of(folder, command, Vec::new())),
                None if node::reads(change.name) => node::need(&change, &sides),
                None => python::need(&change, &sides),
            };
            need.into_iter().for_each(|need| need.join(&mut needs, &file.path));
        }
        Ok(needs.into_iter().filter_map(|(need, files)| need.install(&prefix, files)).collect())
    }
}

/// Those that the changes which a verdict puts into the files call for.
pub fn installs_for(changes: &ChangeSet, verdict: &Verdict) -> Vec<Install> {
    let Verdict::Accept { pick, branch: None, .. } = verdict else { return Vec::new() };
    let left = left_out(changes, pick.as_ref());
    let is_taken =
        |path: &PathBuf| !left.iter().any(|(file, partly)| file.path == *path && !partly);
    changes.installs.iter().filter(|it| it.files.iter().any(is_taken)).cloned().collect()
}

impl Need {
    fn of(folder: &Path, command: &str, packages: Vec<String>) -> Self {
        Self { folder: folder.into(), command: command.into(), packages, arguments: Vec::new() }
    }

    /// Adds to `needs` what those do not bring already.
    fn join(mut self, needs: &mut Vec<(Self, Vec<PathBuf>)>, file: &Path) {
        for (other, files) in needs.iter_mut() {
            let Some(shared) = self.without(&other.packages) else { continue };
            files.push(file.to_owned());
            if shared {
                return;
            }
        }
        let is_same = |other: &Self| {
            (&other.folder, &other.command, other.arguments.is_empty())
                == (&self.folder, &self.command, self.arguments.is_empty())
        };
        match needs.iter_mut().find(|(other, _)| is_same(other)) {
            Some((other, files)) => {
                other.packages.extend(self.packages);
                other.arguments.extend(self.arguments);
                files.push(file.to_owned());
                files.dedup();
            }
            None => needs.push((self, vec![file.to_owned()])),
        }
    }

    /// Drops these packages. `None` if it had none of them, and else whether it had no others.
    fn without(&mut self, covered: &[String]) -> Option<bool> {
        let kept: Vec<_> = self.packages.iter().map(|it| !covered.contains(it)).collect();
        for list in [&mut self.packages, &mut self.arguments] {
            let mut kept = kept.iter();
            list.retain(|_| kept.next() == Some(&true));
        }
        kept.contains(&false).then_some(self.packages.is_empty())
    }

    fn install(self, prefix: &Path, files: Vec<PathBuf>) -> Option<Install> {
        let folder = shown(prefix, &self.folder);
        let mut command = match folder.to_str()? {
            "" => self.command,
            folder => format!("cd {} && {}", quoted(folder), self.command),
        };
        command.extend(self.arguments.iter().map(|it| format!(" {}", quoted(it))));
        Some(Install { command, packages: self.packages, files })
    }
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn lock_command(name: &str) -> Option<&'static str> {
    LOCK_FILES.iter().find(|(file, _)| *file == name).map(|(_, command)| *command)
}

/// One word of a shell command, which no program takes for an option.
fn quoted(word: &str) -> String {
    let word = if word.starts_with('-') { format!("./{word}") } else { word.to_owned() };
    match word.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-=+".contains(c)) {
        true => word,
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
