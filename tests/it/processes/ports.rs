//! Which commands reach which servers.

use super::*;

/// Starts a server, waits for it, and asks it for its page.
fn serve_and_ask(request: &Request, port: u16, page: &str) -> Reply {
    match request.step() {
        0 => Reply::new().start(&format!("python3 serve.py {port} {page}")),
        1 => Reply::new().until(&started(request), "ready"),
        2 => Reply::new().bash(&curl(port)),
        _ => Reply::digest("Done."),
    }
}

fn started(request: &Request) -> String {
    format!("p{}", number_after("Started p", &request.text()).unwrap())
}

#[test]
fn two_writers_serve_on_one_port_and_each_reaches_its_own() {
    let (machines, port) = held_port();
    for sandbox in sandboxes() {
        for mode in ["--permission-mode=default", BYPASS] {
            let (both_serve, both_asked) = (Gate::opening_at(2), Gate::opening_at(2));
            let mock = Mock::new(move |r| {
                let page = if r.opens_with("First") { "one" } else { "two" };
                match (r.opens_with("Begin"), r.step()) {
                    (true, 0) => Reply::task("general", "First").and_task("general", "Second"),
                    (true, _) => Reply::text("Done."),
                    (_, 2) => serve_and_ask(r, port, page).hold(&both_serve),
                    (_, 3) => serve_and_ask(r, port, page).hold(&both_asked),
                    _ => serve_and_ask(r, port, page),
                }
            });
            let run = site_under(sandbox, &mock).run(&[mode, "Begin"]);
            let [[_, ready, one], [_, _, two]] = ["a1", "a2"].map(|agent| run.results(agent));
            assert_eq!([one, two], ["one", "two"], "{sandbox} {mode}");
            assert_has(ready, &format!("is running, and listens on port {port}.]"));
        }
    }
    assert!(machines.accept().is_err());
}

#[test]
fn a_reading_command_reaches_the_approved_server_and_nothing_else() {
    let (other, other_port) = held_port();
    let mock = Mock::new(move |r| match r.step() {
        0 => Reply::new().start("python3 serve.py 0 hello").until("p1", r"ready on \d+\n"),
        1 => {
            let port = number_after("ready on ", r.results()[1]).unwrap();
            Reply::new().bash(&curl(port)).bash(&curl(other_port)).stop("p1").bash(&curl(port))
        }
        _ => Reply::text("Done."),
    });
    for sandbox in sandboxes() {
        let run = site_under(sandbox, &mock).run(&["--allow=Bash(python3 serve.py:*)", "Work"]);
        let [_, _, own, others, _, stopped] = run.results("main");
        assert_eq!(own, "hello", "{sandbox}");
        [others, stopped].iter().for_each(|refused| assert_has(refused, "Exit code 7."));
    }
    assert!(other.accept().is_err());
}

#[test]
fn a_port_that_opens_while_a_command_runs_is_reached_too() {
    let server = "until test -e \"$(find \"$OUTRIDER_HOME\" -name asking)\"; do sleep 0.05; done; \
                  python3 serve.py 0 late > said";
    let client = "touch $TMPDIR/asking; until grep -qs ready said && \
                  curl -s localhost:$(cut -d' ' -f3 said); do sleep 0.05; done";
    let mock = steps([Reply::new()
        .start("sh late.sh")
        .and_call("bash", json!({"command": client, "read_only": true, "timeout_seconds": 50}))]);
    let run = site(&mock).write("late.sh", server).run(&["--allow=Bash(sh late.sh)", "Work"]);
    assert_eq!(run.results::<2>("main")[1], "late");
}

#[test]
fn a_command_on_the_users_network_reaches_a_sandboxed_server_or_is_warned() {
    let (_held, taken) = held_port();
    let mock = Mock::new(move |r| match r.step() {
        0 => Reply::new().start("python3 serve.py 0 inside").until("p1", r"ready on \d+\n"),
        1 => {
            let port = number_after("ready on ", r.results()[1]).unwrap();
            Reply::call("bash", json!({"command": curl(port), "escalate": true}))
                .start(&format!("python3 serve.py {taken} inside"))
                .until("p2", "ready")
                .and_call("bash", json!({"command": "true", "escalate": true}))
        }
        _ => Reply::digest("Done."),
    });
    let run = site(&mock).run(&["--agent=task", BYPASS, "Work"]);
    let [_, _, reached, _, _, warned] = run.results("a1");
    assert_eq!(reached, "inside");
    assert_has(warned, &format!("where port {taken} is not that of p2."));
}

#[test]
fn without_namespaces_the_start_says_what_a_server_needs() {
    let mock = steps([Reply::new().start(SLEEPER)]);
    let run = site_under("landlock-restricted", &mock).run(&["--agent=task", "Work"]);
    assert_has(
        run.results::<1>("a1")[0],
        "Here it cannot open a port or use the network; `escalate`",
    );
}

#[test]
fn a_process_keeps_writing_in_an_overlay_that_later_commands_mount_too() {
    let rewrite = "echo begun; until test -e $TMPDIR/go; do sleep 0.05; done; echo more >> README.md && echo written";
    let mock = steps([Reply::new()
        .start(rewrite)
        .until("p1", "begun")
        .bash("touch $TMPDIR/go")
        .await_end("p1")
        .bash("cat README.md")]);
    for sandbox in sandboxes() {
        let site = site_under(sandbox, &mock);
        let run = site.run(&["--agent=task", "Work"]);
        let [.., ended, read] = run.results::<5>("a1");
        assert!(ended.starts_with("written\n"), "{sandbox}: {ended}");
        assert_eq!([read, &site.read("README.md")], ["# Project\nmore", "# Project\n"]);
    }
}
