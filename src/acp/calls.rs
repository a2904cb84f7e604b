//! What a program's tool call is, in the terms of Outrider's own tools.

use std::path::PathBuf;

use agent_client_protocol_schema::v1 as acp;
use serde_json::{Map, Value, json};

use crate::mcp::serve::{SERVER_NAME, TOOLS};
use crate::protocol::{Todo, TodoState, ToolCall};
use crate::tools::Context;

/// A call, from all the updates to it so far.
pub struct Reported {
    pub call: acp::ToolCall,
    /// What it has printed, where that comes apart from its content.
    pub printed: String,
    pub exit: Option<Value>,
    /// One for each file, if it edits several.
    pub recorded: Vec<ToolCall>,
    pub denial: Option<String>,
    /// How much of its output has been shown.
    pub shown: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Deed {
    Command(String),
    Read(PathBuf),
    Search,
    Edit(Vec<PathBuf>),
    Fetch(String),
    WebSearch(String),
    /// One of Outrider's own tools, which is recorded and judged when it arrives.
    Served,
    /// It only concerns the program itself, as a note or the search for a tool does.
    Inward,
    SwitchMode,
    Other,
}

impl Reported {
    pub fn new(id: acp::ToolCallId) -> Self {
        let (printed, exit, recorded, denial, shown) = Default::default();
        Self { call: acp::ToolCall::new(id, ""), printed, exit, recorded, denial, shown }
    }

    pub fn update(
        &mut self,
        mut fields: acp::ToolCallUpdateFields,
        meta: Option<Map<String, Value>>,
    ) {
        let meta = Value::from(meta.unwrap_or_default());
        for key in ["terminal_output", "terminal_output_delta"] {
            self.printed += meta[key]["data"].as_str().unwrap_or_default();
        }
        self.exit = meta.get("terminal_exit").cloned().or(self.exit.take());
        // A request for permission may repeat less than is known.
        fields.locations.take_if(|locations| locations.is_empty());
        let has_diff =
            |content: &[_]| content.iter().any(|it| matches!(it, acp::ToolCallContent::Diff(_)));
        fields.content.take_if(|content| has_diff(&self.call.content) && !has_diff(content));
        self.call.update(fields);
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.call.status, acp::ToolCallStatus::Completed | acp::ToolCallStatus::Failed)
    }

    pub fn argument(&self, names: &[&str]) -> Option<String> {
        let input = self.call.raw_input.as_ref()?;
        names.iter().find_map(|name| Some(input[name].as_str()?.to_owned()))
    }

    pub fn diffs(&self) -> impl Iterator<Item = &acp::Diff> {
        self.call.content.iter().filter_map(|content| match content {
            acp::ToolCallContent::Diff(diff) => Some(diff),
            _ => None,
        })
    }

    /// `None` while its arguments have yet to come, unless this is the `last_chance`.
    pub fn deed(&self, last_chance: bool) -> Option<Deed> {
        use acp::ToolKind as Kind;
        let acp::ToolCall { kind, title, raw_input, locations, status, .. } = &self.call;
        let mut paths: Vec<_> = self.diffs().map(|diff| diff.path.clone()).collect();
        if paths.is_empty() {
            paths.extend(locations.iter().map(|location| location.path.clone()));
        }
        paths.dedup();
        let is_known = last_chance || *status != acp::ToolCallStatus::Pending;
        let has_input =
            raw_input.as_ref().and_then(Value::as_object).is_some_and(|it| !it.is_empty());
        Some(match kind {
            _ if self.is_served() => Deed::Served,
            Kind::Execute if let Some(command) = self.command() => Deed::Command(command),
            // Gemini CLI has the command only there.
            Kind::Execute if raw_input.is_none() => Deed::Command(title.clone()),
            Kind::Edit | Kind::Delete | Kind::Move
                if !paths.is_empty() && (is_known || self.diffs().next().is_some()) =>
            {
                Deed::Edit(paths)
            }
            Kind::Read if paths.len() == 1 && self.argument(&["pattern"]).is_none() => {
                Deed::Read(paths.remove(0))
            }
            Kind::Execute | Kind::Edit | Kind::Delete | Kind::Move if !last_chance => return None,
            _ if !is_known && !has_input => return None,
            Kind::Fetch if let Some(url) = self.argument(&["url"]) => Deed::Fetch(url),
            Kind::Fetch if let Some(query) = self.argument(&["query"]) => Deed::WebSearch(query),
            Kind::Read | Kind::Search => Deed::Search,
            Kind::Think => Deed::Inward,
            Kind::SwitchMode => Deed::SwitchMode,
            _ => Deed::Other,
        })
    }

    fn command(&self) -> Option<String> {
        match &self.call.raw_input.as_ref()?["command"] {
            Value::String(command) => Some(command.clone()),
            Value::Array(words) => {
                match &words.iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
                    [_shell, "-c" | "-lc", script] => Some((*script).to_owned()),
                    words => Some(words.join(" ")),
                }
            }
            _ => None,
        }
    }

    /// Each program has its own way to join the names of a server and a tool.
    fn is_served(&self) -> bool {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let is_named = |name: &String| {
            let name = letters(name.split(':').next().unwrap_or_default());
            TOOLS.map(letters).iter().any(|tool| {
                [
                    format!("{SERVER_NAME}{tool}"),
                    format!("mcp{SERVER_NAME}{tool}"),
                    format!("{tool}{SERVER_NAME}mcpserver"),
                ]
                .contains(&name)
            })
        };
        let is_command = self.call.kind == acp::ToolKind::Execute
            && (self.call.raw_input.is_none() || self.command().is_some());
        let parts = self.argument(&["server"]).zip(self.argument(&["tool"]));
        let joined = parts.map(|(server, tool)| server + &tool);
        !is_command && self.call.name.iter().chain([&self.call.title]).chain(&joined).any(is_named)
    }

    /// The tool's name as the program gives it, in one word.
    pub fn own_name(&self) -> String {
        let name = self.call.name.as_ref().unwrap_or(&self.call.title);
        let word = name.split([' ', ':']).next().filter(|word| !word.is_empty()).unwrap_or("tool");
        word.chars().take(64).collect()
    }

    pub fn as_calls(&self, deed: &Deed, cx: &Context) -> Vec<ToolCall> {
        let path = |path: &PathBuf| json!({"path": name_of(path, cx).to_string_lossy()});
        let call = match deed {
            Deed::Served => return Vec::new(),
            Deed::Edit(paths) => {
                return paths.iter().map(|it| ToolCall::new("edit", &path(it))).collect();
            }
            Deed::Command(command) => ToolCall::new("bash", &json!({"command": command})),
            Deed::Read(file) => ToolCall::new("read", &path(file)),
            Deed::Search => match self.argument(&["pattern", "query"]) {
                Some(pattern) => ToolCall::new("grep", &json!({"pattern": pattern})),
                None => ToolCall::new("search", &json!({"description": self.call.title})),
            },
            Deed::Fetch(url) => ToolCall::new("webfetch", &json!({"url": url})),
            Deed::WebSearch(query) => ToolCall::new("websearch", &json!({"query": query})),
            Deed::Inward | Deed::SwitchMode | Deed::Other => {
                let name = self.own_name();
                // Under the name of one of Outrider's, it would be taken for what that does.
                let is_taken = crate::tools::names().contains(&name);
                let input = self.call.raw_input.clone().filter(Value::is_object);
                let input = input.unwrap_or_else(|| json!({"description": self.call.title}));
                ToolCall::new(&if is_taken { format!("its_{name}") } else { name }, &input)
            }
        };
        vec![call]
    }
}

/// As Outrider's own tools would name it.
pub fn name_of(path: &std::path::Path, cx: &Context) -> PathBuf {
    cx.locate(&path.to_string_lossy()).map_or_else(|_| path.to_owned(), |it| cx.name_of(&it.real))
}

pub fn plan(plan: &acp::Plan) -> (ToolCall, Vec<Todo>) {
    let item = |entry: &acp::PlanEntry| Todo {
        text: entry.content.clone(),
        state: match entry.status {
            acp::PlanEntryStatus::Completed => TodoState::Done,
            acp::PlanEntryStatus::InProgress => TodoState::Doing,
            _ => TodoState::Pending,
        },
    };
    let items: Vec<_> = plan.entries.iter().map(item).collect();
    (ToolCall::new("todo", &json!({"items": items})), items)
}
