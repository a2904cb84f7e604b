//! Reads instruction files in their order, each once, and names all that it leaves out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Instruction, MAX_BYTES, OF_CLAUDE, RULES, SHARED};
use crate::catalog::disk::Disk;
use crate::catalog::finding::{Finding, Notes};
use crate::catalog::front_matter::Document;
use crate::catalog::json::items;
use crate::catalog::mentions::mentions;
use crate::config::{Paths, read_text};
use crate::protocol::TrustItem;

const DEEPEST_IMPORT: usize = 5;
const MOST_FILES: usize = 1000;

pub struct Reader<'a> {
    paths: &'a Paths,
    disk: &'a mut Disk,
    trusted: bool,
    /// By their real paths.
    seen: HashSet<PathBuf>,
    read: Vec<Instruction>,
    findings: Vec<Finding>,
    trust_items: Vec<TrustItem>,
}

/// How a file was come to.
#[derive(Clone, Copy)]
struct Way<'a> {
    in_project: bool,
    /// The file that imports it, or that is a link to it, and the line there.
    from: (&'a Path, usize),
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(paths: &'a Paths, disk: &'a mut Disk, trusted: bool) -> Self {
        let (seen, read, findings, trust_items) = Default::default();
        Self { paths, disk, trusted, seen, read, findings, trust_items }
    }

    pub fn pass_over<'p>(&mut self, files: impl Iterator<Item = &'p PathBuf>) {
        self.seen.extend(files.flat_map(|file| file.canonicalize()));
    }

    /// Deep in a project, an `agents.md` is more likely a page of its manual, so the case must fit.
    pub fn folder(&mut self, folder: &Path, in_any_case: bool) {
        let listed = folder.read_dir().into_iter().flatten().flatten().take_while(|_| in_any_case);
        let listed: Vec<_> = listed.map(|entry| entry.file_name()).collect();
        let file = |name: &&str| {
            let other = listed
                .iter()
                .find(|it| it.eq_ignore_ascii_case(name) && !listed.contains(&name.into()));
            other.map_or_else(|| folder.join(name), |other| folder.join(other))
        };
        self.first_of(SHARED.iter().map(file), true);
        for path in OF_CLAUDE.iter().map(file) {
            self.file(&path, Way { in_project: true, from: (&path, 1), depth: 0 }, None);
        }
        self.rules(&folder.join(RULES), folder, true);
    }

    /// Anyone may have left a file above the project, as in `/tmp`.
    pub fn name_those_above(&mut self, folder: &Path) {
        let path = folder.join("CLAUDE.md");
        if path.canonicalize().is_ok_and(|real| !self.seen.contains(&real)) {
            self.warn((&path, 1), "it is skipped, since it is above the project; import it with @ in your own instructions or in CLAUDE.local.md".into());
        }
    }

    /// A later one counts too if it imports the first, since it was written to add to that.
    pub fn first_of(&mut self, files: impl Iterator<Item = PathBuf>, in_project: bool) {
        let mut first: Option<(PathBuf, String)> = None;
        for path in files {
            let text = read_text(&path).unwrap_or_default();
            let is_first = |it: PathBuf| {
                first
                    .as_ref()
                    .is_some_and(|(first, _)| it.canonicalize().ok() == first.canonicalize().ok())
            };
            let adds = mentions(&text).any(|(_, name)| is_first(self.target(&path, name)));
            match &first {
                Some((first, known)) if !adds => {
                    self.disk.exists(&path);
                    let is_read = path.canonicalize().is_ok_and(|real| self.seen.contains(&real));
                    if !is_read && !["", known.trim()].contains(&text.trim()) {
                        let (first, own) = (self.name(first), self.name(&path));
                        self.warn((&path, 1), format!("it is skipped, since {first} counts; to have both, import {own} there with @"));
                    }
                }
                _ => self.file(&path, Way { in_project, from: (&path, 1), depth: 0 }, None),
            }
            first = first.or((!text.trim().is_empty()).then_some((path, text)));
        }
    }

    /// Their `paths` start from `base`.
    pub fn rules(&mut self, folder: &Path, base: &Path, in_project: bool) {
        for path in self.disk.files(folder, "md") {
            self.file(&path, Way { in_project, from: (&path, 1), depth: 0 }, Some(base));
        }
    }

    fn file(&mut self, path: &Path, way: Way, rules_base: Option<&Path>) {
        let notes = &mut Notes { path, findings: &mut self.findings };
        let Some((mut text, real)) = self.disk.read(notes).zip(path.canonicalize().ok()) else {
            return;
        };
        let mut only_for = None;
        if let Some(base) = rules_base {
            let Some(document) = Document::parse(&text, notes) else { return };
            only_for =
                Some((base.to_owned(), globs(&document, notes))).filter(|it| !it.1.is_empty());
            text = document.body;
        }
        if self.seen.contains(&real) || text.trim().is_empty() || !self.may_read(&real, way) {
            return;
        }
        self.seen.insert(real);
        let (name, first) = (self.name(path), self.read.len());
        self.read.push(Instruction {
            path: path.to_owned(),
            name,
            text: text.trim().to_owned(),
            only_for: None,
        });
        for (at, written) in mentions(&text) {
            let (target, from) =
                (self.target(path, written), (path, text[..at].matches('\n').count() + 1));
            if target.is_file() {
                self.file(&target, Way { from, depth: way.depth + 1, ..way }, None);
            } else if written.to_lowercase().ends_with(".md") && !self.disk.exists(&target) {
                self.warn(
                    from,
                    format!(
                        "there is no {} to import; mend the path, or put it in backticks",
                        self.name(&target)
                    ),
                );
            }
        }
        self.read[first..].iter_mut().for_each(|it| it.only_for.clone_from(&only_for));
    }

    fn may_read(&mut self, real: &Path, way: Way) -> bool {
        let (name, leaves) =
            (self.name(real), way.in_project && !real.starts_with(&self.paths.project));
        let refusal = if way.depth > DEEPEST_IMPORT {
            format!("imports go {DEEPEST_IMPORT} deep at most")
        } else if self.read.len() >= MOST_FILES {
            format!("there may be {MOST_FILES} files of instructions")
        } else if !leaves {
            return true;
        } else if self.paths.secrets().any(|secret| real.starts_with(secret)) {
            "it may hold credentials".to_owned()
        } else {
            let text = format!(
                "# Agents are sent this file, from outside the project:\n{}",
                real.display()
            );
            // A file that the import has led to is not the project's.
            let path = if way.from.0.starts_with(&self.paths.project) {
                way.from.0
            } else {
                &self.paths.project
            };
            self.trust_items.push(TrustItem { path: path.to_owned(), text });
            if self.trusted {
                return true;
            }
            "it is outside the project, which only a trusted project's top files may lead to"
                .to_owned()
        };
        self.warn(way.from, format!("{name} is skipped: {refusal}"));
        false
    }

    /// A sentence may end right after the name.
    fn target(&self, importer: &Path, written: &str) -> PathBuf {
        let from = |name: &str| {
            self.paths
                .expand(name.replace("\\ ", " ").as_ref(), importer.parent().unwrap_or(importer))
        };
        crate::protocol::spellings(written)
            .into_iter()
            .map(from)
            .find(|it| it.is_file())
            .unwrap_or_else(|| from(written))
            .components()
            .collect()
    }

    fn name(&self, path: &Path) -> String {
        let in_home =
            || Some(Path::new("~").join(path.strip_prefix(self.paths.home.as_ref()?).ok()?));
        let name = path.strip_prefix(&self.paths.project).map(Path::to_owned).ok().or_else(in_home);
        name.as_deref().unwrap_or(path).display().to_string()
    }

    fn warn(&mut self, (path, line): (&Path, usize), message: String) {
        Notes { path, findings: &mut self.findings }.warn(line, "skipped", message);
    }

    /// The last file is the most specific, so it is the last to be cut.
    pub fn finish(mut self) -> (Vec<Instruction>, Vec<Finding>, Vec<TrustItem>) {
        let (mut read, mut shared_room) = (std::mem::take(&mut self.read), MAX_BYTES);
        for instruction in read.iter_mut().rev() {
            let room = if instruction.is_for_all() { &mut shared_room } else { &mut { MAX_BYTES } };
            let kept = instruction.text.floor_char_boundary(*room);
            *room -= kept;
            if kept < instruction.text.len() {
                instruction
                    .text
                    .replace_range(kept.., "\n[Cut short; read the file for the rest.]");
                let (line, limit) = (instruction.text.lines().count() - 1, MAX_BYTES / 1024);
                self.warn((&instruction.path, line.max(1)), format!("it is cut here, since instructions may have {limit} KiB in all; shorten them"));
            }
        }
        (read, self.findings, self.trust_items)
    }
}

/// With a mistake among them there are none, and the rule holds everywhere.
fn globs(document: &Document, notes: &mut Notes) -> Vec<globset::GlobMatcher> {
    for field in document.fields.iter().filter(|it| it.key != "paths" && it.key != "description") {
        notes.warn(field.line, "unknown-key", "a rule has only `paths`, so this key has no effect");
    }
    let Some(field) = document.get("paths") else { return Vec::new() };
    let mut depth = 0;
    let mut is_between = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0 && matches!(c, ',' | '\n')
    };
    let written = items(&field.value)
        .iter()
        .map(|it| it.as_str().unwrap_or_default())
        .collect::<Vec<_>>()
        .join("\n");
    let noise = |c: char| c.is_whitespace() || "\"'".contains(c);
    let written = written
        .split(&mut is_between)
        .map(|it| it.trim_start().trim_start_matches("- ").trim_matches(noise));
    let compile = |glob: &str| match glob.trim_end_matches('/') {
        // As in a .gitignore.
        name if !name.contains('/') => crate::globs::compile(&format!("**/{name}"), false),
        path => crate::globs::compile(path.trim_start_matches("./").trim_start_matches('/'), false),
    };
    let globs: Result<Vec<_>, _> = written.filter(|it| !it.is_empty()).map(compile).collect();
    globs.unwrap_or_else(|cause| {
        notes.error(
            field.line,
            "bad-value",
            format!("this is no glob ({cause}), so the rule holds everywhere; mend it"),
        );
        Vec::new()
    })
}
