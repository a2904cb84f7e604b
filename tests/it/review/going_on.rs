//! What a subagent brings back after a send-back or a reject.

use super::*;

#[test]
fn a_conflict_that_is_left_unresolved_is_held_under_any_policy() {
    for (command, mine, contested) in [
        ("echo agent >> README.md", "README.md", "README.md"),
        ("rm README.md", "README.md", "README.md"),
        ("printf 'a\\0' > image", "image", "image"),
        ("echo agent > notes", "notes/mine.md", "notes/mine.md"),
        ("mkdir tool; echo agent > tool/a", "tool", "tool"),
    ] {
        let mock = obedient(vec![isolated(command)]);
        let site = Site::new(&mock);
        site.run(&[ALWAYS, BYPASS, GO]).exits(3);
        site.write(mine, "mine\n").review(&["accept", "a1"]).exits(1);
        site.review(&["send-back", "a1", "Again."]).exits(0);
        site.run(&["-c", "--review=never", BYPASS]).exits(3);
        assert_has(mock.requests().last().unwrap().text(), &format!("conflicts in: {contested}"));
        assert_has(site.held()[0]["reason"].to_string(), contested);
        assert_eq!(site.read(mine), "mine\n");
    }
}

#[test]
fn rejected_changes_do_not_land_with_a_later_result() {
    let again = with(writer("touch good; mv bad worse"), json!({"session_id": "a1"}));
    let mock = Mock::new(move |request| match (request.opens_with(GO), request.step()) {
        (false, _) => obey(request),
        (true, 0) => Reply::call("task", isolated("touch bad")),
        (true, 1) => Reply::call("task", again.clone()),
        (true, _) => Reply::text("Over."),
    });
    let site = Site::new(&mock);
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    site.review(&["reject", "a1"]).exits(0);
    site.run(&["-c", "--review=never", BYPASS]).exits(3);
    assert_has(site.held()[0]["reason"].to_string(), "you rejected its earlier changes");
    site.review(&["accept", "a1", "--only", "good"]).exits(0);
    assert_eq!(site.git(&["status", "--porcelain"]), "?? good\n");
}

#[test]
fn the_last_that_the_parent_hears_of_an_undo_is_true() {
    let mock = obedient(vec![isolated("touch a")]);
    let site = Site::new(&mock);
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    for verdict in ["accept", "undo", "accept"] {
        site.review(&[verdict, "a1"]).exits(0);
    }
    site.run(&["-c"]).exits(0);
    let heard = mock.requests().last().unwrap().text();
    assert!(heard.rfind("after all").unwrap() > heard.rfind("undid").unwrap(), "{heard}");
}

#[test]
fn markers_are_held_under_any_name_and_a_resolved_conflict_is_not() {
    for (first, second, code) in [
        ("echo agent >> README.md", "mv README.md NEW.md", 3),
        ("rm README.md", "git checkout README.md; echo agent >> README.md", 0),
    ] {
        let mock = obedient(vec![isolated(first)]);
        let site = Site::new(&mock);
        site.run(&[ALWAYS, BYPASS, GO]).exits(3);
        site.write("README.md", "mine\n").review(&["send-back", "a1", &format!("$ {second}")]);
        site.run(&["-c", "--review=never", BYPASS]).exits(code);
        assert_eq!(site.read("README.md"), if code == 0 { "mine\nagent\n" } else { "mine\n" });
    }
}
