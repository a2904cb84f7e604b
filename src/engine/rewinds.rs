//! What a rewind and `/diff` need from the store and the files. All of it is read aside.

use anyhow::{Context, Result};
use futures_util::FutureExt;

use super::core::{Action, Input, Past};
use super::{Caller, Engine, sentence};
use crate::protocol::*;
use crate::state::State;
use crate::store::Store;
use crate::workplace::{RewindOrder, Workplaces};

pub fn checkpoints(store: &mut Store) -> Result<Response> {
    let listed = store.prompts()?.into_iter().zip(1..);
    let listed = listed.map(|(it, number)| Checkpoint { number, prompt: it.text, at: it.at });
    let can_undo = store.last_rewind()?.is_some();
    Ok(Response::Checkpoints { checkpoints: listed.collect(), can_undo })
}

/// A rewind, or its preview.
pub fn obey(
    engine: &mut Engine,
    caller: Caller,
    wish: Rewind,
    only_looks: bool,
) -> Result<(), String> {
    let past = engine.journal.reader().map_err(sentence)?.aside(|store| past(store, wish));
    engine.after(past, move |engine, past| match past {
        Ok(past) if only_looks => {
            let order = past.order(None);
            let files = with_log(engine, move |places| places.rewind(&order));
            engine.after(files, move |engine, files| {
                let plan = files.map(|files| engine.core.rewind_plan(&past, files).into());
                engine.reply(caller, plan.map(Response::Rewind).map_err(sentence));
            });
        }
        Ok(past) => engine.act(caller, Action::Rewind(past)),
        Err(error) => engine.reply(caller, Err(sentence(error))),
    });
    Ok(())
}

fn past(store: &mut Store, mut wish: Rewind) -> Result<Box<Past>> {
    let (seq, prompt, earlier_mail) = match wish.to {
        Point::Undo => {
            let last = store.last_rewind()?.context("there is no rewind to undo")?;
            wish.restores = last.restores;
            (last.from, String::new(), usize::MAX)
        }
        Point::Checkpoint(number) => {
            let prompts = store.prompts()?;
            let prompt = number.checked_sub(1).and_then(|at| prompts.get(at));
            let prompt = prompt.with_context(|| match prompts.len() {
                0 => "there is no checkpoint: each message to the parent makes one".to_owned(),
                last => format!("there is no checkpoint {number}: they go from 1 to {last}"),
            })?;
            let together = prompts[..number - 1].iter().filter(|it| it.after == prompt.after);
            (prompt.after, prompt.text.clone(), together.count())
        }
    };
    let mut state = State::default();
    store.scan(0, |record| {
        if record.seq <= seq {
            state.apply(record);
        }
    })?;
    Ok(Box::new(Past { wish, state, prompt, earlier_mail }))
}

/// Reads or writes the files, once the calls that a crash cut off are in the log.
pub fn with_log<T: Send + 'static, F: FnOnce(&Workplaces) -> Result<T> + Send + 'static>(
    engine: &Engine,
    work: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    let writers = engine.state().agents.iter().filter(|it| it.spec.grant.access == Access::Write);
    let writers = writers.filter(|agent| agent.spec.place == Place::Checkout);
    let watchers = Vec::from_iter(writers.map(|agent| engine.watcher(agent.id)));
    engine.places.clone().aside(move |places| {
        watchers.iter().try_for_each(|watcher| watcher.end_stale_call())?;
        work(places)
    })
}

/// Performs [`Effect::Rewind`](super::core::Effect::Rewind).
pub fn perform(engine: &mut Engine, order: RewindOrder) {
    let sync = engine.journal.store.full_sync();
    let written = with_log(engine, move |places| match order.seq {
        Some(_) => {
            sync().context("the session cannot be saved, so nothing was written")?;
            places.rewind(&order)
        }
        // The files stay, so a fault of theirs must not keep the conversation from going back.
        None => Ok(places.rewind(&order).unwrap_or_default()),
    });
    // A process may write as it ends.
    let stopped = engine.processes.stopped();
    engine.after(stopped.then(|()| written), |engine, outcome| {
        let (mut reports, mut faults) = (Vec::new(), Vec::new());
        for agent in engine.core.reports_for_rewind() {
            let Some(result) = &agent.headline else { continue };
            match engine
                .journal
                .store
                .checked_report(result.version, result.checks.map(|it| it.event))
            {
                Ok(report) => reports.push((agent.id, report)),
                Err(error) => faults.push((agent.id, error)),
            }
        }
        engine.feed(Input::Rewound(outcome.map_err(sentence), reports));
        for (id, error) in faults {
            engine.notice(id, Level::Error, format!("Its result cannot be read: {error:#}"));
        }
    });
}
