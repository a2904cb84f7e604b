//! What an agent's context is made of.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Caller, Engine, sentence};
use crate::agent::{FULL_PERCENT, prompt};
use crate::protocol::*;

pub fn show(engine: &mut Engine, caller: Caller, id: AgentId) -> Result<(), String> {
    let (spec, preamble) = match engine.state().agent(id).map(|agent| agent.spec.clone()) {
        None if id.is_main() => {
            let (spec, preamble) = engine.resources.parent(engine.core.state());
            (Arc::new(spec), Arc::new(preamble))
        }
        _ => {
            let spec = engine.core.agent(id)?.spec.clone();
            (spec.clone(), engine.journal.preamble(spec.preamble).map_err(sentence)?)
        }
    };
    let agent = engine.state().agent(id);
    let model = agent.map_or(&spec.model, |agent| &agent.model).clone();
    let (window, counted) =
        (engine.resources.window(&model), agent.map_or(0, |it| it.context_tokens));
    let setup = engine.resources.setup.clone();
    let reading = engine.journal.reader().map_err(sentence)?.aside(move |store| {
        let (mut messages, is_compacted) = store.history(id, None)?;
        if let Some((parent, at)) = spec.parent.zip(spec.forked_at).filter(|_| !is_compacted) {
            messages.splice(..0, store.history(parent, Some(at))?.0);
        }
        let compacts_at = window.map(|window| window * FULL_PERCENT / 100);
        let parts = parts(&preamble, &messages, counted);
        let shared = setup.catalog.instructions.iter().map(|it| it.name.clone());
        let shared = shared.filter(|name| preamble.system.contains(&format!("From {name}:")));
        let later = messages.iter().flat_map(|message| match message.cue() {
            Some(Cue::Instructions(paths)) => &paths[..],
            _ => &[],
        });
        let root = format!("{}/", setup.paths.project.display());
        Ok(Response::Context(ContextUse {
            instructions: shared.chain(later.map(|it| it.replacen(&root, "", 1))).collect(),
            model,
            window,
            compacts_at,
            is_counted: counted > 0,
            parts,
        }))
    });
    engine.reply_after(caller, async { reading.await.map_err(sentence) });
    Ok(())
}

/// The largest first. `counted` is the provider's count up to the last reply, or 0.
fn parts(preamble: &Preamble, messages: &[Arc<Message>], counted: u64) -> Vec<(String, u64)> {
    let text = |system: &str| preamble_tokens(&Preamble { system: system.into(), tools: vec![] });
    let instructions = preamble.system.find(&format!("# {}", prompt::INSTRUCTIONS_TITLE));
    let (system, instructions) =
        preamble.system.split_at(instructions.unwrap_or(preamble.system.len()));
    let mut sizes = vec![
        ("System prompt".to_owned(), text(system)),
        ("Instructions".to_owned(), text(instructions)),
    ];
    for tool in &preamble.tools {
        let name = if tool.name.starts_with("mcp__") { "MCP tools" } else { "Tools" };
        let alone = Preamble { system: String::new(), tools: vec![tool.clone()] };
        sizes.push((name.to_owned(), preamble_tokens(&alone)));
    }
    let (mut tools, mut answered) = (HashMap::new(), 0);
    for message in messages.chunks(1) {
        let name = match &*message[0] {
            Message::Assistant(reply) => {
                tools.extend(reply.calls().map(|call| (&call.id, &*call.name)));
                answered = sizes.len() + 1;
                "Its replies"
            }
            Message::Tool(result) if result.facts.delivers.is_none() => {
                &format!("Output of {}", tools.get(&result.id).unwrap_or(&"tools"))
            }
            Message::User(UserMessage { cue: Some(Cue::Summary { .. }), .. }) => "Summary",
            Message::User(UserMessage { source: Source::User, .. }) => "Your messages",
            Message::User(UserMessage { source: Source::Brief, .. }) => "Its brief",
            Message::User(UserMessage { source: Source::Notice, .. }) => "Notices",
            _ => "Subagents' results",
        };
        sizes.push((name.to_owned(), estimate(message)));
    }
    // Estimates run high, so those that the provider has counted are scaled to its sum.
    let estimated: u64 = sizes[..answered].iter().map(|(_, tokens)| tokens).sum();
    if counted > 0 && estimated > 0 {
        let (mut before, mut given) = (0, 0);
        for (_, tokens) in &mut sizes[..answered] {
            before += *tokens;
            *tokens = before.saturating_mul(counted) / estimated - given;
            given += *tokens;
        }
    }
    let mut sums = BTreeMap::new();
    sizes.into_iter().for_each(|(name, tokens)| *sums.entry(name).or_default() += tokens);
    let mut parts: Vec<(String, u64)> =
        sums.into_iter().filter(|(_, tokens)| *tokens > 0).collect();
    parts.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
    parts
}
