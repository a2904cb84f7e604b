//! Worktrees of repositories as people really have them.

use super::*;

/// The worktree equals the checkout, the script's work arrives whole, and `.git` is untouched.
fn round_trip(project: &Project, root: &Path, script: &str) -> ChangeSet {
    let (before, git_before) = (files(root), files(&project.root.join(".git")));
    let places = project.places_in(root, "");
    let (worktree, tree) = places.writer();
    assert_eq!(files(&tree), before);
    assert_eq!(sh(&tree, "git status --porcelain"), "");
    sh(&tree, script);
    let changes = places.changes(worktree);
    assert_eq!(files(root), before);
    let accept = places.accept(&changes, None).unwrap();
    assert_eq!(files(root), files(&tree));
    places.undo(accept).unwrap();
    assert_eq!(files(root), before);
    assert_eq!(files(&project.root.join(".git")), git_before);
    changes
}

#[test]
fn a_dirty_tree_with_every_kind_of_change() {
    let long = numbered(30);
    let project = Project::new(&[
        ("a b.txt", "a\n"),
        ("café/é.txt", &long),
        ("gone", "x\n"),
        ("run", "r\n"),
        ("file", "f\n"),
        ("dir/one", "1\n"),
        ("staged", "s\n"),
        ("removed", "r\n"),
        ("hidden", "h\n"),
    ]);
    sh(
        &project.root,
        "echo 2 >> 'a b.txt'; echo 2 >> staged; git add staged; echo 3 >> staged
        rm removed; echo u > ':new*'; git update-index --assume-unchanged hidden; echo 2 >> hidden",
    );
    let script = r"echo 3 >> 'a b.txt'; git mv café/é.txt café/ü.txt; rm gone; chmod +x run
        git add -A; git commit -qm work; printf '\0\1' > data.bin; ln -s run link
        rm file; mkdir file; echo in > file/in; rm -r dir; echo flat > dir
        echo junk > staged; git restore staged";
    let changes = round_trip(&project, &project.root, script);
    let expected = [
        "a b.txt",
        "café/ü.txt",
        "data.bin",
        "dir",
        "dir/one",
        "file",
        "file/in",
        "gone",
        "link",
        "run",
    ];
    assert_eq!(names(&changes), expected);
    assert_eq!((changes.files[0].added, changes.files[0].removed), (1, 0));
    assert_eq!(
        changes.files[1].kind,
        crate::protocol::ChangeKind::Renamed { from: "café/é.txt".into() }
    );
    assert!(changes.files[2].binary);
    assert_eq!(changes.files[9].mode, Some((0o100644, 0o100755)));
}

#[test]
fn no_commit_yet() {
    let project = Project::new(&[]);
    assert_eq!(names(&round_trip(&project, &project.root, "echo a > a")), ["a"]);
    write(&project.root, "draft", "d\n");
    assert_eq!(
        names(&round_trip(&project, &project.root, "echo 2 >> draft; git commit -qam x")),
        ["draft"]
    );
}

#[test]
fn a_linked_worktree() {
    let project = Project::new(&[("a", "a\n")]);
    sh(&project.root, "git worktree add -q ../linked; echo dirty >> ../linked/a");
    let linked = project.root.with_file_name("linked");
    assert_eq!(names(&round_trip(&project, &linked, "echo 2 >> a; git log main")), ["a"]);
}

#[test]
fn a_submodule_and_a_nested_repository() {
    let (project, library) = (Project::new(&[("a", "a\n")]), Project::new(&[("lib.c", "c\n")]));
    sh(
        &project.root,
        &format!(
            "git -c protocol.file.allow=always submodule -q add '{}' lib
        git commit -qm lib; echo dirty >> lib/lib.c; git init -q own; echo o > own/o",
            library.root.display()
        ),
    );
    let script = "echo 2 >> lib/lib.c; echo n > lib/new.c; git init -q made; echo m > made/m";
    assert_eq!(
        names(&round_trip(&project, &project.root, script)),
        ["lib/lib.c", "lib/new.c", "made/m"]
    );
}

#[test]
fn a_merge_in_progress() {
    let project = Project::new(&[("a", "a\n")]);
    sh(
        &project.root,
        "git checkout -qb other; echo b > a; git commit -qam b
        git checkout -q main; echo c > a; git commit -qam c; ! git merge other",
    );
    assert_eq!(names(&round_trip(&project, &project.root, "grep '<<<<' a; echo bc > a")), ["a"]);
}

#[test]
fn line_ends_and_filters_change_no_byte() {
    let attributes = "*.txt text eol=crlf\n*.up filter=upper\n";
    let project =
        Project::new(&[(".gitattributes", attributes), ("a.txt", "a\r\nb\r\n"), ("lf", "l\n")]);
    sh(
        &project.root,
        "git config core.autocrlf true; git config filter.upper.clean 'tr a-z A-Z'
        echo low > f.up; git add f.up; git commit -qm up",
    );
    let script = r"printf 'c\r\n' >> a.txt; echo 2 >> lf; echo more >> f.up";
    let changes = round_trip(&project, &project.root, script);
    assert!(changes.files.iter().map(|file| (file.added, file.removed)).eq([(1, 0); 3]));
}

#[test]
fn unusual_repositories() {
    for setup in [
        "git update-index --split-index",
        "git config core.fileMode false; chmod +x far/b; echo n > new; git add -N new",
        r"echo 'b text' > .gitattributes; printf 'b\r\n' > far/b; touch -t 202001010000 far/b; git add -A",
        r"git config core.autocrlf input; printf 'b\r\n' > far/b; touch -t 202001010000 far/b; git add -A",
        "git sparse-checkout set --sparse-index kept",
        "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm x",
        "echo '*.log' > .gitignore; echo l > tracked.log; git add -f tracked.log",
    ] {
        let project = Project::new(&[("kept/a", "a\n"), ("far/b", "b\n")]);
        sh(&project.root, setup);
        assert_eq!(names(&round_trip(&project, &project.root, "echo 2 >> kept/a")), ["kept/a"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8() {
    let project = Project::new(&[("a", "a\n")]);
    let changes = round_trip(&project, &project.root, r#"echo x > "$(printf 'caf\351')""#);
    assert_eq!(names(&changes), [r"caf\xe9"]);
}

#[test]
fn paths_are_shown_from_a_subfolder() {
    let project = Project::new(&[("top", "t\n"), ("app/a", "a\n")]);
    let places = project.places_in(&project.root, "app");
    let changes = places.work("rm app/a; echo 2 >> top");
    assert_eq!(names(&changes), ["a", "../top"]);
    places.accept(&changes, None).unwrap();
    assert_eq!(project.read("top"), "t\n2\n");
    assert_eq!(fs::read_dir(project.root.join("app")).unwrap().count(), 0);
}

#[test]
fn the_users_gc_loses_no_held_work() {
    let project = Project::new(&[("dir/a", &numbered(9)), ("b", "b\n")]);
    let places = project.places();
    let changes = places.work("echo 10 >> dir/a; rm b");
    sh(
        &project.root,
        "sed -i.old 1d dir/a; git rm -q --cached b; git commit -qa --amend -m other
        git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    assert_eq!(places.diff(&changes).unwrap().len(), 2);
    assert_eq!(names(&places.work("echo 2 >> b")), ["b"]);
    places.accept(&changes, None).unwrap();
    assert_eq!(project.read("dir/a"), numbered(9).replace("line 1\n", "") + "10\n");
}

#[test]
fn dependencies_and_named_files_come_along() {
    let project = Project::new(&[(".gitignore", "node_modules/\n.env*\nout/\n"), ("web/a", "a\n")]);
    for path in ["web/node_modules/x/index.js", ".env", ".env.other", "out/key", "out/junk"] {
        write(&project.root, path, "1\n");
    }
    sh(&project.root, "mkdir -p .venv/lib; echo '*' > .venv/.gitignore; echo 1 > .venv/lib/m.py");
    let places = project.places();
    let extras = ["./.env".into(), "out/key".into()];
    let (outer, tree) = places.writer_from(&Place::Checkout, &extras).unwrap();
    let (_, inner) = places.writer_from(&Place::Worktree(outer), &extras).unwrap();
    for tree in [&tree, &inner] {
        sh(
            tree,
            "test -f web/node_modules/x/index.js; test -f .env; test -f out/key
            test -f .venv/lib/m.py; test ! -e .env.other; test ! -e out/junk",
        );
    }
    sh(&tree, "echo 2 >> web/node_modules/x/index.js; echo 2 >> .env; rm .gitignore");
    assert_eq!(project.read("web/node_modules/x/index.js"), "1\n");
    assert_eq!(names(&places.changes(outer)), [".env", ".gitignore"]);

    let outside = ["../secret".into()];
    let error = places.writer_from(&Place::Checkout, &outside).unwrap_err();
    assert!(error.to_string().contains("not a path inside the project"), "{error}");
}

#[test]
fn a_snapshot_follows_the_files_whichever_way_git_has_written_the_index() {
    for version in 2..=4 {
        let files = [("a-b", "1"), ("a.b", "1"), ("a/b", "1"), ("a/c/d", "1"), ("a0", "1")];
        let project = Project::new(&files);
        let script = "echo 1 > n; git add -N n; git update-index --index-version";
        sh(&project.root, &format!("{script} {version}"));
        let repo = project.places().repo().unwrap();
        let before = repo.snapshot(&repo.checkout, &[]).unwrap().id;
        let indexed = repo.indexed(&repo.checkout.index).unwrap();
        let listed = indexed.iter().map(|it| str::from_utf8(&it.name).unwrap());
        assert_eq!(Vec::from_iter(listed), ["a-b", "a.b", "a/b", "a/c/d", "a0", "n"]);

        // The same size and the same time, and a link in a folder's place.
        sh(&project.root, "cp -p a0 ../time; printf 2 > a0; touch -r ../time a0");
        sh(&project.root, "mv a/c ../c; ln -s ../../c a/c; chmod 600 a.b; echo 1 > a/new");
        let after = repo.snapshot(&repo.checkout, &[]).unwrap();
        let changes = repo.entries(&before, &after.id).unwrap();
        let changed = Vec::from_iter(changes.iter().map(|it| it.path.to_str().unwrap()));
        assert_eq!(changed, ["a/c", "a/c/d", "a/new", "a0"]);
        assert_eq!(Vec::from_iter(after.survey.unusual_permissions.into_values()), [0o600]);
    }
}
