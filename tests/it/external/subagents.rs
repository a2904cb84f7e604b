//! What works for a native subagent works for an external one.

use super::*;

#[test]
fn a_writer_is_checked_sent_back_in_its_own_session_and_accepted() {
    let mock = delegating(vec![task("general", "% run echo first > a\n% cost 0.25")]);
    let site = scripted(&mock);
    site.write("a", "old\n").commit().config("[review]\nchecks = ['grep -v old a']");
    let run = site.run(&[ACCEPT_EDITS, ALWAYS, GO]);
    assert_eq!(run.exits(3).one("digest")["checks"][0]["state"], "passed");
    assert_eq!(site.read("a"), "old\n", "it writes in a worktree, even alone");
    assert_eq!(run.like(&json!({"type": "usage", "agent": "a1"}))[0]["cost_usd"], 0.25);

    site.review(&["send-back", "a1", "% run echo second >> a"]).exits(0);
    site.run(&["-c"]).exits(3);
    assert_eq!(site.sent("session/load")[0]["sessionId"], "s1");
    assert_lacks(&site.prompted()[1], "echo first");
    site.review(&["accept", "a1"]).exits(0);
    site.run(&["-c"]).exits(0);
    assert_eq!(site.read("a"), "first\nsecond\n");
    assert_has(heard(&mock), "Scripted.");
}

#[test]
fn its_words_plan_and_calls_show_and_a_cancel_leaves_no_process() {
    let sleep = endless();
    let brief =
        format!("% think Pondering\n% say Hello there\n% plan Look,Mend,Test\n% run {sleep}");
    let mock = delegating(vec![task("explore", &brief)]);
    let site = scripted(&mock);
    let screen = site.screen(&[]);
    screen.send(GO).wait_for_all(&["acp/mine", "Hello there", "Mend", &format!("bash {sleep}")]);
    wait_until("its command", || is_running(&sleep));
    screen.send("/cancel a1").wait_for("cancelled");
    wait_until("its end", || {
        !is_running(&sleep) && !is_running(site.root.join("agent").to_str().unwrap())
    });
}

#[test]
fn a_message_and_a_wrap_up_reach_it_between_two_calls() {
    for (typed, expected) in [("@a1 mind the gap", "mind the gap"), ("/wrap-up a1", "Wrap up now")]
    {
        let wait = "until [ -e go ]; do sleep 0.02; done";
        let mock = delegating(vec![task("explore", &format!("% run {wait}\n% run {}", endless()))]);
        let site = scripted(&mock);
        let screen = site.screen(&[]);
        screen.send(GO).wait_for("bash until").send(typed).send("!touch go");
        let second = wait_for("a second prompt", || site.prompted().get(1).cloned());
        assert_has(second, expected);
        assert_eq!(site.sent("session/new").len(), 1);
    }
}

#[test]
fn after_a_crash_of_the_engine_it_goes_on_in_its_session() {
    let sleep = endless();
    let mock = delegating(vec![task("general", &format!("% run echo kept > a\n% run {sleep}"))]);
    let site = scripted(&mock);
    let running = site.start(&[ACCEPT_EDITS, GO]);
    wait_until("its command", || is_running(&sleep));
    signal(running.pid(), libc::SIGKILL);
    wait_until("its end", || !is_running(&sleep));
    site.run(&["-c", "--review=never"]).exits(0);
    assert_eq!((site.sent("session/new").len(), site.sent("session/load").len()), (1, 1));
    assert_eq!(site.read("a"), "kept\n");
}

#[test]
fn limits_external_queues_the_rest_and_not_native_agents() {
    let wait = "% run until [ -e go ]; do sleep 0.02; done";
    let native = json!({"subagent_type": "explore", "description": "native", "prompt": "Look."});
    let mock = delegating(vec![task("explore", wait), task("explore", wait), native]);
    let site = scripted(&mock);
    site.config("[limits]\nexternal = 1");
    let running = site.start(&[GO]);
    running.wait_for(json!({"type": "digest", "agent": "a3"}));
    running.wait_for(json!({"type": "tool_call", "agent": "a1"}));
    assert_eq!(site.sent("initialize").len(), 1);
    site.write("go", "");
    assert_eq!(running.finish().exits(0).all("digest").len(), 3);
}

#[test]
fn attempts_mix_external_and_native_models() {
    let mut attempts = task("general", "% run echo external > a");
    attempts.as_object_mut().unwrap().remove("model");
    attempts["models"] = json!(["acp/mine", "mock/m"]);
    let mock = delegating(vec![attempts]);
    let site = scripted(&mock);
    site.run(&[ACCEPT_EDITS, ALWAYS, GO]).exits(3);
    assert_eq!(site.held().len(), 2);
    site.review(&["accept", "a1"]).exits(0);
    assert_eq!(site.read("a"), "external\n");
}
