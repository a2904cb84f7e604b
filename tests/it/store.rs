//! The stored session: its privacy, its format, and what happens when it cannot be used.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use crate::support::*;

fn only_entry(folder: &Path) -> PathBuf {
    let mut folders =
        folder.read_dir().unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir());
    folders.next().unwrap()
}

fn session_folder(site: &Site) -> PathBuf {
    only_entry(&only_entry(&site.data.join("projects")).join("sessions"))
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn answered() -> (Mock, Site) {
    let mock = Mock::replying([Reply::text("Hi")]);
    let site = Site::new(&mock);
    site.run(&["Go"]).exits(0);
    (mock, site)
}

#[test]
fn only_its_owner_can_read_a_session_and_it_holds_no_key() {
    let gate = Gate::new();
    let mock = Mock::replying([Reply::text("Hi").hold(&gate)]);
    let mut site = Site::new(&mock);
    site.env.insert("MOCK_KEY".into(), "sk-planted".into());
    let running = site.config("[providers.mock]\napi_key_env = \"MOCK_KEY\"").start(&["Go"]);
    gate.wait_for(1);
    let folder = session_folder(&site);
    assert_eq!(
        [mode(&folder), mode(&folder.join("session.db")), mode(&folder.join("socket"))],
        [0o700, 0o600, 0o600]
    );
    gate.open();
    running.finish().exits(0);
    assert_has(&mock.requests()[0].headers["authorization"], "sk-planted");
    for file in folder.read_dir().unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_file()) {
        assert_lacks(String::from_utf8_lossy(&std::fs::read(file).unwrap()), "sk-planted");
    }
}

#[test]
fn a_newer_or_damaged_store_is_refused_and_left_untouched() {
    let (_mock, site) = answered();
    let path = session_folder(&site).join("session.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let newer = std::fs::read(&path).unwrap();
    let damaged = [b"not a database".as_slice(), &newer[14..]].concat();
    for (bytes, cause) in [(newer, "from a newer Outrider"), (damaged, "is damaged")] {
        std::fs::write(&path, &bytes).unwrap();
        assert_has(&site.run(&["-c", "More"]).exits(2).stderr, cause);
        assert!(std::fs::read(&path).unwrap() == bytes);
    }
    assert_eq!(site.run(&["A new session"]).answer(), "Hi");
}

#[test]
fn when_the_store_cannot_grow_work_stops_and_later_carries_on() {
    let mock = Mock::new(|r| match r.step() {
        step @ 0..30 => {
            Reply::text("x".repeat(30_000)).and_call("read", json!({"path": format!("{step}")}))
        }
        _ => Reply::text("Done."),
    });
    let site = Site::new(&mock);
    let mut command = site.program(BINARY);
    // SAFETY: both calls are async-signal-safe, and the limit outlives its call.
    unsafe {
        command.args(["run", "--json", "Go"]).pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(
                libc::RLIMIT_FSIZE,
                &libc::rlimit { rlim_cur: 400_000, rlim_max: 400_000 },
            );
            Ok(())
        })
    };
    let stopped = Running::start(&mut command, "").finish();
    assert_has(&stopped.exits(1).stderr, "free space");
    let shown = stopped.all("tool_result").len();
    assert!((1..30).contains(&shown) && mock.requests().len() <= shown + 2);
    assert_eq!(site.run(&["-c"]).exits(0).all("tool_result").len(), 30 - shown);
}

#[test]
fn a_client_of_another_version_gets_a_clear_message() {
    let (_mock, site) = answered();
    let folder = session_folder(&site);
    std::os::unix::fs::symlink(&folder, site.root.join("s")).unwrap();
    let engine = std::os::unix::net::UnixListener::bind(site.root.join("s/socket")).unwrap();
    let running = site.start(&["-c"]);
    let (mut stream, mut greeting) = (engine.accept().unwrap().0, String::new());
    stream.write_all(b"outrider 99.0.0\n").unwrap();
    BufReader::new(&stream).read_line(&mut greeting).unwrap();
    assert_eq!(greeting, format!("outrider {}\n", env!("CARGO_PKG_VERSION")));
    assert_has(&running.finish().exits(2).stderr, "being run by Outrider 99.0.0");
}

#[test]
fn a_data_folder_too_long_for_a_socket_address_still_works() {
    let gate = Gate::new();
    let mock = Mock::replying([Reply::text("Hi").hold(&gate)]);
    let mut site = Site::new(&mock);
    let long = site.root.join("long".repeat(40));
    std::fs::rename(&site.data, &long).unwrap();
    site.env.insert("OUTRIDER_HOME".into(), long.display().to_string());
    let running = site.start(&["Go"]);
    gate.wait_for(1);
    assert_has(&site.outrider(&["stop"]).stdout, "Stopped");
    running.finish().exits(1);
}

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

/// What the session in the fixture was, and still is, answered with.
fn fixture_model(r: &Request) -> Reply {
    let read = || Reply::reasoning("Look first.").and_call("read", json!({"path": "README.md"}));
    let is_subagent = r.system.contains("You are a subagent");
    match r.step() {
        _ if r.system.contains("You summarise") => Reply::text("A summary."),
        _ if r.news().contains("Carry on now") => Reply::text(r.text()),
        _ if r.news().contains("no longer the parent") => {
            Reply::text("FORK FINDING at README.md:99")
        }
        0 if is_subagent && r.opens_with("Write job") => {
            Reply::call("write", json!({"path": "new.txt", "content": "é\n"}))
        }
        0 if is_subagent => Reply::call("bash", json!({"command": "echo hi"})),
        _ if is_subagent => Reply::digest("Did the job."),
        0 if r.opens_with("compacted") => {
            Reply::call("task", json!({"prompt": "Fork job", "execution_mode": "fork_context"}))
        }
        0 => read()
            .and_call("memory_store", json!({"text": "A lasting fact."}))
            .and_call("read", json!({"path": "a.png"})),
        _ => Reply::call("task", json!({"prompt": "Write job", "isolation": "worktree"}))
            .and_task("explore", "Shell job")
            .usage(19_000, 0, 9),
    }
}

/// A released format's fixture is never written again: a new format gets a folder of its own.
#[test]
#[ignore = "writes the fixture"]
fn write_the_fixture() {
    let mock = Mock::speaking(Dialect::Anthropic, fixture_model);
    let site = Site::new(&mock);
    site.config("[providers.mock.models.m]\ncontext = 20000").write("a.png", b"\x89PNG");
    site.write(
        "p.toml",
        "[[step]]\nid = 'a'\nprompt = 'Write job {item}'\nfor_each = ['x']\ngate = 'true'",
    );
    site.run(&["--permission-mode", "acceptEdits", "--pipeline", "p.toml", "input"]).exits(0);
    site.outrider(&["review", "undo", "a2"]).exits(0);
    site.run(&["-c", "--review", "always", "Begin"]).exits(3);
    site.outrider(&["review", "send-back", "a3", "Once more"]).exits(0);
    site.outrider(&["review", "reject", "a4", "No"]).exits(0);
    site.run(&["-c"]).exits(3);
    site.outrider(&["review", "accept", "a3"]).exits(0);
    site.run(&["-c"]).exits(3);
    let folder = session_folder(&site);
    std::fs::create_dir_all(FIXTURE).unwrap();
    std::fs::write(
        format!("{FIXTURE}/export.json"),
        site.outrider(&["export", "--format", "json"]).stdout.clone(),
    )
    .unwrap();
    for from in [folder.join("session.db"), folder.join("../../memory.db")] {
        rusqlite::Connection::open(&from).unwrap().execute_batch("VACUUM").unwrap();
        std::fs::copy(&from, Path::new(FIXTURE).join(from.file_name().unwrap())).unwrap();
    }
}

/// That the site's session still has all the events of a fixture's export, in their order.
pub fn assert_keeps_events(site: &Site, fixture: &str) {
    let parse = |text: &str| {
        serde_json::from_str::<Value>(text).unwrap()["events"].as_array().unwrap().clone()
    };
    let then = parse(&std::fs::read_to_string(format!("{fixture}/export.json")).unwrap());
    let mut now =
        parse(&site.outrider(&["export", "--format", "json"]).exits(0).stdout).into_iter();
    for event in &then {
        // A later release may add events and fields.
        let is_same = |other: Value| {
            event.as_object().unwrap().iter().all(|(key, value)| other[key] == *value)
        };
        assert!(now.any(is_same), "lost: {event}");
    }
}

#[test]
fn a_store_of_format_1_opens_whole_and_carries_on() {
    let mock = Mock::speaking(Dialect::Anthropic, fixture_model);
    let site = Site::new(&mock);
    site.run(&["Carry on now"]).exits(0);
    let folder = session_folder(&site);
    std::fs::copy(format!("{FIXTURE}/session.db"), folder.join("session.db")).unwrap();
    std::fs::copy(format!("{FIXTURE}/memory.db"), folder.join("../../memory.db")).unwrap();

    assert_keeps_events(&site, FIXTURE);
    assert_has(&site.outrider(&["memory"]).stdout, "A lasting fact.");
    assert_has(&site.outrider(&["review"]).stdout, "FORK FINDING");
    site.outrider(&["review", "accept", "a5"]).exits(0);
    let run = site.run(&["-c", "Carry on now"]);
    assert!(["A summary.", "FORK FINDING"].iter().all(|kept| run.answer().contains(kept)));
}
