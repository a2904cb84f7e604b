//! Who may work now: a number of slots, and turns for writers whose scopes overlap. No I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::protocol::{AgentId, Place};

/// The files that a writer may change in a tree that others can write too.
#[derive(Debug, Clone)]
pub struct Claim {
    pub place: Place,
    /// As in [`Grant::write_scopes`](crate::protocol::Grant::write_scopes).
    pub scopes: Vec<Vec<String>>,
    /// They lend it their own claims.
    pub ancestors: Vec<AgentId>,
}

#[derive(Default)]
pub struct Scheduler {
    working: BTreeSet<AgentId>,
    queue: VecDeque<AgentId>,
    /// Asked for with a first slot, and then held until the agent leaves.
    wanted: BTreeMap<AgentId, Claim>,
    held: BTreeMap<AgentId, Claim>,
    /// The subagents that need a program of their own, and those that have one. It takes memory
    /// also while they wait.
    external: BTreeSet<AgentId>,
    programs: BTreeSet<AgentId>,
    /// Agents that may have nothing left to do but wait.
    to_check: BTreeSet<AgentId>,
}

impl Scheduler {
    /// Queues an agent for the first slot of a run.
    pub fn enter(&mut self, id: AgentId, claim: Option<Claim>, is_external: bool) {
        self.external.extend(is_external.then_some(id));
        self.wanted.extend(claim.map(|claim| (id, claim)));
        self.queue.push_back(id);
    }

    /// An agent that has waited goes first, so that work under way ends before more begins.
    pub fn ask_again(&mut self, id: AgentId) {
        if !self.has_slot(id) && !self.is_queued(id) {
            self.queue.push_front(id);
        }
    }

    pub fn is_queued(&self, id: AgentId) -> bool {
        !self.has_slot(id) && self.queue.contains(&id)
    }

    pub fn has_slot(&self, id: AgentId) -> bool {
        self.working.contains(&id)
    }

    /// It keeps its claim.
    pub fn release(&mut self, id: AgentId) {
        if !self.working.remove(&id) {
            self.queue.retain(|queued| *queued != id);
        }
    }

    pub fn lacks_program(&self, id: AgentId, most: usize) -> bool {
        self.external.contains(&id) && self.programs.len() >= most
    }

    pub fn end_program(&mut self, id: AgentId) {
        self.programs.remove(&id);
    }

    pub fn leave(&mut self, id: AgentId) {
        self.external.remove(&id);
        self.end_program(id);
        self.release(id);
        self.wanted.remove(&id);
        self.held.remove(&id);
    }

    /// Gives out the free slots. The parent needs none.
    pub fn grant(&mut self, parallel: usize, programs: usize) -> Vec<AgentId> {
        let (mut granted, mut index) = (Vec::new(), 0);
        if let Some(main) = self.queue.iter().position(|id| id.is_main()) {
            granted.extend(self.queue.remove(main));
            self.working.insert(AgentId::MAIN);
        }
        let limit = parallel + usize::from(self.has_slot(AgentId::MAIN));
        while let Some(&id) = self.queue.get(index).filter(|_| self.working.len() < limit) {
            if self.blocker(id).is_some() || self.lacks_program(id, programs) {
                index += 1;
                continue;
            }
            self.queue.remove(index);
            self.working.insert(id);
            self.held.extend(self.wanted.remove_entry(&id));
            self.programs.extend(self.external.take(&id));
            granted.push(id);
        }
        granted
    }

    /// Each queued writer, with the writer whose turn it is, if that is what it waits for.
    pub fn turns(&self) -> Vec<(AgentId, Option<AgentId>)> {
        self.wanted.keys().map(|&id| (id, self.blocker(id))).collect()
    }

    fn blocker(&self, id: AgentId) -> Option<AgentId> {
        let claim = self.wanted.get(&id)?;
        let blocks = |(holder, held): &(&AgentId, &Claim)| {
            !claim.ancestors.contains(holder)
                && !held.ancestors.contains(&id)
                && claim.overlaps(held)
        };
        self.held.iter().find(blocks).map(|(holder, _)| *holder)
    }

    pub fn look_at(&mut self, id: AgentId) {
        self.to_check.insert(id);
    }

    pub fn take_to_check(&mut self) -> BTreeSet<AgentId> {
        std::mem::take(&mut self.to_check)
    }
}

impl Claim {
    /// A path must match every list of both, so one pair of lists apart keeps them apart.
    fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &[String], b: &[String]| a.iter().any(|a| b.iter().any(|b| may_meet(a, b)));
        self.place == other.place
            && self.scopes.iter().all(|a| other.scopes.iter().all(|b| meet(a, b)))
    }
}

/// False only if no path can match both globs.
fn may_meet(a: &str, b: &str) -> bool {
    fn parts(glob: &str) -> impl Iterator<Item = &str> {
        let parts = glob.split('/').filter(|part| !["", "."].contains(part));
        parts.take_while(|part| !part.contains(['*', '?', '[', '{', '\\']))
    }
    parts(a).zip(parts(b)).all(|(a, b)| a.eq_ignore_ascii_case(b))
}

#[cfg(test)]
#[path = "scheduler_tests.rs"]
mod tests;
