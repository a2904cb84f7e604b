//! The files that a user's words name as `@path`, `@path:12` or `@"a path"`.

use std::path::Path;

use super::core::Attachments;
use crate::protocol::spellings;
use crate::tools;

const MAX_ATTACHMENTS: usize = 32;

/// Each in about `room` bytes. It blocks.
pub fn read(text: &str, folder: &Path, room: usize) -> Result<Attachments, String> {
    let mut names: Vec<&str> = Vec::new();
    for (at, _) in text.match_indices('@') {
        let rest = &text[at + 1..];
        let name = match rest.strip_prefix('"') {
            _ if text[..at].ends_with(|c: char| !c.is_whitespace() && c != '(') => {
                continue;
            }
            Some(quoted) => quoted.split(['"', '\n']).next(),
            None => rest.split(char::is_whitespace).next(),
        };
        let name = name.into_iter().flat_map(spellings).find(|name| folder.join(name).is_file());
        names.extend(name.filter(|name| !names.contains(name)));
        if names.len() > MAX_ATTACHMENTS {
            return Err(format!("a message can attach {MAX_ATTACHMENTS} files at most"));
        }
    }
    let mut files = Attachments::default();
    for name in names {
        let file = tools::read(&folder.join(name), name.as_ref(), None, None, room);
        let file = file.map_err(|error| format!("cannot attach {name}: {error}"))?;
        files.text += &format!("<file path=\"{name}\">\n{}\n</file>\n", file.output.trim_end());
        files.images.extend(file.images);
    }
    Ok(files)
}
