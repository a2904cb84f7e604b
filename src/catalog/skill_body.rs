//! A skill's body with its arguments filled in. Arguments are text: they are not searched for more.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Skill;
use super::mentions::mentions;
use crate::protocol::Insert;

static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(\\)?\$(?:ARGUMENTS\[([0-9]+)\]|([0-9]+)|\{([A-Za-z_]+)\}|([A-Za-z_]\w*))").ok()
});
static COMMAND: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?ms)^```![ \t]*\n(.*?)\n```|(?:^|[ \t])!`([^`\n]+)`").ok());

struct Filler<'a> {
    skill: &'a Skill,
    project: &'a Path,
    arguments: &'a str,
    words: Vec<String>,
    is_used: bool,
}

impl Skill {
    pub(super) fn render(&self, arguments: &str, project: &Path) -> String {
        let mut filler = Filler::new(self, arguments, project);
        let text = filler.fill(&self.body, false);
        match filler.arguments {
            arguments if filler.is_used || arguments.is_empty() => text,
            arguments => format!("{text}\n\nARGUMENTS: {arguments}"),
        }
    }

    /// The commands to run and the files to read for it.
    pub fn inserts(&self, arguments: &str, project: &Path) -> Vec<Insert> {
        let mut filler = Filler::new(self, arguments, project);
        let commands = COMMAND
            .iter()
            .filter(|_| self.runs_commands)
            .flat_map(|it| it.captures_iter(&self.body));
        let mut inserts: Vec<_> =
            commands.map(|it| Insert::Command(filler.fill(it.extract::<1>().1[0], true))).collect();
        inserts
            .extend(mentions(&self.body).map(|(_, name)| Insert::File(filler.fill(name, false))));
        inserts
    }
}

impl<'a> Filler<'a> {
    fn new(skill: &'a Skill, arguments: &'a str, project: &'a Path) -> Self {
        Self {
            skill,
            project,
            arguments: arguments.trim(),
            words: words(arguments.trim()),
            is_used: false,
        }
    }

    fn fill(&mut self, text: &str, is_command: bool) -> String {
        let fill = |found: &Captures| {
            let whole = found.get_match();
            match self.value(found) {
                Some(_) if found.get(1).is_some() => whole.as_str()[1..].to_owned(),
                // `\$1` is literal with or without such an argument.
                None if found.get(1).and(found.get(3)).is_some() => whole.as_str()[1..].to_owned(),
                None => whole.as_str().to_owned(),
                Some(value) if !is_command => value,
                Some(value) => quoted(
                    &value,
                    &text[..whole.start()],
                    whole.as_str().contains("ARGUMENTS") && found.get(2).is_none(),
                ),
            }
        };
        PLACEHOLDER
            .as_ref()
            .map_or_else(|| text.to_owned(), |it| it.replace_all(text, fill).into_owned())
    }

    fn value(&mut self, found: &Captures) -> Option<String> {
        let argument = match found.get(4).or(found.get(5)).map(|name| name.as_str()) {
            // Without such an argument it is more likely a price or a shell's variable.
            None => self
                .words
                .get(found.get(2).or(found.get(3))?.as_str().parse::<usize>().ok()?)?
                .clone(),
            Some("ARGUMENTS") => self.arguments.to_owned(),
            Some(name) if let Some(at) = self.skill.arguments.iter().position(|it| it == name) => {
                self.words.get(at).cloned().unwrap_or_default()
            }
            Some(name) => {
                let mut folders = self
                    .skill
                    .source
                    .variables(self.project)
                    .chain([("CLAUDE_SKILL_DIR", self.skill.folder())]);
                return folders.find(|it| it.0 == name).map(|it| it.1.display().to_string());
            }
        };
        self.is_used |= found.get(1).is_none();
        Some(argument)
    }
}

/// As the shell must be given it after `before`, to read it as text and nothing else.
fn quoted(value: &str, before: &str, is_many: bool) -> String {
    let (mut open, mut is_escaped) = (None, false);
    for c in before.chars() {
        match (c, open) {
            _ if std::mem::take(&mut is_escaped) => {}
            ('\\', None | Some('"')) => is_escaped = true,
            ('"' | '\'', None) => open = Some(c),
            _ if open == Some(c) => open = None,
            _ => {}
        }
    }
    let is_plain =
        |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_./:=@,+".contains(c));
    let word = |it: &str| {
        if is_plain(it) { it.to_owned() } else { format!("'{}'", it.replace('\'', r"'\''")) }
    };
    match open {
        // Within `"$(…)"` the quotes begin anew, so only a variable is safe everywhere.
        Some('"') if before.contains("$(") && !is_plain(value) => "${UNSAFE_ARGUMENT:?}".to_owned(),
        Some('"') => value
            .chars()
            .flat_map(|c| "\\\"$`".contains(c).then_some('\\').into_iter().chain([c]))
            .collect(),
        Some(_) => value.replace('\'', r"'\''"),
        None if is_many => words(value).iter().map(|it| word(it)).collect::<Vec<_>>().join(" "),
        None => word(value),
    }
}

/// Splits at spaces, keeping a word that starts with a quote whole up to the closing one.
pub fn words(arguments: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = arguments;
    while !rest.is_empty() {
        let quoted =
            ['"', '\''].iter().find_map(|&quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, after) =
            quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word.to_owned());
        rest = after.trim_start();
    }
    words
}
