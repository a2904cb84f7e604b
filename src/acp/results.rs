//! What came of a program's tool call, as the facts that Outrider's own tools record.

use std::path::Path;

use agent_client_protocol_schema::v1 as acp;
use serde_json::Value;

use super::calls::{Deed, Reported, name_of};
use crate::protocol::*;
use crate::tools::{Context, blocking, difference};

const LARGEST_FILE: u64 = 16 << 20;
/// Of one call's output.
const KEPT_BYTES: usize = 100_000;

impl Reported {
    pub fn output(&self) -> Option<String> {
        let raw = self.call.raw_output.as_ref().unwrap_or(&Value::Null);
        let text = |content: &acp::ToolCallContent| match content {
            acp::ToolCallContent::Content(acp::Content {
                content: acp::ContentBlock::Text(it),
                ..
            }) => Some(it.text.clone()),
            _ => None,
        };
        let content = self.call.content.iter().filter_map(text).collect::<Vec<_>>().join("\n");
        // The content is made for a screen, and may be a preview or in a fence.
        let exact = [&raw["metadata"]["display"]["text"], raw].map(Value::as_str);
        let rest = [&raw["content"], &raw["output"], &raw["message"]].map(Value::as_str);
        let shown =
            [Some(&*self.printed)].into_iter().chain(exact).chain([Some(&*content)]).chain(rest);
        shown.flatten().find(|text| !text.is_empty()).map(str::to_owned)
    }

    fn exit_code(&self) -> Option<i32> {
        let raw = self.call.raw_output.as_ref().unwrap_or(&Value::Null);
        let listed = raw["contents"].as_array().into_iter().flatten().map(|it| &it["exitCode"]);
        let places = [&raw["exit_code"], &raw["exitCode"], &raw["metadata"]["exit"]];
        let mut places = self.exit.iter().map(|it| &it["exit_code"]).chain(places).chain(listed);
        places.find_map(Value::as_i64).map(|code| code as i32)
    }

    /// One for each of its recorded calls. `was_stopped` if its turn was cancelled meanwhile.
    pub async fn results(&self, cx: &Context, was_stopped: bool) -> Vec<ToolResult> {
        let mut results = Vec::new();
        for (index, call) in self.recorded.iter().enumerate() {
            results.push(ToolResult {
                id: call.id.clone(),
                ..self.result(index, cx, was_stopped).await
            });
        }
        results
    }

    async fn result(&self, index: usize, cx: &Context, was_stopped: bool) -> ToolResult {
        if let Some(reason) = &self.denial {
            return ToolResult::denied(reason);
        }
        let (output, deed) = (self.output(), self.deed(true).unwrap_or(Deed::Other));
        let is_reported = output.is_some();
        let folder = format!("{}/", cx.place.named_folder().display());
        let mut result =
            ToolResult::of(clip(&output.unwrap_or_default().replace(&folder, ""), KEPT_BYTES), "");
        result.is_error = self.call.status != acp::ToolCallStatus::Completed;
        match deed {
            Deed::Command(_) if let Some(code) = self.exit_code() => {
                (result.facts.exit_code, result.is_error) = (Some(code), code != 0)
            }
            // Some report a command that was cancelled as completed.
            Deed::Command(_) if was_stopped || !self.has_ended() => {
                (result.is_error, result.facts.summary) = (true, "stopped".into())
            }
            _ if result.is_error => {}
            Deed::Command(_) => {
                (result.facts.unreported, result.facts.summary) = (true, "exit code unknown".into())
            }
            Deed::Read(path) => {
                let bytes = load(&path, cx).await;
                if let Some(numbered) = self
                    .output()
                    .zip(bytes.as_ref())
                    .and_then(|(shown, file)| numbered(&shown, file))
                {
                    result.output = clip(&numbered, KEPT_BYTES);
                }
                result.facts.summary = if is_reported {
                    count(result.output.lines().count(), "line")
                } else {
                    String::new()
                };
                result.facts.seen.push(Seen {
                    path: name_of(&path, cx),
                    fingerprint: bytes.as_deref().map(fingerprint),
                });
            }
            Deed::Edit(ref paths) if let Some(path) = paths.get(index) => {
                let name = name_of(path, cx);
                result.facts.diff = self.diff_of(path, cx);
                let fingerprint = load(path, cx).await.as_deref().map(fingerprint);
                result.facts.seen.push(Seen { path: name.clone(), fingerprint });
                result.facts.wrote = Some(name);
            }
            _ => result.facts.unreported = !is_reported,
        }
        result
    }

    /// Of a fragment or of the whole file, as the program gives it.
    pub fn diff_of(&self, path: &Path, cx: &Context) -> Option<String> {
        let name = name_of(path, cx);
        let whole_lines = |text: &str| {
            if text.is_empty() || text.ends_with('\n') {
                text.to_owned()
            } else {
                format!("{text}\n")
            }
        };
        let unified = |diff: &acp::Diff| {
            let old = diff.old_text.as_deref().map(whole_lines);
            difference(&name.to_string_lossy(), old.as_deref(), &whole_lines(&diff.new_text))
                .unified
        };
        self.diffs().filter(|diff| diff.path == path).map(unified).reduce(|all, more| all + &more)
    }
}

async fn load(path: &Path, cx: &Context) -> Option<Vec<u8>> {
    let file = cx.place.on_disk(&cx.locate(path.to_str()?).ok()?.real).ok()?;
    let read = move || {
        file.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_FILE)?;
        std::fs::read(file).ok()
    };
    blocking(read).await
}

/// With the numbers that `read` gives lines, if what was shown is a run of the file's.
fn numbered(shown: &str, file: &[u8]) -> Option<String> {
    let file = std::str::from_utf8(file).ok()?;
    let (start, _) =
        file.match_indices(shown).find(|(at, _)| *at == 0 || file[..*at].ends_with('\n'))?;
    let first = file[..start].matches('\n').count() + 1;
    Some((first..).zip(shown.lines()).map(|(number, line)| format!("{number}\t{line}\n")).collect())
}
