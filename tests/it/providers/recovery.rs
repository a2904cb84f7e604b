//! Refusals that a smaller or a plainer request gets past.

use base64::Engine;

use super::png;
use crate::support::*;

#[test]
fn a_large_image_is_scaled_and_a_refused_one_costs_no_other() {
    let mock = Mock::speaking(Dialect::Anthropic, |request| match request.step() {
        _ if request.raw.contains(&base64::engine::general_purpose::STANDARD.encode(png(1, 1))) => {
            Reply::error(400, "invalid_request_error", "Could not process image")
        }
        step @ ..3 => Reply::call("read", json!({"path": format!("{step}.png")})),
        _ => Reply::text("Done."),
    });
    let site = Site::new(&mock);
    site.write("0.png", png(9000, 90)).write("1.png", png(1, 1)).write("2.png", png(9, 9));
    assert_has(site.run(&["Go"]).exits(0).outputs("main")[0], "scaled down from 9000×90");
    let last = mock.requests().pop().unwrap();
    let results = last.messages.iter().filter(|it| it.role == Role::Tool);
    assert_eq!(results.map(|it| it.images).collect::<Vec<_>>(), [1, 0, 1]);
    let sent =
        last.body["messages"][2]["content"][0]["content"][1]["source"]["data"].as_str().unwrap();
    let sent =
        image::load_from_memory(&base64::engine::general_purpose::STANDARD.decode(sent).unwrap())
            .unwrap();
    assert_eq!((sent.width(), sent.height()), (2000, 20));
}

#[test]
fn an_effort_that_is_named_only_in_param_is_left_out() {
    let error =
        json!({"error": {"message": "Unsupported value: 'none'.", "param": "reasoning.effort"}});
    let mock = Mock::speaking(Dialect::Responses, move |request| {
        match request.raw.contains("\"effort\"") {
            true => Reply::plain(400, error.to_string()),
            false => Reply::text("Done."),
        }
    });
    assert_eq!(Site::new(&mock).config("effort = 'none'").run(&["Go"]).answer(), "Done.");
}

#[test]
fn a_402_that_names_what_is_affordable_lowers_the_output_limit() {
    for (affordable, code, requests) in [(5000, 0, 2), (50, 1, 1)] {
        let mock = Mock::new(move |request| match request.body["max_tokens"].as_u64() {
            Some(tokens) if tokens <= affordable => Reply::text("Done."),
            _ => Reply::error(
                402,
                "",
                &format!("You requested up to 64000 tokens, but can only afford {affordable}."),
            ),
        });
        Site::new(&mock).run(&["Go"]).exits(code);
        assert_eq!(mock.requests().len(), requests);
    }
}

#[test]
fn a_call_in_the_text_is_run_and_one_that_cannot_be_read_is_no_success() {
    let call =
        "<tool_call><function=read><parameter=path>README.md</parameter></function></tool_call>";
    let mock = Mock::replying([Reply::text(call), Reply::text("Done.")]);
    assert_has(Site::new(&mock).run(&["Go"]).exits(0).outputs("main")[0], "# Project");
    let mock = Mock::replying([Reply::text("<tool_call>{read README.md</tool_call>")]);
    assert_has(Site::new(&mock).run(&["Go"]).exits(1).outputs("main")[0], "as a real tool call");
}

#[test]
fn mistrals_thinking_goes_back_as_it_came() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let call = json!({"id": "abcdefghi", "function": {"name": "list", "arguments": "{}"}});
    let chunk = json!({"choices": [{"delta": {"content": [thought], "tool_calls": [call]}, "finish_reason": "tool_calls"}]});
    let mock =
        Mock::replying([Reply::plain(200, format!("data: {chunk}\n\n")), Reply::text("Done.")])
            .lenient();
    Site::new(&mock).run(&["Go"]).exits(0);
    assert_eq!(mock.requests()[1].body["messages"][2]["content"], json!([thought]));
}
