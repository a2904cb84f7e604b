//! Has a model draft a commit's message, beside the conversation.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::review::standing_in_checkout;
use super::{Caller, Engine, sentence};
use crate::agent::prompt;
use crate::digest::{describe, unified_diff};
use crate::protocol::*;
use crate::provider::ModelRequest;
use crate::workplace::{Workplaces, may_hold_secrets};

/// The user waits meanwhile, and can as well write it.
const PATIENCE: Duration = Duration::from_secs(90);
const REQUESTS_QUOTED: usize = 4;
/// The most that is quoted of one request or earlier message.
const QUOTE_BYTES: usize = 600;
const FILES_NAMED: usize = 200;

pub fn draft(engine: &mut Engine, caller: Caller, files: Vec<CommitFile>) -> Result<(), String> {
    let (resources, state) = (&engine.resources, engine.core.state());
    resources.check_model(state)?;
    if state.controls.max_cost_usd.is_some_and(|limit| state.spend.priced_usd >= limit) {
        return Err("the session has reached its cost limit".into());
    }
    let fast = resources.usable_model("fast", state, AgentId::MAIN)?;
    if external(&fast).is_some() {
        return Err(
            "an external agent drafts none; `fast` under [models] names a model that does".into()
        );
    }
    let (model, paths) = (resources.providers.model(&fast)?, resources.setup.paths.clone());
    let standing = standing_in_checkout(Grant::default(), &resources.rights.borrow(), &paths);
    let room = super::core::output_room(model.window());
    let reader = engine.journal.reader().map_err(sentence)?;
    let instructions = engine.resources.setup.catalog.shared_instructions();
    let gather = move |places: &Workplaces| -> Result<String> {
        let mut diff = places.commit_diff(&files)?;
        let is_hidden = |path: &std::path::Path| standing.hides(&folded(&paths.cwd, path));
        for file in &mut diff {
            if file.change.paths().any(|it| is_hidden(it) || may_hold_secrets(it)) {
                file.hunks.clear();
            }
        }
        let messages = reader.read(|store| store.messages(AgentId::MAIN, None))?;
        Ok(material(&instructions, &places.latest_messages()?, &messages, &diff, room))
    };
    let (material, cancel) = (engine.places.clone().aside(gather), engine.interrupt.clone());
    let draft = async move {
        let text = material.await.map_err(sentence)?;
        let request = ModelRequest {
            settled: None,
            preamble: &Preamble { system: prompt::COMMIT.to_owned(), tools: Vec::new() },
            messages: &[Arc::new(Message::User(UserMessage::new(Source::Notice, text)))],
            effort: None,
            cache_key: "commit",
        };
        let mut unshown = drop::<Delta>;
        let asked = cancel.run_until_cancelled(model.ask(request, &mut unshown));
        let answer = tokio::time::timeout(PATIENCE, asked).await;
        let answer = answer.map_err(|_| format!("{fast} did not answer in time"))?;
        let (reply, usage) = answer.ok_or("it was interrupted")?.map_err(|it| it.to_string())?;
        Ok((reply, Event::Spent { model: fast, usage }))
    };
    engine.after(draft, move |engine, drafted: Result<_, String>| {
        let reply = drafted.and_then(|(reply, spent)| {
            engine.ensure_main();
            engine.record(AgentId::MAIN, spent);
            let message = Some(unfenced(&reply.text()).to_owned());
            let message = message.filter(|it| !it.is_empty() && reply.stop != Stop::Refused);
            message.map(Response::Text).ok_or("the model wrote none".into())
        });
        engine.reply(caller, reply);
    });
    Ok(())
}

pub fn note_commit(engine: &mut Engine, said: String) {
    engine.ensure_main();
    engine.record(AgentId::MAIN, Event::news(&format!("The user made a commit. {said}")));
    engine.notice(AgentId::MAIN, Level::Info, said);
}

/// All that the model reads. The diff takes about `room` bytes at most.
fn material(
    instructions: &str,
    examples: &[String],
    conversation: &[Arc<Message>],
    diff: &[FileDiff],
    room: usize,
) -> String {
    let requests = conversation.iter().rev().filter_map(|message| match &**message {
        Message::User(input) if input.source == Source::User => Some(cut(&input.text, QUOTE_BYTES)),
        // It names the work of a subagent that the user may have launched.
        Message::User(input) if matches!(input.source, Source::Result(_)) => {
            Some(cut(&input.text, QUOTE_BYTES))
        }
        _ => None,
    });
    let mut names: Vec<_> = diff.iter().take(FILES_NAMED).map(|it| describe(&it.change)).collect();
    names.extend(
        diff.get(FILES_NAMED..)
            .filter(|it| !it.is_empty())
            .map(|it| format!("and {} more", it.len())),
    );
    // The short ones come first, so that a lock file gets only what those have left over.
    let mut patches: Vec<_> = diff.chunks(1).take(FILES_NAMED).map(unified_diff).collect();
    patches.sort_by_key(String::len);
    let (all, mut left) = (patches.len(), room);
    for (done, patch) in patches.iter_mut().enumerate() {
        *patch = cut(patch, left / (all - done));
        left = left.saturating_sub(patch.len());
    }
    let sections = [
        ("project_instructions", vec![cut(instructions, room / 4)]),
        ("latest_messages", examples.iter().map(|it| cut(it, QUOTE_BYTES) + "\n---").collect()),
        ("latest_requests", requests.take(REQUESTS_QUOTED).collect()),
        ("files", names),
        ("diff", patches),
    ];
    let sections = sections.iter().map(|(tag, parts)| (tag, parts.join("\n")));
    let sections = sections.filter(|(_, text)| !text.is_empty());
    sections.map(|(tag, text)| format!("<{tag}>\n{text}\n</{tag}>\n")).collect()
}

fn cut(text: &str, most: usize) -> String {
    match text.len() > most {
        true => format!("{} […]", &text[..text.floor_char_boundary(most)]),
        false => text.to_owned(),
    }
}

fn unfenced(reply: &str) -> &str {
    let fenced = reply.trim().strip_prefix("```").and_then(|it| it.strip_suffix("```"));
    fenced.and_then(|it| it.split_once('\n')).map_or(reply, |(_, inside)| inside).trim()
}
