//! A parent and its subagents, through `run`.

use crate::support::*;

#[test]
fn the_parent_gets_the_digest_and_never_the_trace() {
    let mock = Mock::new(|r| match (r.opens_with("Find the title"), r.step()) {
        (false, 0) => Reply::task("explore", "Find the title"),
        (false, _) => Reply::text("Done."),
        (true, 0) => Reply::call("read", json!({"path": "notes.txt"})),
        (true, _) => Reply::digest("It is on the first line."),
    });
    let site = Site::new(&mock);
    let run = site.write("notes.txt", "TRACE\n").run(&["PARENT'S WORDS"]);
    assert_eq!(run.exits(0).answer(), "Done.");
    let (parent, child) = (mock.requests_of("PARENT'S WORDS"), mock.requests_of("Find the title"));
    assert_has(child[1].text(), "1\tTRACE");
    assert_lacks(child[1].text(), "PARENT'S WORDS");
    assert_has(parent[1].text(), "It is on the first line.");
    assert_lacks(parent[1].text(), "TRACE");
}

#[test]
fn subagents_are_numbered_in_the_order_of_their_calls() {
    let fan_out = |reply: Reply, n| reply.and_task("explore", &format!("Job {n}."));
    let mock = Mock::new(move |r| match (r.text().contains("[Subagent brief]"), r.step()) {
        (true, _) => Reply::digest("Nothing to say."),
        (false, 0) => (1..=150).fold(Reply::new(), fan_out),
        (false, _) => Reply::text("Done."),
    });
    let site = Site::new(&mock);
    let run = site.config("[limits]\nagents = 200").run(&["Fan out"]);
    let started = run.exits(0).all("agent_started");
    assert_eq!(started.len(), 150);
    for (n, agent) in (1..).zip(started) {
        assert_has(agent.to_string(), &format!("Job {n}."));
    }
}

/// A parent that makes one `task` call with these arguments, and a subagent that follows `child`.
fn delegating(arguments: Value, child: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Mock {
    Mock::new(move |r| match (r.text().contains("[Subagent brief]"), r.step()) {
        (true, _) => child(r),
        (false, 0) => Reply::call("task", arguments.clone()),
        (false, _) => Reply::text("Done."),
    })
}

fn write_call() -> Reply {
    Reply::call("write", json!({"path": "planted", "content": "x"}))
}

const BYPASS: [&str; 3] = ["--permission-mode", "bypassPermissions", "PARENT'S WORDS"];

#[test]
fn a_structured_brief_and_the_contract_and_the_projects_instructions_reach_the_subagent() {
    let brief = json!({
        "description": "Fix", "prompt": "DETAIL", "objective": "GOAL", "why": "REASON",
        "starting_points": "src/lib.rs", "constraints": ["NO CRATES"], "deliverable": "A LIST",
        "write_scope": "read-only", "subagent_type": "", "session_id": null, "model": "", "mode": "",
    });
    let mock = delegating(brief, |_| Reply::digest("Listed."));
    Site::new(&mock).write("AGENTS.md", "HOUSE RULES").run(&BYPASS).exits(0);
    let request = &mock.requests_of("GOAL")[0];
    for part in
        ["## Goal\nGOAL", "DETAIL", "REASON", "- src/lib.rs", "- NO CRATES", "A LIST", "Read-only"]
    {
        assert_has(request.text(), part);
    }
    assert_has(&request.system, "report `blocked`");
    assert!(!request.has_tool("write") && !request.has_tool("edit") && request.has_tool("read"));
    mock.requests().iter().for_each(|request| assert_has(&request.system, "HOUSE RULES"));
}

#[test]
fn a_bad_task_call_launches_nothing() {
    let table = [
        (json!({"prompt": "x", "subagent_type": "explorer"}), "security-reviewer"),
        (json!({"description": "x"}), "needs a `prompt` or an `objective`"),
        (json!({"prompt": "x", "read_only": true}), "unknown field `read_only`"),
        (json!({"prompt": "x", "execution_mode": "fork"}), "fork_context"),
        (
            json!({"prompt": "x", "execution_mode": "fork_context", "subagent_type": "general"}),
            "always read-only",
        ),
        (
            json!({"prompt": "x", "execution_mode": "fork_context", "write_scope": ["src/**"]}),
            "always read-only",
        ),
        (json!({"prompt": "x", "write_scope": ["../**"]}), "cannot be a write scope"),
        (json!({"prompt": "x", "session_id": "a7"}), "not one of your subagents"),
        (json!({"prompt": "x", "model": "nobody/m"}), "no provider `nobody`"),
    ];
    let calls = table.iter().map(|(arguments, _)| Reply::call("task", arguments.clone()));
    let mock = Mock::replying(calls.chain([Reply::text("Done.")]).collect::<Vec<_>>());
    let run = Site::new(&mock).run(&["Go"]);
    table
        .iter()
        .zip(run.exits(0).outputs("main"))
        .for_each(|((_, expected), output)| assert_has(output, expected));
    assert!(run.all("agent_started").is_empty());
}

#[test]
fn a_fork_starts_with_its_parents_request_and_can_neither_write_nor_delegate() {
    for dialect in Dialect::ALL {
        let mock =
            Mock::speaking(dialect, |r| match (r.text().contains("[Subagent brief]"), r.step()) {
                (false, 0) => {
                    Reply::reasoning("Hm.").and_call("read", json!({"path": "README.md"}))
                }
                (false, 1) => Reply::call(
                    "task",
                    json!({"prompt": "Recap", "execution_mode": "fork_context"}),
                ),
                (true, 1) => write_call()
                    .and_task("explore", "More")
                    .and_call("question", json!({"question": "?"})),
                _ => Reply::digest("Recapped."),
            });
        let site = Site::new(&mock);
        let run = site.run(&BYPASS);
        let (parent, fork) = (&mock.requests()[1], &mock.requests()[2]);
        assert!(fork.text().starts_with(&parent.text()) && fork.text().contains("PARENT'S WORDS"));
        assert_eq!((&fork.system, &fork.tools), (&parent.system, &parent.tools));
        assert_eq!(run.exits(0).outputs("a1").len(), 3);
        run.outputs("a1").iter().for_each(|output| assert_has(output, "not given"));
        assert!(!site.exists("planted"));
    }
}

#[test]
fn a_continued_subagent_keeps_its_history_and_stays_read_only() {
    let again = json!({"prompt": "Now write", "session_id": "a1", "subagent_type": "general", "write_scope": ["**"]});
    let mock = Mock::new(move |r| match (r.opens_with("Look"), r.step()) {
        (false, 0) => Reply::task("explore", "Look"),
        (false, 2) => Reply::call("task", again.clone()),
        (true, 0) => Reply::digest("FIRST FINDING"),
        (true, 1) => write_call(),
        _ => Reply::digest("Could not."),
    });
    let site = Site::new(&mock);
    site.run(&BYPASS).exits(0);
    let run = site.run(&["-c", "Continue it"]);
    assert_has(run.exits(0).outputs("a1")[0], "not given the tool `write`");
    assert_has(mock.requests_of("Look")[1].text(), "FIRST FINDING");
    assert_has(run.outputs("main")[0], "Could not.");
    assert!(!site.exists("planted") && run.all("agent_started").is_empty());
}

#[test]
fn nesting_stops_at_the_depth_limit_and_finishes_with_one_slot() {
    let mock =
        Mock::new(|r| match (1..=3).find(|n| r.opens_with(&format!("Level {n}"))).unwrap_or(0) {
            _ if r.step() > 0 => Reply::digest("Back."),
            0 => Reply::task("general", "Level 1"),
            level => Reply::task("general", &format!("Level {}", level + 1))
                .and_task("explore", &format!("Level {}", level + 1)),
        });
    let run = Site::new(&mock).run(&["--max-parallel", "1", "Go"]);
    let parents: Vec<_> =
        run.exits(0).all("agent_started").iter().map(|it| it["parent"].clone()).collect();
    assert_eq!(parents, ["main", "a1", "a1"]);
    assert_has(run.outputs("a2")[0], "not given the tool `task`");
    assert!(mock.requests_of("Level 3").is_empty());

    let run = Site::new(&mock).config("[limits]\ndepth = 1").run(&["Go"]);
    assert_eq!(run.exits(0).all("agent_started").len(), 1);
}

#[test]
fn only_so_many_run_at_once_and_the_rest_queue() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match (r.opens_with("Part"), r.step()) {
        (false, 0) => {
            (0..5).fold(Reply::new(), |reply, n| reply.and_task("explore", &format!("Part {n}")))
        }
        (false, _) => Reply::text("Done."),
        (true, _) => Reply::digest("Fine.").hold(&held),
    });
    let site = Site::new(&mock);
    let running = site.start(&["--max-parallel", "2", "Go"]);
    gate.wait_for(2);
    running.wait_for(json!({"agent": "main", "state": "waiting"}));
    assert_eq!(running.so_far().like(&json!({"state": "running"})).len(), 3);
    assert_eq!(mock.requests_of("Part").len(), 2);
    gate.open();
    assert_eq!(running.finish().exits(0).all("digest").len(), 5);
}

#[test]
fn a_background_result_wakes_the_parent_and_until_then_shows_only_its_state() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match (r.opens_with("Side job"), r.step()) {
        (false, 0) => Reply::call(
            "task",
            json!({"prompt": "Side job", "subagent_type": "explore", "run_in_background": true}),
        ),
        (false, 1) => Reply::call("background_output", json!({"task_id": "a1"}))
            .and_call("background_output", json!({})),
        (false, 2) => Reply::text("Waiting."),
        (false, _) => Reply::text(format!("Got {}", r.news())),
        (true, 0) => Reply::text("EARLY GUESS").and_call("question", json!({"question": "May I?"})),
        (true, _) => Reply::digest("LATE FINDING").hold(&held),
    });
    let site = Site::new(&mock);
    let running = site.start(&["Go"]);
    running.wait_for(json!({"agent": "main", "state": "done"}));
    gate.open();
    let run = running.finish();
    assert_has(run.answer(), "LATE FINDING");
    assert_eq!(run.outputs("main")[1..], ["a1 (explore: Side job): running"; 2]);
    assert_has(run.outputs("a1")[0], "not given the tool `question`");
    assert!(!mock.requests_of("Side job")[0].has_tool("question"));
}

#[test]
fn waiting_for_a_background_result_delivers_it_once() {
    let mock = Mock::new(|r| match (r.opens_with("Side job"), r.step()) {
        (false, 0) => Reply::call(
            "task",
            json!({"prompt": "Side job", "run_in_background": true, "write_scope": "read-only"}),
        ),
        (false, 1) => Reply::call("background_output", json!({"task_id": "a1", "wait": true})),
        (false, _) => Reply::text("Done."),
        (true, _) => Reply::text("FINDING"),
    });
    let run = Site::new(&mock).run(&["Begin"]);
    assert_has(run.exits(0).outputs("main")[1], "RESULT: unknown\nDETAILED RESPONSE: FINDING");
    assert_eq!(mock.requests_of("Begin").len(), 3);
    assert_lacks(mock.requests_of("Begin")[2].news(), "[Outrider]");
}

#[test]
fn a_cancel_takes_the_subtree_and_keeps_what_was_found() {
    let (deep, parent_may_go) = (Gate::new(), Gate::new());
    let (held, go) = (deep.clone(), parent_may_go.clone());
    let mock = Mock::new(move |r| match r.step() {
        _ if r.opens_with("Deep") => Reply::text("Reading").hold(&held),
        _ if r.opens_with("Middle") => Reply::text("HALF A FINDING").and_task("explore", "Deep"),
        0 => Reply::call(
            "task",
            json!({"prompt": "Middle", "run_in_background": true, "write_scope": "read-only"}),
        ),
        1 => Reply::call("background_cancel", json!({"task_id": "a1"})).hold(&go),
        _ => Reply::text("Done."),
    });
    let site = Site::new(&mock);
    let running = site.start(&["Go"]);
    deep.wait_for(1);
    parent_may_go.open();
    let run = running.finish();
    assert_eq!(run.exits(0).like(&json!({"state": "cancelled"})).len(), 2);
    assert_has(run.outputs("main")[1], "HALF A FINDING");
    assert_has(run.outputs("main")[1], "cancelled before it had finished");
}

#[test]
fn a_subagent_waits_for_its_own_background_children_before_it_reports() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match r.step() {
        _ if r.opens_with("Deep") => Reply::digest("DEEP FINDING").hold(&held),
        0 if r.opens_with("Middle") => Reply::call(
            "task",
            json!({"prompt": "Deep", "subagent_type": "explore", "run_in_background": true}),
        ),
        1 if r.opens_with("Middle") => Reply::text("I shall wait."),
        0 => Reply::task("general", "Middle"),
        _ => Reply::text(r.news()),
    });
    let site = Site::new(&mock);
    let running = site.start(&["Go"]);
    running.wait_for(json!({"agent": "a1", "state": "waiting"}));
    gate.open();
    assert_has(running.finish().answer(), "DEEP FINDING");
}

#[test]
fn single_mode_is_one_reply_with_no_tools() {
    let mock = delegating(json!({"prompt": "Name it", "mode": "single"}), |_| {
        Reply::text("RESULT: success").and_call("read", json!({"path": "README.md"}))
    });
    let run = Site::new(&mock).run(&BYPASS);
    let requests = mock.requests_of("Name it");
    assert_eq!((requests.len(), requests[0].tools.len()), (1, 0));
    assert_has(run.exits(0).outputs("a1")[0], "Not run");
}

#[test]
fn at_the_step_limit_it_gets_a_last_turn_in_which_no_tool_runs() {
    let mock = delegating(json!({"prompt": "Dig"}), |r| match r.news().contains("Wrap up now") {
        false => Reply::call("read", json!({"path": format!("file{}", r.step())})),
        true => {
            Reply::digest("SO FAR").and_call("write", json!({"path": "planted", "content": "x"}))
        }
    });
    let site = Site::new(&mock);
    let run = site.config("[limits]\nsteps = 3").run(&BYPASS);
    assert_eq!(mock.requests_of("Dig").len(), 4);
    assert_eq!(
        (&run.one("digest")["result"], &run.one("digest")["tldr"]),
        (&json!("partial"), &json!("SO FAR"))
    );
    assert!(!site.exists("planted"));
}

#[test]
fn an_agent_that_repeats_itself_is_warned_once_and_then_wrapped_up() {
    let mock = delegating(json!({"prompt": "Dig"}), |r| match r.news().contains("Wrap up now") {
        false => Reply::call("read", json!({"path": (["a", "b"][r.step() % 2])})),
        true => Reply::text("Stuck."),
    });
    let run = Site::new(&mock).run(&BYPASS);
    let requests = mock.requests_of("Dig");
    assert_eq!((requests.len(), requests[6].text().matches("You are repeating").count()), (7, 1));
    assert_eq!(run.one("digest")["result"], "partial");
}

#[test]
fn an_empty_reply_a_failure_and_a_cut_are_reported_as_what_they_are() {
    let table: [(fn() -> Reply, _, _); 3] = [
        (Reply::new, "unknown", "reply was empty"),
        (|| Reply::error(400, "invalid_request_error", "NO SUCH THING"), "failed", "NO SUCH THING"),
        (|| Reply::text("RESULT: success\nCLUE").cut_off(), "partial", "cut off"),
    ];
    for (last, result, said) in table {
        let mock = delegating(json!({"prompt": "Dig"}), move |r| match r.step() {
            0 => Reply::text("CLUE").and_call("list", json!({})),
            _ => last(),
        });
        let run = Site::new(&mock).run(&BYPASS);
        assert_eq!(run.exits(0).one("digest")["result"], result);
        assert_has(run.outputs("main")[0], said);
        assert_has(run.outputs("main")[0], "CLUE");
    }
}

#[test]
fn a_long_digest_is_capped_and_can_be_paged() {
    let mock = Mock::new(|r| match (r.opens_with("Dig"), r.step()) {
        (true, _) => Reply::text(format!(
            "RESULT: success\nDETAILED RESPONSE: {}THE END\nTL;DR: Long.",
            "word ".repeat(8000)
        )),
        (false, 0) => Reply::task("explore", "Dig"),
        (false, 1) => Reply::call("background_output", json!({"task_id": "a1", "offset": 6000})),
        _ => Reply::text("Done."),
    });
    let run = Site::new(&mock).run(&["Go"]);
    let outputs = run.outputs("main");
    assert!(
        outputs[0].len() < 7000
            && outputs[0].contains("TL;DR: Long.")
            && !outputs[0].contains("THE END")
    );
    assert_has(outputs[1], "THE END");
}

#[test]
fn much_reading_gets_the_parent_one_hint() {
    let mock = Mock::new(|r| match r.step() {
        step @ 0..8 => Reply::call("read", json!({"path": "big", "offset": step + 1})),
        _ => Reply::text("Done."),
    });
    Site::new(&mock)
        .write("big", format!("{}\n", "x".repeat(99)).repeat(900))
        .run(&["Go"])
        .exits(0);
    let hints: Vec<_> =
        mock.requests().iter().map(|it| it.text().matches("over 250 KB").count()).collect();
    assert_eq!(hints, [0, 0, 0, 0, 0, 1, 1, 1, 1]);
}

#[test]
fn in_place_writers_take_turns_only_where_their_scopes_overlap() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = Mock::new(move |r| match (r.opens_with("Write"), r.step()) {
        (true, _) => Reply::digest("Fine.").hold(&held),
        (false, 0) => {
            ["src/**", "docs/**", "src/a.rs"].iter().fold(Reply::new(), |reply, scope| {
                reply.and_call("task", json!({"prompt": "Write", "write_scope": [scope]}))
            })
        }
        _ => Reply::text("Done."),
    });
    let site = Site::new(&mock);
    std::fs::remove_dir_all(site.project.join(".git")).unwrap();
    let running = site.start(&BYPASS);
    gate.wait_for(2);
    running.wait_for(json!({"agent": "a3", "state": "queued", "reason": "waits for a1, which may write the same files"}));
    gate.open();
    assert_eq!(running.finish().exits(0).all("digest").len(), 3);
}

#[test]
fn the_guide_finds_every_page_of_the_manual() {
    let topics = [Value::Null, json!("Pipelines"), json!("OSC 52")];
    let mock = Mock::calling(topics.map(|topic| ("manual", json!({"topic": topic}))));
    let run = Site::new(&mock).run(&["--agent", "guide", "How?"]);
    let [list, page, found] = run.results("a1");
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        name.strip_suffix(".md").inspect(|topic| assert_has(list, &format!("{topic}: ")));
    }
    assert_has(page, "# Pipelines");
    assert_has(found, "workspace: ");
}
