//! Random edits, commands, accepts, rewinds and kills. `OUTRIDER_REWIND_ROUNDS` sets the seeds.

use std::time::Duration;

use fastrand::Rng;

use super::rewind::{ask, follow, last_heard, shell};
use super::*;

const MOVES: usize = 9;

/// The kind, permissions, name and bytes of each file, by its name.
type Files = std::collections::BTreeMap<String, String>;

struct World<'a> {
    rng: Rng,
    site: &'a Site,
    mock: &'a Mock,
    /// The user edits any file and gives those edits up, or else keeps to `mine/` and keeps them.
    gives_up: bool,
    /// Each with its message's label.
    checkpoints: Vec<(String, Files)>,
    labels: Vec<String>,
    subagents: usize,
}

impl World<'_> {
    fn files(&self) -> Files {
        let listed =
            self.site.sh("find . -name .git -prune -o ! -type d -printf '%P\\t%y %m %l\\n'");
        let describe = |line: &str| {
            let (name, kind) = line.split_once('\t').unwrap();
            let bytes = kind.starts_with('f').then(|| std::fs::read(self.site.project.join(name)));
            (name.to_owned(), format!("{kind} {:?}", bytes.map(Result::unwrap)))
        };
        listed.lines().map(describe).collect()
    }

    /// A change of any kind, to files below `folder`.
    fn command(&mut self, folder: &str) -> String {
        let mut name =
            || format!("'{folder}{}'", self.rng.choice(["a", "b c", "d/e", "d/f", "d"]).unwrap());
        let (one, other, number) = (name(), name(), self.rng.u32(..));
        let change = match self.rng.usize(..9) {
            0 => format!("echo {number} >> {one}"),
            1 => format!("sed -i '1s/.*/{number}/' {one}"),
            2 => format!("rm -r {one}"),
            3 => format!("mv -T {one} {other}"),
            4 => format!(
                "test -f {one} && chmod {} {one}",
                self.rng.choice([600, 755, 664]).unwrap()
            ),
            5 => format!("rm -r {one}; ln -s /nowhere/{number} {one}"),
            6 => format!("rm -r {one}; printf '\\0\\377{number}\\r\\n' > {one}"),
            _ => format!("rm -r {one}; seq {number} {} > {one}", number as u64 + 20),
        };
        format!("mkdir -p {folder}d; {change}; true")
    }

    fn begin_turn(&mut self) -> String {
        let label = format!("MESSAGE{}.", self.labels.len());
        self.checkpoints.push((label.clone(), self.files()));
        self.labels.push(label.clone());
        label
    }

    fn arguments<'a>(&self, message: &'a str) -> Vec<&'a str> {
        [ALWAYS, BYPASS, message]
            .into_iter()
            .chain((self.labels.len() > 1).then_some("-c"))
            .collect()
    }

    fn say(&self, message: &str) {
        let run = self.site.run(&self.arguments(message));
        assert!(matches!(run.code, Some(0 | 3)), "{run:?}");
        let heard = last_heard(self.mock);
        for label in &self.labels {
            let stands = self.checkpoints.iter().any(|(it, _)| it == label);
            assert_eq!(heard.contains(label), stands, "{label} in {heard}");
        }
    }

    fn parent_writes(&mut self) {
        let (label, command) = (self.begin_turn(), self.command("src/"));
        let file = json!({"path": format!("new/{}", self.rng.u32(..)), "content": "text\r\n"});
        self.say(&ask(&label, &[("bash", json!({"command": command})), ("write", file)]));
    }

    fn user_accepts(&mut self) {
        let (label, command) = (self.begin_turn(), self.command("src/"));
        let command = format!("{command}; echo 1 > work-{}", self.labels.len());
        let task = with(isolated(&command), json!({"run_in_background": true}));
        self.say(&ask(&label, &[("task", task)]));
        self.subagents += 1;
        self.site.review(&["accept", &format!("a{}", self.subagents)]).exits(0);
    }

    fn engine_is_killed_in_a_command(&mut self) {
        let (label, command) = (self.begin_turn(), self.command("src/"));
        let sign = format!("killed-{}", self.labels.len());
        let message = shell(&label, &format!("{command}; touch {sign}; sleep 600"));
        let running = self.site.start(&self.arguments(&message));
        wait_until("the command", || self.site.exists(&sign));
        signal(running.pid(), libc::SIGKILL);
        running.finish();
        wait_until("its processes to end", || self.site.processes().is_empty());
    }

    fn user_edits(&mut self) {
        let command = self.command(if self.gives_up { "src/" } else { "mine/" });
        self.site.sh(&format!("set +e; {command}"));
    }

    fn user_rewinds(&mut self) {
        let (at, before) = (self.rng.usize(..self.checkpoints.len()), self.files());
        let mut expected = self.checkpoints[at].1.clone();
        let number = (at + 1).to_string();
        let mut arguments = vec!["rewind", &number];
        if self.gives_up {
            arguments.extend(["--also", "."]);
        } else {
            expected.retain(|name, _| !name.starts_with("mine/"));
            expected
                .extend(before.clone().into_iter().filter(|(name, _)| name.starts_with("mine/")));
        }
        if self.rng.usize(..3) == 0 {
            let running = Running::start(self.site.program(BINARY).args(&arguments), "");
            // Not a wait: it chooses the moment of the crash.
            std::thread::sleep(Duration::from_millis(self.rng.u64(..400)));
            signal(running.pid(), libc::SIGKILL);
            running.finish();
            wait_until("its processes to end", || self.site.processes().is_empty());
            if self.site.rewind(&["--list"]).as_array().unwrap().len() > at {
                return assert_eq!(self.files(), before, "after a rewind that was cut off");
            }
        } else {
            self.site.outrider(&arguments).exits(0);
        }
        assert_eq!(self.files(), expected, "after a rewind to {number}");
        if self.rng.usize(..3) == 0 {
            self.site.rewind(&["undo"]);
            assert_eq!(self.files(), before, "after an undo");
        } else {
            self.checkpoints.truncate(at);
        }
    }
}

fn round(seed: u64) {
    println!("seed {seed}");
    let mock = Mock::speaking(
        [Dialect::Anthropic, Dialect::Chat, Dialect::Responses][seed as usize % 3],
        follow,
    );
    let site = Site::new(&mock);
    site.write("src/a", numbered(30)).write("src/d/e", numbered(5)).commit();
    let (rng, gives_up) = (Rng::with_seed(seed), seed.is_multiple_of(2));
    let (checkpoints, labels, subagents) = Default::default();
    let mut world =
        World { rng, site: &site, mock: &mock, gives_up, checkpoints, labels, subagents };
    for _ in 0..MOVES {
        match world.rng.usize(..10) {
            0..2 => world.user_edits(),
            2..4 => world.user_accepts(),
            4 => world.engine_is_killed_in_a_command(),
            5..8 if !world.checkpoints.is_empty() => world.user_rewinds(),
            _ => world.parent_writes(),
        }
    }
    world.parent_writes();
    world.user_rewinds();
    world.parent_writes();
}

#[test]
fn a_rewind_gives_back_the_exact_bytes_and_a_history_that_a_provider_takes() {
    let rounds = std::env::var("OUTRIDER_REWIND_ROUNDS").map_or(3, |it| it.parse().unwrap());
    (0..rounds).for_each(round);
}
