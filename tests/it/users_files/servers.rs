//! Against servers on the protocol's official Python SDK, which `.ci/run` installs.

use super::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/users_files/sdk_server.py");
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/mcp-python/bin/python");
const ALLOWED: &str = "--allow=mcp__lab";

/// Declares it as `lab`. Over HTTP it runs for as long as the result is kept.
fn serve(site: &Site, options: &str) -> Option<Option<Running>> {
    if !std::path::Path::new(PYTHON).exists() {
        skip(PYTHON);
        return None;
    }
    let arguments: Vec<_> = [SCRIPT].into_iter().chain(options.split(' ')).collect();
    let running = options
        .starts_with("http")
        .then(|| Running::start(site.program(PYTHON).args(&arguments), ""));
    let server = match &running {
        Some(it) => {
            json!({"url": wait_for("its address", || it.so_far().stdout.lines().next().map(String::from))})
        }
        None => json!({"command": PYTHON, "args": arguments}),
    };
    site.write("../data/mcp.json", json!({"lab": server}).to_string());
    Some(running)
}

#[test]
fn tools_resources_prompts_and_instructions_work_in_both_eras() {
    for options in ["stdio", "stdio modern", "http", "http modern"] {
        let mock = Mock::calling([("mcp__lab__count", json!({})), ("mcp__lab__flood", json!({}))]);
        let site = Site::new(&mock);
        let Some(_server) = serve(&site, options) else { return };
        let run = site.run(&[ALLOWED, "/mcp__lab__greet Ann busy with @lab:notes://today"]);
        let [counted, flooded] = run.exits(0).results("main");
        assert_eq!(counted, "Counted.\n{\"okapis\":3,\"elks\":0}", "{options}");
        assert!(flooded.ends_with("the tail") && flooded.contains("`grep` or `read`"), "{options}");
        let first = &mock.requests()[0];
        assert_eq!(marks(&first.raw), ["server-instructions", "resource"]);
        assert_has(first.text(), "Greet Ann, who is busy with");
        assert_has(format!("{:?}", site.run(&["/mcp__lab__greet"])), "needs its `name`");
    }
}

#[test]
fn three_hundred_tools_add_under_4_kb_and_are_found_and_judged_by_name() {
    let call = |number| {
        (
            "mcp_call",
            json!({"name": format!("mcp__lab__look_up_record_{number}"), "arguments": "{\"text\": \"hi\"}"}),
        )
    };
    let mock =
        Mock::calling([("mcp_search", json!({"query": "look_up_record_299"})), call(299), call(7)]);
    let site = Site::new(&mock);
    site.run(&["Go"]).exits(0);
    let Some(_server) = serve(&site, "stdio many") else { return };
    let run = site.run(&[ALLOWED, "--deny=mcp__lab__look_up_record_7", "Go"]);
    let [found, called, denied] = run.results("main");
    assert!(
        found.contains("\"text\"") && called == "echo hi" && denied.contains("denies this"),
        "{run:?}"
    );
    assert!(mock.requests()[2].raw.len() - mock.requests()[0].raw.len() < 4000);
}

#[test]
fn a_sign_in_is_kept_like_a_key_refreshed_and_forgotten() {
    let mock = Mock::calling([
        ("mcp__lab__count", json!({})),
        ("bash", json!({"command": "cat ../data/mcp-tokens/*", "read_only": true})),
    ]);
    let mut site = Site::new(&mock);
    let Some(Some(server)) = serve(&site, "http oauth") else { return };
    assert_has(notices(&site.run(&["Go"])), "outrider mcp login lab");
    site.write("../browser.py", "import sys, urllib.request as web; web.urlopen(sys.argv[1])");
    site.env.insert("BROWSER".into(), format!("python3 {}/browser.py", site.root.display()));
    site.outrider(&["mcp", "login", "lab"]).exits(0);
    assert_has(site.outrider(&["mcp", "list"]).stdout, "signed in");
    assert_has(site.sh("ls -l ../data/mcp-tokens/*.json"), "-rw-------");
    wait_until("a refresh", || {
        let run = site.run(&[ALLOWED, "Go"]);
        assert!(run.stdout.contains("okapis") && !run.stdout.contains("zebra"), "{run:?}");
        server.so_far().stdout.matches("RefreshToken").count() > 1
    });
    site.outrider(&["mcp", "logout", "lab"]).exits(0);
    assert_has(notices(&site.run(&["Go"])), "outrider mcp login lab");
}
