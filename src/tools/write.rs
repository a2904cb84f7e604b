//! `write`: create a file, or replace all of it.

use schemars::JsonSchema;
use serde::Deserialize;

use super::change::Change;
use super::{Call, Context, Order, Tool, text_file};
use crate::policy::Action;
use crate::protocol::ToolResult;

#[derive(Deserialize, JsonSchema)]
pub struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
    /// Only a patch sets it.
    #[serde(default)]
    #[schemars(skip)]
    delete: bool,
}

impl Tool for Write {
    const NAME: &str = "write";
    const ABOUT: &str = "Create a file, or replace all of it.";
    const ORDER: Order = Order::Alone;

    fn action(&self, cx: &Context) -> Result<Action, String> {
        Ok(Action::Write(cx.locate(&self.path)?))
    }

    async fn preview(&self, call: Call<'_>) -> Result<Option<String>, String> {
        Ok(Some(self.plan(call).await?.into_diff()))
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolResult, String> {
        self.plan(call).await?.save(call).await
    }
}

impl Write {
    async fn plan(&self, call: Call<'_>) -> Result<Change, String> {
        let (content, delete) = (self.content.clone(), self.delete);
        // A link is not the file that would go.
        let is_plain = matches!(call.action, Action::Write(it) if it.named == it.real
            && call.cx.place.on_disk(&it.real).is_ok_and(|file| file.is_file()));
        if delete && !is_plain {
            return Err(format!("{} is no plain file of the project; use `rm`.", self.path));
        }
        let rewrite = move |old: Option<&str>, _: &_| {
            Ok((
                (!delete).then(|| text_file::in_style_of(old.unwrap_or_default(), &content)),
                String::new(),
            ))
        };
        let change = Change::plan(call, rewrite).await?;
        if change.is_stale(call) {
            return Err(format!(
                "{} has changed since you read it, so nothing was written. Read it again first.",
                self.path
            ));
        }
        if change.is_blind(call) {
            return Err(format!(
                "{} exists and you have not read it, so nothing was written. Read it first.",
                self.path
            ));
        }
        Ok(change)
    }
}
