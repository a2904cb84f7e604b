//! One reader's view of one transcript: where it is scrolled to, and what is chosen in it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::head::Setting;
use super::item::{Item, ItemId, Kind};
use super::log::Log;
use super::mouse::Selection;
use super::page::{Cache, Page, Place};
use super::search::Search;
use super::{Action, Effect, Look, Scene, headline};
use crate::link::Ticket;
use crate::protocol::*;
use crate::tui::text;

use crate::tui::viewport::Viewport;

/// Items kept while following the end, in the conversation and in a small pane.
const ITEMS_KEPT: [usize; 2] = [200, 32];
/// Events in one request: to fill the screen, and to go far back.
const SHORT_PAGE: usize = 100;
const LONG_PAGE: usize = 1000;

pub struct View {
    pub agent: AgentId,
    pub log: Log,
    pub cache: Cache,
    pub viewport: Viewport<Place>,
    pub look: Look,
    pub chosen: Option<ItemId>,
    pub search: Option<Search>,
    pub selection: Option<Selection>,
    /// The last action that goes through several things in turn, and how often it was repeated.
    pub repeated: Option<(Action, usize)>,
    pub drawn_in: Option<u64>,
    /// How many older events the last frame wanted.
    wanted: usize,
}

impl View {
    pub fn new(agent: AgentId) -> Self {
        Self {
            agent,
            log: Log::default(),
            cache: Cache::default(),
            viewport: Viewport::new(None),
            look: Look::default(),
            chosen: None,
            search: None,
            selection: None,
            repeated: None,
            drawn_in: None,
            wanted: 0,
        }
    }

    pub fn apply(&mut self, record: &Record) {
        self.log.fold(record);
        match &record.event {
            Event::Message(message) if matches!(**message, Message::Assistant(_)) => {
                self.land(record.seq)
            }
            // Whoever writes to an agent wants to see its answer.
            Event::Mail { input, .. } if input.source == Source::User => self.viewport.top = None,
            _ => {}
        }
        if self.viewport.top.is_none() && self.search.is_none() {
            let small = self.look.compact || self.drawn_in.is_none();
            self.log.trim(ITEMS_KEPT[usize::from(small)].max(2 * self.viewport.height()));
        }
    }

    /// A reader who is in the unfinished reply stays at that place in the finished one.
    fn land(&mut self, seq: Seq) {
        for flying in [ItemId::REASONING, ItemId::TEXT] {
            let Some(old) = self.log.items.remove(&flying) else { continue };
            let mut reply = self.log.items.range_mut(ItemId(seq, 0)..ItemId(seq + 1, 0));
            let alike = std::mem::discriminant(&old.kind);
            let Some((id, new)) = reply.find(|(_, new)| std::mem::discriminant(&new.kind) == alike)
            else {
                continue;
            };
            new.open = old.open;
            let selected = self.selection.iter_mut().flat_map(Selection::spots);
            let spots =
                self.viewport.top.iter_mut().chain(&mut self.viewport.shown).chain(selected);
            spots
                .map(|((item, _), _)| item)
                .chain(&mut self.chosen)
                .filter(|it| **it == flying)
                .for_each(|it| *it = *id);
        }
    }

    /// Its events from some point on no longer count.
    pub fn start_anew(&mut self) {
        *self = Self { drawn_in: self.drawn_in, ..Self::new(self.agent) };
    }

    pub fn forget(&mut self) {
        self.log = Log::default();
    }

    pub fn fetch(&mut self, send: impl FnOnce(Command) -> Ticket) {
        if self.wanted > 0 {
            self.log.fetch(self.agent, self.wanted, send);
        }
    }

    pub fn page<'a>(&'a mut self, scene: &'a Scene) -> (Page<'a>, &'a mut Viewport<Place>) {
        let (room, compact) = (self.viewport.area.width.into(), self.look.compact);
        let setting = Setting {
            agent: scene.state.agent(self.agent),
            scene,
            room,
            height: self.viewport.height(),
            compact,
        };
        (Page::new(&self.log, &mut self.cache, setting), &mut self.viewport)
    }

    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, scene: &Scene, look: Look) {
        (self.viewport.area, self.look, self.wanted) = (area, look, 0);
        self.log.since.get_or_insert(scene.state.seq + 1);
        self.log.follow(scene.live.of(self.agent));
        if area.is_empty() || self.draw_headline(area, buf, scene) {
            return;
        }
        self.resume_search(scene);
        let top = self.viewport.top;
        let (mut page, viewport) = self.page(scene);
        let rows = viewport.lay_out(&mut page);
        self.cache.sweep();
        self.want_older(top);

        for (y, (spot, rows)) in (0..).zip(self.viewport.shown.iter().zip(rows)) {
            let ((item, piece), row) = *spot;
            text::put(buf, area, y, &rows[row]);
            let line = Rect { y: area.y + y, height: 1, ..area };
            if let Some(search) = &mut self.search {
                search.paint(*spot, &rows[row], line, buf, scene.theme);
            }
            if let Some(selection) = &self.selection {
                selection.paint(*spot, line, buf);
            }
            let is_gap = (piece, row) == (0, 0) && rows[row].spans.is_empty();
            if look.focused && self.chosen == Some(item) && !is_gap {
                text::mark_row(buf, area, y, scene.theme);
            }
        }
    }

    /// A finished agent's pane that has room for no more than its headline needs no transcript.
    fn draw_headline(&mut self, area: Rect, buf: &mut Buffer, scene: &Scene) -> bool {
        let Some(agent) = scene.state.agent(self.agent) else { return false };
        let settled = agent.status == Status::Held || agent.status == Status::Done;
        let settled = settled && agent.checking.is_none();
        if !self.look.compact || !settled || self.viewport.top.is_some() || self.search.is_some() {
            return false;
        }
        let rows = headline(agent, area.width.into(), scene.theme);
        if rows.len() < area.height.into() {
            return false;
        }
        (0..).zip(&rows).for_each(|(y, row)| text::put(buf, area, y, row));
        self.viewport.shown.clear();
        self.wanted = if self.look.focused && self.log.items.len() < 2 { SHORT_PAGE } else { 0 };
        true
    }

    /// `top` is where the reader asked to be, which may be further back than what is in memory.
    fn want_older(&mut self, top: Option<(Place, usize)>) {
        if !self.log.can_grow() {
            return;
        }
        let first = self.viewport.shown.first().map_or(ItemId::TAIL, |((item, _), _)| *item);
        let reserve = if self.viewport.top.is_some() { self.viewport.height() } else { 0 };
        if top.is_some_and(|((item, _), _)| Some(item.0) < self.log.since) {
            (self.viewport.top, self.wanted) = (top, LONG_PAGE);
        } else if self.search.as_ref().is_some_and(Search::is_pending) {
            self.wanted = LONG_PAGE;
        } else if self.log.items.range(..first).nth(reserve).is_none() {
            self.wanted = SHORT_PAGE;
        }
    }

    pub fn act(&mut self, action: Action, scene: &Scene) -> Option<Effect> {
        let turn =
            self.repeated.take().filter(|(last, _)| *last == action).map_or(0, |it| it.1 + 1);
        self.repeated = Some((action.clone(), turn));
        self.selection = None;
        match action {
            Action::Up => self.scroll(-1, scene),
            Action::Down => self.scroll(1, scene),
            Action::PageUp => self.scroll(-self.viewport.page(), scene),
            Action::PageDown => self.scroll(self.viewport.page(), scene),
            Action::Top => self.viewport.top = Some(((ItemId::START, 0), 0)),
            Action::Bottom => (self.viewport.top, self.chosen) = (None, None),
            Action::PreviousItem => self.choose(true, scene),
            Action::NextItem => self.choose(false, scene),
            Action::Toggle => {
                let foldable = |id: &ItemId| self.log.items.get(id).is_some_and(|it| it.can_fold());
                self.chosen = self.chosen_in_sight().or_else(|| self.in_sight().rfind(foldable));
                self.toggle(self.chosen?, scene);
            }
            Action::ToggleAll => {
                self.log.all_open ^= true;
                self.log.items.values_mut().for_each(|item| item.open = self.log.all_open);
            }
            Action::Copy => return Some(self.copy()),
            Action::CopyCode => return Some(self.copy_code(turn)),
            Action::Open => return Some(self.open(turn)),
            Action::Search(query) => self.search_for(&query, scene),
            Action::NextMatch => self.next_match(true, scene),
            Action::PreviousMatch => self.next_match(false, scene),
        }
        None
    }

    pub fn scroll(&mut self, by: isize, scene: &Scene) {
        let (mut page, viewport) = self.page(scene);
        viewport.scroll(&mut page, by);
        if by > 0 && viewport.shows_end {
            viewport.top = None;
        }
    }

    fn in_sight(&self) -> impl DoubleEndedIterator<Item = ItemId> {
        self.viewport.shown.iter().map(|((item, _), _)| *item).filter(|item| *item != ItemId::TAIL)
    }

    pub fn chosen_in_sight(&self) -> Option<ItemId> {
        self.chosen.filter(|chosen| self.in_sight().any(|item| item == *chosen))
    }

    fn choose(&mut self, earlier: bool, scene: &Scene) {
        let has_text = |(id, item): (&ItemId, &Item)| {
            let is_blank = matches!(item.kind, Kind::Tail | Kind::Verdict(_) | Kind::Remarks(_));
            (!is_blank && !self.log.is_in_crowd(item)).then_some(*id)
        };
        let next = match self.chosen_in_sight() {
            None => self.in_sight().next_back(),
            Some(id) if earlier => self.log.items.range(..id).rev().find_map(has_text),
            Some(id) => self.log.items.range(id..).skip(1).find_map(has_text),
        };
        let Some(id) = next else { return };
        let first_choice = self.chosen_in_sight().is_none();
        self.chosen = Some(id);
        if let Some(item) =
            self.log.items.get_mut(&id).filter(|it| matches!(it.kind, Kind::Text(_)))
        {
            item.open = true;
        }
        let (mut page, viewport) = self.page(scene);
        if first_choice { viewport.hold() } else { viewport.reveal(&mut page, ((id, 0), 0), 3) }
    }

    pub fn toggle(&mut self, id: ItemId, scene: &Scene) {
        let Some(item) = self.log.items.get_mut(&id).filter(|item| item.can_fold()) else { return };
        item.open ^= true;
        let (open, last) = (item.open, item.pieces() - 1);
        self.viewport.hold();
        let (mut page, viewport) = self.page(scene);
        if open {
            // As much of it as fits, but its head above all.
            viewport.reveal(&mut page, ((id, last), usize::MAX), 0);
        }
        viewport.reveal(&mut page, ((id, 0), 0), 0);
    }

    pub fn escape(&mut self) -> bool {
        let marks = [
            self.search.take().is_some(),
            self.chosen.take().is_some(),
            self.selection.take().is_some(),
        ];
        if self.viewport.shows_end {
            self.viewport.top = None;
        }
        marks.contains(&true)
    }

    pub fn status(&self) -> Option<String> {
        match (&self.search, &self.log.fault) {
            (Some(search), _) => Some(search.status()),
            (_, Some(fault)) => Some(format!("cannot read further back: {}", text::cut(fault, 80))),
            _ => (self.viewport.top.is_some() && !self.viewport.shows_end)
                .then(|| "↓ more below".to_owned()),
        }
    }
}
