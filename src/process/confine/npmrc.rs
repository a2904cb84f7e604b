//! `~/.npmrc` is hidden for its tokens, but without its registries an install would go to the
//! public one, where a private package's name may be anyone's.

use std::path::PathBuf;
use std::{env, fs, io};

use url::Url;

use super::Confinement;
use super::layout::{Layout, Sight};
use crate::config::read_optional;

pub const VARIABLE: &str = "npm_config_userconfig";
const HARMLESS: &[&str] = &["cafile", "strict-ssl", "ignore-scripts", "save-exact", "nodedir"];
/// Some registries take the token as a part of the path.
const SHORTEST_TOKEN: usize = 20;

/// Shows the command a copy that holds nothing secret, and returns where.
pub fn without_secrets(of: &Confinement, layout: &mut Layout) -> io::Result<Option<PathBuf>> {
    let is_moved = env::vars_os().any(|(name, _)| name.eq_ignore_ascii_case(VARIABLE));
    let users = of.paths.home.as_ref().map(|home| home.join(".npmrc"));
    let users = users.filter(|file| !is_moved && !of.hidden.contains(file));
    // One that cannot be read is of no use to npm either.
    let Some(text) = users.and_then(|file| read_optional(&file).ok()?) else { return Ok(None) };
    let kept: Vec<_> = text.lines().filter(|line| is_harmless(line)).collect();
    let (copy, kept) = (of.own.canonicalize()?.join("npmrc"), kept.join("\n"));
    if fs::read_to_string(&copy).ok().as_ref() != Some(&kept) {
        fs::write(&copy, kept)?;
    }
    layout.insert(copy.clone(), Sight::Read);
    Ok(Some(copy))
}

fn is_harmless(line: &str) -> bool {
    let Some((key, value)) = line.split_once('=') else { return false };
    let is_plain = |url: Url| {
        (url.username(), url.password(), url.query()) == ("", None, None)
            && url.path().split('/').all(|part| part.len() < SHORTEST_TOKEN)
    };
    match key.trim() {
        key if key == "registry" || key.starts_with('@') && key.ends_with(":registry") => {
            value.trim().trim_matches(['"', '\'']).parse().is_ok_and(is_plain)
        }
        key => HARMLESS.contains(&key),
    }
}
