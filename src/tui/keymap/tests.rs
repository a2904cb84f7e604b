use proptest::prelude::*;

use super::*;

fn with(bindings: &[(&str, &str)]) -> (Keymap, Vec<String>) {
    Keymap::with(&bindings.iter().map(|(name, key)| (name.to_string(), key.to_string())).collect())
}

fn key(text: &str) -> Key {
    text.parse().unwrap()
}

#[test]
fn every_action_has_its_own_name_and_is_reachable_in_a_plain_terminal() {
    for &action in Action::ALL {
        assert_eq!(Action::named(action.name()), Some(action));
        assert_eq!(action.default_keys().len(), action.row().keys.len(), "{action:?}");
        let plain = |key: &&str| !key.starts_with("alt+") && *key != "shift+enter";
        let reachable = action.usage().starts_with('/') || action.row().keys.iter().any(plain);
        assert!(reachable, "{action:?}");
    }
}

#[test]
fn no_default_key_has_two_meanings_in_one_view() {
    let keymap = Keymap::default();
    for (&a, &b) in Action::ALL.iter().flat_map(|a| Action::ALL.iter().map(move |b| (a, b))) {
        let shadows = (a.scope() == Scope::Global) != (b.scope() == Scope::Global);
        let shared = keymap.keys(a).iter().any(|key| keymap.keys(b).contains(key));
        assert!(a == b || shadows || !shared || !a.scope().meets(b.scope()), "{a:?} and {b:?}");
    }
}

#[test]
fn keys_are_read_as_people_write_them() {
    for text in ["Ctrl+T", "ctrl-t", "^T", " CTRL + t "] {
        assert_eq!(key(text), key("ctrl+t"), "{text}");
    }
    assert_eq!(key("shift+g"), key("G"));
    assert_eq!(key("ctrl++").to_string(), "ctrl++");
}

#[test]
fn two_actions_can_swap_keys() {
    let (keymap, problems) = with(&[("launch", "ctrl+o"), ("Inbox", "ctrl+t, f2")]);
    assert_eq!(problems, [""; 0]);
    assert_eq!(keymap.action(key("ctrl+o"), &[]), Some(Action::Launch));
    assert_eq!(keymap.action(key("f2"), Scope::PANE), Some(Action::Inbox));
}

#[test]
fn a_bad_binding_is_reported_and_the_default_stays() {
    for (name, bound, cause) in [
        ("launch", "ctrl+o", "is the key of `inbox`"),
        ("launch", "hyper+x", "is not a key"),
        ("launch", "l", "needed for typing"),
        ("launch", "ctrl+m", "as enter"),
        ("lanch", "f2", "did you mean `launch`"),
        ("cancel", "j", "is the key of `down`"),
        ("back", "none", "cannot be used without"),
    ] {
        let (keymap, problems) = with(&[(name, bound)]);
        assert!(problems.len() == 1 && problems[0].contains(cause), "{problems:?}");
        assert_eq!(keymap.0, Keymap::default().0);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_key_reads_back_from_its_label(text in "(ctrl\\+|alt-|shift\\+|\\^){0,3}(\\PC|f[0-9]|tab|pageup|)") {
        if let Ok(key) = text.parse::<Key>() {
            prop_assert_eq!(key.to_string().parse(), Ok(key));
        }
    }
}

#[test]
fn a_later_action_gives_way_to_a_key_that_the_user_has_bound() {
    let (keymap, problems) = Keymap::with(&[("reject".to_owned(), "B".to_owned())].into());
    assert_eq!(problems, [""; 0]);
    assert_eq!(keymap.action("B".parse().unwrap(), Scope::REVIEW), Some(Action::Reject));
    assert_eq!(keymap.label(Action::AcceptBranch), "/accept-branch");
}
