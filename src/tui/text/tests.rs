use std::time::Duration;

use proptest::prelude::*;
use ratatui::style::{Modifier, Style};

use super::line::line_width;
use super::*;
use crate::tui::theme::Theme;

const SAMPLE: &str = "\
# Why logins expire

The **refresh** path drops the *time zone*; see `src/auth/clock.rs:42` and [the RFC](https://example.com/rfc).

1. Parse the stamp
   - keep its offset
   - [x] add a test
2. Compare in UTC:
   ```rust
   let late = now_utc() > token.expires_at; // was local
   ```
   and nothing else.

> Tokens issued before the fix
> stay valid.

| Case | Before | After |
|---|--:|:-:|
| UTC+2 | 2 h early | ok |
| 東京 | 9 h early | ok |

---
Done.
";

fn shown(lines: &[Line]) -> Vec<String> {
    lines.iter().map(|line| line.to_string().trim_end().to_owned()).collect()
}

fn rows(document: &Document, room: usize, theme: &Theme) -> Vec<String> {
    let pieces = 0..document.pieces();
    shown(&pieces.flat_map(|piece| document.rows(piece, room, theme)).collect::<Vec<_>>())
}

fn styled(lines: &[Line], style: Style) -> String {
    let spans = lines
        .iter()
        .flatten()
        .filter(|span| span.style.fg == style.fg && span.style.bg == style.bg);
    spans.map(|span| &*span.content).collect::<Vec<_>>().join("|")
}

#[test]
fn markdown_is_laid_out() {
    let theme = Theme::named("dark");
    let wide_and_narrow = [64, 22].map(|room| shown(&markdown(SAMPLE, room, &theme)).join("\n"));
    insta::assert_snapshot!(wide_and_narrow.join("\n\n"));
}

#[test]
fn words_are_found_across_markup_and_code_inside_lists() {
    let document = Document::new(SAMPLE);
    let holds =
        |words| (0..document.pieces()).any(|at| document.holds(at, &|it| it.contains(words)));
    assert!(holds("refresh path drops the time zone") && holds("the fix stay valid"));
    assert!(!holds("path keeps"));
    let nested = "1. Run:\n   - this:\n     ```sh\n     make\n     ```\n\n> ```\n> ls\n> ```";
    assert_eq!(code_blocks(nested), ["make\n", "ls\n"]);
}

#[test]
fn streaming_markdown_only_ever_adds_to_what_it_shows() {
    let theme = Theme::named("dark");
    let mut document = Document::default();
    let mut before: Vec<String> = Vec::new();
    for letter in SAMPLE.chars() {
        document.push(letter.encode_utf8(&mut [0; 4]));
        let now = rows(&document, 120, &theme);
        let all = now.join("\n");
        assert!(now.len() >= before.len(), "rows went away after {:?}", document.text());
        assert!(!all.contains(['*', '`', '|', '#']) && !all.contains("]("), "raw markup in {all}");
        before = now;
    }
    assert_eq!(before, shown(&markdown(SAMPLE, 120, &theme)));
}

#[test]
fn sequences_are_dropped_and_text_is_kept() {
    for (dirty, kept) in [
        ("a\x1b]0;title\x07b\x1b]52;c;aGk=\x1b\\c", "abc"),
        ("\x1b[2J\x1b[?25l\x1b[10;10Hx\x1b[31my\x1bc\x1b(B", "xy"),
        ("\x1b]0;never ended\nnext", "\nnext"),
        ("⚠\u{fe0f} 🚀", "⚠ 🚀"),
        ("a\u{9b}b\x07\x08\u{202e}c\r\n\td", "abc\n    d"),
    ] {
        assert_eq!(clean(dirty), kept);
    }
    assert_eq!(shown(&markdown("a&#27;[2Jb&#10;c", 20, &Theme::named("dark"))), ["a[2Jbc"]);
}

#[test]
fn cutting_and_wrapping_count_cells() {
    assert_eq!(cut("日本語のテキスト", 8), "日本語…");
    assert_eq!(cut("e\u{301}e\u{301}e\u{301}", 3), "e\u{301}e\u{301}e\u{301}");
    assert_eq!(cut_start("src/auth/token.rs", 10), "…/token.rs");
    assert_eq!(
        shown(&plain("one two three\n\n  indented word", Style::new(), 10)),
        ["one two", "three", "", "  indented", "word"]
    );
    assert_eq!(
        shown(&plain("ab 日本語の abcdefgh", Style::new(), 7)),
        ["ab 日本", "語の", "abcdefg", "h"]
    );
    assert_eq!(spread("a long left side".into(), "right".into(), 14).to_string(), "a long … right");
}

#[test]
fn labels_are_short() {
    assert_eq!(
        [950, 1_234, 9_999, 412_000, 999_999].map(tokens),
        ["950", "1.2k", "10k", "412k", "1.0M"]
    );
    assert_eq!([41_900, 3_723_000].map(clock), ["0:41", "1:02:03"]);
    assert_eq!(
        [0, 300_000, 3_600_000].map(|now| ago(0, now)),
        ["just now", "5 min ago", "1 hour ago"]
    );
}

#[test]
fn output_keeps_its_colours_and_a_progress_bars_last_state() {
    let theme = Theme::named("dark");
    let lines = ansi("10%\r100%\r\ntest \x1b[1;31mFAILED\x1b[0m \x1b[8;41mplain\x1b[m", 40, &theme);
    assert_eq!(shown(&lines), ["100%", "test FAILED plain"]);
    assert_eq!(styled(&lines, theme.error), "FAILED");
    assert_eq!(lines[1].spans[1].style.add_modifier, Modifier::BOLD);
    assert_eq!(lines[1].spans[3].style, Style::new());
}

#[test]
fn diffs_mark_changed_words_and_hide_nothing() {
    let theme = Theme::named("dark");
    let diff = "--- a\n+++ b\n@@ -9,3 +9,4 @@\n same\n-let now = local_time();\n+let now = utc_time();\n+\x1b[8mhidden\n end\n";
    let lines = unified_diff(diff, "notes.txt", 40, &theme);
    assert_eq!(
        shown(&lines),
        [
            "  9   same",
            " 10 - let now = local_time();",
            " 10 + let now = utc_time();",
            " 11 + \\u{1b}[8mhidden",
            " 12   end"
        ]
    );
    assert_eq!(styled(&lines, theme.removed_word), "local_time");
    assert_eq!(styled(&lines, theme.added_word), "utc_time");
    let wide = shown(&unified_diff(diff, "notes.txt", SIDE_BY_SIDE_WIDTH, &theme));
    assert_eq!(
        wide[1],
        format!("{:64}│ 10 + let now = utc_time();", " 10 - let now = local_time();")
    );
}

#[test]
fn code_is_plain_at_once_and_then_in_the_themes_colours() {
    let theme = Theme::named("ember");
    for (language, source, keyword, string) in [
        ("src/a.ts", "return 'ts';", "return", "'ts'"),
        ("toml", "name = \"toml\"", "", "\"toml\""),
        ("python", "'''a\nif'''\nimport os", "import", "'''a|if'''"),
    ] {
        let (mut lines, mut awaited) = Awaited::during(|| code(source, language, 40, &theme));
        assert_eq!(shown(&lines).join("\n"), source);
        for _ in 0..6000 {
            if awaited.has_news() {
                (lines, awaited) = Awaited::during(|| code(source, language, 40, &theme));
            }
            if lines.iter().flatten().any(|span| span.style.fg.is_some()) {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        assert_eq!(styled(&lines, theme.keyword), keyword, "{language}");
        assert_eq!(
            styled(&lines, theme.string) + &styled(&lines, theme.comment),
            string,
            "{language}"
        );
    }
}

fn messy() -> impl Strategy<Value = String> {
    let parts = [
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "    ",
        "\t",
        "word",
        "日本",
        "👩‍👩‍👧",
        "e\u{301}",
        "```",
        "~~~",
        "`",
        "**",
        "*",
        "- ",
        "1. ",
        "> ",
        "# ",
        "|",
        "|-|-|",
        "[",
        "](",
        ")",
        "<b>",
        "&#27;",
        "\x1b",
        "\x1b[31m",
        "\x1b]0;",
        "\x07",
        "\u{9b}",
        "@@ -1 +1 @@",
        "+",
        "-",
    ];
    prop::collection::vec(prop::sample::select(parts.to_vec()), 0..60)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: prop::test_runner::RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_fits_its_room_and_holds_no_control(text in messy(), room in 0usize..50) {
        let theme = Theme::named("terminal");
        let mut growing = Document::default();
        growing.push(&text);
        let last = growing.rows(growing.pieces() - 1, room, &theme);
        let all = [markdown(&text, room, &theme), last, ansi(&text, room, &theme), plain(&text, Style::new(), room), unified_diff(&text, "", room, &theme)];
        for line in all.concat() {
            prop_assert!(!line.to_string().contains(char::is_control), "{line:?}");
            prop_assert!(room < 12 || line_width(&line) <= room, "{line:?}");
        }
        prop_assert!(width(&cut(&text, room)) <= room && width(&cut_start(&text, room)) <= room);
    }
}
