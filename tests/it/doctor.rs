//! `outrider doctor`.

use crate::support::*;

#[cfg(target_os = "linux")]
#[test]
fn it_says_what_each_mechanism_enforces() {
    if !is_installed("bwrap") {
        return;
    }
    let mut site = Site::bare();
    for (mechanism, expected) in [
        ("", "bubblewrap limits what commands write"),
        ("bubblewrap-basic", "`task` agents work on a copy"),
        ("landlock", "a writer in the checkout asks for every command"),
        ("none", "read-only agents get no shell"),
        ("bubblewarp", "`bubblewarp` is not one of"),
    ] {
        site.env.insert("OUTRIDER_SANDBOX".into(), mechanism.into());
        assert_has(&site.outrider(&["doctor"]).exits(0).stdout, expected);
    }
}

#[test]
fn it_names_a_fault_and_its_remedy_but_never_a_key() {
    let mock = Mock::replying([]);
    let mut site = Site::new(&mock);
    site.config("[providers.mock]\napi_key_env = 'LAB_KEY'");
    assert_has(&site.outrider(&["doctor"]).exits(1).stdout, "LAB_KEY");
    site.env.insert("LAB_KEY".into(), "PLANTED".into());
    let report = site.outrider(&["doctor"]);
    assert_has(&report.exits(0).stdout, "is from LAB_KEY");
    assert_lacks(&report.stdout, "PLANTED");
    site.config("[limits]\nparalel = 2");
    let report = site.outrider(&["doctor"]);
    assert_has(&report.exits(1).stdout, "`parallel`");
    assert_has(&report.stdout, "Sandbox");
}

#[test]
fn a_wrong_theme_or_binding_is_named() {
    let site = Site::bare();
    let report = site.config("theme = 'nope'\nkeys.lanch = 'f2'").outrider(&["doctor"]).stdout;
    assert_has(&report, "nope");
    assert_has(&report, "lanch");
}
