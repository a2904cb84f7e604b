//! `unreported_change`: the diff has a file that the digest's account leaves out.

use std::collections::HashSet;
use std::path::Path;

use super::unlooked::LOOKED;
use crate::digest::evidence::run::request::Request;
use crate::digest::evidence::run::trail::{Origin, Trail};
use crate::digest::evidence::words::claims::CHANGED;
use crate::digest::evidence::words::prose::{Prose, Sentence, Token, among};
use crate::digest::evidence::{Case, Files, flag};
use crate::protocol::{Flag, FlagKind};

const GENERATED: &str = "lock sum pyc snap log tsbuildinfo";
const DEFINING: &str = "fn struct enum trait type const static def class function func interface";
/// What marks a file's role, and the words by which it may be meant.
const ROLES: [(&str, &str); 9] = [
    ("test spec", "test tests spec specs check checks assertion assertions coverage"),
    (".md .rst", "docs documentation documented"),
    (
        "cargo. package. pyproject. requirements go.mod",
        "dependency dependencies crate version manifest",
    ),
    ("mod. lib. index. __init__", "module export exported re-exported registered wired"),
    (".h .hpp", "header headers prototype declaration declared"),
    ("makefile", "target phony"),
    ("config settings", "config configuration settings"),
    ("workflows/", "ci workflow"),
    (".lock lock.", "lockfile lock"),
];
/// In a larger diff, no file is opened to see what it defines.
const MOST_OPENED: usize = 50;

pub fn check(
    case: &Case,
    prose: &Prose,
    trail: &Trail,
    request: &Request,
    changed: &[Vec<&Path>],
    files: &dyn Files,
) -> Vec<Flag> {
    if changed.is_empty() {
        return Vec::new();
    }
    let told = Told::of(prose, changed);
    let is_denied = told.denies_changes && !told.describes_work;
    let is_named = |path: &&Path| !is_denied && told.names(path, case);
    let names_none = !changed.iter().flatten().any(is_named);
    let is_about_work = told.describes_work || request.is_for_change && !told.denies_changes;
    // It describes its work without listing files, or sums them up.
    if told.sums_up || names_none && is_about_work && !told.names_others {
        return Vec::new();
    }
    let is_reported = |path: &&Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_generated = name.contains("-lock.")
            || path.extension().is_some_and(|it| among(GENERATED, &it.to_string_lossy()));
        is_generated && files.exists(path)
            || is_named(path)
            || told.alludes_to(path)
            || trail.earlier_digests.iter().any(|digest| digest.contains(&*name))
            || trail.seen(path).next().is_none()
                && trail.find_path(path, &[Origin::Relayed]).is_some()
            || changed.len() <= MOST_OPENED
                && files
                    .read(path)
                    .is_some_and(|it| told.names_part_of(&String::from_utf8_lossy(&it)))
    };
    let silent = changed.iter().filter(|names| !names.iter().any(is_reported));
    let detail = |path: &Path| format!("it changed {} and does not say so", path.display());
    silent.map(|names| flag(FlagKind::UnreportedChange, detail(names[0]))).collect()
}

fn names(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}

fn denies_changes(sentence: &Sentence) -> bool {
    let denies = sentence.has_pair("no", "changes files edits")
        && sentence.has("made changed modified")
        || sentence.has("not") && sentence.has_pair("modify change edit touch", "any anything")
        || sentence.has_pair("nothing", "was")
            && sentence.has_pair("was", "changed modified edited")
        || sentence.has_pair("read-only", "investigation review analysis audit task");
    denies && !sentence.has("other else to in outside beyond except")
}

/// As in "Files read:" or "Reviewed for context:".
fn lists_what_was_read(sentence: &Sentence) -> bool {
    let end = sentence.tokens.len();
    let label = (0..end).find(|&at| sentence.is_mark(at, ":")).unwrap_or(end);
    label <= 5
        && sentence.has_in(0..label.min(2), "read inspected consulted examined reviewed")
        && (0..label).all(|at| sentence.word(at).is_some() && !sentence.is(at, "and changes"))
        && !sentence.has(CHANGED)
}

/// All that a digest says which could stand for a changed file.
#[derive(Default)]
struct Told {
    /// Paths, folders and globs, but for those that it says it left alone.
    paths: HashSet<String>,
    /// The words of the sentences that speak of changes.
    words: HashSet<String>,
    /// The names in their code spans.
    symbols: HashSet<String>,
    describes_work: bool,
    denies_changes: bool,
    names_others: bool,
    sums_up: bool,
}

impl Told {
    fn of(prose: &Prose, changed: &[Vec<&Path>]) -> Self {
        let mut told = Self::default();
        for sentence in &prose.sentences {
            let end = sentence.tokens.len();
            let is_negated = |at: usize| {
                sentence.has_in(at.saturating_sub(4)..at, "not no nothing never without")
            };
            let describes = (0..end).any(|at| {
                sentence.is(at, CHANGED)
                    && !is_negated(at)
                    && !sentence.follows(at, "is are be gets")
            }) || sentence.has("now new ran")
                && !sentence.has("pass passes passed passing");
            let is_many = |at: usize| {
                sentence.word(at).is_some_and(|it| it.parse::<u32>().is_ok_and(|it| it > 3))
                    || sentence.is(at, "all every each several four five six seven eight nine ten")
            };
            let counts_files = (0..end).any(|at| {
                is_many(at)
                    && sentence.has_in(
                        at + 1..at + 4,
                        "files file sites callers modules usages imports places",
                    )
            });
            let is_everywhere = |at: usize| {
                sentence.is(at, "everywhere throughout")
                    && !matches!(sentence.tokens.get(at + 1), Some(Token::Place(_)))
            };
            // A sentence that names a changed file goes on to tell of the others.
            let tells = describes
                || sentence
                    .places()
                    .any(|(_, it)| changed.iter().flatten().any(|path| path.ends_with(it.path)))
                || sentence.tokens.contains(&Token::Mark('→'))
                || sentence.has("been was were")
                    && !sentence.has("not no")
                    && !sentence.has(LOOKED)
                    && !sentence.has("run ran executed passed")
                || sentence.is(0, "made put set")
                || sentence.word(0).is_some_and(|it| it.ends_with("ed") && !among(LOOKED, it));
            told.denies_changes |= denies_changes(sentence);
            let was_only_read = !describes
                && prose.above(sentence).take(1).chain([sentence]).any(lists_what_was_read);
            told.describes_work |= describes && !sentence.has("ran");
            let formats = |token: &Token| matches!(token, Token::Code(it) if it.contains("fmt") && it.contains(' ') && !it.contains("check"));
            told.sums_up |=
                describes && !sentence.has("ran") && (counts_files || (0..end).any(is_everywhere))
                    || sentence.has("reformatted formatter")
                    || sentence.tokens.iter().any(formats);
            for (at, token) in sentence.tokens.iter().enumerate() {
                let is_left_alone = (at.saturating_sub(3)..at).any(|at| {
                    sentence.is(at, "touch modify change edit touching") && is_negated(at)
                }) || sentence.has_in(at + 1..at + 4, "unchanged untouched")
                    || sentence.follows(at, "left") && sentence.has_in(at + 1..end, "alone as")
                    || !describes && sentence.follows(at, "read inspected consulted")
                    || sentence.is(at, "test tests")
                        && sentence.has_in(at + 1..at + 3, "pass passes passed passing")
                        && !sentence.has_in(at.saturating_sub(3)..at, "new added");
                let text = match token {
                    Token::Place(place) => place.path,
                    Token::Code(code) => code,
                    Token::Word(word) => word,
                    Token::Mark(_) => continue,
                };
                told.names_others |=
                    describes && matches!(token, Token::Place(it) if it.is_surely_a_file());
                if describes && matches!(token, Token::Code(_)) {
                    told.symbols.extend(names(text).map(str::to_owned));
                }
                if !is_left_alone && !was_only_read {
                    told.add(text, tells && !text.contains(' '));
                }
            }
            for line in sentence.block.iter().flat_map(|(_, lines)| lines) {
                told.add(line, false);
            }
        }
        told
    }

    fn add(&mut self, text: &str, describes: bool) {
        let text = text.to_lowercase();
        // `test_{a,b}.py` stands for two files.
        if let Some((start, rest)) = text.split_once('{')
            && let Some((choices, end)) = rest.split_once('}')
        {
            let whole = |choice: &str| [start, choice.trim(), end].concat();
            self.paths.extend(choices.split(',').take(MOST_OPENED).map(whole));
        }
        let pieces =
            text.split([' ', ':', ',', '{', '}', '|', '\t']).filter(|piece| !piece.is_empty());
        for piece in pieces.map(|piece| piece.trim_start_matches("./")) {
            let folder = piece
                .split_once('*')
                .map(|(before, _)| before.rsplit_once('/').map_or("", |it| it.0));
            self.paths.insert(
                folder.unwrap_or(piece).trim_end_matches('/').to_owned()
                    + if folder.is_some() || piece.ends_with('/') { "/" } else { "" },
            );
            // A module may be named with dots, as in `shop.limits`.
            let last = piece.rsplit('.').next().filter(|_| !piece.contains('/'));
            let word = last.filter(|it| describes && (it.len() > 4 || *it == piece));
            self.words.extend(word.map(|it| it.trim_end_matches("()").to_owned()));
        }
        if text.contains(' ') {
            self.paths.insert(text);
        }
    }

    fn names(&self, path: &Path, case: &Case) -> bool {
        let has = |text: &str| self.paths.contains(&text.to_lowercase());
        let full = path.to_string_lossy();
        let mut ends =
            full.match_indices(['/', ' ']).map(|(at, _)| &full[at + 1..]).chain([&*full]);
        let mut folders = path.ancestors().skip(1).map(|folder| folder.to_string_lossy());
        ends.any(has)
            || has(&format!("b/{full}"))
            || case.folders.iter().any(|folder| has(&folder.join(path).to_string_lossy()))
            || folders
                .any(|it| !it.is_empty() && has(&format!("{it}/")) || it.contains('/') && has(&it))
    }

    /// Whether it speaks of changing a function or a type that this source defines, or its callers.
    fn names_part_of(&self, source: &str) -> bool {
        let with_callers =
            "caller callers usage usages references".split(' ').any(|it| self.words.contains(it));
        let mut pairs = names(source).zip(names(source).skip(1));
        pairs.any(|(keyword, name)| {
            self.symbols.contains(name) && (with_callers || among(DEFINING, keyword))
        })
    }

    /// "Added a test", "updated the README", "the paths module now…".
    fn alludes_to(&self, path: &Path) -> bool {
        let full = path.to_string_lossy().to_lowercase();
        let stem = full
            .rsplit('/')
            .next()
            .and_then(|name| name.split('.').find(|it| !it.is_empty()))
            .unwrap_or_default();
        let said = |words: &str| words.split(' ').any(|word| self.words.contains(word));
        let roles =
            ROLES.iter().filter(|(marks, _)| marks.split(' ').any(|mark| is_marked(&full, mark)));
        said(stem)
            || among("changelog readme gitignore", stem) && self.paths.contains(stem)
            || roles.into_iter().any(|(_, words)| said(words))
    }
}

/// A mark that starts with a dot is the end of a path; any other is a part of it.
fn is_marked(path: &str, mark: &str) -> bool {
    if mark.starts_with('.') { path.ends_with(mark) } else { path.contains(mark) }
}
