//! Dependencies that only a worktree has.

use super::*;

/// Shell functions that leave behind what a package manager would.
const TOOLS: &str = r#"
module() { mkdir -p "$1/node_modules/$2"; echo "{\"version\": \"$3\"}" > "$1/node_modules/$2/package.json"; }
wheel() {
  d=.venv/lib/python3.13/site-packages/$1.dist-info
  mkdir -p $d; touch .venv/pyvenv.cfg; echo "$2/__init__.py,," > $d/RECORD
}
declares() { echo "{\"version\": \"2\", \"dependencies\": {$2}}" > "$1/package.json"; }
"#;

/// The commands that a held result is said to need, and the packages.
fn installs_after(before: &str, work: &str) -> (Mock, Site, String) {
    let mock = obedient(vec![isolated(&format!(". ./tools.sh; {work}"))]);
    let site = Site::new(&mock);
    site.write("tools.sh", TOOLS).write(".gitignore", "node_modules\n.venv\n");
    site.sh(&format!(". ./tools.sh; {before}"));
    site.commit().run(&[ALWAYS, GO]).exits(3);
    let held = site.held();
    let installs = held[0]["installs"].as_array().unwrap().iter();
    let installs =
        installs.map(|it| format!("{} {}", it["command"].as_str().unwrap(), it["packages"]));
    (mock, site, installs.collect::<Vec<_>>().join("; "))
}

#[test]
fn the_user_and_the_parent_are_told_what_to_install() {
    let work = r#"module . pad 1.0; module . inner 1.0; declares . '"pad": "^1.0"'; echo 'require("pad")' > a.js"#;
    let (mock, site, installs) = installs_after("declares .; module . old 1.0", work);
    assert_eq!(installs, r#"npm install ["pad"]"#);
    let advice = "needs pad, which an accept does not install: run `npm install`";
    assert_has(&site.review(&[]).stdout, advice);
    assert_has(&site.review(&["accept", "a1"]).exits(0).stdout, advice);
    site.run(&["-c"]).exits(0);
    assert_has(heard(&mock), advice);
    assert!(!site.exists("node_modules/pad"));
}

#[test]
fn nothing_is_said_of_what_was_left_out() {
    let (mock, site, _) = installs_after("declares .", r#"declares . '"pad": "1"'; echo 1 > one"#);
    assert_lacks(&site.review(&["accept", "a1", "--only=one"]).exits(0).stdout, "npm");
    site.run(&["-c"]).exits(0);
    assert_lacks(heard(&mock), "npm install");
}

#[test]
fn node_packages_get_their_own_managers_command() {
    #[rustfmt::skip]
    let cases = [
        ("mkdir -p 'my web/app'; touch 'my web/pnpm-lock.yaml'; declares 'my web/app'",
         r#"declares 'my web/app' '"@a/b": "1", "x; rm": "1"'"#, r#"cd 'my web' && pnpm install ["@a/b"]"#),
        ("declares .; touch yarn.lock", r#"module . pad 1; echo "import p from 'pad/x'" > a.ts"#, r#"yarn add pad ["pad"]"#),
        ("declares .; module . pad 1; touch package-lock.json", "module . pad 2; echo 2 > package-lock.json", r#"npm install ["pad"]"#),
        // The checkout has it already, and a tool that nothing imports is the subagent's own affair.
        ("declares .; module . pad 1", r#"declares . '"pad": "^1"'; module . tool 1; echo 'require("pad")' > a.js"#, ""),
        ("touch Gemfile.lock", "echo rake > Gemfile.lock", "bundle install []"),
    ];
    for (before, work, wanted) in cases {
        assert_eq!(installs_after(before, work).2, wanted, "{work}");
    }
}

#[test]
fn python_packages_get_their_own_managers_command() {
    const PIP: &str = ".venv/bin/python -m pip install";
    #[rustfmt::skip]
    let cases = [
        ("wheel old-1 old", "wheel PyYAML-6.0 yaml; wheel pytest-8 pytest; echo 'import yaml.x, old' > a.py", format!(r#"{PIP} pyyaml==6.0 ["pyyaml"]"#)),
        ("true", "wheel rich-13 rich; echo 'Rich>=13' > requirements.txt; echo 'import rich' > a.py", format!(r#"python3 -m venv .venv && {PIP} -r requirements.txt ["rich"]"#)),
        ("wheel old-1 old; touch uv.lock", r#"wheel rich-13 rich; echo 'dependencies = ["rich"]' > pyproject.toml"#, r#"uv sync ["rich"]"#.into()),
        ("wheel old-1 old", "wheel mine-1 mine; touch $d/direct_url.json; echo 'import mine' > a.py", String::new()),
    ];
    for (before, work, wanted) in cases {
        assert_eq!(installs_after(before, work).2, wanted, "{work}");
    }
}
