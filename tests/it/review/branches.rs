//! Accepting a result onto a new branch.

use super::*;

impl Site {
    /// With a stand-in for gpg, which signs anything.
    pub fn sign_commits(&self) {
        let signature = r"-----BEGIN PGP SIGNATURE-----\n\nsigned\n-----END PGP SIGNATURE-----\n";
        let script = format!(
            "#!/bin/sh\ncat > /dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\nprintf -- '{signature}'\n"
        );
        self.write(self.home.join("gpg"), script);
        self.sh("chmod +x ~/gpg; git config gpg.program ~/gpg; git config commit.gpgSign true");
    }

    fn all_but_branches(&self) -> String {
        self.files() + &self.sh("md5sum .git/index .git/HEAD; git rev-parse HEAD")
    }

    #[track_caller]
    fn refuses_branch(&self, name: &str, cause: &str) {
        let (before, branch) = (self.git(&["for-each-ref"]), format!("--branch={name}"));
        assert_has(&self.review(&["accept", "a1", &branch]).exits(1).stderr, cause);
        assert_eq!((self.git(&["for-each-ref"]), self.held().len()), (before, 1));
    }
}

#[test]
fn the_branch_has_the_result_alone_and_nothing_else_is_touched() {
    let work =
        "sed -i 's/^line 2$/theirs/' list; mv old new; echo x > run; chmod +x run; ln -s run link";
    let mock = obedient(vec![isolated(work)]);
    let mut site = Site::new(&mock);
    site.env.insert("GIT_AUTHOR_NAME".into(), "From The Shell".into());
    site.write("list", numbered(20)).write("old", numbered(5)).commit().sign_commits();
    site.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch hooked\n");
    site.sh(
        "chmod +x .git/hooks/*; sed -i 's/^line 19$/mine/' list; echo s > staged; git add staged",
    );
    site.run(&[ALWAYS, GO]).exits(3);
    // A conflict with later edits keeps it out of the files, but not off a branch.
    site.sh("sed -i 's/^line 2$/later/' list");
    let before = site.all_but_branches();
    let said = site.review(&["accept", "a1", "--branch", "fix/list"]);
    assert_has(&said.exits(0).stdout, "on the new branch fix/list. Your commit hooks did not run.");
    assert_eq!(site.all_but_branches(), before);
    assert_eq!(
        site.git(&["show", "--name-status", "--format=%an: %s", "fix/list"]),
        "From The Shell: Fixed it\n\nA\tlink\nM\tlist\nR100\told\tnew\nA\trun\n"
    );
    assert_eq!(site.git(&["show", "fix/list:list"]), numbered(20).replace("line 2\n", "theirs\n"));
    assert_eq!(site.sh("git ls-tree fix/list link run | cut -c1-6"), "120000\n100755\n");
    assert_eq!(site.git(&["rev-parse", "fix/list^"]), site.git(&["rev-parse", "main"]));
    assert_has(site.git(&["cat-file", "commit", "fix/list"]), "gpgsig");
    site.git(&["fsck", "--strict"]);
    assert_has(&site.review(&["undo", "a1"]).exits(1).stderr, "git branch -D fix/list");
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), "on the new branch fix/list, and not in your files.");
    assert_lacks(heard(&mock), "changes are in your files");
}

#[test]
fn a_refusal_leaves_the_result_held_and_the_rest_can_go_alone() {
    let mock = obedient(vec![isolated(
        "echo theirs >> draft; echo 1 > one; echo k > key; git add -f key",
    )]);
    let site = Site::new(&mock);
    site.write(".gitignore", "key\n").commit().write("draft", "mine\n").git(&["branch", "taken"]);
    site.run(&[ALWAYS, GO]).exits(3);
    for name in ["", "a b", "-x", "a..b", "HEAD", "x@{1}"] {
        site.refuses_branch(name, "cannot name a branch");
    }
    site.refuses_branch("main", "you are on main");
    site.refuses_branch("new", "git ignores key");
    site.write(".gitignore", "");
    site.refuses_branch("new", "its changes to draft do not fit the last commit");
    let accept =
        |name| site.review(&["accept", "a1", "--only=one", "--message=Add one", "--branch", name]);
    assert_has(&accept("taken").exits(1).stderr, "exists already");
    assert_has(&accept("taken/below").exits(1).stderr, "cannot make the branch");
    site.sh("git checkout -qb elsewhere; git commit -q --allow-empty -m Elsewhere");
    accept("new").exits(0);
    assert_eq!(site.git(&["log", "--name-only", "--format=%s", "main..new"]), "Add one\n\none\n");
}

#[test]
fn the_commit_has_the_line_ends_and_filters_that_git_would_give_it() {
    let mock = obedient(vec![isolated(r"printf 'b\r\n' >> sub/a.txt; echo quiet > sub/new.loud")]);
    let site = Site::new(&mock);
    site.sh("git config core.autocrlf true; git config filter.loud.clean 'tr a-z A-Z'");
    site.write(".gitattributes", "*.loud filter=loud\n").write("sub/a.txt", "a\r\n").commit();
    site.run(&[ALWAYS, GO]).exits(3);
    site.review(&["accept", "a1", "--branch=new"]).exits(0);
    assert_eq!(site.git(&["show", "new:sub/a.txt", "new:sub/new.loud"]), "a\nb\nQUIET\n");
}

#[test]
fn edits_in_place_stay_and_a_first_commit_has_no_parent() {
    let mock = obedient(vec![writer("echo 1 > one")]);
    let site = Site::new(&mock);
    site.sh("rm -rf .git; git init -q -b main");
    site.run(&[ALWAYS, BYPASS, GO]).exits(3);
    site.refuses_branch("main", "you are on main");
    assert_has(
        &site.review(&["accept", "a1", "--branch=new"]).exits(0).stdout,
        "still in your files",
    );
    assert_eq!(site.git(&["log", "--name-only", "--format=%s", "new"]), "Fixed it\n\none\n");
    assert_eq!(site.git(&["status", "--porcelain"]), "?? README.md\n?? one\n");
}
