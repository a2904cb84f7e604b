use std::collections::BTreeMap;

use super::*;

#[test]
fn only_globs_with_different_fixed_starts_are_apart() {
    let table = [
        ("src/**", "src/a.rs", true),
        ("src", "./src/api/*.rs", true),
        ("**/*.rs", "docs/**", true),
        ("src/a*", "src/b.rs", true),
        ("src/**", "docs/**", false),
        ("src/a.rs", "src/ab.rs", false),
    ];
    for (a, b, expected) in table {
        assert_eq!((may_meet(a, b), may_meet(b, a)), (expected, expected), "{a} and {b}");
    }
}

/// Random trees of readers and writers, each of which launches its children and waits for them.
#[test]
fn every_tree_finishes_within_its_limits() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (parallel, mut scheduler) = (random.usize(1..4), Scheduler::default());
        let mut open: BTreeMap<AgentId, (Claim, bool)> = BTreeMap::new();
        let (mut launched, mut working) = (0, vec![AgentId::MAIN]);
        let root = Claim { place: Place::Checkout, scopes: Vec::new(), ancestors: Vec::new() };
        open.insert(AgentId::MAIN, (root, false));
        while !open.is_empty() {
            working.extend(scheduler.grant(parallel, 1));
            assert!(!working.is_empty(), "seed {seed}: deadlock");
            assert!(working.iter().filter(|id| !id.is_main()).count() <= parallel, "seed {seed}");
            for (a, b) in
                scheduler.held.iter().flat_map(|a| scheduler.held.iter().map(move |b| (a, b)))
            {
                let related =
                    a.0 == b.0 || a.1.ancestors.contains(b.0) || b.1.ancestors.contains(a.0);
                assert!(related || !a.1.overlaps(b.1), "seed {seed}: {} beside {}", a.0, b.0);
            }

            let id = working.swap_remove(random.usize(..working.len()));
            let (claim, has_delegated) = open[&id].clone();
            if !has_delegated && claim.ancestors.len() < 3 && (id.is_main() || random.bool()) {
                for _ in 0..random.usize(1..5) {
                    let mut child = claim.clone();
                    child.ancestors.push(id);
                    let scope = ["src/**", "src/a/**", "docs/**", "**/*.md"].get(random.usize(..5));
                    child.scopes.extend(scope.map(|glob| vec![(*glob).to_owned()]));
                    launched += 1;
                    scheduler.enter(AgentId(launched), Some(child.clone()), false);
                    open.insert(AgentId(launched), (child, false));
                }
                open.insert(id, (claim, true));
                scheduler.release(id);
                continue;
            }
            scheduler.leave(id);
            open.remove(&id);
            let parent = claim.ancestors.last();
            if let Some(parent) =
                parent.filter(|_| open.values().all(|it| it.0.ancestors.last() != parent))
            {
                scheduler.ask_again(*parent);
            }
        }
        assert!(scheduler.held.is_empty() && scheduler.queue.is_empty(), "seed {seed}");
    }
}
