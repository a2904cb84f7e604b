//! Windows, prices and the limits that rest on them.

use crate::support::*;

#[test]
fn each_kind_of_server_is_asked_for_the_window() {
    let list = |more: Value| {
        let mut entry = json!({"id": "m"});
        entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"data": [entry]})
    };
    for (entry, path, page) in [
        (json!({"max_input_tokens": 20_000}), "", json!(0)),
        (json!({"context_length": 20_000}), "", json!(0)),
        (json!({"max_model_len": 20_000}), "", json!(0)),
        (
            json!({"owned_by": "llamacpp", "meta": {"n_ctx": 80_000}}),
            "/props",
            json!({"default_generation_settings": {"n_ctx": 20_000}}),
        ),
        (
            json!({"owned_by": "library"}),
            "/api/ps",
            json!({"models": [{"name": "m:latest", "context_length": 20_000}]}),
        ),
        (
            json!({"owned_by": "organization_owner"}),
            "/api/v0/models",
            list(json!({"loaded_context_length": 20_000})),
        ),
    ] {
        let mock = Mock::replying([Reply::text("Hello.")]);
        mock.page("/v1/models", list(entry)).page(path, page);
        assert_has(
            Site::new(&mock).outrider(&["doctor", "--probe"]).stdout,
            "window is 20000 tokens",
        );
    }
}

#[test]
fn ollama_is_never_sent_more_than_its_window() {
    let mock = Mock::replying([Reply::text("Hello.")]);
    mock.page("/v1/models", json!({"data": [{"id": "m", "owned_by": "library"}]}));
    let run = Site::new(&mock).run(&[&"word ".repeat(4000)]);
    assert_has(&run.exits(1).stderr, "OLLAMA_CONTEXT_LENGTH");
    assert!(mock.requests().is_empty());
}

fn looping() -> Mock {
    Mock::new(|request| {
        Reply::call("read", json!({"path": "README.md", "limit": request.number + 1}))
            .usage(900, 0, 100)
    })
}

#[test]
fn an_unknown_price_is_told_first_and_limits_tokens_bounds_it() {
    let mock = looping();
    let site = Site::new(&mock);
    site.config("limits.tokens = 2500");
    let run = site.run(&["--max-cost=0.01", "Go"]);
    let at = |kind: &str| run.events.iter().position(|it| it["type"] == kind).unwrap();
    assert_has(run.events[at("notice")].to_string(), "limits.tokens");
    assert!(at("notice") < at("usage") && mock.requests().len() == 3);
    assert_has(&run.exits(1).stderr, "3000 of 2500 tokens");
}

#[test]
fn the_parent_has_a_step_limit() {
    let mock = looping();
    let site = Site::new(&mock);
    site.config("limits.parent_steps = 5").run(&["Go"]).exits(1);
    assert_eq!(mock.requests().len(), 6);
}

#[test]
fn a_broken_reply_is_counted_as_an_estimate() {
    let mock = Mock::replying([
        Reply::text("word ".repeat(80)).and_break(Break::Cut),
        Reply::text("Done."),
    ]);
    let run = Site::new(&mock).run(&["Go"]);
    let [broken, _] = run.exits(0).all("usage")[..] else { panic!("{run:?}") };
    assert!(
        broken["output_tokens"].as_u64() > Some(20) && broken["input_tokens"].as_u64() > Some(1000),
        "{run:?}"
    );
}

#[test]
fn the_list_of_models_has_prices() {
    let mock = Mock::replying([Reply::text("Hello.")]);
    let mut site = Site::new(&mock);
    site.env.insert("XAI_API_KEY".into(), "made-up".into());
    site.screen(&[])
        .send("/model")
        .wait_for_all(&["xai/grok-4.3", "$1.25 in · $2.5 out · 200k window"]);
}
