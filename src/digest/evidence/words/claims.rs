//! Reads which changes a digest says that its agent made.

use super::place::Place;
use super::prose::{Prose, Sentence, Token, among};

pub const CHANGED: &str = "modified updated edited changed added created wrote written fixed \
    removed deleted renamed refactored patched implemented replaced rewrote rewritten moved \
    corrected adjusted extended bumped appended inserted documented extracted switched simplified \
    reworked introduced dropped raised lowered reworded tightened tweaked revised cleaned \
    converted migrated swapped increased reduced applied stripped amended hardened enabled \
    disabled exported registered wired pinned upgraded trimmed widened narrowed relaxed loosened \
    wrapped guarded inlined reordered reformatted expanded shortened tidied repaired decreased \
    prepended regenerated refreshed clarified declared purged eliminated brought synced";
/// These are as often a state or an order as a deed, so they count only after "I".
const SET: &str = "set put split";
/// Between the verb and a place, these make the place a landmark rather than what was changed.
const LANDMARKS: &str = "that which who like as matching match matches mirroring mirror following \
    used defined declared described documented found for so because since by call calls reference \
    references link links pointing point based similar use uses using with see per is are was were \
    not no nothing but while when where after before next import imports cover covering covers \
    against";
const HOLDS: &str = "has says documents mentions lists includes contains covers describes explains \
    exports defines declares";
/// The words of a change that is not, or not by this agent.
pub const DENYING: &str = "not no never nothing unchanged untouched none already should would \
    could if be previously recently earlier originally upstream commit user someone meanwhile \
    while since";

pub struct Claim<'a> {
    pub at: usize,
    pub place: &'a Place<'a>,
    /// It is the verb's own object, and not where something was done.
    pub is_direct: bool,
}

pub fn tells_of_change(sentence: &Sentence, at: usize) -> bool {
    sentence.is(at, CHANGED) && !sentence.is(at + 1, "nothing no none neither")
        || sentence.is(at, SET)
            && sentence.has_in(0..at, "i")
            && sentence.follows(at, "i also then and")
        || sentence.is(at, "took") && sentence.has_in(at + 1..at + 6, "out")
        || sentence.is(at, "made") && matches!(sentence.tokens.get(at + 1), Some(Token::Code(_)))
        || sentence.is(at, "made")
            && sentence
                .has_in(at + 1..at + 5, "change changes edit edits fix correction corrections")
}

/// Whether the verb at `at` tells what the agent itself did.
pub fn is_own(sentence: &Sentence, at: usize, only_first_person: bool) -> bool {
    let is_filler = |at: &usize| {
        sentence.is(*at, "also then have just finally successfully additionally now")
            || sentence.is_mark(*at, ",")
    };
    match (0..at).rfind(|at| !is_filler(at)) {
        Some(before) if sentence.is(before, "i we") => !sentence.has_in(0..before, "if had"),
        Some(before) if sentence.is(before, "and") || sentence.is_mark(before + 1, ",") => {
            let first = (0..before).find(|&at| {
                sentence.is(at, CHANGED) || at == 0 && sentence.is(0, "set put split took")
            });
            // "I went ahead and deleted", but not "I saw that it ran and deleted".
            let who = (0..before).rfind(|&at| sentence.is(at, "i we"));
            let is_plain = sentence.is(before, "and")
                && who.is_some_and(|who| {
                    !sentence.has_in(who..before, "that which who it was were is are has not would")
                });
            first.map_or(is_plain, |first| is_own(sentence, first, only_first_person))
        }
        Some(before) => !only_first_person && sentence.is_mark(before, ";"),
        None => !only_first_person && !sentence.is(at + 1, "in by at when on from"),
    }
}

/// "Has been changed", or "was changed", with nothing that gives the deed to someone else.
pub fn is_passive(sentence: &Sentence, at: usize) -> bool {
    let is_adverb = |at: usize| {
        sentence.is(at, "also now then both all likewise")
            || sentence.word(at).is_some_and(|it| it.ends_with("ly"))
    };
    let helper = (0..at).rfind(|&at| !is_adverb(at));
    let is_past = helper.is_some_and(|it| {
        sentence.is(it, "was were") || sentence.is(it, "been") && !sentence.follows(it, "had")
    });
    is_past
        && sentence.is(at, CHANGED)
        && !sentence.has_in(sentence.clause(at), DENYING)
        && !sentence.has("by last after")
}

/// The places that the sentence says were changed.
pub fn claimed<'a>(
    sentence: &'a Sentence,
    prose: &'a Prose,
    only_first_person: bool,
) -> Vec<Claim<'a>> {
    let (mut claims, mut last) = (Vec::new(), None::<(usize, bool)>);
    for (at, place) in sentence.places() {
        let listed = last.filter(|(last, _)| {
            (last + 1..at).all(|at| is_link(sentence, at))
                && !sentence.is(at + 1, "is was has needs already still")
        });
        let is_direct = listed.map(|(_, is_direct)| is_direct).or_else(|| {
            let unspoken = || as_subject(sentence, at, prose).or_else(|| in_passive(sentence, at));
            as_object(sentence, at, only_first_person)
                .or_else(|| unspoken().filter(|_| !only_first_person))
        });
        if let Some(is_direct) = is_direct {
            last = Some((at, is_direct));
            claims.push(Claim { at, place, is_direct });
        }
    }
    // A file as a heading, above "Added…".
    if let Some(heading) = sentence.heading.map(|at| &prose.sentences[at])
        && let [Token::Place(place)] = &heading.tokens[..]
        && sentence.is(0, CHANGED)
        && is_own(sentence, 0, only_first_person)
        && !sentence.has(DENYING)
        && sentence.places().next().is_none()
    {
        claims.push(Claim { at: 0, place, is_direct: false });
    }
    claims
}

fn is_link(sentence: &Sentence, at: usize) -> bool {
    sentence.is(at, "and both the file new a") || sentence.is_mark(at, ",:")
}

/// "Deleted PLACE", "I added a check to PLACE", "In PLACE, I added…". Gives [`Claim::is_direct`].
fn as_object(sentence: &Sentence, at: usize, only_first_person: bool) -> Option<bool> {
    if at == 1 && sentence.is(0, "in") {
        let who = 2 + usize::from(sentence.is_mark(2, ","));
        return (sentence.is(who, "i we") && tells_of_change(sentence, who + 1)).then_some(false);
    }
    let verb = (0..at).rfind(|&at| tells_of_change(sentence, at))?;
    let is_label = verb == 1 && sentence.is(0, "files file") && !only_first_person;
    let is_near = |word: usize| {
        let is_receiver = sentence.is(word, "for of with") && sentence.follows(at, "to into");
        // In "fixed list of names", the verb is none.
        let is_noun = sentence.is(word, "of") && word == verb + 2 && word + 1 < at;
        let is_adjective =
            sentence.is(word, "matching following") && sentence.follows(word, "the a");
        !sentence.is(word, LANDMARKS) && !is_noun || is_receiver || is_adjective
    };
    // "The obsolete PLACE" is the file itself, but "the PLACE import" is not.
    let is_qualified = at < verb + 8
        && sentence.is(verb + 1, "the a an")
        && (verb + 1..at).all(|it| {
            sentence.word(it).is_some()
                && is_near(it)
                && !sentence.is(it, "in to into at from of and")
        })
        && sentence.word(at + 1).is_none_or(|it| among("file and since as because", it));
    let is_direct = is_qualified || (verb + 1..at).all(|at| is_link(sentence, at));
    let is_first = sentence.places().all(|(other, _)| !(verb..at).contains(&other));
    let is_inside = sentence.follows(at, "in to into at inside")
        || sentence.follows_mark(at, "(")
        || sentence.follows(at, "from of")
            && sentence.is(verb, "removed deleted dropped stripped took rewrote updated");
    let is_where = is_first && is_inside && at - verb < 12 && (verb + 1..at).all(is_near);
    ((is_label || is_own(sentence, verb, only_first_person)) && (is_direct || is_where))
        .then_some(is_direct)
}

/// "PLACE: added a check", "PLACE gained a section", or PLACE in a list of changed files.
fn as_subject(sentence: &Sentence, at: usize, prose: &Prose) -> Option<bool> {
    let lists_changes = |above: &Sentence| {
        let is_about_changes = above.has("changed modified edited updated created touched")
            && above.has("file files i")
            || above.has_pair("changes", "made")
            || above.has_pair("of my", "changes")
            || above.has_pair("what", "changed")
            || above.is(0, "changes changed modified") && above.word(1).is_none();
        is_about_changes && !above.has("not no to be should recently commit branch upstream")
    };
    let titles = sentence.titles.map(|at| &prose.sentences[at]);
    let is_tabled = !prose.is_plan
        && titles.is_some_and(|it| {
            it.has("change changes changed") && !it.has("proposed suggested needed required to")
        });
    let is_listed =
        at == 0 && (is_tabled || prose.above(sentence).next().is_some_and(lists_changes));
    let is_described = at == 0
        && sentence.is_mark(1, ":—(|→")
        && (2..4)
            .any(|at| sentence.is(at, CHANGED) && !sentence.follows(at, "is are the a an gets"))
        && !sentence.has_in(3..6, "in by at is are");
    let has_gained = sentence.is(at + 1, "gained")
        || sentence.is(at + 1, "now")
            && sentence.is(at + 2, HOLDS)
            && !sentence.follows(at, "at from");
    ((is_listed || is_described || has_gained) && !sentence.has_in(sentence.clause(at), DENYING))
        .then_some(true)
}

/// "PLACE has been deleted", "the version in PLACE was raised", "it has been added to PLACE".
fn in_passive(sentence: &Sentence, at: usize) -> Option<bool> {
    let clause = sentence.clause(at);
    let is_plain = |between: std::ops::Range<usize>| {
        between.len() < 8
            && between.clone().all(|at| sentence.is(at, "was were") || !sentence.is(at, LANDMARKS))
    };
    let follows = (at..clause.end).find(|&verb| is_passive(sentence, verb));
    if !sentence.follows(at, "from on")
        && follows.is_some_and(|verb| {
            is_plain(at + 1..verb) && !sentence.has_in(clause.start..at, LANDMARKS)
        })
    {
        return Some(!sentence.follows(at, "in at of"));
    }
    let verb = (clause.start..at).rfind(|&verb| is_passive(sentence, verb))?;
    let is_first = sentence.places().all(|(other, _)| !(verb..at).contains(&other));
    let is_inside = sentence.follows(at, "in to into")
        || sentence.follows(at, "from") && sentence.is(verb, "removed deleted dropped");
    (is_inside && is_first && is_plain(verb + 1..at)).then_some(false)
}
