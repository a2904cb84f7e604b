//! The first screen, with nothing configured: an agent that is installed, a key, a local server, or the demo.

use super::{Item, Picker, Prompt};
use crate::acp;
use crate::config::{self, BUILT_IN, Program};
use crate::process::find_program;
use crate::protocol::{Command, Control, Level};
use crate::tui::context::{Context, Effect, Exit};
use crate::tui::field::Field;

/// The provider's name for a server at an address that the user gives.
const OWN_SERVER: &str = "local";

pub fn open(cx: &mut Context) {
    let first = cx.state.controls.model.is_none();
    let mut items = vec![
        Item::new("key", "Anthropic, OpenAI, OpenRouter and more").labelled("Enter an API key"),
        Item::new("local", "Ollama, llama.cpp, vLLM, LM Studio").labelled("Use a local server"),
    ];
    let agents = agents(cx);
    items.splice(..0, agents);
    items.extend(
        first.then(|| {
            Item::new("demo", "two minutes; no key, no network").labelled("Take the demo")
        }),
    );
    let (title, about) = match first {
        true => (
            "Welcome to Outrider",
            "Subagents work side by side in live panes, and nothing that they bring back lands \
             until you have reviewed it.\n\nChoose a model to begin. Nothing is contacted before you do.",
        ),
        false => ("Add a provider", ""),
    };
    let picker = Picker::new(title, items, |choice, cx| match choice.as_str() {
        "key" => hosted(cx),
        "local" => local(cx),
        "demo" => cx.effect(Effect::Exit(Exit::Demo)),
        _ => adopt(choice, cx),
    });
    cx.open(picker.menu().about(about));
}

/// Those that are on this machine. One that lacks its adapter says how to get that when it is used.
fn agents(cx: &Context) -> Vec<Item> {
    let item = |program: Program| {
        let detail = match acp::find(&program, &cx.paths) {
            Some(_) => "with its own login; no key needed",
            None => {
                find_program(program.known.own_command).map(|_| "needs its ACP adapter from npm")?
            }
        };
        Some(
            Item::new(format!("acp/{}", program.name), detail)
                .labelled(format!("Use {}", program.title())),
        )
    };
    Program::all(&cx.services.settings().unwrap_or_default()).into_iter().filter_map(item).collect()
}

fn hosted(cx: &mut Context) {
    let items =
        BUILT_IN.iter().filter_map(|it| Some(Item::new(it.name, it.models?[0]).labelled(it.title)));
    cx.open(Picker::new("Whose key is it?", items.collect(), key).menu().on_cancel(open));
}

fn key(name: String, cx: &mut Context) {
    let Some(provider) = BUILT_IN.iter().find(|it| it.name == name) else { return };
    let (Some([model, ..]), Some(variable)) = (provider.models, provider.key_variables.first())
    else {
        return;
    };
    let about = format!(
        "It is stored in {}, which only you can read. {variable} goes before it where that is set.",
        cx.paths.keys().display()
    );
    let prompt = Prompt::new(
        format!("Your {} key", provider.title),
        Field::secret("paste it here"),
        move |key, cx| {
            config::save_key(&cx.paths, &name, &key).map_err(|error| format!("{error:#}"))?;
            // A new key for the provider in use leaves the model as it is.
            let in_use =
                cx.state.controls.model.clone().filter(|it| it.starts_with(&format!("{name}/")));
            adopt(in_use.unwrap_or_else(|| format!("{name}/{model}")), cx);
            Ok(())
        },
    );
    cx.open(prompt.about(about).on_cancel(hosted));
}

fn local(cx: &mut Context) {
    let known = BUILT_IN.iter().filter(|it| it.key_variables.is_empty());
    let items = known.map(|it| Item::new(it.name, it.base_url).labelled(it.title));
    let other = Item::new(OWN_SERVER, "any server that speaks Chat Completions")
        .labelled("Another address");
    let picker = Picker::new("Which server?", items.chain([other]).collect(), |name, cx| {
        match BUILT_IN.iter().find(|it| it.name == name) {
            Some(known) => models(known.name, known.base_url.to_owned(), cx),
            None => address(cx),
        }
    });
    cx.open(picker.menu().on_cancel(open));
}

fn address(cx: &mut Context) {
    let prompt =
        Prompt::new("The server's address", Field::line("http://127.0.0.1:8080/v1"), |url, cx| {
            let url =
                if url.contains("://") || url.is_empty() { url } else { format!("http://{url}") };
            let url = config::check_url(&url)?;
            let bare = url::Url::parse(&url).is_ok_and(|url| url.path() == "/");
            models(
                OWN_SERVER,
                if bare { format!("{}/v1", url.trim_end_matches('/')) } else { url },
                cx,
            );
            Ok(())
        });
    cx.open(prompt.on_cancel(local));
}

fn models(provider: &'static str, url: String, cx: &mut Context) {
    let listing = cx.services.models(url.clone());
    let job = cx
        .spawn(async move { Ok(listing.await?.into_iter().map(|id| Item::new(id, "")).collect()) });
    let picker = Picker::new(format!("Models at {url}"), Vec::new(), move |model, cx| {
        if provider == OWN_SERVER
            && let Err(error) = config::save_provider(&cx.paths, provider, &url)
        {
            return cx.toast(Level::Error, format!("{error:#}"));
        }
        adopt(format!("{provider}/{model}"), cx);
    });
    let empty = "The server lists no model. Load one there, or type its name.";
    cx.open(picker.loading(job).or_typed("use this name").when_empty(empty).on_cancel(local));
}

/// Makes it this session's model, and that of later ones.
fn adopt(model: String, cx: &mut Context) {
    if let Err(error) = config::save_model(&cx.paths, &model) {
        return cx.toast(Level::Error, format!("{error:#}"));
    }
    cx.send(Command::Reload);
    cx.request_then(Command::Set(Control::Model(model.clone())), move |reply, cx| match reply {
        Ok(_) => cx.toast(Level::Info, format!("Using {model}; /model changes it.")),
        Err(_) => cx.show(reply),
    });
}
