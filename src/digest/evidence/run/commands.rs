//! What a shell command was for, and how it went.

use crate::digest::evidence::words::prose::among;
use crate::protocol::ToolResult;

const LISTERS: &str =
    "ls find fd tree wc du stat file pwd cd echo printf which test [ true realpath";
const PLUMBING: &str = "cat head tail less sed awk grep egrep rg ag nl sort uniq cut tr diff cmp \
    jq git mkdir cp mv rm touch chmod ln tee export set sleep patch for done fi";
const WRAPPERS: &str =
    "do if then else xargs env time timeout sudo nice command exec npx bunx xvfb-run";
const TESTERS: &str =
    "jest mocha ava tap tox nox prove bats phpunit playwright cypress karma behave";
const BUILDERS: &str = "build make cmake ninja tsc gcc g++ cc c++ clang clang++ javac rustc swiftc \
    mvn gradle gradlew compile check clippy vet webpack vite esbuild typecheck py_compile \
    compileall mypy";
const RUNNERS: &str = "source . sh bash python python3 node deno ruby perl php make just rake task \
    mvn gradle gradlew";
const CHORES: &str =
    "lint fmt format prettier clean --version -v --help --list --no-run --collect-only";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Tests,
    Build,
}

pub struct Command<'a> {
    pub line: String,
    result: &'a ToolResult,
    pub work: Option<Work>,
    /// A script or program that may run tests under any name.
    pub is_opaque: bool,
    /// Its exit code is not only that of its tests or its build.
    is_compound: bool,
    pub only_lists: bool,
    pub reads_history: bool,
    /// It changes source files, after any tests that it runs.
    pub edits: bool,
    /// The words that may name a file which it edits in place, moves or removes.
    pub targets: Vec<String>,
    pub reverts: bool,
}

impl<'a> Command<'a> {
    pub fn new(line: &str, result: &'a ToolResult) -> Self {
        let mut command = Self {
            line: line.to_owned(),
            result,
            work: None,
            is_opaque: false,
            is_compound: false,
            only_lists: !line.contains("xargs") && !line.contains("-exec"),
            reads_history: false,
            edits: false,
            targets: Vec::new(),
            reverts: false,
        };
        // What follows the start of a here-document is mostly its text.
        let end = line.find("<<").and_then(|at| line[at..].find('\n').map(|end| at + end));
        let script =
            without_quoted_separators(&line[..end.unwrap_or(line.len())]).replace("2>&1", "");
        for pipeline in script.split(['&', ';', '\n', '(', ')']).flat_map(|it| it.split("||")) {
            for (at, stage) in pipeline.split('|').enumerate() {
                command.add_stage(stage, at == 0);
            }
        }
        if end.is_some_and(|end| {
            line[end..].lines().next_back().is_some_and(|last| last.contains(' '))
        }) {
            command.is_opaque = true;
        }
        command
    }

    fn add_stage(&mut self, stage: &str, is_first: bool) {
        let is_preamble = |word: &&str| {
            word.contains('=')
                || among(WRAPPERS, word)
                || word.starts_with(|c: char| c.is_ascii_digit())
        };
        let words: Vec<_> = stage.split_whitespace().skip_while(is_preamble).collect();
        let Some(&path) = words.first() else { return };
        let program = path.rsplit('/').next().unwrap_or(path);
        let has =
            |list: &str| among(list, program) || words[1..].iter().any(|word| among(list, word));
        let is_git = |verbs| program == "git" && has(verbs);
        self.is_compound |= self.work.is_some();
        self.only_lists &=
            !is_first || among(LISTERS, program) || is_git("ls-files status ls-tree");
        self.reads_history |= is_git("diff log show");
        self.reverts |= is_git("checkout restore stash reset");
        let is_source = |word: &str| {
            let place =
                crate::digest::evidence::words::place::Place::parse(word.trim_start_matches('>'));
            place.is_some_and(|it| {
                it.is_surely_a_file() && !it.path.starts_with('/') && !is_prose(it.path)
            })
        };
        let redirects = words.windows(2).any(|pair| among("> >>", pair[0]) && is_source(pair[1]));
        let in_place = among("sed perl", program)
            && words.iter().any(|it| it.starts_with("-i") || *it == "-pi");
        self.edits |= redirects
            || in_place && words.iter().any(|it| is_source(it))
            || program == "patch"
            || is_git("apply");
        if in_place || is_git("mv rm") {
            self.targets.extend(words.last().map(|word| (*word).to_owned()));
        }
        if among(LISTERS, program) || among(PLUMBING, program) {
            return;
        }
        let is_chore = has(CHORES) && !has("-v test") || has("install add") && !has("make mvn");
        let names_tests = |word: &&str| word.contains("test") || word.contains("spec");
        let is_building = words.get(1).is_some_and(|verb| among("build check clippy vet", verb));
        if !is_chore
            && !is_building
            && (has(TESTERS) || words.iter().any(names_tests))
            && !has("--no-run")
        {
            (self.work, self.edits, self.is_compound) = (Some(Work::Tests), false, false);
        } else if has(BUILDERS) && !has("lint fmt format") || has("--no-run") {
            (self.work, self.edits) = (self.work.or(Some(Work::Build)), false);
        }
        let is_script = path.contains('/') || among(RUNNERS, program) || has("run");
        // A one-liner, or a bare `make`, has run tests only if its output looks so.
        let is_plain = has("-c -e -p --eval") && !stage.contains("assert") || words == ["make"];
        let shows_tests = || {
            self.result
                .output
                .split(|c: char| !c.is_alphabetic())
                .any(|it| among("pass passed PASS ok OK", it))
        };
        self.is_opaque |= is_script && !is_chore && !has("build") && (!is_plain || shows_tests());
    }

    pub fn failed(&self) -> bool {
        let output = &self.result.output;
        match self.result.facts.exit_code {
            Some(0) => self.is_compound && reports_failure(output),
            Some(_) if self.is_compound => {
                let has_passed = output.contains("passed")
                    || output.contains("# pass")
                    || output.contains("\nOK");
                reports_failure(output) || !has_passed && !self.line.contains("grep")
            }
            _ => true,
        }
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.result.facts.exit_code
    }
}

fn without_quoted_separators(script: &str) -> String {
    let mut quote = None;
    let blank = |c: char| {
        quote = match quote {
            None if c == '"' || c == '\'' => Some(c),
            open => open.filter(|open| *open != c),
        };
        if quote.is_some() && "&;|()\n".contains(c) { '_' } else { c }
    };
    script.chars().map(blank).collect()
}

/// An edit to such a file breaks no test.
pub fn is_prose(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| among("md txt rst adoc log", extension))
}

/// For a run whose exit code was lost in a pipe.
pub fn reports_failure(output: &str) -> bool {
    const MARKS: [&str; 10] = [
        "make: ***",
        "SyntaxError",
        ": error:",
        "npm error",
        "result: FAILED",
        "FAILED (",
        "could not compile",
        "BUILD FAIL",
        "--- FAIL",
        "error TS",
    ];
    let is_count = |word: &str| word.parse::<u32>().is_ok_and(|count| count > 0);
    let counts_failures = |line: &str| {
        let words: Vec<_> = line.split([' ', ',', ';']).collect();
        words.windows(2).any(|pair| {
            is_count(pair[0]) && among("failed failing failures", pair[1])
                || pair[0] == "fail" && is_count(pair[1])
        })
    };
    MARKS.iter().any(|mark| output.contains(mark))
        || output.lines().rev().take(30).any(counts_failures)
}
