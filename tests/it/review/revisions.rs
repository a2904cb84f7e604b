//! What a send-back says, and what is shown of the version that follows it.

use super::*;

/// The second result of a writer that ran `first`, and after a send-back `second`.
fn revised(task: Value, meanwhile: &str, second: &str) -> Value {
    let mock = obedient(vec![task]);
    let site = Site::new(&mock);
    site.write("a.txt", numbered(40)).write("b.txt", numbered(3)).commit();
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    assert_eq!(site.held()[0]["since_send_back"], Value::Null);
    site.sh(meanwhile);
    site.review(&["send-back", "a1", &format!("$ {second}")]).exits(0);
    site.run(&["-c"]).exits(3);
    assert_has(&site.review(&["show", "a1"]).exits(0).stdout, "── Since your send-back ──");
    site.held().remove(0)
}

/// The lines that a diff adds or removes.
fn changed(diff: &Value) -> String {
    let is_change =
        |line: &&str| line.starts_with(['+', '-']) && !line[1..].starts_with(['+', '-']);
    diff.as_str().unwrap().lines().filter(is_change).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_revision_shows_neither_what_was_reviewed_nor_what_the_user_did_meanwhile() {
    for task in [isolated, writer] {
        let result = revised(
            task("sed -i.old 's/^line 2$/two/' a.txt b.txt; rm *.old; echo draft > new.txt"),
            "sed -i.old 's/^line 20$/mine/' a.txt; rm a.txt.old",
            "sed -i.old 's/^line 39$/late/' a.txt; sed -i.old 's/two/line 2/' b.txt; rm *.old",
        );
        assert_eq!(changed(&result["since_send_back"]), "-line 39 +late -two +line 2");
        assert_eq!(changed(&result["diff"]), "-line 2 +two -line 39 +late +draft");
    }
}

#[test]
fn a_revision_may_take_everything_back_change_nothing_or_be_the_first_to_write() {
    for task in [isolated, writer] {
        for (first, second, expected) in [
            ("echo draft > new.txt", "rm new.txt", "-draft"),
            ("mv b.txt c.txt", "mv c.txt b.txt; echo x > new.txt", "+x"),
            ("echo draft > new.txt", "true", ""),
            ("true", "echo late > new.txt", "+late"),
        ] {
            let result = revised(task(first), "true", second);
            assert_eq!(changed(&result["since_send_back"]), expected, "{first}; {second}");
        }
    }
}

#[test]
fn a_conflict_is_sent_back_without_a_note_and_its_resolution_is_the_revision() {
    let mock = cast(vec![isolated("echo theirs > README.md")], |request| {
        match request.news().contains("It conflicts with later edits in README.md") {
            true => Reply::call("bash", json!({"command": "echo both > README.md"})),
            false => obey(request),
        }
    });
    let site = Site::new(&mock);
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    assert_has(&site.review(&["send-back", "a1"]).exits(1).stderr, "needs a note");
    site.write("README.md", "mine\n");
    assert_has(&site.review(&["accept", "a1"]).exits(1).stderr, "Send it back");
    site.review(&["send-back", "a1"]).exits(0);
    site.run(&["-c"]).exits(3);
    let resolution = changed(&site.held()[0]["since_send_back"]);
    ["-mine", "-theirs", "+both"].iter().for_each(|line| assert_has(&resolution, line));
    site.review(&["accept", "a1"]).exits(0);
    assert_eq!(site.read("README.md"), "both\n");
}

#[test]
fn a_failed_check_or_a_hazard_is_note_enough() {
    for (command, check, told) in [
        ("touch bad", "test ! -e bad", "The check `test ! -e bad` fails with it."),
        (
            "echo more >> README.md; git stash -q",
            "true",
            "Outrider held it, and told me: it left work",
        ),
    ] {
        let mock = obedient(vec![isolated(command)]);
        let site = Site::new(&mock);
        site.config("[review]\ncheck_retries = 0");
        site.run(&[BYPASS, "--check", check, GO]).exits(3);
        site.review(&["send-back", "a1", " "]).exits(0);
        site.run(&["-c"]);
        assert_has(mock.wait_for(|it| it.news().contains("sending your result back")).news(), told);
    }
}
