//! What `write` and `edit` share: working out a file's new content, showing it, and saving it.

use std::path::{Path, PathBuf};

use super::{Call, blocking, text_file};
use crate::protocol::{Seen, ToolResult, fingerprint};

pub struct Change {
    path: PathBuf,
    old: Option<String>,
    /// Absent if the file goes.
    new: Option<String>,
    note: String,
    difference: text_file::Difference,
}

impl Change {
    /// `rewrite` gets the file's present content, if it exists, and gives the new one with a note for the model.
    pub async fn plan(
        call: Call<'_>,
        rewrite: impl FnOnce(Option<&str>, &Path) -> Result<(Option<String>, String), String>
        + Send
        + 'static,
    ) -> Result<Self, String> {
        let path = call.target()?;
        let (name, real) = (call.cx.name_of(&path), call.cx.place.on_disk(&path).ok());
        let old = blocking(move || real.map_or(Ok(None), |it| text_file::load(&it))).await;
        let old = old.map_err(|error| call.cx.explain("change", &path, &error))?;
        blocking(move || {
            let (new, note) = rewrite(old.as_deref(), &name)?;
            let difference = text_file::difference(
                &name.to_string_lossy(),
                old.as_deref(),
                new.as_deref().unwrap_or_default(),
            );
            Ok(Self { path, old, new, note, difference })
        })
        .await
    }

    /// Whether the file is no longer what the agent last saw of it.
    pub fn is_stale(&self, call: Call<'_>) -> bool {
        let now = self.old.as_ref().map(|old| fingerprint(old.as_bytes()));
        call.cx.known_content(&self.path).zip(now).is_some_and(|(seen, now)| seen != now)
    }

    /// Whether it would replace a file of the user's that the agent has never seen.
    pub fn is_blind(&self, call: Call<'_>) -> bool {
        call.cx.place.worktree_root().is_none()
            && self.old.as_ref().is_some_and(|old| {
                !old.is_empty() && self.new.as_ref().is_some_and(|new| new != old)
            })
            && call.cx.known_content(&self.path).is_none()
    }

    pub fn into_diff(self) -> String {
        self.difference.unified
    }

    pub async fn save(self, call: Call<'_>) -> Result<ToolResult, String> {
        let name = call.cx.name_of(&self.path);
        if call.approved_diff.is_some_and(|approved| approved != self.difference.unified) {
            return Err(format!(
                "{} changed while this waited for approval, so nothing was written. Read it again.",
                name.display()
            ));
        }
        let (was_stale, saved) =
            (self.is_stale(call), self.new.as_ref().map(|new| fingerprint(new.as_bytes())));
        let Self { path, old, new, note, difference } = self;
        let (view, real) = (call.cx.place.clone(), path.clone());
        let write = move || match new {
            Some(new) => view.write(&real, |file| text_file::save(file, &new)),
            None => view.remove(&real),
        };
        let written = blocking(write).await;
        written.map_err(|error| call.cx.explain("write", &path, &error))?;
        // An edit does not show the agent what someone else changed elsewhere in the file.
        if let Some(saved) = saved.filter(|_| !was_stale) {
            call.cx.note_content(&path, saved);
        }
        let size = format!("+{} -{}", difference.added, difference.removed);
        let verb = match (&old, saved) {
            (_, None) => "Deleted",
            (None, _) => "Created",
            _ => "Changed",
        };
        let mut result = ToolResult::of(format!("{verb} {} ({size}).{note}", name.display()), size);
        result.facts.seen.push(Seen { path: name.clone(), fingerprint: saved });
        result.facts.wrote = Some(name);
        result.facts.diff = Some(difference.unified);
        Ok(result)
    }
}
