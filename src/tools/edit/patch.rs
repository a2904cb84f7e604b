//! `apply_patch`, for the models that were trained on it. A patch becomes one `edit` or `write`
//! for each file, so that rules, hooks and approvals see what they always do.

use serde_json::{Value, json};

use super::HUNK;
use crate::protocol::{ToolCall, ToolResult, ToolSchema};
use crate::tools::arguments;

pub const NAME: &str = "apply_patch";
pub(super) const END_OF_FILE: &str = "*** End of File";
const ABOUT: &str = "Change files. Between `*** Begin Patch` and `*** End Patch`: `*** Add File: PATH` with + lines, \
    `*** Delete File: PATH`, or `*** Update File: PATH` with @@ hunks of space, - and + lines.";
const MOST_FILES: usize = 1000;

pub fn schema() -> ToolSchema {
    let parameters = json!({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]});
    ToolSchema { name: NAME.into(), description: ABOUT.into(), parameters }
}

pub fn calls(call: &ToolCall) -> Result<Vec<ToolCall>, String> {
    let fields = arguments::object(&call.arguments)?;
    let patch = ["input", "patch"].iter().find_map(|name| fields.get(*name)?.as_str());
    let patch = patch.ok_or("Give the patch as the string `input`.")?.replace("\r\n", "\n");
    let body = patch
        .split_once("*** Begin Patch")
        .and_then(|(_, rest)| rest.rsplit_once("\n*** End Patch"));
    let (body, _) = body.ok_or("A patch stands between `*** Begin Patch` and `*** End Patch`.")?;
    let is_header = |line: &&str| line.starts_with("*** ") && line.contains(" File: ");
    let lines: Vec<_> = body.lines().skip_while(|line| line.trim().is_empty()).collect();
    let files: Vec<_> = lines.chunk_by(|_, next| !is_header(next)).collect();
    if !(1..=MOST_FILES).contains(&files.len()) {
        return Err(format!("A patch changes 1 to {MOST_FILES} files."));
    }
    let part = |(name, arguments): (&str, Value)| ToolCall {
        id: call.id.clone(),
        ..ToolCall::new(name, &arguments)
    };
    files.into_iter().map(|lines| file(lines[0], &lines[1..]).map(part)).collect()
}

fn file(header: &str, lines: &[&str]) -> Result<(&'static str, Value), String> {
    let stray =
        |line: &str| format!("Nothing changed, since this line has no place in a patch: {line}");
    let (verb, path) = header.split_once(" File: ").ok_or_else(|| stray(header))?;
    // Blank lines before the next header belong to nothing.
    let (path, lines) = (
        path.trim(),
        &lines[..lines.iter().rposition(|it| !it.is_empty()).map_or(0, |last| last + 1)],
    );
    match verb {
        "*** Delete" => Ok(("write", json!({"path": path, "content": "", "delete": true}))),
        "*** Add" => {
            let added = |line: &&str| {
                Ok(line
                    .strip_prefix('+')
                    .or(line.is_empty().then_some(""))
                    .ok_or_else(|| stray(line))?
                    .to_owned()
                    + "\n")
            };
            Ok((
                "write",
                json!({"path": path, "content": lines.iter().map(added).collect::<Result<String, String>>()?}),
            ))
        }
        "*** Update" => {
            let (mut old, mut new) = (String::new(), String::new());
            for hunk in lines.chunk_by(|_, next| !next.starts_with("@@")) {
                let (anchor, hunk) = hunk[0]
                    .strip_prefix("@@")
                    .map_or(("", hunk), |anchor| (anchor.trim(), &hunk[1..]));
                let (anchor, hunk) = hunk
                    .strip_suffix(&[END_OF_FILE])
                    .map_or((anchor, hunk), |hunk| (END_OF_FILE, hunk));
                // The numbers of a unified diff name no text.
                let anchor =
                    if anchor.starts_with('-') && anchor.contains("@@") { "" } else { anchor };
                [&mut old, &mut new]
                    .into_iter()
                    .for_each(|side| *side += &format!("{HUNK}{anchor}\n"));
                for line in hunk {
                    let sides = match line.chars().next() {
                        _ if line.starts_with("*** Move to:") => return Err("Nothing changed: a patch cannot move a file. Use `mv`, and then patch it.".into()),
                        _ if line.contains(HUNK) => return Err(stray(line)),
                        None | Some(' ') => vec![&mut old, &mut new],
                        Some('-') => vec![&mut old],
                        Some('+') => vec![&mut new],
                        _ => return Err(stray(line)),
                    };
                    sides
                        .into_iter()
                        .for_each(|side| side.extend([line.get(1..).unwrap_or_default(), "\n"]));
                }
            }
            match old == new {
                true => Err(format!("Nothing changed: the patch has no + or - line for {path}.")),
                false => Ok(("edit", json!({"path": path, "old_string": old, "new_string": new}))),
            }
        }
        _ => Err(stray(header)),
    }
}

/// One result for its parts, which ended at the first that failed. `left` were not tried.
pub fn joined(parts: Vec<ToolResult>, left: usize) -> ToolResult {
    let mut whole = ToolResult::default();
    for ToolResult { output, is_error, facts, .. } in parts {
        whole.output += &format!("{}{output}", if whole.output.is_empty() { "" } else { "\n" });
        (whole.is_error, whole.facts.denied, whole.facts.halt) =
            (is_error, facts.denied, facts.halt);
        whole.facts.summary = facts.summary;
        whole.facts.seen.extend(facts.seen);
        whole.facts.diff =
            whole.facts.diff.into_iter().chain(facts.diff).reduce(|all, more| all + &more);
        whole.facts.also_wrote.extend(facts.wrote);
    }
    whole.facts.wrote = whole.facts.also_wrote.pop();
    if left > 0 {
        whole.output += &format!("\nThe rest of the patch, for {left} more, was not applied.");
    }
    whole
}
