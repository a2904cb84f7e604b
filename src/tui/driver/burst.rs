//! A terminal without bracketed paste sends a paste as keys, faster than anyone types. Taken one
//! by one, each would wrap all the text anew, and each line would be sent as a message.

use crossterm::event::{Event, KeyCode, KeyModifiers};

/// So many characters in one burst are a paste.
const PASTE_KEYS: usize = 1000;

pub fn with_pastes(burst: &[Event]) -> Vec<Event> {
    let mut events = Vec::new();
    for run in burst.chunk_by(|a, b| character(a).is_some() && character(b).is_some()) {
        if run.len() < PASTE_KEYS {
            events.extend_from_slice(run);
            continue;
        }
        let text: String = run.iter().filter_map(character).collect();
        // A script that types a long message ends it with Enter.
        let pasted = text.strip_suffix('\r').unwrap_or(&text);
        events.push(Event::Paste(pasted.to_owned()));
        events.extend(run.last().filter(|_| pasted.len() < text.len()).cloned());
    }
    events
}

/// The character of pasted text that a terminal would send as this event.
fn character(event: &Event) -> Option<char> {
    let key = event.as_key_press_event()?;
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(c), KeyModifiers::NONE) => Some(c),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => None,
    }
}
