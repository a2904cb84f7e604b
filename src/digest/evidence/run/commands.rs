//! What a shell command was for, and how it went.

use super::counts::{Counts, reports_failure};
use super::edits::{Edit, edits, is_in_place};
use super::scope::{Scope, normal};
use super::shell::{ShellStep, steps};
use crate::digest::evidence::words::prose::among;
use crate::protocol::ToolResult;

const LISTERS: &str = "ls find fd tree wc du stat file pwd cd echo printf which command type test \
    [ [[ true realpath";
const PLUMBING: &str = "cat head tail less sed awk grep egrep rg ag nl sort uniq cut tr diff cmp \
    jq git mkdir cp mv rm touch chmod ln tee export set sleep patch apply_patch for done fi } \
    exit pushd popd unset xxd od ps pgrep";
const TESTERS: &str = "pytest py.test unittest nextest ctest rspec jest vitest mocha ava tap tox \
    nox prove bats phpunit playwright cypress karma behave --test";
const BUILDERS: &str = "build make cmake ninja tsc gcc g++ cc c++ clang clang++ javac rustc swiftc \
    mvn gradle gradlew compile check clippy vet webpack vite esbuild typecheck py_compile \
    compileall mypy";
const RUNNERS: &str = "sh bash python python3 node deno ruby perl php make just rake task mvn \
    gradle gradlew";
const CHORES: &str = "lint fmt format prettier clean --version --help --list --no-run \
    --collect-only pip pip3 ruff black flake8 eslint gofmt py_compile";
/// What unittest counts as a failure where it cannot import a test.
const UNLOADED: &str = "loader._FailedTest";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Tests,
    Build,
}

pub struct Command<'a> {
    pub line: String,
    /// Where its latest step runs, as in [`Scope::folder`].
    folder: String,
    result: &'a ToolResult,
    pub work: Option<Work>,
    /// A script or program that may run tests under any name.
    pub is_opaque: bool,
    /// Its exit code is that of a step after the last that runs anything.
    is_followed: bool,
    /// That last step fails where it merely finds nothing.
    ends_in_search: bool,
    pub only_lists: bool,
    pub reads_history: bool,
    /// One for each step that does more than look at files or move text about.
    pub scopes: Vec<Scope>,
    pub counts: Counts,
    /// What it changes before the last of those steps, and after it.
    pub early_edits: Vec<Edit>,
    pub late_edits: Vec<Edit>,
    /// The words that may name a file which it edits in place, moves or removes.
    pub targets: Vec<String>,
    pub reverts: bool,
    /// It ran something while its changes were in git's stash.
    pub is_on_old_code: bool,
}

impl<'a> Command<'a> {
    /// `is_stashed` is carried from one command to the next.
    pub fn new(line: &str, workdir: &str, result: &'a ToolResult, is_stashed: &mut bool) -> Self {
        let mut command = Self {
            line: line.to_owned(),
            folder: below(workdir),
            result,
            work: None,
            is_opaque: false,
            is_followed: false,
            ends_in_search: false,
            only_lists: !line.contains("xargs") && !line.contains("-exec"),
            reads_history: false,
            scopes: Vec::new(),
            counts: Counts::default(),
            early_edits: Vec::new(),
            late_edits: Vec::new(),
            targets: Vec::new(),
            reverts: false,
            is_on_old_code: false,
        };
        for step in steps(line) {
            if step.is_git("stash") && !step.has("list show drop") {
                *is_stashed = !step.has("pop apply") && !result.output.contains("No local changes");
            }
            command.add(&step, *is_stashed);
            // It may leave the stash, and make its change anew.
            *is_stashed &= !command.late_edits.iter().any(Edit::is_of_source);
        }
        if !command.scopes.is_empty() {
            command.counts = Counts::of(&result.output);
        }
        if !command.counts.is_empty() {
            command.work = Some(Work::Tests);
        }
        command
    }

    fn add(&mut self, step: &ShellStep, is_stashed: bool) {
        let program = step.program();
        // `bin/test` is not the shell's `test`.
        let is_lister = step.words.first().is_none_or(|it| among(LISTERS, it));
        self.only_lists &= step.is_piped || is_lister || step.is_git("ls-files status ls-tree");
        self.reads_history |= step.is_git("diff log show");
        self.reverts |= step.is_git("checkout restore stash reset");
        if is_in_place(step) || step.is_git("mv rm") {
            self.targets.extend(step.words.last().cloned());
        }
        if program == "cd" {
            self.folder = below(step.operands().next().unwrap_or_default());
        }
        let edits = edits(step);
        let only_edits = step.inline_code().is_some() && edits.len() > step.outputs.len();
        let is_setup = among("source . conda", program) && !step.operands().any(names_tests);
        self.is_followed =
            is_lister || among(PLUMBING, program) || is_in_place(step) || only_edits || is_setup;
        self.ends_in_search = step.has("grep egrep rg diff ls");
        if !self.is_followed {
            self.early_edits.append(&mut self.late_edits);
            self.is_on_old_code |= is_stashed;
            self.add_run(step);
        }
        self.late_edits.extend(edits);
    }

    fn add_run(&mut self, step: &ShellStep) {
        let code = step.inline_code();
        let is_chore = step.has(CHORES) && !step.has("test")
            || step.has("install add") && !step.has("make mvn");
        let is_building = step.has("--no-run")
            || step.words.get(1).is_some_and(|verb| among("build check clippy vet", verb))
            || step.program().ends_with("build")
            || step.has("gcc g++ cc clang javac rustc tsc");
        let mut words = [step.program()].into_iter().chain(step.operands());
        let is_tests = !is_chore
            && !is_building
            && code.is_none()
            && (step.has(TESTERS) || words.any(names_tests));
        if is_tests {
            self.work = Some(Work::Tests);
        } else if step.has(BUILDERS) && !step.has("lint fmt format") || is_building {
            self.work = self.work.or(Some(Work::Build));
        }
        let mut scope = if is_tests { Scope::of_tests(step) } else { Scope::of(step) };
        scope.folder.clone_from(&self.folder);
        self.scopes.push(scope);
        let is_script = step.words[0].contains('/') || step.has(RUNNERS) || step.has("run");
        // A one-liner, or a bare `make`, has run tests only if it or its output looks so.
        let is_plain = code.is_some_and(|it| !it.contains('\n') && !it.contains("assert"))
            || step.words == ["make"];
        let shows_tests = || {
            let mut words = self.result.output.split(|c: char| !c.is_alphabetic());
            words.any(|it| among("pass passed PASS ok OK", it))
        };
        self.is_opaque |=
            is_script && !is_chore && !step.has("build") && (!is_plain || shows_tests());
    }

    pub fn failed(&self) -> bool {
        let output = &self.result.output;
        let reports_failure = || match self.counts.is_empty() {
            true => self.work.is_some() && reports_failure(output),
            false => self.counts.failures() > 0,
        };
        match self.exit_code() {
            None if self.is_unknown() => reports_failure(),
            None => true,
            Some(0) => (self.is_followed || self.scopes.len() > 1) && reports_failure(),
            Some(_) if self.is_followed => {
                reports_failure() || self.counts.is_empty() && !self.ends_in_search
            }
            // As where the tests pass, and a linter after them does not.
            Some(_)
                if self.scopes.last().is_some_and(|it| !it.is_tests) && self.scopes.len() > 1 =>
            {
                reports_failure() || self.counts.is_empty()
            }
            Some(_) => true,
        }
    }

    /// The program, or the tests, that it was to run are not there.
    pub fn did_not_start(&self) -> bool {
        const MARKS: [&str; 7] = [
            "command not found",
            ": No module named ",
            UNLOADED,
            "no tests ran",
            "unrecognized arguments",
            "Missing script",
            "No rule to make target",
        ];
        let is_absent = || MARKS.iter().any(|mark| self.result.output.contains(mark));
        self.counts.passes() == 0 && (self.exit_code() == Some(127) || is_absent())
    }

    /// Tests ran and failed, as opposed to a command that was wrongly put.
    pub fn has_failed_tests(&self) -> bool {
        self.counts.failures() > 0
            && !self.result.output.contains(UNLOADED)
            && !self.did_not_start()
    }

    /// The lines in which pytest, unittest and jest name what failed.
    pub fn failed_tests(&self) -> impl Iterator<Item = &str> {
        let marks = ["FAILED ", "FAIL: ", "FAIL ", "ERROR: ", "ERROR "];
        let lines = self.result.output.lines();
        let named = lines.filter_map(move |line| marks.iter().find_map(|it| line.strip_prefix(it)));
        named.filter(|it| !it.starts_with('('))
    }

    pub fn picks_by_name(&self) -> bool {
        let mut tests = self.scopes.iter().filter(|it| it.is_tests).peekable();
        tests.peek().is_some() && tests.all(|it| !it.names.is_empty() && !it.is_negated())
    }

    /// It ran, but an external agent did not say how it ended.
    pub fn is_unknown(&self) -> bool {
        self.result.facts.unreported
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.result.facts.exit_code
    }

    /// Where tests ran, the steps around them were only their setting.
    pub fn main_scopes(&self) -> impl Iterator<Item = &Scope> {
        let has_tests = self.scopes.iter().any(|it| it.is_tests);
        self.scopes.iter().filter(move |it| it.is_tests || !has_tests)
    }

    pub fn is_subset(&self) -> bool {
        let mut tests = self.scopes.iter().filter(|it| it.is_tests).peekable();
        self.counts.leaves_out() || tests.peek().is_some() && tests.all(Scope::is_subset)
    }

    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.early_edits.iter().chain(&self.late_edits)
    }

    pub fn edits_source(&self) -> bool {
        self.edits().any(Edit::is_of_source)
    }
}

/// An absolute path is most often that of the working folder itself.
fn below(folder: &str) -> String {
    if folder.starts_with(['/', '$', '~']) { String::new() } else { normal(folder) }
}

/// As `test:unit` and `a.spec.js` do, and `/testbed/latest.py` does not.
fn names_tests(word: &str) -> bool {
    let mut parts = word.split(|c: char| !c.is_alphabetic());
    !word.contains(' ') && parts.any(|it| among("test tests spec specs runtests doctest", it))
}
