//! `/permissions` and `/add-dir`: the rights that the user lists, gives and takes away.

use std::path::PathBuf;

use super::core::Input;
use super::{Engine, sentence};
use crate::config;
use crate::protocol::*;

/// The strictest first.
pub fn list(engine: &mut Engine) -> Result<Vec<ListedRule>, String> {
    engine.reload_if_changed();
    let (resources, state) = (&engine.resources, engine.state());
    let mut rules =
        config::rules_in_files(&resources.setup.paths, resources.is_trusted()).map_err(sentence)?;
    // An approval for the project is one for this session too.
    let is_kept = |text: &&String| {
        rules.iter().any(|it| it.origin == RuleOrigin::Project && it.text == **text)
    };
    let folders = state.controls.folders.iter().map(|it| it.display().to_string()).collect();
    for (kind, texts, origin) in [
        (
            RuleKind::Allow,
            state.allowed.iter().filter(|it| !is_kept(it)).cloned().collect(),
            RuleOrigin::Session,
        ),
        (RuleKind::Folder, folders, RuleOrigin::Session),
        (RuleKind::Allow, resources.flags.allow.clone(), RuleOrigin::Flag),
        (RuleKind::Deny, resources.flags.deny.clone(), RuleOrigin::Flag),
    ] {
        rules.extend(texts.into_iter().map(|text| ListedRule {
            kind,
            text,
            origin: origin.clone(),
        }));
    }
    rules.sort_by_key(|rule| rule.kind as u8);
    rules.dedup();
    Ok(rules)
}

pub fn revoke(
    engine: &mut Engine,
    ListedRule { kind, text, origin }: ListedRule,
) -> Result<(), String> {
    let paths = engine.resources.setup.paths.clone();
    if kind == RuleKind::Folder {
        let mut controls = engine.state().controls.clone();
        controls.folders.retain(|folder| folder.display().to_string() != text);
        engine.feed(Input::Controls(controls));
        engine.record(AgentId::MAIN, Event::news(&format!("The user has closed {text} again.")));
        return Ok(());
    }
    let file = match origin {
        RuleOrigin::Session => None,
        RuleOrigin::Project => Some(paths.approved_rules()),
        RuleOrigin::UserSettings => Some(paths.user_settings()),
        RuleOrigin::Flag => return Err("a flag gave that rule; start Outrider without it".into()),
        RuleOrigin::File(path) => return Err(format!("edit {} to remove it", path.display())),
    };
    if let Some(file) = file {
        config::remove_rule(&file, kind, &text).map_err(sentence)?;
        engine.reload()?;
    }
    if kind == RuleKind::Allow && engine.state().allowed.contains(&text) {
        engine.record(AgentId::MAIN, Event::Revoked(text));
    }
    Ok(())
}

/// Finds the folder that the user means, and tells the parent of it.
pub fn add_folder(engine: &mut Engine, written: &str) -> Result<PathBuf, String> {
    let paths = engine.resources.setup.paths.clone();
    let folder = paths.expand(written.trim().trim_matches(['"', '\'']).as_ref(), &paths.cwd);
    let folder = folder.canonicalize().map_err(|error| format!("cannot add {written}: {error}"))?;
    let is_open = engine
        .state()
        .controls
        .folders
        .iter()
        .chain([&paths.project])
        .any(|it| folder.starts_with(it));
    if !folder.is_dir() {
        return Err(format!("{written} is a file; name its folder, or attach it with @"));
    } else if is_open {
        return Err(format!("agents can work in {written} already"));
    } else if paths
        .home
        .iter()
        .chain([&paths.config, &paths.data])
        .any(|it| it.starts_with(&folder))
    {
        return Err(format!(
            "{written} holds your home folder or Outrider's own; name a folder inside it"
        ));
    }
    let news = format!(
        "The user has opened {} to agents in the checkout, like the project itself. Give absolute paths there.",
        folder.display()
    );
    engine.ensure_main();
    engine.record(AgentId::MAIN, Event::news(&news));
    let said = format!(
        "Added {}. Changes there are in no diff, and no rewind takes them back.",
        folder.display()
    );
    engine.notice(AgentId::MAIN, Level::Info, said);
    Ok(folder)
}
