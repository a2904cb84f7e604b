//! Whatever goes wrong with the program pauses its agent, with the remedy.

use super::*;

#[test]
fn each_fault_pauses_it_with_the_remedy() {
    for (brief, remedy) in [
        ("% error -32000 Authentication required", "is not signed in"),
        ("% error -32603 You have hit your usage limit", "once that is lifted"),
        ("% crash out of cheese", "out of cheese"),
        ("% garbage Welcome to \u{1b}[31mversion 2", "prints nothing else"),
        ("% hang", "limits.stream_idle_seconds"),
    ] {
        let mock = delegating(vec![task("explore", brief)]);
        let site = scripted(&mock);
        if brief == "% hang" {
            site.config("[limits]\nstream_idle_seconds = 2");
        }
        let screen = site.screen(&[]);
        screen.resize(400, 40).send(GO).wait_for("paused");
        screen.wait_until(remedy, |text| text.contains(remedy));
        assert_lacks(screen.raw(), "[31mversion");
        wait_until("its end", || !is_running(site.root.join("agent").to_str().unwrap()));
        screen.send("/cancel a1").wait_for("Over.");
    }
}

#[test]
fn a_missing_program_and_an_unknown_name_say_what_to_do() {
    let mock = delegating(Vec::new());
    let mut site = Site::new(&mock);
    site.env.insert("PATH".into(), "/usr/bin:/bin".into());
    let run = site.run(&["-m", "acp/qwen", "Hello"]);
    assert_has(format!("{:?}", run.exits(1)), "npm install -g @qwen-code/qwen-code");
    assert_has(
        format!("{:?}", site.run(&["-m", "acp/claud", "Hello"])),
        "did you mean `acp/claude`",
    );
}
