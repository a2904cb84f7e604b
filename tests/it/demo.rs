//! The tour, by doing what its hints say, and by doing anything but.

use crate::support::*;

/// The demo, with its three subagents launched. Its scratch repository is in the site's `tmp`.
fn start(site: &mut Site) -> (Screen, std::path::PathBuf) {
    let scratch = site.root.join("tmp");
    std::fs::create_dir(&scratch).unwrap();
    site.env.insert("TMPDIR".into(), scratch.to_str().unwrap().into());
    let screen = Screen::start(site, BINARY, &["demo"], (160, 45));
    screen.wait_for_all(&[
        "Tour 1/8",
        "demo/scripted",
        "is a script",
        "Why do logins expire early?",
    ]);
    screen.press("enter");
    screen.wait_for_all(&["Tour 2/8", "a1 explore", "back after", "a3 reviewer"]);
    let root = std::fs::read_dir(scratch).unwrap().flatten().map(|entry| entry.path());
    (screen, root.map(|root| root.join("shop")).find(|shop| shop.exists()).unwrap())
}

#[test]
fn the_tour_teaches_steer_cancel_review_send_back_checks_attempts_undo_and_launch() {
    let mut site = Site::bare();
    let (screen, shop) = start(&mut site);
    let is_fixed = || site.read(shop.join("lib/session.sh")).contains("* 60");
    let review = |id: &str, shows: &str| {
        screen.send(&format!("/review {id}")).wait_gone("to main").wait_for(shows)
    };

    screen.press("tab m").send("look at the arithmetic").wait_for("Tour 3/8");
    screen.send("/cancel a2").wait_for_all(&["cancelled", "Tour 4/8 · Review"]);
    review("a1", "lib/session.sh:6").press("a").wait_for("Tour 5/8 · Send back");
    review("a3", "never read")
        .press("s")
        .send("read the file")
        .wait_for("This time it read what it cites");
    review("a3", "I was wrong").press("a").wait_for("Tour 6/8 · Check");
    screen
        .wait_for("cookie_lasts_half_an_hour ... FAILED")
        .wait_for("proves its fix with a new test");
    // Either attempt may be the careful one.
    let careful = if screen.text().contains("Choose: a4") { "a4" } else { "a5" };
    screen.send(&format!("/compare {careful}"));
    screen.wait_for_all(&["fail without it", "$1 + 1800", "SESSION_MINUTES * 60"]);
    assert!(!is_fixed());
    screen.press("a").wait_for_all(&["Tour 7/8", "set aside", "I never saw the other"]);
    assert!(is_fixed());
    screen.send(&format!("/undo {careful}")).wait_for("Tour 8/8");
    assert!(!is_fixed());
    screen
        .send("/bg explore find the cookie")
        .wait_for_all(&["Tour done", "partial  A real model would take it"]);

    screen.send("/quit");
    assert_eq!(screen.finish(), 0);
    assert!(!shop.exists() && site.data.read_dir().unwrap().next().is_none());
}

#[test]
fn the_demo_goes_along_with_a_user_who_strays_and_contacts_no_provider() {
    let mock = Mock::new(|_| Reply::text("Contacted."));
    let mut site = Site::new(&mock);
    site.env.insert("OPENAI_BASE_URL".into(), mock.base_url(Dialect::Responses));
    let (screen, shop) = start(&mut site);
    screen.send("/model openai/gpt-6.2-sol").wait_for("only model");
    screen.press("ctrl+u").send("what is {error} \"this\"?").wait_for("A script cannot answer");
    screen.send("/wrap-up a1").wait_for_all(&["Stopped early.", "a1 is ready to review"]);
    screen.send("/reject a1").wait_for("You rejected that result");
    screen.send("/compact").send("please fix it").wait_for("One line fixed");

    screen.hang_up();
    wait_until("the demo to clean up", || !shop.exists() && site.processes().is_empty());
    assert!(mock.requests().is_empty());
}
