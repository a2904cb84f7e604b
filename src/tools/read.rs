//! `read`: a page of a text file with line numbers, or an image.

use std::fmt::Write;
use std::io::{self, BufRead, BufReader, Cursor, Read as _};
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Context, Tool, blocking, text_file};
use crate::policy::Action;
use crate::protocol::*;

const MAX_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    #[serde(alias = "file_path")]
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Lines; 2000 at most
    limit: Option<usize>,
}

impl Tool for Read {
    const NAME: &str = "read";
    const ABOUT: &str = "Read a file, with line numbers, or view an image.";

    fn action(&self, cx: &Context) -> Result<Action, String> {
        Ok(Action::Read(cx.locate_existing(&self.path)?))
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        let path = call.target()?;
        let name = call.cx.name_of(&path);
        let (offset, limit, room) = (self.offset, self.limit, call.cx.output_room);
        let (real, shown) = (call.cx.place.on_disk(&path), name.clone());
        let read = blocking(move || read(&real?, &shown, offset, limit, room)).await;
        let result = read.map_err(|error| call.cx.explain("read", &path, &error))?;
        if let Some(fingerprint) = result.facts.seen.first().and_then(|seen| seen.fingerprint) {
            call.cx.note_content(&path, fingerprint);
        }
        Ok(result)
    }
}

/// What `read` gives for `path`, which the agent knows as `name`, in about `room` bytes.
pub fn read(
    path: &Path,
    name: &Path,
    offset: Option<usize>,
    limit: Option<usize>,
    room: usize,
) -> io::Result<ToolResult> {
    let mut file = text_file::open(path)?;
    let size = file.metadata()?.len();
    let whole = size <= text_file::MAX_WHOLE_BYTES;
    let mut start = Vec::with_capacity(if whole { size as usize + 1 } else { 0 });
    (&mut file)
        .take(if whole { text_file::MAX_WHOLE_BYTES } else { 8192 })
        .read_to_end(&mut start)?;
    let seen = Seen { path: name.to_owned(), fingerprint: whole.then(|| fingerprint(&start)) };
    let mut result = match image_type(&start) {
        Some(media_type) => image(media_type, &start, size)?,
        None => {
            let start = from_utf16(&start).filter(|_| whole).unwrap_or(start);
            if start[..start.len().min(8192)].contains(&0) {
                return Err(io::Error::other(format!("it is a binary file of {size} bytes")));
            }
            let first = offset.unwrap_or(1).max(1);
            let lines = limit.filter(|&lines| lines > 0).unwrap_or(MAX_LINES).min(MAX_LINES);
            page(BufReader::new(Cursor::new(start).chain(file)), first, lines, room, whole)?
        }
    };
    result.facts.seen.push(seen);
    Ok(result)
}

fn page(
    mut text: impl BufRead,
    first: usize,
    lines: usize,
    room: usize,
    count_rest: bool,
) -> io::Result<ToolResult> {
    let mut passed = 0;
    while passed + 1 < first && text.skip_until(b'\n')? > 0 {
        passed += 1;
    }
    let (mut output, mut line, mut last) = (String::new(), Vec::new(), passed);
    while last - passed < lines && output.len() < room {
        line.clear();
        if (&mut text).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        last += 1;
        let left_out = if line.ends_with(b"\n") { 0 } else { text.skip_until(b'\n')? };
        let bytes = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        _ = write!(
            output,
            "{last}\t{}",
            String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n'])
        );
        if left_out > 1 {
            _ = write!(output, "… [{left_out} more bytes in this line; a command can show them]");
        }
        output.push('\n');
    }
    if last == passed && passed > 0 {
        let length = count(passed, "line");
        return Err(io::Error::other(format!("offset {first} is past its end: it has {length}")));
    }
    if !text.fill_buf()?.is_empty() {
        let total = count_rest.then(|| format!(" of {}", last + text.split(b'\n').count()));
        let total = total.unwrap_or_default();
        _ = write!(output, "[Lines {first}-{last}{total}. Read on with offset {}.]", last + 1);
    }
    if output.is_empty() {
        output += "[The file is empty.]";
    }
    Ok(ToolResult::of(output, count(last - passed, "line")))
}

fn from_utf16(bytes: &[u8]) -> Option<Vec<u8>> {
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return None,
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect();
    Some(String::from_utf16_lossy(&units).into_bytes())
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

fn image(media_type: &str, bytes: &[u8], size: u64) -> io::Result<ToolResult> {
    if size > text_file::MAX_WHOLE_BYTES {
        let limit = text_file::MAX_WHOLE_BYTES >> 20;
        return Err(io::Error::other(format!("the image has over {limit} MiB; scale it down")));
    }
    let (image, was) = crate::images::fit(media_type, bytes).map_err(io::Error::other)?;
    let scaled = was
        .map(|(width, height)| format!(", scaled down from {width}×{height}"))
        .unwrap_or_default();
    Ok(ToolResult {
        images: vec![image],
        ..ToolResult::of(format!("[An {media_type} of {size} bytes{scaled}.]"), "image")
    })
}
