//! The part of one agent's transcript that is in memory: its newest items, back to some event.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::call::Call;
use super::item::{Item, ItemId, Kind};
use crate::link::Ticket;
use crate::protocol::*;
use crate::state::{Headline, InFlight};
use crate::tui::text::Document;
use crate::tui::theme::glyph;
use crate::tui::{checks, facts};

/// Of more than twice this many launches at the end of one reply, only this many show unfolded.
const LAUNCHES_SHOWN: usize = 6;
const SET_ASIDE: &str = "set aside";

#[derive(Default)]
pub struct Log {
    pub items: BTreeMap<ItemId, Item>,
    /// Every event from this one on is folded in. Absent until anything is known.
    pub since: Option<Seq>,
    pub is_whole: bool,
    /// Why older events could not be read.
    pub fault: Option<String>,
    /// Whether new items start expanded.
    pub all_open: bool,
    request: Option<(Ticket, usize)>,
    open_calls: HashMap<String, ItemId>,
    /// Results whose calls are on a page that is not read yet.
    strays: HashMap<String, Arc<Message>>,
}

impl Log {
    pub fn can_grow(&self) -> bool {
        !self.is_whole && self.fault.is_none()
    }

    pub fn fetch(&mut self, agent: AgentId, limit: usize, send: impl FnOnce(Command) -> Ticket) {
        if self.can_grow() && self.request.is_none() {
            let ticket = send(Command::Transcript { agent, before: self.since, limit });
            self.request = Some((ticket, limit));
        }
    }

    pub fn reply(&mut self, ticket: Ticket, reply: &Result<Response, String>) -> bool {
        let Some((_, limit)) = self.request.take_if(|request| request.0 == ticket) else {
            return false;
        };
        match reply {
            Ok(Response::Records(records)) => {
                records.iter().for_each(|record| self.fold(record));
                self.is_whole |= records.len() < limit;
            }
            Ok(_) => self.is_whole = true,
            Err(fault) => self.fault = Some(fault.clone()),
        }
        true
    }

    /// Drops the oldest events' items, once there are half as many again as `keep`.
    pub fn trim(&mut self, keep: usize) {
        if self.items.len() <= keep + keep / 2 || self.request.is_some() {
            return;
        }
        // Cutting before a reply parts no call from its result.
        let mut older = self.items.iter().rev().filter(|(_, it)| it.crowd.is_none()).skip(keep);
        let reply = older.find(|(_, item)| matches!(item.kind, Kind::Call(_) | Kind::Text(_)));
        let Some((&ItemId(seq, _), _)) = reply else { return };
        if self.items.range(..ItemId(seq, 0)).next().is_none() {
            return;
        }
        self.items = self.items.split_off(&ItemId(seq, 0));
        self.strays.clear();
        (self.since, self.is_whole) = (Some(seq), false);
    }

    pub fn fold(&mut self, record: &Record) {
        self.since = Some(self.since.map_or(record.seq, |since| since.min(record.seq)));
        let note = |mark, level, text: String| Kind::Note { mark, level, text };
        let kind = match &record.event {
            Event::AgentStarted(_) => return self.is_whole = true,
            Event::Message(message) => match &**message {
                Message::User(input) => Kind::input(input),
                Message::Assistant(reply) => return self.fold_reply(record.seq, reply),
                Message::Tool(result) => return self.fold_result(&result.id, message),
            },
            Event::Ran { command, result } => {
                let call = Kind::Call(Box::new(Call::ran("!", command, (**result).clone())));
                self.items.insert(ItemId(record.seq, 0), Item::new(call, true));
                return;
            }
            Event::Gate(run) => {
                let mut result = ToolResult::of(&run.output, "");
                (result.is_error, result.facts.exit_code) = (!run.passed(), run.exit_code);
                Kind::Call(Box::new(Call::ran("gate", &run.command, result)))
            }
            Event::Checked(checked) => return self.fold_checks(record.seq, checked),
            Event::Report(report) => {
                Kind::Report(Box::new(Headline::of(report, record.seq)), facts::of(report))
            }
            Event::Rechecked(flags) => {
                let mut earlier = self.items.range_mut(..ItemId(record.seq, 0)).rev();
                if let Some((_, item)) =
                    earlier.find(|(_, item)| matches!(item.kind, Kind::Report(..)))
                {
                    item.reflag(|_| flags.clone());
                }
                return;
            }
            Event::SetAside(_) => note(glyph::STOPPED, Level::Info, SET_ASIDE.to_owned()),
            // The user chose another attempt, and did not reject this one.
            Event::Verdict { verdict: Verdict::Reject { .. }, .. }
                if self
                    .items
                    .range(..ItemId(record.seq, 0))
                    .next_back()
                    .is_some_and(|(_, it)| it.text() == SET_ASIDE) =>
            {
                return;
            }
            Event::Verdict { verdict, by_user: true } => Kind::Verdict(verdict.clone()),
            Event::Undone => note("↩", Level::Info, "its changes were taken back".to_owned()),
            Event::Rewound(rewound) => note("↩", Level::Info, rewound.headline()),
            Event::Restored(Restored { undone: true, .. }) => {
                note("↩", Level::Info, "a rewind took its changes back".to_owned())
            }
            Event::ModelChanged(model) => note("→", Level::Info, format!("now on {model}")),
            Event::Compacted(summary) => match &**summary {
                Message::User(input) => Kind::Summary(input.text.clone()),
                _ => Kind::Summary(String::new()),
            },
            Event::Notice { level: Level::Info, text } => note("·", Level::Info, text.clone()),
            Event::Notice { level, text } => note(glyph::WARN, *level, text.clone()),
            Event::Status { status: Status::Failed, reason: Some(reason), .. } => {
                note(glyph::FAIL, Level::Error, reason.clone())
            }
            Event::Status { status: Status::Cancelled, reason, .. } => {
                note(glyph::STOPPED, Level::Info, reason.clone().unwrap_or("cancelled".to_owned()))
            }
            _ => return,
        };
        self.insert(ItemId(record.seq, 0), kind);
    }

    fn insert(&mut self, id: ItemId, kind: Kind) {
        self.items.insert(id, Item::new(kind, self.all_open));
    }

    fn fold_checks(&mut self, seq: Seq, checked: &Checked) {
        if let Some(report) = checked.version.and_then(|it| self.items.get_mut(&ItemId(it, 0))) {
            report.reflag(|flags| checked.among(flags));
        }
        let checks = checked.checks.iter().map(|check| Kind::Check(Box::new(check.clone())));
        let remarks = Some(checks::remarks(checked)).filter(|remarks| !remarks.is_empty());
        for (part, kind) in (0..).zip(checks.chain(remarks.map(Kind::Remarks))) {
            self.insert(ItemId(seq, part), kind);
        }
    }

    fn fold_reply(&mut self, seq: Seq, reply: &Reply) {
        let mut kinds: Vec<Kind> = Vec::new();
        let mut blocks = reply.blocks.iter().peekable();
        while let Some(block) = blocks.next() {
            match block {
                Block::Text { text, .. } => {
                    let mut text = text.clone();
                    while let Some(Block::Text { text: more, .. }) =
                        blocks.next_if(|next| matches!(next, Block::Text { .. }))
                    {
                        text.push_str(more);
                    }
                    kinds.extend(
                        (!text.trim().is_empty()).then(|| Kind::Text(Document::new(&text))),
                    );
                }
                Block::Reasoning { text, .. } if text.trim().is_empty() => {}
                Block::Reasoning { text, .. } => kinds.push(Kind::Reasoning(Document::new(text))),
                Block::Call(call) => {
                    let result = self.strays.remove(&call.id);
                    kinds.push(Kind::Call(Box::new(Call::new(call, result))));
                }
            }
        }
        let is_launch = |kind: &&Kind| matches!(kind, Kind::Call(call) if call.name == "task");
        let launches = kinds.iter().rev().take_while(is_launch).count();
        if launches > 2 * LAUNCHES_SHOWN {
            let folded = launches - LAUNCHES_SHOWN;
            kinds.insert(kinds.len() - folded, Kind::Crowd(folded));
        }
        let stop = match reply.stop {
            Stop::CutOff => Some("the reply was cut off at the model's limit"),
            Stop::Refused => Some("the model refused to go on"),
            Stop::Complete | Stop::Paused => None,
        };
        let warn =
            |text: &str| Kind::Note { mark: glyph::WARN, level: Level::Warning, text: text.into() };
        kinds.extend(stop.map(warn));
        let mut crowd = None;
        for (part, kind) in (0..).zip(kinds) {
            let (id, mut item) = (ItemId(seq, part), Item::new(kind, self.all_open));
            match &item.kind {
                Kind::Crowd(_) => crowd = Some(id),
                Kind::Call(call) => {
                    self.open_calls.extend(call.result().is_none().then(|| (call.id.clone(), id)));
                    item.crowd = crowd;
                }
                _ => {}
            }
            self.items.insert(id, item);
        }
    }

    /// A launch that failed shows even in a crowd, and so does one that is expanded.
    pub fn is_in_crowd(&self, item: &Item) -> bool {
        let failed =
            matches!(&item.kind, Kind::Call(call) if call.result().is_some_and(|it| it.is_error));
        let crowd = item.crowd.and_then(|id| self.items.get(&id));
        crowd.is_some_and(|crowd| !crowd.open) && !failed && !item.open
    }

    fn fold_result(&mut self, call: &str, message: &Arc<Message>) {
        match self.open_calls.remove(call).and_then(|id| self.items.get_mut(&id)) {
            Some(item) => item.finish(message.clone()),
            None => _ = self.strays.insert(call.to_owned(), message.clone()),
        }
    }

    /// Brings the items of the unfinished reply up to date, at the cost of what is new in it.
    pub fn follow(&mut self, flight: Option<&InFlight>) {
        let (reasoning, text) = flight.map_or(("", ""), |it| (&it.reasoning, &it.text));
        self.grow(ItemId::REASONING, reasoning, Kind::Reasoning);
        self.grow(ItemId::TEXT, text, Kind::Text);
        self.items.entry(ItemId::TAIL).or_insert_with(|| Item::new(Kind::Tail, false));
    }

    fn grow(&mut self, id: ItemId, text: &str, kind: fn(Document) -> Kind) {
        // A retry starts the text again, and may have overtaken the old one between two frames.
        let goes_on = |known: &Document| {
            let known = known.text().as_bytes();
            let end = known.len().saturating_sub(64)..known.len();
            text.as_bytes().get(end.clone()) == known.get(end) && text.is_char_boundary(known.len())
        };
        if !self.items.get(&id).and_then(Item::document).is_some_and(goes_on) {
            self.items.remove(&id);
            if !text.trim_start().is_empty() {
                self.insert(id, kind(Document::default()));
            }
        }
        if let Some(Kind::Text(known) | Kind::Reasoning(known)) =
            self.items.get_mut(&id).map(|it| &mut it.kind)
        {
            known.push(&text[known.text().len()..]);
        }
    }
}
