//! Completes `/` commands, their arguments, and `@` files and agents.

use std::path::Path;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::protocol::{EFFORTS, Mode, ReviewPolicy};
use crate::tui::context::{Context, Job};
use crate::tui::frame::{Frame, scrolled, split_bottom};
use crate::tui::fuzzy::Fuzzy;
use crate::tui::keymap::Action;
use crate::tui::overlay::{Item, choose};
use crate::tui::text;

const ROWS: u16 = 8;
const OFFERED: usize = 50;
const MOST_FILES: usize = 200_000;

type Files = Arc<Vec<String>>;
type Search = Job<(Files, Vec<Item>)>;

#[derive(Default)]
pub struct Completion {
    /// The word before the cursor, which a choice replaces.
    pub word: String,
    items: Vec<Item>,
    chosen: usize,
    top: usize,
    /// The user has moved in the list, so Enter takes the choice whatever was typed.
    moved: bool,
    /// Nothing has happened to the list since the last key made it.
    fresh: bool,
    /// The project's files, listed once for each `@` word.
    files: Option<Files>,
    /// The search among them that is under way, off this thread, and the word that it is for.
    search: Option<(String, Search)>,
    /// How many of `items` are not files.
    own: usize,
}

impl Completion {
    pub fn is_open(&self) -> bool {
        !self.items.is_empty()
    }

    pub fn is_fresh(&self) -> bool {
        self.fresh
    }

    pub fn close(&mut self) {
        *self = Self::default();
    }

    pub fn choice(&self) -> Option<&Item> {
        self.items.get(self.chosen)
    }

    /// Whether Enter should complete before it sends: not what is typed out in full, nor an argument
    /// that the list may simply not know.
    pub fn takes_enter(&self) -> bool {
        let typed_out = self.items.iter().any(|item| item.value == self.word)
            || self.word.strip_prefix('/').and_then(Action::command).is_some();
        self.is_open()
            && (self.moved
                || !typed_out && self.word.len() > 1 && self.word.starts_with(['/', '@']))
    }

    pub fn step(&mut self, forwards: bool) {
        let length = self.items.len().max(1);
        self.fresh = false;
        (self.chosen, self.moved) =
            ((self.chosen + if forwards { 1 } else { length - 1 }) % length, true);
    }

    /// `before` is the cursor's line up to the cursor; commands count only on the `first` line.
    pub fn update(&mut self, before: &str, first: bool, cx: &mut Context) {
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        let earlier: Vec<&str> = before[..before.len() - word.len()].split_whitespace().collect();
        let candidates = match earlier[..] {
            _ if word.starts_with('@') && first && earlier.is_empty() => addressees(cx),
            _ if word.starts_with('@') || !first => Vec::new(),
            [] if word.starts_with('/') => commands(cx),
            [command] => command
                .strip_prefix('/')
                .and_then(Action::named)
                .map_or(Vec::new(), |it| arguments(it, cx)),
            _ => Vec::new(),
        };
        let found =
            Fuzzy::new(sought(word)).rank(candidates.iter().map(|item| sought(&item.value)));
        let files = self.items.split_off(self.own.min(self.items.len()));
        self.items =
            found.into_iter().take(OFFERED).map(|place| candidates[place].clone()).collect();
        (self.word, self.own, self.chosen, self.moved) =
            (word.to_owned(), self.items.len(), 0, false);
        self.fresh = true;
        if word.starts_with('@') {
            // Until the search is back, those that still match stay, so the list does not blink.
            let still = Fuzzy::new(sought(word)).rank(files.iter().map(|item| item.label.as_str()));
            self.items.extend(still.into_iter().map(|place| files[place].clone()));
            self.search_files(cx);
        } else {
            (self.files, self.search) = (None, None);
        }
    }

    fn search_files(&mut self, cx: &mut Context) {
        if self.search.is_some() {
            return;
        }
        let (files, folder, word) = (self.files.clone(), cx.paths.cwd.clone(), self.word.clone());
        let search = move || {
            let files = files.unwrap_or_else(|| Arc::new(list_files(&folder)));
            let found = Fuzzy::new(sought(&word)).rank(files.iter().map(String::as_str));
            let items =
                found.into_iter().take(OFFERED).map(|place| mention(&files[place])).collect();
            (files, items)
        };
        let job = cx.spawn(async { tokio::task::spawn_blocking(search).await.unwrap_or_default() });
        self.search = Some((self.word.clone(), job));
    }

    pub fn refresh(&mut self, cx: &mut Context) {
        let Some((files, found)) = self.search.as_ref().and_then(|(_, job)| job.take()) else {
            return;
        };
        self.files = Some(files);
        if self.search.take().is_some_and(|(word, _)| word == self.word) {
            self.items.truncate(self.own);
            self.items.extend(found);
            self.chosen = self.chosen.min(self.items.len().saturating_sub(1));
        } else {
            self.search_files(cx);
        }
    }

    /// At the bottom left of `area`, which ends where the composer begins.
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &Context) {
        if !self.is_open() {
            return;
        }
        let rows = ROWS.min(self.items.len() as u16);
        let place = split_bottom(area, rows + 2).1;
        let list = Frame::default().cover(place, buf, &cx.theme);
        self.top = scrolled(self.top, self.chosen, self.items.len(), list.height);
        let described = self.items.iter().filter(|item| !item.detail.is_empty());
        let (labels, mut fuzzy) =
            (Item::labels_width(described, list.width), Fuzzy::new(sought(&self.word)));
        for (row, (place, item)) in
            (0..list.height).zip(self.items.iter().enumerate().skip(self.top))
        {
            text::put(
                buf,
                list,
                row,
                &item.line(place == self.chosen, labels, list.width, &mut fuzzy, &cx.theme),
            );
        }
    }
}

fn sought(word: &str) -> &str {
    word.strip_prefix(['/', '@']).unwrap_or(word)
}

fn commands(cx: &Context) -> Vec<Item> {
    let item = |action: Action| {
        let key =
            cx.keymap.keys(action).first().filter(|key| !key.is_typing()).map(ToString::to_string);
        Item::new(format!("/{}", action.name()), action.help())
            .labelled(action.usage())
            .tagged(key.unwrap_or_default())
    };
    let names = cx.listing.skills.iter().map(|it| (it, &it.name));
    let full_names = cx.listing.skills.iter().filter_map(|it| Some((it, it.full_name.as_ref()?)));
    let skills = names.chain(full_names).map(|(skill, name)| {
        let is_hidden = !Action::leaves_name(name);
        let command = format!("/{}{name}", if is_hidden { "skill " } else { "" });
        let usage = format!("{command} {}", skill.argument_hint);
        Item::new(command, &skill.description).labelled(usage.trim_end()).tagged("skill")
    });
    let is_taken =
        |name| Action::leaves_name(name) && cx.listing.skills.iter().any(|it| it.name == name);
    Action::commands().filter(|it| !is_taken(it.name())).map(item).chain(skills).collect()
}

fn addressees(cx: &Context) -> Vec<Item> {
    let items = choose::agent_types(cx).into_iter().chain(choose::subagents(cx));
    items
        .map(|item| Item {
            value: format!("@{}", item.value),
            label: format!("@{}", item.label),
            ..item
        })
        .collect()
}

fn arguments(action: Action, cx: &Context) -> Vec<Item> {
    let words = |words: Vec<String>| words.into_iter().map(|word| Item::new(word, "")).collect();
    let first = action.usage().split(' ').nth(1).unwrap_or_default().trim_matches(['[', ']']);
    let alternative = |word: &str| match word {
        "ID" => choose::subagents(cx),
        "TYPE" => choose::agent_types(cx),
        "MODE" => words(Mode::ALL.iter().map(ToString::to_string).collect()),
        "LEVEL" => words(EFFORTS.map(String::from).to_vec()),
        "POLICY" => words(ReviewPolicy::ALL.iter().map(ToString::to_string).collect()),
        "PROVIDER/MODEL" => words(cx.listing.models.clone()),
        "NAME" if action == Action::Skill => {
            cx.listing.skills.iter().map(|it| Item::new(&it.name, &it.description)).collect()
        }
        "NAME" if action == Action::Theme => words(cx.themes.names()),
        "NAME" => choose::pipelines(cx),
        _ if word.starts_with(char::is_lowercase) => words(vec![word.to_owned()]),
        _ => Vec::new(),
    };
    first.split('|').flat_map(alternative).collect()
}

fn mention(path: &str) -> Item {
    let value = if path.contains(char::is_whitespace) {
        format!("@\"{path}\"")
    } else {
        format!("@{path}")
    };
    Item::new(value, "").labelled(path)
}

/// Those nearest the top first, without what the project ignores.
fn list_files(folder: &Path) -> Vec<String> {
    let walk = crate::walk::unignored(folder);
    let files =
        walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|it| !it.is_dir()));
    let names =
        files.filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    let mut names: Vec<String> = names.take(MOST_FILES).collect();
    names.sort_by_cached_key(|name| {
        (name.starts_with('.'), name.matches('/').count(), name.clone())
    });
    names
}
