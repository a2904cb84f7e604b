//! Pipelines: their graph, gates, halts and changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

/// A step's own job, apart from the digests that follow it.
fn job(r: &Request) -> String {
    r.messages[0].text.split("## Results of earlier steps").next().unwrap().to_owned()
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

fn run_file(site: &Site, pipeline: &str, args: &[&str]) -> Run {
    site.write("../p.toml", pipeline).run(&[&["--pipeline", "../p.toml"], args].concat())
}

const EDITS: [&str; 3] = ["--permission-mode", "acceptEdits", "the input"];

const DIAMOND: &str = r#"
step = [
  { id = "last", agent = "explore", needs = ["left", "right"], prompt = "Join" },
  { id = "first", agent = "explore", prompt = "Survey {input}" },
  { id = "left", agent = "explore", needs = "first", prompt = "Middle left", model = "mock/other" },
  { id = "right", write_scope = "read-only", needs = ["first"], prompt = "Middle right" },
]"#;

#[test]
fn in_a_diamond_the_middle_steps_overlap_and_the_last_gets_both_digests() {
    let both = Gate::opening_at(2);
    let mock = Mock::new(move |r| match job(r) {
        job if job.contains("Middle left") => Reply::digest("LEFT FINDING").hold(&both),
        job if job.contains("Middle right") => Reply::digest("RIGHT FINDING").hold(&both),
        job if job.contains("Survey {item} @README.md") => Reply::digest("FIRST FINDING"),
        job if job.contains("Join") => Reply::digest("LAST FINDING"),
        _ => Reply::text(r.text()),
    });
    let site = Site::new(&mock);
    let run = run_file(&site, DIAMOND, &["{item} @README.md"]);
    assert_has(run.answer(), "LAST FINDING");
    let requests = mock.requests();
    assert_eq!(requests.len(), 4);
    assert!(
        requests[1..3].iter().all(|r| r.text().contains("FIRST FINDING") && !r.has_tool("task"))
    );
    assert_eq!(mock.requests_of("Middle left")[0].model, "other");
    assert_has(requests[3].text(), "LEFT FINDING");
    assert_has(requests[3].text(), "RIGHT FINDING");
    let parent = site.run(&["-c", "What came back?"]);
    assert_has(parent.answer(), "LAST FINDING");
    assert_lacks(parent.answer(), "LEFT FINDING");
}

fn gated(retries: u32) -> String {
    format!(
        "[[step]]\nid = \"build\"\nprompt = \"Build\"\ngate = \"touch junk; grep good out.txt || {{ echo NOT GOOD; exit 7; }}\"\nretries = {retries}\n\n\
         [[step]]\nid = \"check\"\nagent = \"explore\"\nneeds = [\"build\"]\nprompt = \"Check\"\n"
    )
}

/// Claims success over a bad file, and mends it once it is told more.
fn hasty_builder() -> Mock {
    Mock::new(|r| match (job(r).contains("Build"), r.step()) {
        (true, 0) => write("out.txt", "bad\n"),
        (true, 2) => write("out.txt", "good\n"),
        (false, 0) => Reply::call("read", json!({"path": "out.txt"})),
        (true, _) => Reply::digest("Wrote out.txt."),
        (false, _) => Reply::digest("Fine."),
    })
}

#[test]
fn a_failed_gate_halts_whatever_the_subagent_says_until_the_user_retries() {
    let mock = hasty_builder();
    let site = Site::new(&mock);
    let run = run_file(&site, &gated(0), &EDITS);
    assert_has(&run.exits(1).stderr, "halted at the step `build`");
    assert_eq!(
        (&run.one("digest")["result"], &run.one("gate")["exit_code"]),
        (&json!("success"), &json!(7))
    );
    assert_has(&site.outrider(&["review", "accept", "a1"]).stderr, "cannot be accepted");
    site.run(&["-c"]).exits(1);
    assert_eq!((mock.requests().len(), site.git(&["status", "--porcelain"]).as_str()), (2, ""));

    assert_lacks(&site.run(&["-c", "--retry", "MY NOTE"]).exits(0).stdout, "\"halted\"");
    assert_has(mock.requests()[2].news(), "MY NOTE");
    assert_has(mock.requests()[2].news(), "NOT GOOD");
    assert_eq!(site.git(&["status", "--porcelain"]).trim(), "?? out.txt");
}

#[test]
fn with_retries_the_gates_output_goes_back_and_a_second_attempt_carries_on() {
    let mock = hasty_builder();
    let site = Site::new(&mock);
    let run = run_file(&site, &gated(1), &EDITS);
    assert_eq!(run.exits(0).all("gate").len(), 2);
    assert_has(mock.requests()[2].news(), "NOT GOOD");
    assert_eq!(run.outputs("a2"), ["1\tgood\n"]);
    assert_eq!(site.read("out.txt"), "good\n");
}

#[test]
fn each_step_and_then_the_changes_wait_for_review_and_a_rejection_halts() {
    let mock = hasty_builder();
    let site = Site::new(&mock);
    run_file(&site, &gated(1), &["--review", "always", "x"]).exits(3);
    assert!(mock.requests_of("Check").is_empty());
    site.outrider(&["review", "accept", "a1"]).exits(0);
    site.run(&["-c"]).exits(3);
    site.outrider(&["review", "reject", "a2", "Too quick"]).exits(0);
    assert_has(&site.run(&["-c"]).exits(1).stderr, "`check`: its result was rejected (Too quick)");
    site.run(&["-c", "--retry"]).exits(3);
    site.outrider(&["review", "accept", "a2"]).exits(0);
    assert_eq!(site.run(&["-c"]).exits(3).one("digest")["changes"][0]["path"], "out.txt");
    assert!(!site.exists("out.txt"));
    site.outrider(&["review", "accept", "a3"]).exits(0);
    assert_eq!(site.read("out.txt"), "good\n");
    site.outrider(&["review", "undo", "a3"]).exits(0);
    assert!(!site.exists("out.txt"));
}

#[test]
fn changes_that_the_mode_would_not_allow_are_held_and_can_be_sent_back_after_a_conflict() {
    let mock = Mock::new(|r| match (r.opens_with("has finished"), r.step()) {
        (false, 0) => write("README.md", "pipeline's\n"),
        (true, 0) => write("README.md", "both\n"),
        _ => Reply::digest("Wrote README.md."),
    });
    let site = Site::new(&mock);
    run_file(&site, "[[step]]\nid = 'a'\nprompt = 'Write'", &["x"]).exits(3);
    site.write("README.md", "user's\n");
    assert_has(&site.outrider(&["review", "accept", "a2"]).stderr, "README.md");
    site.outrider(&["review", "send-back", "a2", "Merge them"]).exits(0);
    site.run(&["-c"]).exits(3);
    site.outrider(&["review", "accept", "a2"]).exits(0);
    assert_eq!(site.read("README.md"), "both\n");
}

#[test]
fn a_blocked_item_halts_a_fan_out_before_the_rest_start() {
    let mock = Mock::new(|r| match r.opens_with("Look at b") {
        true => Reply::text("RESULT: blocked\nBLOCKERS: no access"),
        false => Reply::digest("Fine."),
    });
    let pipeline = "[[step]]\nid = 'look'\nagent = 'explore'\nfor_each = ['a', 'b', 'c', 'd']\nprompt = 'Look at {item}'";
    let run = run_file(&Site::new(&mock), pipeline, &["--max-parallel", "1", "x"]);
    assert_has(&run.exits(1).stderr, "it reported `blocked`");
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn a_fan_out_over_200_files_keeps_the_limit_and_resumes_after_a_kill() {
    let (gate, asked) = (Gate::new(), Arc::new(AtomicUsize::new(0)));
    let held = gate.clone();
    let mock = Mock::new(move |_| match asked.fetch_add(1, Ordering::SeqCst) {
        100..108 => Reply::digest("Never seen.").hold(&held),
        _ => Reply::digest("Fine."),
    });
    let site = Site::new(&mock);
    (0..200).for_each(|n| _ = site.write(format!("src/f{n:03}.rs"), ""));
    site.write(
        "../p.toml",
        "[[step]]\nid = 'audit'\nagent = 'explore'\nfor_each = 'src/*.rs'\nprompt = 'Audit {item}'",
    );
    let running = site.start(&["--pipeline", "../p.toml", "--max-parallel", "8", "x"]);
    gate.wait_for(8);
    wait_until("100 verdicts", || running.so_far().all("verdict").len() == 100);
    signal(running.pid(), libc::SIGKILL);
    let (first, second) = (running.finish(), site.run(&["-c"]));
    assert_eq!((second.exits(0).all("verdict").len(), mock.requests().len()), (100, 208));
    let times = |n| mock.requests_of(&format!("Audit src/f{n:03}.rs")).len();
    assert_eq!((0..200).filter(|&n| times(n) == 1).count(), 192);
    let mut at_work = std::collections::HashSet::new();
    for event in first.all("agent_state").into_iter().chain(second.all("agent_state")) {
        match event["state"] == "running" {
            true => at_work.insert(&event["agent"]),
            false => at_work.remove(&event["agent"]),
        };
        assert!(at_work.len() <= 8);
    }
}

#[test]
fn a_gate_gets_text_as_variables_and_cannot_change_the_checkout() {
    let mock = Mock::replying([Reply::digest("'; touch pwned #")]);
    let site = Site::new(&mock);
    let pipeline = r#"
        [[step]]
        id = "a"
        agent = "explore"
        prompt = "Look"
        for_each = ["`touch pwned`"]
        gate = 'echo "$OUTRIDER_INPUT|$OUTRIDER_ITEM|$OUTRIDER_DIGEST"; rm README.md; ! test -e pwned'"#;
    let run = run_file(&site, pipeline, &["$(touch pwned)"]);
    assert_has(
        run.exits(0).one("gate")["output"].as_str().unwrap(),
        "$(touch pwned)|`touch pwned`|RESULT: success\nSUMMARY: '; touch pwned #",
    );
    assert_eq!(site.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_bad_file_is_refused_with_its_line_before_any_request_and_lint_agrees() {
    let mock = Mock::replying([Reply::digest("Fine.")]);
    let site = Site::new(&mock);
    site.config("[limits]\nagents = 3");
    let table = [
        (
            "id = 'b'\nprompt = 'x'\nneeds = ['c']\n[[step]]\nid = 'c'\nprompt = 'x'\nneeds = ['b']",
            7,
            "b needs c needs b",
        ),
        ("id = 'b'\nprompt = 'x'\nneeds = ['frist']", 7, "did you mean `first`?"),
        ("id = 'b'\nagent = 'explorer'\nprompt = 'x'", 6, "explorer"),
        ("id = 'b'\nprompt = 'Do {task}'", 6, "`{task}` is no placeholder"),
        ("id = 'b'\nprompt = 'Do {item}'", 6, "needs a `for_each`"),
        ("id = 'b'\nprompt = 'x'\ngate = 'echo {input}'", 7, "$OUTRIDER_INPUT"),
        ("prompt = 'x'\nid = 'First'", 6, "an earlier step has the id"),
        ("id = 'b'\nprompt = 'x'\nfor_each = ['1', '2', '3']", 7, "launches 4 subagents"),
        ("id = 'b'\nprompt = 'x'\nfor_each = '*.rs'", 7, "matches no file"),
        ("id = 'b'\npromt = 'x'", 6, "did you mean `prompt`?"),
        ("id = 'b'", 4, "nothing to do"),
    ];
    for (second, line, message) in table {
        let text = format!("\u{feff}[[step]]\nid = 'first'\nprompt = 'x'\n[[step]]\n{second}\n")
            .replace('\n', "\r\n");
        for said in [
            run_file(&site, &text, &["x"]).exits(2).stderr.clone(),
            site.outrider(&["lint", "../p.toml"]).exits(1).stdout.clone(),
        ] {
            assert_has(&said, &format!("p.toml:{line}: "));
            assert_has(&said, message);
        }
    }
    assert_has(
        &site.run(&["--pipeline", "featur", "x"]).exits(2).stderr,
        "did you mean `feature`?",
    );
    assert!(mock.requests().is_empty());
}

#[test]
fn a_projects_pipeline_needs_its_trust() {
    let mock = Mock::replying([Reply::digest("Fine.")]);
    let site = Site::new(&mock);
    site.write(
        ".outrider/pipelines/look.toml",
        "[[step]]\nid = 'a'\nagent = 'explore'\nprompt = 'Look'",
    );
    for name in ["look", ".outrider/pipelines/look.toml"] {
        assert_has(&site.run(&["--pipeline", name, "x"]).exits(2).stderr, "--trust");
    }
    site.run(&["--trust", "--pipeline", "Look", "x"]).exits(0);
}

/// A Node package whose one test needs `add`, and whose build needs it to parse.
fn package(site: &Site, source: &str) {
    site.write(
        "package.json",
        r#"{"scripts": {"test": "node test.js", "build": "node --check add.js"}}"#,
    );
    site.write(
        "test.js",
        "require('assert').equal(require('./add').add(1, 2), 3); console.log('ADDS UP')",
    );
    site.write("add.js", source).commit();
}

const ADD: &str = "exports.add = (a, b) => a + b;\n";

#[test]
fn in_feature_the_gate_and_the_reviewer_see_the_changes_before_the_checkout_does() {
    let reviewing = Gate::new();
    let held = reviewing.clone();
    let mock = Mock::new(move |r| match (job(r), r.step()) {
        (job, 0) if job.contains("Implement this") => write("add.js", ADD),
        (job, _) if job.contains("Implement this") => Reply::digest("Changed add.js."),
        (job, 0) if job.contains("Review the") => Reply::call("git_diff", json!({})),
        (job, _) if job.contains("Review the") => Reply::digest("Fine.").hold(&held),
        _ => Reply::digest("Fine."),
    });
    let site = Site::new(&mock);
    package(&site, "");
    let args = [&["--pipeline", "feature"][..], &EDITS].concat();
    assert_has(&site.run(&args).exits(2).stderr, "test = \"npm test\"");
    let running = site.config("[commands]\ntest = 'npm test'").start(&args);
    reviewing.wait_for(1);
    assert_has(
        running.wait_for(json!({"type": "gate", "exit_code": 0}))["output"].as_str().unwrap(),
        "ADDS UP",
    );
    assert_has(mock.requests_of("Review the")[1].news(), "+exports.add");
    assert_eq!(site.read("add.js"), "");
    reviewing.open();
    assert_eq!(running.finish().exits(0).all("gate").len(), 2);
    assert_eq!(site.read("add.js"), ADD);
}

#[test]
fn audit_reviews_the_current_diff_twice_at_once() {
    let both = Gate::opening_at(2);
    let mock = Mock::new(move |r| match r.step() {
        0 => Reply::call("git_diff", json!({})).hold(&both),
        _ => Reply::digest(if r.news().contains("+exports.add") {
            "Saw it."
        } else {
            "Saw nothing."
        }),
    });
    let site = Site::new(&mock);
    package(&site, "");
    let run = site.write("add.js", ADD).run(&["--pipeline", "audit"]);
    assert_eq!(run.answer().matches("TL;DR: Saw it.").count(), 2);
}

#[test]
fn fix_build_asks_once_for_the_command_that_it_detects() {
    let mock = Mock::new(|r| match r.step() {
        0 => write("add.js", ADD),
        _ => Reply::digest("Mended add.js."),
    });
    let site = Site::new(&mock);
    package(&site, "exports.add = (");
    let screen = site.screen(&["--review", "never", "--permission-mode", "acceptEdits"]);
    screen.send("/pipeline fix-build").wait_for("Confirm the build command");
    screen.press("ctrl+o").wait_for("npm run build").press("1");
    wait_until("the fix", || site.read("add.js") == ADD);
    let again = site.write("add.js", "(").run(&[&["--pipeline", "fix-build"][..], &EDITS].concat());
    assert_eq!(again.exits(0).one("gate")["command"], "npm run build");
}

#[test]
fn the_examples_in_the_manual_run() {
    let page = include_str!("../../docs/pipelines.md");
    let examples: Vec<_> =
        page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let mock = Mock::new(|r| match (job(r), r.step()) {
        (job, 0) if job.contains("Implement") => write("src/api/new.rs", "fn new() {}"),
        (job, 0) if job.contains("Write docs/") => {
            write(job.split_whitespace().find(|word| word.starts_with("docs/")).unwrap(), "Text")
        }
        _ => Reply::digest("Fine."),
    });
    let site = Site::new(&mock);
    site.write("check.sh", "test -f src/api/new.rs").write("src/api/old.rs", "");
    let agents = examples
        .iter()
        .map(|example| run_file(&site, example, &EDITS).exits(0).all("agent_started").len());
    assert_eq!(agents.collect::<Vec<_>>(), [5, 3]);
    assert!(
        ["src/api/new.rs", "docs/install.md", "docs/usage.md"].iter().all(|path| site.exists(path))
    );
}
