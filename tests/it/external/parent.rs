//! An external agent in the conversation pane.

use super::*;

const MINE: [&str; 2] = ["-m", "acp/mine"];

fn keyless() -> Site {
    let site = Site::bare();
    site.script_as("mine", &[]);
    site
}

#[test]
fn it_delegates_to_its_own_kind_with_no_key() {
    let site = keyless();
    let brief = |word| json!({"subagent_type": "explore", "description": word, "prompt": format!("% say {word}")});
    let tasks = json!({"tasks": [brief("one"), brief("two"), brief("three")]});
    let run = site.run(&["-m", "acp/mine", &format!("% mcp task {tasks}")]);
    assert_eq!(run.answer().matches("Scripted.").count(), 4, "{run:?}");
    let servers = site.sent("session/new").into_iter().filter(|it| it["mcpServers"] != json!([]));
    assert_eq!((run.all("digest").len(), servers.count()), (3, 1));
}

#[test]
fn the_port_answers_only_to_its_secret() {
    let site = keyless();
    let screen = site.screen(&MINE);
    screen.send("Hello").wait_for("Scripted.");
    let url = site.sent("session/new")[0]["mcpServers"][0]["url"].as_str().unwrap().to_owned();
    assert!(url.starts_with("http://127.0.0.1:"));
    let post = format!("import urllib.request as u; u.urlopen('{url}', b'{{}}')");
    assert_has(site.sh(&format!("python3 -c \"{post}\" 2>&1 || true")), "403");
}

#[test]
fn its_edits_ask_and_a_rewind_restores_even_what_it_did_unasked() {
    let site = keyless();
    let screen = site.screen(&MINE);
    screen.paste("% edit README.md\n% run touch made").press("enter").wait_for("needs you");
    assert_eq!(site.read("README.md"), "# Project\n");
    screen.press("ctrl+o").wait_for("edited").press("y").wait_for("110 tok");
    assert!(site.exists("made"));
    screen.send("/rewind").wait_for("Rewind").press("enter").wait_for("[x] made").press("enter");
    wait_until("the rewind", || site.git(&["status", "--short"]).is_empty());
}

#[test]
fn in_plan_it_cannot_write() {
    let site = keyless();
    site.run(&["-m", "acp/mine", "--permission-mode=plan", "% run touch made"]).exits(0);
    assert!(!site.exists("made"));
}

#[test]
fn a_background_result_wakes_it_only_after_the_verdict() {
    let site = keyless();
    let task = json!({"subagent_type": "explore", "description": "look", "prompt": "% say zebra", "run_in_background": true});
    site.run(&["-m", "acp/mine", ALWAYS, &format!("% mcp task {task}")]).exits(3);
    assert_eq!(site.prompted().len(), 2);
    site.review(&["accept", "a1"]).exits(0);
    site.run(&["-c"]).exits(0);
    assert_has(&site.prompted()[2], "Scripted.");
}

#[test]
fn the_first_screen_offers_an_agent_that_it_finds() {
    let site = keyless();
    let screen = Screen::start(&site, BINARY, &[], (120, 36));
    screen.wait_for("Use mine").press("1").wait_for("main · acp/mine");
    screen.send("Hello").wait_for("Scripted.");
}
