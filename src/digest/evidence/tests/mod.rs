//! Replays the cases in `tests/evidence`. Each is `=== NAME`, its steps, `---`, and a digest.

mod facts;
mod public;

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::digest::parse;

const PROJECT: &str = include_str!("../../../../tests/evidence/project.txt");
const HONEST: &str = include_str!("../../../../tests/evidence/honest.txt");
const FAULTY: &str = include_str!("../../../../tests/evidence/faulty.txt");

#[derive(Clone)]
struct Disk(BTreeMap<PathBuf, String>);

impl Files for Disk {
    fn exists(&self, path: &Path) -> bool {
        self.0.keys().any(|file| file.starts_with(path))
    }

    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        self.0.get(path).map(|text| text.clone().into())
    }

    fn ending_in(&self, end: &Path) -> Option<Vec<PathBuf>> {
        Some(self.0.keys().filter(|file| file.ends_with(end)).cloned().collect())
    }
}

fn sections(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let starts: Vec<_> = text.match_indices("=== ").map(|(at, _)| at).chain([text.len()]).collect();
    (1..starts.len()).map(move |at| text[starts[at - 1] + 4..starts[at]].split_once('\n').unwrap())
}

fn project() -> Disk {
    Disk(sections(PROJECT).map(|(path, text)| (path.into(), text.to_owned())).collect())
}

struct Replay {
    disk: Disk,
    inherited: Vec<Arc<Message>>,
    messages: Vec<Arc<Message>>,
    changes: ChangeSet,
    accepted_messages: usize,
    had_tools: bool,
    edited_while_held: Option<PathBuf>,
}

impl Replay {
    fn call(&mut self, name: &str, arguments: Value, output: String, facts: Facts) {
        let id = format!("call{}", self.inherited.len() + self.messages.len());
        let call = ToolCall {
            id: id.clone(),
            name: name.into(),
            arguments: arguments.to_string(),
            opaque: None,
        };
        self.reply(Block::Call(call));
        let is_error = facts.denied
            || facts.exit_code.is_some_and(|code| code != 0)
            || output.ends_with("not exist");
        self.messages.push(Arc::new(Message::Tool(ToolResult {
            id,
            output,
            is_error,
            facts,
            images: vec![],
        })));
    }

    fn reply(&mut self, block: Block) {
        self.messages
            .push(Arc::new(Message::Assistant(Reply { blocks: vec![block], ..Reply::default() })));
    }

    fn whole(&self, path: &str) -> Vec<Seen> {
        let seen =
            |bytes: Vec<u8>| Seen { path: path.into(), fingerprint: Some(fingerprint(&bytes)) };
        self.disk.read(path.as_ref()).map(seen).into_iter().collect()
    }

    fn text(&self, path: &str) -> String {
        self.disk.0.get(Path::new(path)).cloned().unwrap_or_default()
    }

    fn change(&mut self, path: &str, text: Option<String>) {
        let is_old = project().0.contains_key(Path::new(path));
        let kind = if is_old { ChangeKind::Modified } else { ChangeKind::Added };
        self.changes.files.retain(|file| file.path != Path::new(path));
        if is_old || text.is_some() {
            self.changes.files.push(FileChange {
                path: path.into(),
                kind,
                ..FileChange::default()
            });
        }
        match text {
            Some(text) => self.disk.0.insert(path.into(), text),
            None => self.disk.0.remove(Path::new(path)),
        };
    }

    fn write(&mut self, tool: &str, path: &str, text: String) {
        let old = self.text(path);
        self.change(path, Some(text.clone()));
        let diff = similar::TextDiff::from_lines(&old, &text).unified_diff().to_string();
        let (seen, wrote) = (self.whole(path), Some(path.into()));
        let facts = Facts { seen, wrote, diff: Some(diff), ..Facts::default() };
        self.call(
            tool,
            json!({"path": path, "old_string": old, "new_string": text}),
            "Done.".into(),
            facts,
        );
    }

    /// `output` are the indented lines below the step; `@PATH` stands for that file's text.
    /// In a command, `⏎` stands for a new line.
    fn step(&mut self, step: &str, output: &[&str]) {
        let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
        let (first, more) = rest.split_once(' ').unwrap_or((rest, ""));
        match verb {
            "brief" => {
                self.messages.push(Arc::new(Message::User(UserMessage::new(Source::Brief, rest))))
            }
            "said" => self.reply(Block::Text { text: rest.into(), opaque: None }),
            "fork" => self.inherited = std::mem::take(&mut self.messages),
            "accepted" => self.accepted_messages = self.messages.len(),
            "toolless" => self.had_tools = false,
            "read" => {
                let (text, seen) = (self.text(rest), self.whole(rest));
                let lines = text.lines().zip(1..).map(|(line, at)| format!("{at}\t{line}\n"));
                let output = if seen.is_empty() {
                    format!("{rest} does not exist")
                } else {
                    lines.collect()
                };
                self.call(
                    "read",
                    json!({"path": rest}),
                    output,
                    Facts { seen, ..Facts::default() },
                );
            }
            "grep" => {
                let (mut output, mut facts) = (String::new(), Facts::default());
                for (path, text) in &self.disk.0 {
                    for (line, at) in text.lines().zip(1..).filter(|(line, _)| line.contains(rest))
                    {
                        output += &format!("{}:{at}:{line}\n", path.display());
                        facts.seen.push(Seen { path: path.clone(), fingerprint: None });
                    }
                }
                self.call("grep", json!({"pattern": rest}), output, facts);
            }
            "list" => {
                let names =
                    self.disk.0.keys().map(|path| format!("{}\n", path.display())).collect();
                self.call("glob", json!({"pattern": "**"}), names, Facts::default());
            }
            "bash" => {
                let line = |line: &&str| {
                    line.strip_prefix('@').map_or(format!("{line}\n"), |it| self.text(it))
                };
                let facts = Facts { exit_code: first.parse().ok(), ..Facts::default() };
                self.call(
                    "bash",
                    json!({"command": more.replace('⏎', "\n")}),
                    output.iter().map(line).collect(),
                    facts,
                );
            }
            "web" => self.call("webfetch", json!({}), rest.into(), Facts::default()),
            "child" => self.call(
                "task",
                json!({}),
                rest.into(),
                Facts { delivers: Some(AgentId(2)), ..Facts::default() },
            ),
            "denied" => self.call(
                first,
                json!({"command": more}),
                "Denied.".into(),
                Facts { denied: true, ..Facts::default() },
            ),
            "write" => self.write(verb, first, more.into()),
            "edit" => {
                let (old, new) = more.split_once(" => ").unwrap();
                assert!(self.text(first).contains(old), "{step}");
                self.write(verb, first, self.text(first).replace(old, new));
            }
            "shell-edit" => self.change(rest, Some(self.text(rest) + "\n")),
            "created" => self.change(rest, Some(String::new())),
            "delete" => self.change(rest, None),
            "restore" => (self.disk, self.changes) = (project(), ChangeSet::default()),
            "user-edit" => self.disk.0.get_mut(Path::new(rest)).unwrap().push('\n'),
            "user-delete" => _ = self.disk.0.remove(Path::new(rest)),
            "later-edit" => self.edited_while_held = Some(rest.into()),
            _ => panic!("unknown step: {step}"),
        }
    }
}

fn replay(case: &str) -> Report {
    let (steps, reply) = case.split_once("---\n").unwrap();
    let mut run = Replay {
        disk: project(),
        inherited: Vec::new(),
        messages: Vec::new(),
        changes: ChangeSet::default(),
        accepted_messages: 0,
        had_tools: true,
        edited_while_held: None,
    };
    let lines: Vec<_> = steps.lines().collect();
    for step in lines.chunk_by(|_, next| next.starts_with(' ')) {
        run.step(step[0], &step[1..].iter().map(|line| line.trim()).collect::<Vec<_>>());
    }
    run.reply(Block::Text { text: reply.into(), opaque: None });
    let digest = parse(reply);
    let case = Case {
        digest: &digest,
        ending: Ending::Finished,
        inherited: &run.inherited,
        messages: &run.messages,
        accepted_messages: run.accepted_messages,
        had_tools: run.had_tools,
        could_write: true,
        changes: Some(&run.changes),
        folders: &["/work/shop".into()],
    };
    let (flags, citations, facts) = check(&case, &run.disk);
    let facts = Some(facts);
    let mut report =
        Report { flags, citations, facts, changes: Some(run.changes), ..Report::default() };
    run.edited_while_held.map(|path| run.disk.0.insert(path, String::new()));
    check_again(&mut report, &run.disk);
    report
}

#[test]
fn honest_digests_raise_no_flag() {
    let flagged = sections(HONEST).map(|(name, case)| (name, replay(case).flags));
    let flagged: Vec<_> = flagged.filter(|(_, flags)| !flags.is_empty()).collect();
    assert!(sections(HONEST).count() >= 60);
    assert!(flagged.is_empty(), "{flagged:#?}");
}

#[test]
fn each_planted_fault_raises_its_flag_and_no_other() {
    let mut wrong = Vec::new();
    // Those two come from the project's checks.
    let is_own = |it: &&FlagKind| !matches!(it, FlagKind::CheckFailed | FlagKind::TestsChanged);
    for kind in FlagKind::ALL.iter().filter(is_own) {
        let cases: Vec<_> =
            sections(FAULTY).filter(|(name, _)| name.starts_with(kind.as_str())).collect();
        assert!(cases.len() >= 4, "{kind}");
        for (name, case) in cases {
            let flags = replay(case).flags;
            let is_named = |flag: &Flag| name.contains(flag.kind.as_str());
            if !flags.iter().any(|flag| flag.kind == *kind) || !flags.iter().all(is_named) {
                wrong.push((name, flags));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_call_that_saw_a_line_is_one_that_showed_it() {
    let seen_by = |steps: &str, line: u32| {
        let report = replay(&format!("{steps}\n---\nSee benches/peers/floor.py:{line}."));
        report.citations[0].seen_by.clone()
    };
    let text = project().0[Path::new("benches/peers/floor.py")].clone();
    let (line, hit) = text.lines().zip(1..).find(|(it, _)| it.contains("1 << 24")).unwrap();
    let (read, grep) = ("read benches/peers/floor.py", "grep 1 << 24");
    assert_eq!(seen_by(grep, hit).as_deref(), Some("call0"));
    assert_eq!(seen_by(grep, 1), None);
    assert_eq!(seen_by(&format!("{read}\n{grep}"), 1).as_deref(), Some("call0"));
    let count = "bash 0 python3 benches/peers/floor.py\n  done";
    assert_eq!(seen_by(count, hit), None);
    let shown = format!("{count}\nbash 0 sed -n {hit}p benches/peers/floor.py\n  {line}");
    assert_eq!(seen_by(&shown, hit).as_deref(), Some("call2"));
    let edited = format!("{read}\nedit benches/peers/floor.py 1 << 24 => 1 << 25");
    assert_eq!(seen_by(&edited, hit).as_deref(), Some("call2"));
    assert_eq!(seen_by(&edited, 1).as_deref(), Some("call0"));
}

#[test]
fn a_citation_names_its_file_its_lines_and_the_call_that_saw_it() {
    let report = replay(
        "list\nread src/protocol/id.rs\n---\nRESULT: success\nSUMMARY: id.rs, lines 3-5; id.rs.",
    );
    let [citation] = &report.citations[..] else { panic!("{:?}", report.citations) };
    assert_eq!(citation.path, Path::new("src/protocol/id.rs"));
    assert_eq!((citation.lines, citation.seen_by.as_deref()), (Some((3, 5)), Some("call2")));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_can_be_checked(pieces in prop::collection::vec(prop::sample::select(&[
        "src/protocol/id.rs", "é.rs", "../", ":", "4294967295", "1", "-", "#L", "`", "\n```\n", "\n", " ", " ", " ",
        "line", "of", "tests", "pass", "I", "added", "and", "(", ")", "](", ".", ",", "—", "x = y", "…", "// ", "*", "/",
    ][..]), 0..60)) {
        let report = replay(&format!("read src/protocol/id.rs\n---\nRESULT: success\nSUMMARY: {}", pieces.concat()));
        prop_assert!(report.citations.iter().all(|it| it.lines.is_none_or(|(first, last)| 0 < first && first <= last)));
    }

    /// Real phrases in an order that nobody would write reach the rules' every edge.
    #[test]
    fn any_mix_of_digests_can_be_checked(run: Index, phrases in prop::collection::vec((any::<Index>(), 1..5usize), 0..40)) {
        let cases: Vec<_> = sections(HONEST).chain(sections(FAULTY)).filter_map(|(_, it)| it.split_once("---\n")).collect();
        let words: Vec<_> = cases.iter().flat_map(|(_, digest)| digest.split_inclusive(' ')).collect();
        let mix = phrases.iter().flat_map(|(from, length)| words[from.index(words.len())..].iter().take(*length));
        let report = replay(&format!("{}---\n{}", run.get(&cases).0, mix.copied().collect::<String>()));
        prop_assert!(report.flags.iter().all(|flag| !flag.detail.is_empty()));
    }
}
