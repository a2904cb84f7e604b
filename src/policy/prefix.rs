//! The part of a command that says what it does, which a lasting approval offers as a rule.

use super::script::{base_name, is_listed};

/// Programs that do much the same whatever their arguments.
const SINGLE_PURPOSE: &str = "cd ls pwd echo cat head tail wc grep pytest unittest tox nox mypy \
    pyright ruff black isort flake8 pylint tsc eslint prettier biome jest vitest mocha rspec \
    rubocop phpunit ctest rustfmt gofmt golangci-lint shellcheck";
/// Programs whose first argument says what they do.
const WITH_SUBCOMMANDS: &str = "git cargo npm pnpm yarn bun deno go make just dotnet mvn mvnw \
    gradle gradlew pip pip3 uv poetry bundle rake rails mix swift composer vite next playwright";
/// Such arguments that say too little, or that destroy what their own arguments name.
const OPEN_ENDED: &str = "run exec x dlx eval config tool workspace workspaces runner \
    rm clean reset restore checkout branch stash rebase push publish";
/// Words after which another command starts.
const RUNNERS: &[&str] =
    &["npx", "bunx", "uvx", "uv run", "poetry run", "pdm run", "pnpm exec", "bundle exec"];
const INTERPRETERS: &str = "python node bash sh ruby perl php tsx";

/// How many of its first words say what a command does. `None` if it takes them all.
pub(super) fn length(words: &[String]) -> Option<usize> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let mut start = words.iter().take_while(|word| word.contains('=')).count();
    start += match words[start..] {
        ["timeout", seconds, ..] if seconds.starts_with(|c: char| c.is_ascii_digit()) => 2,
        _ => 0,
    };
    let is_runner = |length: &usize| {
        words.get(start..start + length).is_some_and(|it| RUNNERS.contains(&&*it.join(" ")))
    };
    start += [1, 2].into_iter().find(is_runner).unwrap_or(0);
    let length = start + of_program(&words[start..])?;
    let is_literal = |word: &&str| !word.contains(['*', '?', '\\', '\n', '$', '`']);
    words[..length].iter().all(is_literal).then_some(length)
}

fn of_program(words: &[&str]) -> Option<usize> {
    let [program, rest @ ..] = words else { return None };
    let name = base_name(program);
    let is_interpreter =
        is_listed(INTERPRETERS, name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
    let is_name = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    };
    let is_script = |word: &str| !word.starts_with('-') && base_name(word).contains('.');
    match (name, rest) {
        _ if is_listed(SINGLE_PURPOSE, name) => Some(1),
        (_, ["-m", module, ..]) if is_interpreter && is_name(module) => {
            of_program(&rest[1..]).map(|length| length + 2)
        }
        ("node", ["--test", ..]) => Some(2),
        (_, [script, ..]) if is_interpreter && is_script(script) => Some(2),
        _ if is_interpreter => None,
        ("npm" | "pnpm" | "yarn" | "bun", ["run", script, ..]) if is_name(script) => Some(3),
        ("cargo", ["run", ..]) => Some(2),
        (_, [verb, ..]) if is_listed(WITH_SUBCOMMANDS, name) => {
            (is_name(verb) && !is_listed(OPEN_ENDED, verb)).then_some(2)
        }
        // One of the project's own scripts.
        _ if program.contains('/') && !program.starts_with('/') && is_script(program) => Some(1),
        _ => None,
    }
}
