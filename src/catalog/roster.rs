//! Things that are called up by name: finding one, and describing many in little room.

use std::collections::HashMap;
use std::sync::Arc;

use super::Origin;
use super::front_matter::squeeze;
use crate::protocol::first_line;

/// Names in the error for an unknown one.
const NAMES_SUGGESTED: usize = 30;
/// How many of those come with their description.
const MATCHES_DESCRIBED: usize = 8;

pub trait Named {
    const KIND: &str;

    fn name(&self) -> &str;
    fn rename(&mut self, name: String);
    fn description(&self) -> &str;
    fn source(&self) -> &Origin;
}

#[derive(Debug)]
pub struct Roster<T> {
    entries: Vec<Arc<T>>,
    by_name: HashMap<String, usize>,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), by_name: HashMap::new() }
    }
}

impl<T: Named> Roster<T> {
    pub fn all(&self) -> &[Arc<T>] {
        &self.entries
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(&name.to_lowercase())
    }

    /// The first of a name wins and is the error, but a plugin's gives way to `PLUGIN:NAME`.
    pub fn add(&mut self, mut entry: T) -> Result<(), &T> {
        if self.by_name.contains_key(&entry.name().to_lowercase())
            && let Some(plugin) = &entry.source().plugin
        {
            entry.rename(format!("{}:{}", plugin.name, entry.name()));
        }
        let next = self.entries.len();
        let at = *self.by_name.entry(entry.name().to_lowercase()).or_insert(next);
        if at != next {
            return Err(&self.entries[at]);
        }
        self.entries.push(Arc::new(entry));
        Ok(())
    }

    /// By its name in any case or punctuation, as `PLUGIN:NAME` or `FOLDER:NAME`, or by its file's
    /// name where no other folder has that.
    pub fn get(&self, name: &str) -> Option<&Arc<T>> {
        if let Some(&at) = self.by_name.get(&name.trim().to_lowercase()) {
            return Some(&self.entries[at]);
        }
        let wanted = Some(squeeze(name)).filter(|it| !it.is_empty())?;
        let find =
            |spell: fn(&T) -> String| self.entries.iter().find(|it| squeeze(&spell(it)) == wanted);
        find(|it| it.name().to_owned())
            .or_else(|| find(|it| it.source().qualify(it.name())))
            .or_else(|| find(|it| it.source().folders.clone() + &it.source().file_name()))
            .or_else(|| {
                find(|it| {
                    it.source().qualify(&(it.source().folders.clone() + &it.source().file_name()))
                })
            })
            .or_else(|| find(|it| it.source().file_name()).filter(|it| !it.name().contains(':')))
    }

    /// The error for a name that is not here. It doubles as a search of names and descriptions.
    pub fn unknown(&self, name: &str, is_offered: impl Fn(&T) -> bool) -> String {
        let wanted = first_line(name, 100);
        let lower = wanted.to_lowercase();
        let words: Vec<_> =
            lower.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).collect();
        let score = |entry: &T| {
            let (name, about) = (entry.name().to_lowercase(), entry.description().to_lowercase());
            let hits = words.iter().map(|word| {
                2 * usize::from(name.contains(word)) + usize::from(about.contains(word))
            });
            (hits.sum::<usize>(), strsim::jaro_winkler(&lower, &name))
        };
        let offered = self.entries.iter().filter(|entry| is_offered(entry));
        let mut ranked: Vec<_> = offered.map(|entry| (score(entry), entry)).collect();
        ranked.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let mut message = format!("there is no {} named `{wanted}`", T::KIND);
        if ranked.is_empty() {
            return message + ", and none is installed";
        }
        // The built-in types are few, and are always worth naming.
        let listed = ranked
            .iter()
            .enumerate()
            .filter(|(at, (_, it))| *at < NAMES_SUGGESTED || it.source().path.is_none());
        let names: Vec<_> = listed.map(|(_, (_, entry))| entry.name()).collect();
        message += &format!("; use one of: {}", names.join(", "));
        if names.len() < ranked.len() {
            message += &format!(
                ", and {} more, which other keywords will find",
                ranked.len() - names.len()
            );
            for (_, entry) in
                ranked.iter().take(MATCHES_DESCRIBED).filter(|((hits, _), _)| *hits > 0)
            {
                message += &format!("\n{}", line(&***entry, 160));
            }
        }
        message
    }
}

fn line(entry: &impl Named, max_chars: usize) -> String {
    let words: Vec<_> = entry.description().split_whitespace().take(max_chars).collect();
    format!("- {}: {}", entry.name(), first_line(&words.join(" "), max_chars))
}

/// A line for each, as long as fits; failing that names alone, and `how_to_search` for the rest.
pub fn describe<T: Named>(entries: &[&T], max_bytes: usize, how_to_search: &str) -> String {
    for max_chars in [400, 200, 100, 50] {
        let mut text = String::new();
        let fits = entries.iter().all(|entry| {
            text += &(line(*entry, max_chars) + "\n");
            text.len() <= max_bytes
        });
        if fits {
            return text;
        }
    }
    let ending = |left: usize| format!("({left} more.) {how_to_search}\n");
    let mut room = max_bytes.saturating_sub(ending(entries.len()).len() + "- Also: ".len());
    let fitting = entries
        .iter()
        .map(|entry| entry.name())
        .take_while(|name| room.checked_sub(name.len() + 2).inspect(|&left| room = left).is_some());
    let names: Vec<_> = fitting.collect();
    match entries.len() - names.len() {
        0 => format!("- Also: {}\n", names.join(", ")),
        left => format!("- Also: {} {}", names.join(", "), ending(left)),
    }
}
