//! Scrolling, searching and copying.

use super::*;

fn items(range: std::ops::RangeInclusive<u32>) -> String {
    range.map(|n| format!("- item {n}.\n")).collect()
}

#[test]
fn search_finds_a_line_far_back_and_new_output_does_not_pull_it_away() {
    let gate = Gate::new();
    let more = Reply::text(items(201..=300)).hold(&gate).and_text(items(301..=400));
    let mock = Mock::replying([Reply::text(items(1..=200)), more.usage(90_000, 0, 1000)]);
    let site = Site::new(&mock);
    let screen = site.screen(&["List"]);
    screen.wait_for("context").send("More").wait_for("item 300.").press("tab /").send("m 17.");
    let place = screen.find("item 17.");
    gate.open();
    screen.wait_for("context 91k");
    assert_eq!(screen.find("item 17."), place);
    screen.press("G").wait_for("item 400.").press("esc esc pageup").wait_gone("item 400.");
}

#[test]
fn a_message_a_code_block_and_a_selection_are_copied_through_the_terminal() {
    let message = "Use this one:\n\n```rust\nlet ttl = 7;\n```";
    let mock = Mock::replying([Reply::text(message)]);
    let site = Site::new(&mock);
    let screen = site.screen(&["How?"]);
    let copied =
        |text: &str| screen.wait_until(text, |_| screen.requests().clipboard.trim_end() == text);
    screen.wait_for("context").press("tab y");
    copied(message).press("Y");
    let (x, y) = copied("let ttl = 7;").find("this one");
    screen.press("esc esc").drag((x, y), (x + 7, y));
    copied("this one").write("x");
    assert_composing(&screen, "x");
}

#[test]
fn a_selection_is_copied_without_soft_wraps_or_the_language() {
    let prose = format!("Start {}now.", "of a long sentence ".repeat(9));
    let code = format!("fn f() {{\n    g(\"{}\",  2);\n}} // fin", "x".repeat(230));
    let mock = Mock::replying([Reply::text(format!("{prose}\n\n```rust\n{code}\n```"))]);
    let site = Site::new(&mock);
    let screen = site.screen(&["How?"]);
    let copied = |text: &str| screen.wait_until(text, |_| screen.requests().clipboard == text);
    let (x, y) = screen.wait_for("context").wait_for("rust").find("// fin");
    screen.drag(screen.find("fn f()"), (x + 20, y));
    copied(&code).drag(screen.find("Start of"), (100, screen.find("now.").1));
    copied(&prose);
}

#[test]
fn search_says_which_match_of_how_many_it_is_at() {
    let mock = Mock::new(|r| match r.step() {
        0 => Reply::call("read", json!({"path": "folded.txt"})),
        _ => Reply::text(items(1..=120)),
    });
    let site = Site::new(&mock);
    site.write("folded.txt", "hay\nitem 11 and more\n");
    let screen = site.screen(&["List"]);
    screen.wait_for("item 120.").wait_for("enter send").press("tab /").send("item 11");
    screen.wait_for("/item 11 · 1 of 12").press("n n").wait_for("/item 11 · 3 of 12");
    screen.press("N N N").wait_for_all(&["/item 11 · 12 of 12", "and more"]);
}
