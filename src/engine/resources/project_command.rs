//! The project's own test and build commands: from settings, or guessed from its files.

use std::path::Path;

use crate::catalog::template::PROJECT_COMMANDS;
use crate::config::{Settings, read_optional};

/// A file, what it must hold (for a test; for a build), and the two commands. The first that
/// fits wins, so a lock file comes before the `package.json` beside it.
const SIGNS: &[(&str, [&str; 2], [&str; 2])] = &[
    ("Cargo.toml", ["", ""], ["cargo test", "cargo build"]),
    ("go.mod", ["", ""], ["go test ./...", "go build ./..."]),
    ("pnpm-lock.yaml", ["", ""], ["pnpm test", "pnpm run build"]),
    ("yarn.lock", ["", ""], ["yarn test", "yarn run build"]),
    ("package.json", ["\"test\"", "\"build\""], ["npm test", "npm run build"]),
    ("pom.xml", ["", ""], ["mvn -o test", "mvn -o compile"]),
    ("gradlew", ["", ""], ["./gradlew --offline test", "./gradlew --offline assemble"]),
    ("uv.lock", ["", ""], ["uv run pytest", "uv run python -m compileall -q ."]),
    (".venv/bin/pytest", ["", ""], [".venv/bin/python -m pytest", PYTHON[1]]),
    ("venv/bin/pytest", ["", ""], ["venv/bin/python -m pytest", PYTHON[1]]),
    (".venv/pyvenv.cfg", ["", ""], [".venv/bin/python -m pytest", PYTHON[1]]),
    ("pyproject.toml", ["", ""], PYTHON),
    ("pytest.ini", ["", ""], PYTHON),
    ("Makefile", ["test:", ""], ["make test", "make"]),
    ("Makefile", ["check:", ""], ["make check", "make"]),
    ("setup.py", ["", ""], PYTHON),
];
const PYTHON: [&str; 2] = ["python3 -m pytest", "python3 -m compileall -q ."];
/// The test script that `npm init` writes.
const NO_TEST: &str = "no test specified";

#[derive(Clone, Copy)]
pub enum ProjectCommand {
    Test,
    Build,
}

impl ProjectCommand {
    pub const ALL: [Self; 2] = [Self::Test, Self::Build];

    pub fn named_by(gate: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.placeholder() == gate)
    }

    /// One that these checks name, since [`fill`] did not know it.
    pub fn left_in(checks: &[String]) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|it| checks.iter().any(|check| it.places(check).next().is_some()))
    }

    /// Where a command names it. `${test}` is the shell's.
    fn places(self, command: &str) -> impl DoubleEndedIterator<Item = usize> {
        let found = Vec::from_iter(command.match_indices(self.placeholder()).map(|(at, _)| at));
        found.into_iter().filter(|&at| !command[..at].ends_with('$'))
    }

    pub fn placeholder(self) -> &'static str {
        PROJECT_COMMANDS[self as usize]
    }

    pub fn word(self) -> &'static str {
        self.placeholder().trim_matches(['{', '}'])
    }

    pub fn configured(self, settings: &Settings) -> Option<String> {
        match self {
            Self::Test => settings.commands.test.clone(),
            Self::Build => settings.commands.build.clone(),
        }
    }

    pub fn detect(self, folder: &Path) -> Option<String> {
        let fits = |file: &str, needle: &str| {
            let holds = || {
                let text = read_optional(&folder.join(file)).ok().flatten();
                text.is_some_and(|it| it.contains(needle) && !it.contains(NO_TEST))
            };
            folder.join(file).is_file() && (needle.is_empty() || holds())
        };
        let found = SIGNS.iter().filter(|(file, needles, _)| fits(file, needles[self as usize]));
        let found: Vec<_> = found.map(|(_, _, commands)| commands[self as usize]).collect();
        // A lock file may be of a package manager that is not installed here.
        let can_run = |command: &&&str| {
            command
                .split(' ')
                .next()
                .is_some_and(|it| it.contains('/') || crate::process::find_program(it).is_some())
        };
        found.iter().find(can_run).or(found.first()).map(|command| (*command).to_owned())
    }

    /// How to set it.
    pub fn remedy(self, folder: &Path) -> String {
        let (word, detected) = (self.word(), self.detect(folder));
        let detected = detected.as_deref().unwrap_or("COMMAND");
        format!("put `{word} = \"{detected}\"` under [commands] in config.toml")
    }
}

/// Checks with the project's commands in the place of their names, as far as those are set.
pub fn fill(checks: &[String], settings: &Settings) -> Vec<String> {
    let mut filled = Vec::new();
    for mut check in checks.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()) {
        for name in ProjectCommand::ALL {
            let Some(command) = name.configured(settings) else { continue };
            for at in name.places(&check.clone()).rev() {
                check.replace_range(at..at + name.placeholder().len(), &command);
            }
        }
        if !filled.contains(&check) {
            filled.push(check);
        }
    }
    filled
}

/// Why these checks cannot run, if they name a command that is not set.
pub fn unknown_command(checks: &[String], folder: &Path) -> Option<String> {
    let name = ProjectCommand::left_in(checks)?;
    Some(format!("a check is `{}`, and none is set; {}", name.placeholder(), name.remedy(folder)))
}
