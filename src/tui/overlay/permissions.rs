//! `/permissions`, and editing a rule before it is approved.

use super::{Item, Picker, Prompt};
use crate::policy::Rule;
use crate::protocol::*;
use crate::tui::context::Context;
use crate::tui::field::Field;
use crate::tui::text;

const REMOVE: &str = "Remove it";
const EDIT: &str = "Edit that file";
const SYNTAX: &str =
    "One rule on each line. Bash(npm test:*) allows what starts so, and Edit(/src/**) a folder.";

pub fn list(cx: &mut Context) {
    cx.request_then(Command::Permissions, |reply, cx| {
        let Ok(Response::Rules(rules)) = reply else { return cx.show(reply) };
        let item = |(place, rule): (usize, &ListedRule)| {
            let label = format!("{:<6} {}", rule.kind, text::exact(&rule.text));
            Item::new(place.to_string(), "").labelled(label).tagged(origin(rule, cx))
        };
        let items = rules.iter().enumerate().map(item).collect();
        let picker = Picker::new("Permissions", items, move |place, cx| {
            place
                .parse()
                .into_iter()
                .for_each(|place: usize| offer_removal(rules[place].clone(), cx))
        });
        cx.open(picker.when_empty("There are no rules. A lasting approval in the inbox adds one."));
    });
}

fn origin(rule: &ListedRule, cx: &Context) -> String {
    match &rule.origin {
        RuleOrigin::Session => "this session".into(),
        RuleOrigin::Project => "always in this project".into(),
        RuleOrigin::UserSettings => "your config.toml".into(),
        RuleOrigin::Flag => format!("--{}", rule.kind),
        RuleOrigin::File(path) => text::cut_start(
            &path.strip_prefix(&cx.paths.project).unwrap_or(path).to_string_lossy(),
            40,
        ),
    }
}

fn offer_removal(rule: ListedRule, cx: &mut Context) {
    let about = format!("{} {}\nFrom: {}", rule.kind, text::exact(&rule.text), origin(&rule, cx));
    let change = if matches!(rule.origin, RuleOrigin::File(_)) { EDIT } else { REMOVE };
    let items = vec![Item::new("Keep it", ""), Item::new(change, "")];
    let picker = Picker::new("Permission", items, move |choice, cx| {
        match (&*choice, &rule.origin) {
            (EDIT, RuleOrigin::File(path)) => {
                cx.edit_file(path, None);
                cx.send(Command::Reload);
            }
            (REMOVE, _) => cx.send(Command::Revoke(rule.clone())),
            _ => {}
        }
        list(cx);
    });
    cx.open(picker.menu().about(about).on_cancel(list));
}

/// Then asks for how long it is approved.
pub fn edit(request: Seq, offered: &[String], cx: &mut Context) {
    let mut field = Field::wrapping("");
    field.set_text(&offered.join("\n"));
    let take = move |text: String, cx: &mut Context| {
        let rules: Vec<_> =
            text.lines().map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect();
        rules.first().ok_or("Write a rule.")?;
        rules.iter().try_for_each(|rule| rule.parse::<Rule>().map(drop))?;
        let items =
            vec![Item::new("For this session", ""), Item::new("Always in this project", "")];
        let picker = Picker::new("Approve", items, move |choice, cx| {
            let lasting =
                if choice.starts_with("For") { Lasting::Session } else { Lasting::Project };
            cx.send(Command::Answer {
                request,
                answer: Answer::Approve(lasting),
                rules: Some(rules.clone()),
            });
        });
        cx.open(picker.menu().about(text));
        Ok(())
    };
    cx.open(Prompt::new("Edit the rule", field, take).about(SYNTAX));
}
