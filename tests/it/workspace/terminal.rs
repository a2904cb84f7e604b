//! The terminal is given back as it was, and is written to no more than need be.

use super::*;

#[test]
fn the_terminal_is_restored_after_a_quit_or_a_signal() {
    let mock = echo();
    let site = Site::new(&mock);
    for sent in [None, Some(libc::SIGTERM), Some(libc::SIGINT), Some(libc::SIGQUIT)] {
        let screen = site.screen(&[]);
        assert!(!screen.is_restored());
        match sent {
            Some(sent) => signal(screen.pid(), sent),
            None => _ = screen.send("/quit"),
        }
        screen.finish();
        assert!(screen.is_restored(), "{sent:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn it_ends_with_its_terminal_even_if_no_signal_tells_it() {
    let mock = echo();
    let site = Site::new(&mock);
    // This shell leads the session, keeps the hang-up to itself, and waits for the workspace.
    let script = format!("trap '' HUP; '{BINARY}'; echo $? > code");
    let screen = Screen::start(&site, "bash", &["-c", &script], (100, 30));
    screen.wait_for("mock/m").write("Kept");
    assert_composing(&screen, "Kept");
    screen.hang_up();
    assert_eq!(site.read("code"), "0\n");
    wait_until("every process to end", || site.processes().is_empty());
    assert_composing(&site.screen(&[]), "Kept");
}

#[test]
fn suspending_gives_the_shell_its_terminal_and_fg_takes_it_again() {
    let mock = echo();
    let site = Site::new(&mock);
    let script = format!("set -m; '{BINARY}'; echo AT THE SHELL; read line; fg");
    let screen = Screen::start(&site, "bash", &["-c", &script], (100, 30));
    screen.wait_for("to main").write("Kept").press("ctrl+z").wait_for("AT THE SHELL");
    assert!(screen.is_restored());
    screen.press("enter").wait_for("to main").write(" on");
    assert_composing(&screen, "Kept on");
}

#[test]
fn it_survives_any_size_and_the_mouse_can_be_switched_off() {
    let gate = Gate::new();
    let mock = held_at(&gate);
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    screen.send("/launch explore Job").wait_for("Looking around");
    screen
        .resize(1, 1)
        .write("x")
        .resize(50, 12)
        .wait_until("one pane", |text| text.contains("┃ x") && !text.contains("Looking"));
    screen
        .press("tab")
        .wait_for("Looking around")
        .resize(220, 60)
        .wait_for_all(&["Looking around", "main · "]);
    let reports_mouse =
        || screen.look(|it| it.mouse_protocol_mode() != vt100::MouseProtocolMode::None);
    screen.drag((5, 57), (5, 57)).wait_for("┏ to main");
    assert!(reports_mouse());
    screen.press("ctrl+c").send("/mouse").wait_until("no mouse", |_| !reports_mouse());
}

#[test]
fn no_key_is_held_back_in_a_burst_or_beside_a_resize() {
    let mock = echo();
    let site = Site::new(&mock);
    let (screen, burst) = (site.screen(&[]), "many keys ".repeat(120) + "end");
    screen.send(&burst);
    assert_eq!(news(&mock, 1), burst);
    for presses in 1..=20 {
        screen.resize(100 + presses, 30).write("x");
        assert_composing(&screen, &"x".repeat(presses.into()));
    }
}

#[test]
fn a_key_writes_only_what_it_changed_in_one_synchronised_frame() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&["Hello"]);
    screen.wait_for("Heard 1.").wait_for("context").wait_for("enter send").write("a");
    assert_composing(&screen, "a");
    let before = screen.raw().len();
    screen.write("b");
    assert_composing(&screen, "ab");
    let written = &screen.raw()[before..];
    assert!(
        written.starts_with("\x1b[?2026h")
            && written.ends_with("\x1b[?2026l")
            && written.len() < 120,
        "{written:?}"
    );
}

#[test]
fn ctrl_keys_work_on_a_cyrillic_layout() {
    let mock = echo();
    let site = Site::new(&mock);
    let screen = site.screen(&[]);
    assert_has(screen.raw(), "\x1b[>5u");
    let ctrl = |letter: char, base: char| format!("\x1b[{}::{};5u", letter as u32, base as u32);
    screen.write("раз два").write(&ctrl('ц', 'w')).write(&ctrl('ф', 'a')).write("и ");
    assert_composing(&screen, "и раз");
    // A Serbian keyboard has that first letter where C is.
    screen.write(&ctrl('ц', 'c')).write("три");
    assert_composing(&screen, "три");
    screen.write(&ctrl('з', 'p')).wait_for("Commands");
}

#[test]
fn a_terminal_with_16_colours_gets_only_their_own_codes() {
    let mock = Mock::replying([Reply::text("# Title\n\n```rust\nlet ttl = 7;\n```")]);
    let mut site = Site::new(&mock);
    site.env.insert("TERM".into(), "xterm".into());
    let screen = site.screen(&["Hello"]);
    let (x, y) = screen.wait_for("let ttl").find("┏ to main");
    let colour = screen.look(|it| it.cell(y, x).unwrap().fgcolor());
    assert!(matches!(colour, vt100::Color::Idx(..16)), "{colour:?}");
    for extended in ["8;5;", "8;2;"] {
        assert_lacks(screen.raw(), extended);
    }
}
