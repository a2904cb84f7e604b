//! Reading files as people really save them, and replacing them whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::create_private_dir;

const MAX_MEBIBYTES: u64 = 4;

/// The text of a file that a user wrote: UTF-8, UTF-16 or Windows-1252, returned without a byte
/// order mark and with `\n` line ends. Errors name the file.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || {
        // Opening a pipe would wait for ever.
        ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
        let limit = MAX_MEBIBYTES << 20;
        let mut bytes = Vec::new();
        File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, "it is larger than {MAX_MEBIBYTES} MiB");
        let text = decode(bytes);
        ensure!(!text.contains('\0'), "it is not a text file");
        Ok(text)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Like [`read_text`], for a file that need not exist.
pub fn read_optional(path: &Path) -> Result<Option<String>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        _ => read_text(path).map(Some),
    }
}

pub fn decode(bytes: Vec<u8>) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes).unwrap_or_else(|error| mixed(error.as_bytes())),
    };
    if !text.contains(['\r', '\u{feff}']) {
        return text;
    }
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Keeps what is valid UTF-8, and reads every other byte as Windows-1252.
fn mixed(bytes: &[u8]) -> String {
    const FROM_0X80: &str = "€�‚ƒ„…†‡ˆ‰Š‹Œ�Ž��‘’“”•–—˜™š›œ�žŸ";
    let legacy =
        |&byte: &u8| FROM_0X80.chars().nth(usize::from(byte & 0x7f)).unwrap_or(char::from(byte));
    let chunks = bytes.utf8_chunks();
    chunks
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(legacy)))
        .collect()
}

/// Replaces a file atomically, through a symlink if it is one. Only its owner can read the result.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().unwrap_or(Path::new("."));
        create_private_dir(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
