//! The highlighting thread, its queue and what it has found.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::Ordering;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::grammar::{Grammars, Position, Tokens};
use super::{JOBS_DONE, READY};

/// After this long, the rest of a job stays plain.
const JOB_LIMIT: Duration = Duration::from_secs(4);
/// A thread that is in one job for this long hangs in a grammar, and is replaced.
const HANG_LIMIT: Duration = Duration::from_secs(10);
/// A hung thread cannot be stopped, so after this many nothing more is highlighted.
const MOST_HANGS: usize = 2;
const JOBS_QUEUED: usize = 32;
const POSITIONS_KEPT: usize = 32;
/// Between one and two times this many lines are remembered.
const LINES_KEPT: usize = 8192;

static SHARED: LazyLock<Mutex<Shared>> = LazyLock::new(Mutex::default);
static WORK: Condvar = Condvar::new();

#[derive(Default)]
struct Shared {
    recent: HashMap<u64, Tokens>,
    older: HashMap<u64, Tokens>,
    /// The newest is done first: it is what the screen shows now.
    jobs: VecDeque<Job>,
    started: bool,
    /// The current job's language, last key and start.
    busy: Option<(String, u64, Instant)>,
    hung_languages: Vec<String>,
}

struct Job {
    language: String,
    lines: Vec<(u64, String)>,
}

fn shared() -> MutexGuard<'static, Shared> {
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The tokens of each line from `skip` on. If any is missing, they are asked for.
pub fn look_up(language: &str, lines: &[&str], keys: &[u64], skip: usize) -> Vec<Option<Tokens>> {
    let mut shared = shared();
    let known: Vec<_> = keys.iter().skip(skip).map(|key| shared.get(*key)).collect();
    if known.iter().any(Option::is_none) {
        let lines = keys.iter().copied().zip(lines.iter().map(|line| (*line).to_owned()));
        shared.submit(Job { language: language.to_owned(), lines: lines.collect() });
    }
    known
}

impl Job {
    fn key(&self) -> u64 {
        self.lines.last().map_or(0, |(key, _)| *key)
    }
}

impl Shared {
    fn get(&mut self, key: u64) -> Option<Tokens> {
        if let Some(tokens) = self.older.remove(&key) {
            self.recent.insert(key, tokens);
        }
        self.recent.get(&key).cloned()
    }

    fn submit(&mut self, job: Job) {
        if let Some((language, ..)) = self.busy.take_if(|busy| busy.2.elapsed() > HANG_LIMIT) {
            self.jobs.retain(|job| job.language != language);
            self.hung_languages.push(language);
            self.started = false;
        }
        let (hangs, key) = (self.hung_languages.len(), job.key());
        let under_way = self.busy.as_ref().is_some_and(|busy| busy.1 == key);
        if under_way || hangs >= MOST_HANGS || self.hung_languages.contains(&job.language) {
            return;
        }
        // A longer version of the same block covers the shorter one.
        self.jobs.retain(|queued| {
            job.lines.get(queued.lines.len() - 1).is_none_or(|(key, _)| *key != queued.key())
        });
        self.jobs.truncate(JOBS_QUEUED - 1);
        self.jobs.push_front(job);
        if !self.started {
            let thread = std::thread::Builder::new().name("highlight".to_owned());
            self.started = thread.spawn(move || work(hangs)).is_ok();
        }
        WORK.notify_all();
    }
}

/// `hangs` tells this thread from its replacement.
fn work(hangs: usize) {
    let grammars = Grammars::load();
    let mut positions = VecDeque::new();
    let mut state = shared();
    while state.hung_languages.len() == hangs {
        let Some(job) = state.jobs.pop_front() else {
            state = WORK.wait(state).unwrap_or_else(PoisonError::into_inner);
            continue;
        };
        let missing = job.lines.iter().position(|(key, _)| state.get(*key).is_none());
        let Some(missing) = missing else { continue };
        state.busy = Some((job.language.clone(), job.key(), Instant::now()));
        drop(state);
        let found = parse(&grammars, &job, missing, &mut positions, Instant::now() + JOB_LIMIT);
        state = shared();
        state.busy.take_if(|busy| busy.1 == job.key());
        if state.recent.len() > LINES_KEPT {
            state.older = std::mem::take(&mut state.recent);
        }
        state.recent.extend(found);
        JOBS_DONE.fetch_add(1, Ordering::Release);
        READY.notify_one();
    }
}

/// Goes on from the latest position that is remembered before the line `missing`.
fn parse(
    grammars: &Grammars,
    job: &Job,
    missing: usize,
    positions: &mut VecDeque<(u64, Position)>,
    deadline: Instant,
) -> Vec<(u64, Tokens)> {
    let resumed = (0..missing).rev().find_map(|line| {
        let kept = positions.iter().position(|(key, _)| *key == job.lines[line].0)?;
        Some((line + 1, positions.remove(kept).map(|(_, position)| position)))
    });
    let (from, mut position) = resumed.unwrap_or_else(|| (0, grammars.start(&job.language)));
    let found = job.lines[from..].iter().map(|(key, line)| {
        position.take_if(|_| Instant::now() > deadline);
        (*key, position.as_mut().map(|at| grammars.parse(at, line)).unwrap_or_default())
    });
    let found = found.collect();
    positions.truncate(POSITIONS_KEPT - 1);
    if let Some(position) = position {
        positions.push_front((job.key(), position));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(language: &str) -> Job {
        Job { language: language.into(), lines: vec![(1, "let x = 1;".into())] }
    }

    #[test]
    fn what_is_left_at_the_deadline_stays_plain() {
        let tokens =
            |deadline| parse(&Grammars::load(), &job("rs"), 0, &mut VecDeque::new(), deadline);
        assert!(!tokens(Instant::now() + Duration::from_secs(3600))[0].1.is_empty());
        assert!(tokens(Instant::now() - JOB_LIMIT)[0].1.is_empty());
    }

    #[test]
    fn a_language_whose_grammar_hangs_is_given_up() {
        let busy = Some(("rs".to_owned(), 0, Instant::now() - 2 * HANG_LIMIT));
        let mut shared =
            Shared { busy, started: true, jobs: [job("rs")].into(), ..Shared::default() };
        shared.submit(job("rs"));
        assert!(shared.jobs.is_empty() && !shared.started);
        assert_eq!(shared.hung_languages, ["rs"]);
    }
}
