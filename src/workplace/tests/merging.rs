//! Applying, picking, undoing and rebasing.

use super::*;
use crate::protocol::{LineKind, PickedFile};

fn ten_lines() -> (Project, Workplaces) {
    let project = Project::new(&[("a", &numbered(10)), ("b", "b\n")]);
    let places = project.places();
    (project, places)
}

fn replace(root: &Path, path: &str, old: &str, new: &str) {
    let text = fs::read_to_string(root.join(path)).unwrap();
    assert!(text.contains(old));
    write(root, path, &text.replace(old, new));
}

#[test]
fn a_conflict_writes_nothing() {
    let (project, places) = ten_lines();
    let changes = places.work("echo agent >> a; echo agent >> b; mkdir c; echo c > c/d");
    sh(&project.root, "echo user >> b; ln -s .. c");
    let before = files(&project.root);
    assert_eq!(conflict(places.accept(&changes, None)), "b, c/d");
    assert_eq!(files(&project.root), before);
}

#[test]
fn undo_keeps_later_edits_or_refuses() {
    let (project, places) = ten_lines();
    sh(&project.root, "chmod 600 a b");
    let accept = places.accept(&places.work("echo agent >> a; rm b"), None).unwrap();
    replace(&project.root, "a", "agent", "mine");
    assert_eq!(conflict(places.undo(accept)), "a");
    replace(&project.root, "a", "mine", "agent");
    replace(&project.root, "a", "line 2", "mine");
    places.undo(accept).unwrap();
    assert_eq!(project.read("a"), numbered(10).replace("line 2", "mine"));
    assert_eq!(sh(&project.root, "ls -l a b | cut -c1-10"), "-rw-------\n-rw-------\n");
}

#[test]
fn a_rename_carries_the_users_edits() {
    let (project, places) = ten_lines();
    let changes = places.work("mv a moved; echo agent >> moved");
    replace(&project.root, "a", "line 2", "mine");
    places.accept(&changes, None).unwrap();
    assert_eq!(project.read("moved"), numbered(10).replace("line 2", "mine") + "agent\n");
    assert!(!project.root.join("a").exists());
}

#[test]
fn a_pick_takes_the_hunks_that_were_shown() {
    let (project, places) = ten_lines();
    let mut changes = places.work("echo top | cat - a > c; mv c a; printf end >> a; rm b");
    let hunks = &places.diff(&changes).unwrap()[0].hunks;
    assert_eq!((hunks.len(), hunks[1].old_start, hunks[1].new_start), (2, 8, 9));
    assert_eq!(hunks[1].lines[3], (LineKind::Added, "end".into()));
    let pick = |path: &str, hunk| {
        vec![PickedFile { left_out: Vec::new(), path: path.into(), hunks: Some(vec![hunk]) }]
    };
    assert!(places.accept(&changes, Some(&pick("a", 2))).is_err());
    assert!(places.accept(&changes, Some(&pick("nothing", 0))).is_err());
    let accept = places.accept(&changes, Some(&pick("a", 1))).unwrap();
    assert_eq!((project.read("a"), project.read("b")), (numbered(10) + "end", "b\n".into()));

    places.undo(accept).unwrap();
    changes.files[1].out_of_scope = true;
    places.accept(&changes, None).unwrap();
    assert_eq!(project.read("b"), "b\n");
}

#[test]
fn a_merge_that_was_cut_off_is_rolled_back() {
    let (project, places) = ten_lines();
    let before = files(&project.root);
    let changes = places.work("echo 2 >> a; rm b; mkdir b; echo n > b/new; echo z > z");
    places.accept(&changes, None).unwrap();
    sh(&project.root, "rm z");
    let (seq, agent) = places.last_merge().unwrap().unwrap();
    places.roll_back(seq, agent).unwrap();
    assert_eq!(files(&project.root), before);
}

#[test]
fn a_rebase_marks_conflicts_and_takes_the_new_state() {
    let (project, places) = ten_lines();
    let (worktree, tree) = places.writer();
    sh(&tree, "echo agent >> a; echo agent >> b; echo n > new");
    replace(&project.root, "a", "line 2", "mine");
    sh(&project.root, "echo user >> b; echo u > untracked");
    places.changes(worktree);
    let readied = places
        .ready_worktree(&Place::Worktree(worktree), &Place::Checkout, &plain(&[]), None)
        .unwrap();
    assert_eq!(readied.conflicts, [Path::new("b")]);
    assert!(sh(&tree, "cat b").contains("<<<<<<< the project now\nuser\n=======\nagent\n"));
    assert_eq!(sh(&tree, "git status --porcelain; cat untracked"), " M a\n M b\n?? new\nu\n");
    write(&tree, "b", "both\n");
    let changes = places.changes(worktree);
    assert_eq!(names(&changes), ["a", "b", "new"]);
    places.accept(&changes, None).unwrap();
    assert_eq!(files(&project.root), files(&tree));
}

#[test]
fn a_worktree_starts_from_and_is_applied_to_another() {
    let (project, places) = ten_lines();
    let (outer, tree) = places.writer();
    write(&tree, "b", "outer\n");
    let (inner, inner_tree) = places.writer_from(&Place::Worktree(outer), &[]).unwrap();
    sh(&inner_tree, "echo inner >> b");
    let changes = places.changes(inner);
    places
        .merge(&MergeOrder {
            destination: Place::Worktree(outer),
            ..order(inner, &changes, Merge::Apply(None))
        })
        .unwrap();
    assert_eq!((sh(&tree, "cat b"), project.read("b")), ("outer\ninner\n".into(), "b\n".into()));
}
