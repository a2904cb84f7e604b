//! When a digest may name a file that does not exist.

use super::place::Place;
use super::prose::{Prose, Sentence};

const PROPOSING: &str = "create creates creating created add added wrote adding new propose \
    proposed proposal suggest suggested suggestion suggestions recommend recommended \
    recommendation recommendations should could would i'd we'd consider will move moving rename \
    extract extracting split splitting option alternatively introduce put write writes generate \
    generates generated emits produces output outputs need needs want wants plan steps step phase \
    if optional either maybe perhaps say like todo destination target design future go goes belong \
    belongs might worth becomes become further another";
/// These leave no doubt that a file is yet to be made.
const MAKING: &str = "create add new propose proposed suggest suggested recommend should would \
    could i'd move put write e.g";
/// After the place, only these still make it a proposal.
const TO_BE: &str =
    "new would should could will might must proposed suggested todo planned optional if becomes";
const LACKING: &str = "no not never neither nor none nothing without missing absent absence lacks \
    lack gone removed moved formerly previously old former ❌ ✗";
const HEARSAY: &str = "e.g example examples instance hypothetical such presumably probably likely \
    expected expects assumed mentions mentioned refers looked tried searched upstream imagine \
    suppose typical typically usually convention";

/// Whether the digest proposes the file, says that it is absent, or uses it as an example.
pub fn is_excused(place: &Place, sentence: &Sentence, prose: &Prose) -> bool {
    let end = sentence.tokens.len();
    let at = sentence.places().find(|(_, other)| *other == place).map_or(end, |(at, _)| at);
    // "A check is missing in PLACE" is not about the file itself.
    let is_inside = sentence.follows(at, "in inside at from");
    let is_absent = sentence.has("deleted nonexistent non-existent renamed")
        || sentence.has_pair("not longer never", "exist exists existed found present there")
        || sentence.has_pair("such new", "file")
        || sentence.has_pair("is was", "gone removed")
        || sentence.has_pair("is was", "missing absent")
            && !(is_inside && sentence.has_in(0..at, "missing absent"));
    if place.lines.is_some() {
        return is_absent
            || prose.is_under(sentence, at, "destination target new proposed")
            || sentence.has("hypothetical format syntax") && sentence.has(HEARSAY);
    }
    let before = sentence.clause(at).start..at;
    // Nobody links to, or spells out the whole path of, a file that they only imagine.
    if place.is_link
        || place.path.starts_with('/')
        || sentence.has_in(at.saturating_sub(4)..at, "existing current")
    {
        let is_planned = prose.is_plan && place.path.starts_with('/')
            || prose.above(sentence).any(|it| it.has(MAKING));
        return is_absent
            || is_planned
            || sentence.has_in(before.clone(), MAKING)
            || sentence.has_in(before, "no not neither nor without")
            || sentence.has_in(at..sentence.clause(at).end, TO_BE)
            || sentence.has("absent missing");
    }
    is_absent
        || is_lacking(sentence, at, prose)
        || is_elsewhere(sentence, at)
        || prose.is_plan
        || is_proposed(sentence, at, prose)
        || place.is_customary()
            && !(sentence.follows(at, "by in") && sentence.has_in(before, "is are"))
}

/// Whether the file at `at` is one that could be made, or one that is only spoken of.
pub fn is_proposed(sentence: &Sentence, at: usize, prose: &Prose) -> bool {
    let (clause, end) = (sentence.clause(at), sentence.tokens.len());
    let is_unreal = |it: &Sentence, range: std::ops::Range<usize>| {
        it.has_in(range.clone(), PROPOSING) || it.has_in(range, HEARSAY)
    };
    // "The new figure agrees with the schedule, which is in PLACE" proposes no file.
    let start = if sentence.is(clause.start, "which") { clause.start } else { 0 };
    is_unreal(sentence, start..at)
        || sentence.has_in(at..clause.end.min(at + 12), TO_BE)
        || sentence.has_in(at..clause.end, HEARSAY)
        || sentence.has_pair("from", "memory")
        || sentence.has_pair("needs need to", "to be creating")
        || sentence.follows(at, "a an into")
        || sentence.is_mark(end.saturating_sub(1), "?")
        || prose.is_under(sentence, at, PROPOSING)
        || prose.above(sentence).any(|above| is_unreal(above, 0..above.tokens.len()))
}

fn is_lacking(sentence: &Sentence, at: usize, prose: &Prose) -> bool {
    // "Nothing is checked in PLACE" denies something, but not the file.
    let is_entered = sentence.follows(at, "in inside see")
        && !sentence.has("exist exists find found locate")
        && !sentence.has_pair("not", "see");
    // So does "PLACE publishes without a check".
    let verb = at + 1 + usize::from(sentence.is(at + 1, "still also only then"));
    let acts = sentence.word(verb).is_some_and(|it| it.ends_with('s'))
        && !sentence.is(verb, "is was does has seems appears remains returns gives");
    let end = if acts { at } else { sentence.clause(at).end };
    !is_entered && sentence.has_in(0..end, LACKING)
        || prose.above(sentence).any(|above| above.has(LACKING))
}

/// "PLACE in the compiler's repository".
fn is_elsewhere(sentence: &Sentence, at: usize) -> bool {
    sentence.is(at + 1, "in of from")
        && (at + 3..at + 6)
            .any(|at| sentence.is(at, "repository repo") && !sentence.follows(at, "the this our"))
}
