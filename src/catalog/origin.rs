//! Where a definition came from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Origin {
    /// Absent for what is built in.
    pub path: Option<PathBuf>,
    pub plugin: Option<Arc<Plugin>>,
    /// It came with the project, and so runs nothing until the user trusts that.
    pub in_project: bool,
    /// It was installed for another tool, and so runs nothing without the user's yes.
    pub is_borrowed: bool,
    /// Those that a command lies in, as `web:`.
    pub folders: String,
}

#[derive(Debug, PartialEq)]
pub struct Plugin {
    pub name: String,
    pub root: PathBuf,
    /// Where it keeps what outlasts its updates.
    pub data: Option<PathBuf>,
}

impl Origin {
    pub(super) fn at(&self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self.clone() }
    }

    /// The name that its file gives it: the stem, or the folder of a `SKILL.md`.
    pub(super) fn file_name(&self) -> String {
        let Some(path) = &self.path else { return String::new() };
        let stem = super::agent::stem(path);
        let folder =
            path.parent().and_then(Path::file_name).filter(|_| stem.eq_ignore_ascii_case("skill"));
        folder.map_or(stem, |folder| folder.to_string_lossy().into_owned())
    }

    pub(super) fn qualify(&self, name: &str) -> String {
        self.plugin
            .as_ref()
            .map_or_else(|| name.to_owned(), |plugin| format!("{}:{name}", plugin.name))
    }

    /// The folders that its text and its commands can refer to by name.
    pub fn variables<'a>(
        &'a self,
        project: &'a Path,
    ) -> impl Iterator<Item = (&'static str, &'a Path)> {
        let plugin =
            self.plugin.as_ref().map(|plugin| ("CLAUDE_PLUGIN_ROOT", plugin.root.as_path()));
        let data =
            self.plugin.iter().filter_map(|it| Some(("CLAUDE_PLUGIN_DATA", it.data.as_deref()?)));
        [("CLAUDE_PROJECT_DIR", project)].into_iter().chain(plugin).chain(data)
    }

    /// Fills those in, where the text has them as `${NAME}`.
    pub fn fill(&self, text: &str, project: &Path) -> String {
        self.variables(project).fold(text.to_owned(), |text, (name, folder)| {
            text.replace(&format!("${{{name}}}"), &folder.to_string_lossy())
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None => f.write_str("built-in"),
        }
    }
}
