//! Drives the core alone through random sessions. A seed decides everything, so it replays exactly.
//!
//! `OUTRIDER_SIM_SEEDS=100000` runs more seeds, and `OUTRIDER_SIM_SEED=7` prints the events of one.

mod promises;
mod runners;
mod shell;
mod user;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::{Audience, Core, Effect, Output, Ticket};
use crate::protocol::*;
use crate::state::State;

const SEEDS: u64 = 1000;
const MOVES: usize = 300;
/// A calm session that takes more moves than this would never end.
const CALM_MOVES: usize = 20_000;

/// All that is outside the core: the user, the runners, the store and the effects under way.
struct World {
    random: Rng,
    core: Core,
    now: Millis,
    stored: Vec<Record>,
    unstored: Output,
    store_fails: bool,
    jobs: Vec<Effect>,
    runners: BTreeMap<AgentId, runners::Runner>,
    waiters: BTreeMap<Ticket, runners::Waiter>,
    /// What each tool call asks for. A real runner reads that from its history.
    intents: BTreeMap<String, runners::Intent>,
    last_number: u64,
    /// How often the files have changed.
    files: u64,
    /// Nothing fails any more, nothing new is begun, and the user clears the inbox.
    is_calm: bool,
    promises: promises::Promises,
}

impl World {
    fn new(seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            core: Core::new(Audience::Screen, State::default(), BTreeMap::new()),
            now: 0,
            stored: Vec::new(),
            unstored: Output::default(),
            store_fails: false,
            jobs: Vec::new(),
            runners: BTreeMap::new(),
            waiters: BTreeMap::new(),
            intents: BTreeMap::new(),
            last_number: 0,
            files: 0,
            is_calm: false,
            promises: promises::Promises::default(),
        }
    }

    fn run(&mut self) {
        self.begin_session();
        for _ in 0..self.random.usize(10..MOVES) {
            match self.random.u32(..200) {
                0 => self.reopen(),
                1 => self.stop(),
                2..4 => self.store_fails = true,
                4..30 => self.user_acts(),
                _ if self.work() => {}
                _ if self.random.bool() && self.user_clears_inbox() => {}
                _ => self.user_acts(),
            }
            self.store_fails &= !self.chance(20);
            if self.chance(70) {
                self.end_batch();
            }
        }
        self.calm_down();
    }

    fn calm_down(&mut self) {
        (self.is_calm, self.store_fails) = (true, false);
        if self.core.audience() == Audience::Verdicts {
            self.stop();
        }
        self.lift_limits();
        for _ in 0..CALM_MOVES {
            self.end_batch();
            if !self.work() && !self.user_clears_inbox() {
                assert!(self.waiters.is_empty(), "someone still waits for an answer");
                return self.promises.at_the_end(&self.core, &self.stored);
            }
        }
        panic!("it never comes to rest");
    }

    /// One runner moves, or one effect comes back. False if there is nothing to do.
    fn work(&mut self) -> bool {
        let ready = self.ready_runners();
        match self.random.choice(0..ready.len() + self.jobs.len()) {
            Some(index) if index < ready.len() => self.move_runner(ready[index]),
            Some(index) => self.finish_job(index - ready.len()),
            None => return false,
        }
        true
    }

    /// Of something that must not happen once it is calm.
    fn chance(&mut self, percent: u32) -> bool {
        !self.is_calm && self.random.u32(..100) < percent
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn fails<T>(&mut self, value: T) -> Result<T, String> {
        if self.chance(8) { Err("it failed".into()) } else { Ok(value) }
    }

    fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

/// Its events, and whether it kept every promise.
fn simulate(seed: u64) -> (Vec<Record>, bool) {
    let mut world = World::new(seed);
    let has_passed = catch_unwind(AssertUnwindSafe(|| world.run())).is_ok();
    world.stored.append(&mut world.unstored.records);
    (world.stored, has_passed)
}

#[test]
fn random_sessions_keep_every_promise() {
    let number = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    let mut seeds = 0..number("OUTRIDER_SIM_SEEDS").unwrap_or(SEEDS);
    if let Some(seed) = number("OUTRIDER_SIM_SEED") {
        seeds = seed..seed + 1;
        for Record { seq, agent, event, .. } in simulate(seed).0 {
            println!("{seq} {agent} {}", serde_json::json!(event));
        }
    }
    let failed: Vec<_> = seeds.filter(|&seed| !simulate(seed).1).take(20).collect();
    assert!(failed.is_empty(), "OUTRIDER_SIM_SEED replays each of the seeds {failed:?}");
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert_eq!(simulate(seed), simulate(seed));
        assert_ne!(simulate(seed), simulate(seed + 1));
    }
}

/// A simulation that no longer gets anywhere would pass too.
#[test]
fn the_sessions_reach_every_kind_of_event() {
    let events = (0..100).flat_map(|seed| simulate(seed).0).map(|it| serde_json::json!(it.event));
    let all: String = events.map(|event| event.to_string()).collect();
    for kind in [
        r#""status":"held""#,
        r#""status":"queued""#,
        r#""status":"interrupted""#,
        r#""status":"cancelled""#,
        r#""cause":"limit""#,
        r#""cause":"fault""#,
        r#""parent":"a1""#,
        r#""by_user":false"#,
        r#""send_back""#,
        r#""reject""#,
        r#""undone""#,
        r#""rewound""#,
        r#""restored":{"verdict":null"#,
        r#""gate""#,
        r#""halted""#,
        r#""landing":"a"#,
        r#""backgrounded""#,
        r#""asked""#,
        r#""state":"failed""#,
        r#""lands":true"#,
        r#""outdated":true"#,
        r#""set_aside""#,
        "was chosen",
    ] {
        assert!(all.contains(kind), "no session had {kind}");
    }
}
