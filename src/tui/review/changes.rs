//! A result's changed files, with the user's picks and comments.

use crate::protocol::*;
use crate::tui::text::{self, Line, Patch, Span};
use crate::tui::theme::{Theme, glyph};

pub struct Changes {
    pub files: Vec<File>,
    pub comments: Vec<Comment>,
    pub opinion: Option<SecondOpinion>,
    pub in_place: bool,
    /// Whether it shows the boxes to tick.
    pub can_pick: bool,
    /// Counts the user's picks and comments, so that what shows them is laid out again.
    pub revision: u64,
}

pub struct File {
    pub change: FileChange,
    pub patches: Vec<Patch>,
    line_ends: Option<String>,
    sizes: Vec<HunkSize>,
    /// For each hunk, or for the whole of a file that has none.
    pub taken: Vec<bool>,
}

impl Changes {
    pub fn new(review: &Review) -> Self {
        let in_place = review.report.changes.as_ref().is_some_and(|changes| changes.in_place);
        Self { in_place, can_pick: true, ..Self::to_read(&review.diff) }
    }

    /// Without boxes to tick.
    pub fn to_read(diffs: &[FileDiff]) -> Self {
        let file = |diff: &FileDiff| File {
            change: diff.change.clone(),
            patches: Patch::all(&diff.hunks, &diff.change.path.to_string_lossy()),
            sizes: diff.hunks.iter().map(Hunk::size).collect(),
            line_ends: diff.line_ends.clone(),
            taken: vec![!diff.change.out_of_scope; diff.hunks.len().max(1)],
        };
        Self {
            files: diffs.iter().map(file).collect(),
            comments: Vec::new(),
            opinion: None,
            in_place: false,
            can_pick: false,
            revision: 0,
        }
    }

    pub fn toggle(&mut self, file: usize, hunk: Option<usize>) {
        let taken = &mut self.files[file].taken;
        let whole = !taken.contains(&false);
        match hunk {
            Some(hunk) => taken[hunk] ^= true,
            None => taken.fill(!whole),
        }
        self.revision += 1;
    }

    pub fn take_only(&mut self, pick: &Pick) {
        for File { change, taken, .. } in &mut self.files {
            let picked = pick.iter().find(|picked| picked.path == change.path);
            for (hunk, taken) in taken.iter_mut().enumerate() {
                *taken =
                    picked.is_some_and(|it| it.hunks.as_ref().is_none_or(|it| it.contains(&hunk)));
            }
        }
    }

    /// Absent while the user has picked nothing.
    pub fn pick(&self) -> Option<Pick> {
        self.files.iter().find(|file| file.taken.contains(&file.change.out_of_scope))?;
        let picked = |file: &File| {
            let hunks = (0..file.taken.len()).filter(|hunk| file.taken[*hunk]);
            let hunks = file.taken.contains(&false).then(|| hunks.collect());
            let left_out = file.sizes.iter().zip(&file.taken).filter(|(_, taken)| !**taken);
            PickedFile {
                path: file.change.path.clone(),
                hunks,
                left_out: left_out.map(|it| *it.0).collect(),
            }
        };
        Some(self.files.iter().filter(|file| file.taken.contains(&true)).map(picked).collect())
    }

    pub fn comment_at(&self, place: &Comment) -> Option<&Comment> {
        self.comments.iter().find(|comment| same_place(comment, place))
    }

    /// An empty one deletes the comment that was there.
    pub fn set_comment(&mut self, comment: Comment) {
        self.comments.retain(|other| !same_place(other, &comment));
        self.comments.extend((!comment.text.is_empty()).then_some(comment));
        self.revision += 1;
    }

    /// In place of its own. One whose line has moved goes to the nearest that reads the same.
    pub fn adopt(&mut self, comments: &[Comment]) {
        let moved = |comment: &Comment| {
            let files = self.files.iter().filter(|file| file.change.path == comment.path);
            let lines = files.flat_map(|file| &file.patches).flat_map(|patch| &patch.lines);
            let alike = lines.filter(|line| line.text == comment.code);
            let numbers =
                alike.map(|it| if it.kind == LineKind::Removed { it.old } else { it.new });
            let line = numbers.min_by_key(|number| number.abs_diff(comment.line));
            Comment { line: line.unwrap_or(comment.line), ..comment.clone() }
        };
        self.comments = comments.iter().map(moved).collect();
        self.revision += 1;
    }

    pub fn set_opinion(&mut self, opinion: Option<SecondOpinion>) {
        self.opinion = opinion;
        self.revision += 1;
    }

    /// A box that says whether all, some or none of these hunks are taken.
    pub fn tick(&self, taken: &[bool], theme: &Theme) -> Span {
        match (taken.contains(&true), taken.contains(&false)) {
            _ if !self.can_pick => Span::default(),
            (true, false) => Span::styled(format!("[{}] ", glyph::OK), theme.success),
            (true, true) => Span::styled("[~] ", theme.warning),
            (false, _) => Span::styled("[ ] ", theme.muted),
        }
    }

    pub fn file_line(&self, file: usize, room: usize, theme: &Theme) -> Line {
        let File { change, taken, line_ends, .. } = &self.files[file];
        let mut right = Vec::new();
        let mut remark = |text: String, style| right.push(Span::styled(text + "  ", style));
        if change.out_of_scope {
            remark(format!("{} outside its scope", glyph::WARN), theme.warning);
        }
        match &change.kind {
            ChangeKind::Added => remark("new".into(), theme.added),
            ChangeKind::Deleted => remark("deleted".into(), theme.removed),
            ChangeKind::Renamed { from } => {
                remark(
                    format!("was {}", text::cut_start(&from.to_string_lossy(), room / 3)),
                    theme.muted,
                );
            }
            ChangeKind::Modified => {}
        }
        let contested = change.contested.then_some("conflict");
        let (loss, mode) = (change.loss.map(|_| "not named"), change.mode_remark());
        for unseen in [contested, loss, mode.as_deref(), line_ends.as_deref()].into_iter().flatten()
        {
            remark(unseen.into(), theme.warning);
        }
        match change.binary {
            true => right.push(Span::styled("binary", theme.muted)),
            false => right.extend(text::changes(change.added, change.removed, theme)),
        }
        let (tick, right) = (self.tick(taken, theme), Line::from(right));
        let left =
            room.saturating_sub(right.width() + 1).max(room / 2).saturating_sub(tick.width());
        let style = if taken.contains(&true) { theme.title } else { theme.muted };
        let path = Span::styled(
            text::cut_start(&text::exact(&change.path.to_string_lossy()), left),
            style,
        );
        text::spread(Line::from_iter([tick, path]), right, room)
    }
}

/// A removed line and the one that replaces it may share a number, but not their code.
fn same_place(a: &Comment, b: &Comment) -> bool {
    (a.line, &a.path, &a.code) == (b.line, &b.path, &b.code)
}
