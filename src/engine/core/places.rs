//! Where an agent works, and where its changes go.

use super::scheduler::Claim;
use super::{Core, LaunchOrder};
use crate::protocol::*;

/// What its type, its task and its parent's reply say of a new agent's place.
pub struct Needs {
    pub writes: bool,
    pub asks_for_worktree: bool,
    pub is_background: bool,
    /// The same reply launches another writer.
    pub has_rival: bool,
}

impl Core {
    /// For the agent that will have this id. `check_git` says why there can be no worktree, if so.
    pub fn place_for(
        &self,
        id: AgentId,
        order: &LaunchOrder,
        needs: &Needs,
        check_git: impl FnOnce() -> Result<(), String>,
    ) -> Result<Place, String> {
        let own = Place::Worktree(id);
        if let Some(subject) = order.task.opinion_on {
            return Ok(self.state[subject.agent].spec.place.clone());
        }
        if let Some(member) = order.task.member {
            return Ok(if needs.writes { own } else { self.pipeline_place(member.pipeline) });
        }
        let parents = &self.state[order.parent].spec.place;
        let has_company = || self.is_writer_at_work(order) || self.has_process_in(parents);
        let is_better = needs.writes && (needs.is_background || needs.has_rival || has_company());
        match (needs.asks_for_worktree || is_better).then(check_git) {
            Some(Err(cause)) if needs.asks_for_worktree => Err(cause),
            Some(Ok(())) if needs.writes => Ok(own),
            _ => Ok(parents.clone()),
        }
    }

    fn is_writer_at_work(&self, LaunchOrder { parent, origin, .. }: &LaunchOrder) -> bool {
        let waits_for_it: Vec<_> = match origin.launcher() {
            Launcher::Model => self.state.lineage(*parent).map(|agent| agent.id).collect(),
            Launcher::User | Launcher::Pipeline => Vec::new(),
        };
        let mut others = self.runs.keys().filter(|id| !waits_for_it.contains(id));
        others.any(|&id| self.writes(id))
    }

    pub(super) fn writes(&self, id: AgentId) -> bool {
        self.state[id].spec.grant.access == Access::Write
    }

    /// Whether it is a subagent that writes in a tree which is not its own.
    fn writes_in_place(&self, id: AgentId) -> bool {
        !id.is_main() && self.writes(id) && self.state[id].spec.place != Place::Worktree(id)
    }

    /// It and those of its ancestors whose results hold what it changes in place.
    pub fn authors(&self, id: AgentId) -> Vec<AgentId> {
        let lineage = self.state.lineage(id).map(|agent| agent.id);
        lineage.take_while(|&it| self.writes_in_place(it)).collect()
    }

    /// The agents whose calls have gone into this one's changes.
    pub fn contributors(&self, id: AgentId) -> Vec<AgentId> {
        let pipelines = self.state.pipelines.iter().filter(|run| run.landing == Some(id));
        let steps = pipelines.flat_map(|run| run.members()).map(|(_, step)| step);
        self.state.subtree(id).into_iter().chain(steps).filter(|&it| self.writes(it)).collect()
    }

    /// Where the agent's changes are, or go once they are accepted.
    pub fn destination(&self, id: AgentId) -> Place {
        let spec = &self.state[id].spec;
        if let Some(member) = spec.member {
            return self.pipeline_place(member.pipeline);
        }
        let Some(parent) = spec.parent.filter(|_| spec.place == Place::Worktree(id)) else {
            return spec.place.clone();
        };
        match self.state[parent].spec.place {
            Place::Worktree(owner) if self.has_landed(owner) => self.destination(owner),
            ref place => place.clone(),
        }
    }

    /// Its work was accepted, so its worktree is spent.
    fn has_landed(&self, id: AgentId) -> bool {
        self.is_over(id) && self.state[id].headline.as_ref().is_some_and(|it| it.is_accepted())
    }

    /// Whether its changes go past the worktree that they were meant for.
    pub(super) fn has_outlived_parent(&self, id: AgentId) -> bool {
        let spec = &self.state[id].spec;
        let meant = spec.parent.map(|parent| &self.state[parent].spec.place);
        spec.member.is_none()
            && spec.place == Place::Worktree(id)
            && meant.is_some_and(|meant| *meant != self.destination(id))
    }

    /// What a writer must have to itself while it works in a tree that is not its own.
    pub(super) fn claim(&self, id: AgentId) -> Option<Claim> {
        let Spec { grant, place, .. } = &*self.state[id].spec;
        self.writes_in_place(id).then(|| Claim {
            place: place.clone(),
            scopes: grant.write_scopes.clone(),
            ancestors: self.state.lineage(id).skip(1).map(|agent| agent.id).collect(),
        })
    }
}
