//! What six real agents sent is decoded into the facts that native tools record.

use super::*;

#[test]
fn reads_commands_and_exit_codes_are_decoded_and_the_rest_is_unknown() {
    let shared = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/acp");
    for name in ["claude", "codex", "opencode", "gemini", "qwen", "copilot"] {
        let Ok(recording) = std::fs::read(format!("{shared}/{name}.jsonl")) else {
            return eprintln!("skipped: the recordings in ../shared/acp are absent");
        };
        let mock = delegating(vec![task("general", "Read the notes.")]);
        let site = Site::new(&mock);
        site.write("../agent/recording", recording);
        site.script_as("mine", &[site.root.join("agent/recording").to_str().unwrap()]);
        site.write("notes.txt", "alpha\nneedle\nomega\n").write("app.py", "VALUE = 1\n").commit();
        let run = site.run(&[BYPASS, ALWAYS, GO]);
        let [held] = &site.held()[..] else { panic!("{name}: {run:?}") };
        assert_has(held["files_read"].to_string(), "notes.txt");
        let commands = held["commands"].as_array().unwrap();
        let codes: Vec<_> = commands.iter().map(|it| it["exit_code"].as_i64()).collect();
        match name {
            "gemini" => assert!(
                commands.len() == 2 && commands.iter().all(|it| it["unknown"] == true),
                "{held}"
            ),
            _ => assert!(codes.ends_with(&[Some(0), Some(3)]), "{name}: {held}"),
        }
        let edits = run.like(&json!({"type": "tool_call", "agent": "a1", "name": "edit"}));
        assert_eq!(edits.len(), 1, "{name}: {run:?}");
        assert_eq!(edits[0]["arguments"]["path"], "app.py");
    }
}
