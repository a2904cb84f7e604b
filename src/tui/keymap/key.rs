//! One key with its modifiers, as settings write it and as the screen shows it.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key {
    code: KeyCode,
    modifiers: KeyModifiers,
}

/// The first name of a key is the one shown.
const NAMES: &[(&str, KeyCode)] = &[
    ("enter", KeyCode::Enter),
    ("return", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("escape", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("↑", KeyCode::Up),
    ("↓", KeyCode::Down),
    ("←", KeyCode::Left),
    ("→", KeyCode::Right),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pgup", KeyCode::PageUp),
    ("pageup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
    ("pagedown", KeyCode::PageDown),
];

const MODIFIERS: &[(&str, KeyModifiers)] =
    &[("ctrl", KeyModifiers::CONTROL), ("alt", KeyModifiers::ALT), ("shift", KeyModifiers::SHIFT)];

impl Key {
    /// Terminals report the same key in several ways; this is the one form of them all.
    fn new(code: KeyCode, mut modifiers: KeyModifiers) -> Self {
        let code = match code {
            KeyCode::BackTab => {
                modifiers |= KeyModifiers::SHIFT;
                KeyCode::Tab
            }
            KeyCode::Char(c) => {
                let shifted = modifiers.contains(KeyModifiers::SHIFT);
                modifiers -= KeyModifiers::SHIFT;
                KeyCode::Char(match modifiers.contains(KeyModifiers::CONTROL) {
                    true => c.to_ascii_lowercase(),
                    false if shifted => c.to_ascii_uppercase(),
                    false => c,
                })
            }
            other => other,
        };
        Self { code, modifiers }
    }

    /// Whether it writes or erases in a text box.
    pub fn is_typing(self) -> bool {
        self.modifiers.is_empty() && matches!(self.code, KeyCode::Char(_) | KeyCode::Backspace)
    }

    /// The key that a plain terminal reports in its place.
    pub fn arrives_as(self) -> Option<&'static str> {
        match self.code {
            _ if self.modifiers != KeyModifiers::CONTROL => None,
            KeyCode::Char('i') => Some("tab"),
            KeyCode::Char('m') => Some("enter"),
            KeyCode::Char('[') => Some("esc"),
            _ => None,
        }
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self::new(event.code, event.modifiers)
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut rest, mut modifiers) = (text.trim(), KeyModifiers::NONE);
        if let Some(letter) = rest.strip_prefix('^').filter(|letter| !letter.is_empty()) {
            (rest, modifiers) = (letter, KeyModifiers::CONTROL);
        }
        while let Some((word, after)) = rest.split_once(['+', '-'])
            && let Some(modifier) = named(MODIFIERS, word.trim())
        {
            (rest, modifiers) = (after.trim(), modifiers | modifier);
        }
        let function = rest.strip_prefix(['f', 'F']).and_then(|number| number.parse().ok());
        let function = function.filter(|number| (1..=24).contains(number)).map(KeyCode::F);
        let single = rest.parse().ok().filter(|c: &char| !c.is_control()).map(KeyCode::Char);
        let code = named(NAMES, rest).or(function).or(single).ok_or_else(|| {
            format!("`{text}` is not a key; keys look like `x`, `ctrl+t`, `shift+tab` or `f2`")
        })?;
        Ok(Self::new(code, modifiers))
    }
}

fn named<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, value)| *value)
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (KeyCode::Char(c @ 'a'..='z'), KeyModifiers::CONTROL) = (self.code, self.modifiers) {
            return write!(f, "^{}", c.to_ascii_uppercase());
        }
        for (name, _) in MODIFIERS.iter().filter(|(_, it)| self.modifiers.contains(*it)) {
            write!(f, "{name}+")?;
        }
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (None, KeyCode::F(number)) => write!(f, "f{number}"),
            (None, code) => write!(f, "{code}"),
        }
    }
}

impl From<Key> for KeyEvent {
    fn from(key: Key) -> Self {
        Self::new(key.code, key.modifiers)
    }
}
