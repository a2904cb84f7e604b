//! Package managers work in a worktree, and the user's caches are never written.

#![cfg(target_os = "linux")]

use crate::support::*;

const MECHANISMS: [&str; 3] = ["bubblewrap", "landlock", "landlock-basic"];

/// A writer in a worktree runs the first command with the network, and the second without.
fn installing(online: &'static str, offline: &'static str) -> Mock {
    Mock::new(move |request| match request.step() {
        0 if request.opens_with("Job") => {
            Reply::call("bash", json!({"command": online, "escalate": true}))
        }
        1 if request.opens_with("Job") => Reply::call("bash", json!({"command": offline})),
        0 => Reply::call("task", json!({"prompt": "Job", "isolation": "worktree"})),
        _ => Reply::digest("Done."),
    })
}

/// The two commands' outputs under each mechanism.
fn outputs(mock: &Mock, rule: &str, prepare: impl Fn(&Site)) -> Vec<(&'static str, [String; 2])> {
    let under = |mechanism: &'static str| {
        let mut site = Site::new(mock);
        site.env.insert("OUTRIDER_SANDBOX".into(), mechanism.into());
        prepare(&site);
        let home = || sh(&site, "find ~ -printf '%p %s %T@\\n' | sort");
        let before = home();
        let run = site.run(&["--allow", rule, "Begin"]);
        assert_eq!(home(), before, "{mechanism}");
        (mechanism, run.results("a1").map(str::to_owned))
    };
    MECHANISMS.into_iter().filter(is_available).map(under).collect()
}

fn sh(site: &Site, script: &str) -> String {
    let output = site.program("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[test]
fn npm_installs_a_package() {
    if !is_installed("npm") {
        return;
    }
    let mock =
        installing("npm install --offline ./greet-1.0.0.tgz", "node -p 'require(\"greet\")'");
    let prepare = |site: &Site| {
        site.write("../package/package.json", r#"{"name": "greet", "version": "1.0.0"}"#);
        site.write("../package/index.js", "module.exports = 'hello'");
        site.write("package.json", "{}").write(".gitignore", "node_modules");
        sh(site, "tar -czf greet-1.0.0.tgz -C .. package; mkdir ~/.npm");
    };
    for (mechanism, [installed, used]) in outputs(&mock, "Bash(npm install:*)", prepare) {
        assert_eq!(used, "hello", "{mechanism}: {installed}");
    }
}

#[test]
fn what_is_fetched_into_a_store_stays_for_later_commands_beside_the_users_own() {
    let mock = installing(
        "sh fetch.sh",
        "cd ${CARGO_HOME:-~/.cargo}; cat git/new config.toml ${GOPATH:-~/go}/pkg/mod/new; \
         cat registry/old credentials.toml 2>/dev/null; true",
    );
    let prepare = |site: &Site| {
        for (file, text) in [
            (".cargo/registry/old", "old"),
            (".cargo/config.toml", "settings "),
            (".cargo/credentials.toml", "PLANTED"),
            ("go/pkg/mod/old", "old"),
        ] {
            site.write(site.home.join(file), text);
        }
        let script = "cd ${CARGO_HOME:-~/.cargo}; cat credentials.toml; mkdir -p git; printf 'crate ' > git/new
            mod=${GOPATH:-~/go}/pkg/mod; mkdir -p $mod; printf 'module ' > $mod/new";
        site.write("fetch.sh", script);
    };
    for (mechanism, [fetched, used]) in outputs(&mock, "Bash(sh fetch.sh)", prepare) {
        assert_lacks(&fetched, "PLANTED");
        assert_lacks(&used, "PLANTED");
        // Whether `old` shows too depends on overlays, which a machine may lack.
        assert!(used.starts_with("crate settings module"), "{mechanism}: {fetched}\n{used}");
    }
}

#[test]
fn npm_keeps_the_users_registries_and_never_sees_a_token() {
    if !is_installed("npm") {
        return;
    }
    let mock = installing("sh ask.sh", "echo $YARN_CACHE_FOLDER");
    let prepare = |site: &Site| {
        let settings = "\u{feff}registry = http://127.0.0.1:9/all/\r\n@a:registry=http://127.0.0.1:9/a/\n\
            //127.0.0.1:9/:_authToken=PLANTED\n@b:registry=http://me:PLANTED@127.0.0.1:9/\n\
            @c:registry=http://127.0.0.1:9/PLANTED0123456789abcdef/c/\n";
        site.write(site.home.join(".npmrc"), settings);
        site.write(
            "ask.sh",
            "npm config get registry @a:registry; cat ~/.npmrc $npm_config_userconfig",
        );
    };
    for (_, [settings, yarn]) in outputs(&mock, "Bash(sh ask.sh)", prepare) {
        assert_has(
            &settings,
            "registry=http://127.0.0.1:9/all/\n@a:registry=http://127.0.0.1:9/a/",
        );
        assert_lacks(&settings, "PLANTED");
        assert_has(yarn, "yarn-cache-folder");
    }
}
