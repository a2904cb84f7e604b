use serde_json::json;

use super::*;
use crate::protocol::ToolCall;

fn edit(text: &str, old: &str, new: &str, replace_all: bool) -> Result<String, String> {
    let edit =
        Edit { path: String::new(), old_string: old.into(), new_string: new.into(), replace_all };
    edit.apply(text, "f", true).map(|(new, _)| new)
}

fn patched(text: &str, hunks: &str) -> Result<String, String> {
    let input = format!("*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch");
    let calls = patch::calls(&ToolCall::new(patch::NAME, &json!({"input": input})))?;
    serde_json::from_str::<Edit>(&calls[0].arguments)
        .unwrap()
        .apply(text, "f", true)
        .map(|(new, _)| new)
}

#[test]
fn what_read_showed_is_found_and_all_else_keeps_its_bytes() {
    for (text, old, new, expected) in [
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc\nd", "a\r\nB\nc\r\nd\r\n"),
        ("a\r\nb\r\n", "\nb", "\nx\nb", "a\r\nx\r\nb\r\n"),
        ("1\u{a0}kg\nx\n", "1 kg\nx", "1 kg\ny", "1\u{a0}kg\ny\n"),
        ("9\u{202f}AM “hi”", "9 AM \"hi\"", "noon", "noon"),
        ("cafe\u{301} au lait", "caf\u{e9}", "tea", "tea au lait"),
        (
            "\tif a:\n\t\tb\n",
            "    if a:\n        b",
            "    if a:\n        c\n    d",
            "\tif a:\n\t\tc\n\td\n",
        ),
        ("    a\n    b \n", "a\nb\n", "a\nif b:\n  c\n", "    a\n    if b:\n      c\n"),
    ] {
        assert_eq!(edit(text, old, new, false).as_deref(), Ok(expected), "{text:?}");
    }
    assert_eq!(edit("x\ny\nx\r\ny\r\n", "x\ny", "z\nw", true).unwrap(), "z\nw\nz\r\nw\r\n");
}

#[test]
fn a_doubtful_match_changes_nothing_and_names_the_difference() {
    let error = |text, old| edit(text, old, "        x", true).unwrap_err();
    assert!(error("a\u{a0}b\na\u{a0}b\n", "a b").contains("U+00A0 where you wrote U+0020"));
    assert!(error("\ta\n\tb\n", "    a\n    b").contains("indentation"));
    assert!(error("caf\u{e9}", "cafe").contains("not in f"));
    assert!(
        error("one\nlet total = sum(items);\n", "let total = sum(item);")
            .ends_with("\n2\tlet total = sum(items);")
    );
}

#[test]
fn hunks_apply_in_order_and_after_their_anchors() {
    let text = "def a():\n    x\ndef b():\n    x\nend";
    for (hunks, expected) in [
        ("@@ def b():\n-    x\n+    y", "def a():\n    x\ndef b():\n    y\nend"),
        ("@@\n-    x\n+    1\n@@\n-    x\n+    2\n end", "def a():\n    1\ndef b():\n    2\nend"),
        ("@@\n+more", "def a():\n    x\ndef b():\n    x\nend\nmore"),
        ("-    x\n*** End of File", "def a():\n    x\ndef b():\nend"),
    ] {
        assert_eq!(patched(text, hunks).as_deref(), Ok(expected), "{hunks}");
    }
    assert!(patched(text, "@@\n-nd\n+x").unwrap_err().contains("hunk 1"));
    assert!(patched(text, "oops").unwrap_err().contains("oops"));
}

#[test]
fn any_piece_of_any_file_can_be_replaced_as_it_was_shown() {
    let mut random = fastrand::Rng::with_seed(19);
    let pieces = ["a", "b", " ", "\t", "\n", "\r\n", "é", "e\u{301}", "\u{a0}", "ﬁ", "\u{200b}"];
    let mut some = |most| {
        (0..random.usize(1..most)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
    };
    let shown = |text: &str| text.replace("\r\n", "\n");
    for _ in 0..3000 {
        let (before, old, new, after, other) =
            (some(6), format!("<{}>", some(8)), some(8), some(6), some(4));
        let text = format!("{before}{old}{after}");
        let changed = edit(&text, &shown(&old), &new, false).unwrap();
        assert_eq!(shown(&changed), shown(&format!("{before}{new}{after}")));
        assert!(changed.starts_with(&before) && changed.ends_with(&after));
        _ = (edit(&text, &other, &new, true), patched(&text, &format!("@@ {other}\n-{new}")));
    }
}
