//! The pickers and menus that commands open.

use super::{Item, Picker};
use crate::config;
use crate::protocol::*;
use crate::tui::context::{Ask, Context, Effect, Exit};
use crate::tui::keymap::{Action, Scope};
use crate::tui::text;

/// The item that opens the form for a new provider.
const CONNECT: &str = "/connect";

pub fn palette(cx: &mut Context) {
    let item = |action: Action| {
        let key = cx.keymap.keys(action).first().map(ToString::to_string);
        Item::new(action.name(), action.help())
            .labelled(format!("/{}", action.name()))
            .tagged(key.unwrap_or_default())
    };
    let mut commands: Vec<_> = Action::commands().collect();
    commands.sort_by_key(|action| action.scope() == Scope::Composer);
    let items = commands.into_iter().map(item).collect();
    cx.open(Picker::new("Commands", items, |name, cx| {
        Action::named(&name).into_iter().for_each(|action| cx.run(action, ""));
    }));
}

pub fn models(
    title: &str,
    cx: &Context,
    on_choose: impl Fn(String, &mut Context) + 'static,
) -> Picker {
    let current = cx.state.controls.model.clone().unwrap_or_default();
    let mut names = cx.listing.models.clone();
    if !current.is_empty() && !names.contains(&current) {
        names.insert(0, current.clone());
    }
    let item = |name: String| {
        Item::new(&name, cx.listing.prices.get(&name).cloned().unwrap_or_default())
            .tagged(if name == current { "the parent's" } else { "" })
    };
    let connect = Item::new(CONNECT, "").labelled("Add a provider…");
    let items = names.into_iter().map(item).chain([connect]).collect();
    let on_choose = move |model: String, cx: &mut Context| match model.as_str() {
        CONNECT => cx.run(Action::Connect, ""),
        _ => on_choose(model, cx),
    };
    Picker::new(title, items, on_choose).or_typed("any PROVIDER/MODEL").starting_at(&current)
}

pub fn agent_types(cx: &Context) -> Vec<Item> {
    let item = |it: &AgentTypeInfo| {
        Item::new(&it.name, first_line(&it.description, 200)).tagged(if it.read_only {
            "read-only"
        } else {
            ""
        })
    };
    cx.listing.agents.iter().map(item).collect()
}

pub fn pipelines(cx: &Context) -> Vec<Item> {
    cx.listing
        .pipelines
        .iter()
        .map(|it| Item::new(&it.name, first_line(&it.description, 200)))
        .collect()
}

pub fn pipeline(cx: &mut Context) {
    let compose =
        |name, cx: &mut Context| cx.asks.push_back(Ask::Compose(format!("/pipeline {name} ")));
    cx.open(Picker::new("Run a pipeline", pipelines(cx), compose));
}

/// The latest first.
pub fn subagents(cx: &Context) -> Vec<Item> {
    let item = |it: &crate::state::Agent| {
        Item::new(it.id.to_string(), format!("{} · {}", it.spec.agent_type, it.spec.title))
            .tagged(crate::tui::standing::Standing::of(it, cx).words)
    };
    cx.state.subagents().iter().rev().map(item).collect()
}

pub fn theme(cx: &mut Context) {
    let before = cx.theme_name.clone();
    let items = cx.themes.names().into_iter().map(|name| {
        let detail = if name == "auto" { "dark or light, as the terminal is" } else { "" };
        Item::new(&name, detail).tagged(if name == before { "current" } else { "" })
    });
    let preview = |name: String, cx: &mut Context| {
        if let Err(cause) = cx.set_theme(&name) {
            cx.toast(Level::Error, cause);
        }
    };
    let picker = Picker::new("Theme", items.collect(), |name, cx| cx.run(Action::Theme, name));
    cx.open(
        picker
            .starting_at(&before)
            .on_move(preview)
            .on_cancel(move |cx| preview(before.clone(), cx)),
    );
}

pub fn keep_theme(name: &str, cx: &mut Context) -> Result<(), String> {
    cx.set_theme(name)?;
    config::save_theme(&cx.paths, name).map_err(|error| format!("{error:#}"))
}

pub fn policy(cx: &mut Context) {
    let items = ReviewPolicy::ALL.iter().map(|policy| {
        let detail = match policy {
            ReviewPolicy::Always => "every result waits for you",
            ReviewPolicy::Flagged => "only those with flags, or that are no success",
            ReviewPolicy::Never => "results go straight to the parent",
        };
        Item::new(policy.as_str(), detail)
    });
    let picker =
        Picker::new("Review policy", items.collect(), |word, cx| cx.run(Action::Policy, word));
    cx.open(picker.menu().starting_at(cx.state.controls.review.as_str()));
}

pub fn effort(cx: &mut Context) {
    let levels = EFFORTS.map(|level| Item::new(level, ""));
    let items = [Item::new("default", "leave it to the model")].into_iter().chain(levels).collect();
    let picker = Picker::new("Reasoning effort", items, |level, cx| cx.run(Action::Effort, level));
    cx.open(picker.menu().starting_at(cx.state.controls.effort.as_deref().unwrap_or_default()));
}

pub fn session(cx: &mut Context) {
    let (sessions, current, now) = (cx.services.sessions(), cx.state.session.clone(), cx.now);
    let item = move |session: &SessionInfo| {
        let facts = [
            (session.id == current).then(|| "open".to_owned()),
            (session.to_review > 0).then(|| format!("{} to review", session.to_review)),
            (session.live && session.running > 0).then(|| format!("{} running", session.running)),
            Some(session.cost_usd.map_or("$?".to_owned(), |cost| format!("${cost:.2}"))),
        ];
        let title = if session.title.is_empty() { "(nothing asked yet)" } else { &session.title };
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        Item::new(&session.id, facts.join(" · "))
            .labelled(title)
            .tagged(text::ago(session.updated_at, now))
    };
    let job = cx.spawn(async move { Ok(sessions.await.iter().map(item).collect()) });
    let picker = Picker::new("Resume a session", Vec::new(), |id, cx| cx.run(Action::Resume, id));
    let start_anew = |cx: &mut Context| {
        if cx.session().is_none() {
            cx.effect(Effect::Attach(None));
        }
    };
    cx.open(
        picker
            .loading(job)
            .when_empty("No saved session of this project matches.")
            .on_cancel(start_anew),
    );
}

pub fn memory(cx: &mut Context) {
    cx.request_then(Command::Memories, |reply, cx| {
        let Ok(Response::Memories(memories)) = reply else { return cx.show(reply) };
        let item = |it: &Memory| {
            Item::new(it.id.to_string(), "").labelled(&it.text).tagged(text::ago(it.at, cx.now))
        };
        let items = memories.iter().map(item).collect();
        let picker = Picker::new("Project memory", items, move |id, cx| {
            memories.iter().filter(|it| it.id.to_string() == id).for_each(|it| forget(it, cx));
        });
        cx.open(picker.when_empty("No entry matches. Agents add them with memory_store."));
    });
}

fn forget(entry: &Memory, cx: &mut Context) {
    let (id, items) = (entry.id, vec![Item::new("Keep it", ""), Item::new("Delete it", "")]);
    let picker = Picker::new("Memory", items, move |choice, cx| {
        if choice == "Delete it" {
            cx.send(Command::Forget(id));
        }
        memory(cx);
    });
    cx.open(picker.menu().about(&entry.text).on_cancel(memory));
}

/// Asks first if there is work under way.
pub fn quit(cx: &mut Context) {
    let at_work = cx.state.agents.iter().filter(|agent| agent.status.is_at_work()).count();
    if at_work == 0 || cx.services.is_demo() {
        return cx.effect(Effect::Exit(Exit::Leave));
    }
    let items = vec![
        Item::new("Keep running", "outrider -c brings you back"),
        Item::new("Stop", "they can be resumed later"),
    ];
    let picker = Picker::new("Quit", items, |choice, cx| {
        if choice == "Stop" {
            cx.send(Command::Stop);
        }
        cx.effect(Effect::Exit(if choice == "Stop" { Exit::Stop } else { Exit::Leave }));
    });
    let verb = if at_work == 1 { "is" } else { "are" };
    cx.open(picker.menu().about(format!("{} {verb} still at work.", count(at_work, "agent"))));
}
