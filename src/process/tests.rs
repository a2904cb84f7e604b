use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use super::capture::Unshown;
use super::*;

async fn finish(run: Run) -> Outcome {
    run.run(&CancellationToken::new(), drop).await.unwrap()
}

#[cfg(target_os = "linux")]
fn is_alive(pid: &str) -> bool {
    // SAFETY: signal 0 only asks whether the process exists.
    unsafe { libc::kill(pid.parse().unwrap(), 0) == 0 }
}

#[tokio::test]
async fn says_how_a_command_ended() {
    assert_eq!(finish(Run::shell("exit 3", "/")).await.end, End::Exited(3));
    assert_eq!(finish(Run::shell("kill -SEGV $$", "/")).await.end, End::Signalled(libc::SIGSEGV));
    let slow = Run { timeout: Duration::from_millis(10), ..Run::shell("sleep 600", "/") };
    assert_eq!(finish(slow).await.end, End::TimedOut);
    let flood = Run { stop_flood: true, ..Run::shell("yes", "/") };
    assert_eq!(finish(flood).await.end, End::Flooded);
    let missing = finish(Run::program(["no-such-program"], "/")).await;
    assert_eq!(missing.end, End::Exited(127));
    assert!(missing.stdout.text().contains("cannot run no-such-program"));
}

#[tokio::test]
async fn feeds_stdin_and_keeps_streams_apart_or_in_order() {
    let run = Run { stdin: b"in\n".to_vec(), ..Run::shell("cat; echo err >&2; echo out", "/") };
    assert_eq!(finish(run.clone()).await.stdout.text(), "in\nerr\nout\n");
    let apart = finish(Run { separate_stderr: true, ..run }).await;
    assert_eq!((apart.stdout.text(), apart.stderr.text()), ("in\nout\n".into(), "err\n".into()));
}

#[tokio::test]
async fn keeps_the_start_and_the_end_of_a_flood() {
    let command = "printf start; head -c 50000000 /dev/zero; printf ' end.'";
    let outcome = finish(Run { keep: 10, ..Run::shell(command, "/") }).await;
    assert_eq!(outcome.stdout.text(), "start\n[… 50000000 bytes left out …]\n end.");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_neither_hangs_the_call_nor_outlives_it() {
    let outcome = finish(Run::shell("setsid sleep 600 & echo $!", "/")).await;
    assert_eq!(outcome.end, End::Exited(0));
    assert!(!is_alive(outcome.stdout.text().trim()));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_cancel_ends_children_that_ignore_term_or_leave_the_session() {
    let cancel = CancellationToken::new();
    let command = "trap '' TERM; echo $$ $( (setsid sleep 600 >/dev/null & echo $!) ); sleep 600";
    let outcome = Run::shell(command, "/").run(&cancel, |_| cancel.cancel()).await.unwrap();
    assert_eq!(outcome.end, End::Cancelled);
    let alive: Vec<_> = outcome.stdout.text().split_whitespace().map(is_alive).collect();
    assert_eq!(alive, [false, false]);
}

#[tokio::test]
async fn a_service_answers_until_it_is_stopped() {
    let run = Run::shell("echo oops >&2; cat", "/");
    let (mut service, mut stdin, mut stdout) = Service::start(&run).unwrap();
    stdin.write_all(b"x").await.unwrap();
    assert_eq!(stdout.read_u8().await.unwrap(), b'x');
    assert_eq!(service.stop().await, End::Signalled(libc::SIGTERM));
    assert_eq!(service.stderr(), "oops\n");
}

#[test]
fn live_output_never_splits_a_character() {
    let mut unshown = Unshown::default();
    let mut shown = String::new();
    for byte in "aé€😀".bytes().chain([0xff]) {
        unshown.push(&[byte]);
        shown += &unshown.take();
    }
    assert_eq!(shown, "aé€😀\u{fffd}");
}
