//! Tells source code from the other things that stand in backticks.

use super::place::Place;
use super::prose::among;
use crate::digest::evidence::run::matching::sliced;

const STATEMENTS: &str = "return if let const fn def pub import assert raise throw while for";
const COMMANDS: &str = "cargo npm git grep rg go python pytest node make curl cd rm cp mv mkdir";

/// A statement or an expression of the file at `place`, as opposed to a name, a command or a value.
pub fn is_code(text: &str, place: &Place) -> bool {
    let has_arguments = text.split('(').skip(1).any(|rest| !rest.starts_with([')', '…', '.']));
    let has_operator = text.contains(' ') && text.contains(['=', '<', '>', '{', ';', '*', '+'])
        || [" - ", " / ", " && ", " || ", " ?? "].iter().any(|it| text.contains(it));
    let first = text.split_once(' ').map_or("", |(first, _)| first);
    if among(COMMANDS, first) && !(first == "go" && has_arguments) {
        // In a script a command is the code; a short one is more likely how it is run.
        let is_script = place.path.ends_with(".sh") || !place.name().contains('.');
        return is_script && text.split(' ').count() > 2;
    }
    let is_message = first.ends_with(':') && first.starts_with(char::is_uppercase);
    let is_value = text.starts_with(['"', '\'', '{', '[', '<', '-', '/'])
        || text.starts_with("O(")
        || text.contains("(?");
    (has_arguments || has_operator || among(STATEMENTS, first) || sliced(text).is_some())
        && !is_message
        && !is_value
        && text.contains(char::is_alphabetic)
}

/// As in `count(2, "entry")`, which shows a use and quotes nothing.
pub fn is_call_with_values(code: &str) -> bool {
    let arguments = code.split_once('(').map_or("", |(_, arguments)| arguments);
    let is_value = |it: &str| {
        !it.starts_with(char::is_alphabetic) || it.starts_with(['N', 'n']) && it.len() < 6
    };
    !arguments.is_empty() && arguments.split(',').map(str::trim).any(is_value)
}
