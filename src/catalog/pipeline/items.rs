//! The items of a step's `for_each`.

use std::path::Path;

use crate::protocol::{ForEach, PipelineStep};

/// What a step fans out over: one empty item if it does not. Ignored files are left out.
pub fn items(step: &PipelineStep, folder: &Path) -> Result<Vec<String>, String> {
    let pattern = match &step.for_each {
        None => return Ok(vec![String::new()]),
        Some(ForEach::List(items)) => return Ok(items.clone()),
        Some(ForEach::Glob(pattern)) => pattern.trim().trim_start_matches("./"),
    };
    let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build();
    let glob = glob
        .map_err(|error| format!("`{pattern}` is not a glob: {}", error.kind()))?
        .compile_matcher();
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    walk.max_depth((!pattern.contains("**")).then(|| pattern.split('/').count()));
    let paths = walk.build().flatten().filter(|entry| entry.path().is_file());
    let paths = paths
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    let mut items: Vec<_> = paths.filter(|path| glob.is_match(path)).collect();
    items.sort();
    match items.is_empty() {
        true => Err(format!(
            "`{pattern}` matches no file; write it from the working folder, with ** for any depth"
        )),
        false => Ok(items),
    }
}
