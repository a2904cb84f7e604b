//! Files in, definitions and findings out.

mod agents;
mod lint;
mod others;

use std::fs;

use tempfile::TempDir;

use super::{Catalog, own_tools};
use crate::config::Paths;

struct Site {
    paths: Paths,
    _root: TempDir,
}

impl Site {
    /// Names are in the project, or with `~/` in the home folder, whose `config` is Outrider's.
    fn with(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap();
        let (project, config) = (home.join("project"), home.join("config"));
        fs::create_dir(&project).unwrap();
        let paths = Paths {
            home: Some(home),
            data: config.clone(),
            config,
            cwd: project.clone(),
            project,
            moves: Default::default(),
        };
        let site = Self { paths, _root: root };
        files.iter().for_each(|(name, text)| site.write(name, text));
        site
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.paths.project.join(name.replace("~/", "../"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn load(&self) -> Catalog {
        Catalog::load(&self.paths, crate::catalog::Trusted::Project)
    }
}

fn rules(catalog: &Catalog) -> Vec<&'static str> {
    catalog.findings.iter().map(|finding| finding.rule).collect()
}

/// Its tools among Outrider's own, or `all`.
fn tools(catalog: &Catalog, agent: &str) -> String {
    let agent = catalog.agent(agent).unwrap();
    let tools: Vec<_> = own_tools().filter(|tool| agent.allows_tool(tool)).collect();
    if tools.len() == own_tools().count() { "all".to_owned() } else { tools.join(" ") }
}
