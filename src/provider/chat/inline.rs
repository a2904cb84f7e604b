//! Reasoning that a local server without a parser for it leaves in the text.

use crate::protocol::Delta;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Tells reasoning from text in a reply that opens with `<think>`.
#[derive(Default)]
pub struct ThinkTags {
    stage: Stage,
    /// What may be the start of a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    /// In the blank lines after the closing tag.
    Closed,
    Text,
}

impl ThinkTags {
    pub fn feed(&mut self, piece: String, emit: &mut dyn FnMut(Delta)) {
        if self.stage == Stage::Text {
            return emit(Delta::Text(piece));
        }
        self.held.push_str(&piece);
        if self.stage == Stage::Start {
            match self.held.trim_start().strip_prefix(OPEN) {
                Some(rest) => (self.held, self.stage) = (rest.to_owned(), Stage::Thinking),
                None if OPEN.starts_with(self.held.trim_start()) => return,
                None => self.stage = Stage::Text,
            }
        }
        if self.stage == Stage::Thinking {
            let Some((thought, rest)) = self.held.split_once(CLOSE) else {
                let tag = self.held.rfind('<').filter(|&at| CLOSE.starts_with(&self.held[at..]));
                return emit(Delta::Reasoning(
                    self.held.drain(..tag.unwrap_or(self.held.len())).collect(),
                ));
            };
            emit(Delta::Reasoning(thought.to_owned()));
            (self.held, self.stage) = (rest.to_owned(), Stage::Closed);
        }
        if self.stage == Stage::Closed {
            self.held = self.held.trim_start().to_owned();
        }
        if !self.held.is_empty() {
            self.stage = Stage::Text;
            self.flush(emit);
        }
    }

    pub fn flush(&mut self, emit: &mut dyn FnMut(Delta)) {
        let held = std::mem::take(&mut self.held);
        emit(if self.stage == Stage::Thinking {
            Delta::Reasoning(held)
        } else {
            Delta::Text(held)
        });
    }
}
