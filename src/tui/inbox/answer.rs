//! What the user can say to each kind of entry, and the commands that it comes to.

use ratatui::text::{Line, Span};

use super::Entry;
use crate::protocol::{Answer, Ask, Command, Lasting, Seq};
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::overlay::{Item, Picker, Prompt, choose, permissions};
use crate::tui::review::{Draft, give_verdict};
use crate::tui::{checks, text};

pub struct Choice {
    pub action: Action,
    pub word: &'static str,
    meaning: String,
}

fn ask(request: Seq, cx: &Context) -> Option<&Ask> {
    cx.state.requests.get(&request).map(|request| &request.ask)
}

fn meaning(action: Action) -> &'static str {
    if action == Action::Check { "run its checks again" } else { action.help() }
}

pub fn choices(entry: Entry, cx: &Context) -> Vec<Choice> {
    let choice = |action, word, meaning: &str| Choice { action, word, meaning: meaning.to_owned() };
    let ask = match entry {
        Entry::Request(_, request) => ask(request, cx),
        Entry::Held(id, _) => {
            let mut choices = vec![
                choice(Action::OpenCitation, "review", "review its evidence and its diff"),
                choice(Action::Accept, "accept", "accept it as it is"),
                choice(Action::SendBack, "send back", "send it back with a note"),
                choice(Action::Reject, "reject", "reject it"),
                choice(
                    Action::AcceptClean,
                    "all clean",
                    "accept every clean result that changes no files",
                ),
            ];
            if entry.is_landing(cx) {
                choices.truncate(1);
            }
            let hints = checks::hints(&cx.state[id], &cx.state).into_iter();
            choices.splice(1..1, hints.map(|(action, word)| choice(action, word, meaning(action))));
            return choices;
        }
        Entry::Halted(_) => {
            return vec![
                choice(Action::Open, "retry", "go on from that step, with a note if you like"),
                choice(Action::Deny, "set aside", "set it aside; /retry still takes it on"),
            ];
        }
        Entry::Stopped(_) => {
            return vec![
                choice(Action::Open, "resume", "resume it"),
                choice(Action::ResumeAll, "resume all", "resume every agent that has stopped"),
                choice(Action::OtherModel, "other model", "resume it on another model"),
                choice(Action::Deny, "cancel", "cancel it"),
            ];
        }
    };
    match ask {
        Some(ask @ (Ask::Approval(approval) | Ask::Denied(approval))) => {
            let rules = text::one_line(&approval.rules.join(", "));
            let mut choices = vec![match ask.is_offer() {
                true => choice(Action::Approve, "allow", "allow this call, and have it carry on"),
                false => choice(Action::Approve, "once", "approve once"),
            }];
            if !rules.is_empty() {
                choices.extend([
                    choice(
                        Action::ApproveSession,
                        "session",
                        &format!("approve for this session: {rules}"),
                    ),
                    choice(
                        Action::ApproveProject,
                        "always",
                        &format!("approve always in this project: {rules}"),
                    ),
                    choice(Action::EditRule, "edit", "edit that rule first"),
                ]);
            }
            if ask.is_offer() {
                choices.push(choice(Action::Deny, "leave", "leave it denied"));
            } else {
                choices.push(choice(Action::Deny, "deny", "deny"));
                choices.push(choice(Action::DenyWithReason, "say why", "deny, and tell it why"));
            }
            choices
        }
        Some(Ask::Install(_)) => vec![
            choice(Action::Approve, "install", "run it in your checkout, as your own command"),
            choice(Action::Deny, "not now", "not now"),
        ],
        Some(Ask::Question { .. }) => vec![
            choice(Action::Open, "answer", "answer in your own words"),
            choice(Action::Deny, "decline", "decline to answer"),
        ],
        Some(Ask::Plan) => vec![
            choice(Action::Approve, "approve", "approve the plan and start; edits still ask"),
            choice(
                Action::ApproveSession,
                "with edits",
                "approve it, and accept edits for this session",
            ),
            choice(Action::Deny, "not yet", "stay in plan mode"),
            choice(Action::DenyWithReason, "say why", "stay in plan mode, and say what to change"),
        ],
        Some(Ask::Borrow(_)) => vec![
            choice(Action::Approve, "yes", "start them, in every project, until they change"),
            choice(Action::Deny, "no", "leave them off, and do not ask again"),
        ],
        Some(Ask::Trust(_)) => vec![
            choice(Action::Approve, "trust", "trust them, until they change"),
            choice(Action::Deny, "don't", "go on without them"),
        ],
        None => Vec::new(),
    }
}

/// The choices with their keys, after an empty line.
pub fn legend(entry: Entry, width: usize, cx: &Context) -> Vec<Line<'static>> {
    let rows = |choice: Choice| {
        let key = Span::styled(format!("{:<7}", cx.keymap.label(choice.action)), cx.theme.key);
        text::hang(key, Line::from(Span::styled(choice.meaning, cx.theme.text)), width)
    };
    [Line::default()].into_iter().chain(choices(entry, cx).into_iter().flat_map(rows)).collect()
}

/// Answers a question with one of its options.
pub fn option(entry: Entry, place: usize, cx: &mut Context) {
    if let Entry::Request(_, request) = entry
        && let Some(Ask::Question { options, .. }) = ask(request, cx)
        && let Some(option) = options.get(place).cloned()
    {
        cx.send(Command::Answer { request, answer: Answer::Text(option), rules: None });
    }
}

pub fn act(entry: Entry, action: Action, cx: &mut Context) {
    if choices(entry, cx).iter().any(|choice| choice.action == action) {
        match entry {
            Entry::Request(_, request) => answer(request, action, cx),
            Entry::Held(agent, version) => match action {
                Action::Accept => give_verdict(
                    agent,
                    Some(version),
                    Draft::on_result(agent, cx).accept(),
                    cx,
                    |reply, cx| cx.show(reply),
                ),
                Action::SendBack => cx.run(action, agent),
                Action::AcceptClean => cx.send(Command::AcceptClean),
                _ => cx.open(Prompt::text(
                    Draft::on_result(agent, cx).asking_reason(agent),
                    "",
                    move |why, cx| {
                        cx.run(Action::Reject, format!("{agent} {why}"));
                    },
                )),
            },
            Entry::Halted(number) if action == Action::Deny => _ = cx.set_aside.insert(number),
            Entry::Halted(_) => {
                cx.open(Prompt::text("Retry with a note (optional)", "", |note, cx| {
                    cx.send(Command::Retry(note))
                }))
            }
            Entry::Stopped(agent) => match action {
                Action::Open => cx.run(Action::CarryOn, agent),
                Action::ResumeAll => cx.run(Action::CarryOn, "all"),
                Action::Deny => cx.run(Action::Cancel, agent),
                _ => cx.list_then(move |cx| {
                    let resume = move |model, cx: &mut Context| {
                        cx.run(Action::CarryOn, format!("{agent} {model}"))
                    };
                    cx.open(choose::models(&format!("Resume {agent} on"), cx, resume));
                }),
            },
        }
    } else if action == Action::Open {
        // Enter never approves by itself: it offers the choices, for the arrow keys.
        let item = |it: Choice| {
            Item::new(it.action.name(), "").labelled(it.meaning).tagged(cx.keymap.label(it.action))
        };
        let items = choices(entry, cx).into_iter().map(item).collect();
        let picker = Picker::new(
            format!("{} {}", entry.agent(), entry.gist(cx).1),
            items,
            move |name, cx| {
                Action::named(&name).into_iter().for_each(|action| act(entry, action, cx));
            },
        );
        cx.open(picker.menu());
    }
}

fn answer(request: Seq, action: Action, cx: &mut Context) {
    let send =
        move |answer, cx: &mut Context| cx.send(Command::Answer { request, answer, rules: None });
    match (action, ask(request, cx)) {
        (Action::Open, Some(Ask::Question { question, .. })) => {
            let prompt =
                Prompt::text("Your answer", "", move |text, cx| send(Answer::Text(text), cx));
            cx.open(prompt.about(question));
        }
        (Action::EditRule, Some(Ask::Approval(it) | Ask::Denied(it))) => {
            permissions::edit(request, &it.rules.clone(), cx)
        }
        (Action::Approve, Some(Ask::Trust(_) | Ask::Borrow(_))) | (Action::ApproveProject, _) => {
            send(Answer::Approve(Lasting::Project), cx)
        }
        (Action::Approve, _) => send(Answer::Approve(Lasting::Once), cx),
        (Action::ApproveSession, _) => send(Answer::Approve(Lasting::Session), cx),
        (Action::DenyWithReason, _) => {
            cx.open(Prompt::text("Why not?", "", move |why, cx| send(Answer::Deny(why), cx)))
        }
        _ => send(Answer::Deny(String::new()), cx),
    }
}
