//! `/commit`.

use super::*;

const DRAFT: &str = "fix(notes): add two\n\nThey were missing.";

fn drafting() -> Mock {
    Mock::new(|r| match r.has_tool("task") {
        true => Reply::text("Heard."),
        false => Reply::text(format!("```\n{DRAFT}\n```")).usage(50_000, 0, 10),
    })
}

fn hook(site: &Site, name: &str, script: &str) {
    site.write(format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    site.sh(&format!("chmod +x .git/hooks/{name}"));
}

fn last_commit(site: &Site) -> String {
    site.git(&["show", "--name-status", "--no-renames", "--format=%an: %B"])
}

fn status(site: &Site) -> String {
    site.git(&["status", "--porcelain"])
}

#[test]
fn the_picked_files_are_committed_with_a_draft_that_the_user_has_edited() {
    let mock = drafting();
    let site = Site::new(&mock);
    site.config("[permissions]\ndeny = ['Read(./closed)']");
    site.sh("git commit -q --allow-empty -m 'chore(repo): set the style'; rm README.md");
    site.write("a *", "first note\n").write("a b", "left out\n").write(".env", "KEY=hidden\n");
    site.write("closed", "not for agents\n");
    let screen = site.screen(&[]);
    screen.send("/commit").wait_for_all(&["Commit on main", "4 of 5 files", "may hold secrets"]);
    screen.press("j j j d").wait_for("left out").press("esc space enter");
    screen.wait_for("They were missing.").write(" Truly.").press("enter");
    screen.wait_for("Committed 3 files as");
    assert_eq!(
        last_commit(&site),
        format!("Test: {DRAFT} Truly.\n\n\nD\tREADME.md\nA\ta *\nA\tclosed\n")
    );
    assert_eq!(status(&site), "?? .env\n?? \"a b\"\n");

    let read = mock.requests()[0].text();
    ["chore(repo): set the style", "+first note", "closed (new"]
        .iter()
        .for_each(|it| assert_has(&read, it));
    ["left out", "hidden", "not for agents"].iter().for_each(|it| assert_lacks(&read, it));
    assert_lacks(screen.text(), "context 50k");
    screen.send("Go on").wait_for("Heard.");
    assert_has(news(&mock, 2), "on main: fix(notes): add two");
    assert_lacks(mock.requests()[1].text(), "first note");
}

#[test]
fn what_else_is_staged_stays_staged_and_a_staged_part_can_go_alone() {
    let mock = drafting();
    let site = Site::new(&mock);
    site.write("part", "1\n").write("secret", "s\n").commit();
    site.sh("echo 2 >> part; echo k > kept; echo secret > .gitignore; git add -A; git rm -q --cached secret");
    site.sh("echo 3 >> part; echo more >> kept; echo u > unstaged");
    let screen = site.screen(&[]);
    screen.send("/commit Take a part").wait_for_all(&["4 of 5 files", "only its staged part"]);
    screen.press("j space space enter enter").wait_for("Committed 3 files");
    assert_eq!(last_commit(&site), "Test: Take a part\n\n\nA\t.gitignore\nM\tpart\nD\tsecret\n");
    assert_eq!(status(&site), "AM kept\n M part\n?? unstaged\n");
    assert_eq!(site.git(&["show", "HEAD:part", ":kept"]), "1\n2\nk\n");
    assert!(mock.requests().is_empty());
}

#[test]
fn a_failing_hook_shows_its_output_and_loses_nothing() {
    let mock = drafting();
    let site = Site::new(&mock);
    let mend = r"printf 'mended\033]0;EVIL\007 it\n'; echo tidy > note; exit 1";
    hook(&site, "pre-commit", &format!("git show :note | grep -q tidy || {{ {mend}; }}"));
    hook(&site, "commit-msg", "echo 'Change-Id: 7' >> \"$1\"");
    hook(&site, "post-commit", "(while [ -d \"$HOME\" ]; do sleep 0.2; done) &");
    site.write("note", "messy\n");
    let index = std::fs::read(site.project.join(".git/index")).unwrap();
    let screen = site.screen(&[]);
    screen.send("/commit").press("enter").wait_for("They were missing.").press("enter");
    screen.wait_for_all(&["Not committed", "mended it", "git exited with 1", "They were missing."]);
    assert_eq!(std::fs::read(site.project.join(".git/index")).unwrap(), index);
    assert_lacks(screen.raw(), "\x1b]0;EVIL");
    screen.press("esc esc").wait_for("to main").send("/commit").wait_for("They were missing.");
    screen.press("enter enter").wait_for("Committed 1 file");
    assert_has(last_commit(&site), "They were missing.\nChange-Id: 7");
    assert_eq!((status(&site), site.git(&["show", "HEAD:note"])), (String::new(), "tidy\n".into()));
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn a_hook_can_ask_at_the_terminal_and_be_interrupted() {
    let mock = drafting();
    let site = Site::new(&mock);
    let ask = "echo >> .git/asked; echo \"Question $(grep -c '' .git/asked)?\"";
    hook(&site, "pre-commit", &format!("{ask}; read answer < /dev/tty; [ $answer = yes ]"));
    let screen = site.write("note", "n\n").screen(&[]);
    screen.send("/commit Ask me").press("enter enter").wait_for("Question 1?").press("ctrl+c");
    screen.wait_for("git was interrupted").press("enter").wait_for("Question 2?").send("yes");
    screen.wait_for("Committed 1 file");
}

#[test]
fn the_first_commit_is_signed_and_needs_no_model() {
    let mock = Mock::replying([Reply::error(401, "invalid_api_key", "Bad key")]);
    let mut site = Site::new(&mock);
    site.env.insert("GIT_AUTHOR_NAME".into(), "From The Shell".into());
    site.sh("rm -rf .git");
    site.screen(&[]).send("/commit").wait_for("is not in a git repository");
    site.sh("git init -q -b trunk; git add README.md; echo x > other; git add other");
    site.sign_commits();
    let screen = site.screen(&[]);
    screen.send("/commit").press("j space enter").wait_for("write the message yourself");
    screen.press("enter").wait_for("Write a message.").send("Begin").wait_for("on trunk: Begin");
    assert_eq!(last_commit(&site), "From The Shell: Begin\n\n\nA\tREADME.md\n");
    assert_has(site.git(&["cat-file", "commit", "HEAD"]), "gpgsig");
    assert_eq!(status(&site), "A  other\n");
    site.commit();
    screen.send("/commit").wait_for("There is nothing to commit.");
}

#[test]
fn a_late_draft_does_not_replace_what_the_user_has_typed() {
    let gate = Gate::new();
    let mock = Mock::replying([Reply::text("Late").hold(&gate).usage(7000, 0, 0)]);
    let site = Site::new(&mock);
    let screen = site.write("note", "n\n").screen(&[]);
    screen.send("/commit").press("enter").wait_for("is drafting").write("Mine").wait_for("Mine");
    gate.open();
    screen.wait_for("7.0k").press("enter").wait_for("on main: Mine");
}

#[test]
fn a_merge_is_concluded_whole_and_only_without_markers() {
    let mock = drafting();
    let site = Site::new(&mock);
    site.sh("git checkout -qb side; echo side > README.md; echo s > side; git add -A; git commit -qm Side");
    site.sh(
        "git checkout -q main; echo main > README.md; git commit -qam Main; git merge side || true",
    );
    let screen = site.write("unrelated", "u\n").screen(&[]);
    screen.send("/commit").wait_for_all(&[
        "Commit the merge on main",
        "Merge branch 'side'",
        "2 of 3",
    ]);
    screen.press("j space").wait_for("part of the merge").press("enter enter");
    screen.wait_for("resolve the conflict markers in README.md");
    site.write("README.md", "both\n");
    screen.press("enter").wait_for("Committed 2 files");
    assert_eq!(site.git(&["log", "-1", "--format=%B"]).trim(), "Merge branch 'side'");
    assert_eq!(site.git(&["rev-parse", "HEAD^2"]), site.git(&["rev-parse", "side"]));
    assert_eq!(status(&site), "?? unrelated\n");
    assert!(mock.requests().is_empty() && !site.exists(".git/MERGE_HEAD"));

    site.sh("git checkout -q side; git rebase main^ || true");
    screen.send("/commit").wait_for("in the middle of a rebase");
}

fn writing(command: &'static str) -> Mock {
    Mock::new(move |r| match (r.opens_with("Do the job") && !r.opens_with("Result of"), r.step()) {
        (false, _) => Reply::text("Heard."),
        (true, 0) => Reply::call("bash", json!({"command": command})),
        (true, _) => Reply::digest("Wrote notes."),
    })
}

#[test]
fn the_ticked_part_of_a_review_is_accepted_onto_a_branch() {
    let mock = writing("echo 1 > one; echo 2 > two");
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send("/bg general Do the job").wait_for("1 to review").send("/review");
    screen.wait_for("Changes 2").press("space B").wait_for("onto a new branch").send("main");
    screen.wait_for("you are on main").press("B").wait_for("do-the-job").press("enter");
    screen.wait_for("on the new branch do-the-job");
    assert_eq!(
        site.git(&["show", "--name-only", "--format=%s", "do-the-job"]),
        "Wrote notes\n\ntwo\n"
    );
    assert_eq!(status(&site), "");
}

#[test]
fn an_accept_offers_to_install_what_only_the_worktree_has() {
    let mock = writing(r#"echo '{"dependencies": {"left-pad": "^1.3.0"}}' > package.json"#);
    let mut site = Site::new(&mock);
    site.write("package.json", "{}").commit();
    site.write(site.home.join("bin/npm"), "#!/bin/sh\necho \"npm was told to $*\"\n");
    site.sh("chmod +x ~/bin/npm");
    site.env.insert("PATH".into(), format!("{}/bin:{}", site.home.display(), site.env["PATH"]));
    let screen = site.screen(&[]);
    screen.send("/bg general Do the job").wait_for("1 to review").send("/review");
    screen.wait_for("needs left-pad").press("a").wait_for("Accepted a1").press("ctrl+o");
    screen.wait_for("only its worktree had").press("y").wait_for("npm was told to install");
    screen.wait_for("to main").send("Go on").wait_for("Heard.");
    assert_has(mock.requests().last().unwrap().text(), "The user ran `npm install`");
}
