//! Searches a transcript from the reader's place backwards, also in what is folded or not yet read.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use regex::{Regex, RegexBuilder};

use super::Scene;
use super::item::ItemId;
use super::page::Place;
use super::view::View;
use crate::protocol::Seq;
use crate::tui::text::{self, Line};
use crate::tui::theme::Theme;
use crate::tui::viewport::{Pieces, Spot};

const START: Spot<Place> = ((ItemId::START, 0), 0);
const END: Spot<Place> = ((ItemId::TAIL, 1), 0);
/// To count a match is to lay out its piece, so counting stops here.
const MOST_COUNTED: usize = 200;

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
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    /// The rows that match, the latest first.
    rows: Vec<Spot<Place>>,
    /// Older ones may match too.
    is_partial: bool,
    /// The oldest item, and the session's last event, when they were counted.
    of: Option<(ItemId, Seq)>,
}

impl Search {
    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    pub fn status(&self) -> String {
        let Tally { rows, is_partial, .. } = &self.tally;
        let place = rows.iter().position(|row| Some(*row) == self.hit);
        let all = format!("{}{}", rows.len(), if *is_partial { "+" } else { "" });
        let state = match (self.pending, self.hit, place) {
            (Some(_), ..) => " · searching…".to_owned(),
            (_, None, _) => " · no match".to_owned(),
            (.., Some(place)) => format!(" · {} of {all}", place + 1),
            _ if rows.len() >= MOST_COUNTED => format!(" · one of {all}"),
            _ => String::new(),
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
        let (query, tally) = (query.to_owned(), Tally::default());
        self.search =
            Some(Search { query, pattern, origin, hit: None, pending: None, opened: None, tally });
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
            self.count_matches(scene);
        }
    }

    fn count_matches(&mut self, scene: &Scene) {
        let of = self.log.items.keys().next().map(|oldest| (*oldest, scene.state.seq));
        let Some(search) = self.search.as_ref().filter(|search| search.tally.of != of) else {
            return;
        };
        let pattern = search.pattern.clone();
        let test = |text: &str| pattern.is_match(text);
        let (mut rows, mut bound) = (Vec::new(), END.0);
        while rows.len() < MOST_COUNTED
            && let Some(place) = self.next_holding(bound, false, true, &test)
        {
            let was_folded = self.open_for(place);
            rows.extend(self.matching(place, &test, scene).into_iter().rev());
            self.log.items.entry(place.0).and_modify(|item| item.open &= !was_folded);
            bound = place;
        }
        let is_partial = rows.len() >= MOST_COUNTED || self.log.can_grow();
        if let Some(search) = &mut self.search {
            search.tally = Tally { rows, is_partial, of };
        }
    }

    /// The rows to stop at in a piece that holds a match.
    fn matching(
        &mut self,
        place: Place,
        test: &impl Fn(&str) -> bool,
        scene: &Scene,
    ) -> Vec<Spot<Place>> {
        let rows = self.page(scene).0.rows(place);
        let matching = rows.iter().enumerate().filter(|(_, row)| test(&row.to_string()));
        let spots: Vec<_> = matching.map(|(row, _)| (place, row)).collect();
        // Without any, the match is wrapped over two rows, or is in markup that does not show.
        if spots.is_empty() { vec![(place, 0)] } else { spots }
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
            let mut spots = self.matching(place, &test, scene);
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
        if self.open_for((id, piece))
            && let Some(search) = &mut self.search
        {
            search.opened = Some(id);
        }
    }

    /// Whether its item had to be expanded for this piece to show.
    fn open_for(&mut self, (id, piece): Place) -> bool {
        let item = self.log.items.get_mut(&id).filter(|item| piece > 0 || item.crowd.is_some());
        item.is_some_and(|item| !std::mem::replace(&mut item.open, true))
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
