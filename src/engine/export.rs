//! A whole session as Markdown: the parent's transcript, then each subagent's.

use std::fmt::Write;

use anyhow::Result;

use crate::protocol::*;
use crate::state::State;
use crate::store::Store;

pub fn markdown(store: &mut Store) -> Result<String> {
    let (mut state, mut transcripts) = (State::default(), Vec::<String>::new());
    store.scan(0, |record| {
        state.apply(record);
        transcripts.resize(state.agents.len(), String::new());
        if let Some(transcript) = transcripts.get_mut(record.agent.index()) {
            write_event(transcript, &record.event);
        }
    })?;
    let (title, cost) = (&state.title, state.spend.cost_label());
    let mut text = format!(
        "# {title}\n\nSession {}, {} tokens, {cost}.\n",
        state.session,
        state.spend.tokens()
    );
    for (agent, transcript) in state.agents.iter().zip(transcripts) {
        _ = match agent.spec.parent {
            None => write!(text, "\n## main\n\n{}\n", agent.model),
            Some(parent) => write!(
                text,
                "\n## {} {}: {}\n\n{}, under {parent}, {}\n",
                agent.id, agent.spec.agent_type, agent.spec.title, agent.model, agent.status
            ),
        };
        text += &transcript;
    }
    Ok(text)
}

fn write_event(text: &mut String, event: &Event) {
    let mut part =
        |title: &str, body: &str| _ = write!(text, "\n**{title}**\n\n{}\n", body.trim_end());
    match event {
        Event::Message(message) => match &**message {
            Message::User(input) if input.source == Source::User => part("User", &input.text),
            Message::User(input) if input.source == Source::Brief => {
                part("Brief", &fenced(&input.text))
            }
            Message::User(input) => part("Outrider", &input.text),
            Message::Assistant(reply) => {
                if !reply.text().trim().is_empty() {
                    part("Model", &reply.text());
                }
                for call in reply.calls() {
                    part(&format!("Call {}: {}", call.id, call.name), &fenced(&call.arguments));
                }
            }
            Message::Tool(result) => {
                let kind = if result.is_error { "Error" } else { "Result" };
                part(&format!("{kind} of {}", result.id), &fenced(&result.output));
            }
        },
        Event::Report(report) if !report.flags.is_empty() => {
            let flags =
                report.flags.iter().map(|flag| format!("- {}: {}\n", flag.kind, flag.detail));
            part("Flags", &flags.collect::<String>());
        }
        Event::Checked(checked) => {
            for check in &checked.checks {
                part("Check", &fenced(&format!("{}\n{}", check.headline(), check.output)));
            }
        }
        Event::Verdict { verdict, .. } => part("Verdict", verdict.as_str()),
        Event::Rewound(rewound) => part("Rewind", &format!("The user {}.", rewound.headline())),
        Event::Notice { text, .. } => part("Notice", text),
        _ => {}
    }
}

fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
