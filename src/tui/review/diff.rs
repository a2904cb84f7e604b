//! The diff of all the changed files, with a cursor on its lines.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::changes::{Changes, File};
use super::diff_rows::{Entry, Layout, place};
use crate::link::Ticket;
use crate::protocol::{Comment, Level, LineKind};
use crate::tui::context::Context;
use crate::tui::frame::Frame;
use crate::tui::keymap::Action;
use crate::tui::layer::Flow;
use crate::tui::text::{self, Awaited, DiffRow, SIDE_BY_SIDE_WIDTH, Span};
use crate::tui::theme::Theme;
use crate::tui::viewport::{Rows, Viewport};

/// How many lines' rows are remembered.
const KEPT: usize = 1024;
/// How many lines show above one that is gone to.
const LINES_ABOVE: usize = 5;

pub struct DiffPage {
    entries: Vec<Entry>,
    side_by_side: bool,
    viewport: Viewport<usize>,
    cursor: usize,
    cache: HashMap<usize, (Awaited, Rows)>,
    /// The width, the theme and the picks that the cache was made for.
    fits: (u16, u64, u64),
}

impl DiffPage {
    /// Keys that are typed ahead of its first frame work too.
    pub fn new(changes: &Changes) -> Self {
        let (entries, viewport, cache) = (Vec::new(), Viewport::new(Some((0, 0))), HashMap::new());
        let mut page =
            Self { entries, side_by_side: false, viewport, cursor: 0, cache, fits: (0, 0, 0) };
        page.list(changes, false);
        page
    }

    fn list(&mut self, changes: &Changes, side_by_side: bool) {
        let order = |entry: &Entry| (entry.file, entry.hunk, entry.step.map(DiffRow::line));
        let top = self.viewport.top.map_or(0, |(top, _)| top);
        let places = [self.cursor, top].map(|index| self.entries.get(index).map(order));
        (self.entries, self.side_by_side) = (Vec::new(), side_by_side);
        for (file, changed) in changes.files.iter().enumerate() {
            self.entries.push(Entry { file, hunk: None, step: None });
            for (hunk, patch) in changed.patches.iter().enumerate() {
                let heading = (changed.patches.len() > 1).then_some(None);
                let steps =
                    heading.into_iter().chain(patch.steps(side_by_side).into_iter().map(Some));
                self.entries.extend(steps.map(|step| Entry { file, hunk: Some(hunk), step }));
            }
        }
        let [cursor, top] = places
            .map(|place| self.entries.iter().position(|it| Some(order(it)) >= place).unwrap_or(0));
        (self.cursor, self.viewport.top) = (cursor, Some((top, 0)));
    }

    /// Stays about where it is, in a later state of the same changes.
    pub fn renew(&mut self, old: &Changes, new: &Changes) {
        let place = |file: &File| {
            let (path, paths) = (&file.change.path, || new.files.iter().map(|it| &it.change.path));
            paths()
                .position(|it| it == path)
                .unwrap_or_else(|| paths().filter(|it| *it < path).count())
        };
        let top = self.viewport.top.map_or(0, |(top, _)| top);
        for index in BTreeSet::from([self.cursor, top]) {
            let entry = self.entries.get_mut(index);
            entry.into_iter().for_each(|entry| entry.file = place(&old.files[entry.file]));
        }
        self.list(new, self.side_by_side);
        self.cache.clear();
        self.viewport.shown.clear();
    }

    fn pieces<'a>(
        &'a mut self,
        changes: &'a Changes,
        theme: &'a Theme,
    ) -> (Layout<'a>, &'a mut Viewport<usize>) {
        let width = self.viewport.area.width;
        let side_by_side = usize::from(width) >= SIDE_BY_SIDE_WIDTH;
        if side_by_side != self.side_by_side {
            self.list(changes, side_by_side);
        }
        let fits = (width, theme.revision, changes.revision);
        if std::mem::replace(&mut self.fits, fits) != fits || self.cache.len() > KEPT {
            self.cache.clear();
        }
        let Self { entries, cache, viewport, .. } = self;
        (Layout { entries, cache, changes, theme, room: width.into() }, viewport)
    }

    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        changes: &Changes,
        theme: &Theme,
        focused: bool,
    ) {
        self.viewport.area = area;
        let (mut layout, viewport) = self.pieces(changes, theme);
        let rows = viewport.lay_out(&mut layout);
        for (y, ((entry, row), rows)) in (0..).zip(self.viewport.shown.iter().zip(rows)) {
            text::put(buf, area, y, &rows[*row]);
            if focused && *entry == self.cursor && !rows[*row].spans.is_empty() {
                text::highlight_row(buf, area, y, theme);
            }
        }
    }

    /// Inside a frame, whose corner says which file this is.
    pub fn draw_in(
        &mut self,
        mut frame: Frame,
        area: Rect,
        buf: &mut Buffer,
        changes: &Changes,
        theme: &Theme,
    ) {
        self.draw(Frame::inner(area), buf, changes, theme, frame.focused);
        let (file, files) = (self.file(frame.focused), changes.files.len());
        let path = changes.files.get(file).map(|file| file.change.path.to_string_lossy());
        let path = text::cut_start(&path.unwrap_or_default(), usize::from(area.width / 3));
        frame.totals =
            Span::styled(format!("{path} · {} of {files}", file + 1), theme.muted).into();
        frame.draw(area, buf, theme);
    }

    /// As of the last frame.
    pub fn has_more(&self) -> bool {
        !self.entries.is_empty() && !self.viewport.shows_end
    }

    /// The file and hunk at the cursor.
    pub fn part(&self) -> Option<(usize, Option<usize>)> {
        self.entries.get(self.cursor).map(|entry| (entry.file, entry.hunk))
    }

    /// The comment on the line at the cursor; its text is empty if there is none yet.
    fn comment(&self, changes: &Changes) -> Option<Comment> {
        let (here, below) = self.entries.get(self.cursor).zip(self.entries.get(self.cursor..))?;
        // A heading stands for the first line under it.
        let entry =
            below.iter().take_while(|it| it.file == here.file).find(|it| it.step.is_some())?;
        let place = place(changes, entry, entry.step?.line())?;
        Some(changes.comment_at(&place).cloned().unwrap_or(place))
    }

    /// Opens a box for that comment's text, which is the ticket's reply.
    pub fn ask_comment(&self, changes: &Changes, cx: &mut Context) -> Option<(Ticket, Comment)> {
        let Some(comment) = self.comment(changes) else {
            cx.toast(Level::Info, "There is no line to comment on.");
            return None;
        };
        let title = format!("Comment on {}:{}", comment.path.display(), comment.line);
        Some((cx.ask_text(title, &comment.text), comment))
    }

    pub fn edit(&self, changes: &Changes, folder: &Path, cx: &mut Context) {
        let Some(entry) = self.entries.get(self.cursor) else { return };
        let folder = if folder.is_dir() { folder } else { &cx.state.folder };
        let path = folder.join(&changes.files[entry.file].change.path);
        cx.edit_file(path, self.comment(changes).map(|place| place.line));
    }

    pub fn show_file(&mut self, file: usize, changes: &Changes, theme: &Theme) {
        self.pieces(changes, theme);
        self.cursor = self.entries.partition_point(|entry| entry.file < file);
        self.viewport.top = Some((self.cursor, usize::from(file > 0)));
    }

    /// By its number after the change.
    pub fn show_line(&mut self, path: &Path, number: u32, changes: &Changes, theme: &Theme) {
        self.pieces(changes, theme);
        let is_it = |entry: &Entry| {
            let (file, (hunk, step)) = (&changes.files[entry.file], entry.hunk.zip(entry.step)?);
            let mut lines = step.lines().map(|line| &file.patches[hunk].lines[line]);
            let is_here = lines.any(|line| line.kind != LineKind::Removed && line.new == number);
            Some(is_here && file.change.path == path)
        };
        self.cursor = self.entries.iter().position(|it| is_it(it) == Some(true)).unwrap_or(0);
        self.viewport.top = Some((self.cursor.saturating_sub(LINES_ABOVE), 0));
    }

    pub fn act(&mut self, action: Action, changes: &Changes, theme: &Theme) -> Flow {
        let (cursor, last) = (self.cursor, self.entries.len().saturating_sub(1));
        let next =
            |fits: fn(&Entry) -> bool| (cursor + 1..=last).find(|it| fits(&self.entries[*it]));
        let previous = |fits: fn(&Entry) -> bool| (0..cursor).rfind(|it| fits(&self.entries[*it]));
        let (heading, file) = (|it: &Entry| it.step.is_none(), |it: &Entry| it.hunk.is_none());
        let (target, margin) = match action {
            Action::Up => (cursor.checked_sub(1), 3),
            Action::Down => (Some(last.min(cursor + 1)), 3),
            Action::Top => (Some(0), 0),
            Action::Bottom => (Some(last), 0),
            Action::NextHunk => (next(heading), usize::MAX),
            Action::PreviousHunk => (previous(heading), 3),
            Action::Right => (next(file), usize::MAX),
            Action::Left => (previous(file), 3),
            Action::PageUp | Action::PageDown => {
                let page = self.viewport.page();
                self.scroll(if action == Action::PageUp { -page } else { page }, changes, theme);
                return Flow::Handled;
            }
            _ => return Flow::Ignored,
        };
        self.cursor = target.unwrap_or(cursor);
        let spot = (self.cursor, 0);
        let (mut layout, viewport) = self.pieces(changes, theme);
        viewport.reveal(&mut layout, spot, margin);
        Flow::Handled
    }

    pub fn scroll(&mut self, by: isize, changes: &Changes, theme: &Theme) {
        let (mut layout, viewport) = self.pieces(changes, theme);
        viewport.scroll(&mut layout, by);
        if let (Some(first), Some(last)) = (self.viewport.shown.first(), self.viewport.shown.last())
        {
            self.cursor = self.cursor.clamp(first.0, last.0);
        }
    }

    /// False if the click missed it.
    pub fn click(&mut self, place: Position) -> bool {
        let spot = self.viewport.spot_at(place).filter(|_| self.viewport.area.contains(place));
        spot.map(|(entry, _)| self.cursor = entry).is_some()
    }

    /// The file that is at the top, or at the cursor.
    pub fn file(&self, at_cursor: bool) -> usize {
        let top = self.viewport.shown.first().map_or(0, |(entry, _)| *entry);
        self.entries.get(if at_cursor { self.cursor } else { top }).map_or(0, |entry| entry.file)
    }
}
