//! Looks for a text, a path or a line of code in all that an agent saw.

use std::cell::{Cell, OnceCell};
use std::path::Path;

use memchr::memmem;

use super::trail::{Origin, Trail};
use crate::digest::evidence::words::place::{Place, agree};

/// Searches of the whole transcript for one digest. Past this, nothing more is doubted, which
/// keeps the check linear.
const SEARCHES: usize = 400;

#[derive(Default)]
pub struct Searches {
    made: Cell<usize>,
    /// Every text in one, [`squeezed`].
    squeezed: OnceCell<String>,
}

impl<'a> Trail<'a> {
    /// The first text of these origins that passes `test`, with the call that gave it.
    fn search(&self, origins: &[Origin], test: impl Fn(&str) -> bool) -> Option<Option<&'a str>> {
        if self.is_spent() {
            return Some(None);
        }
        let mut texts = self.texts.iter().filter(|text| origins.contains(&text.origin));
        texts.find(|text| test(text.text)).map(|text| text.call)
    }

    fn is_spent(&self) -> bool {
        self.searches.made.replace(self.searches.made.get() + 1) >= SEARCHES
    }

    pub fn find(&self, needle: &str, origins: &[Origin]) -> Option<Option<&'a str>> {
        let finder = memmem::Finder::new(needle);
        self.search(origins, |text| finder.find(text.as_bytes()).is_some())
    }

    /// Finds a file's name, unless the folders before it make it another file's.
    pub fn find_path(&self, path: &Path, origins: &[Origin]) -> Option<Option<&'a str>> {
        let name = path.file_name()?.to_str()?;
        let finder = memmem::Finder::new(name);
        let is_part = |c: char| c.is_alphanumeric() || "_-./".contains(c);
        self.search(origins, |text| {
            finder.find_iter(text.as_bytes()).any(|at| {
                let before: usize = text[..at]
                    .chars()
                    .rev()
                    .take(300)
                    .take_while(|&c| is_part(c))
                    .map(char::len_utf8)
                    .sum();
                let (found, after) = text[at - before..].split_at(before + name.len());
                let found = Path::new(found.trim_start_matches("../").trim_start_matches("./"));
                let unmarked = found.strip_prefix("a").or(found.strip_prefix("b")).unwrap_or(found);
                !after.starts_with(char::is_alphanumeric)
                    && (agree(found, path) || agree(unmarked, path))
            })
        })
    }

    pub fn was_named(&self, place: &Place) -> bool {
        self.find_path(Path::new(place.path), &[Origin::Told, Origin::Relayed]).is_some()
    }

    /// Whether its brief gave it all that it needs to speak of this place.
    pub fn was_given(&self, place: &Place) -> bool {
        let given = [Origin::Told, Origin::Relayed];
        let exactly = Place { path: place.name(), ..*place };
        self.was_given_material && self.was_named(place)
            || place.lines.is_some() && self.find(&exactly.to_string(), &given).is_some()
    }

    /// Whether this code, [`squeezed`], is in anything that it saw or wrote.
    pub fn saw_code(&self, code: &str) -> bool {
        let all = self.searches.squeezed.get_or_init(|| {
            let lines = self.texts.iter().flat_map(|text| text.text.lines());
            lines.flat_map(|line| without_number(line).chars()).filter(is_kept).collect()
        });
        self.is_spent() || memmem::find(all.as_bytes(), code.as_bytes()).is_some()
    }
}

/// Without spacing, and without what JSON and Markdown escape or swap.
pub fn squeezed(code: &str) -> String {
    code.chars().filter(is_kept).collect()
}

fn is_kept(c: &char) -> bool {
    !c.is_whitespace() && !matches!(c, '\\' | '"' | '\'' | '`')
}

/// Takes off the `12<tab>`, `12:` or `12 |` with which tools and models number lines.
pub fn without_number(line: &str) -> &str {
    let start = line.trim_start();
    let rest = start.trim_start_matches(|c: char| c.is_ascii_digit());
    let code = rest
        .trim_start_matches(' ')
        .strip_prefix(['\t', ':', '|', '│', '→'])
        .or(rest.strip_prefix("  "));
    code.filter(|_| rest.len() < start.len()).unwrap_or(line)
}
