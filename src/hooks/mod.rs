//! Runs the user's hooks: level by level, and the hooks of one level at once.

mod answer;
mod occasion;
mod printed;
pub mod transcript;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

pub use answer::{Decision, Permission};
pub use occasion::{Call, Occasion};

use crate::catalog::{Hook, HookEvent, HookLevel};
use crate::host::Host;
use crate::policy::{Reach, Rule};
use crate::process::Run;
use crate::protocol::{AgentId, Mode, first_line};
use answer::Answer;

/// How often in a row hooks may send an agent back to work.
pub const MAX_STOP_BLOCKS: u32 = 8;
/// A hook that prints more than this is ended.
const MAX_OUTPUT: usize = 1 << 20;

/// Each hook that nobody waits for holds it while it runs.
static UNDER_WAY: RwLock<()> = RwLock::const_new(());

/// So that one which a session's last event starts gets to run.
pub async fn await_async_hooks(patience: Duration) {
    _ = tokio::time::timeout(patience, UNDER_WAY.write()).await;
}

/// The hooks that apply to one agent now, and what they are told about it.
#[derive(Clone)]
pub struct Hooks {
    pub hooks: Vec<Hook>,
    pub host: Host,
    pub session: String,
    pub transcripts: PathBuf,
    pub agent_type: String,
    pub mode: Mode,
    /// The agent's working folder.
    pub folder: PathBuf,
    /// Where hooks run: never in a worktree, whose scripts its agent could rewrite.
    pub project: PathBuf,
}

/// Says how much of a call, with these arguments, a hook's `if` is about.
pub type Judge<'a> = &'a (dyn Fn(&[Rule], &Call) -> Reach + Sync);

/// A hook that is to run, and whether its `allow` would count.
#[derive(Clone, Copy)]
struct Due<'a> {
    hook: &'a Hook,
    may_approve: bool,
}

impl Hooks {
    /// For an occasion that is no call.
    pub async fn fire(&self, occasion: Occasion, cancel: &CancellationToken) -> Decision {
        self.fire_judging(occasion, &|_, _| Reach::Part, cancel).await
    }

    /// Each run gets a line in the agent's pane, as it ends.
    pub async fn fire_judging(
        &self,
        mut occasion: Occasion,
        judge: Judge<'_>,
        cancel: &CancellationToken,
    ) -> Decision {
        let mut decision = Decision::default();
        let mut rewriter: Option<&Hook> = None;
        for &level in HookLevel::ALL {
            let mut due = self.due(level, &occasion, judge);
            due.extract_if(.., |it| it.hook.is_async)
                .for_each(|it| self.detach(it.hook, &occasion));
            let answers = self.run_all(&due, &occasion, cancel).await;
            let mut answers: Vec<_> = due.into_iter().zip(answers).collect();
            let mut is_replaced = false;
            for (due, answer) in &mut answers {
                if let Some(arguments) = answer.input.as_ref().and_then(|it| occasion.rewrite(it)) {
                    (decision.arguments, rewriter) = (Some(arguments), Some(due.hook));
                    // What was allowed so far was another call.
                    decision.permission.take_if(|it| *it == Permission::Allow);
                }
                // It must not bring back what another has just taken out.
                if is_replaced && answer.output.is_some() {
                    *answer = self.run(*due, &occasion, cancel).await;
                }
                if let Some(output) = occasion.replace_output(answer) {
                    (decision.output, is_replaced) = (Some(output), true);
                }
            }
            for (due, mut answer) in answers {
                if rewriter.is_some_and(|it| it.level == level && !it.runs_the_same_as(due.hook)) {
                    answer.drop_approval();
                }
                decision.add(answer);
            }
        }
        // A rewrite must not slip past the guards that ran before it, or beside it.
        let Some(rewriter) = rewriter else { return decision };
        for &level in HookLevel::ALL.iter().filter(|&&level| level <= rewriter.level) {
            let mut due = self.due(level, &occasion, judge);
            due.retain(|due| !due.hook.runs_the_same_as(rewriter) && !due.hook.is_async);
            for mut answer in self.run_all(&due, &occasion, cancel).await {
                if answer.input.as_ref().is_some_and(|it| occasion.clone().rewrite(it).is_some()) {
                    answer.drop_approval();
                }
                decision.add(Answer { context: None, ..answer });
            }
        }
        decision
    }

    fn due(&self, level: HookLevel, occasion: &Occasion, judge: Judge) -> Vec<Due<'_>> {
        let event = occasion.event(self.host.agent);
        let subjects = occasion.subjects(self.host.agent, &self.agent_type);
        let mut due: Vec<Due> = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.level == level) {
            // In an agent's or a skill's own file, `Stop` is the end of whoever uses it.
            let is_own_stop = level >= HookLevel::Skill
                && (hook.event, event) == (HookEvent::Stop, HookEvent::SubagentStop);
            let matches = subjects.is_empty() || subjects.iter().any(|it| hook.matcher.matches(it));
            let reach = match occasion.call() {
                _ if !(is_own_stop || hook.event == event && matches) => continue,
                Some(call) if !hook.conditions.is_empty() => judge(&hook.conditions, call),
                _ => Reach::Whole,
            };
            let may_approve = hook.may_approve && reach == Reach::Whole;
            match due.iter_mut().find(|other| other.hook.runs_the_same_as(hook)) {
                _ if reach == Reach::Nothing => {}
                Some(twin) => twin.may_approve |= may_approve,
                None => due.push(Due { hook, may_approve }),
            }
        }
        due
    }

    /// What it adds, the agent reads at a later step.
    fn detach(&self, hook: &Hook, occasion: &Occasion) {
        let (run, event) = (
            self.command(hook, self.stdin(occasion).to_string() + "\n"),
            occasion.event(self.host.agent),
        );
        let (host, hook, under_way) = (self.host.clone(), hook.clone(), UNDER_WAY.try_read());
        tokio::spawn(async move {
            let outcome = run.run(&CancellationToken::new(), drop).await;
            let answer = Answer {
                permission: None,
                input: None,
                output: None,
                ..Answer::read(event, &hook, outcome)
            };
            drop(under_way);
            let late = answer
                .block
                .as_ref()
                .map(|reason| format!("too late to block: {}", first_line(reason, 200)));
            let (level, result) = late
                .map_or_else(|| answer.describe(event), |it| (crate::protocol::Level::Warning, it));
            host.notice(
                level,
                format!(
                    "{} {event} hook `{}` (async): {result}",
                    hook.level,
                    first_line(&hook.command_line(), 60)
                ),
            )
            .await;
            if let Some(context) = answer.context {
                host.record(Decision::news(&context)).await;
            }
        });
    }

    async fn run_all(
        &self,
        due: &[Due<'_>],
        occasion: &Occasion,
        cancel: &CancellationToken,
    ) -> Vec<Answer> {
        join_all(due.iter().map(|&due| self.run(due, occasion, cancel)).collect::<Vec<_>>()).await
    }

    async fn run(&self, due: Due<'_>, occasion: &Occasion, cancel: &CancellationToken) -> Answer {
        let (hook, event, started) = (due.hook, occasion.event(self.host.agent), Instant::now());
        let stdin = self.stdin(occasion).to_string() + "\n";
        let outcome = self.command(hook, stdin).run(cancel, |_| {}).await;
        let mut answer = Answer::read(event, hook, outcome);
        if !due.may_approve && answer.drop_approval() {
            answer.ignored.push("its allow, which does not hold for all of this call".to_owned());
        }
        let (severity, result) = answer.describe(event);
        let status = hook.status.as_ref().map(|text| format!("{text}, ")).unwrap_or_default();
        let (command, took) = (first_line(&hook.command_line(), 60), started.elapsed().as_millis());
        let line = format!("{} {event} hook `{command}` ({status}{took} ms): {result}", hook.level);
        self.host.notice(severity, line).await;
        answer
    }

    fn command(&self, hook: &Hook, stdin: String) -> Run {
        let variables = || hook.variables(&self.project);
        let fill = |word: &String| {
            variables().fold(word.clone(), |word, (name, folder)| {
                word.replace(&format!("${{{name}}}"), &folder.to_string_lossy())
            })
        };
        let run = match &hook.args {
            Some(args) => {
                Run::program([&hook.command].into_iter().chain(args).map(fill), &self.project)
            }
            None => Run::shell(&hook.command, &self.project),
        };
        Run {
            env: variables().map(|(name, folder)| (name.into(), folder.into())).collect(),
            stdin: stdin.into(),
            timeout: hook.timeout,
            separate_stderr: true,
            keep: MAX_OUTPUT,
            stop_flood: true,
            ..run
        }
    }

    fn stdin(&self, occasion: &Occasion) -> Value {
        let mut input = occasion.fields();
        input["session_id"] = json!(self.session);
        let transcript =
            |agent| json!(transcript::file(&self.transcripts, agent).to_string_lossy());
        input["transcript_path"] = transcript(AgentId::MAIN);
        input["cwd"] = json!(self.folder.to_string_lossy());
        input["permission_mode"] = json!(self.mode);
        input["hook_event_name"] = json!(occasion.event(self.host.agent));
        if !self.host.agent.is_main() {
            input["agent_transcript_path"] = transcript(self.host.agent);
            input["agent_id"] = json!(self.host.agent);
            input["agent_type"] = json!(self.agent_type);
        }
        input
    }
}
