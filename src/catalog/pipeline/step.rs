//! The steps of a pipeline file as they are written, and their mistakes.

use serde::Deserialize;

use crate::catalog::template;
use crate::config::nearest;
use crate::protocol::*;

const MAX_RETRIES: u32 = 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StepEntry {
    pub id: String,
    #[serde(alias = "subagent_type")]
    agent: Option<String>,
    needs: Texts,
    gate: String,
    retries: u32,
    review: String,
    for_each: Option<ForEach>,
    description: String,
    prompt: String,
    objective: String,
    why: String,
    starting_points: Texts,
    constraints: Texts,
    deliverable: String,
    write_scope: Texts,
    model: Option<String>,
    mode: String,
    execution_mode: String,
    isolation: String,
    run_in_background: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum Texts {
    Many(Vec<String>),
    One(String),
}

impl Default for Texts {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl Texts {
    fn list(&self) -> Vec<String> {
        let texts = match self {
            Self::Many(texts) => texts,
            Self::One(text) => std::slice::from_ref(text),
        };
        texts.iter().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect()
    }
}

/// A mistake: the step, its key, the lint rule and the message.
type Fault = (usize, &'static str, &'static str, String);

pub fn read_step(all: &[&StepEntry], index: usize, faults: &mut Vec<Fault>) -> PipelineStep {
    let (step, id) = (all[index], all[index].id.trim());
    let mut fault = |key, rule, message: String| faults.push((index, key, rule, message));
    let find = |id: &str| all.iter().position(|other| other.id.trim().eq_ignore_ascii_case(id));
    if id.is_empty() {
        fault("id", "syntax", "this step has no id; add `id = \"NAME\"`".into());
    } else if find(id) != Some(index) {
        fault("id", "duplicate-id", format!("an earlier step has the id `{id}`; rename one"));
    }
    let mut needs = Vec::new();
    for need in step.needs.list() {
        let ids = || all.iter().map(|other| other.id.trim());
        match (find(&need), nearest(&need, ids())) {
            (Some(found), _) => needs.extend((!needs.contains(&found)).then_some(found)),
            (None, Some(id)) => fault(
                "needs",
                "unknown-step",
                format!("there is no step `{need}`; did you mean `{id}`?"),
            ),
            (None, None) => {
                let ids = ids().collect::<Vec<_>>().join(", ");
                fault(
                    "needs",
                    "unknown-step",
                    format!("there is no step `{need}`; the steps are {ids}"),
                );
            }
        }
    }
    let mut is_second = |key, value: &str, words: [&str; 2]| {
        let found = words.iter().position(|word| word.eq_ignore_ascii_case(value.trim()));
        if found.is_none() && !value.trim().is_empty() {
            fault(key, "bad-value", format!("`{key}` is `{}` or `{}`", words[0], words[1]));
        }
        found == Some(1)
    };
    let skips_clean_review = is_second("review", &step.review, ["default", "flagged"]);
    let mut task = Task {
        description: step.description.clone(),
        brief: Brief {
            prompt: step.prompt.clone(),
            objective: step.objective.clone(),
            why: step.why.clone(),
            starting_points: step.starting_points.list(),
            constraints: step.constraints.list(),
            deliverable: step.deliverable.clone(),
            write_scope: WriteScope::read(step.write_scope.list()),
        },
        subagent_type: step.agent.clone(),
        single: is_second("mode", &step.mode, ["multi", "single"]),
        fork: is_second("execution_mode", &step.execution_mode, ["fresh_agent", "fork_context"]),
        worktree: is_second("isolation", &step.isolation, ["default", "worktree"]),
        background: Some(step.run_in_background),
        model: step.model.clone(),
        ..Task::default()
    };
    if step.prompt.trim().is_empty() && step.objective.trim().is_empty() {
        fault(
            "prompt",
            "syntax",
            "this step has nothing to do; give it a `prompt` or an `objective`".into(),
        );
    }
    for (key, text) in template::texts(&mut task) {
        if let Err(message) = template::check(text, step.for_each.is_some()) {
            fault(key, "unknown-placeholder", message);
        }
    }
    if let Err(message) = template::check_gate(&step.gate) {
        fault("gate", "unknown-placeholder", message);
    }
    if step.retries > MAX_RETRIES {
        fault("retries", "bad-value", format!("`retries` is {MAX_RETRIES} at most"));
    }
    match &step.for_each {
        Some(ForEach::List(items)) if items.is_empty() => {
            fault("for_each", "bad-value", "`for_each` is empty; list its items".into())
        }
        Some(ForEach::Glob(glob)) if let Err(cause) = crate::globs::compile(glob, false) => {
            let glob = crate::protocol::first_line(glob, 200);
            fault("for_each", "bad-value", format!("`{glob}` is not a glob: {cause}"));
        }
        _ => {}
    }
    let gate = Some(step.gate.trim().to_owned()).filter(|gate| !gate.is_empty());
    PipelineStep {
        gate_name: None,
        id: id.to_owned(),
        needs,
        task,
        gate,
        retries: step.retries,
        for_each: step.for_each.clone(),
        skips_clean_review,
    }
}

/// As written, except that a step comes after those that it needs.
pub fn in_order(steps: &[PipelineStep], faults: &mut Vec<Fault>) -> Vec<usize> {
    let mut order = Vec::new();
    while let Some(first) = (0..steps.len()).find(|index| !order.contains(index)) {
        let unmet =
            |index: usize| steps[index].needs.iter().copied().find(|need| !order.contains(need));
        let mut path = vec![first];
        while let Some(need) = path.last().and_then(|&last| unmet(last)) {
            if let Some(start) = path.iter().position(|&index| index == need) {
                let ids: Vec<_> =
                    path[start..].iter().chain([&need]).map(|&it| &*steps[it].id).collect();
                let message = format!(
                    "these steps wait for each other: {}; remove one need",
                    ids.join(" needs ")
                );
                faults.push((need, "needs", "cycle", message));
                return order;
            }
            path.push(need);
        }
        order.extend(path.pop());
    }
    order
}
