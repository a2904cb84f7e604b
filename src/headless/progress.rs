//! What a person sees on stderr while `run` works: a line for each thing that happens.

use crate::protocol::*;

pub fn lines(record: &Record) -> String {
    let lines = match &record.event {
        Event::AgentStarted(spec) if spec.parent.is_some() => {
            vec![format!("launched {}: {}", spec.agent_type, spec.title)]
        }
        Event::Message(message) => match &**message {
            Message::Assistant(reply) => {
                let calls = reply.calls().filter(|call| call.name != "task");
                calls.map(|call| format!("{} {}", call.name, call.subject())).collect()
            }
            Message::Tool(result) if result.is_error => {
                vec![format!("  {}", first_line(&result.output, 400))]
            }
            _ => Vec::new(),
        },
        Event::Report(report) => {
            let flags = report.flags.iter().map(|flag| format!("  {}: {}", flag.kind, flag.detail));
            let headline =
                format!("{}  {}", report.digest.result, first_line(&report.digest.tldr, 200));
            std::iter::once(headline).chain(flags).collect()
        }
        Event::Status { status: status @ (Status::Held | Status::Paused), .. } => {
            vec![status.to_string()]
        }
        Event::Gate(gate) if gate.passed() => vec![gate.headline()],
        Event::Gate(gate) => vec![format!("{}:\n{}", gate.headline(), gate.output)],
        Event::Checking(Some(Checking { is_running: true, .. })) => vec!["checking".into()],
        Event::Checked(checked) => {
            let line = |check: &Check| match check.state {
                CheckState::Failed => format!("{}:\n{}", check.headline(), check.output),
                _ => check.headline(),
            };
            checked.checks.iter().map(line).chain(checked.new_tests()).collect()
        }
        Event::Process { id, change: ProcessChange::Ended(end) } => vec![format!("{id} {end}")],
        Event::SetAside(_) => vec!["set aside".into()],
        Event::Notice { text, .. } => vec![text.clone()],
        _ => Vec::new(),
    };
    lines
        .iter()
        .map(|line| format!("{:<4} {}\n", record.agent, printable(line.trim_end())))
        .collect()
}
