//! What users have written and installed for other tools works here.

mod commands;
mod hooks;
mod installed;
mod instructions;
mod servers;

use crate::support::*;

fn hello() -> Mock {
    Mock::replying([Reply::text("Hello.")])
}

/// The words after each `MARK-` of a request, in their order.
pub fn marks(text: &str) -> Vec<&str> {
    text.split("MARK-")
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '-').next())
        .collect()
}

fn notices(run: &Run) -> String {
    run.all("notice").iter().map(|it| format!("{}\n", it["message"].as_str().unwrap())).collect()
}

/// A hook of each of these events, which logs its input.
pub fn logging(events: &[&str], log: &str) -> Value {
    let group = json!([{"hooks": [{"type": "command", "command": format!("cat >> ~/{log}; echo >> ~/{log}")}]}]);
    json!({"hooks": Value::from_iter(events.iter().map(|event| (*event, group.clone())))})
}

impl Site {
    pub fn logged(&self, log: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.home.join(log)).unwrap_or_default();
        serde_json::Deserializer::from_str(&log).into_iter().flatten().collect()
    }
}
