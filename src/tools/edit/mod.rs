//! `edit`: replace one piece of a file, as `read` showed it.

mod matching;
pub mod patch;
#[cfg(test)]
mod tests;

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::change::Change;
use super::{Call, Context, Order, Tool};
use crate::policy::{Action, Decision};
use crate::protocol::ToolResult;
use matching::{Found, Likeness};

/// In both strings of an edit that a patch has made, it begins each hunk. The rest of its line is
/// a text that comes before the hunk. Hooks thus see all that is written.
const HUNK: char = '\u{1e}';
const LINES_NAMED: usize = 8;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

impl Tool for Edit {
    const NAME: &str = "edit";
    const ABOUT: &str = "Replace exact text in a file. It must occur once, unless replace_all.";
    const ORDER: Order = Order::Alone;

    fn action(&self, cx: &Context) -> Result<Action, String> {
        Ok(Action::Write(cx.locate_existing(&self.path)?))
    }

    async fn preview(&self, call: Call<'_>) -> Result<Option<String>, String> {
        Ok(Some(self.plan(call).await?.into_diff()))
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        self.plan(call).await?.save(call).await
    }
}

impl Edit {
    async fn plan(&self, call: Call<'_>) -> Result<Change, String> {
        // An error must not show what a read would have to ask for.
        let may_read = matches!(call.action, Action::Write(target)
            if matches!(call.cx.standing().decide("read", &Action::Read(target.clone())), Decision::Allow { .. }));
        let edit = self.clone();
        Change::plan(call, move |text, name| {
            let name = name.display().to_string();
            let text = text.ok_or(format!("{name} does not exist; create it with `write`."))?;
            edit.apply(text, &name, may_read).map(|(new, note)| (Some(new), note))
        })
        .await
    }

    /// The new content, and what the model should know of how it matched.
    fn apply(&self, text: &str, name: &str, may_read: bool) -> Result<(String, String), String> {
        let [old, new] = [&self.old_string, &self.new_string].map(|it| it.replace("\r\n", "\n"));
        let absent = |what: &str, old: &str| {
            let nearest = may_read.then(|| matching::nearest(text, old)).flatten();
            let advice = "Read the file again, and copy the text without the line numbers.";
            format!(
                "{what} is not in {name}, so nothing changed. {}",
                nearest.as_deref().unwrap_or(advice)
            )
        };
        if old.starts_with(HUNK) {
            return Ok((apply_hunks(text, &old, &new, absent)?, String::new()));
        } else if old.is_empty() || old == new {
            return Err("`old_string` must not be empty, and must differ from `new_string`.".into());
        }
        let Found { likeness, places } =
            matching::find(text, &old).ok_or_else(|| absent("`old_string`", &old))?;
        let line = |place: &Range<usize>| text[..place.start].matches('\n').count() + 1;
        let lines: Vec<_> = places.iter().take(LINES_NAMED).map(line).collect();
        let difference = likeness.difference(&text[places[0].clone()], &old);
        if places.len() > 1 && likeness != Likeness::Same {
            return Err(format!(
                "`old_string` is not in {name} as you wrote it, so nothing changed. Lines {lines:?} \
                 differ from it only in {difference}. Include more of the lines around one."
            ));
        } else if places.len() > 1 && !self.replace_all {
            return Err(format!(
                "`old_string` occurs more than once in {name} (lines {lines:?}), so nothing changed. \
                 Include more of the lines around it, or set `replace_all`."
            ));
        }
        let (mut changed, mut done) = (String::with_capacity(text.len()), 0);
        for place in places {
            if place.start >= done {
                let replacement = matching::replacement(text, &place, &old, &new, likeness);
                changed.extend([
                    &text[done..place.start],
                    &replacement.ok_or_else(|| absent("That indentation", &old))?,
                ]);
                done = place.end;
            }
        }
        let note = match likeness {
            Likeness::Same => String::new(),
            _ => format!(" The text at line {} differed from yours in {difference}.", lines[0]),
        };
        Ok((changed + &text[done..], note))
    }
}

/// Each hunk takes the first whole lines that fit it, after the one before.
fn apply_hunks(
    text: &str,
    old: &str,
    new: &str,
    absent: impl Fn(&str, &str) -> String,
) -> Result<String, String> {
    let is_open = !text.is_empty() && !text.ends_with('\n');
    let ending = if super::text_file::is_crlf(text) { "\r\n" } else { "\n" };
    let (text, mut changed, mut done) =
        (text.to_owned() + if is_open { ending } else { "" }, String::new(), 0);
    let mut from = 0;
    for (number, (old, new)) in (1..).zip(old.split(HUNK).zip(new.split(HUNK)).skip(1)) {
        let [(anchor, old), (_, new)] =
            [old, new].map(|it| it.split_once('\n').unwrap_or((it, "")));
        if !["", patch::END_OF_FILE].contains(&anchor) {
            let found = matching::find(&text[from..], anchor)
                .ok_or_else(|| absent(&format!("`@@ {anchor}`"), anchor))?;
            let start = from + found.places[0].start;
            from = text[..start].rfind('\n').map_or(0, |end| end + 1).max(from);
        }
        let (place, likeness) = match matching::find_lines(&text[from..], old) {
            _ if old.is_empty() && new.is_empty() => continue,
            // With nothing to go by, it is added after its anchor's line, or at the end.
            _ if old.is_empty() => {
                let is_anchored = !["", patch::END_OF_FILE].contains(&anchor);
                let at = text[from..]
                    .find('\n')
                    .filter(|_| is_anchored)
                    .map_or(text.len(), |end| from + end + 1);
                (at..at, Likeness::Same)
            }
            Some(Found { likeness, places }) => {
                let place =
                    &places[if anchor == patch::END_OF_FILE { places.len() - 1 } else { 0 }];
                (from + place.start..from + place.end, likeness)
            }
            None => return Err(absent(&format!("The text of hunk {number}"), old)),
        };
        let replacement = matching::replacement(&text, &place, old, new, likeness);
        changed.extend([
            &text[done..place.start],
            &replacement.ok_or_else(|| absent("That indentation", old))?,
        ]);
        (done, from) = (place.end, place.end);
    }
    changed += &text[done..];
    Ok(changed.strip_suffix(ending).filter(|_| is_open).unwrap_or(&changed).to_owned())
}
