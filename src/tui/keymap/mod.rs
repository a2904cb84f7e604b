//! The one keymap, which feeds the hint line, the help, the palette and `[keys]`.

mod key;
mod table;

use std::collections::BTreeMap;

use crossterm::event::KeyEvent;

pub use key::Key;
pub use table::Action;

use crate::config::nearest;

/// Where an action's keys work. A view names its scopes, and `Global` comes after them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Global,
    Composer,
    /// What can be done to one agent, from its pane or its line in the roster.
    Agent,
    /// For a result's checks and attempts, wherever the result shows.
    Checks,
    Pane,
    Process,
    Scroll,
    Transcript,
    Review,
    Roster,
    Inbox,
    Rewind,
    Commit,
    /// Pickers, forms and text boxes.
    Form,
    /// readline's keys, wherever text is typed. Every other scope there comes first.
    Text,
}

impl Scope {
    pub const PANE: &[Self] =
        &[Self::Pane, Self::Agent, Self::Checks, Self::Transcript, Self::Scroll];
    pub const PROCESS: &[Self] = &[Self::Process, Self::Pane, Self::Scroll];
    pub const ROSTER: &[Self] = &[Self::Roster, Self::Agent, Self::Checks, Self::Scroll];
    pub const REVIEW: &[Self] = &[Self::Review, Self::Checks, Self::Scroll];
    pub const REWIND: &[Self] = &[Self::Rewind, Self::Scroll];
    pub const COMMIT: &[Self] = &[Self::Commit, Self::Scroll, Self::Form];
    pub const INBOX: &[Self] = &[Self::Inbox, Self::Scroll];

    /// Whether letters are text here.
    pub fn takes_text(self) -> bool {
        matches!(self, Self::Composer | Self::Form | Self::Text)
    }

    /// Whether some view has the keys of both.
    fn meets(self, other: Self) -> bool {
        let views = [
            Self::PANE,
            Self::PROCESS,
            Self::ROSTER,
            Self::REVIEW,
            Self::REWIND,
            Self::INBOX,
            &Self::COMMIT[..2],
        ];
        self == other
            || [self, other].contains(&Self::Global)
            || [self, other].contains(&Self::Text) && self.takes_text() && other.takes_text()
            || views.iter().any(|view| view.contains(&self) && view.contains(&other))
    }
}

impl Action {
    fn row(self) -> &'static table::Row {
        &table::ROWS[self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().replace('_', "-");
        Self::ALL.iter().copied().find(|action| action.name().eq_ignore_ascii_case(&name))
    }

    /// Those that are slash commands too.
    pub fn commands() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|action| action.is_command())
    }

    /// The slash command of this name, or of the name that it has in other tools.
    pub fn command(name: &str) -> Option<Self> {
        match name {
            "exit" | "q" => Some(Self::Quit),
            "clear" => Some(Self::New),
            _ => Self::named(name).filter(|action| action.is_command()),
        }
    }

    /// Whether a user's own command of this name runs, and not a built-in one.
    pub fn leaves_name(name: &str) -> bool {
        name == "clear" || Self::command(name).is_none_or(|action| table::LATER.contains(&action))
    }

    pub fn is_command(self) -> bool {
        self.usage().starts_with('/')
    }

    /// Whether its command cannot do without arguments.
    pub fn needs_arguments(self) -> bool {
        self.usage().split(' ').nth(1).is_some_and(|first| !first.starts_with('['))
    }

    /// Whether its first argument is an agent's id.
    pub fn takes_agent(self) -> bool {
        self.usage()
            .split(' ')
            .nth(1)
            .is_some_and(|first| first.trim_start_matches('[').starts_with("ID"))
    }

    pub fn name(self) -> &'static str {
        self.usage().trim_start_matches('/').split(' ').next().unwrap_or_default()
    }

    /// Such as `/cancel ID|all`.
    pub fn usage(self) -> &'static str {
        self.row().usage
    }

    pub fn scope(self) -> Scope {
        self.row().scope
    }

    pub fn help(self) -> &'static str {
        self.row().help
    }

    fn default_keys(self) -> Vec<Key> {
        self.row().keys.iter().filter_map(|key| key.parse().ok()).collect()
    }
}

/// Each action's keys, in the order of [`Action`].
pub struct Keymap(Vec<Vec<Key>>);

impl Default for Keymap {
    fn default() -> Self {
        Self(Action::ALL.iter().map(|action| action.default_keys()).collect())
    }
}

impl Keymap {
    /// With the user's `[keys]`. A bad or clashing binding is left out, and the problems say why.
    pub fn with(bindings: &BTreeMap<String, String>) -> (Self, Vec<String>) {
        let (mut keymap, mut problems, mut changed) = (Self::default(), Vec::new(), Vec::new());
        for (name, keys) in bindings {
            match binding(name, keys) {
                Ok((action, keys)) => {
                    keymap.0[action as usize] = keys;
                    changed.push(action);
                }
                Err(cause) => problems.push(format!("[keys] {name}: {cause}")),
            }
        }
        for &later in table::LATER.iter().filter(|it| !changed.contains(it)) {
            let near = changed.iter().filter(|it| it.scope().meets(later.scope()));
            let taken: Vec<Key> = near.flat_map(|it| keymap.keys(*it)).copied().collect();
            keymap.0[later as usize].retain(|key| !taken.contains(key));
        }
        // All are bound before any is checked, so that two actions can swap their keys.
        while let Some((action, key, other)) = changed.iter().find_map(|it| keymap.clash(*it)) {
            let (name, other) = (action.name(), other.name());
            problems.push(format!(
                "[keys] {name}: {key} is the key of `{other}`; choose another, or rebind that too"
            ));
            keymap.0[action as usize] = action.default_keys();
            changed.retain(|it| *it != action);
        }
        for action in changed.into_iter().filter(|it| it.scope().meets(Scope::Text)) {
            let taken =
                keymap.keys(action).iter().filter_map(|key| Some((key, keymap.editing(*key)?)));
            problems.extend(taken.filter(|(_, other)| *other != action).map(|(key, other)| {
                let (name, other) = (action.name(), other.name());
                format!(
                    "[keys] {name}: {key} is also the key of `{other}`, which loses it; give that \
                     another key, or \"none\""
                )
            }));
        }
        (keymap, problems)
    }

    fn editing(&self, key: Key) -> Option<Action> {
        self.action(key, &[Scope::Text]).filter(|action| action.scope() == Scope::Text)
    }

    /// A text box knows its actions by their first default keys. `None` for a key that the user has
    /// taken from its action.
    pub fn for_text_box(&self, event: KeyEvent) -> Option<KeyEvent> {
        let key = Key::from(event);
        let had_it = |it: &Action| it.scope() == Scope::Text && it.default_keys().contains(&key);
        match self.editing(key) {
            Some(action) => action.default_keys().first().copied().map(KeyEvent::from),
            None => (!Action::ALL.iter().any(had_it)).then_some(event),
        }
    }

    fn clash(&self, action: Action) -> Option<(Action, Key, Action)> {
        // A key that is taken from readline is only reported.
        let is_near = |scope: Scope| {
            scope.meets(action.scope()) && (scope != Scope::Text || scope == action.scope())
        };
        let near = |other: &&Action| **other != action && is_near(other.scope());
        Action::ALL.iter().filter(near).find_map(|&other| {
            // Some defaults shadow others on purpose, as a form's Tab does the workspace's.
            let meant = |key| [action, other].iter().all(|it| it.default_keys().contains(key));
            let shared = |key: &&Key| self.keys(other).contains(key);
            let key = self.keys(action).iter().filter(shared).find(|key| !meant(*key))?;
            Some((action, *key, other))
        })
    }

    pub fn keys(&self, action: Action) -> &[Key] {
        &self.0[action as usize]
    }

    /// How the screen names an action: by its first key, else by its command.
    pub fn label(&self, action: Action) -> String {
        self.keys(action).first().map_or_else(|| format!("/{}", action.name()), Key::to_string)
    }

    /// The first of `scopes` that binds the key wins.
    pub fn action(&self, key: Key, scopes: &[Scope]) -> Option<Action> {
        scopes.iter().chain(&[Scope::Global]).find_map(|scope| {
            let bound =
                |action: &Action| action.scope() == *scope && self.keys(*action).contains(&key);
            Action::ALL.iter().copied().find(bound)
        })
    }
}

/// Reads `name = "key"`, `"key, key"` or `"none"`.
fn binding(name: &str, keys: &str) -> Result<(Action, Vec<Key>), String> {
    let action = Action::named(name).ok_or_else(|| {
        match nearest(name, Action::ALL.iter().map(|action| action.name())) {
            Some(near) => format!("there is no such action; did you mean `{near}`?"),
            None => "there is no such action; /help lists their names".to_owned(),
        }
    })?;
    let keys: Vec<Key> = match keys.trim() {
        none if none.is_empty() || none.eq_ignore_ascii_case("none") => Vec::new(),
        one if one.parse::<Key>().is_ok() => vec![one.parse()?],
        several => several.split(',').map(str::parse).collect::<Result<_, _>>()?,
    };
    let among_text = action.scope().takes_text() || action.scope() == Scope::Global;
    for key in &keys {
        if key.is_typing() && among_text && action != Action::Help {
            return Err(format!("`{key}` is needed for typing; use a key with ctrl, or f1 to f12"));
        }
        if let Some(other) = key.arrives_as() {
            return Err(format!("terminals send {key} as {other}; choose another key"));
        }
    }
    if keys.is_empty() && matches!(action, Action::Back | Action::Send | Action::Confirm) {
        return Err("the workspace cannot be used without a key for this".to_owned());
    }
    Ok((action, keys))
}

#[cfg(test)]
mod tests;
