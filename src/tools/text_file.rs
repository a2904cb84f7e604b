//! Changing a text file without disturbing what the agent did not mean to change.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use similar::TextDiff;

const BOM: &str = "\u{feff}";
/// Larger files are read a page at a time, and are not edited.
pub const MAX_WHOLE_BYTES: u64 = 32 << 20;
const MAX_DIFF_BYTES: usize = 256 << 10;

/// Opens a regular file. Anything else, such as a pipe, could make a read wait for ever.
pub fn open(path: &Path) -> io::Result<File> {
    let kind = fs::metadata(path)?.file_type();
    match kind.is_file() {
        true => File::open(path),
        false if kind.is_dir() => Err(io::Error::other("it is a folder; use `list`")),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// A file's content exactly as stored; `None` if it does not exist.
pub fn load(path: &Path) -> io::Result<Option<String>> {
    let file = match open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    if file.metadata()?.len() > MAX_WHOLE_BYTES {
        let limit = MAX_WHOLE_BYTES >> 20;
        return Err(io::Error::other(format!("it is larger than {limit} MiB; use a command")));
    }
    let mut bytes = Vec::new();
    file.take(MAX_WHOLE_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.map(Some).ok_or_else(|| io::Error::other("it is not UTF-8 text; use a command"))
}

/// Whether most lines end in CRLF.
pub fn is_crlf(text: &str) -> bool {
    text.matches("\r\n").count() * 2 > text.matches('\n').count()
}

pub fn with_line_ends(text: &str, crlf: bool) -> String {
    let plain = text.replace("\r\n", "\n");
    if crlf { plain.replace('\n', "\r\n") } else { plain }
}

/// New content for a whole file, with the old content's line ends and byte order mark.
pub fn in_style_of(old: &str, new: &str) -> String {
    let bom = if old.starts_with(BOM) && !new.starts_with(BOM) { BOM } else { "" };
    match old.contains('\n') {
        true => bom.to_owned() + &with_line_ends(new, is_crlf(old)),
        false => bom.to_owned() + new,
    }
}

/// Replaces or creates a file in one step, keeping its mode and, where allowed, its owner.
pub fn save(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().ok_or_else(|| io::Error::other("it is not a file's path"))?;
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("the file is marked read-only"));
    }
    fs::create_dir_all(folder)?;
    // The umask narrows this for a new file.
    let mode = fs::Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let mut file =
        tempfile::Builder::new().prefix(".outrider-").permissions(mode).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Some(old) = old {
        _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_data()?;
    crate::workplace::replace(file.path(), path)?;
    file.disable_cleanup(true);
    Ok(())
}

pub struct Difference {
    pub unified: String,
    pub added: usize,
    pub removed: usize,
}

pub fn difference(name: &str, old: Option<&str>, new: &str) -> Difference {
    let plain = |text: &str| with_line_ends(text.trim_start_matches(BOM), false);
    let (before, after) = (plain(old.unwrap_or_default()), plain(new));
    let patience = std::time::Duration::from_secs(1);
    let diff = TextDiff::configure().timeout(patience).diff_lines(&before, &after);
    let old_name = if old.is_some() { name } else { "/dev/null" };
    let mut unified = diff.unified_diff().header(old_name, name).to_string();
    if unified.len() > MAX_DIFF_BYTES {
        let left_out = unified.len() - MAX_DIFF_BYTES;
        unified.truncate(unified.floor_char_boundary(MAX_DIFF_BYTES));
        unified += &format!("\n\\ {left_out} more bytes of this diff are not shown\n");
    }
    let changed = diff.ops().iter().filter(|op| op.tag() != similar::DiffTag::Equal);
    let (added, removed) = changed.fold((0, 0), |(added, removed), op| {
        (added + op.new_range().len(), removed + op.old_range().len())
    });
    Difference { unified, added, removed }
}
