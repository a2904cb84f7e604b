//! Searches a transcript from the reader's place backwards, also in what is folded or not yet read.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use regex::{Regex, RegexBuilder};

use super::Scene;
use super::item::ItemId;
use super::page::Place;
use super::view::View;
use crate::tui::text::{self, Line};
use crate::tui::theme::Theme;
use crate::tui::viewport::{Pieces, Spot};

const START: Spot<Place> = ((ItemId::START, 0), 0);
const END: Spot<Place> = ((ItemId::TAIL, 1), 0);

pub struct Search {
    query: String,
    pattern: Regex,
    /// Where the reader was before: each new letter searches from there again.
    origin: Option<Spot<Place>>,
    hit: Option<Spot<Place>>,
    /// Nothing before this spot matched, and older events are on their way.
    pending: Option<Spot<Place>>,
    /// An item that was expanded only to show the hit.
    opened: Option<ItemId>,
}

impl Search {
    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    pub fn status(&self) -> String {
        let state = match (self.pending, self.hit) {
            (Some(_), _) => " · searching…",
            (_, None) => " · no match",
            _ => "",
        };
        format!("/{}{state}", text::cut(&self.query, 30))
    }

    pub fn paint(
        &mut self,
        spot: Spot<Place>,
        row: &Line,
        line: Rect,
        buf: &mut Buffer,
        theme: &Theme,
    ) {
        let row = row.to_string();
        if self.hit.is_none() && self.pattern.is_match(&row) {
            // It came after the search, or is in a running command's output.
            (self.hit, self.pending) = (Some(spot), None);
        }
        let style = match self.hit == Some(spot) {
            true => theme.matched,
            false => theme.warning.add_modifier(Modifier::UNDERLINED | Modifier::BOLD),
        };
        for found in self.pattern.find_iter(&row) {
            let x = line.x.saturating_add(text::width(&row[..found.start()]) as u16);
            let width = text::width(found.as_str()) as u16;
            buf.set_style(Rect { x, width, ..line }.intersection(line), style);
        }
    }
}

impl View {
    /// Case matters only if the query has a capital.
    pub fn search_for(&mut self, query: &str, scene: &Scene) {
        self.fold_opened();
        if let Some(last) = self.search.take() {
            self.viewport.top = last.origin;
        }
        let query = first_chars(query);
        let exact = query.contains(char::is_uppercase);
        let pattern = RegexBuilder::new(&regex::escape(query)).case_insensitive(!exact).build();
        let Some(pattern) = pattern.ok().filter(|_| !query.is_empty()) else { return };
        let (mut page, viewport) = self.page(scene);
        viewport.lay_out(&mut page);
        let (origin, bottom) =
            (viewport.top, viewport.shown.last().map(|(place, row)| (*place, row + 1)));
        let query = query.to_owned();
        self.search =
            Some(Search { query, pattern, origin, hit: None, pending: None, opened: None });
        self.seek(bottom.unwrap_or(END), true, scene);
    }

    pub fn next_match(&mut self, earlier: bool, scene: &Scene) {
        if let Some(hit) = self.search.as_ref().and_then(|search| search.hit) {
            self.seek(hit, earlier, scene);
        }
    }

    pub fn resume_search(&mut self, scene: &Scene) {
        if let Some(from) = self.search.as_ref().and_then(|search| search.pending) {
            self.seek(from, true, scene);
        }
    }

    fn seek(&mut self, from: Spot<Place>, earlier: bool, scene: &Scene) {
        let mut hit = self.find(from, earlier, scene);
        let oldest = self.log.items.keys().next().map(|oldest| ((*oldest, 0), 0));
        let pending = oldest.filter(|_| hit.is_none() && earlier && self.log.can_grow());
        if pending.is_none() {
            hit = hit.or_else(|| self.find(if earlier { END } else { START }, earlier, scene));
        }
        let Some(search) = &mut self.search else { return };
        (search.pending, search.hit) = (pending, hit.or(search.hit));
        if let Some(hit) = hit {
            self.chosen = Some(hit.0.0);
            let (mut page, viewport) = self.page(scene);
            viewport.reveal(&mut page, hit, 5);
        }
    }

    /// Lays out only the pieces whose text matches.
    fn find(&mut self, from: Spot<Place>, earlier: bool, scene: &Scene) -> Option<Spot<Place>> {
        let pattern = self.search.as_ref()?.pattern.clone();
        let test = |text: &str| pattern.is_match(text);
        let beyond = |spot: &Spot<Place>| if earlier { *spot < from } else { *spot > from };
        let mut bound = from.0;
        let mut inclusive = true;
        loop {
            let place = self.next_holding(bound, inclusive, earlier, &test)?;
            (bound, inclusive) = (place, false);
            self.unfold(place);
            let rows = self.page(scene).0.rows(place);
            let matching = rows.iter().enumerate().filter(|(_, row)| test(&row.to_string()));
            let mut spots: Vec<_> = matching.map(|(row, _)| (place, row)).collect();
            if spots.is_empty() {
                // The match is wrapped over two rows, or is in markup that does not show.
                spots.push((place, 0));
            }
            spots.retain(beyond);
            if let Some(spot) = if earlier { spots.last() } else { spots.first() } {
                return Some(*spot);
            }
        }
    }

    fn next_holding(
        &self,
        from: Place,
        inclusive: bool,
        earlier: bool,
        test: &impl Fn(&str) -> bool,
    ) -> Option<Place> {
        let items =
            if earlier { self.log.items.range(..=from.0) } else { self.log.items.range(from.0..) };
        let places = items.flat_map(|(id, item)| {
            (0..item.pieces_when(true)).map(move |piece| ((*id, piece), item))
        });
        let ahead =
            |place: Place| if place == from { inclusive } else { (place < from) == earlier };
        let mut found = places.filter(|(place, item)| ahead(*place) && item.holds(place.1, test));
        if earlier { found.next_back() } else { found.next() }.map(|(place, _)| place)
    }

    fn unfold(&mut self, (id, piece): Place) {
        if self.search.as_ref().is_some_and(|search| search.opened != Some(id)) {
            self.fold_opened();
        }
        if let (Some(item), Some(search)) = (self.log.items.get_mut(&id), &mut self.search)
            && (piece > 0 || item.crowd.is_some())
            && !item.open
        {
            (item.open, search.opened) = (true, Some(id));
        }
    }

    fn fold_opened(&mut self) {
        let opened = self.search.as_mut().and_then(|search| search.opened.take());
        if let Some(item) = opened.and_then(|id| self.log.items.get_mut(&id)) {
            item.open = false;
        }
    }
}

/// A pasted page is no query.
fn first_chars(query: &str) -> &str {
    &query[..query.floor_char_boundary(200)]
}
