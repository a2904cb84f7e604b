//! Reading a session's events. Every read sees what has been appended.

use std::sync::Arc;

use anyhow::{Context, Result};
use rusqlite::{Params, Row, params};

use super::{Store, database, release_1};
use crate::protocol::*;

/// Above every real position, and within SQLite's integers.
pub(super) const END: Seq = i64::MAX as Seq;

impl Store {
    /// The session's first `limit` events after `after`.
    pub fn events(&mut self, after: Seq, limit: usize) -> Result<Vec<Record>> {
        let sql = "SELECT * FROM events WHERE seq > ? ORDER BY seq LIMIT ?";
        self.records(sql, params![after as i64, limit as i64])
    }

    /// Visits every event after `after`, a page at a time.
    pub fn scan(&mut self, mut after: Seq, mut visit: impl FnMut(&Record)) -> Result<()> {
        loop {
            let page = self.events(after, 512)?;
            page.iter().for_each(&mut visit);
            let Some(last) = page.last() else { return Ok(()) };
            after = last.seq;
        }
    }

    pub fn preamble(&mut self, seq: Seq) -> Result<Arc<Preamble>> {
        match self.event(seq)? {
            Event::Preamble(preamble) => Ok(preamble),
            _ => anyhow::bail!("event {seq} is not a system prompt"),
        }
    }

    pub fn report(&mut self, version: Seq) -> Result<Arc<Report>> {
        match self.event(version)? {
            Event::Report(report) => Ok(report),
            _ => anyhow::bail!("there is no result with version {version}"),
        }
    }

    /// With the checks of a later event in place of its own.
    pub fn checked_report(&mut self, version: Seq, checks: Option<Seq>) -> Result<Arc<Report>> {
        let mut report = self.report(version)?;
        if let Some(event) = checks.filter(|&event| event != version)
            && let Event::Checked(checked) = self.event(event)?
        {
            Arc::make_mut(&mut report).adopt(checked);
        }
        Ok(report)
    }

    /// The versions of an agent's result, oldest first.
    pub fn versions(&mut self, agent: AgentId) -> Result<Vec<Seq>> {
        self.positions(agent, "report", END)
    }

    /// How many events of these kinds an agent has after `after`.
    pub fn count_since(&mut self, agent: AgentId, kinds: &[&str], after: Seq) -> Result<usize> {
        let mut count = 0;
        for kind in kinds {
            count += self.positions(agent, kind, END)?.iter().filter(|&&seq| seq > after).count();
        }
        Ok(count)
    }

    /// How many of an agent's messages came before the last accept of its result.
    pub fn accepted_messages(&mut self, agent: AgentId) -> Result<usize> {
        for seq in self.positions(agent, "verdict", END)?.into_iter().rev() {
            if let Event::Verdict { verdict: Verdict::Accept { .. }, .. } = self.event(seq)? {
                return Ok(self.positions(agent, "message", seq)?.len());
            }
        }
        Ok(0)
    }

    /// The last verdict that an agent had before this version of its result, with what it was on.
    pub fn judged_before(
        &mut self,
        agent: AgentId,
        version: Seq,
    ) -> Result<Option<(Arc<Report>, Verdict)>> {
        let Some(seq) = self.positions(agent, "verdict", version)?.pop() else { return Ok(None) };
        match (self.positions(agent, "report", seq)?.pop(), self.event(seq)?) {
            (Some(judged), Event::Verdict { verdict, .. }) => {
                Ok(Some((self.report(judged)?, verdict)))
            }
            _ => anyhow::bail!("event {seq} is not a verdict on a result"),
        }
    }

    pub fn last_reply(&mut self, agent: AgentId) -> Result<Option<Reply>> {
        let sql = r#"SELECT seq FROM events WHERE agent = ? AND kind = 'message'
                     AND event LIKE '{"message":{"assistant"%' ORDER BY seq DESC LIMIT 1"#;
        let seq = self.rows(sql, [agent.0], |row| Ok(row.get::<_, i64>(0)? as Seq))?.pop();
        Ok(match seq.map(|seq| self.message(seq)).transpose()?.as_deref() {
            Some(Message::Assistant(reply)) => Some(reply.clone()),
            _ => None,
        })
    }

    pub(super) fn message(&mut self, seq: Seq) -> Result<Arc<Message>> {
        if let Some(message) = self.shared().get(&seq).and_then(|message| message.upgrade()) {
            return Ok(message);
        }
        let (Event::Message(message) | Event::Compacted(message)) = self.event(seq)? else {
            anyhow::bail!("event {seq} is not a message");
        };
        self.share(seq, &message);
        Ok(message)
    }

    pub(super) fn event(&mut self, seq: Seq) -> Result<Event> {
        Ok(self.record(seq)?.event)
    }

    pub(super) fn record(&mut self, seq: Seq) -> Result<Record> {
        let record = self.records("SELECT * FROM events WHERE seq = ?", [seq as i64])?.pop();
        record.with_context(|| format!("there is no event {seq}"))
    }

    pub(super) fn positions(&mut self, agent: AgentId, kind: &str, until: Seq) -> Result<Vec<Seq>> {
        let sql = "SELECT seq FROM events WHERE agent = ? AND kind = ? AND seq <= ? ORDER BY seq";
        self.rows(sql, params![agent.0, kind, until as i64], |row| Ok(row.get::<_, i64>(0)? as Seq))
    }

    pub(super) fn records(&mut self, sql: &str, params: impl Params) -> Result<Vec<Record>> {
        self.rows(sql, params, |row| {
            Ok(Record {
                seq: row.get::<_, i64>(0)? as Seq,
                at: row.get::<_, i64>(1)? as Millis,
                agent: AgentId(row.get(2)?),
                event: release_1::upgrade(crate::protocol::from_json(row.get_ref(4)?.as_bytes()?)?),
            })
        })
    }

    pub(super) fn rows<T>(
        &mut self,
        sql: &str,
        params: impl Params,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.commit()?;
        let query = || self.db.prepare_cached(sql)?.query_and_then(params, read)?.collect();
        let rows: Result<Vec<T>> = query();
        rows.map_err(|error| database::explain(error, &self.path))
    }
}
