//! The patterns that rules hold: for names, commands and paths.

use std::path::{Path, PathBuf};

use globset::GlobMatcher;
use icu_normalizer::ComposingNormalizerBorrowed;

use crate::config::Paths;
use crate::globs;
use crate::system::FOLDS_NAMES;

/// `*` stands for any text.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let rest = text.strip_prefix(head).and_then(|rest| {
        middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
    });
    rest.is_some_and(|rest| rest.ends_with(last))
}

pub(super) fn name_matches(pattern: &str, name: &str) -> bool {
    matches(&pattern.to_lowercase(), &name.to_lowercase())
}

/// `git diff:*` and `git diff *` both mean that prefix, up to a word boundary.
pub(super) fn command_matches(pattern: &str, command: &str) -> bool {
    match pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *")) {
        Some(prefix) => matches(prefix, command) || matches(&format!("{prefix} *"), command),
        None => matches(pattern, command),
    }
}

/// A glob in which `*` stays within one folder, and which covers all below what it matches.
#[derive(Debug, Clone)]
pub(super) struct Glob(GlobMatcher);

impl Glob {
    pub fn new(glob: &str) -> Result<Self, String> {
        let glob = glob.trim_end_matches('/');
        let glob = glob.strip_suffix("/**").unwrap_or(glob);
        let glob = if ["", "."].contains(&glob) { "**" } else { glob };
        globs::compile(&if FOLDS_NAMES { one_form(glob) } else { glob.to_owned() }, false).map(Self)
    }

    pub fn covers(&self, relative: &Path) -> bool {
        let folded = FOLDS_NAMES.then(|| one_form(&relative.to_string_lossy()));
        let relative = folded.as_ref().map_or(relative, Path::new);
        // The empty ancestor is the root, which `*` must not match on behalf of all that is in it.
        let mut above = relative.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
        self.0.is_match(relative) || above.any(|folder| self.0.is_match(folder))
    }
}

/// The same text for all the spellings that APFS takes for one name.
pub(super) fn one_form(name: &str) -> String {
    ComposingNormalizerBorrowed::new_nfc().normalize(&name.to_lowercase()).into_owned()
}

/// A gitignore pattern, which may also start at `~/` or, with `//`, at the file system's root.
#[derive(Debug, Clone)]
pub(super) struct PathPattern {
    anchor: Anchor,
    glob: Glob,
    /// The path from the anchor, if the pattern has no wildcard.
    literal: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Anchor {
    Root,
    Home,
    /// `/src`
    Project,
    /// `./src` or `src/api`
    Here,
    /// `.env` or `**/secrets/key`
    AnyDepth,
}

impl PathPattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        if pattern.starts_with('!') {
            return Err("a pattern cannot be negated; name what it should match".into());
        }
        let starts = [
            ("//", Anchor::Root),
            ("~/", Anchor::Home),
            ("/", Anchor::Project),
            ("./", Anchor::Here),
        ];
        let anchored =
            starts.iter().find_map(|(start, anchor)| Some((*anchor, pattern.strip_prefix(start)?)));
        let (anchor, rest) = anchored.unwrap_or_else(|| match pattern.strip_prefix("**/") {
            Some(rest) => (Anchor::AnyDepth, rest),
            None if pattern.trim_end_matches('/').contains('/') => (Anchor::Here, pattern),
            None => (Anchor::AnyDepth, pattern),
        });
        if rest.split('/').any(|part| part == "..") {
            return Err("`..` matches nothing; start the path with `~/` or `//`".into());
        }
        let glob = match anchor {
            Anchor::AnyDepth => Glob::new(&format!("**/{rest}"))?,
            _ => Glob::new(rest)?,
        };
        let literal = Some(rest.trim_end_matches("/**").trim_end_matches("/*"));
        let literal =
            literal.filter(|it| !it.is_empty() && !it.contains(['*', '?', '[', '{', '\\']));
        Ok(Self { anchor, glob, literal: literal.map(PathBuf::from) })
    }

    /// A `wide` match, for rules that forbid, takes every reading of the pattern.
    pub fn matches(&self, path: &Path, paths: &Paths, wide: bool) -> bool {
        let roots = self.roots(paths, wide);
        let mut inside = roots.iter().filter_map(|root| path.strip_prefix(root).ok());
        // Inside the project, the names of the folders above it do not count.
        match self.anchor {
            Anchor::AnyDepth => inside.next().is_some_and(|relative| self.glob.covers(relative)),
            _ => inside.any(|relative| self.glob.covers(relative)),
        }
    }

    /// Whether [`Self::places`] has all that it matches.
    pub fn is_one_place(&self) -> bool {
        self.literal.is_some() && self.anchor != Anchor::AnyDepth
    }

    /// The places that it names outright. A bare name also counts at the top of added `folders`.
    pub fn places(&self, paths: &Paths, folders: &[PathBuf]) -> Vec<PathBuf> {
        let mut roots = self.roots(paths, self.anchor != Anchor::AnyDepth);
        if self.anchor == Anchor::AnyDepth {
            roots.extend(folders.iter().map(PathBuf::as_path));
        }
        self.literal.iter().flat_map(|path| roots.iter().map(move |root| root.join(path))).collect()
    }

    fn roots<'a>(&self, paths: &'a Paths, wide: bool) -> Vec<&'a Path> {
        let root = Path::new("/");
        match self.anchor {
            Anchor::Root => vec![root],
            Anchor::Home => paths.home.as_deref().into_iter().collect(),
            Anchor::Here => vec![&paths.cwd, &paths.project],
            Anchor::Project | Anchor::AnyDepth if wide => vec![&paths.project, root],
            Anchor::Project | Anchor::AnyDepth => vec![&paths.project],
        }
    }
}
