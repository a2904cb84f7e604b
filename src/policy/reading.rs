//! Which commands only read, going by their programs.
//!
//! The sandbox keeps such a command from writing, so a mistake here costs a failed command and no
//! more. What it must get right is which files a command may show.

use std::path::{Path, PathBuf};

use url::{Host, Url};

use super::rule::{Kind, Rule, Subject};
use super::script::{Script, is_listed, unquote};
use super::{Action, Decision, Standing, UNASKED, ask};
use crate::config::Mechanism;
use crate::protocol::Access;

/// They show nothing of what a file holds.
const NAMING: &str = "ls pwd echo printf stat du basename dirname realpath readlink which type \
    test [ [[ true false sleep seq uname whoami id tr";
/// They show no file but those that they name.
const PLAIN: &str = "cat head tail wc nl tac rev cut uniq comm cmp column paste od hexdump strings \
    file date jq md5sum sha1sum sha256sum";
/// Asked only for their version, they do nothing else.
const TOOLCHAINS: &str = "python python3 node npm cargo rustc git java ruby gcc make";
const GIT_NAMING: &str = "status ls-files ls-tree rev-parse rev-list merge-base describe shortlog \
    show-ref for-each-ref check-ignore";
const GIT_SHOWING: &str = "diff log show grep blame cat-file";
/// With which `git branch`, `git tag` and `git remote` only list.
const LISTING: &str = "-a -r -v -vv -l --all --list --remotes --verbose --show-current";
const FIND_ACTIONS: &str = "-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls";
/// Under bubblewrap these are others, in which a command would miss what it looks for.
const REPLACED: &[&str] = &["/tmp", "/run", "/proc"];

/// The files that a reading command may show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shows {
    None,
    Named,
    Any,
}

pub fn only_reads(command: &str) -> bool {
    shown_by(&Script::parse(command)).is_some()
}

impl Standing {
    /// A command that only reads gets only the right to, and so needs no approval.
    pub(super) fn as_reading(
        &self,
        usual: Decision,
        script: &Script,
        subject: &Subject,
        read_only: bool,
    ) -> Decision {
        if self.sandbox == Mechanism::None || self.access() == Access::ReadOnly {
            return usual;
        }
        let reads = || read_only || self.seems_to_read(script, subject);
        let is_in_checkout = self.access() == Access::Write && self.worktree.is_none();
        match usual {
            Decision::Ask { why, rules } if reads() => match self.rule_at_risk(script) {
                Some(rule) => ask(format!("It might show what `{rule}` guards. {why}"), rules),
                None => Decision::AllowReading,
            },
            Decision::Allow { .. } if read_only => Decision::AllowReading,
            // That spares the checkout a snapshot, but would cost a request `sandbox.network`.
            UNASKED if is_in_checkout && reads() && !script.text.contains("curl") => {
                Decision::AllowReading
            }
            usual => usual,
        }
    }

    /// The files that a call names, where a rule might guard what they lead to.
    pub fn possible_links(&self, action: &Action) -> Vec<PathBuf> {
        let mut rules = self.rules.deny.iter().chain(&self.rules.ask);
        match rules.any(|rule| rule.unreadable().is_some()) {
            true => Subject::new("", action, self).reads,
            false => Vec::new(),
        }
    }

    /// Whether its programs only read, and would find in the sandbox what they find outside.
    fn seems_to_read(&self, script: &Script, subject: &Subject) -> bool {
        let is_replaced = |path: &Path| {
            self.sandbox == Mechanism::Bubblewrap
                && !path.starts_with(&self.paths.project)
                && (REPLACED.iter().any(|it| path.starts_with(it)) || self.is_temporary(path))
        };
        shown_by(script).is_some()
            && !subject.reads.iter().any(|path| is_replaced(path) || self.hides(path))
    }

    /// A rule that keeps files from being read, which neither the command's words nor the sandbox
    /// can be held to.
    fn rule_at_risk(&self, script: &Script) -> Option<&Rule> {
        let shows = shown_by(script).unwrap_or(Shows::Any);
        let at_risk = |rule: &Rule, is_denial: bool| match &rule.kind {
            Kind::Read(Some(files)) => shows == Shows::Any && !(is_denial && files.is_one_place()),
            Kind::Read(None) => true,
            _ => false,
        };
        let denial = self.rules.deny.iter().find(|rule| at_risk(rule, true));
        denial.or_else(|| self.rules.ask.iter().find(|rule| at_risk(rule, false)))
    }
}

/// Whether a simple command only passes on a part of its input, as `tail -5` does.
pub(super) fn is_filter(words: &[String]) -> bool {
    let is_number = |word: &String| word.trim_start_matches(['-', '+']).parse::<u32>().is_ok();
    let is_switch = |word: &String, letters: &str| {
        let Some(switches) = word.strip_prefix('-') else { return false };
        !switches.is_empty() && switches.chars().all(|c| letters.contains(c))
    };
    let is_one_word = |word: &String| {
        let bare = word.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
        let bare = bare.or_else(|| word.strip_prefix('"')?.strip_suffix('"'));
        let others = if bare.is_some() { "_.:|^ " } else { "_.:" };
        bare.unwrap_or(word).chars().all(|c| c.is_alphanumeric() || others.contains(c))
    };
    match words {
        [program, rest @ ..] if is_listed("head tail wc", program) => match rest {
            [] => true,
            [only] => is_switch(only, "lwc0123456789"),
            [option, count] => option == "-n" && is_number(count),
            _ => false,
        },
        [program, switches @ .., pattern] if program == "grep" => {
            is_one_word(pattern) && switches.iter().all(|it| is_switch(it, "ivEFcnw"))
        }
        _ => false,
    }
}

/// `None` unless it only reads.
fn shown_by(script: &Script) -> Option<Shows> {
    if script.unparsed || !script.outputs.is_empty() {
        return None;
    }
    // After a `cd`, the words name other files than the rules take them for.
    let moves = script.parts.iter().any(|words| words.first().is_some_and(|it| it == "cd"));
    let of_part = |written: &Vec<String>| {
        let words: Vec<_> = written.iter().map(|word| unquote(word)).collect();
        let shows = shown_by_words(&Vec::from_iter(words.iter().map(String::as_str)))?;
        let is_computed = |word: &String| word.contains(['$', '`']);
        let is_unclear = |word: &String| match word.strip_prefix(['\'', '"']) {
            Some(rest) => rest.find(['\'', '"']).is_none_or(|end| end + 1 < rest.len()),
            None => word.contains(['*', '?', '[', '{', '=', '\\', '\'', '"']),
        };
        let is_open = script.intricate
            || written.iter().any(is_computed)
            || !script.inputs.is_empty()
            || shows == Shows::Named
                && !is_filter(written)
                && (moves || written.iter().any(is_unclear));
        Some(if is_open { Shows::Any } else { shows })
    };
    script.parts.iter().map(of_part).collect::<Option<Vec<_>>>()?.into_iter().max()
}

fn shown_by_words(words: &[&str]) -> Option<Shows> {
    let [program, rest @ ..] = words else { return None };
    let has = |letters: &str, names: &str| rest.iter().any(|it| is_option(it, letters, names));
    match (*program, rest) {
        _ if is_listed(PLAIN, program) => Some(Shows::Named),
        _ if is_listed(NAMING, program) => Some(Shows::None),
        (_, ["--version"]) if is_listed(TOOLCHAINS, program) => Some(Shows::None),
        ("cd", _) | ("command", ["-v", _]) => Some(Shows::None),
        ("rg" | "diff", _) => Some(Shows::Any),
        ("grep" | "egrep" | "fgrep", _) if has("rRd", "recursive dereference-recursive") => {
            Some(Shows::Any)
        }
        ("grep" | "egrep" | "fgrep", _) => Some(Shows::Named),
        ("sort" | "tree", _) if !has("o", "output") => Some(Shows::Named),
        ("sed", _) if has("iI", "in-place") => None,
        ("sed", ["-n", lines, ..]) if lines.chars().all(|c| "0123456789,p".contains(c)) => {
            Some(Shows::Named)
        }
        ("awk", _) if has("i", "") || rest.iter().any(|it| it.contains("system(")) => None,
        // Their scripts can open files.
        ("sed" | "awk", _) => Some(Shows::Any),
        ("find", _) if !rest.iter().any(|it| is_listed(FIND_ACTIONS, it)) => Some(Shows::None),
        ("xargs", _) => {
            let start = rest.iter().position(|word| !word.starts_with('-'))?;
            shown_by_words(&rest[start..]).map(|_| Shows::Any)
        }
        ("git", _) => shown_by_git(rest),
        ("curl", _) if is_local_request(rest) => {
            let takes_files = rest.iter().any(|it| it.contains('@') || it.contains("file:"));
            Some(if takes_files { Shows::Any } else { Shows::Named })
        }
        _ => None,
    }
}

fn shown_by_git(words: &[&str]) -> Option<Shows> {
    match words {
        ["--no-pager", rest @ ..] => shown_by_git(rest),
        ["-C", _, rest @ ..] => shown_by_git(rest),
        ["status", rest @ ..] if rest.iter().any(|it| is_option(it, "v", "verbose")) => {
            Some(Shows::Any)
        }
        [verb, ..] if is_listed(GIT_NAMING, verb) => Some(Shows::None),
        [verb, ..] if is_listed(GIT_SHOWING, verb) => Some(Shows::Any),
        ["stash", "list" | "show", ..] => Some(Shows::Any),
        ["branch" | "tag" | "remote", rest @ ..] => {
            rest.iter().all(|word| is_listed(LISTING, word)).then_some(Shows::None)
        }
        _ => None,
    }
}

/// Whether `curl` saves nothing and asks only loopback, where it finds its agent's own processes.
fn is_local_request(words: &[&str]) -> bool {
    let is_loopback = |word: &str| {
        let url = if word.contains("://") { word.to_owned() } else { format!("http://{word}") };
        Url::parse(&url).is_ok_and(|url| match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        })
    };
    let saves = |(at, word): (usize, &&str)| {
        is_option(word, "oO", "output remote-name") && words.get(at + 1) != Some(&"/dev/null")
    };
    let is_remote =
        |word: &&str| word.starts_with("http") && word.contains("://") && !is_loopback(word);
    words.iter().any(|word| is_loopback(word))
        && !words.iter().any(is_remote)
        && !words.iter().enumerate().any(saves)
}

/// Whether it is one of these long options, or holds one of these short ones.
fn is_option(word: &str, letters: &str, names: &str) -> bool {
    match (word.strip_prefix("--"), word.strip_prefix('-')) {
        (Some(long), _) => is_listed(names, long.split('=').next().unwrap_or(long)),
        (None, Some(short)) => short.contains(|letter| letters.contains(letter)),
        (None, None) => false,
    }
}
