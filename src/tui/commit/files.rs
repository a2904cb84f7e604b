//! The uncommitted files, and which of them the user takes.

use crate::protocol::{CommitFile, Uncommitted, UncommittedFile};
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::{Theme, glyph};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Take {
    Nothing,
    Staged,
    Whole,
}

#[derive(Default)]
pub struct Files {
    pub status: Uncommitted,
    takes: Vec<Take>,
}

impl Files {
    /// What is staged, as git would take it; with nothing staged, all that looks harmless. Files
    /// that were listed `before` stay as the user had them.
    pub fn new(status: Uncommitted, before: Option<&Self>) -> Self {
        let any_staged = status.operation.is_some() || status.files.iter().any(|it| it.is_staged);
        let take = |file: &UncommittedFile| match before {
            Some(before) => {
                let at = before.status.files.binary_search_by(|it| it.path.cmp(&file.path));
                at.map_or(Take::Nothing, |at| before.takes[at])
            }
            None if is_partly_staged(file) => Take::Staged,
            None if file.is_staged || !any_staged && file.caution.is_none() => Take::Whole,
            None => Take::Nothing,
        };
        Self { takes: status.files.iter().map(take).collect(), status }
    }

    pub fn len(&self) -> usize {
        self.takes.len()
    }

    pub fn taken(&self) -> usize {
        self.takes.iter().filter(|take| **take != Take::Nothing).count()
    }

    /// A merge is committed with all that is staged.
    fn least(&self, index: usize) -> Take {
        let file = &self.status.files[index];
        match self.status.operation.is_some() && file.is_staged {
            true if is_partly_staged(file) => Take::Staged,
            true => Take::Whole,
            false => Take::Nothing,
        }
    }

    /// False if the file has to stay as it is.
    pub fn toggle(&mut self, index: usize) -> bool {
        let Some(&now) = self.takes.get(index) else { return true };
        self.takes[index] = match now {
            Take::Nothing if is_partly_staged(&self.status.files[index]) => Take::Staged,
            Take::Nothing | Take::Staged => Take::Whole,
            Take::Whole => self.least(index),
        };
        self.takes[index] != now
    }

    pub fn toggle_all(&mut self) {
        let has_all = self.takes.iter().all(|take| *take == Take::Whole);
        let take = |index| if has_all { self.least(index) } else { Take::Whole };
        self.takes = (0..self.len()).map(take).collect();
    }

    pub fn picked(&self) -> Vec<CommitFile> {
        let taken = (0..self.len()).filter(|index| self.takes[*index] != Take::Nothing);
        taken.filter_map(|index| self.one(index)).collect()
    }

    /// As it is taken, or else whole.
    pub fn one(&self, index: usize) -> Option<CommitFile> {
        let path = self.status.files.get(index)?.path.clone();
        Some(CommitFile { path, staged_only: self.takes[index] == Take::Staged })
    }

    pub fn line(&self, index: usize, room: usize, theme: &Theme) -> Line {
        let (file, take) = (&self.status.files[index], self.takes[index]);
        let tick = match take {
            Take::Whole => Span::styled(format!("[{}] ", glyph::OK), theme.success),
            Take::Staged => Span::styled("[~] ", theme.warning),
            Take::Nothing => Span::styled("[ ] ", theme.muted),
        };
        let staging = match take {
            Take::Staged => "only its staged part",
            _ if is_partly_staged(file) => "partly staged",
            _ => "staged",
        };
        let remarks = [
            file.caution.as_deref().map(|caution| (caution, theme.warning)),
            file.is_unmerged.then_some(("conflict", theme.warning)),
            (file.is_staged && !file.is_unmerged).then_some((staging, theme.muted)),
            (file.is_new && !file.is_unmerged).then_some(("new", theme.added)),
            file.is_deleted.then_some(("deleted", theme.removed)),
        ];
        let remarks = remarks.into_iter().flatten();
        let right =
            text::dotted(remarks.map(|(it, style)| Span::styled(it.to_owned(), style)), theme);
        let left =
            room.saturating_sub(right.width() + 1).max(room / 2).saturating_sub(tick.width());
        let path = text::cut_start(&text::exact(&file.path.to_string_lossy()), left);
        let style = if take == Take::Nothing { theme.muted } else { theme.title };
        text::spread(Line::from_iter([tick, Span::styled(path, style)]), right, room)
    }
}

fn is_partly_staged(file: &UncommittedFile) -> bool {
    file.is_staged && file.is_edited && !file.is_unmerged
}
