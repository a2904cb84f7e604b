//! Where the conversation, the subagents' panes and the roster go. Pure arithmetic.

use ratatui::layout::Rect;

use crate::protocol::{AgentId, ProcessId};
use crate::tui::frame::{split_bottom, split_left, split_top};

/// Below either size there is one pane.
const SIDE_BY_SIDE: (u16, u16) = (72, 9);
const NARROWEST: u16 = 28;
/// The conversation's widest, unless the user says otherwise: longer lines read badly.
const CONVERSATION: u16 = 96;
const COLUMN: u16 = 58;
/// A live pane's least height, and the height below which another column is opened.
const LIVE_ROWS: u16 = 5;
const ROOMY_ROWS: u16 = 14;

/// A subagent or a process that would like a pane.
#[derive(Debug, Clone, Copy)]
pub struct Wish<Id = AgentId> {
    id: Id,
    least: u16,
    /// Its part of the rows that are left over.
    shares: u16,
}

impl<Id> Wish<Id> {
    /// This height shows all that it has to say.
    pub fn fixed(id: Id, rows: u16) -> Self {
        Self { id, least: rows, shares: 0 }
    }

    pub fn live(id: Id) -> Self {
        Self { id, least: LIVE_ROWS, shares: 1 }
    }

    /// It needs the user, and at least this height.
    pub fn pressing(id: Id, rows: u16) -> Self {
        Self { id, least: rows.max(LIVE_ROWS), shares: 3 }
    }
}

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Layout {
    pub body: Rect,
    pub main: Rect,
    /// In reading order.
    pub panes: Vec<(AgentId, Rect)>,
    pub processes: Vec<(ProcessId, Rect)>,
    pub roster: Option<Rect>,
    pub graph: Option<Rect>,
}

impl Layout {
    pub fn is_split(body: Rect) -> bool {
        body.width >= SIDE_BY_SIDE.0 && body.height >= SIDE_BY_SIDE.1
    }

    /// The conversation's room, and the room beside it. `share` is its part in percent.
    pub fn columns(body: Rect, subagents: usize, share: Option<u16>) -> (Rect, Rect) {
        if !Self::is_split(body) {
            return split_left(body, body.width);
        }
        let percent = |share: u16| (u32::from(body.width) * u32::from(share) / 100) as u16;
        let usual = if subagents > 4 { percent(40).max(percent(50).min(56)) } else { percent(50) };
        let width = share.map_or(usual.min(CONVERSATION), percent);
        split_left(body, width.clamp(NARROWEST, body.width - NARROWEST))
    }

    /// `wishes` come most deserving first, and there are `total` in all. Those that had a pane in
    /// `before` keep their place. `graph` is the height of a pipeline's graph.
    pub fn new(
        (main, side): (Rect, Rect),
        graph: Option<u16>,
        wishes: &[Wish],
        total: usize,
        before: &Self,
    ) -> Self {
        let body = main.union(side);
        if side.is_empty() || total == 0 && graph.is_none() {
            return Self { body, main: body, ..Self::default() };
        }
        let (above, side) = split_top(side, graph.unwrap_or_default().min(side.height / 2));
        let graph = graph.and(Some(above));
        let order = |count: usize| in_places(&wishes[..count], before);
        if let Some(panes) = (wishes.len() == total).then(|| grid(side, &order(total))).flatten() {
            return Self { body, main, panes, graph, ..Self::default() };
        }
        let fitted = (0..=wishes.len().min(total - 1)).rev().find_map(|count| {
            let listed = (total - count).min(usize::from(side.height) * 2 / 5) as u16;
            let (above, roster) = split_bottom(side, listed + 2);
            let panes = grid(above, &order(count))?;
            // The roster takes the rows that finished panes leave over.
            let top = panes.iter().map(|(_, pane)| pane.bottom()).max().unwrap_or(side.y);
            Some((panes, roster.union(Rect { y: top, ..roster })))
        });
        let (panes, roster) = fitted.unwrap_or((Vec::new(), side));
        Self { body, main, panes, roster: Some(roster), graph, ..Self::default() }
    }

    /// Processes go below what `agents` lays out, which leaves them up to two fifths of the side.
    pub fn with_processes(
        (main, side): (Rect, Rect),
        wishes: &[Wish<ProcessId>],
        agents: impl FnOnce((Rect, Rect)) -> Self,
    ) -> Self {
        if wishes.is_empty() || side.is_empty() {
            return agents((main, side));
        }
        let wishes = &wishes[..wishes.len().min(Self::most_panes(side))];
        let heights = wishes.iter().scan(0, |sum: &mut u16, wish| {
            *sum = sum.saturating_add(wish.least);
            Some(*sum)
        });
        let kept = heights.take_while(|rows| *rows <= side.height / 5 * 2).last().unwrap_or(0);
        let layout = agents((main, split_bottom(side, kept).0));
        let taken = layout.panes.iter().map(|(_, it)| *it).chain(layout.roster).chain(layout.graph);
        let (_, rest) = split_top(side, taken.map(|it| it.bottom() - side.y).max().unwrap_or(0));
        let processes = (0..=wishes.len()).rev().find_map(|count| {
            let mut chosen = wishes[..count].to_vec();
            chosen.sort_by_key(|wish| wish.id);
            grid(rest, &chosen)
        });
        Self { main, processes: processes.unwrap_or_default(), ..layout }
    }

    /// No more panes than this can fit, so no more wishes are worth making.
    pub fn most_panes(body: Rect) -> usize {
        usize::from(body.height / 3) * usize::from((body.width / COLUMN).max(1))
    }

    pub fn pane_width(side: Rect, panes: usize) -> u16 {
        side.width / pane_columns(side, panes) as u16
    }

    pub fn shows(&self, id: AgentId) -> bool {
        self.panes.iter().any(|(shown, _)| *shown == id)
    }
}

/// A newcomer takes the place of one that left, or goes last.
fn in_places(chosen: &[Wish], before: &Layout) -> Vec<Wish> {
    let mut new: Vec<Wish> = chosen.iter().copied().filter(|wish| !before.shows(wish.id)).collect();
    new.sort_by_key(|wish| wish.id);
    let mut new = new.into_iter();
    let stays = |id: AgentId| chosen.iter().copied().find(|wish| wish.id == id);
    let mut placed: Vec<Wish> =
        before.panes.iter().filter_map(|(id, _)| stays(*id).or_else(|| new.next())).collect();
    placed.extend(new);
    placed
}

fn pane_columns(area: Rect, panes: usize) -> usize {
    let roomy = usize::from((area.height / ROOMY_ROWS).max(1));
    panes.div_ceil(roomy).clamp(1, usize::from((area.width / COLUMN).max(1)))
}

/// Fills rows from left to right, so that a new pane moves no other to another column.
fn grid<Id: Copy>(area: Rect, wishes: &[Wish<Id>]) -> Option<Vec<(Id, Rect)>> {
    let columns = pane_columns(area, wishes.len());
    let mut panes: Vec<_> = wishes.iter().map(|wish| (wish.id, Rect::ZERO)).collect();
    let mut rest = area;
    for column in 0..columns {
        let mut free;
        (free, rest) = split_left(rest, rest.width / (columns - column) as u16);
        let members = || wishes.iter().enumerate().skip(column).step_by(columns);
        let mut spare = free.height.checked_sub(members().map(|(_, wish)| wish.least).sum())?;
        let mut shares: u16 = members().map(|(_, wish)| wish.shares).sum();
        for (place, wish) in members() {
            let extra = spare.saturating_mul(wish.shares).div_ceil(shares.max(1));
            (spare, shares) = (spare - extra, shares - wish.shares);
            (panes[place].1, free) = split_top(free, wish.least + extra);
        }
    }
    Some(panes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn live(ids: impl IntoIterator<Item = u32>) -> Vec<Wish> {
        ids.into_iter().map(|id| Wish::live(AgentId(id))).collect()
    }

    #[test]
    fn nothing_overlaps_or_leaves_the_screen_and_nobody_is_lost() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let body = Rect::new(0, 1, random.u16(0..400), random.u16(0..100));
            let mut wishes = live(1..random.u32(1..40));
            for wish in &mut wishes {
                (wish.least, wish.shares) = (random.u16(3..8), random.u16(..3));
            }
            let processes: Vec<_> =
                (0..random.usize(..6)).map(ProcessId::at).map(Wish::live).collect();
            let share = random.bool().then(|| random.u16(0..=100));
            let (columns, graph) = (
                Layout::columns(body, wishes.len(), share),
                random.bool().then(|| random.u16(3..30)),
            );
            let agents = |it| Layout::new(it, graph, &wishes, wishes.len(), &Layout::default());
            let layout = Layout::with_processes(columns, &processes, agents);
            let panes = layout.panes.iter().map(|(_, pane)| *pane);
            let panes = panes.chain(layout.processes.iter().map(|(_, pane)| *pane));
            let areas: Vec<Rect> =
                panes.chain(layout.roster).chain(layout.graph).chain([layout.main]).collect();
            for (place, area) in areas.iter().enumerate() {
                assert_eq!(body.union(*area), body);
                assert!(areas[..place].iter().all(|other| !other.intersects(*area)), "{layout:?}");
            }
            let all_shown = layout.panes.len() == wishes.len();
            assert!(!Layout::is_split(body) || all_shown != layout.roster.is_some());
        }
    }

    #[test]
    fn a_newcomer_takes_the_place_that_was_freed() {
        let columns = Layout::columns(Rect::new(0, 0, 120, 30), 3, None);
        let before = Layout::new(columns, None, &live(1..=3), 3, &Layout::default());
        let after = Layout::new(columns, None, &live([4, 3, 1]), 3, &before);
        assert_eq!([after.panes[0], after.panes[2]], [before.panes[0], before.panes[2]]);
        assert_eq!(after.panes[1], (AgentId(4), before.panes[1].1));
    }
}
