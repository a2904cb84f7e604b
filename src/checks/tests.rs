use std::path::PathBuf;

use proptest::prelude::*;

use super::command::Ran;
use super::{failures, scripts};

fn failed(output: &str) -> Ran {
    Ran { exit_code: Some(1), output: output.into(), is_whole: true, counts: None }
}

fn is_new(with: &str, without: &str) -> bool {
    failures::new_in(&failed(with), &failed(without)).is_some()
}

#[test]
fn the_same_failure_is_known_through_what_differs_between_runs() {
    for (with, without) in [
        (
            "tests/a.py:14: AssertionError\nFAILED tests/a.py::t[1 - 2] - assert 3 == 4\n1 failed, 6 passed in 0.31s",
            "tests/a.py:12: AssertionError\nFAILED tests/a.py::t[1 - 2] - assert 5 == 4\n1 failed, 5 passed in 0.12s",
        ),
        (
            "test new_error ... ok\ntest a ... FAILED\nthread 'a' (77) panicked at src/lib.rs:9:5:\ntest result: FAILED. 3 passed; 1 failed",
            "test a ... FAILED\nthread 'a' (12) panicked at src/lib.rs:7:5:\ntest result: FAILED. 2 passed; 1 failed",
        ),
        ("ok 1 - error case\nnot ok 2 - a\n# fail 1", "not ok 1 - a\n# fail 1"),
        (
            "--- FAIL: TestA (0.02s)\n    a_test.go:9: no\nFAIL\tm\t0.4s",
            "--- FAIL: TestA (0.00s)\n    a_test.go:7: no\nFAIL\tm\t0.1s",
        ),
        ("  1 failing\n  1) A\n     b:", "  1 failing\n  1) A\n     b:"),
        (
            "a.py:9:1: F401 unused\nFound 1 error.",
            "a.py:3:1: F401 unused\nb.py:1:1: E1 x\nFound 2 errors.",
        ),
        ("sh: 1: pytest: not found", "sh: 1: pytest: not found"),
    ] {
        assert!(!is_new(with, without), "{with}");
    }
}

#[test]
fn another_failure_is_new_however_like_the_old_it_looks() {
    for (with, without) in [
        ("FAILED a.py::t[2]\n1 failed", "FAILED a.py::t[1]\n1 failed"),
        ("FAILED a.py::t[1,2]\n1 failed", "FAILED a.py::t[1,3]\n1 failed"),
        ("FAILED a.py::test_2\n1 failed", "FAILED a.py::test_1\n1 failed"),
        ("FF.\n2 failed, 1 passed", "F..\n1 failed, 2 passed"),
        ("ERROR a.py\n1 error", "FAILED a.py::t\n1 failed"),
        ("error[E0425]: cannot find `old`", "test a ... FAILED\n1 failed"),
        ("not ok 1 - a\nnot ok 2 - a", "not ok 1 - a"),
        ("FAIL a\nNameError: b", "FAIL a"),
        ("  1 failing\n  1) Suite\n     second test:", "  1 failing\n  1) Suite\n     first test:"),
        ("a.py:1:1: F401 `os`\na.py:2:1: F401 `re`", "a.py:1:1: F401 `os`"),
        ("expected 4, got 5", "expected 4, got 3"),
        ("b differs\nmake: *** [test] Error 1", "a differs\nmake: *** [test] Error 1"),
        ("FAIL a\nb differs", "FAIL a"),
    ] {
        assert!(is_new(with, without), "{with}");
    }
    for other in [
        Ran { exit_code: None, ..failed("") },
        Ran { exit_code: Some(2), ..failed("") },
        Ran { is_whole: false, ..failed("") },
    ] {
        assert!(failures::new_in(&other, &failed("")).is_some());
    }
}

#[test]
fn a_checks_scripts_are_followed_but_not_the_code_that_it_is_given() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        (
            "package.json",
            r#"{"scripts": {"test": "CI=1 node run-tests.js && make all", "start": "node app.js"}}"#,
        ),
        ("Makefile", "all:\n\t@./ci.sh app.js\n"),
        ("ci.sh", ". ./app.js; sh ci.sh; node app.js; bash -e lint"),
        ("run-tests.js", ""),
        ("lint", ""),
        ("app.js", ""),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut found = scripts::run_by(&["npm test".into(), "eslint app.js".into()], folder.path());
    found.sort();
    assert_eq!(found, ["ci.sh", "lint", "run-tests.js"].map(PathBuf::from));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_output_shows_nothing_new_beside_itself_and_a_further_failure_does(
        lines in prop::collection::vec("(FAILED |not ok |[0-9]{1,25} failed|error: |1\\) |✖ )?\\PC{0,20}", 0..8),
    ) {
        let output = lines.join("\n");
        prop_assert!(!is_new(&output, &output));
        let further = format!("{output}\nFAILED tests/a.py::another_test_than_those");
        prop_assert!(is_new(&further, &output));
    }
}
