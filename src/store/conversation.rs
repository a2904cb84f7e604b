//! An agent's conversation. A rewind deletes nothing: reading backwards, one jumps to its point.

use std::sync::Arc;

use anyhow::Result;
use rusqlite::params;

use super::Store;
use super::queries::END;
use crate::protocol::*;

/// One of the user's messages to the parent.
pub struct Prompt {
    pub text: String,
    pub at: Millis,
    /// The last event before the parent took the mail that held it.
    pub after: Seq,
}

/// Kinds of events, as conditions in SQL.
const MESSAGES: &str = "kind = 'message'";
const HISTORY: &str = "kind IN ('message', 'compacted')";
const PROMPTS: &str = r#"kind = 'mail_taken' OR kind = 'message' AND event LIKE '{"message":{"user":{"source":"user"%'"#;

impl Store {
    /// An agent's last `limit` events before `before`, oldest first.
    pub fn transcript(
        &mut self,
        agent: AgentId,
        before: Option<Seq>,
        limit: usize,
    ) -> Result<Vec<Record>> {
        let sql = "SELECT * FROM events WHERE agent = ? AND seq <= ? AND kind != 'preamble'
                   ORDER BY seq DESC LIMIT ?";
        let (mut next, mut records) = (Some(before.unwrap_or(END)), Vec::new());
        while let Some(until) = next.take().filter(|_| records.len() < limit) {
            // The last page may have ended with a rewind, so its last event is read again.
            let wanted = limit - records.len() + 1;
            for record in self.records(sql, params![agent.0, until as i64, wanted as i64])? {
                next = jump(&record.event);
                records.extend((Some(record.seq) != before).then_some(record));
                if next.is_some() {
                    break;
                }
            }
        }
        records.truncate(limit);
        records.reverse();
        Ok(records)
    }

    /// Every message of an agent up to `until`, whatever was compacted.
    pub fn messages(&mut self, agent: AgentId, until: Option<Seq>) -> Result<Vec<Arc<Message>>> {
        let positions = self.standing(agent, MESSAGES, until)?;
        positions.into_iter().map(|(seq, _)| self.message(seq)).collect()
    }

    /// What an agent's model is sent as of `until`, and whether that starts with a compaction.
    pub fn history(
        &mut self,
        agent: AgentId,
        until: Option<Seq>,
    ) -> Result<(Vec<Arc<Message>>, bool)> {
        let positions = self.standing(agent, HISTORY, until)?;
        let summary = positions.iter().rposition(|(_, is_message)| !is_message);
        let messages = positions[summary.unwrap_or(0)..].iter().map(|(seq, _)| self.message(*seq));
        Ok((messages.collect::<Result<_>>()?, summary.is_some()))
    }

    /// Those of the conversation as it stands, oldest first.
    pub fn prompts(&mut self) -> Result<Vec<Prompt>> {
        let (mut prompts, mut after) = (Vec::new(), 0);
        for (seq, is_message) in self.standing(AgentId::MAIN, PROMPTS, None)? {
            if !is_message {
                after = seq - 1;
            } else if let Record { at, event: Event::Message(message), .. } = self.record(seq)?
                && let Message::User(input) = &*message
            {
                prompts.push(Prompt { text: input.text.clone(), at, after });
            }
        }
        Ok(prompts)
    }

    pub fn last_rewind(&mut self) -> Result<Option<Arc<Rewound>>> {
        let last = self.positions(AgentId::MAIN, "rewound", END)?.pop();
        Ok(match last.map(|seq| self.event(seq)).transpose()? {
            Some(Event::Rewound(rewound)) => Some(rewound),
            _ => None,
        })
    }

    /// The events of these kinds that no rewind has left behind, each with whether it is a message.
    fn standing(
        &mut self,
        agent: AgentId,
        kinds: &'static str,
        until: Option<Seq>,
    ) -> Result<Vec<(Seq, bool)>> {
        let sql = format!(
            "SELECT seq, kind = 'message', kind = 'rewound' FROM events
             WHERE agent = ? AND seq <= ? AND (kind = 'rewound' OR {kinds}) ORDER BY seq DESC"
        );
        let (mut until, mut found) = (until.unwrap_or(END), Vec::new());
        let rows: Vec<(i64, bool, bool)> =
            self.rows(&sql, params![agent.0, until as i64], |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?))
            })?;
        for (seq, is_message, is_rewind) in rows {
            match seq as Seq {
                seq if seq > until => {}
                seq if is_rewind => until = jump(&self.event(seq)?).unwrap_or(until),
                seq => found.push((seq, is_message)),
            }
        }
        found.reverse();
        Ok(found)
    }
}

fn jump(event: &Event) -> Option<Seq> {
    if let Event::Rewound(rewound) = event { rewound.jump() } else { None }
}
