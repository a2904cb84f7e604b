//! Naming the branch that a result is accepted onto.

use crate::protocol::AgentId;
use crate::tui::context::Context;
use crate::tui::field::Field;
use crate::tui::overlay::Prompt;

const ABOUT: &str =
    "Its changes alone become one commit. Your files, index and HEAD stay as they are.";
const WORDS_SUGGESTED: usize = 5;

/// The name, which is never empty, goes to `take`.
pub fn ask_for_branch(
    agent: AgentId,
    cx: &mut Context,
    take: impl Fn(String, &mut Context) + 'static,
) {
    let title = cx.state.agent(agent).map(|it| it.spec.title.to_lowercase()).unwrap_or_default();
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let suggested = words.take(WORDS_SUGGESTED).collect::<Vec<_>>().join("-");
    let field = Field::line(suggested.clone());
    let take = move |name: String, cx: &mut Context| {
        let name = [name, suggested.clone()].into_iter().find(|name| !name.is_empty());
        take(name.ok_or("Write the branch's name.")?, cx);
        Ok(())
    };
    cx.open(Prompt::new(format!("Accept {agent} onto a new branch"), field, take).about(ABOUT));
}
