//! `todo`: an agent's list of steps, which its pane shows.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Tool};
use crate::protocol::{Todo, ToolResult};

const MOST_ITEMS: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub struct SetTodo {
    items: Vec<Todo>,
}

impl Tool for SetTodo {
    const NAME: &str = "todo";
    const ABOUT: &str =
        "For a long job, show the user all your steps. Update it beside other calls.";

    async fn run(&self, _: Call<'_>) -> Result<ToolResult, String> {
        match self.items.len() {
            ..=MOST_ITEMS => Ok(Todo::result(&self.items)),
            _ => Err(format!("A list has {MOST_ITEMS} items at most; join some.")),
        }
    }
}
