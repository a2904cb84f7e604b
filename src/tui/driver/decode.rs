//! Turns a terminal's bytes into events.
//!
//! crossterm's own parser drops the kitty protocol's base key, without which Ctrl+C on a Cyrillic
//! layout is Ctrl with a letter that no binding names.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// No sequence that means anything here is longer.
const LONGEST_SEQUENCE: usize = 256;

/// The kitty protocol numbers keys that have no character from here on.
const PRIVATE_USE: std::ops::RangeInclusive<u32> = 0xe000..=0xf8ff;
const F13: u32 = 57376;
const KEYPAD: u32 = 57399;
const KEYPAD_CHARACTERS: &[u8] = b"0123456789./*-+\r=,";
const KEYPAD_KEYS: [KeyCode; 10] = {
    use KeyCode::*;
    [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete]
};

/// The event, if the bytes mean one, and how many they are. `None` while they are not all there.
type Decoded = Option<(Option<Event>, usize)>;

#[derive(Default)]
pub struct Decoder {
    /// The start of something whose end has not come.
    pending: Vec<u8>,
    /// How much of a paste is known not to hold its end.
    searched: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8], events: &mut Vec<Event>) {
        self.pending.extend_from_slice(bytes);
        let mut at = 0;
        while let Some((event, length)) = match &self.pending[at..] {
            rest if rest.starts_with(PASTE_START) => paste(rest, &mut self.searched),
            rest => decode(rest),
        } {
            events.extend(event);
            at += length;
        }
        self.pending.drain(..at);
    }

    /// Once nothing more has come, an escape that begins no sequence is the key.
    pub fn pause(&mut self, events: &mut Vec<Event>) {
        if self.pending == [ESC] {
            self.pending.clear();
            events.push(key(KeyCode::Esc, KeyModifiers::NONE));
        }
    }
}

fn paste(bytes: &[u8], searched: &mut usize) -> Decoded {
    let from = std::mem::take(searched).max(PASTE_START.len());
    let Some(end) = memchr::memmem::find(&bytes[from..], PASTE_END).map(|at| from + at) else {
        *searched = bytes.len() - PASTE_END.len();
        return None;
    };
    let text = String::from_utf8_lossy(&bytes[PASTE_START.len()..end]).into_owned();
    Some((Some(Event::Paste(text)), end + PASTE_END.len()))
}

fn decode(bytes: &[u8]) -> Decoded {
    let plain = |code: Option<KeyCode>| code.map(|code| key(code, KeyModifiers::NONE));
    match *bytes {
        [] | [ESC] | [ESC, b'O'] | [ESC, b'[', b'['] => None,
        [ESC, ESC, ..] => Some((plain(Some(KeyCode::Esc)), 1)),
        [ESC, b'O', letter, ..] => Some((plain(lettered(letter)), 3)),
        // The Linux console's F1 to F5.
        [ESC, b'[', b'[', letter @ b'A'..=b'E', ..] => {
            Some((plain(Some(KeyCode::F(letter - b'A' + 1))), 4))
        }
        [ESC, b'[', b'M', ref report @ ..] => {
            let [button, x, y] = report.first_chunk()?.map(|it| it.saturating_sub(32).into());
            Some((mouse(button, x, y, false), 6))
        }
        [ESC, b'[', ref rest @ ..] => {
            let is_end = |byte: &u8| !(b'0'..=b'?').contains(byte);
            let Some(end) = rest.iter().take(LONGEST_SEQUENCE).position(is_end) else {
                return (rest.len() >= LONGEST_SEQUENCE).then_some((None, LONGEST_SEQUENCE + 2));
            };
            // What cannot end a sequence is a key of its own.
            let length = end + 2 + usize::from(rest[end].is_ascii_graphic());
            Some((sequence(&String::from_utf8_lossy(&rest[..end]), rest[end]), length))
        }
        [ESC, ref rest @ ..] => {
            character(rest, KeyModifiers::ALT).map(|(event, length)| (event, length + 1))
        }
        _ => character(bytes, KeyModifiers::NONE),
    }
}

fn character(bytes: &[u8], modifiers: KeyModifiers) -> Decoded {
    let start = &bytes[..bytes.len().min(4)];
    let Some(typed) = start.utf8_chunks().next()?.valid().chars().next() else {
        return Some((None, str::from_utf8(start).err()?.error_len()?));
    };
    let with_ctrl = |byte: u8| key(KeyCode::Char(byte.into()), modifiers | KeyModifiers::CONTROL);
    let event = match typed {
        '\r' | '\t' | '\x7f' => key(code_of(typed), modifiers),
        '\0' => with_ctrl(b' '),
        '\x01'..='\x1a' => with_ctrl(typed as u8 - 1 + b'a'),
        '\x1c'..='\x1f' => with_ctrl(typed as u8 - 0x1c + b'4'),
        _ => key(KeyCode::Char(typed), modifiers),
    };
    Some((Some(event), typed.len_utf8()))
}

/// `ESC [ parameters last`, where `;` parts the parameters and `:` the numbers within one.
fn sequence(parameters: &str, last: u8) -> Option<Event> {
    let number = |parameter: usize, part: usize| -> Option<u32> {
        let parameter = parameters.trim_start_matches('<').split(';').nth(parameter)?;
        parameter.split(':').nth(part)?.parse().ok()
    };
    let modifiers = modifiers(number(1, 0).unwrap_or(1).saturating_sub(1));
    let code = match last {
        b'M' | b'm' if parameters.starts_with('<') => {
            return mouse(number(0, 0)?, number(1, 0)?, number(2, 0)?, last == b'm');
        }
        b'I' => return Some(Event::FocusGained),
        b'O' => return Some(Event::FocusLost),
        // A key that was let go.
        _ if number(1, 1) == Some(3) => return None,
        b'u' => return kitty_key(number(0, 0)?, number(0, 1), number(0, 2), modifiers),
        b'~' if number(0, 0)? == 27 => return kitty_key(number(2, 0)?, None, None, modifiers),
        b'~' => numbered(number(0, 0)?)?,
        b'Z' => return Some(key(KeyCode::Tab, KeyModifiers::SHIFT)),
        letter => lettered(letter)?,
    };
    Some(key(code, modifiers))
}

/// `base` is the key in the same place on a US keyboard.
fn kitty_key(
    number: u32,
    shifted: Option<u32>,
    base: Option<u32>,
    mut modifiers: KeyModifiers,
) -> Option<Event> {
    let is_shortcut = modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    let is_foreign = number > 0x7f && !PRIVATE_USE.contains(&number);
    let number = match (base, shifted) {
        // A Latin layout, such as Dvorak, means the letters that it shows.
        (Some(base), _) if is_shortcut && is_foreign => base,
        (_, Some(shifted)) if modifiers.contains(KeyModifiers::SHIFT) => {
            modifiers -= KeyModifiers::SHIFT;
            shifted
        }
        _ => number,
    };
    let code = match (number.checked_sub(KEYPAD).map(|at| at as usize), number) {
        _ if !PRIVATE_USE.contains(&number) => code_of(char::from_u32(number)?),
        (Some(at), _) if at < KEYPAD_CHARACTERS.len() => code_of(KEYPAD_CHARACTERS[at].into()),
        (Some(at), _) => *KEYPAD_KEYS.get(at - KEYPAD_CHARACTERS.len())?,
        (None, F13..) => KeyCode::F((number - F13 + 13) as u8),
        (None, _) => return None,
    };
    Some(key(code, modifiers))
}

fn code_of(character: char) -> KeyCode {
    match character {
        '\x1b' => KeyCode::Esc,
        '\r' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\x7f' => KeyCode::Backspace,
        _ => KeyCode::Char(character),
    }
}

fn lettered(letter: u8) -> Option<KeyCode> {
    Some(match letter {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'F' => KeyCode::End,
        b'H' => KeyCode::Home,
        b'P'..=b'S' => KeyCode::F(letter - b'P' + 1),
        _ => return None,
    })
}

fn numbered(number: u32) -> Option<KeyCode> {
    const FUNCTION_KEYS: [u32; 20] =
        [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34];
    Some(match number {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        _ => KeyCode::F(FUNCTION_KEYS.iter().position(|it| *it == number)? as u8 + 1),
    })
}

/// The bits above these are Caps Lock and Num Lock.
fn modifiers(bits: u32) -> KeyModifiers {
    use KeyModifiers as With;
    let all = [With::SHIFT, With::ALT, With::CONTROL, With::SUPER, With::HYPER, With::META];
    all.into_iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1).map(|it| it.1).collect()
}

fn key(code: KeyCode, modifiers: KeyModifiers) -> Event {
    let is_back_tab = code == KeyCode::Tab && modifiers.contains(KeyModifiers::SHIFT);
    Event::Key(KeyEvent::new(if is_back_tab { KeyCode::BackTab } else { code }, modifiers))
}

/// The place counts from 1.
fn mouse(bits: u32, x: u32, y: u32, is_release: bool) -> Option<Event> {
    const MOVED: u32 = 32;
    let buttons = [MouseButton::Left, MouseButton::Middle, MouseButton::Right];
    let kind = match (bits & !0b11100, buttons.get(bits as usize & 3).copied()) {
        (64, _) => MouseEventKind::ScrollUp,
        (65, _) => MouseEventKind::ScrollDown,
        (..MOVED, Some(button)) if is_release => MouseEventKind::Up(button),
        (..MOVED, Some(button)) => MouseEventKind::Down(button),
        // The oldest form of report does not say which one was let go.
        (..MOVED, None) => MouseEventKind::Up(MouseButton::Left),
        (MOVED..64, Some(button)) => MouseEventKind::Drag(button),
        _ => return None,
    };
    let (column, row) =
        (x.saturating_sub(1).try_into().ok()?, y.saturating_sub(1).try_into().ok()?);
    Some(Event::Mouse(MouseEvent { kind, column, row, modifiers: modifiers(bits >> 2 & 7) }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::keymap::Key;

    fn decoded<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Event> {
        let (mut decoder, mut events) = (Decoder::default(), Vec::new());
        chunks.into_iter().for_each(|chunk| decoder.feed(chunk, &mut events));
        decoder.pause(&mut events);
        events
    }

    #[test]
    fn keys_are_read_as_terminals_send_them() {
        #[rustfmt::skip]
        let cases = [
            ("aЖ時\r\n\t\x7f\x08\x1f\0", "a Ж 時 enter ^J tab backspace ^H ctrl+7 ctrl+space"),
            ("\x1b", "esc"), ("\x1b\x1b", "esc esc"), ("\x1b\x1b[A", "esc up"),
            ("\x1bb\x1b\r\x1b\x7f", "alt+b alt+enter alt+backspace"),
            ("\x1bOA\x1b[B\x1b[1;5C\x1b[1;3D\x1b[Z", "up down ctrl+right alt+left shift+tab"),
            ("\x1b[H\x1b[4~\x1b[3~\x1b[5;2~", "home end delete shift+pageup"),
            ("\x1bOP\x1b[Q\x1b[13~\x1b[[E\x1b[24~\x1b[57376u", "f1 f2 f3 f5 f12 f13"),
            ("\x1b[27u\x1b[13;2u\x1b[9;2u\x1b[27;2;13~", "esc shift+enter shift+tab shift+enter"),
            ("\x1b[57414u\x1b[57400u\x1b[57419u\x1b[57441u", "enter 1 up"),
            ("\x1b[99;197u\x1b[99;5:3u\x1b[45:95;6u", "^C ctrl+_"),
            // Russian, Serbian and Greek, and then Dvorak.
            ("\x1b[1089::99;5u\x1b[1094::99;5u\x1b[968::99;5u\x1b[106::99;5u", "^C ^C ^C ^J"),
            ("\x1b[1080::98;3u\x1b[1089:1057:99;6u\x1b[1089::99u", "alt+b ^C с"),
            ("\x1b[?5u\x1b[?62;4cx\x1b[12\x03", "x ^C"),
        ];
        for (bytes, names) in cases {
            let read = decoded([bytes.as_bytes()]).into_iter();
            let read: Vec<_> = read.map(|it| Key::from(it.as_key_event().unwrap())).collect();
            let wanted: Vec<Key> = names.split(' ').map(|name| name.parse().unwrap()).collect();
            assert_eq!(read, wanted, "{bytes:?}");
        }
    }

    #[test]
    fn the_mouse_the_focus_and_pastes_are_read() {
        use MouseEventKind::*;
        let bytes = b"\x1b[<0;3;4M\x1b[<32;300;4M\x1b[<0;1;1m\x1b[<69;1;1M\x1b[M#\"#";
        let reports = decoded([&bytes[..]]).into_iter().map(|it| it.as_mouse_event().unwrap());
        let left = MouseButton::Left;
        assert_eq!(
            Vec::from_iter(reports.map(|it| (it.kind, it.column, it.row))),
            [
                (Down(left), 2, 3),
                (Drag(left), 299, 3),
                (Up(left), 0, 0),
                (ScrollDown, 0, 0),
                (Up(left), 1, 2)
            ]
        );
        let events = decoded(b"\x1b[O\x1b[200~a\x1b[A\r\xff\x1b[201~\x1b[I".chunks(1));
        let pasted = Event::Paste("a\x1b[A\r\u{fffd}".into());
        assert_eq!(events, [Event::FocusLost, pasted, Event::FocusGained]);
    }

    #[test]
    fn any_bytes_read_the_same_however_they_are_split() {
        let parts: &[&[u8]] = &[
            b"\x1b",
            b"\x1b[",
            b"[",
            b"O",
            b"M",
            b"<",
            b"1",
            b"57399",
            b"99999999999",
            b";",
            b":",
            b"u",
            b"~",
            b"A",
            b"\xd0",
            b"\xb6",
            b"\xff",
            b"\r",
            PASTE_START,
            PASTE_END,
        ];
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..5000 {
            let bytes: Vec<u8> =
                (0..20).flat_map(|_| parts[random.usize(..parts.len())]).copied().collect();
            let size = random.usize(1..8);
            assert_eq!(decoded(bytes.chunks(size)), decoded([&bytes[..]]), "{bytes:?}");
        }
    }
}
