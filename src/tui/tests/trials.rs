//! Made-up sessions with checks and attempts.

use std::sync::Arc;

use serde_json::json;

use super::answers::changed;
use super::session::Session;
use crate::protocol::*;

const OUTPUT: &str = "running 2 tests\ntest refresh_keeps_scope ... \x1b[32mok\x1b[0m\n\
    test expiry_uses_utc ... \x1b[31mFAILED\x1b[0m\n\x1b]0;title\x07test result: 1 passed; 1 failed\n";
const STATES: [CheckState; 5] = [
    CheckState::Failed,
    CheckState::Passed,
    CheckState::AlreadyFailing,
    CheckState::OutOfDate,
    CheckState::Skipped,
];

impl Session {
    /// Results whose checks are in each state in turn; of every sixth they are running.
    pub fn with_checks(subagents: u32) -> Self {
        Self::checked(subagents, None)
    }

    pub fn with_attempts(subagents: u32) -> Self {
        let count = (subagents / 2).clamp(2, Attempts::MOST);
        Self::checked(count, Some(Attempts { first: AgentId(1), count }))
    }

    fn checked(subagents: u32, attempts: Option<Attempts>) -> Self {
        let (mut session, main) = (Self { attempts, ..Self::with(0) }, AgentId::MAIN);
        let checks = vec!["cargo test".into(), "cargo clippy".into()];
        session.add(main, Event::Controls(Controls { checks, ..session.state.controls.clone() }));
        session.start(main, None, ("main", ""), "Move the clock to UTC.");
        session.reply(main, "", vec![("task".into(), "task", json!({"description": "use UTC"}))]);
        for id in (1..=subagents).map(AgentId) {
            session.start(id, Some(main), ("general", "use UTC"), "Use UTC.");
            session.reply(id, "", Vec::new());
            let state = STATES.get((id.index() - 1) % 6).copied();
            session.add(id, Event::Report(Arc::new(report(state.unwrap_or(CheckState::Passed)))));
            session.status(id, Status::Held, None);
            if state == Some(CheckState::OutOfDate) {
                session.add(id, Event::Outdated(true));
            } else if state.is_none() {
                session.add(id, Event::Checking(Some(Checking { is_running: true, lands: false })));
                let text = format!("$ cargo test\n{OUTPUT}");
                session.deltas.push((id, Delta::Output { call: CHECK_OUTPUT.into(), text }));
            }
        }
        session.add(AgentId(1), Event::Awaited("task".into()));
        session.status(main, Status::Waiting, None);
        session
    }

    pub fn waits_for_checks(&self, command: &Command) -> bool {
        use Command::*;
        let may_wait = matches!(
            command,
            Check { .. } | Judge { .. } | AcceptTogether { .. } | EndChecks { .. }
        );
        may_wait && !self.state.controls.checks.is_empty()
    }
}

pub fn checked(state: CheckState) -> Checked {
    let commands = ["cargo test".to_owned(), "cargo clippy".to_owned()];
    let [test, lint] = commands.clone().map(|command| Check {
        counts: None,
        command,
        state: CheckState::Passed,
        exit_code: Some(0),
        output: String::new(),
    });
    let failing = Check { state, exit_code: Some(101), output: OUTPUT.into(), ..test.clone() };
    let flags = Vec::from_iter(
        (state == CheckState::Failed)
            .then(|| Flag { kind: FlagKind::CheckFailed, detail: failing.headline() }),
    );
    let (test, tests_fail_without_change) = match state {
        CheckState::Skipped => return Checked::skipped(&commands, "you skipped it"),
        CheckState::Passed | CheckState::OutOfDate => (test, Some(state == CheckState::Passed)),
        CheckState::Failed | CheckState::AlreadyFailing => (failing, None),
    };
    let (checks, tree) = (vec![test, lint], "tree".to_owned());
    Checked { checks, tree, flags, tests_fail_without_change, ..Checked::default() }
}

fn report(state: CheckState) -> Report {
    let ran = CommandFact {
        unknown: false,
        command: "cargo test clock".into(),
        exit_code: Some(0),
        counts: Some("1 passed".into()),
        subset: true,
    };
    let text = "    assert_eq!(now().zone(), Local);".to_owned();
    let facts = WorkFacts {
        commands_since_edit: vec![ran],
        removed_test_lines: vec![RemovedLine { path: "tests/clock.rs".into(), line: 7, text }],
        ..WorkFacts::default()
    };
    let (result, tldr) = (Outcome::Success, "The clock is in UTC.".to_owned());
    let files = vec![changed("src/auth/clock.rs").change];
    let mut report = Report {
        digest: Digest { result, tldr, summary: "One line changed.".into(), ..Digest::default() },
        changes: Some(ChangeSet { files, ..ChangeSet::default() }),
        facts: Some(facts),
        ..Report::default()
    };
    report.adopt(Arc::new(checked(state)));
    report
}
