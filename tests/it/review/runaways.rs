//! `limits.agent_cost_usd`.

use crate::support::*;

/// Each of its replies costs ten cents, and it reads on until it is told to wrap up.
fn runaway(request: &Request) -> Reply {
    let reply = match request.news().contains("Wrap up now") {
        true => Reply::text("RESULT: success\nTL;DR: Got halfway."),
        false => Reply::call("grep", json!({"pattern": format!("word{}", request.step())})),
    };
    reply.usage(1000, 0, 0)
}

fn priced(mock: &Mock) -> Site {
    let site = Site::new(mock);
    site.config("[providers.mock.models.m]\ninput_price = 100.0\noutput_price = 0.0");
    site.config("[limits]\nagent_cost_usd = 0.25");
    site
}

#[test]
fn a_runaway_is_wrapped_up_and_the_parent_goes_on_past_that_cost() {
    let mock = Mock::new(|r| match (r.opens_with("Begin"), r.step()) {
        (true, 0) => Reply::task("explore", "Search").usage(9000, 0, 0),
        (true, 1) => Reply::call("list", json!({})),
        (true, _) => Reply::text("Over."),
        (false, _) => runaway(r),
    });
    let run = priced(&mock).run(&["Begin"]);
    assert_eq!(run.answer(), "Over.");
    assert_eq!(mock.requests_of("Search").len(), 4);
    let digest = run.one("digest");
    assert_eq!((&digest["ending"], &digest["result"]), (&json!("wrapped_up"), &json!("partial")));
    assert_has(&run.stdout, "a1 has cost $0.30 of its $0.25 (`limits.agent_cost_usd`)");
    assert_lacks(mock.requests_of("Begin").pop().unwrap().text(), "Wrap up now");
}

#[test]
fn a_send_back_starts_the_count_anew() {
    let mock = Mock::new(runaway);
    let site = priced(&mock);
    site.run(&["--review=always", "--agent", "explore", "Search"]).exits(3);
    site.outrider(&["review", "send-back", "a1", "Go on."]).exits(0);
    site.run(&["-c"]).exits(3);
    assert_eq!(mock.requests().len(), 8);
}

#[test]
fn what_its_own_subagents_cost_counts_too() {
    let mock = Mock::new(|r| match (r.opens_with("Split it"), r.step()) {
        (true, 0) => Reply::task("explore", "Search").usage(2000, 0, 0),
        _ => runaway(r),
    });
    let run = priced(&mock).run(&["--agent", "general", "Split it"]);
    assert_eq!([mock.requests_of("Search").len(), mock.requests_of("Split it").len()], [2, 2]);
    assert_eq!(run.like(&json!({"type": "digest", "ending": "wrapped_up"})).len(), 2);
}

#[test]
fn a_project_may_only_tighten_it_and_an_unknown_price_is_named() {
    for (limit, requests) in [("0.05", 2), ("9.0", 4)] {
        let mock = Mock::new(runaway);
        let site = priced(&mock);
        site.write(".outrider/config.toml", format!("[limits]\nagent_cost_usd = {limit}"));
        site.run(&["--agent", "explore", "Search"]);
        assert_eq!(mock.requests().len(), requests);
    }
    let mock = Mock::new(|_| Reply::digest("Done."));
    let site = Site::new(&mock);
    let run = site.config("[limits]\nagent_cost_usd = 1").run(&["--agent", "explore", "Search"]);
    assert_eq!(run.stdout.matches("The price of mock/m is unknown").count(), 1, "{run:?}");
    let refused = site.config("[limits]\nagent_cost_usd = -1").run(&["Hello"]);
    assert_has(&refused.exits(2).stderr, "`agent_cost_usd`: must be an amount of US dollars");
}
