//! Tells a file's path, with or without lines, from the many things that look like one.

use std::fmt;
use std::path::{Path, PathBuf};

use super::prose::among;

/// Endings that little but a file's name has.
const SURE_EXTENSIONS: &str = "rs py pyi js mjs cjs jsx ts tsx go java kt swift rb php cpp cc hpp \
    cs scala ex exs erl hs lua dart zig vue svelte toml yaml yml md proto scss tf sh";
/// These also end members and hosts (`res.json`, `self.c`), so they need a folder or a line.
const OTHER_EXTENSIONS: &str =
    "c h m mk ml pl r json html css sql xml txt ini cfg conf csv rst gradle";
const NOT_FILES: &str = "node.js next.js nuxt.js vue.js react.js express.js nest.js three.js d3.js \
    chart.js ember.js angular.js moment.js day.js backbone.js alpine.js solid.js pdf.js p5.js \
    highlight.js passport.js docs.rs tokio.rs serde.rs rustup.rs bun.sh astral.sh";
const CUSTOMARY: &str =
    "setup.py conftest.py __init__.py manage.py build.rs lib.rs main.rs mod.rs index.js index.ts";
const PLACEHOLDERS: &str =
    "foo bar baz qux path file filename name example some something your my x xxx";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place<'a> {
    pub path: &'a str,
    pub lines: Option<(u32, u32)>,
    /// It is the target of a Markdown link.
    pub is_link: bool,
}

impl<'a> Place<'a> {
    /// Anything that could name a file; only the files themselves can tell more.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix("file://").unwrap_or(text);
        let (path, after) = text.split_at(text.find([':', '#']).unwrap_or(text.len()));
        let lines = lines(after.get(1..).unwrap_or_default());
        let path = path.trim_start_matches("./");
        let path = path.strip_prefix('@').filter(|it| it.contains('.')).unwrap_or(path);
        let is_allowed = |c: char| c.is_alphanumeric() || "_-./@+[]() ".contains(c);
        let name = name(path);
        let has_extension = name.rsplit_once('.').is_some_and(|(_, extension)| {
            extension.starts_with(char::is_alphabetic)
                && extension.chars().all(char::is_alphanumeric)
        });
        let is_named = has_extension
            || ["Makefile", "Dockerfile", "Justfile", "Gemfile"].contains(&name)
            || path.contains('/') && lines.is_some() && name.starts_with(char::is_alphabetic);
        let is_path = is_named && path.len() < 400 && path.chars().all(is_allowed);
        (is_path && !after.starts_with("://") && !path.contains("...")).then_some(Self {
            path,
            lines,
            is_link: false,
        })
    }

    pub fn name(&self) -> &'a str {
        name(self.path)
    }

    /// Whether it would be a mistake if no such file existed.
    pub fn is_surely_a_file(&self) -> bool {
        let Some((stem, extension)) = self.name().rsplit_once('.') else { return false };
        let mut folders = self.path.split('/').rev().skip(1);
        let is_bare = !self.path.contains('/');
        let is_known = among(SURE_EXTENSIONS, extension)
            || among(OTHER_EXTENSIONS, extension) && (!is_bare || self.lines.is_some());
        let is_product = among(NOT_FILES, &self.name().to_lowercase())
            || extension == "js" && stem.starts_with(char::is_uppercase) && self.lines.is_none();
        let is_member = is_bare && among("self this", stem.split('.').next().unwrap_or(stem));
        // A host, two names with a slash for "or", or a stand-in.
        let is_odd = |folder: &str| {
            folder.rfind('.').is_some_and(|at| at > 0) || among(PLACEHOLDERS, folder)
        };
        is_known
            && !stem.is_empty()
            && !stem.starts_with('.')
            && !among(PLACEHOLDERS, stem)
            && (stem.len() > 1 || self.lines.is_some())
            && !is_product
            && !is_member
            && !self.path.contains([' ', '(', '[', '@'])
            && !folders.any(is_odd)
    }

    /// A bare name that is spoken of as a convention, whether or not this project has it.
    pub fn is_customary(&self) -> bool {
        let is_setting = [".toml", ".yaml", ".yml", ".md"].iter().any(|it| self.path.ends_with(it))
            || self.path.contains(".config.");
        !self.path.contains('/') && (is_setting || among(CUSTOMARY, self.path))
    }

    /// From the working folder; `None` for a path outside the project.
    pub fn relative(&self, folders: &[PathBuf]) -> Option<&'a Path> {
        let path = Path::new(self.path);
        let inside = || folders.iter().find_map(|folder| path.strip_prefix(folder).ok());
        if path.is_absolute() { inside() } else { Some(path) }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lines {
            None => write!(f, "{}", self.path),
            Some((first, last)) if first == last => write!(f, "{}:{first}", self.path),
            Some((first, last)) => write!(f, "{}:{first}-{last}", self.path),
        }
    }
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `12`, `12-30`, `L12-L30`, and `12:5` with its column.
pub fn lines(text: &str) -> Option<(u32, u32)> {
    fn number(text: &str) -> Option<(u32, &str)> {
        let text = text.strip_prefix(['L', 'l', '~']).unwrap_or(text);
        let (digits, rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        Some((digits.parse().ok().filter(|&number| number > 0)?, rest))
    }
    let (first, rest) = number(text).filter(|(_, rest)| !rest.starts_with(char::is_alphabetic))?;
    let last = rest.strip_prefix(['-', '–', ',']).or(rest.strip_prefix("..")).and_then(number);
    Some((first, last.map_or(first, |(last, _)| last.max(first))))
}

/// Whether two paths can mean the same file, since one is the end of the other.
pub fn agree(a: &Path, b: &Path) -> bool {
    a.ends_with(b) || b.ends_with(a)
}
