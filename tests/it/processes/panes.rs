//! Processes in the workspace.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;

/// What a server of this test says at a port of this machine, if it is there.
fn page_at(port: u16) -> Option<String> {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut answer).ok()?;
    Some(answer.split_once("\r\n\r\n")?.1.to_owned())
}

fn port_on(screen: &Screen, before: &str) -> u16 {
    let mut port = None;
    screen.wait_until(before, |text| {
        port = number_after(before, text);
        port.is_some()
    });
    port.unwrap()
}

#[test]
fn the_users_server_has_a_pane_and_agents_in_the_checkout_read_and_reach_it() {
    let mock = Mock::new(|r| {
        let port = number_after("Ask ", &r.text()).unwrap();
        match (r.has_tool("task"), r.step()) {
            (true, 0) => Reply::new().until("p1", "ready").bash(&curl(port)).stop("p1"),
            (true, 1) => Reply::task("explore", &format!("Ask {port} here"))
                .and_task("tdd-guide", &format!("Ask {port} apart")),
            (false, 0) => Reply::new().until("p1", "ready").bash(&curl(port)),
            _ => Reply::digest("Asked."),
        }
    });
    let site = site(&mock);
    let screen = site.screen(&["--review=never"]);
    screen.send("!python3 serve.py 0 mine &").wait_for_all(&[
        "p1 ! python3 serve.py 0 mine",
        "▶ running",
        "│ ready on",
    ]);
    let port = port_on(&screen, "http://localhost:");
    screen.wait_for("1 process").send(&format!("Ask {port}"));
    let second = |opening: &str| mock.wait_for(|r| r.opens_with(opening) && r.step() == 1);

    let parent = mock.wait_for(|r| r.has_tool("task") && r.step() == 1);
    assert_has(parent.text(), "The user started `python3 serve.py 0 mine` as p1.");
    assert_eq!(parent.results()[1..], ["mine", "p1 is the user's own, so only they can stop it."]);
    let (here, apart) = (second(&format!("{port} here")), second(&format!("{port} apart")));
    assert_has(here.text(), "p1 (the user's `python3 serve.py 0 mine`) is running");
    assert_has(here.results()[0], "ready on");
    assert_eq!(here.results()[1], "mine");
    assert_has(apart.results()[0], "p1 is not one of your processes");
    assert_has(apart.results()[1], "Exit code 7.");
}

#[test]
fn a_pane_scrolls_copies_stops_and_is_dismissed() {
    let mock = steps([Reply::text("Heard.")]);
    let site = site(&mock);
    let screen = site.screen(&[]);
    let command = format!(r"!seq 1001 1100; printf '\033]0;title\007\033[2Jlast\n'; {SLEEPER} &");
    screen.send(&command).wait_for_all(&["│ 1100 ", "│ last "]).press("tab").wait_for("x stop");
    screen.press("g").wait_for_all(&["┃ 1001 ", "↓ more (G)"]).press("G").wait_for("┃ last ");
    screen.press("y").wait_for("Copied 101 lines.");
    assert!(screen.requests().clipboard.ends_with("\n1100\nlast"));
    assert_ne!(screen.requests().title, "title");
    screen.press("enter").wait_gone("╭ main").press("esc").wait_for("╭ main");
    screen.press("o").wait_for("There is no port to open");

    site.wait_for_sleepers(1);
    screen.press("x").wait_for("⊘ stopped");
    site.wait_for_sleepers(0);
    screen.press("d").wait_gone("⊘ stopped").send("/stop p1").wait_for("p1 has already ended");
    screen.press("ctrl+u").send("What now?").wait_for("Heard.");
    assert_has(mock.requests()[0].text(), "was stopped by the user.");
}

#[test]
fn a_held_result_can_be_tried_until_its_verdict() {
    let (_machines, port) = held_port();
    let mock = Mock::new(move |r| match r.step() {
        0 | 2 => {
            Reply::call("write", json!({"path": "page", "content": format!("draft {}", r.step())}))
                .start(&format!("python3 serve.py {port}"))
                .until(if r.step() == 0 { "p1" } else { "p2" }, "ready")
        }
        _ => Reply::digest("Wrote the page."),
    });
    let site = site(&mock);
    let screen = site.screen(&[]);
    screen.send("/bg general Write the page");
    screen.wait_for_all(&["● to review", &format!("port {port}, in its sandbox")]).send("/open");
    let first = port_on(&screen, &format!("{port} → http://localhost:"));
    assert_eq!(page_at(first).as_deref(), Some("draft 0"));
    screen.wait_for("(copied)");
    assert_eq!(screen.requests().clipboard, format!("http://localhost:{first}"));

    screen.send("/send-back a1 Again").wait_for("⊘ ended with a1");
    assert_has(mock.wait_for(|r| r.step() == 2).news(), "ended with its agent's run.");
    mock.wait_for(|r| r.step() == 3);
    screen
        .wait_for_all(&["● to review", "in its sandbox"])
        .send("/review a1")
        .wait_for("O try it")
        .press("O");
    let second = port_on(&screen, "of p2 is at http://localhost:");
    assert_eq!(page_at(second).as_deref(), Some("draft 2"));
    screen.press("a").wait_for("✓ accepted").wait_gone("▶ running");
    wait_until("its server to end", || site.processes().len() == 2);
    assert_eq!(site.read("page"), "draft 2");
}

#[test]
fn the_parents_process_outlasts_an_interrupt_and_its_exit_wakes_the_parent() {
    let build = "until test -e go; do sleep 0.05; done; echo built";
    let mock = steps([
        Reply::new().start(build).await_end("p1"),
        Reply::text("I will wait."),
        Reply::text("It is built."),
    ]);
    let site = site(&mock);
    let screen = site.screen(&[BYPASS, "Build"]);
    screen.wait_for_all(&["▶ running", "started p1"]).press("esc").wait_for("⊘ cancelled");
    screen.send("Go on").wait_for("I will wait.");
    site.write("go", "");
    screen.wait_for_all(&["It is built.", "✓ exit 0"]);
    assert_has(mock.requests()[2].news(), "exited with code 0. Its last lines:\nbuilt");
}

#[test]
fn leaving_ends_the_processes_and_says_so() {
    let mock = steps([]);
    let site = site(&mock);
    let screen = Screen::start(&site, BINARY, &[], (60, 20));
    screen.wait_for("to main").send(&format!("!echo one; {SLEEPER} &")).wait_for("1 process");
    screen.send(&format!("!{SLEEPER} &")).wait_for("2 processes");
    screen.press("tab").wait_for_all(&["p1 ! echo one", "┃ one "]).press("esc");
    site.wait_for_sleepers(2);
    screen.send("/stop").wait_for("/stop: which?").send("p2");
    site.wait_for_sleepers(1);
    screen.send("/quit");
    assert_eq!(screen.finish(), 0);
    assert_has(screen.text(), "p1 (echo one; sleep 602) ends with the session.");
    site.wait_for_sleepers(0);
}
