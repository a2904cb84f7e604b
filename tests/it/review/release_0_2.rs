//! A project and its whole store, as release 0.2 wrote them.

use super::rewind::{ask, follow, last_heard};
use super::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1-release-0.2");

/// A released fixture is never written again: a later release gets a folder of its own.
#[test]
#[ignore = "writes the fixture"]
fn write_the_fixture() {
    let mock = Mock::new(follow);
    let site = Site::new(&mock);
    for name in ["accepted", "plain", "gone", "overlay", "place"] {
        site.write(format!("{name}.txt"), format!("{name}\n"));
    }
    site.commit().write("mine.txt", "uncommitted\n");
    let calls = [
        ("write", json!({"path": "parent.txt", "content": "é\n"})),
        ("memory_store", json!({"text": "A lasting fact."})),
        ("bash", json!({"command": "echo served", "run_in_background": true})),
        ("background_output", json!({"task_id": "p1", "wait": true})),
        ("task", isolated("echo one >> accepted.txt")),
    ];
    site.run(&[BYPASS, "--check=test -s mine.txt", &ask("First", &calls)]).exits(0);
    let hold = |task| _ = site.run(&["-c", ALWAYS, &ask("More", &[("task", task)])]).exits(3);
    hold(isolated("echo two >> plain.txt; rm gone.txt"));
    hold(writer("echo three >> place.txt"));
    site.config("[worktree]\nshare_above = 0");
    hold(isolated("echo four >> overlay.txt"));
    std::fs::create_dir_all(FIXTURE).unwrap();
    let export = site.outrider(&["export", "--format", "json"]);
    std::fs::write(format!("{FIXTURE}/export.json"), &export.exits(0).stdout).unwrap();
    site.sh(&format!(
        "cd ..; test -e data/projects/*/sessions/*/agents/a4/below; mv data/projects/* store
        rm -r store/layers store/project.json
        tar -czf '{FIXTURE}/store.tar.gz' --numeric-owner project store"
    ));
}

fn left_by_release_0_2(mock: &Mock) -> Site {
    let site = Site::new(mock);
    site.outrider(&["run", "--max-cost=0", "Make the project's data folder"]);
    site.sh(&format!(
        "cd ..; rm -rf project data/projects/*/{{sessions,snapshots,memory.db}}
        tar -xof '{FIXTURE}/store.tar.gz'; mv store/* data/projects/*/"
    ));
    site
}

#[test]
fn it_opens_whole() {
    let site = left_by_release_0_2(&Mock::new(follow));
    crate::store::assert_keeps_events(&site, FIXTURE);
    assert_has(&site.outrider(&["memory"]).stdout, "A lasting fact.");
    let held = site.held();
    assert_eq!(held.iter().map(|it| &it["agent"]).collect::<Vec<_>>(), ["a2", "a3", "a4"]);
}

#[test]
fn its_results_can_be_judged_and_its_turns_rewound() {
    let mock = Mock::new(follow);
    let site = left_by_release_0_2(&mock);
    site.review(&["send-back", "a4", "$ cat mine.txt >> overlay.txt"]).exits(0);
    site.review(&["reject", "a3", "--revert"]).exits(0);
    site.review(&["accept", "a2"]).exits(0);
    site.run(&["-c"]).exits(3);
    site.review(&["accept", "a4"]).exits(0);
    site.review(&["undo", "a1"]).exits(0);
    assert_eq!(
        site.sh("cat *.txt"),
        "accepted\nuncommitted\noverlay\nfour\nuncommitted\né\nplace\nplain\ntwo\n"
    );
    site.run(&["-c", "Carry on"]).exits(0);
    assert_has(last_heard(&mock), "served");
    site.rewind(&["1"]);
    assert_eq!(site.git(&["status", "--short"]).trim(), "?? mine.txt");
}
